"""The prior's centre and the candidates for its σ, from the training rows alone."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from sk_pacbayes._linear.scaling import Scaling, StandardRows
from sk_pacbayes._utils.checks import Floats, Ints
from sk_pacbayes._utils.labels import Labels, distinct, positions

# The ridge penalties that cross-validation picks from, strongest first: scikit-learn's 1/C.
_PENALTIES = 4.0 ** np.arange(5, -4, -1)
_N_FOLDS = 3
# Cross-validation stops once it has tested this many rows, which tell the penalties apart.
_ENOUGH_ROWS = 1000
# Each candidate for σ adds one of these amounts of noise to a typical row's log odds.
# Much noise lets the posterior move
# far from a poor centre, and little keeps the errors of a good one low. The bound is flat in
# between, so a finer grid would cost more δ than it gains.
_NOISE_LEVELS = np.array([1, 1 / 4, 1 / 16])


@dataclass(frozen=True)
class Prior:
    """``N(centre, σ²I)`` for each of ``sigmas``, over linear models of the scaled columns."""

    scaling: Scaling
    classes: Labels
    centre: Floats
    sigmas: tuple[float, ...]


def _zero_weights(n_columns: int, n_classes: int) -> Floats:
    """Two classes share one vector of weights. Otherwise each has its own."""
    return np.zeros((n_columns + 1, 1 if n_classes == 2 else n_classes))


def _log_odds(scores: Floats, n_classes: int) -> Floats:
    if n_classes == 2:
        return np.hstack([np.zeros_like(scores), scores])
    return scores


def _logistic_regression(
    rows: StandardRows, targets: Floats, penalty: float, start: Floats
) -> Floats:
    """The weights for one-hot ``targets``.

    scikit-learn's regression cannot centre sparse rows, nor keep a place for a class that a fold
    lacks.
    """
    n_vectors = start.shape[1]

    def objective(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(start.shape)
        log_chances = log_softmax(_log_odds(rows.scores(weights), targets.shape[1]), axis=1)
        residuals = np.exp(log_chances) - targets
        gradient = rows.weight_gradient(residuals[:, -n_vectors:])
        gradient[:-1] += penalty * weights[:-1]
        loss = penalty * np.sum(weights[:-1] ** 2) / 2 - np.sum(log_chances * targets)
        return loss, gradient.ravel()

    # Any centre gives a true bound, so one that has not quite converged is no fault.
    options = {"ftol": 1e-5, "maxiter": 200}
    result = minimize(objective, start.ravel(), jac=True, method="L-BFGS-B", options=options)
    return np.asarray(result.x.reshape(start.shape))


def _folds(rows: StandardRows, groups: Ints | None) -> Ints:
    """Each row's fold, which does not depend on the order of the rows.

    The rows are ranked by their projection on a fixed direction, and dealt out in turn. Copies of a
    row, and the rows of a group, stay together.
    """
    direction = np.cos(np.arange(rows.n_columns + 1.0))[:, None]
    places = rows.scores(direction).ravel()
    if groups is not None:
        places = np.asarray(np.bincount(groups, places)[groups], dtype=float)
    ranks = np.unique(places.astype(np.float32), return_inverse=True)[1]
    return ranks % _N_FOLDS


def _tuned_regression(
    rows: StandardRows, truth: Ints, n_classes: int, groups: Ints | None
) -> Floats:
    """A logistic regression, at the penalty with the best cross-validated Brier score."""
    targets = (truth[:, None] == np.arange(n_classes)).astype(float)
    zeros = _zero_weights(rows.n_columns, n_classes)
    folds = _folds(rows, groups)
    brier = np.zeros(_PENALTIES.size)
    for fold in range(_N_FOLDS):
        train = rows.take(folds != fold)
        test = rows.take(folds == fold)
        weights = zeros
        for position, penalty in enumerate(_PENALTIES):
            weights = _logistic_regression(train, targets[folds != fold], penalty, weights)
            chances = softmax(_log_odds(test.scores(weights), n_classes), axis=1)
            brier[position] += np.sum((chances - targets[folds == fold]) ** 2)
        if np.count_nonzero(folds <= fold) >= _ENOUGH_ROWS:
            break
    return _logistic_regression(rows, targets, _PENALTIES[brier.argmin()], zeros)


def learned_prior(X: Any, y: Labels, groups: Ints | None) -> Prior:
    """A prior centred on a logistic regression of the training rows, for their classes alone."""
    classes = distinct(y)
    scaling = Scaling.learned_from(X)
    # Standardising blows up a column that is nearly always 0, such as a rare word, and the
    # regression would learn the rows by heart from it. So shrink each column for the regression,
    # which divides its ridge penalty by its share of values other than 0.
    shrink = np.sqrt(np.ravel((X != 0).sum(axis=0))[scaling.columns] / X.shape[0])
    centre = _tuned_regression(
        replace(scaling, spreads=scaling.spreads / shrink).rows(X),
        positions(y, classes),
        classes.size,
        groups,
    )
    centre[:-1] *= shrink[:, None]
    sigmas = _NOISE_LEVELS / np.median(scaling.rows(X).lengths())
    return Prior(scaling, classes, centre, tuple(sigmas.tolist()))


def zero_prior(n_columns: int, classes: Labels) -> Prior:
    """The prior without training rows. Around 0 only ``w/σ`` matters, so one σ serves."""
    unscaled = Scaling(np.arange(n_columns), np.zeros(n_columns), np.ones(n_columns))
    return Prior(unscaled, classes, _zero_weights(n_columns, classes.size), (1.0,))
