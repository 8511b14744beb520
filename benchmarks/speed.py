"""Time as a ratio, against RandomForestClassifier(100) with the same n_jobs in the same run.

Each time is the least of several repeats, with the two sides taking turns.
"""

import argparse
import os
import platform
import time
import warnings
from functools import partial

import numpy as np
import onnxruntime
import sklearn
from datasets import add_data_argument, load_sets, load_tables, one_hot
from scipy.stats import gmean
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from sk_pacbayes import (
    CertificateWarning,
    CertifiedClassifier,
    GibbsClassifier,
    PACBayesMajorityVote,
    certify_predictions,
    certify_votes,
    to_onnx,
)

MANY = 100_000


def compare(title, ours, theirs, target, repeats=3, clock=time.perf_counter):
    best = [np.inf, np.inf]
    for _ in range(repeats):
        for side, work in enumerate((ours, theirs)):
            start = clock()
            work()
            best[side] = min(best[side], clock() - start)
    ratio = best[0] / best[1]
    verdict = f"  target {target:.2f}: {'met' if ratio <= target else 'MISSED'}" if target else ""
    print(f"{title:44}{best[0]:10.6f} s /{best[1]:10.6f} s ={ratio:7.3f}{verdict}", flush=True)
    return ratio


def generated(n_rows):
    return make_classification(n_rows, 20, n_informative=10, random_state=0)


def against_the_forest(name, X, y, X_new, n_jobs):
    forest = RandomForestClassifier(100, n_jobs=n_jobs, random_state=0)
    vote = PACBayesMajorityVote("forest", n_jobs=n_jobs, random_state=0)

    def fit_forest():
        forest.fit(X, y)

    if len(y) <= 3000:
        compare(f"{name}: vote, fit", lambda: vote.fit(X, y), fit_forest, 1.2, repeats=7)
        return
    compare(f"{name}: vote, fit", lambda: vote.fit(X, y), fit_forest, 0.9)
    gibbs = GibbsClassifier("forest", n_jobs=n_jobs, random_state=0).fit(X, y)
    one = X_new[:1]
    for title, model, rows, target, repeats in [
        ("vote, predict 100,000 rows", vote, X_new, 0.7, 3),
        ("vote, predict one row", vote, one, 0.25, 50),
        ("Gibbs, predict 100,000 rows", gibbs, X_new, 0.4, 3),
    ]:
        sides = [lambda m=m, rows=rows: m.predict(rows) for m in (model, forest)]
        compare(f"{name}: {title}", *sides, target, repeats)
    if name == "shuttle":
        oob = PACBayesMajorityVote(method="tandem", holdout="oob", n_jobs=n_jobs, random_state=0)
        compare(f"{name}: out of bag, tandem, fit", lambda: oob.fit(X, y), fit_forest, 1.3)


def defaults(args):
    """The default classifiers' predict. With one job this is CPU time, so set OMP_NUM_THREADS=1.

    A batch is the whole set, and no sample with repeats: sorting those would make trees look fast.
    """
    clock = time.process_time if args.jobs == 1 else time.perf_counter
    sets = [(name, X, y) for name, (X, y) in load_sets(args.data).items()]
    ratios = {}
    for name, X, y in [*sets, *load_tables(args.data), ("generated", *generated(MANY))]:
        encoded = one_hot(X)
        given = np.random.default_rng(0).permutation(len(y))[len(y) // 5 :][:20_000]
        forest = RandomForestClassifier(100, n_jobs=args.jobs, random_state=0)
        forest.fit(encoded[given], y[given])
        for title, kind in [("vote", PACBayesMajorityVote), ("Gibbs", GibbsClassifier)]:
            model = kind(n_jobs=args.jobs, random_state=0).fit(X.take(given, axis=0), y[given])
            for size, n, target, repeats in [("one row", 1, 1, 20), ("a batch", len(y), 1.5, 3)]:
                ours = partial(model.predict, X[:n])
                theirs = partial(forest.predict, encoded[:n])
                ratio = compare(
                    f"{name}: default {title}, {size}", ours, theirs, target, repeats, clock
                )
                ratios.setdefault(f"default {title}, {size}", []).append(ratio)
        if encoded is not X:  # above, the forest was spared reading the text
            text = X.select_dtypes(exclude="number").columns
            few = [column for column in text if X[column].nunique() <= 1000]
            encoder = make_column_transformer(
                (OneHotEncoder(handle_unknown="ignore", sparse_output=False), few),
                ("passthrough", list(X.columns.difference(text))),
            )
            piped = make_pipeline(encoder, forest).fit(X.take(given), y[given])
            vote = PACBayesMajorityVote(n_jobs=args.jobs, random_state=0).fit(
                X.take(given), y[given]
            )
            sides = [partial(model.predict, X) for model in (vote, piped)]
            compare(f"{name}: vote / forest with its encoder", *sides, 1.5, 3, clock)
    for title, own in ratios.items():
        print(f"{title:44}{gmean(own):7.2f}  ({min(own):.2f} to {max(own):.2f} on {len(own)} sets)")


def forests(args):
    for name, (X, y) in load_sets(args.data).items():
        if name == "wdbc" or len(y) > 3000:
            X_new = X[np.random.default_rng(0).integers(len(y), size=MANY)]
            against_the_forest(name, X, y, X_new, args.jobs)
    X, y = generated(20_000 + MANY)
    against_the_forest("generated", X[:20_000], y[:20_000], X[20_000:], args.jobs)


def one_exported_row(title, model, forest, X, target):
    exported = to_onnx(model, X[:5000])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported.SerializeToString(), options)
    rows = X[:20, None].astype(np.float32)
    # Each side pushes the other out of the processor's cache, so it takes several rows in a turn.
    # Different rows take different branches, which are not in that cache either.
    for name, turn, goal in [("one row 20 times", rows[[0] * 20], target), ("20 rows", rows, None)]:
        compare(
            f"{title}, ONNX, {name}",
            lambda turn=turn: [session.run(None, {"X": row}) for row in turn],
            lambda turn=turn: [forest.predict(row) for row in turn],
            goal,
            repeats=7,
            clock=time.process_time,
        )
    if not exported.metadata_props:
        print("  its labels differ from the fitted model's")


def exported(args):
    for name, (X, y) in load_sets(args.data).items():
        if name == "wdbc" or len(y) > 3000:
            forest = RandomForestClassifier(100, random_state=0).fit(X, y)
            for title, voters, target in [("forest", "forest", 0.01), ("default", None, 0.1)]:
                model = PACBayesMajorityVote(voters, n_jobs=args.jobs, random_state=0).fit(X, y)
                one_exported_row(f"{name}: {title}", model, forest, X, target)


def votes(args):
    """Voters of unequal skill, on rows of unequal difficulty."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=MANY)
    chance = np.outer(rng.beta(1, 4, MANY), rng.uniform(0.7, 1.3, 1000)).astype(np.float32)
    wrong = rng.random(chance.shape, dtype=np.float32) < chance
    table, E = y[:, None] ^ wrong, wrong.astype(np.float32)
    compare(
        "certify_votes, c-bound / float32 E.T @ E",
        lambda: certify_votes(table, y, method="c-bound"),
        lambda: E.T @ E,
        3,
    )


def scaling(args):
    X, y = generated(10_000 + 10 * MANY)
    forest = RandomForestClassifier(100, random_state=0).fit(X[:10_000], y[:10_000])
    X, y = X[10_000:], y[10_000:]

    def evaluate(n_rows, n_jobs):
        """With frozen voters and the prior's weights, fit does nothing but evaluate."""
        clf = PACBayesMajorityVote(
            FrozenEstimator(forest), posterior="prior", voting="hard", n_jobs=n_jobs
        )
        return lambda: clf.fit(X[:n_rows], y[:n_rows])

    compare("evaluating: two jobs / one", evaluate(len(y), 2), evaluate(len(y), 1), 1 / 1.7)
    compare("evaluating: ten times the rows", evaluate(len(y), 1), evaluate(MANY, 1), 11)


def wrapper(args):
    sets = load_sets(args.data)
    name = "spambase" if "spambase" in sets else next(iter(sets))
    (X, y), model = sets[name], HistGradientBoostingClassifier(random_state=0)
    clf = CertifiedClassifier(model, random_state=0).fit(X, y)
    held = np.isin(np.arange(len(y)), clf.holdout_indices_)

    def by_hand():
        model.fit(X[~held], y[~held]).predict(X[held])

    compare(f"{name}: CertifiedClassifier / by hand", lambda: clf.fit(X, y), by_hand, 1.1, 9)


def certificates(args):
    def with_classes(size):
        """As many voters as classes, so that a cost of the two multiplied would show."""
        y = np.arange(3 * size) % size
        return certify_votes(np.repeat(y[:, None], size, axis=1), y, method="first-order")

    small, large = with_classes(300), with_classes(2700)
    growth = len(large.to_json()) / len(small.to_json())
    compare(f"verify: a file {growth:.1f} times as large", large.verify, small.verify, 1.3 * growth)
    codes = np.arange(MANY) % 10_000
    texts = np.char.add("class ", codes.astype(str)).astype(object)
    sides = [lambda y=y: certify_predictions(y, y) for y in (texts, codes)]
    compare("10,000 classes: text labels / numbers", *sides, 1.3)


PARTS = {
    each.__name__: each
    for each in (defaults, forests, exported, votes, scaling, wrapper, certificates)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_argument(parser)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--jobs", type=int, default=1, help="n_jobs of both sides")
    args = parser.parse_args()
    warnings.simplefilter("ignore", CertificateWarning)
    print(
        f"{os.cpu_count()} cores, Python {platform.python_version()}, "
        f"scikit-learn {sklearn.__version__}, n_jobs={args.jobs}"
    )
    for part in args.parts:
        PARTS[part](args)


if __name__ == "__main__":
    main()
