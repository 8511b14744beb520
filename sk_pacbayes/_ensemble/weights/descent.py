"""Numerical searches for the voters' weights, and for λ.

The bound is computed afterwards for whatever they return, so stopping early only costs tightness.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax

from sk_pacbayes._utils.checks import Floats

_FEW_VOTERS = 30

OnStep = Callable[[], object]
"""Called after each step of a search, to advance the progress bar."""

Objective = Callable[[Floats, float], tuple[float, Floats, float]]
"""Takes weights and their KL. Gives a value, and its derivatives in the weights and in the KL."""


def descend(
    objective: Objective, prior: Floats, start: Floats, steps: int, on_step: OnStep
) -> Floats:
    """Minimise by L-BFGS on the logits of the voters that have prior weight."""
    allowed = prior > 0
    # With many voters each step is slow, so stop before the last digits, which are worth nothing.
    least_gain = 1e-5 if allowed.sum() > _FEW_VOTERS else 1e-11
    log_prior = np.log(prior[allowed])

    def all_weights(log_weights: Floats) -> Floats:
        weights = np.zeros(prior.size)
        weights[allowed] = np.exp(log_weights)
        return weights

    def value_and_gradient(logits: Floats) -> tuple[float, Floats]:
        log_weights = log_softmax(logits)
        weights = all_weights(log_weights)
        log_ratio = log_weights - log_prior
        kept = weights[allowed]
        value, by_weights, by_kl = objective(weights, max(0.0, float(kept @ log_ratio)))
        gradient = by_weights[allowed] + by_kl * log_ratio
        return value, kept * (gradient - kept @ gradient)

    found = minimize(
        value_and_gradient,
        np.log(np.maximum(start[allowed], 1e-300)),
        jac=True,
        method="L-BFGS-B",
        callback=lambda _: on_step(),
        options={"maxiter": steps, "ftol": least_gain, "gtol": 1e-10},
    )
    return all_weights(log_softmax(found.x)) if np.all(np.isfinite(found.x)) else start


def lam_range(n: int, size: int = 41) -> Floats:
    """Values of λ from one that leaves the prior as it is to one that keeps only the best voter."""
    return np.geomspace(0.01 / max(n, 1), 100, size)


def best_lam(score: Callable[[float], float], n: int) -> float:
    """The λ with the least score. There may be several dips, so scan first, and then refine."""
    lams = lam_range(n)
    scores = [score(lam) for lam in lams.tolist()]
    best = int(np.argmin(scores))
    edges = np.log(lams[[max(best - 1, 0), min(best + 1, lams.size - 1)]])
    found = minimize_scalar(lambda x: score(math.exp(x)), bounds=edges, method="bounded")
    return math.exp(found.x) if found.fun < scores[best] else float(lams[best])
