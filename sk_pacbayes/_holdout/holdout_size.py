"""How many rows to label."""

import math

import numpy as np
from scipy.stats import binom

from sk_pacbayes._utils.checks import Floats, Ints, check_chance, check_rate
from sk_pacbayes.bounds import binary_kl

_LARGEST_SEARCH = 10**11


def _errors_allowed(n: Ints, target: float, delta: float) -> Floats:
    """The most errors on ``n`` rows that still certify the target, or -1."""
    target *= 1 - 1e-9  # the bound is rounded up, so one that lands on the target misses it
    k = binom.ppf(delta, n, target)
    return np.asarray(k - (binom.cdf(k, n, target) > delta))


def holdout_size(
    expected_error: float, target: float, *, delta: float = 0.05, power: float = 0.8
) -> int:
    """The number of certifying rows that the binomial bound needs to reach a target.

    The chance of reaching it is a sawtooth in the number of rows. This is the smallest number from
    which that chance stays at ``power`` or above.

    Read more in :doc:`/start`.

    Parameters
    ----------
    expected_error : float
        The true error rate that you expect.
    target : float
        The bound that you want, above ``expected_error``.
    delta : float, default=0.05
        The chance that the bound is allowed to fail.
    power : float, default=0.8
        The chance that the bound comes out at ``target`` or below.

    Returns
    -------
    int
        The number of independent rows. It does not apply to groups.

    See Also
    --------
    CertifiedClassifier : Takes the count as ``holdout``.

    Examples
    --------
    >>> holdout_size(0.06, 0.1)
    333
    """
    error = check_rate("expected_error", expected_error)
    target = check_chance("target", target)
    delta = check_chance("delta", delta)
    power = check_chance("power", power)
    if target <= error:
        raise ValueError(
            f"target={target} cannot be met with any number of rows: it must be above "
            f"expected_error={error}, since a true bound lies above the true error rate."
        )
    # By Chernoff's bound on each tail, every size from this one on has the power.
    middle = (error + target) / 2
    enough = max(
        -math.log(delta) / max(binary_kl(middle, target), 1e-300),
        -math.log1p(-power) / max(binary_kl(middle, error), 1e-300),
    )
    if enough > _LARGEST_SEARCH:
        raise ValueError(
            f"target={target} is so close to expected_error={error} that it would take billions "
            "of rows."
        )
    # Find the largest size that lacks the power, without trying every size. Within a range of sizes
    # from first to last, the power is at least that of the last size with only the errors that the
    # first allows. Halve each range until that test clears it, or it lies below a size that fails.
    lacking = 0
    first = np.array([1])
    last = np.array([math.ceil(enough)])
    while first.size:
        allowed = _errors_allowed(first, target, delta)
        lacking = int(first[binom.cdf(allowed, first, error) < power].max(initial=lacking))
        unsure = (binom.cdf(allowed, last, error) < power) & (last > lacking) & (first < last)
        first = first[unsure]
        last = last[unsure]
        halves = (first + last) // 2
        first = np.concatenate([first, halves + 1])
        last = np.concatenate([halves, last])
    return lacking + 1
