"""Getting each argument of ``fit`` to the model that it is meant for, in the form that it takes."""

from collections.abc import Callable, Mapping
from inspect import Parameter, signature
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from sk_pacbayes._checks import Ints
from sk_pacbayes._data.labels import Labels, plain_values, positions
from sk_pacbayes._data.rows import as_table, take
from sk_pacbayes._data.split import wants_groups
from sk_pacbayes._voters import kinds

# XGBoost's and LightGBM's arguments with a value for each row of each evaluation set.
_BESIDE_EVAL_SET = (
    "sample_weight_eval_set",
    "base_margin_eval_set",
    "eval_sample_weight",
    "eval_init_score",
)


def _routes() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def requested(model: Any) -> set[str]:
    """The arguments of ``fit`` that any part of the model asks for under metadata routing."""
    names = set()
    for part in kinds.unfitted_parts(model) if _routes() else ():
        try:
            request = get_routing_for_object(part)
        except NotImplementedError:  # as AdaBoost says
            continue
        if isinstance(request, MetadataRequest):
            names |= {name for name, wish in request.fit.requests.items() if wish is True}
    return names


def groups_for(model: Any, groups: Ints | None) -> dict[str, Any]:
    """The groups as an argument, if the model splits its training rows by them."""
    if groups is None:
        return {}
    if _routes():
        splits = any(wants_groups(getattr(p, "cv", None)) for p in kinds.unfitted_parts(model))
        return {"groups": groups} if splits or "groups" in requested(model) else {}
    if isinstance(model, Pipeline):
        inner = ((name, groups_for(step, groups)) for name, step in model.steps)
        return {f"{name}__{key}": groups for name, keys in inner for key in keys}
    if kinds.is_frozen(model) or kinds.is_skipped(model):
        return {}
    splits = wants_groups(getattr(model, "cv", None))
    return {"groups": groups} if splits or has_fit_parameter(model, "groups") else {}


def addressed(model: Any, params: Mapping[str, Any]) -> dict[str, Any]:
    """Without metadata routing, a pipeline wants each argument addressed to a step."""
    if kinds.is_search(model):
        own = {key: value for key, value in params.items() if key == "groups"}
        return addressed(model.estimator, {k: v for k, v in params.items() if k not in own}) | own
    if not isinstance(model, Pipeline) or _routes():
        return dict(params)
    name, last = model.steps[-1]
    bare = addressed(last, {k: v for k, v in params.items() if "__" not in k})
    return {f"{name}__{k}": v for k, v in bare.items()} | {
        k: v for k, v in params.items() if "__" in k
    }


def check_arguments(name: str, model: Any, params: Mapping[str, Any]) -> None:
    """Refuse an argument that the model's ``fit`` does not take, ``sample_weight`` above all."""
    final = kinds.final_model(model)
    if not params or kinds.is_skipped(final):  # a search's grid fills in its last step
        return
    accepted = signature(final.fit).parameters
    if not any(each.kind is Parameter.VAR_KEYWORD for each in accepted.values()):
        for key in sorted(set(params) - set(accepted) - requested(model)):
            if "__" not in key or final is model:
                raise ValueError(
                    f"fit was given {key}, but voter {name!r} ({kinds.type_name(final)}) does not "
                    f"take it. Leave it out, or use voters whose fit takes {key}. In a list, "
                    "name__argument goes to one voter alone."
                )


def _pairs(eval_set: Any) -> list[Any]:
    """LightGBM takes a lone pair as well as a list of them."""
    is_pair = isinstance(eval_set, tuple) and hasattr(eval_set[0], "shape")
    return [eval_set] if is_pair else list(eval_set)


def with_eval_sets(
    params: Mapping[str, Any], classes: Labels, labels: Labels, by_position: bool
) -> dict[str, Any]:
    """Evaluation sets in a voter's own labels, without the classes that its sample lacks."""
    params = dict(params)
    absent = labels[~np.isin(labels, classes)]
    for name in [k for k, v in params.items() if k.split("__")[-1] == "eval_set" and v]:
        pairs = [(X, plain_values(y, name).ravel()) for X, y in _pairs(params[name])]
        if absent.size:
            kept = [np.flatnonzero(~np.isin(y, absent)) for _, y in pairs]
            pairs = [(take(as_table(X), r), y[r]) for (X, y), r in zip(pairs, kept, strict=True)]
            for key in (name.removesuffix("eval_set") + each for each in _BESIDE_EVAL_SET):
                if params.get(key) is not None:
                    params[key] = [
                        None if values is None else take(values, rows)
                        for values, rows in zip(params[key], kept, strict=True)
                    ]
        if by_position:
            pairs = [(X, positions(y, classes).astype(int)) for X, y in pairs]
        if by_position or absent.size:
            params[name] = pairs
    return params


def transformed(name: str, value: Any, transform: Callable[[Any], Any]) -> Any:
    """An argument that a pipeline names in ``transform_input``, after one of its steps."""
    if name.split("__")[-1] == "eval_set":
        return [(transform(X), y) for X, y in _pairs(value)]
    return tuple(map(transform, value)) if isinstance(value, tuple) else transform(value)
