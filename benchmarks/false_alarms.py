"""Count how often a check that voids the proof speaks up on clean rows.

    python benchmarks/false_alarms.py [records] [estimators] [sketch] [pipelines]
        [--runs 1] [--data DIR]

A false alarm costs the user the bound. ``records`` also counts the true leaks that it finds,
since a check that never speaks has no false alarms. The exit status is 1 if more than one clean
trial in a thousand raises an alarm.
"""

import argparse
import sys
import warnings
from collections import Counter, defaultdict
from itertools import product

import imblearn.pipeline
import numpy as np
import pandas as pd
from datasets import add_data_argument, load_sets, load_tables
from imblearn import FunctionSampler
from lightgbm import LGBMClassifier
from sklearn import ensemble
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.class_weight import compute_sample_weight
from xgboost import XGBClassifier

from sk_pacbayes import (
    CertifiedClassifier,
    CertifiedRegressor,
    PACBayesMajorityVote,
    bound_scorer,
    certify,
)
from sk_pacbayes._diagnostics import training_records

MOST_FALSE_ALARMS = 0.001
N_ROWS = 2000


def made_sets(rng):
    """Rows on which new ones look most like old ones: few columns, few values, no noise."""

    def noisy(signal):
        return (signal + rng.normal(size=N_ROWS) > np.median(signal)).astype(int)

    normal = rng.normal(size=(N_ROWS, 5))
    yield "continuous", normal, noisy(normal[:, 0])
    yield "one continuous column", normal[:, :1], noisy(normal[:, 0])
    yield "separate classes", *make_blobs(N_ROWS, 4, centers=8, cluster_std=0.1, random_state=0)
    bits = rng.integers(2, size=(N_ROWS, 7))
    yield "two bits", bits[:, :2], noisy(bits[:, 0])
    yield "parity of seven bits", bits, bits.sum(axis=1) % 2
    grades = rng.integers(5, size=(N_ROWS, 3))
    yield "three grades", grades, noisy(grades[:, 0])
    codes = rng.integers(60, size=(N_ROWS, 1))
    yield "one code", codes, rng.integers(2, size=60)[codes[:, 0]]
    counts = rng.poisson(0.15, size=(N_ROWS, 12))
    yield "mostly zeros", counts, noisy(counts.sum(axis=1))
    names = OneHotEncoder().fit_transform(rng.integers(10**5, size=(N_ROWS, 1)))
    yield "one-hot identifier", names, (rng.random(N_ROWS) < 0.3).astype(int)


def given_sets(folder):
    """The folder's sets, with text one-hot encoded as a user's pipeline would."""
    sets = load_sets(folder)
    if folder is not None and (folder / "stumps").is_dir():
        sets |= load_sets(folder / "stumps")
    for name, (X, y) in sets.items():
        yield name, X, y
    for name, table, y in load_tables(folder):
        yield name, OneHotEncoder().fit_transform(table.astype(str)), y


RECORD_KEEPERS = {
    "forest": ensemble.RandomForestClassifier(40),
    "shallow forest": ensemble.RandomForestClassifier(25, max_depth=2),
    "extra trees": ensemble.ExtraTreesClassifier(10),
    "tree": DecisionTreeClassifier(),
    "shallow tree": DecisionTreeClassifier(max_depth=3),
    "AdaBoost": ensemble.AdaBoostClassifier(n_estimators=25),
    "boosted stumps": ensemble.GradientBoostingClassifier(n_estimators=12, max_depth=1),
    "boosting": ensemble.GradientBoostingClassifier(n_estimators=5),
    "LightGBM": LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1),
    "XGBoost": XGBClassifier(n_estimators=1, n_jobs=1),
    "XGBoost, weighted": XGBClassifier(n_estimators=1, n_jobs=1),
    "neighbours": KNeighborsClassifier(),
    "SVC": SVC(),
    "selector": SelectKBest(k=1),
    "selector, chi2": SelectKBest(chi2, k=1),
}
# New rows for each training row. Counts match by luck near 1, and for a bootstrap near 0.63.
RATIOS = (0.25, 0.43, 0.6, 0.66, 0.9, 0.96, 1, 1.04, 1.1, 2)


def stratified(y, training, others, rng):
    """As many other rows of each class as train, as far as there are any."""
    others = rng.permutation(others)
    sizes = Counter(y[training].tolist())
    return np.concatenate([others[y[others] == label][:size] for label, size in sizes.items()])


def record_trials(X, y, n_training, rng):
    """For each model and kind of rows, whether the model looks trained on them."""
    order = rng.permutation(len(y))
    training, others = np.split(order, [n_training])
    classes, codes = np.unique(y[training], return_inverse=True)
    samples = [("clean", rng.permutation(others)[: int(r * n_training)]) for r in RATIOS]
    samples.append(("clean", stratified(y, training, others, rng)))
    samples.append(("own rows", rng.permutation(training)))
    samples.append(("80% of them", rng.permutation(training)[: int(0.8 * n_training)]))
    samples.append(("with 25% more", order[: int(1.25 * n_training)]))
    for name, template in RECORD_KEEPERS.items():
        if "chi2" in name and X.min() < 0:
            continue
        model = clone(template)
        if "random_state" in model.get_params():
            model.set_params(random_state=int(rng.integers(2**31)))
        weights = {}
        if "weighted" in name:
            weights["sample_weight"] = compute_sample_weight("balanced", codes)
        try:
            model.fit(X[training], codes if "XGBoost" in name else classes[codes], **weights)
        except ValueError:  # AdaBoost refuses a first stump that is no better than chance
            continue
        for kind, rows in samples:
            yield name, kind, training_records.matches(model, (), X[rows], y[rows])


def records_part(options):
    """``trained-on-rows``: fitted models, and rows that they never saw."""
    rng = np.random.default_rng(options.seed)
    outcomes = defaultdict(lambda: defaultdict(list))
    alarms = Counter()
    sets = [*made_sets(rng), *given_sets(options.data)]
    for (name, X, y), most, _ in product(sets, (100, 600), range(options.runs)):
        for model, kind, found in record_trials(X, y, min(most, len(y) // 3), rng):
            outcomes[model][kind].append(found)
            outcomes["all"][kind].append(found)
            if found and kind == "clean":
                alarms[f"{model} on {name}"] += 1
    outcomes["all"] = outcomes.pop("all")
    leaks = [kind for kind in outcomes["all"] if kind != "clean"]
    print(f"\n| model | false alarms | found: {' | '.join(leaks)} |")
    print("|---" * (len(leaks) + 2) + "|")
    for model, by_kind in outcomes.items():
        shares = " | ".join(f"{np.mean(by_kind[kind]):.0%}" for kind in leaks)
        print(f"| {model} | {sum(by_kind['clean'])} of {len(by_kind['clean']):,} | {shares} |")
    print("\nFalse alarms:", "; ".join(f"{case} ({n})" for case, n in alarms.items()) or "none")
    return np.mean(outcomes["all"]["clean"])


def estimator_trials(X, y, rng):
    """For each use, the caveats of one clean trial."""
    order = rng.permutation(len(y))[:N_ROWS]
    given, validation, new = np.split(order, [len(order) // 2, 6 * len(order) // 10])
    codes = np.unique(y, return_inverse=True)[1]
    seed = int(rng.integers(2**31))
    vote = PACBayesMajorityVote(n_voters=10, random_state=seed)
    wrapper = CertifiedClassifier(DecisionTreeClassifier(), random_state=seed)
    yield "vote", vote.fit(X[given], y[given]).certificate_
    yield "out of bag", clone(vote).set_params(holdout="oob").fit(X[given], y[given]).certificate_
    yield "wrapper", wrapper.fit(X[given], y[given]).certificate_
    pipe = make_pipeline(MaxAbsScaler(), clone(vote)).fit(X[given], y[given])
    yield "typed pipeline", pipe[-1].certificate_
    regressor = CertifiedRegressor(DecisionTreeRegressor(), random_state=seed)
    yield "regressor", regressor.fit(X[given], codes[given]).certificate_
    for model in (vote, wrapper, pipe):
        yield "certify, on new rows", certify(model, X[new], y[new])
    own = given[wrapper.holdout_indices_]
    yield "certify, on its own certifying rows", certify(wrapper, X[own], y[own])
    frozen = CertifiedClassifier(FrozenEstimator(vote))
    yield "frozen", frozen.fit(X[new], y[new]).certificate_
    stopping = CertifiedClassifier(TakesValidationRows(), random_state=seed)
    stopping.fit(X[given], y[given], eval_set=[(X[validation], y[validation])])
    yield "validation rows", stopping.certificate_


class TakesValidationRows(DummyClassifier):
    def fit(self, X, y, eval_set=None):
        return super().fit(X, y)


def estimators_part(options):
    """Every check that reads the rows, through ``fit`` and ``certify``."""
    rng = np.random.default_rng(options.seed)
    sets = [*made_sets(rng), *given_sets(options.data)]
    return count_lost_bounds(estimator_trials, sets, options.runs, rng)


class Clips(TransformerMixin, BaseEstimator):
    """A step as users write them, with a parameter that is open by default."""

    def __init__(self, quantile=None):
        self.quantile = quantile

    def fit(self, X, y):
        self.limits_ = np.quantile(X, self.quantile or 1, axis=0)
        return self

    def transform(self, X):
        return np.minimum(X, self.limits_)


def pipeline_trials(table, y, rng):
    """For each ordinary pipeline, the certificate of one clean trial."""
    rows = rng.permutation(len(y))[: N_ROWS // 2]
    table, y = table.iloc[rows], y[rows]

    def columns(encoder):
        return make_column_transformer(
            (
                make_pipeline(SimpleImputer(), StandardScaler()),
                table.select_dtypes("number").columns,
            ),
            remainder=make_pipeline(SimpleImputer(strategy="most_frequent"), encoder),
            sparse_threshold=0,
        )

    shared = columns(OneHotEncoder())
    ordinal = columns(OrdinalEncoder())
    tree = DecisionTreeClassifier(max_depth=4)
    clf = CertifiedClassifier(tree, random_state=int(rng.integers(2**31)))
    models = {
        "default one-hot encoder": make_pipeline(shared, clone(clf)),
        "the same encoder again, and a selector": make_pipeline(
            shared, SelectKBest(k=1), clone(clf)
        ),
        "default ordinal encoder": make_pipeline(ordinal, clone(clf)),
        "a union": make_pipeline(ordinal, make_union(PCA(1), MaxAbsScaler()), clone(clf)),
        "a step of one's own": make_pipeline(ordinal, Clips(0.99), clone(clf)),
        "a sampler": imblearn.pipeline.make_pipeline(FunctionSampler(validate=False), shared, clf),
        "a search": GridSearchCV(make_pipeline(ordinal, clf), [{}, {}], scoring=bound_scorer, cv=2),
        "inside a wrapper": clone(clf).set_params(estimator=make_pipeline(shared, tree)),
    }
    for use, model in models.items():
        model = getattr(model.fit(table, y), "best_estimator_", model)
        yield use, (model[-1] if hasattr(model, "steps") else model).certificate_


def pipelines_part(options):
    """The checks of callers and steps, on pipelines as people type them."""
    rng = np.random.default_rng(options.seed)
    sets = [(name, pd.DataFrame(X), y) for name, (X, y) in load_sets(options.data).items()]
    countries = pd.DataFrame({"country": (rng.zipf(1.5, 400) % 40).astype(str)})
    sets.append(("40 long-tailed categories", countries, rng.integers(2, size=400)))
    return count_lost_bounds(
        pipeline_trials, [*sets, *load_tables(options.data)], options.runs, rng
    )


def count_lost_bounds(trials_on, sets, runs, rng):
    trials, lost, alarms = Counter(), Counter(), Counter()
    for (name, X, y), _ in product(sets, range(runs)):
        for use, certificate in trials_on(X, y, rng):
            trials[use] += 1
            lost[use] += not certificate.proved
            for caveat in certificate.caveats:
                if caveat.voids or caveat.code in ("copied-rows", "check-failed"):
                    alarms[f"{caveat.code}: {use} on {name}"] += 1
    print("\n| use | lost its bound |\n|---|---|")
    for use, count in trials.items():
        print(f"| {use} | {lost[use]} of {count:,} |")
    print("\nCaveats:", "; ".join(f"{case} ({n})" for case, n in alarms.items()) or "none")
    return lost.total() / trials.total()


def sketch_part(options):
    """Our own model, certified on rows of which some trained it. It was fitted on 10,000."""
    rng = np.random.default_rng(options.seed)
    cases = [(50, 50), (100, 1000), (200, 1000), (700, 10_000), (0, 1000), (0, 10_000)]
    found = defaultdict(list)
    for _ in range(50 * options.runs):
        X, y = rng.normal(size=(20_000, 2)), rng.integers(2, size=20_000)
        model = CertifiedClassifier(DummyClassifier(), random_state=0).fit(X[:10_000], y[:10_000])
        old = np.setdiff1d(np.arange(10_000), model.holdout_indices_)
        for n_old, n_rows in cases:
            rows = np.r_[old[:n_old], 10_000 : 10_000 + n_rows - n_old]
            found[n_old, n_rows].append(not certify(model, X[rows], y[rows]).proved)
    print("\n| training rows among the rows | no bound |\n|---|---|")
    for (n_old, n_rows), outcomes in found.items():
        print(f"| {n_old:,} of {n_rows:,} | {sum(outcomes)} of {len(outcomes)} |")
    return np.mean(found[0, 1000] + found[0, 10_000])


# Each part prints its table, and returns the share of its clean trials that raised an alarm.
PARTS = {
    "records": records_part,
    "estimators": estimators_part,
    "sketch": sketch_part,
    "pipelines": pipelines_part,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    add_data_argument(parser)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}")
    with warnings.catch_warnings(action="ignore"):  # the models' own, on constant columns
        shares = [PARTS[name](options) for name in options.parts or PARTS]
    return int(max(shares) > MOST_FALSE_ALARMS)


if __name__ == "__main__":
    sys.exit(main())
