"""Whether rows match the records that a fitted model keeps of its training rows.

A tree remembers how many training rows each leaf holds, a bagged ensemble which rows each tree
drew, a neighbours model or a support vector machine the rows themselves, and a selector their
scores. New rows match those records only by a rare accident. That they do not proves nothing.
"""

import copy
import importlib
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import stats
from sklearn import ensemble, feature_selection
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from sk_pacbayes._diagnostics.leaf_counts import LeafCounts, filled_or_within, fills_the_leaves
from sk_pacbayes._tabular.fitted_steps import transformed_by
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.checks import Floats, Ints
from sk_pacbayes._utils.fingerprints import fingerprints
from sk_pacbayes._utils.input_validator import InputValidator
from sk_pacbayes._utils.labels import Labels, distinct, positions
from sk_pacbayes._utils.rows import chunks, spaced_positions, take
from sk_pacbayes._utils.trees import is_leaf, leaves_of, node_sizes

_MOST_TREES = 25
_MOST_ROUNDS = 5
_MOST_ROWS = 2000
_MOST_QUERIES = 200
_BAGGED = (
    *model_types.BAGGED,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesRegressor,
    ensemble.BaggingRegressor,
)
_ENSEMBLES = (
    *_BAGGED,
    ensemble.AdaBoostClassifier,
    ensemble.GradientBoostingClassifier,
    ensemble.GradientBoostingRegressor,
)
# These give the same scores whenever they get the same rows.
_SCORES = (
    feature_selection.chi2,
    feature_selection.f_classif,
    feature_selection.f_regression,
)

Trees = Sequence[tuple[Any, Any]]
"""Each tree, with the columns that it takes if not all."""


class _OtherInput(Exception):
    """The model does not take these rows, and so was not trained on them."""


@contextmanager
def _taking_rows() -> Iterator[None]:
    """A nested model's input is a guess, and libraries refuse a wrong one with any exception."""
    try:
        yield
    except Exception as error:
        raise _OtherInput from error


def _prepared(
    steps: Sequence[Any], X: Any, validator: InputValidator | None = None
) -> Iterator[Any]:
    for part in chunks(X, X.shape[0]):
        with _taking_rows():
            rows = transformed_by(steps, take(X, part))
            rows = rows if validator is None else validator(rows)
        yield rows


def _library(model: Any) -> str | None:
    return next(
        (name for name in ("lightgbm", "xgboost") if model_types.is_from(model, name)), None
    )


def is_booster(model: Any) -> bool:
    return _library(model) is not None and type(model).__name__ == "Booster"


def voters_of(model: Any) -> Any:
    """The voters of one of our two classifiers, if it is fitted."""
    return getattr(model, "_voters", None) if hasattr(model, "_certifies") else None


def _trees(model: Any) -> Trees:
    """The trees of a model that is one, or holds nothing else."""
    members = [model]
    subsets = None
    if (voters := voters_of(model)) is not None and voters.validator is not None:
        members = [m.model for m in voters.members]
        subsets = [m.features for m in voters.members]
    elif isinstance(model, _ENSEMBLES):
        members = getattr(model, "estimators_", [])
        members = list(members.flat if isinstance(members, np.ndarray) else members)
        subsets = getattr(model, "estimators_features_", None)
    if not all(isinstance(m, DecisionTreeClassifier | DecisionTreeRegressor) for m in members):
        return []
    return list(zip(members, subsets or [None] * len(members), strict=True))


def keeps_records(model: Any) -> bool:
    if _library(model):
        return is_booster(model) or hasattr(model, "n_features_in_")
    if model_types.is_from(model, "sklearn.neighbors"):
        return hasattr(model, "kneighbors") and hasattr(model, "n_samples_fit_")
    if model_types.is_from(model, "sklearn.svm"):
        return hasattr(model, "support_vectors_") and model.kernel != "precomputed"
    if model_types.is_from(model, "sklearn.feature_selection"):
        return getattr(model, "score_func", None) in _SCORES and hasattr(model, "scores_")
    return bool(_trees(model)) and (hasattr(model, "n_features_in_") or bool(voters_of(model)))


def _columns(X: Any, features: Any) -> Any:
    return X if features is None else X[:, features]


def _tree_counts(trees: Trees, prepared: Iterator[Any]) -> list[LeafCounts]:
    counts = [np.zeros(is_leaf(tree).size) for tree, _ in trees]
    for X in prepared:
        for count, (tree, features) in zip(counts, trees, strict=True):
            count += np.bincount(leaves_of(tree, _columns(X, features)), minlength=count.size)
    return [
        (node_sizes(tree)[is_leaf(tree)].astype(float), count[is_leaf(tree)])
        for count, (tree, _) in zip(counts, trees, strict=True)
    ]


def _lightgbm_counts(model: Any, prepared: Iterator[Any]) -> list[LeafCounts]:
    booster = model if is_booster(model) else model.booster_
    text = booster.model_to_string(num_iteration=_MOST_ROUNDS)
    owns = [np.array(line.split(), float) for line in re.findall(r"^leaf_count=(.*)", text, re.M)]
    counts = [np.zeros(max(own.size, 1)) for own in owns]
    for X in prepared:
        with _taking_rows():
            leaves = booster.predict(X, pred_leaf=True, num_iteration=_MOST_ROUNDS)
        for count, column in zip(counts, leaves.reshape(X.shape[0], -1).T, strict=True):
            count += np.bincount(column, minlength=count.size)
    return [(own, count) for own, count in zip(owns, counts, strict=True) if own.size > 1]


def _explained_leaves(covers: Floats, table: Floats) -> Floats | None:
    """The counts of the leaves, if some weight for each column of ``table`` gives their covers.

    Each weight beyond the first can make one leaf match, so that many are left out.
    """
    weights, _, rank, _ = np.linalg.lstsq(table / covers[:, None], np.ones(covers.size), rcond=None)
    if weights.min() <= 0 or not np.allclose(table @ weights, covers, rtol=1e-6, atol=0):
        return None
    return np.sort(table.sum(axis=1))[: covers.size - rank + 1]


def _xgboost_counts(model: Any, prepared: Iterator[Any], truth: Ints) -> list[LeafCounts]:
    """In the first round, a row adds to its leaf's cover a weight that depends on its class alone.

    That shows the very training rows, and no part of them.
    """
    booster = model if is_booster(model) else model.get_booster()
    if '"gblinear"' in booster.save_config() or not booster.num_boosted_rounds():
        return []
    booster = booster[:1]
    matrix = importlib.import_module("xgboost").DMatrix
    parts = []
    for X in prepared:
        with _taking_rows():
            rows = matrix(X, missing=getattr(model, "missing", None), enable_categorical=True)
            leaves = booster.predict(rows, pred_leaf=True, validate_features=False)
        parts.append(leaves.reshape(X.shape[0], -1)[:, :_MOST_TREES].astype(np.int32))
    trees = []
    for text, leaves in zip(booster.get_dump(with_stats=True), np.vstack(parts).T, strict=False):
        nodes, covers = np.array(re.findall(r"(\d+):leaf=.*cover=(.*)", text), float).T
        if nodes.size < 2 or covers.min() <= 0:
            continue
        table = np.zeros((int(nodes.max()) + 1, int(truth.max()) + 1))
        np.add.at(table, (leaves, truth), 1)
        table = table[nodes.astype(int)]
        counts = _explained_leaves(covers, table.sum(axis=1, keepdims=True))
        if counts is None:
            counts = _explained_leaves(covers, table)
        if counts is None:
            return []
        trees.append((counts, counts))
    return trees


def _first_samples(bagged: Any) -> list[Ints]:
    """The samples of the first members. Asking the ensemble itself would draw them for all."""
    few = copy.copy(bagged)
    few.estimators_ = bagged.estimators_[:64]  # one for each bit of a pattern
    return list(few.estimators_samples_[:64])


def _errs(model: Any, trees: Trees, X: Any, y: Labels) -> Any:
    """For each tree of a bagged model and each row, whether the tree misses the row's label."""
    outputs = np.array([tree.predict(_columns(X, features)) for tree, features in trees])
    if hasattr(model, "classes_"):
        known = {label: position for position, label in enumerate(model.classes_.tolist())}
        return outputs != np.array([known.get(label, -1) for label in y.tolist()])
    if y.dtype.kind in "biuf":
        return ~np.isclose(outputs, y)
    return np.ones(outputs.shape, bool)


def _matches_the_samples(model: Any, prepared: Any, X: Any, y: Labels) -> bool:
    """Whether the rows, in their order or in any other, are those that the trees drew."""
    samples = _first_samples(model)
    trees = _trees(model)[: len(samples)]
    drawn = np.zeros(max(int(sample.max()) for sample in samples) + 1, np.uint64)
    for bit, sample in enumerate(samples):
        drawn[sample] |= np.uint64(1 << bit)
    if drawn.size <= len(y) and is_leaf(trees[0][0]).sum() > 3:
        own = take(X, np.flatnonzero(drawn & np.uint64(1)))
        [(held, found)] = _tree_counts(trees[:1], prepared(own))
        if np.array_equal(found, held) and np.log(held).sum() / 2 > math.log(1e3):
            return True
    if trees[0][0].n_outputs_ > 1:
        return False
    # A grown tree is right on the rows that it drew. So the trees that err on a training row are
    # all among those that left one row out, which is unlikely for a new row that many get wrong.
    some = spaced_positions(len(y), _MOST_ROWS)
    X = take(X, some)
    y = y[some]
    parts = list(zip(prepared(X), chunks(X, len(y)), strict=True))
    # A new row that equals a training row fares as that does. The pairs among these rows tell how
    # many training rows equal one of the lone ones by nature (Good and Turing).
    prints = np.concatenate([fingerprints(rows) for rows, _ in parts])
    _, firsts, counts = np.unique(prints, return_index=True, return_counts=True)
    lone = firsts[counts == 1]
    if 2 * np.count_nonzero(counts == 2) * drawn.size / len(y) >= lone.size / 2:
        return False
    wrong = np.hstack([_errs(model, trees, rows, y[part]) for rows, part in parts])[:, lone]
    left_out = max(1 - np.unique(samples[0]).size / drawn.size, 1e-9)
    hard = wrong[:, wrong.sum(axis=0) * -math.log(left_out) > math.log(20 * drawn.size)][:, :100]
    patterns = (hard.T * (np.uint64(1) << np.arange(len(samples), dtype=np.uint64))).sum(axis=1)
    matched = [np.any(drawn & pattern == 0) for pattern in np.unique(patterns)]
    return len(matched) >= 8 and bool(np.mean(matched) >= 0.95)


def _true_classes(model: Any, y: Labels) -> Ints:
    """The position of each row's class. A regressor's rows are all of one."""
    # A bare booster does not say which it is.
    has_labels = is_booster(model) and (y.dtype.kind != "f" or not np.any(y % 1))
    if has_labels or hasattr(model, "classes_"):
        return positions(y, distinct(y))
    return np.zeros(len(y), int)


def _matches_the_booster(model: Any, steps: Sequence[Any], X: Any, y: Labels) -> bool:
    truth = _true_classes(model, y)
    if _library(model) == "lightgbm":
        trees = _lightgbm_counts(model, _prepared(steps, X))
    else:
        trees = _xgboost_counts(model, _prepared(steps, X), truth)
    return fills_the_leaves(trees, np.bincount(truth).astype(float))


def _matches_the_trees(model: Any, steps: Sequence[Any], X: Any, y: Labels) -> bool:
    validator = getattr(voters_of(model), "validator", None)
    width = model.n_features_in_ if validator is None else validator.n_features

    def prepared(rows: Any) -> Iterator[Any]:
        return _prepared(steps, rows, InputValidator(width, None, for_trees=True))

    trees = _trees(model)[:_MOST_TREES]
    # Far more rows than a tree was grown on fill its leaves anyway. And new rows fail on the first
    # tree already, which spares the others.
    comparable = len(y) < 20 * node_sizes(trees[0][0])[0]
    suspect = comparable and any(filled_or_within(_tree_counts(trees[:1], prepared(X))))
    class_sizes = np.bincount(_true_classes(model, y)).astype(float)
    if suspect and fills_the_leaves(_tree_counts(trees, prepared(X)), class_sizes):
        return True
    return (
        type(model) in _BAGGED and model.bootstrap and _matches_the_samples(model, prepared, X, y)
    )


def _are_too_many(single_matches: int, tried: int, among: int) -> bool:
    """From any source, a row equals exactly one of many new rows with chance about 1/e at most."""
    return bool(stats.binom.sf(single_matches - 1, tried, (1 - 1 / among) ** (among - 1)) < 1e-6)


def _matches_the_support_vectors(model: Any, steps: Sequence[Any], X: Any) -> bool:
    prints = np.concatenate([fingerprints(rows) for rows in _prepared(steps, X)])
    prints, counts = np.unique(prints, return_counts=True)
    if not model.support_vectors_.shape[0]:
        return False
    stored = np.unique(fingerprints(model.support_vectors_))
    return _are_too_many(int(np.isin(stored, prints[counts == 1]).sum()), stored.size, X.shape[0])


def _matches_the_scores(model: Any, steps: Sequence[Any], X: Any, y: Labels) -> bool:
    with _taking_rows():
        scores = clone(model).fit(transformed_by(steps, X), y).scores_
    if scores.shape != model.scores_.shape:
        return False
    telling = np.isfinite(scores) & (scores != 0)  # a constant column scores alike in any rows
    return bool(telling.sum() > 1 and np.allclose(scores[telling], model.scores_[telling], 1e-6, 0))


def _matches_the_neighbours(model: Any, steps: Sequence[Any], X: Any) -> bool:
    if model.n_samples_fit_ < 2:
        return False
    some = spaced_positions(X.shape[0], _MOST_QUERIES)
    with _taking_rows():
        rows = transformed_by(steps, take(X, some))
        distances = model.kneighbors(rows, 2)[0]
    # Equal rows match or miss together, so each counts once.
    first, second = distances[np.unique(fingerprints(rows), return_index=True)[1]].T
    matches = np.count_nonzero(first < 1e-4 * second)  # rounding leaves an equal row some distance
    return _are_too_many(int(matches), first.size, model.n_samples_fit_)


def matches(model: Any, steps: Sequence[Any], X: Any, y: Labels) -> bool:
    """Whether a model that ``keeps_records`` looks trained on the rows, after the fitted steps."""
    try:
        if _library(model):
            return _matches_the_booster(model, steps, X, y)
        if hasattr(model, "kneighbors"):
            return _matches_the_neighbours(model, steps, X)
        if hasattr(model, "support_vectors_"):
            return _matches_the_support_vectors(model, steps, X)
        if hasattr(model, "score_func"):
            return _matches_the_scores(model, steps, X, y)
        return _matches_the_trees(model, steps, X, y)
    except _OtherInput:
        return False
