"""Priors that learn from data: what each may look at, what it costs, and what it gains."""

import math

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from scipy.special import rel_entr, softmax
from sklearn.base import clone
from support import by_hand

from sk_pacbayes import GibbsClassifier, PACBayesMajorityVote
from sk_pacbayes._ensemble.weights.losses import Losses
from sk_pacbayes._ensemble.weights.prior import draw_private
from sk_pacbayes.priors import HierarchicalPrior, LearnedPrior, PrivatePrior

X, Y = by_hand.noisy_votes([0.05, 0.07, 0.2, 0.3], 1000)


def gibbs(prior, **params):
    params = {"method": "kl", "holdout": 0.5, "random_state": 0} | params
    return GibbsClassifier(by_hand.columns(4), prior=prior, **params)


def test_a_learned_prior_is_tempered_on_the_training_rows_and_costs_nothing():
    model = gibbs(LearnedPrior(lam=0.02)).fit(X, Y)
    wrong = Y[:, None] != X
    training_errors = np.delete(wrong, model.holdout_indices_, axis=0).sum(axis=0)
    assert model.prior_ == approx(softmax(-0.02 * training_errors))
    seen = by_hand.on_shared_rows(wrong[model.holdout_indices_], model.weights_)
    assert model.bound_ == approx(by_hand.bound("kl", seen, model.weights_, model.prior_, 0.05))


@pytest.mark.filterwarnings("ignore::sk_pacbayes.CertificateWarning")
@pytest.mark.parametrize("kind", [GibbsClassifier, PACBayesMajorityVote])
@pytest.mark.parametrize("prior", [LearnedPrior(), HierarchicalPrior([None, LearnedPrior()])])
def test_no_certifying_row_moves_a_learned_prior(kind, prior):
    voters = [by_hand.Column(i) for i in range(4)]
    first = kind(voters, prior=prior, random_state=0).fit(X, Y)
    rows, changed_X, changed_y = first.holdout_indices_, X.copy(), Y.copy()
    changed_X[rows], changed_y[rows] = X[rows, ::-1], X[rows, 3]
    second = clone(first).fit(changed_X, changed_y)
    assert np.array_equal(first.prior_, second.prior_)
    assert first.prior_[0] > first.prior_[3]


@pytest.mark.parametrize(
    ("kind", "method"), [(GibbsClassifier, "catoni"), (PACBayesMajorityVote, "tandem")]
)
def test_a_learned_prior_tightens_the_bound_when_most_voters_are_poor(kind, method):
    X, y = by_hand.noisy_votes([0.05] * 3 + [0.4] * 97, 1000)
    model = kind(by_hand.columns(100), method=method, holdout=0.3, random_state=0)
    plain = model.fit(X, y).certificate_
    learned = model.set_params(prior=LearnedPrior()).fit(X, y).certificate_
    assert learned.bound < 0.92 * plain.bound
    assert learned.kl < plain.kl - 2


def test_a_hierarchical_prior_is_the_mixture_and_costs_at_most_the_log_of_a_weight():
    parts = np.array([[0.7, 0.1, 0.1, 0.1], [0, 0, 0.5, 0.5], [0.25] * 4])
    by_name = {"v3": 5, "v2": 5, "v1": 0, "v0": 0}
    nested = HierarchicalPrior([by_name, None], weights=[1, 2])
    model = gibbs(HierarchicalPrior([[7, 1, 1, 1], nested], weights=[1, 3])).fit(X, Y)
    shares = np.array([0.25, 0.25, 0.5])
    assert model.prior_ == approx(shares @ parts)
    assert model.certificate_.kl == approx(rel_entr(model.weights_, shares @ parts).sum())
    assert model.certificate_.kl <= min(rel_entr(model.weights_, parts).sum(1) - np.log(shares))


def test_a_private_prior_draws_by_the_exponential_mechanism():
    base, risks = np.array([0.2, 0.3, 0.5, 0.0]), np.array([0.1, 0.2, 0.3, 0.0])
    losses = Losses(risks, np.full(4, 200))
    priors = np.array([draw_private(base, losses, 0.1, seed) for seed in range(1500)])
    drawn = priors.argmax(axis=1)
    assert priors == approx(base / 2 + np.eye(4)[drawn] / 2)
    chances = softmax(np.log(base[:3]) - 0.1 * 200 * risks[:3] / 2)
    assert stats.chisquare(np.bincount(drawn), 1500 * chances).pvalue > 0.001


def test_a_private_prior_puts_half_its_weight_on_one_good_voter():
    model = gibbs(PrivatePrior(0.2)).fit(X, Y)
    assert np.sort(model.prior_) == approx([1 / 8, 1 / 8, 1 / 8, 5 / 8])
    assert model.prior_.argmax() < 2


@pytest.mark.parametrize(
    ("kind", "method"), [(GibbsClassifier, "kl"), (PACBayesMajorityVote, "first-order")]
)
def test_the_automatic_method_is_one_that_can_pay_for_privacy(kind, method):
    model = kind(by_hand.columns(4), prior=PrivatePrior(0.05), random_state=0).fit(X, Y)
    assert model.certificate_.method == method


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (HierarchicalPrior([None, PrivatePrior(0.1)]), "could not allow for it"),
        (HierarchicalPrior([HierarchicalPrior([PrivatePrior(0.1)])]), "could not allow for it"),
        (HierarchicalPrior([]), "prior__priors must be"),
        (HierarchicalPrior([None, None], weights=[1]), "prior__weights must be"),
        (PrivatePrior(0), "prior__epsilon must be"),
        (PrivatePrior(math.inf), "prior__epsilon must be"),
        (LearnedPrior(-1), "prior__lam must be"),
        ({"v0": 1}, "leaves out 'v1'"),
        ([1, 1], "prior must be of length 4"),
    ],
)
def test_a_prior_without_meaning_or_proof_is_refused(prior, message):
    with pytest.raises(ValueError, match=message):
        gibbs(prior).fit(X, Y)
