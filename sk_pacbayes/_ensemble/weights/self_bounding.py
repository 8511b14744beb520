"""Weights fitted on the certifying rows, by minimising a bound that holds for all weights."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sk_pacbayes._certificate.methods import METHODS, BoundTerms, Method, voter_bounds
from sk_pacbayes._ensemble.weights.descent import OnStep, best_lam, descend, lam_range
from sk_pacbayes._ensemble.weights.losses import Losses
from sk_pacbayes._ensemble.weights.settings import FittedWeights, Settings
from sk_pacbayes._utils.checks import Floats
from sk_pacbayes.bounds._kl import divergence
from sk_pacbayes.posteriors import conditioned_posterior, tempered_posterior

_DESCENT_STEPS = 150
_MOST_RADII = 500


@dataclass(frozen=True)
class _Bound:
    """The bound to minimise, as a function of the weights and of λ."""

    method: Method
    losses: Losses
    terms: BoundTerms
    on_step: OnStep

    @cached_property
    def _voter_bounds(self) -> Floats:
        return voter_bounds(self.terms, self.losses.risks, self.losses.counts)

    def value(self, weights: Floats, lam: float = math.nan) -> float:
        self.on_step()
        if "voter_risks" in self.method.reads:  # "occam" averages bounds on single voters
            return float(weights @ self._voter_bounds)
        kl = divergence(weights, self.terms.prior)
        terms = replace(self.terms, weights=weights, kl=kl, lam=lam)
        return self.method.bound(self.losses.evidence(weights), terms)

    def score(self, weights: Floats, lam: float = math.nan) -> float:
        """The bound, or above 1 where it is vacuous, so that a search can still lower the risk."""
        value = self.value(weights, lam)
        return value if value < 1 else 1 + float(weights @ self.losses.risks)

    def temper(self, lam: float, risks: Floats | None = None) -> Floats:
        risks = self.losses.risks if risks is None else risks
        return tempered_posterior(risks, max(self.losses.n, 1), lam=lam, prior=self.terms.prior)


def _minimising_weights(bound: _Bound) -> Floats:
    """The best of the prior, the best tempered posterior, and a descent from each of the two."""
    method = bound.method
    losses = bound.losses
    prior = bound.terms.prior
    tangent_at = method.tangent
    if tangent_at is None or not losses.n_pairs:
        return prior

    def objective(weights: Floats, kl: float) -> tuple[float, Floats, float]:
        evidence, gradients = losses.evidence_and_gradients(weights)
        tangent = tangent_at(replace(bound.terms, kl=kl), *method.arguments(evidence))
        slopes = [getattr(tangent, name) * gradient for name, gradient in gradients.items()]
        value = tangent.value  # its logarithm gives small and large bounds the same scale
        return math.log(value), np.sum(slopes, axis=0) / value, tangent.kl / value

    tempered = min(map(bound.temper, lam_range(losses.n, 15).tolist()), key=bound.score)
    # A logit far below the rest has no gradient, so the second start keeps some of the prior.
    starts = [prior, 0.99 * tempered + 0.01 * prior]
    ends = [descend(objective, prior, start, _DESCENT_STEPS, bound.on_step) for start in starts]
    # Where every bound is vacuous, nothing speaks for leaving the prior.
    return min([prior, tempered, *ends], key=bound.value)


def _conditioned_weights(bound: _Bound, settings: Settings, lam: float) -> Floats:
    """The prior on the voters within a radius of the best risk. Unless given, that is tuned."""
    risks = bound.losses.risks
    prior = bound.terms.prior
    if settings.radius is not None:
        return conditioned_posterior(risks, radius=settings.radius, prior=prior)
    levels = np.unique(risks[prior > 0])
    if levels.size > _MOST_RADII:
        ranks = np.geomspace(1, levels.size, _MOST_RADII).round().astype(int)
        levels = levels[np.unique(ranks) - 1]
    options = (conditioned_posterior(risks, radius=r, prior=prior) for r in levels - levels[0])
    return min(options, key=lambda weights: bound.score(weights, lam))


# Each gives the weights at one λ, which is NaN where neither posterior nor bound has a use for it.
_POSTERIORS: dict[str, Callable[[_Bound, Settings, float], Floats]] = {
    "prior": lambda bound, settings, lam: bound.terms.prior,
    "tempered": lambda bound, settings, lam: bound.temper(lam),
    "bayes": lambda bound, settings, lam: bound.temper(lam, bound.losses.log_risks),
    "conditioned": _conditioned_weights,
    "auto": lambda bound, settings, lam: _minimising_weights(bound),
    "c-bound": lambda bound, settings, lam: _minimising_weights(
        replace(bound, method=METHODS["vote"]["c-bound"])
    ),
}


def fit_weights(
    settings: Settings, losses: Losses, terms: BoundTerms, on_step: OnStep
) -> FittedWeights:
    """The posterior that the settings ask for. ``terms`` holds the prior and the whole of δ."""
    grid = settings.rule.grid
    n = max(losses.n, 1)
    tempered = settings.posterior in ("tempered", "bayes")
    lams: list[float] | None = None
    # A bound with λ in its formula holds for a λ that is fixed beforehand. To tune it, share δ
    # among the values of a grid. Any other bound lets λ be tuned freely.
    if settings.lam is not None:
        lams = [settings.lam]
    elif grid is not None:
        lams = grid(n, settings.delta).tolist()
        terms = replace(terms, delta=terms.delta / len(lams))
    bound = _Bound(settings.rule, losses, terms, on_step)

    def weights_at(lam: float) -> Floats:
        return _POSTERIORS[settings.posterior](bound, settings, lam)

    def score(lam: float) -> float:
        return bound.score(weights_at(lam), lam)

    if not tempered and grid is None:
        return FittedWeights(weights_at(math.nan))
    lam = best_lam(score, n) if lams is None else min(lams, key=score)
    choice = FittedWeights(weights_at(lam), lam, None if lams is None else len(lams))
    if not tempered:
        return choice
    # Keep the figures along λ, for TemperatureDisplay.
    path = {each: weights_at(each) for each in np.union1d(lam_range(n), [lam]).tolist()}
    curve = {
        "lam": list(path),
        "risk": [weights @ losses.risks for weights in path.values()],
        "kl": [divergence(weights, terms.prior) for weights in path.values()],
        "bound": [bound.value(weights, each) for each, weights in path.items()],
    }
    return replace(choice, curve={name: np.array(values) for name, values in curve.items()})
