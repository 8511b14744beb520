"""Text that the built-in voters cannot use, and text that only looks like it."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from support.tools import cases, quiet

from sk_pacbayes import CertificateWarning, PACBayesMajorityVote
from sk_pacbayes._tabular.column_types import column_kind

pytestmark = quiet
rng = np.random.default_rng(0)
y = rng.integers(2, size=200)
WORDS = [first + second for first in "bcdfghklmn" for second in ("ara", "olo", "ini")]


def phrases(n_words):
    return [" ".join(rng.choice(WORDS, n_words)) for _ in y]


def caveats(X):
    vote = PACBayesMajorityVote(n_voters=5, random_state=0).fit(X, y)
    return {caveat.code: caveat for caveat in vote.certificate_.caveats}


def suggested_pipeline(X):
    steps = (make_pipeline, make_column_transformer, TfidfVectorizer, OneHotEncoder)
    names = {step.__name__: step for step in steps}
    names["classifier"] = PACBayesMajorityVote(n_voters=30, random_state=0)
    return eval(re.search(r"make_pipeline.*classifier\)", caveats(X)["free-text"])[0], names)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_the_remark_gives_a_line_that_uses_the_text(frame):
    reviews = [f"{text} {('bad', 'good')[k]}" for text, k in zip(phrases(4), y, strict=True)]
    ids = [f"c{row}" for row in range(200)]
    X = frame({"id": ids, "review {0}": reviews, "shop": ["a", "b"] * 100, "age": rng.random(200)})
    with pytest.warns(CertificateWarning, match=r"free text in column 'review \{0\}'"):
        found = caveats(X)
    assert "free text" in found["baseline"] and "accurate model" not in found["baseline"]
    assert not any(word in found["free-text"] for word in WORDS)

    if frame is pl.DataFrame and sklearn.__version__.startswith("1.6"):
        pytest.skip("its ColumnTransformer cannot pick the columns of a recent polars by name")
    assert suggested_pipeline(X).fit(X, y)[-1].bound_ < 0.1


@pytest.mark.parametrize("columns", [["review", "shop", "age"], [1, 2, 3]])
def test_the_line_runs_with_empty_cells_and_with_numbers_as_names(columns):
    reviews = [f"{text} {('bad', 'good')[k]}" for text, k in zip(phrases(3), y, strict=True)]
    shops = pd.array(["a", "b"] * 100, "string")
    X = pd.DataFrame(dict(zip(columns, [reviews, shops, rng.random(200)], strict=True)))
    X.iloc[::20] = None
    pipeline = suggested_pipeline(X)
    X = X.fillna(dict.fromkeys(columns[:2], ""))
    assert pipeline.fit(X, y)[-1].bound_ < 0.25


@cases(
    {
        "three words": (phrases(3), True),
        "capitals": ([text.upper() for text in phrases(7)], True),
        "among stock answers": (["no comment"] * 120 + phrases(6)[:80], True),
        "names": ([text.title() for text in phrases(3)], False),
        "identifiers": ([f"order no {row}" for row in range(200)], False),
        "long categories": (phrases(6)[:5] * 40, False),
        "long categories, some rare": (phrases(6)[:10] * 14 + phrases(6)[:60], False),
        "a capital first": ([text.capitalize() for text in phrases(3)], True),
        "one sentence": ([f"your order number is {row}" for row in range(200)], False),
        "addresses": ([f"7 {text.title()} Street, Salem, OR 97301" for text in phrases(2)], False),
        "small addresses": ([f"7 {text} street" for text in phrases(2)], False),
        "names with van": ([text.title().replace(" ", " van ") for text in phrases(2)], False),
        "companies": ([f"{text.title()} LLC" for text in phrases(2)], False),
        "keys": ([rng.bytes(16).hex(" ", 2) for _ in y], False),
    }
)
def test_only_sentences_that_do_not_repeat_are_free_text(case):
    assert ("free-text" in caveats(pd.DataFrame({"x": case[0]}))) == case[1]


def test_a_stock_answer_does_not_hide_the_free_text_of_a_large_table():
    reviews = [" ".join(words) for words in rng.choice(WORDS, (4000, 5))]
    assert column_kind(pd.Series(["no comment"] * 6000 + reviews)).caveat == "free-text"


@cases(
    {
        "full hours": ([f"{row % 24:02}.00.00" for row in range(200)], False),
        "any time": (
            [f"{row % 24:02}.{row * 7 % 60:02}.{row % 60:02}" for row in range(200)],
            False,
        ),
        "quarters": ([f"{8 + row % 5:02}.{row % 4 * 15:02}.00" for row in range(200)], False),
        "dates": ([f"{1 + row % 28:02}.{1 + row % 12:02}.24" for row in range(200)], True),
    }
)
def test_times_of_day_with_dots_are_no_dates(case):
    found = caveats(pd.DataFrame({"x": case[0]}))
    assert set(found) - {"baseline"} == ({"ambiguous-dates"} if case[1] else set())
