"""Recipes that wrap another, and the choice of recipe for any ``estimator``."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from sklearn.base import clone
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from sk_pacbayes._base import fit_arguments
from sk_pacbayes._base.fit_arguments import refuse_unused
from sk_pacbayes._base.fitting import check_model, seeded_clone
from sk_pacbayes._ensemble.voters.ensemble_members import assemble, voting_members
from sk_pacbayes._ensemble.voters.fit_jobs import TrainingContext, fit_model
from sk_pacbayes._ensemble.voters.recipes import (
    Copies,
    Ensemble,
    FromOneModel,
    Frozen,
    Listed,
    Recipe,
    Trained,
    train_with_categories,
)
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.checks import check_count, noting, refusal
from sk_pacbayes._utils.labels import plain_values
from sk_pacbayes._utils.model_types import classes_of
from sk_pacbayes._utils.private_copies import input_for, private_arguments
from sk_pacbayes._utils.rows import Rows, as_table, params_by_row
from sk_pacbayes._utils.validation_sets import transformed

_DEFAULT_COPIES = 20


@dataclass(frozen=True)
class Piped(Recipe):
    """Steps that are fitted once on the training rows, then the recipe of the last step."""

    steps: list[tuple[str, Any]]
    last_name: str
    last: Recipe
    transform_input: Collection[str] = ()

    def named_voters(self) -> list[tuple[str, Any]]:
        return self.last.named_voters()

    def _arguments_for_last_step(self, params: Mapping[str, Any]) -> dict[str, Any]:
        prefixes = tuple(f"{name}__" for name, _ in self.steps)
        return {
            key.removeprefix(f"{self.last_name}__"): value
            for key, value in params.items()
            if not key.startswith(prefixes)
        }

    def check_arguments(self, params: Mapping[str, Any]) -> None:
        for name, step in self.steps:
            if model_types.is_frozen(step):
                refuse_unused({k: v for k, v in params.items() if k.startswith(f"{name}__")})
        self.last.check_arguments(self._arguments_for_last_step(params))

    def why_not_out_of_bag(self) -> str | None:
        for name, step in self.steps:
            if model_types.is_frozen(step) or not model_types.learns_nothing(step):
                return f"the step {name!r} is shared preprocessing, fitted on rows that certify"
        return self.last.why_not_out_of_bag()

    def frozen_models(self) -> list[Any]:
        steps = model_types.frozen_parts(self.steps)
        if not all(model_types.learns_nothing(step) for _, step in self.steps):
            return steps  # the last step's input is not the one that it was fitted on
        return steps + self.last.frozen_models()

    @property
    def trains(self) -> bool:
        return self.last.trains or not all(
            model_types.learns_nothing(step) for _, step in self.steps
        )

    def _fit_step(self, name: str, step: Any, rows: Rows) -> Rows:
        prefix = f"{name}__"
        own = {k.removeprefix(prefix): v for k, v in rows.params.items() if k.startswith(prefix)}
        own |= {key: rows.params[key] for key in fit_arguments.requested(step) & set(rows.params)}
        own = fit_arguments.addressed(step, own | fit_arguments.groups_for(step, rows.groups))
        params = {k: v for k, v in rows.params.items() if not k.startswith(prefix)}
        rows = replace(rows, params=params)
        if model_types.is_sampler(step) and (by_row := params_by_row(params, len(rows))):
            raise ValueError(
                f"The step {name!r} resamples the rows, so {', '.join(by_row)} would no "
                "longer line up with them. Use one or the other."
            )
        own = private_arguments(own)
        y = rows.y_for_fit()

        def transform(X: Any) -> Any:
            return step.transform(input_for(step, X))

        with noting(f"The step {name!r}", "fit"):
            if model_types.is_sampler(step):
                X, y = step.fit_resample(input_for(step, rows.X), y, **own)
                picked = getattr(step, "sample_indices_", None)
                groups = None if picked is None or rows.groups is None else rows.groups[picked]
                return Rows(as_table(X), plain_values(y, "y"), groups, params, y)
            if model_types.is_frozen(step):
                X = transform(rows.X)
            elif hasattr(step, "fit_transform"):
                X = step.fit_transform(input_for(step, rows.X), y, **own)
            else:
                step.fit(input_for(step, rows.X), y, **own)
                X = transform(rows.X)
            # The arguments in transform_input, such as validation rows, pass the step too.
            named = [key for key in params if key.split("__")[-1] in self.transform_input]
            moved = {key: transformed(key, params[key], transform) for key in named}
            return replace(rows, X=as_table(X), params=params | moved)

    def train(self, rows: Rows, context: TrainingContext) -> Trained:
        if not self.steps or self.frozen_models():
            return self._train(context, rows)
        steps = Pipeline(self.steps)
        return train_with_categories(steps, rows, context, partial(self._train, context))

    def _train(self, context: TrainingContext, rows: Rows) -> Trained:
        steps = [(name, seeded_clone(step, context.seeds)) for name, step in self.steps]
        if len(rows):  # frozen voters may leave no training rows
            for name, step in steps:
                rows = self._fit_step(name, step, rows)
        trained = self.last.train(
            replace(rows, params=self._arguments_for_last_step(rows.params)), context
        )
        kept = [step for _, step in steps if not model_types.is_sampler(step)]
        return replace(trained, steps=(*kept, *trained.steps))


@dataclass(frozen=True)
class Searched(FromOneModel):
    """A search on the training rows, then the members of its best estimator, or that one whole."""

    def named_voters(self) -> list[tuple[str, Any]]:
        return []

    def why_not_out_of_bag(self) -> str | None:
        return "a search picks its settings on every row"

    def train(self, rows: Rows, context: TrainingContext) -> Trained:
        search = seeded_clone(self.model, context.seeds)
        name = model_types.type_name(self.model)
        with context.workers.stage("Fitting voters", 1, "searches") as progress:
            fitted = fit_model(name, search, rows, context.labels)
            progress.advance()
        best = getattr(fitted.model, "best_estimator_", fitted.model)
        model = model_types.unwrap(best)[1]
        if isinstance(model, model_types.ENSEMBLES):
            # Fitting it again through its own recipe yields its out-of-sample votes as well.
            return recipe_for(clone(best)).train(rows, context)
        return Trained(
            assemble(model_types.automatic_names([model]), [replace(fitted, model=best)]), rows
        )


def _check_classifier(model: Any, name: str) -> None:
    check_model(model, name, "classifier")
    if model_types.is_search(model) and model_types.is_skipped(model_types.final_model(model)):
        return  # its grid fills in the last step
    allowed = "a scikit-learn classifier (an instance, with fit and predict)"
    if name == "estimator":
        allowed += ", a list of them, 'tabular', 'forest' or None"
    final = model_types.thawed(model_types.final_model(model_types.thawed(model)))
    # A stack shows its predict only once it is fitted.
    predicts = hasattr(final, "predict") or isinstance(final, StackingClassifier)
    if isinstance(final, type) or not predicts:
        raise refusal(name, model, allowed)
    if not (
        model_types.is_frozen(model) or (hasattr(model, "fit") and hasattr(model, "get_params"))
    ):
        raise refusal(name, model, allowed + "; wrap one that is fitted in FrozenEstimator")
    if model_types.is_frozen(model):
        classes_of(model_types.thawed(model))


def _listed(named: Sequence[tuple[str, Any]], reserved: Collection[str], **options: Any) -> Listed:
    if not named:
        raise refusal("estimator", [], "a list of at least one classifier that is not 'drop'")
    for name, count in Counter(name for name, _ in named).items():
        if count > 1 or "__" in name or name in reserved:
            raise ValueError(
                f"The voter name {name!r} in estimator is not allowed: names must differ from "
                "each other and from the parameters, and must not contain '__'."
            )
    for name, model in named:
        _check_classifier(model, f"estimator's voter {name!r}")
    return Listed(list(named), **options)


def _copies(model: Any, n_voters: Any) -> Copies:
    return Copies(model, _DEFAULT_COPIES if n_voters is None else check_count("n_voters", n_voters))


def recipe_for(estimator: Any, n_voters: Any = None, reserved: Collection[str] = ()) -> Recipe:
    """The recipe for a user's models. ``reserved`` are names that a listed voter cannot take."""
    recipe: Recipe
    if isinstance(estimator, list | tuple):
        named = model_types.named_models(estimator)
        recipe = _listed([pair for pair in named if not model_types.is_skipped(pair[1])], reserved)
    elif isinstance(estimator, Pipeline) and estimator.steps:
        *steps, (name, last) = estimator.steps
        kept = [(each, step) for each, step in steps if not model_types.is_skipped(step)]
        for each, step in kept:
            if isinstance(step, type) or not (
                hasattr(step, "transform") or model_types.is_sampler(step)
            ):
                allowed = "a transformer or a sampler (an instance), or 'passthrough'"
                raise refusal(f"estimator's step {each!r}", step, allowed)
        is_unfitted = not isinstance(last, type) and not model_types.is_frozen(last)
        if (
            kept
            and is_unfitted
            and hasattr(last, "__sklearn_tags__")
            and get_tags(last).input_tags.pairwise
        ):
            # It takes distances, whose columns stand for rows. So each sample needs its own steps.
            return _copies(estimator, n_voters)
        transform_input = getattr(estimator, "transform_input", None) or ()
        return Piped(kept, name, recipe_for(last, n_voters), transform_input)
    elif isinstance(estimator, VotingClassifier):
        named, weights = voting_members(estimator)
        recipe = _listed(named, (), weights=weights, votes_hard=estimator.voting == "hard")
    else:
        _check_classifier(estimator, "estimator")
        if model_types.is_frozen(estimator):
            recipe = Frozen(estimator)
        elif model_types.is_search(estimator):
            recipe = Searched(estimator)
        elif isinstance(estimator, model_types.ENSEMBLES):
            recipe = Ensemble(estimator)
        else:
            return _copies(estimator, n_voters)
    if n_voters is not None:
        raise ValueError(
            f"n_voters={n_voters!r} has no meaning beside an ensemble, a list, a search or a "
            "frozen model, which bring their own voters. Leave it None, and set "
            "estimator__n_estimators for the size of an ensemble."
        )
    return recipe
