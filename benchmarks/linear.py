"""LinearGibbsClassifier beside a logistic regression: its bound, its test error and its time.

For each seed, a random fifth of the rows is kept for testing and `fit` gets the rest. Each figure
is averaged over the seeds; a ratio is the geometric mean of the ratios on the sets.

The logistic regression is scikit-learn's default one on standardised columns. Its hold-out bound
is Clopper-Pearson's, first on our own split (40% train, 60% certify), and then on the split that
the other estimators use (70% and 30%). Its test error is that of training on all rows that `fit`
gets. The plain forest is RandomForestClassifier(100). Times are CPU time: set OMP_NUM_THREADS=1.
"""

import argparse
import time
import warnings

import numpy as np
from datasets import add_data_argument, load_sets
from scipy.stats import beta, gmean
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sk_pacbayes import CertifiedClassifier, LinearGibbsClassifier

# As in the other benchmarks, where it has about three test errors.
NO_ERROR_RATIO = {"shuttle"}

# What is measured: its name, the two figures of the ratio, and the target.
RATIOS = [
    ("bound / hold-out bound on our split", "bound", "our split", 1.2),
    ("bound / hold-out bound on 30%", "bound", "30% split", 1.2),
    ("expected test error / that on all rows", "error", "all rows", 1.12),
    ("fit / plain forest's", "fit", "forest fit", 3),
]


def logistic():
    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))


def fit_time(model, X, y):
    start = time.process_time()
    model.fit(X, y)
    return time.process_time() - start


def holdout_bound(X, y, certifying):
    training = np.setdiff1d(np.arange(len(y)), certifying)
    model = logistic().fit(X[training], y[training])
    errors = np.count_nonzero(model.predict(X[certifying]) != y[certifying])
    return beta.isf(0.05, errors + 1, certifying.size - errors)


def measure(X, y, seed, method):
    order = np.random.default_rng(seed).permutation(len(y))
    test, rest = np.split(order, [len(y) // 5])
    ours = LinearGibbsClassifier(method=method, random_state=seed)
    seconds = fit_time(ours, X[rest], y[rest])
    is_right = y[test, None] == ours.classes_
    wrapped = CertifiedClassifier(logistic(), random_state=seed).fit(X[rest], y[rest])
    return {
        "bound": ours.bound_,
        "our split": holdout_bound(X[rest], y[rest], ours.holdout_indices_),
        "30% split": holdout_bound(X[rest], y[rest], wrapped.holdout_indices_),
        "error": 1 - np.sum(ours.predict_proba(X[test]) * is_right) / test.size,
        "all rows": 1 - logistic().fit(X[rest], y[rest]).score(X[test], y[test]),
        "fit": seconds,
        "forest fit": fit_time(RandomForestClassifier(100, random_state=seed), X[rest], y[rest]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_data_argument(parser)
    parser.add_argument("--seeds", type=int, default=3, help="how many seeds (default: 3)")
    parser.add_argument("--method", default="auto", help="the bound (default: auto)")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")

    results = {}
    for name, (X, y) in load_sets(arguments.data).items():
        runs = [measure(X, y, seed, arguments.method) for seed in range(arguments.seeds)]
        means = {key: np.mean([run[key] for run in runs]) for key in runs[0]}
        if not results:
            print(f"{'set':12}" + "".join(f"{key:>12}" for key in means))
        print(f"{name:12}" + "".join(f"{value:12.4f}" for value in means.values()), flush=True)
        results[name] = means

    print()
    for title, ours, theirs, target in RATIOS:
        left_out = NO_ERROR_RATIO if ours == "error" else ()
        ratios = [row[ours] / row[theirs] for name, row in results.items() if name not in left_out]
        print(f"{title:40} {gmean(ratios):.3f}  (at most {target}; worst set {max(ratios):.2f})")


if __name__ == "__main__":
    main()
