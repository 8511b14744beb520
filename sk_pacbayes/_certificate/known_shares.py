"""The design for rows that were sampled by class, where each class's share of new rows is known.

Such a sample has the wrong mix of classes, but within a class its rows are independent draws,
however many were taken. So each class is measured by itself, and weighed by its share.

A metric may count only some rows: precision counts those that are predicted as its class. For each
class, ``b`` is the mean of the loss and ``g`` is the mean of the "gain", 1 − loss. In both, a row
that does not count adds 0. ``B`` and ``G`` are their sums over the classes, weighed by the shares,
and the metric's mean loss is ``B/(B + G)``.
"""

import math
import reprlib
from collections import Counter
from collections.abc import Collection, Sequence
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
from sk_pacbayes._certificate.posterior import FixedModel
from sk_pacbayes._utils.checks import Floats, Ints, check_chance, refusal
from sk_pacbayes.bounds._mean import MOST_VALUES
from sk_pacbayes.metrics import Metric
from sk_pacbayes.metrics._base import plain_label
from sk_pacbayes.metrics._predictions import Predictions

_SUM_TOLERANCE = 1e-6  # how far the sum of the shares may be from 1, enough for shares in float32


class ClassTerms(NamedTuple):
    """How a metric's mean is put together from those of the classes.

    Attributes
    ----------
    weights : each class's weight in the sums
    losses, gains : by position, the classes whose ``b`` and whose ``g`` can differ from 0.
        ``gains`` is None if, in each class, the metric counts either every row or none
    """

    weights: list[float]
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

    methods = ("prevalence", "pooled-prevalence")
    states_shares = True

    @classmethod
    def from_argument(cls, prevalence: Any, task: str) -> "KnownShares":
        """Check ``prevalence`` as far as that can be done without the rows."""
        if task != "classification":
            raise ValueError("prevalence gives the shares of classes, but this is regression.")
        items = list(prevalence.items()) if hasattr(prevalence, "items") else []
        if not items:
            allowed = "a dict of each class's share of new rows, such as {'sick': 0.03}"
            raise refusal("prevalence", prevalence, allowed)
        shares = {}
        for key, share in items:
            label = plain_label("each key of prevalence", key)
            if label in shares:
                raise ValueError(f"prevalence names the class {label!r} twice.")
            shares[label] = check_chance(f"prevalence[{label!r}]", share)
        if (total := math.fsum(shares.values())) > 1 + _SUM_TOLERANCE:
            raise ValueError(
                f"The shares in prevalence must sum to 1, but their sum is {total:.7g}."
            )
        return cls(tuple(shares), tuple(shares.values()), sizes=())

    def with_classes(
        self,
        seen: Collection[Any],
        known: Collection[Any],
        groups: Ints | None,
        metrics: Sequence[Metric],
    ) -> "KnownShares":
        if groups is not None:
            raise ValueError(
                "prevalence cannot be used with groups: it needs the rows of each class to be "
                "independent, and those of one group are not. Keep one row of each group."
            )
        shares = _all_shares(dict(zip(self.labels, self.prevalence, strict=True)), seen, known)
        for metric in metrics:
            if metric.scores == "ranks" and len(shares) > 2:
                raise ValueError(
                    f"With prevalence, {metric!r} needs two classes, and there are {len(shares)}: "
                    "its pairs would not meet the other classes in their shares."
                )
        return replace(self, labels=tuple(shares), prevalence=tuple(shares.values()))

    def on(self, rows: Predictions) -> "KnownShares":
        # An absent class has the position -1, so an extra entry at the end gives it a count of 0.
        counts = np.bincount(rows.truth, minlength=len(rows.classes or ()) + 1)
        return replace(self, sizes=tuple(int(counts[rows.position(x)]) for x in self.labels))

    # Evidence

    def terms(self, metric: Metric, *, in_subgroup: bool = False) -> ClassTerms | None:
        """Which classes enter the metric's mean, and with what weights.

        None if the shares do not affect the metric, as for an AUC or the recall of one class.

        The terms must not depend on the predictions. A class without errors in this sample may
        still have some in new rows, so it still needs a bound and a share of δ.
        """
        outcomes = [metric.outcomes(label) for label in self.labels]
        counted_classes = [k for k, each in enumerate(outcomes) if each.wrong or each.right]
        is_on_pairs = metric.scores == "ranks" and not metric.is_row_mean
        if len(counted_classes) < 2 or is_on_pairs:
            return None
        if not in_subgroup and not any(outcomes[k].left_out for k in counted_classes):
            # Every row of these classes counts, so g is 1 − b. With weights that sum to 1, B + G
            # is 1, and only B needs a bound.
            total = sum(self.prevalence[k] for k in counted_classes)
            weights = [min(1.0, share / total) for share in self.prevalence]
            return ClassTerms(weights, counted_classes, None)
        losses = [k for k in counted_classes if outcomes[k].wrong]
        gains = [k for k in counted_classes if outcomes[k].right]
        return ClassTerms(list(self.prevalence), losses, gains)

    def claim(self, metric: Metric, rows: Predictions, family: Family) -> Claim:
        """``rows`` may be only those that the metric counts: ``sizes`` has each class's total."""
        terms = self.terms(metric, in_subgroup=family == "subgroups")
        if terms is None:
            return super().claim(metric, rows, family)
        losses = metric.unit_losses(rows)
        gains = ~losses if losses.dtype == bool else 1 - losses
        truth = rows.truth[np.asarray(metric.rows(rows), bool)]

        def part(values: NDArray[Any], k: int) -> Evidence:
            own = values[truth == rows.position(self.labels[k])]
            zeros = np.zeros(self.sizes[k] - own.size, own.dtype)  # for the rows that do not count
            found = Evidence.of(np.append(own, zeros)).with_few_values(MOST_VALUES)
            return replace(found, weight=terms.weights[k])

        evidence = Evidence(
            losses.size,
            parts=tuple(part(losses, k) for k in terms.losses),
            gains=None if terms.gains is None else tuple(part(gains, k) for k in terms.gains),
        )
        return Claim(
            metric=metric,
            family=family,
            method=self._method_for(terms),
            evidence=evidence,
            n_rows=losses.size,
            observed_loss=_observed_loss(evidence),
        )

    def weights_for(self, metric: Metric, rows: Predictions) -> Floats | None:
        if (terms := self.terms(metric)) is None:
            return None
        # A row weighs its class's weight over its class's size. The rows that weigh most in B
        # decide how loose the bound is, so the scale gives those rows a weight of 1.
        per_row = np.divide(terms.weights, np.maximum(self.sizes, 1))
        by_position = np.zeros(len(rows.classes or ()) + 1)  # the last is for an absent class
        by_position[list(map(rows.position, self.labels))] = per_row / per_row[terms.losses].max()
        return by_position[rows.truth]

    def _method_for(self, terms: ClassTerms) -> str:
        """Bound each class by itself, or all at once: whichever does better on made-up losses.

        A sum of bounds is the tighter for a few unlike classes, and far looser for many. Choosing
        by the real losses would need a share of δ, so this reads only the sizes and the shares.
        """
        if len(self.labels) == 2:
            return "prevalence"

        def parts(classes: list[int], rates: Floats) -> tuple[Evidence, ...]:
            return tuple(
                Evidence(self.sizes[k], errors=rates[k] * self.sizes[k], weight=terms.weights[k])
                for k in classes
            )

        # The pooled bound treats every row as if it were of the class with the most weight per row.
        # So try it on its hard case, which is a usual one: that class is easy, and no other is.
        heaviest = max(
            terms.losses,
            key=lambda k: terms.weights[k] / self.sizes[k] if self.sizes[k] else 0,
            default=0,
        )
        rates = np.where(np.arange(len(self.labels)) == heaviest, 0.02, 0.3)
        gains = None if terms.gains is None else parts(terms.gains, 1 - rates)
        made_up = Evidence(1, parts=parts(terms.losses, rates), gains=gains)
        model = FixedModel()
        return min(
            self.methods, key=lambda x: model.method(x).bound(made_up, model.terms(0.05, self))
        )

    def baseline(self, rows: Predictions) -> float:
        return 1 - max(self.prevalence)

    def shares(self, rows: Predictions) -> tuple[NDArray[Any], Floats]:
        by_position = dict(zip(map(rows.position, self.labels), self.prevalence, strict=True))
        # -1 is the position of a class that neither these rows nor the model have.
        positions = sorted(by_position.keys() - {-1})
        shares = np.array([by_position[k] for k in positions])
        return np.array(positions), shares / shares.sum()

    def class_shares(self, claims: Sequence[Claim]) -> dict[Any, float]:
        return dict(zip(self.labels, self.prevalence, strict=True))

    # Checks

    def _format_errors(self) -> Faults:
        fits = len(set(self.labels)) == len(self.labels) == len(self.prevalence) == len(self.sizes)
        yield from require(fits and self.labels, "each class needs one share and one size")

    def contradictions(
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
            name = consistency.name_of_claim(claim)
            evidence = claim.evidence
            terms = self.terms(claim.metric, in_subgroup=claim.family == "subgroups")
            if terms is None:
                holds = claim.method in ("binomial", "occam", "mean", "auc")
                holds = holds and (claim.metric.scores != "ranks" or len(self.labels) == 2)
                yield from require(holds, f"the method of {name} does not hold with class shares")
                continue
            fits = claim.method in self.methods
            for classes, parts in ((terms.losses, evidence.parts), (terms.gains, evidence.gains)):
                expected = [(self.sizes[k], terms.weights[k]) for k in classes or ()]
                found = [(part.n, part.weight) for part in parts or ()]
                fits = fits and (classes is None) == (parts is None) and len(expected) == len(found)
                # Python rounds sums differently since 3.12, so a weight may differ at its end.
                fits = fits and np.allclose(np.array(found, float), expected, rtol=1e-13, atol=0)
            yield from require(fits, f"the evidence on {name} is not that of its classes")
            if claim.observed_loss is not None:
                yield from equal(
                    f"the observed error of {name}", claim.observed_loss, _observed_loss(evidence)
                )
        yield from super().contradictions(claims, n_rows, baseline, out_of_bag)

    # Words

    class_mix = "New rows have the classes in the shares that were given: {shares}."
    independence = (
        "Rows were picked by their class alone. Those of each class were drawn independently, "
        "and new rows of that class come from the same source."
    )

    def seen_on(self, claim: Claim) -> str:
        weighed = ", weighed by class" if claim.method in self.methods else ""
        return super().seen_on(claim) + weighed

    def describe(self, claims: Sequence[Claim], n_rows: int) -> str:
        return f"{counted(n_rows, 'held-out rows')}, which may have been sampled by class"

    def weighing(self, claims: Sequence[Claim]) -> str:
        # A subgroup that the sample happens to lack could be the one that makes a gap.
        complete = " New rows have no other subgroups than those that are listed."
        return "Each class counts by its given share, in the observed figures too." + (
            complete if family(claims, "subgroups") else ""
        )


def _all_shares(
    given: dict[Any, float], seen: Collection[Any], known: Collection[Any]
) -> dict[Any, float]:
    """The share of every class. If the given shares sum to less than 1, one class takes the rest.

    ``seen`` are the classes that the rows have. ``known`` are any others that may be given a share.
    """
    classes = list(dict.fromkeys([*seen, *known]))
    brief = reprlib.Repr()
    brief.maxlist = 20
    for label in given:
        if label not in classes:
            raise ValueError(
                f"prevalence names {label!r}, which is not among the classes {brief.repr(classes)}."
            )
    total = math.fsum(given.values())
    unnamed = [label for label in seen if label not in given]
    if total < 1 - _SUM_TOLERANCE:
        unnamed = unnamed or [label for label in classes if label not in given]
        if len(unnamed) != 1:
            left_out = f"it leaves out {brief.repr(unnamed)}" if unnamed else "it names them all"
            raise ValueError(
                f"The shares in prevalence must sum to 1, but their sum is {total:.7g}. Just one "
                f"class may be left out to take the rest, and {left_out}."
            )
        given = given | {unnamed[0]: 1 - total}
        total = 1.0
    elif unnamed:
        raise ValueError(
            f"The shares in prevalence sum to 1 without {brief.repr(unnamed)}, which the rows "
            "have. Give every class a share, or drop the rows of a class that new rows never have."
        )
    return {label: given[label] / total for label in sorted(classes) if label in given}


def _observed_loss(evidence: Evidence) -> float | None:
    """The observed ``B/(B + G)``, or None if no row counts.

    A class without rows is left out of this figure, whereas a bound gives it the worst value.
    """

    def total(parts: Sequence[Evidence]) -> float:
        return sum((p.weight or 0) * ((p.errors or 0) / p.n) for p in parts if p.n)

    if not evidence.n:
        return None
    parts = evidence.parts or ()
    wrong = total(parts)
    if evidence.gains is None:
        counted_weight = sum(part.weight or 0 for part in parts if part.n)
    else:
        counted_weight = wrong + total(evidence.gains)
    return wrong / counted_weight if wrong else 0.0
