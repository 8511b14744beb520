"""The parameters of the two classifiers, checked."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from sk_pacbayes._base.plan import Plan
from sk_pacbayes._ensemble.voters.fitted import Voters
from sk_pacbayes._ensemble.voters.recipes import Recipe, Trained, out_of_bag_refusal
from sk_pacbayes._ensemble.weights.settings import Settings
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.rows import Rows
from sk_pacbayes._utils.splitters import check_groups_reach


@dataclass(frozen=True, kw_only=True)
class VotingPlan(Plan):
    recipe: Recipe
    settings: Settings
    prior: Any
    prior_kind: str
    voting: str
    cv: Any
    memory: Any

    @property
    def weighs_on_training_rows(self) -> bool:
        return self.settings.rule.needs_fixed_predictor and self.settings.posterior != "prior"

    @property
    def needs_training_votes(self) -> bool:
        return self.weighs_on_training_rows or self.prior_kind == "learned"

    def check(self, rows: Rows) -> None:
        """Refuse all that can be told before a voter is fitted."""
        named = self.recipe.named_voters()
        self.settings.check_size(len(named), self.out_of_bag)
        # A search or a stack shows its methods only once it is fitted.
        plain = [pair for pair in named if hasattr(pair[1], "predict")]
        self.check_probabilities([pair for pair in plain if not model_types.is_search(pair[1])])
        self.recipe.check_arguments(rows.params)
        if "sample_weight" in rows.params and not rows.params["sample_weight"].any():
            raise ValueError("sample_weight is zero for every training row, so no voter can learn.")
        check_groups_reach("cv", self.cv, rows)
        if not self.out_of_bag:
            return
        objection = self.recipe.why_not_out_of_bag()
        if rows.params:
            objection = f"fit was given {', '.join(rows.params)}, which may weigh or add rows"
        if rows.groups is not None:
            objection = "with groups, a row that is left out still has its group in the sample"
        if objection:
            raise out_of_bag_refusal(objection)

    def check_probabilities(self, named: list[tuple[str, Any]]) -> None:
        """Refuse a voter without ``predict_proba`` if the settings need it."""
        if self.voting != "soft" and self.settings.posterior != "bayes":
            return
        wanted = "voting='soft'" if self.voting == "soft" else "posterior='bayes'"
        other = "voting='hard'" if self.voting == "soft" else "posterior='tempered'"
        for name, model in named:
            if not hasattr(model, "predict_proba"):
                raise ValueError(
                    f"{wanted} needs probabilities, but voter {name!r} "
                    f"({model_types.type_name(model)}) has no predict_proba. Use {other}."
                )

    def votes_softly(self, voters: Voters) -> bool:
        """Whether to average probabilities. "auto" does if the voters and the bound allow it."""
        if self.voting != "auto":
            return self.voting == "soft"
        models = (member.model for member in voters.members)
        able = all(
            hasattr(m, "predict_proba") and not model_types.is_thresholded(m) for m in models
        )
        return self.settings.reads_the_vote and able and not voters.votes_hard


def unused_parameter_warnings(
    params: Mapping[str, Any], plan: VotingPlan, trained: Trained
) -> Iterator[str]:
    """Warnings on parameters without effect. They are no errors, since a search may mix any."""
    settings = plan.settings
    voters = trained.voters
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
    if params["cv"] != 3 and not (plan.needs_training_votes and trained.refit and len(voters) > 1):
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
