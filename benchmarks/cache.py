"""The time of ten values of lam with memory=, starting from an empty folder, over that without.

Each time is the least CPU time of several repeats, with the two sides taking turns.
"""

import argparse
import tempfile
import time
import warnings

import numpy as np
from datasets import add_data_argument, load_sets
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from sk_pacbayes import CertificateWarning, GibbsClassifier, PACBayesMajorityVote

LAMS = np.geomspace(0.001, 1, 10).tolist()
TARGET = 0.35


def in_a_loop(clf, X, y):
    return [clone(clf).set_params(lam=lam).fit(X, y).bound_ for lam in LAMS]


def in_a_search(clf, X, y):
    search = GridSearchCV(clf, {"lam": LAMS}, cv=2).fit(X, y)
    return [*search.cv_results_["mean_test_score"], search.best_estimator_.bound_]


def compare(title, work, clf, X, y, repeats):
    best, results = [np.inf, np.inf], []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            for side, memory in enumerate((folder, None)):
                start = time.process_time()
                results.append(work(clone(clf).set_params(memory=memory), X, y))
                best[side] = min(best[side], time.process_time() - start)
    if any(result != results[0] for result in results):
        raise SystemExit(f"{title}: the results differ.")
    ratio = best[0] / best[1]
    verdict = f"target {TARGET}: {'met' if ratio <= TARGET else 'MISSED'}"
    print(f"{title:32}{best[0]:7.2f} s /{best[1]:7.2f} s ={ratio:5.2f}  {verdict}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_argument(parser)
    parser.add_argument("--set", help="the set's name (default: satimage, or else the largest)")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    sets = load_sets(arguments.data)
    name = arguments.set or ("satimage" if "satimage" in sets else list(sets)[-1])
    warnings.simplefilter("ignore", CertificateWarning)
    classifiers = {
        "vote": PACBayesMajorityVote("forest", posterior="tempered", random_state=0),
        "Gibbs": GibbsClassifier("forest", random_state=0),
    }
    for kind, clf in classifiers.items():
        for how, work in (("loop", in_a_loop), ("search", in_a_search)):
            compare(f"{name}, {kind}, {how}", work, clf, *sets[name], arguments.repeats)


if __name__ == "__main__":
    main()
