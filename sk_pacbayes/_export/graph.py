"""Building an ONNX graph, node by node, and running one."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from sk_pacbayes._version import __version__

ML = "ai.onnx.ml"
# Version 5 of the second drops the tree operators that skl2onnx writes.
OPSETS = {"": 20, ML: 4}
_IR_VERSION = 9
_ONLY_FATAL = 4


def element_type(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def tensor(values: Any, dtype: Any = None, name: str | None = None) -> onnx.TensorProto:
    array = np.asarray(values, dtype)
    if array.dtype.kind in "OU":
        # NumPy's own text type would cut off a trailing NUL, and ONNX wants objects.
        array = np.asarray(values, object)
    return numpy_helper.from_array(array, name)


def session_of(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _ONLY_FATAL  # all else arrives as an exception
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )


class Graph:
    """Nodes in the order in which they run. A tensor is known by its name, and starts with rows."""

    def __init__(self, input_names: Sequence[str]) -> None:
        self.inputs: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._functions: dict[tuple[str, str], onnx.FunctionProto] = {}
        self._opsets = dict(OPSETS)
        self._numbers = count()
        # Columns may have any name, so ours start as none of theirs does.
        self._prefix = "_"
        while any(name.startswith(self._prefix) for name in input_names):
            self._prefix += "_"

    def _fresh_name(self) -> str:
        return f"{self._prefix}{next(self._numbers)}"

    def add_input(self, name: str, dtype: Any, width: int) -> None:
        shape = ["rows", width]
        self.inputs.append(helper.make_tensor_value_info(name, element_type(dtype), shape))

    def constant(self, values: Any, dtype: Any = None) -> str:
        self._constants.append(tensor(values, dtype, self._fresh_name()))
        return self._constants[-1].name

    def add(self, operator: str, *operands: Any, **attributes: Any) -> str:
        """Add a node, and give the name of its output. Operands are names, or else constants."""
        names = [each if isinstance(each, str) else self.constant(each) for each in operands]
        output = self._fresh_name()
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def cast(self, name: str, dtype: Any) -> str:
        return self.add("Cast", name, to=element_type(dtype))

    def join(self, names: Sequence[str]) -> str:
        return names[0] if len(names) == 1 else self.add("Concat", *names, axis=1)

    def columns(self, name: str, positions: Any) -> str:
        return self.add("Gather", name, np.asarray(positions, np.int64), axis=1)

    def take(self, values: Any, positions: str) -> str:
        """``values[positions]``. A position past the end stops the run with an error."""
        return self.add("Gather", values, positions)

    def find(self, name: str, positions: Mapping[Any, int], default: int, dtype: Any) -> str:
        """The position that is listed for each cell. ``dtype`` is that of the cells."""
        if np.dtype(dtype) != object:
            name = self.cast(name, np.float64)
            dtype = np.float64
        if not positions:  # the operator needs a key
            positions = {"" if np.dtype(dtype) == object else 0.0: default}
        return self.add(
            "LabelEncoder",
            name,
            domain=ML,
            keys_tensor=tensor(list(positions), dtype),
            values_tensor=tensor(list(positions.values()), np.int64),
            default_tensor=tensor([default], np.int64),
        )

    def repeat(self, row: Any) -> str:
        """The same row, as many times as the input has rows."""
        n_rows = self.add("Shape", self.inputs[0].name, end=1)
        return self.add("Expand", [row], self.add("Concat", n_rows, np.ones(1, np.int64), axis=0))

    def normalised(self, name: str) -> str:
        return self.add("Div", name, self.add("ReduceSum", name, np.ones(1, np.int64)))

    def argmax(self, name: str) -> str:
        """The position of each row's first largest entry, as one column."""
        return self.add("ArgMax", name, axis=1)

    def embed(self, model: onnx.ModelProto, source: str) -> list[str]:
        """Run another model, of one input, on ``source``, and give the names of its outputs."""
        self._functions |= {(each.domain, each.name): each for each in model.functions}
        inner = model.graph
        _add_prefix(inner, f"{self._fresh_name()}_")
        self._nodes.append(helper.make_node("Identity", [source], [inner.input[0].name]))
        self._nodes.extend(inner.node)
        self._constants.extend(inner.initializer)
        for opset in model.opset_import:
            self._opsets.setdefault(opset.domain, opset.version)
        return [output.name for output in inner.output]

    def finish(self, outputs: Mapping[str, tuple[str, Any, list[int]]]) -> onnx.ModelProto:
        """The model. Each output has a tensor, its type, and its shape after the rows."""
        nodes = list(self._nodes)
        declared = []
        for name, (source, dtype, shape) in outputs.items():
            nodes.append(helper.make_node("Identity", [source], [name]))
            declared.append(
                helper.make_tensor_value_info(name, element_type(dtype), ["rows", *shape])
            )
        # A runtime runs every node, even the probabilities of a voter that is asked for its label.
        needed = set(outputs)
        kept = []
        for node in reversed(nodes):
            if needed.intersection(node.output):
                needed.update(_read_by(node))
                kept.append(node)
        constants = [each for each in self._constants if each.name in needed]
        return helper.make_model(
            helper.make_graph(kept[::-1], "sk-pacbayes", self.inputs, declared, constants),
            opset_imports=[helper.make_opsetid(*each) for each in self._opsets.items()],
            functions=list(self._functions.values()),
            ir_version=_IR_VERSION,
            producer_name="sk-pacbayes",
            producer_version=__version__,
        )


def _add_prefix(graph: onnx.GraphProto, prefix: str) -> None:
    """Rename everything. ``onnx.compose`` misses what a branch reads from the graph around it."""
    for value in (*graph.input, *graph.output, *graph.initializer, *graph.value_info):
        value.name = prefix + value.name
    for node in graph.node:
        node.name = ""
        for names in (node.input, node.output):
            names[:] = [name and prefix + name for name in names]  # "" is an operand left out
        for attribute in node.attribute:
            _add_prefix(attribute.g, prefix)


def _read_by(node: onnx.NodeProto) -> Iterator[str]:
    """The node's operands, and those of a loop's body, which may come from outside it."""
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _read_by(inner)
