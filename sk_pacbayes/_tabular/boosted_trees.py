"""A faster ``predict_proba`` for the boosting voter.

scikit-learn calls its trees one by one, and with 26 classes there are 1,560 of them. Here all trees
are asked at once, by the idea that is known as QuickScorer. A tree has at most 16 leaves, so a set
of its leaves fits in 16 bits. For each column and each range of its values, a table has the leaves
of each tree that such a value allows. A row ends in the one leaf that all of its values allow.
"""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import sklearn
from scipy.special import softmax
from sklearn.utils import gen_batches

from sk_pacbayes._utils.checks import Floats

# The trees are private to scikit-learn. Any version but these is left to predict in its own way.
_KNOWN_VERSIONS = ("1.6.", "1.7.", "1.8.", "1.9.", "1.10.")
_MOST_LEAVES = 16
# A larger table, which takes dozens of classes and hundreds of columns, is not worth its memory.
_MOST_CELLS = 2**25
# Columns with few ranges share one table, which has a line for each combination, up to this many.
_MOST_COMBINATIONS = 32
# Blocks of rows that need this many of the table's cells stay in the processor's cache.
_BLOCK_CELLS = 2**19

# Tables are made on first use. They are kept here, so that they are not stored with the model.
_TABLES: WeakKeyDictionary[Any, "_LeafTable"] = WeakKeyDictionary()


def boosting_shares(model: Any, X: Floats) -> Floats:
    """``model.predict_proba(X)``, for the voter's model, on categories that it knows or NaN."""
    n_trees = model.n_iter_ * model.n_trees_per_iteration_
    # A table has a line for each split at most, and for each bin at most.
    n_lines = min(n_trees * model.max_leaf_nodes, model.max_bins * X.shape[1])
    is_known = sklearn.__version__.startswith(_KNOWN_VERSIONS)
    if not is_known or model.max_leaf_nodes > _MOST_LEAVES or n_lines * n_trees > _MOST_CELLS:
        return np.asarray(model.predict_proba(X))
    if model not in _TABLES:
        _TABLES[model] = _LeafTable(model)
    scores = _TABLES[model].scores(X)
    if scores.shape[1] == 1:  # with two classes, only the second has trees
        scores = np.hstack([np.zeros_like(scores), scores])
    return np.asarray(softmax(scores, axis=1))


class _LeafTable:
    """The trees of a fitted ``HistGradientBoostingClassifier``, class by class.

    Attributes
    ----------
    columns : for each column that a tree reads: its position, the upper ends of its ranges or its
        categories, and the part of ``allowed`` that it belongs to
    allowed : a line for each range and then for NaN, with each tree's allowed leaves
    first_lines : where each part of ``allowed`` begins
    values : each tree's value in each of its leaves, by ``_leaf_slot``
    """

    def __init__(self, model: Any) -> None:
        trees = [tree for of_class in zip(*model._predictors, strict=True) for tree in of_class]
        nodes = np.concatenate([tree.nodes for tree in trees])
        tree_of = np.repeat(np.arange(len(trees)), [tree.nodes.size for tree in trees])
        sides = [pair for tree in trees for pair in _leaves_on_each_side(tree.nodes)]
        left, right = np.array(sides, np.uint16).T
        is_leaf = nodes["is_leaf"] == 1
        all_leaves = (left | right)[nodes["depth"] == 0]
        self.baseline = model._baseline_prediction
        self.values = np.zeros((len(trees), _MOST_LEAVES))
        self.values[tree_of[is_leaf], _leaf_slot(left[is_leaf])] = nodes["value"][is_leaf]

        # Inside the model, the columns of categories come first, and count their categories from 0.
        positions = np.arange(model.n_features_in_)
        categories = []
        if model.is_categorical_ is not None:
            positions = np.argsort(~model.is_categorical_, kind="stable")
            categories = model._preprocessor.named_transformers_["encoder"].categories_
        self.columns = []
        parts = [all_leaves[None]]
        column_of = np.where(is_leaf, -1, nodes["feature_idx"])
        for column in np.unique(column_of[~is_leaf]):
            splits = np.flatnonzero(column_of == column)
            if column < len(categories):
                edges = categories[column][~np.isnan(categories[column])]
                pairs = zip(tree_of[splits], nodes["bitset_idx"][splits], strict=True)
                bitsets = np.array([trees[t].raw_left_cat_bitsets[i] for t, i in pairs])
                codes = np.arange(edges.size)
                goes_left = ((bitsets[:, codes // 32] >> (codes % 32)) & 1).T
            else:
                edges = np.union1d(nodes["num_threshold"][splits], [np.inf])
                goes_left = edges[:, None] <= nodes["num_threshold"][splits]
            goes_left = np.vstack([goes_left, nodes["missing_go_to_left"][splits]])
            # A split rules out the leaves on the side that the value does not take.
            by_split = ~np.where(goes_left, right[splits], left[splits])
            owners, starts = np.unique(tree_of[splits], return_index=True)
            part = np.tile(all_leaves, (edges.size + 1, 1))
            part[:, owners] &= np.bitwise_and.reduceat(by_split, starts, axis=1)
            if len(parts[-1]) * len(part) <= _MOST_COMBINATIONS:
                part = (parts.pop()[:, None] & part).reshape(-1, len(trees))
            self.columns.append((positions[column], edges, len(parts)))
            parts.append(part)
        self.allowed = np.vstack(parts)
        self.first_lines = np.cumsum([0, *map(len, parts[:-1])])

    def scores(self, X: Floats) -> Floats:
        """For each row, the sum of each class's trees."""
        lines = np.zeros((self.first_lines.size, len(X)), np.intp)
        for position, edges, part in self.columns:
            # searchsorted puts NaN after the last edge.
            lines[part] = lines[part] * (edges.size + 1) + edges.searchsorted(X[:, position])
        lines += self.first_lines[:, None]
        first_values = np.arange(0, self.values.size, _MOST_LEAVES)
        scores = np.empty((len(X), self.baseline.size))
        # A row's leaves and values take as much room as about 12 more lines.
        for rows in gen_batches(len(X), 1 + _BLOCK_CELLS // (len(self.values) * (len(lines) + 12))):
            leaves = np.bitwise_and.reduce(self.allowed.take(lines[:, rows], axis=0))
            values = self.values.take(first_values + _leaf_slot(leaves))
            scores[rows] = np.einsum("ijk->ij", values.reshape(len(values), scores.shape[1], -1))
        return np.asarray(scores + self.baseline)


def _leaf_slot(leaves: Any) -> Any:
    """A different number below 16 for each set of one leaf. It is far faster than a logarithm.

    The bits of the factor are a de Bruijn sequence: each shift has four other bits at the top.
    """
    return (leaves * np.uint16(0b0000_1001_1010_1111)) >> 12


def _leaves_on_each_side(nodes: Any) -> list[tuple[int, int]]:
    """For each node, the leaves below its left and its right child. A leaf has itself twice."""
    own_bits = 2 ** np.cumsum(nodes["is_leaf"], dtype=int) // 2
    sides = [(bit, bit) for bit in own_bits.tolist()]
    children = zip(nodes["left"].tolist(), nodes["right"].tolist(), strict=True)
    # Children come after their parents, so going backwards they are ready first.
    for node, (left, right) in reversed(list(enumerate(children))):
        if left:  # a leaf's children are 0
            sides[node] = (sides[left][0] | sides[left][1], sides[right][0] | sides[right][1])
    return sides
