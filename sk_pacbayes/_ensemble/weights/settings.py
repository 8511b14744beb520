"""The settings that say how the weights are chosen and bounded, and the choice that results."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sk_pacbayes._certificate.methods import Method, choices_for
from sk_pacbayes._certificate.validity import POSTERIORS, VOTINGS, Combination, require_proof
from sk_pacbayes._utils.checks import Floats, check_auto_or_number, check_chance, check_choice

# A table of pairs is 128 MiB at this size, and a fit holds a few of them.
MAX_PAIRWISE_VOTERS = 4096
# A voter below this can only change a vote that is within this of a tie.
_LEAST_WEIGHT = 0.02
# Up to this many voters, a Gibbs classifier's default bound is Occam's, which bounds each voter
# exactly and pays for their number. Among more voters that are nearly alike, a PAC-Bayes bound pays
# less by spreading the weight. "benchmarks/tightness.py --parts occam" shows where that begins.
MOST_VOTERS_FOR_OCCAM = 50


@dataclass(frozen=True)
class Settings:
    """The estimator's parameters for weighting and bounding, with each "auto" settled.

    ``predictor`` is "vote" or "gibbs". ``lam`` and ``radius`` are None where they are left to be
    tuned. ``prunes`` says that voters with next to no weight get none.
    """

    predictor: str
    method: str
    posterior: str
    lam: float | None
    radius: float | None
    delta: float
    prunes: bool = False

    @property
    def rule(self) -> Method:
        return choices_for(self.predictor)[self.method]

    @property
    def counts_ballots(self) -> bool:
        """Whether it is the counted vote, whose weights are whole numbers of ballots."""
        return (self.predictor, self.method) == ("vote", "occam")

    @property
    def reads_the_vote(self) -> bool:
        """Whether the bound comes from the vote's own errors, and not from those of its voters."""
        return self.rule.needs_fixed_predictor or self.counts_ballots

    @property
    def exact_ties(self) -> bool:
        """Whether the weights have exact values on paper, so that ties must survive rounding."""
        return self.posterior == "prior" or self.counts_ballots

    @property
    def pairwise(self) -> bool:
        """Whether fitting the weights takes each pair of voters' joint error."""
        if self.rule.needs_fixed_predictor or self.posterior == "prior":
            return False
        return self.rule.pairwise or self.posterior == "c-bound"

    def check_size(self, n_voters: int, out_of_bag: bool = False) -> None:
        """Refuse more voters than a table of all their pairs can hold."""
        pairwise = self.pairwise or (out_of_bag and self.rule.pairwise)
        if pairwise and n_voters > MAX_PAIRWISE_VOTERS:
            raise ValueError(
                f"method={self.method!r} with posterior={self.posterior!r} keeps a table of all "
                f"pairs of voters, so it takes at most {MAX_PAIRWISE_VOTERS} voters; got "
                f"{n_voters}. Use fewer voters, or method='occam', 'first-order' or 'binomial'."
            )


@dataclass(frozen=True)
class FittedWeights:
    """Fitted weights, and how their λ was chosen.

    ``n_lams`` is the number of values, fixed beforehand, that λ was picked from: 1 for a given
    λ, and None where λ was tuned freely or there is none. ``curve`` holds ``lam``, ``risk``, ``kl``
    and ``bound`` along λ, for a tempered posterior.
    """

    weights: Floats
    lam: float | None = None
    n_lams: int | None = None
    curve: dict[str, Floats] | None = None


def pruned(choice: FittedWeights, settings: Settings) -> FittedWeights:
    """The weights without the negligible ones. The bound must be computed afterwards.

    A vote's bounds hold for any weights. A Gibbs classifier must keep its tempered weights. But
    under "occam" its best λ is a huge one, which leaves weights such as 1e-80 on all voters but the
    best. Those are 0 to within rounding. A prior is the user's own choice.
    """
    if settings.prunes and settings.predictor == "vote" and settings.posterior != "prior":
        least = _LEAST_WEIGHT
    elif (settings.method, settings.posterior, settings.lam) == ("occam", "tempered", None):
        least = 1e-12
    else:
        return choice
    weights = np.where(choice.weights < least, 0, choice.weights)
    return replace(choice, weights=weights / weights.sum())


def resolve_settings(
    predictor: str,
    *,
    method: Any,
    delta: Any,
    prior: str,
    posterior: Any = "auto",
    lam: Any = "auto",
    radius: Any = "auto",
    voting: Any = "hard",
    out_of_bag: bool = False,
    n_voters: int | None = None,
) -> Settings:
    """Check the parameters, settle "auto" from them alone, and refuse what has no proof.

    ``prior`` is its kind: "fixed", "learned" or "private". ``n_voters`` is None where it is not
    known beforehand, as for a search.
    """
    delta = check_chance("delta", delta)
    lam = check_auto_or_number("lam", lam)
    radius = check_auto_or_number("radius", radius, zero=True)
    check_choice("posterior", posterior, POSTERIORS[predictor])
    check_choice("voting", voting, ("auto", *VOTINGS) if predictor == "vote" else VOTINGS)
    check_choice("method", method, ("auto", *choices_for(predictor)))
    counts_ballots = (predictor, method) == ("vote", "occam")
    if posterior == "auto" and lam is not None and not counts_ballots:
        posterior = "tempered"
    if method == "auto":
        if prior == "private":  # few bounds can pay for a prior that saw the certifying rows
            method = "kl" if predictor == "gibbs" else "first-order"
        elif predictor == "vote":
            method = "c-bound" if out_of_bag else "binomial"
        elif n_voters is not None and n_voters <= MOST_VOTERS_FOR_OCCAM:
            method = "occam"
        else:
            method = "catoni" if posterior == "tempered" and lam is None else "kl"
    voting = "hard" if voting == "auto" else voting  # either has a proof wherever the other has
    holdout = "oob" if out_of_bag else "split"
    require_proof(Combination(predictor, method, posterior, prior, voting, holdout))
    rule = choices_for(predictor)[method]
    if posterior == "auto" and rule.needs_fixed_predictor:
        posterior = "c-bound"
    elif posterior == "auto" and not (rule.pairwise or counts_ballots):
        # A bound that grows with the risk and the KL alone is least at a tempered posterior.
        posterior = "tempered"
    elif posterior == "bayes" and lam is None:
        lam = 1.0
    return Settings(predictor, method, posterior, lam, radius, delta)
