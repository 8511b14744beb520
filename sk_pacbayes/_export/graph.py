"""Building an ONNX graph, node by node, and running one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from scipy import sparse
from sklearn.utils import gen_batches

from sk_pacbayes._utils.labels import Labels
from sk_pacbayes._version import __version__

ML = "ai.onnx.ml"
# Version 5 of ai.onnx.ml drops the tree operators that skl2onnx writes.
OPSETS = {"": 20, ML: 4}
_IR_VERSION = 9
_ONLY_FATAL = 4
_BATCH = 1024  # the graph's memory grows with rows × trees


@dataclass(frozen=True)
class Outputs:
    """The tensors that hold a model's outputs. Scores are float64, with a column for each class.

    Attributes
    ----------
    prediction : one column, of positions among ``classes`` or else of a regressor's values
    decision : the decision function, of a classifier that has no probabilities
    accepted : one column, which is false where the classifier abstains
    """

    prediction: str
    classes: Labels | None = None
    probabilities: str | None = None
    decision: str | None = None
    accepted: str | None = None


def element_type(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def tensor(values: Any, dtype: Any = None, name: str | None = None) -> onnx.TensorProto:
    # NumPy's own text type would cut off a trailing NUL, and ONNX wants objects.
    is_text = np.asarray(values, dtype).dtype.kind in "OU"
    return numpy_helper.from_array(np.asarray(values, object if is_text else dtype), name)


def session_of(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _ONLY_FATAL  # all else arrives as an exception
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )


def run(model: onnx.ModelProto, feeds: dict[str, Any]) -> dict[str, Any]:
    """Each output by its name. ``feeds`` has the rows of each input, and may hold sparse ones."""
    session = session_of(model)
    batches = []
    for rows in gen_batches(next(iter(feeds.values())).shape[0], _BATCH):
        batch = {
            name: values[rows].toarray() if sparse.issparse(values) else values[rows]
            for name, values in feeds.items()
        }
        batches.append(session.run(None, batch))
    names = [output.name for output in model.graph.output]
    return dict(zip(names, map(np.concatenate, zip(*batches, strict=True)), strict=True))


class Graph:
    """Nodes in the order in which they run.

    A tensor is known by its name, so the methods take and give strings. Its first axis is the rows.

    Attributes
    ----------
    rounds_rows : whether it gets as float32 what the fitted model gets as float64
    results : by the ``id`` of each step or model that was added, the name of a method and the
        ``Table`` that stands for its output. Only ``first_difference.py`` reads them.
    """

    def __init__(self, feeds: Mapping[str, Any], *, rounds_rows: bool = False) -> None:
        """``feeds`` has some rows of each input, which show its type and its width."""
        self._inputs = [
            helper.make_tensor_value_info(name, element_type(rows.dtype), ["rows", rows.shape[1]])
            for name, rows in feeds.items()
        ]
        self.rounds_rows = rounds_rows
        self.results: dict[int, tuple[Any, list[Any]]] = {}
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._functions: dict[tuple[str, str], onnx.FunctionProto] = {}
        self._opsets = dict(OPSETS)
        self._numbers = count()

    def _fresh_name(self) -> str:
        return f"sk-pacbayes/{next(self._numbers)}"  # unlike an input's, which is a column's name

    def _constant(self, values: Any) -> str:
        self._constants.append(tensor(values, name=self._fresh_name()))
        return self._constants[-1].name

    def add(self, operator: str, *operands: Any, **attributes: Any) -> str:
        """Add a node, and give the name of its output. Operands are names, or else constants."""
        names = [each if isinstance(each, str) else self._constant(each) for each in operands]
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
        """``positions.get(cell, default)`` for each cell. ``dtype`` is that of the cells."""
        if dtype is not object:
            name = self.cast(name, np.float64)
        if not positions:  # the operator needs a key
            positions = {"" if dtype is object else 0.0: default}
        return self.add(
            "LabelEncoder",
            name,
            domain=ML,
            keys_tensor=tensor(list(positions), object if dtype is object else np.float64),
            values_tensor=tensor(list(positions.values()), np.int64),
            default_tensor=tensor([default], np.int64),
        )

    def repeat(self, row: Any) -> str:
        """The same row, as many times as the input has rows."""
        n_rows = self.add("Shape", self._inputs[0].name, end=1)
        return self.add("Expand", [row], self.add("Concat", n_rows, np.ones(1, np.int64), axis=0))

    def fill_nan(self, name: str, value: float) -> str:
        return self.add("Where", self.add("IsNaN", name), value, name)

    def softmax(self, scores: str, width: int) -> str:
        """The probabilities of classes. A single column holds the log-odds of the second of two."""
        return self.add("Softmax", self.add("Mul", scores, [0.0, 1.0]) if width == 1 else scores)

    def normalised(self, name: str) -> str:
        """Each row divided by its sum."""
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
        self._opsets = {each.domain: each.version for each in model.opset_import} | self._opsets
        return [output.name for output in inner.output]

    def finish(self, outputs: Mapping[str, tuple[str, Any, list[Any]]]) -> onnx.ModelProto:
        """The model. Each output has a tensor, its type, and its shape after the rows."""
        renamings = [
            helper.make_node("Identity", [source], [name]) for name, (source, *_) in outputs.items()
        ]
        declared = [
            helper.make_tensor_value_info(name, element_type(dtype), ["rows", *shape])
            for name, (_, dtype, shape) in outputs.items()
        ]
        # A runtime runs every node, even the probabilities of a voter whose label alone counts.
        # So walk back from the outputs, and keep only the nodes that they need.
        needed = set(outputs)
        kept = []
        for node in reversed(self._nodes + renamings):
            if needed.intersection(node.output):
                needed.update(_read_by(node))
                kept.append(node)
        constants = [each for each in self._constants if each.name in needed]
        return helper.make_model(
            helper.make_graph(kept[::-1], "sk-pacbayes", self._inputs, declared, constants),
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
