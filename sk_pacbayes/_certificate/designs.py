"""Sampling designs: what is drawn independently, and how a metric's losses become evidence.

A new design is a frozen dataclass below ``Design``. Files, ``verify`` and the statement know it
through the methods here alone.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from sk_pacbayes._certificate import consistency, group_evidence
from sk_pacbayes._certificate.claims import CLASS_TABLES, Claim, Family, family
from sk_pacbayes._certificate.evidence import Evidence
from sk_pacbayes._certificate.faults import Faults, equal, require
from sk_pacbayes._certificate.figures import counted
from sk_pacbayes._utils.checks import Floats, Ints
from sk_pacbayes._utils.rows import row_weights
from sk_pacbayes._utils.tagged import Tagged
from sk_pacbayes.bounds._auc import chances_in_order
from sk_pacbayes.bounds._mean import MOST_VALUES
from sk_pacbayes.metrics import ErrorQuantile, Metric
from sk_pacbayes.metrics._predictions import Predictions


def _near_the_quantile(evidence: Evidence, q: float) -> Evidence:
    """Errors that no bound reaches at a δ above 1e-20 are merged, at each end."""
    counts = np.asarray(evidence.counts)
    ranks = np.cumsum(counts)
    reach = 10 * math.sqrt(q * (1 - q) * evidence.n) + 50
    is_near = (ranks >= q * evidence.n - reach) & (ranks - counts <= q * evidence.n + reach)
    is_near[-1:] = True
    return evidence.merged(np.flatnonzero(is_near))


def claim_from_losses(metric: Metric, losses: NDArray[Any], family: Family, n_rows: int) -> Claim:
    """A claim whose bound is still to be computed, from the loss of each independent unit."""
    evidence = Evidence.of(losses)
    observed = (evidence.errors or 0.0) / losses.size if losses.size else None
    if isinstance(metric, ErrorQuantile):
        evidence = _near_the_quantile(evidence, metric.q)
    if metric.method == "auc":  # each loss is that of a row of the smaller class
        evidence = replace(
            evidence.only(["errors"]),
            in_order=chances_in_order(1 - losses, n_rows - losses.size),
            out_of_order=chances_in_order(losses, n_rows - losses.size),
        )
    return Claim(
        metric=metric,
        family=family,
        method="binomial" if losses.dtype == bool else metric.method,
        evidence=evidence.with_few_values(MOST_VALUES, weigh=metric.method != "quantile"),
        n_rows=n_rows,
        observed_loss=observed,
    )


class Design(Tagged):
    """How the certifying rows were sampled. What is written here holds where each row is a unit.

    Attributes
    ----------
    unit : what is independent, as a plural
    grouped : whether a unit can have several rows, of several classes
    methods : those that only hold under a design that lists them
    fixes_subgroups : whether the list of subgroups has to be fixed beforehand. It need not be
        where a subgroup's bound holds whichever units fall into it
    states_shares : whether the classes' shares are given, so that those of the sample do not matter
    """

    unit: ClassVar[str] = "rows"
    grouped: ClassVar[bool] = False
    methods: ClassVar[tuple[str, ...]] = ()
    fixes_subgroups: ClassVar[bool] = True
    states_shares: ClassVar[bool] = False

    # A design that comes from an argument is completed in two steps.

    def with_classes(
        self,
        seen: Collection[Any],
        known: Collection[Any],
        groups: Ints | None,
        metrics: Sequence[Metric],
    ) -> "Design":
        """Check it against the data. ``seen`` are the rows' classes, and ``known`` any others."""
        return self

    def on(self, rows: Predictions) -> "Design":
        """The design with what it has to record about these certifying rows."""
        return self

    # Evidence

    def has_one_row_each(self, claim: Claim) -> bool:
        """Whether the loss of a unit, in this claim, is that of a single row."""
        return True

    def weights_for(self, metric: Metric, rows: Predictions) -> Floats | None:
        """Weights under which the rows tell about as much of the metric as a plain sample would.

        They only guide the search for a threshold. None if the metric's rows count equally.
        """
        return None

    def claim(self, metric: Metric, rows: Predictions, family: Family) -> Claim:
        """A claim with its evidence, whose bound is still to be computed."""
        losses = metric.unit_losses(rows)
        claim = claim_from_losses(metric, losses, family, int(np.count_nonzero(metric.rows(rows))))
        if not losses.size or (observed := metric.observed_loss(rows)) is None:
            return claim
        return replace(claim, evidence=replace(claim.evidence, errors=None), observed_loss=observed)

    def row_weights(self, rows: Predictions) -> Floats | None:
        """How much each row counts in an observed figure. None if all count equally."""
        return None if rows.groups is None else row_weights(rows.groups)

    def baseline(self, rows: Predictions) -> float:
        """The error rate of always naming the commonest class."""
        sizes = np.bincount(rows.truth, self.row_weights(rows))
        return float((sizes.sum() - sizes.max()) / sizes.sum())

    def shares(self, rows: Predictions) -> tuple[NDArray[Any], Floats]:
        """The distinct true values in order, and the share of new rows that each stands for."""
        values, sizes = np.unique(rows.truth, return_counts=True)
        if (weights := self.row_weights(rows)) is not None:
            sizes = np.bincount(values.searchsorted(rows.truth), weights)
        return values, sizes / sizes.sum()

    def class_shares(self, claims: Sequence[Claim]) -> dict[Any, float]:
        """Each class's share, if the design and the claims show it. If not, it is stored apart."""
        return {}

    # Checks

    def contradictions(
        self, claims: Sequence[Claim], n_rows: int, baseline: float | None, out_of_bag: bool
    ) -> Faults:
        """What cannot be true of evidence that was sampled in this way."""
        reserved = {name for design in Design._types.values() for name in design.methods}
        for claim in claims:
            holds = claim.method in self.methods or claim.method not in reserved
            yield from require(holds, f"{claim.method!r} does not hold here")
            fits = claim.evidence.n <= claim.n_rows <= n_rows
            fits = fits and (claim.uncopied is None or claim.uncopied.n <= n_rows)
            yield from require(fits, f"{consistency.name_of_claim(claim)} has too many units")
            if not out_of_bag:
                yield from consistency.own_evidence(
                    claim, one_row_each=self.has_one_row_each(claim)
                )
            takes_all = claim.metric.is_on_all_rows and not (
                self.grouped and self.has_one_row_each(claim)
            )
            if takes_all and claim.family != "subgroups":
                yield from equal("n_rows", n_rows, claim.n_rows)
        if predicted := family(claims, "predicted_classes"):
            yield from equal("n_rows", n_rows, sum(claim.n_rows for claim in predicted))
        yield from consistency.parts_and_wholes(claims)

    # Words. The statement fills in what stands in braces.

    sample_name: ClassVar[str] = "held-out rows"
    after_count: ClassVar[str] = ""  # follows the number of rows behind an observed figure
    meaning: ClassVar[str] = "A bound is on the long-run {figure}. A small batch can do worse."
    class_mix: ClassVar[str] = (
        "New rows have the classes in about the shares of the certifying rows: {shares}."
    )
    independence: ClassVar[str] = (
        "The {design.unit} were drawn independently, and new {design.unit} come from the same "
        "source."
    )
    no_leak: ClassVar[str] = (
        "The held-out {unit} had no part in training, preprocessing or tuning{beyond}."
    )

    def size_of(self, claim: Claim) -> int:
        """The number of units that a table gives for the claim."""
        return claim.n_rows

    def where(self, metric: Metric, *, alone: bool) -> str:
        """What a sentence on the metric is about. ``alone`` is for one without an introduction."""
        return f" on {self.population()}" if alone else ""

    def seen_on(self, claim: Claim) -> str:
        """What follows an observed figure."""
        return f"on {counted(claim.n_rows, 'rows')}{self.after_count}"

    def population(self) -> str:
        """What the claims are about."""
        return f"new {self.unit}"

    def describe(self, claims: Sequence[Claim], n_rows: int) -> str:
        """The amount of evidence."""
        return counted(n_rows, self.sample_name)

    def weighing(self, claims: Sequence[Claim]) -> str:
        return "Each row counts equally."


@dataclass(frozen=True)
class IndependentRows(Design):
    """Each row is an independent draw."""

    fixes_subgroups = False

    def class_shares(self, claims: Sequence[Claim]) -> dict[Any, float]:
        sizes = {c.metric.labels[0]: c.n_rows for c in family(claims, "classes") if c.n_rows}
        total = sum(sizes.values())
        return {label: size / total for label, size in sizes.items()}

    def contradictions(
        self, claims: Sequence[Claim], n_rows: int, baseline: float | None, out_of_bag: bool
    ) -> Faults:
        yield from super().contradictions(claims, n_rows, baseline, out_of_bag)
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
    fixes_subgroups = False
    methods = ("ladder", "ratio")

    def has_one_row_each(self, claim: Claim) -> bool:
        return not (claim.metric.is_row_mean or claim.method in self.methods)

    def claim(self, metric: Metric, rows: Predictions, family: Family) -> Claim:
        if metric.is_row_mean or rows.groups is None:
            return super().claim(metric, rows, family)
        single = replace(rows, groups=None)
        if metric.scores == "ranks":
            # One random row stands for each group: the first that it has in a shuffled order. A
            # comparison goes on to draw pairs from the same seed, so this takes a stream apart.
            shuffled = np.random.default_rng(rows.seed).spawn(1)[0].permutation(len(rows))
            firsts = np.unique(rows.groups[shuffled], return_index=True)[1]
            return super().claim(metric, single.take(np.sort(shuffled[firsts])), family)
        counts = np.asarray(metric.rows(rows), bool)
        losses = metric.unit_losses(single)
        if isinstance(metric, ErrorQuantile):
            method = "ladder"
            evidence, observed = group_evidence.ladder(losses, rows.groups, metric.q)
        else:
            method = "ratio"
            evidence, observed = group_evidence.ratio(losses, counts, rows.groups)
        return Claim(
            metric=metric,
            family=family,
            method=method,
            evidence=evidence,
            n_rows=losses.size,
            observed_loss=observed,
        )

    def contradictions(
        self, claims: Sequence[Claim], n_rows: int, baseline: float | None, out_of_bag: bool
    ) -> Faults:
        yield from require(not out_of_bag, "out of bag there can be no groups")
        for claim in family(claims, *CLASS_TABLES):
            yield from require(
                claim.evidence.values is not None,
                "with groups, a class table needs a histogram of the groups' losses",
            )
        for claim in family(claims, "metrics", "coverage", "subgroups"):
            fits = claim.method != "binomial" or self.has_one_row_each(claim)
            yield from require(fits, f"{consistency.name_of_claim(claim)} is not on single rows")
        yield from super().contradictions(claims, n_rows, baseline, out_of_bag)

    def size_of(self, claim: Claim) -> int:
        return claim.n_rows if self.has_one_row_each(claim) else claim.n

    def where(self, metric: Metric, *, alone: bool) -> str:
        if _is_group_average(metric):
            return ", averaged over new groups,"
        return " on a random row of a new group" if alone else ""

    def seen_on(self, claim: Claim) -> str:
        if not self.has_one_row_each(claim):
            return f"{super().seen_on(claim)} of {counted(claim.n, 'groups')}"
        return f"{super().seen_on(claim)}, each from another group"

    def describe(self, claims: Sequence[Claim], n_rows: int) -> str:
        groups = counted(max(map(self.size_of, claims)), "held-out groups")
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


def design_for(groups: Ints | None, given: Design | None = None) -> Design:
    """The one place where a design is chosen. ``given`` is one that the user has asked for."""
    return given or (IndependentRows() if groups is None else IndependentGroups())
