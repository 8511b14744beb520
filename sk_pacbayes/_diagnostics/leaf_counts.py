"""Whether rows fall into the leaves of trees as only their training rows would."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from sk_pacbayes._utils.checks import Floats

LeafCounts = tuple[Floats, Floats]
"""For each leaf of a tree, its count of training rows and of the rows in question."""

# Logarithms of chances: one that is too small for luck, and one that makes a tree worth counting.
_TOO_RARE = -7
_TELLING = -2


def filled_or_within(trees: Sequence[LeafCounts]) -> tuple[bool, bool]:
    """Rows that include the training rows fill every leaf, and rows among them overfill none."""
    filled = all(np.all(found >= own) for own, found in trees)
    within = all(np.all(found <= own) for own, found in trees)
    return filled, within


def _log_chance(own: Floats, found: Floats, filled: bool, within: bool) -> float:
    """The chance that as many new rows do the same to one tree."""
    total = found.sum()
    if filled and within:  # no source is likelier to give these counts than their own shares
        return float(stats.poisson.logpmf(own, own).sum() - stats.poisson.logpmf(total, total))
    # Leaves need not draw new rows in proportion to their size: one that was cut out by a name or
    # a rare word draws none. So leaves of about one size get a rate of their own, as far as it
    # makes luck likelier and departs from the overall rate by more than its standard error.
    octaves = np.unique(np.frexp(own)[1], return_inverse=True)[1]
    drawn = np.bincount(octaves, found)[octaves]
    held = np.maximum(np.bincount(octaves, own), 1)[octaves]
    overall = total / own.sum()
    with np.errstate(divide="ignore"):
        if filled:
            rates = np.maximum(overall, (drawn - np.sqrt(drawn)) / held)
            return float(stats.poisson.logsf(own - 1, own * rates).sum())
        rates = np.minimum(overall, (drawn + np.sqrt(drawn)) / held)
        return float(stats.poisson.logcdf(own, own * rates).sum())


def fills_the_leaves(trees: Sequence[LeafCounts], class_sizes: Floats) -> bool:
    """Whether the rows fill every leaf or overfill none, where new rows hardly would."""
    filled, within = filled_or_within(trees)
    if not trees or not (filled or within):
        return False
    chances = {}  # equal trees are one piece of evidence
    for own, found in trees:
        chances[np.sort(own).tobytes()] = _log_chance(own, found, filled, within)
    # A stratified split makes the sizes of the classes match, and leaves may follow the classes.
    own, found = trees[0]
    as_trained = np.ceil(class_sizes * own.sum() / max(found.sum(), 1))
    by_design = _log_chance(as_trained, class_sizes, filled, within)
    least = min(chances.values()) - by_design
    if least < _TOO_RARE:
        return True
    # Similar trees share their luck, so many weak signs may be one. An exact match is different:
    # it has to be repeated in the rows by which two trees differ.
    adds_up = least < _TELLING or (filled and within)
    return adds_up and sum(chances.values()) - by_design < 2 * _TOO_RARE
