"""The chance that a linear model drawn from a Gaussian gives each label.

All here starts from *margins*, with a row for each row of data. A drawn model's score for class
``k`` is ``margins[k]`` plus standard normal noise of its own, and the highest score wins. So class
``k`` wins with the chance ``∫ φ(t − m_k) Π_(j≠k) Φ(t − m_j) dt``.
"""

import math

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import ndtr

from sk_pacbayes._utils.checks import Floats, Ints

# The sum runs this far to each side of the highest margin, and so leaves out less than 1e-10.
_REACH = 6.6
# The share by which the sum over an endless grid may differ from the integral.
_GRID_ERROR = 1e-10
# A class that is this far behind the leader beats it with a chance below _OUTSIDER_CHANCE.
_OUTSIDER_GAP = 10.0
_OUTSIDER_CHANCE = 1e-12
# More than the rounding of one class's factor, in the product and in the sum.
_ROUNDING = 1e-13

# The search needs speed and a slope, and no guarantee. At this gap the chance is 0.0002.
_SEARCH_GAP = 5.0
_SEARCH_NODES, _SEARCH_WEIGHTS = hermegauss(7)


def margins_of(scores: Floats, n_classes: int) -> Floats:
    """The margins for the scores ``w·x/(σ‖x‖)``.

    Two classes have one score with noise of variance 1, and the difference of two margins has 2.
    """
    if n_classes == 2:
        return np.hstack([-scores, scores]) / math.sqrt(2)
    return scores


def score_slopes_of(margin_slopes: Floats) -> Floats:
    """Slopes in the margins, carried back through :func:`margins_of`."""
    if margin_slopes.shape[1] == 2:
        return np.diff(margin_slopes, axis=1) / math.sqrt(2)
    return margin_slopes


def _density(t: Floats) -> Floats:
    return np.exp(-t * t / 2) / math.sqrt(2 * math.pi)


def _grid_step(n_classes: int) -> float:
    """The step at which a sum over an even grid is within ``_GRID_ERROR`` of the integral.

    Off the real line by ``a``, each of the ``K`` factors grows by at most ``exp(a²/2)``. So the
    integrand's Fourier transform at ``ω`` is at most ``exp(−ω²/2K)`` times the integral. By
    Poisson's formula, the sum errs by the transform at the multiples of ``2π/step``.
    """
    return math.pi * math.sqrt(2 / (n_classes * math.log(3 / _GRID_ERROR)))


def _summed_chances(margins: Floats) -> Floats:
    """The integrals as sums over an even grid, among the classes that are not outsiders."""
    behind = margins.max(axis=1, keepdims=True) - margins
    contends = behind < _OUTSIDER_GAP
    n_contenders = contends.sum(axis=1)
    chances = contends.astype(float)
    # Few contenders allow a coarse grid, so rows with as many are taken together.
    for count in np.unique(n_contenders[n_contenders > 1]).tolist():
        rows, classes = np.nonzero(contends & (n_contenders == count)[:, None])
        gaps = behind[rows, classes].reshape(-1, count)
        step = _grid_step(count)
        total = np.zeros_like(gaps)
        for node in np.arange(-_REACH, _REACH + step, step):
            below = ndtr(node + gaps)
            total += _density(node + gaps) / below * below.prod(axis=1, keepdims=True)
        chances[rows, classes] = step * total.ravel()
    return chances


def label_chances(margins: Floats) -> Floats:
    """The chance of each class, to within about 1e-9."""
    if margins.shape[1] == 2:
        return ndtr((margins - margins[:, ::-1]) / math.sqrt(2))
    chances = _summed_chances(margins)
    return chances / chances.sum(axis=1, keepdims=True)


def certified_losses(margins: Floats, truth: Ints) -> Floats:
    """Each row's chance of a wrong label, never too low, and too high by about 1e-9 at most."""
    rows = np.arange(len(truth))
    n_classes = margins.shape[1]
    if n_classes == 2:
        losses = label_chances(margins)[rows, 1 - truth]
        return np.minimum(losses + n_classes * _ROUNDING, 1)
    # Cutting the grid short only lowers the chance of being right. The rest is paid for here.
    right = _summed_chances(margins)[rows, truth]
    allowance = _GRID_ERROR + n_classes * (_OUTSIDER_CHANCE + _ROUNDING)
    return np.minimum(1 - right + allowance, 1)


def rough_risk(margins: Floats, truth: Ints, shares: Floats) -> tuple[float, Floats]:
    """The mean loss with each row at its share, and its slope in each margin, for the search."""
    everyone = np.arange(len(truth))
    leads = margins[everyone, truth][:, None] - margins
    leads[everyone, truth] = np.inf
    lost = leads.min(axis=1) < -_SEARCH_GAP
    # Only the pairs of a row and a close rival take any work.
    rows, rivals = np.nonzero((leads < _SEARCH_GAP) & ~lost[:, None])
    contested, starts, n_rivals = np.unique(rows, return_index=True, return_counts=True)
    close = leads[rows, rivals]
    right = np.zeros(starts.size)
    by_lead = np.zeros(rows.size)
    for node, weight in zip(_SEARCH_NODES, _SEARCH_WEIGHTS / _SEARCH_WEIGHTS.sum(), strict=True):
        beaten = ndtr(close + node)
        all_beaten = weight * np.multiply.reduceat(beaten, starts)
        right += all_beaten
        by_lead += np.repeat(all_beaten, n_rivals) * _density(close + node) / beaten
    slopes = np.zeros_like(margins)
    slopes[rows, rivals] = shares[rows] * by_lead
    slopes[everyone, truth] = -slopes.sum(axis=1)
    return float(shares[lost].sum() + shares[contested] @ (1 - right)), slopes
