"""Rechecking a certificate, and restating it at another confidence."""

import math
from dataclasses import FrozenInstanceError, replace

import pytest
from scipy.stats import beta
from support.certificates import KINDS, edited, made, unnoticed_edits, with_errors

from sk_pacbayes import Certificate, CertificateWarning


def refuse(certificate, path, change):
    tampered = edited(certificate, path, change)
    with pytest.raises(ValueError, match=r"does not verify|well-formed"):
        Certificate.from_json(tampered).verify()


@pytest.mark.parametrize("kind", KINDS)
def test_an_honest_certificate_verifies(kind):
    assert made(kind).verify() is True


@pytest.mark.parametrize("kind", KINDS)
def test_verify_catches_each_changed_figure(kind):
    # Nothing else follows from these, or less than the tolerance does.
    free = {
        "first-order": ("lam",),
        "occam": ("weights", "lam", "observed_loss"),
        "oob": ("observed_loss", "observed", "risk", "evidence.n"),
        "groups": ("baseline", "claims.n_rows"),
        "private": ("lam",),
    }.get(kind, ())
    assert not unnoticed_edits(made(kind).to_json(), free)


@pytest.mark.parametrize(
    ("kind", "path", "change"),
    [
        ("model", ["claims"], lambda claims: claims[:-1]),
        ("model", ["claims"], lambda claims: claims[1:]),
        ("model", ["claims"], lambda claims: claims[::-1]),
        ("model", ["claims", 1, "metric", "label"], "another"),
        ("model", ["design", "type"], "IndependentGroups"),
        ("model", ["evidence", 0, "risk"], 0.01),
        ("groups", ["design", "type"], "IndependentRows"),
        ("tandem", ["design", "type"], "IndependentGroups"),
        ("kl", ["claims", 0, "method"], "mcallester"),
        ("kl", ["claims", 0, "method"], "catoni"),
        ("kl", ["posterior", "combination"], "vote"),
        ("kl", ["posterior"], {"type": "FixedModel"}),
        ("kl", ["posterior", "weighting"], "conditioned"),
        ("kl", ["posterior", "holdout"], "oob"),
        ("kl", ["evidence", 0, "voter_counts"], [9000] * 3),
        ("occam", ["evidence", 0, "voter_risks"], [0.0] * 3),
        ("catoni", ["posterior", "n_lams"], 1),
        ("localized", ["posterior", "weighting"], "prior"),
        ("private", ["posterior", "epsilon"], None),
        ("search", ["n_candidates"], 1),
        ("tandem", ["posterior", "weighting"], "prior"),
        ("tandem", ["posterior", "holdout"], "oob"),
        ("tandem", ["posterior", "lam"], 1.0),
        ("binomial", ["posterior", "weighting"], "prior"),
        ("oob", ["posterior", "holdout"], "split"),
        ("oob", ["sample_weight"], True),
    ],
)
def test_verify_catches_changed_evidence_and_dropped_prices(kind, path, change):
    refuse(made(kind), path, change)


def test_the_error_names_the_figure_and_both_values():
    with pytest.raises(ValueError, match=r"bound as 0\.1, .* give 0\.11699"):
        replace(made("model"), bound=0.1).verify()


def test_a_certificate_cannot_be_changed_in_place():
    with pytest.raises(FrozenInstanceError):
        made("model").bound = 0.0


def test_at_restates_the_overall_and_the_class_bounds():
    stricter = made("model").at(0.01)
    assert stricter.delta == 0.01
    assert stricter.bound == pytest.approx(beta.isf(0.01, 101, 900))
    assert stricter.class_bounds["a"] == pytest.approx(beta.isf(0.01 / 2, 51, 450))
    assert stricter.predicted_class_bounds["b"] == pytest.approx(beta.isf(0.01 / 2, 51, 450))


def test_at_keeps_paying_for_the_search_and_the_choice_of_lam():
    certificate = made("search")
    lam, grid = certificate.posterior.lam, certificate.posterior.n_lams
    assert grid > 1
    complexity = (certificate.kl + math.log(2 * grid / 0.01)) / certificate.n
    catoni = math.expm1(-lam * certificate.empirical_risk - complexity) / math.expm1(-lam)
    assert certificate.at(0.01).bound == pytest.approx(catoni)


@pytest.mark.filterwarnings("ignore::sk_pacbayes.CertificateWarning")
@pytest.mark.parametrize("kind", KINDS)
def test_more_confidence_costs_a_larger_bound_and_can_be_undone(kind):
    stricter = made(kind).at(0.001)
    assert stricter.bound > made(kind).bound
    assert stricter.verify()
    assert stricter.at(0.05) == made(kind)


def test_at_keeps_doubts_and_judges_usefulness_afresh():
    certificate = replace(with_errors(10, 40), caveats=("A doubt.",))
    with pytest.warns(CertificateWarning, match="no better than the baseline"):
        stricter = certificate.at(1e-6)
    assert len(stricter.caveats) == 2
    assert stricter.at(0.05).caveats == ("A doubt.",)


@pytest.mark.parametrize("delta", [0, 1, 95, -0.1, math.nan, "0.05", None])
def test_at_refuses_what_is_no_chance(delta):
    with pytest.raises(ValueError, match="delta must be"):
        made("model").at(delta)
