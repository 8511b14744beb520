"""Steps that learn into their own parameters, which a clone would inherit.

Some steps fill in a parameter that was left open, as in ``if self.columns is None: self.columns =
best_columns(X, y)``. After the first pass such a parameter knows the certifying rows, and nothing
tells it from one that the user gave. scikit-learn's steps never do this. Others are tried out.
"""

import inspect
import warnings
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

import joblib
import numpy as np

from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.private_copies import private_copy

# Defaults that leave a parameter open, for fit to choose.
_OPEN: tuple[Any, ...] = (None, "auto", (), [], {})
# What a step raises if it cannot do without a value. A ValueError may as well be about the rows.
_NEEDS_A_VALUE = (AttributeError, KeyError, TypeError)

Slot = tuple[Any, str, Any]
"""A step or a part of one, the name of one of its parameters, and that parameter's default."""


def parameters_of(step: Any) -> dict[str, Any]:
    """A hand-written step may lack ``get_params``. Then all that it holds counts."""
    return step.get_params(deep=False) if hasattr(step, "get_params") else dict(vars(step))


def digest(value: Any) -> Any:
    """What to compare a parameter by. It leaves out the fitted state that ``clone`` drops."""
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


def _fills_otherwise(step: Any, slots: list[Slot], X: Any, y: Any) -> bool:
    """Build the step anew with these parameters open, fit it, and see what they hold then."""
    # set_params would not do: some steps decide in __init__ whether a parameter was given.
    rebuilt = {id(part): part for part in model_types.frozen_parts(step)}
    for part in _foreign_parts(step):
        opened = {name: default for owner, name, default in slots if owner is part}
        rebuilt[id(part)] = type(part)(**deepcopy(parameters_of(part) | opened, rebuilt))
    twin = rebuilt[id(step)]
    method = next(name for name in ("fit_resample", "fit_transform", "fit") if hasattr(twin, name))
    with warnings.catch_warnings(action="ignore"):  # about a step that the user never made
        getattr(twin, method)(private_copy(X), private_copy(y))
    for part, name, default in slots:
        filled = digest(parameters_of(rebuilt[id(part)])[name])
        if filled not in (digest(default), digest(parameters_of(part)[name])):
            return True
    return False


def has_learned_a_parameter(step: Any, rows: Callable[[], Any], y: Any) -> bool:
    """Whether a parameter of ``step`` may have been filled in from more than its training rows.

    ``rows`` gives those training rows. It is called only if there is something to try.
    """
    slots = []
    for part in _foreign_parts(step):
        values = parameters_of(part)
        for name, declared in inspect.signature(type(part)).parameters.items():
            default = declared.default
            is_open = any(type(default) is type(each) and default == each for each in _OPEN)
            if is_open and digest(values.get(name, default)) != digest(default):
                slots.append((part, name, default))
    if not slots:
        return False
    X = rows()
    try:
        return _fills_otherwise(step, slots, X, y)
    except _NEEDS_A_VALUE:
        pass
    # A parameter that the step cannot do without came from the user. The others stay in doubt.
    doubtful = []
    for slot in slots:
        try:
            _fills_otherwise(step, [slot], X, y)
        except _NEEDS_A_VALUE:
            continue
        doubtful.append(slot)
    return _fills_otherwise(step, doubtful, X, y)
