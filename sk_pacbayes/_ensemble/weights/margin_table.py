"""The certifying rows, in the form that the search for a counted vote reads.

A vote is right on a row if the true class gets more weight than each other class, its rivals. So
the table holds what each voter gives to each rival on each row.

To stay small, the table may leave out rows and merge weak rivals. That cannot harm the bound, which
holds for every counted vote and is computed afterwards, from the real vote on all rows. Rows are
merged, picked and sorted by a hash of their votes, so their order changes nothing.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sk_pacbayes._ensemble.measuring import MeasureRequest, Sample
from sk_pacbayes._ensemble.tallies import hard_tally, soft_tally
from sk_pacbayes._utils.checks import Floats, Ints
from sk_pacbayes._utils.fingerprints import Prints, fingerprints
from sk_pacbayes._utils.parallel import Workers
from sk_pacbayes._utils.rows import chunks

# A row's classes beyond its strongest rivals count as one rival.
_MOST_RIVALS = 9
# The table is held in two layouts, of at most 128 MiB each, unless that leaves too few rows.
_MOST_CELLS = 2**25
_FEWEST_ROWS = 512
# The limit on rows × rivals, which decides the search's time when there are few voters.
_MOST_PAIRS = 2**16
# More than the rounding of a sum of float32 probabilities, and far less than a ballot.
_TIE_BREAK = 1e-5


@dataclass(frozen=True)
class MarginTable:
    """How each voter's ballot moves the margin of the true class over each rival, on each row.

    Attributes
    ----------
    shares : (n_rivals, n_rows, n_columns), the share of a voter's ballot that goes to the rival
    columns : each voter's column. Voters that agree on all rows share one
    tie_breaks : (n_rivals, n_rows), the margin before any ballot: a little above 0 if the true
        class would win a tie, and else a little below
    weights : the number of independent rows, or groups, that each row stands for
    by_column : (n_columns, n_rivals, all rows), what one ballot adds to each margin. It follows
        from ``shares``, and is kept so that ``gains`` reads contiguous memory
    rows : after ``part``, the positions of the remaining rows in ``by_column``
    subsample_factor : the number of certifying rows, or groups, over the sum of ``weights``
    """

    shares: NDArray[np.float32]
    columns: Ints
    tie_breaks: Floats
    weights: Floats
    by_column: NDArray[np.float32]
    rows: Ints | None = None
    subsample_factor: float = 1.0

    def part(self, rows: Ints) -> "MarginTable":
        """Some rows of the whole table."""
        return replace(
            self,
            shares=self.shares.take(rows, axis=1),
            tie_breaks=self.tie_breaks.take(rows, axis=1),
            weights=self.weights[rows],
            rows=rows,
        )

    def gains(self, voters: Any) -> NDArray[np.float32]:
        """What one ballot adds to each margin, of shape (n_voters, n_rivals, n_rows)."""
        gains = self.by_column[self.columns[voters]]
        return gains if self.rows is None else gains.take(self.rows, axis=2)


def _voter_outputs(request: MeasureRequest, chunk: Sample) -> NDArray[Any]:
    """Classes, of shape (n_voters, n_rows), or for a soft vote each class's probability."""
    if request.soft:
        return np.array(list(request.source.probabilities(chunk.X)), np.float32)
    return request.source.votes(chunk.X)


def _row_hashes(outputs: NDArray[Any], truth: Ints) -> Prints:
    by_row = outputs.swapaxes(0, 1).reshape(truth.size, -1)
    # Without the 0.1, a row of zeros would have the hash 0, and ``_subsample`` would always keep
    # it.
    return fingerprints(by_row) ^ fingerprints(truth[:, None] + 0.1)


def _hashes_of_chunk(request: MeasureRequest, chunk: Sample) -> Prints:
    return _row_hashes(_voter_outputs(request, chunk), chunk.truth)


def _n_rivals(request: MeasureRequest) -> int:
    return min(request.source.classes.size - 1, _MOST_RIVALS)


def _table_of_chunk(
    prior: Floats, request: MeasureRequest, chunk: Sample
) -> tuple[NDArray[Any], ...]:
    """The shares, the tie breaks and the hashes of some rows."""
    outputs = _voter_outputs(request, chunk)
    if request.soft:
        tally = soft_tally(outputs, prior)
    else:
        tally = hard_tally(outputs, prior, request.source.classes.size)
    tally[chunk.rows, chunk.truth] = -1  # the true class is no rival
    rivals = np.argsort(-tally, axis=1, kind="stable")[:, : _n_rivals(request)].T

    def share_of(classes: Ints) -> NDArray[Any]:
        return outputs[:, chunk.rows, classes].T if request.soft else (outputs == classes).T

    shares = np.empty((*rivals.shape, prior.size), np.float32)
    for line, classes in zip(shares[:-1], rivals, strict=False):
        line[:] = share_of(classes)
    # The last rival takes all that is left, and so stands for the weaker classes too.
    shares[-1] = 1 - shares[:-1].sum(axis=0) - share_of(chunk.truth)
    wins_tie = (chunk.truth < rivals) & (not request.ties_err)
    return shares, np.where(wins_tie, _TIE_BREAK, -_TIE_BREAK), _row_hashes(outputs, chunk.truth)


def _merge_equal_rows(hashes: Prints, weights: Floats) -> tuple[Ints, Floats]:
    """One row of each kind, in the order of their hashes, and the weight of all rows like it."""
    order = np.lexsort((weights, hashes))  # a sum of floats depends on their order
    _, starts = np.unique(hashes[order], return_index=True)
    return order[starts], np.add.reduceat(weights[order], starts)


def _subsample(hashes: Prints, weights: Floats, most: int) -> tuple[Ints, Floats]:
    """The positions and new weights of ``most`` rows, by priority sampling.

    The method is Duffield, Lund and Thorup's, with each row's hash as its random number. A row with
    a large weight is sure to stay. The others are a fair sample, and stand for those left out.
    """
    priorities = weights / ((hashes + 1.0) / 2.0**64)
    order = np.argsort(-priorities, kind="stable")
    least = priorities[order[most]]
    # Scale the weights down to the size of the sample. If the search took it for the full number of
    # rows, ballots would seem cheap, and it would fit the sample's noise.
    return order[:most], np.maximum(weights[order[:most]], least) / max(least, 1)


def read_margin_table(
    request: MeasureRequest, prior: Floats, sample: Sample, workers: Workers
) -> MarginTable:
    """The table, for two classes or more. The prior says which rivals are the strongest."""
    n_rivals = _n_rivals(request)
    n_classes = request.source.classes.size
    most = max(_FEWEST_ROWS, min(_MOST_CELLS // prior.size, _MOST_PAIRS) // n_rivals)

    def in_chunks(function: Any, rows: Sample, width: int) -> list[Any]:
        width = max(n_classes, prior.size * (n_classes if request.soft else width))
        parts = chunks(rows.X, rows.rows.size, width)
        return list(workers.map(function, request, parts, load=rows.chunk))

    weights = np.ones(sample.rows.size) if sample.row_weights is None else sample.row_weights
    n_units = weights.sum()
    subsample_factor = 1.0
    if sample.rows.size > most:  # a first pass picks the rows by their hashes alone
        hashes = np.concatenate(in_chunks(_hashes_of_chunk, sample, 1))
        rows, weights = _merge_equal_rows(hashes, weights)
        if rows.size > most:
            kept, weights = _subsample(hashes[rows], weights, most)
            rows = rows[kept]
            subsample_factor = round(n_units) / weights.sum()
        weights = weights[np.argsort(rows)]
        sample = sample.part(np.sort(rows))
    chunk_shares, chunk_tie_breaks, chunk_hashes = zip(
        *in_chunks(partial(_table_of_chunk, prior), sample, n_rivals), strict=True
    )
    rows, weights = _merge_equal_rows(np.concatenate(chunk_hashes), weights)
    tie_breaks = np.hstack(chunk_tie_breaks).take(rows, axis=1)
    shares = np.concatenate(chunk_shares, axis=1)
    del chunk_shares  # so that the table is never held three times
    shares = shares.take(rows, axis=1)

    # Keep one column for voters that agree on all rows.
    by_voter = fingerprints(shares.reshape(-1, prior.size).T)
    _, voters, columns = np.unique(by_voter, return_index=True, return_inverse=True)
    shares = shares.take(voters, axis=2)
    # A ballot adds to the margin what it gives to the true class, minus what it gives to the rival.
    by_column = np.moveaxis(shares, 2, 0).copy()
    for column in by_column:  # one at a time, which needs no further copy of the table
        column[:] = 1 - column.sum(axis=0) - column
    return MarginTable(shares, columns, tie_breaks, weights, by_column, None, subsample_factor)
