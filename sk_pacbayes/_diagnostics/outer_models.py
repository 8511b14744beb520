"""Models around a certified estimator that void its bound, or that the bound is not about."""

from collections.abc import Iterator
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from sk_pacbayes._certificate.caveats import Caveat
from sk_pacbayes._diagnostics.call_stack import attribute
from sk_pacbayes._utils import model_types

_PREDICTS = "predicts in its own way, and the bound is only about the model inside it"
_PREPARES = "chose or changed the rows, columns or labels after seeing the certifying rows"
_COPIES = "gave it a sample with copies of rows, which fell on both sides of its split"
_CHAINS = "gave it true labels as columns in fit, and gives it predicted ones afterwards"
# Frozen and prefit members count too: many models keep no record of the rows that they saw.
_STACKS = "gave it the output of models that may have been fitted on the certifying rows"
# scikit-learn's models, by name to spare their imports. Others, such as OneVsRestClassifier, hand
# on rows about which the bound holds.
_KNOWN = {
    "CalibratedClassifierCV": _PREDICTS,
    "FixedThresholdClassifier": _PREDICTS,
    "TunedThresholdClassifierCV": _PREDICTS,
    "TransformedTargetRegressor": _PREDICTS,
    "AdaBoostClassifier": _PREPARES,
    "AdaBoostRegressor": _PREPARES,
    "BaggingClassifier": _COPIES,
    "BaggingRegressor": _COPIES,
    "ClassifierChain": _CHAINS,
    "RegressorChain": _CHAINS,
    "RANSACRegressor": _PREPARES,
    "RFE": _PREPARES,
    "SelfTrainingClassifier": _PREPARES,
}


def remedy(estimator: Any) -> str:
    name = "CertifiedClassifier"
    if model_types.is_wrapper(estimator):
        name = type(estimator).__name__
    rest = "" if name in ("CertifiedClassifier", "CertifiedRegressor") else ", ..."
    return f"For a proof, put the whole inside: {name}(model{rest}).fit(X, y).bound_"


def _predicts_by_its_scores(estimator: Any) -> bool:
    """Whether an outer model that takes the best score gets the labels of its ``predict``."""
    own = model_types.final_model(getattr(estimator, "estimator", None))
    has_threshold = hasattr(estimator, "target") or isinstance(own, model_types.THRESHOLDED)
    return not (has_threshold or get_tags(estimator).non_deterministic)


def _causes(model: Any, inner: Any, estimator: Any, is_weighted: bool) -> Iterator[str]:
    if model is None or isinstance(model, Pipeline) or model_types.is_search(model):
        return
    if attribute(model, "_certifies"):
        is_listed = isinstance(attribute(model, "estimator"), list | tuple)
        if not (model_types.is_wrapper(model) or is_listed):
            yield _PREPARES  # it fits steps on all of its training rows, and draws samples of them
        return
    own = (kind.__name__ for kind in type(model).__mro__ if kind.__module__.startswith("sklearn."))
    for cause in filter(None, map(_KNOWN.get, own)):
        is_first_link = cause == _CHAINS and model.estimators_[0] is inner  # it gets no labels
        # A member that takes weights gets every row once, and its sample as the weights.
        has_no_copies = cause == _COPIES and (is_weighted or not model.bootstrap)
        if not (is_first_link or has_no_copies):
            yield cause
    if attribute(model, "final_estimator_") is inner:
        yield _STACKS
    if model_types.is_from(model, "sklearn") and not _predicts_by_its_scores(estimator):
        yield _PREDICTS


def outer_model_caveats(model: Any, inner: Any, estimator: Any, is_weighted: bool) -> list[Caveat]:
    """``model`` is fitting ``inner``, which is the estimator or leads to it."""
    return [
        Caveat.of(
            "outer-model",
            f"{type(model).__name__} {cause}. {remedy(estimator)}",
            voids=cause != _PREDICTS,
        )
        for cause in _causes(model, inner, estimator, is_weighted)
    ]
