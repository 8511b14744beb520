"""The draws that an AUC needs: which rows are paired, and which row stands for a group.

A seed that is the same for all data is no draw: on rows in a regular order it picks the same kind
of row every time. So the rows are put in an order that their contents alone decide, and a SHA-256
of those contents stands in for chance.
"""

import hashlib
from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln, xlogy

from sk_pacbayes._utils.checks import Floats, Ints
from sk_pacbayes._utils.fingerprints import fingerprints, mixed
from sk_pacbayes.metrics._predictions import Mask


def _sorted(inside: Mask, scores: Sequence[Floats]) -> tuple[Ints, Floats]:
    """The order by class and then by each model's score, and a line for each of those keys."""
    table = np.array([inside, *scores], dtype="<f8") + 0.0  # turns -0.0 into 0.0
    order = np.lexsort(table[::-1])
    return order, table[:, order]


def _generator(purpose: bytes, table: Floats) -> np.random.Generator:
    digest = hashlib.sha256(purpose + table.astype("<f8").tobytes()).digest()
    return np.random.default_rng(int.from_bytes(digest))


def may_recur(inside: Mask, scores: Sequence[Floats]) -> bool:
    """Whether these very scores would come again, in more than one sample of a million.

    A hash is as good as a draw only across many different samples. With a handful of distinct
    scores there are few, and each of them always meets the same lucky or unlucky pairs.
    """
    table = _sorted(inside, scores)[1]
    starts = np.flatnonzero(np.r_[True, (table[:, 1:] != table[:, :-1]).any(axis=0)])
    counts = np.diff(starts, append=inside.size)
    sizes = np.bincount(inside)
    # The multinomial chance of each class's counts, at the shares that they show.
    in_classes = np.sum(gammaln(sizes + 1) - xlogy(sizes, sizes))
    return bool(in_classes - np.sum(gammaln(counts + 1) - xlogy(counts, counts)) > np.log(1e-6))


def groups_may_recur(groups: Ints, inside: Mask, scores: Sequence[Floats]) -> bool:
    """The same for groups, which may all be alike although each holds many scores."""
    names, units = np.unique(groups, return_inverse=True)
    contents = np.zeros(names.size, np.uint64)
    np.add.at(contents, units, mixed(fingerprints(np.column_stack([inside, *scores]))))
    return may_recur(np.zeros(names.size, bool), [contents.astype(float)])


def paired_losses(inside: Mask, scores: Sequence[Floats]) -> list[Floats]:
    """For each model and each row of the smaller class, the share of its partners in wrong order.

    No row has two partners of the smaller class, so the losses are independent. All models are
    judged on the same pairs.
    """
    order, table = _sorted(inside, scores)
    others, own = np.split(order, [np.count_nonzero(~inside)])
    sign = 1
    if own.size > others.size:
        own, others = others, own
        sign = -1
    if not own.size:
        return [np.zeros(0) for _ in scores]
    shuffled = _generator(b"pairs", table).permutation(others)
    partners = shuffled[: others.size // own.size * own.size].reshape(own.size, -1)
    losses = []
    for score in scores:
        theirs = sign * score[partners]
        ours = sign * score[own, None]
        losses.append(np.mean((theirs > ours) + 0.5 * (theirs == ours), axis=1))
    return losses


def one_row_of_each(groups: Ints, inside: Mask, scores: Sequence[Floats]) -> Ints:
    """A random row of each group, whatever the order of the rows and the names of the groups."""
    if not groups.size:
        return groups
    order, table = _sorted(inside, scores)
    units = np.unique(groups[order], return_inverse=True)[1]
    generator = _generator(b"groups", table)

    # Equal rows share a random mark. The sum of its marks places a group by what it holds.
    kinds = np.cumsum(np.r_[False, (table[:, 1:] != table[:, :-1]).any(axis=0)])
    marks = generator.integers(2**64, size=kinds[-1] + 1, dtype=np.uint64)[kinds]
    sizes = np.bincount(units)
    starts = np.cumsum(sizes) - sizes
    by_group = np.argsort(units, kind="stable")
    sums = np.add.reduceat(marks[by_group], starts)
    in_turn = np.argsort(sums)

    # With few distinct scores, the same rows can be grouped in many ways: each gets its own draw.
    generator = _generator(sums[in_turn].astype("<u8").tobytes(), table)
    return order[by_group[starts[in_turn] + generator.integers(sizes[in_turn])]]
