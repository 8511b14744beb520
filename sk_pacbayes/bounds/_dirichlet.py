"""Quantiles of ``Σ D_k v_k`` for ``D ~ Dirichlet(a)``, by numerical contour integration.

``mean_bound`` is such a quantile. Sampling it would make the bound random, and at times too low.

With ``c_k = v_k − t`` and ``F(z) = Π (1 − z·c_k)^(−a_k) / z``, the chance that the sum exceeds
``t`` is ``∫ F(z) dz / 2πi``, along any upward path that crosses the real axis between the poles
at 0 and ``1/max c``. The path used here crosses where ``F`` is least, so that nothing cancels.
On a vertical line ``F`` may oscillate and hardly decay, so the path is a hyperbola that leans to
the side where it decays sooner. On it the trapezoid rule converges geometrically.

Around the crossing ``s``, and in units of its curvature, ``F(s + w) = F(s)·Π (1 − w·b_k)^(−a_k)``.
The ``b_k`` are called rates below. The pole at 0 is one of these factors.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import betaincinv, expit

from sk_pacbayes._utils.checks import Floats

Complexes = NDArray[np.complex128]

# The angle by which the path leans from the vertical. Past 45 degrees a Gaussian integrand would
# grow along the path, so this is half of that.
_LEAN = math.pi / 8
# The path ends where the logarithm of the integrand has fallen to this.
_NEGLIGIBLE = -33.0
# The values of the path's parameter at which it may end. The integrand decays most slowly for two
# observations, which need about 17.
_ENDS = np.arange(3.0, 24.0, 0.375)
_SERIES_TERMS = 20


def _path(x: Floats, side: Floats | float) -> Complexes:
    """Points of the hyperbola, which leans to the right if ``side`` is 1 and else to the left."""
    return side * math.sin(_LEAN) * (np.cosh(x) - 1) + 1j * math.cos(_LEAN) * np.sinh(x)


def _log_modulus(w: Complexes, rates: Floats, counts: Floats) -> Floats:
    """``ln |Π (1 − w·b)^(−a)|``, in real numbers: NumPy's complex log1p is imprecise near 0."""
    w = w[..., None]
    return np.log1p(rates * (rates * np.abs(w) ** 2 - 2 * w.real)) @ counts / -2


def _log_integrand(w: Complexes, rates: Floats, counts: Floats) -> Complexes:
    """``ln Π (1 − w·b)^(−a)``. Distant poles share a power series, which saves most logarithms."""
    radius = abs(w[-1])
    near = np.abs(rates) * radius > 0.5
    b = rates[near]
    a = counts[near]
    phase = np.arctan2(np.outer(w.imag, b), 1 - np.outer(w.real, b)) @ a
    b = rates[~near] * radius
    power = counts[~near]
    series = np.empty(_SERIES_TERMS)
    for j in range(_SERIES_TERMS):
        power *= b
        series[j] = power.sum() / (j + 1)
    distant = np.vander(w / radius, _SERIES_TERMS + 1, increasing=True)[:, 1:] @ series
    return _log_modulus(w, rates[near], a) + 1j * phase + distant


def _saddle_point(gaps: Floats, counts: Floats) -> float:
    """The ``s`` that minimises ``F``, for gaps whose largest is 1. It need not be exact."""
    weighted = counts * gaps

    def slope(logit: float) -> float:
        s = expit(logit)
        return math.asinh(s * (weighted @ (1 / (1 - s * gaps))) - 1)

    reach = math.log(2 * counts.sum() + 2)
    return float(expit(brentq(slope, -reach, reach, xtol=1e-6)))


def _path_end(rates: Floats, counts: Floats) -> tuple[float, float]:
    """The side, 1 or -1, on which the integrand first becomes negligible, and where it does."""
    sides = np.array([1.0, -1.0])
    batch = max(1, 256 // rates.size)
    for start in range(0, _ENDS.size, batch):
        x = _ENDS[start : start + batch, None]
        negligible = np.argwhere(_log_modulus(_path(x, sides), rates, counts) + x < _NEGLIGIBLE)
        if negligible.size:
            return sides[negligible[0, 1]], x[negligible[0, 0], 0]
    raise ArithmeticError("The integrand does not decay.")


def _log_tail(values: Floats, counts: Floats, t: float) -> tuple[float, float]:
    """``ln Pr[Σ D_k v_k > t]`` and its derivative, for a ``t`` strictly inside the values."""
    top = values.max() - t
    gaps = (values - t) / top
    s = _saddle_point(gaps, counts)
    rates = np.append(gaps / (1 - s * gaps), -1 / s)
    orders = np.append(counts, 1.0)
    width = 1 / math.sqrt(orders @ rates**2)
    rates *= width
    side, end = _path_end(rates, orders)
    for step in (1 / 16, 1 / 64, 1 / 256):
        x = np.arange(0, end + step, step)
        w = _path(x, side)
        tangent = side * math.sin(_LEAN) * np.sinh(x) + 1j * math.cos(_LEAN) * np.cosh(x)
        terms = np.exp(_log_integrand(w, rates, orders)) * tangent
        terms[0] /= 2  # the lower half of the path mirrors the upper
        total = terms.imag.sum()
        # Halving the step squares the error, so this leaves about 1e-14.
        if abs(2 * terms.imag[::2].sum() - total) < 1e-7 * total:
            log_scale = math.log(width * step / (math.pi * s)) - counts @ np.log1p(-s * gaps)
            slope = (1 - counts.sum()) * (terms @ (s + width * w)).imag / (total * top)
            return log_scale + math.log(total), slope
    raise ArithmeticError("The integral does not converge.")


def _first_guess(values: Floats, counts: Floats, delta: float) -> float:
    """The quantile of the beta distribution that has the same range, mean and variance."""
    least = values[0]
    span = values[-1] - values[0]
    shares = counts / counts.sum()
    scaled = (values - least) / span
    mean = shares @ scaled
    size = mean * (1 - mean) * (counts.sum() + 1) / (shares @ (scaled - mean) ** 2) - 1
    return float(least + span * (1 - betaincinv(size * (1 - mean), size * mean, delta)))


def upper_quantile(values: Floats, counts: Floats, delta: float, ceiling: float) -> float:
    """The ``t`` that the sum exceeds with chance ``delta``, to within 1e-11 of its size.

    The values are sorted, distinct and not negative. ``ceiling`` is known to be at least ``t``.
    Should an integral fail its check, the result is the least point known to be at least ``t``.
    """
    # Only the smaller of the two tails is known to full precision.
    sign, target = (1, math.log(delta)) if delta <= 0.5 else (-1, math.log1p(-delta))
    low = float(values[0])
    high = ceiling
    signed = sign * values
    with np.errstate(all="ignore"):
        t = _first_guess(values, counts, delta)
        for _ in range(100):
            tolerance = 1e-12 * high + 1e-17
            if high - low < 3 * tolerance:
                break
            t = np.fmax(np.fmin(t, high - tolerance), low + tolerance)  # NaN gives the upper end
            try:
                value, slope = _log_tail(signed, counts, sign * t)
            except ArithmeticError:
                break
            # Both tails are log-concave, so Newton's method overshoots at most once.
            step = sign * (target - value) / slope
            if abs(target - value) < 1e-6:
                return min(high, float(t + step))
            low, high = (t, high) if sign * (value - target) > 0 else (low, t)
            t += step
    return high
