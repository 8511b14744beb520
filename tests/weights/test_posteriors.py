"""What the tempered and the conditioned posterior are, by the identities that define them."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.special import rel_entr
from support.exact_bounds import exp, log, mpf

from sk_pacbayes import bounds
from sk_pacbayes.posteriors import conditioned_posterior, log_partition, tempered_posterior

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
quick = settings(max_examples=50, derandomize=True, database=None, deadline=None)

RISKS = st.lists(st.integers(0, 100), min_size=4, max_size=4).map(lambda x: np.divide(x, 100))
WEIGHTS = (
    st.lists(st.integers(0, 50), min_size=4, max_size=4)
    .filter(any)
    .map(lambda x: np.divide(x, sum(x)))
)
SIZES, LAMS = st.integers(1, 100), st.floats(1e-3, 5)


def kl(posterior, prior):
    return rel_entr(posterior, prior).sum()


@quick
@given(RISKS, WEIGHTS, st.sampled_from([1, 1000, 10**9]), st.sampled_from([0, 1e-9, 1e-3, 1, 1e6]))
def test_tempering_is_accurate_however_large_lam_n_is(risks, prior, n, lam):
    terms = [mpf(p) * exp(-mpf(lam) * n * r) for p, r in zip(prior, risks, strict=True)]
    expected = [float(term / sum(terms)) for term in terms]
    weights = tempered_posterior(risks, n, lam=lam, prior=prior)
    assert weights == approx(expected, abs=1e-12)
    assert log_partition(risks, n, lam=lam, prior=prior) == approx(float(log(sum(terms))))


@pytest.mark.parametrize("lam", [1e308, math.inf])
def test_an_endless_lam_keeps_the_best_voters_that_have_prior_weight(lam):
    weights = tempered_posterior([0.0, 0.1, 0.1, 0.2], 10**9, lam=lam, prior=[0, 1, 3, 4])
    assert weights == approx([0, 0.25, 0.75, 0])


@quick
@given(RISKS, WEIGHTS, WEIGHTS, SIZES, LAMS)
def test_donsker_varadhan_holds_with_equality_at_the_tempered_posterior(
    risks, prior, other, n, lam
):
    gains, log_z = -lam * n * risks, log_partition(risks, n, lam=lam, prior=prior)
    tempered = tempered_posterior(risks, n, lam=lam, prior=prior)
    assert other @ gains <= bounds.kl_divergence(other, prior) + log_z + 1e-9
    assert tempered @ gains == approx(bounds.kl_divergence(tempered, prior) + log_z, abs=1e-9)


@quick
@given(RISKS, WEIGHTS, WEIGHTS, SIZES, LAMS)
def test_other_weights_lose_to_tempered_ones_by_their_divergence(risks, prior, other, n, lam):
    tempered = tempered_posterior(risks, n, lam=lam, prior=prior)

    def objective(weights):
        return weights @ risks + kl(weights, prior) / (lam * n)

    assert objective(other) - objective(tempered) == approx(
        kl(other, tempered) / (lam * n), abs=1e-9
    )


@quick
@given(RISKS, WEIGHTS, WEIGHTS, SIZES, LAMS)
def test_the_oracle_bound_is_least_at_the_tempered_posterior(risks, prior, other, n, lam):
    given = {"n": 50 * n, "lam": lam / 5, "prior": prior}
    least = bounds.oracle_bound(risks, tempered_posterior(risks, **given), **given)
    assert bounds.oracle_bound(risks, other, **given) >= least - 1e-9


def test_tempering_the_log_loss_at_one_is_bayes_rule():
    coins, prior, heads, tails = np.array([0.2, 0.5, 0.9]), np.array([0.5, 0.3, 0.2]), 7, 3
    likelihoods = coins**heads * (1 - coins) ** tails
    weights = tempered_posterior(-np.log(likelihoods) / 10, 10, lam=1, prior=prior)
    assert weights == approx(prior * likelihoods / (prior @ likelihoods))


@quick
@given(RISKS, WEIGHTS, st.integers(0, 100))
def test_conditioning_costs_the_log_of_the_prior_mass_that_is_kept(risks, prior, radius):
    points = np.rint(risks * 100)
    kept = points <= points[prior > 0].min() + radius
    weights = conditioned_posterior(risks, radius=radius / 100, prior=prior)
    assert weights == approx(prior * kept / prior[kept].sum())
    assert bounds.kl_divergence(weights, prior) == approx(-math.log(prior[kept].sum()))


@pytest.mark.parametrize(
    ("argument", "value"),
    [("risks", [0.1, math.nan]), ("risks", []), ("n", 0), ("lam", -1), ("prior", [1, -1])],
)
def test_tempering_refuses_bad_input_by_name(argument, value):
    with pytest.raises(ValueError, match=f"^{argument} must be"):
        tempered_posterior(**{"risks": [0.1, 0.2], "n": 10, "lam": 1} | {argument: value})


@pytest.mark.parametrize("radius", [-0.1, math.nan])
def test_conditioning_refuses_a_bad_radius(radius):
    with pytest.raises(ValueError, match=r"^radius must be"):
        conditioned_posterior([0.1, 0.2], radius=radius)
