"""Whether rows match what scikit-learn's trees remember of their training rows.

Each tree stores how many training rows reached each of its leaves. A bagged ensemble can also say
which rows each of its trees drew.
"""

import copy
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import check_array

from sk_pacbayes._diagnostics.leaf_counts import (
    MOST_TREES,
    LeafCounts,
    filled_or_within,
    fills_the_leaves,
)
from sk_pacbayes._diagnostics.model_input import ModelInput, voters_of
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.checks import Ints
from sk_pacbayes._utils.fingerprints import fingerprints
from sk_pacbayes._utils.labels import Labels
from sk_pacbayes._utils.rows import spaced_positions, take
from sk_pacbayes._utils.trees import is_leaf, node_classes, node_sizes, node_values

_TREES = (DecisionTreeClassifier, DecisionTreeRegressor)
_FORESTS = (*model_types.FORESTS, ensemble.RandomForestRegressor, ensemble.ExtraTreesRegressor)
_BAGGED = (*_FORESTS, ensemble.BaggingClassifier, ensemble.BaggingRegressor)
_ENSEMBLES = (
    *_BAGGED,
    ensemble.AdaBoostClassifier,
    ensemble.GradientBoostingClassifier,
    ensemble.GradientBoostingRegressor,
)


def trees_of(model: Any) -> list[tuple[Any, Any]]:
    """The trees of a model that is one or holds nothing else, each with its columns if not all."""
    members = [model]
    subsets = None
    if (voters := voters_of(model)) and voters.validator and voters.validator.for_trees:
        members = [member.model for member in voters.members]
        subsets = [member.features for member in voters.members]
    elif isinstance(model, _ENSEMBLES):
        members = getattr(model, "estimators_", [])
        members = list(members.flat if isinstance(members, np.ndarray) else members)
        subsets = getattr(model, "estimators_features_", None)
    if not all(isinstance(member, _TREES) for member in members):
        return []
    return list(zip(members, subsets or [None] * len(members), strict=True))


def _with_first_trees(bagged: Any, n_trees: int) -> Any:
    """A shallow copy of the ensemble, whose methods spend no time on its other trees."""
    few = copy.copy(bagged)
    vars(few).update(estimators_=bagged.estimators_[:n_trees], n_jobs=None, verbose=0)
    return few


def _leaves(model: Any, n_trees: int, X: Any) -> Ints:
    """For each row and each of the first trees, the leaf that the row ends in.

    The models' own ``apply`` finds it, since a tree or a forest may encode its categories first.
    """
    if voters := voters_of(model):
        X = voters.validator(X)
    elif not (isinstance(model, _TREES + _FORESTS) and hasattr(model, "feature_names_in_")):
        X = check_array(X, "csr", dtype=None, ensure_all_finite=False)  # trained without names
    if isinstance(model, _FORESTS):
        return np.asarray(_with_first_trees(model, n_trees).apply(X), np.int32)
    leaves = [
        tree.apply(X if columns is None else X[:, columns], check_input=not voters)
        for tree, columns in trees_of(model)[:n_trees]
    ]
    return np.column_stack(leaves).astype(np.int32)


def _leaf_counts(given: ModelInput, n_trees: int, X: Any) -> list[LeafCounts]:
    leaves = given.read(lambda batch: _leaves(given.model, n_trees, batch), X)
    counts = []
    for (tree, _), column in zip(trees_of(given.model), leaves.T, strict=False):
        found = np.bincount(column, minlength=is_leaf(tree).size)
        counts.append(LeafCounts(node_sizes(tree)[is_leaf(tree)], found[is_leaf(tree)]))
    return counts


def _first_tree_drew_them(given: ModelInput, X: Any, sample: Ints) -> bool:
    """Whether the rows at the positions that the first tree drew give exactly its leaf counts."""
    [(trained, found)] = _leaf_counts(given, 1, take(X, np.unique(sample)))
    # New rows match a leaf of n rows with a chance of about 1/√n. All must match with under 1/1000.
    is_rare = trained.size > 3 and np.log(trained).sum() / 2 > math.log(1000)
    return bool(is_rare and np.array_equal(found, trained))


def _mistakes(given: ModelInput, n_trees: int, X: Any, y: Labels) -> NDArray[np.bool_]:
    """For each of the first trees of a bagged model and each row, whether the tree is wrong."""
    model = given.model
    leaves = given.read(lambda batch: _leaves(model, n_trees, batch), X)
    trees = list(zip(model.estimators_, leaves.T, strict=False))
    if hasattr(model, "classes_"):  # its trees know a class by its position
        position_of = {label: position for position, label in enumerate(model.classes_.tolist())}
        predicted = np.array([tree.classes_[node_classes(tree)[ends]] for tree, ends in trees])
        return np.asarray(predicted != [position_of.get(label, -1) for label in y.tolist()])
    targets = y if y.dtype.kind in "biuf" else np.nan
    return ~np.isclose([node_values(tree)[ends, 0] for tree, ends in trees], targets)


def _mistakes_fit_the_samples(given: ModelInput, X: Any, y: Labels, samples: list[Ints]) -> bool:
    """Whether only trees that left a row out are wrong on it, which holds in any order of the rows.

    A fully grown tree is right on the rows that it drew. So for a training row that many trees get
    wrong, there is a position which none of those trees drew. For a new row there hardly ever is.
    """
    n_training = max(int(sample.max()) for sample in samples) + 1
    some = spaced_positions(len(y), 2000)
    X = take(X, some)

    # A new row that equals a training row by nature passes for one. Judge only the rows that occur
    # once here, and give up if half of them may have such a twin. The number of rows that occur
    # twice tells how many do (Good and Turing).
    prints = given.read(fingerprints, X)
    _, firsts, counts = np.unique(prints, return_index=True, return_counts=True)
    single = firsts[counts == 1]
    if 2 * np.count_nonzero(counts == 2) * n_training / some.size >= single.size / 2:
        return False

    # Keep the rows on which so many trees are wrong that luck finds a position once in 20 times.
    wrong = _mistakes(given, len(samples), X, y[some])[:, single]
    left_out = max(1 - np.unique(samples[0]).size / n_training, 1e-9)
    hard = wrong[:, wrong.sum(axis=0) * -math.log(left_out) > math.log(20 * n_training)][:, :100]

    # A set of trees is written as a number, with one bit for each tree.
    bits = np.uint64(1) << np.arange(len(samples), dtype=np.uint64)
    drawn_by = np.zeros(n_training, np.uint64)
    for bit, sample in zip(bits, samples, strict=True):
        drawn_by[sample] |= bit
    fits = [np.any(drawn_by & erring == 0) for erring in np.unique((hard.T * bits).sum(axis=1))]
    return len(fits) >= 8 and bool(np.mean(fits) >= 0.95)


def matches_the_trees(given: ModelInput, X: Any, y: Labels) -> bool:
    """Whether the model's trees look grown on the rows."""
    model = given.model
    first_tree = trees_of(model)[0][0]
    # Far more rows than a tree was grown on fill its leaves anyway. And new rows fail on the first
    # tree already, which saves the time for the others.
    if (
        len(y) < 20 * node_sizes(first_tree)[0]
        and any(filled_or_within(_leaf_counts(given, 1, X)))
        and fills_the_leaves(
            _leaf_counts(given, MOST_TREES, X), np.bincount(given.class_numbers(y))
        )
    ):
        return True
    if type(model) not in _BAGGED or not model.bootstrap:
        return False
    samples = _with_first_trees(model, 64).estimators_samples_[:64]  # a number has 64 bits
    if samples[0].max() < len(y) and _first_tree_drew_them(given, X, samples[0]):
        return True
    return first_tree.n_outputs_ == 1 and _mistakes_fit_the_samples(given, X, y, samples)
