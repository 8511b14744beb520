"""How much worse a new model can be than an old one."""

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from support.claims import CLASSES, Told, ToldNumber, checked, figures, inputs, model_for, table
from support.tools import cases, quiet

from sk_pacbayes import certify_comparison
from sk_pacbayes.bounds import mean_bound
from sk_pacbayes.metrics import (
    AUC,
    F1,
    Brier,
    Cost,
    Difference,
    ErrorQuantile,
    MeanSquaredError,
    NegativePredictiveValue,
    Precision,
    Recall,
    Within,
)

pytestmark = quiet


def on_last_columns(model):
    return make_pipeline(FunctionTransformer(lambda X: X[:, 2:]), FrozenEstimator(model))


@pytest.mark.parametrize("both_wrong", [0, 400])
def test_the_reference_value_is_met_whatever_the_models_share(both_wrong):
    new, old = np.repeat([[1, 0, 1, 0], [0, 1, 1, 0]], [20, 30, both_wrong, 950 - both_wrong], 1)
    model, X = Told().fit(None, [0, 1]), np.column_stack([new, new, old])
    certificate = checked(certify_comparison(model, on_last_columns(model), X, [0] * 1000))
    assert certificate.bound == pytest.approx(0.002627318, abs=1e-9)
    assert certificate.empirical_risk == pytest.approx(-0.01)
    assert "by at most 0.27 percentage points" in " ".join(str(certificate).split())


@pytest.mark.parametrize("unit", ["rows", "groups"])
@cases(
    {
        "recall": (Recall("sick"), 1, lambda r: 1.0 * (r.said != "sick")[r.y == "sick"]),
        "brier": (Brier("sick"), 1, lambda r: (r.score - (r.y == "sick")) ** 2),
        "cost": (
            Cost({("well", "well"): -2}, 3),
            5,
            lambda r: 3 * (r.y != r.said) - 2 * ((r.y == "well") & (r.said == "well")),
        ),
        "squared": (MeanSquaredError(2), 4, lambda r: np.minimum((r.y - r.said) ** 2, 4)),
        "within": (Within(1), 1, lambda r: 1.0 * (abs(r.y - r.said) > 1)),
    }
)
def test_it_is_the_mean_bound_on_the_difference_of_losses(case, unit):
    metric, width, loss = case
    new = table(metric.task, unit, n=200)
    old = new.assign(said=np.roll(new.said, 1), score=np.roll(new.score, 1))
    model, X = model_for(new), np.column_stack([inputs(new), inputs(old)])
    groups = None if unit == "rows" else new.unit
    certificate = certify_comparison(
        model, on_last_columns(model), X, new.y, metric=metric, delta=0.1, groups=groups
    )
    gaps = (loss(new) - loss(old)).groupby(new.unit).mean()
    bound = 2 * width * mean_bound((gaps + width) / (2 * width), delta=0.1) - width
    claim = checked(certificate).claim(Difference(metric))
    assert figures(claim) == pytest.approx((gaps.mean(), bound, gaps.size))
    assert certificate.bound == claim.bound < 0
    assert "better than under the old one by at least" in " ".join(str(certificate).split())


ROWS = table("classification")
MODEL, NUMBERS = model_for(ROWS), ToldNumber().fit(None, None)


def test_models_that_know_other_classes_are_compared_by_label():
    old = DummyClassifier().fit([[0]] * 3, ["a", "well", "well"])
    gap = np.mean(ROWS.y != ROWS.said) - np.mean(ROWS.y != "well")
    assert certify_comparison(MODEL, old, inputs(ROWS), ROWS.y).empirical_risk == pytest.approx(gap)


@cases(
    {
        **{
            repr(metric): (MODEL, MODEL, metric, "cannot be compared on")
            for metric in (Precision(0), NegativePredictiveValue(0), F1(0), ErrorQuantile())
        },
        "a list": (MODEL, MODEL, [Recall("sick")], "metric must be one of"),
        "two tasks": (MODEL, NUMBERS, None, "classification and the old one for regression"),
        "no metric": (NUMBERS, NUMBERS, None, "given for regressors"),
        "no label": (MODEL, MODEL, Recall("ill"), "not among the classes"),
        "no model": (MODEL, CLASSES, None, "old must be a fitted"),
    }
)
def test_what_cannot_be_compared_is_refused(case):
    with pytest.raises(ValueError, match=case[3]):
        certify_comparison(case[0], case[1], inputs(ROWS), ROWS.y, metric=case[2])


def test_two_aucs_are_compared_on_the_same_pairs():
    rows = table("classification", n=400)
    rows["score"] = (rows.score + np.random.default_rng(0).random(400)) / 2
    model = model_for(rows)

    def compared(old_score):
        X = np.column_stack([inputs(rows), inputs(rows.assign(score=old_score))])
        old = on_last_columns(model)
        return checked(certify_comparison(model, old, X, rows.y, metric=AUC("sick")))

    # Scores in the same order differ on no pair, so each of the rows has the value 0.
    n_sick = np.sum(rows.y == "sick")
    alike = compared(rows.score**2)
    assert alike.bound == pytest.approx(2 * mean_bound([0.5], [n_sick]) - 1)

    backwards = compared(1 - rows.score)
    auc = roc_auc_score(rows.y == "sick", rows.score)
    assert backwards.empirical_risk == pytest.approx(1 - 2 * auc)
    assert backwards.empirical_risk <= backwards.bound < 0
    assert "AUC for sick on new rows under the new model is better" in str(backwards)
