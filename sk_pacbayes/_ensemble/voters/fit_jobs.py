"""Fitting many models on the same rows, in parallel."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sk_pacbayes._base.fitting import call_fit, drop_absent_class_weights
from sk_pacbayes._ensemble.voters.bootstrap import SampleFit, bootstrap_sample
from sk_pacbayes._ensemble.voters.ensemble_members import Fitted, constant_voter, whole
from sk_pacbayes._tabular.categories import (
    Categories,
    checked_categories,
    training_categories,
)
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.checks import Ints, noting
from sk_pacbayes._utils.cloning import cloneable
from sk_pacbayes._utils.labels import Labels, distinct, positions
from sk_pacbayes._utils.model_types import classes_of
from sk_pacbayes._utils.parallel import Workers
from sk_pacbayes._utils.rows import Rows
from sk_pacbayes._utils.validation_sets import with_own_labels

_BINARY_METRICS = {"mlogloss": "logloss", "merror": "error"}
_MULTICLASS_OBJECTIVES = ("multiclass", "softmax", "multiclassova", "multiclass_ova", "ova", "ovr")


@dataclass(frozen=True)
class TrainingContext:
    """What the voters' training needs beside its rows.

    ``labels`` only tells a class that is absent from a sample from a misspelt ``class_weight``.
    ``out_of_bag`` says that the rows outside a voter's own sample certify it.
    """

    seeds: np.random.Generator
    workers: Workers
    labels: Labels
    out_of_bag: bool = False


class Job(NamedTuple):
    """One model to fit.

    ``passed`` maps each argument of its ``fit`` to our name for it; None passes all as they are.
    Without ``categories`` it takes those of the rows that it learns from.
    """

    name: str
    model: Any
    passed: dict[str, str] | None = None
    categories: Categories | None = None
    sample_seed: int = 0


def _fit_on_all(labels: Labels, rows: Rows, job: Job) -> Fitted:
    if job.passed is not None:
        rows = replace(rows, params={new: rows.params[old] for new, old in job.passed.items()})
    return fit_model(job.name, job.model, rows, labels, job.categories)


def fit_on_sample(
    out_of_bag: bool, labels: Labels, rows: Rows, job: Job
) -> tuple[Fitted, Ints | None]:
    """The job's model on its bootstrap sample, and any rows that it needed beside that."""
    fit = partial(fit_model, job.name, labels=labels, categories=job.categories)
    task = SampleFit(job.name, job.model, rows, bootstrap_sample(job.sample_seed, len(rows)), fit)
    return task.out_of_bag() if out_of_bag else task.with_more_rows()


def fit_all(
    jobs: list[Job],
    rows: Rows,
    context: TrainingContext,
    fit: Callable[[Labels, Rows, Job], Any] = _fit_on_all,
) -> list[Any]:
    """What ``fit`` gives for each job. By default that is its model, fitted on all the rows."""
    # Trees release the GIL. Other models get processes: libsvm and liblinear keep their random
    # state in a global, which threads would share.
    trees = all(isinstance(job.model, (*model_types.TREES, *model_types.FORESTS)) for job in jobs)

    def size(job: Job) -> int:
        return getattr(job.model, "n_estimators", 1) if trees else 1

    workers = context.workers
    parts = () if trees else model_types.unfitted_parts([job.model for job in jobs])
    if any(hasattr(part, "_certifies") for part in parts):  # from our workers it could not see us
        workers = replace(workers, n_jobs=1)
    unit = "trees" if trees else "models"
    with workers.stage("Fitting voters", sum(map(size, jobs)), unit) as progress:
        fitted = workers.map(
            partial(fit, context.labels),
            rows,
            jobs,
            prefer="threads" if trees else "processes",
            done=lambda job: progress.advance(size(job)),
        )
        return list(fitted)


def rows_seen(seeds: list[int], added: list[Ints | None], n_rows: int) -> Iterator[Ints]:
    """Each voter's bootstrap sample, drawn again from its seed, with the rows that it added."""
    for seed, more in zip(seeds, added, strict=True):
        sample = bootstrap_sample(seed, n_rows)
        yield sample if more is None else np.concatenate([sample, more])


def _check_no_part_needs_labels(model: Any, classes: Labels) -> None:
    if classes.tolist() == list(range(classes.size)):
        return
    for part in model_types.parts(model):
        is_old = model_types.is_frozen(part) and hasattr(part, "classes_")
        if is_old or isinstance(getattr(part, "class_weight", None), Mapping):
            raise ValueError(
                f"The voter holds XGBoost, which needs the labels 0, 1, 2 and so on, beside a "
                f"{model_types.type_name(part)} that is tied to the original ones. Encode y "
                "first, or list the two as separate voters."
            )


def _for_two_classes(metric: Any) -> Any:
    if isinstance(metric, list | tuple):
        return list(map(_for_two_classes, metric))
    return _BINARY_METRICS.get(metric, metric) if isinstance(metric, str) else metric


def _expect_two_classes(model: Any) -> None:
    """Mend boosters that were told of more. Three or more classes they count for themselves."""
    for part in model_types.unfitted_parts(model):
        if model_types.is_from(part, "xgboost"):
            params = part.get_params(deep=False)
            # Its predict takes two columns of probabilities for two separate labels.
            objective = params["objective"]
            is_told = params.get("num_class") and not callable(objective)
            if is_told or str(objective).startswith("multi:"):
                part.set_params(objective="binary:logistic")
                if "num_class" in params:
                    part.set_params(num_class=None)
            part.set_params(eval_metric=_for_two_classes(params["eval_metric"]))
        elif model_types.is_from(part, "lightgbm"):
            params = part.get_params(deep=False)
            told = [name for name in ("num_class", "num_classes") if params.get(name, 1) != 1]
            if told or params["objective"] in _MULTICLASS_OBJECTIVES:
                part.set_params(**dict.fromkeys(told or ["num_class"], 2))
                part.set_params(objective=params["objective"] or "multiclass")


def fit_model(
    name: str, model: Any, rows: Rows, labels: Labels, categories: Categories | None = None
) -> Fitted:
    """Fit ``model``, which must be a clone of our own, on exactly these rows.

    ``categories`` are those of the rows, unless they are given.
    """
    if model_types.is_frozen(model):
        return whole(model)
    model = cloneable(model)  # again, since CatBoost loses the hook on its way to a worker
    classes = distinct(rows.y)
    y = rows.y
    if categories is None:
        categories = training_categories(model, rows.X)
    with noting(f"Voter {name!r}", "fit"):
        takes_one_class = isinstance(model, (*model_types.TREES, *model_types.FORESTS))
        if classes.size == 1 and not (
            takes_one_class or model_types.is_frozen(model_types.final_model(model))
        ):
            # Many models refuse a sample with one class, and it leaves nothing to learn.
            return constant_voter(y)
        drop_absent_class_weights(model, classes, labels)
        if classes.size == 2:
            _expect_two_classes(model)
        # XGBoost takes no labels but 0, 1, 2 and so on.
        parts = model_types.unfitted_parts(model)
        by_position = any(model_types.is_from(part, "xgboost") for part in parts)
        if by_position:
            _check_no_part_needs_labels(model, classes)
            y = positions(y, classes).astype(int)
        params = with_own_labels(rows.params, model, classes, labels, by_position)
        call_fit(model, replace(rows, y=y, params=params), categories)
    steps = model_types.unwrap(model)[0]
    outputs = classes_of(model) if hasattr(model, "classes_") else distinct(y)
    return Fitted(
        model,
        outputs,
        classes[outputs] if by_position else outputs,
        categories=checked_categories(categories, rows.X, steps, model.predict) or None,
    )
