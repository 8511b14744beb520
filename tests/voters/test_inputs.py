"""What a voter or a step writes to its input reaches neither the caller nor anyone else."""

from copy import deepcopy

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.ensemble import StackingClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from support.tools import both, cases, data, forest, quiet

from sk_pacbayes import PACBayesMajorityVote
from sk_pacbayes._utils.model_types import learns_nothing

pytestmark = quiet

X, y = data()
RECORDS = [dict(zip("abcde", row, strict=True)) for row in X.tolist()]


def shift(rows):
    if sparse.issparse(rows):
        rows.data += 3
    elif isinstance(rows, pl.DataFrame):
        rows.replace_column(0, rows["a"] + 3)
    elif isinstance(rows, pd.DataFrame) and "a" in rows:
        rows["a"] += 3
    elif np.asarray(rows).dtype == object:
        records = np.asarray(rows).ravel()
        for record in records:
            record["a"] += 3
        return DictVectorizer(sparse=False).fit_transform(records)
    else:
        rows += 3
    return rows


def shift_a_copy(rows):
    if not sparse.issparse(rows) and np.asarray(rows).dtype == object:
        return shift(np.array([dict(record) for record in np.asarray(rows).ravel()]))
    return shift(deepcopy(rows))


def cells(rows):
    return (rows.toarray() if sparse.issparse(rows) else np.asarray(rows)).tolist()


def writer(function):
    return make_pipeline(FunctionTransformer(function), LogisticRegression())


@both
@pytest.mark.parametrize(
    "place",
    [
        lambda f: {"estimator": [writer(f), writer(f)]},
        lambda f: {"estimator": writer(f), "n_voters": 2},
    ],
    ids=["voter", "step"],
)
@cases(
    {
        "array": X,
        "sparse": sparse.csr_matrix(X),
        "pandas": pd.DataFrame(RECORDS),
        "polars": pl.DataFrame(RECORDS),
        "records": RECORDS,
        "records in a series": pd.Series(RECORDS),
        "records in a frame": pd.DataFrame({"record": RECORDS}),
    }
)
def test_writing_in_place_is_the_same_as_writing_to_a_copy(kind, place, case):
    before = deepcopy(cells(case))
    writes, copies = (kind(random_state=0, **place(f)).fit(case, y) for f in (shift, shift_a_copy))
    assert writes.bound_ == copies.bound_
    np.testing.assert_array_equal(writes.predict_proba(case), copies.predict_proba(case))
    np.testing.assert_array_equal(writes.predict(case), copies.predict(case))
    assert cells(case) == before


def test_a_frozen_writer_leaves_the_rows_to_the_next_voter():
    tree = DecisionTreeClassifier(random_state=0).fit(*data(seed=1))
    voters = [FrozenEstimator(writer(shift).fit(*data(seed=1))), FrozenEstimator(tree)]
    rows = X.copy()
    votes = PACBayesMajorityVote(voters, random_state=0).fit(rows, y).predict_votes(rows)
    np.testing.assert_array_equal(votes[:, 1], tree.predict(X))
    np.testing.assert_array_equal(rows, X)


class Scribbler(LogisticRegression):
    def fit(self, X, y, sample_weight=None):
        super().fit(X, y, sample_weight)
        X[:], y[:], sample_weight[:] = 0, 0, 0
        return self


def test_labels_and_weights_are_protected_too():
    after, alone = (
        PACBayesMajorityVote([first, forest()], random_state=0).fit(X, y, np.ones(150))
        for first in (Scribbler(), LogisticRegression())
    )
    np.testing.assert_array_equal(after.predict_proba(X), alone.predict_proba(X))


def test_parts_of_one_voter_do_not_overwrite_each_others_rows():
    def fitted(copy):
        scaled = make_pipeline(StandardScaler(copy=copy), LogisticRegression())
        stack = StackingClassifier([("scaled", scaled), ("trees", forest())], cv=2)
        return PACBayesMajorityVote([stack], random_state=0).fit(X + 5, y).predict_proba(X + 5)

    np.testing.assert_array_equal(fitted(False), fitted(True))


class Learns(FunctionTransformer):
    def fit(self, X, y=None):
        self._mean = X.mean(axis=0)
        return self

    def __sklearn_tags__(self):
        return super().__sklearn_tags__()


class Stateless(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


def test_only_a_step_that_learns_nothing_counts_as_stateless():
    assert not learns_nothing(Learns())
    assert not learns_nothing(type("Child", (Learns,), {})())
    assert learns_nothing(Stateless().fit(X))
    assert learns_nothing(type("Child", (Normalizer,), {})().fit(X))
