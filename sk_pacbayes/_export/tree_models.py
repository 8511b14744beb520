"""Decision trees and forests, exactly. skl2onnx rounds their leaves, and misroutes a NaN."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

from sk_pacbayes._export.column_blocks import Table, as_numbers
from sk_pacbayes._export.graph import ML, Graph
from sk_pacbayes._export.via_skl2onnx import Answer
from sk_pacbayes._utils import model_types, trees
from sk_pacbayes._utils.checks import Floats, Ints

TREE_MODELS = (
    *model_types.TREES,
    *model_types.FORESTS,
    DecisionTreeRegressor,
    ExtraTreeRegressor,
    RandomForestRegressor,
    ExtraTreesRegressor,
)


def _rounded_down(thresholds: Any) -> Any:
    """The float32 that splits float32 values as the float64 threshold does."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def leaf_codes(graph: Graph, table: Table, members: Sequence[tuple[Any, Ints, Ints | None]]) -> str:
    """The code of each row's leaf, with a column for each tree.

    A member is a tree, a code for each of its nodes, and the columns that it takes if not all. The
    operator gives float32, which is exact for codes and would not be for sums of weights.
    """
    lists: dict[str, list[Any]] = defaultdict(list)
    for number, (tree, codes, features) in enumerate(members):
        splits = trees.splits_of(tree)
        is_leaf = trees.is_leaf(tree)
        leaves = np.flatnonzero(is_leaf)
        columns = np.where(is_leaf, 0, splits.column)
        arrays = {
            "nodes_treeids": np.full(is_leaf.size, number),
            "nodes_nodeids": np.arange(is_leaf.size),
            "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ"),
            "nodes_featureids": columns if features is None else features[columns],
            "nodes_values": _rounded_down(splits.threshold),
            "nodes_truenodeids": np.maximum(splits.left, 0),
            "nodes_falsenodeids": np.maximum(splits.right, 0),
            "nodes_missing_value_tracks_true": np.where(is_leaf, 0, splits.missing_goes_left != 0),
            "target_treeids": np.full(leaves.size, number),
            "target_nodeids": leaves,
            "target_ids": np.full(leaves.size, number),
            "target_weights": codes[leaves].astype(float),
        }
        for name, values in arrays.items():
            lists[name] += values.tolist()
    rows = as_numbers(graph, table, np.float32).name
    found = graph.add("TreeEnsembleRegressor", rows, domain=ML, n_targets=len(members), **lists)
    return graph.cast(found, np.int64)


def leaf_sums(
    graph: Graph, table: Table, members: Sequence[tuple[Any, Floats, Ints | None]]
) -> str:
    """The sum of each row's leaves, in the trees' order. A member has values in place of codes."""
    leaves = [values[trees.is_leaf(tree)] for tree, values, _ in members]
    # Most leaves are pure, so few of their values differ.
    distinct, places = np.unique(np.concatenate(leaves), axis=0, return_inverse=True)
    by_tree = np.split(places.ravel(), np.cumsum([len(each) for each in leaves])[:-1])
    coded = []
    for (tree, values, features), own in zip(members, by_tree, strict=True):
        codes = np.zeros(len(values), int)
        codes[trees.is_leaf(tree)] = own
        coded.append((tree, codes, features))
    terms = graph.take(distinct, leaf_codes(graph, table, coded))
    # ReduceSum adds in an order of its own, and its rounding would break ties.
    return graph.columns(graph.add("CumSum", terms, np.int64(1)), -1)


def tree_model(graph: Graph, model: Any, table: Table) -> Answer:
    """A tree, or the mean of a forest."""
    members = [
        (tree, trees.node_values(tree), None) for tree in getattr(model, "estimators_", [model])
    ]
    mean = graph.add("Div", leaf_sums(graph, table, members), float(len(members)))
    if not is_classifier(model):
        return Answer(mean)
    return Answer(graph.argmax(mean), model_types.classes_of(model), probabilities=mean)
