"""``two_sided``: each claim's other end, from outside formulas."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import brentq
from scipy.special import rel_entr
from support import certificates, metric_certificates
from support.certificates import edited, is_refused, with_errors
from support.claims import checked
from support.tools import cases, data, quiet

from sk_pacbayes import (
    Certificate,
    LinearGibbsClassifier,
    Monitor,
    certify_losses,
    certify_predictions,
    certify_votes,
)
from sk_pacbayes.bounds import mean_bound, running_bound
from sk_pacbayes.metrics import F1, ErrorQuantile, ErrorRate, MeanAbsoluteError, Precision, Recall

pytestmark = quiet

STORED = sorted((Path(__file__).parents[1] / "releases").glob("format*/*.json"))
STORED = [file for file in STORED if not file.stem.endswith("intervals")]  # restated already
LEAK = "It has seen these rows. [trained-on-rows]"


def check_restating(certificate):
    both = certificate.two_sided()
    assert both.intervals and not certificate.intervals
    assert Certificate.from_json(both.to_json()) == both and both.verify()
    assert both.two_sided() == both
    assert both.at(0.01) == certificate.at(0.01).two_sided()
    assert both.target_met == certificate.target_met
    for claim, one_sided in zip(both.claims, certificate.claims, strict=True):
        low, high = claim.interval
        assert claim.bound == (low if claim.metric.at_least else high)
        assert claim.loss_bound >= one_sided.loss_bound - 1e-9
        assert low <= high
        if claim.observed is not None:
            assert claim.loss_floor <= claim.observed_loss


@pytest.mark.parametrize(
    ("made", "kind"),
    [(each.made, kind) for each in (certificates, metric_certificates) for kind in each.KINDS],
)
def test_every_kind_is_restated_stored_and_verified(made, kind):
    check_restating(made(kind))


@pytest.mark.parametrize("file", STORED, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_so_is_every_stored_certificate(file):
    check_restating(Certificate.from_json(file.read_bytes()))


def test_the_reference_interval_is_met_from_outside():
    low, high = with_errors(100, 1000).two_sided().claim(ErrorRate()).interval
    assert -1e-9 < low - 0.082105334356 < 1e-12
    assert -1e-12 < high - 0.120287936519 < 1e-9
    assert with_errors(100, 1000).claim(ErrorRate()).interval[0] == 0


def test_a_class_table_pays_for_its_classes_and_both_sides():
    exact = stats.binomtest(450, 500).proportion_ci(1 - 0.05 / 2)
    assert with_errors(100, 1000).two_sided().claim(Recall("a")).interval == pytest.approx(exact)


def test_a_changed_end_does_not_verify():
    text = with_errors(100, 1000).two_sided().to_json()
    for key in ("loss_floor", "other_end"):
        assert is_refused(edited(text, ["claims", 0, key], 0.09))
    both = edited(text, ["claims", 0], lambda c: c | {"loss_floor": 0.09, "other_end": 0.09})
    assert is_refused(both)
    assert is_refused(edited(text, ["intervals"], False))


def test_without_a_proof_every_value_is_allowed():
    proved = with_errors(100, 1000)
    doubted = replace(proved, caveats=[LEAK])
    both = checked(doubted.two_sided())
    assert {claim.interval for claim in both.claims} == {(0, 1)}
    assert replace(proved.two_sided(), caveats=[LEAK]) == both
    assumed = both.assuming("trained-on-rows")
    assert assumed == doubted.assuming("trained-on-rows").two_sided()
    assert assumed.claims == proved.two_sided().claims


def test_losses_that_were_rounded_up_are_rounded_down():
    rng = np.random.default_rng(0)
    losses = np.where(rng.random(12_000) < 0.3, 1, rng.random(12_000) / 10)
    exact = 1 - mean_bound(1 - losses, delta=0.025)
    claim = certify_losses(losses).two_sided().claims[0]
    assert claim.evidence.rounded and exact - 1e-4 < claim.interval[0] < exact

    monitor = Monitor(MeanAbsoluteError(1)).update(losses, 0 * losses)
    exact = 1 - running_bound(1 - losses, delta=0.025)
    assert exact - 3e-4 < checked(monitor.certificate.two_sided()).claims[0].interval[0] < exact


@pytest.mark.parametrize("n", [40, 400, 20_000])
def test_a_quantile_lies_between_two_order_statistics(n):
    errors = np.sort(np.random.default_rng(0).pareto(1, n))
    found = certify_predictions(errors, 0 * errors, metrics=ErrorQuantile()).two_sided()
    low = errors[int(stats.binom.ppf(0.025, n, 0.9)) - 1]
    assert found.claims[0].interval == (low, found.bound)

    # Groups of one row say the same, as far as their ladder has the rungs.
    grouped = certify_predictions(errors, 0 * errors, metrics=ErrorQuantile(), groups=np.arange(n))
    assert 0.995 * low <= grouped.two_sided().claims[0].interval[0] <= low


def test_an_old_quantile_has_no_lower_end_since_its_small_errors_are_gone():
    stored = (STORED[0].parents[1] / "format2" / "regression.json").read_bytes()
    assert Certificate.from_json(stored).two_sided().claim(ErrorQuantile()).interval[0] == 0


def test_f1_on_groups_of_one_row_is_the_binomial_interval():
    y, said = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [70, 20, 10, 100], axis=1)
    found = certify_predictions(y, said, metrics=F1(1), groups=np.arange(200)).two_sided()
    jaccard = np.array(stats.binomtest(70, 100).proportion_ci())
    assert found.claim(F1(1)).interval == pytest.approx(2 * jaccard / (1 + jaccard))


def test_with_prevalence_each_term_takes_its_other_side():
    y, said = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [180, 20, 25, 475], axis=1)
    found = certify_predictions(y, said, metrics=Precision(1), prevalence={1: 0.03}).two_sided()
    hits, alarms = (
        np.array(stats.binomtest(*counts).proportion_ci(0.975))
        for counts in [(180, 200), (25, 500)]
    )
    precision = 0.03 * hits / (0.03 * hits + 0.97 * alarms[::-1])
    assert checked(found).claim(Precision(1)).interval == pytest.approx(precision)
    errors = 0.03 * (1 - hits[::-1]) + 0.97 * alarms
    assert found.claim(ErrorRate()).interval == pytest.approx(errors)


@cases(
    {
        "voters": lambda: certificates.made("kl"),
        "gaussian": lambda: (
            LinearGibbsClassifier(method="kl", random_state=0)
            .fit(*data(600, class_sep=0.5))
            .certificate_
        ),
    }
)
def test_the_kl_bound_has_its_lower_root(case):
    both = case().two_sided()
    claim = both.claims[0]
    level = 0.05 / np.prod([factor for _, factor in claim.prices])
    budget = (both.kl + np.log(2 * np.sqrt(claim.n) / level)) / claim.n
    risk = claim.observed

    def excess(p):
        return rel_entr(risk, p) + rel_entr(1 - risk, 1 - p) - budget

    assert dict(claim.prices)["sides"] == 2
    assert -1e-7 < claim.interval[0] - brentq(excess, 1e-12, risk, xtol=1e-15) < 0


def tied_votes():
    y = np.arange(400) % 2
    return certify_votes(np.column_stack([y, np.where(np.arange(400) < 100, 1 - y, y)]), y)


@cases(
    {
        "c-bound": lambda: certificates.made("c-bound"),
        "ties count as errors": tied_votes,
        "target": lambda: metric_certificates.made("threshold-met"),
    }
)
def test_a_claim_without_another_side_keeps_its_bound(case):
    certificate = case()
    metric = certificate.decision.metric if certificate.decision else ErrorRate()
    claim = certificate.two_sided().claim(metric)
    assert claim.interval == certificate.claim(metric).interval
    assert claim.other_end == metric.value(0)
