"""Warnings about parameters of the two classifiers that have no effect.

They are no errors, since a search may combine such a parameter with any other.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from sk_pacbayes._ensemble.plan import VotingPlan
from sk_pacbayes._ensemble.training import Learned
from sk_pacbayes._utils import model_types


def remarks_on(params: Mapping[str, Any], plan: VotingPlan, learned: Learned) -> Iterator[str]:
    settings = plan.settings
    voters = learned.trained.voters
    uses_lam = settings.posterior in ("tempered", "bayes") or settings.rule.grid
    if params["lam"] != "auto" and not uses_lam:
        users = "posterior='tempered'"
        if settings.predictor == "gibbs":
            users += " or 'bayes', or method='catoni' or 'hoeffding',"
        if settings.counts_ballots:
            users = "Any other method"
        yield (
            f"lam={params['lam']!r} has no effect with posterior={params['posterior']!r} and "
            f"method={settings.method!r}. {users} would use it."
        )
    if params.get("radius", "auto") != "auto" and settings.posterior != "conditioned":
        yield (
            f"radius={params['radius']!r} has no effect with posterior={settings.posterior!r}. "
            "posterior='conditioned' would use it."
        )
    needs_votes = plan.weighs_on_training_rows or plan.prior_kind == "learned"
    if params["cv"] != 3 and not (needs_votes and learned.trained.refit and len(voters) > 1):
        yield (
            f"cv={params['cv']!r} has no effect here. A list of several unfitted models would use "
            "it, under method='binomial' or with a LearnedPrior. holdout says which rows certify."
        )
    thresholded = [
        member.name for member in voters.members if model_types.is_thresholded(member.model)
    ]
    if thresholded and plan.voting == "auto" and settings.reads_the_vote:
        yield (
            f"Voter {thresholded[0]!r} has a decision threshold, so the vote counts labels, and "
            "predict_proba gives the weight on each label: zeros and ones for a single voter. "
            "CertifiedThresholdClassifier and CertifiedClassifier keep a model's own "
            "probabilities. voting='hard' silences this."
        )
