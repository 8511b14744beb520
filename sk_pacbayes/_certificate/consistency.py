"""What must be true among a certificate's claims, whatever their bounds are.

Each function yields the contradictions that it finds, in words. The sampling design says which of
them apply to its evidence.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sk_pacbayes._certificate.claims import (
    CLASS_TABLES,
    Claim,
    Decision,
    by_metric,
    family,
    safe_threshold,
)
from sk_pacbayes._certificate.evidence import Evidence
from sk_pacbayes._certificate.faults import TOLERANCE, Faults, equal, ordered, require
from sk_pacbayes._certificate.gaps import metrics_by_subgroup
from sk_pacbayes._certificate.group_evidence import mean_loss
from sk_pacbayes._certificate.threshold_grid import CANDIDATES
from sk_pacbayes.metrics import (
    AcceptedErrorRate,
    ErrorRate,
    Gap,
    Precision,
    Recall,
    Specificity,
)
from sk_pacbayes.metrics._classification import LabelMetric
from sk_pacbayes.metrics._predictions import Predictions


def name_of_claim(claim: Claim) -> str:
    if claim.family == "overall":
        return "all rows"
    if claim.subgroup is None:
        return repr(claim.metric)
    return f"{type(claim.metric).__name__} in the subgroup {claim.subgroup!r}"


def structure(claims: Sequence[Claim], baseline: float | None) -> Faults:
    """Which claims there are, and in what order."""
    headline = claims[0]
    yield from require(
        headline.family in ("overall", "metrics"), "it bounds neither an error rate nor a metric"
    )
    yield from require(not family(claims[1:], "overall"), "its error rate is not its first claim")
    if headline.family != "overall":
        alone = baseline is None and not family(claims, *CLASS_TABLES)
        yield from require(alone, "without an error rate there is no baseline and no class table")
    elif baseline is not None:
        yield from equal("baseline", baseline, headline.baseline)
    subjects = {(claim.family, claim.metric, claim.subgroup) for claim in claims}
    yield from require(len(subjects) == len(claims), "it makes one claim twice")
    yield from require(
        len({claim.uncopied is None for claim in claims}) == 1,
        "only some of its claims allow for copies",
    )
    parts = by_metric(family(claims, "subgroups"))
    if parts or any(isinstance(claim.metric, Gap) for claim in claims):
        expected = metrics_by_subgroup(claim.metric for claim in family(claims, "metrics"))
        subgroups = {tuple(claim.subgroup for claim in each) for each in parts.values()}
        whole = list(parts) == expected and len(subgroups) == 1
        yield from require(whole, "its subgroup table does not have each metric for each subgroup")


def threshold(claims: Sequence[Claim], decision: Decision | None, n_rows: int) -> Faults:
    """The stored threshold, its target and the claims fit together."""
    if decision is None:
        yield from require(not family(claims, "coverage"), "it has coverage but no threshold")
        return
    metric = decision.metric
    asked = family(claims, "metrics")
    can_be = type(metric) in (Recall, Specificity, Precision, AcceptedErrorRate)
    if not (can_be and asked and asked[0].metric == metric):
        yield "its first metric is not the one with the target"
        return
    cut = decision.threshold
    safe = safe_threshold(metric)
    yield from equal("n_thresholds", decision.n_thresholds, np.union1d(CANDIDATES, safe).size)
    if decision.met:
        is_candidate = np.isclose(cut, CANDIDATES, TOLERANCE, 0).any()
        yield from require(is_candidate, "its threshold is none of those that are tested")
    else:
        yield from require(cut == safe, "its target is not met, yet its threshold is unsafe")
    if cut == safe:
        yield from require(not asked[0].observed_loss, "it has errors that its threshold rules out")
    if cut in (0, np.inf):
        yield from _check_extreme_threshold(claims, asked[0], n_rows, every_row=cut == 0)


def _check_extreme_threshold(
    claims: Sequence[Claim], lead: Claim, n_rows: int, *, every_row: bool
) -> Faults:
    """Every score reaches a threshold of 0, and none reaches infinity."""
    cause = "its counts are not those of a threshold that takes every row or none"
    if lead.metric.rows_depend_on_model:
        yield from require(lead.n_rows == n_rows * every_row, cause)
    if isinstance(lead.metric, Specificity):
        yield from require(lead.observed_loss in (None, float(every_row)), cause)
    for claim in family(claims, "coverage"):
        yield from require(claim.observed_loss == float(not every_row), cause)


def _check_histogram(evidence: Evidence, name: str) -> Faults:
    """Its counts add up, and the sum of its losses lies between their roundings."""
    counts = np.array(evidence.counts, float)
    yield from equal(f"n of {name}", evidence.n, counts.sum())
    if evidence.n and evidence.errors is not None:
        sums = evidence.rounded_down() @ counts, evidence.errors, np.array(evidence.values) @ counts
        agrees = ordered(*np.divide(sums, evidence.n))
        yield from require(agrees, f"the observed figure of {name} is not its histogram's mean")


def _check_quantile(evidence: Evidence, observed: float, q: float, name: str) -> Faults:
    if evidence.limits is not None:
        shares = [(part.errors or 0) / max(part.n, 1) for part in evidence.parts or ()]
        fits = ordered(*shares[::-1]) and all(part.n == evidence.n for part in evidence.parts or ())
        for limit, share in zip(evidence.limits, shares, strict=True):
            fits = fits and (ordered(1 - q, share) if limit < observed else ordered(share, 1 - q))
    else:
        ranks = np.cumsum(evidence.counts or ())
        first, last = ranks[:-1].searchsorted(q * evidence.n * np.array([1 - 1e-9, 1 + 1e-9]))
        values = np.array(evidence.values)
        least = evidence.rounded_down()
        fits = least[first] <= observed <= values[last]
    yield from require(fits, f"the observed figure of {name} is not its quantile")


def _check_observed(claim: Claim, observed: float, name: str) -> Faults:
    """Check the observed figure, where the evidence has no sum of losses to compare it with."""
    evidence = claim.evidence
    if claim.metric.method == "quantile":
        yield from _check_quantile(evidence, observed, getattr(claim.metric, "q", 0.5), name)
    elif pairs := evidence.pairs:
        yield from equal(f"n of {name}", evidence.n, sum(pairs.counts))
        agrees = ordered(1 - mean_loss(pairs.mirrored()), observed, mean_loss(pairs))
        yield from require(agrees, f"the observed figure of {name} is not that of its pairs")
    elif claim.method == "auc":
        # No set of pairs is likelier to be wholly in order than independent pairs would be.
        fits = ordered(
            max(evidence.out_of_order or [0]), observed, 1 - max(evidence.in_order or [0])
        )
        yield from require(fits, f"the pairs of {name} contradict its observed figure")
    elif evidence.values is not None and claim.metric.scores != "ranks":
        yield from require(evidence.errors is not None, f"{name} lacks the sum of its losses")


def own_evidence(claim: Claim, *, one_row_each: bool) -> Faults:
    """A claim's observed figure is that of its evidence, which all of its rows gave."""
    evidence = claim.evidence
    observed = claim.observed_loss
    name = name_of_claim(claim)
    for each in (evidence, *(evidence.parts or ()), *(evidence.gains or ())):
        if each.values is not None:
            yield from _check_histogram(each, name)
    unseen = not evidence.n
    yield from require((observed is None) == unseen, f"n of {name} contradicts its figure")
    if evidence.all_pairs is not None:
        yield from equal(f"the observed error of {name}", observed, evidence.all_pairs)
    if observed is not None:
        yield from _check_observed(claim, observed, name)
    if one_row_each and claim.metric.scores != "ranks":
        yield from equal(f"the rows of {name}", claim.n_rows, evidence.n)
    if evidence.errors is not None and not unseen:
        yield from equal(f"the observed error of {name}", observed, evidence.errors / evidence.n)
        if claim.method in ("binomial", "occam") and one_row_each:
            yield from equal(f"errors of {name}", evidence.errors, round(evidence.errors))


def _check_parts_add_up(whole: Claim, parts: Sequence[Claim], where: str) -> Faults:
    """The parts divide the rows of the whole, so each of its means is their weighted mean."""
    yield from equal(f"n of {where}", sum(part.evidence.n for part in parts), whole.evidence.n)
    parts = [part for part in parts if part.evidence.n]
    sizes = np.array([part.evidence.n for part in parts]) / max(whole.evidence.n, 1)
    is_weighed = whole.evidence.pairs or whole.evidence.parts is not None
    if parts and not is_weighed and whole.method != "quantile":
        observed = sizes @ [part.observed_loss or 0.0 for part in parts]
        yield from equal(f"the observed error of {where}", whole.observed_loss, observed)
    for field in ("risk", "joint_error", "disagreement", "voter_risks"):
        total, *each = (getattr(claim.evidence, field) for claim in (whole, *parts))
        if parts and total is not None and None not in each:
            gap = np.abs(sizes @ np.array(each) - total).max()
            yield from equal(f"the gap between {field} and that of {where}", gap, 0.0)


def tables_of_rows(claims: Sequence[Claim], n_rows: int) -> Faults:
    """The class tables share out the rows, and the metrics of a label follow from them."""
    classes, predicted = (family(claims, name) for name in CLASS_TABLES)
    for name, table in zip(CLASS_TABLES, (classes, predicted), strict=True):
        if table:
            yield from _check_parts_add_up(claims[0], table, name)
    if predicted:
        right = [
            {claim.metric.labels: claim.n - (claim.evidence.errors or 0) for claim in table}
            for table in (classes, predicted)
        ]
        yield from require(right[0] == right[1], "the class tables count other right predictions")
    tables = {(claim.family, claim.metric.labels): claim for claim in (*classes, *predicted)}
    for claim in family(claims, "metrics"):
        yield from _check_against_class_tables(claim, tables, n_rows)


def _check_against_class_tables(claim: Claim, tables: dict[Any, Claim], n_rows: int) -> Faults:
    """The tables give a label's true and false positives and negatives, and so its metrics."""
    metric = claim.metric
    own, predicted = (tables.get((name, metric.labels)) for name in CLASS_TABLES)
    if not (own and predicted and isinstance(metric, LabelMetric) and metric.reads_one_label):
        return
    false_negatives = own.evidence.errors or 0
    false_positives = predicted.evidence.errors or 0
    true_negatives = n_rows - own.n - false_positives
    counts = np.array([own.n - false_negatives, false_negatives, false_positives, true_negatives])
    cells = Predictions(np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1]), {metric.label: 0})
    counts *= metric.rows(cells)
    yield from equal(f"n of {claim!r}", claim.n, counts.sum())
    yield from equal(f"errors of {claim!r}", claim.evidence.errors, counts @ metric.loss(cells))


def parts_and_wholes(claims: Sequence[Claim]) -> Faults:
    """Subgroups add up to their metric, and an error rate that was asked for is the overall one."""
    wholes = {claim.metric: claim for claim in family(claims, "overall", "metrics")}
    if claims[0].family == "overall":
        yield from _check_parts_add_up(claims[0], [wholes[ErrorRate()]], "the error rate")
    # A metric that was only asked for inside a gap has no claim on all rows.
    tabled = [claim for claim in family(claims, "subgroups") if claim.metric in wholes]
    for metric, parts in by_metric(tabled).items():
        rows = sum(claim.n_rows for claim in parts)
        yield from equal(f"the rows of {metric!r} by subgroup", rows, wholes[metric].n_rows)
        if metric.scores != "ranks":
            yield from _check_parts_add_up(wholes[metric], parts, f"{metric!r} by subgroup")
