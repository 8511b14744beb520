"""Recipes: one class for each kind of ``estimator``, which knows how to train voters from it.

A recipe is handed the training rows alone. Out of bag those rows also certify, so each voter must
then learn from nothing but its own sample. ``why_not_out_of_bag`` checks that.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import sklearn
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier, ExtraTreesClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import check_array, check_random_state

from sk_pacbayes._base.fit_arguments import check_arguments, refuse_unused
from sk_pacbayes._base.fitting import SEED_LIMIT, seeded_clone
from sk_pacbayes._ensemble.voters.ensemble_members import (
    assemble,
    read_ensembles,
    whole,
)
from sk_pacbayes._ensemble.voters.fit_jobs import (
    Job,
    TrainingContext,
    fit_all,
    fit_model,
    fit_on_sample,
    rows_seen,
)
from sk_pacbayes._ensemble.voters.fitted import Voters
from sk_pacbayes._tabular.categories import (
    Categories,
    checked_categories,
    training_categories,
    with_categories,
)
from sk_pacbayes._utils import model_types, trees
from sk_pacbayes._utils.checks import Ints, check_count
from sk_pacbayes._utils.input_validator import unknown_settings
from sk_pacbayes._utils.model_types import is_fitted_elsewhere
from sk_pacbayes._utils.rows import Rows

# A forest that is grown in parts has at least this many, so that its progress can be shown.
_FOREST_PARTS = 10


@dataclass(frozen=True)
class Trained:
    """Voters, and what it takes to get out-of-sample votes from them on the training rows.

    Attributes
    ----------
    rows : the training rows to vote on, after ``steps``, as ``voters`` take them
    steps : the fitted preprocessing that all voters share
    samples : gives the rows that each voter was fitted on, if each has its own
    refit : fits the same voters on other rows, for cross-validation
    """

    voters: Voters
    rows: Rows
    steps: tuple[Any, ...] = ()
    samples: Callable[[], Iterable[Ints]] | None = None
    refit: Callable[[Rows], Voters] | None = None


def train_with_categories(
    model: Any, rows: Rows, context: TrainingContext, train: Callable[[Rows], Trained]
) -> Trained:
    """Call ``train``, with each categorical column's list of categories cut to the training rows'.

    The lists become the first step of the result, so that new rows are read with the same ones.
    """
    # Out of bag these rows also certify, and a list made from them would treat them unlike new
    # rows.
    categories = {} if context.out_of_bag else training_categories(model, rows.X)
    if not categories:
        return train(rows)
    trained = train(replace(rows, X=with_categories(rows.X, categories)))
    votes = trained.voters.after(trained.steps).votes
    categories = checked_categories(categories, rows.X, trained.steps, votes)
    return replace(trained, steps=(categories, *trained.steps))


class Recipe(ABC):
    """How to get voters from ``estimator``. All but ``train`` works before any fitting."""

    @abstractmethod
    def named_voters(self) -> list[tuple[str, Any]]:
        """Each voter's name, and the model that it is made from. Empty if that is not known yet."""

    @abstractmethod
    def train(self, rows: Rows, context: TrainingContext) -> Trained: ...

    @abstractmethod
    def check_arguments(self, params: Mapping[str, Any]) -> None:
        """Refuse arguments of ``fit`` that would not reach the training."""

    @abstractmethod
    def why_not_out_of_bag(self) -> str | None:
        """Why the voters cannot be certified out of bag, or None if they can."""

    @abstractmethod
    def frozen_models(self) -> list[Any]:
        """The models that were fitted elsewhere."""

    @property
    def trains(self) -> bool:
        """Whether anything has to be fitted on training rows."""
        return True


@dataclass(frozen=True)
class FromOneModel(Recipe):
    """A recipe whose voters all come from one model, which gets all arguments of ``fit``."""

    model: Any

    def check_arguments(self, params: Mapping[str, Any]) -> None:
        check_arguments(model_types.type_name(self.model), self.model, params)

    def frozen_models(self) -> list[Any]:
        return model_types.frozen_parts(self.model)


def out_of_bag_refusal(objection: str) -> ValueError:
    return ValueError(
        "holdout='oob' has a proof only if each voter learns from its own random sample "
        f"alone, but {objection}. The nearest valid choice is holdout='auto'."
    )


def _why_class_weights_leak(model: Any) -> str | None:
    """Class weights depend on the labels of all rows, also of those outside a voter's sample."""
    for name, value in model_types.nested_params(model).items():
        if name.split("__")[-1] == "class_weight" and value is not None:
            return f"{name}={value!r} weighs rows by their labels"
    return None


def _members_samples(ensembles: list[Any]) -> Iterable[Ints]:
    return (sample for ensemble in ensembles for sample in ensemble.estimators_samples_)


def _forest_in_parts(forest: Any, count: int) -> list[Any]:
    """Split a forest into smaller ones that together grow exactly the same trees."""
    stream = check_random_state(forest.random_state)
    parts = []
    for size in map(len, np.array_split(np.arange(forest.n_estimators), count)):
        # The second clone gives the part its own copy of the stream, as it stands now.
        parts.append(clone(clone(forest).set_params(n_estimators=size, random_state=stream)))
        # A forest draws one seed for each tree. Skip those that this part will draw.
        stream.randint(SEED_LIMIT, size=size)
    return parts


@dataclass(frozen=True)
class Ensemble(FromOneModel):
    """The members of a forest, of bagging or of AdaBoost.

    With ``votes_hard``, ``voting="auto"`` counts their labels and does not average probabilities.
    """

    votes_hard: bool = False

    def _base(self) -> Any:
        base = self.model.estimator
        return DecisionTreeClassifier() if base is None else base

    def named_voters(self) -> list[tuple[str, Any]]:
        # In BaggingClassifier, None stands for 10.
        size = 10 if self.model.n_estimators is None else self.model.n_estimators
        models = [self._base()] * check_count("estimator__n_estimators", size)
        return list(zip(model_types.automatic_names(models), models, strict=True))

    def why_not_out_of_bag(self) -> str | None:
        name = model_types.type_name(self.model)
        if not isinstance(self.model, model_types.BAGGED):
            return f"{name} is boosting: every member learns from every row"
        if type(self.model) not in model_types.BAGGED:
            return f"{name} is a subclass, which may draw its samples by label"
        bagging = isinstance(self.model, BaggingClassifier)
        if bagging and type(self._base()) not in model_types.TREES:
            return (
                "BaggingClassifier hands every row to a base model that takes weights, so only its "
                f"trees qualify. Pass the {model_types.type_name(self._base())} itself as estimator"
            )
        size = self.model.max_samples
        if not self.model.bootstrap and (not bagging or size is None or size == 1.0):
            return f"{name} with bootstrap=False leaves no row out. Set bootstrap=True"
        # Each tree is handed all rows, and categorical_features learns its codes from all of them.
        if unknown := unknown_settings(self._base() if bagging else self.model):
            return f"with {unknown[0]}, a tree may depend on rows outside its sample"
        return _why_class_weights_leak(self.model)

    def train(self, rows: Rows, context: TrainingContext) -> Trained:
        return train_with_categories(self.model, rows, context, partial(self._train, context))

    def _train(self, context: TrainingContext, rows: Rows) -> Trained:
        # Each tree is handed every row, with weight 0 for those outside its sample. Some versions
        # of scikit-learn let a random split depend on those rows' NaN. Sparse rows cannot hold any.
        if (
            context.out_of_bag
            and (
                isinstance(self.model, ExtraTreesClassifier)
                or getattr(self._base(), "splitter", None) == "random"
            )
            and trees.random_splits_read_unsampled_rows()
            and not sparse.issparse(rows.X)
            and np.isnan(check_array(rows.X, dtype=np.float32, ensure_all_finite=False)).any()
        ):
            raise out_of_bag_refusal(
                f"in scikit-learn {sklearn.__version__} an extra tree depends on the NaN in rows "
                "outside its sample (a newer scikit-learn or a random forest does not)"
            )
        model = seeded_clone(self.model, context.seeds)
        workers = context.workers
        parts = [model]
        n_workers = workers.count()
        can_be_split = (
            type(model) in model_types.FORESTS and model.n_jobs is None and not model.oob_score
        )
        # A forest's own loop shows no progress, and sends the rows to a process with every tree.
        if can_be_split and (workers.verbose or (n_workers > 1 and not workers.in_threads())):
            # Round up to a multiple of the workers, so that each gets as many parts.
            n_parts = min(n_workers * -(-_FOREST_PARTS // n_workers), model.n_estimators)
            parts = _forest_in_parts(model, n_parts)
        elif getattr(model, "n_jobs", 0) is None:
            model.set_params(n_jobs=n_workers)
        jobs = [Job(model_types.type_name(model), part, categories={}) for part in parts]
        fitted = fit_all(jobs, rows, context)
        if not isinstance(fitted[0].model, model_types.ENSEMBLES):  # the rows have one class
            names = [name for name, _ in self.named_voters()]
            return Trained(assemble(names, fitted * len(names)), rows)
        voters = read_ensembles(fitted)
        voters = replace(voters, votes_hard=voters.votes_hard or self.votes_hard)
        if type(model) not in model_types.BAGGED:
            return Trained(voters, rows)
        return Trained(voters, rows, samples=partial(_members_samples, [f.model for f in fitted]))


@dataclass(frozen=True)
class Listed(Recipe):
    """Models that each are one voter, fitted on all training rows."""

    models: list[tuple[str, Any]]
    weights: Any = None
    votes_hard: bool = False

    def named_voters(self) -> list[tuple[str, Any]]:
        return self.models

    def _arguments_for(self, name: str, params: Mapping[str, Any]) -> dict[str, str]:
        """The arguments of ``fit`` that the voter ``name`` gets, as {name it gets: name given}.

        ``tree__x`` goes to the voter "tree" alone, as ``x``. A key without a voter goes to all.
        """
        prefixes = tuple(f"{each}__" for each, _ in self.models) if params else ()
        own = {key.removeprefix(f"{name}__"): key for key in params if key.startswith(f"{name}__")}
        return {key: key for key in params if not key.startswith(prefixes)} | own

    def check_arguments(self, params: Mapping[str, Any]) -> None:
        unused = dict(params)
        for name, model in self.models:
            if not is_fitted_elsewhere(model):
                passed = self._arguments_for(name, params)
                check_arguments(name, model, passed)
                unused = {k: v for k, v in unused.items() if k not in passed.values()}
        refuse_unused(unused)

    def why_not_out_of_bag(self) -> str | None:
        return "each model of a list or a VotingClassifier learns from every row"

    def frozen_models(self) -> list[Any]:
        return model_types.frozen_parts(self.models)

    @property
    def trains(self) -> bool:
        return not all(is_fitted_elsewhere(model) for _, model in self.models)

    def _fit(self, context: TrainingContext, categories: list[Categories], rows: Rows) -> Voters:
        jobs = [
            Job(
                name,
                seeded_clone(model, context.seeds),
                self._arguments_for(name, rows.params),
                own,
            )
            for (name, model), own in zip(self.models, categories, strict=True)
            if not is_fitted_elsewhere(model)
        ]
        fresh = iter(fit_all(jobs, rows, context) if jobs else ())
        fitted = [whole(m) if is_fitted_elsewhere(m) else next(fresh) for _, m in self.models]
        voters = assemble([name for name, _ in self.models], fitted, self.weights)
        return replace(voters, votes_hard=self.votes_hard)

    def train(self, rows: Rows, context: TrainingContext) -> Trained:
        categories = [training_categories(model, rows.X) for _, model in self.models]
        fit = partial(self._fit, context, categories)
        return Trained(fit(rows), rows, refit=fit if self.trains else None)


@dataclass(frozen=True)
class Copies(FromOneModel):
    """Copies of one classifier, each fitted on its own bootstrap sample and on nothing else."""

    count: int

    def named_voters(self) -> list[tuple[str, Any]]:
        return model_types.named_models([self.model] * self.count)

    def why_not_out_of_bag(self) -> str | None:
        if self.frozen_models():
            return "the voters hold a frozen model, which did not learn from their samples"
        return _why_class_weights_leak(self.model)

    def train(self, rows: Rows, context: TrainingContext) -> Trained:
        categories = None if context.out_of_bag else training_categories(self.model, rows.X)
        jobs = []
        for name, model in self.named_voters():
            seeded = seeded_clone(model, context.seeds)
            sample_seed = int(context.seeds.integers(SEED_LIMIT))
            jobs.append(Job(name, seeded, None, categories, sample_seed))
        results = fit_all(jobs, rows, context, partial(fit_on_sample, context.out_of_bag))
        # For each voter, None if it could be fitted on its sample, or else the rows that it added.
        added = [extra_rows for _, extra_rows in results]
        if context.out_of_bag and any(extra_rows is not None for extra_rows in added):
            # A voter failed on its sample, and fell back on fewer classes or on a constant. That
            # must not hide an error such as a bad parameter. So fit one model on all rows, only to
            # let it raise.
            fit_model(jobs[0].name, clone(jobs[0].model), rows, context.labels)
        samples = partial(rows_seen, [job.sample_seed for job in jobs], added, len(rows))
        voters = assemble([job.name for job in jobs], [fitted for fitted, _ in results])
        return Trained(replace(voters, alike=True), rows, samples=samples)


@dataclass(frozen=True)
class Frozen(FromOneModel):
    """A model that is fitted already."""

    @cached_property
    def _voters(self) -> Voters:
        """Its members if it is an ensemble, and else the model as one voter."""
        steps, model = model_types.unwrap(self.model)
        if isinstance(model, model_types.ENSEMBLES):
            return read_ensembles([whole(model)]).after(steps)
        return assemble(model_types.automatic_names([model]), [whole(self.model)])

    def named_voters(self) -> list[tuple[str, Any]]:
        return [(member.name, member.model) for member in self._voters.members]

    def check_arguments(self, params: Mapping[str, Any]) -> None:
        refuse_unused(params)

    def why_not_out_of_bag(self) -> str | None:
        return "it cannot be known which rows a frozen model has seen"

    @property
    def trains(self) -> bool:
        return False

    def train(self, rows: Rows, context: TrainingContext) -> Trained:
        return Trained(self._voters, rows)
