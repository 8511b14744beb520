"""A step that learns into a parameter would hand the certifying rows on to its clone."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from support.tools import cases

from sk_pacbayes import CertifiedClassifier

# The labels are coin flips, so every model errs on half of new rows.
X = np.random.default_rng(0).normal(size=(150, 1500))
y = np.random.default_rng(1).integers(2, size=150)


def best_columns(X, y):
    return SelectKBest(k=40).fit(X, y).get_support(indices=True).tolist()


def certificate_behind(*steps):
    clf = CertifiedClassifier(GaussianNB(), random_state=0)
    return make_pipeline(*steps, clf).fit(X, y)[-1]._certificate


class Picks(TransformerMixin, BaseEstimator):
    def __init__(self, columns=None):
        self.columns = columns

    def fit(self, X, y):
        self.width_ = len(self.columns)
        return self

    def transform(self, X):
        return X[:, self.columns]


class Fills(Picks):
    def fit(self, X, y):
        if self.columns in (None, "auto"):
            self.columns = best_columns(X, y)
        return self


class FillsAuto(Fills):
    def __init__(self, columns="auto"):
        self.columns = columns


class DecidesEarly(Picks):
    def __init__(self, columns=None):
        self.columns, self.is_open = columns, columns is None

    def fit(self, X, y):
        if self.is_open:
            self.columns = best_columns(X, y)
        return self


class NeedsAnother(Fills):
    def __init__(self, columns=None, factor=None):
        self.columns, self.factor = columns, factor

    def fit(self, X, y):
        return super().fit(self.factor * X, y)


class Adds(Picks):
    def fit(self, X, y):
        self.columns += [j for j in best_columns(X, y) if j not in self.columns]
        return self


class Narrows(Picks):
    def fit(self, X, y):
        self.columns = [self.columns[j] for j in best_columns(X[:, list(self.columns)], y)]
        return self


class FillsAll(Fills):
    def __init__(self, columns="all"):
        self.columns = columns

    def fit(self, X, y):
        self.columns = best_columns(X, y) if self.columns == "all" else self.columns
        return self


class Insists(Picks):
    def fit(self, X, y):
        if self.columns is None:
            raise ValueError("Name the columns.")
        return self


class FillsFromManyRows(Fills):
    def fit(self, X, y):
        if self.columns is None and len(X) < 150:
            raise TypeError("Too few rows.")
        return super().fit(X, y)


class Holds(TransformerMixin, BaseEstimator):
    def __init__(self, inner):
        self.inner = inner

    def fit(self, X, y):
        self.inner.fit(X, y)
        return self

    def transform(self, X):
        return self.inner.transform(X)


class Bare:
    __init__, fit, transform = Fills.__init__, Fills.fit, Fills.transform


class FillsWithAll(Picks):
    def fit(self, X, y):
        if self.columns is None:
            self.columns = list(range(X.shape[1]))
        return self


@cases(
    {
        "None": lambda: Fills(),
        "auto": lambda: FillsAuto(),
        "decided in __init__": lambda: DecidesEarly(),
        "beside one that is needed": lambda: NeedsAnother(factor=2),
        "a word": lambda: FillsAll(),
        "narrows": lambda: Narrows(range(1500)),
        "adds": lambda: Adds([]),
        "in a pipeline": lambda: make_pipeline(StandardScaler(), Fills()),
        "in a union": lambda: make_union(Fills()),
        "in another step": lambda: Holds(Fills()),
        "without get_params": lambda: Bare(),
    }
)
def test_there_is_no_bound(case):
    certificate = certificate_behind(case())
    assert certificate.bound == 1
    assert "fills in its parameters" in certificate.voiding[0]


@cases(
    {
        "given by the user": lambda: Picks([1, 2]),
        "refused if it is open": lambda: Insists([1, 2]),
        "filled alike from any rows": lambda: FillsWithAll(),
        "behind another step": lambda: make_pipeline(SelectKBest(k=40), FillsWithAll()),
        "in a container that clones": lambda: make_column_transformer((Fills(), slice(0, 999))),
        "around a library's step": lambda: Holds(SelectKBest(lambda X, y: y @ X, k=40)),
        "with a generator": lambda: Holds(Drawing(np.random.RandomState(0))),
    }
)
def test_a_step_whose_clone_is_fresh_keeps_a_true_bound(case):
    assert 0.5 < certificate_behind(case()).bound < 1


def test_a_trial_that_fails_on_the_training_rows_alone_clears_nothing():
    assert certificate_behind(FillsFromManyRows()).bound == 1


class Drawing(TransformerMixin, BaseEstimator):
    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y):
        self.columns_ = (self.random_state or np.random.default_rng()).choice(X.shape[1], 5)
        return self

    def transform(self, X):
        return X[:, self.columns_]


@pytest.mark.parametrize("step", [Fills, FillsAuto])
def test_the_wrapper_is_the_remedy(step):
    clf = CertifiedClassifier(make_pipeline(step(), GaussianNB()), random_state=0).fit(X, y)
    assert 0.5 < clf._certificate.bound < 1
