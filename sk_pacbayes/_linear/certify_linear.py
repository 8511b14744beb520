"""From a prior and the certifying rows to a posterior, and the evidence for its certificate."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from sk_pacbayes._base.estimator import Measured
from sk_pacbayes._base.plan import Plan
from sk_pacbayes._base.split_data import CertifyingRows
from sk_pacbayes._certificate.certificate import Certificate
from sk_pacbayes._certificate.claims import Claim, Family
from sk_pacbayes._certificate.designs import design_for
from sk_pacbayes._certificate.evidence import Evidence
from sk_pacbayes._certificate.gaussian import Gaussian, gaussian_divergence
from sk_pacbayes._certificate.methods import METHODS
from sk_pacbayes._linear.logistic_prior import Prior
from sk_pacbayes._linear.model import GaussianLinear
from sk_pacbayes._linear.search import Objective, best_posterior
from sk_pacbayes._utils.checks import Floats, Ints
from sk_pacbayes._utils.labels import Labels, positions
from sk_pacbayes._utils.rows import row_weights
from sk_pacbayes.metrics import ErrorRate, Metric, Recall
from sk_pacbayes.metrics._predictions import Predictions


@dataclass(frozen=True, kw_only=True)
class LinearPlan(Plan):
    method: str


def _n_and_row_weights(rows: CertifyingRows) -> tuple[int, Floats]:
    """The number of independent rows or groups, and each row's weight in the mean loss."""
    if rows.groups is None:
        return rows.y.size, np.full(rows.y.size, 1 / rows.y.size)
    n_groups = np.unique(rows.groups).size
    return n_groups, row_weights(rows.groups) / n_groups


def _claims(
    method: str, losses: Floats, rows: CertifyingRows, classes: Labels
) -> tuple[Claim, ...]:
    """The claim on the error rate and, without groups, one on the recall of each class."""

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

    n, weights = _n_and_row_weights(rows)
    claims = [claim(ErrorRate(), "overall", n, losses.size, math.fsum(weights * losses))]
    if rows.groups is None:
        truth = positions(rows.y, classes)
        sizes = np.bincount(truth, minlength=classes.size)
        risks = np.bincount(truth, losses, classes.size) / np.maximum(sizes, 1)
        for label, size, risk in zip(classes.tolist(), sizes.tolist(), risks, strict=True):
            claims.append(claim(Recall(label), "classes", size, size, risk))
    return tuple(claims)


def certify_linear(
    plan: LinearPlan, prior: Prior, X: Any, rows: CertifyingRows, classes: Labels
) -> tuple[GaussianLinear, Measured]:
    """The posterior that minimises the bound, and its evidence.

    ``X`` holds the certifying ``rows`` as numbers. ``classes`` include those that the prior lacks.
    """
    n, weights = _n_and_row_weights(rows)
    # σ and λ are picked on the certifying rows, so δ is shared among all pairs of them.
    grid = METHODS["gaussian"][plan.method].grid
    lams = (math.nan,) if grid is None else tuple(grid(n, plan.delta).tolist())
    objective = Objective(plan.method, n, plan.delta / (len(prior.sigmas) * len(lams)), lams)

    # A row of a class that the prior lacks is an error for every model.
    labels = positions(rows.y, classes)
    learned = positions(prior.classes, classes)
    known = np.flatnonzero(np.isin(labels, learned))
    truth = np.searchsorted(learned, labels[known])
    search = partial(best_posterior, prior, objective, truth, weights[known])
    for_each_sigma = plan.workers.map(search, prior.scaling.rows(X[known]), prior.sigmas)
    _, model = min(for_each_sigma, key=lambda result: result[0])
    losses = np.ones(labels.size)
    if known.size:
        losses[known] = model.losses(X[known], truth, plan.workers)

    claims = _claims(plan.method, losses, rows, classes)
    distances = tuple(np.linalg.norm(model.weights - prior.centre, axis=0).tolist())
    kl = gaussian_divergence(distances, model.sigma)
    posterior = Gaussian(distances=distances, sigma=model.sigma, n_sigmas=len(prior.sigmas), kl=kl)
    if grid is not None:
        risk: Any = claims[0].evidence.risk
        posterior = replace(posterior, lam=objective.best_lam(risk, kl), n_lams=len(lams))

    design = design_for(rows.groups)
    draft = Certificate(
        claims=claims,
        delta=plan.delta,
        model="a linear model",
        n_rows=losses.size,
        design=design,
        posterior=posterior,
        baseline=design.baseline(Predictions(labels, labels, groups=rows.groups)),
    )
    draft = replace(draft, claims=draft.prover.with_class_lams(claims))

    def on_part(chosen: Ints) -> Certificate:
        part = _claims(plan.method, losses[chosen], rows.part(chosen), classes)
        return replace(draft, claims=part)

    return model, Measured(draft, on_part)
