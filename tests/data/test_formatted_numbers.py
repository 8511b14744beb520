"""A column of numbers that can be read in one way only gives the result of the clean column."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from support.tools import cases, quiet

from sk_pacbayes import CertificateWarning, PACBayesMajorityVote
from sk_pacbayes._tabular.encoder import FrameEncoder

pytestmark = quiet

NAN = np.nan
AMOUNTS = np.random.default_rng(0).uniform(-500, 5000, 200).round(2)
LARGE = AMOUNTS > 1500


def column(cells):
    return pd.DataFrame({"amount": pd.Series(cells, dtype=object)})


@cases(
    {
        "thousands": (["1,234.50", "987.00", "-12,000.25"], [1234.5, 987, -12000.25]),
        "decimal commas": (["1.234,50", "987", ",5"], [1234.5, 987, 0.5]),
        "a million settles it": (["1.234", "1.234.567"], [1234, 1234567]),
        "a zero settles it": (["1,234", "0,567"], [1.234, 0.567]),
        "spaces": (["1\u202f234", "12 345 678"], [1234, 12345678]),
        "Swiss": (["CHF 1'234.50", "CHF 7"], [1234.5, 7]),
        "Indian": (["₹1,23,456", "₹12"], [123456, 12]),
        "dollars": (["$1,234", "-$5", "$-6", "($7)", "$(8)", "9"], [1234, -5, -6, -7, -8, 9]),
        "euros": (["12,5 €", "−1.000,00 €"], [12.5, -1000]),
        "percent": (["45%", "7.5 %", "0"], [45, 7.5, 0]),
        "any one unit": (["120 mmHg", "80mmhg"], [120, 80]),
        "a rate": (["5.5 mg/dL", "7 mg/dl"], [5.5, 7]),
        "an area": (["1,200.5 sq ft", "950 sq ft"], [1200.5, 950]),
        "plurals": (["1 year", "2 years"], [1, 2]),
        "holes": (["3 kg", "n/a", "", None, "4.5 kg"], [3, NAN, NAN, NAN, 4.5]),
        "typed numbers and exponents": (["1,000.5", 2.5, "1e3"], [1000.5, 2.5, 1000]),
    }
)
def test_the_values(case):
    cells, expected = case
    for copies in (1, 100):
        encoder = FrameEncoder().fit(column(cells * copies))
        assert_array_equal(encoder.transform(column(cells * copies))[:, 0], expected * copies)
        assert encoder.caveats_ == [None]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("marks", [",.", ".,"])
def test_the_model_is_that_of_the_clean_column(frame, marks):
    cells = [f"{x:,.2f} €".translate(str.maketrans(",.", marks)) for x in AMOUNTS]
    written, clean = frame({"amount": cells}), frame({"amount": AMOUNTS})
    ours = PACBayesMajorityVote(n_voters=5, random_state=0).fit(written, LARGE)
    theirs = PACBayesMajorityVote(n_voters=5, random_state=0).fit(clean, LARGE)
    assert ours.certificate_.caveats == theirs.certificate_.caveats
    for new in (written, clean):
        assert_array_equal(ours.predict_proba(new), theirs.predict_proba(clean))


def test_the_training_rows_settle_how_later_cells_are_read():
    new = column(["1,234 kg", "1.234", "5 lb", "1.5"])
    points = FrameEncoder().fit(column(["2.5 kg"]))
    commas = FrameEncoder().fit(column(["2,5 kg"]))
    assert_array_equal(points.transform(new)[:, 0], [1234, 1.234, NAN, 1.5])
    assert_array_equal(commas.transform(new)[:, 0], [1.234, 1234, NAN, NAN])


def test_another_unit_is_missing_and_is_named():
    cells = [f"{x} kg" for x in AMOUNTS]
    encoder = FrameEncoder().fit(column(["3 lb", *cells]))
    assert encoder.caveats_ == ["formatted-numbers"]
    assert_array_equal(encoder.transform(column(["3 lb", "3 kg"]))[:, 0], [NAN, 3])
    clf = PACBayesMajorityVote(n_voters=5, random_state=0).fit(column(cells), LARGE)
    with pytest.warns(CertificateWarning, match="3 lb"):
        clf.predict(column(["3 lb"]))


def test_a_category_type_keeps_its_categories():
    terms = column(["36 months", "60 months"] * 5).astype("category")
    assert FrameEncoder().fit(terms).categories_ == [["36 months", "60 months"]]
