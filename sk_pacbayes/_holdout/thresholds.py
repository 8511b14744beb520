"""Finding a threshold that provably meets a target, by tests in an order fixed beforehand.

The search stops at the first threshold that fails. It ends on a bad one only if the first bad one
in that order passes its test, so each test may have the whole of the target's share of δ.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from sk_pacbayes._certificate.claims import Decision, safe_threshold
from sk_pacbayes._certificate.designs import Design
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
    def _n_reached(self) -> Ints:
        """For each row, the number of candidates that its score reaches."""
        return np.searchsorted(CANDIDATES, self.scores, side="right")

    def _sums_below(self, weights: NDArray[Any] | None = None) -> Floats:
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

    def tally(self, metric: Metric) -> Floats:
        """Two lines: at each candidate, the sum of the losses and the number of their units.

        Where the design weighs the rows, both are weighted sums. Those only guide a search.
        """
        if self.design.grouped:

            def totals(rows: Predictions) -> tuple[float, int]:
                losses = metric.unit_losses(rows)
                return losses.sum(), losses.size

            return np.array(list(self._at_each_candidate(totals, range(CANDIDATES.size))), float).T

        weights = self.design.weights_for(metric, self.at(0))

        def sums(rows: Predictions) -> NDArray[Any]:
            counts = metric.rows(rows) * (1 if weights is None else weights)
            return np.array([self._sums_below(x) for x in (counts * metric.loss(rows), counts)])

        # A row's loss depends only on which side of the threshold it is.
        below, above = (sums(self.decided(np.full(self.scores.size, x))) for x in (False, True))
        return below[:, :-1] + (above[:, -1:] - above[:, :-1])

    def bounds(self, metric: Metric, level: float, order: Ints) -> Iterable[float]:
        """The bound on the mean loss at each of these candidates, as a claim would have it."""
        if not self.design.grouped and self.design.weights_for(metric, self.at(0)) is None:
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
        return np.array([metric.value(k / n) if n else np.nan for k, n in self.tally(metric).T])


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
    errors, n = training.tally(metric) * (rows.n_units / training.n_units)
    return upwards[int(np.argmin(likely_bound(errors, n, level))) :: -1]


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
