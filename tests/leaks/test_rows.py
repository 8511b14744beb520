"""Copies across the split, indexes in another order, and groups that go past ``fit``."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import config_context
from sklearn.dummy import DummyClassifier
from sklearn.feature_selection import RFECV
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from support.tools import both, cases, data, quiet, says, training_rows

from sk_pacbayes import PACBayesMajorityVote
from sk_pacbayes._base.split import Split
from sk_pacbayes._diagnostics.checks import input_caveats, model_caveats
from sk_pacbayes._diagnostics.copies import copied_rows
from sk_pacbayes._utils.rows import Rows

pytestmark = quiet

X, y = data(600, classes=2, flip_y=0.6)
TWICE = np.r_[:600, :550]
COPIED = "[copied-rows]"


def vote(model=None):
    return PACBayesMajorityVote([model or KNeighborsClassifier(1)], random_state=0)


@both
def test_copies_that_lower_the_bound_are_announced_with_both_figures(kind):
    clf = kind([KNeighborsClassifier(1)], random_state=0).fit(X[TWICE], y[TWICE])
    new = np.setdiff1d(
        clf.holdout_indices_, np.flatnonzero(np.isin(TWICE, TWICE[training_rows(clf, 1150)]))
    )
    errors = int(np.sum(clf.predict(X[TWICE[new]]) != y[TWICE[new]]))
    least = stats.binomtest(errors, new.size, alternative="greater").proportion_ci().low
    assert says(clf.certificate_, f"at least {least:.3g}, against a bound of {clf.bound_:.3g}")


def test_copies_in_different_groups_are_announced_and_in_one_group_not():
    assert says(vote().fit(X[TWICE], y[TWICE], groups=np.arange(1150) // 2).certificate_, COPIED)
    assert not says(vote().fit(X[TWICE], y[TWICE], groups=TWICE).certificate_, COPIED)


def test_copies_without_effect_are_not_announced():
    assert not says(vote(GaussianNB()).fit(X[TWICE], y[TWICE]).certificate_, COPIED)


def test_rows_of_a_few_discrete_columns_are_not_announced():
    """A model that memorises them is wrong on half of the rare rows that it has not met."""
    rng = np.random.default_rng(0)
    rows = rng.geometric(0.4, size=(3000, 3))
    clf = vote().fit(rows, rows.sum(axis=1) % 2)
    assert clf.bound_ < 0.2
    assert not says(clf.certificate_, COPIED)


@cases({"no copy": np.arange(600), "too few to matter": np.r_[:595, :5]})
def test_nothing_is_predicted_where_copies_cannot_matter(case):
    def is_wrong(rows):
        raise AssertionError

    split = Split(np.arange(300), np.r_[300:600])
    assert not copied_rows(Rows(X[case], y[case]), split, is_wrong, 0.3)


def test_copy_check_that_fails_says_so_and_quotes_no_row():
    def is_wrong(rows):
        raise KeyError("Jane Doe")

    rows = Rows(X[TWICE], y[TWICE])
    [caveat] = copied_rows(rows, Split(np.arange(300), np.r_[600:1150]), is_wrong, 0.1)
    assert "failed with KeyError" in caveat
    assert "Jane" not in caveat


@cases(
    {
        "images": X[:, :4].reshape(-1, 2, 2),
        "documents": [f"row {i}" for i in range(600)],
        "tokens": [["a"] * (i % 7) + [str(i)] for i in range(600)],
        "records": [{"a": i} for i in range(600)],
        "series": pd.Series(X[:, 0]),
        "dates": np.arange(600).astype("datetime64[D]"),
        "mixed frame": pd.DataFrame(
            {
                "day": pd.date_range("2024-01-01", periods=600, tz="UTC"),
                "count": pd.array([None, 1] * 300, "Int64"),
                "word": pd.array([None, "a"] * 300, "string"),
                "list": [[i] for i in range(600)],
            }
        ),
        "no columns": X[:, :0],
    }
)
def test_no_check_fails_on_rows_of_any_kind(case):
    assert not says(vote(DummyClassifier()).fit(case, y).certificate_, "[check-failed]")


FRAME = pd.DataFrame(X).sample(frac=1, random_state=0)


@pytest.mark.parametrize("name", ["y", "groups", "sample_weight"])
def test_index_in_another_order_is_announced(name):
    given = {"y": y, "groups": np.arange(600) // 3, "sample_weight": np.ones(600)}
    series = pd.Series(given[name])
    certificate = vote(GaussianNB()).fit(FRAME, **given | {name: series}).certificate_
    assert says(certificate, f"The index of {name} holds the same labels as that of X")
    aligned = given | {name: series.loc[FRAME.index]}
    assert not says(vote(GaussianNB()).fit(FRAME, **aligned).certificate_, "[index-order]")


PAIRS = pd.MultiIndex.from_product([["a", "b"], [1, 2]])


@cases(
    {
        "text": (list("abcd"), list("badc"), True),
        "repeated": ([1, 1, 2, 2], [1, 2, 1, 2], True),
        "levels": (PAIRS, PAIRS[::-1], True),
        "reset": ([7, 3, 9, 1], range(4), False),
        "other type": (pd.date_range("2024-01-01", periods=4), range(4), False),
        "other levels": (PAIRS, range(4), False),
        "missing": ([np.nan, 1, 2, 3], [np.nan, 1, 2, 3], False),
    }
)
def test_only_the_same_labels_in_another_order_count(case):
    first, second = (pd.Series(range(4), index) for index in case[:2])
    found = input_caveats(X=np.zeros((4, 1)), y=first, by=second, groups=None)
    assert [caveat.code for caveat in found] == ["index-order"] * case[2]


GROUPS = np.arange(600) // 6
SELECTOR = RFECV(DecisionTreeClassifier(), min_features_to_select=5, cv=GroupKFold(2))


def test_groups_that_go_to_an_inner_step_only_are_announced():
    clf = PACBayesMajorityVote(make_pipeline(SELECTOR, [GaussianNB()]), random_state=0)
    assert says(clf.fit(X, y, rfecv__groups=GROUPS).certificate_, "[inner-groups]")
    assert not says(clf.fit(X, y, groups=GROUPS).certificate_, "[inner-groups]")


def test_groups_that_are_routed_under_another_name_are_announced():
    with config_context(enable_metadata_routing=True):
        cv = GroupKFold(2).set_split_request(groups="patient")
    search, rows = GridSearchCV(GaussianNB(), {}, cv=cv), Rows(X, y, None, {"patient": GROUPS})
    [caveat] = model_caveats(search, rows, np.arange(100))
    assert caveat.code == "inner-groups"
