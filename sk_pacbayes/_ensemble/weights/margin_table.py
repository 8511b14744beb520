"""The certifying rows as the search for ballots reads them: each true class against its rivals.

The table may leave out rows and merge rare rivals. That cannot harm the bound, which holds for
every counted vote and is computed afterwards, from the real vote on all rows. Rows are merged,
picked and sorted by a hash of their votes, so their order changes nothing.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sk_pacbayes._ensemble.measuring import Request, Sample
from sk_pacbayes._ensemble.tallies import hard_tally, soft_tally
from sk_pacbayes._utils.checks import Floats, Ints
from sk_pacbayes._utils.fingerprints import Prints, fingerprints
from sk_pacbayes._utils.parallel import Workers
from sk_pacbayes._utils.rows import chunks

# A row's classes beyond its strongest rivals count as one rival.
_MOST_RIVALS = 9
# Each of its two layouts has 128 MiB at most, unless that would leave next to no rows.
_MOST_CELLS = 2**25
_FEWEST_ROWS = 512
# With few voters, the time goes with rows × rivals.
_MOST_PAIRS = 2**16
# More than the rounding of a sum of float32 probabilities, and far less than a ballot.
_TIE_BREAK = 1e-5


@dataclass(frozen=True)
class MarginTable:
    """Rows on which the true class must get more ballots than each of its rivals.

    Attributes
    ----------
    shares : by rival, row and column, the share of a voter's ballot that goes to the rival
    columns : that of each voter. Voters that agree on all rows share one, though not their price
    head_starts : by rival and row, a little above 0 if the true class wins a tie, and else below
    weights : the number of independent units that each row stands for
    by_column : what ``gains`` gives for each column, on all rows. It is laid out for that reading
    rows : in a part of the table, the positions of its rows in ``by_column``
    thinning : the units of all rows, as a multiple of those in the table
    """

    shares: NDArray[np.float32]
    columns: Ints
    head_starts: Floats
    weights: Floats
    by_column: NDArray[np.float32]
    rows: Ints | None = None
    thinning: float = 1.0

    def part(self, rows: Ints) -> "MarginTable":
        """Some rows of the whole table."""
        return replace(
            self,
            shares=self.shares.take(rows, axis=1),
            head_starts=self.head_starts.take(rows, axis=1),
            weights=self.weights[rows],
            rows=rows,
        )

    def gains(self, voters: Any) -> NDArray[np.float32]:
        """By voter, rival and row: what one ballot adds to the true class's lead over the rival."""
        gains = self.by_column[self.columns[voters]]
        return gains if self.rows is None else gains.take(self.rows, axis=2)


class _Lines(NamedTuple):
    """The part of the table that one chunk of rows gives."""

    shares: NDArray[np.float32]
    head_starts: Floats
    prints: Prints


def _outputs(request: Request, chunk: Sample) -> NDArray[Any]:
    """Classes by voter and row, or for a soft vote probabilities by voter, row and class."""
    if request.soft:
        return np.array(list(request.source.probabilities(chunk.X)), np.float32)
    return request.source.votes(chunk.X)


def _prints(outputs: NDArray[Any], truth: Ints) -> Prints:
    by_row = outputs.swapaxes(0, 1).reshape(truth.size, -1)
    # A row of zeros would have the hash 0, and so the highest priority.
    return fingerprints(by_row) ^ fingerprints(truth[:, None] + 0.1)


def _chunk_prints(request: Request, chunk: Sample) -> Prints:
    return _prints(_outputs(request, chunk), chunk.truth)


def _n_rivals(request: Request) -> int:
    return min(request.source.classes.size - 1, _MOST_RIVALS)


def _chunk_lines(shared: tuple[Request, Floats], chunk: Sample) -> _Lines:
    request, prior = shared
    outputs = _outputs(request, chunk)
    if request.soft:
        tally = soft_tally(outputs, prior)
    else:
        tally = hard_tally(outputs, prior, request.source.classes.size)
    tally[chunk.rows, chunk.truth] = -1
    rivals = np.argsort(-tally, axis=1, kind="stable")[:, : _n_rivals(request)].T

    def share_of(classes: Ints) -> NDArray[Any]:
        return outputs[:, chunk.rows, classes].T if request.soft else (outputs == classes).T

    shares = np.empty((*rivals.shape, prior.size), np.float32)
    for line, classes in zip(shares[:-1], rivals, strict=False):
        line[:] = share_of(classes)
    shares[-1] = 1 - shares[:-1].sum(axis=0) - share_of(chunk.truth)
    wins_tie = (chunk.truth < rivals) & (not request.ties_err)
    return _Lines(
        shares, np.where(wins_tie, _TIE_BREAK, -_TIE_BREAK), _prints(outputs, chunk.truth)
    )


def _merged(prints: Prints, weights: Floats) -> tuple[Ints, Floats]:
    """One row of each kind, in the order of their hashes, and the weight of all rows like it."""
    order = np.lexsort((weights, prints))  # a sum of floats depends on their order
    _, starts = np.unique(prints[order], return_index=True)
    return order[starts], np.add.reduceat(weights[order], starts)


def _thinned(prints: Prints, weights: Floats, most: int) -> tuple[Ints, Floats]:
    """Priority sampling (Duffield, Lund and Thorup), in which each row's hash is its draw.

    A common kind of row is sure to stay. The rest are a fair sample, and get the weight of those
    left out.
    """
    priorities = weights / ((prints + 1.0) / 2.0**64)
    order = np.argsort(-priorities, kind="stable")
    least = priorities[order[most]]
    # The search must price a ballot against the rows that it sees, or it would fit their noise.
    return order[:most], np.maximum(weights[order[:most]], least) / max(least, 1)


def read_margin_table(
    request: Request, prior: Floats, sample: Sample, workers: Workers
) -> MarginTable:
    """The table, for two classes or more. The prior says which rivals are the strongest."""
    n_rivals = _n_rivals(request)
    n_classes = request.source.classes.size
    most = max(_FEWEST_ROWS, min(_MOST_CELLS // prior.size, _MOST_PAIRS) // n_rivals)

    def in_chunks(function: Any, shared: Any, rows: Sample, width: int) -> list[Any]:
        width = max(n_classes, prior.size * (n_classes if request.soft else width))
        parts = chunks(rows.X, rows.rows.size, width)
        return list(workers.map(function, shared, parts, load=rows.chunk))

    weights = np.ones(sample.rows.size) if sample.row_weights is None else sample.row_weights
    n_units = weights.sum()
    thinning = 1.0
    if sample.rows.size > most:
        prints = np.concatenate(in_chunks(_chunk_prints, request, sample, 1))
        rows, weights = _merged(prints, weights)
        if rows.size > most:
            kept, weights = _thinned(prints[rows], weights, most)
            rows = rows[kept]
            thinning = round(n_units) / weights.sum()
        weights = weights[np.argsort(rows)]
        sample = sample.part(np.sort(rows))
    lines = in_chunks(_chunk_lines, (request, prior), sample, n_rivals)
    rows, weights = _merged(np.concatenate([each.prints for each in lines]), weights)
    head_starts = np.hstack([each.head_starts for each in lines])
    shares = np.concatenate([each.shares for each in lines], axis=1)
    del lines  # so that the table is never held three times
    shares = shares.take(rows, axis=1)
    by_voter = fingerprints(shares.reshape(-1, prior.size).T)
    _, voters, columns = np.unique(by_voter, return_index=True, return_inverse=True)
    shares = shares.take(voters, axis=2)
    by_column = np.moveaxis(shares, 2, 0).copy()
    for column in by_column:  # one at a time, which needs no further copy of the table
        column[:] = 1 - column.sum(axis=0) - column
    head_starts = head_starts.take(rows, axis=1)
    return MarginTable(shares, columns, head_starts, weights, by_column, thinning=thinning)
