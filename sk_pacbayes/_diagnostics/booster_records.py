"""Whether rows match what the trees of LightGBM or XGBoost remember of their training rows."""

import importlib
import re
from typing import Any

import numpy as np

from sk_pacbayes._diagnostics.leaf_counts import MOST_TREES, LeafCounts, fills_the_leaves
from sk_pacbayes._diagnostics.model_input import ModelInput
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.checks import Floats, Ints
from sk_pacbayes._utils.labels import Labels

_MOST_ROUNDS = 5


def is_booster(model: Any) -> bool:
    """Whether it is a bare ``Booster``, as opposed to an estimator that holds one."""
    return type(model).__name__ == "Booster" and (
        model_types.is_from(model, "lightgbm") or model_types.is_from(model, "xgboost")
    )


def matches_lightgbm(given: ModelInput, X: Any, y: Labels) -> bool:
    """LightGBM writes the count of each leaf into the model's text."""
    booster = given.model if is_booster(given.model) else given.model.booster_

    def leaves_of(batch: Any) -> Ints:
        leaves = booster.predict(batch, pred_leaf=True, num_iteration=_MOST_ROUNDS)
        return np.asarray(leaves).reshape(batch.shape[0], -1)

    text = booster.model_to_string(num_iteration=_MOST_ROUNDS)
    lines = re.findall(r"^leaf_count=(.*)", text, re.MULTILINE)
    trees = []
    for line, leaves in zip(lines, given.read(leaves_of, X).T, strict=True):
        trained = np.array(line.split(), float)
        if trained.size > 1:
            trees.append(LeafCounts(trained, np.bincount(leaves, minlength=trained.size)))
    return fills_the_leaves(trees, np.bincount(given.class_numbers(y)))


def _counts_behind(covers: Floats, table: Floats) -> Floats | None:
    """The leaves' counts, if some weight for each column of ``table`` gives the leaves' covers.

    Each weight beyond the first can make one leaf match by itself, so that many are left out.
    """
    weights, _, rank, _ = np.linalg.lstsq(table / covers[:, None], np.ones(covers.size), rcond=None)
    if weights.min() <= 0 or not np.allclose(table @ weights, covers, rtol=1e-6, atol=0):
        return None
    return np.sort(table.sum(axis=1))[: covers.size - rank + 1]


def matches_xgboost(given: ModelInput, X: Any, y: Labels) -> bool:
    """XGBoost stores no counts, but each leaf's "cover": a sum of weights over its training rows.

    In the first round, a row's weight depends on its class alone. So if some weights give all the
    covers, these are the very training rows. A part of the training rows cannot be told this way.
    """
    booster = given.model if is_booster(given.model) else given.model.get_booster()
    # There is no check for a linear model, or for trees whose leaves hold a vector.
    has_no_check = re.search('"gblinear"|"multi_output_tree"', booster.save_config())
    if has_no_check or not booster.num_boosted_rounds():
        return False
    first_round = booster[:1]
    classes = given.class_numbers(y)

    def leaves_of(batch: Any) -> Ints:
        missing = getattr(given.model, "missing", None)
        matrix = importlib.import_module("xgboost").DMatrix(
            batch, missing=missing, enable_categorical=True
        )
        leaves = first_round.predict(matrix, pred_leaf=True, validate_features=False)
        return np.asarray(leaves.reshape(batch.shape[0], -1)[:, :MOST_TREES], np.int32)

    trees = []
    texts = first_round.get_dump(with_stats=True)
    for text, leaves in zip(texts, given.read(leaves_of, X).T, strict=False):
        nodes, covers = np.array(re.findall(r"(\d+):leaf=.*cover=(.*)", text), float).T
        if nodes.size < 2 or covers.min() <= 0:
            continue
        table = np.zeros((int(nodes.max()) + 1, int(classes.max()) + 1))  # rows by leaf and class
        np.add.at(table, (leaves, classes), 1)
        table = table[nodes.astype(int)]
        # Try one weight for all rows first, since that leaves more leaves as evidence.
        counts = _counts_behind(covers, table.sum(axis=1, keepdims=True))
        if counts is None:
            counts = _counts_behind(covers, table)
        if counts is None:
            return False
        trees.append(LeafCounts(counts, counts))
    return fills_the_leaves(trees, np.bincount(classes))
