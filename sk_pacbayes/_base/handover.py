"""A wrapper hands its split to a classifier of ours at the end of its model.

That one would otherwise set rows aside a second time. Pipelines and searches stand between the two
and pass on no such argument, so it travels in a context variable.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, NamedTuple

from sk_pacbayes._base.sides import Given, Sides, behind_steps
from sk_pacbayes._certificate.caveats import as_caveats
from sk_pacbayes._diagnostics.leaky_steps import steps_inside
from sk_pacbayes._utils import model_types

WRAPPER_SPLIT = "the wrapper's split"
"""It stands first among the steps before a classifier that was handed its split."""


class Handover(NamedTuple):
    wrapper: Any
    delta: float
    sides: Sides

    def sides_for(self, estimator: Any, given: Given) -> Sides:
        """The wrapper's sides, after its steps, which are fitted by now."""
        sides = replace(self.sides, steps=(WRAPPER_SPLIT,), watched=None)
        if not len(sides.training):  # frozen voters, with no step before them
            return sides
        X = self.wrapper._through_steps(sides.training.X, sides.certifying.table())
        return behind_steps(estimator, sides, given, X, steps_inside(self.wrapper.estimator_))


_current: ContextVar[Handover | None] = ContextVar("handover", default=None)


@contextmanager
def handing_over(estimator: Any, delta: float, sides: Sides) -> Iterator[None]:
    token = _current.set(Handover(estimator, delta, sides))
    # Ours that are fitted inside read these from the call stack, which reaches into workers.
    estimator._voiding = tuple(caveat for caveat in as_caveats(sides.caveats) if caveat.voids)
    try:
        yield
    finally:
        del estimator._voiding
        _current.reset(token)


def wrapper_of(estimator: Any) -> Handover | None:
    """The handover, if a wrapper's model ends in this estimator. A search's folds get none."""
    handover = _current.get()
    if handover is None or model_types.is_wrapper(estimator):
        return None
    model = getattr(handover.wrapper, "estimator_", None)
    return handover if model_types.unwrap(model)[1] is estimator else None
