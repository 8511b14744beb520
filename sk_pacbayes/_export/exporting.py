"""A whole export: build the graph, run it beside the model, store the certificate if they agree."""

from typing import Any

import numpy as np
import onnx

from sk_pacbayes._base.certificate_of import certificate_inside, layers
from sk_pacbayes._certificate.caveats import CertificateWarning, announce, warned_on_reading
from sk_pacbayes._export.column_blocks import Block, start_graph
from sk_pacbayes._export.first_difference import TOLERANCE, describe_first_difference
from sk_pacbayes._export.graph import Graph, Outputs, run
from sk_pacbayes._export.predictors import add_model
from sk_pacbayes._tabular.fitted_steps import transformed_by
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.checks import warn_caller
from sk_pacbayes._utils.columns import other_names_of_fit
from sk_pacbayes._utils.fingerprints import count_distinct_rows
from sk_pacbayes._utils.private_copies import input_for
from sk_pacbayes._utils.rows import as_table, column_names

_LABEL_TYPES = {"b": bool, "i": np.int64, "u": np.int64, "f": np.float64}
# A graph that differs on 0.3% of all rows passes a test on this many only one time in twenty.
_ENOUGH_ROWS = 1000


def exported_model(model: Any, X: Any) -> onnx.ModelProto:
    *outer, estimator = layers(model)
    X = as_table(X)
    expected = _python_outputs(model, X)  # first, since it refuses an X with other columns
    certificate = certificate_inside(outer, estimator)

    graph, table, feeds = start_graph(X)
    if fitted_names := other_names_of_fit(model, X):  # the model picks its columns by name
        blocks = dict(zip(column_names(X), table, strict=True))
        absent = Block(graph.repeat([np.nan]), np.float64)
        table = [blocks.get(name, absent) for name in fitted_names]
    outputs = add_model(graph, model, table)
    exported = _with_named_outputs(graph, outputs, len(getattr(estimator, "classes_", ())))

    announce(warned_on_reading(certificate.caveats))
    differs = _differing_rows(
        expected,
        run(exported, feeds),
        is_regression=outputs.classes is None,
        scores_count=any(claim.metric.scores for claim in certificate.claims),
    )
    n_distinct = count_distinct_rows(X)
    # Models of 0.3 did not count the distinct rows among those that certified them.
    n_needed = min(getattr(estimator, "_n_distinct_rows", None) or certificate.n_rows, _ENOUGH_ROWS)
    if differs.any():
        warn_caller(
            f"The exported model differs from the fitted one on {differs.sum():,} of "
            f"{differs.size:,} rows of X, first at position {differs.argmax()}, so the certificate "
            "is not about it and was left out. "
            f"{describe_first_difference(graph, feeds, model, X, differs.argmax())} To certify "
            "the exported model itself, run it on rows that had no part in fitting or choosing it, "
            "and call certify_predictions(y, labels).",
            CertificateWarning,
        )
    elif n_distinct < n_needed:
        warn_caller(
            "The exported model was compared with the fitted one on too few rows, so the "
            f"certificate was left out. It needs {n_needed:,} distinct rows, and X has "
            f"{n_distinct:,}. Pass more, such as all the rows that fit got.",
            CertificateWarning,
        )
    else:
        onnx.helper.set_model_props(exported, {"certificate": certificate.to_json()})
    return exported


def _with_named_outputs(graph: Graph, outputs: Outputs, n_classes: int) -> onnx.ModelProto:
    """The finished ONNX model, with the outputs that the manual lists."""
    flat = np.array([-1], np.int64)
    label = graph.add("Reshape", outputs.prediction, flat)
    dtype: Any = np.float64
    if outputs.classes is not None:
        classes = np.array(outputs.classes.tolist())
        dtype = _LABEL_TYPES.get(classes.dtype.kind, object)
        label = graph.take(classes.astype(str if dtype is object else dtype), label)
    named: dict[str, tuple[str, Any, list[Any]]] = {"label": (label, dtype, [])}
    if outputs.probabilities is not None:
        named["probabilities"] = (outputs.probabilities, np.float64, [n_classes])
    if outputs.accepted is not None:
        named["accepted"] = (graph.add("Reshape", outputs.accepted, flat), bool, [])
    return graph.finish(named)


def _python_outputs(model: Any, X: Any) -> dict[str, Any]:
    """The fitted model's outputs. A pipeline has no ``accepts``, so its steps are run here."""
    steps, estimator = model_types.unwrap(model)
    outputs = {"label": np.ravel(model.predict(input_for(model, X)))}
    if hasattr(model, "predict_proba"):
        outputs["probabilities"] = model.predict_proba(input_for(model, X))
    if hasattr(estimator, "accepts"):
        outputs["accepted"] = estimator.accepts(transformed_by(steps, X))
    return outputs


def _differing_rows(
    expected: dict[str, Any], found: dict[str, Any], *, is_regression: bool, scores_count: bool
) -> Any:
    """For each row, whether the graph differs in an output that the certificate is about."""
    labels = expected["label"]
    if is_regression:
        # A value may be off by a small part of the values' spread, and by the rounding of float32.
        return ~np.isclose(found["label"], labels, rtol=1e-6, atol=TOLERANCE * labels.std())
    differs = found["label"] != (labels.astype(str) if found["label"].dtype == object else labels)
    if "accepted" in found:
        differs |= found["accepted"] != expected["accepted"]
    if "probabilities" in found:
        gaps = np.abs(found["probabilities"] - expected["probabilities"]).max(axis=1)
        if scores_count:
            differs |= ~(gaps <= TOLERANCE)  # so that a NaN differs too
        elif not differs.any() and not np.median(gaps) <= TOLERANCE:
            warn_caller(
                "The exported labels agree with the model's, but the probabilities are off by up "
                f"to {gaps.max():.2g}, through a converter of skl2onnx. Use only the labels.",
                UserWarning,
            )
    return differs
