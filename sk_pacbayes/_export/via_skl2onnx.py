"""Any other step or model, as skl2onnx converts it."""

import warnings
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType, StringTensorType
from sklearn.base import is_classifier
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression

from sk_pacbayes._export.column_blocks import Block, Table, as_numbers, cannot_export
from sk_pacbayes._export.graph import ML, OPSETS, Graph, session_of
from sk_pacbayes._utils.labels import Labels
from sk_pacbayes._utils.model_types import classes_of, type_name

_TENSOR_TYPES = {
    np.float64: DoubleTensorType,
    np.float32: FloatTensorType,
    object: StringTensorType,
}
# skl2onnx knows no later version. Those of its operators that 4 revises read as they did.
_ITS_OPSETS = OPSETS | {ML: 3}


@dataclass(frozen=True)
class Answer:
    """The tensors that hold a model's outputs. Scores are float64, with a column for each class.

    Attributes
    ----------
    prediction : one column, of positions among ``classes`` or else of a regressor's values
    decision : the decision function, of a classifier that has no probabilities
    """

    prediction: str
    classes: Labels | None = None
    probabilities: str | None = None
    decision: str | None = None
    accepted: str | None = None


def _twin(model: Any) -> Any:
    """A copy, since some converters write to the model, in a form that they convert rightly."""
    twin = deepcopy(model)
    if type(twin) is VotingClassifier:
        twin.flatten_transform = False  # the default is refused, though only transform reads it
    if type(twin) is LinearDiscriminantAnalysis:
        # Both predict by the same formula. This one's converter doubles the margin of two classes.
        twin = LogisticRegression()
        for name in ("coef_", "intercept_", "classes_"):
            setattr(twin, name, getattr(model, name).copy())
    return twin


def _with_options(model: Any, block: Block) -> onnx.ModelProto:
    """Each converter takes its own options, and raises NameError at any other."""
    choices: list[dict[str, Any]] = [{}]
    if block.is_text:
        choices.insert(0, {"locale": "C.UTF-8"})  # its default is one that small images lack
    if is_classifier(model):
        choices.insert(0, {"zipmap": False})
        if not hasattr(model, "predict_proba"):
            choices = [{"zipmap": False, "raw_scores": True}, {"raw_scores": True}, *choices]
    types = [("X", _TENSOR_TYPES[block.dtype]([None, block.width]))]
    while True:
        twin = _twin(model)
        try:
            with warnings.catch_warnings(action="ignore"):
                options = {id(twin): choices.pop(0)}
                return convert_sklearn(twin, None, types, target_opset=_ITS_OPSETS, options=options)
        except NameError:
            if not choices:
                raise


def _embedded(graph: Graph, model: Any, table: Table) -> tuple[list[str], list[Any]]:
    """The model's outputs, and their types. It runs in float64 if its converter allows that."""
    if len(table) == 1 and table[0].is_text and not hasattr(model, "predict"):
        blocks = table
    else:
        blocks = [as_numbers(graph, table, dtype) for dtype in (np.float64, np.float32)]
    for block in blocks:
        try:
            converted = _with_options(model, block)
            session_of(converted)
        except Exception as error:  # converters and the runtime raise errors of many types
            failure = error
        else:
            types = [output.type.tensor_type for output in converted.graph.output]
            return graph.embed(converted, block.name), types
    reason = str(failure).strip().partition("\n")[0][:300]
    raise cannot_export(
        type_name(model),
        f"skl2onnx has no converter that works for it ({reason}). Use another model or step, or "
        "register one with skl2onnx.update_registered_converter.",
    ) from failure


def converted_step(graph: Graph, step: Any, table: Table) -> Table:
    # A clusterer's first output is its label, and its last is that of transform.
    names, types = _embedded(graph, step, table)
    width = types[-1].shape.dim[-1].dim_value or len(step.get_feature_names_out())
    is_single = all(block.dtype is np.float32 for block in table)
    dtype = np.float32 if is_single else np.float64
    return [Block(graph.cast(names[-1], dtype), dtype, width)]


def converted_model(graph: Graph, model: Any, table: Table) -> Answer:
    if np.any(getattr(model, "is_categorical_", None)):
        raise cannot_export(
            f"{type_name(model)} with categorical columns",
            "skl2onnx would compare their codes as numbers. Encode them in an earlier step.",
        )
    names, types = _embedded(graph, model, table)
    first = graph.add("Reshape", names[0], np.array([-1, 1], np.int64))
    if not is_classifier(model) and not hasattr(model, "classes_"):
        return Answer(graph.cast(first, np.float64))
    classes = classes_of(model)
    dtype = object if types[0].elem_type == onnx.TensorProto.STRING else np.float64
    cells = classes.astype(str if dtype is object else float).tolist()
    positions = {cell: position for position, cell in enumerate(cells)}
    prediction = graph.find(first, positions, classes.size, dtype)
    if len(names) == 1:
        return Answer(prediction, classes)
    scores = graph.cast(names[1], np.float64)
    if hasattr(model, "predict_proba"):
        return Answer(prediction, classes, probabilities=scores)
    if classes.size == 2:
        # Converters give one column or two, of either sign. The predicted class has the plus.
        size = graph.add("Abs", graph.columns(graph.add("Flatten", scores), [0]))
        signs = graph.add("Flatten", graph.take([[1.0, -1.0], [-1.0, 1.0]], prediction))
        scores = graph.add("Mul", size, signs)
    return Answer(prediction, classes, decision=scores)
