"""Thresholds, abstention and the monitor: against a known truth, and against MAPIE.

    python benchmarks/decisions.py truth [--runs 200]
    python benchmarks/decisions.py thresholds [--data DIR]
    python benchmarks/decisions.py alarm [--runs 200]

``truth`` repeats the whole procedure in worlds with finitely many kinds of row, where each true
figure is an exact sum. Its exit status is 1 if a count is too high to be chance, or if a procedure
that is wrong on purpose goes unnoticed. The other two need ``pip install 'mapie==1.6.*'``.
"""

import argparse
import sys
import time
import warnings
from collections import defaultdict
from itertools import product
from pathlib import Path

import joblib
import numpy as np
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier

from sk_pacbayes import Monitor, SelectiveClassifier
from sk_pacbayes.bounds import binomial_bound

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.simulated_decisions import (
    DELTA,
    GOALS,
    STREAMS,
    WORLDS,
    best_that_passes,
    certified,
    flagged,
    read_weekly,
    watched,
    wrapper,
)


def _table(*header):
    print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")


def _line(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def truth(options):
    rng, as_expected = np.random.default_rng(0), []

    def report(name, run, *arguments, wrong=False):
        outcomes = np.array([run(*arguments, rng) for _ in range(options.runs)]).T
        found = any(map(flagged, outcomes[:2]))
        as_expected.append(found == wrong)
        _line(name, *(f"{share:.1%}" for share in outcomes.mean(axis=1)), "yes" if found else "no")

    _table("world, target", "missed", "bound_ or coverage_ false", "target_met_", "flagged")
    for (name, world), goal in product(WORLDS.items(), GOALS):
        report(f"{name}, {goal}", certified, world, goal)
    report("flat, the best that passes", best_that_passes, WORLDS["flat"], "precision", wrong=True)
    _table("52 batches of 100 rows", "bound ever false", "false alarm", "flagged")
    for name, stream in STREAMS.items():
        report(name, watched, stream)
    report("a fixed-size bound each week", read_weekly, STREAMS["error rate"], wrong=True)
    return int(not all(as_expected))


REMEMBERED = {}


def remembered(compute, *key):
    if (key := joblib.hash(key)) not in REMEMBERED:
        REMEMBERED[key] = compute()
    return REMEMBERED[key]


class Forest(ClassifierMixin, BaseEstimator):
    """A forest that is fitted and run once on the same rows, whatever the number of targets."""

    def __init__(self, seed=0):
        self.seed = seed

    def fit(self, X, y):
        self.key_, self.classes_ = joblib.hash((self.seed, X, y)), np.unique(y)
        remembered(lambda: RandomForestClassifier(random_state=self.seed).fit(X, y), self.key_)
        return self

    def predict_proba(self, X):
        forest = remembered(None, self.key_)
        return remembered(lambda: forest.predict_proba(X), self.key_, X)

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def timed(call, *arguments):
    """The result, and the CPU time of a second call, in which the forests cost nothing."""
    call(*arguments)
    start = time.process_time()
    return call(*arguments), time.process_time() - start


def against_mapie(goal, target, label, seed, X, y, X_test, y_test):
    """What each gains on the test rows, and the time of each."""
    from mapie.risk_control import BinaryClassificationController

    ours, our_time = timed(wrapper(Forest(seed), goal, target, label, seed).fit, X, y)
    held, order = ours.holdout_indices_, [1 - label, label]
    theirs = BinaryClassificationController(
        lambda X: ours.estimator_.predict_proba(X)[:, order],
        goal,
        target,
        confidence_level=1 - DELTA,
        fwer_method="fixed_sequence",
    )
    _, their_time = timed(theirs.calibrate, X[held], (y[held] == label).astype(int))

    def gain(flags):
        return np.mean(~flags[y_test != label] if goal == "recall" else flags[y_test == label])

    return (
        gain(ours.predict(X_test) == label) if ours.target_met_ else 0,
        0 if theirs.best_predict_param is None else gain(theirs.predict(X_test) == 1),
        our_time,
        their_time,
    )


def against_bonferroni(max_error, seed, X, y, X_test):
    """The share of the test rows that each handles."""
    ours = SelectiveClassifier(Forest(seed), max_error, random_state=seed).fit(X, y)
    held, cuts = ours.holdout_indices_, np.linspace(0, 0.99, 100)
    reached = cuts <= ours.predict_proba(X[held]).max(axis=1, keepdims=True)
    errors = (ours.predict(X[held]) != y[held]).astype(int) @ reached
    passed = cuts[stats.binom.cdf(errors, reached.sum(axis=0), max_error) <= DELTA / cuts.size]
    theirs = np.mean(ours.predict_proba(X_test).max(axis=1) >= passed.min(initial=np.inf))
    return ours.accepts(X_test).mean(), theirs


def thresholds(options):
    from datasets import load_sets

    results = defaultdict(lambda: defaultdict(list))
    for (name, (X, y)), seed in product(load_sets(options.data).items(), range(3)):
        REMEMBERED.clear()
        classes, y = np.unique(y, return_inverse=True)
        test, rest = np.split(np.random.default_rng(seed).permutation(len(y)), [len(y) // 5])
        rows = X[rest], y[rest], X[test]
        for max_error in (0.02, 0.05):
            found = against_bonferroni(max_error, seed, *rows)
            results["rows handled, against Bonferroni"][name].append(found)
        pairs = (("recall", "specificity"), ("precision", "recall")) if classes.size == 2 else ()
        for (goal, gain), target, label in product(pairs, (0.8, 0.9), (0, 1)):
            found = against_mapie(goal, target, label, seed, *rows, y[test])
            results[f"{gain} at a certified {goal}, against MAPIE"][name].append(found)
    for title, by_set in results.items():
        _table(title, "ours", "theirs", "ratio")
        means = {name: np.mean(found, axis=0) for name, found in by_set.items()}
        means["mean"] = overall = np.mean(list(means.values()), axis=0)
        for name, (ours, theirs, *_) in means.items():
            _line(name, f"{ours:.3f}", f"{theirs:.3f}", f"{ours / theirs:.2f}" if theirs else "–")
        if overall.size > 2:
            _line("time without the forests", *(f"{1000 * x:.1f} ms" for x in overall[2:]), "")
    return 0


def alarm(options, horizon=2000):
    """The promise is a bound from 1,000 rows at 5% error. Each monitor is read after every row."""
    from mapie.exchangeability_testing import RiskMonitoring

    rng, found = np.random.default_rng(0), defaultdict(list)

    def rows(n, error_rate):
        return np.zeros(n, int), (rng.random(n) < error_rate).astype(int)

    for _ in range(options.runs):
        reference = rows(1000, 0.05)
        promise = binomial_bound(int(reference[1].sum()), 1000, delta=DELTA)
        own = RiskMonitoring("accuracy", DELTA, tolerance=0, reference_data=reference).threshold
        alarms = []
        for stream in (rows(horizon, rate) for rate in (0.12, 0.05, promise)):
            # MAPIE keeps half of its level for the reference rows. Doubled, the stream has δ.
            peer = RiskMonitoring("accuracy", 2 * DELTA, threshold=promise, warn=False)
            lower = peer.update(*stream).online_risk_lower_bound_sequence_history
            passed = (lower > promise, lower > own)
            theirs = (1 + each.argmax() if each.any() else np.inf for each in passed)
            alarms.append([Monitor(promise=promise).update(*stream).alarm_at or np.inf, *theirs])
        names = ("Monitor", "MAPIE, the same promise", "MAPIE, its own threshold, tolerance 0")
        for name, each in zip(names, np.transpose(alarms), strict=True):
            found[name].append(each)
    header = ("median rows to the alarm at 12%", "alarms at 5%", "alarms at the promise itself")
    _table(f"within {horizon:,} rows", *header)
    for name, runs in found.items():
        broken, *kept = np.transpose(runs)
        _line(name, f"{np.median(broken):.0f}", *(f"{np.isfinite(x).mean():.1%}" for x in kept))
    return 0


def main():
    from datasets import add_data_argument

    parts = {part.__name__: part for part in (truth, thresholds, alarm)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("--runs", type=int, default=200)
    add_data_argument(parser)
    options = parser.parse_args()
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # targets out of reach
        return parts[options.part](options)


if __name__ == "__main__":
    sys.exit(main())
