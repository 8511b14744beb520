"""The table of combinations with a proof: that it is right, and that ``fit`` obeys it."""

import numpy as np
import pytest
from support import by_hand
from support.simulated_votes import estimator_for

from sk_pacbayes import GibbsClassifier, PACBayesMajorityVote
from sk_pacbayes._certificate.validity import combinations, valid_combinations
from sk_pacbayes.priors import PrivatePrior

X, Y = by_hand.noisy_votes([0.1], 90)
METHODS = ["binomial", *by_hand.SELF_BOUNDING, *by_hand.GIBBS]


class Untouchable(by_hand.Column):
    def fit(self, X, y):
        pytest.fail("A voter was fitted before the refusal.")


def has_proof(predictor, method, posterior, prior, voting, holdout):
    """The rules once more, apart from the table."""
    if holdout == "oob" and (prior != "fixed" or method in ("binomial", "localized")):
        return False
    if (predictor, method) == ("vote", "occam"):
        return holdout == "split" and prior != "private" and posterior in ("auto", "prior")
    if prior == "private" and method not in ("kl", "mcallester", "first-order"):
        return False
    return method != "localized" or posterior == "tempered"


def test_the_table_holds_exactly_the_combinations_with_a_proof():
    everything = list(combinations())
    assert len(set(everything)) == 12 * 4 * 3 * 2 * 2
    assert valid_combinations() == [each for each in everything if has_proof(*each)]
    gibbs = {each.method for each in everything if each.predictor == "gibbs"}
    assert gibbs == set(by_hand.GIBBS)


@pytest.mark.filterwarnings("ignore::sk_pacbayes.CertificateWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("method", METHODS)
def test_every_combination_with_a_proof_fits_and_verifies(method):
    for each in (c for c in combinations() if c.method == method and has_proof(*c)):
        model = estimator_for(each, estimator=by_hand.Column(), n_voters=2, random_state=0)
        certificate = model.fit(X, Y).certificate_
        assert certificate.verify(), each
        assert certificate.empirical_risk < model.bound_ <= 1, each
        stated = (certificate.statistics["voting"], certificate.posterior.out_of_bag)
        assert (certificate.method, *stated) == (method, each.voting, each.holdout == "oob")
        assert method in model.compare_bounds(), each


@pytest.mark.parametrize("method", METHODS)
def test_every_other_combination_is_refused_before_a_voter_is_fitted(method):
    for each in (c for c in combinations() if c.method == method and not has_proof(*c)):
        with pytest.raises(ValueError, match=r"The nearest valid choice is \w+="):
            estimator_for(each, estimator=Untouchable()).fit(X, Y)


@pytest.mark.parametrize(
    ("kind", "params"),
    [
        (GibbsClassifier, {"method": "binomial"}),
        (GibbsClassifier, {"posterior": "c-bound"}),
        (PACBayesMajorityVote, {"method": "kl"}),
        (PACBayesMajorityVote, {"posterior": "bayes"}),
    ],
)
def test_one_predictors_choices_are_refused_for_the_other(kind, params):
    with pytest.raises(ValueError, match=f"^{next(iter(params))} must be one of"):
        kind(Untouchable(), **params).fit(X, Y)


@pytest.mark.filterwarnings("ignore::sk_pacbayes.CertificateWarning")
@pytest.mark.parametrize(
    ("kind", "params", "method"),
    [
        (PACBayesMajorityVote, {}, "binomial"),
        (PACBayesMajorityVote, {"holdout": "oob"}, "c-bound"),
        (GibbsClassifier, {"n_voters": 50}, "occam"),
        (GibbsClassifier, {"lam": 0.1}, "occam"),
        (GibbsClassifier, {"holdout": "oob"}, "occam"),
        (GibbsClassifier, {"prior": PrivatePrior(0.1)}, "kl"),
        (GibbsClassifier, {"n_voters": 51}, "catoni"),
        (GibbsClassifier, {"n_voters": 51, "lam": 0.1}, "kl"),
        (GibbsClassifier, {"n_voters": 51, "posterior": "conditioned"}, "kl"),
    ],
)
def test_the_automatic_method_does_not_look_at_results(kind, params, method):
    model = kind(by_hand.Column(), n_voters=2, random_state=0).set_params(**params)
    for y in (Y, np.roll(Y, 1)):
        assert model.fit(X, y).certificate_.method == method
