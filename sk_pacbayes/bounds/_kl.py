"""Kullback-Leibler divergences, their inverses, and rounding to the safe side."""

import math

import numpy as np
from numpy.typing import ArrayLike

from sk_pacbayes._utils.checks import (
    Floats,
    check_distribution,
    check_nonnegative,
    check_rate,
    check_weights,
)
from sk_pacbayes.bounds._arrays import accepts_arrays

# Results are raised by these shares of themselves, to cover floating-point error. An inverse of kl
# gets the smaller share, since the formulas that use it multiply its margin.
_ROOT_MARGIN = 1e-14
_BOUND_MARGIN = 1e-12


def round_up(bound: float) -> float:
    """Raise a bound by more than its floating-point error, and cap it at 1. NaN gives 1."""
    raised = float(bound) * (1 + _BOUND_MARGIN)
    return raised if raised < 1 else 1.0


def _kl_term(a: float, b: float, gap: float) -> float:
    """``a·ln(a/b)``. The caller passes ``gap = b − a``, which it can compute more precisely."""
    if a == 0:
        return 0.0
    if b == 0:
        return math.inf
    if abs(gap) < a / 2:
        return -a * math.log1p(gap / a)
    ratio = a / b  # its logarithm is the more precise, unless it overflows or underflows
    return a * (math.log(ratio) if 1e-300 < ratio < 1e300 else math.log(a) - math.log(b))


def _binary_kl(q: float, p: float) -> float:
    return max(0.0, _kl_term(q, p, p - q) + _kl_term(1 - q, 1 - p, q - p))


def _bisect_to_budget(q: float, budget: float, outside: float) -> float:
    """The ``p`` between ``q`` and ``outside`` at which ``kl(q‖p)`` reaches the budget.

    Bisection ends at two neighbouring floats. The one farther from ``q`` is the safe answer.
    """
    inside = q
    while (middle := (inside + outside) / 2) not in (inside, outside):
        if _binary_kl(q, middle) <= budget:
            inside = middle
        else:
            outside = middle
    return outside


def kl_upper(q: float, budget: float) -> float:
    """The largest ``p`` with ``kl(q‖p) ≤ budget``, rounded up. The arguments are not checked."""
    return min(1.0, _bisect_to_budget(q, budget, 1.0) * (1 + _ROOT_MARGIN)) if budget else q


def kl_lower(q: float, budget: float) -> float:
    """The smallest ``p`` with ``kl(q‖p) ≤ budget``, rounded down."""
    return max(0.0, _bisect_to_budget(q, budget, 0.0) - q * _ROOT_MARGIN) if budget else q


def divergence(posterior: Floats, prior: Floats) -> float:
    """``KL(posterior‖prior)``, for weights that are known to sum to 1."""
    weighted = posterior > 0
    with np.errstate(divide="ignore"):
        terms = posterior[weighted] * (np.log(posterior[weighted]) - np.log(prior[weighted]))
    return max(0.0, float(terms.sum()))


@accepts_arrays
def binary_kl(q: ArrayLike, p: ArrayLike) -> float:
    """The divergence ``kl(q‖p)`` between two Bernoulli distributions, in nats.

    Parameters
    ----------
    q, p : float or array-like
        Their means, from 0 to 1.

    Returns
    -------
    divergence : float or ndarray
        ``q·ln(q/p) + (1 − q)·ln((1 − q)/(1 − p))``, which may be infinite.

    Examples
    --------
    >>> round(binary_kl(0.1, 0.2), 4)
    0.0367
    """
    return _binary_kl(check_rate("q", q), check_rate("p", p))


@accepts_arrays
def kl_inverse(q: ArrayLike, budget: ArrayLike) -> float:
    """The largest ``p`` with ``kl(q‖p) ≤ budget``, rounded up.

    Parameters
    ----------
    q : float or array-like
        An observed rate, from 0 to 1.
    budget : float or array-like
        The divergence allowed: 0 or more, and it may be infinite.

    Returns
    -------
    p : float or ndarray
        A rate from ``q`` to 1.

    Examples
    --------
    >>> round(kl_inverse(0.1, 0.0367), 3)
    0.2
    """
    return kl_upper(check_rate("q", q), check_nonnegative("budget", budget))


def kl_divergence(posterior: ArrayLike, prior: ArrayLike) -> float:
    """``KL(Q‖P)`` in nats. It is infinite if ``Q`` has weight where ``P`` has none.

    Parameters
    ----------
    posterior : array-like of shape (n_voters,)
        ``Q``: weights that sum to 1.
    prior : array-like of shape (n_voters,)
        ``P``: weights, which are scaled to sum to 1.

    Returns
    -------
    divergence : float
        ``Σ Q_i·ln(Q_i/P_i)``.

    Examples
    --------
    >>> round(kl_divergence([1, 0], [0.5, 0.5]), 4)
    0.6931
    """
    weights = check_distribution("posterior", posterior)
    return divergence(weights, check_weights("prior", prior, weights.size))
