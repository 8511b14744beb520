"""The search for a counted vote with a low bound.

In a counted vote each voter has a whole number of ballots. Its bound grows with its errors and with
its KL from the prior, which each further ballot raises. The bound holds for all counted votes at
once, so any search is valid, and this one is a heuristic in three parts:

1. Grow a vote one ballot at a time, by a logistic loss.
2. Along the way, move single ballots to other voters while that lowers the bound.
3. Restart from the best vote many times: remove a few ballots at random, grow it back, swap again.

The search works on margins. A row's margin over a rival class is the number of ballots for its true
class minus those for the rival. The vote errs on the row if any of its margins is negative.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from sk_pacbayes._ensemble.weights.descent import OnStep
from sk_pacbayes._ensemble.weights.margin_table import MarginTable
from sk_pacbayes._utils.checks import Floats, Ints
from sk_pacbayes.bounds._binomial import chernoff
from sk_pacbayes.bounds._counted import binomial_with_kl, vote_kl

# The logistic losses to grow by. A gentle slope suits noisy labels, and a steep one clean labels.
_SLOPES = (0.5, 1.0, 2.0)
_LONGEST_VOTE = 255
# The search ends after this many restarts, or after this many in a row that gain nothing.
_MOST_RESTARTS = 200
_PATIENCE = 60
# To leave a local minimum, the search moves on to a vote whose bound is about this much worse.
_TOLERANCE = 0.01
# A swap considers removing only this many ballots, the least useful ones.
_MOST_REMOVALS = 16
# For a soft vote a ballot's effect is an estimate, so this many of the best are computed exactly.
_SHORTLIST = 8

Loss = Callable[[Floats], Floats]
"""A row's loss, from its smallest margin."""


def _zero_one(margin: Floats) -> Floats:
    return (margin < 0).astype(float)


def _logistic(slope: float, margin: Floats) -> Floats:
    # The limits keep the exponential from overflow, and from subnormal floats, which are slow.
    return np.log1p(np.exp(np.clip(-slope * margin, -50, 500)))


def _total_loss(table: MarginTable, loss: Loss, margins: Floats) -> Floats:
    return np.einsum("...j,j->...", loss(margins.min(axis=-2)), table.weights)


def _loss_after_next_ballot(table: MarginTable, loss: Loss, margins: Floats) -> Floats:
    """For each of several votes and each voter, the total loss if that voter got one more ballot.

    For a soft voter it is an estimate: the mean loss if its whole ballot went to a drawn class.
    """
    nearest = margins.min(axis=1, keepdims=True)
    if_right = loss(nearest + 1)
    if_wrong = loss(np.minimum(nearest, margins - 1))
    increase = ((if_wrong - if_right) * table.weights).reshape(len(margins), -1)
    # Sums of whole numbers below 2²⁴ are exact in float32, so a hard vote's ballots do not depend
    # on how BLAS shares out the product.
    unit = np.maximum(increase.sum(axis=1, keepdims=True), 1e-30) / 2**23
    shares = table.shares.reshape(-1, table.shares.shape[2])
    increases = unit * (np.rint(increase / unit).astype(np.float32) @ shares)
    return increases[:, table.columns] + np.einsum("ikj,j->ik", if_right, table.weights)


class _Vote(NamedTuple):
    """Each voter's number of ballots, and the margins, of shape (n_rivals, n_rows)."""

    ballots: Ints
    margins: Floats


class _ScoredVote(NamedTuple):
    """A vote with its bound.

    ``kl_per_error`` is the KL that raises the bound as much as one more error does. Dividing a KL
    by it lets the search compare a ballot's cost with the errors that it saves.
    """

    vote: _Vote
    bound: float
    kl_per_error: float


_BY_BOUND = attrgetter("bound")


@dataclass(frozen=True)
class _VoteSearch:
    """``best_by_size`` maps a number of ballots to the best such vote: (bound, risk, ballots)."""

    table: MarginTable
    prior: Floats
    delta: float
    on_step: OnStep
    best_by_size: dict[int, tuple[float, float, Ints]] = field(default_factory=dict)

    @cached_property
    def n(self) -> int:
        return max(1, round(self.table.weights.sum()))

    @cached_property
    def _is_soft(self) -> bool:
        return any(np.any(gains != np.rint(gains)) for gains in self.table.by_column)

    @cached_property
    def _minus_log_prior(self) -> Floats:
        with np.errstate(divide="ignore"):
            return -np.log(self.prior)

    def _kl_of_next_ballot(self, ballots: Ints) -> Floats:
        """What one more ballot for each voter adds to the KL, less a term that all share."""
        return self._minus_log_prior + np.log1p(ballots)

    def _risk(self, margins: Floats) -> float:
        return min(1.0, float(_total_loss(self.table, _zero_one, margins)) / self.n)

    def _scored(self, vote: _Vote) -> _ScoredVote:
        risk = self._risk(vote.margins)
        bound = chernoff(risk, self.n, self.delta, vote_kl(vote.ballots, self.prior))
        # The slope of n·kl(risk‖bound) in the number of errors, kept finite at both ends.
        rates = (np.array([risk, bound]) * self.n + 1) / (self.n + 2)
        log_odds = np.log(rates / (1 - rates))
        return _ScoredVote(vote, bound, max(1e-6, log_odds[1] - log_odds[0]))

    def _with_ballots(self, vote: _Vote, voter: int, change: int) -> _Vote:
        ballots = vote.ballots.copy()
        ballots[voter] += change
        return _Vote(ballots, vote.margins + change * self.table.gains([voter])[0])

    def _best_next_ballot(
        self, table: MarginTable, loss: Loss, margins: Floats, penalties: Floats
    ) -> tuple[int, int, float]:
        """The best way to add one ballot to one of several votes: (vote, voter, total cost).

        The cost is the loss plus the penalty for the KL. ``penalties`` has shape (n_votes,
        n_voters).
        """
        costs = _loss_after_next_ballot(table, loss, margins) + penalties
        shortlist = np.array([costs.argmin()])
        if self._is_soft:
            shortlist = np.argsort(costs, axis=None, kind="stable")[:_SHORTLIST]
        votes, voters = np.unravel_index(shortlist, costs.shape)
        exact = (
            _total_loss(table, loss, margins[votes] + table.gains(voters))
            + penalties[votes, voters]
        )
        best = exact.argmin()
        return int(votes[best]), int(voters[best]), float(exact[best])

    def _add_ballot(self, vote: _Vote, slope: float, kl_per_error: float) -> _Vote:
        penalties = self._kl_of_next_ballot(vote.ballots)[None] / kl_per_error
        _, voter, _ = self._best_next_ballot(
            self.table, partial(_logistic, slope), vote.margins[None], penalties
        )
        return self._with_ballots(vote, voter, 1)

    def _best_swap(self, vote: _Vote, kl_per_error: float) -> _Vote | None:
        """The vote with one ballot moved to another voter, or None if no move seems to help."""
        # A swap changes a margin by 2 at most, so it leaves the result on the other rows as it is.
        rows = np.flatnonzero(np.abs(vote.margins.min(axis=0)) < 2)
        close = self.table.part(rows)
        margins = vote.margins.take(rows, axis=1)
        in_vote = np.flatnonzero(vote.ballots)
        without = margins - close.gains(in_vote)
        savings = (self._minus_log_prior[in_vote] + np.log(vote.ballots[in_vote])) / kl_per_error
        least_useful = np.argsort(_total_loss(close, _zero_one, without) - savings, kind="stable")[
            :_MOST_REMOVALS
        ]
        penalties = (
            self._kl_of_next_ballot(vote.ballots) / kl_per_error - savings[least_useful, None]
        )
        penalties[np.arange(least_useful.size), in_vote[least_useful]] = (
            math.inf
        )  # for its own ballot again
        taken, given, cost = self._best_next_ballot(
            close, _zero_one, without[least_useful], penalties
        )
        if cost > _total_loss(close, _zero_one, margins) - 1e-6:
            return None
        return self._with_ballots(
            self._with_ballots(vote, in_vote[least_useful[taken]], -1), given, 1
        )

    def _improve_by_swaps(self, vote: _Vote) -> _ScoredVote:
        """Swap until the bound stops falling, and record the result in ``best_by_size``."""
        self.on_step()
        best = self._scored(vote)
        while (swapped := self._best_swap(best.vote, best.kl_per_error)) is not None:
            candidate = self._scored(swapped)
            if candidate.bound >= best.bound:
                break
            best = candidate
        ballots = best.vote.ballots // np.gcd.reduce(best.vote.ballots)  # same weights, less KL
        size = int(ballots.sum())
        if size not in self.best_by_size or best.bound < self.best_by_size[size][0]:
            self.best_by_size[size] = (best.bound, self._risk(best.vote.margins), ballots)
        return best

    def grow(self, slope: float) -> _ScoredVote:
        """Add ballots until the vote is well past its best size, and return the best one seen."""
        vote = _Vote(np.zeros(self.prior.size, int), self.table.tie_breaks)
        vote = self._add_ballot(vote, slope, kl_per_error=1.0)
        best = self._improve_by_swaps(vote)
        while vote.ballots.sum() < min(_LONGEST_VOTE, 1.5 * best.vote.ballots.sum() + 10):
            risk = self._risk(vote.margins)
            vote = self._add_ballot(vote, slope, best.kl_per_error)
            if self._risk(vote.margins) < risk:  # swaps are too slow to try on every vote
                best = min(best, self._improve_by_swaps(vote), key=_BY_BOUND)
        return best

    def _perturb(self, start: _ScoredVote, rng: np.random.Generator) -> _Vote:
        """Remove two to four random ballots, and add about as many again."""
        vote = start.vote
        owners = np.repeat(np.arange(self.prior.size), vote.ballots)
        removed = rng.permutation(owners)[: rng.integers(2, 5)]
        for voter in removed:
            vote = self._with_ballots(vote, voter, -1)
        slope = rng.choice(_SLOPES)
        for _ in range(max(1, removed.size + int(rng.integers(-2, 3)))):
            vote = self._add_ballot(vote, slope, start.kl_per_error)
        return vote

    def restart_from(self, current: _ScoredVote) -> None:
        # The vote with the prior's own weights is always a candidate, so only beating it is a gain.
        weights = np.bincount(self.table.columns, self.prior)
        margins = np.einsum("i,ijk->jk", weights, self.table.by_column) + self.table.tie_breaks
        prior_bound = chernoff(self._risk(margins), self.n, self.delta, vote_kl(None, self.prior))
        to_beat = min(current.bound, prior_bound)
        last_gain = 0
        rng = np.random.default_rng(0)  # the proof does not rest on these draws, so one seed serves
        for step in range(_MOST_RESTARTS):
            candidate = self._improve_by_swaps(self._perturb(current, rng))
            if candidate.bound < current.bound * (1 + _TOLERANCE * rng.exponential()):
                current = candidate
            if candidate.bound < to_beat:
                to_beat = candidate.bound
                last_gain = step
            if step - last_gain >= _PATIENCE:
                break


def search_ballots(table: MarginTable, prior: Floats, delta: float, on_step: OnStep) -> list[Ints]:
    """The ballots of up to three votes that are worth measuring on all certifying rows."""
    search = _VoteSearch(table, prior, delta, on_step)
    search.restart_from(min(map(search.grow, _SLOPES), key=_BY_BOUND))

    def exact_bound(n: int, size: int) -> float:
        _, risk, ballots = search.best_by_size[size]
        return binomial_with_kl(round(risk * n), n, delta, vote_kl(ballots, prior))

    # The table may be a subsample. The full set of rows can afford a larger vote, but a larger vote
    # has also fitted more of the subsample's noise. So take the best size for the subsample's
    # number of rows, for the full number, and for one in between.
    row_counts = {round(search.n * table.subsample_factor**power) for power in (0, 0.5, 1)}
    sizes = {min(search.best_by_size, key=partial(exact_bound, n)) for n in row_counts}
    return [search.best_by_size[size][2] for size in sorted(sizes)]
