"""Signs that a fitted tree model was trained on the rows that certify it.

A tree remembers how many training rows each leaf holds, and a bagged ensemble which rows each tree
drew. New rows match those records only by a rare accident. A sign adds a caveat and nothing else,
and its absence proves nothing.
"""

import copy
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats
from sklearn.ensemble import GradientBoostingClassifier, VotingClassifier

from sk_pacbayes._checks import Ints
from sk_pacbayes._data.labels import Labels
from sk_pacbayes._data.rows import chunks, take
from sk_pacbayes._voters import kinds
from sk_pacbayes._voters.reading import read_frozen
from sk_pacbayes._voters.voters import Intake, Voters

_MOST_MODELS, _MOST_TREES, _MOST_ROWS = 20, 25, 2000


def _leaves(tree: Any, features: Any, X: Any) -> Ints:
    return np.asarray(tree.apply(X if features is None else X[:, features], check_input=False))


def _fills_the_leaves(trees: Sequence[tuple[Any, Any]], prepared: Any) -> bool:
    """Rows that include the training rows fill every leaf, and rows among them overfill none."""
    counts = [np.zeros(tree.tree_.node_count) for tree, _ in trees]
    for X in prepared:
        for count, (tree, features) in zip(counts, trees, strict=True):
            count += np.bincount(_leaves(tree, features, X), minlength=count.size)
    chances, filled, within = {}, True, True
    for count, (tree, _) in zip(counts, trees, strict=True):
        is_leaf = tree.tree_.children_left < 0
        own, found = tree.tree_.n_node_samples[is_leaf], count[is_leaf]
        filled, within = filled and all(found >= own), within and all(found <= own)
        if not (filled or within):
            return False
        expected = stats.poisson(own * found.sum() / own.sum())
        with np.errstate(divide="ignore"):
            chances[own.tobytes()] = [  # equal trees are one piece of evidence
                expected.logsf(own - 1).sum(),
                expected.logcdf(own).sum(),
                expected.logpmf(own).sum(),
            ]
    by_tree = np.array(list(chances.values()))[:, 2 if filled and within else int(within)]
    return bool(by_tree.min() < -10 or by_tree.sum() < -25)


def _matches_the_samples(voters: Voters, samples: list[Ints], X: Any, y: Labels) -> bool:
    """Whether the rows, in their order or in any other, are those that the trees drew."""
    drawn = np.zeros(max(int(sample.max()) for sample in samples) + 1, np.uint64)
    for bit, sample in enumerate(samples):
        drawn[sample] |= np.uint64(1 << bit)
    first = voters.members[0]
    if drawn.size <= len(y) and first.model.tree_.n_leaves > 3:
        own = np.flatnonzero(drawn & np.uint64(1))
        found = np.zeros(first.model.tree_.node_count)
        for part in chunks(X, own.size):
            leaves = _leaves(first.model, first.features, voters.prepare(take(X, own[part])))
            found += np.bincount(leaves, minlength=found.size)
        held = np.where(first.model.tree_.children_left < 0, first.model.tree_.n_node_samples, 0)
        if np.array_equal(found, held) and np.sqrt(held[held > 0]).prod() > 1e3:
            return True
    # A grown tree is right on the rows that it drew. So the trees that err on a training row are
    # all among those that left one row out, which is unlikely for a new row that many get wrong.
    some = np.unique(np.linspace(0, len(y) - 1, _MOST_ROWS).astype(int))
    votes = voters.only(np.arange(len(samples))).votes(take(X, some))
    wrong = voters.classes[votes] != y[some]
    left_out = max(1 - np.unique(samples[0]).size / drawn.size, 1e-9)
    hard = wrong[:, wrong.sum(axis=0) * -math.log(left_out) > math.log(20 * drawn.size)][:, :100]
    patterns = (hard.T * (np.uint64(1) << np.arange(len(samples), dtype=np.uint64))).sum(axis=1)
    matched = [np.any(drawn & pattern == 0) for pattern in patterns]
    return len(matched) >= 8 and bool(np.mean(matched) >= 0.95)


def _looks_trained_on(fitted: Any, X: Any, y: Labels) -> bool:
    steps, model = kinds.unwrap(fitted)
    trees: list[tuple[Any, Any]]
    if isinstance(model, GradientBoostingClassifier):
        trees = [(tree, None) for tree in model.estimators_.flat[:_MOST_TREES]]
        intake = Intake(model.n_features_in_, None, for_trees=True)
        voters = Voters((), model.classes_, np.zeros(0), "", tuple(steps), intake)
    elif isinstance(model, kinds.ENSEMBLES) or type(model) in kinds.TREES:
        voters = read_frozen(model).after(steps)
        if voters.intake is None or not voters.intake.for_trees:
            if not isinstance(model, VotingClassifier) or steps:
                return False
            return any(_looks_trained_on(member, X, y) for member in model.estimators_)
        trees = [(member.model, member.features) for member in voters.members[:_MOST_TREES]]
    else:
        return False
    if _fills_the_leaves(trees, (voters.prepare(take(X, part)) for part in chunks(X, len(y)))):
        return True
    if type(model) not in kinds.BAGGED or not model.bootstrap:
        return False
    return _matches_the_samples(voters, _first_samples(model, 64), X, y)


def _first_samples(ensemble: Any, count: int) -> list[Ints]:
    """The samples of the first members. Asking the ensemble itself would draw them for all."""
    few = copy.copy(ensemble)
    few.estimators_ = ensemble.estimators_[:count]
    return list(few.estimators_samples_[:count])


def trained_on(models: Sequence[Any], X: Any, y: Labels) -> list[str]:
    """A caveat if one of the fitted models looks trained on these rows."""
    for model in models[:: -(-len(models) // _MOST_MODELS) or 1]:
        if _looks_trained_on(model, X, y):
            return [
                f"The {kinds.type_name(kinds.unwrap(model)[1])} looks trained on the very rows "
                "that certify it: they match the records in its trees. Then the bound is far too "
                "low. Certify it on rows that it never saw, or pass it unfitted as estimator."
            ]
    return []
