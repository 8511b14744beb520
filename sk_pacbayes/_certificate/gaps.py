"""The claim on a gap between subgroups. It has no evidence of its own, but reads theirs.

The true gap is the difference of two particular subgroups, which the sample has no part in
choosing. If the upper bound of the one and the lower bound of the other hold, so does the largest
difference between any two such bounds. So each end needs half of the level, however many subgroups
there are. The proof that a gap is at least so large does pay for their number.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sk_pacbayes._certificate.claims import Claim, family
from sk_pacbayes._certificate.evidence import Evidence
from sk_pacbayes._certificate.faults import Faults, require
from sk_pacbayes.metrics import ErrorRate, Gap, Metric
from sk_pacbayes.metrics._gap import without_gap

_MARGIN = 1e-15  # for the rounding of a difference, and of the change of its units


def metrics_by_subgroup(asked: Iterable[Metric]) -> list[Metric]:
    """The metrics of the table by subgroup. A gap shares its part of it with the metric inside."""
    return list(dict.fromkeys(map(without_gap, asked))) or [ErrorRate()]


def compared_in(gap: Claim, claims: Sequence[Claim]) -> list[Claim]:
    """The claims on the subgroups that a gap is about."""
    table = (c for c in family(claims, "subgroups") if c.metric == without_gap(gap.metric))
    return [c for c in table if c.n_rows or c.subgroup not in (gap.left_out or ())]


def gap_claim(metric: Gap, claims: Sequence[Claim], left_out: tuple[Any, ...] | None) -> Claim:
    """A claim whose bound is still to be computed, from the table by subgroup among ``claims``."""
    table = [claim for claim in family(claims, "subgroups") if claim.metric == metric.metric]
    figures = {claim.subgroup: claim.observed for claim in table if claim.observed is not None}
    observed = farthest_apart = None
    if len(figures) > 1:
        lowest, *_, highest = sorted(figures, key=figures.__getitem__)
        farthest_apart = lowest, highest
        observed = min(metric.range[1], figures[highest] - figures[lowest]) / metric.value(1.0)
    return Claim(
        metric=metric,
        family="metrics",
        method=table[0].method,
        evidence=Evidence(sum(claim.evidence.n for claim in table)),
        n_rows=sum(claim.n_rows for claim in table),
        observed_loss=observed,
        farthest_apart=farthest_apart,
        left_out=left_out,
    )


def bound_on_gap(gap: Claim, subgroups: Sequence[Claim]) -> float:
    """The most that the subgroups' intervals allow, as a loss. One without rows allows all."""
    if len(subgroups) < 2 or any(claim.observed is None for claim in subgroups):
        return gap.worst_loss
    lows, highs = np.transpose([claim.interval for claim in subgroups])
    differences = np.subtract.outer(highs, lows)
    np.fill_diagonal(differences, 0)  # a subgroup has no gap with itself
    return min(gap.worst_loss, float(differences.max()) / gap.metric.value(1.0) * (1 + _MARGIN))


def floor_of_gap(gap: Claim, subgroups: Sequence[Claim]) -> float:
    """The least that the subgroups' intervals allow, as a loss."""
    highest = max((claim.interval[0] for claim in subgroups), default=0.0)
    lowest = min((claim.interval[1] for claim in subgroups), default=0.0)
    return max(0.0, highest - lowest) / gap.metric.value(1.0) * (1 - _MARGIN)


def gap_contradictions(claims: Sequence[Claim], may_leave_out: bool) -> Faults:
    """What a gap states as observed must follow from the table by subgroup."""
    for claim in claims:
        if isinstance(claim.metric, Gap):
            fresh = gap_claim(claim.metric, claims, claim.left_out if may_leave_out else None)
            # Its bounds are checked where they are computed.
            agrees = replace(claim._unproved(), loss_floor=None, uncopied=None) == fresh
            yield from require(agrees, f"{claim.metric!r} does not follow from its subgroups")
