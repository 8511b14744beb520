"""Computing the bound of each claim from its evidence alone.

Whenever several things must hold at once, or one was picked from several, δ is divided by their
number (a union bound). ``Claim.prices`` lists these divisors.

``fit`` and ``verify`` both use this code, so what is stored is always enough to recheck a bound.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from sk_pacbayes._certificate.claims import Claim, Decision, Price, family
from sk_pacbayes._certificate.consistency import name_of_claim
from sk_pacbayes._certificate.designs import Design
from sk_pacbayes._certificate.evidence import Evidence
from sk_pacbayes._certificate.faults import TOLERANCE, Faults, differs
from sk_pacbayes._certificate.gaps import bound_on_gap, compared_in, floor_of_gap
from sk_pacbayes._certificate.json_forms import is_same
from sk_pacbayes._certificate.methods import BoundTerms, Method, method_on_a_part
from sk_pacbayes._certificate.posterior import Posterior
from sk_pacbayes.metrics import Gap


@dataclass(frozen=True, kw_only=True)
class Prover:
    """All that the bounds of a certificate depend on, beside its claims.

    Attributes
    ----------
    void : a caveat leaves no proof, so every bound is the one that needs no evidence
    ignores_copies : the user has assumed that copies across the split do no harm
    intervals : each claim that has another side shares its level between the two
    """

    delta: float
    posterior: Posterior
    design: Design
    n_candidates: int
    decision: Decision | None
    void: bool
    ignores_copies: bool
    intervals: bool = False

    @cached_property
    def _terms(self) -> BoundTerms:
        return self.posterior.terms(self.delta, self.design)

    def _decision_that_proves(self, claim: Claim, family_size: int) -> Decision | None:
        """The search for a threshold, if it proved this claim at the level that it has now."""
        decision = self.decision
        if decision is None or (claim.family, claim.metric) != ("metrics", decision.metric):
            return None
        level = self.delta / (family_size * self.n_candidates)
        return decision if decision.met and level == decision.level else None

    def _has_two_sides(self, claim: Claim) -> bool:
        """Whether it gets an interval. A threshold's target cannot: its tests used all of its δ."""
        if not self.intervals:
            return False
        decision = self.decision
        is_target = decision and (claim.family, claim.metric) == ("metrics", decision.metric)
        has_other_side = self.posterior.method(claim.method).two_sided and self.posterior.slack < 1
        return has_other_side and not is_target

    def _delta_divisors(self, claim: Claim, family_size: int) -> tuple[Price, ...]:
        factors = {"family": family_size, "search": self.n_candidates}
        factors |= self.posterior.delta_divisors(claim)
        decision = None if self._decision_that_proves(claim, family_size) else self.decision
        if decision and decision.affects(claim.metric, self.design.grouped):
            factors["thresholds"] = decision.n_thresholds
        if self._has_two_sides(claim):
            factors["sides"] = 2
        return tuple(Price(name, factor) for name, factor in factors.items() if factor > 1)

    def _tests(
        self, claim: Claim, divisor: int, target: Decision | None
    ) -> Iterator[tuple[Method, Evidence, BoundTerms]]:
        """The method, evidence and terms for all rows, and for those without a copy in training.

        The first is right if the copies are natural, and the second if they are not. So a claim
        takes the worse of the two.
        """
        tests = [(claim.method, claim.evidence, divisor)]
        if claim.uncopied is not None and not self.ignores_copies:
            # A search for a threshold tested all rows. On the others, δ must be shared among all
            # the thresholds that it could have ended on.
            n_thresholds = target.n_thresholds if target else 1
            name = method_on_a_part(self.posterior.kind, claim.method)
            tests.append((name, claim.uncopied, divisor * n_thresholds))
        for name, evidence, n_shares in tests:
            method = self.posterior.method(name)
            terms = replace(
                self._terms,
                delta=self.delta / n_shares,
                lam=claim.lam or self._terms.lam,
                quantile=getattr(claim.metric, "q", math.nan),
            )
            if "errors" in method.reads:  # even a soft vote is right or wrong on a row
                binary = self.design.has_one_row_each(claim) and evidence.values is None
                terms = replace(terms, binary_losses=binary)
            yield method, evidence, terms

    def _proved(self, claim: Claim, family_size: int) -> Claim:
        """The claim with its bounds. ``family_size`` claims must hold together with this one."""
        prices = self._delta_divisors(claim, family_size)
        floor = 0.0 if self.intervals else None
        if self.void:
            return replace(claim._unproved(), loss_floor=floor, prices=prices)

        target = self._decision_that_proves(claim, family_size)
        tests = list(self._tests(claim, math.prod(factor for _, factor in prices), target))
        observed = claim.observed_loss or 0.0
        loss_bound = max(method.bound(evidence, terms) for method, evidence, terms in tests)
        if claim.evidence.errors is None and claim.evidence.values is not None:
            loss_bound = max(loss_bound, observed)  # it rests on a part of what was seen
        bound = claim.metric.bound(loss_bound)
        if target and loss_bound <= target.target_loss:  # the target is all that was proved
            loss_bound = target.target_loss
            bound = target.target  # as it was typed, and not one minus one minus that

        if self._has_two_sides(claim):
            slack = self.posterior.slack
            floors = [method.floor(evidence, terms, slack) for method, evidence, terms in tests]
            floor = min(*floors, observed, loss_bound)
        return replace(claim, loss_bound=loss_bound, bound=bound, loss_floor=floor, prices=prices)

    def _proved_gap(self, gap: Claim, claims: Sequence[Claim], family_size: int) -> Claim:
        """A gap is bounded by intervals on its subgroups, at the gap's own share of δ."""
        subgroups = compared_in(gap, claims)
        with_intervals = replace(self, intervals=True)
        n_shares = family_size * (1 + self._has_two_sides(gap))
        loss_bound = bound_on_gap(gap, [with_intervals._proved(c, n_shares) for c in subgroups])
        floor = None
        if self.intervals:
            n_shares *= len(subgroups)
            floor = floor_of_gap(gap, [self._proved(c, n_shares) for c in subgroups])
        prices = self._delta_divisors(gap, family_size)
        return replace(gap, loss_bound=loss_bound, bound=math.nan, loss_floor=floor, prices=prices)

    def proved(self, claims: Sequence[Claim]) -> tuple[Claim, ...]:
        """The claims with their divisors of δ, and each bound computed afresh."""
        sizes = Counter(claim.family for claim in claims)
        return tuple(
            self._proved_gap(claim, claims, sizes[claim.family])
            if isinstance(claim.metric, Gap)
            else self._proved(claim, sizes[claim.family])
            for claim in claims
        )

    def with_divisors(self, claims: Sequence[Claim]) -> tuple[Claim, ...]:
        """The claims with their ``prices`` filled in, and their bounds left as they are."""
        sizes = Counter(claim.family for claim in claims)
        return tuple(replace(c, prices=self._delta_divisors(c, sizes[c.family])) for c in claims)

    def with_class_lams(self, claims: Sequence[Claim]) -> tuple[Claim, ...]:
        """Let each class pick its own λ from a grid for its number of rows, sharing δ among them.

        The λ that suits all rows would make the bound on a small class vacuous.
        """
        size = len(family(claims, "classes"))

        def tuned(claim: Claim) -> Claim:
            grid = self.posterior.method(claim.method).grid
            if claim.family != "classes" or grid is None or not claim.n:
                return claim
            lams = grid(claim.n, self.delta / size).tolist()
            options = (replace(claim, lam=lam, n_lams=len(lams)) for lam in lams)
            return min(options, key=lambda option: self._proved(option, size).loss_bound)

        return tuple(map(tuned, claims))

    def compare(self, headline: Claim) -> dict[str, float]:
        """Each method that holds for the posterior, at an equal share of δ."""
        valid = {
            name: claim
            for name, claim in self.posterior.alternatives(headline).items()
            if None not in self.posterior.method(claim.method).arguments(claim.evidence)
            and not self.posterior.why_invalid(claim)
        }
        return {name: self._proved(claim, len(valid)).loss_bound for name, claim in valid.items()}

    def contradictions(self, claims: Sequence[Claim]) -> Faults:
        """Methods that do not hold here, and bounds that the evidence does not give."""
        yield from filter(None, map(self.posterior.why_invalid, claims))
        if self.decision and not self.posterior.method(claims[0].method).needs_fixed_predictor:
            yield "a threshold needs a fixed predictor"
        for stated, fresh in zip(claims, self.proved(claims), strict=True):
            # A quantile is one of the stored values, in units of any size.
            allowed = 0 if stated.metric.method == "quantile" else TOLERANCE
            same_loss = math.isclose(stated.loss_bound, fresh.loss_bound, abs_tol=allowed)
            in_own_units = (fresh.bound, stated.metric.bound(stated.loss_bound))
            name = "bound" if stated is claims[0] else f"the bound of {name_of_claim(stated)}"
            if not same_loss:
                yield differs(name, in_own_units[1], fresh.bound)
            elif not any(is_same(stated.bound, each) for each in in_own_units):
                yield differs(name, stated.bound, fresh.bound)
            floors = (stated.loss_floor or 0.0, fresh.loss_floor or 0.0)
            as_asked = (stated.loss_floor is not None) == self.intervals
            if not (as_asked and math.isclose(*floors, abs_tol=allowed)):
                yield differs(f"the other end of {name}", stated.other_end, fresh.other_end)
