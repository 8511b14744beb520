"""The table by subgroup: what ``by`` may be, and how δ and the file are shared out."""

import enum
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn.frozen import FrozenEstimator
from sklearn.tree import DecisionTreeClassifier
from support.claims import checked, expected, figures, table
from support.tools import cases, clopper_pearson, quiet

from sk_pacbayes import CertifiedClassifier, certify_predictions
from sk_pacbayes._holdout import fixed_model
from sk_pacbayes.metrics import (
    AUC,
    ErrorQuantile,
    ErrorRate,
    MeanAbsoluteError,
    Recall,
    SelectionRate,
)

pytestmark = quiet

SIDE = np.arange(200) % 2
Y, SAID = np.arange(200) // 100, np.arange(200) // 100 ^ (SIDE * (np.arange(200) < 60))
DAYS = pd.to_datetime(["2024-01-31 00:00", "2024-02-01 10:30"])
DAY_NAMES = ["2024-01-31", "2024-02-01 10:30:00"]
Arm = enum.Enum("Arm", "control treated")


@cases(
    {
        "list": ([["a", "b"][k] for k in SIDE], ["a", "b"]),
        "zero": (SIDE, [0, 1]),
        "boolean": (SIDE == 1, [False, True]),
        "float32": (np.float32([0.1, 0.2])[SIDE], [0.1, 0.2]),
        "NumPy text": (np.array(["", "None"])[SIDE], ["", "None"]),
        "one column": (pd.DataFrame({"site": SIDE}), [0, 1]),
        "polars": (pl.Series(["a", "b"] * 100, dtype=pl.Categorical), ["a", "b"]),
        "unused category": (pd.Categorical(["a", "b"] * 100, ["c", "b", "a"]), ["a", "b"]),
        "bands": (pd.cut(5 + 10 * SIDE, [0, 9, 20, 100]), ["(0, 9]", "(9, 20]"]),
        "named bands": (pd.cut(pd.Series(SIDE), 2, labels=["young", "old"]), ["young", "old"]),
        "datetime64": (DAYS.to_numpy()[SIDE], DAY_NAMES),
        "Timestamps": (list(DAYS[SIDE]), DAY_NAMES),
        "datetimes": ([datetime(2024, 1, 31), datetime(2024, 2, 1, 10, 30)] * 100, DAY_NAMES),
        "polars dates": (pl.Series(list(DAYS.date[SIDE])), ["2024-01-31", "2024-02-01"]),
        "months": (DAYS.to_period("M")[SIDE], ["2024-01", "2024-02"]),
        "durations": (pd.Series([timedelta(7), timedelta(30)] * 100), ["7 days", "30 days"]),
        "enum": (list(Arm) * 100, ["Arm.control", "Arm.treated"]),
    }
)
def test_subgroups_are_named_plainly_and_in_their_order(case):
    by, names = case
    certificate = checked(certify_predictions(Y, SAID, by=by))
    assert [c.subgroup for c in certificate.claims if c.family == "subgroups"] == names
    bounds = [certificate.claim(ErrorRate(), name).bound for name in names]
    assert bounds == pytest.approx([clopper_pearson(k, 100, 0.025) for k in (0, 30)])


@cases(
    {
        "a column's name": ("site", r"X\['site'\]"),
        "too short": (SIDE[1:], "each of the 200 rows"),
        "no columns": (pd.DataFrame(index=SIDE), "each of the 200 rows"),
        "columns in a list": ([SIDE, SIDE], r"X\[\['site', 'sex'\]\]"),
        "pairs": (pd.Series([(1, 2), (3, 4)] * 100), "give each a column"),
        "a blank in one column": (pd.DataFrame({"a": SIDE, "b": ["x", None] * 100}), "100 missing"),
        "crossed alike": ([("a & b", "c"), ("a", "b & c")] * 100, "all written as 'a & b & c'"),
        "None": (["a", None] * 100, "100 missing value.*row 1"),
        "outside the bands": (pd.cut(SIDE, [0, 1]), "100 missing value.*row 0"),
        "NaT": (pd.Series([pd.NaT, DAYS[0]] * 100), "100 missing"),
        "text and numbers": ([1, "1"] * 100, "mixes text"),
        "dates and numbers": ([1, date(2024, 1, 1)] * 100, "mixes date and int"),
        "one name": (np.array([0, 1], "M8[ns]")[SIDE], "all written as '1970-01-01'"),
    }
)
def test_bad_subgroups_are_refused(case):
    with pytest.raises(ValueError, match=case[1]):
        certify_predictions(Y, SAID, by=case[0])


@pytest.mark.parametrize("form", [np.array, lambda ids: list(map(str, ids))])
def test_more_than_1000_subgroups_are_refused_before_any_fit(form):
    class Unfit(CertifiedClassifier):
        def fit(self, X, y):
            pytest.fail("The model was fitted.")

    with pytest.raises(ValueError, match="1,001 subgroups, and the limit is 1,000"):
        CertifiedClassifier(Unfit(None)).fit([[0]] * 1001, [0] * 1001, by=form(range(1001)))


SEX = np.array(["f", "m"])[SIDE]
AGE = np.minimum(np.arange(200) // 50, 1 + SIDE)


@cases(
    {
        "pandas": (pd.DataFrame({"sex": SEX, "age": AGE}), "sex & age"),
        "polars": (pl.DataFrame({"sex": SEX, "age": AGE}), "sex & age"),
        "array": (np.column_stack([SEX, AGE]), None),
        "tuples": (list(zip(SEX.tolist(), AGE.tolist(), strict=True)), None),
    }
)
def test_several_columns_are_crossed_into_the_combinations_that_occur(case):
    by, title = case
    pairs = [("f", 0), ("f", 1), ("m", 0), ("m", 1), ("m", 2)]
    model = FrozenEstimator(DecisionTreeClassifier().fit([[0], [1]], [0, 1]))
    fitted = CertifiedClassifier(model).fit(SAID[:, None], Y, by=by)
    for certificate in (checked(certify_predictions(Y, SAID, by=by)), fitted.certificate_):
        assert certificate.subgroup_column == title
        names = [claim.subgroup for claim in certificate.family("subgroups")]
        assert names == ["f & 0", "f & 1", "m & 0", "m & 1", "m & 2"]
        for sex, age in pairs:
            wrong = (Y != SAID)[(sex == SEX) & (age == AGE)]
            bound = certificate.claim(ErrorRate(), (sex, age)).bound
            assert bound == pytest.approx(clopper_pearson(wrong.sum(), wrong.size, 0.01))


def test_crossed_bands_keep_their_order_and_the_limit_is_on_the_combinations():
    rows = np.arange(1600)
    bands = pd.cut(rows % 40, [-1, 9, 40], labels=["young", "old"])
    by = pd.DataFrame({"age": bands, "ward": rows // 20, "night": rows % 2 == 0})
    claims = certify_predictions(rows % 2, rows % 2, by=by).family("subgroups")
    assert (claims[0].subgroup, claims[-1].subgroup) == ("young & 0 & False", "old & 79 & True")
    with pytest.raises(ValueError, match="1,600 subgroups, and the limit is 1,000"):
        certify_predictions(rows % 2, rows % 2, by=np.column_stack([rows % 40, rows // 40]))


def test_a_selection_rate_counts_predictions_whatever_the_truth():
    certificate = checked(certify_predictions(Y, SAID, metrics=[SelectionRate(1)], by=SIDE))
    claim = certificate.claim(SelectionRate(1))
    assert (claim.observed, claim.baseline) == (0.65, None)
    assert claim.bound == pytest.approx(stats.beta.ppf(0.05, 130, 71))
    assert certificate.claim(SelectionRate(1), 1).observed == pytest.approx(0.8)
    weighed = certify_predictions(Y, SAID, metrics=[SelectionRate(1)], prevalence={1: 0.1})
    assert checked(weighed).claim(SelectionRate(1)).observed == pytest.approx(0.1 + 0.9 * 0.3)


def test_a_group_may_not_span_subgroups():
    with pytest.raises(ValueError, match=r"same for all rows of a group.*row 0 has 0 and 1"):
        certify_predictions(Y, SAID, by=SIDE, groups=np.arange(200) // 2)


@pytest.mark.parametrize("groups", [None, np.arange(200) // 4])
def test_a_subgroup_of_one_class_gets_the_worst_bound_and_says_so(groups):
    metrics = [Recall(1), AUC(1)]
    found = checked(certify_predictions(Y, SAID, metrics=metrics, y_score=Y, by=Y, groups=groups))
    for metric, subgroup in [(Recall(1), 0), (AUC(1), 0), (AUC(1), 1)]:
        assert figures(found.claim(metric, subgroup)) == (None, 0, 0)
    assert found.claim(Recall(1), 1).bound > 0.8
    assert "worst value" in str(found)


def test_subgroups_do_not_change_an_overall_claim_and_a_repeated_metric_is_paid_for_once():
    rows = table("classification")
    found = certify_predictions(rows.y, rows.said, metrics=[Recall("sick")] * 2, by=rows.site)
    assert figures(found.claim(Recall("sick"))) == pytest.approx(
        expected(Recall("sick"), rows, 0.05)
    )


def test_a_table_too_large_for_a_file_is_rounded_up_and_only_a_little(monkeypatch):
    monkeypatch.setattr(fixed_model, "_VALUES_IN_A_TABLE", 240)
    rows, metrics = table("regression", n=3000), [MeanAbsoluteError(4), ErrorQuantile()]
    found = checked(certify_predictions(rows.y, rows.said, metrics=metrics, by=rows.site))
    assert sum(len(c.evidence.values) for c in found.claims if c.family == "subgroups") <= 240
    for site, own in rows.groupby("site"):
        observed, exact, _ = expected(metrics[0], own, 0.05 / 6)
        assert found.claim(metrics[0], site).observed == pytest.approx(observed)
        assert exact < found.claim(metrics[0], site).bound < exact + 0.06
        rank = np.sum(abs(own.y - own.said) <= found.claim(metrics[1], site).bound)
        assert 1 <= rank - stats.binom.isf(0.05 / 6, len(own), 0.9) <= 12


@pytest.mark.parametrize(
    "values",
    [
        pd.to_datetime(["2024-01-01", "2024-02-01"]),
        np.array(["2024-01", "2024-02"], "M8[M]"),
        pd.to_timedelta([1, 2], "D"),
        np.array([0.1, 0.2], np.float32),
    ],
)
def test_a_subgroup_is_found_by_the_value_that_by_has(values):
    by = values[(np.arange(200) >= 50).astype(int)]
    certificate = certify_predictions(Y, SAID, by=by)
    assert [certificate.claim(ErrorRate(), value).n for value in values] == [50, 150]
