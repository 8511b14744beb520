"""All that reads ``tree_``, the arrays inside scikit-learn's decision trees.

Rows go in unchecked, so they must come from an ``InputValidator`` for trees.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.tree import ExtraTreeClassifier

from sk_pacbayes._utils.checks import Floats, Ints
from sk_pacbayes._utils.input_validator import unknown_settings, validator_for

# Below this, sorting the rows costs more than it saves.
FEWEST_TO_SORT = 512
# A block of this many cells stays in the processor's cache from one tree to the next.
_CACHED_CELLS = 2**18


def rows_in_cache(X: Any) -> int:
    """How many rows of a table to predict at a time."""
    return int(
        X.shape[0] if sparse.issparse(X) else max(FEWEST_TO_SORT, _CACHED_CELLS // X.shape[1])
    )


def leaves_of(tree: Any, X: Any) -> Ints:
    """The node that each row ends in."""
    return np.asarray(tree.tree_.apply(X))


def node_classes(tree: Any) -> Ints:
    """The position of each node's class among the tree's own."""
    return np.asarray(node_values(tree).argmax(axis=1))


def node_values(tree: Any) -> Floats:
    """Each node's shares of the tree's own classes, or a regressor's value as one column."""
    return np.asarray(tree.tree_.value[:, 0])


class Splits(NamedTuple):
    """Each node's test, and its two children. A row goes left if it is at most the threshold."""

    column: Ints
    threshold: Floats
    missing_goes_left: Any
    left: Ints
    right: Ints


def splits_of(tree: Any) -> Splits:
    own = tree.tree_
    return Splits(
        own.feature, own.threshold, own.missing_go_to_left, own.children_left, own.children_right
    )


def is_leaf(tree: Any) -> Any:
    """For each node, whether it is a leaf."""
    return tree.tree_.children_left < 0


def node_sizes(tree: Any) -> Ints:
    """How many distinct training rows reached each node. The root comes first."""
    return np.asarray(tree.tree_.n_node_samples)


@cache
def random_splits_read_unsampled_rows() -> bool:
    """Whether NaN in rows of weight 0 changes an extra tree, as it does in scikit-learn 1.6."""
    X = np.random.default_rng(0).normal(size=(64, 2))
    y = np.arange(64) % 2
    sampled = np.arange(64) < 48
    first, second = (
        ExtraTreeClassifier(random_state=0).fit(rows, y, sampled.astype(float)).tree_
        for rows in (X, np.where(sampled[:, None], X, np.nan))
    )
    return not (
        np.array_equal(first.threshold, second.threshold)
        and np.array_equal(first.missing_go_to_left, second.missing_go_to_left)
    )


def forest_shares(forest: Any, X: Any) -> Floats:
    """The forest's own ``predict_proba``, without its cost for each call and each tree.

    This is the one function here that takes rows as the user gives them.
    """
    validate = validator_for(forest, forest.estimators_[:1])
    if not validate.for_trees or unknown_settings(forest):
        return np.asarray(forest.predict_proba(X))
    X = validate(X)
    order = np.arange(X.shape[0])
    if order.size >= FEWEST_TO_SORT:
        # Rows that share a leaf in one tree take the same branches in the others, and the processor
        # predicts those far better when they come together.
        order = np.argsort(leaves_of(forest.estimators_[0], X))
        X = X[order]
    total = np.zeros((X.shape[0], forest.n_classes_))
    for tree in forest.estimators_:
        total += node_values(tree).take(leaves_of(tree, X), axis=0)
    return total[np.argsort(order)] / len(forest.estimators_)
