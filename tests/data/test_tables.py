"""The built-in voters read a table by its values, whichever reader typed its columns."""

import io
import pickle
import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import skops.io
from pyarrow import csv
from sklearn.linear_model import LogisticRegression
from support.tools import cases, quiet

from sk_pacbayes import CertificateWarning, GibbsClassifier, PACBayesMajorityVote
from sk_pacbayes._base.subgroups import check_subgroups
from sk_pacbayes._tabular.column_caveats import check_batch
from sk_pacbayes._tabular.encoder import FrameEncoder
from sk_pacbayes._utils.rows import as_table

pytestmark = quiet

READERS = {
    "pandas": pd.read_csv,
    "pandas, all text": lambda file: pd.read_csv(file, dtype=object, keep_default_na=False),
    "pandas, nullable": lambda file: pd.read_csv(file, dtype_backend="numpy_nullable"),
    "pandas on arrow": lambda file: pd.read_csv(file, engine="pyarrow", dtype_backend="pyarrow"),
    "polars": lambda file: pl.read_csv(file, infer_schema_length=None, try_parse_dates=True),
    "pyarrow": csv.read_csv,
}
readers = pytest.mark.parametrize("reader", ["pandas", "polars", "pyarrow"])
voters = pytest.mark.parametrize("estimator", [None, "tabular"])
NAN = np.nan
AMOUNTS = np.random.default_rng(0).uniform(0, 2000, 300).round(2)
LARGE = AMOUNTS > 700
DAYS = pd.date_range("2024-01-01", periods=300)


def read(cells, reader="pandas"):
    text = "one,ward\n" + "".join(f'1,"{cell}"\n' if cell != "" else "1,\n" for cell in cells)
    return READERS[reader](io.BytesIO(text.encode()))


def vote(estimator=None, **options):
    size = 5 if estimator is None else None
    return PACBayesMajorityVote(estimator, n_voters=size, random_state=0, **options)


def codes(clf):
    return [caveat.code for caveat in clf.certificate_.caveats if "'ward'" in caveat]


def heard(clf, X):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        clf.predict(X)
    return [str(each.message) for each in caught if each.category is CertificateWarning]


@pytest.mark.parametrize("reader", READERS)
@cases(
    {
        "codes": (["01", "02", "X"], ["02", "01", "", "07"], [1, 0, NAN, NAN]),
        "booleans": (["true", "false", "maybe"], ["TRUE", "False"], [2, 0]),
        "case and spaces": (
            ["north", "south"],
            ["SOUTH", " North ", " ", "east"],
            [1, 0, NAN, NAN],
        ),
        "forms of letters": (["a b", "zoë"], ["zoe\u0308", "\uff21\u00a0 b"], [1, 0]),
        "told apart": (["ab", "AB", "c"], ["AB", " ab", "Ab", "C"], [0, 1, NAN, 2]),
        "one number, two codes": (["1.1", "1.10", "x"], ["1.10", "1.1", "x"], [1, 0, 2]),
        "a few codes and a word": (["0", "1", "3+"], ["1.0", "3+", "0"], [1, 2, 0]),
        "grades": (["0", "+", "++"], ["++", "0"], [1, 2]),
        "numbers and holes": (["1", "20", "?", " ", "unknown"], ["20", "3.5"], [20, 3.5]),
        "numbers and a word": ([*range(20), "refused"], ["7", "refused", "late"], [7, NAN, NAN]),
        "words for no value": (["none", "unknown", "a"], ["unknown", "none"], [2, 1]),
        "dates": (["2024-03-05", "2024-03-07"], ["2024-03-06", ""], [86400, NAN]),
        "dates and holes": (["2024-03-05", "?"], ["2024-03-04", "?"], [-86400, NAN]),
        "times": (["2024-03-05 10:00:00"], ["2024-03-05T12:00:07+02:00"], [7]),
        "empty": (["", ""], ["late", ""], [NAN, NAN]),
    }
)
def test_a_cell_has_one_code_whatever_its_reader_and_its_batch(reader, case):
    training, new, expected = case
    for first in (reader, "pandas"):
        encoder = FrameEncoder().fit(as_table(read(training * 70, first)))
        for copies in (1, 200):
            encoded = encoder.transform(as_table(read(new * copies, reader)))
            np.testing.assert_array_equal(encoded[:, 1], expected * copies)


def test_a_number_whose_spelling_is_lost_is_not_guessed():
    encoder = FrameEncoder().fit(read(["1", "01", "2", "x"] * 2))
    np.testing.assert_array_equal(encoder.transform(read(["01", "2"]))[:, 1], [NAN, 2])


def test_a_category_type_marks_digits_that_repeat_as_codes():
    table = {"zip": ["9", "10"] * 150, "amount": AMOUNTS.astype(str).tolist()}
    for X in (pd.DataFrame(table, dtype="category"), pl.DataFrame(table).cast(pl.Categorical)):
        assert FrameEncoder().fit(X).categories_ == [["10", "9"], None]


def test_cells_of_several_types_in_one_column():
    cells = [1, "1", 1.0, "a", [2], pd.Interval(0, 1), None]
    for copies in (2, 30):
        frame = pd.DataFrame({"ward": cells * copies})
        encoded = FrameEncoder().fit(frame).transform(frame)[:, 0]
        np.testing.assert_array_equal(encoded, [1, 1, 1, 3, 2, 0, NAN] * copies)


@voters
@readers
def test_codes_that_are_text_in_one_file_and_numbers_in_the_next(estimator, reader):
    cells = ["01", "02", "03", "X"] * 60
    clf = vote(estimator).fit(read(cells, reader), [cell == "02" for cell in cells])
    assert clf.predict(read(cells[:3] * 9, reader)).tolist() == [False, True, False] * 9


@pytest.mark.parametrize("options", [{}, {"holdout": "oob"}, {"estimator": "tabular"}])
def test_numbers_that_are_text_in_the_next_file(options):
    clf = vote(**options).fit(read(AMOUNTS), LARGE)
    new = read(["?", 10, 1900])
    assert clf.predict(new).tolist()[1:] == [False, True]
    assert not heard(clf, new)


@voters
@pytest.mark.parametrize("odd", [" ", "#DIV/0!", "refused"])
def test_an_odd_cell_on_either_side_of_the_split_is_a_missing_number(estimator, odd):
    certifying = vote().fit(read(AMOUNTS), LARGE).holdout_indices_
    for row in (certifying[0], np.setdiff1d(np.arange(300), certifying)[0]):
        messy, clean = (
            vote(estimator).fit(read([*AMOUNTS[:row], cell, *AMOUNTS[row + 1 :]]), LARGE)
            for cell in (odd, "")
        )
        assert messy.bound_ == clean.bound_ < 0.15
        assert not codes(messy)
        new = read(AMOUNTS)
        np.testing.assert_array_equal(messy.predict_proba(new), clean.predict_proba(new))


def test_certifying_rows_have_no_say_in_a_columns_kind():
    clean = vote().fit(read(AMOUNTS), LARGE)
    cells = AMOUNTS.astype(str)
    cells[clean.holdout_indices_] = [f"word {row}" for row in clean.holdout_indices_]
    clf, new = vote().fit(read(cells), LARGE), read(AMOUNTS)
    np.testing.assert_array_equal(clf.predict_proba(new), clean.predict_proba(new))
    assert clf.certificate_.empirical_risk > 0.25  # its rows were judged as missing values


@readers
@cases(
    {
        "thousands or decimals": ([f"{x * 100:,.0f}" for x in AMOUNTS], "formatted-numbers"),
        "two decimal marks": (
            [str(x).replace(".", ",."[i % 2]) for i, x in enumerate(AMOUNTS)],
            "formatted-numbers",
        ),
        "two currencies": (
            [f"{'$€'[i % 2]}{x}" for i, x in enumerate(AMOUNTS)],
            "formatted-numbers",
        ),
        "some in thousands": (
            [f"{x}{'k' * (i % 2)}" for i, x in enumerate(AMOUNTS)],
            "formatted-numbers",
        ),
        "two units": ([f"{i} {('kg', 'lb')[i % 2]}" for i in range(300)], "formatted-numbers"),
        "three units": ([f"{x}{'KMB'[i % 3]}" for i, x in enumerate(AMOUNTS)], "formatted-numbers"),
        "year and word": (
            [f"{1990 + i % 20}{('PASS', 'FAIL')[i % 7 < 3]}" for i in range(300)],
            None,
        ),
        "year and season": (
            [f"{1990 + i % 21} {('Spring', 'Fall')[i % 2]}" for i in range(300)],
            None,
        ),
        "dates": (DAYS.strftime("%Y-%m-%d"), "dates"),
        "month first": (DAYS.strftime("%m/%d/%Y"), "ambiguous-dates"),
        "spellings": (["yes", "Yes", "no "] * 100, "category-spelling"),
        "identifiers": ([f"{i}-VHV" for i in range(300)], None),
        "seats": ([f"{i // 6}{'ABCDEF'[i % 6]}" for i in range(300)], None),
        "terms": (["36 months", "60 months"] * 150, None),
        "genotypes": (["AA", "Aa", "aa"] * 100, None),
        "empty": ([""] * 300, None),
    }
)
def test_a_doubtful_column_is_named_and_no_other(reader, case):
    cells, code = case
    if reader == "polars" and code == "ambiguous-dates":
        reader = "pandas"  # polars, when asked for dates, makes the guess itself
    clf = vote().fit(read(cells, reader), LARGE)
    assert codes(clf) == [code] * bool(code)
    assert not heard(clf, read(cells, reader))


@cases(
    {
        "pandas": pd.DataFrame({"ward": DAYS}),
        "time zone": pd.DataFrame({"ward": DAYS.tz_localize("UTC").tz_convert("Etc/GMT+5")}),
        "objects": pd.DataFrame({"ward": DAYS.date}),
        "category": pd.DataFrame({"ward": pd.Categorical(DAYS)}),
        "text": pd.DataFrame({"ward": DAYS.strftime("%d %b %Y")}),
        "polars": pl.DataFrame({"ward": DAYS.date.tolist()}),
        "pyarrow": pa.table({"ward": DAYS}),
    }
)
def test_dates_of_any_type_are_their_days(case):
    days, y = np.arange(300.0)[:, None], np.arange(300) % 100 < 50
    for kind in (PACBayesMajorityVote, GibbsClassifier):
        clf, clean = (kind(n_voters=1, random_state=0).fit(X, y) for X in (case, days))
        np.testing.assert_array_equal(clf.predict_proba(case), clean.predict_proba(days))
        assert codes(clf) == ["dates"]
        assert len(clf.predict(case)) == 300


@voters
def test_a_column_that_was_empty_has_no_effect_later(estimator):
    X = pd.DataFrame({"amount": AMOUNTS, "ward": NAN})
    clf = vote(estimator).fit(X, LARGE)
    for filled in ("late", 1e6):
        np.testing.assert_allclose(clf.predict_proba(X.assign(ward=filled)), clf.predict_proba(X))
        assert not heard(clf, X.assign(ward=filled))


WARDS = ["north", "south"] * 150
SHOPS = [f"shop {k}" for k in np.random.default_rng(0).zipf(1.3, 3300)]


@readers
@cases(
    {
        "renamed": (WARDS, ["N", "S"] * 5, True),
        "a fifth are new": (WARDS, ["east", *WARDS[:4]] * 900, True),
        "codes for names": (WARDS, [1, 2] * 50, True),
        "words for numbers": (AMOUNTS, ["high", "low"] * 50, True),
        "one decimal comma": (AMOUNTS, ["12,5"], True),
        "one date respelt": (DAYS.strftime("%Y-%m-%d"), ["03/14/24"], True),
        "many are rare, all are new": (SHOPS[:300], [f"new {k}" for k in range(100)], True),
        "many are rare": (SHOPS[:300], SHOPS[300:], False),
        "one row": (WARDS, ["east"], False),
        "a few of many": (WARDS, ["east"] * 6 + WARDS, False),
        "blanks": (WARDS, ["", " "] * 50, False),
        "identifiers": ([f"a{i}" for i in range(300)], [f"b{i}" for i in range(300)], False),
        "later dates": (DAYS.strftime("%Y-%m-%d"), ["2030-01-01"] * 50, False),
    }
)
def test_a_batch_that_loses_values_is_named_once(reader, case):
    training, new, alarm = case
    said = heard(vote().fit(read(training, reader), LARGE), read(new, reader))
    assert ["'ward'" in text for text in said] == [True] * alarm


@voters
@pytest.mark.parametrize("cell", ["inf", "-inf", "1e39"])
def test_an_infinity_is_named_by_its_column(estimator, cell):
    for others in (AMOUNTS[1:], ["?", *AMOUNTS[2:]]):
        with pytest.raises(ValueError, match=r"Column 'ward' .* infinity"):
            vote(estimator).fit(read([cell, *others]), LARGE)
    with pytest.raises(ValueError, match=r"Column 'ward' .* infinity"):
        vote(estimator).fit(read(AMOUNTS), LARGE).predict(read([cell]))
    with pytest.raises(ValueError, match=r"Column 1 .* infinity"):
        vote(estimator).fit(read([cell, *AMOUNTS[1:]]).to_numpy(), LARGE)


PAIR = np.column_stack([AMOUNTS, AMOUNTS[::-1]])


@cases(
    {
        "numbers": (pd.DataFrame(PAIR), pd.DataFrame(PAIR)[[1, 0]]),
        "numbers, then text": (pd.DataFrame(PAIR), pd.DataFrame(PAIR, columns=["1", "0"])),
        "two levels": [pd.DataFrame(PAIR, columns=[["a", "a"], list(b)]) for b in ("xy", "yx")],
        "NumPy text": [pd.DataFrame(PAIR, columns=list(np.array(list(b)))) for b in ("xy", "yx")],
        "pyarrow": [pa.table(list(PAIR.T), names=list(names)) for names in ("xy", "yx")],
        "pyarrow batch": [pa.record_batch(list(PAIR.T), names=list(b)) for b in ("xy", "yx")],
    }
)
def test_columns_in_another_order_are_refused_under_any_name(case):
    for clf in (vote(), vote([LogisticRegression()])):
        assert clf.fit(case[0], LARGE).score(case[0], LARGE) > 0.95
        with pytest.raises(ValueError, match="same order"):
            clf.predict(case[1])


def test_an_encoder_is_stored_as_plain_data():
    X = pd.DataFrame({"ward": WARDS, "day": DAYS, "amount": AMOUNTS})
    encoder = FrameEncoder().fit(X)
    encoded, stored = encoder.transform(X), skops.io.dumps(encoder)
    trusted = ["sk_pacbayes._tabular.encoder.FrameEncoder"]
    for loaded in (skops.io.loads(stored, trusted=trusted), pickle.loads(pickle.dumps(encoder))):
        np.testing.assert_array_equal(loaded.transform(X), encoded)


@pytest.mark.parametrize("copies", [1, 50])
def test_an_encoder_of_the_first_release_still_matches_text_exactly(copies):
    stored_class = sys.modules["sk_pacbayes._voters.encoder"].FrameEncoder  # as pickle finds it
    encoder = stored_class.__new__(stored_class)
    encoder.__setstate__({"categories_": [["", "01", "1", "Red"], None]})
    X = pd.DataFrame({"tint": ["Red", "RED", "", 1, 1.0, None] * copies, "size": "2"})
    expected = [[code, 2] for code in (3, NAN, 0, 2, NAN, NAN)]
    np.testing.assert_array_equal(encoder.transform(X), expected * copies)
    with pytest.warns(CertificateWarning, match="in column 'size'"):
        check_batch([encoder], X.assign(size="large"))


def test_columns_may_share_a_name():
    X = pd.DataFrame({"a": WARDS, "b": AMOUNTS}).set_axis([0, 0], axis=1)
    np.testing.assert_array_equal(FrameEncoder().fit_transform(X), np.c_[[0, 1] * 150, AMOUNTS])


# Clocks went back that night, so both are 02:30 in Berlin.
TWICE = pd.to_datetime(["2020-10-25 00:30Z", "2020-10-25 01:30Z"] * 20).tz_convert("Europe/Berlin")


@cases(
    {
        "pandas": pd.Series(TWICE),
        "pandas index": TWICE,
        "pandas frame": pd.DataFrame({"at": TWICE}),
        "polars": pl.Series(pd.Series(TWICE)),
        "polars frame": pl.DataFrame(pd.DataFrame({"at": TWICE})),
        "pyarrow": pa.array(TWICE),
        "pyarrow column": pa.table({"at": TWICE})["at"],
        "pyarrow table": pa.table({"at": TWICE}),
    }
)
def test_subgroups_keep_their_time_zone(case):
    names = check_subgroups(case, 40, None).names
    assert names == ["2020-10-25 02:30:00+02:00", "2020-10-25 02:30:00+01:00"]
