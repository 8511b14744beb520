"""Occam's razor over whole votes, in which each voter's weight is a whole number (its ballots).

A prior gives each such vote a chance π, and the vote is bounded at the level ``δ·π``. π can be far
below the smallest float, so the functions here take ``kl = ln(1/π)``. That is the KL divergence
from the prior of a posterior that holds this one vote.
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
    check_vector,
    check_weights,
    refusal,
)
from sk_pacbayes.bounds._binomial import (
    LEAST_LEVEL,
    MOST_ROWS,
    check_errors,
    chernoff,
    clopper_pearson,
    round_up_root,
)
from sk_pacbayes.bounds._kl import binary_kl

# Up to this many ballots, the rounding of the log-factorials stays far inside a bound's margin.
MOST_BALLOTS = 10_000


def vote_kl(ballots: Ints | None, prior: Floats) -> float:
    """``ln(1/π)`` of a counted vote. None stands for the vote whose weights are the prior.

    Half of the chance goes to the prior's vote. The other half draws ``T`` with the chance
    ``1/(T(T+1))``, and then ``T`` ballots from the prior.
    """
    if ballots is None:
        return math.log(2)
    used = ballots > 0
    if not prior[used].all():
        return math.inf
    counts = ballots[used]
    total = int(counts.sum())
    log_orders = gammaln(total + 1) - gammaln(counts + 1.0).sum()
    log_draws = (counts * np.log(prior[used])).sum()
    return math.log(2 * total * (total + 1)) - float(log_orders + log_draws)


def binomial_with_kl(errors: int, n: int, delta: float, kl: float) -> float:
    """The Clopper-Pearson bound at the level ``δ·exp(−kl)``."""
    log_level = math.log(delta) - kl
    if log_level > math.log(LEAST_LEVEL):
        return float(clopper_pearson(errors, n, math.exp(log_level))[0])
    # SciPy cannot invert so small a tail, so its logarithm is summed here. The root lies between
    # the observed risk and Chernoff's bound.
    risk = errors / n
    ceiling = chernoff(risk, n, delta, kl)
    # Without errors, Chernoff's bound is the exact one.
    if not errors or ceiling == 1 or n > MOST_ROWS:
        return ceiling
    # The chance of exactly this many errors at any p is their chance at p = risk, times
    # exp(−n·kl(risk‖p)). Unlike log-factorials, that form loses no digits at a large n.
    log_peak = math.log(stats.binom.pmf(errors, n, risk))
    # Each lower count is less likely by a factor. Those past this many add less than exp(−50).
    lower = errors - np.arange(min(errors, 100 + 10 * math.isqrt(errors)))
    factors = lower / (n - lower + 1)

    def log_tail_over_level(p: float) -> float:
        with np.errstate(under="ignore"):
            rest = np.cumprod(factors * ((1 - p) / p)).sum()
        return log_peak - n * binary_kl(risk, p) + math.log1p(rest) - log_level

    if log_tail_over_level(ceiling) >= 0:  # so near 1 that floats cannot tell the two bounds apart
        return ceiling
    root = brentq(log_tail_over_level, risk, ceiling, xtol=1e-300, rtol=1e-14)
    return min(ceiling, float(round_up_root(root)))


def counted_vote_bound(
    errors: int, n: int, ballots: ArrayLike | None, prior: ArrayLike, *, delta: float = 0.05
) -> float:
    """Occam's razor for a majority vote: ``binomial_bound(errors, n, δ·π)``.

    Each voter counts a whole number of times: voter ``i`` has ``c_i`` ballots, of ``T`` in all, and
    so the weight ``c_i/T``. Occam's razor shares δ among all such votes. The share of this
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
    errors, n = check_errors(errors, n)
    weights = check_weights("prior", prior)
    counts = None
    if ballots is not None:
        given = check_vector("ballots", ballots, weights.size)
        if np.any(given % 1 != 0) or not 1 <= given.sum() <= MOST_BALLOTS:
            allowed = f"whole numbers whose sum is from 1 to {MOST_BALLOTS:,}"
            raise refusal("ballots", ballots, allowed)
        counts = given.astype(np.int64)
    return binomial_with_kl(errors, n, check_chance("delta", delta), vote_kl(counts, weights))
