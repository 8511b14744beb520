"""Whether rows fall into the leaves of trees as only the trees' training rows would.

If a table holds all training rows, each leaf gets at least as many rows as trained it: the table
"fills" the leaves. If it holds only training rows, no leaf gets more: it stays "within" them. New
rows do either only by luck, and this module works out how much luck that would take.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from sk_pacbayes._utils.checks import Ints

MOST_TREES = 25  # more trees add time and hardly any evidence
# Logarithms of chances: one that is too small for luck, and one that makes a tree worth counting.
_TOO_RARE = -7
_TELLING = -2


class LeafCounts(NamedTuple):
    """For each leaf of one tree, how many training rows reached it, and how many of the table's."""

    trained: NDArray[Any]
    found: NDArray[Any]


def filled_or_within(trees: Sequence[LeafCounts]) -> tuple[bool, bool]:
    filled = all(np.all(found >= trained) for trained, found in trees)
    within = all(np.all(found <= trained) for trained, found in trees)
    return filled, within


def _log_chance(tree: LeafCounts, filled: bool, within: bool) -> float:
    """The chance that as many new rows fill the leaves of one tree, stay within them, or both."""
    trained, found = tree
    total = found.sum()
    if filled and within:  # no source is likelier to give these counts than their own shares are
        by_leaf = stats.poisson.logpmf(trained, trained).sum()
        return float(by_leaf - stats.poisson.logpmf(total, total))

    # Leaves need not draw new rows in proportion to their size: one that was cut out by a name or
    # a rare word draws none. So the leaves are grouped by size, in powers of two, and each group
    # gets a rate of its own. That rate is used only as far as it makes luck likelier, and departs
    # from the overall rate by more than its standard error.
    groups = np.unique(np.frexp(trained)[1], return_inverse=True)[1]
    group_found = np.bincount(groups, found)[groups]
    group_trained = np.maximum(np.bincount(groups, trained), 1)[groups]
    overall = total / trained.sum()
    with np.errstate(divide="ignore"):
        if filled:
            rates = np.maximum(overall, (group_found - np.sqrt(group_found)) / group_trained)
            return float(stats.poisson.logsf(trained - 1, trained * rates).sum())
        rates = np.minimum(overall, (group_found + np.sqrt(group_found)) / group_trained)
        return float(stats.poisson.logcdf(trained, trained * rates).sum())


def fills_the_leaves(trees: Sequence[LeafCounts], class_sizes: Ints) -> bool:
    """Whether the rows fill every leaf or stay within each, where new rows hardly would."""
    filled, within = filled_or_within(trees)
    if not trees or not (filled or within):
        return False
    # Trees with the same counts are one piece of evidence.
    chances = {np.sort(tree.trained).tobytes(): _log_chance(tree, filled, within) for tree in trees}

    # A stratified split makes the sizes of the classes match, and the leaves may be just the
    # classes. So that much of a match is no evidence.
    trained_sizes = np.ceil(class_sizes * trees[0].trained.sum() / max(trees[0].found.sum(), 1))
    by_design = _log_chance(LeafCounts(trained_sizes, class_sizes), filled, within)
    least = min(chances.values()) - by_design
    if least < _TOO_RARE:
        return True

    # Similar trees share their luck, so many weak signs may be one, and do not add up. An exact
    # match is different: it has to be repeated in the rows by which two trees differ.
    adds_up = least < _TELLING or (filled and within)
    return adds_up and sum(chances.values()) - by_design < 2 * _TOO_RARE
