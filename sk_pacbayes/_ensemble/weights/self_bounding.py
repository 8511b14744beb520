"""Weights fitted on the certifying rows, by minimising a bound that allows it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sk_pacbayes._certificate.methods import METHODS, Method, Terms, voter_bounds
from sk_pacbayes._ensemble.weights.descent import Tick, best_lam, descend, lam_range
from sk_pacbayes._ensemble.weights.losses import Losses
from sk_pacbayes._ensemble.weights.settings import Choice, Settings
from sk_pacbayes._utils.checks import Floats
from sk_pacbayes.bounds._kl import divergence
from sk_pacbayes.posteriors import conditioned_posterior, tempered_posterior

_DESCENT_STEPS = 150
_MOST_RADII = 500


@dataclass(frozen=True)
class _Problem:
    """One bound, as a function of the weights and of λ."""

    method: Method
    losses: Losses
    terms: Terms
    tick: Tick

    @cached_property
    def _voter_bounds(self) -> Floats:
        return voter_bounds(self.terms, self.losses.risks, self.losses.counts)

    def bound(self, weights: Floats, lam: float = math.nan) -> float:
        self.tick()
        if "voter_risks" in self.method.reads:  # costly, and the same for all weights
            return float(weights @ self._voter_bounds)
        kl = divergence(weights, self.terms.prior)
        terms = replace(self.terms, weights=weights, kl=kl, lam=lam)
        return self.method.bound(self.losses.evidence(weights), terms)

    def score(self, weights: Floats, lam: float = math.nan) -> float:
        """The bound. Among vacuous ones, the weights with the lower risk score better."""
        bound = self.bound(weights, lam)
        return bound if bound < 1 else 1 + float(weights @ self.losses.risks)

    def temper(self, lam: float, risks: Floats | None = None) -> Floats:
        risks = self.losses.risks if risks is None else risks
        return tempered_posterior(risks, max(self.losses.n, 1), lam=lam, prior=self.terms.prior)


def _minimiser(problem: _Problem) -> Floats:
    """Descend from the prior and from the best tempered posterior; keep the best of all four."""
    method = problem.method
    losses = problem.losses
    prior = problem.terms.prior
    tangent_at = method.tangent
    if tangent_at is None or not losses.n_pairs:
        return prior

    def objective(weights: Floats, kl: float) -> tuple[float, Floats, float]:
        evidence, gradients = losses.evidence_and_gradients(weights)
        tangent = tangent_at(replace(problem.terms, kl=kl), *method.arguments(evidence))
        slopes = [getattr(tangent, name) * gradient for name, gradient in gradients.items()]
        value = tangent.value  # its logarithm gives small and large bounds the same scale
        return math.log(value), np.sum(slopes, axis=0) / value, tangent.kl / value

    tempered = min(map(problem.temper, lam_range(losses.n, 15).tolist()), key=problem.score)
    # A logit far below the rest has no gradient, so the second start keeps some of the prior.
    starts = [prior, 0.99 * tempered + 0.01 * prior]
    ends = [descend(objective, prior, start, _DESCENT_STEPS, problem.tick) for start in starts]
    # Where every bound is vacuous, nothing speaks for leaving the prior.
    return min([prior, tempered, *ends], key=problem.bound)


def _conditioned(problem: _Problem, settings: Settings, lam: float) -> Floats:
    risks = problem.losses.risks
    prior = problem.terms.prior
    if settings.radius is not None:
        return conditioned_posterior(risks, radius=settings.radius, prior=prior)
    levels = np.unique(risks[prior > 0])
    if levels.size > _MOST_RADII:
        ranks = np.geomspace(1, levels.size, _MOST_RADII).round().astype(int)
        levels = levels[np.unique(ranks) - 1]
    options = (conditioned_posterior(risks, radius=r, prior=prior) for r in levels - levels[0])
    return min(options, key=lambda weights: problem.score(weights, lam))


# Each gives the weights at one λ, which is NaN where neither posterior nor bound has a use for it.
_POSTERIORS: dict[str, Callable[[_Problem, Settings, float], Floats]] = {
    "prior": lambda problem, settings, lam: problem.terms.prior,
    "tempered": lambda problem, settings, lam: problem.temper(lam),
    "bayes": lambda problem, settings, lam: problem.temper(lam, problem.losses.log_risks),
    "conditioned": _conditioned,
    "auto": lambda problem, settings, lam: _minimiser(problem),
    "c-bound": lambda problem, settings, lam: _minimiser(
        replace(problem, method=METHODS["vote"]["c-bound"])
    ),
}


def fit_weights(settings: Settings, losses: Losses, terms: Terms, tick: Tick) -> Choice:
    """The posterior that the settings ask for. ``terms`` holds the prior and the whole of δ."""
    grid = settings.rule.grid
    n = max(losses.n, 1)
    tempered = settings.posterior in ("tempered", "bayes")
    lams: list[float] | None = None
    if settings.lam is not None:
        lams = [settings.lam]
    elif grid is not None:
        lams = grid(n, settings.delta).tolist()
        terms = replace(terms, delta=terms.delta / len(lams))
    problem = _Problem(settings.rule, losses, terms, tick)

    def weights_at(lam: float) -> Floats:
        return _POSTERIORS[settings.posterior](problem, settings, lam)

    def score(lam: float) -> float:
        return problem.score(weights_at(lam), lam)

    if not tempered and grid is None:
        return Choice(weights_at(math.nan))
    lam = best_lam(score, n) if lams is None else min(lams, key=score)
    choice = Choice(weights_at(lam), lam, None if lams is None else len(lams))
    if not tempered:
        return choice
    path = {each: weights_at(each) for each in np.union1d(lam_range(n), [lam]).tolist()}
    curve = {
        "lam": list(path),
        "risk": [weights @ losses.risks for weights in path.values()],
        "kl": [divergence(weights, terms.prior) for weights in path.values()],
        "bound": [problem.bound(weights, each) for each, weights in path.items()],
    }
    return replace(choice, curve={name: np.array(values) for name, values in curve.items()})
