"""A metric's baseline is the figure of the best constant prediction, found here by brute force."""

from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics as sk
from support.certificates import edited, is_refused
from support.metric_certificates import made

from sk_pacbayes import Certificate, CertificateWarning, certify_predictions
from sk_pacbayes import metrics as m

pytestmark = pytest.mark.filterwarnings("ignore::sk_pacbayes.CertificateWarning")

RNG = np.random.default_rng(0)
LABELS = RNG.choice(["a", "b", "c"], 300, p=[0.15, 0.25, 0.6])
GROUPS = np.where(LABELS == "c", RNG.integers(0, 10, 300), RNG.integers(0, 60, 300))
WEIGHTS = 1 / np.bincount(GROUPS)[GROUPS]
IS_A = LABELS == "a"


def claim(metric, y, said=None, **options):
    said = y if said is None else said
    return certify_predictions(y, said, metrics=[metric], **options).claim(metric)


def codes(y, said, metric, **options):
    certificate = certify_predictions(y, said, metrics=[metric], **options)
    return [caveat.code for caveat in certificate.caveats]


def mean_cost(y, said, sample_weight):
    costs = np.where(y == "a", 9, 1) * (y != said)
    return np.average(costs, weights=sample_weight)


def precision(y, said, sample_weight):
    return sk.precision_score(y == "a", said == "a", sample_weight=sample_weight, zero_division=0)


def negative_value(y, said, sample_weight):
    return sk.precision_score(y != "a", said != "a", sample_weight=sample_weight, zero_division=0)


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize(
    ("metric", "reference"),
    [
        (m.ErrorRate(), sk.zero_one_loss),
        (m.Cost({("a", "b"): 9, ("a", "c"): 9}), mean_cost),
        (m.Cost({("a", "a"): 0}), sk.zero_one_loss),
        (m.Loss(lambda y, p: (1 + 8 * (y == "a")) * (y != p), low=0, high=9, name="x"), mean_cost),
        (m.Precision("a"), precision),
        (m.NegativePredictiveValue("a"), negative_value),
    ],
)
def test_a_classifier_is_set_beside_the_best_class(metric, reference, grouped):
    weights = WEIGHTS if grouped else None
    figures = [reference(LABELS, np.full(300, each), sample_weight=weights) for each in "abc"]
    best = max(figures) if metric.at_least else min(figures)
    assert claim(metric, LABELS, groups=GROUPS if grouped else None).baseline == pytest.approx(best)


@pytest.mark.parametrize("grouped", [False, True])
def test_scores_are_set_beside_the_best_probability(grouped):
    options = {"y_score": IS_A * 1.0, "groups": GROUPS if grouped else None}
    tried = (IS_A - np.linspace(0, 1, 2001)[:, None]) ** 2
    best = np.average(tried, axis=1, weights=WEIGHTS if grouped else None).min()
    assert claim(m.Brier("a"), LABELS, **options).baseline == pytest.approx(best, abs=1e-7)
    assert claim(m.AUC("a"), LABELS, **options).baseline == 0.5


def test_f1_is_set_beside_naming_the_label_always():
    always = np.full(300, "a")
    assert claim(m.F1("a"), LABELS).baseline == pytest.approx(sk.f1_score(IS_A, always == "a"))
    constant = claim(m.F1("a"), LABELS, always, groups=GROUPS)
    assert constant.baseline == pytest.approx(constant.observed)


def test_known_class_shares_take_the_place_of_those_of_the_rows():
    prevalence = {"a": 0.03, "b": 0.9}
    for metric, expected in (
        (m.ErrorRate(), 0.1),
        (m.Precision("a"), 0.03),
        (m.Brier("a"), 0.03 * 0.97),
        (m.Cost({("a", "b"): 9}), 0.03 * 9 + 0.07),
    ):
        scores = IS_A * 1.0 if metric.scores else None
        found = claim(metric, LABELS, prevalence=prevalence, y_score=scores).baseline
        assert found == pytest.approx(expected)


def amounts(seed):
    """Whole numbers in two heaps, so that the best constant is neither the mean nor the median."""
    rng = np.random.default_rng(seed)
    return np.round(np.where(rng.random(300) < 0.4, rng.normal(0, 2, 300), rng.normal(40, 15, 300)))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("cap", [0.5, 6, 25, 1000])
def test_a_regressor_is_set_beside_the_best_number(seed, grouped, cap):
    y = amounts(seed)
    errors = np.abs(y - np.arange(-20 * 32, 100 * 32)[:, None] / 32)
    for metric, losses in (
        (m.MeanAbsoluteError(cap), np.minimum(errors, cap)),
        (m.MeanSquaredError(cap), np.minimum(errors, cap) ** 2),
        (m.Within(min(cap, 30)), errors > min(cap, 30)),
    ):
        least = np.average(losses, axis=1, weights=WEIGHTS if grouped else None).min()
        found = claim(metric, y, groups=GROUPS if grouped else None).baseline
        assert found == pytest.approx(1 - least if metric.at_least else least, rel=1e-4)


@pytest.mark.parametrize("q", [0.3, 0.5, 0.9, 0.999])
def test_a_quantile_is_set_beside_the_middle_of_the_narrowest_range(q):
    y = amounts(0)
    errors = np.abs(y - np.arange(-20, 100, 0.5)[:, None])
    best = np.quantile(errors, q, axis=1, method="inverted_cdf").min()
    assert claim(m.ErrorQuantile(q), y).baseline == best


def test_an_offset_and_outliers_cost_no_digits():
    y = np.r_[1e12 + np.tile([-1.0, 0.0, 1.0], 32), -1e300, 1e300, 0, 1e200]
    assert claim(m.MeanAbsoluteError(5), y).baseline == pytest.approx((64 + 4 * 5) / 100)
    assert claim(m.MeanSquaredError(5), y).baseline == pytest.approx((64 + 4 * 25) / 100)


def test_many_values_with_a_long_tail_give_the_variance_and_the_deviation_from_the_median():
    y = np.random.default_rng(0).lognormal(0, 2, 120_000)
    assert claim(m.MeanSquaredError(1e9), y).baseline == pytest.approx(y.var(), rel=1e-9)
    deviation = np.abs(y - np.median(y)).mean()
    assert claim(m.MeanAbsoluteError(1e9), y).baseline == pytest.approx(deviation, rel=1e-7)


def test_a_tolerance_counts_numbers_as_they_are_written():
    assert 0.7 + 2 * 0.05 < 0.8
    assert claim(m.Within(0.05), np.tile([0.7, 0.8, 5.5, 9.5], 25)).baseline == pytest.approx(0.5)


@pytest.mark.parametrize("n", [500, 20_000])
def test_a_loss_of_ones_own_is_searched_whatever_the_order_of_the_rows(n):
    y = np.random.default_rng(0).beta(1, 3, n)
    pinball = m.Loss(lambda y, p: np.maximum(0.9 * (y - p), 0.1 * (p - y)), low=0, high=1, name="x")
    best = sk.mean_pinball_loss(y, np.full(n, np.quantile(y, 0.9)), alpha=0.9)
    assert claim(pinball, y).baseline == claim(pinball, np.sort(y)).baseline
    assert claim(pinball, y).baseline == pytest.approx(best, rel=1e-4)


@pytest.mark.parametrize(
    ("metric", "y"),
    [
        (m.Recall("a"), LABELS),
        (m.Specificity("a"), LABELS),
        (m.Cost({("a", "b"): 1, ("a", "c"): 1}, default=0), LABELS),
        (m.Precision("a"), np.full(50, "a")),
        (m.Loss(lambda y, p: p < y, low=-1, high=1, name="shortfall"), amounts(0) + 0.5),
        (m.Within(500), amounts(0)),
        (m.ErrorQuantile(), np.full(50, 1.5)),
    ],
)
def test_where_a_constant_is_perfect_there_is_no_baseline_and_no_alarm(metric, y):
    assert claim(metric, y).baseline is None
    assert "baseline" not in codes(y, y, metric)


def test_a_loss_that_only_works_on_the_rows_themselves_has_no_baseline():
    by_row = m.Loss(lambda y, p: WEIGHTS * (y != p), low=0, high=1, name="weighted")
    assert claim(by_row, LABELS).baseline is None


def test_a_model_that_is_no_better_gets_one_caveat_with_both_figures():
    y = np.repeat(["sick", "well"], [50, 950])
    asked = [m.Brier("sick"), m.AUC("sick")]
    figures = "is 0.0575, against 0.0475; AUC for sick is 0.5, against 0.5"
    with pytest.warns(CertificateWarning, match=figures) as heard:
        certificate = certify_predictions(y, None, y_score=np.full(1000, 0.15), metrics=asked)
    assert len(heard) == 1
    assert [caveat.code for caveat in certificate.at(0.01).caveats] == ["baseline"]
    assert Certificate.from_json(certificate.to_json()) == certificate
    assert not codes(y, None, m.Brier("sick"), y_score=np.where(y == "sick", 0.06, 0.05))


def test_the_mean_itself_is_no_better_than_the_baseline():
    y = np.random.default_rng(0).normal(size=500)
    assert codes(y, np.full(500, y.mean()), m.MeanSquaredError(10)) == ["baseline"]
    assert not codes(y, 0.1 * y, m.MeanSquaredError(10))


def test_a_comparison_and_a_table_of_subgroups_have_none():
    assert made("comparison").headline.baseline is None
    assert {each.baseline for each in made("subgroups").family("subgroups")} == {None}


def test_the_error_rate_has_the_baseline_of_its_certificate():
    certificate = certify_predictions(LABELS, LABELS)
    assert certificate.headline.baseline == pytest.approx(np.mean(LABELS != "c"))
    assert is_refused(edited(certificate, ["claims", 0, "baseline"], 0.9))


def test_a_certificate_of_an_earlier_format_gains_no_caveat():
    for file in (Path(__file__).parents[1] / "releases" / "format2").glob("*.json"):
        certificate = Certificate.from_json(file.read_bytes())
        assert "constant" not in str(certificate.at(0.04).caveats)
        assert {each.baseline for each in certificate.family("metrics")} <= {None}
