"""Every metric, by every way in, against its definition."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk
from support.claims import METRICS, checked, expected, figures, inputs, model_for, table
from support.tools import cases, clopper_pearson, quiet

from sk_pacbayes import CertifiedClassifier, CertifiedRegressor, certify, certify_predictions
from sk_pacbayes.metrics import (
    AUC,
    F1,
    Brier,
    Cost,
    ErrorQuantile,
    ErrorRate,
    Loss,
    MeanAbsoluteError,
    MeanSquaredError,
    NegativePredictiveValue,
    Precision,
    Recall,
    Sensitivity,
    Specificity,
    Within,
)

pytestmark = quiet


def from_model(rows, **options):
    return certify(model_for(rows), inputs(rows), rows.y, **options), rows


def from_predictions(rows, **options):
    score = rows.score if any(metric.scores for metric in options["metrics"]) else None
    return certify_predictions(rows.y, rows.said, y_score=score, **options), rows


def from_wrapper(rows, groups, by, **options):
    kind = CertifiedRegressor if rows.y.dtype == float else CertifiedClassifier
    wrapper = kind(model_for(rows), holdout=0.7, random_state=0, **options)
    wrapper.fit(inputs(rows), rows.y, groups=groups, by=by)
    return wrapper.certificate_, rows.iloc[wrapper.holdout_indices_]


@pytest.mark.parametrize("way", [from_model, from_predictions, from_wrapper])
@pytest.mark.parametrize("unit", ["rows", "groups", "copies"])
@pytest.mark.parametrize("task", METRICS)
def test_each_claim_has_its_share_of_delta_overall_and_by_subgroup(task, unit, way):
    given = table(task, unit)
    metrics = [each for each in METRICS[task] if unit != "groups" or each.is_row_mean]
    groups = None if unit == "rows" else given.unit
    certificate, rows = way(given, metrics=metrics, delta=0.1, groups=groups, by=given.site)
    for metric in metrics:
        claim = certificate.claim(metric)
        close = {"rel": 0.02} if claim.method == "ladder" else {"abs": 1e-8}
        wanted = expected(metric, rows, 0.1 / len(metrics))
        assert figures(claim) == pytest.approx(wanted, **close), metric
        for site, own in rows.groupby("site"):
            wanted = expected(metric, own, 0.1 / (3 * len(metrics)))
            assert figures(certificate.claim(metric, site)) == pytest.approx(wanted, **close), (
                metric
            )
    first = (metrics[0], 0.1 / len(metrics)) if task == "regression" else (ErrorRate(), 0.1)
    assert checked(certificate).bound == pytest.approx(expected(first[0], rows, first[1])[1])


@pytest.mark.parametrize("task", METRICS)
def test_restating_gives_the_bounds_of_the_other_delta(task):
    rows, metrics = table(task), METRICS[task]
    restated = from_predictions(rows, metrics=metrics)[0].at(1e-4)
    for metric in metrics:
        wanted = expected(metric, rows, 1e-4 / len(metrics))
        assert figures(restated.claim(metric)) == pytest.approx(wanted, abs=1e-8), metric


def test_observed_figures_are_those_of_scikit_learn():
    rng = np.random.default_rng(0)
    y, score = rng.random(500) < 0.7, rng.random(500)
    score = ((score + y) / 2 * rng.random(500) ** 0.3).round(2)
    said = score > 0.4
    wanted = {
        Sensitivity(True): sk.recall_score(y, said),
        Specificity(True): sk.recall_score(y, said, pos_label=False),
        Precision(True): sk.precision_score(y, said),
        NegativePredictiveValue(True): sk.precision_score(y, said, pos_label=False),
        F1(True): sk.f1_score(y, said),
        AUC(True): sk.roc_auc_score(y, score),
        Brier(True): sk.brier_score_loss(y, score),
    }
    found = certify_predictions(y, said, metrics=list(wanted), y_score=score)
    assert {m: found.claim(m).observed for m in wanted} == pytest.approx(wanted)
    wanted = {
        MeanAbsoluteError(1): sk.mean_absolute_error(y, score),
        MeanSquaredError(1): sk.mean_squared_error(y, score),
    }
    found = certify_predictions(y, score, metrics=list(wanted))
    assert {m: found.claim(m).observed for m in wanted} == pytest.approx(wanted)


COUNTS = [600, 250, 100, 40, 10]


@cases(
    {
        "cost": (Cost({(0, 1): 1, (0, 2): 2, (0, 3): 5}, default=10), range(5), 10),
        "absolute": (MeanAbsoluteError(10), [0, -1, 2, 5, 700], 10),
        "squared": (MeanSquaredError(10), np.sqrt([0, 10, 20, 50, 900]), 100),
        "own": (Loss(lambda y, said: said, low=0, high=10, name="x"), [0, 1, 2, 5, 10], 10),
    }
)
def test_the_reference_value_of_the_mean_bound_is_met_and_not_undercut(case):
    metric, predictions, scale = case
    certificate = certify_predictions([0] * 1000, np.repeat(predictions, COUNTS), metrics=metric)
    assert -1e-12 < certificate.claim(metric).bound / scale - 0.083866611771 < 1e-9


def test_a_lower_bound_is_rounded_down():
    claim = certify_predictions([1] * 1000, [0] * 100 + [1] * 900, metrics=Recall(1)).claim(
        Recall(1)
    )
    assert -1e-9 < claim.bound - (1 - 0.116991532096) < 1e-12


def auc(y, score, **options):
    certificate = certify_predictions(y, y, metrics=AUC(1), y_score=score, **options)
    return checked(certificate).claim(AUC(1))


def test_auc_takes_infinite_scores():
    claim = auc([0, 0, 1, 1], [-np.inf, np.inf, np.inf, 3])
    assert claim.observed == sk.roc_auc_score([0, 0, 1, 1], [0, 9, 9, 3])


@pytest.mark.parametrize(("n", "bound"), [(1, np.inf), (28, np.inf), (29, 29), (45, 45), (46, 45)])
def test_a_quantile_needs_29_rows_and_46_to_spare_one(n, bound):
    certificate = certify_predictions(np.arange(1, n + 1), np.zeros(n), metrics=ErrorQuantile())
    assert checked(certificate).bound == bound
    assert any("needs 29" in caveat for caveat in certificate.caveats) == (n < 29)


@pytest.mark.parametrize("delta", [0.05, 1e-12])
def test_a_quantile_of_many_rows_is_still_the_exact_order_statistic(delta):
    errors = np.random.default_rng(0).pareto(1, 50_000)
    certificate = certify_predictions(errors, 0 * errors, metrics=ErrorQuantile()).at(delta)
    assert certificate.bound == np.sort(errors)[int(stats.binom.isf(delta, errors.size, 0.9))]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("offset", [0, 10_000])
def test_within_reads_decimals_as_they_are_written(dtype, offset):
    truth, said = (each.ravel() + offset for each in np.mgrid[-20:20, -20:20])
    for tenths in (0, 2, 3):
        metric = Within(tenths / 10)
        found = certify_predictions(
            (truth / 10).astype(dtype), (said / 10).astype(dtype), metrics=metric
        )
        assert found.bound == pytest.approx(
            1 - clopper_pearson(np.sum(abs(truth - said) > tenths), 1600)
        )


def test_within_forgives_no_error_that_a_float_can_show():
    certificate = certify_predictions([1e16, 0], [1e16 + 2, np.nextafter(1, 2)], metrics=Within(1))
    assert certificate.claim(Within(1)).observed == 0


@pytest.mark.parametrize("unit", [1e-120, 1e120])
def test_bounds_scale_with_the_unit_of_y(unit):
    rows = table("regression", n=100)

    def bounds(size):
        metrics = [ErrorQuantile(), MeanAbsoluteError(size), MeanSquaredError(size), Within(size)]
        found = certify_predictions(rows.y * size, rows.said * size, metrics=metrics)
        return np.array([claim.bound for claim in checked(found).claims])

    assert bounds(unit) / [unit, unit, unit**2, 1] == pytest.approx(bounds(1))
