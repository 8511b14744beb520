"""Bounds on the error rate of a Gibbs classifier, which draws a voter for each row."""

import math
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sk_pacbayes._utils.checks import (
    check_chance,
    check_count,
    check_nonnegative,
    check_positive,
    check_rate,
    check_vector,
    check_weights,
    refusal,
)
from sk_pacbayes.bounds._arrays import accepts_arrays
from sk_pacbayes.bounds._kl import divergence, kl_upper, round_up


def check_inputs(risk: Any, kl: Any, n: Any, delta: Any) -> tuple[float, float, int, float]:
    return (
        check_rate("risk", risk),
        check_nonnegative("kl", kl),
        check_count("n", n),
        check_chance("delta", delta),
    )


def confidence_term(n: int, delta: float) -> float:
    """``L = ln(2√n/δ)``."""
    return math.log(2 * math.sqrt(n)) - math.log(delta)


def kl_budget(kl: float, n: int, delta: float, epsilon: float | None = None) -> float:
    """The most that ``kl(observed‖true)`` can be. ``epsilon`` is a private prior's ε."""
    if epsilon is None:
        return (kl + confidence_term(n, delta)) / n
    privacy = epsilon * (epsilon / 2 + math.sqrt((math.log(4) - math.log(delta)) / (2 * n)))
    return (kl + confidence_term(n, delta) + math.log(2)) / n + privacy


def pinsker(risk: float, budget: float) -> float:
    """``kl⁺(risk, budget)``, loosened by Pinsker's inequality to a closed form."""
    return round_up(risk + math.sqrt(budget / 2))


@accepts_arrays
def kl_bound(risk: ArrayLike, kl: ArrayLike, n: ArrayLike, *, delta: ArrayLike = 0.05) -> float:
    """The PAC-Bayes-kl bound: ``kl⁺(risk, (KL + L)/n)``.

    It holds for every posterior at once, so the weights may be tuned freely on the rows.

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
        An upper bound on the true Gibbs risk.

    References
    ----------
    M. Seeger, "PAC-Bayesian generalisation error bounds for Gaussian process classification", JMLR
    3, 2002.

    A. Maurer, "A note on the PAC Bayesian theorem", arXiv:cs/0411099, 2004.

    Examples
    --------
    >>> round(kl_bound(0.1, 2, 1000), 4)
    0.1454
    """
    risk, kl, n, delta = check_inputs(risk, kl, n, delta)
    return round_up(kl_upper(risk, kl_budget(kl, n, delta)))


@accepts_arrays
def mcallester_bound(
    risk: ArrayLike, kl: ArrayLike, n: ArrayLike, *, delta: ArrayLike = 0.05
) -> float:
    """McAllester's bound, with Maurer's constant: ``risk + √((KL + L)/2n)``.

    It relaxes :func:`kl_bound` by Pinsker's inequality, and holds for every posterior at once.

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
        An upper bound on the true Gibbs risk.

    References
    ----------
    D. McAllester, "PAC-Bayesian stochastic model selection", Machine Learning 51, 2003.

    A. Maurer, "A note on the PAC Bayesian theorem", arXiv:cs/0411099, 2004.

    Examples
    --------
    >>> round(mcallester_bound(0.1, 2, 1000), 4)
    0.1676
    """
    risk, kl, n, delta = check_inputs(risk, kl, n, delta)
    return pinsker(risk, kl_budget(kl, n, delta))


@accepts_arrays
def catoni_bound(
    risk: ArrayLike, kl: ArrayLike, n: ArrayLike, *, lam: ArrayLike, delta: ArrayLike = 0.05
) -> float:
    """Catoni's bound: ``(1 − exp(−λ·risk − (KL + ln(1/δ))/n)) / (1 − exp(−λ))``.

    At a fixed λ it holds for every posterior at once.

    Parameters
    ----------
    risk : float or array-like
        The observed Gibbs risk: the voters' mean losses, averaged with the posterior.
    kl : float or array-like
        ``KL(posterior‖prior)``, in nats.
    n : int or array-like
        The number of rows.
    lam : float or array-like
        λ, above 0, fixed before the rows are seen. To pick among ``G`` fixed values, pass ``delta /
        G``.
    delta : float or array-like, default=0.05
        The chance that the bound is allowed to fail.

    Returns
    -------
    bound : float or ndarray
        An upper bound on the true Gibbs risk.

    References
    ----------
    O. Catoni, "PAC-Bayesian supervised classification: the thermodynamics of statistical learning",
    IMS Lecture Notes 56, 2007.

    Examples
    --------
    >>> round(catoni_bound(0.1, 2, 1000, lam=0.5), 4)
    0.136
    """
    risk, kl, n, delta = check_inputs(risk, kl, n, delta)
    lam = check_positive("lam", lam)
    return round_up(math.expm1(-lam * risk - (kl - math.log(delta)) / n) / math.expm1(-lam))


@accepts_arrays
def hoeffding_bound(
    risk: ArrayLike, kl: ArrayLike, n: ArrayLike, *, lam: ArrayLike, delta: ArrayLike = 0.05
) -> float:
    """The linear bound from Hoeffding's lemma: ``risk + (KL + ln(1/δ))/(λn) + λ/8``.

    At a fixed λ it holds for every posterior at once.

    Parameters
    ----------
    risk : float or array-like
        The observed Gibbs risk: the voters' mean losses, averaged with the posterior.
    kl : float or array-like
        ``KL(posterior‖prior)``, in nats.
    n : int or array-like
        The number of rows.
    lam : float or array-like
        λ, above 0, fixed before the rows are seen. To pick among ``G`` fixed values, pass ``delta /
        G``.
    delta : float or array-like, default=0.05
        The chance that the bound is allowed to fail.

    Returns
    -------
    bound : float or ndarray
        An upper bound on the true Gibbs risk.

    References
    ----------
    W. Hoeffding, "Probability inequalities for sums of bounded random variables", Journal of the
    American Statistical Association 58, 1963.

    P. Alquier, "User-friendly introduction to PAC-Bayes bounds", Foundations and Trends in Machine
    Learning 17, 2024.

    Examples
    --------
    >>> round(hoeffding_bound(0.1, 2, 1000, lam=0.5), 4)
    0.1725
    """
    risk, kl, n, delta = check_inputs(risk, kl, n, delta)
    lam = check_positive("lam", lam)
    return round_up(risk + (kl - math.log(delta)) / n / lam + lam / 8)


@accepts_arrays
def localized_bound(
    risk: ArrayLike, n: ArrayLike, *, lam: ArrayLike, delta: ArrayLike = 0.05
) -> float:
    """The bound with a localized prior: ``kl⁺(risk, (γ²/2n + γ√(2L/n) + L)/n)``, ``γ = λn``.

    It holds only for the tempered posterior at this λ, tempered on the very loss and rows that give
    ``risk``. The terms in γ take the place of the KL.

    Parameters
    ----------
    risk : float or array-like
        The observed Gibbs risk: the voters' mean losses, averaged with the posterior.
    n : int or array-like
        The number of rows.
    lam : float or array-like
        λ, above 0, fixed before the rows are seen. To pick among ``G`` fixed values, pass ``delta /
        G``.
    delta : float or array-like, default=0.05
        The chance that the bound is allowed to fail.

    Returns
    -------
    bound : float or ndarray
        An upper bound on the true Gibbs risk.

    References
    ----------
    G. Lever, F. Laviolette and J. Shawe-Taylor, "Tighter PAC-Bayes bounds through
    distribution-dependent priors", Theoretical Computer Science 473, 2013.

    Examples
    --------
    >>> round(localized_bound(0.1, 1000, lam=0.02), 4)
    0.147
    """
    risk, _, n, delta = check_inputs(risk, 0, n, delta)
    lam = check_positive("lam", lam)
    confidence = confidence_term(n, delta)
    budget = lam * (lam / 2 + math.sqrt(2 * confidence / n)) + confidence / n
    return round_up(kl_upper(risk, budget))


def oracle_bound(
    risks: ArrayLike,
    reference: ArrayLike,
    n: ArrayLike,
    *,
    lam: ArrayLike,
    prior: ArrayLike | None = None,
    delta: ArrayLike = 0.05,
) -> Any:
    """Bound the true risk of the tempered posterior by the observed risk of any reference ρ.

    It is ``risk(ρ) + (KL(ρ‖P) + ln(1/δ))/(λn) + λ/8``, for all references at once.

    Parameters
    ----------
    risks : array-like of shape (n_voters,)
        Each voter's observed risk, from 0 to 1.
    reference : int or array-like of shape (n_voters,)
        A voter's position, or weights. It may be chosen on the rows.
    n : int or array-like
        The number of rows.
    lam : float or array-like
        The λ of the tempered posterior, fixed before the rows are seen.
    prior : array-like of shape (n_voters,), default=None
        The prior weights; equal if None.
    delta : float or array-like, default=0.05
        The chance that the bound is allowed to fail.

    Returns
    -------
    bound : float or ndarray
        An upper bound on the true Gibbs risk of the tempered posterior.

    References
    ----------
    P. Alquier, "User-friendly introduction to PAC-Bayes bounds", Foundations and Trends in Machine
    Learning 17, 2024.

    Examples
    --------
    >>> round(oracle_bound([0.12, 0.30], [1, 0], 100, lam=0.5), 4)
    0.2563
    """
    rates = check_vector("risks", risks)
    if rates.max() > 1:
        raise refusal("risks", risks, "numbers from 0 to 1")
    if isinstance(reference, Integral):
        if check_count("reference", reference, 0) >= rates.size:
            raise refusal("reference", reference, f"a position from 0 to {rates.size - 1}")
        reference = np.arange(rates.size) == reference
    if reference is None:
        raise refusal("reference", reference, "a voter's position, or weights")
    weights = check_weights("reference", reference, rates.size)
    kl = divergence(weights, check_weights("prior", prior, rates.size))
    return hoeffding_bound(min(1.0, float(weights @ rates)), kl, n, lam=lam, delta=delta)
