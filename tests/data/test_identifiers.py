"""The built-in voters store no value that names a row or a group."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from support.tools import both, cases, quiet

from sk_pacbayes import CertifiedClassifier, PACBayesMajorityVote
from sk_pacbayes._base.fitting import seeded_clone
from sk_pacbayes._tabular.encoder import FrameEncoder

pytestmark = quiet

ROWS = np.arange(120)
y = ROWS % 2
TABLE = {
    "ward": ["north", "south"] * 60,
    "name": [f"secret {row if row > 20 else row // 3}" for row in ROWS],  # a few have namesakes
    "note": ["none" if row % 4 else f"a secret told in row {row}" for row in ROWS],
}


@both
@pytest.mark.parametrize("estimator", ["forest", "tabular"])
def test_names_and_free_text_are_not_in_the_pickle(kind, estimator):
    clf = kind(estimator, random_state=0).fit(pd.DataFrame(TABLE), y)
    assert b"secret" not in pickle.dumps(clf)
    assert clf.score(pd.DataFrame(TABLE), y) > 0.95


@cases(
    {
        "pandas": pd.DataFrame(TABLE, dtype="category"),
        "polars": pl.DataFrame(TABLE).cast(pl.Categorical),
        "index": pd.DataFrame(TABLE).set_index("name"),
    }
)
def test_nor_from_a_category_type_or_an_index(case):
    vote = PACBayesMajorityVote(n_voters=3, random_state=0)
    for clf in (vote, CertifiedClassifier(vote, random_state=0)):
        assert b"secret" not in pickle.dumps(clf.fit(case, y))


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("estimator", ["forest", "tabular"])
def test_nor_a_name_that_repeats_within_its_group(estimator, routing):
    X = pd.DataFrame({"ward": TABLE["ward"], "name": [f"secret {row // 10}" for row in ROWS]})
    with config_context(enable_metadata_routing=routing):
        clf = PACBayesMajorityVote(estimator, random_state=0).fit(X, y, groups=X["name"])
    assert b"secret" not in pickle.dumps(clf)
    assert clf.score(X, y) > 0.95


def test_small_categories_that_repeat_are_kept():
    shops = [f"shop {number:02}" for number in range(40)]
    encoder = FrameEncoder().fit(pd.DataFrame({"shop": [*shops * 3, "one of a kind"]}))
    assert encoder.categories_ == [shops]


def wards_only(model):
    columns = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["ward"]))
    return make_pipeline(columns, model)


@cases(
    {
        "wrapper": CertifiedClassifier(wards_only(LogisticRegression())),
        "wrapped search": CertifiedClassifier(GridSearchCV(wards_only(LogisticRegression()), {})),
        "wrapped vote": CertifiedClassifier(wards_only(PACBayesMajorityVote(n_voters=3))),
        "listed voter": PACBayesMajorityVote([wards_only(LogisticRegression())]),
        "bagged voter": PACBayesMajorityVote(wards_only(LogisticRegression()), n_voters=3),
        "forest": PACBayesMajorityVote(wards_only(RandomForestClassifier(3))),
        "typed pipeline": wards_only(PACBayesMajorityVote(n_voters=3)),
    }
)
def test_nor_a_category_column_that_the_users_model_drops(case):
    X = pd.DataFrame(TABLE, dtype="category")
    clf = seeded_clone(case, np.random.default_rng(0)).fit(X, y)
    stored = pickle.dumps(clf)
    assert b"secret" not in stored
    assert pickle.loads(stored).score(X, y) == 1


def test_a_column_that_is_passed_through_keeps_its_list():
    X = pd.DataFrame(TABLE, dtype="category")
    columns = make_column_transformer(("drop", ["name", "note"]), remainder="passthrough")
    model = make_pipeline(columns.set_output(transform="pandas"), HistGradientBoostingClassifier())
    clf = CertifiedClassifier(model, random_state=0).fit(X, y)
    assert b"secret" not in pickle.dumps(clf)
    assert clf._categories == {0: (["north", "south"], True)}


def test_names_that_scikit_learn_does_not_record_are_no_obstacle():
    X = pd.DataFrame(TABLE, dtype="category")
    X.columns = pd.Index(list(np.array(list(TABLE))), dtype=object)
    columns = make_column_transformer((OneHotEncoder(), ["ward"]), ("drop", [1, 2]))
    assert CertifiedClassifier(make_pipeline(columns, LogisticRegression())).fit(X, y).bound_ < 0.1


def test_a_dropped_column_needs_no_name():
    X = pd.DataFrame(TABLE, dtype="category").set_axis(range(3), axis=1)
    model = make_pipeline(make_column_transformer((OneHotEncoder(), [0])), LogisticRegression())
    assert b"secret" not in pickle.dumps(CertifiedClassifier(model).fit(X, y))
