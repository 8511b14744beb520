"""Bounds on a weighted majority vote whose weights may be fitted on the certifying rows.

``W`` is the weight of the voters that err on a row. A vote that is wrong or tied has ``W ≥ ½``,
for any number of classes. The risk is the mean of ``W`` and the joint error the mean of ``W²``.

A name that starts with ``by_`` is a derivative: ``by_budget`` is that with respect to the budget.
"""

import math
from fractions import Fraction
from typing import Any, NamedTuple

from numpy.typing import ArrayLike
from scipy.optimize import brentq

from sk_pacbayes._utils.checks import check_rate, refusal
from sk_pacbayes.bounds._arrays import accepts_arrays
from sk_pacbayes.bounds._gibbs import check_inputs, confidence_term, kl_budget
from sk_pacbayes.bounds._kl import kl_lower, kl_upper, round_up


class Tangent(NamedTuple):
    """A bound with its gradient, for the optimisers that choose a posterior.

    ``value`` is the bound before it is capped at 1. Each other field is its derivative with respect
    to the statistic of that name.
    """

    value: float
    risk: float = 0.0
    joint_error: float = 0.0
    disagreement: float = 0.0
    kl: float = 0.0


def root_slopes(q: float, p: float) -> tuple[float, float]:
    """The derivatives of ``kl_upper(q, budget)`` or ``kl_lower(q, budget)`` in both arguments.

    ``p`` is the value of that function, and so a root of ``kl(q‖p) = budget``.
    """
    if not 0 < p < 1 or p == q:
        return 0.0, 0.0
    q = min(max(q, 1e-300), 1 - 1e-16)
    by_budget = p * (1 - p) / (p - q)
    return by_budget * (math.log(p / (1 - p)) - math.log(q / (1 - q))), by_budget


def tandem_tangent(joint_error: float, kl: float, n: int, delta: float) -> Tangent:
    """``tandem_bound``, with its gradient."""
    upper = kl_upper(joint_error, kl_budget(2 * kl, n, delta))
    by_joint, by_budget = root_slopes(joint_error, upper)
    return Tangent(4 * upper, joint_error=4 * by_joint, kl=8 * by_budget / n)


def chebyshev_tangent(
    risk: float, joint_error: float, kl: float, n: int, n_pairs: int, delta: float
) -> Tangent:
    """``chebyshev_bound``, with its gradient.

    The risk is a mean over ``n`` rows, and the joint error over ``n_pairs`` rows. Out of bag the
    second number is smaller, since a pair of voters is judged only on rows that both left out.
    """
    # The joint error and the risk each get half of δ, which adds ln 2 to their budgets.
    joint_upper = kl_upper(
        joint_error, (2 * kl + confidence_term(n_pairs, delta) + math.log(2)) / n_pairs
    )
    budget = (kl + confidence_term(n, delta) + math.log(2)) / n
    low, high = kl_lower(risk, budget), kl_upper(risk, budget)
    # For a true risk r and joint error e, the bound is (e − 2μr + μ²)/(½ − μ)², and the best μ is
    # (r/2 − e)/(½ − r). The bound is then largest at r = 2e, where that μ is 0. So the worst risk
    # from low to high is the one nearest to 2e.
    worst = min(max(2 * joint_upper, low), high)
    if joint_upper <= low * low or worst >= 0.5:
        return Tangent(1.0)
    mu = (worst / 2 - joint_upper) / (0.5 - worst)
    scale = (0.5 - mu) ** -2
    by_joint, by_joint_budget = root_slopes(joint_error, joint_upper)
    by_risk, by_risk_budget = root_slopes(risk, worst)
    return Tangent(
        scale * ((mu - worst) ** 2 + (joint_upper - worst * worst)),
        risk=-2 * mu * scale * by_risk,
        joint_error=scale * by_joint,
        kl=2 * scale * (by_joint_budget / n_pairs - mu * by_risk_budget / n),
    )


def _c_dual(s: float, neither: float, one: float, radius: float) -> tuple[Tangent, float]:
    """The C-bound's dual at ``s = 1/(½ − μ)`` and the best ν, and its derivative in ``s``.

    The C-bound is the largest mean of a function ``f`` of the number of errors in a drawn pair of
    voters (0, 1 or 2), over the distributions within the divergence ``radius`` of the observed one.
    The Lagrange dual of that problem has one variable, ν; doc/theory.md derives it.

    ``neither`` and ``one`` are the observed chances of 0 errors and of 1. ``f`` is largest at 2
    errors, where it is ``top = (1 + s/2)²``. The gaps are how far it lies below that at 0 and at 1.
    ν must exceed ``top``, so the search is for ``t = ν − top``, on a log scale.

    The dual is ν minus the geometric mean of ``ν − f``, shrunk by ``exp(−radius)``. The result's
    ``kl`` holds the derivative in the radius.
    """
    gap_neither = 2 * s
    gap_one = s + s * s / 2
    both = max(0.0, 1 - neither - one)

    def exponent(t: float) -> float:
        return neither * math.log1p(gap_neither / t) + one * math.log1p(gap_one / t) - radius

    # Each ν gives the three outcomes worst-case chances. At the best ν these sum to 1.
    def log_total_chance(log_t: float) -> float:
        t = math.exp(log_t)
        share = both + neither * t / (t + gap_neither) + one * t / (t + gap_one)
        return exponent(t) + math.log(share)

    low, high = math.log(s) - 60, math.log(gap_neither + gap_one) + 5 - min(0, math.log(radius))
    if log_total_chance(low) <= 0:
        t = math.exp(low)
    else:
        t = math.exp(brentq(log_total_chance, low, high) if log_total_chance(high) < 0 else high)
    top = (1 + s / 2) ** 2
    geometric_mean = t * math.exp(exponent(t))
    by_joint = geometric_mean * math.log1p(gap_neither / t)
    # The two terms nearly cancel, and the exponential magnifies the rounding of its argument.
    margin = 1e-14 * top * (1 + abs(exponent(t)) + radius)
    tangent = Tangent(
        top - t * math.expm1(exponent(t)) + margin,
        joint_error=by_joint,
        disagreement=by_joint - geometric_mean * math.log1p(gap_one / t),
        kl=geometric_mean,
    )
    worst_neither = neither * geometric_mean / (t + gap_neither)
    worst_one = one * geometric_mean / (t + gap_one)
    return tangent, 1 + s / 2 - 2 * worst_neither - (1 + s) * worst_one


def c_bound_tangent(
    joint_error: float, disagreement: float, kl: float, n: int, delta: float
) -> Tangent:
    """``c_bound``, with its gradient.

    The bound is the least value of ``_c_dual`` over ``s``. Every ``s`` and ``t`` give a valid
    bound, so the solvers need not be exact.
    """
    neither = 1 - joint_error - disagreement
    radius = (2 * kl + math.log(2 * math.sqrt(n) + n) - math.log(delta)) / n
    if neither <= 0 or radius > 50:  # beyond that radius, the bound rounds to 1
        return Tangent(1.0)

    def slope(s: float) -> float:
        return _c_dual(s, neither, disagreement, radius)[1]

    low, high = 1e-9, 4.0
    while slope(high) < 0 and high < 1e9:
        high *= 4
    if not slope(low) < 0 <= slope(high):
        return Tangent(1.0)
    best = _c_dual(brentq(slope, low, high), neither, disagreement, radius)[0]
    # The radius grows by 2/n with the KL, which turns one derivative into the other.
    return best._replace(kl=2 * best.kl / n) if best.value > 0 else Tangent(1.0)


def _check_joint_error(risk: float, joint_error: Any) -> float:
    """The mean of ``W²`` lies between the square of the mean of ``W`` and that mean itself."""
    joint = check_rate("joint_error", joint_error)
    if not risk * risk - 1e-9 <= joint <= risk + 1e-9:
        allowed = f"between risk² and risk ({risk * risk:.6g} and {risk:.6g}) on one set of rows"
        raise refusal("joint_error", joint_error, allowed)
    return joint


@accepts_arrays
def first_order_bound(
    risk: ArrayLike, kl: ArrayLike, n: ArrayLike, *, delta: ArrayLike = 0.05
) -> float:
    """Twice the bound on the Gibbs risk: ``2·kl⁺(risk, (KL + L)/n)``.

    Here ``L = ln(2√n/δ)``, and ``kl⁺`` is :func:`kl_inverse`. It holds for every posterior at once.

    Parameters
    ----------
    risk : float or array-like
        The observed Gibbs risk: the voters' mean losses, averaged with the posterior.
    kl : float or array-like
        ``KL(posterior‖prior)``, in nats.
    n : int or array-like
        The number of rows.
    delta : float or array-like, default=0.05
        The chance that the bound is allowed to fail.

    Returns
    -------
    bound : float or ndarray
        An upper bound on the vote's true error rate.

    References
    ----------
    P. Germain, A. Lacasse, F. Laviolette, M. Marchand and J.-F. Roy, "Risk bounds for the majority
    vote: from a PAC-Bayesian analysis to a learning algorithm", JMLR 16, 2015.

    Examples
    --------
    >>> round(first_order_bound(0.1, 2, 1000), 4)
    0.2907
    """
    risk, kl, n, delta = check_inputs(risk, kl, n, delta)
    return round_up(2 * kl_upper(risk, kl_budget(kl, n, delta)))


@accepts_arrays
def tandem_bound(
    joint_error: ArrayLike, kl: ArrayLike, n: ArrayLike, *, delta: ArrayLike = 0.05
) -> float:
    """The tandem bound: ``4·kl⁺(joint_error, (2KL + L)/n)``.

    Here ``L = ln(2√n/δ)``, and ``kl⁺`` is :func:`kl_inverse`. It holds for every posterior at once.

    Parameters
    ----------
    joint_error : float or array-like
        The observed chance that two voters, drawn independently from the posterior, both err.
    kl : float or array-like
        ``KL(posterior‖prior)``, in nats.
    n : int or array-like
        The number of rows.
    delta : float or array-like, default=0.05
        The chance that the bound is allowed to fail.

    Returns
    -------
    bound : float or ndarray
        An upper bound on the vote's true error rate.

    References
    ----------
    A. R. Masegosa, S. S. Lorenzen, C. Igel and Y. Seldin, "Second order PAC-Bayesian bounds for the
    weighted majority vote", NeurIPS, 2020.

    Examples
    --------
    >>> round(tandem_bound(0.05, 2, 1000), 4)
    0.3572
    """
    joint, kl, n, delta = check_inputs(check_rate("joint_error", joint_error), kl, n, delta)
    return round_up(tandem_tangent(joint, kl, n, delta).value)


@accepts_arrays
def chebyshev_bound(
    risk: ArrayLike, joint_error: ArrayLike, kl: ArrayLike, n: ArrayLike, *, delta: ArrayLike = 0.05
) -> float:
    """The Chebyshev-Cantelli bound: the least ``(e − 2μr + μ²)/(½ − μ)²`` over ``μ < ½``.

    The joint error ``e`` and the risk ``r`` are each at the worse end of their PAC-Bayes-kl
    interval at ``δ/2``. It holds for every posterior at once.

    Parameters
    ----------
    risk : float or array-like
        The observed Gibbs risk: the voters' mean losses, averaged with the posterior.
    joint_error : float or array-like
        The observed chance that two voters, drawn independently from the posterior, both err.
    kl : float or array-like
        ``KL(posterior‖prior)``, in nats.
    n : int or array-like
        The number of rows.
    delta : float or array-like, default=0.05
        The chance that the bound is allowed to fail.

    Returns
    -------
    bound : float or ndarray
        An upper bound on the vote's true error rate.

    References
    ----------
    Y.-S. Wu, A. R. Masegosa, S. S. Lorenzen, C. Igel and Y. Seldin, "Chebyshev-Cantelli
    PAC-Bayes-Bennett inequality for the weighted majority vote", NeurIPS, 2021.

    Examples
    --------
    >>> round(chebyshev_bound(0.2, 0.05, 2, 1000), 4)
    0.3629
    """
    risk, kl, n, delta = check_inputs(risk, kl, n, delta)
    joint = _check_joint_error(risk, joint_error)
    return round_up(chebyshev_tangent(risk, joint, kl, n, n, delta).value)


@accepts_arrays
def c_bound(
    risk: ArrayLike, joint_error: ArrayLike, kl: ArrayLike, n: ArrayLike, *, delta: ArrayLike = 0.05
) -> float:
    """The PAC-Bayes C-bound.

    It is the worst :func:`population_c_bound` over the true chances that none, one or both of two
    drawn voters err, within the divergence ``(2KL + ln((2√n + n)/δ))/n`` of the observed ones. It
    holds for every posterior at once.

    Parameters
    ----------
    risk : float or array-like
        The observed Gibbs risk: the voters' mean losses, averaged with the posterior.
    joint_error : float or array-like
        The observed chance that two voters, drawn independently from the posterior, both err.
    kl : float or array-like
        ``KL(posterior‖prior)``, in nats.
    n : int or array-like
        The number of rows.
    delta : float or array-like, default=0.05
        The chance that the bound is allowed to fail.

    Returns
    -------
    bound : float or ndarray
        An upper bound on the vote's true error rate.

    References
    ----------
    A. Lacasse, F. Laviolette, M. Marchand, P. Germain and N. Usunier, "PAC-Bayes bounds for the
    risk of the majority vote and the variance of the Gibbs classifier", NeurIPS, 2006.

    P. Germain, A. Lacasse, F. Laviolette, M. Marchand and J.-F. Roy, "Risk bounds for the majority
    vote: from a PAC-Bayesian analysis to a learning algorithm", JMLR 16, 2015.

    Examples
    --------
    >>> round(c_bound(0.2, 0.05, 2, 1000), 4)
    0.3606
    """
    risk, kl, n, delta = check_inputs(risk, kl, n, delta)
    joint = _check_joint_error(risk, joint_error)
    return round_up(c_bound_tangent(joint, max(0.0, 2 * (risk - joint)), kl, n, delta).value)


@accepts_arrays
def population_c_bound(risk: ArrayLike, joint_error: ArrayLike) -> float:
    """The C-bound for known true rates: ``1 − (1 − 2r)²/(1 − 2d)``, with ``d = 2(r − e)``.

    It is 1 for a risk of ½ or more. Given observed rates it is an estimate and proves nothing:
    use :func:`c_bound` for those.

    Parameters
    ----------
    risk : float or array-like
        The true Gibbs risk, ``r``.
    joint_error : float or array-like
        The true chance ``e`` that two voters, drawn independently from the posterior, both err.

    Returns
    -------
    bound : float or ndarray
        An upper bound on the vote's true error rate.

    References
    ----------
    A. Lacasse, F. Laviolette, M. Marchand, P. Germain and N. Usunier, "PAC-Bayes bounds for the
    risk of the majority vote and the variance of the Gibbs classifier", NeurIPS, 2006.

    Examples
    --------
    >>> round(population_c_bound(0.2, 0.05), 4)
    0.1
    """
    risk = check_rate("risk", risk)
    joint = _check_joint_error(risk, joint_error)
    if risk >= 0.5:
        return 1.0
    # Near a risk of ½ both terms are smaller than the rounding of a float's square.
    variance = max(Fraction(0), Fraction(joint) - Fraction(risk) ** 2)
    return round_up(float(variance / (variance + (Fraction(1, 2) - Fraction(risk)) ** 2)))
