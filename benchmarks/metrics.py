"""What a proof costs for each metric: margins, time and file size.

    python benchmarks/metrics.py [PART ...] [--runs 2000] [--data DIR]

The parts are margins, prevalence, classes, grouped, groups, speed and regression. Times are CPU
seconds.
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
    certify_predictions,
)
from sk_pacbayes.bounds._binomial import chernoff
from sk_pacbayes.metrics import (
    AUC,
    F1,
    Brier,
    Cost,
    Difference,
    ErrorQuantile,
    Precision,
    Recall,
    Specificity,
)

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.simulated_claims import (
    DELTA,
    RARE,
    certified,
    claim_alone,
    comparisons,
    name_of,
    row_values,
    truth,
    world,
)
from support.simulated_shares import case_control, population_of, shares_of

Z = stats.norm.isf(DELTA)


def _mean_and_margin(values):
    return values.mean(), Z * values.std(ddof=1) / np.sqrt(values.size)


def _placements(metric, rows):
    """For the rows of the class and for the others, the share of the other side below each."""
    inside = rows.y == metric.label
    ranks = stats.rankdata(rows.score)
    return [
        (ranks[own] - stats.rankdata(rows.score[own])) / np.sum(~own) for own in (inside, ~inside)
    ]


def approximate_bound(metric, rows):
    """The usual one-sided interval: DeLong's for AUC, and otherwise the normal one."""
    match metric:
        case AUC():
            (auc, first), (_, second) = map(_mean_and_margin, _placements(metric, rows))
            return auc - np.hypot(first, second)
        case Difference(AUC() as inner):  # DeLong's paired one
            pairs = zip(_placements(inner, rows), _placements(inner, rows.as_old()), strict=True)
            (gain, first), (_, second) = (_mean_and_margin(new - old) for new, old in pairs)
            return np.hypot(first, second) - gain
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


def _stratified_bound(metric, rows, shares):
    """The normal bound on a weighted ratio, by the delta method within each class."""
    if isinstance(metric, F1):
        true, said = rows.y == metric.label, rows.predicted == metric.label
        tops, bottoms = 2.0 * (true & said), 1.0 * true + said
    else:
        counts, values = row_values(metric, rows)
        tops, bottoms = 1.0 * counts * values, 1.0 * counts
    classes = [(share, rows.y == label) for label, share in shares.items()]
    top, bottom = (sum(share * x[own].mean() for share, own in classes) for x in (tops, bottoms))
    residuals = tops - top / bottom * bottoms
    margin = np.linalg.norm([share * _mean_and_margin(residuals[own])[1] for share, own in classes])
    return (top - margin if metric.at_least else top + margin) / bottom


def _header(name):
    print(f"\n| {name} | truth | margin | approximate | ratio | holds | approximate holds |")
    print("|---" * 7 + "|")


def _line(population, claims, approximate):
    metric = claims[0].metric
    true = truth(population, metric)
    found = np.array([[claim.bound for claim in claims], approximate])
    side = -1 if metric.at_least else 1
    ours, usual = np.mean(side * (found - [claim.observed for claim in claims]), axis=1)
    holds = " | ".join(f"{x:.1%}" for x in np.mean(side * (found - true) >= 0, axis=1))
    figures = f"{true:.3f} | {ours:.4f} | {usual:.4f} | {ours / usual:.2f} | {holds}"
    print(f"| {name_of(metric)} | {figures} |", flush=True)


def margins(options):
    rng = np.random.default_rng(0)
    for name in ("common class, rows", "rare class, rows", "regression, rows"):
        population, metrics, _ = world(name)
        samples = [population.draw(2000, rng) for _ in range(options.runs)]
        _header(name)
        for metric in (*metrics, *comparisons(metrics)):
            claims = [claim_alone(metric, rows) for rows in samples]
            _line(population, claims, [approximate_bound(metric, rows) for rows in samples])


def prevalence(options):
    """400 rows of a class of 3%, and 1,600 others. The shares do not bear on an AUC."""
    rng = np.random.default_rng(0)
    population, metrics = population_of(2)
    shares = shares_of(population)
    samples = [case_control(population, rng, 400) for _ in range(options.runs)]
    _header("sampled by class")
    for metric in (each for each in metrics if not isinstance(each, AUC)):
        claims = [certified([metric], rows, prevalence=shares).claim(metric) for rows in samples]
        _line(population, claims, [_stratified_bound(metric, rows, shares) for rows in samples])


def classes(options):
    """26 classes with equal shares, of 100 rows each. A tenth of the predictions are wrong."""
    rng = np.random.default_rng(0)
    shares = dict.fromkeys(range(26), 1 / 26)
    y = np.repeat(np.arange(26), 100)
    found = []
    for _ in range(options.runs):
        said = (y + (rng.random(y.size) < 0.1) * rng.integers(1, 26, y.size)) % 26
        claim = certify_predictions(y, said, prevalence=shares).claims[0]
        found.append((claim.bound, claim.bound - claim.observed, _mean_and_margin(said != y)[1]))
    bound, ours, usual = np.transpose(found)
    print(f"\n26 classes: margin ÷ the usual one {ours.mean() / usual.mean():.2f}", end=", ")
    print(f"holds in {np.mean(bound >= 0.1):.1%}")


def _linearised_bound(metric, rows):
    """The normal bound over groups: Woodruff's for a quantile, and the delta method's for F1."""
    sizes = np.bincount(rows.unit)

    def means(values):
        return np.bincount(rows.unit, values) / sizes

    if isinstance(metric, F1):
        true, said = rows.y == metric.label, rows.predicted == metric.label
        tops, bottoms = means(2.0 * (true & said)), means(1.0 * true + said)
        f1 = tops.mean() / bottoms.mean()
        return f1 - _mean_and_margin(tops - f1 * bottoms)[1] / bottoms.mean()
    errors = abs(rows.y - rows.predicted)
    order = errors.argsort()
    below = np.cumsum(1 / sizes[rows.unit[order]]) / sizes.size
    margin = _mean_and_margin(means(errors > errors[order[below.searchsorted(metric.q)]]))[1]
    return errors[order[below[:-1].searchsorted(metric.q + margin)]]


def grouped(options):
    """F1 and a quantile on 500 groups."""
    rng = np.random.default_rng(0)
    _header("500 groups")
    for kind, metric in {"common class": F1(RARE), "regression": ErrorQuantile(0.9)}.items():
        population = world(f"{kind}, groups")[0]
        samples = [population.draw(500, rng) for _ in range(options.runs)]
        claims = [claim_alone(metric, rows) for rows in samples]
        _line(population, claims, [_linearised_bound(metric, rows) for rows in samples])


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
    parts = {
        part.__name__: part
        for part in (margins, prevalence, classes, grouped, groups, speed, regression)
    }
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
