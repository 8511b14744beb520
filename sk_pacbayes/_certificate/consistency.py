"""What must be true among a statement's settings, weights and evidence, whatever its bounds are.

Each function yields the contradictions that it finds, in words.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from sk_pacbayes._certificate.methods import CLAIM_METHODS
from sk_pacbayes._certificate.statement import (
    CLASS_TABLES,
    Claim,
    Decision,
    Statement,
    safe_threshold,
)
from sk_pacbayes._certificate.threshold_grid import CANDIDATES
from sk_pacbayes._certificate.validity import POSTERIORS
from sk_pacbayes.bounds._kl import divergence
from sk_pacbayes.metrics import (
    AcceptedErrorRate,
    Coverage,
    ErrorRate,
    Metric,
    Precision,
    Recall,
    Specificity,
)
from sk_pacbayes.metrics._classification import LabelMetric
from sk_pacbayes.metrics._predictions import Predictions
from sk_pacbayes.posteriors import conditioned_posterior, tempered_posterior

# Wide enough for another platform's rounding, and no wider than a bound's own allowance.
TOLERANCE = 1e-9

Faults = Iterator[str]


def equal(name: str, stated: Any, implied: Any, tolerance: float = TOLERANCE) -> Faults:
    if stated is None or implied is None or not abs(stated - implied) <= tolerance:
        yield f"it gives {name} as {stated}, but its statistics give {implied}."


def _require(holds: Any, cause: str) -> Faults:
    if not holds:
        yield f"{cause}."


def _ordered(*figures: float) -> bool:
    return bool(np.all(np.diff(figures) >= -TOLERANCE))


def _decision(statement: Statement, decision: Decision) -> Faults:
    metric, threshold, asked = decision.metric, decision.threshold, statement.family("metrics")
    can_be = type(metric) in (Recall, Specificity, Precision, AcceptedErrorRate)
    if not (can_be and asked and asked[0].metric == metric):
        yield "its first metric is not the one with the target."
        return
    safe = safe_threshold(metric)
    yield from equal("n_thresholds", decision.n_thresholds, np.union1d(CANDIDATES, safe).size)
    if decision.met:
        is_candidate = np.isclose(float(threshold), CANDIDATES, TOLERANCE, 0).any()
        yield from _require(is_candidate, "its threshold is none of those that are tested")
    else:
        yield from _require(threshold == safe, "its target is not met, yet its threshold is unsafe")
    if threshold == safe:
        yield from _require(
            not asked[0].observed_loss, "it has errors that its threshold rules out"
        )
    if threshold in (0, np.inf):
        yield from _all_or_none(statement, asked[0], every_row=threshold == 0)


def _all_or_none(statement: Statement, lead: Claim, *, every_row: bool) -> Faults:
    """Every score reaches a threshold of 0, and none reaches infinity."""
    cause = "its counts are not those of a threshold that takes every row or none"
    if lead.metric.rows_depend_on_model:
        yield from _require(lead.n_rows == statement.n_rows * every_row, cause)
    if isinstance(lead.metric, Specificity):
        yield from _require(lead.observed_loss in (None, float(every_row)), cause)
    for claim in statement.family("coverage"):
        yield from _require(claim.observed_loss == float(not every_row), cause)


def _settings(statement: Statement) -> Faults:
    procedure, method = statement.procedure, CLAIM_METHODS[statement.headline.method]
    posteriors = POSTERIORS.get(statement.predictor, ("prior",))
    fits = procedure.posterior in posteriors and (procedure.posterior != "auto" or method.pairwise)
    yield from _require(fits, f"its method has no posterior={procedure.posterior!r}")
    tempered = procedure.posterior in ("tempered", "bayes")
    yield from _require(procedure.lam is None or tempered or method.grid, "nothing uses its lam")
    missing = tempered and procedure.lam is None and not method.needs_fixed_predictor
    yield from _require(not missing, "its weights are tempered, but it has no lam")
    yield from _require(procedure.lam or not procedure.n_lams, "it has a lam_grid but no lam")
    if statement.predictor == "model":
        yield from _require(procedure.voting == "hard", "one fixed model does not vote")
    if procedure.holdout == "oob":
        alone = statement.unit == "rows" and not procedure.sample_weight
        yield from _require(alone, "out of bag there can be neither groups nor row weights")
    if statement.family("predicted_classes") or statement.decision:
        yield from _require(method.needs_fixed_predictor, "its claims need a fixed predictor")
    if statement.unit == "groups" and statement.family(*CLASS_TABLES):
        exact = all(claim.method == "mean" for claim in statement.family(*CLASS_TABLES))
        yield from _require(exact, "with groups, only the mean bound has class tables")
    if statement.headline.family != "overall":
        plain = statement.baseline is None and procedure.holdout == "split"
        yield from _require(plain, "without an error rate there is no baseline and no out of bag")
    if statement.decision:
        yield from _decision(statement, statement.decision)
    else:
        yield from _require(not statement.family("coverage"), "it has coverage but no threshold")
    yield from _require(
        all(isinstance(claim.metric, Coverage) for claim in statement.family("coverage")),
        "another metric stands in the family 'coverage'",
    )


def _weights(statement: Statement) -> Faults:
    if statement.weights is None:
        return
    weights, prior = np.array(statement.weights), np.array(statement.prior)
    procedure, evidence = statement.procedure, statement.headline.evidence
    yield from equal("the sum of weights", weights.sum(), 1.0)
    yield from equal("the sum of prior", prior.sum(), 1.0)
    yield from _require(not weights[prior == 0].any(), "a voter without prior has weight")
    if statement.kl is not None:
        yield from equal("kl", statement.kl, divergence(weights, prior))
    if procedure.epsilon is not None:
        yield from _require(_ordered(0.5, prior.max()), "its prior is no private one")
    implied, risks = prior if procedure.posterior == "prior" else weights, evidence.voter_risks
    if risks is not None and procedure.posterior == "tempered" and procedure.lam:
        implied = tempered_posterior(risks, max(evidence.n, 1), lam=procedure.lam, prior=prior)
    if risks is not None and procedure.posterior == "conditioned":
        radius = np.ptp(np.array(risks)[weights > 0])
        implied = conditioned_posterior(risks, radius=radius, prior=prior)
    name = f"the weights' distance from those of posterior={procedure.posterior!r}"
    yield from equal(name, np.abs(weights - implied).max(), 0.0)


def _histogram(claim: Claim, name: str) -> Faults:
    evidence = claim.evidence
    values, counts = np.array(evidence.values, float), np.array(evidence.counts, float)
    yield from equal(f"n of {name}", evidence.n, counts.sum())
    if not values.size or claim.observed_loss is None:
        return
    if claim.method == "quantile":
        first = (
            claim.observed_loss <= values[0]
            if evidence.rounded
            else claim.observed_loss == values[0]
        )
        yield from _require(first, f"the observed figure of {name} is not its first value")
    elif claim.metric.scores != "ranks":
        least = np.r_[0, values[:-1]] if evidence.rounded else values
        means = least @ counts / counts.sum(), claim.observed_loss, values @ counts / counts.sum()
        agrees = evidence.errors is not None and _ordered(*means)
        yield from _require(agrees, f"the observed figure of {name} is not its histogram's mean")


def _vote_rates(claim: Claim, name: str) -> Faults:
    """On one set of rows. A vote that errs has half of the weight, or more, against it."""
    risk, joint, observed = claim.evidence.risk, claim.evidence.joint_error, claim.observed_loss
    if risk is not None and joint is not None:
        yield from _require(_ordered(risk**2, joint, risk), f"joint_error of {name} is impossible")
        if claim.evidence.disagreement is not None:
            stated = claim.evidence.disagreement
            yield from equal(f"disagreement of {name}", stated, 2 * (risk - joint))
    most = min(1 if risk is None else 2 * risk, 1 if joint is None else 4 * joint)
    yield from _require(_ordered(observed or 0, most), f"the vote errs too often in {name}")


def _evidence(statement: Statement, claim: Claim, weights: Any) -> Faults:
    evidence, n, observed = claim.evidence, claim.evidence.n, claim.observed_loss
    name = "all rows" if claim.family == "overall" else repr(claim)
    split, rows = statement.procedure.holdout == "split", statement.unit == "rows"
    yield from _require(n <= claim.n_rows <= statement.n_rows, f"{name} has too many units")
    if evidence.values is not None:
        yield from _histogram(claim, name)
    if evidence.voter_risks is not None and evidence.risk is not None:
        yield from equal(f"risk of {name}", evidence.risk, weights @ evidence.voter_risks)
    if evidence.voter_counts is not None:
        counts = min(evidence.voter_counts), max(evidence.voter_counts)
        fits = counts[0] == n and counts[1] <= (n if split else claim.n_rows)
        yield from _require(fits, f"voter_counts of {name} contradict n")
    if statement.predictor == "gibbs" and n and evidence.risk is not None:
        yield from equal(f"the observed error of {name}", observed, evidence.risk)
    if not split:
        left_out = claim.family != "overall" or n < claim.n_rows
        fits = left_out and (evidence.n_pairs or 0) <= n and evidence.errors is None
        yield from _require(fits, f"the statistics of {name} are not those of rows out of bag")
        return
    yield from _require((observed is None) == (n == 0), f"n of {name} contradicts its figure")
    if rows and claim.metric.scores != "ranks":
        yield from equal(f"the rows of {name}", claim.n_rows, n)
    if evidence.n_pairs is not None:
        yield from equal(f"n_pairs of {name}", evidence.n_pairs, n)
    if evidence.errors is not None and n:
        yield from equal(f"the observed error of {name}", observed, evidence.errors / n)
        if claim.method == "binomial" and (rows or not claim.metric.is_row_mean):
            yield from equal(f"errors of {name}", evidence.errors, round(evidence.errors))
    if claim.method == "binomial" and claim.family not in ("overall", *CLASS_TABLES):
        yield from _require(rows or not claim.metric.is_row_mean, f"{name} is not on single rows")
    if statement.predictor == "vote" and n:
        yield from _vote_rates(claim, name)


def _add_up(whole: Claim, parts: Sequence[Claim], where: str) -> Faults:
    """The parts have the units of the whole between them, so its means are theirs."""
    yield from equal(f"n of {where}", sum(part.evidence.n for part in parts), whole.evidence.n)
    parts = [part for part in parts if part.evidence.n]
    sizes = np.array([part.evidence.n for part in parts]) / max(whole.evidence.n, 1)
    if parts and whole.method != "quantile":
        observed = sizes @ [part.observed_loss or 0.0 for part in parts]
        yield from equal(f"the observed error of {where}", whole.observed_loss, observed)
    for field in ("risk", "joint_error", "disagreement", "voter_risks"):
        total, *each = (getattr(claim.evidence, field) for claim in (whole, *parts))
        if parts and total is not None and None not in each:
            gap = np.abs(sizes @ np.array(each) - total).max()
            yield from equal(f"the gap between {field} and that of {where}", gap, 0.0)


def _class_tables(statement: Statement) -> Faults:
    overall, (classes, predicted) = statement.headline, map(statement.family, CLASS_TABLES)
    if statement.unit == "groups":  # a group may have rows of several classes
        if predicted:
            yield from equal("n_rows", statement.n_rows, sum(claim.n_rows for claim in predicted))
        return
    for family, claims in zip(CLASS_TABLES, (classes, predicted), strict=True):
        if claims:
            yield from equal("n_rows", statement.n_rows, sum(claim.n_rows for claim in claims))
        if claims and statement.procedure.holdout == "split":
            yield from _add_up(overall, claims, family)
    if classes and statement.n_rows:
        commonest = max(claim.n_rows for claim in classes)
        yield from equal("baseline", statement.baseline, 1 - commonest / statement.n_rows)
    seen = [claim.observed_loss for claim in classes if claim.observed_loss is not None]
    if seen and statement.predictor == "vote":
        between = _ordered(min(seen), overall.observed_loss or 0, max(seen))
        yield from _require(between, "empirical_risk is no average of the classes' errors")
    if predicted:
        right = [
            {claim.metric.labels: claim.n - (claim.evidence.errors or 0) for claim in table}
            for table in (classes, predicted)
        ]
        yield from _require(right[0] == right[1], "the class tables count other right predictions")


def _from_class_tables(statement: Statement, claim: Claim, tables: dict[Any, Claim]) -> Faults:
    """The tables give a label's true and false positives and negatives, and so its metrics."""
    metric = claim.metric
    own, predicted = (tables.get((family, metric.labels)) for family in CLASS_TABLES)
    if not (own and predicted and isinstance(metric, LabelMetric)) or metric.scores:
        return
    false_negatives, false_positives = own.evidence.errors or 0, predicted.evidence.errors or 0
    true_negatives = statement.n_rows - own.n - false_positives
    counts = np.array([own.n - false_negatives, false_negatives, false_positives, true_negatives])
    cells = Predictions(np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1]), {metric.label: 0})
    counts *= metric.rows(cells)
    yield from equal(f"n of {claim!r}", claim.n, counts.sum())
    yield from equal(f"errors of {claim!r}", claim.evidence.errors, counts @ metric.loss(cells))


def _metrics(statement: Statement) -> Faults:
    tables = {(c.family, c.metric.labels): c for c in statement.family(*CLASS_TABLES)}
    wholes = {claim.metric: claim for claim in statement.family("overall", "metrics")}
    parts: dict[Metric, list[Claim]] = defaultdict(list)
    for claim in statement.family("subgroups"):
        parts[claim.metric].append(claim)
    asked = [(c.metric, c.subgroup) for c in statement.family("metrics", "coverage", "subgroups")]
    yield from _require(len(set(asked)) == len(asked), "it makes one claim twice")
    for claim in statement.family("metrics", "coverage"):
        if claim.metric.is_on_all_rows and (claim.metric.is_row_mean or statement.unit == "rows"):
            yield from equal("n_rows", statement.n_rows, claim.n_rows)
        if statement.unit == "rows":
            yield from _from_class_tables(statement, claim, tables)
        if claim.metric == ErrorRate() and statement.headline.family == "overall":
            yield from _add_up(statement.headline, [claim], repr(claim))
    if not parts:
        return
    expected = [claim.metric for claim in statement.family("metrics")] or [ErrorRate()]
    subgroups = {tuple(claim.subgroup for claim in claims) for claims in parts.values()}
    whole = list(parts) == expected and len(subgroups) == 1 and all(m in wholes for m in parts)
    yield from _require(whole, "its subgroup table does not have each metric for each subgroup")
    for metric, claims in parts.items() if whole else ():
        rows = sum(claim.n_rows for claim in claims)
        yield from equal(f"the rows of {metric!r} by subgroup", rows, wholes[metric].n_rows)
        if metric.scores != "ranks":
            yield from _add_up(wholes[metric], claims, f"{metric!r} by subgroup")


def contradictions(statement: Statement) -> Faults:
    yield from _settings(statement)
    yield from _weights(statement)
    weights = np.array(statement.weights or ())
    for claim in statement.claims:
        yield from _evidence(statement, claim, weights)
    yield from _class_tables(statement)
    yield from _metrics(statement)
