"""Caveats on bounds that are true but useless, with what would help.

A bound is "vacuous" if it holds for any model, and fails the "baseline" if a constant prediction
does as well.
"""

import math
from collections.abc import Sequence

from sk_pacbayes._certificate.caveats import Caveat
from sk_pacbayes._certificate.claims import Claim, family
from sk_pacbayes._certificate.faults import TOLERANCE
from sk_pacbayes._certificate.figures import (
    bound_of,
    counted,
    figure,
    is_vacuous,
    observed_of,
    percent,
)
from sk_pacbayes._certificate.gaps import compared_in
from sk_pacbayes._certificate.proving import Prover
from sk_pacbayes.metrics import ErrorQuantile, ErrorRate, Gap
from sk_pacbayes.metrics._base import name_of


def asks_for_error_rate(claims: Sequence[Claim]) -> bool:
    """Whether the user cares about the error rate: no metrics were given, or it is among them."""
    asked = [claim.metric for claim in family(claims, "metrics")]
    return claims[0].family == "overall" and (not asked or ErrorRate() in asked)


def _what_would_help(claims: Sequence[Claim], baseline: float, prover: Prover) -> str:
    overall = claims[0]
    unit = prover.design.unit
    if 0 < baseline <= (overall.observed_loss or 0):
        advice = "The observed error is no better than that, so a more accurate model is needed"
        rare = "; with rare classes, read the class bounds"
        return f"{advice}{rare if family(claims, 'classes') else ''}."
    if prover.posterior.kind == "vote" and prover.posterior.divergence is not None:
        return (
            f"More certifying {unit} would help, and so would method='binomial' on "
            "rows that are set aside, which is often several times tighter."
        )
    if overall.method == "binomial" and not prover.design.grouped:
        return "More certifying rows would help: holdout_size says how many."
    return f"More certifying {unit} would help."


def _error_rate_caveats(
    claims: Sequence[Claim], baseline: float, prover: Prover, codes: set[str]
) -> list[Caveat]:
    if claims[0].bound < (baseline or 0.5):  # rows of one class leave only a coin to beat
        return []
    advice = _what_would_help(claims, baseline, prover)
    if "free-text" in codes:
        advice = "The voters ignore the free text in X, so first let them use it."
    if baseline:
        advice = f"Always naming the commonest class errs on {percent(baseline)}. {advice}"
    if is_vacuous(claims[0]):
        text = f"The bound is vacuous: it allows an error rate of 100%. {advice}"
        return [Caveat.of("vacuous", text)]
    if not baseline:
        return [Caveat.of("vacuous", f"The bound is no better than tossing a coin. {advice}")]
    return [Caveat.of("baseline", f"The bound is no better than the baseline. {advice}")]


def _vacuous_caveat(claim: Claim, claims: Sequence[Claim], prover: Prover) -> Caveat:
    metric = claim.metric
    units = f"certifying {prover.design.unit}"
    if isinstance(metric, ErrorQuantile):
        level = math.log(prover.delta) - sum(math.log(factor) for _, factor in claim.prices)
        needed = counted(math.ceil(level / math.log(metric.q)), units)
        has = f"{claim.n:,}"
        if claim.uncopied is not None and not prover.ignores_copies:
            has = f"{claim.uncopied.n:,} without a copy in training"
        text = f"The bound is vacuous: {metric.title} needs {needed}, and has {has}."
        return Caveat.of("vacuous", text)
    if isinstance(metric, Gap):
        fewest = min(compared_in(claim, claims), key=lambda each: each.n)
        cause = (
            f"The subgroup {name_of(fewest.subgroup)} has too few {units} for it: {fewest.n:,}. "
            "Merge small subgroups, or get more of their rows."
        )
    elif claim.observed_loss is None:
        cause = "No row counts for it."
    elif claim.observed_loss > 0.5:
        cause = "The observed figure is not much better."
    else:
        cause = f"More {units} would help."
    text = f"The bound is vacuous: that {metric.sentence(bound_of(claim))} holds for any model."
    return Caveat.of("vacuous", f"{text} {cause}")


def _baseline_caveats(claims: Sequence[Claim]) -> list[Caveat]:
    """One caveat for all the metrics on which a constant prediction does as well."""
    beaten = []
    for claim in claims:
        metric = claim.metric
        if claim.baseline is None or claim.observed is None or metric == ErrorRate():
            continue  # the error rate is held to more: its bound must beat the baseline
        gain = (claim.baseline - claim.observed) * (-1 if metric.at_least else 1)
        if gain <= TOLERANCE * abs(claim.baseline):
            constant = figure(metric, claim.baseline)
            beaten.append(f"{metric.title} is {observed_of(claim)}, against {constant}")
    if not beaten:
        return []
    text = "On the certifying rows, the model is no better than the best constant prediction"
    return [Caveat.of("baseline", f"{text}: {'; '.join(beaten)}.")]


def with_usefulness(
    caveats: Sequence[Caveat], claims: Sequence[Claim], baseline: float | None, prover: Prover
) -> list[Caveat]:
    """The caveats, with those on usefulness up to date.

    Tables by class and by subgroup mark their own vacuous bounds, since small ones often have them.
    """
    kept = [caveat for caveat in caveats if caveat.code not in ("vacuous", "baseline")]
    codes = {caveat.code for caveat in kept}
    # Without a proof, or where the labels do not match, that is the cause, and not the model.
    if prover.void or "label-mismatch" in codes:
        return kept
    if asks_for_error_rate(claims):
        kept += _error_rate_caveats(claims, baseline or 0.0, prover, codes)
    if prover.decision and not prover.decision.met:
        return kept  # its safe threshold is the cause, and has a caveat of its own
    for claim in family(claims, "metrics", "coverage"):
        said_above = claim.metric == claims[0].metric and claims[0].family == "overall"
        if is_vacuous(claim) and not said_above:
            kept.append(_vacuous_caveat(claim, claims, prover))
    return kept + _baseline_caveats(family(claims, "metrics"))
