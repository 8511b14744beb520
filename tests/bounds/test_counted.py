"""The price of a counted vote, and the binomial bound at that price."""

import math
from itertools import product

import numpy as np
import pytest
from support import exact_bounds as exact

from sk_pacbayes.bounds import counted_vote_bound
from sk_pacbayes.bounds._binomial import chernoff
from sk_pacbayes.bounds._counted import binomial_with_kl, vote_kl

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

EQUAL = np.full(100, 0.01)
BALLOTS = np.array([3, 1, 1] + [0] * 97)


@pytest.mark.parametrize(
    ("compute", "expected"),
    [
        (lambda: vote_kl(BALLOTS, EQUAL), 24.1244632186),
        (lambda: counted_vote_bound(100, 1000, BALLOTS, EQUAL), 0.179344319050),
        (lambda: counted_vote_bound(100, 1000, None, EQUAL), 0.120287936519),
        (lambda: binomial_with_kl(100, 10_000, 0.05, 800), 0.108575243665),
        (lambda: chernoff(0.01, 10_000, 0.05, 800), 0.108882550961),
    ],
)
def test_reference_values(compute, expected):
    assert compute() == pytest.approx(expected, abs=1e-10)


def test_the_chances_of_all_votes_sum_to_one():
    prior = np.array([0.6, 0.3, 0.1, 0.0])
    votes = [np.array(each) for each in product(range(7), repeat=4) if 1 <= sum(each) <= 6]
    chances = [math.exp(-vote_kl(each, prior)) for each in [None, *votes]]
    longer_votes = 0.5 / 7
    assert sum(chances) + longer_votes == pytest.approx(1, abs=1e-14)


@pytest.mark.parametrize("total", [1, 60, 10_000])
def test_the_price_is_accurate(total):
    rng = np.random.default_rng(total)
    prior = rng.dirichlet(np.ones(30))
    ballots = rng.multinomial(total, prior)
    chance = exact.mp.factorial(total) / (2 * total * (total + 1))
    for count, weight in zip(ballots.tolist(), prior.tolist(), strict=True):
        chance *= exact.mpf(weight) ** count / exact.mp.factorial(count)
    assert vote_kl(ballots, prior) == pytest.approx(float(-exact.log(chance)), rel=1e-12)


@pytest.mark.parametrize("price", [1, 30, 227, 228, 700, 800, 5000])
@pytest.mark.parametrize("n", [1, 12, 300, 10_000, 10**6, 10**9])
def test_the_bound_is_never_below_the_exact_one_and_within_1e_9(price, n):
    level = exact.mpf(0.05) * exact.exp(-price)
    for errors in {0, 1, n // 100, n // 2, n - n // 20, n - 1, n}:
        bound = binomial_with_kl(errors, n, 0.05, price)
        assert bound == 1 or exact.binomial_tail(errors, n, bound) <= level
        assert exact.binomial_tail(errors, n, max(0, bound - 1e-9)) > level


def test_a_ballot_for_a_voter_outside_the_prior_proves_nothing():
    assert counted_vote_bound(5, 1000, [1, 1], [1, 0]) == 1


@pytest.mark.parametrize("ballots", [[0, 0], [0.5, 0.5], [-1, 2], [1], [10_000, 1]])
def test_ballots_must_be_whole_numbers_one_for_each_voter(ballots):
    with pytest.raises(ValueError, match="ballots must be"):
        counted_vote_bound(5, 1000, ballots, [1, 1])
