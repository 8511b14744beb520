"""The evidence for claims about a fixed predictor, from what it said on the certifying rows."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sk_pacbayes._base.subgroups import Subgroups
from sk_pacbayes._certificate.claims import Claim, Family, MissedClass
from sk_pacbayes._certificate.designs import Design, design_of
from sk_pacbayes._utils.checks import Ints
from sk_pacbayes.metrics import ErrorRate, Metric, Precision, Recall
from sk_pacbayes.metrics._predictions import Predictions

# The histograms of one table share this many values, which are about 7 MB of JSON.
_VALUES_IN_A_TABLE = 200_000


def _table(claims: Iterable[Claim]) -> list[Claim]:
    """The claims, with few enough distinct losses between them for a file."""
    claims = list(claims)
    sizes = np.array([len(claim.evidence.values or ()) for claim in claims])
    if sizes.sum() <= _VALUES_IN_A_TABLE:
        return claims
    most = max(8, _VALUES_IN_A_TABLE // int(np.count_nonzero(sizes)))
    return [
        replace(claim, evidence=claim.evidence.with_few_values(most, claim.method))
        for claim in claims
    ]


def claim_on(metric: Metric, rows: Predictions, family: Family) -> Claim:
    return design_of(rows.groups).claim(metric, rows, family)


def class_tables(design: Design, rows: Predictions, labels: Sequence[Any]) -> list[Claim]:
    """Recall, then precision, for each of the labels."""
    classes, wanted = list(rows.classes or ()), set(labels)
    tables: list[tuple[Family, Any, Ints]] = [
        ("classes", Recall, rows.truth),
        ("predicted_classes", Precision, rows.predicted),
    ]
    return _table(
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
    claims = _table(
        design.claim(metric, _view(design, metric, rows, None)[0], "metrics") for metric in metrics
    )
    if subgroups is None:
        return claims
    by_subgroup = []
    for metric in metrics or [ErrorRate()]:
        counting, own = _view(design, metric, rows, subgroups)
        parts = counting.split(own.of_row, len(own.names))
        for name, part in zip(own.names, parts, strict=True):
            by_subgroup.append(replace(design.claim(metric, part, "subgroups"), subgroup=name))
    return claims + _table(by_subgroup)


def _view(
    design: Design, metric: Metric, rows: Predictions, subgroups: Any
) -> tuple[Predictions, Any]:
    """The rows that the metric is measured on, and their subgroups if there are any."""
    chosen = design.rows_for(metric, rows)
    if chosen is None:
        return rows, subgroups
    return replace(rows.take(chosen), groups=None), subgroups and subgroups.take(chosen)
