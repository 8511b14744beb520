"""``y_score`` in any form, and rows that lack predictions or a class."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score
from support.tools import cases, clopper_pearson, quiet, says

from sk_pacbayes import Certificate, certify, certify_predictions
from sk_pacbayes.metrics import AUC, Brier, Cost, NegativePredictiveValue, Recall, Specificity

pytestmark = quiet

RNG = np.random.default_rng(0)
P = RNG.random(300)
IS_OWN = RNG.random(300) < P
Y = np.where(IS_OWN, "sick", "well")
TRUE_AUC = pytest.approx(roc_auc_score(IS_OWN, P))
TABLES = {
    "dict": dict,
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "pyarrow": pa.table,
    "batch": pa.record_batch,
    "records": lambda columns: pd.DataFrame(columns).to_dict("records"),
    "structured": lambda columns: pd.DataFrame(columns).to_records(index=False),
}


def auc(y_score, y=Y, label="sick"):
    return certify_predictions(y, y, metrics=AUC(label), y_score=y_score).claim(AUC(label)).observed


@cases(TABLES)
def test_columns_of_any_table_are_matched_by_name_or_refused(case):
    assert auc(case({"id": np.full(300, "x"), "prob_well": 1 - P, "prob_sick": P})) == TRUE_AUC
    assert auc(case({"first": P, "second": 1 - P})) == TRUE_AUC
    with pytest.raises(ValueError, match="names in y_score"):
        auc(case({"well": 1 - P}))


@pytest.mark.parametrize(
    ("label", "other", "names"),
    [
        ("sick", "well", ("P(Sick)", "P(Well)")),
        ("sick", "well", ("probSick", "probWell")),
        ("sick", "well", ("p_sick", "p_not_sick")),
        ("ill", "not ill", ("p_ill", "p_not_ill")),
        ("A+", "A-", ("p_A+", "p_A-")),
        (0, 1, ("p0", "p1")),
        (0, 1, (0, 1)),
        (-1, 1, ("p_-1", "p_1")),
        (1.0, 10.0, ("class_1", "class_10.0")),
        (False, True, ("p_0", "p_1")),
        (False, True, ("p_false", "p_true")),
    ],
)
def test_names_in_the_other_order(label, other, names):
    scores = pd.DataFrame({names[1]: 1 - P, names[0]: P})
    assert auc(scores, np.where(IS_OWN, label, other), label) == TRUE_AUC


@pytest.mark.parametrize("series", [pd.Series, lambda values, name: pl.Series(name, values)])
def test_the_name_of_a_series_counts(series):
    assert auc(series(P, name="score")) == auc(series(P, name="p_sick")) == TRUE_AUC
    for name in ("well", "prob_well", "not_sick", "well_vs_sick"):
        with pytest.raises(ValueError, match="names in y_score"):
            auc(series(1 - P, name=name))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_names_that_only_count_the_columns_are_positions(frame):
    assert auc(frame(np.c_[P, 1 - P]), 2 - IS_OWN, 1) == TRUE_AUC
    assert auc(frame(P[:, None]), 1 * IS_OWN, 1) == TRUE_AUC
    labels = np.where(IS_OWN, 2, 5 * (np.arange(300) % 2))
    assert auc(frame(np.c_[1 - P, P, 1 - P]), labels, 2) == TRUE_AUC


def test_numbers_that_may_be_positions_or_labels_are_refused():
    with pytest.raises(ValueError, match="positions or labels"):
        auc({"p0": P, "p1": 1 - P}, 2 - IS_OWN, 1)


@pytest.mark.parametrize("groups", [None, np.arange(300) // 3])
@pytest.mark.parametrize("metric", [AUC("sick"), Brier("sick")])
def test_scores_of_the_other_class_get_a_caveat_and_useless_ones_none(metric, groups):
    def is_flagged(scores):
        found = certify_predictions(Y, Y, metrics=metric, y_score=scores, groups=groups)
        return says(found, "[reversed-scores]")

    assert is_flagged(1 - P)
    useless = np.random.default_rng(1).random((10, 300))
    assert not any(map(is_flagged, [P, 0 * P, *useless]))


def test_a_model_whose_columns_are_not_in_the_order_of_its_classes():
    model = SimpleNamespace(
        classes_=np.array(["sick", "well"]),
        predict=lambda X: np.where(X[:, 0] > 0.5, "sick", "well"),
        predict_proba=lambda X: np.c_[1 - X, X],
    )
    assert says(certify(model, P[:, None], Y, metrics=AUC("sick")), "[reversed-scores]")


@pytest.mark.parametrize("options", [{}, {"groups": np.arange(300) // 3}, {"by": P > 0.5}])
def test_scores_alone_give_their_claims_and_no_error_rate(options):
    metrics = [AUC("sick"), Brier("sick")]
    alone, both = (
        certify_predictions(Y, y_pred, metrics=metrics, y_score=P, random_state=0, **options)
        for y_pred in (None, Y)
    )
    assert {claim.metric for claim in alone.claims} == set(metrics)
    assert [alone.claim(each).bound for each in metrics] == [both.claim(m).bound for m in metrics]
    assert alone.bound == alone.claim(metrics[0]).bound
    assert "error rate" not in str(alone)
    assert Certificate.from_json(alone.to_json()).verify()


@pytest.mark.parametrize("metrics", [None, [AUC("sick"), Recall("sick")]])
def test_other_metrics_need_predictions(metrics):
    with pytest.raises(ValueError, match="y_pred must be given"):
        certify_predictions(Y, None, metrics=metrics, y_score=P)


@pytest.mark.parametrize("y", [["well"] * 100, ["well", "cold"] * 50])
@pytest.mark.parametrize("metric", [Specificity("sick"), NegativePredictiveValue("sick")])
def test_rows_without_positives(y, metric):
    found = certify_predictions(y, y, metrics=metric)
    assert found.claim(metric).bound == pytest.approx(1 - clopper_pearson(0, 100))
    assert says(found, "[unseen-label]")
    assert Certificate.from_json(found.to_json()).verify()


def test_other_metrics_on_rows_without_positives():
    metrics = [Brier(1), Cost({(1, 0): 5}), Recall(1), AUC(1)]
    found = certify_predictions([0] * 300, [0] * 300, metrics=metrics, y_score=np.c_[1 - P, P])
    observed = [found.claim(each).observed for each in metrics]
    assert observed == [pytest.approx(np.mean(P**2)), 0, None, None]
    assert Certificate.from_json(found.to_json()).verify()


@pytest.mark.parametrize("metric", [Specificity("Sick"), Specificity(1), Recall("ill")])
def test_a_misnamed_label_is_refused(metric):
    with pytest.raises(ValueError, match="not among the classes"):
        certify_predictions(Y, Y, metrics=metric)
