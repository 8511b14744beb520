"""The counted vote: one vote with whole-number weights, picked on the certifying rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from sk_pacbayes._certificate.claims import Claim, family
from sk_pacbayes._certificate.designs import Design
from sk_pacbayes._certificate.faults import Faults, equal, require
from sk_pacbayes._certificate.figures import counted
from sk_pacbayes._certificate.json_forms import Amount, Rate
from sk_pacbayes._certificate.methods import COUNTED, METHODS
from sk_pacbayes._certificate.posterior import (
    VOTE_NAMES,
    Posterior,
    vote_contradictions,
    weight_in_words,
)
from sk_pacbayes.bounds._counted import MOST_BALLOTS, vote_kl


@dataclass(frozen=True, kw_only=True)
class CountedVote(Posterior):
    """A majority vote in which each voter has a whole number of ballots, or the prior's weight.

    Attributes
    ----------
    ballots : by voter. None is the vote whose weights are the prior
    names : those of the voters that have a ballot
    kl : ``ln(1/π)``, where π is this vote's chance under the prior over votes
    ties_err : whether a tie was counted as an error, and did not go to the first class
    compared : the methods among which ``compare_bounds`` shares δ
    """

    ballots: tuple[int, ...] | None
    names: tuple[str, ...]
    prior: tuple[Rate, ...]
    kl: Amount
    voting: Literal["hard", "soft"]
    ties_err: bool
    compared: tuple[str, ...]

    kind = COUNTED
    predictor = "vote"

    @property
    def slack(self) -> float:
        return float(self.ties_err)  # any of its errors may be a tie that is broken rightly

    @property
    def weights(self) -> tuple[float, ...]:
        if self.ballots is None:
            return self.prior
        total = sum(self.ballots)
        return tuple(count / total for count in self.ballots)

    def restated(self, claims: Sequence[Claim]) -> tuple[Claim, ...]:
        """Claims that were measured as if the vote were fixed, under the methods of this kind.

        The binomial bound is called "occam" here. The others keep their names, so the error rate
        of groups gets the mean bound, at this vote's share of δ.
        """
        return tuple(replace(c, method="occam") if c.method == "binomial" else c for c in claims)

    def alternatives(self, headline: Claim) -> dict[str, Claim]:
        claims = {name: replace(headline, method=name) for name in self.compared}
        # With groups, the counted vote's own bound is the mean bound.
        return claims | {"occam": headline} if headline.method == "mean" else claims

    def format_errors_in(self, claims: Sequence[Claim]) -> Faults:
        yield from super().format_errors_in(claims)
        yield from require(set(self.compared) <= set(METHODS[COUNTED]), "compared is unknown")
        if self.ballots is not None:
            fits = len(self.ballots) == len(self.prior) and 1 <= sum(self.ballots) <= MOST_BALLOTS
            yield from require(fits, f"it needs 1 to {MOST_BALLOTS} ballots, listed by voter")
        named = len(self.names) == np.count_nonzero(self.ballots or ())
        yield from require(named, "each voter with a ballot needs a name")

    def contradictions(self, claims: Sequence[Claim], design: Design) -> Faults:
        prior = np.array(self.prior)
        ballots = None if self.ballots is None else np.array(self.ballots)
        yield from equal("the sum of prior", prior.sum(), 1.0)
        yield from equal("the kl of its ballots", self.kl, vote_kl(ballots, prior))
        yield from vote_contradictions(claims[0], "all rows")
        if self.ties_err:
            # Which class a tied row is predicted as is not known.
            others = family(claims, "predicted_classes", "metrics", "subgroups")
            yield from require(not others, "its claims need a rule for ties")

    def describe(self, model: str, headline: Claim) -> str:
        vote = VOTE_NAMES[self.voting]
        if self.ballots is None:
            words = f"a {vote} of {model}{weight_in_words(self.prior)}, with the prior's weights"
        else:
            counts = filter(None, self.ballots)
            cast = (f"{count} for {name}" for count, name in zip(counts, self.names, strict=True))
            words = f"a counted {vote} of {model}. Ballots: {', '.join(cast)}"
        if self.ties_err:
            words += ". A tie counts as an error"
        return words

    def allowances(self, headline: Claim) -> list[str]:
        choice = "the prior's weights over any counted vote"
        if self.ballots is not None:
            choice = counted(sum(self.ballots), "ballots")
        return [f"the choice of {choice}, at a cost of {self.kl:.3g} nats"]
