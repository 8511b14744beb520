"""Whether rows match the records that another library's fitted model keeps of its training rows.

A tree remembers how many training rows each leaf holds, a neighbours model or a support vector
machine the rows themselves, and a selector their scores. New rows match those records only by a
rare accident. If rows do not match, that proves nothing.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import stats
from sklearn.base import clone
from sklearn.feature_selection import chi2, f_classif, f_regression

from sk_pacbayes._diagnostics import booster_records, tree_records
from sk_pacbayes._diagnostics.model_input import ModelInput, WrongInput, may_refuse, voters_of
from sk_pacbayes._tabular.fitted_steps import transformed_by
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.fingerprints import fingerprints
from sk_pacbayes._utils.labels import Labels
from sk_pacbayes._utils.rows import spaced_positions, take

_REPEATABLE = (chi2, f_classif, f_regression)  # the same rows always give the same scores


def _too_many_twins(n_twins: int, n_tried: int, n_others: int) -> bool:
    """Whether too many rows of one table equal exactly one row of another, which has ``n_others``.

    However often rows repeat by nature, the chance of exactly one twin is about 1/e at most.
    """
    chance = (1 - 1 / n_others) ** (n_others - 1)
    return bool(stats.binom.sf(n_twins - 1, n_tried, chance) < 1e-6)


def _matches_the_support_vectors(given: ModelInput, X: Any, y: Labels) -> bool:
    prints, counts = np.unique(given.read(fingerprints, X), return_counts=True)
    stored = np.unique(fingerprints(given.model.support_vectors_))
    return _too_many_twins(int(np.isin(stored, prints[counts == 1]).sum()), stored.size, X.shape[0])


def _matches_the_neighbours(given: ModelInput, X: Any, y: Labels) -> bool:
    X = take(X, spaced_positions(X.shape[0], 200))  # a search for neighbours is slow
    distances = given.read(lambda batch: given.model.kneighbors(batch, 2)[0], X)
    # Equal rows match or miss together, so each counts once.
    nearest, second = distances[np.unique(given.read(fingerprints, X), return_index=True)[1]].T
    n_twins = np.count_nonzero(nearest < 1e-4 * second)  # rounding leaves a twin some distance
    return _too_many_twins(int(n_twins), nearest.size, given.model.n_samples_fit_)


def _matches_the_scores(given: ModelInput, X: Any, y: Labels) -> bool:
    selector = given.model
    with may_refuse():  # a selector that cannot be fitted on these rows was not fitted on them
        scores = clone(selector).fit(transformed_by(given.steps, X), y).scores_
    if scores.shape != selector.scores_.shape:
        return False
    telling = np.isfinite(scores) & (scores != 0)  # a constant column scores alike in any rows
    are_equal = np.allclose(scores[telling], selector.scores_[telling], rtol=1e-6, atol=0)
    return bool(telling.sum() > 1 and are_equal)


def check_for(model: Any) -> Callable[[ModelInput, Any, Labels], bool] | None:
    """The check of this model's records. None if it is not fitted, or its type has no check."""
    has_input = hasattr(model, "n_features_in_") or booster_records.is_booster(model)
    if model_types.is_from(model, "lightgbm") and has_input:
        return booster_records.matches_lightgbm
    if model_types.is_from(model, "xgboost") and has_input:
        return booster_records.matches_xgboost
    if model_types.is_from(model, "sklearn.neighbors") and hasattr(model, "kneighbors"):
        return _matches_the_neighbours if getattr(model, "n_samples_fit_", 0) > 1 else None
    if model_types.is_from(model, "sklearn.svm") and hasattr(model, "support_vectors_"):
        # It stores no rows for a kernel of the user's.
        return _matches_the_support_vectors if model.support_vectors_.shape[0] else None
    if model_types.is_from(model, "sklearn.feature_selection") and hasattr(model, "scores_"):
        return _matches_the_scores if getattr(model, "score_func", None) in _REPEATABLE else None
    has_trees = tree_records.trees_of(model) and (has_input or voters_of(model))
    return tree_records.matches_the_trees if has_trees else None


def matches(model: Any, steps: Sequence[Any], X: Any, y: Labels) -> bool:
    """Whether the model looks trained on the rows, after the fitted steps."""
    check = check_for(model)
    with suppress(WrongInput):
        return check is not None and check(ModelInput(model, steps), X, y)
    return False
