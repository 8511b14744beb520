"""Weights and priors learned from votes on the training rows.

They never see a certifying row, so any way of finding them is valid and only accuracy matters.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sk_pacbayes._ensemble.weights.descent import Tick, descend, lam_range
from sk_pacbayes._ensemble.weights.settings import Choice, Settings, pruned
from sk_pacbayes._utils.checks import Floats, Ints
from sk_pacbayes.bounds._kl import divergence
from sk_pacbayes.posteriors import log_partition, tempered_posterior

_STEPS = 30
# The pull towards the prior. Members of one ensemble differ mostly by chance, so it is strong for
# them; different models differ for real.
_PULL_ALIKE = 3.0
_PULL_DIFFERENT = 0.1


@dataclass(frozen=True)
class TrainingVotes:
    """Votes on ``m`` rows, as a sparse matrix with a column for each voter.

    Line ``t·n_classes + k`` of ``vote_matrix`` holds the share that the voter gives to class
    ``k`` on row ``t``. A voter that does not count for a row has no entry there.
    """

    vote_matrix: Any
    truth: Ints
    n_classes: int
    alike: bool

    @property
    def m(self) -> int:
        return self.truth.size

    def tally(self, weights: Floats) -> Floats:
        return (self.vote_matrix @ weights).reshape(self.m, self.n_classes)

    def risks(self) -> Floats:
        right = np.zeros((self.m, self.n_classes))
        right[np.arange(self.m), self.truth] = 1
        cast = self.vote_matrix.T @ np.ones(right.size)
        wrong = np.maximum(cast - self.vote_matrix.T @ right.ravel(), 0)
        average = wrong.sum() / max(cast.sum(), 1)
        return np.divide(wrong, cast, out=np.full(cast.size, average), where=cast > 0)

    def error(self, weights: Floats) -> float:
        tally = self.tally(weights)
        voted = tally.any(axis=1)
        return float(np.sum(voted & (tally.argmax(axis=1) != self.truth)) / max(voted.sum(), 1))

    def c_bound(self, weights: Floats) -> tuple[float, Floats]:
        """The C-bound of the true multiclass margin, and its gradient in the weights."""
        tally = self.tally(weights)
        rows = np.arange(self.m)
        total = tally.sum(axis=1)
        voted = total > 1e-100
        total[~voted] = np.inf
        own = tally[rows, self.truth]
        tally[rows, self.truth] = -1
        rival = tally.argmax(axis=1)
        margin = (own - tally[rows, rival]) / total
        count = max(int(voted.sum()), 1)
        first = margin.sum() / count
        second = np.sum(margin * margin) / count
        if second == 0:
            return 1.0, np.zeros(weights.size)
        ratio = abs(first) / second
        by_margin = 2 * ratio * (first / second * margin - 1) / (count * total)
        by_tally = np.repeat(-by_margin * margin, self.n_classes).reshape(tally.shape)
        by_tally[rows, self.truth] += by_margin
        by_tally[rows, rival] -= by_margin
        return 1 - first * ratio, self.vote_matrix.T @ by_tally.ravel()

    def halves(self) -> list["TrainingVotes"]:
        lines = np.arange(self.m * self.n_classes).reshape(self.m, self.n_classes)
        return [
            replace(self, vote_matrix=self.vote_matrix[lines[i::2].ravel()], truth=self.truth[i::2])
            for i in (0, 1)
        ]


def _c_bound_weights(votes: TrainingVotes, prior: Floats, tick: Tick) -> Floats:
    pull = (_PULL_ALIKE if votes.alike else _PULL_DIFFERENT) / math.sqrt(votes.m)

    def objective(weights: Floats, kl: float) -> tuple[float, Floats, float]:
        value, gradient = votes.c_bound(weights)
        return value + pull * kl, gradient, pull

    return descend(objective, prior, prior, _STEPS, tick)


def _tempered_weights(votes: TrainingVotes, prior: Floats, lam: float | None) -> Choice:
    risks = votes.risks()
    lams = lam_range(votes.m) if lam is None else np.union1d(lam_range(votes.m), [lam])
    path = [tempered_posterior(risks, votes.m, lam=each, prior=prior) for each in lams.tolist()]
    curve = {
        "lam": lams,
        "risk": np.array([votes.error(weights) for weights in path]),
        "kl": np.array([divergence(weights, prior) for weights in path]),
        "bound": np.full(lams.size, np.nan),  # only the chosen weights meet the certifying rows
    }
    best = int(np.argmin(curve["risk"]) if lam is None else np.searchsorted(lams, lam))
    return Choice(path[best], float(lams[best]), curve=curve)


def training_weights(settings: Settings, votes: TrainingVotes, prior: Floats, tick: Tick) -> Choice:
    """The posterior that the settings ask for, from training votes alone."""
    if settings.posterior == "tempered":
        return pruned(_tempered_weights(votes, prior, settings.lam), settings)
    return pruned(Choice(_c_bound_weights(votes, prior, tick)), settings)


def prior_lam(votes: TrainingVotes, base: Floats, needs_variety: bool) -> float:
    """The λ at which a prior learned on each half of the rows best serves the other half.

    A prior for a vote is judged by the vote's C-bound, which rewards variety. Any other is judged
    by the best trade of risk against KL that a posterior could reach from it.
    """
    if votes.m < 2:
        return 0.0
    halves = votes.halves()
    risks = [half.risks() for half in halves]

    def score(lam: float) -> float:
        total = 0.0
        for own, other in ((0, 1), (1, 0)):
            prior = tempered_posterior(risks[own], halves[own].m, lam=lam, prior=base)
            m = halves[other].m
            if needs_variety:
                total += halves[other].c_bound(prior)[0]
            else:  # 8/√m is near the λ that a bound at 95% picks
                total -= log_partition(risks[other], m, lam=8 / math.sqrt(m), prior=prior)
        return total

    return min(np.geomspace(0.1 / votes.m, 1, 20).tolist(), key=score)
