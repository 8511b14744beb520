"""The design of an audit: rows that are drawn from one table, more often from its rarer classes.

The draws are independent whatever the table is, so the claims are about the table's own rows and
assume nothing about them. Each draw is weighted by one over its chance. A metric is then the ratio
of two means over the draws: the weighted losses of those that count, and their weights.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sk_pacbayes._certificate.claims import Claim, Family
from sk_pacbayes._certificate.consistency import name_of_claim
from sk_pacbayes._certificate.designs import Design
from sk_pacbayes._certificate.evidence import Evidence, Pairs
from sk_pacbayes._certificate.faults import TOLERANCE, Faults, require
from sk_pacbayes._certificate.figures import counted
from sk_pacbayes._certificate.group_evidence import MOST_PAIRS, mean_loss
from sk_pacbayes._certificate.json_forms import Factor, Label
from sk_pacbayes._utils.checks import Floats
from sk_pacbayes.metrics import Metric, NegativePredictiveValue, Precision
from sk_pacbayes.metrics._predictions import Predictions


@dataclass(frozen=True)
class AuditDraws(Design):
    """Draws with replacement from a table, with a chance that depends on the predicted class.

    Attributes
    ----------
    labels, sizes : each predicted class, and its rows in the whole table
    """

    labels: tuple[Label, ...]
    sizes: tuple[Factor, ...]

    unit = "draws"
    methods = ("ratio",)

    def chances(self) -> Floats:
        """For each predicted class, the chance that a draw takes one given row of it.

        Two thirds of the chance is spread evenly over the rows, and one third evenly over the
        classes. Stored certificates and seeded audits rest on these shares, so they never change.
        """
        sizes = np.array(self.sizes, float)
        return np.asarray(2 / (3 * sizes.sum()) + 1 / (3 * sizes.size * sizes))

    # Evidence

    def row_weights(self, rows: Predictions) -> Floats:
        by_position = np.zeros(len(rows.classes or ()))
        by_position[list(map(rows.position, self.labels))] = 1 / self.chances()
        return by_position[rows.predicted]

    def _possible_weights(self, metric: Metric) -> Floats:
        """The weights of the predicted classes whose rows can count for the metric."""
        weights = 1 / self.chances()
        if type(metric) not in (Precision, NegativePredictiveValue):
            return weights
        # Only for these two does the prediction alone say whether a row counts.
        is_named = np.array([label in metric.labels for label in self.labels])
        return weights[is_named == isinstance(metric, Precision)]

    def claim(self, metric: Metric, rows: Predictions, family: Family) -> Claim:
        if metric.scores == "ranks" and not metric.is_row_mean:
            raise ValueError(
                f"An audit cannot bound {metric!r}, which is about pairs of rows. Label a plain "
                "random sample of the table, and pass it to certify_predictions."
            )
        if not len(rows):  # with thousands of classes or subgroups, most have no draw
            return super().claim(metric, rows, family)
        # The proof needs the largest weight that a draw could have had, not the largest seen.
        possible = self._possible_weights(metric)
        heaviest = possible.max(initial=0)
        if family == "subgroups" and rows.heaviest is not None:
            heaviest = rows.heaviest.min(initial=heaviest)
        if np.all(possible >= heaviest):  # equal weights make it a plain sample
            return super().claim(metric, rows, family)

        # A draw that does not count adds 0 to both means. It changes no bound, and is left out.
        weights = self.row_weights(rows)[np.asarray(metric.rows(rows), bool)] / heaviest
        losses = metric.unit_losses(rows).astype(float)
        pairs = Pairs.of(weights * losses, weights * (1 - losses))
        return Claim(
            metric=metric,
            family=family,
            method="ratio",
            evidence=Evidence(losses.size, pairs=pairs.at_most(MOST_PAIRS)),
            n_rows=losses.size,
            observed_loss=mean_loss(pairs) if losses.size else None,
        )

    # Checks

    def _format_errors(self) -> Faults:
        whole = len(set(self.labels)) == len(self.labels) == len(self.sizes)
        yield from require(whole and self.labels, "each predicted class needs one size")

    def contradictions(
        self, claims: Sequence[Claim], n_rows: int, baseline: float | None, out_of_bag: bool
    ) -> Faults:
        yield from super().contradictions(claims, n_rows, baseline, out_of_bag)
        # Which classes a subgroup has is not stored, so its weights cannot be checked.
        for claim in (each for each in claims if each.subgroup is None and each.n):
            possible = self._possible_weights(claim.metric)
            possible /= possible.max(initial=0)
            fits = np.all(possible == 1)
            if pairs := claim.evidence.pairs:
                gaps = np.subtract.outer(np.add(pairs.wrong, pairs.right), np.unique(possible))
                fits = np.all(np.any(np.abs(gaps) <= pairs.step + TOLERANCE, axis=1))
            yield from require(fits, f"the weights of {name_of_claim(claim)} are not its table's")

    # Words

    sample_name = "draws"
    after_count = ", counted as weighted draws"
    meaning = "A bound is on the {figure} in the audited table. Other rows can do worse."
    class_mix = ""  # the table has whatever classes it has, so nothing is assumed of them
    independence = (
        "Nothing about how the table's rows arose. They may be in time order, or grouped."
    )
    no_leak = "Every drawn row has its true label, and the predictions were fixed before the draw."

    def population(self) -> str:
        return f"the {counted(sum(self.sizes), 'rows')} of the audited table"

    def weighing(self, claims: Sequence[Claim]) -> str:
        return (
            "Each row of the table counts equally. Rows of the rarer predicted classes were drawn "
            "more often, with replacement, and every figure is weighted to undo that."
        )
