"""A cell's text is read as the number or date that it spells, and never guessed at."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from sk_pacbayes._tabular.cells import date_of, is_ambiguous_date, number_of
from sk_pacbayes._tabular.formatted_numbers import unit_of

MARCH_5 = 1_709_596_800  # date -u -d 2024-03-05 +%s


@pytest.mark.parametrize(
    "cell, number",
    [
        (" 01 ", 1),
        ("\u00a0−2.50", -2.5),
        ("1E3", 1000),
        ("１９．７５", 19.75),
        ("TRUE", 1),
        (np.False_, 0),
        (Decimal("0.25"), 0.25),
        (pd.Timedelta(minutes=2), 120),
        (np.timedelta64(3, "ms"), 0.003),
        (dt.time(1, 0, 5), 3605),
        *((cell, np.nan) for cell in ("1,5", "1_000", "3 kg", "", None, pd.NA, pd.NaT, [1])),
    ],
)
def test_numbers(cell, number):
    np.testing.assert_equal(number_of(cell), number)


@pytest.mark.parametrize(
    "cell, hours",
    [
        *((cell, 0) for cell in ("2024-03-05", " 2024/3/5 ", "2024.03.05", "05-MAR-2024")),
        *((cell, 0) for cell in ("5 March 2024", "Mar 5, 2024", dt.date(2024, 3, 5))),
        *((cell, -96) for cell in ("2024-03", pd.Period("2024-03"))),
        *((cell, np.nan) for cell in ("2023-24", "1234-03")),
        ("2024-03-05 13:30", 13.5),
        ("2024-03-05T13:30:00.000Z", 13.5),
        ("2024-03-05 13:30:00+02:00", 11.5),
        ("March 5, 2024 1:30 PM", 13.5),
        ("2024-03-05 12:30 am", 0.5),
        (np.datetime64("2024-03-05T06", "ns"), 6),
        (pd.Timestamp("2024-03-05 06:00", tz="Etc/GMT-1"), 5),
        *((cell, np.nan) for cell in ("05/03/2024", "2024-13-05", "20240305", "2024.3.5", pd.NaT)),
    ],
)
def test_dates(cell, hours):
    np.testing.assert_equal(date_of(cell), MARCH_5 + 3600 * hours)


def test_dates_that_leave_their_meaning_open_are_known():
    assert all(map(is_ambiguous_date, ["05/03/2024", "3/5/24 1:30", "05.03.24", "5-Mar-24"]))
    assert not any(map(is_ambiguous_date, ["2024-03-05", "1.2.10", "555-12-3456", "1/2"]))


def test_numbers_with_separators_or_units_are_known():
    units = {"1,5": "", "1.234,5": "", "1 234 567": "", "1'234.5": "", "1,23,456": ""}
    units |= {"-$1,200.50": "$", "12,5 €": "€", "45%": "%", "3 kg": "kg", "80 km/h": "km/h"}
    units |= dict.fromkeys(["7590-VHVEG", "A123", "10-19", "10.0.0.1", "3+", "01.02.2024"])
    units |= dict.fromkeys(["1995PASS", "2020 Spring", "12F", "2019Q3", "1e3"])
    assert {text: unit_of(text) for text in units} == units
