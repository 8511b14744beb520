"""Occam's razor over whole votes, in which each voter has a whole number of ballots.

The chance of one such vote under the prior can be far below the smallest float, so everything here
takes its price: the logarithm of one over that chance.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from scipy.optimize import brentq
from scipy.special import gammaln

from sk_pacbayes._utils.checks import (
    Floats,
    Ints,
    check_chance,
    check_count,
    check_vector,
    check_weights,
    refusal,
)
from sk_pacbayes.bounds._binomial import LEAST_LEVEL, MOST_ROWS, clopper_pearson, lift_root
from sk_pacbayes.bounds._kl import binary_kl, kl_upper, round_up

# Up to this many ballots, the rounding of the log-factorials stays far inside a bound's margin.
MOST_BALLOTS = 10_000


def vote_price(ballots: Ints | None, prior: Floats) -> float:
    """``ln(1/π)`` of a counted vote. None stands for the vote whose weights are the prior.

    Half of the chance goes to the prior's vote. The other half draws ``T`` with the chance
    ``1/(T(T+1))``, and then ``T`` ballots from the prior.
    """
    if ballots is None:
        return math.log(2)
    held = ballots > 0
    if not prior[held].all():
        return math.inf
    counts = ballots[held]
    total = int(counts.sum())
    log_orders = gammaln(total + 1) - gammaln(counts + 1.0).sum()
    log_draws = (counts * np.log(prior[held])).sum()
    return math.log(2 * total * (total + 1)) - float(log_orders + log_draws)


def priced_chernoff(risk: float, n: int, delta: float, price: float) -> float:
    """``kl⁺(risk, (price + ln(1/δ))/n)``, which holds for any loss from 0 to 1."""
    return round_up(kl_upper(risk, (price - math.log(delta)) / n))


def priced_binomial(errors: int, n: int, delta: float, price: float) -> float:
    """The Clopper-Pearson bound at the level ``δ·exp(−price)``."""
    log_level = math.log(delta) - price
    if log_level > math.log(LEAST_LEVEL):
        return float(clopper_pearson(errors, n, math.exp(log_level))[0])
    risk = errors / n
    ceiling = priced_chernoff(risk, n, delta, price)
    # Without errors, Chernoff's bound is the exact one.
    if not errors or ceiling == 1 or n > MOST_ROWS:
        return ceiling
    # The chance of this very count at any p is its chance at p = risk, times exp(−n·kl). Unlike
    # log-factorials, that form loses no digits at a large n.
    log_peak = math.log(stats.binom.pmf(errors, n, risk))
    # Each lower count is less likely by a factor. Those past this many add less than exp(−50).
    lower = errors - np.arange(min(errors, 100 + 10 * math.isqrt(errors)))
    factors = lower / (n - lower + 1)

    def excess(p: float) -> float:
        with np.errstate(under="ignore"):
            rest = np.cumprod(factors * ((1 - p) / p)).sum()
        return log_peak - n * binary_kl(risk, p) + math.log1p(rest) - log_level

    if excess(ceiling) >= 0:  # so near 1 that floats cannot tell the two bounds apart
        return ceiling
    root = brentq(excess, risk, ceiling, xtol=1e-300, rtol=1e-14)
    return min(ceiling, float(lift_root(root)))


def check_ballots(ballots: ArrayLike, size: int | None = None) -> Ints:
    counts = check_vector("ballots", ballots, size)
    if np.any(counts % 1 != 0) or not 1 <= counts.sum() <= MOST_BALLOTS:
        raise refusal("ballots", ballots, f"whole numbers whose sum is from 1 to {MOST_BALLOTS:,}")
    return counts.astype(np.int64)


def counted_vote_bound(
    errors: int, n: int, ballots: ArrayLike | None, prior: ArrayLike, *, delta: float = 0.05
) -> float:
    """Occam's razor for a majority vote: ``binomial_bound(errors, n, δ·π)``.

    Voter ``i`` has ``c_i`` ballots, ``T`` in all, and so the weight ``c_i/T``. The chance of that
    vote is ``π = ½ · 1/(T(T+1)) · T!/Π c_i! · Π P_i^c_i``, and the vote whose weights are the prior
    has ``π = ½``. The bound holds for all these votes at once, so the ballots may be chosen on the
    ``n`` rows. The voters and the prior may not depend on them.

    Parameters
    ----------
    errors : int
        The number of rows that the vote gets wrong.
    n : int
        The number of rows.
    ballots : array-like of shape (n_voters,) or None
        Each voter's whole number of ballots, at most 10,000 in all. None is the prior's vote.
    prior : array-like of shape (n_voters,)
        ``P``: weights that do not depend on the rows. They are scaled to sum to 1.
    delta : float, default=0.05
        The chance that the bound is allowed to fail.

    Returns
    -------
    bound : float
        An upper bound on the vote's true error rate.

    See Also
    --------
    binomial_bound : The bound on a vote whose weights were fixed before the rows were seen.
    occam_bound : The same razor over single voters, for a Gibbs classifier.

    References
    ----------
    J. Langford, "Tutorial on practical prediction theory for classification", JMLR 6, 2005.

    Examples
    --------
    >>> round(counted_vote_bound(100, 1000, [3, 1, 1] + [0] * 97, [1] * 100), 4)
    0.1793
    """
    n = check_count("n", n)
    errors = check_count("errors", errors, 0)
    if errors > n:
        raise refusal("errors", errors, f"at most n={n}")
    weights = check_weights("prior", prior)
    counts = None if ballots is None else check_ballots(ballots, weights.size)
    return priced_binomial(errors, n, check_chance("delta", delta), vote_price(counts, weights))
