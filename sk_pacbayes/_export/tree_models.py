"""Trees, forests and histogram boosting, exactly.

skl2onnx rounds their thresholds and leaves, misroutes a NaN, and takes categories for numbers.
ONNX's tree operator gives float32, which would round the leaves too. So it only tells us which leaf
a row ends in, as a whole number, and the leaf's values are looked up afterwards in float64.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

from sk_pacbayes._export.column_blocks import (
    Block,
    Table,
    as_numbers,
    cannot_export,
    select,
    single_columns,
)
from sk_pacbayes._export.encoders import category_positions
from sk_pacbayes._export.graph import ML, Graph, Outputs, tensor
from sk_pacbayes._utils import model_types, trees
from sk_pacbayes._utils.checks import Floats, Ints
from sk_pacbayes._utils.input_validator import unknown_settings

TREE_MODELS = (
    *model_types.TREES,
    *model_types.FORESTS,
    DecisionTreeRegressor,
    ExtraTreeRegressor,
    RandomForestRegressor,
    ExtraTreesRegressor,
)
# Boosting keeps 256 bits for a split and takes at most 255 categories, so the last bit is free.
_BITS = 256
_MISSING_CATEGORY = _BITS - 1


def _tree_operator(graph: Graph, rows: str, members: Sequence[tuple[trees.Splits, Ints]]) -> str:
    """The code of each row's leaf, with a column for each tree.

    ``rows`` are float64. A member is a tree's splits, and a code for each of its nodes.
    """
    attributes: dict[str, Any] = defaultdict(list)
    for number, (splits, codes) in enumerate(members):
        is_leaf = splits.left <= 0  # node 0 is the root, and so nobody's child
        leaves = np.flatnonzero(is_leaf)
        arrays = {
            "nodes_treeids": np.full(is_leaf.size, number),
            "nodes_nodeids": np.arange(is_leaf.size),
            "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ"),
            "nodes_featureids": np.where(is_leaf, 0, splits.column),
            "nodes_truenodeids": np.maximum(splits.left, 0),
            "nodes_falsenodeids": np.maximum(splits.right, 0),
            "nodes_missing_value_tracks_true": np.where(is_leaf, 0, splits.missing_goes_left != 0),
            "target_treeids": np.full(leaves.size, number),
            "target_nodeids": leaves,
            "target_ids": np.full(leaves.size, number),
            "target_weights": codes[leaves].astype(float),
        }
        for name, values in arrays.items():
            attributes[name] += values.tolist()
    thresholds = np.concatenate([splits.threshold for splits, _ in members])
    found = graph.add(
        "TreeEnsembleRegressor",
        rows,
        domain=ML,
        n_targets=len(members),
        nodes_values_as_tensor=tensor(thresholds, np.float64),
        **attributes,
    )
    return graph.cast(found, np.int64)


def leaf_codes(graph: Graph, table: Table, members: Sequence[tuple[Any, Ints, Ints | None]]) -> str:
    """The code of each row's leaf, with a column for each of scikit-learn's decision trees.

    A member is a tree, a code for each of its nodes, and the columns that it takes if not all.
    """
    coded = []
    for tree, codes, features in members:
        splits = trees.splits_of(tree)
        if features is not None:  # a leaf's column is negative
            splits = splits._replace(column=features[splits.column.clip(0)])
        coded.append((splits, codes))
    # These trees round the rows to float32, but not their thresholds.
    rows = graph.cast(as_numbers(graph, table, np.float32).name, np.float64)
    return _tree_operator(graph, rows, coded)


def leaf_sums(
    graph: Graph, table: Table, members: Sequence[tuple[Any, Floats, Ints | None]]
) -> str:
    """The sum of each row's leaves, in the trees' order. A member has values in place of codes."""
    leaves = [values[trees.is_leaf(tree)] for tree, values, _ in members]
    # Most leaves are pure, so the file is far smaller with only their distinct values.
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


def add_tree_or_forest(graph: Graph, model: Any, table: Table) -> Outputs:
    if unknown := unknown_settings(model):
        raise cannot_export(
            f"{model_types.type_name(model)} with {unknown[0]}",
            "the graph can only follow trees that compare each column with a threshold. Leave that "
            "parameter out, and give any categories as one-hot columns.",
        )
    members = [
        (tree, trees.node_values(tree), None) for tree in getattr(model, "estimators_", [model])
    ]
    mean = graph.add("Div", leaf_sums(graph, table, members), float(len(members)))
    if not is_classifier(model):
        return Outputs(mean)
    return Outputs(graph.argmax(mean), model_types.classes_of(model), probabilities=mean)


def add_boosting(graph: Graph, model: Any, table: Table) -> Outputs:
    """A ``HistGradientBoostingClassifier``, whose trees scikit-learn only has in private."""
    all_trees = [tree for one_round in model._predictors for tree in one_round]
    nodes = np.concatenate([tree.nodes for tree in all_trees])
    if model.is_categorical_ is not None:
        table = _as_numeric_splits(graph, model, table, all_trees, nodes)
    if graph.rounds_rows:
        # A threshold is often a value of the data, and such a row must still go left once rounded.
        nodes["num_threshold"] = nodes["num_threshold"].astype(np.float32)
    # A leaf's code is its position among the nodes of all trees.
    ends = np.cumsum([tree.nodes.size for tree in all_trees])
    fields = ("feature_idx", "num_threshold", "missing_go_to_left", "left", "right")
    members = [
        (trees.Splits(*(nodes[field][codes] for field in fields)), codes)
        for codes in np.split(np.arange(nodes.size), ends[:-1])
    ]
    leaves = _tree_operator(graph, as_numbers(graph, table, np.float64).name, members)

    # Each round has a tree for each class, or a single one if there are two classes.
    n_scores = model.n_trees_per_iteration_
    shape = np.array([-1, len(model._predictors), n_scores], np.int64)
    terms = graph.add("Reshape", graph.take(nodes["value"], leaves), shape)
    sums = graph.add("ReduceSum", terms, np.ones(1, np.int64), keepdims=0)
    shares = graph.softmax(graph.add("Add", sums, model._baseline_prediction), n_scores)
    return Outputs(graph.argmax(shares), model_types.classes_of(model), probabilities=shares)


def _as_numeric_splits(
    graph: Graph, model: Any, table: Table, all_trees: list[Any], nodes: Any
) -> Table:
    """The table for boosting on categories. ``nodes`` is changed to read it.

    ONNX's trees cannot ask whether a category is in a set. So each such question gets a further
    column, which is 1 where the row goes right and 0 where it goes left.
    """
    # The model numbers each column's categories, and moves those columns to the front.
    columns = single_columns(graph, select(graph, table, np.flatnonzero(model.is_categorical_)))
    encoder = model._preprocessor.named_transformers_["encoder"]
    codes = []
    for block, categories in zip(columns, encoder.categories_, strict=True):
        # NaN counts as missing, like a new category. None is a category like any other.
        known = category_positions(block, [each for each in categories if each == each])
        codes.append(graph.find(block.name, known, _MISSING_CATEGORY, block.dtype))

    asks = nodes["is_categorical"] == 1
    bitsets = np.concatenate(
        [
            tree.raw_left_cat_bitsets[tree.nodes["bitset_idx"][tree.nodes["is_categorical"] == 1]]
            for tree in all_trees
        ]
    )
    goes_left = np.unpackbits(bitsets.astype("<u4").view(np.uint8), axis=1, bitorder="little")
    goes_left[:, _MISSING_CATEGORY] = nodes["missing_go_to_left"][asks]
    # A question is a column and a side for each code. Many nodes ask the same one.
    questions = np.column_stack([nodes["feature_idx"][asks], 1 - goes_left])
    questions, which = np.unique(questions, axis=0, return_inverse=True)
    nodes["feature_idx"][asks] = model.n_features_in_ + which.ravel()
    nodes["num_threshold"][asks] = 0.5

    all_codes = graph.join(codes)
    starts = _BITS * np.arange(len(questions), dtype=np.int64)
    places = graph.add("Add", graph.columns(all_codes, questions[:, 0]), starts)
    sides = graph.take(questions[:, 1:].astype(np.uint8).ravel(), places)
    return [
        Block(all_codes, np.int64, len(codes)),  # no longer read, but they keep their positions
        *select(graph, table, np.flatnonzero(~model.is_categorical_)),
        Block(sides, np.uint8, len(questions)),
    ]
