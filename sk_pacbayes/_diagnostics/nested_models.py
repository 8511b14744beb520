"""Finding the fitted models inside a model, each with the steps that its rows pass first."""

import importlib
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import RFE
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer

from sk_pacbayes._diagnostics.booster_records import is_booster
from sk_pacbayes._diagnostics.model_input import WrongInput, columns_at, may_refuse, voters_of
from sk_pacbayes._diagnostics.sketch import Sketch
from sk_pacbayes._diagnostics.training_records import check_for
from sk_pacbayes._tabular.fitted_steps import transformed_by
from sk_pacbayes._tabular.models import TabularVoter
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.columns import chosen_positions
from sk_pacbayes._utils.private_copies import private_copy
from sk_pacbayes._utils.rows import Rows, column_names, thinned

_MOST_MEMBERS = 20
# The argument of each library's fit that holds a model to go on from, or its file.
_STARTS = {"xgb_model": "xgboost", "init_model": "lightgbm"}

Steps = tuple[Any, ...]
Placed = tuple[Any, Steps]
"""A model, and the steps that its rows pass first."""


@dataclass(frozen=True)
class _Unfitted:
    """A step that cannot transform yet."""

    step: Any


class Sketched(NamedTuple):
    """One of our own estimators, with the sketch of its rows."""

    estimator: Any
    sketch: Sketch


def _columns(columns: Any) -> FunctionTransformer:
    """A step that picks the columns which a ``ColumnTransformer`` gives to one of its parts."""

    def pick(X: Any) -> Any:
        chosen = columns(X) if callable(columns) else columns
        table = SimpleNamespace(feature_names_in_=column_names(X), n_features_in_=X.shape[1])
        positions = [int(position) for position in chosen_positions(table, chosen)]
        return columns_at(X, positions[0] if np.isscalar(chosen) else positions)

    return FunctionTransformer(pick)


def _members(model: Any) -> list[Any]:
    """The fitted models in a threshold, a calibration, a stack, a selector and the like."""
    held = getattr(model, "__dict__", {})
    members = [each.estimator for each in held.get("calibrated_classifiers_", ())]
    if isinstance(held.get("estimators_"), list | tuple | np.ndarray):
        members += list(held["estimators_"])
    elif "estimator_" in held:  # beside estimators_ it is only their template
        members.append(held["estimator_"])
    members += [held[name] for name in ("regressor_", "best_estimator_") if name in held]
    return thinned(members, _MOST_MEMBERS)


def in_fitted(model: Any, steps: Steps = ()) -> Iterator[Placed]:
    """Each model that keeps a record of its rows, in or around a fitted model."""
    model = model_types.thawed(model)
    if isinstance(sketch := getattr(model, "_sketch", None), Sketch):
        yield Sketched(model, sketch), steps
    if voters := voters_of(model):
        steps += voters.steps
    if check_for(model):
        yield model, steps
        yield from in_fitted(getattr(model, "init_", None), steps)
    elif isinstance(model, Pipeline):
        for _, step in model.steps:
            yield from in_fitted(step, steps)
            if not (model_types.is_skipped(step) or model_types.is_sampler(step)):
                steps += (step,)
    elif isinstance(model, TabularVoter):
        yield from in_fitted(model.model_, (*steps, *model.steps_))
    elif isinstance(model, FeatureUnion):
        for _, part in model.transformer_list:
            yield from in_fitted(part, steps)
    elif isinstance(model, ColumnTransformer):
        for _, part, columns in getattr(model, "transformers_", ()):
            yield from in_fitted(part, (*steps, _columns(columns)))
    else:
        if isinstance(model, RFE):
            steps += (model,)
        for member in _members(model):
            yield from in_fitted(member, steps)


def _parts(value: Any, steps: Steps) -> Iterator[Placed]:
    """Each object among a model's parameters, at any depth, short of what is frozen."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _parts(item, steps)
    elif isinstance(value, Pipeline):
        for _, step in value.steps:
            yield from _parts(step, steps)
            for each in model_types.transformers([step]):
                steps += (each if model_types.learns_nothing(each) else _Unfitted(each),)
    elif isinstance(value, ColumnTransformer):
        for _, part, columns in value.transformers:
            yield from _parts(part, (*steps, _columns(columns)))
        yield from _parts(value.remainder, steps)
    elif not isinstance(value, type):
        yield value, steps
        if hasattr(value, "get_params") and not model_types.is_frozen(value):
            yield from _parts(list(value.get_params(deep=False).values()), steps)


def in_unfitted(model: Any) -> Iterator[Placed]:
    """Each model with a record of its rows, among the parts that stay fitted in a clone."""
    for part, steps in _parts(model, ()):
        if model_types.is_frozen(part) or is_booster(part):
            yield from in_fitted(part, steps)
        elif hasattr(getattr(part, "__self__", None), "fit"):  # as in FunctionTransformer(m.apply)
            yield from in_fitted(part.__self__, steps)


def in_argument(model: Any, name: str, value: Any) -> Iterator[Placed]:
    """Each model with a record of its rows in an argument of ``fit``, such as one to go on from."""
    package = _STARTS.get(name.split("__")[-1], "")
    takers = [steps for part, steps in _parts(model, ()) if model_types.is_from(part, package)]
    if takers and isinstance(value, str | os.PathLike):
        value = importlib.import_module(package).Booster(model_file=os.fspath(value))
    if hasattr(value, "fit") or is_booster(value):
        for steps in takers or [()]:
            yield from in_fitted(value, steps)


def likely_steps(steps: Steps, rows: Rows) -> Iterator[Steps]:
    """What the rows may have passed when a model behind these steps was trained on them.

    That is the steps as fitted on all rows, or only those of them that learn nothing. The clones
    serve this check alone, and no step of the user's own making is fitted on a certifying row.
    """
    learning = [step.step for step in steps if isinstance(step, _Unfitted)]
    yield tuple(step for step in steps if not isinstance(step, _Unfitted))
    if learning and all(map(model_types.is_sklearns, model_types.unfitted_parts(learning))):
        fitted: list[Any] = []
        # Steps that refuse these rows have not handed them on to a model.
        with suppress(WrongInput), may_refuse():
            for step in steps:
                if isinstance(step, _Unfitted):
                    X = private_copy(transformed_by(fitted, rows.X))
                    step = clone(step.step).fit(X, rows.y)
                fitted.append(step)
            yield tuple(fitted)
