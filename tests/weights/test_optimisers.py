"""The searches over weights and λ: how good their results are, and that any result is valid."""

from itertools import product

import numpy as np
import pytest
from pytest import approx
from scipy.special import rel_entr
from support import by_hand
from support.by_hand import SELF_BOUNDING

from sk_pacbayes import GibbsClassifier, PACBayesMajorityVote, bounds, certify_votes
from sk_pacbayes._certificate.methods import METHODS, BoundTerms
from sk_pacbayes._ensemble.weights import descent
from sk_pacbayes._ensemble.weights import self_bounding as weights
from sk_pacbayes._ensemble.weights.losses import Losses

PRIOR = np.array([0.2, 0.3, 0.5])
RISKS = {"alike": [0.10, 0.11, 0.13], "one poor": [0.05, 0.08, 0.45]}
# The public functions have their own tests against exact values, and are quick enough to search.
FORMULAS = {
    "c-bound": bounds.c_bound,
    "chebyshev": bounds.chebyshev_bound,
    "tandem": lambda r, e, kl, n: bounds.tandem_bound(e, kl, n),
    "first-order": lambda r, e, kl, n: bounds.first_order_bound(r, kl, n),
    "kl": lambda r, e, kl, n: bounds.kl_bound(r, kl, n),
    "mcallester": lambda r, e, kl, n: bounds.mcallester_bound(r, kl, n),
}


def bound_at(formula, wrong, q, prior=PRIOR):
    against = wrong @ q
    kl = max(0.0, rel_entr(q, prior).sum())
    return formula(against.mean(), np.mean(against**2), kl, len(wrong))


def simplex_search(function):
    """The least value on a grid over the whole simplex, then on ever finer grids round the best."""
    best, step, reach = np.array([0.5, 0.5]), 0.1, 5
    for _ in range(12):
        points = best + step * np.array(list(product(range(-reach, reach + 1), repeat=2)))
        points = [p for p in points if p.min() > -1e-12 and p.sum() < 1 + 1e-12]
        values = [function(np.clip([*p, 1 - p.sum()], 0, 1)) for p in points]
        best, step, reach = points[np.argmin(values)], step / 2, 2
    return min(values)


def fit(method, X, y, **params):
    kind = GibbsClassifier if method in by_hand.GIBBS else PACBayesMajorityVote
    return kind(by_hand.columns(3), method=method, prior=PRIOR, **params).fit(X, y)


@pytest.mark.parametrize("case", RISKS)
@pytest.mark.parametrize("method", FORMULAS)
def test_fitted_weights_match_a_search_of_the_simplex(method, case):
    X, y = by_hand.noisy_votes(RISKS[case], 1000)
    least = simplex_search(lambda q: bound_at(FORMULAS[method], y[:, None] != X, q))
    assert least - 1e-5 <= fit(method, X, y).bound_ <= least + 1e-8
    assert least < 0.7


def test_with_groups_the_weights_minimise_the_bound_on_groups():
    X, y = by_hand.noisy_votes(RISKS["one poor"], 1000)
    groups = np.minimum(np.arange(1000), 200 + np.arange(1000) % 100)  # 200 rows stand alone
    shares = 1 / np.bincount(groups)[groups] / 300

    def bound(q):
        joint_error = shares @ ((y[:, None] != X) @ q) ** 2
        return bounds.tandem_bound(joint_error, max(0.0, rel_entr(q, PRIOR).sum()), 300)

    found = certify_votes(X, y, method="tandem", prior=PRIOR, groups=groups).bound
    assert found == approx(simplex_search(bound), abs=1e-6)


@pytest.mark.parametrize("method", ["catoni", "hoeffding"])
def test_fitted_lam_and_weights_match_a_search_of_the_grid_and_the_simplex(method):
    X, y = by_hand.noisy_votes(RISKS["alike"], 1000)
    grid, function = by_hand.lam_grid(method, 1000, 0.05), getattr(bounds, f"{method}_bound")

    def formula(r, e, kl, n):
        return min(function(r, kl, n, lam=lam, delta=0.05 / len(grid)) for lam in grid)

    least = simplex_search(lambda q: bound_at(formula, y[:, None] != X, q))
    assert least - 1e-5 <= fit(method, X, y).bound_ <= least + 1e-8


@pytest.mark.parametrize("risks", [[0.1, 0.1, 0.1], [0.05, 0.05, 0.3], [0.05, 0.2, 0.3]])
def test_the_automatic_radius_is_the_best_one(risks):
    X, y = by_hand.noisy_votes(risks, 400)
    found = fit("kl", X, y, posterior="conditioned")
    radii = found.voter_risks_ - found.voter_risks_.min()
    each = [fit("kl", X, y, posterior="conditioned", radius=radius).bound_ for radius in radii]
    assert found.bound_ == min(each)


@pytest.mark.filterwarnings("ignore::sk_pacbayes.CertificateWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("method", SELF_BOUNDING)
def test_fitted_weights_are_never_worse_than_the_prior(method):
    rng = np.random.default_rng(0)
    for seed, (n, worst) in enumerate(product([3, 60, 2000], [0.0, 0.1, 0.9])):
        X, y = by_hand.noisy_votes(rng.uniform(0, worst, 8), n, seed)
        prior = np.array([0, *rng.dirichlet(np.ones(7))])
        found = certify_votes(X, y, method=method, prior=prior)
        assert found.bound <= bound_at(FORMULAS[method], y[:, None] != X, prior, prior) + 1e-9
        assert found.weights[0] == 0


@pytest.mark.parametrize("method", ["c-bound", "chebyshev", "tandem"])
def test_a_descent_that_stops_early_leaves_a_valid_bound(method, monkeypatch):
    X, y = by_hand.noisy_votes(RISKS["one poor"], 1000)
    finished = fit(method, X, y)
    monkeypatch.setattr(weights, "_DESCENT_STEPS", 1)
    stopped = fit(method, X, y)
    seen = by_hand.on_shared_rows(y[:, None] != X, stopped.weights_)
    assert stopped.bound_ == approx(by_hand.bound(method, seen, stopped.weights_, PRIOR, 0.05))
    assert stopped.bound_ > finished.bound_


def central_differences(function, point, step=1e-6):
    moves = step * np.eye(point.size)
    return [(function(point + move) - function(point - move)) / (2 * step) for move in moves]


@pytest.mark.parametrize("method", ["c-bound", "chebyshev", "tandem"])
@pytest.mark.parametrize(
    ("risk", "joint_error", "out_of_bag"),
    # Chebyshev's best μ is positive, negative, zero, and positive again.
    [(0.3, 0.1, False), (0.1, 0.08, False), (0.2, 0.088, False), (0.25, 0.08, True)],
)
def test_the_descent_follows_the_true_gradient(method, risk, joint_error, out_of_bag, monkeypatch):
    spread = np.array([0.98, 1.0, 1.02])
    joint = joint_error * np.outer(spread, spread)
    disagreement = 0.33 * (1.4 - 1.2 * np.eye(3)) if out_of_bag else None
    n_pairs = 4000 if out_of_bag else 10_000
    losses = Losses(risk * spread, np.full(3, 10_000), None, n_pairs, joint, disagreement)
    objectives, minimize = [], descent.minimize

    def spy(objective, *args, **options):
        objectives.append(objective)
        return minimize(objective, *args, **options)

    monkeypatch.setattr(descent, "minimize", spy)
    terms = BoundTerms(0.05, 0.0, PRIOR, PRIOR, binary_losses=True)
    weights._minimising_weights(
        weights._Bound(METHODS["vote"][method], losses, terms, lambda: None)
    )
    logits = np.array([0.5, 0.0, -0.4])
    value, gradient = objectives[0](logits)
    assert value < 0  # the logarithm of a bound below 1
    assert gradient == approx(central_differences(lambda x: objectives[0](x)[0], logits), rel=1e-4)
