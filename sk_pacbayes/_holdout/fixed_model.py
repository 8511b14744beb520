"""The draft certificate of a predictor that was fixed before the certifying rows were read."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sk_pacbayes._base.subgroups import Subgroups
from sk_pacbayes._certificate.certificate import Certificate
from sk_pacbayes._certificate.claims import Claim, ClassShare, Family, MissedClass
from sk_pacbayes._certificate.confusion import confusion_of
from sk_pacbayes._certificate.designs import Design
from sk_pacbayes._certificate.gaps import gap_claim, metrics_by_subgroup
from sk_pacbayes._holdout.asked_metrics import MetricRequest, check_gaps
from sk_pacbayes._holdout.baselines import with_baseline
from sk_pacbayes._holdout.model_outputs import PREDICTED, Columns
from sk_pacbayes._holdout.pooled_figures import pooled_caveats
from sk_pacbayes._utils.checks import Floats, Ints
from sk_pacbayes._utils.labels import (
    Labels,
    check_labels,
    check_numbers,
    distinct,
    positions,
    union,
)
from sk_pacbayes.metrics import ErrorRate, Gap, Metric, Precision, Recall
from sk_pacbayes.metrics._predictions import Predictions

# The histograms of one table share this many values, which are about 7 MB of JSON.
_VALUES_IN_A_TABLE = 200_000


def positions_of(classes: Labels) -> dict[Any, int]:
    return {label: position for position, label in enumerate(classes.tolist())}


def _checked_scores(request: MetricRequest, outputs: Columns) -> dict[Any, Floats]:
    scores = {label: outputs[label] for label in request.scored}
    need_probabilities = (each for each in request.metrics if each.scores == "probabilities")
    for metric, label in ((each, label) for each in need_probabilities for label in each.labels):
        own = scores[label]
        if own.min() < -1e-6 or own.max() > 1 + 1e-6:  # float32 outputs stray that far
            raise ValueError(
                f"{metric!r} needs probabilities, but the scores run from {own.min():g} to "
                f"{own.max():g}."
            )
        scores[label] = np.clip(own, 0, 1)
    return scores


def predictions_of(
    request: MetricRequest,
    y: Labels,
    outputs: Columns,
    groups: Ints | None,
    known: Labels | None = None,
    name: str = "the predictions",
) -> Predictions:
    """Check a predictor's outputs. ``known`` are classes beyond those that the rows show."""
    if request.task == "regression":
        return Predictions(y, check_numbers(outputs[PREDICTED], y.size, name), groups=groups)
    predicted = check_labels(outputs[PREDICTED], y.size, name)
    classes = distinct(y)
    if known is not None:
        classes = union(classes, distinct(known), "the model")
    classes = union(classes, distinct(predicted), name)
    return Predictions(
        positions(y, classes),
        positions(predicted, classes),
        positions_of(classes),
        _checked_scores(request, outputs),
        groups,
        seed=request.seed,
    )


def _class_shares(design: Design, rows: Predictions) -> tuple[ClassShare, ...]:
    labels = list(rows.classes or ())
    return tuple(ClassShare(labels[k], float(x)) for k, x in zip(*design.shares(rows), strict=True))


def _within_size_limit(claims: Iterable[Claim]) -> list[Claim]:
    """The claims, with their losses rounded up to few enough distinct values for a file."""
    claims = list(claims)
    sizes = np.array([claim.evidence.size for claim in claims])
    if sizes.sum() <= _VALUES_IN_A_TABLE:
        return claims
    most = max(8, _VALUES_IN_A_TABLE // int(np.count_nonzero(sizes)))
    smaller = []
    for claim in claims:
        # Most rows of a quantile share its first value, and its bound lands among the others.
        evidence = claim.evidence.with_few_values(most, weigh=claim.method != "quantile")
        smaller.append(replace(claim, evidence=evidence))
    return smaller


def class_tables(design: Design, rows: Predictions, labels: Sequence[Any]) -> list[Claim]:
    """Recall, then precision, for each of the labels."""
    classes = list(rows.classes or ())
    wanted = set(labels)
    tables: list[tuple[Family, Any, Ints]] = [
        ("classes", Recall, rows.truth),
        ("predicted_classes", Precision, rows.predicted),
    ]
    return _within_size_limit(
        design.claim(metric(label), own, family)
        for family, metric, parts in tables
        for label, own in zip(classes, rows.split(parts, len(classes)), strict=True)
        if label in wanted
    )


def missed_classes(rows: Predictions) -> tuple[MissedClass, ...]:
    classes = list(rows.classes or ())
    sizes = np.bincount(rows.truth, minlength=len(classes))
    wrong = np.bincount(rows.truth, rows.is_wrong(), len(classes))
    return tuple(
        MissedClass(classes[k], int(sizes[k]), float(wrong[k] / sizes[k]))
        for k in np.flatnonzero(2 * wrong > sizes)
    )


def metric_claims(
    design: Design, metrics: Sequence[Metric], rows: Predictions, subgroups: Subgroups | None
) -> list[Claim]:
    """The metrics on all rows, then in each subgroup. Without any, the error rate by subgroup."""
    check_gaps(metrics, has_subgroups=subgroups is not None and len(subgroups.names) > 1)
    on_all_rows = (metric for metric in metrics if not isinstance(metric, Gap))
    claims = _within_size_limit(design.claim(metric, rows, "metrics") for metric in on_all_rows)
    if subgroups is None:
        return claims
    parts = dict(
        zip(subgroups.names, rows.split(subgroups.of_row, len(subgroups.names)), strict=True)
    )
    table = _within_size_limit(
        replace(design.claim(metric, part, "subgroups"), subgroup=name)
        for metric in metrics_by_subgroup(metrics)
        for name, part in parts.items()
    )
    left_out = tuple(name for name in parts if not (len(parts[name]) or design.fixes_subgroups))
    for place, metric in enumerate(metrics):
        if isinstance(metric, Gap):
            claims.insert(place, gap_claim(metric, table, left_out or None))
    return claims + table


def measure_metrics(
    request: MetricRequest, rows: Predictions, model: str, first: Sequence[Claim] = ()
) -> Certificate:
    """A draft with the claims that were asked for, after any that are given as ``first``."""
    design = request.design_for(rows)
    asked = metric_claims(design, request.metrics, rows, request.subgroups)
    is_shown = rows.classes is None or design.class_shares(first)
    return Certificate(
        claims=(*first, *(with_baseline(claim, design, rows) for claim in asked)),
        delta=request.delta,
        model=model,
        design=design,
        n_rows=len(rows),
        class_shares=() if is_shown else _class_shares(design, rows),
        subgroup_column=request.subgroups.column if request.subgroups else None,
        caveats=tuple(
            text
            for each in metrics_by_subgroup(request.metrics)
            for text in pooled_caveats(each, rows)
        ),
    )


def measure_fixed_model(
    request: MetricRequest, rows: Predictions, model: str, known: Labels | None = None
) -> Certificate:
    """A draft in which a classifier gets its error rate and class tables as well.

    With groups, which classes turn up depends on the very units that are counted. So the tables
    need ``known``, a list of classes from before the certifying rows were read.
    """
    if rows.classes is None:
        return measure_metrics(request, rows, model)
    design = request.design_for(rows)
    labels = list(rows.classes)
    missed: tuple[MissedClass, ...] = ()
    if design.grouped:
        labels = [] if known is None else known.tolist()
        missed = missed_classes(rows)
    error_rates = [design.claim(ErrorRate(), rows, "overall"), *class_tables(design, rows, labels)]
    draft = measure_metrics(request, rows, model, error_rates)
    return replace(
        draft, baseline=design.baseline(rows), missed=missed, confusion=confusion_of(rows)
    )
