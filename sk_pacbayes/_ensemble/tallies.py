"""Adding up votes. A tally holds the weight that each class gets, of shape (n_rows, n_classes)."""

from collections.abc import Iterable, Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from sk_pacbayes._utils.checks import Floats, Ints
from sk_pacbayes._utils.labels import Labels

# With fewer rows, a loop over the voters costs more than the counting.
_FEWEST_BY_VOTER = 256
# Tallies within this share of each other count as tied. It is more than the rounding error of a sum
# of thousands of weights, and less than the safety margin of any bound.
ROUNDING = 1e-13


class VoteSource(Protocol):
    """Fitted voters, or a record of their votes."""

    @property
    def classes(self) -> Labels: ...

    def __len__(self) -> int: ...

    def votes(self, X: Any) -> Ints:
        """The position of each voter's class for each row, of shape (n_voters, n_rows)."""

    def probabilities(self, X: Any) -> Iterator[Floats]:
        """Each voter's probabilities in turn."""


def hard_tally(
    votes: Ints, weights: Floats, n_classes: int, so_far: Floats | None = None
) -> Floats:
    """The weight on each class for each row. A vote for position ``n_classes`` is left out.

    Each row's weights are added one by one in the voters' order, on top of ``so_far``, so its tally
    is the same in any batch and in any number of rounds.
    """
    n_rows = votes.shape[1]
    tally = np.zeros((n_rows, n_classes + 1))
    if so_far is not None:
        tally[:, :n_classes] = so_far
    starts = np.arange(0, tally.size, n_classes + 1)
    if n_rows < _FEWEST_BY_VOTER:
        np.add.at(tally.ravel(), (votes + starts).ravel(), np.repeat(weights, n_rows))
    else:
        for by_voter, weight in zip(np.ascontiguousarray(votes), weights, strict=True):
            np.add.at(tally.ravel(), by_voter + starts, weight)
    return tally[:, :n_classes]


def soft_tally(probabilities: Iterable[Floats], weights: Floats) -> Floats:
    """The weighted sum of the voters' probabilities, added in the voters' order."""
    pairs = zip(weights, probabilities, strict=True)
    return np.asarray(sum(weight * table for weight, table in pairs))


def snap_ties(tally: Floats, exact_ties: bool) -> Floats:
    """With ``exact_ties``, raise each class that trails the leader only by rounding to its level.

    Weights that a user gave should tie where they do on paper: 0.1 + 0.3 + 0.1 ties with 0.2 + 0.3,
    and ``argmax`` then gives the first class. Fitted weights have no such exact values.
    """
    if not exact_ties:
        return tally
    most = tally.max(axis=1, keepdims=True)
    return np.where(tally >= most * (1 - ROUNDING), most, tally)


def unseen_rows(
    samples: Iterable[Ints], n_voters: int, rows: Ints, n_rows: int
) -> NDArray[np.bool_]:
    """For each voter, which of the increasing ``rows`` lie outside its own sample."""
    unseen = np.empty((n_voters, rows.size), bool)
    for by_voter, sample in zip(unseen, samples, strict=True):
        outside = np.ones(n_rows, bool)
        outside[sample] = False
        by_voter[:] = outside if rows.size == n_rows else outside[rows]
    return unseen
