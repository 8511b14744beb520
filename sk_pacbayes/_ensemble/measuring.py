"""Running the voters on the certifying rows, and summing their losses.

The rows are taken in chunks, so that the table of all votes is never held whole.
"""

from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sk_pacbayes._base.split_data import CertifyingRows
from sk_pacbayes._ensemble.tallies import VoteSource, hard_tally, snap_ties
from sk_pacbayes._ensemble.weights.losses import LossSums
from sk_pacbayes._utils.checks import Floats, Ints
from sk_pacbayes._utils.labels import Labels, positions
from sk_pacbayes._utils.parallel import Workers
from sk_pacbayes._utils.rows import as_span, chunks, row_weights, take

_LEAST_PROBABILITY = np.finfo(float).eps  # its log loss is 36


@dataclass(frozen=True)
class Sample:
    """Certifying rows. Every array but ``X`` has one entry for each of ``rows``.

    Attributes
    ----------
    rows : their increasing positions in ``X``
    truth : the position of each one's class
    groups : each one's group, as a number
    row_weights : with groups, one over the size of each row's group
    unseen : out of bag, whether each voter's sample left out each row, as (n_voters, n_rows)
    """

    X: Any
    rows: Ints
    truth: Ints
    groups: Ints | None = None
    row_weights: Floats | None = None
    unseen: NDArray[np.bool_] | None = None

    @classmethod
    def of(cls, rows: CertifyingRows, classes: Labels) -> "Sample":
        weights = None if rows.groups is None else row_weights(rows.groups)
        return cls(rows.X, rows.positions, positions(rows.y, classes), rows.groups, weights)

    def part(self, chosen: Ints | slice) -> "Sample":
        return Sample(
            self.X,
            self.rows[chosen],
            self.truth[chosen],
            None if self.groups is None else self.groups[chosen],
            None if self.row_weights is None else self.row_weights[chosen],
            None if self.unseen is None else self.unseen[:, chosen],
        )

    def chunk(self, chosen: slice) -> "Sample":
        """A part whose ``X`` holds its own rows and no others."""
        part = self.part(chosen)
        return replace(part, X=take(self.X, as_span(part.rows)), rows=np.arange(part.rows.size))


@dataclass(frozen=True)
class MeasureRequest:
    """What to measure, beside each voter's loss.

    With ``weights``, the weighted vote's predictions. With ``pairs``, the joint loss of each pair
    of voters. With ``log_loss``, each voter's log loss.

    A tie goes to the first class or, with ``ties_err``, against the true one. For ``exact_ties``
    see ``snap_ties``.
    """

    source: VoteSource
    soft: bool
    weights: Floats | None = None
    pairs: bool = False
    log_loss: bool = False
    exact_ties: bool = False
    ties_err: bool = False


def _soft_losses(request: MeasureRequest, chunk: Sample) -> tuple[Floats, Floats]:
    """Each voter's loss on each row, and with weights the vote's tally, in one pass."""
    loss = np.empty((len(request.source), chunk.rows.size))
    tally = np.zeros((chunk.rows.size, request.source.classes.size))
    for i, table in enumerate(request.source.probabilities(chunk.X)):
        loss[i] = np.maximum(1 - table[chunk.rows, chunk.truth], 0)
        if request.weights is not None:
            counted = table if chunk.unseen is None else table * chunk.unseen[i, :, None]
            tally += request.weights[i] * counted
    return loss, tally


def _sum_over_rows(table: NDArray[Any], weights: Floats | None) -> NDArray[Any]:
    return table.sum(axis=1) if weights is None else np.einsum("ij,j->i", table, weights)


def _sums_by_class(table: NDArray[Any], chunk: Sample, n_classes: int) -> Floats:
    """From (n_voters, n_rows) to each voter's sum over the rows of each true class."""
    sums = np.zeros((n_classes, table.shape[0]))
    for label in np.unique(chunk.truth):
        rows = np.flatnonzero(chunk.truth == label)
        columns = table.take(rows, axis=1) if table.flags.c_contiguous else table[:, rows]
        weights = None if chunk.row_weights is None else chunk.row_weights[rows]
        sums[label] = _sum_over_rows(columns, weights)
    return sums


def _pair_sums(loss: NDArray[Any], chunk: Sample) -> dict[str, NDArray[Any]]:
    """The fields of ``LossSums`` that have an entry for each pair of voters."""
    if chunk.row_weights is not None:
        loss = loss * np.sqrt(chunk.row_weights)
    # Counts are exact in float32, since a chunk has far fewer than 2²⁴ rows.
    kind: Any = np.float32 if loss.dtype == bool else np.float64
    if chunk.unseen is None:
        loss = loss.astype(kind, copy=False)
        return {"joint": loss @ loss.T}
    erring = np.flatnonzero(loss.any(axis=0))
    loss = loss.take(erring, axis=1).astype(kind)
    unseen = chunk.unseen.astype(kind)
    lone = loss @ unseen.take(erring, axis=1).T
    return {"joint": loss @ loss.T, "lone": lone, "shared": unseen @ unseen.T}


def _vote_predictions(
    request: MeasureRequest,
    weights: Floats,
    wrong_weight: Floats,
    chunk: Sample,
    votes: Any,
    tally: Any,
) -> Ints:
    """The vote's class on each row, from a soft vote's ``tally`` or a hard vote's ``votes``.

    Out of bag a row may have no voter. It gets ``n_classes``, which counts as an error.
    """
    n_classes = request.source.classes.size
    total_weight = np.ones(wrong_weight.size)
    if chunk.unseen is not None:
        total_weight = np.einsum("i,ij->j", weights, chunk.unseen)
    winners = chunk.truth.copy()
    close = chunk.rows
    if tally is None:
        # The true class wins wherever it has a clear majority, so only the rest need counting.
        close = np.flatnonzero(wrong_weight >= total_weight * (0.5 - 1e-9))
        votes = votes[:, close]
        if chunk.unseen is not None:
            votes[~chunk.unseen[:, close]] = n_classes
        tally = hard_tally(votes, weights, n_classes)
    tally = snap_ties(tally, request.exact_ties)
    if request.ties_err:  # take the least possible amount from the true class
        own = np.arange(close.size), chunk.truth[close]
        tally[own] = np.nextafter(tally[own], -1)
    winners[close] = tally.argmax(axis=1)
    return np.where(total_weight > 0, winners, n_classes).astype(np.min_scalar_type(n_classes))


def _round_for_exact_sums(values: NDArray[Any], most: int) -> Floats:
    """Round to the precision of the largest possible total, which makes every later sum exact.

    The totals are then the same however the chunks are shared among workers.
    """
    top = 2.0 ** most.bit_length()
    return (values.astype(float) + top) - top


def _measure_chunk(n_rows: int, request: MeasureRequest, chunk: Sample) -> LossSums:
    """The sums over one chunk of a sample that has ``n_rows`` rows in all."""
    n_classes = request.source.classes.size
    votes = None
    tally = None
    loss: NDArray[Any]
    if request.soft:
        loss, tally = _soft_losses(request, chunk)
    else:
        votes = request.source.votes(chunk.X)
        loss = votes != chunk.truth
    if chunk.unseen is None:
        sizes = np.bincount(chunk.truth, chunk.row_weights, n_classes)
        counted = sizes[:, None] * np.ones(len(loss))
    else:
        loss *= chunk.unseen
        counted = _sums_by_class(chunk.unseen, chunk, n_classes)
    sums = {"loss": _sums_by_class(loss, chunk, n_classes), "counted": counted}
    if request.pairs:
        sums |= _pair_sums(loss, chunk)
    predicted: tuple[Ints, ...] = ()
    if request.weights is not None:
        wrong_weight = np.einsum("i,ij->j", request.weights, loss)
        predicted = (
            _vote_predictions(request, request.weights, wrong_weight, chunk, votes, tally),
        )
        if chunk.unseen is None:
            squares = wrong_weight**2 * (1.0 if chunk.row_weights is None else chunk.row_weights)
            sums["squared"] = np.bincount(chunk.truth, squares, n_classes).astype(float)
    sums = {name: _round_for_exact_sums(each, n_rows) for name, each in sums.items()}
    if request.log_loss:
        chances = [
            table[chunk.rows, chunk.truth] for table in request.source.probabilities(chunk.X)
        ]
        log_losses = -np.log(np.maximum(chances, _LEAST_PROBABILITY))
        log_losses *= 1 if chunk.unseen is None else chunk.unseen
        # No row's log loss reaches 37.
        sums["log_loss"] = _round_for_exact_sums(
            _sum_over_rows(log_losses, chunk.row_weights), 37 * n_rows
        )
    return LossSums(**sums, predicted=predicted)


def measure(request: MeasureRequest, sample: Sample, workers: Workers) -> LossSums:
    n_rows = sample.rows.size
    parts = chunks(sample.X, n_rows, max(len(request.source), request.source.classes.size))
    with workers.stage("Evaluating voters", n_rows, "rows") as progress:
        sums = workers.map(
            partial(_measure_chunk, n_rows),
            request,
            parts,
            load=sample.chunk,
            combine=add,
            done=lambda part: progress.advance(part.stop - part.start),
        )
        return reduce(add, sums)
