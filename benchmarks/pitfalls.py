"""Habits that make a hold-out bound false, each beside its right way.

Every case is repeated on fresh rows from a known source, and the true error rate is measured on
many more. The script fails if a habit that the library can see gives false bounds, if one that it
cannot see stops giving them, or if a right way stops holding or loses its bound.
"""

import sys
import warnings
from functools import partial
from typing import NamedTuple

import numpy as np
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from scipy import stats
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    StratifiedShuffleSplit,
    TunedThresholdClassifierCV,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from sk_pacbayes import (
    Audit,
    CertificateWarning,
    CertifiedClassifier,
    PACBayesMajorityVote,
    bound_scorer,
    certify,
    certify_predictions,
)

RUNS, DELTA, NEW_ROWS = 20, 0.05, 4000


def draw(rng, n, columns=5, shift=1.0, share=0.5):
    """Two Gaussian classes, ``shift`` apart in the first column."""
    y = (rng.random(n) < share).astype(int)
    X = rng.standard_normal((n, columns), dtype=np.float32)
    X[:, 0] += shift * y
    return X, y


def vote(estimator, rng, **options):
    return PACBayesMajorityVote(estimator, random_state=int(rng.integers(2**31)), **options)


def wrapped(estimator, rng):
    return CertifiedClassifier(estimator, random_state=int(rng.integers(2**31)))


def error(model, X, y):
    return np.mean(model.predict(X) != y)


def judged(clf, new):
    return clf.bound_, error(clf, *new)


# Each habit yields a bound and the true error rate, first as typed and then for its right way.


def selection(rng):
    """On noise, a search over how many features to select before the classifier."""
    (X, y), new = draw(rng, 200, 2000, shift=0), draw(rng, 1000, 2000, shift=0)
    pipeline = make_pipeline(SelectKBest(), vote([GaussianNB()], rng))
    search = GridSearchCV(pipeline, {"selectkbest__k": range(20, 120, 10)}, cv=2)
    yield search.fit(X, y).best_estimator_[-1].bound_, error(search, *new)
    yield judged(wrapped(search, rng).fit(X, y), new)


def seeds(rng):
    """On noise, by hand and by a search. The search's one fold is all rows, as the hand's is."""
    (X, y), new = draw(rng, 200, shift=0), draw(rng, NEW_ROWS, shift=0)
    tries = (PACBayesMajorityVote([GaussianNB()], random_state=s).fit(X, y) for s in range(40))
    yield judged(min(tries, key=lambda clf: clf.bound_), new)
    grid, everything = {"random_state": range(40)}, [(np.arange(200), np.arange(200))]
    search = GridSearchCV(vote([GaussianNB()], rng), grid, scoring=bound_scorer, cv=everything)
    yield judged(search.fit(X, y).best_estimator_, new)


def training_rows(rng):
    (X, y), apart, new = (draw(rng, n, shift=2) for n in (400, 400, NEW_ROWS))
    forest = RandomForestClassifier(15, random_state=0).fit(X, y)
    truth = error(forest, *new)
    yield certify(forest, X, y).bound, truth
    yield certify(forest, *apart).bound, truth


def threshold(rng):
    old, (X, y), apart, new = (draw(rng, n) for n in (100, 60, 60, NEW_ROWS))
    model = FrozenEstimator(GaussianNB().fit(*old))
    tuned = TunedThresholdClassifierCV(model, scoring="accuracy", cv="prefit", refit=False)
    truth = error(tuned.set_params(thresholds=20).fit(X, y), *new)
    yield certify(tuned, X, y).bound, truth
    yield certify(tuned, *apart).bound, truth


def rare_class(rng):
    (X, y), (X_new, y_new) = (draw(rng, n, shift=2, share=0.1) for n in (2000, NEW_ROWS))
    clf = vote([GaussianNB()], rng).fit(X, y)
    truth = error(clf, X_new[y_new == 1], 1)
    yield clf.bound_, truth
    yield clf.certificate_.class_bounds[1], truth


def groups(rng):
    (patients, labels), new = draw(rng, 100), draw(rng, NEW_ROWS)
    patient = np.repeat(np.arange(100), 8)
    X, y = patients[patient] + rng.normal(0, 0.05, (800, 5)), labels[patient]
    new = new[0] + rng.normal(0, 0.05, new[0].shape), new[1]
    clf = vote([KNeighborsClassifier(1)], rng)
    yield judged(clf.fit(X, y), new)
    yield judged(clf.fit(X, y, groups=patient), new)


def entered_twice(rng, n_copies=700):
    (X, y), new, entry = draw(rng, 800), draw(rng, NEW_ROWS), np.r_[:800, :n_copies]
    clf = vote([KNeighborsClassifier(1)], rng)
    yield judged(clf.fit(X[entry], y[entry]), new)
    yield judged(clf.fit(X, y), new)


def oversampling(rng):
    (X, y), new = (draw(rng, n, share=0.15) for n in (800, NEW_ROWS))
    sampler, model = RandomOverSampler(random_state=0), KNeighborsClassifier(1)
    yield judged(wrapped(model, rng).fit(*sampler.fit_resample(X, y)), new)
    yield judged(wrapped(make_sampling_pipeline(sampler, model), rng).fit(X, y), new)


def mild_oversampling(rng):
    """The figure is the share of the rare class that is missed."""
    (X, y), (X_new, y_new) = (draw(rng, n, share=0.15) for n in (3000, NEW_ROWS))
    more = rng.choice(np.flatnonzero(y), int(0.8 * y.sum()))
    clf = wrapped(KNeighborsClassifier(1), rng)
    for rows in (np.r_[:3000, more], np.arange(3000)):
        clf.fit(X[rows], y[rows])
        yield clf.certificate_.class_bounds[1], error(clf, X_new[y_new == 1], 1)


def last_months_rows(rng):
    """A wrapped boosting model keeps no record of its rows but our own."""
    (X, y), apart, new = (draw(rng, n) for n in (600, 300, NEW_ROWS))
    clf = wrapped(HistGradientBoostingClassifier(max_iter=20, min_samples_leaf=2), rng).fit(X, y)
    mixed = np.r_[X[:200], apart[0][:100]], np.r_[y[:200], apart[1][:100]]
    yield certify(clf, *mixed).bound, error(clf, *new)
    yield certify(clf, *apart).bound, error(clf, *new)


def groups_of_a_search(rng):
    (patients, labels), new = draw(rng, 100), draw(rng, NEW_ROWS)
    patient = np.repeat(np.arange(100), 8)
    X, y = patients[patient] + rng.normal(0, 0.05, (800, 5)), labels[patient]
    search = GridSearchCV(vote([KNeighborsClassifier(1)], rng), {}, cv=GroupKFold(2))
    yield judged(search.fit(X, y, groups=patient).best_estimator_, new)
    yield judged(wrapped(search, rng).fit(X, y, groups=patient), new)


def stratifying(rng):
    """The rows are drawn half from each class, while new rows mostly belong to the harder one."""

    def skewed(n, share):
        X, y = draw(rng, n, columns=2, shift=0, share=share)
        return X * np.where(y, 3, 1)[:, None], y

    new = skewed(NEW_ROWS, 0.9)
    splitter = StratifiedShuffleSplit(test_size=0.3, random_state=0)
    yield judged(vote([GaussianNB()], rng, holdout=splitter).fit(*skewed(3000, 0.5)), new)
    yield judged(vote([GaussianNB()], rng).fit(*skewed(3000, 0.9)), new)


def picked_by_score(rng):
    """500 labels for a class of 4%, half of them on flagged rows. The figure is 1 - recall."""
    X, y = draw(rng, 50_000, columns=1, shift=2, share=0.04)
    said = (X[:, 0] > 2.2).astype(int)
    truth = np.mean(said[y == 1] == 0)
    picked = np.concatenate([rng.choice(np.flatnonzero(said == k), 250) for k in (0, 1)])
    audit = Audit(said, 500, random_state=int(rng.integers(2**31)))
    for found in (certify_predictions(y[picked], said[picked]), audit.certify(y[audit.rows])):
        yield found.class_bounds[1], truth


class Habit(NamedTuple):
    name: str
    ways: object
    is_seen: bool
    runs: int = RUNS


HABITS = [
    Habit("features selected before the split, 10 candidates", selection, True),
    Habit("the best of 40 seeds, picked by hand", seeds, False),
    Habit("a forest certified on its training rows", training_rows, True),
    # A threshold is one number, so its harm is small and takes more runs to show.
    Habit("a threshold tuned on the certifying rows", threshold, False, 8 * RUNS),
    Habit("the overall bound read for a rare class", rare_class, False),
    Habit("groups ignored", groups, False),
    Habit("most rows entered twice", entered_twice, True, 10 * RUNS),
    Habit("15% of the rows entered twice", partial(entered_twice, n_copies=120), True, 10 * RUNS),
    Habit("oversampling before the split", oversampling, True),
    Habit("a rare class with 80% more copies", mild_oversampling, True),
    Habit("our own model, certified on rows that partly trained it", last_months_rows, True),
    Habit("groups given to a search alone", groups_of_a_search, True),
    Habit("rows stratified to equal classes", stratifying, True),
    Habit("labels picked by score, for the recall", picked_by_score, False, 5 * RUNS),
]


def main():
    print(
        "| habit | as typed: bound | truth | false in | no bound in "
        "| right way: bound | truth | false in |"
    )
    print("|---" * 8 + "|")
    faults = []
    warnings.simplefilter("ignore", CertificateWarning)  # as a user who reads none of them
    for name, habit, is_seen, runs in HABITS:
        results = np.array([list(habit(np.random.default_rng(run))) for run in range(runs)])
        cells = [name]
        for place, way in enumerate(("typed", "right")):
            bounds, truths = results[:, place].T
            false = int(np.sum(bounds < truths))
            missing = int(np.sum(bounds == 1))
            cells += [f"{bounds.mean():.3f}", f"{truths.mean():.3f}", f"{false} of {runs}"]
            if way == "typed":
                cells.append(f"{missing} of {runs}")
            elif missing:
                faults.append(f"{name}: the right way lost its bound in {missing} of {runs} runs")
            is_often_false = stats.binomtest(false, runs, DELTA, "greater").pvalue < 0.01
            if is_often_false != (way == "typed" and not is_seen):
                faults.append(f"{name}: the {way} way was false in {false} of {runs} runs")
        print("| " + " | ".join(cells) + " |", flush=True)
    return "\n".join(faults) or None


if __name__ == "__main__":
    sys.exit(main())
