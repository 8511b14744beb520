"""A summary of a stream of losses, of a fixed size, and the two tests behind a monitor's alarm."""

import copy
import math

import numpy as np

from sk_pacbayes._certificate.evidence import Evidence
from sk_pacbayes._utils.checks import Floats
from sk_pacbayes.bounds._mean import BETS, MOST_VALUES, mean_bound, running_bound

CHECKPOINTS = np.unique(np.ceil(2 ** np.arange(0, 40, 1 / 16)).astype(np.int64))
"""The numbers of rows at which the sums so far are kept, so that MonitorDisplay can draw them."""
_BLOCK = 2**14
# A smaller batch seldom shows anything by itself, and would use up δ that later batches need.
_SMALLEST_BATCH = 30


def _running_sums(start: Floats, terms: Floats) -> Floats:
    """Added one by one onto ``start``, so the rounding does not depend on the batches."""
    return np.cumsum(np.concatenate([[start], terms]), axis=0)[1:]


def _least_mean(n: int, total: float, squares: float, delta: float) -> float:
    """The running lower bound, from the sum of ``n`` losses and that of their squares alone.

    The logarithm of a bet's gain has a positive third derivative. So of all losses with these sums,
    those that are 0 or one other value win the least, and their bound is valid. It is exact where
    each loss is 0 or 1.
    """
    if total <= 0:
        return 0.0
    value = min(1.0, max(squares / total, total / n))
    count = min(n, int(total / value))
    return 1 - running_bound([1 - value, 1], [count, n - count], delta=delta)


class LossStream:
    """Losses from 0 to 1 in even cells, and the tests of a promise on their mean.

    One test bets against the promise on all rows so far. After many good months it has lost so
    much that it forgives a bad one, so the other tests each batch by itself. Each has half of δ.

    It never changes once it is handed out: ``added`` gives a new one.
    """

    # A stream that 0.2 or 0.3 stored lacks this count. Its bets have had the whole of δ, and none
    # is left for its batches, so it goes on with the bets alone.
    n_batches: int | None = None

    def __init__(self, promise: float | None, delta: float) -> None:
        self.promise = promise
        self.delta = delta
        self.n = 0
        self.n_batches = 0
        self.sums = np.zeros(2)  # of the losses, and of their squares
        self.alarm_at: int | None = None
        self.counts = np.zeros(MOST_VALUES, np.int64)
        self.least = np.ones(MOST_VALUES)
        self.largest = np.zeros(MOST_VALUES)
        self.earlier_sums = np.zeros((CHECKPOINTS.size, 2))
        self.log_wealth = np.zeros(BETS.size)

    def added(self, losses: Floats) -> "LossStream":
        """The stream after this batch of losses."""
        stream = copy.deepcopy(self)
        for start in range(0, losses.size, _BLOCK):
            stream._add(losses[start : start + _BLOCK])
        if self.promise is None or self.n_batches is None or losses.size < _SMALLEST_BATCH:
            return stream
        k = stream.n_batches = self.n_batches + 1
        level = self.delta / (2 * k * (k + 1))  # over all batches, these add up to δ/2
        # The first two conditions spare most batches the work of a bound.
        is_suspect = stream.alarm_at is None and losses.mean() > self.promise
        if is_suspect and 1 - mean_bound(1 - losses, delta=level) > self.promise:
            stream.alarm_at = stream.n
        return stream

    def _add(self, block: Floats) -> None:
        if self.promise is not None and self.alarm_at is None:
            self._bet(block, self.promise)
        cells = np.ceil(block * (MOST_VALUES - 1)).astype(np.intp)
        np.add.at(self.counts, cells, 1)
        np.minimum.at(self.least, cells, block)
        np.maximum.at(self.largest, cells, block)
        sums = _running_sums(self.sums, np.column_stack([block, block**2]))
        passed = slice(*np.searchsorted(CHECKPOINTS, [self.n, self.n + block.size], "right"))
        self.earlier_sums[passed] = sums[CHECKPOINTS[passed] - self.n - 1]
        self.n = self.n + block.size
        self.sums = sums[-1].copy()

    def _bet(self, losses: Floats, promise: float) -> None:
        """The running lower bound passes the promise just when these bets have won ``1/level``."""
        level = self.delta if self.n_batches is None else self.delta / 2
        gains = losses / max(promise, 1e-300) - 1
        logs = _running_sums(self.log_wealth, np.log1p(np.outer(gains, BETS)))
        goal = math.log(BETS.size) - math.log(level) + 1e-9  # the margin is for rounding
        near = np.flatnonzero(logs.max(axis=1) > goal - math.log(BETS.size))
        won = near[np.logaddexp.reduce(logs[near], axis=1) > goal]
        self.log_wealth = logs[won[0] if won.size else -1].copy()
        if won.size:
            self.alarm_at = self.n + int(won[0]) + 1

    def evidence(self) -> Evidence:
        """Each loss counts as the largest of its cell, which can only raise a bound."""
        seen = self.counts > 0
        counts = self.counts[seen]
        least = self.least[seen]
        largest = self.largest[seen]
        rounded = bool(np.any(least < largest))
        return Evidence(
            self.n,
            errors=float(np.clip(self.sums[0], least @ counts, largest @ counts)),
            values=tuple(largest.tolist()),
            counts=tuple(counts.tolist()),
            rounded=rounded,
            least=tuple(least.tolist()) if rounded else None,
        )

    def history(self) -> Floats:
        """Four arrays: numbers of rows, and at each the mean loss and its lower and upper bound."""
        earlier = self.n > CHECKPOINTS
        sizes = np.r_[CHECKPOINTS[earlier], self.n].tolist()
        sums = np.vstack([self.earlier_sums[earlier], self.sums])
        lines = [
            (
                n,
                total / n,
                _least_mean(n, total, squares, self.delta),
                1 - _least_mean(n, n - total, n - 2 * total + squares, self.delta),
            )
            for n, (total, squares) in zip(sizes, sums, strict=True)
        ]
        return np.array(lines).T
