"""Sampling designs: what is drawn independently, and how a metric's losses become evidence.

A new design is a frozen dataclass below ``Design``. Files, ``verify`` and the statement know it
through the methods here alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from sk_pacbayes._certificate import consistency
from sk_pacbayes._certificate.checking import Faults, equal, require
from sk_pacbayes._certificate.claims import CLASS_TABLES, Claim, Family, family
from sk_pacbayes._certificate.evidence import Evidence
from sk_pacbayes._certificate.figures import counted
from sk_pacbayes._certificate.forms import Tagged
from sk_pacbayes._utils.checks import Ints
from sk_pacbayes._utils.rows import row_weights
from sk_pacbayes.bounds._mean import MOST_VALUES
from sk_pacbayes.metrics import Metric
from sk_pacbayes.metrics._predictions import Predictions


def claim_from_losses(metric: Metric, losses: NDArray[Any], family: Family, n_rows: int) -> Claim:
    """A claim whose bound is still to be computed, from the loss of each independent unit."""
    errors = float(losses.sum())
    method = "binomial"
    evidence = Evidence(losses.size, errors=errors)
    if losses.dtype != bool:
        method = metric.method
        values, counts = np.unique(losses + 0.0, return_counts=True)
        evidence = replace(evidence, values=values, counts=counts)
    return Claim(
        metric=metric,
        family=family,
        method=method,
        evidence=evidence.with_few_values(MOST_VALUES, method),
        n_rows=n_rows,
        observed_loss=errors / losses.size if losses.size else None,
    )


class Design(Tagged):
    """How the certifying rows were sampled. What is written here holds where each row is a unit.

    Attributes
    ----------
    unit : what is independent, as a plural
    grouped : whether a unit can have several rows, of several classes
    """

    unit: ClassVar[str] = "rows"
    grouped: ClassVar[bool] = False

    # Evidence

    def has_one_row_each(self, metric: Metric) -> bool:
        """Whether the loss of a unit, for this metric, is that of a single row."""
        return True

    def rows_for(self, metric: Metric, rows: Predictions) -> Ints | None:
        """The rows that stand for their units in this metric, or None if all of them count."""
        return None

    def claim(self, metric: Metric, rows: Predictions, family: Family) -> Claim:
        """A claim with its evidence, whose bound is still to be computed."""
        losses = metric.unit_losses(rows)
        claim = claim_from_losses(metric, losses, family, int(np.count_nonzero(metric.rows(rows))))
        if not losses.size or (observed := metric.observed_loss(rows)) is None:
            return claim
        return replace(claim, evidence=replace(claim.evidence, errors=None), observed_loss=observed)

    def baseline(self, truth: Ints, groups: Ints | None) -> float:
        """The error rate of always naming the commonest class."""
        sizes = np.bincount(truth, None if groups is None else row_weights(groups))
        return float((sizes.sum() - sizes.max()) / sizes.sum())

    # Checks

    def faults(
        self, claims: Sequence[Claim], n_rows: int, baseline: float | None, out_of_bag: bool
    ) -> Faults:
        """What cannot be true of evidence that was sampled in this way."""
        for claim in claims:
            metric = claim.metric
            fits = claim.evidence.n <= claim.n_rows <= n_rows
            fits = fits and (claim.uncopied is None or claim.uncopied.n <= n_rows)
            yield from require(fits, f"{consistency.name_of_claim(claim)} has too many units")
            if not out_of_bag:
                yield from consistency.own_evidence(
                    claim, one_row_each=self.has_one_row_each(metric)
                )
            takes_all = metric.is_on_all_rows and (metric.is_row_mean or not self.grouped)
            if takes_all and claim.family != "subgroups":
                yield from equal("n_rows", n_rows, claim.n_rows)
        if predicted := family(claims, "predicted_classes"):
            yield from equal("n_rows", n_rows, sum(claim.n_rows for claim in predicted))
        yield from consistency.parts_and_wholes(claims)

    # Words

    def size_of(self, claim: Claim) -> int:
        """The number of units that a table gives for the claim."""
        return claim.n_rows

    def where(self, metric: Metric, *, alone: bool) -> str:
        """What a sentence on the metric is about. ``alone`` is for one without an introduction."""
        return " on new rows" if alone else ""

    def seen_on(self, claim: Claim) -> str:
        """What follows an observed figure."""
        return f"on {counted(claim.n_rows, 'rows')}"

    def describe(self, claims: Sequence[Claim], n_rows: int) -> str:
        """The amount of evidence."""
        return counted(n_rows, "held-out rows")

    def independence(self) -> str:
        unit = self.unit
        return f"The {unit} were drawn independently, and new {unit} come from the same source."

    def weighing(self, claims: Sequence[Claim]) -> str:
        return "Each row counts equally."


@dataclass(frozen=True)
class IndependentRows(Design):
    """Each row is an independent draw."""

    def faults(
        self, claims: Sequence[Claim], n_rows: int, baseline: float | None, out_of_bag: bool
    ) -> Faults:
        yield from super().faults(claims, n_rows, baseline, out_of_bag)
        if sizes := [claim.n_rows for claim in family(claims, "classes")]:
            yield from equal("n_rows", n_rows, sum(sizes))
            yield from equal("baseline", baseline, 1 - max(sizes) / n_rows)
        if not out_of_bag:
            yield from consistency.tables_of_rows(claims, n_rows)


@dataclass(frozen=True)
class IndependentGroups(Design):
    """Each group of rows is an independent draw, and counts equally."""

    unit = "groups"
    grouped = True

    def has_one_row_each(self, metric: Metric) -> bool:
        return not metric.is_row_mean

    def rows_for(self, metric: Metric, rows: Predictions) -> Ints | None:
        if metric.is_row_mean or rows.groups is None:
            return None
        # One row of each group, drawn with a fixed seed and without looking at the rows.
        order = np.random.default_rng(0).permutation(rows.groups.size)
        return np.sort(order[np.unique(rows.groups[order], return_index=True)[1]])

    def faults(
        self, claims: Sequence[Claim], n_rows: int, baseline: float | None, out_of_bag: bool
    ) -> Faults:
        yield from require(not out_of_bag, "out of bag there can be no groups")
        for claim in family(claims, *CLASS_TABLES):
            yield from require(
                claim.evidence.values is not None,
                "with groups, a class table needs a histogram of the groups' losses",
            )
        for claim in family(claims, "metrics", "coverage", "subgroups"):
            fits = claim.method != "binomial" or self.has_one_row_each(claim.metric)
            yield from require(fits, f"{consistency.name_of_claim(claim)} is not on single rows")
        yield from super().faults(claims, n_rows, baseline, out_of_bag)

    def size_of(self, claim: Claim) -> int:
        return claim.n if claim.metric.is_row_mean else claim.n_rows

    def where(self, metric: Metric, *, alone: bool) -> str:
        if _is_group_average(metric):
            return ", averaged over new groups,"
        return " on a random row of a new group" if alone else ""

    def seen_on(self, claim: Claim) -> str:
        if claim.metric.is_row_mean:
            return f"{super().seen_on(claim)} of {counted(claim.n, 'groups')}"
        return f"{super().seen_on(claim)}, each from another group"

    def describe(self, claims: Sequence[Claim], n_rows: int) -> str:
        groups = counted(max(claim.n for claim in claims), "held-out groups")
        return f"{groups} ({counted(n_rows, 'rows')})"

    def weighing(self, claims: Sequence[Claim]) -> str:
        words = "Each group counts equally."
        if any(_is_group_average(claim.metric) for claim in claims):
            words += (
                " A figure such as recall is taken within each group that has rows for it, and "
                "then averaged. Pooled over all rows, it can be worse."
            )
        return words


def _is_group_average(metric: Metric) -> bool:
    """Whether groups with one row that counts weigh as much in it as those with many."""
    return metric.is_row_mean and not metric.is_on_all_rows


def design_of(groups: Ints | None) -> Design:
    return IndependentRows() if groups is None else IndependentGroups()
