"""The evidence for claims about a fixed predictor, from what it said on the certifying rows."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sk_pacbayes._base.subgroups import Subgroups
from sk_pacbayes._certificate.evidence import Evidence
from sk_pacbayes._certificate.statement import Claim, MissedClass
from sk_pacbayes._utils.checks import Ints
from sk_pacbayes.bounds._mean import MOST_VALUES, histogram
from sk_pacbayes.metrics import ErrorRate, Metric, Precision, Recall
from sk_pacbayes.metrics._predictions import Predictions

# The histograms of one table share this many values, which are about 7 MB of JSON.
_VALUES_IN_A_TABLE = 200_000


def _rounded(claim: Claim, most: int) -> Claim:
    """The claim with at most so many distinct losses. They are rounded up, which is safe."""
    values, counts = claim.evidence.values, claim.evidence.counts
    if values is None or counts is None:
        return claim
    values, counts, rounded = np.asarray(values), np.asarray(counts), len(values) > most
    if rounded:
        # Most rows of a quantile share its first value, and its bound lands among the others.
        kept = histogram(values, None if claim.method == "quantile" else counts, most)[0]
        values, counts = kept, np.diff(np.cumsum(counts)[values.searchsorted(kept)], prepend=0)
    evidence = replace(
        claim.evidence,
        values=tuple(values.tolist()),
        counts=tuple(counts.tolist()),
        rounded=rounded or bool(claim.evidence.rounded),
    )
    return replace(claim, evidence=evidence)


def _table(claims: Iterable[Claim]) -> list[Claim]:
    """The claims, with few enough distinct losses between them for a file."""
    claims = list(claims)
    sizes = np.array([len(claim.evidence.values or ()) for claim in claims])
    if sizes.sum() <= _VALUES_IN_A_TABLE:
        return claims
    most = max(8, _VALUES_IN_A_TABLE // int(np.count_nonzero(sizes)))
    return [_rounded(claim, most) for claim in claims]


def claim_from_losses(metric: Metric, losses: NDArray[Any], family: str, n_rows: int) -> Claim:
    """A claim whose bound is still to be computed, from the loss of each independent unit."""
    errors, method = float(losses.sum()), "binomial"
    evidence = Evidence(losses.size, errors=errors)
    if losses.dtype != bool:
        (values, counts), method = np.unique(losses + 0.0, return_counts=True), metric.method
        evidence = replace(evidence, values=values, counts=counts)
    claim = Claim(
        metric=metric,
        family=family,
        method=method,
        evidence=evidence,
        n_rows=n_rows,
        observed_loss=errors / losses.size if losses.size else None,
    )
    return _rounded(claim, MOST_VALUES)


def claim_on(metric: Metric, rows: Predictions, family: str) -> Claim:
    losses, n_rows = metric.unit_losses(rows), int(np.count_nonzero(metric.rows(rows)))
    claim = claim_from_losses(metric, losses, family, n_rows)
    if not losses.size or (observed := metric.observed_loss(rows)) is None:
        return claim
    return replace(claim, evidence=replace(claim.evidence, errors=None), observed_loss=observed)


def class_tables(rows: Predictions, labels: Sequence[Any]) -> list[Claim]:
    """Recall, then precision, for each of the labels."""
    classes, wanted = list(rows.classes or ()), set(labels)
    tables = (("classes", Recall, rows.truth), ("predicted_classes", Precision, rows.predicted))
    return _table(
        claim_on(metric(label), own, family)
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


def _one_row_of_each_group(groups: Ints) -> Ints:
    """Drawn with a fixed seed, and without looking at the rows."""
    order = np.random.default_rng(0).permutation(groups.size)
    return np.sort(order[np.unique(groups[order], return_index=True)[1]])


def metric_claims(
    metrics: Sequence[Metric], rows: Predictions, subgroups: Subgroups | None
) -> list[Claim]:
    """The metrics on all rows, then in each subgroup. Without any, the error rate by subgroup."""

    @cache
    def view(drawn: bool) -> tuple[Predictions, list[Predictions]]:
        whole, own = rows, subgroups
        if drawn and rows.groups is not None:
            chosen = _one_row_of_each_group(rows.groups)
            whole, own = replace(rows.take(chosen), groups=None), own and own.take(chosen)
        return whole, list(whole.split(own.of_row, len(own.names))) if own else []

    def rows_for(metric: Metric) -> tuple[Predictions, list[Predictions]]:
        return view(rows.groups is not None and not metric.is_row_mean)

    claims = _table(claim_on(metric, rows_for(metric)[0], "metrics") for metric in metrics)
    if subgroups is None:
        return claims
    return claims + _table(
        replace(claim_on(metric, part, "subgroups"), subgroup=name)
        for metric in metrics or [ErrorRate()]
        for name, part in zip(subgroups.names, rows_for(metric)[1], strict=True)
    )
