"""Worlds and streams with a known truth, for thresholds, abstention and the monitor."""

from dataclasses import dataclass

import numpy as np
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator

from sk_pacbayes import CertifiedThresholdClassifier, Monitor, SelectiveClassifier
from sk_pacbayes.metrics import ErrorRate, MeanAbsoluteError, Precision, Recall, Specificity

DELTA = 0.05
SIGNIFICANCE = 1e-3
GOALS = ("recall", "specificity", "precision", "abstention")


def flagged(failures):
    """Whether so many failures are no chance event, if each has a chance of at most δ."""
    return stats.binom.sf(np.sum(failures) - 1, len(failures), DELTA) < SIGNIFICANCE


def wrapper(model, goal, target, label=1, seed=0):
    """For abstention, ``target`` is the accuracy on the accepted rows."""
    if goal == "abstention":
        return SelectiveClassifier(model, 1 - target, random_state=seed)
    metric = {"recall": Recall, "specificity": Specificity, "precision": Precision}[goal](label)
    return CertifiedThresholdClassifier(model, metric, target, random_state=seed)


class Scores(ClassifierMixin, BaseEstimator):
    """Takes the first column as the probability of the class 1."""

    def fit(self, X=None, y=None):
        self.classes_ = np.array([0, 1])
        return self

    def predict_proba(self, X):
        return np.column_stack([1 - X[:, 0], X[:, 0]])

    def predict(self, X):
        return (X[:, 0] > 0.5).astype(int)


@dataclass(frozen=True)
class World:
    """Equally likely kinds of row, each with a score and a chance of the label 1.

    With ``sizes``, a unit is a group of that many copies of a row of each kind.
    """

    scores: np.ndarray
    chances: np.ndarray
    n_units: int
    sizes: np.ndarray | None = None

    def sample(self, rng):
        kinds = rng.integers(self.scores.size, size=self.n_units)
        y = (rng.random(self.n_units) < self.chances[kinds]).astype(int)
        units = np.repeat(np.arange(self.n_units), 1 if self.sizes is None else self.sizes[kinds])
        return self.scores[kinds[units], None], y[units], None if self.sizes is None else units

    def truth(self, goal, passes):
        """The figure if the kinds in ``passes`` are flagged, or accepted. NaN if no row counts."""
        p = self.chances
        right = np.where(self.scores > 0.5, p, 1 - p)
        hits, counted = {
            "recall": (p @ passes, p.sum()),
            "specificity": ((1 - p) @ ~passes, (1 - p).sum()),
            "precision": (p @ passes, passes.sum()),
            "abstention": (right @ passes, passes.sum()),
        }[goal]
        return hits / counted if counted else np.nan

    def hard_target(self, goal):
        """Just above what a useful threshold gives, so that the least flaw shows."""
        if goal == "abstention":
            confidence = np.maximum(self.scores, 1 - self.scores)
            return self.truth(goal, confidence >= np.median(confidence)) + 1e-6
        return self.truth(goal, self.scores >= np.median(self.scores)) + 1e-6


def _worlds():
    fine, tied = np.linspace(0.004, 0.996, 200), np.array([0, 0.1, 0.3, 0.55, 0.8, 1])
    tied_chances = np.array([0.03, 0.2, 0.15, 0.8, 0.7, 0.95])
    return {
        "calibrated": World(fine, fine, 600),
        "flat": World(fine, np.where(fine > 0.5, 0.8, 0.2), 600),
        "tied scores": World(tied, tied_chances, 400),
        "rare class": World(fine, 0.1 * fine**3, 2000),
        "groups": World(tied, tied_chances, 150, sizes=np.array([9, 1, 2, 7, 1, 5])),
    }


WORLDS = _worlds()


def certified(world, goal, rng):
    """One fit: whether its target is missed, whether another bound fails, and whether it is met."""
    X, y, groups = world.sample(rng)
    target, kinds = world.hard_target(goal), world.scores[:, None]
    clf = wrapper(FrozenEstimator(Scores().fit()), goal, target).fit(X, y, groups=groups)
    predicted = clf.predict(kinds) == 1
    if goal == "abstention":
        passes = clf.accepts(kinds)
        other_fails = clf.coverage_ > passes.mean()
    else:
        passes = predicted
        other_fails = clf.bound_ < np.where(predicted, 1 - world.chances, world.chances).mean()
    return world.truth(goal, passes) < target, other_fails, clf.target_met_


def best_that_passes(world, goal, rng):
    """Wrong on purpose: test 100 thresholds of precision, each at δ, and take the lowest."""
    X, y, _ = world.sample(rng)
    target, cuts = world.hard_target(goal), np.linspace(0, 0.99, 100)
    reached = cuts <= X
    p_values = stats.binom.cdf((1 - y) @ reached, reached.sum(axis=0), 1 - target)
    passed = cuts[p_values <= DELTA]
    missed = passed.size > 0 and world.truth(goal, world.scores >= passed[0]) < target
    return missed, False, passed.size > 0


def _errors(rng, n):
    return np.zeros(n, int), (rng.random(n) < 0.1).astype(int)


def _rare_class(rng, n):
    y = (rng.random(n) < 0.05).astype(int)
    return y, y * (rng.random(n) < 0.8)


def _skewed_errors(rng, n):
    return np.zeros(n), 10 * rng.beta(0.5, 4.5, n)


# A metric, its true value, and a source of y_true and y_pred.
STREAMS = {
    "error rate": (ErrorRate(), 0.1, _errors),
    "recall of a rare class": (Recall(1), 0.8, _rare_class),
    "mean absolute error": (MeanAbsoluteError(10), 1.0, _skewed_errors),
}


def watched(stream, rng, weeks=52, rows=100):
    """One year: whether the bound was ever false, and whether a true promise raised the alarm."""
    metric, truth, source = stream
    monitor = Monitor(metric, promise=truth)
    bounds = np.array([monitor.update(*source(rng, rows)).bound for _ in range(weeks)])
    return np.any(bounds > truth if metric.at_least else bounds < truth), monitor.alarm


def read_weekly(stream, rng, weeks=52, rows=100):
    """Wrong on purpose: Clopper–Pearson on all rows so far, each week."""
    _, truth, source = stream
    errors = np.cumsum([np.not_equal(*source(rng, rows)).sum() for _ in range(weeks)])
    n = rows * np.arange(1, weeks + 1)
    return np.any(stats.beta.isf(DELTA, errors + 1, n - errors) < truth), False
