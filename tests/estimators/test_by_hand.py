"""Every figure of a fitted classifier, recomputed from its votes on the certifying rows."""

import math

import numpy as np
import pytest
from pytest import approx
from scipy.special import rel_entr, softmax
from support import by_hand
from support.by_hand import GIBBS, SELF_BOUNDING

from sk_pacbayes import GibbsClassifier, PACBayesMajorityVote, certify_votes
from sk_pacbayes.priors import PrivatePrior

DELTA = 0.02
PRIOR = np.array([0.1, 0.2, 0.3, 0.4])
X, Y = by_hand.noisy_votes([0.04, 0.05, 0.07, 0.25], 3000)
GROUPS = np.random.default_rng(1).integers(900, size=Y.size)


def close(expected):
    return approx(expected, rel=0, abs=1e-8)


def fit(method, groups=None, **params):
    kind = GibbsClassifier if method in GIBBS else PACBayesMajorityVote
    params = {"prior": PRIOR, "delta": DELTA, "holdout": 0.6, "random_state": 0} | params
    return kind(by_hand.columns(4), method=method, **params).fit(X, Y, groups=groups)


def losses_of(model, rows):
    wrong = model.predict_votes(X[rows]) != Y[rows, None]
    return np.where(wrong, 0.97, 0.06) if model.voting == "soft" else wrong


def grid_size(model, n):
    grid = by_hand.lam_grid(model.method, n, DELTA)
    if grid is None or model.lam != "auto":
        return 1
    assert min(abs(model.lam_ - lam) for lam in grid) < 1e-12
    return len(grid)


def expected(model, method, rows, delta, groups=None, lam=None):
    groups = None if groups is None else groups[rows]
    if method == "binomial":
        wrong = model.predict(X[rows]) != Y[rows]
        return by_hand.exact_bound(by_hand.by_group(wrong, groups), delta)
    seen = by_hand.on_shared_rows(losses_of(model, rows), model.weights_, groups)
    # Weights that saw no certifying row are their own prior.
    prior = model.weights_ if model.method == "binomial" else model.prior_
    epsilon = getattr(model.prior, "epsilon", None)
    return by_hand.bound(method, seen, model.weights_, prior, delta, lam or model.lam_, epsilon)


def check_bound_and_class_bounds(model):
    rows, method = model.holdout_indices_, model.method
    assert model.bound_ == close(expected(model, method, rows, DELTA / grid_size(model, rows.size)))
    assert model.bound_ < 0.6
    if method == "localized":  # the weights are not tempered on one class's rows
        method = "kl"
    classes = {}
    for k in range(3):
        own = rows[Y[rows] == k]
        grid = by_hand.lam_grid(method, own.size, DELTA / 3) if model.lam == "auto" else None
        lams = [model.lam_] if grid is None else grid
        classes[k] = min(expected(model, method, own, DELTA / 3 / len(lams), lam=x) for x in lams)
    assert model.certificate_.class_bounds == close(classes)
    assert max(classes.values()) < 1
    assert model.certificate_.verify()


@pytest.mark.parametrize("voting", ["hard", "soft"])
@pytest.mark.parametrize("method", ["binomial", *SELF_BOUNDING, *GIBBS])
def test_bound_and_class_bounds_follow_from_the_votes(method, voting):
    check_bound_and_class_bounds(fit(method, voting=voting))


@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("catoni", {"lam": 0.4}),
        ("localized", {"lam": 0.02}),
        ("catoni", {"posterior": "conditioned"}),
        ("hoeffding", {"posterior": "prior"}),
        ("hoeffding", {"posterior": "bayes", "lam": 0.2}),
        ("tandem", {"posterior": "c-bound"}),
        ("chebyshev", {"posterior": "tempered"}),
        ("tandem", {"posterior": "prior"}),
        ("binomial", {"posterior": "tempered"}),
        ("kl", {"prior": PrivatePrior(0.05)}),
        ("mcallester", {"prior": PrivatePrior(0.05)}),
        ("first-order", {"prior": PrivatePrior(0.05)}),
    ],
)
def test_each_choice_pays_its_price_and_no_more(method, params):
    check_bound_and_class_bounds(fit(method, **params))


@pytest.mark.parametrize("method", ["binomial", *SELF_BOUNDING, *GIBBS])
def test_with_groups_the_unit_is_a_whole_group(method):
    model = fit(method, GROUPS)
    rows = model.holdout_indices_
    n = np.unique(GROUPS[rows]).size
    assert model.bound_ == close(expected(model, method, rows, DELTA / grid_size(model, n), GROUPS))
    assert model.bound_ < 0.6
    assert model.certificate_.n == n
    tables = {"class_bounds": Y[rows], "predicted_class_bounds": model.predict(X[rows])}
    wrong, groups = model.predict(X[rows]) != Y[rows], GROUPS[rows]
    for table, labels in tables.items():
        each = {
            k: by_hand.exact_bound(
                by_hand.by_group(wrong[labels == k], groups[labels == k]), DELTA / 3
            )
            for k in range(3 * (method == "binomial"))
        }
        assert getattr(model.certificate_, table) == close(each)


def test_precision_bounds_count_the_rows_predicted_as_each_class():
    model = fit("binomial")
    rows = model.holdout_indices_
    named = model.predict(X[rows])
    each = {k: by_hand.exact_bound(Y[rows][named == k] != k, DELTA / 3) for k in range(3)}
    assert model.certificate_.predicted_class_bounds == close(each)


@pytest.mark.filterwarnings("ignore::sk_pacbayes.CertificateWarning")
@pytest.mark.parametrize("method", ["binomial", *SELF_BOUNDING, *GIBBS])
def test_a_class_without_certifying_rows_is_promised_nothing(method):
    kind = GibbsClassifier if method in GIBBS else PACBayesMajorityVote
    model = kind(by_hand.columns(4), method=method, random_state=0).fit(X[Y < 2], Y[Y < 2])
    assert model.certificate_.class_bounds[2] == 1
    assert model.certificate_.class_bounds[0] < 1


@pytest.mark.parametrize(
    ("method", "params"), [("catoni", {}), ("localized", {}), ("kl", {"prior": PrivatePrior(0.05)})]
)
def test_another_delta_keeps_every_price(method, params):
    model = fit(method, **params)
    rows = model.holdout_indices_
    delta = 1e-6 / grid_size(model, rows.size)
    assert model.certificate_.at(1e-6).bound == close(expected(model, method, rows, delta))


@pytest.mark.parametrize("groups", [None, GROUPS], ids=["rows", "groups"])
def test_tempered_weights_use_the_certified_loss_and_count(groups):
    model = fit("localized", groups, lam=0.02, voting="soft")
    rows = model.holdout_indices_
    units = by_hand.by_group(losses_of(model, rows), None if groups is None else groups[rows])
    assert model.voter_risks_ == approx(units.mean(axis=0))
    assert model.weights_ == approx(softmax(np.log(PRIOR) - 0.02 * units.sum(axis=0)))


def test_bayes_weights_follow_the_likelihood_and_the_bound_stays_on_the_error():
    model = fit("kl", posterior="bayes", holdout=100)
    rows = model.holdout_indices_
    likelihood = np.where(losses_of(model, rows), 0.03, 0.94).prod(axis=0)
    assert model.lam_ == 1
    assert model.weights_ == approx(PRIOR * likelihood / (PRIOR @ likelihood))
    assert model.bound_ == close(expected(model, "kl", rows, DELTA))


def test_a_given_radius_keeps_the_prior_on_the_voters_within_it():
    model = fit("kl", posterior="conditioned", radius=0.1)
    assert model.weights_ == approx([1 / 6, 2 / 6, 3 / 6, 0])


FREE = ["kl", "mcallester", "occam"]


@pytest.mark.parametrize(
    ("method", "params", "names"),
    [
        ("binomial", {"voting": "hard"}, ["binomial", *SELF_BOUNDING]),
        ("binomial", {"voting": "soft"}, ["binomial", *SELF_BOUNDING]),
        ("tandem", {}, SELF_BOUNDING),
        ("first-order", {"posterior": "prior"}, ["binomial", *SELF_BOUNDING]),
        ("first-order", {"prior": PrivatePrior(0.05)}, ["first-order"]),
        ("first-order", {"prior": PrivatePrior(0.05), "posterior": "prior"}, ["first-order"]),
        ("kl", {}, FREE),  # λ was tuned freely, so no bound may treat it as fixed
        ("kl", {"lam": 0.1}, GIBBS),
        ("catoni", {}, GIBBS),
        ("catoni", {"posterior": "conditioned"}, [*FREE, "catoni", "hoeffding"]),
        ("kl", {"posterior": "bayes"}, [*FREE, "catoni", "hoeffding"]),
        ("kl", {"prior": PrivatePrior(0.05), "lam": 0.1}, ["kl", "mcallester"]),
    ],
)
def test_compare_bounds_shares_delta_among_the_methods_that_hold(method, params, names):
    model = fit(method, **params)
    rows, shared = model.holdout_indices_, {}
    for name in names:
        price = grid_size(model, rows.size) if name in ("catoni", "hoeffding", "localized") else 1
        shared[name] = expected(model, name, rows, DELTA / len(names) / price)
    assert model.compare_bounds() == close(shared)


@pytest.mark.parametrize(
    ("method", "lam", "price"),
    [
        ("kl", 0.2, 1),
        ("catoni", "auto", 4),
        ("hoeffding", "auto", 2),
        ("kl", "auto", 2 * 1800**0.5),
    ],
)
def test_oracle_bound_pays_for_the_way_that_lam_was_found(method, lam, price):
    model = fit(method, lam=lam)
    risks = losses_of(model, model.holdout_indices_).mean(axis=0)

    def formula(reference):
        complexity = rel_entr(reference, PRIOR).sum() + math.log(price / DELTA)
        return risks @ reference + complexity / (model.lam_ * 1800) + model.lam_ / 8

    assert model.oracle_bound([3, 1, 0, 0]) == close(formula([0.75, 0.25, 0, 0]))
    assert model.oracle_bound(1) == model.oracle_bound("v1") == close(formula([0, 1, 0, 0]))


@pytest.mark.parametrize(
    ("params", "reference", "message"),
    [
        ({"posterior": "bayes"}, 0, "posterior must be 'tempered'"),
        ({"posterior": "conditioned"}, 0, "posterior must be 'tempered'"),
        ({"prior": PrivatePrior(0.05)}, 0, "no proof with prior=PrivatePrior"),
        ({}, "nobody", "reference must be"),
        ({}, [1, 1], "reference must be"),
    ],
)
def test_oracle_bound_is_refused_where_it_has_no_proof(params, reference, message):
    model = fit("kl", **params)
    with pytest.raises(ValueError, match=message):
        model.oracle_bound(reference)


@pytest.mark.parametrize("groups", [None, GROUPS], ids=["rows", "groups"])
@pytest.mark.parametrize("method", SELF_BOUNDING)
def test_certify_votes_bounds_the_weights_that_it_returns(method, groups):
    names = np.array(["cat", "dog", "eel"])
    found = certify_votes(
        names[X], names[Y], method=method, prior=[1, 2, 3, 4], delta=DELTA, groups=groups
    )
    weights = np.array(found.weights)
    seen = by_hand.on_shared_rows(Y[:, None] != X, weights, groups)
    assert found.bound == close(by_hand.bound(method, seen, weights, PRIOR, DELTA))
    assert found.prior == approx(PRIOR)
    assert weights[3] < 0.1  # the poor voter, which the prior favours


def test_certify_votes_under_binomial_keeps_the_prior_and_loses_ties_to_the_first_class():
    votes, y = [[0, 1]] * 10 + [[1, 1]] * 45 + [[0, 0]] * 45, [1] * 55 + [0] * 45
    found = certify_votes(votes, y, method="binomial")
    assert found.weights == (0.5, 0.5)
    assert found.bound == close(by_hand.clopper_pearson(10, 100, 0.05))


def test_disagreement_is_about_who_errs_and_not_about_labels():
    rng = np.random.default_rng(0)
    scattered = np.where(Y[:, None] == X, X, rng.integers(3, 9, X.shape))
    found = [certify_votes(votes, Y, method="c-bound").bound for votes in (scattered, X)]
    assert found[0] == found[1]


@pytest.mark.parametrize("params", [{"method": "kl"}, {"prior": PrivatePrior(0.1)}])
def test_certify_votes_refuses_what_it_cannot_prove(params):
    with pytest.raises(ValueError, match=f"^{next(iter(params))} must be"):
        certify_votes(X, Y, **params)


def test_a_small_class_gets_a_lam_that_suits_its_own_count():
    kept = (Y < 2) | (np.arange(Y.size) < 150)
    model = GibbsClassifier(by_hand.columns(4), holdout=0.6, random_state=0).fit(X[kept], Y[kept])
    assert np.sum(Y[kept][model.holdout_indices_] == 2) < 40
    assert model.certificate_.class_bounds[2] < 0.5
