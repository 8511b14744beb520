"""Any step or model that we do not write ourselves, as skl2onnx converts it."""

import re
import warnings
from copy import deepcopy
from itertools import product
from typing import Any

import numpy as np
import onnx
import sklearn
from sklearn.base import is_classifier
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from sk_pacbayes._export.column_blocks import Block, Table, as_numbers, cannot_export
from sk_pacbayes._export.graph import ML, OPSETS, Graph, Outputs, session_of
from sk_pacbayes._utils.model_types import classes_of, is_from, type_name

# skl2onnx knows no later version. Those of its operators that 4 revises read as they did.
_ITS_OPSETS = OPSETS | {ML: 3}
# A token_pattern that takes whole words of some least length, as the default (?u)\b\w\w+\b does.
_WHOLE_WORDS = re.compile(r"(?:\(\?u\))?(?:\\b)?((?:\\w)+(?:\+|\{\d+,\}))(?:\\b)?")
# What \w means in Python. In onnxruntime's tokenizer, \w and \b only know ASCII.
_WORD_CHARACTER = r"[\pL\pN_]"


def add_converted_step(graph: Graph, step: Any, table: Table) -> Table:
    # A clusterer's first output is its label, and its last is that of transform.
    names, types = _embed_converted(graph, step, table)
    width = types[-1].shape.dim[-1].dim_value or len(step.get_feature_names_out())
    dtype = np.float32 if all(block.dtype is np.float32 for block in table) else np.float64
    return [Block(graph.cast(names[-1], dtype), dtype, width)]


def add_converted_model(graph: Graph, model: Any, table: Table) -> Outputs:
    if np.any(getattr(model, "is_categorical_", None)):
        raise cannot_export(
            f"{type_name(model)} with categorical_features",
            "its trees split by sets of categories, and skl2onnx would compare their codes as "
            "numbers. Give it one-hot columns in their place.",
        )
    names, types = _embed_converted(graph, model, table)
    first = graph.add("Reshape", names[0], np.array([-1, 1], np.int64))
    if not is_classifier(model) and not hasattr(model, "classes_"):
        return Outputs(graph.cast(first, np.float64))
    # The converter gives the label itself, and we need its position among the classes.
    classes = classes_of(model)
    dtype = object if types[0].elem_type == onnx.TensorProto.STRING else np.float64
    labels = classes.astype(str if dtype is object else float).tolist()
    positions = {label: position for position, label in enumerate(labels)}
    prediction = graph.find(first, positions, classes.size, dtype)
    if len(names) == 1:
        return Outputs(prediction, classes)
    scores = graph.cast(names[1], np.float64)
    if hasattr(model, "predict_proba"):
        return Outputs(prediction, classes, probabilities=scores)
    if classes.size == 2:
        # Converters give one column or two, of either sign. The predicted class has the plus.
        size = graph.add("Abs", graph.columns(graph.add("Flatten", scores), [0]))
        signs = graph.add("Flatten", graph.take([[1.0, -1.0], [-1.0, 1.0]], prediction))
        scores = graph.add("Mul", size, signs)
    return Outputs(prediction, classes, decision=scores)


def _embed_converted(graph: Graph, model: Any, table: Table) -> tuple[list[str], list[Any]]:
    """Add skl2onnx's graph of the model, and give the names and types of its outputs."""
    name = type_name(model)
    try:  # only here, so that what we write ourselves is exported where skl2onnx is broken
        from skl2onnx import convert_sklearn
        from skl2onnx.common import data_types
        from skl2onnx.common.exceptions import MissingConverter, MissingShapeCalculator
    except ImportError as error:
        raise ImportError(
            f"to_onnx needs skl2onnx for {name}, but importing it beside scikit-learn "
            f"{sklearn.__version__} failed: {error}. It comes with the onnx extra. If it is "
            "installed already, it does not support this scikit-learn: upgrade skl2onnx, or fit "
            "and export with an older scikit-learn. The built-in voters need no skl2onnx."
        ) from error

    not_numeric = [block for block in table if block.dtype is object]
    if not not_numeric:  # float64 if the converter allows that
        inputs = [as_numbers(graph, table, dtype) for dtype in (np.float64, np.float32)]
    elif len(table) == 1 and not table[0].unreadable_type and not hasattr(model, "predict"):
        inputs = table  # documents, for a vectoriser
    else:
        raise cannot_export(
            name,
            f"it reads {not_numeric[0].title}, which is not numeric, and its converter would get "
            "only numbers. Whatever turns that into numbers must come before it, in the pipeline "
            "as one of scikit-learn's encoders or else before fit.",
        )
    tensor_types = {
        np.float64: data_types.DoubleTensorType,
        np.float32: data_types.FloatTensorType,
        object: data_types.StringTensorType,
    }
    for block, options in product(inputs, _options_to_try(model)):
        twin = _convertible_copy(model)
        try:
            with warnings.catch_warnings(action="ignore"):
                converted = convert_sklearn(
                    twin,
                    initial_types=[("X", tensor_types[block.dtype]([None, block.width]))],
                    target_opset=_ITS_OPSETS,
                    options={id(twin): options},
                )
            session_of(converted)  # some converters write a graph that cannot be run
        except Exception as error:  # converters and the runtime raise errors of many types
            failure = error
        else:
            types = [output.type.tensor_type for output in converted.graph.output]
            return graph.embed(converted, block.name), types
    reason = str(failure).strip().partition("\n")[0][:300]
    why = f"its converter failed ({reason}). Use other settings, or another model or step."
    # A model inside another that has no converter gives a KeyError, whose key is its class.
    if isinstance(failure, MissingConverter | MissingShapeCalculator) or reason.startswith(
        "<class"
    ):
        why = (
            f"skl2onnx lacks a converter ({reason}). Use another model or step, or register one "
            "for that type with skl2onnx.update_registered_converter."
        )
    raise cannot_export(name, why) from failure


def _options_to_try(model: Any) -> list[dict[str, Any]]:
    """Each converter takes its own options and fails at any other. The most wanted come first."""
    if isinstance(model, CountVectorizer):
        options = {"locale": "C.UTF-8"}  # its default is one that small containers lack
        if model.analyzer == "word" and (words := _WHOLE_WORDS.fullmatch(str(model.token_pattern))):
            options["tokenexp"] = words[1].replace(r"\w", _WORD_CHARACTER)
        return [options]
    if not is_classifier(model):
        return [{}]
    raw = [{"zipmap": False, "raw_scores": True}, {"raw_scores": True}]
    return [*([] if hasattr(model, "predict_proba") else raw), {"zipmap": False}, {}]


def _convertible_copy(model: Any) -> Any:
    """A copy, since some converters write to the model, in a form that they convert rightly."""
    twin = deepcopy(model)
    if type(twin) is VotingClassifier:
        twin.flatten_transform = False  # the default is refused, though only transform reads it
    if is_from(twin, "xgboost"):
        twin.get_booster().feature_names = None  # its converter knows columns only by position
    if type(twin) is LinearDiscriminantAnalysis:
        # Both predict by the same formula. This one's converter doubles the margin of two classes.
        twin = LogisticRegression()
        for name in ("coef_", "intercept_", "classes_"):
            setattr(twin, name, getattr(model, name).copy())
    return twin
