"""Searches over weights and over λ. Whatever they return is valid, so they may stop early."""

import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax

from sk_pacbayes._utils.checks import Floats

_FEW_VOTERS = 30

Tick = Callable[[], object]
Objective = Callable[[Floats, float], tuple[float, Floats, float]]
"""From weights and their KL to a value, its gradient in the weights, and its slope in the KL."""


def descend(objective: Objective, prior: Floats, start: Floats, steps: int, tick: Tick) -> Floats:
    """Minimise by L-BFGS on the logits of the voters that have prior weight."""
    held = prior > 0
    # A step among many voters is dear, and the last digits that it gains are worth nothing.
    least_gain = 1e-5 if held.sum() > _FEW_VOTERS else 1e-11
    log_prior = np.log(prior[held])

    def spread(log_weights: Floats) -> Floats:
        weights = np.zeros(prior.size)
        weights[held] = np.exp(log_weights)
        return weights

    def value_and_gradient(logits: Floats) -> tuple[float, Floats]:
        log_weights = log_softmax(logits)
        weights = spread(log_weights)
        log_ratio = log_weights - log_prior
        kept = weights[held]
        value, by_weights, by_kl = objective(weights, max(0.0, float(kept @ log_ratio)))
        gradient = by_weights[held] + by_kl * log_ratio
        return value, kept * (gradient - kept @ gradient)

    found = minimize(
        value_and_gradient,
        np.log(np.maximum(start[held], 1e-300)),
        jac=True,
        method="L-BFGS-B",
        callback=lambda _: tick(),
        options={"maxiter": steps, "ftol": least_gain, "gtol": 1e-10},
    )
    return spread(log_softmax(found.x)) if np.all(np.isfinite(found.x)) else start


def lam_range(n: int, size: int = 41) -> Floats:
    """Values of λ from one that leaves the prior as it is to one that keeps only the best voter."""
    return np.geomspace(0.01 / max(n, 1), 100, size)


def best_lam(score: Callable[[float], float], n: int) -> float:
    """Scan the whole range, since there may be several dips, and refine the lowest."""
    lams = lam_range(n)
    scores = [score(lam) for lam in lams.tolist()]
    best = int(np.argmin(scores))
    edges = np.log(lams[[max(best - 1, 0), min(best + 1, lams.size - 1)]])
    found = minimize_scalar(lambda x: score(math.exp(x)), bounds=edges, method="bounded")
    return math.exp(found.x) if found.fun < scores[best] else float(lams[best])
