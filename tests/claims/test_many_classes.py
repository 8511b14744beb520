"""Known class shares with many classes, where all classes are bounded at once."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import brentq
from scipy.special import rel_entr
from support.certificates import unnoticed_edits
from support.claims import checked
from support.tools import clopper_pearson, quiet

from sk_pacbayes import CertifiedThresholdClassifier, SavedOutputs, certify_predictions
from sk_pacbayes._certificate.issuing import issue
from sk_pacbayes._certificate.threshold_grid import CANDIDATES
from sk_pacbayes.metrics import NegativePredictiveValue, Precision, Specificity

pytestmark = quiet

UNEQUAL = [0.15] * 4 + [0.4 / 6] * 6


def certified(shares, size, **options):
    """Every tenth row of a class is taken as the next class."""
    y = np.repeat(np.arange(len(shares)), size)
    said = np.where(np.arange(y.size) % 10, y, (y + 1) % len(shares))
    return certify_predictions(y, said, prevalence=dict(enumerate(shares)), **options)


def kl_root(observed, n, level, towards):
    def excess(p):
        return n * (rel_entr(observed, p) + rel_entr(1 - observed, 1 - p)) + np.log(level)

    return brentq(excess, observed, towards, xtol=1e-14)


@pytest.mark.parametrize(
    ("shares", "size", "bound"),
    [([1 / 26] * 26, 100, 0.115013513536), (UNEQUAL, 200, 0.121781023762)],
)
def test_the_reference_values_are_met_from_the_safe_side(shares, size, bound):
    assert -1e-12 < checked(certified(shares, size)).bound - bound < 1e-9


def test_the_lower_end_is_hoeffdings_too():
    low, high = checked(certified(UNEQUAL, 200).two_sided()).claims[0].interval
    assert low == pytest.approx(1.5 * kl_root(0.1 / 1.5, 2000, 0.025, 1e-9))
    assert high == pytest.approx(1.5 * kl_root(0.1 / 1.5, 2000, 0.025, 0.9))


def test_each_sum_of_a_ratio_has_half_of_the_level():
    def loss_bound(metric):
        return checked(certified([0.1] * 10, 200, metrics=metric)).claim(metric).loss_bound

    wrong = 0.9 * kl_root(20 / 1800, 1800, 0.025, 0.9)
    right = 0.1 * (1 - clopper_pearson(20, 200, 0.025))
    assert loss_bound(Precision(0)) == pytest.approx(wrong / (wrong + right))
    wrong = 0.1 * clopper_pearson(20, 200, 0.025)
    right = 0.9 * kl_root(1780 / 1800, 1800, 0.025, 0.1)
    assert loss_bound(NegativePredictiveValue(0)) == pytest.approx(wrong / (wrong + right))


def test_a_class_without_rows_takes_the_worst_value():
    y = np.repeat(np.arange(9), 200)
    said = np.where(np.arange(y.size) % 10, y, 9)
    found = checked(certify_predictions(y, said, prevalence=dict.fromkeys(range(10), 0.1)))
    assert found.method == "pooled-prevalence"
    assert found.bound == pytest.approx(0.1 + 0.9 * kl_root(0.1, 1800, 0.05, 0.9))


def test_the_form_is_chosen_by_the_sizes_and_never_by_the_errors():
    shares = {0: 0.98, 1: 0.01, 2: 0.01}
    for sizes, method in {(20, 900, 900): "prevalence", (980, 10, 10): "pooled-prevalence"}.items():
        y = np.repeat(np.arange(3), sizes)
        for said in (y, np.zeros_like(y), np.ones_like(y), (y + 1) % 3):
            assert certify_predictions(y, said, prevalence=shares).method == method


@pytest.mark.parametrize("shares", [(0.8, 0.1, 0.1), (0.7, 0.2, 0.1), (0.6, 0.2, 0.2)])
def test_an_easy_common_class_is_bounded_no_worse_than_class_by_class(shares):
    errors = (2, 300, 300)
    y = np.repeat(np.arange(3), 1000)
    said = np.where(np.arange(y.size) % 1000 < np.take(errors, y), (y + 1) % 3, y)
    found = certify_predictions(y, said, prevalence=dict(enumerate(shares)))
    one_by_one = [clopper_pearson(k, 1000, 0.05 / 3) for k in errors]
    assert found.bound == pytest.approx(np.dot(shares, one_by_one))


def test_a_threshold_is_the_last_that_passes_hoeffdings_test():
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(10), 200)
    score = rng.random(y.size) * np.where(y == 0, 1, 0.8)
    table = pd.DataFrame({"own": score, "other": (1 - score) / 9})
    model = SavedOutputs(list(range(10)), scores={k: "other" if k else "own" for k in range(10)})
    shares = dict.fromkeys(range(10), 0.1)
    clf = CertifiedThresholdClassifier(model, Specificity(0), 0.7, prevalence=shares).fit(table, y)
    assert checked(clf.certificate_).claim(Specificity(0)).method == "pooled-prevalence"
    middle = CANDIDATES[(CANDIDATES > 0.3) & (CANDIDATES < 0.7)]
    passed = [x for x in middle if kl_root(np.mean(score[y > 0] >= x), 1800, 0.05, 0.99) <= 0.3]
    assert clf.threshold_ == min(passed) > middle[0]


def test_a_stored_sum_of_bounds_keeps_its_figure():
    found = certified([1 / 26] * 26, 100)
    stored = issue(replace(found, claims=[replace(found.claims[0], method="prevalence")]))
    assert checked(stored).bound == pytest.approx(clopper_pearson(10, 100, 0.05 / 26))


def test_verify_catches_each_changed_figure():
    found = certified([0.25] * 4, [40, 50, 60, 70], metrics=Precision(0))
    assert not unnoticed_edits(found.to_json(), ("claims.baseline",))


@pytest.mark.parametrize("rates", [(0.3, 0.3, 0.3), (0.02, 0.5, 0.1), (0.9, 0.95, 0.6)])
def test_by_enumeration_each_end_fails_less_often_than_its_level(rates):
    sizes, shares = (12, 6, 6), (0.45, 0.35, 0.2)
    y = np.repeat(np.arange(3), sizes)
    found = certify_predictions(y, y, prevalence=dict(enumerate(shares)), delta=0.4).two_sided()
    claim = found.claims[0]
    assert claim.method == "pooled-prevalence"
    truth = np.dot(shares, rates)
    too_low = too_high = 0
    for errors in np.ndindex(13, 7, 7):
        parts = [replace(p, errors=k) for p, k in zip(claim.evidence.parts, errors, strict=True)]
        seen = replace(claim, evidence=replace(claim.evidence, parts=parts), observed_loss=1)
        low, high = found.prover.proved([seen])[0].interval
        chance = stats.binom.pmf(errors, sizes, rates).prod()
        too_low += chance * (high < truth)
        too_high += chance * (low > truth)
    assert 0.005 < max(too_low, too_high) <= 0.2
