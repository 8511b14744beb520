"""The evidence for claims about a fixed predictor, from what it said on the certifying rows."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sk_pacbayes._base.subgroups import Subgroups
from sk_pacbayes._certificate.claims import Claim, Family, MissedClass
from sk_pacbayes._certificate.designs import Design
from sk_pacbayes._utils.checks import Ints
from sk_pacbayes.metrics import ErrorRate, Metric, Precision, Recall
from sk_pacbayes.metrics._predictions import Predictions

# The histograms of one table share this many values, which are about 7 MB of JSON.
_VALUES_IN_A_TABLE = 200_000


def _table(claims: Iterable[Claim]) -> list[Claim]:
    """The claims, with few enough distinct losses between them for a file."""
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
    claims = _table(design.claim(metric, rows, "metrics") for metric in metrics)
    if subgroups is None:
        return claims
    parts = list(rows.split(subgroups.of_row, len(subgroups.names)))
    return claims + _table(
        replace(design.claim(metric, part, "subgroups"), subgroup=name)
        for metric in metrics or [ErrorRate()]
        for name, part in zip(subgroups.names, parts, strict=True)
    )
