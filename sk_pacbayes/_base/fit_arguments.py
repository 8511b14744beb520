"""Getting each argument of ``fit`` to the model that it is meant for, in the form that it takes."""

from collections.abc import Mapping
from inspect import Parameter, signature
from typing import Any

from sklearn import get_config
from sklearn.feature_selection import RFECV
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.checks import Ints
from sk_pacbayes._utils.splitters import takes_groups, wants_groups


def _routing_is_on() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def requested(model: Any) -> set[str]:
    """The arguments of ``fit`` that any part of the model asks for under metadata routing."""
    names: set[str] = set()
    if not _routing_is_on():
        return names
    for part in model_types.unfitted_parts(model):
        try:
            request = get_routing_for_object(part)
        except NotImplementedError:  # as AdaBoost says
            continue
        if not isinstance(request, MetadataRequest):  # a router, which may want some for itself
            request = next((to.router for name, to in request if name == "$self_request"), None)
        if request is not None:
            names |= {name for name, wanted in request.fit.requests.items() if wanted is True}
    return names


def groups_for(model: Any, groups: Ints | None) -> dict[str, Any]:
    """The groups as an argument, if the model splits its training rows by them."""
    if groups is None:
        return {}
    if _routing_is_on():
        splits = any(
            wants_groups(getattr(p, "cv", None)) for p in model_types.unfitted_parts(model)
        )
        return {"groups": groups} if splits or "groups" in requested(model) else {}
    if isinstance(model, Pipeline):
        inner = ((name, groups_for(step, groups)) for name, step in model.steps)
        return {f"{name}__{key}": groups for name, keys in inner for key in keys}
    if model_types.is_frozen(model) or model_types.is_skipped(model):
        return {}
    # Only these hand groups on without routing, also to a splitter that does not declare them.
    passes_groups_on = model_types.is_search(model) or isinstance(model, RFECV)
    splits = (takes_groups if passes_groups_on else wants_groups)(getattr(model, "cv", None))
    return {"groups": groups} if splits or has_fit_parameter(model, "groups") else {}


def addressed(model: Any, params: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments under the names that the model takes.

    Without metadata routing, a pipeline needs ``step__name``. A bare name goes to its last step.
    """
    if model_types.is_search(model):
        own = {key: value for key, value in params.items() if key == "groups"}
        return addressed(model.estimator, {k: v for k, v in params.items() if k not in own}) | own
    if not isinstance(model, Pipeline) or _routing_is_on():
        return dict(params)
    name, last = model.steps[-1]
    bare = addressed(last, {k: v for k, v in params.items() if "__" not in k})
    return {f"{name}__{k}": v for k, v in bare.items()} | {
        k: v for k, v in params.items() if "__" in k
    }


def check_arguments(voter: str | None, model: Any, params: Mapping[str, Any]) -> None:
    """Refuse an argument that ``fit`` does not take. ``voter`` names the model, if it is one."""
    final = model_types.final_model(model)
    if not params or model_types.is_skipped(final):  # a search's grid fills in its last step
        return
    accepted = signature(final.fit).parameters
    if not any(each.kind is Parameter.VAR_KEYWORD for each in accepted.values()):
        for key in sorted(set(params) - set(accepted) - requested(model)):
            if "__" not in key or final is model:
                who = "estimator" if voter is None else f"voter {voter!r}"
                in_a_list = " In a list, name__argument goes to one voter alone." if voter else ""
                kind = model_types.type_name(final)
                raise ValueError(
                    f"fit was given {key}, but {who} ({kind}) does not take it. "
                    f"Leave it out, or use a model whose fit takes {key}.{in_a_list}"
                )


def refuse_unused(params: Mapping[str, Any]) -> None:
    if params:
        raise ValueError(
            f"fit was given {', '.join(params)}, which would have no effect: the voters are frozen "
            "and are not trained, and the bound is on the unweighted error rate."
        )
