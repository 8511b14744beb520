"""A wrapper hands its split to an estimator of ours at the end of its model.

That one would otherwise set rows aside a second time. Pipelines and searches stand between the two
and pass on no such argument, so the inner estimator finds the wrapper on the call stack.
"""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from sk_pacbayes._base.split_data import FitArguments, SplitData, with_transformed_rows
from sk_pacbayes._base.unknown_categories import with_accepting_encoders
from sk_pacbayes._diagnostics.call_stack import Stack
from sk_pacbayes._diagnostics.leaky_steps import steps_inside
from sk_pacbayes._diagnostics.outer_models import runs_library_code
from sk_pacbayes._utils import model_types

WRAPPER_SPLIT = "the wrapper's split"
"""It stands first among the steps before an estimator that was handed its split."""


class Handover(NamedTuple):
    """What an estimator of ours keeps at hand for inner ones, for as long as it trains."""

    delta: float
    data: SplitData

    def split_data_for(self, estimator: Any, wrapper: Any, given: FitArguments) -> SplitData:
        """The wrapper's split, taken through its steps, which are fitted by now."""
        data = replace(self.data, steps=(WRAPPER_SPLIT,))
        if not len(data.training):  # frozen voters, with no step before them
            return data
        transform = partial(
            wrapper._transform_for_last_step, data.training.X, data.certifying.table()
        )
        X, remarks = with_accepting_encoders(wrapper.estimator_, transform)
        data = replace(data, caveats=(*data.caveats, *remarks))
        return with_transformed_rows(estimator, data, given, X, steps_inside(wrapper.estimator_))


def handover_to(estimator: Any, stack: Stack) -> Handover | None:
    """The wrapper's handover, if its model ends in this estimator. A search's folds get none."""
    wrapper = stack.owner
    if not model_types.is_wrapper(wrapper) or model_types.is_wrapper(estimator):
        return None
    # Code of the user's own in between may do to the training rows what we would not do to the
    # certifying ones. The wrapper then certifies its whole model by itself.
    for caller in stack.callers:
        model = caller.model
        is_known = model_types.is_plain_pipeline(model) or model_types.is_search(model)
        if not (runs_library_code(caller) and (model is estimator or is_known)):
            return None
    is_last = model_types.unwrap(getattr(wrapper, "estimator_", None))[1] is estimator
    return wrapper._handover if is_last else None
