"""From a prior and the certifying rows to a posterior, and the draft of its certificate."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sk_pacbayes._base.estimator import Measured
from sk_pacbayes._base.plan import Plan
from sk_pacbayes._base.sides import Certifying
from sk_pacbayes._certificate.certificate import Certificate
from sk_pacbayes._certificate.claims import Claim, Family
from sk_pacbayes._certificate.designs import design_for
from sk_pacbayes._certificate.evidence import Evidence
from sk_pacbayes._certificate.gaussian import Gaussian, gaussian_divergence
from sk_pacbayes._certificate.methods import METHODS
from sk_pacbayes._linear.logistic_prior import Prior
from sk_pacbayes._linear.model import GaussianLinear, known_rows
from sk_pacbayes._linear.search import Goal, Search
from sk_pacbayes._utils.checks import Floats, Ints
from sk_pacbayes._utils.labels import Labels, positions
from sk_pacbayes._utils.rows import row_weights
from sk_pacbayes.metrics import ErrorRate, Metric, Recall
from sk_pacbayes.metrics._predictions import Predictions


@dataclass(frozen=True, kw_only=True)
class LinearPlan(Plan):
    method: str


def _units(rows: Certifying) -> tuple[int, Floats]:
    """The number of independent units, and each row's share of the risk."""
    if rows.groups is None:
        return rows.y.size, np.full(rows.y.size, 1 / rows.y.size)
    n_groups = np.unique(rows.groups).size
    return n_groups, row_weights(rows.groups) / n_groups


def _goal(plan: LinearPlan, n: int, n_sigmas: int) -> Goal:
    grid = METHODS["gaussian"][plan.method].grid
    lams = (math.nan,) if grid is None else tuple(grid(n, plan.delta).tolist())
    return Goal(plan.method, n, plan.delta / (n_sigmas * len(lams)), lams)


def _claims(method: str, losses: Floats, rows: Certifying, classes: Labels) -> tuple[Claim, ...]:
    """The error rate and, where each row is a unit, that of each class."""

    def claim(metric: Metric, family: Family, n: int, n_rows: int, risk: float) -> Claim:
        risk = min(float(risk), 1.0)
        return Claim(
            metric=metric,
            family=family,
            method=method,
            evidence=Evidence(n, risk=risk),
            n_rows=n_rows,
            # Rounded, so that the allowance for the integral does not show as an observed error.
            observed_loss=round(risk, 9) if n else None,
        )

    n, shares = _units(rows)
    claims = [claim(ErrorRate(), "overall", n, losses.size, math.fsum(shares * losses))]
    if rows.groups is None:
        truth = positions(rows.y, classes)
        sizes = np.bincount(truth, minlength=classes.size)
        risks = np.bincount(truth, losses, classes.size) / np.maximum(sizes, 1)
        for label, size, risk in zip(classes.tolist(), sizes.tolist(), risks, strict=True):
            claims.append(claim(Recall(label), "classes", size, size, risk))
    return tuple(claims)


def _posterior(model: GaussianLinear, prior: Prior, goal: Goal, risk: Any) -> Gaussian:
    distances = tuple(np.linalg.norm(model.weights - prior.centre, axis=0).tolist())
    kl = gaussian_divergence(distances, model.sigma)
    posterior = Gaussian(distances=distances, sigma=model.sigma, n_sigmas=len(prior.sigmas), kl=kl)
    lam = goal.best_lam(risk, kl)
    if math.isnan(lam):
        return posterior
    return replace(posterior, lam=lam, n_lams=len(goal.lams))


def certify_linear(
    plan: LinearPlan, prior: Prior, X: Any, rows: Certifying, classes: Labels
) -> tuple[GaussianLinear, Measured]:
    """The posterior that minimises the bound, and its evidence.

    ``X`` holds the certifying ``rows`` as numbers. ``classes`` include those that the prior lacks.
    """
    n, shares = _units(rows)
    goal = _goal(plan, n, len(prior.sigmas))
    known, truth = known_rows(rows.y, prior.classes)
    search = Search(prior, goal, prior.scaling.rows(X[known]), truth, shares[known])
    model = search.best(plan.workers)

    losses = model.losses(X, rows.y, plan.workers)
    claims = _claims(plan.method, losses, rows, classes)
    design = design_for(rows.groups)
    labels = positions(rows.y, classes)
    draft = Certificate(
        claims=claims,
        delta=plan.delta,
        model="a linear model",
        n_rows=losses.size,
        design=design,
        posterior=_posterior(model, prior, goal, claims[0].evidence.risk),
        baseline=design.baseline(Predictions(labels, labels, groups=rows.groups)),
    )
    draft = replace(draft, claims=draft.prover.with_class_lams(claims))

    def on_part(chosen: Ints) -> Certificate:
        part = _claims(plan.method, losses[chosen], rows.part(chosen), classes)
        return replace(draft, claims=part)

    return model, Measured(draft, on_part)
