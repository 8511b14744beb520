"""All that the two classifiers learn from the training rows: voters, prior, and perhaps weights."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pickle import PicklingError
from typing import Any

import joblib
import numpy as np
import sklearn
from sklearn import get_config
from sklearn.utils.validation import check_memory

from sk_pacbayes._ensemble.training_votes import training_votes
from sk_pacbayes._ensemble.voters.built_in import Tabular, with_quick_voters
from sk_pacbayes._ensemble.voters.fit_jobs import TrainingContext
from sk_pacbayes._ensemble.voters.recipes import Recipe, Trained
from sk_pacbayes._ensemble.voting_plan import VotingPlan
from sk_pacbayes._ensemble.weights.from_training import training_weights
from sk_pacbayes._ensemble.weights.prior import prior_weights
from sk_pacbayes._ensemble.weights.settings import FittedWeights
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.checks import Floats, warn_caller
from sk_pacbayes._utils.labels import Labels, distinct
from sk_pacbayes._utils.rows import Rows
from sk_pacbayes._version import __version__

_MANY_CLASSES = 100
_VERY_MANY_CLASSES = 1000


@dataclass(frozen=True)
class Learned:
    """The result of training. ``choice`` has the weights, if the method needs them fixed by now."""

    trained: Trained
    soft: bool
    prior: Floats
    choice: FittedWeights | None


def _warn_of_many_classes(recipe: Recipe, training: Rows) -> None:
    n_classes = distinct(training.y).size
    if n_classes <= _MANY_CLASSES or not recipe.trains:
        return
    parts = model_types.unfitted_parts([model for _, model in recipe.named_voters()])
    tree_models = (*model_types.FORESTS, *model_types.TREES)
    n_trees = sum(
        getattr(each, "n_estimators", 1) for each in parts if isinstance(each, tree_models)
    )
    # With so many classes a full tree has about a node for each row, and a float for each class.
    gigabytes = n_trees * len(training) * n_classes * 8 / 1e9
    if gigabytes < 1 and n_classes <= _VERY_MANY_CLASSES:
        return
    trees = ""
    if gigabytes >= 0.1:
        trees = f": {n_trees:,} fully grown trees take about {gigabytes:,.1f} GB"
    warn_caller(
        f"The {len(training):,} training rows have {n_classes:,} classes. The voters' time and "
        f"memory grow with rows times classes{trees}. Check that y is no identifier or "
        "measurement, merge rare classes, or use fewer or smaller voters.",
        UserWarning,
    )


def _computed(key: Any, compute: Callable[[], Any]) -> Any:
    """What ``memory`` stores: the result of ``compute``, under a key for all that it depends on."""
    return compute()


def _through_memory(plan: VotingPlan, training: Rows, labels: Labels) -> Callable[..., Any]:
    """A function of a name and a computation, which looks in ``memory`` before it computes."""
    if plan.memory is None:
        return _computed
    is_path = isinstance(plan.memory, os.PathLike)
    memory = check_memory(os.fspath(plan.memory) if is_path else plan.memory)
    inputs = (plan.recipe, training, labels, plan.seeds.models, plan.out_of_bag)
    try:
        key = joblib.hash(
            (inputs, get_config(), sklearn.__version__, __version__), coerce_mmap=True
        )
    except (PicklingError, TypeError) as error:
        warn_caller(
            f"memory is not used in this fit ({error}). It needs voters and arguments that can be "
            "pickled: no lambda or local class, and no lock or connection.",
            UserWarning,
        )
        return _computed
    cached = memory.cache(_computed, ignore=["compute"])
    return lambda name, compute: cached((key, name), compute)


def learn(plan: VotingPlan, training: Rows, labels: Labels) -> Learned:
    settings = plan.settings
    workers = plan.workers
    _warn_of_many_classes(plan.recipe, training)
    cached_result = _through_memory(plan, training, labels)

    def train(method: Callable[..., Trained], *options: Any) -> Trained:
        seeds = np.random.default_rng(plan.seeds.models)
        return method(training, TrainingContext(seeds, workers, labels, plan.out_of_bag), *options)

    recipe = plan.recipe
    # The tabular voters are slow to cross-validate. So quick versions of them set the weights, and
    # only the voters that get some weight are then trained in full.
    if isinstance(recipe, Tabular) and plan.needs_training_votes:
        fold = (plan.cv, plan.seeds.folds)
        trained = cached_result(("quick voters", fold), partial(train, recipe.train_quickly, *fold))
    elif recipe.trains:
        trained = cached_result("voters", partial(train, recipe.train))
    else:
        trained = train(recipe.train)
    voters = trained.voters
    # The voters of a search are known only now, so check them again.
    settings.check_size(len(voters), plan.out_of_bag)
    plan.check_probabilities([(member.name, member.model) for member in voters.members])
    soft = plan.votes_softly(voters)

    how = (soft, plan.cv, plan.seeds.folds)
    votes = cache(lambda: cached_result(how, lambda: training_votes(trained, *how, workers)))
    prior = prior_weights(
        plan.prior,
        [name for name, _ in plan.recipe.named_voters()] or voters.names,
        voters.weights,
        votes if len(voters) > 1 else None,
        needs_variety=settings.reads_the_vote or settings.rule.pairwise,
    )
    choice = FittedWeights(prior) if settings.rule.needs_fixed_predictor else None
    if plan.weighs_on_training_rows and len(voters) > 1:
        own_votes = votes()
        with workers.stage("Optimising weights", None, "steps") as progress:
            choice = training_weights(settings, own_votes, prior, progress.advance)
    if isinstance(recipe, Tabular) and plan.needs_training_votes:
        weights = prior if choice is None else choice.weights
        idle = [name for name, weight in zip(voters.names, weights, strict=True) if not weight]
        # A cache serves other weights too, so it gets every voter.
        skipped = idle if plan.memory is None else []
        final = cached_result("voters", partial(train, recipe.train, skipped))
        trained = with_quick_voters(final, trained, idle)
    return Learned(trained, soft, prior, choice)
