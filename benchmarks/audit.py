"""An audit of 500 draws against a plain sample of 500: margins, coverage and time.

    python benchmarks/audit.py [--data DIR] [--runs 260]

The set is letter, or without --data the digits. A small forest learns one class against the rest
from a fifth of the rows. The other rows are the table, and since their labels are known, so is the
truth. Each run takes the next class in turn. The exit status is 1 if a bound fails too often.
"""

import argparse
import sys
import time
import warnings

import numpy as np
from datasets import add_data_argument, load_sets
from scipy import stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score, precision_score, recall_score, zero_one_loss

from sk_pacbayes import Audit, CertificateWarning, certify_predictions
from sk_pacbayes.metrics import F1, ErrorRate, Precision, Recall

N_DRAWS, DELTA = 500, 0.05
METRICS = {
    "precision": (Precision(True), precision_score),
    "recall": (Recall(True), recall_score),
    "F1": (F1(True), f1_score),
    "error rate": (ErrorRate(), zero_one_loss),
}


def tables(X, y):
    """For each class, the truth and the predictions on the rows that did not train the model."""
    order = np.random.default_rng(0).permutation(y.size)
    training, rest = np.split(order, [y.size // 5])
    for label in np.unique(y):
        forest = RandomForestClassifier(30, random_state=0).fit(X[training], y[training] == label)
        yield y[rest] == label, forest.predict(X[rest])


def one_run(truth, said, seed):
    """For each metric alone: the audit's margin and whether it holds, then the plain sample's."""
    audit = Audit(said, N_DRAWS, random_state=seed)
    plain = np.random.default_rng(seed).integers(truth.size, size=N_DRAWS)
    for metric, score in METRICS.values():
        side = -1 if metric.at_least else 1
        true = score(truth, said)
        claims = [
            audit.certify(truth[audit.rows], metric).claim(metric),
            certify_predictions(truth[plain], said[plain], metrics=metric).claim(metric),
        ]
        # A sample in which no row counts has the whole range as its margin.
        yield [
            (
                1 if c.observed is None else side * (c.bound - c.observed),
                side * (c.bound - true) >= 0,
            )
            for c in claims
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_argument(parser)
    parser.add_argument("--runs", type=int, default=260)
    options = parser.parse_args()
    warnings.simplefilter("ignore", CertificateWarning)
    known = list(tables(*load_sets(options.data)["letter" if options.data else "digits"]))
    runs = range(options.runs)
    results = np.array([list(one_run(*known[run % len(known)], run)) for run in runs], float)

    print("| metric | audit's margin | plain sample's | ratio | audit holds | plain holds |")
    print("|---" * 6 + "|")
    for name, ((ours, holds), (plain, plain_holds)) in zip(METRICS, results.mean(0), strict=True):
        margins = f"{ours:.3f} | {plain:.3f} | {ours / plain:.2f}"
        print(f"| {name} | {margins} | {holds:.1%} | {plain_holds:.1%} |")

    many = np.where(np.arange(10**7) % 25, "ham", "spam").astype(object)
    start = time.process_time()
    Audit(many, N_DRAWS, random_state=0)
    print(f"\nDrawing from ten million labels of text: {time.process_time() - start:.1f} s of CPU")

    most_false = int((1 - results[:, :, 0, 1]).sum(0).max())
    return int(stats.binomtest(most_false, options.runs, DELTA, "greater").pvalue < 0.001)


if __name__ == "__main__":
    sys.exit(main())
