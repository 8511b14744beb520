"""What a certificate is about: one fixed model, or a distribution over hypotheses.

To add a posterior, subclass ``Posterior`` as a frozen dataclass, and list the bounds that hold for
it in ``METHODS``. Files, ``verify``, the statement and the plots use only the interface of
``Posterior``, so they need no change.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from sk_pacbayes._certificate.claims import Claim, family
from sk_pacbayes._certificate.consistency import name_of_claim
from sk_pacbayes._certificate.designs import Design
from sk_pacbayes._certificate.faults import Faults, equal, ordered, require
from sk_pacbayes._certificate.json_forms import Amount, Factor, Positive, Rate
from sk_pacbayes._certificate.methods import METHODS, BoundTerms, Method
from sk_pacbayes._certificate.validity import POSTERIORS, Combination, why_invalid
from sk_pacbayes._utils.checks import Floats
from sk_pacbayes._utils.tagged import Tagged
from sk_pacbayes.bounds._kl import divergence
from sk_pacbayes.metrics import Gap
from sk_pacbayes.posteriors import conditioned_posterior, tempered_posterior

VOTE_NAMES = {"hard": "majority vote", "soft": "soft vote (averaged probabilities)"}


def weight_in_words(weights: Sequence[float]) -> str:
    """How many voters carry the weight. "A vote of 100 trees" would hide that one tree decides."""
    if len(weights) == 1:
        return ""
    falling = np.sort(weights)[::-1]
    # The heaviest voters that make up 99%, and all others that are as heavy as one of them.
    lightest = falling[np.count_nonzero(np.cumsum(falling)[:-1] < 0.99)]
    count = int(np.count_nonzero(falling >= lightest))
    share = "the weight" if np.count_nonzero(falling) == count else "at least 99% of the weight"
    return f", of which {count:,} {'carries' if count == 1 else 'carry'} {share}"


class Posterior(Tagged):
    """What is bounded. The defaults here are right for one model that saw no certifying row.

    If a subclass has ``weights`` and ``prior`` on voters, the certificate shows them as its own.

    Attributes
    ----------
    lam, n_lams : λ, and the number of values, fixed beforehand, that it was picked from
    """

    lam: float | None = None
    n_lams: int | None = None

    @property
    def kind(self) -> str:
        """The key of its table in ``METHODS``."""
        return "model"

    @property
    def predictor(self) -> str:
        """How it predicts: "model", "vote" or "gibbs"."""
        return self.kind

    @property
    def divergence(self) -> float | None:
        """Its KL from the prior, or None if it was fixed before the certifying rows were read."""
        return getattr(self, "kl", None)

    @property
    def out_of_bag(self) -> bool:
        return False

    @property
    def slack(self) -> float:
        """The most by which a measured loss may be too high, such as by a margin for rounding.

        That is safe for an upper bound, but a lower bound must subtract it. So a slack of 1 makes
        every lower bound 0.
        """
        return 0.0

    def method(self, name: str) -> Method:
        return METHODS[self.kind][name]

    # Bounds

    def terms(self, delta: float, design: Design) -> BoundTerms:
        """What its methods need beside the evidence."""
        return BoundTerms(
            delta=delta,
            kl=self.divergence or 0.0,  # a predictor fixed beforehand is its own prior: KL 0
            weights=np.array(getattr(self, "weights", ())),
            prior=np.array(getattr(self, "prior", ())),
            binary_losses=not design.grouped,
            lam=self.lam or math.nan,
        )

    def delta_divisors(self, claim: Claim) -> dict[str, int]:
        """For each setting that was tuned on the certifying rows, how many values were tried.

        δ is divided by each of these counts, so that the bound holds whichever value won.
        """
        n_lams = claim.n_lams or self.n_lams
        return {"lambda": n_lams} if n_lams and self.method(claim.method).grid else {}

    def alternatives(self, headline: Claim) -> dict[str, Claim]:
        """The claims that ``compare_bounds`` may state, by name, if they hold."""
        return {headline.method: headline}

    # Checks

    def format_errors_in(self, claims: Sequence[Claim]) -> Faults:
        """What makes the claims unreadable for this posterior."""
        for claim in claims:
            if claim.method not in METHODS[self.kind]:
                yield f"method cannot be {claim.method!r} for this kind of predictor"
            elif None in self.method(claim.method).arguments(claim.evidence) and not isinstance(
                claim.metric, Gap
            ):
                yield f"method={claim.method!r} needs statistics that are not there"

    def why_invalid(self, claim: Claim) -> str | None:
        """Why the claim's method, though in the table of this kind, does not hold here."""
        if self.method(claim.method).grid and not (self.lam and self.n_lams):
            return f"method={claim.method!r} needs a λ that was fixed beforehand."
        return None

    def contradictions(self, claims: Sequence[Claim], design: Design) -> Faults:
        """What contradicts its own fields, or the evidence about it."""
        yield from ()

    # Words

    def describe(self, model: str, headline: Claim) -> str:
        """The predictor in words. ``model`` describes its parts, such as the voters."""
        return model

    def allowances(self, headline: Claim) -> list[str]:
        """In words, each choice that used the certifying rows, and that the bounds allow for."""
        choices = self.delta_divisors(headline).items()
        return [f"a choice among {count} values of {name}" for name, count in choices if count > 1]


@dataclass(frozen=True)
class FixedModel(Posterior):
    """One model, fixed before the certifying rows were read."""

    def contradictions(self, claims: Sequence[Claim], design: Design) -> Faults:
        of_voters = {"risk", "n_pairs", "joint_error", "disagreement", "voter_risks"}
        for claim in claims:
            voted = of_voters & set(claim.evidence.measured())
            yield from require(not voted, "one fixed model has no statistics of voters")


@dataclass(frozen=True, kw_only=True)
class WeightedVoters(Posterior):
    """Weights on a finite list of voters, which vote or of which one is drawn.

    Attributes
    ----------
    combination : "vote" or "gibbs"
    kl : ``KL(weights‖prior)``, or None if the weights saw no certifying row
    weighting : how the weights were found, as the estimators' ``posterior=`` names it
    lam, n_lams : λ, and the number of values, fixed beforehand, that it was picked from.
        ``n_lams`` is None if λ was not picked from such a list
    epsilon : the privacy of a prior that looked at the certifying rows
    compared : the methods among which ``compare_bounds`` shares δ. They are stored, so that a
        method that is added later changes no stored result
    """

    combination: Literal["vote", "gibbs"]
    weights: tuple[Rate, ...]
    prior: tuple[Rate, ...]
    kl: Amount | None = None
    weighting: Literal["auto", "c-bound", "tempered", "bayes", "conditioned", "prior"] = "prior"
    voting: Literal["hard", "soft"] = "hard"
    holdout: Literal["split", "oob"] = "split"
    lam: Positive | None = None
    n_lams: Factor | None = None
    epsilon: Positive | None = None
    compared: tuple[str, ...] = ()

    @property
    def kind(self) -> str:
        return self.combination

    @property
    def out_of_bag(self) -> bool:
        return self.holdout == "oob"

    def terms(self, delta: float, design: Design) -> BoundTerms:
        binary = not design.grouped and self.voting == "hard"
        return replace(super().terms(delta, design), binary_losses=binary, epsilon=self.epsilon)

    def alternatives(self, headline: Claim) -> dict[str, Claim]:
        claims = {name: replace(headline, method=name) for name in self.compared}
        if "binomial" in claims and headline.evidence.values is not None:
            # With groups, the same test of a fixed vote is the mean bound.
            claims["binomial"] = replace(headline, method="mean")
        return claims

    def format_errors_in(self, claims: Sequence[Claim]) -> Faults:
        yield from super().format_errors_in(claims)
        per_voter = [self.prior]
        for claim in claims:
            for evidence in filter(None, (claim.evidence, claim.uncopied)):
                per_voter += [
                    tuple(x) for x in (evidence.voter_risks, evidence.voter_counts) if x is not None
                ]
        fits = self.weights and all(len(each) == len(self.weights) for each in per_voter)
        yield from require(fits, "weights, prior and evidence must have one figure for each voter")
        headline = claims[0]
        yield from require(
            (self.kl is None) == self.method(headline.method).needs_fixed_predictor,
            f"kl cannot be {self.kl} under the method {headline.method!r}",
        )
        if self.kind == "gibbs" and None in (headline.evidence.risk, headline.evidence.voter_risks):
            yield "a Gibbs classifier needs its risk and those of its voters"
        yield from require(set(self.compared) <= set(METHODS[self.kind]), "compared is unknown")

    def why_invalid(self, claim: Claim) -> str | None:
        method = self.method(claim.method)
        name = f"method={claim.method!r}"
        # A private prior has seen the certifying rows, but the last line here checks for that.
        left_at_prior = self.weighting == "prior"
        if method.needs_fixed_predictor and not (self.kl is None or left_at_prior):
            return f"{name} needs weights that saw no certifying row."
        if reason := super().why_invalid(claim):
            return reason
        if method.tempered_only and claim.family not in ("overall", "metrics"):
            return f"{name} holds only on the rows that the weights were tempered on."
        prior = "fixed" if self.epsilon is None else "private"
        settings = (self.weighting, prior, self.voting, self.holdout)
        return why_invalid(Combination(self.kind, claim.method, *settings))

    def contradictions(self, claims: Sequence[Claim], design: Design) -> Faults:
        weights = np.array(self.weights)
        yield from self._contradictions_in_settings(claims)
        yield from self._contradictions_in_weights(weights, claims[0])
        for claim in claims:
            yield from self._contradictions_in_evidence(weights, claim)
        errors = [c.observed_loss for c in family(claims, "classes") if c.observed_loss is not None]
        if errors and self.kind == "vote" and not design.grouped:
            between = ordered(min(errors), claims[0].observed_loss or 0, max(errors))
            yield from require(between, "empirical_risk is no average of the classes' errors")

    def _contradictions_in_settings(self, claims: Sequence[Claim]) -> Faults:
        method = self.method(claims[0].method)
        fits = self.weighting in POSTERIORS[self.kind]
        fits = fits and (self.weighting != "auto" or method.pairwise)
        yield from require(fits, f"its method has no posterior={self.weighting!r}")
        tempered = self.weighting in ("tempered", "bayes")
        yield from require(self.lam is None or tempered or method.grid, "nothing uses its lam")
        missing = tempered and self.lam is None and not method.needs_fixed_predictor
        yield from require(not missing, "its weights are tempered, but it has no lam")
        yield from require(self.lam or not self.n_lams, "it has n_lams but no lam")
        if family(claims, "predicted_classes", "coverage", "subgroups"):
            yield from require(method.needs_fixed_predictor, "its claims need a fixed predictor")
        if self.out_of_bag:
            yield from require(claims[0].family == "overall", "out of bag there are no metrics")

    def _contradictions_in_weights(self, weights: Floats, headline: Claim) -> Faults:
        prior = np.array(self.prior)
        yield from equal("the sum of weights", weights.sum(), 1.0)
        yield from equal("the sum of prior", prior.sum(), 1.0)
        yield from require(not weights[prior == 0].any(), "a voter without prior has weight")
        if self.kl is not None:
            yield from equal("kl", self.kl, divergence(weights, prior))
        if self.epsilon is not None:
            # A private prior puts half of its weight on one voter: see ``draw_private``.
            yield from require(ordered(0.5, prior.max()), "its prior is no private one")
        # Recompute the weights where a formula gives them. Any others are taken as they stand.
        implied = prior if self.weighting == "prior" else weights
        risks = headline.evidence.voter_risks
        if risks is not None and self.weighting == "tempered" and self.lam:
            n = max(headline.evidence.n, 1)
            implied = tempered_posterior(risks, n, lam=self.lam, prior=prior)
        if risks is not None and self.weighting == "conditioned":
            radius = np.ptp(np.array(risks)[weights > 0])
            implied = conditioned_posterior(risks, radius=radius, prior=prior)
        name = f"the weights' distance from those of posterior={self.weighting!r}"
        yield from equal(name, np.abs(weights - implied).max(), 0.0)

    def _contradictions_in_evidence(self, weights: Floats, claim: Claim) -> Faults:
        evidence = claim.evidence
        n = evidence.n
        name = name_of_claim(claim)
        if evidence.voter_risks is not None and evidence.risk is not None:
            yield from equal(f"risk of {name}", evidence.risk, weights @ evidence.voter_risks)
        if evidence.voter_counts is not None:
            most = claim.n_rows if self.out_of_bag else n
            fits = min(evidence.voter_counts) == n and max(evidence.voter_counts) <= most
            yield from require(fits, f"voter_counts of {name} contradict n")
        if self.kind == "gibbs" and n and evidence.risk is not None:
            yield from equal(f"the observed error of {name}", claim.observed_loss, evidence.risk)
        if self.out_of_bag:
            left_out = claim.family != "overall" or n < claim.n_rows
            fits = left_out and (evidence.n_pairs or 0) <= n and evidence.errors is None
            yield from require(fits, f"the statistics of {name} are not those of rows out of bag")
            return
        if evidence.n_pairs is not None:
            yield from equal(f"n_pairs of {name}", evidence.n_pairs, n)
        if self.kind == "vote" and n:
            yield from vote_contradictions(claim, name)

    def describe(self, model: str, headline: Claim) -> str:
        model += weight_in_words(self.weights)
        if self.kind == "vote":
            if len(self.weights) == 1:
                return model
            return f"a weighted {VOTE_NAMES[self.voting]} of {model}"
        if headline.family != "overall":
            return f"a random draw for each row, by the weights, from {model}"
        drawn = "a voter at random for each row"
        if self.voting == "soft":
            drawn += ", and a label from its probabilities"
        return f"a Gibbs classifier, which draws {drawn}; it has {model}"

    def allowances(self, headline: Claim) -> list[str]:
        choices = []
        if self.kl is not None and self.weighting != "prior":
            choices.append(f"weights fitted on the evidence (KL {self.kl:.3g})")
        choices += super().allowances(headline)
        if self.epsilon is not None:
            choices.append(f"a private prior (epsilon {self.epsilon:g})")
        return choices


def vote_contradictions(claim: Claim, name: str) -> Faults:
    """Contradictions among a vote's error, risk and joint error, measured on the same rows.

    Where the vote errs, at least half of the weight errs. So its error is at most twice the risk,
    and four times the joint error.
    """
    risk = claim.evidence.risk
    joint = claim.evidence.joint_error
    if risk is not None and joint is not None:
        yield from require(ordered(risk**2, joint, risk), f"joint_error of {name} is impossible")
        if (stated := claim.evidence.disagreement) is not None:
            yield from equal(f"disagreement of {name}", stated, 2 * (risk - joint))
    most = min(1 if risk is None else 2 * risk, 1 if joint is None else 4 * joint)
    observed = claim.observed_loss or 0
    yield from require(ordered(observed, most), f"the vote errs too often in {name}")
