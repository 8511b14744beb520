"""Models by the names that people know them by, whatever they are wrapped in."""

from collections.abc import Sequence
from typing import Any

from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import Pipeline

from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.checks import first_few

_WRAPPERS = (
    *model_types.THRESHOLDED,
    CalibratedClassifierCV,
    OneVsOneClassifier,
    OneVsRestClassifier,
)


def after_steps(name: str, steps: Sequence[Any]) -> str:
    names = [model_types.type_name(step) for step in steps if hasattr(step, "fit")]
    return f"{name} in a pipeline after {first_few(names, 5)}" if names else name


def describe_model(model: Any) -> str:
    """Such as "LGBMClassifier in a pipeline after StandardScaler, picked by GridSearchCV"."""
    model = model_types.thawed(model)
    own = model_types.type_name(model)
    if model_types.is_saved_outputs(model):
        return f"{own} ({first_few(map(str, model._saved_columns))})"
    if isinstance(model, Pipeline) and model.steps:
        return after_steps(
            describe_model(model.steps[-1][1]), [step for _, step in model.steps[:-1]]
        )
    if model_types.is_search(model):
        inner = getattr(model, "best_estimator_", model.estimator)
        return f"{describe_model(inner)}, picked by {own}"
    inner = None
    if isinstance(model, TransformedTargetRegressor):
        inner = getattr(model, "regressor_", model.regressor)
    elif isinstance(model, _WRAPPERS) or model_types.is_wrapper(model):
        inner = getattr(model, "estimator_", model.estimator)
    return own if inner is None else f"{describe_model(inner)}, inside {own}"
