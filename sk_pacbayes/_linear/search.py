"""The posterior's centre that minimises a bound.

The bounds hold for every centre at once. So nothing here bears on whether a certificate is true,
and a rough loss or an early stop can only make it looser.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from sk_pacbayes._linear.chances import margins_of, rough_risk, score_gradient
from sk_pacbayes._linear.logistic_prior import Prior
from sk_pacbayes._linear.model import GaussianLinear
from sk_pacbayes._linear.scaling import StandardRows
from sk_pacbayes._utils.checks import Floats, Ints
from sk_pacbayes.bounds._gibbs import kl_budget
from sk_pacbayes.bounds._kl import kl_upper
from sk_pacbayes.bounds._vote import Tangent, root_slopes


def _kl(risk: float, kl: float, n: int, delta: float, lam: float) -> Tangent:
    bound = kl_upper(risk, kl_budget(kl, n, delta))
    by_risk, by_budget = root_slopes(risk, bound)
    return Tangent(bound, risk=by_risk, kl=by_budget / n)


def _mcallester(risk: float, kl: float, n: int, delta: float, lam: float) -> Tangent:
    gap = math.sqrt(kl_budget(kl, n, delta) / 2)
    return Tangent(risk + gap, risk=1.0, kl=1 / (4 * n * gap))


def _catoni(risk: float, kl: float, n: int, delta: float, lam: float) -> Tangent:
    exponent = -lam * risk - (kl - math.log(delta)) / n
    slope = -math.exp(exponent) / math.expm1(-lam)
    return Tangent(math.expm1(exponent) / math.expm1(-lam), risk=lam * slope, kl=slope / n)


def _hoeffding(risk: float, kl: float, n: int, delta: float, lam: float) -> Tangent:
    bound = risk + (kl - math.log(delta)) / (lam * n) + lam / 8
    return Tangent(bound, risk=1.0, kl=1 / (lam * n))


# Each bound with its gradient. They are not capped at 1, or a poor start would have no gradient.
_TANGENTS: dict[str, Callable[..., Tangent]] = {
    "kl": _kl,
    "mcallester": _mcallester,
    "catoni": _catoni,
    "hoeffding": _hoeffding,
}


@dataclass(frozen=True)
class Objective:
    """The bound to minimise, on ``n`` rows or groups.

    ``delta`` is the share of δ for one pair of σ and λ. ``lams`` are the values that λ is picked
    from, or NaN alone for a bound without λ.
    """

    method: str
    n: int
    delta: float
    lams: tuple[float, ...]

    def best_lam(self, risk: float, kl: float) -> float:
        return min(self.lams, key=lambda lam: self.tangent(risk, kl, lam).value)

    def tangent(self, risk: float, kl: float, lam: float) -> Tangent:
        return _TANGENTS[self.method](risk, kl, self.n, self.delta, lam)


def best_posterior(
    prior: Prior,
    objective: Objective,
    truth: Ints,
    row_weights: Floats,
    rows: StandardRows,
    sigma: float,
) -> tuple[float, GaussianLinear]:
    """Minimise the bound at one σ, from the prior's centre. Gives the minimum and the posterior.

    ``rows`` are the certifying rows whose class the prior knows. The other rows are errors for
    every model, and their weight is what ``row_weights`` lacks to sum to 1.
    """
    lengths = rows.lengths()
    start = rows.scores(prior.centre) / sigma
    certain_errors = 1 - row_weights.sum()
    # Wide sparse rows leave most columns empty, and moving those weights would gain nothing.
    used = np.flatnonzero(abs(rows.values).sum(axis=0) + abs(rows.offset))
    rows = StandardRows(rows.values[:, used], rows.offset[used])
    shape = (used.size + 1, prior.centre.shape[1])

    def value_and_gradient(shift: Floats) -> tuple[float, Floats]:
        """The shift is ``(w − w₀)/σ``, so that the KL is half its square."""
        scores = (start + rows.scores(shift.reshape(shape))) / lengths
        risk, by_margin = rough_risk(margins_of(scores, prior.classes.size), truth, row_weights)
        risk = min(max(risk + certain_errors, 0.0), 1.0)
        kl = float(shift @ shift) / 2
        bound = objective.tangent(risk, kl, objective.best_lam(risk, kl))
        by_shift = rows.weight_gradient(score_gradient(by_margin) / lengths).ravel()
        gradient = bound.risk * by_shift + bound.kl * shift
        # Times n, the gradient is as large for many rows as for few, so one tolerance serves.
        return objective.n * bound.value, objective.n * gradient

    options = {"ftol": 1e-5, "maxiter": 200}
    zeros = np.zeros(math.prod(shape))
    result = minimize(value_and_gradient, zeros, jac=True, method="L-BFGS-B", options=options)
    weights = prior.centre.copy()
    weights[np.append(used, -1)] += sigma * result.x.reshape(shape)
    return result.fun, GaussianLinear(prior.scaling, prior.classes, weights, sigma)
