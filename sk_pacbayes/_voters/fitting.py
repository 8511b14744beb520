"""Fitting one model, with the labels, arguments and seeds that it needs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from inspect import Parameter, signature
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline

from sk_pacbayes._data.labels import Labels, distinct, plain_values, positions
from sk_pacbayes._data.rows import Rows
from sk_pacbayes._data.split import is_splitter, seeded, wants_groups
from sk_pacbayes._parallel import Workers
from sk_pacbayes._voters import kinds
from sk_pacbayes._voters.reading import Fitted, classes_of, whole
from sk_pacbayes._voters.voters import blame

SEED_LIMIT = np.iinfo(np.int32).max


@dataclass(frozen=True)
class Context:
    """What training needs beside its rows.

    ``labels`` only tells a class that is absent from a sample from a misspelt ``class_weight``.
    """

    seeds: np.random.Generator
    workers: Workers
    labels: Labels

    def seed(self) -> int:
        return int(self.seeds.integers(SEED_LIMIT))


def _candidates(space: Any) -> Iterator[Any]:
    """The estimators among the values of a search's grid."""
    if isinstance(space, Mapping | list | tuple):
        for item in space.values() if isinstance(space, Mapping) else space:
            yield from _candidates(item)
    elif hasattr(space, "get_params") and not isinstance(space, type):
        yield space


def _parts(model: Any) -> Iterator[Any]:
    """The model and each estimator inside it, a search's candidates too, unless frozen."""
    if kinds.is_frozen(model):
        return
    yield model
    for inner in _candidates(list(model.get_params(deep=False).values())):
        yield from _parts(inner)


def seeded_clone(model: Any, context: Context) -> Any:
    """A clone in which every seed that is None comes from ours."""
    model = clone(model)
    for part in _parts(model):
        params = part.get_params(deep=False)
        if params.get("random_state", 0) is None:
            part.set_params(random_state=context.seed())
        if is_splitter(params.get("cv")):
            part.set_params(cv=seeded(params["cv"], context.seed()))
    return model


def _drop_absent_class_weights(model: Any, present: Labels, labels: Labels) -> None:
    absent = set(labels.tolist()) - set(present.tolist())
    for part in _parts(model) if absent else ():
        weights = getattr(part, "class_weight", None)
        if isinstance(weights, Mapping):
            part.set_params(class_weight={k: v for k, v in weights.items() if k not in absent})


def _needs_positions(model: Any) -> bool:
    """XGBoost takes no labels but 0, 1, 2 and so on."""
    modules = (kind.__module__ for part in _parts(model) for kind in type(part).__mro__)
    return any(module.startswith("xgboost.") for module in modules)


def _with_positions(params: Mapping[str, Any], classes: Labels) -> dict[str, Any]:
    encoded = dict(params)
    for name, pairs in params.items():
        if name.split("__")[-1] == "eval_set" and pairs is not None:
            encoded[name] = [(X, positions(plain_values(y, name), classes)) for X, y in pairs]
    return encoded


def _addressed(model: Any, params: Mapping[str, Any]) -> dict[str, Any]:
    """Without metadata routing, a pipeline wants each argument addressed to a step."""
    if kinds.is_search(model):
        return _addressed(model.estimator, params)
    if not isinstance(model, Pipeline) or get_config()["enable_metadata_routing"]:
        return dict(params)
    name, last = model.steps[-1]
    bare = _addressed(last, {k: v for k, v in params.items() if "__" not in k})
    return {f"{name}__{k}": v for k, v in bare.items()} | {
        k: v for k, v in params.items() if "__" in k
    }


def check_arguments(name: str, model: Any, params: Mapping[str, Any]) -> None:
    """Refuse an argument that the model's ``fit`` does not take, ``sample_weight`` above all."""
    final = kinds.final_model(model)
    accepted = signature(final.fit).parameters
    if not any(each.kind is Parameter.VAR_KEYWORD for each in accepted.values()):
        for key in params:
            if key not in accepted and ("__" not in key or final is model):
                raise ValueError(
                    f"fit was given {key}, but voter {name!r} ({kinds.type_name(final)}) does not "
                    f"take it. Leave it out, or use voters whose fit takes {key}."
                )


def fit_model(name: str, model: Any, rows: Rows, labels: Labels) -> Fitted:
    """Fit ``model``, which must be a clone of our own, on exactly these rows."""
    if kinds.is_frozen(model):
        return whole(model)
    classes, y, params = distinct(rows.y), rows.y, _addressed(model, rows.params)
    try:
        copes = isinstance(model, (*kinds.TREES, *kinds.FORESTS))
        if classes.size == 1 and not (copes or kinds.is_frozen(kinds.final_model(model))):
            # Many models refuse a sample with one class, and it leaves nothing to learn.
            return whole(DummyClassifier().fit(np.zeros((len(y), 1)), y))
        _drop_absent_class_weights(model, classes, labels)
        by_position = _needs_positions(model)
        if by_position:
            y, params = positions(y, classes).astype(int), _with_positions(params, classes)
        if kinds.is_search(model) and wants_groups(getattr(model, "cv", None)):
            params["groups"] = rows.groups
        model.fit(rows.X, y, **params)
    except Exception as error:
        blame(error, f"Voter {name!r}", "fit")
    outputs = classes_of(model) if hasattr(model, "classes_") else distinct(y)
    return Fitted(model, outputs, classes[outputs] if by_position else outputs)
