"""Our own models know the rows that shaped them, whatever their type."""

import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from support.tools import cases, data, quiet, training_rows

from sk_pacbayes import (
    CertifiedClassifier,
    CertifiedRegressor,
    GibbsClassifier,
    PACBayesMajorityVote,
    certify,
    certify_comparison,
)

pytestmark = quiet
ALL_X, ALL_Y = data(3000, classes=2)
X, y = ALL_X[:1000], ALL_Y[:1000]
NEW = np.arange(1000, 3000)


def wrapped(model=None):
    return CertifiedClassifier(model or LogisticRegression(), random_state=0)


def is_refused(model, rows):
    certificate = certify(model, ALL_X[rows], ALL_Y[rows])
    assert (certificate.bound == 1) == (not certificate.proved)
    return "trained-on-rows" in [caveat.code for caveat in certificate.caveats]


@cases(
    {
        "linear": wrapped(),
        "boosting": wrapped(HistGradientBoostingClassifier(max_iter=5)),
        "vote": PACBayesMajorityVote([GaussianNB()], random_state=0),
        "after a step that learns": make_pipeline(StandardScaler(), wrapped()),
        "after one that does not": make_pipeline(Normalizer(), wrapped()),
        "in a search": GridSearchCV(make_pipeline(StandardScaler(), wrapped()), {}, cv=2),
    }
)
def test_a_tenth_of_old_rows_voids_the_bound_and_new_rows_do_not(case):
    model = pickle.loads(pickle.dumps(case.fit(X, y)))
    old = training_rows(wrapped().fit(X, y), 1000)
    assert is_refused(model, np.r_[NEW[:900], old[:100]])
    assert not is_refused(model, NEW)
    assert not is_refused(model, np.setdiff1d(np.arange(1000), old))


@pytest.mark.parametrize("inside", [False, True])
def test_old_rows_are_known_among_new_columns_and_in_another_order(inside):
    frame = pd.DataFrame(ALL_X).add_prefix("x")
    step = make_column_transformer((StandardScaler(), list(frame)))
    model = make_pipeline(step, wrapped())
    if inside:
        model = wrapped(make_pipeline(step, LogisticRegression()))
    model.fit(frame[:1000], y)
    for table in (frame.assign(added=1.0), frame.iloc[:, ::-1]):
        assert not certify(model, table[:1000], y).proved
        assert certify(model, table[1000:], ALL_Y[1000:]).proved


def test_rows_that_fitted_the_weights_shaped_the_model_too():
    gibbs = GibbsClassifier([GaussianNB(), LogisticRegression()], random_state=0).fit(X, y)
    assert is_refused(gibbs, gibbs.holdout_indices_)
    assert not is_refused(gibbs, NEW)


def test_so_did_rows_that_picked_the_winner_of_a_search():
    search = GridSearchCV(wrapped(), {"estimator__C": [0.1, 1]}, cv=2).fit(X, y)
    assert is_refused(search, search.best_estimator_.holdout_indices_)
    assert not is_refused(search, NEW)


def test_last_months_model_is_not_compared_on_rows_that_trained_it():
    old = wrapped().fit(X, y)
    new = wrapped().fit(ALL_X[:1500], ALL_Y[:1500])
    held = new.holdout_indices_
    (cause,) = certify_comparison(new, old, ALL_X[held], ALL_Y[held]).voiding
    assert cause.startswith("About the old model")
    assert certify_comparison(new, old, ALL_X[1500:], ALL_Y[1500:]).proved


@cases({"vote": lambda model: PACBayesMajorityVote([model, GaussianNB()]), "wrapper": wrapped})
def test_a_frozen_use_knows_too(case):
    frozen = FrozenEstimator(wrapped().fit(X, y))
    assert case(frozen).fit(X, y).bound_ == 1
    assert case(frozen).fit(ALL_X[NEW], ALL_Y[NEW]).bound_ < 0.2


def test_a_regressor_knows_a_frame_in_another_order():
    frame = pd.DataFrame(X).add_prefix("c")
    model = CertifiedRegressor(Ridge(), random_state=0).fit(frame, X[:, 0] + y)
    assert certify(model, frame[::-1], (X[:, 0] + y)[::-1]).bound == np.inf


@pytest.mark.parametrize("n_values", [2, 4, 8])
def test_rows_that_repeat_by_nature_raise_no_alarm(n_values):
    rng = np.random.default_rng(n_values)
    for _ in range(10):
        rows = rng.integers(n_values, size=(2000, 4))
        labels = rows[:, 0] + rng.normal(size=2000) > 1
        model = wrapped(GaussianNB()).fit(rows[:600], labels[:600])
        assert certify(model, rows[600:], labels[600:]).proved


def test_its_size_is_fixed_and_it_still_knows_rows_among_very_many():
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(500_000, 2)), rng.integers(2, size=500_000)
    few, many = (wrapped(GaussianNB()).set_params(holdout=2000) for _ in range(2))
    few.fit(rows[:2100], labels[:2100])
    many.fit(rows[2000:], labels[2000:])
    assert len(pickle.dumps(many)) < 1.01 * len(pickle.dumps(few))
    assert not certify(many, rows[1000:3000], labels[1000:3000]).proved
    assert certify(many, rows[:2000], labels[:2000]).proved


FRAME = pd.DataFrame(ALL_X.round(3)).add_prefix("x")


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv], ids=["pandas", "polars"])
def test_old_rows_are_known_whatever_type_a_reader_guesses(read):
    def saved(rows):
        table = FRAME.astype({"x0": object})
        table.loc[999, "x0"] = " "  # makes the column text in any file that has this row
        return io.BytesIO(table[rows].to_csv(index=False).encode())

    options = {"infer_schema_length": None} if read is pl.read_csv else {}
    whole, part, new = (read(saved(s), **options) for s in np.s_[:1000, :300, 1000:])
    assert whole["x0"].dtype != part["x0"].dtype
    model = PACBayesMajorityVote(n_voters=5, random_state=0).fit(whole, y)
    assert not certify(model, part, y[:300]).proved
    assert certify(model, new, ALL_Y[1000:]).proved


@pytest.mark.parametrize("where", ["before", "inside", "around a vote"])
@pytest.mark.parametrize("remainder", ["drop", "passthrough"])
def test_old_rows_are_known_without_a_column_that_the_model_drops(where, remainder):
    frame = FRAME.assign(name=[f"row {row}" for row in range(3000)])
    parts = [(StandardScaler(), list(FRAME)[:3]), ("drop", ["name"])][: 1 + (remainder != "drop")]
    step = make_column_transformer(*parts, remainder=remainder)
    model = {
        "before": make_pipeline(step, wrapped()),
        "inside": wrapped(make_pipeline(step, LogisticRegression())),
        "around a vote": wrapped(make_pipeline(step, PACBayesMajorityVote([GaussianNB()]))),
    }[where].fit(frame[:1000], y)
    for table in (FRAME, frame.assign(name="unknown"), frame):
        assert not certify(model, table[:1000], y).proved
        assert certify(model, table[1000:], ALL_Y[1000:]).proved


def test_a_dropped_identifier_still_tells_rows_apart_that_are_alike():
    frame = pd.DataFrame({"name": np.arange(3000), "sign": ALL_X[:, 0] > 0})
    step = make_column_transformer((StandardScaler(), ["sign"]))
    model = make_pipeline(step, wrapped()).fit(frame[:1000], y)
    assert not certify(model, frame[:1000], y).proved
    assert certify(model, frame[1000:], ALL_Y[1000:]).proved


def test_new_rows_of_a_common_kind_are_no_old_ones_while_their_identifiers_are_there():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(10, size=(4000, 4))).add_prefix("x")
    is_common = rng.random(4000) < 0.2
    frame.loc[is_common, ["x0", "x1"]] = 0
    step = make_column_transformer((StandardScaler(), list(frame)))
    frame["name"] = np.arange(4000)
    labels = rng.integers(2, size=4000)
    model = make_pipeline(step, wrapped()).fit(frame[:2000], labels[:2000])
    new = is_common & (frame["name"] >= 2000)
    assert certify(model, frame[new], labels[new]).proved


def test_a_frozen_step_may_have_had_the_columns_in_another_order():
    frame = FRAME.assign(export="january")
    step = make_column_transformer((StandardScaler(), list(FRAME))).fit(frame.iloc[2000:, ::-1])
    model = wrapped(make_pipeline(FrozenEstimator(step), LogisticRegression())).fit(frame[:1000], y)
    assert not certify(model, frame[:1000].assign(export="february"), y).proved


def test_dates_and_truth_values_are_known_as_text_and_in_each_library():
    days = pd.date_range("2026-01-01", periods=1000, freq="7h")
    typed = FRAME[:1000].assign(day=days, flag=y == 1)
    text = typed.astype({"day": str, "flag": str})
    model = PACBayesMajorityVote(n_voters=5, random_state=0).fit(text, y)
    for table in (typed, pl.from_pandas(typed).cast({"day": pl.Datetime("us")})):
        assert not certify(model, table, y).proved
