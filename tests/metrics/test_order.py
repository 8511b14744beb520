"""No claim without a draw depends on the order of the rows, or on what the groups are called."""

import itertools

import numpy as np
import pytest
from scipy import stats
from support.claims import METRICS, checked, inputs, model_for, table
from support.simulated_claims import flagged
from support.tools import quiet

from sk_pacbayes import Certificate, certify, certify_comparison, certify_predictions
from sk_pacbayes.metrics import AUC, Brier, ErrorQuantile, ErrorRate

pytestmark = quiet


def rows_and_reorderings(task, unit, decimals):
    rng = np.random.default_rng(0)
    rows = table(task, unit, n=120)
    rows["score"] = (0.6 * rows.score + 0.4 * rng.random(len(rows))).round(decimals)
    rows["old"] = (0.5 * rows.score + 0.5 * rng.random(len(rows))).round(decimals)
    renamed = rows.assign(unit=rng.permutation(120).astype(str)[rows.unit])
    return rows, renamed.iloc[rng.permutation(len(rows))], rows.sort_values(["y", "score"])


@pytest.mark.parametrize("decimals", [1, 12], ids=["tied scores", "distinct scores"])
@pytest.mark.parametrize("unit", ["rows", "groups"])
@pytest.mark.parametrize("task", METRICS)
def test_every_metric_overall_and_by_subgroup(task, unit, decimals):
    def claims(rows):
        groups = None if unit == "rows" else rows.unit
        metrics = [each for each in METRICS[task] if unit == "rows" or not isinstance(each, AUC)]
        options = {"metrics": metrics, "groups": groups, "by": rows.site}
        found = certify(model_for(rows), inputs(rows), rows.y, **options)
        return [(c.bound, c.observed, c.evidence) for c in found.claims], found

    (first, certificate), *others = map(claims, rows_and_reorderings(task, unit, decimals))
    checked(certificate)
    assert all(each == first for each, _ in others)


class Scorer:
    classes_ = np.array([False, True])

    def __init__(self, column):
        self.column = column

    def predict(self, X):
        return X[:, self.column] > 0.4

    def predict_proba(self, X):
        return np.column_stack([1 - X[:, self.column], X[:, self.column]])


@pytest.mark.parametrize("unit", ["rows", "groups"])
@pytest.mark.parametrize("metric", [Brier(True), ErrorRate()], ids=repr)
def test_a_comparison(metric, unit):
    def bound(rows):
        X = rows[["score", "old"]].to_numpy()
        options = {"metric": metric, "groups": None if unit == "rows" else rows.unit}
        found = certify_comparison(Scorer(0), Scorer(1), X, rows.y == "sick", **options)
        return checked(found).bound

    assert len(set(map(bound, rows_and_reorderings("classification", unit, 1)))) == 1


def test_a_quantile_holds_where_the_rows_of_each_group_are_in_order():
    rng = np.random.default_rng(0)
    groups = np.arange(700) // 10
    bounds = []
    for _ in range(20):
        errors = np.arange(700) % 10 + rng.uniform(0, 2, 700)
        found = certify_predictions(errors, 0 * errors, groups=groups, metrics=ErrorQuantile())
        bounds.append(found.bound)
    assert not flagged([bound < 9.5 for bound in bounds])  # a tenth of the errors is above 9.5
    assert max(bounds) < 10.5


@pytest.mark.filterwarnings("ignore::sk_pacbayes.CertificateWarning")
def test_an_auc_of_four_distinct_scores_is_false_no_more_often_than_delta():
    """Every possible sample. A pair is in wrong order if its rows score 1 and 2, so with p·q."""
    rows = np.arange(10)
    ends = np.zeros((2, 11, 11))
    for low, high in np.ndindex(11, 11):
        scores = np.r_[np.where(rows < low, 1, 3), np.where(rows < high, 2, 0)]
        found = certify_predictions([1] * 10 + [0] * 10, None, y_score=scores, metrics=[AUC(1)])
        ends[:, low, high] = found.bound, found.at(0.1).two_sided().claim(AUC(1)).interval[1]
    assert Certificate.from_json(found.to_json()).verify()
    for p, q in itertools.product(np.linspace(0.05, 0.95, 19), repeat=2):
        chances = np.outer(stats.binom.pmf(range(11), 10, p), stats.binom.pmf(range(11), 10, q))
        assert chances[ends[0] > 1 - p * q].sum() <= 0.05
        assert chances[ends[1] < 1 - p * q].sum() <= 0.05
