"""Habits that make a hold-out bound false, each beside its right way.

Every case is repeated on fresh rows from a known source, and the true error rate is measured on
many more. The script fails if a wrong way stops being wrong, or a right way stops holding.
"""

import sys
import warnings

import numpy as np
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from scipy import stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, StratifiedShuffleSplit, TunedThresholdClassifierCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from sk_pacbayes import (
    CertificateWarning,
    PACBayesMajorityVote,
    bound_scorer,
    certificate_of,
    certify,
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


def error(model, X, y):
    return np.mean(model.predict(X) != y)


def selection(rng):
    (X, y), new = draw(rng, 200, 2000, shift=0), draw(rng, 1000, 2000, shift=0)
    wrong = make_pipeline(SelectKBest(k=50), vote([GaussianNB()], rng)).fit(X, y)
    right = vote(make_pipeline(SelectKBest(k=50), [GaussianNB()]), rng).fit(X, y)
    return (wrong[-1].bound_, error(wrong, *new)), (right.bound_, error(right, *new))


def training_rows(rng):
    (X, y), apart, new = (draw(rng, n, shift=2) for n in (400, 400, NEW_ROWS))
    forest = RandomForestClassifier(15, random_state=0).fit(X, y)
    truth = error(forest, *new)
    return (certify(forest, X, y).bound, truth), (certify(forest, *apart).bound, truth)


def threshold(rng):
    old, (X, y), apart, new = (draw(rng, n) for n in (100, 60, 60, NEW_ROWS))
    model = FrozenEstimator(GaussianNB().fit(*old))
    tuned = TunedThresholdClassifierCV(model, scoring="accuracy", cv="prefit", refit=False)
    truth = error(tuned.set_params(thresholds=20).fit(X, y), *new)
    return (certify(tuned, X, y).bound, truth), (certify(tuned, *apart).bound, truth)


def rare_class(rng):
    (X, y), (X_new, y_new) = (draw(rng, n, shift=2, share=0.1) for n in (2000, NEW_ROWS))
    clf = vote([GaussianNB()], rng).fit(X, y)
    truth = error(clf, X_new[y_new == 1], 1)
    return (clf.bound_, truth), (clf.certificate_.class_bounds[1], truth)


def search(rng):
    (X, y), new = draw(rng, 200, shift=0), draw(rng, NEW_ROWS, shift=0)
    everything = [(np.arange(200), np.arange(200))]
    grid = {"random_state": range(40)}
    best = GridSearchCV(vote([GaussianNB()], rng), grid, scoring=bound_scorer, cv=everything)
    truth = error(best.fit(X, y), *new)
    return (best.best_estimator_.bound_, truth), (certificate_of(best).bound, truth)


def groups(rng):
    (patients, labels), new = draw(rng, 100), draw(rng, NEW_ROWS)
    patient = np.repeat(np.arange(100), 8)
    X, y = patients[patient] + rng.normal(0, 0.05, (800, 5)), labels[patient]
    new = new[0] + rng.normal(0, 0.05, new[0].shape), new[1]
    wrong = vote([KNeighborsClassifier(1)], rng).fit(X, y)
    right = vote([KNeighborsClassifier(1)], rng).fit(X, y, groups=patient)
    return (wrong.bound_, error(wrong, *new)), (right.bound_, error(right, *new))


def oversampling(rng):
    (X, y), new = (draw(rng, n, share=0.15) for n in (800, NEW_ROWS))
    sampler, model = RandomOverSampler(random_state=0), [KNeighborsClassifier(1)]
    wrong = vote(model, rng).fit(*sampler.fit_resample(X, y))
    right = vote(make_sampling_pipeline(sampler, model), rng).fit(X, y)
    return (wrong.bound_, error(wrong, *new)), (right.bound_, error(right, *new))


def stratifying(rng):
    """The rows are drawn half from each class, while new rows mostly belong to the harder one."""

    def skewed(n, share):
        X, y = draw(rng, n, columns=1, shift=0, share=share)
        return X * np.where(y, 3, 1)[:, None], y

    new = skewed(NEW_ROWS, 0.9)
    splitter = StratifiedShuffleSplit(test_size=0.3, random_state=0)
    wrong = vote([GaussianNB()], rng, holdout=splitter).fit(*skewed(3000, 0.5))
    right = vote([GaussianNB()], rng).fit(*skewed(3000, 0.9))
    return (wrong.bound_, error(wrong, *new)), (right.bound_, error(right, *new))


# Each with its number of runs. A threshold is one number, so its harm is small and takes more.
HABITS = {
    "features selected before the split": (selection, RUNS),
    "a forest certified on its training rows": (training_rows, RUNS),
    "a threshold tuned on the certifying rows": (threshold, 8 * RUNS),
    "the overall bound read for a rare class": (rare_class, RUNS),
    "the best of 40 seeds": (search, RUNS),
    "groups ignored": (groups, RUNS),
    "oversampling before the split": (oversampling, RUNS),
    "rows stratified to equal classes": (stratifying, RUNS),
}


def main():
    warnings.simplefilter("ignore", CertificateWarning)
    print("| habit | wrong way: bound | truth | false in | right way: bound | truth | false in |")
    print("|---" * 7 + "|")
    faults = []
    for name, (habit, runs) in HABITS.items():
        results = np.array([habit(np.random.default_rng(run)) for run in range(runs)])
        cells = [name]
        for way, (bounds, truths) in [("wrong", results[:, 0].T), ("right", results[:, 1].T)]:
            false = int(np.sum(bounds < truths))
            cells += [f"{bounds.mean():.3f}", f"{truths.mean():.3f}", f"{false} of {runs}"]
            too_often = stats.binomtest(false, runs, DELTA, "greater").pvalue < 0.01
            if too_often != (way == "wrong"):
                faults.append(f"{name}: the {way} way was false in {false} of {runs} runs")
        print("| " + " | ".join(cells) + " |", flush=True)
    return "\n".join(faults) or None


if __name__ == "__main__":
    sys.exit(main())
