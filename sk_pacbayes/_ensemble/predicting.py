"""Predictions of fitted voters on new rows. Voters of weight 0 are not run."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sk_pacbayes._ensemble.tallies import hard_tally, soft_tally, with_ties_level
from sk_pacbayes._ensemble.voters.fitted import Voters
from sk_pacbayes._utils.checks import Floats, Ints
from sk_pacbayes._utils.parallel import Workers
from sk_pacbayes._utils.rows import chunks, take

# The shares of the weight after which a hard vote looks at which rows are settled.
_ROUNDS = (0.56, 0.72)
_FEWEST_FOR_ROUNDS = 512


class Weighted(NamedTuple):
    voters: Voters
    weights: Floats
    soft: bool = False
    exact_ties: bool = False

    def finished(self, tally: Floats) -> Floats:
        return with_ties_level(tally, self.exact_ties)

    def without_idle_voters(self) -> "Weighted":
        held = np.flatnonzero(self.weights)
        return self._replace(voters=self.voters.only(held), weights=self.weights[held])


def _in_chunks(
    function: Callable[[Any, Any], NDArray[Any]],
    weighted: Weighted,
    X: Any,
    workers: Workers,
    *by_row: NDArray[Any],
) -> NDArray[Any]:
    voters = weighted.voters
    n_rows = X.shape[0]
    parts = chunks(X, n_rows, max(len(voters), voters.classes.size))

    def load(part: slice) -> tuple[Any, ...]:
        return (X if len(parts) == 1 else take(X, part), *(values[part] for values in by_row))

    results = workers.map(function, weighted, parts, load=load)
    first = next(results)
    whole = np.empty((n_rows, *first.shape[1:]), first.dtype)
    whole[parts[0]] = first
    for part, result in zip(parts[1:], results, strict=True):
        whole[part] = result
    return whole


def _tally(weighted: Weighted, chunk: tuple[Any]) -> Floats:
    voters, weights, soft, _ = weighted
    if soft:
        return weighted.finished(soft_tally(voters.probabilities(chunk[0]), weights))
    return weighted.finished(hard_tally(voters.votes(chunk[0]), weights, voters.classes.size))


def _winner(weighted: Weighted, chunk: tuple[Any]) -> Ints:
    """The argmax of the tally. A hard vote stops asking about a row once its result is sure."""
    voters, weights, soft, _ = weighted
    if soft or chunk[0].shape[0] < _FEWEST_FOR_ROUNDS:
        return np.asarray(_tally(weighted, chunk).argmax(axis=1))
    X, places = voters.arranged(chunk[0])
    ends = np.unique([0, *np.searchsorted(np.cumsum(weights), _ROUNDS) + 1, len(voters)])
    predicted = np.empty(X.shape[0], np.intp)
    open_rows = np.arange(X.shape[0])
    tally = np.zeros((X.shape[0], voters.classes.size))
    for chosen in map(slice, ends, ends[1:]):
        tally = hard_tally(voters.prepared_votes(X, chosen), weights[chosen], tally.shape[1], tally)
        predicted[open_rows] = leaders = weighted.finished(tally).argmax(axis=1)
        reach = tally[np.arange(len(tally)), leaders] - weights[chosen.stop :].sum() - 1e-9
        unsure = np.flatnonzero(np.count_nonzero(tally >= reach[:, None], axis=1) > 1)
        if not unsure.size:
            break
        X = take(X, unsure)
        tally = tally[unsure]
        open_rows = open_rows[unsure]
    return predicted if places is None else predicted[places]


def _votes(weighted: Weighted, chunk: tuple[Any]) -> Ints:
    return weighted.voters.votes(chunk[0]).T


def _drawn(weighted: Weighted, chunk: tuple[Any, Floats]) -> Ints:
    """Each row's first uniform number picks its voter, and the second a soft voter's label."""
    voters, weights, soft, _ = weighted
    X, uniform = chunk
    X = voters.prepare(X)
    edges = np.cumsum(weights)
    drawn = np.searchsorted(edges[:-1], uniform[:, 0] * edges[-1], side="right")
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


def tallies(weighted: Weighted, X: Any, workers: Workers) -> Floats:
    """The weight on each class. Rounding may carry a sum past 1, and only the winner's."""
    tally = _in_chunks(_tally, weighted, X, workers)
    return np.minimum(tally, 1, out=tally)


def winners(weighted: Weighted, X: Any, workers: Workers) -> Ints:
    return _in_chunks(_winner, weighted, X, workers)


def all_votes(voters: Voters, X: Any, workers: Workers) -> Ints:
    return _in_chunks(_votes, Weighted(voters, voters.weights), X, workers)


def draws(weighted: Weighted, X: Any, generator: np.random.Generator, workers: Workers) -> Ints:
    return _in_chunks(_drawn, weighted, X, workers, generator.random((X.shape[0], 2)))
