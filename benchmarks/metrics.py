"""What a proof costs for each metric: margins, time and file size.

    python benchmarks/metrics.py [margins] [groups] [speed] [regression] [--data DIR]

Times are CPU seconds.
"""

import argparse
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from datasets import add_data_argument, load_sets
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_diabetes
from sklearn.ensemble import RandomForestRegressor

from sk_pacbayes import (
    Certificate,
    CertificateWarning,
    CertifiedRegressor,
    bounds,
    certify,
    certify_losses,
)
from sk_pacbayes.bounds._binomial import chernoff
from sk_pacbayes.metrics import AUC, F1, Brier, Cost, ErrorQuantile, Precision, Recall, Specificity

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.simulated_claims import (
    DELTA,
    claim_alone,
    comparisons,
    name_of,
    row_values,
    truth,
    world,
)

Z = stats.norm.isf(DELTA)


def _mean_and_margin(values):
    return values.mean(), Z * values.std(ddof=1) / np.sqrt(values.size)


def approximate_bound(metric, rows):
    """The usual one-sided interval: DeLong's for AUC, and otherwise the normal one."""
    match metric:
        case AUC(label):
            inside, ranks = rows.y == label, stats.rankdata(rows.score)
            above, below = (
                (ranks[own] - stats.rankdata(rows.score[own])) / np.sum(~own)
                for own in (inside, ~inside)
            )
            (auc, first), (_, second) = map(_mean_and_margin, (above, below))
            return auc - np.hypot(first, second)
        case F1(label):  # by the delta method
            true, said = rows.y == label, rows.predicted == label
            jaccard, margin = _mean_and_margin((true & said)[true | said])
            return 2 * jaccard / (1 + jaccard) - 2 * margin / (1 + jaccard) ** 2
        case ErrorQuantile(q):
            errors = abs(rows.y - rows.predicted)
            return np.quantile(errors, q + Z * np.sqrt(q * (1 - q) / errors.size))
    counts, values = row_values(metric, rows)
    mean, margin = _mean_and_margin(values[counts])
    return mean - margin if metric.at_least else mean + margin


def margins(options):
    rng = np.random.default_rng(0)
    for name in ("common class, rows", "rare class, rows", "regression, rows"):
        population, metrics, _ = world(name)
        samples = [population.draw(2000, rng) for _ in range(options.runs)]
        print(f"\n| {name} | truth | margin | approximate | ratio | holds | approximate holds |")
        print("|---" * 7 + "|")
        for metric in (*metrics, *comparisons(metrics)):
            claims, true = (
                [claim_alone(metric, rows) for rows in samples],
                truth(population, metric),
            )
            found = np.array(
                [
                    (c.bound, approximate_bound(metric, s))
                    for c, s in zip(claims, samples, strict=True)
                ]
            ).T
            side = -1 if metric.at_least else 1
            ours, usual = np.mean(side * (found - np.array([c.observed for c in claims])), axis=1)
            holds = " | ".join(f"{x:.1%}" for x in np.mean(side * (found - true) >= 0, axis=1))
            figures = f"{true:.3f} | {ours:.4f} | {usual:.4f} | {ours / usual:.2f} | {holds}"
            print(f"| {name_of(metric)} | {figures} |", flush=True)


def _timed(work, repeats=1):
    times = []
    for _ in range(repeats):
        start, result = time.process_time(), work()
        times.append(time.process_time() - start)
    return min(times), result


def groups(options):
    """The mean bound against Chernoff's, which format 1 used for groups."""
    rng, units = np.random.default_rng(0), np.arange(3000) // 10
    print("\n| 300 groups of ten rows: error rate | correlation | bound ÷ kl | margin ÷ kl |")
    print("|---" * 4 + "|")
    for rate in (0.02, 0.05, 0.1, 0.2):
        for correlation in (0.0, 0.1, 0.5):
            size, found = 1 / max(correlation, 1e-9) - 1, []
            for _ in range(100):
                wrong = rng.random(3000) < rng.beta(rate * size, (1 - rate) * size, 300)[units]
                old = chernoff(wrong.mean(), 300, DELTA)
                found.append((certify_losses(wrong, groups=units).bound, old, wrong.mean()))
            new, old, seen = np.mean(found, axis=0)
            print(
                f"| {rate} | {correlation} | {new / old:.2f} | {(new - seen) / (old - seen):.2f} |"
            )
    ten, counts, million = rng.random(10), rng.integers(1, 200, 10), rng.random(10**6)
    for name, arguments in {"ten values": (ten, counts), "a million": (million,)}.items():
        seconds = _timed(partial(bounds.mean_bound, *arguments), 3)[0]
        print(f"mean_bound on {name}: {1000 * seconds:.1f} ms")


class Recorded(ClassifierMixin, BaseEstimator):
    """Its score is the one column of ``X``, so predicting takes next to no time."""

    def __init__(self, classes):
        self.classes_ = self.classes = classes

    def predict_proba(self, X):
        return np.column_stack([1 - X[:, 0], X[:, 0]])

    def predict(self, X):
        return self.classes_[(X[:, 0] > 0.5).astype(int)]


def speed(options):
    rng, n = np.random.default_rng(0), 10**6
    X = rng.beta(0.3, 0.7, size=(n, 1))
    positive = (rng.random(n) < X[:, 0]).astype(int)
    print("\n| six metrics, a million rows | subgroups | certify | file | read and verify |")
    print("|---" * 5 + "|")
    for kind, n_sites, size in [
        (int, 10, 1),
        (object, 10, 1),
        (str, 10, 1),
        (object, 10, 10),
        (object, 1000, 1),
    ]:
        classes, sites = np.arange(2), np.arange(n_sites)
        if kind is not int:
            classes = np.array(["healthy", "sick"], dtype=kind)
            sites = np.array([f"hospital {site}" for site in sites], dtype=kind)
        other, label = classes.tolist()
        metrics = [each(label) for each in (Recall, Specificity, Precision, AUC, Brier)]
        arguments = {
            "y": classes[positive],
            "metrics": [*metrics, Cost({(label, other): 20})],
            "by": sites[rng.integers(n_sites, size=n // size).repeat(size)],
            "groups": None if size == 1 else np.arange(n) // size,
        }
        seconds, certificate = _timed(partial(certify, Recorded(classes), X, **arguments))
        text = certificate.to_json()
        reading = _timed(lambda: Certificate.from_json(text).verify())[0]  # noqa: B023
        name = {int: "numbers", object: "Python text", str: "NumPy text"}[kind]
        name += f", groups of {size}" * (size > 1)
        figures = f"{seconds:.1f} s | {len(text) / 2**20:.1f} MiB | {reading:.1f} s"
        print(f"| {name} | {n_sites:,} | {figures} |", flush=True)


def regression(options):
    sets = load_sets(options.data) if options.data else {"diabetes": load_diabetes(return_X_y=True)}
    print("\n| set | certifying rows | sd of y | observed | bound | test rows within the bound |")
    print("|---" * 6 + "|")
    for name, (X, y) in sets.items():
        found = []
        for seed in range(3):
            test, given = np.split(np.random.default_rng(seed).permutation(len(y)), [len(y) // 5])
            model = CertifiedRegressor(RandomForestRegressor(), random_state=seed)
            claim = model.fit(X[given], y[given]).certificate_.claim(ErrorQuantile(0.9))
            within = np.mean(abs(model.predict(X[test]) - y[test]) <= claim.bound)
            found.append((claim.observed, claim.bound, within))
        observed, bound, within = np.mean(found, axis=0)
        figures = f"{y.std():.3g} | {observed:.3g} | {bound:.3g} | {within:.1%}"
        print(f"| {name} | {claim.n:,} | {figures} |", flush=True)


def main():
    parts = {part.__name__: part for part in (margins, groups, speed, regression)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)} (default: all)")
    parser.add_argument("--runs", type=int, default=2000, help="samples for each margin")
    add_data_argument(parser)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {min(unknown)!r}")
    warnings.simplefilter("ignore", CertificateWarning)
    for name in options.parts or parts:
        parts[name](options)


if __name__ == "__main__":
    main()
