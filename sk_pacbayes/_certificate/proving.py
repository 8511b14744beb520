"""The prices and the bound of each claim, from its evidence alone.

A new certificate gets its bounds here too, so what is stored is always enough to recheck them.
"""

import math
from collections import Counter
from dataclasses import replace

import numpy as np

from sk_pacbayes._certificate.format1 import COMPARED
from sk_pacbayes._certificate.methods import CLAIM_METHODS, Terms
from sk_pacbayes._certificate.statement import Claim, Price, Statement
from sk_pacbayes._certificate.validity import Combination, objection


def _is_target(statement: Statement, claim: Claim, family_size: int) -> bool:
    """Whether the search for a threshold proved this claim, at the level that it has now."""
    decision = statement.decision
    if decision is None or (claim.family, claim.metric) != ("metrics", decision.metric):
        return False
    level = statement.delta / (family_size * statement.procedure.n_candidates)
    return decision.met and level == decision.level


def _prices(statement: Statement, claim: Claim, family_size: int) -> tuple[Price, ...]:
    procedure, decision = statement.procedure, statement.decision
    factors = {"family": family_size, "search": procedure.n_candidates}
    if CLAIM_METHODS[claim.method].grid:
        factors["lambda"] = claim.n_lams or procedure.n_lams or 1
    chosen = decision and decision.affects(claim.metric, statement.unit == "groups")
    if decision and chosen and not _is_target(statement, claim, family_size):
        factors["thresholds"] = decision.n_thresholds
    return tuple(Price(*each) for each in factors.items() if each[1] > 1)


def _terms(statement: Statement) -> Terms:
    return Terms(
        delta=statement.delta,
        kl=statement.kl or 0.0,  # weights that saw no certifying row are their own prior
        weights=np.array(statement.weights or ()),
        prior=np.array(statement.prior or ()),
        binary_losses=statement.unit == "rows" and statement.procedure.voting == "hard",
        lam=statement.procedure.lam or math.nan,
        epsilon=statement.procedure.epsilon,
    )


def _loss_bound(statement: Statement, terms: Terms, claim: Claim, family_size: int) -> float:
    method = CLAIM_METHODS[claim.method]
    price = math.prod(factor for _, factor in _prices(statement, claim, family_size))
    terms = replace(
        terms,
        delta=terms.delta / price,
        lam=claim.lam or terms.lam,
        quantile=getattr(claim.metric, "q", math.nan),
    )
    if "errors" in method.reads:  # even a soft vote is right or wrong on a row
        one_row = statement.unit == "rows" or not claim.metric.is_row_mean
        terms = replace(terms, binary_losses=one_row)
    bound = method.bound(claim.evidence, terms)
    if claim.evidence.errors is None and claim.evidence.values is not None:
        bound = max(bound, claim.observed_loss or 0.0)  # it rests on a part of what was observed
    if statement.decision and _is_target(statement, claim, family_size):
        return max(bound, statement.decision.target_loss)  # the target is all that was proved
    return bound


def with_prices(statement: Statement) -> Statement:
    """Fill in what follows from each claim's ``loss_bound`` and from its place in the statement."""
    sizes, decision = Counter(claim.family for claim in statement.claims), statement.decision

    def filled(claim: Claim) -> Claim:
        bound, size = claim.metric.bound(claim.loss_bound), sizes[claim.family]
        if decision and claim.loss_bound == decision.target_loss:
            bound = decision.target if _is_target(statement, claim, size) else bound
        return replace(claim, bound=bound, prices=_prices(statement, claim, size))

    return replace(statement, claims=tuple(map(filled, statement.claims)))


def proved(statement: Statement) -> Statement:
    """The statement with each bound computed afresh."""
    sizes, terms = Counter(claim.family for claim in statement.claims), _terms(statement)
    claims = (
        replace(claim, loss_bound=_loss_bound(statement, terms, claim, sizes[claim.family]))
        for claim in statement.claims
    )
    return with_prices(replace(statement, claims=tuple(claims)))


def with_class_lams(statement: Statement) -> Statement:
    """Each class picks λ from the grid for its own count, and pays for it.

    The λ that suits all rows makes the bound on a small class vacuous.
    """
    terms, size = _terms(statement), len(statement.family("classes"))

    def tuned(claim: Claim) -> Claim:
        grid = CLAIM_METHODS[claim.method].grid
        if claim.family != "classes" or grid is None or not claim.n:
            return claim
        lams = grid(claim.n, statement.delta / size).tolist()
        options = (replace(claim, lam=lam, n_lams=len(lams)) for lam in lams)
        return min(options, key=lambda option: _loss_bound(statement, terms, option, size))

    return replace(statement, claims=tuple(map(tuned, statement.claims)))


def objection_to(statement: Statement, claim: Claim) -> str | None:
    """Why the claim's method does not hold for the statement's predictor, or None if it does."""
    procedure, method = statement.procedure, CLAIM_METHODS[claim.method]
    name = f"method={claim.method!r}"
    kinds = ("model", "vote") if method.needs_fixed_predictor else (method.predictor,)
    if statement.predictor not in kinds:
        return f"{name} does not bound this kind of predictor."
    left_at_prior = procedure.posterior == "prior"  # a private one is refused below
    if method.needs_fixed_predictor and not (statement.kl is None or left_at_prior):
        return f"{name} needs weights that saw no certifying row."
    if method.grid and not (procedure.n_lams and procedure.lam):
        return f"{name} needs a λ that was fixed beforehand."
    if None in method.arguments(claim.evidence):
        return f"{name} needs statistics that are not there."
    prior = "fixed" if procedure.epsilon is None else "private"
    settings = (procedure.posterior, prior, procedure.voting, procedure.holdout)
    return objection(Combination(statement.predictor, claim.method, *settings))


def compare(statement: Statement) -> dict[str, float]:
    """Each method that holds for the statement's weights, at an equal share of δ."""
    overall, terms = statement.headline, _terms(statement)
    claims = {name: replace(overall, method=name) for name in COMPARED[statement.predictor]}
    if "binomial" in claims and overall.evidence.values is not None:
        claims["binomial"] = replace(overall, method="mean")
    valid = {name: claim for name, claim in claims.items() if not objection_to(statement, claim)}
    return {name: _loss_bound(statement, terms, claim, len(valid)) for name, claim in valid.items()}
