"""Fitting the earlier steps of running pipelines again, on the training rows alone.

A pipeline fits its steps on all rows before it calls its last step. Calling its ``fit`` once more
would break scikit-learn's callbacks, so a new pipeline is made over the very same steps.
"""

from collections.abc import Iterator, Sequence
from inspect import signature
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from sk_pacbayes._diagnostics.call_stack import Caller
from sk_pacbayes._diagnostics.leaky_steps import learns
from sk_pacbayes._diagnostics.step_changes import WatchedSteps, wrote_to_rows
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.checks import Ints
from sk_pacbayes._utils.fingerprints import fingerprints
from sk_pacbayes._utils.private_copies import private_arguments, private_copy
from sk_pacbayes._utils.rows import as_table, params_at, take

_PROBED = 500
_WROTE = "a step writes to its input, so the pipeline's own rows have changed. Make it copy them"


class NoSecondPass(Exception):
    """The steps cannot be fitted again, for the reason in the message. They are as they were."""


class StepsOutput(NamedTuple):
    """What the last step would get in ``fit``, and the certifying rows as ``predict`` gets them."""

    X: Any
    y: Any
    params: dict[str, Any]
    certifying: Any
    steps: tuple[Any, ...]
    watched: WatchedSteps


class _StandIn(BaseEstimator):
    """It asks a pipeline for the same arguments as the last step, and only keeps them."""

    def __init__(self, last: Any) -> None:
        self.last = last

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        self.given_ = X, y, params
        return self

    def get_metadata_routing(self) -> Any:
        return get_routing_for_object(self.last)


def _fitted_in_place(step: Any) -> Iterator[Any]:
    """The objects that fitting a step changes. Other containers fit clones of their parts."""
    if model_types.is_skipped(step) or model_types.is_frozen(step):
        return
    yield step
    if isinstance(step, Pipeline | FeatureUnion):
        named = step.steps if isinstance(step, Pipeline) else step.transformer_list
        for _, part in named:
            yield from _fitted_in_place(part)


def _forget_first_pass(step: Any) -> None:
    """A warm start, or a dict that ``fit`` adds to, would remember the certifying rows."""
    if isinstance(step, Pipeline | FeatureUnion) or not learns(step):
        return
    state = getattr(step, "__dict__", {})
    unclonable = NoSecondPass(f"{type(step).__name__} cannot be cloned. See sklearn.base.clone")
    if hasattr(step, "get_params"):
        try:
            fresh = clone(step)
        except (AttributeError, RuntimeError):  # __init__ does not keep its arguments as they are
            raise unclonable from None
        # A model among the parameters may have been fitted too, so there its clone takes over.
        parameters = step.get_params(deep=False)
        plain = [name for name in parameters if not list(model_types.parts(parameters[name]))]
        step.__dict__ = vars(fresh) | {name: state[name] for name in plain if name in state}
    elif state.keys() - signature(type(step)).parameters.keys():
        raise unclonable


def _library_class(pipeline: Any) -> Any:
    """scikit-learn's or imbalanced-learn's own class, whose ``fit`` the pipeline must have."""
    for kind in type(pipeline).__mro__:
        if issubclass(kind, Pipeline) and kind.__module__.startswith(("sklearn.", "imblearn.")):
            return kind
        if "fit" in vars(kind):
            break
    raise NoSecondPass(f"{type(pipeline).__name__} has a fit of its own")


def _part(values: Any, rows: Ints) -> Any:
    """Rows in the form that the user gave them, which a step may rely on, and safe to write to."""
    if model_types.is_from(values, "pyarrow"):
        return values.take(rows)
    table = values if isinstance(values, list | tuple) else as_table(values)
    return private_copy(take(table, rows))


def _steps_of(pipelines: Sequence[Caller]) -> list[Any]:
    return [step for caller in pipelines for _, step in caller.model.steps[:-1]]


def _failure(error: BaseException, steps: Sequence[Any]) -> NoSecondPass:
    # The error's own text may quote the rows, which a certificate must not hold.
    cause = f"the steps fail with {type(error).__name__} when only the training rows fit them"
    parts = model_types.unfitted_parts(steps)
    if any(getattr(part, "handle_unknown", None) == "error" for part in parts):
        cause += ". Let encoders take unknown categories, as with handle_unknown='ignore'"
    return NoSecondPass(cause)


def _refit(pipelines: Sequence[Caller], training: Ints, certifying: Ints) -> StepsOutput:
    outermost = pipelines[0].arguments
    X, y = (_part(outermost[name], training) for name in ("X", "y"))
    unseen = _part(outermost["X"], certifying)
    watched = [(rows, fingerprints(as_table(rows))) for rows in (X, unseen)]
    n_rows = as_table(outermost["X"]).shape[0]

    handed_on: dict[str, Any] = {}
    for caller in pipelines:
        pipeline = caller.model
        own = {name: value for name, value in caller.arguments.items() if name not in ("X", "y")}
        params = params_at(own, training, n_rows)
        # What the pipeline before hands on is cut already, and has passed transform_input anew.
        params |= {k: v for k, v in handed_on.items() if k in own}
        *steps, (name, last) = pipeline.steps
        twin = _library_class(pipeline)(
            [*steps, (name, _StandIn(last))],
            memory=pipeline.memory,
            transform_input=pipeline.transform_input,
        )
        twin.fit(X, y, **private_arguments(params))
        X, y, handed_on = twin.steps[-1][1].given_
        pipeline.steps[:-1] = twin.steps[:-1]  # with memory, these are fitted clones

    for step in model_types.transformers(_steps_of(pipelines)):
        unseen = step.transform(unseen)
    for rows, before in watched:
        if not np.array_equal(fingerprints(as_table(rows)), before):
            raise NoSecondPass(_WROTE)
    fitted = [each for step in _steps_of(pipelines) for each in _fitted_in_place(step)]
    leaves = [step for step in fitted if not isinstance(step, Pipeline | FeatureUnion)]
    return StepsOutput(X, y, handed_on, unseen, tuple(_steps_of(pipelines)), WatchedSteps(leaves))


def second_pass(pipelines: Sequence[Caller], training: Ints, certifying: Ints) -> StepsOutput:
    """Refit the steps of these pipelines, from the outermost inwards. It is all or nothing."""
    steps = _steps_of(pipelines)
    probe = _part(pipelines[0].arguments["X"], training[:_PROBED])
    if wrote_to_rows(list(model_types.transformers(steps)), probe):
        raise NoSecondPass(_WROTE)
    changed = [each for step in steps for each in _fitted_in_place(step)]
    listed = [list(caller.model.steps) for caller in pipelines]
    states = [dict(getattr(step, "__dict__", {})) for step in changed]
    try:
        for step in changed:
            _forget_first_pass(step)
        return _refit(pipelines, training, certifying)
    except BaseException as error:
        for step, state in zip(changed, states, strict=True):
            if state:
                step.__dict__ = state
        for caller, own in zip(pipelines, listed, strict=True):
            caller.model.steps[:] = own
        if isinstance(error, NoSecondPass | Warning | MemoryError | KeyboardInterrupt | SystemExit):
            raise
        raise _failure(error, steps) from error
