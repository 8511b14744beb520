"""How tight the bounds are, and how accurate the classifiers, beside what users would do instead.

For seeds 0, 1 and 2, a random fifth of the rows is kept for testing and `fit` gets the rest. Each
figure is averaged over the seeds; a ratio is the geometric mean of the ratios on the sets. There
are three collections: the "sets" DIR/*.npz, on which the built-in voters were chosen; the "tables"
DIR/*.csv; and the "unseen" tables DIR/unseen/*.csv, by which nothing may be chosen.

The plain forest is RandomForestClassifier(100) on all rows that `fit` gets, with text columns
one-hot encoded. The hold-out recipe is that forest on our training rows with a Clopper-Pearson
bound on our certifying rows; for a list of models, it is the one that 3-fold cross-validation on
the training rows picks. The research code's figures are recorded in majority-vote-bounds.csv,
beside this script. Times are CPU time: set OMP_NUM_THREADS=1, or threads that wait count too.
"""

import argparse
import csv
import resource
import sys
import time
import warnings
from collections import defaultdict
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from datasets import add_data_argument, load_sets, load_tables, one_hot
from joblib import Parallel, delayed
from scipy.stats import beta, gmean
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from sk_pacbayes import GibbsClassifier, PACBayesMajorityVote, certify_losses

SEEDS = (0, 1, 2)
SELF_BOUNDING = ("first-order", "tandem", "chebyshev", "c-bound")
GIBBS_METHODS = ("catoni", "kl", "mcallester", "hoeffding", "localized")
# It has about three test errors, so a ratio of them is noise.
NO_ERROR_RATIO = {"shuttle"}

# What is measured: its name, the two figures of the ratio, and the target on the sets.
RATIOS = [
    ("default vote: bound / hold-out recipe", "vote", "recipe", 0.79),
    ("default vote: test error / plain forest", "vote error", "forest error", 0.83),
    ("default vote: test error / plain boosting", "vote error", "boosting error", 0.90),
    ("default vote: fit / plain forest's", "vote fit", "forest fit", 3),
    ("default Gibbs: bound / recipe", "gibbs", "recipe", 0.90),
    ("default Gibbs: test risk / plain forest", "gibbs error", "forest error", None),
    ("default Gibbs: fit / plain forest's", "gibbs fit", "forest fit", None),
    ("forest vote: bound / hold-out recipe", "trees", "recipe", 1.02),
    ("forest vote: bound / research code's best", "trees", "research best", 0.30),
    ("forest vote: test error / plain forest", "trees error", "forest error", 1.10),
    ("forest vote: fit / plain forest's", "trees fit", "forest fit", None),
    ("forest Gibbs: bound / recipe", "forests", "recipe", 1.15),
    ("forest Gibbs: test risk / plain forest", "forests error", "forest error", 1.22),
    ("ten models: bound / recipe", "pool", "pool recipe", 0.97),
    ("ten models: test error / recipe's model", "pool error", "pool recipe error", None),
    ("c-bound: bound / research code's C-bound", "c-bound", "research best c-bound", 0.85),
    *(
        (f"out of bag, {m}: bound / research code", f"oob {m}", f"research {m}", 1.02)
        for m in SELF_BOUNDING
    ),
    *((f"vote, {m}: bound / recipe", m, "recipe", None) for m in SELF_BOUNDING),
    *(
        (f"vote, {m}: test error / plain forest", f"{m} error", "forest error", None)
        for m in SELF_BOUNDING
    ),
    *((f"out of bag, {m}: bound / recipe", f"oob {m}", "recipe", None) for m in SELF_BOUNDING),
    *(
        (f"out of bag, {m}: test error / plain forest", f"oob {m} error", "forest error", None)
        for m in SELF_BOUNDING
    ),
    *((f"Gibbs, {m}: bound / recipe", f"gibbs {m}", "recipe", None) for m in GIBBS_METHODS),
]
COLUMNS = [
    *("vote", "gibbs", "trees", "forests", "recipe", "research best"),
    *("vote error", "trees error", "forest error", "boosting error", "pool", "pool recipe"),
]


def ten_models(seed):
    def scaled(model):
        return make_pipeline(StandardScaler(), model)

    return [
        ("logistic", scaled(LogisticRegression(max_iter=300))),
        ("lda", LinearDiscriminantAnalysis()),
        ("svm", scaled(SVC())),
        ("neighbour", scaled(KNeighborsClassifier(1))),
        ("neighbours", scaled(KNeighborsClassifier(10))),
        ("bayes", GaussianNB()),
        ("tree", DecisionTreeClassifier(random_state=seed)),
        ("forest", RandomForestClassifier(100, random_state=seed)),
        ("extra", ExtraTreesClassifier(100, random_state=seed)),
        ("boosting", HistGradientBoostingClassifier(early_stopping=False, random_state=seed)),
    ]


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


class Run:
    """One set under one seed."""

    def __init__(self, X, y, seed):
        order = np.random.default_rng(seed).permutation(len(y))
        test, given = order[: len(y) // 5], order[len(y) // 5 :]
        self.X, self.X_test = X.take(given, axis=0), X.take(test, axis=0)
        self.y, self.y_test, self.seed = y[given], y[test], seed
        encoded = one_hot(X)
        self.encoded, self.encoded_test = encoded[given], encoded[test]

    def _measured(self, name, model, X, X_test):
        _, seconds = timed(model.set_params(random_state=self.seed).fit, X, self.y)
        error = np.mean(model.predict(X_test) != self.y_test)
        return {f"{name} error": error, f"{name} fit": seconds}

    def plain(self, name, model):
        return self._measured(name, model, self.encoded, self.encoded_test)

    def ours(self, name, model):
        figures, self.last = self._measured(name, model, self.X, self.X_test), model
        if isinstance(model, GibbsClassifier):  # the expected error, free of the draws' noise
            wrong = model.predict_votes(self.X_test) != self.y_test[:, None]
            figures[f"{name} error"] = wrong.mean(axis=0) @ model.weights_
        return figures | {name: model.bound_}

    def recipe(self, name, models):
        """The hold-out recipe, on the split of the last of our classifiers."""
        held = self.last.holdout_indices_
        X, y = np.delete(self.encoded, held, axis=0), np.delete(self.y, held)
        if len(models) > 1:
            models = [max(models, key=lambda model: cross_val_score(model, X, y, cv=3).mean())]
        model = clone(models[0]).fit(X, y)
        errors = np.sum(model.predict(self.encoded[held]) != self.y[held])
        return {
            name: beta.ppf(0.95, errors + 1, len(held) - errors),
            f"{name} error": np.mean(model.predict(self.encoded_test) != self.y_test),
        }


def defaults(run):
    return run.ours("vote", PACBayesMajorityVote()) | run.ours("gibbs", GibbsClassifier())


def forest(run):
    figures = run.ours("trees", PACBayesMajorityVote("forest"))
    return figures | run.ours("forests", GibbsClassifier("forest"))


def boosting(run):
    return run.plain("boosting", HistGradientBoostingClassifier())


def methods(run):
    figures = {}
    for method in SELF_BOUNDING:
        figures |= run.ours(method, PACBayesMajorityVote("forest", method=method))
        figures |= run.ours(f"oob {method}", PACBayesMajorityVote(method=method, holdout="oob"))
    for method in GIBBS_METHODS:
        figures |= run.ours(f"gibbs {method}", GibbsClassifier("forest", method=method))
    return figures


def pool(run):
    models = ten_models(run.seed)
    figures = run.ours("pool", PACBayesMajorityVote(models))
    return figures | run.recipe("pool recipe", [model for _, model in models])


PARTS = {part.__name__: part for part in (defaults, forest, boosting, methods, pool)}


def measure(X, y, seed, parts):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # vacuous bounds, and baselines that do not converge
        run = Run(X, y, seed)
        plain = RandomForestClassifier(100, random_state=seed)
        figures = run.plain("forest", plain)
        for part in parts:
            figures |= part(run)
        run.ours("", PACBayesMajorityVote([DummyClassifier()]))  # the split is the seed's alone
        return figures | run.recipe("recipe", [plain])


def averaged(X, y, parts, jobs):
    runs = Parallel(jobs)(delayed(measure)(X, y, seed, parts) for seed in SEEDS)
    return {key: np.mean([run[key] for run in runs]) for key in runs[0]}


def research_figures():
    figures, path = defaultdict(dict), Path(__file__).with_name("majority-vote-bounds.csv")
    for row in csv.DictReader(path.read_text().splitlines()):
        own, bound = figures[row["dataset"]], float(row["bound"])
        if row["sampling"] == "bootstrap":
            own[f"research {row['method']}"] = bound
        for key in ("research best", f"research best {row['method']}"):
            own[key] = min(bound, own.get(key, 1.0))
    return figures


def verdict(figure, target):
    return f"  target {target:.2f}: {'met' if figure <= target else 'MISSED'}" if target else ""


def print_row(name, figures, columns):
    print(
        f"{name:16}"
        + "".join(f"{figures[c]:15.4f}" if c in figures else f"{'-':>15}" for c in columns),
        flush=True,
    )


def print_head(name, columns):
    print(f"\n{name:16}" + "".join(f"{column:>15}" for column in columns))


def collection(name, folder):
    """Each set's name, rows and labels."""
    if name == "unseen":
        return list(load_tables(folder and folder / "unseen"))
    if name == "tables":
        return list(load_tables(folder))
    if folder and not any(folder.glob("*.npz")):
        return []
    return [(each, X, y) for each, (X, y) in load_sets(folder).items()]


def report(kind, sets, parts, jobs):
    research, results = research_figures(), {}
    for name, X, y in sets:
        results[name] = research[name] | averaged(X, y, parts, jobs)
        if len(results) == 1:
            columns = [c for c in COLUMNS if c in results[name]]
            print_head(kind, columns)
        print_row(name, results[name], columns)
    print()
    for title, ours, theirs, target in RATIOS:
        ratios = [
            own[ours] / own[theirs]
            for name, own in results.items()
            if own.get(ours)
            and own.get(theirs)
            and not ("error" in ours and name in NO_ERROR_RATIO)
        ]
        if ratios:
            ratio = gmean(ratios)
            spread = f"{min(ratios):.2f} to {max(ratios):.2f} on {len(ratios)} sets"
            print(f"{title:52}{ratio:7.3f}  ({spread}){verdict(ratio, kind == 'sets' and target)}")


def report_occam(folder):
    """Occam's bound over the one that Gibbs would take otherwise, by the number of voters.

    A voter is some of a large forest's trees. The more it has, the more alike the voters are.
    """
    sizes, ratios = (5, 20, 50, 100, 200), defaultdict(list)
    for X, y in load_sets(folder).values():
        if len(y) > 5000:
            continue
        run = Run(X, np.unique(y, return_inverse=True)[1], seed=0)
        trees = RandomForestClassifier(600, random_state=0).fit(run.X, run.y).estimators_
        shares = np.array([tree.predict_proba(run.X_test) for tree in trees])
        rng = np.random.default_rng(0)
        for n_trees in (1, 20, 300):
            votes = [shares[rng.choice(600, n_trees)].sum(axis=0) for _ in range(max(sizes))]
            losses = 1.0 * (np.argmax(votes, axis=2) != run.y_test).T
            for lam, other in (("auto", "catoni"), (0.01, "kl")):
                ratios[f"{n_trees} trees, lam={lam}: / {other}"].append(
                    [
                        certify_losses(losses[:, :size], method="occam", lam=lam).bound
                        / certify_losses(losses[:, :size], method=other, lam=lam).bound
                        for size in sizes
                    ]
                )
    print(f"\n{'occam, by voters':32}" + "".join(f"{size:7}" for size in sizes))
    for title, rows in ratios.items():
        print(f"{title:32}" + "".join(f"{ratio:7.2f}" for ratio in gmean(rows)))


def fit_generated(n_rows):
    """The time of one fit, and the peak memory of this whole process in GB."""
    X, y = make_classification(n_rows, 20, n_informative=10, random_state=0)
    _, seconds = timed(PACBayesMajorityVote(random_state=0).fit, X, y)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def report_scale():
    with get_context("spawn").Pool(1, maxtasksperchild=1) as fresh:
        (small, _), (large, peak) = fresh.map(fit_generated, [20_000, 200_000], chunksize=1)
    print(f"default vote: fit on 20,000 and 200,000 generated rows: {small:.1f} and {large:.1f} s")
    print(f"{'their ratio':52}{large / small:7.3f}{verdict(large / small, 12)}")
    print(f"{'peak memory in GB':52}{peak:7.3f}{verdict(peak, 2)}")


def main():
    parts, kinds = [*PARTS, "occam", "scale"], ["unseen", "sets", "tables"]
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_argument(parser)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--on", nargs="+", choices=kinds, default=kinds)
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    if "scale" in args.parts:  # first, since a new process starts with its parent's peak memory
        report_scale()
    for kind in args.on:
        # The ten models take no gaps, and the research code's figures are for the sets.
        names = PARTS if kind == "sets" else ("defaults", "forest", "boosting")
        if chosen := [PARTS[name] for name in names if name in args.parts]:
            report(kind, collection(kind, args.data), chosen, args.jobs)
    if "occam" in args.parts:
        report_occam(args.data)


if __name__ == "__main__":
    main()
