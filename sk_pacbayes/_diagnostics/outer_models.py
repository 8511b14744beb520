"""The callers that we understand, and the caveat for every other.

A list of harmful callers would trust all that nobody thought of. So a caller that is not named
here, as a plain pipeline, a countable search or a model that hands the rows on, leaves no bound.
"""

from typing import Any

from sklearn.base import is_regressor
from sklearn.utils import get_tags

from sk_pacbayes._certificate.caveats import Caveat
from sk_pacbayes._diagnostics.call_stack import Caller
from sk_pacbayes._utils import model_types

# scikit-learn's models that hand the rows on unchanged, by name to spare their imports. The first
# kind decides by a rule of its own, in place of its members' labels.
_DECIDES_BY_ITSELF = (
    "CalibratedClassifierCV",
    "FixedThresholdClassifier",
    "TunedThresholdClassifierCV",
)
_HANDS_ROWS_ON = (
    *_DECIDES_BY_ITSELF,
    "MultiOutputClassifier",
    "MultiOutputRegressor",
    "OneVsRestClassifier",
    "VotingClassifier",
    "VotingRegressor",
)


def runs_library_code(caller: Caller) -> bool:
    """Whether no method of a subclass, and none that was patched in, is running."""
    return caller.packages <= {*model_types.PIPELINE_LIBRARIES, "sk_pacbayes"}


def hands_rows_on(model: Any) -> bool:
    return model_types.is_sklearns(model) and type(model).__name__ in _HANDS_ROWS_ON


def remedy(estimator: Any) -> str:
    """The sentence that ends a caveat: inside a wrapper, any model sees training rows only."""
    name = "CertifiedRegressor" if is_regressor(estimator) else "CertifiedClassifier"
    call = f"{name}(model)"
    if hasattr(estimator, "target") or hasattr(estimator, "max_error"):
        call = f"{type(estimator).__name__}(model, ...)"
    return f"For a proof, put the whole model inside a wrapper: {call}.fit(X, y).bound_"


def not_understood(model: Any, estimator: Any) -> Caveat:
    """The caveat for a caller that may have done anything with the rows."""
    name = type(model).__name__
    if model_types.is_search(model):
        text = (
            f"The candidates of {name} cannot be counted: it may invent them from earlier "
            "results. So no bound can pay for the search."
        )
        return Caveat.of("uncounted-search", f"{text} {remedy(estimator)}")
    text = (
        f"{name} had the certifying rows before the certified estimator got them, and it is not "
        "known what it learned from them or how it changed them."
    )
    return Caveat.of("outer-model", f"{text} {remedy(estimator)}")


def own_predictions_remark(model: Any, estimator: Any) -> list[Caveat]:
    """A remark if a model that hands the rows on does not repeat the estimator's labels."""
    name = type(model).__name__
    # An outer model takes the best score, which ignores a threshold and a random draw.
    final = model_types.final_model(getattr(estimator, "estimator", None))
    has_threshold = hasattr(estimator, "target") or isinstance(final, model_types.THRESHOLDED)
    if not (name in _DECIDES_BY_ITSELF or has_threshold or get_tags(estimator).non_deterministic):
        return []
    text = f"{name} predicts in its own way, and the bound is only about the model inside it."
    return [Caveat.of("outer-model", f"{text} {remedy(estimator)}", voids=False)]
