"""Whether rows match the records that another library's fitted model keeps of its training rows.

A tree remembers how many training rows each leaf holds, a neighbours model or a support vector
machine the rows themselves, and a selector their scores. New rows match those records only by a
rare accident. If rows do not match, that proves nothing.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import stats
from sklearn.base import clone
from sklearn.feature_selection import chi2, f_classif, f_regression

from sk_pacbayes._diagnostics import booster_records, tree_records
from sk_pacbayes._diagnostics.leaf_counts import fills_the_leaves
from sk_pacbayes._diagnostics.model_input import ModelInput, WrongInput, stop_if_refused, voters_of
from sk_pacbayes._tabular.fitted_steps import transformed_by
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.checks import Ints
from sk_pacbayes._utils.fingerprints import fingerprints
from sk_pacbayes._utils.labels import Labels
from sk_pacbayes._utils.rows import spaced_positions, take

_REPEATABLE_SCORES = (chi2, f_classif, f_regression)  # the same rows always give the same scores


def keeps_records(model: Any) -> bool:
    """Whether the model is fitted, and of a type for which there is a check."""
    if booster_records.is_boosted(model):
        return booster_records.is_booster(model) or hasattr(model, "n_features_in_")
    if model_types.is_from(model, "sklearn.neighbors"):
        return hasattr(model, "kneighbors") and getattr(model, "n_samples_fit_", 0) > 1
    if model_types.is_from(model, "sklearn.svm"):  # it stores no rows for a kernel of the user's
        return hasattr(model, "support_vectors_") and model.support_vectors_.shape[0] > 0
    if model_types.is_from(model, "sklearn.feature_selection"):
        return getattr(model, "score_func", None) in _REPEATABLE_SCORES and hasattr(
            model, "scores_"
        )
    has_trees = bool(tree_records.trees_of(model))
    return has_trees and (hasattr(model, "n_features_in_") or bool(voters_of(model)))


def _too_many_twins(n_twins: int, n_tried: int, n_others: int) -> bool:
    """Whether too many rows of one table equal exactly one row of another, which has ``n_others``.

    However often rows repeat by nature, the chance of exactly one twin is about 1/e at most.
    """
    chance = (1 - 1 / n_others) ** (n_others - 1)
    return bool(stats.binom.sf(n_twins - 1, n_tried, chance) < 1e-6)


def _matches_the_support_vectors(given: ModelInput, X: Any) -> bool:
    prints, counts = np.unique(given.read(fingerprints, X), return_counts=True)
    stored = np.unique(fingerprints(given.model.support_vectors_))
    return _too_many_twins(int(np.isin(stored, prints[counts == 1]).sum()), stored.size, X.shape[0])


def _matches_the_neighbours(given: ModelInput, X: Any) -> bool:
    X = take(X, spaced_positions(X.shape[0], 200))  # a search for neighbours is slow
    distances = given.read(lambda batch: given.model.kneighbors(batch, 2)[0], X)
    # Equal rows match or miss together, so each counts once.
    nearest, second = distances[np.unique(given.read(fingerprints, X), return_index=True)[1]].T
    n_twins = np.count_nonzero(nearest < 1e-4 * second)  # rounding leaves a twin some distance
    return _too_many_twins(int(n_twins), nearest.size, given.model.n_samples_fit_)


def _matches_the_scores(selector: Any, steps: Sequence[Any], X: Any, y: Labels) -> bool:
    scores = np.array([])
    with stop_if_refused():  # a selector that cannot be fitted on these rows was not fitted on them
        scores = clone(selector).fit(transformed_by(steps, X), y).scores_
    if scores.shape != selector.scores_.shape:
        return False
    telling = np.isfinite(scores) & (scores != 0)  # a constant column scores alike in any rows
    are_equal = np.allclose(scores[telling], selector.scores_[telling], rtol=1e-6, atol=0)
    return bool(telling.sum() > 1 and are_equal)


def _class_numbers(model: Any, y: Labels) -> Ints:
    """A number for each row's class. A regressor's rows are all of one class."""
    # A bare booster does not say whether it classifies, so whole numbers are taken for classes.
    is_bare = booster_records.is_booster(model)
    if hasattr(model, "classes_") or (is_bare and (y.dtype.kind != "f" or not np.any(y % 1))):
        return np.unique(fingerprints(y), return_inverse=True)[1]  # mixed labels cannot be sorted
    return np.zeros(len(y), int)


def matches(model: Any, steps: Sequence[Any], X: Any, y: Labels) -> bool:
    """Whether a model that ``keeps_records`` looks trained on the rows, after the fitted steps."""
    given = ModelInput(model, steps)
    classes = _class_numbers(model, y)
    with suppress(WrongInput):
        if model_types.is_from(model, "lightgbm"):
            return fills_the_leaves(booster_records.lightgbm_counts(given, X), np.bincount(classes))
        if model_types.is_from(model, "xgboost"):
            counts = booster_records.xgboost_counts(given, X, classes)
            return fills_the_leaves(counts, np.bincount(classes))
        if hasattr(model, "kneighbors"):
            return _matches_the_neighbours(given, X)
        if hasattr(model, "support_vectors_"):
            return _matches_the_support_vectors(given, X)
        if hasattr(model, "score_func"):
            return _matches_the_scores(model, steps, X, y)
        return tree_records.matches_the_trees(given, X, y, classes)
    return False
