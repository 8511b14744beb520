"""The search for a counted vote with a low bound.

The bound holds for all counted votes at once, so any search is valid. This one grows votes a ballot
at a time by a smooth loss, and swaps ballots while that lowers the bound itself. Then it shakes the
best vote: it takes out a few ballots, grows it back and swaps again.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from sk_pacbayes._ensemble.weights.descent import Tick
from sk_pacbayes._ensemble.weights.margin_table import MarginTable
from sk_pacbayes._utils.checks import Floats, Ints
from sk_pacbayes.bounds._binomial import chernoff
from sk_pacbayes.bounds._counted import binomial_with_kl, vote_kl

# Of the logistic loss. A gentle one suits noisy labels, and a steep one a vote that seldom errs.
_SLOPES = (0.5, 1.0, 2.0)
_LONGEST_VOTE = 255
# Shaking ends after this many rounds, or after this many in a row that gain nothing.
_MOST_SHAKES = 200
_PATIENCE = 60
# A shaken vote is kept though its bound is about this much worse, so as to leave a local minimum.
_TOLERANCE = 0.01
# A swap tries to take out each of this many ballots, the least useful first.
_MOST_TAKEN = 16
# Of a soft vote's moves, this many that look best are worked out exactly.
_SHORTLIST = 8

Loss = Callable[[Floats], Floats]
"""A row's loss, from the true class's lead over its nearest rival."""


def _error(lead: Floats) -> Floats:
    return (lead < 0).astype(float)


def _logistic(slope: float, lead: Floats) -> Floats:
    # The limits keep the exponential from overflow, and from subnormal floats, which are slow.
    return np.log1p(np.exp(np.clip(-slope * lead, -50, 500)))


def _total(table: MarginTable, loss: Loss, leads: Floats) -> Floats:
    return np.einsum("...j,j->...", loss(leads.min(axis=-2)), table.weights)


def _totals_with_one_more(table: MarginTable, loss: Loss, leads: Floats) -> Floats:
    """For each of several votes and each voter, the total loss if that voter got one more ballot.

    For a soft voter it is an estimate: the mean loss if its whole ballot went to a drawn class.
    """
    nearest = leads.min(axis=1, keepdims=True)
    if_right = loss(nearest + 1)
    if_wrong = loss(np.minimum(nearest, leads - 1))
    harm = ((if_wrong - if_right) * table.weights).reshape(len(leads), -1)
    # Sums of whole numbers below 2²⁴ are exact in float32, so a hard vote's ballots do not depend
    # on how BLAS shares out the product.
    unit = np.maximum(harm.sum(axis=1, keepdims=True), 1e-30) / 2**23
    shares = table.shares.reshape(-1, table.shares.shape[2])
    harms = unit * (np.rint(harm / unit).astype(np.float32) @ shares)
    return harms[:, table.columns] + np.einsum("ikj,j->ik", if_right, table.weights)


class _Vote(NamedTuple):
    """``leads`` has the true class's lead in ballots, by rival and row."""

    ballots: Ints
    leads: Floats


class _Judged(NamedTuple):
    """``error_cost`` is the price that raises the bound as much as one more error does."""

    vote: _Vote
    bound: float
    error_cost: float


_BOUND = attrgetter("bound")


@dataclass(frozen=True)
class _Search:
    """``records`` has the bound, the risk and the ballots of the best vote of each size so far."""

    table: MarginTable
    prior: Floats
    delta: float
    tick: Tick
    records: dict[int, tuple[float, float, Ints]] = field(default_factory=dict)

    @cached_property
    def n(self) -> int:
        return max(1, round(self.table.weights.sum()))

    @cached_property
    def _is_soft(self) -> bool:
        return any(np.any(gains != np.rint(gains)) for gains in self.table.by_column)

    @cached_property
    def _first_prices(self) -> Floats:
        with np.errstate(divide="ignore"):
            return -np.log(self.prior)

    def _prices(self, ballots: Ints) -> Floats:
        """What one more ballot for each voter adds to the price, but for a term that all share."""
        return self._first_prices + np.log1p(ballots)

    def _risk(self, leads: Floats) -> float:
        return min(1.0, float(_total(self.table, _error, leads)) / self.n)

    def prior_bound(self) -> float:
        weights = np.bincount(self.table.columns, self.prior)
        leads = np.einsum("i,ijk->jk", weights, self.table.by_column) + self.table.head_starts
        return chernoff(self._risk(leads), self.n, self.delta, vote_kl(None, self.prior))

    def judged(self, vote: _Vote) -> _Judged:
        risk = self._risk(vote.leads)
        bound = chernoff(risk, self.n, self.delta, vote_kl(vote.ballots, self.prior))
        # The slope of n·kl(risk‖bound) in the number of errors, kept finite at both ends.
        rates = (np.array([risk, bound]) * self.n + 1) / (self.n + 2)
        log_odds = np.log(rates / (1 - rates))
        return _Judged(vote, bound, max(1e-6, log_odds[1] - log_odds[0]))

    def _moved(self, vote: _Vote, voter: int, change: int) -> _Vote:
        ballots = vote.ballots.copy()
        ballots[voter] += change
        return _Vote(ballots, vote.leads + change * self.table.gains([voter])[0])

    def _cheapest(
        self, table: MarginTable, loss: Loss, leads: Floats, prices: Floats
    ) -> tuple[int, int, float]:
        """Of several votes, the one to give a ballot to, its voter, and the cost of the result.

        ``prices`` is by vote and voter, in the units of the loss.
        """
        costs = _totals_with_one_more(table, loss, leads) + prices
        shortlist = np.array([costs.argmin()])
        if self._is_soft:
            shortlist = np.argsort(costs, axis=None, kind="stable")[:_SHORTLIST]
        votes, voters = np.unravel_index(shortlist, costs.shape)
        exact = _total(table, loss, leads[votes] + table.gains(voters)) + prices[votes, voters]
        best = exact.argmin()
        return int(votes[best]), int(voters[best]), float(exact[best])

    def _grown(self, vote: _Vote, slope: float, error_cost: float) -> _Vote:
        prices = self._prices(vote.ballots)[None] / error_cost
        _, voter, _ = self._cheapest(
            self.table, partial(_logistic, slope), vote.leads[None], prices
        )
        return self._moved(vote, voter, 1)

    def _best_swap(self, vote: _Vote, error_cost: float) -> _Vote | None:
        # A swap changes a lead by 2 at most, so it leaves the result on the other rows as it is.
        rows = np.flatnonzero(np.abs(vote.leads.min(axis=0)) < 2)
        close = self.table.part(rows)
        leads = vote.leads.take(rows, axis=1)
        held = np.flatnonzero(vote.ballots)
        without = leads - close.gains(held)
        refunds = (self._first_prices[held] + np.log(vote.ballots[held])) / error_cost
        idle = np.argsort(_total(close, _error, without) - refunds, kind="stable")[:_MOST_TAKEN]
        prices = self._prices(vote.ballots) / error_cost - refunds[idle, None]
        prices[np.arange(idle.size), held[idle]] = math.inf  # for its own ballot again
        taken, given, cost = self._cheapest(close, _error, without[idle], prices)
        if cost > _total(close, _error, leads) - 1e-6:
            return None
        return self._moved(self._moved(vote, held[idle[taken]], -1), given, 1)

    def _swapped(self, vote: _Vote) -> _Judged:
        self.tick()
        best = self.judged(vote)
        while (swapped := self._best_swap(best.vote, best.error_cost)) is not None:
            candidate = self.judged(swapped)
            if candidate.bound >= best.bound:
                break
            best = candidate
        ballots = best.vote.ballots // np.gcd.reduce(best.vote.ballots)  # the same vote, for less
        size = int(ballots.sum())
        if size not in self.records or best.bound < self.records[size][0]:
            self.records[size] = (best.bound, self._risk(best.vote.leads), ballots)
        return best

    def grow(self, slope: float) -> _Judged:
        """The best vote along one path of growth."""
        vote = _Vote(np.zeros(self.prior.size, int), self.table.head_starts)
        vote = self._grown(vote, slope, error_cost=1.0)
        best = self._swapped(vote)
        while vote.ballots.sum() < min(_LONGEST_VOTE, 1.5 * best.vote.ballots.sum() + 10):
            risk = self._risk(vote.leads)
            vote = self._grown(vote, slope, best.error_cost)
            if self._risk(vote.leads) < risk:  # swaps are too slow to try on every vote
                best = min(best, self._swapped(vote), key=_BOUND)
        return best

    def _shaken(self, start: _Judged, rng: np.random.Generator) -> _Judged:
        vote = start.vote
        cast = np.repeat(np.arange(self.prior.size), vote.ballots)
        taken = rng.permutation(cast)[: rng.integers(2, 5)]
        for voter in taken:
            vote = self._moved(vote, voter, -1)
        slope = rng.choice(_SLOPES)
        for _ in range(max(1, taken.size + int(rng.integers(-2, 3)))):
            vote = self._grown(vote, slope, start.error_cost)
        return self._swapped(vote)

    def shake(self, current: _Judged) -> None:
        rng = np.random.default_rng(0)  # the proof needs no chance here, so one seed serves
        to_beat = min(current.bound, self.prior_bound())
        last_gain = 0
        for step in range(_MOST_SHAKES):
            candidate = self._shaken(current, rng)
            if candidate.bound < current.bound * (1 + _TOLERANCE * rng.exponential()):
                current = candidate
            if candidate.bound < to_beat:
                to_beat = candidate.bound
                last_gain = step
            if step - last_gain >= _PATIENCE:
                break

    def best_size(self, n: int) -> int:
        """That of the record whose exact bound is least, if ``n`` rows would show its risk."""

        def bound(size: int) -> float:
            _, risk, ballots = self.records[size]
            return binomial_with_kl(round(risk * n), n, self.delta, vote_kl(ballots, self.prior))

        return min(self.records, key=bound)


def search_ballots(table: MarginTable, prior: Floats, delta: float, tick: Tick) -> list[Ints]:
    """The ballots of the few votes that are worth judging on all rows."""
    search = _Search(table, prior, delta, tick)
    search.shake(min(map(search.grow, _SLOPES), key=_BOUND))
    # All rows pay for more ballots than the table's part of them does, but a long vote has also
    # fitted more of that part's noise. So both ends are tried, and the middle.
    row_counts = {round(search.n * table.thinning**power) for power in (0, 0.5, 1)}
    sizes = sorted(set(map(search.best_size, row_counts)))
    return [search.records[size][2] for size in sizes]
