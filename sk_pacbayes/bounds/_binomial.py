"""Bounds on predictors that are fixed before the rows are seen, one at a time."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats
from scipy.special import betaincinv

from sk_pacbayes._utils.checks import (
    Floats,
    check_chance,
    check_count,
    check_distribution,
    check_vector,
    check_weights,
    refusal,
)
from sk_pacbayes.bounds._arrays import accepts_arrays
from sk_pacbayes.bounds._kl import kl_upper, round_up

# The exact bound inverts SciPy's incomplete beta function. Each result is raised by this share of
# itself, which is more than that function's error at a billion rows.
_MARGIN = 1e-10
# It is also raised by this amount: older SciPy rounds 1 − p, which loses all digits of a tiny p.
_LEAST_MARGIN = 1e-15
# Past the next two limits, Chernoff's bound replaces the exact one. At a far smaller δ, older SciPy
# underflows and would give too low a bound. With far more rows, its error exceeds the margin.
LEAST_LEVEL = 1e-100
MOST_ROWS = 10**12


def round_up_root(root: Floats | float) -> Floats:
    """Raise a bound that a solver found by more than its numerical error, and cap it at 1."""
    return np.minimum(1.0, root * (1 + _MARGIN) + _LEAST_MARGIN)


def clopper_pearson(errors: ArrayLike, n: ArrayLike, delta: ArrayLike) -> Floats:
    """The largest ``p`` with ``Pr[Bin(n, p) ≤ errors] ≥ delta``, element by element."""
    k, size, level = np.broadcast_arrays(*np.atleast_1d(errors, n, delta))
    limits = np.ones(k.shape)
    extreme = (level < LEAST_LEVEL) | (size > MOST_ROWS)
    for i in np.flatnonzero((k < size) & extreme):
        limits[i] = chernoff(float(k[i] / size[i]), int(size[i]), float(level[i]))
    solvable = (k < size) & ~extreme
    a = k[solvable] + 1.0
    b = (size - k)[solvable]
    level = level[solvable]
    over_half = level > 0.5

    def is_above(p: Floats) -> NDArray[np.bool_]:
        """Whether ``p`` is above the bound. SciPy is precise only in the smaller tail."""
        above = stats.beta.sf(p, a, b) < level
        if over_half.any():
            return np.where(over_half, stats.beta.cdf(p, a, b) > 1 - level, above)
        return above

    with np.errstate(all="ignore"):
        guess = 1 - betaincinv(b, a, level)  # stats.beta.isf warns where it does not converge
        low, high = guess * (1 - _MARGIN / 4), np.minimum(1.0, guess * (1 + _MARGIN / 4))
        # SciPy's inverse is imprecise far out in the tails: check it, and bisect if it is wrong.
        wrong = is_above(low) | ~is_above(high)
        if wrong.any():
            low[wrong] = 0.0
            high[wrong] = 1.0
            for _ in range(80):
                middle = (low + high) / 2
                above = is_above(middle)
                low = np.where(wrong & ~above, middle, low)
                high = np.where(wrong & above, middle, high)
    limits[solvable] = round_up_root(high)
    return limits


def chernoff(risk: float, n: int, delta: float, kl: float = 0.0) -> float:
    """``kl⁺(risk, (kl + ln(1/δ))/n)``: a bound from the mean alone of losses from 0 to 1.

    With ``kl``, it is the bound at the level ``δ·exp(−kl)``, which may be too small for a float.
    """
    return round_up(kl_upper(risk, (kl - math.log(delta)) / n)) if n and delta else 1.0


def check_errors(errors: Any, n: Any) -> tuple[int, int]:
    n = check_count("n", n)
    if check_count("errors", errors, 0) > n:
        raise refusal("errors", int(errors), f"at most n={n}")
    return int(errors), n


@accepts_arrays
def binomial_bound(errors: ArrayLike, n: ArrayLike, *, delta: ArrayLike = 0.05) -> float:
    """The exact Clopper-Pearson bound on one fixed classifier.

    It is the largest ``p`` with ``Pr[Bin(n, p) ≤ errors] ≥ δ``. Nothing about the classifier may
    depend on the ``n`` rows. For a δ below 1e-100, or more than 1e12 rows, it is the slightly
    larger Chernoff bound.

    Parameters
    ----------
    errors : int or array-like
        The number of rows that the classifier gets wrong.
    n : int or array-like
        The number of rows.
    delta : float or array-like, default=0.05
        The chance that the bound is allowed to fail.

    Returns
    -------
    bound : float or ndarray
        An upper bound on the true error rate.

    References
    ----------
    C. J. Clopper and E. S. Pearson, "The use of confidence or fiducial limits illustrated in the
    case of the binomial", Biometrika 26, 1934.

    Examples
    --------
    >>> round(binomial_bound(100, 1000), 4)
    0.117
    """
    errors, n = check_errors(errors, n)
    return float(clopper_pearson(errors, n, check_chance("delta", delta))[0])


def occam_bound(
    errors: ArrayLike, n: ArrayLike, posterior: ArrayLike, prior: ArrayLike, *, delta: float = 0.05
) -> float:
    """Occam's razor for a Gibbs classifier: ``Σ Q_i · binomial_bound(errors_i, n, δ·P_i)``.

    The prior shares δ among the voters, so the bound holds for every posterior at once.

    Parameters
    ----------
    errors : array-like of shape (n_voters,)
        Each voter's number of errors.
    n : int or array-like of shape (n_voters,)
        The number of rows on which each voter was judged.
    posterior : array-like of shape (n_voters,)
        Weights that sum to 1. They may depend on the rows.
    prior : array-like of shape (n_voters,)
        Weights that do not depend on the rows. They are scaled to sum to 1.
    delta : float, default=0.05
        The chance that the bound is allowed to fail.

    Returns
    -------
    bound : float
        An upper bound on the true Gibbs risk.

    References
    ----------
    J. Langford, "Tutorial on practical prediction theory for classification", JMLR 6, 2005.

    Examples
    --------
    >>> round(occam_bound([100, 120], 1000, [0.75, 0.25], [0.5, 0.5]), 4)
    0.1257
    """
    counts = check_vector("errors", errors)
    sizes = check_vector("n", n, counts.size) if np.ndim(n) else np.array([check_count("n", n)])
    if np.any((sizes % 1 != 0) | (sizes < 1)):
        raise refusal("n", n, "whole numbers of 1 or more")
    if np.any((counts % 1 != 0) | (counts > sizes)):
        raise refusal("errors", errors, "whole numbers from 0 to n")
    levels = check_chance("delta", delta) * check_weights("prior", prior, counts.size)
    weights = check_distribution("posterior", posterior, counts.size)
    return round_up(float(weights @ clopper_pearson(counts, sizes, levels)))
