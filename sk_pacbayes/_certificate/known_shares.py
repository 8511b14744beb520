"""The design for rows that were sampled by class, where each class's share of new rows is known.

With ``b`` a class's mean of loss × condition, and ``g`` that of (1 − loss) × condition, a claim's
mean loss is ``B/(B + G)``, where ``B`` and ``G`` weigh them by the shares. Each ``b`` and ``g`` is
a mean over the rows of one class, and those are independent however many were taken.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sk_pacbayes._certificate import consistency
from sk_pacbayes._certificate.claims import Claim, Family, family
from sk_pacbayes._certificate.designs import Design
from sk_pacbayes._certificate.evidence import Evidence
from sk_pacbayes._certificate.faults import Faults, equal, require
from sk_pacbayes._certificate.figures import counted
from sk_pacbayes._certificate.json_forms import Chance, Label
from sk_pacbayes._utils.checks import Floats, Ints
from sk_pacbayes.bounds._mean import MOST_VALUES
from sk_pacbayes.metrics import Metric
from sk_pacbayes.metrics._predictions import Predictions


class ClassTerms(NamedTuple):
    """By position, the classes whose ``b`` and whose ``g`` can differ from 0.

    ``gains`` is None if each class counts whole or not at all. Then ``g`` is ``1 − b``.
    """

    losses: list[int]
    gains: list[int] | None


@dataclass(frozen=True)
class KnownShares(Design):
    """The rows of each class are independent draws, and its share of new rows is given.

    Attributes
    ----------
    labels, prevalence, sizes : each class, its share of new rows, and its certifying rows
    """

    labels: tuple[Label, ...]
    prevalence: tuple[Chance, ...]
    sizes: tuple[int, ...]

    methods = ("prevalence",)

    @classmethod
    def of(cls, prevalence: Mapping[Any, float], rows: Predictions) -> "KnownShares":
        counts = np.bincount(rows.truth, minlength=len(rows.classes or ()) + 1)  # the last is 0
        sizes = [int(counts[rows.position(label)]) for label in prevalence]
        return cls(tuple(prevalence), tuple(prevalence.values()), tuple(sizes))

    def terms(self, metric: Metric, *, in_subgroup: bool = False) -> ClassTerms | None:
        """None if the shares have no bearing: on an AUC, or on the rows of one class.

        They follow from the metric alone. A term that merely is 0 on these rows has to be paid for.
        """
        outcomes = [metric.outcomes(label) for label in self.labels]
        counting = [k for k, each in enumerate(outcomes) if each.wrong or each.right]
        is_on_pairs = metric.scores == "ranks" and not metric.is_row_mean
        if len(counting) < 2 or is_on_pairs:
            return None
        if not in_subgroup and not any(outcomes[k].left_out for k in counting):
            return ClassTerms(counting, None)
        return ClassTerms(
            [k for k in counting if outcomes[k].wrong], [k for k in counting if outcomes[k].right]
        )

    def weights(self, terms: ClassTerms) -> list[float]:
        """By class. Where the classes count whole, those that count add up to 1."""
        total = sum(self.prevalence[k] for k in terms.losses) if terms.gains is None else 1.0
        return [min(1.0, share / total) for share in self.prevalence]

    def claim(self, metric: Metric, rows: Predictions, family: Family) -> Claim:
        """``rows`` may lack those that do not count, since ``sizes`` has them."""
        terms = self.terms(metric, in_subgroup=family == "subgroups")
        if terms is None:
            return super().claim(metric, rows, family)
        losses = metric.unit_losses(rows)
        gains = ~losses if losses.dtype == bool else 1 - losses
        truth = rows.truth[np.asarray(metric.rows(rows), bool)]
        weights = self.weights(terms)

        def part(values: NDArray[Any], k: int) -> Evidence:
            own = values[truth == rows.position(self.labels[k])]
            return replace(_among_zeros(own, self.sizes[k]), weight=weights[k])

        evidence = Evidence(losses.size, parts=tuple(part(losses, k) for k in terms.losses))
        if terms.gains is not None:
            evidence = replace(evidence, gains=tuple(part(gains, k) for k in terms.gains))
        return Claim(
            metric=metric,
            family=family,
            method="prevalence",
            evidence=evidence,
            n_rows=losses.size,
            observed_loss=_observed(evidence),
        )

    def baseline(self, truth: Ints, groups: Ints | None) -> float:
        return 1 - max(self.prevalence)

    def shares(self, rows: Predictions) -> tuple[NDArray[Any], Floats]:
        by_position = dict(zip(map(rows.position, self.labels), self.prevalence, strict=True))
        by_position.pop(-1, None)  # a class that neither these rows nor the model have
        positions = sorted(by_position)
        shares = np.array([by_position[k] for k in positions])
        return np.array(positions), shares / shares.sum()

    # Checks

    def _flaws(self) -> Faults:
        whole = len(set(self.labels)) == len(self.labels) == len(self.prevalence) == len(self.sizes)
        yield from require(whole and self.labels, "each class needs one share and one size")

    def faults(
        self, claims: Sequence[Claim], n_rows: int, baseline: float | None, out_of_bag: bool
    ) -> Faults:
        yield from equal("the sum of prevalence", sum(self.prevalence), 1.0)
        yield from equal("n_rows", n_rows, sum(self.sizes))
        if baseline is not None:
            yield from equal("baseline", baseline, 1 - max(self.prevalence))
        sizes = Counter(dict(zip(self.labels, self.sizes, strict=True)))
        for claim in family(claims, "classes"):
            yield from equal(f"the rows of {claim!r}", claim.n_rows, sizes[claim.metric.labels[0]])
        for claim in claims:
            yield from self._faults_of(claim)
        yield from super().faults(claims, n_rows, baseline, out_of_bag)

    def _faults_of(self, claim: Claim) -> Faults:
        name = consistency.name_of_claim(claim)
        evidence = claim.evidence
        terms = self.terms(claim.metric, in_subgroup=claim.family == "subgroups")
        if terms is None:
            holds = claim.method in ("binomial", "occam", "mean")
            holds = holds and (claim.metric.scores != "ranks" or len(self.labels) == 2)
            yield from require(holds, f"the method of {name} does not hold with class shares")
            return
        weights = self.weights(terms)
        fits = claim.method == "prevalence"
        for classes, parts in ((terms.losses, evidence.parts), (terms.gains, evidence.gains)):
            expected = [(self.sizes[k], weights[k]) for k in classes or ()]
            found = [(part.n, part.weight) for part in parts or ()]
            fits = fits and (classes is None) == (parts is None) and len(expected) == len(found)
            # Python rounds sums differently since 3.12, so a stored weight may differ at its end.
            fits = fits and np.allclose(np.array(found, float), expected, rtol=1e-13, atol=0)
        yield from require(fits, f"the evidence on {name} is not that of its classes")
        if claim.observed_loss is not None:
            yield from equal(
                f"the observed error of {name}", claim.observed_loss, _observed(evidence)
            )

    # Words

    def seen_on(self, claim: Claim) -> str:
        if claim.method == "prevalence":
            return f"{super().seen_on(claim)}, weighed by class"
        return super().seen_on(claim)

    def describe(self, claims: Sequence[Claim], n_rows: int) -> str:
        return f"{counted(n_rows, 'held-out rows')}, which may have been sampled by class"

    def independence(self) -> str:
        return (
            "Rows were picked by their class alone. Those of each class were drawn independently, "
            "and new rows of that class come from the same source."
        )

    def weighing(self, claims: Sequence[Claim]) -> str:
        return "Each class counts by its given share, in the observed figures too."


def _among_zeros(values: NDArray[Any], n: int) -> Evidence:
    """The evidence on ``n`` rows, of which those beyond these values do not count."""
    if values.dtype == bool:
        return Evidence(n, errors=float(values.sum()))
    evidence = Evidence.of(np.append(values, np.zeros(n - values.size)))
    return evidence.with_few_values(MOST_VALUES)


def _observed(evidence: Evidence) -> float | None:
    """A class without rows is left out here. In a bound it takes the worst value."""

    def total(parts: Sequence[Evidence]) -> float:
        return sum((p.weight or 0) * ((p.errors or 0) / p.n) for p in parts if p.n)

    if not evidence.n:
        return None
    parts = evidence.parts or ()
    wrong = total(parts)
    if evidence.gains is None:
        counting = sum(part.weight or 0 for part in parts if part.n)
    else:
        counting = wrong + total(evidence.gains)
    return wrong / counting if wrong else 0.0
