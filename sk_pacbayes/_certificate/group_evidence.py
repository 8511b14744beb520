"""Evidence from groups on figures that are no mean over rows: a quantile, and a ratio such as F1.

Both are about a random row of a new group. Every row counts, by one over the size of its group, so
nothing is drawn. Sums are taken in sorted order, so that the order of the rows leaves no trace.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sk_pacbayes._certificate.evidence import Evidence, Pairs
from sk_pacbayes._utils.checks import Floats, Ints
from sk_pacbayes.metrics._base import group_sums
from sk_pacbayes.metrics._predictions import Mask

_LIMITS_PER_SIDE = 100  # on each side of the observed quantile
_VALUES_PER_LIMIT = 256
MOST_PAIRS = 2**15


def _steps(most: int) -> Ints:
    """Whole numbers from 0 to ``most``, spaced so that any margin is rounded by a few percent."""
    return np.geomspace(1, most + 1, _LIMITS_PER_SIDE).round().astype(np.intp) - 1


def ladder(errors: Floats, groups: Ints, q: float) -> tuple[Evidence, float | None]:
    """The evidence on a quantile of the errors, and the observed quantile.

    For each of many limits around that quantile, it holds each group's share of errors above the
    limit. The bound is the least limit whose mean share is proved to be at most ``1 − q``.
    """
    if not errors.size:
        return Evidence(0, limits=(), parts=()), None
    groups = np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(groups)
    order = np.lexsort((sizes[groups], errors))
    errors = errors[order]
    groups = groups[order]
    mass = np.cumsum(1 / sizes[groups])
    middle = int(mass.searchsorted(q * mass[-1] * (1 - 1e-12)))

    # An upper bound is one of the errors. A lower one is too, if its limit is just below.
    higher = errors[middle + _steps(errors.size - 1 - middle)]
    lower = np.nextafter(errors[middle - _steps(middle)], 0)
    limits = np.union1d(lower, higher)
    above = sizes.copy()
    by_limit = []
    for passed in np.split(groups, errors.searchsorted(limits, "right"))[:-1]:
        above -= np.bincount(passed, minlength=sizes.size)
        by_limit.append(Evidence.of(above / sizes).with_few_values(_VALUES_PER_LIMIT))
    evidence = Evidence(sizes.size, limits=tuple(limits.tolist()), parts=tuple(by_limit))
    return evidence, float(errors[middle])


def ratio(losses: NDArray[Any], counts: Mask, groups: Ints) -> tuple[Evidence, float | None]:
    """The evidence on the mean loss of the rows that count, and that mean.

    ``losses`` are those of the rows that count. A group without any changes no bound, so it goes.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    present, units = np.unique(groups[counts], return_inverse=True)
    sizes = np.bincount(groups)[present]
    wrong = group_sums(losses, units)
    right = np.bincount(units) - wrong
    pairs = Pairs.of(wrong / sizes, right / sizes)
    evidence = Evidence(present.size, pairs=pairs.at_most(MOST_PAIRS))
    return evidence, mean_loss(pairs) if present.size else None


def mean_loss(pairs: Pairs) -> float:
    wrong = float(np.multiply(pairs.wrong, pairs.counts).sum())
    right = float(np.multiply(pairs.right, pairs.counts).sum())
    return wrong / (wrong + right) if wrong else 0.0
