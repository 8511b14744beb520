"""Predictions of fitted voters on new rows.

Each function handles one chunk of rows, and ``in_chunks`` runs it on a whole table.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sk_pacbayes._ensemble.tallies import hard_tally, snap_ties, soft_tally
from sk_pacbayes._ensemble.voters.fitted import Voters
from sk_pacbayes._utils.checks import Floats, Ints
from sk_pacbayes._utils.parallel import Workers
from sk_pacbayes._utils.rows import take

# To save time, a vote asks its voters in three rounds, and drops the rows that are decided
# after each. The first two rounds end at these shares of the weight.
_ROUNDS = (0.56, 0.72)
_FEWEST_FOR_ROUNDS = 512


class Weighted(NamedTuple):
    """Voters with their weights, and the rules by which their votes are added up."""

    voters: Voters
    weights: Floats
    soft: bool = False
    exact_ties: bool = False


def in_chunks(
    function: Callable[[Any, Any], NDArray[Any]],
    weighted: Weighted,
    X: Any,
    workers: Workers,
    uniform: Floats | None = None,
) -> NDArray[Any]:
    """Call ``function`` on each chunk of ``X``, or on pairs of chunks of ``X`` and ``uniform``."""
    width = max(len(weighted.voters), weighted.voters.classes.size)
    return workers.in_chunks(function, weighted, X, width, uniform)


def tallies(weighted: Weighted, X: Any) -> Floats:
    """The weight on each class."""
    voters, weights, soft, exact_ties = weighted
    if soft:
        tally = soft_tally(voters.probabilities(X), weights)
    else:
        tally = hard_tally(voters.votes(X), weights, voters.classes.size)
    return np.minimum(snap_ties(tally, exact_ties), 1)  # rounding may carry a sum past 1


def winners(weighted: Weighted, X: Any) -> Ints:
    """The argmax of the tally. A vote stops asking about a row once its result is sure."""
    voters, weights, soft, exact_ties = weighted
    if X.shape[0] < _FEWEST_FOR_ROUNDS:
        return np.asarray(tallies(weighted, X).argmax(axis=1))
    X, places = voters.prepare_and_sort(X)
    ends = np.unique([0, *np.searchsorted(np.cumsum(weights), _ROUNDS) + 1, len(voters)])
    predicted = np.empty(X.shape[0], np.intp)
    open_rows = np.arange(X.shape[0])
    tally = np.zeros((X.shape[0], voters.classes.size))
    for chosen in map(slice, ends, ends[1:]):
        if soft:
            for member, weight in zip(voters.members[chosen], weights[chosen], strict=True):
                tally += weight * member.probabilities(X, tally.shape[1])
        else:
            votes = voters.prepared_votes(X, chosen)
            tally = hard_tally(votes, weights[chosen], tally.shape[1], tally)
        predicted[open_rows] = leaders = snap_ties(tally, exact_ties).argmax(axis=1)
        # Another class can still win if it is within the remaining voters' weight of the leader.
        needed = tally[np.arange(len(tally)), leaders] - weights[chosen.stop :].sum() - 1e-9
        undecided = np.flatnonzero(np.count_nonzero(tally >= needed[:, None], axis=1) > 1)
        if not undecided.size:
            break
        X = take(X, undecided)
        tally = tally[undecided]
        open_rows = open_rows[undecided]
    return predicted if places is None else predicted[places]


def all_votes(weighted: Weighted, X: Any) -> Ints:
    return weighted.voters.votes(X).T


def draws(weighted: Weighted, chunk: tuple[Any, Floats]) -> Ints:
    """The Gibbs prediction for each row, given two uniform random numbers for it.

    The first number picks the voter. For a soft voter, the second picks one of its labels.
    """
    voters, weights, soft, _ = weighted
    X, uniform = chunk
    X = voters.prepare(X)
    edges = np.cumsum(weights)
    drawn = np.searchsorted(edges[:-1], uniform[:, 0] * edges[-1], side="right")
    # Each voter is called once, on all the rows that drew it.
    order = np.argsort(drawn, kind="stable")
    chosen, starts = np.unique(drawn[order], return_index=True)
    predicted = np.empty(drawn.size, np.intp)
    for i, rows in zip(chosen, np.split(order, starts[1:]), strict=True):
        member = voters.members[i]
        if soft:
            steps = member.probabilities(take(X, rows), voters.classes.size).cumsum(axis=1)
            predicted[rows] = np.sum(steps[:, :-1] <= uniform[rows, 1:] * steps[:, -1:], axis=1)
        else:
            predicted[rows] = member.vote(take(X, rows))
    return predicted
