"""Steps that learn into their own parameters, which a clone would inherit.

Some steps fill in a parameter that was left open, as in ``if self.columns is None: self.columns =
best_columns(X, y)``. After the first pass such a parameter knows the certifying rows, and nothing
tells it from one that the user gave. scikit-learn's steps never do this. Others are tried out.
"""

import inspect
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from typing import Any, NamedTuple

import joblib
import numpy as np

from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.private_copies import private_copy


class Parameter(NamedTuple):
    """One parameter of a step, or of an estimator inside it, with a value for it."""

    owner: Any
    name: str
    value: Any


def parameters_of(step: Any) -> dict[str, Any]:
    """A hand-written step may lack ``get_params``. Then all that it holds counts."""
    return step.get_params(deep=False) if hasattr(step, "get_params") else dict(vars(step))


def digest(value: Any) -> Any:
    """A form of a parameter's value that ``==`` can compare, without what ``clone`` drops."""
    if isinstance(value, Mapping):
        return {key: digest(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(digest, value))
    if isinstance(value, type) or inspect.isroutine(value) or model_types.is_frozen(value):
        return value
    if isinstance(value, np.random.RandomState | np.random.Generator):  # every fit moves it on
        return type(value)
    if hasattr(value, "get_params"):
        return type(value), digest(parameters_of(value))
    return joblib.hash(value)


def _foreign_parts(step: Any) -> list[Any]:
    """The step and the estimators among its parameters, inner ones first, unless a library's."""
    parts = list(model_types.unfitted_parts(step)) or [step]
    return [part for part in reversed(parts) if not model_types.is_library_class(type(part))]


def foreign_parameters(step: Any) -> list[Parameter]:
    """The parameters of the step's own classes, with the very objects that they hold now."""
    parts = _foreign_parts(step)
    return [Parameter(part, *item) for part in parts for item in parameters_of(part).items()]


def _open_defaults(step: Any) -> list[Parameter]:
    """The defaults that leave a choice to ``fit``, where the step now holds something else."""
    found = []
    for owner, name, value in foreign_parameters(step):
        default = getattr(inspect.signature(type(owner)).parameters.get(name), "default", value)
        is_empty = default is None or (type(default) in (tuple, list, dict) and not default)
        # "auto" may become any choice, and a word such as "all" a list or a number.
        is_word = isinstance(default, str) and (default == "auto" or not isinstance(value, str))
        # Without an estimator of the user's that it holds, that one could not be tried.
        holds_one = hasattr(value, "get_params") and _foreign_parts(value)
        if (is_empty or is_word) and not holds_one and digest(value) != digest(default):
            found.append(Parameter(owner, name, default))
    return found


def _filled_from(defaults: list[Parameter], step: Any, X: Any, y: Any) -> list[Parameter]:
    """Build the step anew with these defaults and fit it. Give those that ``fit`` replaced."""
    # set_params would not do: some steps decide in __init__ whether a parameter was given.
    rebuilt = {id(part): part for part in model_types.frozen_parts(step)}
    for part in _foreign_parts(step):
        opened = {name: value for owner, name, value in defaults if owner is part}
        rebuilt[id(part)] = type(part)(**deepcopy(parameters_of(part) | opened, rebuilt))
    twin = rebuilt[id(step)]
    method = next(name for name in ("fit_resample", "fit_transform", "fit") if hasattr(twin, name))
    with warnings.catch_warnings(action="ignore"):  # about a step that the user never made
        getattr(twin, method)(private_copy(X), private_copy(y))
    return [
        Parameter(owner, name, value)
        for owner, name, default in defaults
        if digest(value := parameters_of(rebuilt[id(owner)])[name]) != digest(default)
    ]


def has_learned_a_parameter(
    step: Any, given: list[Parameter], training: Callable[[], Any], all_rows: Callable[[], Any]
) -> bool:
    """Whether a parameter of ``step`` may know more than the training rows, which just fitted it.

    ``given`` are the parameters before that fit. ``training`` and ``all_rows`` give the step's
    ``X`` and ``y`` in the second and in the first pass.
    """
    defaults = _open_defaults(step)
    try:
        filled = _filled_from(defaults, step, *training()) if defaults else []
    except Exception:
        # The first pass succeeded on all rows. So a default that fails on them was not in use
        # then, and the user gave that parameter. The others stay in doubt.
        first_pass = all_rows()
        usable = []
        for default in defaults:
            with suppress(Exception):
                _filled_from([default], step, *first_pass)
                usable.append(default)
        filled = _filled_from(usable, step, *training())
    if any(digest(value) != digest(parameters_of(owner)[name]) for owner, name, value in filled):
        return True
    # fit may have put an equal value in a parameter's place, as when it narrows a list of columns
    # that it has narrowed before. That is harmless only where the training rows alone give it.
    cleared = {(id(owner), name) for owner, name, _ in filled}
    return any(
        parameters_of(owner)[name] is not value and (id(owner), name) not in cleared
        for owner, name, value in given
    )
