"""A lower bound on the AUC of one fixed model, from the ranks of its scores alone.

Take ``k`` pairs of rows, each with one row of either class, and no row in two pairs. The pairs are
independent, so all ``k`` are in the right order with the chance ``AUC^k``. A sample holds very many
such sets of pairs. The share of them that are wholly in order has the mean ``AUC^k`` too, and by
Markov's inequality it is seldom far above its mean. No pair has to be drawn.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import brentq
from scipy.special import xlogy

from sk_pacbayes._utils.checks import Floats
from sk_pacbayes.bounds._binomial import chernoff

# Stored certificates are verified with these two, so neither may change.
# The best k is about 1.2 over the AUC's standard error, so it grows with the root of the rows. A
# high AUC has a small error, and needs the larger factors.
_FACTORS = (5, 10, 20)
# With more rows in the smaller class, counting the sets of pairs takes too long.
_MOST_ROWS = 20_000

# The counts in chances_in_order differ by factors of up to 1e450, which floats can hold only if the
# largest is kept near the top of their range.
_LARGEST_COUNT = 1e280
_SMALLEST_COUNT = 1e-300
# The rounding in those counts moves a bound by less than 1e-11.
_MARGIN = 1e-10


def pair_counts(n_rows: int) -> list[int]:
    """The values of ``k``. They depend on the size of the smaller class alone, and not on δ."""
    if not 0 < n_rows <= _MOST_ROWS:
        return []
    return sorted({min(n_rows, math.ceil(factor * math.sqrt(n_rows))) for factor in _FACTORS})


def chances_in_order(shares: Floats, n_partners: int) -> tuple[float, ...]:
    """For each ``k``, the ``k``-th root of the share of sets of ``k`` pairs that are all in order.

    The result is exact without ties between the classes. With them it is too low, which is safe.

    Parameters
    ----------
    shares : for each row of the smaller class, the share of the larger class with which it is in
        order. A tie counts as a half
    n_partners : the number of rows in the larger class
    """
    wins = np.sort(np.rint(2 * n_partners * shares) / 2)
    counts = pair_counts(wins.size)
    roots = np.zeros(max(counts, default=0) + 1)
    # Step k counts the ways to form k pairs that are all in order. Each entry of `ways` has the
    # count, up to a common factor, for the rows up to one place. The last entry is for all rows.
    ways = np.full(wins.size + 1, _LARGEST_COUNT)
    log_share = 0.0
    for k in range(1, roots.size):
        # A set's last row finds k − 1 partners used up, and each took at most one of its wins.
        wins_left = np.maximum(wins[wins.size + 1 - ways.size :] - (k - 1), 0)
        ways = np.cumsum(ways[:-1] * wins_left)
        if not (ways.size and ways[-1]):
            break
        growth = ways[-1] / _LARGEST_COUNT
        # Smaller counts go, which is safe. They would lose digits, and might be rounded up.
        ways = ways[ways.searchsorted(growth * _SMALLEST_COUNT, "right") :] / growth
        # The number of all sets of pairs, in order or not, has grown as well.
        log_share += math.log(growth * k / ((wins.size - k + 1) * (n_partners - k + 1)))
        roots[k] = min(1.0, math.exp(log_share / k))
    return tuple(roots[counts].tolist())


def auc_loss_bound(
    loss: float, roots: Sequence[float] | Floats, n_rows: int, delta: float
) -> float:
    """An upper bound on one minus the AUC, which is observed as ``loss``.

    The AUC is at least the ``A`` at which the mean over ``k`` of ``(root_k/A)^k`` is ``1/δ``. The
    roots are those of :func:`chances_in_order`, and ``n_rows`` is the size of the smaller class.
    """
    counts = pair_counts(n_rows)
    if not counts:
        # The observed AUC is an average over pairings, each of which has n_rows independent pairs.
        # So Chernoff's bound holds for it (Hoeffding 1963, section 5).
        return chernoff(loss, n_rows, delta)
    if not any(roots):
        return 1.0
    goal = math.log(len(counts)) - math.log(delta)

    def excess(log_auc: float) -> float:
        terms = [xlogy(k, root) - k * log_auc for k, root in zip(counts, roots, strict=True)]
        return float(np.logaddexp.reduce(terms) - goal)

    # Neither a root nor δ can be below exp(−745), so these two ends hold the solution.
    auc = math.exp(brentq(excess, -1500, 1, xtol=1e-14))
    return min(1.0, 1 - auc + _MARGIN)
