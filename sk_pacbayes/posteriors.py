"""Posteriors: weights on the voters, from their observed risks and a prior."""

import numpy as np
from numpy.typing import ArrayLike

from sk_pacbayes._utils.checks import (
    Floats,
    check_count,
    check_nonnegative,
    check_vector,
    check_weights,
)

__all__ = ["conditioned_posterior", "log_partition", "tempered_posterior"]


def _excess_risks(risks: ArrayLike, prior: ArrayLike | None) -> tuple[Floats, float, Floats]:
    """How far each risk lies above the best, that best risk, and the checked prior.

    Voters without prior weight do not count as the best. Working with the excess keeps a large λ
    from turning every weight into 0.
    """
    rates = check_vector("risks", risks)
    weights = check_weights("prior", prior, rates.size)
    best = float(rates[weights > 0].min())
    return np.maximum(rates - best, 0.0), best, weights


def _weights_and_log_partition(
    risks: ArrayLike, n: int, lam: float, prior: ArrayLike | None
) -> tuple[Floats, float]:
    excess, best, weights = _excess_risks(risks, prior)
    n = check_count("n", n)
    lam = min(check_nonnegative("lam", lam), np.finfo(float).max)
    with np.errstate(divide="ignore", over="ignore", under="ignore"):
        logits = np.log(weights) - excess * lam * n
        scaled = np.exp(logits - logits.max())
        return scaled / scaled.sum(), float(logits.max() + np.log(scaled.sum()) - best * lam * n)


def tempered_posterior(
    risks: ArrayLike, n: int, *, lam: float, prior: ArrayLike | None = None
) -> Floats:
    """The weights ``Q ∝ P·exp(−λn·risk)``, which minimise ``risk(Q) + KL(Q‖P)/(λn)``.

    With mean negative log-likelihoods as risks and ``lam=1``, this is Bayes' posterior.

    Parameters
    ----------
    risks : array-like of shape (n_voters,)
        Each voter's mean loss: finite, and 0 or more.
    n : int
        The number of rows behind the risks.
    lam : float
        λ, 0 or more. At 0 the posterior is the prior; a large λ keeps only the best voters.
    prior : array-like of shape (n_voters,), default=None
        The prior weights, which are scaled to sum to 1; equal if None.

    Returns
    -------
    weights : ndarray of shape (n_voters,)
        The posterior, which sums to 1.

    References
    ----------
    O. Catoni, "PAC-Bayesian supervised classification: the thermodynamics of statistical learning",
    IMS Lecture Notes 56, 2007.

    Examples
    --------
    >>> tempered_posterior([0.12, 0.30], 100, lam=0.05).round(3)
    array([0.711, 0.289])
    """
    return _weights_and_log_partition(risks, n, lam, prior)[0]


def log_partition(risks: ArrayLike, n: int, *, lam: float, prior: ArrayLike | None = None) -> float:
    """``ln Σ P_i·exp(−λn·risk_i)``: the log of the normaliser of :func:`tempered_posterior`.

    Parameters
    ----------
    risks : array-like of shape (n_voters,)
        Each voter's mean loss: finite, and 0 or more.
    n : int
        The number of rows behind the risks.
    lam : float
        λ, 0 or more.
    prior : array-like of shape (n_voters,), default=None
        The prior weights, which are scaled to sum to 1; equal if None.

    Returns
    -------
    log_partition : float
        Divided by ``−λn``, it is the least value of ``risk(Q) + KL(Q‖P)/(λn)``.

    Examples
    --------
    >>> round(log_partition([0.12, 0.30], 100, lam=0.5), 3)
    -6.693
    """
    return _weights_and_log_partition(risks, n, lam, prior)[1]


def conditioned_posterior(
    risks: ArrayLike, *, radius: float, prior: ArrayLike | None = None
) -> Floats:
    """The prior, restricted to the set ``B`` of voters that are nearly the best.

    Its divergence from the prior is ``ln(1/P(B))``.

    Parameters
    ----------
    risks : array-like of shape (n_voters,)
        Each voter's mean loss: finite, and 0 or more.
    radius : float
        How far a risk may lie above that of the best voter with prior weight.
    prior : array-like of shape (n_voters,), default=None
        The prior weights, which are scaled to sum to 1; equal if None.

    Returns
    -------
    weights : ndarray of shape (n_voters,)
        The posterior, which sums to 1.

    Examples
    --------
    >>> conditioned_posterior([0.10, 0.12, 0.30], radius=0.05)
    array([0.5, 0.5, 0. ])
    """
    excess, _, weights = _excess_risks(risks, prior)
    # The allowance keeps a voter that lies exactly on the edge, whatever the rounding.
    kept = weights * (excess <= check_nonnegative("radius", radius) + 1e-12)
    return kept / kept.sum()
