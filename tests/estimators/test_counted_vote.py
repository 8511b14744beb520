"""The counted vote: its bounds are those of the real vote, at the price of its ballots."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import StratifiedShuffleSplit
from support import by_hand
from support.certificates import edited, is_refused
from support.tools import cases, clopper_pearson, data, quiet

from sk_pacbayes import (
    Certificate,
    CertifiedClassifier,
    CertifiedThresholdClassifier,
    PACBayesMajorityVote,
    SelectiveClassifier,
    bounds,
    certify_predictions,
    certify_votes,
)
from sk_pacbayes._certificate.methods import COUNTED, METHODS, BoundTerms
from sk_pacbayes.metrics import AUC, F1, Brier, ErrorRate, Precision, Recall
from sk_pacbayes.priors import LearnedPrior, PrivatePrior

pytestmark = quiet

RISKS = [0.6, 0.2, 0.65, 0.2, 0.25, 0.6, 0.6, 0.65]
X, Y = by_hand.noisy_votes(RISKS, 600)
GROUPS = np.random.default_rng(0).integers(200, size=600)
PRIOR = np.array([3, 1, 2, 0, 1, 1, 1, 1]) / 10


def vote(**params):
    return PACBayesMajorityVote(by_hand.columns(8), method="occam", random_state=0, **params)


def chance_of(certificate):
    if certificate.ballots is None:
        return 0.5
    total = sum(certificate.ballots)
    held = np.flatnonzero(certificate.ballots)
    chance = math.factorial(total) / (2 * total * (total + 1))
    for i in held:
        count = certificate.ballots[i]
        chance *= certificate.prior[i] ** count / math.factorial(count)
    return chance


def exactly(wrong, level):
    return pytest.approx(clopper_pearson(wrong.sum(), wrong.size, level), abs=1e-9)


def whole_tally(votes, ballots):
    return np.stack([(votes == label) @ np.array(ballots) for label in range(3)], axis=1)


@pytest.mark.parametrize("voting", ["hard", "soft"])
@pytest.mark.parametrize("prior", [None, PRIOR, LearnedPrior()], ids=["equal", "given", "learned"])
def test_the_bounds_are_those_of_predict_at_the_price_of_the_ballots(voting, prior):
    clf = vote(voting=voting, prior=prior).fit(X, Y)
    certificate = clf.certificate_
    held = clf.holdout_indices_
    assert held.size == (420 if isinstance(prior, LearnedPrior) else 600)
    said = clf.predict(X[held])
    wrong = said != Y[held]
    level = 0.05 * chance_of(certificate)
    assert clf.bound_ == exactly(wrong, level)
    for label in range(3):
        assert certificate.class_bounds[label] == exactly(wrong[Y[held] == label], level / 3)
        assert certificate.predicted_class_bounds[label] == exactly(wrong[said == label], level / 3)
    assert certificate.at(0.01).bound == exactly(wrong, level / 5)
    assert Certificate.from_json(certificate.to_json()).verify()
    if not isinstance(prior, LearnedPrior):
        ballots = np.array(certificate.ballots)
        np.testing.assert_array_equal(clf.weights_, ballots / ballots.sum())
        np.testing.assert_array_equal(said, whole_tally(X, ballots).argmax(axis=1))
        assert not ballots[clf.prior_ == 0].any()


@cases({"all are good": ([0.25] * 8, "auto"), "asked for": (RISKS, "prior")})
def test_the_priors_vote_costs_half_of_delta(case):
    risks, posterior = case
    votes, y = by_hand.noisy_votes(risks, 300)
    clf = vote(posterior=posterior).fit(votes, y)
    assert clf.certificate_.ballots is None
    np.testing.assert_array_equal(clf.weights_, clf.prior_)
    assert clf.bound_ == exactly(clf.predict(votes) != y, 0.025)


def test_both_ends_of_an_interval_pay_the_price():
    clf = vote().fit(X, Y)
    wrong = clf.predict(X) != Y
    both = clf.certificate_.two_sided()
    level = 0.05 * chance_of(both) / 2
    assert both.ballots is not None
    low, high = both.claim(ErrorRate()).interval
    assert high == exactly(wrong, level)
    assert 1 - low == exactly(~wrong, level)


def test_groups_get_the_mean_bound_at_the_votes_share_of_delta():
    clf = vote().fit(X, Y, groups=GROUPS)
    losses = pd.Series(clf.predict(X) != Y).groupby(GROUPS).mean()
    level = 0.05 * chance_of(clf.certificate_)
    assert clf.certificate_.ballots is not None
    assert clf.bound_ == pytest.approx(bounds.mean_bound(losses, delta=level))
    compared = clf.compare_bounds()
    assert compared["occam"] == pytest.approx(
        bounds.mean_bound(losses, delta=level / len(compared))
    )
    assert clf.certificate_.verify()


def test_at_a_level_too_small_for_the_mean_bound_groups_get_chernoffs():
    votes, y = by_hand.noisy_votes(RISKS, 6000)
    found = certify_votes(votes, y, groups=np.arange(6000) // 2, delta=1e-100)
    budget = -math.log(1e-100 * chance_of(found)) / 3000
    assert found.method == "mean" and found.empirical_risk < found.bound
    assert bounds.binary_kl(found.empirical_risk, found.bound) == pytest.approx(budget)


@pytest.mark.parametrize("groups", [None, GROUPS], ids=["rows", "groups"])
@pytest.mark.parametrize("risks", [RISKS, [0.25] * 8], ids=["ballots", "prior"])
def test_certify_votes_counts_a_tie_as_an_error(risks, groups):
    votes, y = by_hand.noisy_votes(risks, 600)
    found = certify_votes(votes, y, groups=groups)
    tally = whole_tally(votes, found.ballots or [1] * 8)
    wrong = np.sum(tally >= tally[np.arange(600), y, None], axis=1) > 1
    assert found.ballots or np.any(wrong & (tally.argmax(axis=1) == y))
    assert found.method == ("occam" if groups is None else "mean")
    assert (found.predicted_class_bounds, found.verify()) == ({}, True)
    if groups is not None:
        assert found.empirical_risk == pytest.approx(pd.Series(wrong).groupby(groups).mean().mean())
        return
    level = 0.05 * chance_of(found)
    assert found.bound == exactly(wrong, level)
    assert found.class_bounds[0] == exactly(wrong[y == 0], level / 3)


@cases({"one voter": (X[:, :1], Y), "one class": (0 * X, 0 * Y), "one row": (X[:1], Y[:1])})
def test_certify_votes_takes_the_smallest_tables(case):
    votes, y = case
    found = certify_votes(votes, y)
    assert found.verify()
    assert found.empirical_risk < found.bound or found.bound == 1


def test_the_statement_names_the_ballots_and_their_price():
    found = certify_votes(pd.DataFrame(X, columns=list("abcdefgh")), Y)
    text = " ".join(str(found).split())
    counts = dict(zip("abcdefgh", found.ballots, strict=True))
    named = ", ".join(f"{count} for {name}" for name, count in counts.items() if count)
    assert f"Ballots: {named}. A tie counts as an error" in text
    price = -math.log(chance_of(found))
    assert f"{sum(found.ballots)} ballots, at a cost of {price:.3g} nats" in text


@cases(
    {
        "a lower price": (["posterior", "kl"], 1.0),
        "another ballot": (["posterior", "ballots", 1], lambda count: count + 1),
        "the prior's vote": (["posterior", "ballots"], None),
        "no ballots": (["posterior", "ballots"], [0] * 8),
        "a kinder prior": (["posterior", "prior"], [0, 0.4, 0, 0.3, 0.3, 0, 0, 0]),
        "no prior for a ballot": (["posterior", "prior"], [1, 0, 0, 0, 0, 0, 0, 0]),
        "a prior above 1": (["posterior", "prior", 0], 0.5),
        "a name too few": (["posterior", "names"], ["b"]),
    }
)
def test_verify_recomputes_the_price(case):
    assert is_refused(edited(certify_votes(X, Y), *case))


def test_voters_without_a_ballot_are_not_run(monkeypatch):
    clf = pickle.loads(pickle.dumps(vote(voting="hard").fit(X, Y)))
    asked = set()
    predict = by_hand.Column.predict
    monkeypatch.setattr(
        by_hand.Column, "predict", lambda v, X: asked.add(v.column) or predict(v, X)
    )
    clf.predict(X)
    assert asked == {1, 3, 4}


def test_compare_bounds_shares_delta_and_charges_each_method_its_own_divergence():
    clf = vote(voting="hard").fit(X, Y)
    compared = clf.compare_bounds()
    assert list(compared) == ["occam", "c-bound", "chebyshev", "tandem", "first-order"]
    assert compared["occam"] == exactly(clf.predict(X) != Y, 0.01 * chance_of(clf.certificate_))
    risk = np.mean((Y[:, None] != X) @ clf.weights_)
    kl = stats.entropy(clf.weights_, clf.prior_)
    assert compared["first-order"] == pytest.approx(
        bounds.first_order_bound(risk, kl, 600, delta=0.01)
    )


@cases(
    {
        "out of bag": ({"holdout": "oob"}, "method='c-bound'"),
        "private": ({"prior": PrivatePrior(0.1)}, "method='first-order'"),
        "tempered": ({"posterior": "tempered"}, "method='binomial'"),
    }
)
def test_what_has_no_proof_is_refused_with_the_nearest_choice(case):
    params, nearest = case
    with pytest.raises(ValueError, match=f"method='occam' .* nearest valid choice is {nearest}"):
        PACBayesMajorityVote(method="occam", **params).fit(X, Y)


def test_lam_is_said_to_have_no_effect():
    with pytest.warns(UserWarning, match="lam=0.1 has no effect"):
        assert vote(lam=0.1).fit(X, Y).bound_ == vote().fit(X, Y).bound_


def test_the_tabular_voters_keep_whole_ballots():
    clf = PACBayesMajorityVote("tabular", method="occam", prior=[1, 1, 1, 0.01])
    clf.set_params(posterior="prior", random_state=0).fit(*data(90))
    np.testing.assert_array_equal(clf.weights_, clf.prior_)


class TestInsideTheWrapper:
    def test_with_frozen_voters_every_row_certifies(self):
        clf = CertifiedClassifier(vote(), metrics=[Recall(1)]).fit(X, Y)
        level = 0.05 * chance_of(clf.certificate_)
        assert clf.bound_ == exactly(clf.predict(X) != Y, level)

    def test_with_groups_the_class_tables_are_of_the_classes_that_the_voters_knew(self):
        labels = np.where(np.arange(600) < 5, 7, Y)
        clf = CertifiedClassifier(vote(), metrics=[Recall(1)]).fit(X, labels, groups=GROUPS)
        assert list(clf.certificate_.class_bounds) == np.unique(Y).tolist()

    def test_metrics_and_subgroups_pay_the_price(self):
        site = np.arange(600) % 2
        clf = CertifiedClassifier(vote(), metrics=[Precision(1), Brier(1)], random_state=0)
        certificate = clf.fit(X, Y, by=site).certificate_
        held = clf.holdout_indices_
        said = clf.predict(X[held])
        wrong = said != Y[held]
        assert certificate.ballots == clf.estimator_.certificate_.ballots is not None
        level = 0.05 * chance_of(certificate)
        assert certificate.claim(ErrorRate()).bound == exactly(wrong, level)
        assert 1 - certificate.claim(Precision(1)).bound == exactly(wrong[said == 1], level / 2)
        at_site = wrong[(said == 1) & (site[held] == 0)]
        assert 1 - certificate.claim(Precision(1), 0).bound == exactly(at_site, level / 4)
        losses = (clf.predict_proba(X[held])[:, 1] - (Y[held] == 1)) ** 2
        expected = bounds.mean_bound(losses, delta=level / 2)
        assert certificate.claim(Brier(1)).bound == pytest.approx(expected)
        assert Certificate.from_json(certificate.to_json()).verify()

    @pytest.mark.parametrize("groups", [None, GROUPS], ids=["rows", "groups"])
    @pytest.mark.parametrize("metric", [AUC(1), F1(1)], ids=repr)
    def test_a_claim_is_that_of_a_fixed_model_at_the_votes_share_of_delta(self, metric, groups):
        clf = CertifiedClassifier(vote(), metrics=[metric], holdout=0.9, random_state=0)
        certificate = clf.fit(X, Y, groups=groups).certificate_
        held = clf.holdout_indices_
        level = 0.05 * chance_of(certificate)
        assert level < 0.001
        fixed = CertifiedClassifier(FrozenEstimator(clf.estimator_), metrics=[metric], delta=level)
        fixed.set_params(random_state=0)  # the same row then stands for each group in an AUC
        expected = fixed.fit(
            X[held], Y[held], groups=None if groups is None else groups[held]
        ).certificate_
        expected = expected.assuming(*codes(fixed))
        assert certificate.claim(metric).bound == pytest.approx(expected.claim(metric).bound)
        intervals = [each.two_sided().claim(metric).interval for each in (certificate, expected)]
        assert intervals[0] == pytest.approx(intervals[1])
        assert certificate.verify()

    def test_with_known_shares_each_class_is_bounded_at_the_votes_share_of_delta(self):
        shares = {0: 0.9, 1: 0.07, 2: 0.03}
        by_class = StratifiedShuffleSplit(1, test_size=0.9, random_state=0)
        clf = CertifiedClassifier(
            vote(), metrics=[Precision(1)], prevalence=shares, holdout=by_class
        )
        certificate = clf.fit(X, Y).certificate_
        held = clf.holdout_indices_
        wrong = clf.predict(X[held]) != Y[held]
        level = 0.05 * chance_of(certificate)
        assert level < 0.001 and certificate.proved
        each = [
            share * clopper_pearson(wrong[Y[held] == k].sum(), np.sum(Y[held] == k), level / 3)
            for k, share in shares.items()
        ]
        assert certificate.claim(ErrorRate()).bound == pytest.approx(sum(each))
        fixed = certify_predictions(
            Y[held], clf.predict(X[held]), metrics=[Precision(1)], prevalence=shares, delta=level
        )
        for ours, theirs in zip(
            certificate.two_sided().claims, fixed.two_sided().claims, strict=True
        ):
            assert ours.interval == pytest.approx(theirs.interval)
        assert Certificate.from_json(certificate.to_json()).verify()
        assert "Ballots" in str(certificate) and "given share" in certificate.to_html()

    @cases(
        {
            "recall": lambda: CertifiedThresholdClassifier(vote(), Recall(1), 0.8),
            "abstention": lambda: SelectiveClassifier(vote(), max_error=0.2),
        }
    )
    def test_a_threshold_is_refused(self, case):
        with pytest.raises(ValueError, match="method='binomial'"):
            case().fit(X, Y % 2)


def codes(clf):
    return [caveat.code for caveat in clf.certificate_.caveats]


@pytest.mark.parametrize("price", [200, 300, 800])
def test_the_mean_of_any_loss_is_bounded_at_any_price(price):
    terms = BoundTerms(0.05, price, np.ones(1), np.ones(1), binary_losses=False)
    bound = METHODS[COUNTED]["mean"].formula(terms, 10_000, (0.0, 0.5), (8000, 2000), None)
    chernoff = bounds.kl_inverse(0.1, (price + math.log(20)) / 10_000)
    # With this chance, all rows miss a further share of rows whose loss is 1.
    least = 1 - 0.9 * math.exp(-(price + math.log(20)) / 10_000)
    assert least < bound <= chernoff + 1e-9
