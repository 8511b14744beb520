"""Steps that write to the pipeline's rows, and steps that are changed after the fit."""

import warnings
import weakref
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any

import joblib
import numpy as np

from sk_pacbayes._certificate.caveats import Caveat
from sk_pacbayes._diagnostics.leaky_steps import learns
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.fingerprints import fingerprints
from sk_pacbayes._utils.private_copies import private_copy
from sk_pacbayes._utils.rows import as_table, is_pandas


def _through(steps: Sequence[Any], X: Any) -> Any:
    for step in steps:
        X = step.transform(X)
    return X


def _changes(rows: Any, harmless: Sequence[Any], watched: Sequence[Any]) -> bool:
    """Whether the watched steps write to these rows, once the harmless ones have had them."""
    before = None
    with warnings.catch_warnings(action="ignore"), suppress(Exception):  # the rows are a probe
        passed = _through(harmless, rows)
        before = fingerprints(as_table(rows))
        _through(watched, passed)
    return before is not None and not np.array_equal(fingerprints(as_table(rows)), before)


def _with_a_blank_row(rows: Any) -> Any:
    if is_pandas(rows):
        return rows.reset_index(drop=True).reindex(range(len(rows) + 1))
    if isinstance(rows, np.ndarray) and rows.dtype.kind == "f":
        return np.concatenate([rows, np.full_like(rows[:1], np.nan)])
    return private_copy(rows)


def wrote_to_rows(steps: Sequence[Any], rows: Any) -> bool:
    """Whether fitted steps have changed their input. ``rows`` is a part of it, as it is now."""
    if _changes(private_copy(rows), [], steps):
        return True
    # An imputer has filled the gaps already, with figures from all rows, and needs new ones to show
    # it. Only the first step that learns can reach the pipeline's own rows.
    stateless = list(takewhile(lambda step: not learns(step), steps))
    learning = steps[len(stateless) :]
    for part in model_types.unfitted_parts(learning[:1]):
        if hasattr(part, "missing_values") and getattr(part, "copy", True) is False:
            return True
    return _changes(_with_a_blank_row(rows), stateless, learning)


def _state(step: Any) -> dict[str, Any]:
    """Its parameters and fitted attributes. Others may be caches, which ``transform`` changes."""
    parameters = step.get_params(deep=False) if hasattr(step, "get_params") else {}
    return {
        name: value
        for name, value in getattr(step, "__dict__", {}).items()
        if name in parameters or (name.endswith("_") and not name.startswith("_"))
    }


def _is_same(now: Any, then: Any) -> bool:
    try:
        return now is then or joblib.hash(now) == joblib.hash(then)
    except Exception:  # it cannot be pickled
        return False


class WatchedSteps:
    """The steps as the bound is about them. Another pipeline that shares one fits it anew."""

    def __init__(self, steps: Sequence[Any]) -> None:
        self._states = [(weakref.ref(step), _state(step)) for step in steps if _state(step)]

    def caveats(self) -> list[Caveat]:
        for reference, state in self._states:
            if (step := reference()) is None:
                continue
            now = {name: vars(step).get(name) for name in state}
            if not all(_is_same(now[name], state[name]) for name in state):
                text = (
                    f"The step {type(step).__name__} was changed or fitted again after the "
                    "classifier, as by another pipeline that shares it, so the predictions may be "
                    "wrong. Give each pipeline its own clone of the step, and fit again."
                )
                return [Caveat.of("added-step", text)]
            state.update(now)  # so that equal values are compared only once
        return []
