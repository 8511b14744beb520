"""Finding a threshold that provably meets a target, by tests in an order fixed beforehand.

The search stops at the first threshold that fails. It ends on a bad one only if the first bad one
in that order passes its test, so each test may have the whole of the target's share of δ.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from sk_pacbayes._certificate.claims import Decision, safe_threshold
from sk_pacbayes._certificate.designs import ClassTerms, Design
from sk_pacbayes._certificate.posterior import FixedModel
from sk_pacbayes._certificate.threshold_grid import CANDIDATES
from sk_pacbayes._utils.checks import Floats, Ints
from sk_pacbayes.bounds._binomial import clopper_pearson
from sk_pacbayes.metrics import AcceptedErrorRate, Coverage, Metric, Recall, Specificity
from sk_pacbayes.metrics._predictions import Mask, Predictions


def counterpart_of(metric: Metric) -> Metric:
    """The metric that gets worse as a threshold improves this one."""
    if isinstance(metric, AcceptedErrorRate):
        return Coverage()
    return (Specificity if isinstance(metric, Recall) else Recall)(metric.labels[0])


def n_units(rows: Predictions) -> int:
    return len(rows) if rows.groups is None else np.unique(rows.groups).size


class ClassRates(NamedTuple):
    """With known class shares, what a metric shows at each candidate. It only guides a search.

    Attributes
    ----------
    wrong, right : for each class and candidate, the share of the class that counts and is wrong,
        and the share that counts and is right
    """

    labels: tuple[Any, ...]
    wrong: Floats
    right: Floats
    weights: Floats
    terms: ClassTerms

    def observed(self) -> Floats:
        wrong = self.weights @ self.wrong
        with np.errstate(invalid="ignore"):
            return np.asarray(wrong / (wrong + self.weights @ self.right))

    def likely_bounds(self, sizes: Floats, level: float) -> Floats:
        """The bounds if classes of these sizes showed the same rates."""
        losses, gains = self.terms.losses, self.terms.gains
        level /= len(losses) + len(gains or ())

        def upper(rates: Floats, classes: list[int]) -> Floats:
            n = sizes[classes, None]
            return likely_bound(rates[classes] * n, n, level)

        wrong = self.weights[losses] @ upper(self.wrong, losses)
        if len(losses) > 2 and sizes[losses].all():  # many classes are bounded at once
            scale = np.max(self.weights[losses] / sizes[losses])
            n = sizes[losses].sum()
            pooled = scale * n * likely_bound(self.weights @ self.wrong / scale, n, level)
            wrong = np.minimum(wrong, pooled)
        if gains is None:
            return np.asarray(wrong)
        return np.asarray(
            wrong / (wrong + self.weights[gains] @ (1 - upper(1 - self.right, gains)))
        )


@dataclass(frozen=True)
class ScoredRows:
    """Rows with a score each.

    ``decided`` takes a mask of the rows whose score reaches a threshold, and gives the predictions.
    """

    scores: Floats
    decided: Callable[[Mask], Predictions]
    design: Design

    def at(self, threshold: float) -> Predictions:
        return self.decided(self.scores >= threshold)

    @cached_property
    def n_units(self) -> int:
        return n_units(self.at(0))

    @cached_property
    def is_grouped(self) -> bool:
        return self.at(0).groups is not None

    @cached_property
    def _n_reached(self) -> Ints:
        """For each row, the number of candidates that its score reaches."""
        return np.searchsorted(CANDIDATES, self.scores, side="right")

    def _sums_below(self, weights: Mask | None = None) -> Floats:
        """For each candidate, the sum over the rows that do not reach it; last, over all rows."""
        return np.cumsum(np.bincount(self._n_reached, weights, CANDIDATES.size + 1))

    def _at_each_candidate(
        self, read: Callable[[Predictions], Any], order: Iterable[int]
    ) -> Iterator[Any]:
        """A figure at each candidate in turn. Those with no score between them share one."""
        n_below = self._sums_below()
        last = None
        for place in order:
            if n_below[place] != last:
                figure = read(self.at(CANDIDATES[place]))
                last = n_below[place]
            yield figure

    def tally(self, metric: Metric, among: Mask | bool = True) -> Floats:
        """Two lines: at each candidate, the sum of the losses and the number of their units."""
        if self.is_grouped:

            def totals(rows: Predictions) -> tuple[float, int]:
                losses = metric.unit_losses(rows)
                return losses.sum(), losses.size

            return np.array(list(self._at_each_candidate(totals, range(CANDIDATES.size))), float).T

        def sums(rows: Predictions) -> NDArray[Any]:
            counts = metric.rows(rows) & among
            return np.array([self._sums_below(x) for x in (counts & metric.loss(rows), counts)])

        # A row's loss depends only on which side of the threshold it is.
        below, above = (sums(self.decided(np.full(self.scores.size, x))) for x in (False, True))
        return below[:, :-1] + above[:, -1:] - above[:, :-1]

    @property
    def class_sizes(self) -> Floats:
        return np.array(getattr(self.design, "sizes", ()), float)

    def class_rates(self, metric: Metric) -> ClassRates | None:
        """None unless known class shares bear on the metric."""
        if (terms := self.design.terms(metric)) is None:
            return None
        rows = self.at(0)
        tallies = np.array([self.tally(metric, rows.is_true(label)) for label in terms.labels])
        wrong, counting = tallies.swapaxes(0, 1) / np.maximum(self.class_sizes, 1)[:, None]
        return ClassRates(terms.labels, wrong, counting - wrong, np.array(terms.weights), terms)

    def bounds(self, metric: Metric, level: float, order: Ints) -> Iterable[float]:
        """The bound on the mean loss at each of these candidates, as a claim would have it."""
        if not self.is_grouped and self.class_rates(metric) is None:
            errors, n = self.tally(metric)[:, order]
            return clopper_pearson(errors, n, level)
        model = FixedModel()
        terms = model.terms(level, self.design)

        def bound(rows: Predictions) -> float:
            claim = self.design.claim(metric, rows, "metrics")
            return model.method(claim.method).bound(claim.evidence, terms)

        return self._at_each_candidate(bound, order)

    def observed(self, metric: Metric) -> Floats:
        """The metric at each candidate, or NaN where no row counts."""
        if rates := self.class_rates(metric):
            losses = rates.observed().tolist()
        else:
            losses = [k / n if n else np.nan for k, n in self.tally(metric).T]
        return np.array([np.nan if np.isnan(loss) else metric.value(loss) for loss in losses])


def likely_bound(errors: Floats | float, n: Floats | float, level: float) -> Floats:
    """The binomial bound at counts that need not be whole. It only guides a search."""
    with np.errstate(all="ignore"):
        return np.asarray(np.nan_to_num(1 - betaincinv(n - errors, errors + 1, level), nan=1.0))


def _test_order(
    metric: Metric, level: float, rows: ScoredRows, training: ScoredRows | None
) -> Ints:
    """The candidates in the order of their tests, from the training rows and counts alone."""
    upwards = np.arange(CANDIDATES.size)
    if training is None:
        return upwards if isinstance(metric, Recall) else upwards[::-1]
    # The highest thresholds leave too few rows to pass, so start where the bound looks best.
    if rates := training.class_rates(metric):
        likely = rates.likely_bounds(rows.class_sizes, level)  # the proof takes the sizes as given
    else:
        errors, n = training.tally(metric) * (rows.n_units / training.n_units)
        likely = likely_bound(errors, n, level)
    return upwards[int(np.argmin(likely)) :: -1]


def find_threshold(
    metric: Metric, target: float, level: float, rows: ScoredRows, training: ScoredRows | None
) -> Decision:
    """The last threshold that passes, or else the one that is safe without evidence."""
    safe = safe_threshold(metric)
    n_thresholds = CANDIDATES.size + (safe not in CANDIDATES)
    unmet = Decision(metric, target, safe, n_thresholds, level, met=False)
    order = _test_order(metric, level, rows, training)
    tests = (bound <= unmet.target_loss for bound in rows.bounds(metric, level, order))
    if n_passed := sum(takewhile(bool, tests)):
        threshold = float(CANDIDATES[order[n_passed - 1]])
        return Decision(metric, target, threshold, n_thresholds, level, met=True)
    return unmet
