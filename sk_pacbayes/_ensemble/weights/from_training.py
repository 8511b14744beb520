"""Weights and priors learned from votes on the training rows.

They never see a certifying row, so any way of finding them is valid and only accuracy matters.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sk_pacbayes._ensemble.weights.descent import OnStep, descend, lam_range
from sk_pacbayes._ensemble.weights.settings import FittedWeights, Settings, pruned
from sk_pacbayes._utils.checks import Floats, Ints
from sk_pacbayes.bounds._kl import divergence
from sk_pacbayes.posteriors import log_partition, tempered_posterior

_STEPS = 30
# A penalty on the KL keeps the weights near the prior. It is strong for the members of one
# ensemble, whose errors differ mostly by chance, and weak for different kinds of model.
_KL_PENALTY_ALIKE = 3.0
_KL_PENALTY_DIFFERENT = 0.1


@dataclass(frozen=True)
class TrainingVotes:
    """Out-of-bag or cross-validated votes on ``m`` training rows.

    They are held as a sparse matrix with a column for each voter.

    Line ``t·n_classes + k`` of ``vote_matrix`` holds the share that the voter gives to class
    ``k`` on row ``t``. A voter that was trained on a row has no entry there.
    ``alike`` says that the voters are members of one ensemble.
    """

    vote_matrix: Any
    truth: Ints
    n_classes: int
    alike: bool

    @property
    def m(self) -> int:
        return self.truth.size

    def tally(self, weights: Floats) -> Floats:
        """The weight that each class gets on each row."""
        return (self.vote_matrix @ weights).reshape(self.m, self.n_classes)

    def risks(self) -> Floats:
        """Each voter's mean loss. One that voted on no row gets the average of the others."""
        right = np.zeros((self.m, self.n_classes))
        right[np.arange(self.m), self.truth] = 1
        cast = self.vote_matrix.T @ np.ones(right.size)
        wrong = np.maximum(cast - self.vote_matrix.T @ right.ravel(), 0)
        average = wrong.sum() / max(cast.sum(), 1)
        return np.divide(wrong, cast, out=np.full(cast.size, average), where=cast > 0)

    def error(self, weights: Floats) -> float:
        """The weighted vote's error rate, on the rows that have any vote."""
        tally = self.tally(weights)
        voted = tally.any(axis=1)
        return float(np.sum(voted & (tally.argmax(axis=1) != self.truth)) / max(voted.sum(), 1))

    def c_bound(self, weights: Floats) -> tuple[float, Floats]:
        """The C-bound, ``1 − mean(margin)² / mean(margin²)``, and its gradient in the weights.

        A row's margin is the true class's share of the weight minus that of the best other class.
        """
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
        mean = margin.sum() / count
        mean_square = np.sum(margin * margin) / count
        if mean_square == 0:
            return 1.0, np.zeros(weights.size)
        ratio = abs(mean) / mean_square
        # The chain rule, from the margins back to the tally and on to the weights.
        by_margin = 2 * ratio * (mean / mean_square * margin - 1) / (count * total)
        by_tally = np.repeat(-by_margin * margin, self.n_classes).reshape(tally.shape)
        by_tally[rows, self.truth] += by_margin
        by_tally[rows, rival] -= by_margin
        return 1 - mean * ratio, self.vote_matrix.T @ by_tally.ravel()


def _tempered_weights(votes: TrainingVotes, prior: Floats, lam: float | None) -> FittedWeights:
    """The tempered posterior at ``lam``, or else at the λ whose vote errs least."""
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
    return FittedWeights(path[best], float(lams[best]), curve=curve)


def training_weights(
    settings: Settings, votes: TrainingVotes, prior: Floats, on_step: OnStep
) -> FittedWeights:
    """The weights that the settings ask for, from training votes alone."""
    if settings.posterior == "tempered":
        return pruned(_tempered_weights(votes, prior, settings.lam), settings)
    penalty = (_KL_PENALTY_ALIKE if votes.alike else _KL_PENALTY_DIFFERENT) / math.sqrt(votes.m)

    def penalised_c_bound(weights: Floats, kl: float) -> tuple[float, Floats, float]:
        value, gradient = votes.c_bound(weights)
        return value + penalty * kl, gradient, penalty

    return pruned(
        FittedWeights(descend(penalised_c_bound, prior, prior, _STEPS, on_step)), settings
    )


def prior_lam(votes: TrainingVotes, base: Floats, needs_variety: bool) -> float:
    """The λ at which a prior learned on each half of the rows best serves the other half.

    A prior for a vote is judged by the vote's C-bound, which rewards variety. Any other is judged
    by the best trade of risk against KL that a posterior could reach from it.
    """
    if votes.m < 2:
        return 0.0
    lines = np.arange(votes.m * votes.n_classes).reshape(votes.m, votes.n_classes)
    halves = [  # the even rows, and the odd ones
        replace(votes, vote_matrix=votes.vote_matrix[lines[i::2].ravel()], truth=votes.truth[i::2])
        for i in (0, 1)
    ]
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
