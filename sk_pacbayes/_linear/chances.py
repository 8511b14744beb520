"""The chance that a linear model drawn from a Gaussian gives each label.

The functions take *margins*, of shape (n_rows, n_classes). A drawn model's score for class
``k`` is ``margins[k]`` plus standard normal noise of its own, and the highest score wins. So class
``k`` wins with the chance ``∫ φ(t − m_k) Π_(j≠k) Φ(t − m_j) dt``.
"""

import math

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import ndtr

from sk_pacbayes._utils.checks import Floats, Ints

# The integral is computed as a sum over a grid. The grid runs this far to each side of the
# highest margin, and so leaves out less than 1e-10.
_REACH = 6.6
# The share by which the sum over an endless grid may differ from the integral.
_GRID_ERROR = 1e-10
# A class that is this far behind the leader beats it with a chance below _HOPELESS_CHANCE.
_HOPELESS_GAP = 10.0
_HOPELESS_CHANCE = 1e-12
# More than the rounding of one class's factor, in the product and in the sum.
_ROUNDING = 1e-13

# The optimiser needs speed and a gradient, but no guarantee. It ignores a class that is this far
# behind, whose chance is 0.0002, and integrates with a few Gauss-Hermite nodes.
_SEARCH_GAP = 5.0
_SEARCH_NODES, _SEARCH_WEIGHTS = hermegauss(7)


def margins_of(scores: Floats, n_classes: int) -> Floats:
    """The margins for the scores ``w·x/(σ‖x‖)``.

    Two classes have one score with noise of variance 1, and the difference of two margins has 2.
    """
    if n_classes == 2:
        return np.hstack([-scores, scores]) / math.sqrt(2)
    return scores


def score_gradient(margin_gradient: Floats) -> Floats:
    """The chain rule from the margins back to the scores of :func:`margins_of`."""
    if margin_gradient.shape[1] == 2:
        return np.diff(margin_gradient, axis=1) / math.sqrt(2)
    return margin_gradient


def _density(t: Floats) -> Floats:
    return np.exp(-t * t / 2) / math.sqrt(2 * math.pi)


def _grid_step(n_classes: int) -> float:
    """The step at which a sum over an even grid is within ``_GRID_ERROR`` of the integral.

    Off the real line by ``a``, each of the ``K`` factors grows by at most ``exp(a²/2)``. So the
    integrand's Fourier transform at ``ω`` is at most ``exp(−ω²/2K)`` times the integral. By
    Poisson's formula, the sum errs by the transform at the multiples of ``2π/step``.
    """
    return math.pi * math.sqrt(2 / (n_classes * math.log(3 / _GRID_ERROR)))


def _integrate_chances(margins: Floats) -> Floats:
    """Each class's chance to win, as a sum over an even grid. A hopeless class gets 0."""
    behind = margins.max(axis=1, keepdims=True) - margins
    contends = behind < _HOPELESS_GAP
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
    chances = _integrate_chances(margins)
    return chances / chances.sum(axis=1, keepdims=True)


def certified_losses(margins: Floats, truth: Ints) -> Floats:
    """Each row's chance of a wrong label, never too low, and too high by about 1e-9 at most."""
    rows = np.arange(len(truth))
    n_classes = margins.shape[1]
    if n_classes == 2:
        losses = label_chances(margins)[rows, 1 - truth]
        return np.minimum(losses + n_classes * _ROUNDING, 1)
    # Cutting the grid short only lowers the chance of being right, which is the safe side. The
    # allowance covers the other numerical errors.
    right = _integrate_chances(margins)[rows, truth]
    allowance = _GRID_ERROR + n_classes * (_HOPELESS_CHANCE + _ROUNDING)
    return np.minimum(1 - right + allowance, 1)


def rough_risk(margins: Floats, truth: Ints, row_weights: Floats) -> tuple[float, Floats]:
    """An estimate of the weighted chance of an error, and its gradient in the margins."""
    all_rows = np.arange(len(truth))
    leads = margins[all_rows, truth][:, None] - margins
    leads[all_rows, truth] = np.inf
    lost = leads.min(axis=1) < -_SEARCH_GAP
    # Only the pairs of a row and a close rival take any work.
    rows, rivals = np.nonzero((leads < _SEARCH_GAP) & ~lost[:, None])
    close_rows, starts, n_rivals = np.unique(rows, return_index=True, return_counts=True)
    close = leads[rows, rivals]
    right = np.zeros(starts.size)
    by_lead = np.zeros(rows.size)
    for node, weight in zip(_SEARCH_NODES, _SEARCH_WEIGHTS / _SEARCH_WEIGHTS.sum(), strict=True):
        beaten = ndtr(close + node)
        all_beaten = weight * np.multiply.reduceat(beaten, starts)
        right += all_beaten
        by_lead += np.repeat(all_beaten, n_rivals) * _density(close + node) / beaten
    gradient = np.zeros_like(margins)
    gradient[rows, rivals] = row_weights[rows] * by_lead
    gradient[all_rows, truth] = -gradient.sum(axis=1)
    return float(row_weights[lost].sum() + row_weights[close_rows] @ (1 - right)), gradient
