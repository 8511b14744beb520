"""Searches around a certified estimator: how many candidates they try, and whether delta varies."""

import math
from collections.abc import Mapping
from typing import Any

from sklearn.model_selection import (
    GridSearchCV,
    ParameterGrid,
    ParameterSampler,
    RandomizedSearchCV,
)
from sklearn.pipeline import Pipeline

from sk_pacbayes._certificate.caveats import Caveat
from sk_pacbayes._diagnostics.outer_models import hands_rows_on
from sk_pacbayes._utils import model_types

# By name, since importing them would switch on an experimental part of scikit-learn for the user.
_HALVING = ("HalvingGridSearchCV", "HalvingRandomSearchCV")


def is_countable(search: Any) -> bool:
    """Whether its candidates are fixed before any result is seen. A subclass may invent more."""
    kind = type(search)
    halving = kind.__name__ in _HALVING and kind.__module__.startswith("sklearn.")
    return halving or kind in (GridSearchCV, RandomizedSearchCV)


def n_candidates(search: Any) -> int:
    """How many candidates it tries, in all rounds. It sets ``cv_results_`` only after its refit."""
    if type(search) is GridSearchCV:
        return len(ParameterGrid(search.param_grid))
    if type(search) is RandomizedSearchCV:
        return len(ParameterSampler(search.param_distributions, search.n_iter))
    return int(sum(search.n_candidates_))


def _parameters_of_step(space: Mapping[str, Any], name: str) -> dict[str, Any]:
    prefix = f"{name}__"
    return {k.removeprefix(prefix): v for k, v in space.items() if k.startswith(prefix)}


def _possible_deltas(model: Any, space: Mapping[str, Any]) -> set[float]:
    """Each ``delta`` that the model's last step can get, from a search over the grid ``space``."""

    def values(name: str, default: Any) -> Any:
        given = space.get(name, [default])
        return [default] if hasattr(given, "rvs") else given

    model = model_types.thawed(model)
    found: set[float] = set()
    if hasattr(model, "_certifies"):
        drawn = hasattr(space.get("delta"), "rvs")
        # A distribution stands for many values, and any two will do to say so.
        return {0, math.inf} if drawn else set(values("delta", model.delta))
    members = []
    if isinstance(model, Pipeline):
        members = [steps[-1] for steps in values("steps", model.steps)]
    elif hands_rows_on(model):
        members = getattr(model, "estimators", None) or [("estimator", model.estimator)]
    for name, member in members:
        for each in values(name, member):
            found |= _possible_deltas(each, _parameters_of_step(space, name))
    if is_countable(model):
        name = "param_grid" if hasattr(model, "param_grid") else "param_distributions"
        for grids in values(name, getattr(model, name)):
            if isinstance(grids, Mapping):
                grids = [grids]
            for grid in grids:
                for each in values("estimator", model.estimator):
                    found |= _possible_deltas(
                        each, _parameters_of_step(space, "estimator") | dict(grid)
                    )
    return found


def delta_caveats(search: Any) -> list[Caveat]:
    """A caveat if a countable search runs over ``delta``, which no division of it makes up for."""
    if n_candidates(search) == 1 or len(_possible_deltas(search, {})) <= 1:
        return []
    text = (
        "The search runs over delta, so the confidence itself was picked by the results. Fix delta "
        "beforehand, and use certificate.at(delta) to restate the bound."
    )
    return [Caveat.of("search-over-delta", text)]
