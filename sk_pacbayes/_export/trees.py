"""Decision trees and forests, exactly. skl2onnx rounds their leaves, and misroutes a NaN."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

from sk_pacbayes._export.converted import Answer
from sk_pacbayes._export.graph import ML, Graph
from sk_pacbayes._export.tables import Table, as_numbers
from sk_pacbayes._utils import model_types, trees
from sk_pacbayes._utils.checks import Ints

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


def tree_model(graph: Graph, model: Any, table: Table) -> Answer:
    """A tree or a forest: the mean of its leaves' values, which are listed once each."""
    members = getattr(model, "estimators_", [model])
    values = [trees.node_values(tree)[trees.is_leaf(tree)] for tree in members]
    distinct, places = np.unique(np.concatenate(values), axis=0, return_inverse=True)
    ends = np.cumsum([len(each) for each in values])
    coded = []
    for tree, own in zip(members, np.split(places.ravel(), ends[:-1]), strict=True):
        codes = np.zeros(trees.is_leaf(tree).size, int)
        codes[trees.is_leaf(tree)] = own
        coded.append((tree, codes, None))
    each_tree = graph.take(distinct, leaf_codes(graph, table, coded))
    total = graph.add("ReduceSum", each_tree, np.ones(1, np.int64), keepdims=0)
    mean = graph.add("Div", total, float(len(members)))
    if not is_classifier(model):
        return Answer(mean)
    return Answer(graph.argmax(mean), model_types.classes_of(model), probabilities=mean)
