"""Bounds on the mean of any loss from 0 to 1, for one fixed predictor."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from sk_pacbayes._utils.checks import Floats, Ints, check_chance, check_vector, refusal
from sk_pacbayes.bounds._binomial import (
    LEAST_LEVEL,
    MOST_ROWS,
    chernoff,
    clopper_pearson,
    round_up_root,
)
from sk_pacbayes.bounds._dirichlet import upper_quantile

# The most distinct losses that a certificate stores. ``histogram`` merges any more.
MOST_VALUES = 4096
# The shares of its wealth that each gambler of ``running_bound`` stakes on every row.
BETS = 0.95 * 2 ** (-np.arange(24) / 2)


def _value_counts(values: ArrayLike, counts: ArrayLike | None) -> tuple[Floats, Ints]:
    """The sorted distinct values, and how many rows have each."""
    values = np.asarray(values, dtype=np.float64) + 0.0  # turns -0.0 into 0.0
    if counts is None:
        return np.unique(values, return_counts=True)
    counts = np.asarray(counts, dtype=np.int64)
    distinct, position = np.unique(values[counts > 0], return_inverse=True)
    totals = np.zeros(distinct.size, dtype=np.int64)
    np.add.at(totals, position, counts[counts > 0])
    return distinct, totals


def histogram(
    values: ArrayLike, counts: ArrayLike | None = None, most: int = MOST_VALUES
) -> tuple[Floats, Ints]:
    """The sorted distinct values that occur, and their counts. Any finite values will do.

    More than ``most`` are merged into at most ``most`` cells, and each is rounded up to the largest
    of its cell, which can only raise a bound. Half of the edges are evenly spaced in value and half
    in rank, so that no cell is wide and none holds many rows that differ.
    """
    distinct, totals = _value_counts(values, counts)
    if distinct.size <= most:
        return distinct, totals
    ranks = np.cumsum(totals)
    shares = np.linspace(0, 1, (most + 1) // 2 + 1)[1:-1]
    grid = distinct[0] * (1 - shares) + distinct[-1] * shares  # their difference may overflow
    by_value = np.searchsorted(distinct[1:], grid, side="right")
    by_rank = np.searchsorted(ranks, np.linspace(0, ranks[-1], most // 2 + 2)[1:-1])
    ends = np.unique(np.concatenate([by_value, by_rank, [distinct.size - 1]]))
    return distinct[ends], np.diff(ranks[ends], prepend=0)


def _check_losses(values: ArrayLike, counts: ArrayLike | None) -> tuple[Floats, Ints]:
    losses = check_vector("values", values, each="row")
    if losses.max() > 1:
        raise refusal("values", values, f"losses scaled to lie from 0 to 1, not {losses.max()}")
    if counts is None:
        return _value_counts(losses, None)
    repeats = check_vector("counts", counts, losses.size, each="value")
    if np.any(repeats % 1 != 0) or repeats.max() > 1e18 or not 1 <= repeats.sum() <= 1e18:
        raise refusal("counts", counts, "whole numbers whose sum is from 1 to 1e18")
    return _value_counts(losses, repeats)


def mean_bound(values: ArrayLike, counts: ArrayLike | None = None, *, delta: float = 0.05) -> float:
    """Gaffke's bound on the mean of a loss from 0 to 1, for one fixed predictor.

    Add one observation at 1 to the ``n`` losses, and average them with weights that are uniform on
    the simplex. The bound is the ``1 − δ`` quantile of that average, found by integration and not
    by sampling. On losses of 0 and 1 it is :func:`binomial_bound`. The rows must be independent,
    and neither the predictor nor ``n`` may depend on their losses.

    For a δ below 1e-100, or more than 1e12 rows, it is the slightly larger Chernoff bound.

    Parameters
    ----------
    values : array-like of shape (n_values,)
        The losses, scaled to lie from 0 to 1 by a range that was fixed beforehand.
    counts : array-like of shape (n_values,), default=None
        The number of rows that have each value; one each if None.
    delta : float, default=0.05
        The chance that the bound is allowed to fail.

    Returns
    -------
    bound : float
        An upper bound on the expected loss.

    References
    ----------
    N. Gaffke, "Three test statistics for a nonparametric one-sided hypothesis on the mean of a
    nonnegative variable", Mathematical Methods of Statistics 14, 2005.

    N. Vlassis and P. S. Thomas, "An exact distribution-free test for means of nonnegative random
    variables", arXiv:2607.08415, 2026. This preprint has the proof.

    Examples
    --------
    >>> round(mean_bound([0, 0.25, 0.5], [20, 15, 5]), 4)
    0.2349
    """
    losses, totals = _check_losses(values, counts)
    delta = check_chance("delta", delta)
    n = int(totals.sum())
    below = losses < 1
    ones = int(totals[losses == 1].sum())
    if not losses[below].any():
        return float(clopper_pearson(ones, n, delta)[0])
    # Markov's inequality shows that Chernoff's bound is never below the quantile.
    ceiling = chernoff(min(1.0, float(losses @ totals) / n), n, delta)
    if delta < LEAST_LEVEL or n > MOST_ROWS:
        return ceiling
    # Uniform weights on the rows are Dirichlet weights on the distinct losses.
    support = np.append(losses[below], 1.0)
    orders = np.append(totals[below], ones + 1.0)
    return float(round_up_root(upper_quantile(support, orders, delta, ceiling)))


def ratio_bound(wrong: Floats, right: Floats, counts: ArrayLike, delta: float) -> float:
    """A bound on ``E wrong / (E wrong + E right)``, from ``counts`` units with each such pair.

    At the true ratio ``m``, the loss ``m + (1 − m)·wrong − m·right`` has the mean ``m``. So
    the true ratio is among the ``m`` that are no larger than the mean bound of their loss. That
    bound minus ``m`` falls as ``m`` grows, and the largest such ``m`` is its root.
    """

    def excess(m: float) -> float:
        losses = np.clip(m + (1 - m) * wrong - m * right, 0, 1)
        return mean_bound(losses, counts, delta=delta) - m

    highest = 1 - 1e-9
    if excess(highest) >= 0:
        return 1.0
    return float(round_up_root(brentq(excess, 0, highest, xtol=1e-13) + 1e-13))


def running_bound(
    values: ArrayLike, counts: ArrayLike | None = None, *, delta: float = 0.05
) -> float:
    """A bound on the mean of a loss from 0 to 1 that may be read after every row.

    With 24 bets ``b_j = 0.95·2^(−j/2)``, it is the ``m`` at which the mean over ``j`` of
    ``Π_t (1 + b_j·(m − x_t)/(1 − m))`` reaches ``1/δ``. At the true mean that is a nonnegative
    martingale, so the chance that the bound is ever too low is at most δ. The predictor must be
    fixed, and the source of the rows unchanged. One minus the bound on ``1 − values`` is a lower
    bound.

    Parameters
    ----------
    values : array-like of shape (n_values,)
        All losses so far, in any order, scaled to lie from 0 to 1 by a range fixed beforehand.
    counts : array-like of shape (n_values,), default=None
        The number of rows that have each value; one each if None.
    delta : float, default=0.05
        The chance that the bound is allowed to fail at any time at all.

    Returns
    -------
    bound : float
        An upper bound on the expected loss.

    References
    ----------
    I. Waudby-Smith and A. Ramdas, "Estimating means of bounded random variables by betting",
    Journal of the Royal Statistical Society B 86, 2024.

    J. Ville, "Étude critique de la notion de collectif", Gauthier-Villars, 1939.

    Examples
    --------
    >>> round(running_bound([0, 1], [900, 100]), 4)
    0.1336
    """
    losses, totals = _check_losses(values, counts)
    target = math.log(BETS.size) - math.log(check_chance("delta", delta))
    blocks = [slice(start, start + MOST_VALUES) for start in range(0, losses.size, MOST_VALUES)]

    def excess(log_odds: float) -> float:
        """Has the sign of ``wealth − 1/δ``. The asinh makes it nearly linear, for the solver."""
        gains = (1 - losses) * math.exp(log_odds) - losses  # (m − x)/(1 − m)
        logs = sum(np.log1p(np.outer(BETS, gains[block])) @ totals[block] for block in blocks)
        return math.asinh(np.logaddexp.reduce(logs) - target)

    # Past these, m is within the rounding margin of 0 or 1.
    low, high = -40.0, 30.0
    with np.errstate(under="ignore"):
        if excess(high) <= 0:
            return 1.0
        root = low if excess(low) >= 0 else brentq(excess, low, high, xtol=1e-12)
    return float(round_up_root(1 / (1 + math.exp(-root))))
