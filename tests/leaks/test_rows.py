"""Rows of any kind, indexes in another order, and groups that go past ``fit``."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import config_context
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from support.tools import cases, data, quiet, says

from sk_pacbayes import PACBayesMajorityVote
from sk_pacbayes._diagnostics.argument_checks import index_caveats
from sk_pacbayes._diagnostics.unused_groups import inner_groups
from sk_pacbayes._utils.rows import Rows

pytestmark = quiet

X, y = data(600, classes=2, flip_y=0.6)


def vote(model=None):
    return PACBayesMajorityVote([model or KNeighborsClassifier(1)], random_state=0)


class Tensor:
    """Like PyTorch's, it is neither a number nor true or false."""

    def __float__(self, other=None):
        raise RuntimeError

    __ne__ = __float__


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
        "durations": np.arange(600).astype("timedelta64[D]"),
        "huge whole numbers": pd.DataFrame(
            {"bits": pd.Series([2**2000 + i for i in range(600)], dtype=object)}
        ),
        "long identifiers": pl.DataFrame({"id": pl.Series(range(600), dtype=pl.Int128)}),
        "tensors": np.array([Tensor() for _ in range(600)]),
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
    found = index_caveats(X=np.zeros((4, 1)), y=first, by=second, groups=None)
    assert [caveat.code for caveat in found] == ["index-order"] * case[2]


GROUPS = np.arange(600) // 6


def test_groups_that_are_routed_under_another_name_are_announced():
    with config_context(enable_metadata_routing=True):
        cv = GroupKFold(2).set_split_request(groups="patient")
    search, rows = GridSearchCV(GaussianNB(), {}, cv=cv), Rows(X, y, None, {"patient": GROUPS})
    [caveat] = inner_groups(search, rows)
    assert caveat.code == "inner-groups"
