"""Telling what kind of model an estimator is."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from sk_pacbayes._utils.labels import Labels, plain_values

FORESTS = (RandomForestClassifier, ExtraTreesClassifier)
BAGGED = (*FORESTS, BaggingClassifier)
ENSEMBLES = (*BAGGED, AdaBoostClassifier, VotingClassifier)
TREES = (DecisionTreeClassifier, ExtraTreeClassifier)
THRESHOLDED = (FixedThresholdClassifier, TunedThresholdClassifierCV)
_HASHERS = (FeatureHasher, HashingVectorizer)  # stateless, but not tagged so in scikit-learn 1.6
SEARCH_SPACES = ("param_grid", "param_distributions", "search_spaces")
PIPELINE_LIBRARIES = ("sklearn", "imblearn")


def is_saved_outputs(model: Any) -> bool:
    return hasattr(type(model), "_saved_columns")


def is_frozen(model: Any) -> bool:
    return isinstance(model, FrozenEstimator) or is_saved_outputs(model)


def thawed(model: Any) -> Any:
    """The model inside any ``FrozenEstimator``, or else the model itself."""
    while isinstance(model, FrozenEstimator):
        model = model.estimator
    return model


def is_from(model: Any, package: str) -> bool:
    """Whether it is one of a package's models, without importing that package."""
    return any(kind.__module__.startswith(f"{package}.") for kind in type(model).__mro__)


def is_ours(model: Any) -> bool:
    return type(model).__module__.partition(".")[0] == "sk_pacbayes"


def is_sklearns(model: Any) -> bool:
    """Whether it is of one of scikit-learn's own classes, and not of a user's subclass."""
    return type(model).__module__.startswith("sklearn.")


def is_library_class(kind: type) -> bool:
    """Whether it is one of scikit-learn's or imbalanced-learn's, whose conventions we rely on."""
    return kind.__module__.partition(".")[0] in PIPELINE_LIBRARIES


def is_plain_pipeline(model: Any) -> bool:
    """Whether it is a library's ``Pipeline``, or a subclass that replaces none of its methods."""
    if not isinstance(model, Pipeline):
        return False
    own = {
        name for kind in type(model).__mro__ if not is_library_class(kind) for name in vars(kind)
    }
    # scikit-learn and abc put their own bookkeeping into every subclass.
    methods = (name for name in own if not name.startswith(("__", "set_", "_abc", "_sklearn")))
    return not any(hasattr(Pipeline, name) for name in methods)


def is_wrapper(model: Any) -> bool:
    """Whether it is one of our estimators that certify another model whole."""
    return getattr(model, "_certifies", None) == "whole"


def is_search(model: Any) -> bool:
    """Searches share no public base class, and those of other libraries count too."""
    return (
        not isinstance(model, (FrozenEstimator, *THRESHOLDED))
        and hasattr(model, "estimator")
        and (hasattr(model, "refit") or any(hasattr(model, name) for name in SEARCH_SPACES))
    )


def is_skipped(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step in ("passthrough", "drop"))


def is_sampler(step: Any) -> bool:
    """An imbalanced-learn step that changes the rows in ``fit``, and is left out afterwards."""
    return not isinstance(step, Pipeline) and hasattr(step, "fit_resample")


def transformers(steps: Iterable[Any], *, thaw: bool = False) -> Iterator[Any]:
    """The steps that a row passes in ``predict``, out of any pipelines that they are nested in."""
    for step in steps:
        if thaw:
            step = thawed(step)
        if isinstance(step, Pipeline):
            yield from transformers((inner for _, inner in step.steps), thaw=thaw)
        elif not (is_skipped(step) or is_sampler(step)):
            yield step


def _has_own_stateless_tag(step: Any) -> bool:
    """Whether the step's tags say that it needs no fit, and can be believed.

    A subclass that adds a ``fit`` of its own inherits that tag from a stateless parent, yet may
    learn.
    """
    try:
        if get_tags(step).requires_fit:
            return False
    except AttributeError:  # a mixin without BaseEstimator has no tags
        return False
    owner = next(
        (kind for kind in type(step).__mro__ if {"fit", "fit_transform"} & vars(kind).keys()), None
    )
    if owner is None or owner.__module__.startswith("sklearn."):
        return True
    inherited = getattr(super(owner, step), "__sklearn_tags__", None)
    return inherited is None or bool(inherited().requires_fit)


def learns_nothing(step: Any) -> bool:
    """Whether a pipeline's step is absent, frozen or stateless."""
    if is_skipped(step) or is_frozen(step) or type(step) in _HASHERS:
        return True
    if isinstance(step, Pipeline):
        return all(learns_nothing(inner) for _, inner in step.steps)
    if is_sampler(step) or not hasattr(step, "__sklearn_tags__"):
        return False
    return _has_own_stateless_tag(step)


def is_fitted_elsewhere(model: Any) -> bool:
    """Frozen, or a pipeline of frozen and stateless steps that ends in a frozen model."""
    if isinstance(model, Pipeline) and model.steps:
        return is_fitted_elsewhere(model.steps[-1][1]) and learns_nothing(model)
    return is_frozen(model)


def parts(value: Any, *, thaw: bool = False) -> Iterator[Any]:
    """Every estimator in a value, at any depth, including the candidates in a search's grid.

    With ``thaw``, also those inside a ``FrozenEstimator``.
    """
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from parts(item, thaw=thaw)
    elif isinstance(value, FrozenEstimator):
        yield value
        if thaw:
            yield from parts(value.estimator, thaw=thaw)
    elif hasattr(value, "get_params") and not isinstance(value, type):
        yield value
        try:
            parameters = value.get_params(deep=False)
        except AttributeError:  # its __init__ renames an argument, which a Pipeline puts up with
            return
        yield from parts(list(parameters.values()), thaw=thaw)


def unfitted_parts(model: Any) -> Iterator[Any]:
    return (part for part in parts(model) if not is_frozen(part))


def frozen_parts(model: Any) -> list[Any]:
    return [part for part in parts(model) if is_frozen(part)]


def saved_columns(model: Any) -> list[Any]:
    """The columns that it reads, if each model in it is a ``SavedOutputs`` or holds other models.

    Its rows are then a model's answers, which can be equal without being about the same item.
    If any part may read the items themselves, the list is empty.
    """
    found = list(parts(model, thaw=True)) if isinstance(model, BaseEstimator) else []
    saved = list(filter(is_saved_outputs, found))
    others = (part for part in found if not is_saved_outputs(part))
    if saved and all(len(list(parts(part, thaw=True))) > 1 for part in others):
        return [name for part in saved for name in part._saved_columns]
    return []


def is_thresholded(fitted: Any) -> bool:
    """Whether its label follows a threshold of its own, which its probabilities do not show."""
    model = unwrap(fitted)[1]
    if is_wrapper(model):
        return hasattr(model, "target") or is_thresholded(getattr(model, "estimator_", None))
    return isinstance(model, THRESHOLDED)


def final_model(model: Any) -> Any:
    """The classifier at the end of any unfitted pipelines and searches."""
    while (isinstance(model, Pipeline) and model.steps) or is_search(model):
        model = model.steps[-1][1] if isinstance(model, Pipeline) else model.estimator
    return model


def unwrap(fitted: Any) -> tuple[list[Any], Any]:
    """The fitted steps that transform a row, and the model that they lead to."""
    fitted = thawed(fitted)
    if is_search(fitted) and hasattr(fitted, "best_estimator_"):
        return unwrap(fitted.best_estimator_)
    if isinstance(fitted, Pipeline):
        steps = [s for _, s in fitted.steps[:-1] if not is_skipped(s) and not is_sampler(s)]
        later, model = unwrap(fitted.steps[-1][1])
        return steps + later, model
    return [], fitted


def nested_params(model: Any) -> dict[str, Any]:
    return model.get_params(deep=True) if hasattr(model, "get_params") else {}


def type_name(model: Any) -> str:
    return type(thawed(model)).__name__


def automatic_names(models: Sequence[Any]) -> list[str]:
    """Names as ``make_pipeline`` gives them: the type in lower case, numbered if it repeats."""
    stems = [type_name(model).lower() for model in models]
    totals = Counter(stems)
    seen = Counter[str]()
    names = []
    for stem in stems:
        seen[stem] += 1
        names.append(f"{stem}-{seen[stem]}" if totals[stem] > 1 else stem)
    return names


def is_named(item: Any) -> bool:
    return isinstance(item, tuple | list) and len(item) == 2 and isinstance(item[0], str)


def named_models(listed: Sequence[Any]) -> list[tuple[str, Any]]:
    """A list of classifiers, or of ``(name, classifier)``, as pairs."""
    automatic = iter(automatic_names([item for item in listed if not is_named(item)]))
    return [(item[0], item[1]) if is_named(item) else (next(automatic), item) for item in listed]


def classes_of(model: Any) -> Labels:
    if not hasattr(model, "classes_"):
        try:
            check_is_fitted(model)
        except NotFittedError as error:
            raise NotFittedError(f"A frozen voter must be fitted already. {error}") from None
        except TypeError:
            pass
        raise ValueError(
            f"{type_name(model)} has no classes_, so it cannot be read as a classifier. "
            "For a model of another kind, pass its output to certify_predictions."
        )
    if len(model.classes_) and np.ndim(model.classes_[0]):
        raise ValueError(f"{type_name(model)} has several outputs; a voter must have one.")
    return plain_values(model.classes_, "classes_")
