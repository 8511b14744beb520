"""The peak memory of certifying and predicting with frozen voters, beyond the data and the voters.

It is the most that Python and NumPy hold at once, as tracemalloc counts it. The rows are
memory-mapped.
"""

import argparse
import tempfile
import time
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator

from sk_pacbayes import CertificateWarning, GibbsClassifier, PACBayesMajorityVote
from sk_pacbayes._certificate.methods import METHODS, methods_for

TARGET_GB = 1.0


def report(title, work, *arguments):
    start = time.perf_counter()
    tracemalloc.start()
    work(*arguments)
    peak = tracemalloc.get_traced_memory()[1] / 1e9
    tracemalloc.stop()
    verdict = "met" if peak < TARGET_GB else "MISSED"
    seconds = time.perf_counter() - start
    print(f"{title:28}{peak:6.2f} GB{seconds:7.0f} s  target {TARGET_GB}: {verdict}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="certifying rows")
    parser.add_argument("--voters", type=int, default=1000)
    kinds = {name: kind for kind in ("vote", "gibbs") for name in methods_for(kind)}
    parser.add_argument("--methods", nargs="+", choices=kinds, default=list(kinds))
    args = parser.parse_args()
    warnings.simplefilter("ignore", CertificateWarning)
    # The extra rows are for the weights that "binomial" fits apart.
    X, y = make_classification(2000 + args.rows * 10 // 7, 20, n_informative=10, random_state=0)
    forest = RandomForestClassifier(args.voters, max_depth=6, random_state=0)
    frozen, y = FrozenEstimator(forest.fit(X[:2000], y[:2000])), y[2000:]
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder) / "X.npy", X[2000:])
        X = np.load(Path(folder) / "X.npy", mmap_mode="r")
        for name in args.methods:
            kind = PACBayesMajorityVote if kinds[name] == "vote" else GibbsClassifier
            clf = kind(frozen, method=name, holdout=args.rows, random_state=0)
            given = len(y) if METHODS[kinds[name]][name].needs_fixed_predictor else args.rows
            report(f"fit, {name}", clf.fit, X[:given], y[:given])
            if name in ("tandem", "kl"):
                report(f"predict, {name}", clf.predict, X[: args.rows])


if __name__ == "__main__":
    main()
