"""The one path through ``fit``::

    X, y ─ split ─┬─ training rows ──► voters ──► prior (and the weights, under "binomial")
                  │                      │            │
                  └─ certifying rows ──► votes ──► statistics ──► weights ──► certificate

Certifying rows flow right, never back, and nothing is refitted afterwards.
"""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from sk_pacbayes._certifying import Outcome, Task, certify_sample
from sk_pacbayes._checks import Ints
from sk_pacbayes._data import copies
from sk_pacbayes._data.labels import Labels, distinct, positions, union
from sk_pacbayes._data.rows import Rows
from sk_pacbayes._data.split import Split, check_groups_reach, is_splitter, split_rows
from sk_pacbayes._evaluation.measuring import Sample
from sk_pacbayes._evaluation.polls import unseen_rows
from sk_pacbayes._evaluation.practice import training_votes
from sk_pacbayes._parallel import Workers
from sk_pacbayes._theory.methods import METHODS
from sk_pacbayes._theory.prior_weights import PriorSources
from sk_pacbayes._theory.settings import Settings
from sk_pacbayes._theory.training_votes import weights_apart
from sk_pacbayes._theory.weights import Choice
from sk_pacbayes._voters import kinds, memorised
from sk_pacbayes._voters.fitting import Context
from sk_pacbayes._voters.recipes import Recipe, Trained
from sk_pacbayes._voters.voters import Voters

_SHARE, _SHARE_IF_FROZEN = 0.3, 0.7


class Seeds(NamedTuple):
    """One seed for each use, so that changing a method moves neither the split nor the voters."""

    split: int
    voters: int
    practice: int
    prior: int
    draws: int


@dataclass(frozen=True)
class Plan:
    """The estimator's parameters, each of them checked."""

    recipe: Recipe
    settings: Settings
    prior: Any
    prior_kind: str
    voting: str
    holdout: Any
    cv: Any
    seeds: Seeds
    workers: Workers

    @property
    def out_of_bag(self) -> bool:
        return isinstance(self.holdout, str) and self.holdout == "oob"

    @property
    def fits_weights_apart(self) -> bool:
        return self.settings.weights_apart and self.settings.posterior != "prior"

    def check(self, rows: Rows) -> None:
        """Refuse all that can be told before a voter is fitted."""
        named = self.recipe.named()
        self.settings.check_size(len(named), self.out_of_bag)
        # A search or a stack shows its methods only once it is fitted.
        plain = [pair for pair in named if hasattr(pair[1], "predict")]
        self.check_probabilities([pair for pair in plain if not kinds.is_search(pair[1])])
        self.recipe.check_arguments(rows.params)
        check_groups_reach("cv", self.cv, rows)
        if not self.out_of_bag:
            return
        objection = self.recipe.out_of_bag_objection()
        if rows.params:
            objection = f"fit was given {', '.join(rows.params)}, which may weigh or add rows"
        if rows.groups is not None:
            objection = "with groups, a row that is left out still has its group in the sample"
        if objection:
            raise ValueError(
                "holdout='oob' has a proof only if each voter learns from its own random sample "
                f"alone, but {objection}. The nearest valid choice is holdout='auto'."
            )

    def check_probabilities(self, named: list[tuple[str, Any]]) -> None:
        if self.voting != "soft" and self.settings.posterior != "bayes":
            return
        wanted = "voting='soft'" if self.voting == "soft" else "posterior='bayes'"
        other = "voting='hard'" if self.voting == "soft" else "posterior='tempered'"
        for name, model in named:
            if not hasattr(model, "predict_proba"):
                raise ValueError(
                    f"{wanted} needs probabilities, but voter {name!r} "
                    f"({kinds.type_name(model)}) has no predict_proba. Use {other}."
                )

    def votes_softly(self, voters: Voters) -> bool:
        if self.voting != "auto":
            return self.voting == "soft"
        models = (member.model for member in voters.members)
        able = all(hasattr(m, "predict_proba") and not kinds.is_thresholded(m) for m in models)
        return self.settings.weights_apart and able and not voters.votes_hard


@dataclass(frozen=True)
class Result:
    voters: Voters
    soft: bool
    holdout_indices: Ints | None
    outcome: Outcome


def _split(plan: Plan, rows: Rows) -> Split:
    if plan.out_of_bag:
        if len(rows) < 2:
            raise ValueError("holdout='oob' needs 2 rows or more; got 1 sample.")
        return Split(np.arange(len(rows)), np.arange(len(rows)))
    learns = plan.fits_weights_apart or plan.prior_kind == "learned"
    trains = plan.recipe.trains or (learns and len(plan.recipe.named()) > 1)
    holdout = plan.holdout
    if isinstance(holdout, str):
        holdout = _SHARE if plan.recipe.trains else _SHARE_IF_FROZEN if trains else 1.0
    split = split_rows(holdout, rows, plan.seeds.split, trains=trains)
    if "sample_weight" in rows.params and not rows.params["sample_weight"][split.training].any():
        raise ValueError("sample_weight is zero for every training row, so no voter can learn.")
    return split


def _learn(plan: Plan, training: Rows, labels: Labels) -> tuple[Trained, Task]:
    """The voters, the prior, and weights that are fitted apart: from the training rows alone."""
    settings, workers = plan.settings, plan.workers
    context = Context(np.random.default_rng(plan.seeds.voters), workers, labels)
    trained = plan.recipe.train(training, context)
    voters = trained.voters
    # A search says only now what its voters are.
    settings.check_size(len(voters), plan.out_of_bag)
    plan.check_probabilities([(member.name, member.model) for member in voters.members])
    soft = plan.votes_softly(voters)

    votes = cache(lambda: training_votes(trained, soft, plan.cv, plan.seeds.practice, workers))
    prior = PriorSources(
        [name for name, _ in plan.recipe.named()] or voters.names,
        voters.weights,
        votes if len(voters) > 1 else None,
        needs_variety=settings.weights_apart or METHODS[settings.method].pairwise,
    ).weights(plan.prior)
    choice = Choice(prior) if settings.weights_apart else None
    if plan.fits_weights_apart and len(voters) > 1:
        practised = votes()
        with workers.stage("Optimising weights", None, "steps") as progress:
            choice = weights_apart(settings, practised, prior, progress.advance)
    return trained, Task(voters, settings, prior, voters.description, soft, choice)


def _unlearned(classes: Labels, voters: Voters) -> list[str]:
    unknown = classes[~np.isin(classes, voters.classes)].tolist()
    if not unknown:
        return []
    return [
        f"{len(unknown)} class(es) had no training rows, so no voter can predict them: "
        f"{', '.join(map(repr, unknown[:10]))}{', ...' * (len(unknown) > 10)}. The bound counts "
        "their rows as errors. More rows would help; trying other seeds would void the proof."
    ]


def _leaks(plan: Plan, rows: Rows, split: Split, truth: Ints, classes: Labels) -> list[str]:
    caveats = copies.oversampling(rows, truth, classes)
    caveats += copies.validation_leaks(rows, split.certifying)
    if frozen := plan.recipe.frozen():
        # Rows chosen by hand may rightly leave a frozen model's own rows on the training side.
        suspect = rows.take(split.certifying) if is_splitter(plan.holdout) else rows
        caveats += memorised.trained_on(frozen, suspect.X, suspect.y)
    return caveats


def follow(plan: Plan, rows: Rows) -> Result:
    plan.check(rows)
    split, labels = _split(plan, rows), distinct(rows.y)
    # Out of bag every row is a training row, and the voters' own samples keep the two apart.
    trained, task = _learn(plan, rows if plan.out_of_bag else rows.take(split.training), labels)

    classes = union(labels, trained.voters.classes, "the voters")
    voters, truth = (
        trained.voters.after(trained.steps).with_classes(classes),
        positions(rows.y, classes),
    )
    sample = Sample.of(rows.X, split.certifying, truth, rows.groups)
    if plan.out_of_bag:
        own = trained.samples() if trained.samples else [split.training] * len(voters)
        sample = replace(sample, unseen=unseen_rows(own, len(voters), sample.rows, len(rows)))
    caveats = [*split.caveats, *_unlearned(labels, trained.voters)]
    task = replace(
        task,
        poll=voters,
        epsilon=float(plan.prior.epsilon) if plan.prior_kind == "private" else None,
        seed=plan.seeds.prior,
        sample_weight=any(key.split("__")[-1] == "sample_weight" for key in rows.params),
        caveats=(*caveats, *_leaks(plan, rows, split, truth, classes)),
    )
    outcome = certify_sample(task, sample, plan.workers)
    return Result(voters, task.soft, None if plan.out_of_bag else split.certifying, outcome)
