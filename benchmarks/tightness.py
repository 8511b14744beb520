"""How tight the bounds are, and how accurate the classifiers, beside what users would do instead.

For seeds 0, 1 and 2, a random fifth of the rows is kept for testing and `fit` gets the rest. Each
figure is averaged over the seeds; a ratio is the geometric mean of the ratios on the sets.

The plain forest is RandomForestClassifier(100) on all rows that `fit` gets. The hold-out recipe is
that forest on our training rows with a Clopper-Pearson bound on our certifying rows; for a list of
models, it is the one that 3-fold cross-validation on the training rows picks. The research code's
figures are read from majority-vote-bounds.csv in the data folder, if it is there.
"""

import argparse
import csv
import warnings
from collections import defaultdict

import numpy as np
from datasets import add_data_argument, load_sets
from joblib import Parallel, delayed
from scipy.stats import beta, gmean
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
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

from sk_pacbayes import GibbsClassifier, PACBayesMajorityVote

SEEDS = (0, 1, 2)
SELF_BOUNDING = ("first-order", "tandem", "chebyshev", "c-bound")
GIBBS_METHODS = ("kl", "mcallester", "hoeffding", "occam", "localized")
# It has about three test errors, so a ratio of them is noise.
NO_ERROR_RATIO = {"shuttle"}

# What is measured: its name, the two figures of the ratio, and the target.
RATIOS = [
    ("default vote: bound / hold-out recipe", "vote", "recipe", 1.02),
    ("default vote: bound / research code's best", "vote", "research best", 0.30),
    ("default vote: test error / plain forest", "vote error", "forest error", 1.10),
    ("ten models: bound / recipe", "pool", "pool recipe", 0.97),
    ("ten models: test error / recipe's model", "pool error", "pool recipe error", None),
    ("c-bound: bound / research code's C-bound", "c-bound", "research best c-bound", 0.85),
    ("default Gibbs: bound / recipe", "gibbs", "recipe", 1.35),
    ("default Gibbs: test risk / plain forest", "gibbs error", "forest error", 1.22),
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
    "vote",
    "recipe",
    "research best",
    "vote error",
    "forest error",
    "pool",
    "pool recipe",
    "gibbs",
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


class Run:
    """One set under one seed."""

    def __init__(self, X, y, seed):
        order = np.random.default_rng(seed).permutation(len(y))
        test, given = order[: len(y) // 5], order[len(y) // 5 :]
        self.X, self.y, self.X_test, self.y_test = X[given], y[given], X[test], y[test]
        self.seed = seed

    def error(self, model):
        return np.mean(model.predict(self.X_test) != self.y_test)

    def ours(self, name, model):
        self.last = model.set_params(random_state=self.seed).fit(self.X, self.y)
        if isinstance(model, GibbsClassifier):  # the expected error, free of the draws' noise
            error = (
                np.mean(model.predict_votes(self.X_test) != self.y_test[:, None], axis=0)
                @ model.weights_
            )
        else:
            error = self.error(model)
        return {name: model.bound_, f"{name} error": error}

    def recipe(self, name, models):
        """The hold-out recipe, on the split of the last of our classifiers."""
        held = self.last.holdout_indices_
        X, y = np.delete(self.X, held, axis=0), np.delete(self.y, held)
        if len(models) > 1:
            models = [max(models, key=lambda model: cross_val_score(model, X, y, cv=3).mean())]
        model = clone(models[0]).fit(X, y)
        errors = np.sum(model.predict(self.X[held]) != self.y[held])
        return {
            name: beta.ppf(0.95, errors + 1, len(held) - errors),
            f"{name} error": self.error(model),
        }


def defaults(run):
    forest = RandomForestClassifier(100, random_state=run.seed)
    figures = run.ours("vote", PACBayesMajorityVote()) | run.recipe("recipe", [forest])
    figures |= run.ours("gibbs", GibbsClassifier())
    return figures | {"forest error": run.error(forest.fit(run.X, run.y))}


def methods(run):
    figures = {}
    for method in SELF_BOUNDING:
        figures |= run.ours(method, PACBayesMajorityVote(method=method))
        figures |= run.ours(f"oob {method}", PACBayesMajorityVote(method=method, holdout="oob"))
    for method in GIBBS_METHODS:
        figures |= run.ours(f"gibbs {method}", GibbsClassifier(method=method))
    return figures


def pool(run):
    models = ten_models(run.seed)
    figures = run.ours("pool", PACBayesMajorityVote(models))
    return figures | run.recipe("pool recipe", [model for _, model in models])


PARTS = {"defaults": defaults, "methods": methods, "pool": pool}


def measure(X, y, seed, parts):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # vacuous bounds, and baselines that do not converge
        run = Run(X, y, seed)
        return {key: value for part in parts for key, value in PARTS[part](run).items()}


def research_figures(folder):
    figures = defaultdict(dict)
    if folder is not None and (path := folder / "majority-vote-bounds.csv").exists():
        for row in csv.DictReader(path.read_text().splitlines()):
            own, bound = figures[row["dataset"]], float(row["bound"])
            if row["sampling"] == "bootstrap":
                own[f"research {row['method']}"] = bound
            for key in ("research best", f"research best {row['method']}"):
                own[key] = min(bound, own.get(key, 1.0))
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_argument(parser)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    research, results = research_figures(args.data), {}
    print(f"{'set':12}" + "".join(f"{column:>15}" for column in COLUMNS))
    for name, (X, y) in load_sets(args.data).items():
        runs = Parallel(args.jobs)(delayed(measure)(X, y, seed, args.parts) for seed in SEEDS)
        own = results[name] = research[name] | {
            k: np.mean([run[k] for run in runs]) for k in runs[0]
        }
        cells = (f"{own[column]:15.4f}" if column in own else f"{'-':>15}" for column in COLUMNS)
        print(f"{name:12}" + "".join(cells), flush=True)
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
            verdict = (
                f"  target {target:.2f}: {'met' if ratio <= target else 'MISSED'}" if target else ""
            )
            print(f"{title:52}{ratio:7.3f}  ({len(ratios)} sets){verdict}")


if __name__ == "__main__":
    main()
