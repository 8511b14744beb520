"""Priors that learn from data or mix other priors, in ways that keep the bound true."""

from collections.abc import Sequence
from typing import Any

from sklearn.base import BaseEstimator

__all__ = ["HierarchicalPrior", "LearnedPrior", "PrivatePrior"]


class LearnedPrior(BaseEstimator):
    """A prior that favours the voters that do well on the training rows.

    It is ``∝ P·exp(−λm·r)``, where ``r`` is each voter's risk in out-of-bag or cross-validated
    votes on the ``m`` training rows, and ``P`` is the default prior. No certifying row takes part,
    so it costs nothing. It helps most when most voters are poor.

    Read more in :doc:`/theory`.

    Parameters
    ----------
    lam : float or "auto", default="auto"
        λ, above 0. "auto" tunes it on the training votes.

    See Also
    --------
    HierarchicalPrior : Mixes it with other priors.
    PrivatePrior : Learns from the certifying rows, and adds a term to the bound for that.

    Examples
    --------
    >>> from sk_pacbayes import GibbsClassifier
    >>> GibbsClassifier(prior=LearnedPrior()).set_params(prior__lam=0.1).prior
    LearnedPrior(lam=0.1)
    """

    def __init__(self, lam: float | str = "auto") -> None:
        self.lam = lam


class HierarchicalPrior(BaseEstimator):
    """A mixture of priors, for when you do not know which of them suits.

    The KL from the mixture is at most the KL from any one prior ``j`` plus ``ln(1/w_j)``.

    Read more in :doc:`/theory`.

    Parameters
    ----------
    priors : list
        Each is None, an array, a dict, a :class:`LearnedPrior` or another mixture.
    weights : array-like of shape (n_priors,), default=None
        The weight ``w_j`` of each prior; equal if None.

    See Also
    --------
    LearnedPrior : Favours the voters that do well on the training rows.

    Examples
    --------
    >>> HierarchicalPrior([None, LearnedPrior()], weights=[1, 3])
    HierarchicalPrior(priors=[None, LearnedPrior()], weights=[1, 3])
    """

    def __init__(self, priors: Sequence[Any], weights: Any = None) -> None:
        self.priors = priors
        self.weights = weights


class PrivatePrior(BaseEstimator):
    """A prior that looks at the certifying rows, with differential privacy (Dziugaite and Roy).

    Once in each fit it draws a voter with chance ``∝ P·exp(−εn·r/2)``. The prior is half the
    default prior ``P`` and half that voter. For that, ``ε²/2 + ε√(ln(4/δ)/2n) + ln(2)/n`` is added
    to the bound's usual term, ``(KL + ln(2√n/δ))/n``. Only the methods "kl", "mcallester" and
    "first-order" hold with it.

    Read more in :doc:`/theory`.

    Parameters
    ----------
    epsilon : float
        ε, above 0. Values near ``1/√n`` cost about as much as one nat of KL or two.

    See Also
    --------
    LearnedPrior : Learns from the training rows, at no cost.

    Examples
    --------
    >>> PrivatePrior(0.01)
    PrivatePrior(epsilon=0.01)
    """

    def __init__(self, epsilon: float) -> None:
        self.epsilon = epsilon
