"""A whole export: the graph, its run beside the model, and the certificate if they agree."""

from typing import Any

import numpy as np
import onnx
from sklearn.utils import gen_batches

from sk_pacbayes._base.certificate_of import certificate_inside, layers
from sk_pacbayes._certificate.caveats import CertificateWarning, announce, warned_on_reading
from sk_pacbayes._export.column_blocks import Block, rows_of, start_graph
from sk_pacbayes._export.graph import Graph, session_of
from sk_pacbayes._export.predictors import answer_of
from sk_pacbayes._export.via_skl2onnx import Answer
from sk_pacbayes._tabular.fitted_steps import transformed_by
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.checks import warn_caller
from sk_pacbayes._utils.columns import other_names_of_fit
from sk_pacbayes._utils.private_copies import input_for
from sk_pacbayes._utils.rows import as_table, column_names

_BATCH = 1024
_LABEL_TYPES = {"b": bool, "i": np.int64, "u": np.int64, "f": np.float64}
# Far above what float32 loses in a model's arithmetic, and below any figure that is reported.
_TOLERANCE = 1e-4


def _finished(graph: Graph, answer: Answer, n_classes: int) -> onnx.ModelProto:
    def flat(name: str) -> str:
        return graph.add("Reshape", name, np.array([-1], np.int64))

    label = flat(answer.prediction)
    dtype: Any = np.float64
    if answer.classes is not None:
        classes = np.array(answer.classes.tolist())
        dtype = _LABEL_TYPES.get(classes.dtype.kind, object)
        label = graph.take(classes.astype(str if dtype is object else dtype), label)
    outputs: dict[str, tuple[str, Any, list[int]]] = {"label": (label, dtype, [])}
    if answer.probabilities is not None:
        outputs["probabilities"] = (answer.probabilities, np.float64, [n_classes])
    if answer.accepted is not None:
        outputs["accepted"] = (flat(answer.accepted), bool, [])
    return graph.finish(outputs)


def _run(exported: onnx.ModelProto, feeds: dict[str, Any], n_rows: int) -> dict[str, Any]:
    session = session_of(exported)
    batches = [session.run(None, rows_of(feeds, rows)) for rows in gen_batches(n_rows, _BATCH)]
    names = [output.name for output in exported.graph.output]
    return dict(zip(names, map(np.concatenate, zip(*batches, strict=True)), strict=True))


def _own_outputs(model: Any, X: Any) -> dict[str, Any]:
    """The Python model's outputs. A pipeline has no ``accepts``, so its steps are run here."""
    steps, estimator = model_types.unwrap(model)
    outputs = {"label": np.ravel(model.predict(input_for(model, X)))}
    if hasattr(model, "predict_proba"):
        outputs["probabilities"] = model.predict_proba(input_for(model, X))
    if hasattr(estimator, "accepts"):
        outputs["accepted"] = estimator.accepts(transformed_by(steps, X))
    return outputs


def _differing_rows(ours: dict[str, Any], theirs: dict[str, Any], *, regression: bool) -> Any:
    expected = ours["label"]
    if regression:
        return ~np.isclose(theirs["label"], expected, rtol=1e-6, atol=_TOLERANCE * expected.std())
    if theirs["label"].dtype == object:
        expected = expected.astype(str)
    differs = theirs["label"] != expected
    if "accepted" in theirs:
        differs |= theirs["accepted"] != ours["accepted"]
    return differs


def exported_model(model: Any, X: Any) -> onnx.ModelProto:
    *outer, estimator = layers(model)
    X = as_table(X)
    n_rows = X.shape[0]
    ours = _own_outputs(model, X)  # first, since it refuses an X with other columns
    graph, table, feeds = start_graph(X)
    if fitted := other_names_of_fit(model, X):  # the model picks its columns by name
        blocks = dict(zip(column_names(X), table, strict=True))
        unread = Block(graph.repeat([np.nan]), np.float64)
        table = [blocks.get(name, unread) for name in fitted]
    answer = answer_of(graph, model, table)
    exported = _finished(graph, answer, len(getattr(estimator, "classes_", ())))
    theirs = _run(exported, feeds, n_rows)

    certificate = certificate_inside(outer, estimator)
    announce(warned_on_reading(certificate.caveats))
    differs = _differing_rows(ours, theirs, regression=answer.classes is None)
    if "probabilities" in theirs:
        gaps = np.abs(theirs["probabilities"] - ours["probabilities"]).max(axis=1)
        if any(claim.metric.scores for claim in certificate.claims):
            differs |= ~(gaps <= _TOLERANCE)
        elif not differs.any() and not np.median(gaps) <= _TOLERANCE:
            warn_caller(
                "The exported labels agree with the model's, but the probabilities are off by up "
                f"to {gaps.max():.2g}, through a converter of skl2onnx. Use only the labels.",
                UserWarning,
            )
    if differs.any():
        warn_caller(_disagreement(differs, X), CertificateWarning)
    else:
        onnx.helper.set_model_props(exported, {"certificate": certificate.to_json()})
    return exported


def _disagreement(differs: Any, X: Any) -> str:
    text = (
        f"The exported model differs from the fitted one on {differs.sum():,} of {differs.size:,} "
        f"rows of X, first at position {differs.argmax()}, so the certificate is not about it and "
        "was left out. To certify the exported model itself, run it on rows that had no part in "
        "fitting or choosing it, and call certify_predictions(y, labels)."
    )
    if getattr(X, "dtype", None) == np.float64:
        text += " An array enters the graph as float32: fitting on float32 or on a frame may help."
    return text
