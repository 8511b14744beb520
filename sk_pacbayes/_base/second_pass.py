"""Fitting the earlier steps of running pipelines again, on the training rows alone.

A pipeline fits its steps on all rows before it calls its last step. So we fit clones of them and
put those into the pipeline, as ``Pipeline(memory=...)`` does. The user's own objects stay as the
first pass left them, so other pipelines may share them.

Calling the running pipeline's ``fit`` once more would break scikit-learn's callbacks, so the clones
are fitted in a new pipeline.
"""

from collections.abc import Iterator, Sequence
from copy import copy, deepcopy
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from sk_pacbayes._base.unknown_categories import with_accepting_encoders
from sk_pacbayes._certificate.caveats import Caveat
from sk_pacbayes._diagnostics.call_stack import Caller
from sk_pacbayes._diagnostics.leaky_steps import learns, steps_of
from sk_pacbayes._diagnostics.learned_parameters import (
    digest,
    foreign_parameters,
    has_learned_a_parameter,
    parameters_of,
)
from sk_pacbayes._diagnostics.writing_steps import transform_without_copy, wrote_to_rows
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.checks import Ints
from sk_pacbayes._utils.fingerprints import fingerprints
from sk_pacbayes._utils.private_copies import private_arguments, private_copy
from sk_pacbayes._utils.rows import as_table, params_at, take

_PROBED_ROWS = 500
_WROTE = "a step writes to its input, so the pipeline's own rows have changed"


class NoSecondPass(Exception):
    """The steps cannot be fitted again, for the reason in the message. No pipeline was changed."""


class StepsOutput(NamedTuple):
    """What the last step would get in ``fit``, and the certifying rows as ``predict`` gets them."""

    X: Any
    y: Any
    params: dict[str, Any]
    certifying: Any
    remarks: list[Caveat]


class _StandIn(BaseEstimator):
    """It asks a pipeline for the same arguments as the last step, and only keeps them."""

    def __init__(self, last: Any) -> None:
        self.last = last

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        self.given_ = X, y, params
        return self

    def get_metadata_routing(self) -> Any:
        return get_routing_for_object(self.last)


def _fresh(step: Any) -> Any:
    """A twin of the step that knows nothing of the first pass, but for its parameters."""
    if model_types.is_skipped(step) or model_types.is_frozen(step):
        return step
    if type(step) is FeatureUnion or model_types.is_plain_pipeline(step):
        # clone would copy a part that has no get_params together with all that it has learned.
        name = "transformer_list" if type(step) is FeatureUnion else "steps"
        twin = copy(step)
        setattr(twin, name, [(each, _fresh(part)) for each, part in getattr(step, name)])
        return twin
    if not learns(step):  # it may hold a large model, which clone would copy
        return copy(step)
    try:
        return clone(step) if hasattr(step, "get_params") else type(step)(**deepcopy(vars(step)))
    except (AttributeError, RuntimeError, TypeError):
        raise NoSecondPass(f"{type(step).__name__} cannot be cloned") from None


def _foreign_steps(step: Any, before: tuple[Any, ...] = ()) -> Iterator[tuple[Any, Any]]:
    """Each step of another library that is fitted in place, with the steps that come before it.

    The libraries' other containers, such as ``ColumnTransformer``, fit clones of their parts.
    """
    if model_types.is_plain_pipeline(step):
        for _, part in step.steps:
            yield from _foreign_steps(part, before)
            before += tuple(model_types.transformers([part]))
    elif type(step) is FeatureUnion:
        for _, part in step.transformer_list:
            yield from _foreign_steps(part, before)
    elif not (model_types.is_skipped(step) or model_types.is_library_class(type(step))):
        yield step, before


def _part(values: Any, rows: Ints) -> Any:
    """Rows in the form that the user gave them, which a step may rely on, and safe to write to."""
    if model_types.is_from(values, "pyarrow"):
        return values.take(rows)
    table = values if isinstance(values, list | tuple) else as_table(values)
    return private_copy(take(table, rows))


def _input_of_step(before: Sequence[Any], X: Any, y: Any) -> tuple[Any, Any]:
    return transform_without_copy(before, X), y


def _fitted_twin(caller: Caller, X: Any, y: Any, params: dict[str, Any]) -> Any:
    """A pipeline like the caller, of fresh steps that these rows fit. It ends in a ``_StandIn``."""
    pipeline = caller.model
    *steps, (name, last) = pipeline.steps
    bases = [kind for kind in type(pipeline).__mro__ if issubclass(kind, Pipeline)]
    twin = next(filter(model_types.is_library_class, bases))(
        [*((each, _fresh(step)) for each, step in steps), (name, _StandIn(last))],
        memory=pipeline.memory,
        transform_input=pipeline.transform_input,
    )
    # The last entry of each of these lists is the last step, which we know.
    unfitted = [step for step, _ in _foreign_steps(twin)][:-1]
    parameters = [(foreign_parameters(step), digest(parameters_of(step))) for step in unfitted]
    twin.fit(X, y, **private_arguments(params))
    passes = zip(parameters, _foreign_steps(twin), _foreign_steps(pipeline), strict=False)
    for (given, values), (step, before), (_, before_at_first) in passes:
        training = partial(_input_of_step, before, X, y)
        all_rows = partial(_input_of_step, before_at_first, *map(caller.arguments.get, "Xy"))
        is_changed = digest(parameters_of(step)) != values
        if is_changed or has_learned_a_parameter(step, given, training, all_rows):
            raise NoSecondPass(
                f"{type(step).__name__} fills in its parameters, so a clone may inherit what it "
                "has learned. This object now knows all rows, so go on with a new one, which also "
                "keeps the bound inside a ColumnTransformer"
            )
    return twin


def _refit(pipelines: Sequence[Caller], training: Ints, certifying: Ints) -> StepsOutput:
    outermost = pipelines[0].arguments
    first_pass = [step for _, step in steps_of([caller.model for caller in pipelines])]
    probe = _part(outermost["X"], training[:_PROBED_ROWS])
    if wrote_to_rows(list(model_types.transformers(first_pass)), probe):
        raise NoSecondPass(_WROTE)

    X, y = (_part(outermost[name], training) for name in ("X", "y"))
    unseen = _part(outermost["X"], certifying)
    untouched = [(rows, fingerprints(as_table(rows))) for rows in (X, unseen)]
    n_rows = as_table(outermost["X"]).shape[0]
    twins = []
    handed_on: dict[str, Any] = {}
    for caller in pipelines:
        given = {name: value for name, value in caller.arguments.items() if name not in ("X", "y")}
        params = params_at(given, training, n_rows)
        # What the pipeline before hands on is cut already, and has passed transform_input anew.
        params |= {k: v for k, v in handed_on.items() if k in given}
        twins.append(_fitted_twin(caller, X, y, params))
        X, y, handed_on = twins[-1].steps[-1][1].given_

    fitted = list(model_types.transformers(step for _, step in steps_of(twins)))
    unseen, remarks = with_accepting_encoders(
        fitted, partial(transform_without_copy, fitted, unseen)
    )
    if any(not np.array_equal(fingerprints(as_table(rows)), was) for rows, was in untouched):
        raise NoSecondPass(_WROTE)
    if as_table(X).shape[0] != len(y) or as_table(unseen).shape[0] != certifying.size:
        raise NoSecondPass(
            "the steps change the number of rows when they get a part of them, as a step does "
            "that counts on a frame's default index"
        )
    # Nothing can fail from here on, so the pipelines get all of the new steps or none.
    for caller, twin in zip(pipelines, twins, strict=True):
        caller.model.steps[:-1] = twin.steps[:-1]
    return StepsOutput(X, y, handed_on, unseen, remarks)


def second_pass(pipelines: Sequence[Caller], training: Ints, certifying: Ints) -> StepsOutput:
    """Refit the steps of these pipelines, from the outermost inwards."""
    try:
        return _refit(pipelines, training, certifying)
    except (NoSecondPass, Warning, MemoryError):
        raise
    except Exception as error:
        # The error's own text may quote the rows, which a certificate must not hold.
        cause = f"the steps fail with {type(error).__name__} when only the training rows fit them"
        raise NoSecondPass(cause) from error
