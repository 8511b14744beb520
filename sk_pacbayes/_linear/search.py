"""The posterior's centre that minimises a bound.

The bounds hold for every centre at once. So nothing here bears on whether a certificate is true,
and a rough loss or an early stop can only make it looser.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from sk_pacbayes._linear.chances import margins_of, rough_risk, score_slopes_of
from sk_pacbayes._linear.logistic_prior import Prior
from sk_pacbayes._linear.model import GaussianLinear
from sk_pacbayes._linear.scaling import StandardRows
from sk_pacbayes._utils.checks import Floats, Ints
from sk_pacbayes._utils.parallel import Workers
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


# The bounds without their cap at 1, under which a poor start would have no slope to follow.
_TANGENTS: dict[str, Callable[..., Tangent]] = {
    "kl": _kl,
    "mcallester": _mcallester,
    "catoni": _catoni,
    "hoeffding": _hoeffding,
}


@dataclass(frozen=True)
class Goal:
    """A bound on ``n`` units, at the ``delta`` that is left after paying for σ and λ.

    ``lams`` are the values that λ is picked from, or NaN alone for a bound without one.
    """

    method: str
    n: int
    delta: float
    lams: tuple[float, ...]

    def best_lam(self, risk: float, kl: float) -> float:
        return min(self.lams, key=lambda lam: self.tangent(risk, kl, lam).value)

    def tangent(self, risk: float, kl: float, lam: float) -> Tangent:
        return _TANGENTS[self.method](risk, kl, self.n, self.delta, lam)


@dataclass(frozen=True)
class Search:
    """The certifying rows whose class can be predicted, with each one's share of the risk.

    The shares of the other rows are missing from the sum. Those rows are errors.
    """

    prior: Prior
    goal: Goal
    rows: StandardRows
    truth: Ints
    shares: Floats

    def best(self, workers: Workers) -> GaussianLinear:
        """The posterior with the least bound that is found for any σ."""
        results = workers.map(Search._at_width, self, self.prior.sigmas)
        return min(results, key=lambda result: result[0])[1]

    def _at_width(self, sigma: float) -> tuple[float, GaussianLinear]:
        prior = self.prior
        lengths = self.rows.lengths()
        start = self.rows.scores(prior.centre) / sigma
        certain_errors = 1 - self.shares.sum()
        # Wide sparse rows leave most columns empty, and moving those would gain nothing.
        used = self.rows.used_columns()
        rows = self.rows.only(used)
        shape = (used.size + 1, prior.centre.shape[1])

        def objective(shift: Floats) -> tuple[float, Floats]:
            """The shift is ``(w − w₀)/σ``, so that the divergence is half its square."""
            scores = (start + rows.scores(shift.reshape(shape))) / lengths
            margins = margins_of(scores, prior.classes.size)
            risk, by_margin = rough_risk(margins, self.truth, self.shares)
            risk = min(max(risk + certain_errors, 0.0), 1.0)
            kl = float(shift @ shift) / 2
            bound = self.goal.tangent(risk, kl, self.goal.best_lam(risk, kl))
            by_shift = rows.weight_slopes(score_slopes_of(by_margin) / lengths).ravel()
            slopes = bound.risk * by_shift + bound.kl * shift
            # Counted in errors, the slopes are as large for many rows as for few.
            return self.goal.n * bound.value, self.goal.n * slopes

        options = {"ftol": 1e-5, "maxiter": 200}
        zeros = np.zeros(math.prod(shape))
        result = minimize(objective, zeros, jac=True, method="L-BFGS-B", options=options)
        weights = prior.centre.copy()
        weights[np.append(used, -1)] += sigma * result.x.reshape(shape)
        return result.fun, GaussianLinear(prior.scaling, prior.classes, weights, sigma)
