"""Labels, scores and numbers as people have them, through ``certify`` and its kin."""

from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from support.claims import Told, checked, expected, figures, inputs, table
from support.tools import cases, data, quiet

from sk_pacbayes import certify, certify_comparison, certify_predictions
from sk_pacbayes.metrics import (
    AUC,
    F1,
    Brier,
    Cost,
    ErrorQuantile,
    ErrorRate,
    Loss,
    Recall,
    Specificity,
    Within,
)

pytestmark = quiet

X, Y = data(300, classes=2, class_sep=0.5)
MODEL = GaussianNB().fit(X, Y)
SAID, SCORES = MODEL.predict(X), MODEL.predict_proba(X)
X3, Y3 = data(150, classes=3, class_sep=0.5)


def all_figures(y, first, second):
    metrics = [kind(first) for kind in (Recall, Specificity, F1, AUC, Brier)]
    metrics += [
        Cost({(first, second): 5}),
        Loss(lambda truth, said: said == first, low=0, high=1, name="share"),
    ]
    found = checked(certify(GaussianNB().fit(X, list(y)), X, y, metrics=metrics))
    return np.array([figures(found.claim(metric)) for metric in metrics])


@cases(
    {
        "boolean": (Y == 1, False, True),
        "boolean by number": (pd.array(Y == 1, dtype="boolean"), 0, 1),
        "float": (Y * 1.0, 0, 1.0),
        "negative": (pd.Series(-Y, dtype="Int8"), np.int8(0), -1),
        "text": (np.array(["z", ""])[Y], "z", ""),
        "category": (pd.Categorical.from_codes(Y, ["z", "predicted"]), "z", "predicted"),
        "polars": (pl.Series(np.array(["a", "b"])[Y], dtype=pl.Categorical), "a", "b"),
    }
)
def test_the_type_of_the_labels_changes_no_figure(case):
    assert all_figures(*case) == pytest.approx(all_figures(Y, 0, 1))


@cases({"two classes": (X, Y), "three": (X3, Y3)})
def test_a_decision_function_gives_each_label_its_own_score(case):
    rows, y = case
    model, metrics = RidgeClassifier().fit(rows, y), [AUC(0), AUC(1)]
    found, scores = certify(model, rows, y, metrics=metrics), model.decision_function(rows)
    for label, score in enumerate([-scores, scores] if scores.ndim == 1 else scores.T[:2]):
        assert found.claim(AUC(label)).observed == pytest.approx(roc_auc_score(y == label, score))


def test_a_class_that_the_model_never_saw_has_the_least_score():
    found = certify(GaussianNB().fit(X3[Y3 > 0], Y3[Y3 > 0]), X3, Y3, metrics=[AUC(0), Brier(0)])
    assert found.claim(AUC(0)).observed == 0.5
    assert found.claim(Brier(0)).observed == pytest.approx(np.mean(Y3 == 0))


@cases(
    {
        "its own": SCORES[:, 0].tolist(),
        "one column": SCORES[:, :1],
        "sorted columns": SCORES,
        "named columns": pd.DataFrame(SCORES)[[1, 0]],
        "names from a CSV": pl.DataFrame({"1": SCORES[:, 1], "0": SCORES[:, 0]}),
        "other names": pd.DataFrame(SCORES, columns=["p0", "p1"]),
    }
)
def test_y_score_is_the_labels_own_or_a_table(case):
    found = certify_predictions(Y, SAID, metrics=AUC(0), y_score=case)
    assert found.claim(AUC(0)).observed == pytest.approx(roc_auc_score(Y == 0, SCORES[:, 0]))


def test_each_row_is_predicted_once_in_chunks():
    calls = []

    class Counting(Told):
        def predict(self, X):
            calls.append(len(X))
            return super().predict(X)

    rows = table("classification", n=40_000)
    metrics = [Recall("sick"), Brier("sick")]
    found = certify(
        Counting().fit(None, rows.y), inputs(rows), rows.y, metrics=metrics, by=rows.site
    )
    assert sum(calls) == 40_000 > max(calls)
    assert figures(found.claim(metrics[1])) == pytest.approx(expected(metrics[1], rows, 0.025))


NUMBERS = table("regression", n=200)


@cases(
    {
        "scikit-learn's": (Ridge(0).fit([[0], [1]], [0, 1]), NUMBERS.y),
        "any object": (SimpleNamespace(predict=lambda X: X), NUMBERS.y),
        "decimals": (Ridge(0).fit([[0], [1]], [0, 1]), [Decimal(each) for each in NUMBERS.y]),
    }
)
def test_a_regressor_is_told_how_far_off_90_percent_of_its_predictions_are(case):
    found = checked(certify(case[0], NUMBERS[["said"]].to_numpy(), case[1]))
    assert found.bound == pytest.approx(expected(ErrorQuantile(0.9), NUMBERS, 0.05)[1])
    assert "90% of predictions on new rows are off by at most" in str(found)


def never_run(X):
    pytest.fail("The model was run.")


IDLE = SimpleNamespace(predict=never_run, decision_function=never_run, classes_=np.array([0, 1]))


@cases(
    {
        "label": ({"metrics": Recall("1")}, r"label '1', which is not among the classes \[0, 1\]"),
        "label of a cost": ({"metrics": Cost({(0, 2): 5})}, "the label 2"),
        "no probabilities": ({"metrics": Brier(1)}, "has no predict_proba"),
        "a name": ({"metrics": "recall"}, "objects from sk_pacbayes.metrics"),
        "a class": ({"metrics": [ErrorRate]}, "objects from sk_pacbayes.metrics"),
        "two tasks": ({"metrics": [ErrorRate(), Within(1)]}, "metric for regression"),
        "other labels": ({"y": Y.astype(str)}, "another type"),
        "missing subgroup": ({"by": np.where(Y, np.nan, 1)}, "by has .* missing"),
        "delta": ({"delta": 5}, "delta must be"),
    }
)
def test_a_bad_question_is_refused_before_the_model_is_run(case):
    with pytest.raises(ValueError, match=case[1]):
        certify(IDLE, X, **{"y": Y} | case[0])


def test_the_old_model_is_checked_before_the_new_one_is_run():
    new = SimpleNamespace(**vars(IDLE), predict_proba=never_run)
    with pytest.raises(ValueError, match="has no predict_proba"):
        certify_comparison(new, IDLE, X, Y, metric=Brier(1))


@cases(
    {
        "no scores": (SimpleNamespace(predict=never_run), ValueError, "no decision_function"),
        "pairwise": (SVC(decision_function_shape="ovo").fit(X3, Y3), ValueError, "each pair"),
        "no classes": (
            SimpleNamespace(predict=lambda X: Y3, predict_proba=lambda X: np.eye(3)[Y3]),
            ValueError,
            "no classes_",
        ),
        "unfitted": (GaussianNB(), NotFittedError, "not fitted"),
    }
)
def test_a_model_without_a_score_for_each_class_is_refused(case):
    with pytest.raises(case[1], match=case[2]):
        certify(case[0], X3, Y3, metrics=AUC(1))


@cases(
    {
        "no scores": ({"metrics": AUC(1)}, "pass y_score"),
        "idle scores": ({"y_score": SCORES}, "no effect"),
        "logits": ({"metrics": Brier(1), "y_score": X[:, 0]}, "needs probabilities"),
        "NaN score": (
            {"metrics": AUC(1), "y_score": np.where(Y, np.nan, 0)},
            "y_score has .* missing",
        ),
        "one score, two labels": ({"metrics": [AUC(0), AUC(1)], "y_score": Y}, "a column for each"),
        "label": ({"metrics": Recall(2)}, "not among the classes"),
        "numbers, no metric": ({"y_pred": X[:, 0]}, "(?s)continuous.*ErrorQuantile"),
        "NaN": ({"metrics": Within(1), "y_pred": np.where(Y, np.nan, 0)}, "y_pred has .* missing"),
        "infinity": ({"metrics": Within(1), "y_pred": np.where(Y, np.inf, 0)}, "infinity"),
        "filled infinity": ({"metrics": Within(1), "y_pred": np.nan_to_num(Y + np.inf)}, "1e300"),
        "dates": ({"metrics": Within(1), "y_pred": Y.astype("M8[D]")}, "must hold numbers"),
    }
)
def test_bad_predictions_are_refused(case):
    with pytest.raises(ValueError, match=case[1]):
        certify_predictions(Y, **{"y_pred": SAID} | case[0])
