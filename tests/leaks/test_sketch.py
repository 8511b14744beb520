"""Our own models know the rows that shaped them, whatever their type."""

import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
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
    CertifiedThresholdClassifier,
    GibbsClassifier,
    PACBayesMajorityVote,
    certify,
    certify_comparison,
)
from sk_pacbayes._diagnostics import sketch
from sk_pacbayes._diagnostics.row_prints import row_prints
from sk_pacbayes.metrics import Recall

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
def test_a_quarter_of_old_rows_voids_the_bound_and_new_rows_do_not(case):
    model = pickle.loads(pickle.dumps(case.fit(X, y)))
    old = training_rows(wrapped().fit(X, y), 1000)
    assert is_refused(model, np.r_[NEW[:750], old[:250]])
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


def test_a_part_of_old_rows_is_found_among_very_many_at_a_byte_for_each():
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(450_000, 2)), rng.integers(2, size=450_000)
    model = wrapped(GaussianNB()).set_params(holdout=2000).fit(rows[:420_000], labels[:420_000])
    assert len(pickle.dumps(model)) < 450_000
    for start in range(0, 3000, 1000):
        new = 420_000 + np.arange(3 * start, 3 * start + 2550)
        mixed = np.r_[start : start + 450, new]
        assert not certify(model, rows[mixed], labels[mixed]).proved
        assert certify(model, rows[new], labels[new]).proved


def test_past_its_largest_size_it_keeps_a_share_of_the_rows(monkeypatch):
    monkeypatch.setattr(sketch, "_MOST_BYTES", 2**10)
    rows = np.random.default_rng(0).normal(size=(42_000, 2))
    model = wrapped(GaussianNB()).fit(rows[:40_000], rows[:40_000, 0] > 0)
    assert model._sketch.bits.size == 2**10
    assert not certify(model, rows[:3000], rows[:3000, 0] > 0).proved
    assert certify(model, rows[40_000:], rows[40_000:, 0] > 0).proved


def has_its_bit_set(model, rows):
    """What a reader of the model's file can find out for each row."""
    bits = np.unpackbits(model._sketch.bits)
    return bits[sketch._bit_positions(row_prints(rows), 1.0, bits.size)] == 1


@pytest.mark.parametrize("times", [1, 5])
def test_a_bit_changes_the_odds_on_its_row_by_a_factor_of_three_at_most(times, monkeypatch):
    """Even with so many bits that no two rows share one, and for a row that was entered 5 times."""
    monkeypatch.setattr(sketch, "_FEWEST_BYTES", 2**21)
    old, new = np.random.default_rng(0).normal(size=(2, 60_000, 3))
    rows = np.repeat(old, times, axis=0)
    model = wrapped(GaussianNB()).set_params(holdout=100).fit(rows, rows[:, 0] > 0)
    if_trained, if_new = has_its_bit_set(model, old).mean(), has_its_bit_set(model, new).mean()
    assert 2.9 < if_trained / if_new < 3.06
    assert 2.9 < (1 - if_new) / (1 - if_trained) < 3.06


def test_guessing_a_dropped_cell_of_a_known_patient_does_not_reveal_it():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(20, 90, size=(1000, 4)), columns=["age", "zip", "day", "lab"])
    step = make_column_transformer((StandardScaler(), ["age"]))
    model = make_pipeline(step, wrapped()).fit(frame, y)[-1]
    patients = frame.iloc[training_rows(model, 1000)[:200]]
    is_set = np.array([has_its_bit_set(model, patients.assign(lab=lab)) for lab in range(20, 90)])
    assert is_set.sum(axis=0).min() > 5  # of the 70 values
    assert np.mean(20 + is_set.argmax(axis=0) == patients["lab"]) < 0.1


@cases(
    {
        "wrapped vote": wrapped(make_pipeline(Normalizer(), PACBayesMajorityVote([GaussianNB()]))),
        "threshold": CertifiedThresholdClassifier(wrapped(), Recall(1), 0.5),
        "voters of ours": PACBayesMajorityVote([wrapped(), wrapped(GaussianNB())]),
    }
)
def test_a_file_holds_one_sketch_and_nothing_else_that_confirms_a_row(case):
    found = []

    class Searching(pickle.Pickler):
        def reducer_override(self, value):
            if isinstance(value, sketch.Sketch):
                found.append(value)
            return NotImplemented

    file = io.BytesIO()
    Searching(file).dump(case.fit(X, y))
    assert len(found) == 1
    for values in (row_prints(X), X[:, 0]):
        assert not any(value.tobytes() in file.getvalue() for value in values)


def test_a_vote_that_is_taken_out_of_its_wrapper_still_knows_its_rows():
    vote = wrapped(PACBayesMajorityVote([GaussianNB()])).fit(X, y).estimator_
    assert is_refused(vote, np.arange(1000)) and not is_refused(vote, NEW)


def test_the_noise_repeats_for_the_same_fit_and_for_no_other():
    """Two sketches with the same noise would differ in the bits of their training rows alone."""

    def bits(rows=X, seed=0):
        model = wrapped(GaussianNB()).set_params(random_state=seed).fit(rows, y)
        return np.unpackbits(model._sketch.bits)

    changed = X.copy()
    changed[wrapped().fit(X, y).holdout_indices_[0], 0] += 1
    assert np.array_equal(bits(), bits())
    assert np.mean(bits() != bits(seed=1)) > 0.3
    assert np.mean(bits() != bits(changed)) > 0.3


@pytest.mark.parametrize("n_values", [300, 3000, 10**9])
def test_the_alarm_keeps_its_level_whether_or_not_rows_repeat(n_values, monkeypatch):
    """At a level of 10%, so that a few hundred trials can show it."""
    monkeypatch.setattr(sketch, "_FALSE_ALARMS", 0.1)
    rng = np.random.default_rng(0)
    alarms = 0
    for _ in range(200):
        own, new = rng.integers(n_values, size=(2, 400, 1))
        source = sketch.Source(own, row_prints(own), np.arange(300), np.arange(300, 400))
        alarms += source.sketch([], certifying_are_new=True).knows(new, None)
    assert stats.binomtest(alarms, 200, 0.1, alternative="greater").pvalue > 0.01


def test_a_common_row_does_not_hide_the_old_ones_whatever_its_bit():
    for seed in range(8):
        rng = np.random.default_rng(seed)
        rows = rng.normal(size=(1000, 3)) * (rng.random((1000, 1)) < 0.6)
        assert not certify(wrapped(GaussianNB()).fit(rows, y), rows, y).proved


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


def test_old_rows_are_known_as_an_array_where_the_model_picks_columns_by_position():
    step = make_column_transformer((StandardScaler(), [1, 2, 3]))
    model = make_pipeline(step, wrapped()).fit(FRAME[:1000], y)
    assert not certify(model, FRAME[:1000].to_numpy(), y).proved
    assert certify(model, FRAME[1000:].to_numpy(), ALL_Y[1000:]).proved
