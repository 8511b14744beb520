"""What the pipelines and searches around a certified estimator mean for its bound."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from sklearn.pipeline import Pipeline

from sk_pacbayes._certificate.caveats import Caveat, announce, as_caveats
from sk_pacbayes._diagnostics import groups, indexes, memorised
from sk_pacbayes._diagnostics.failures import failed
from sk_pacbayes._diagnostics.searches import is_countable, n_candidates, varies_delta
from sk_pacbayes._diagnostics.stack import Caller, attribute, callers
from sk_pacbayes._diagnostics.steps import step_caveats, step_types, steps_of
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.splitters import is_splitter, wants_groups

CANNOT_SCORE = (
    "bound_scorer cannot score these candidates, since a bound without a proof would rank first "
    "the one that leaks most. Use another scoring, such as the default."
)
WRAPPER_SPLIT = "the wrapper's split"
_WARNED_ON_READING = (
    "leaky-step",
    "uncounted-search",
    "search-over-delta",
    "outer-groups",
    "outer-model",
    "check-failed",
)
_PREDICTS = "predicts in its own way, and the bound is only about the model inside it"
_PREPARES = "chose or changed the rows, columns or labels after seeing the certifying rows"
_CHAINS = "gave it true labels as columns in fit, and gives it predicted ones afterwards"
# Frozen and prefit members count too: many models keep no record of the rows that they saw.
_STACKS = "gave it the output of models that may have been fitted on the certifying rows"
# scikit-learn's models, by name to spare their imports. Others, such as OneVsRestClassifier, hand
# on rows about which the bound holds.
_OUTER_MODELS = {
    "CalibratedClassifierCV": _PREDICTS,
    "FixedThresholdClassifier": _PREDICTS,
    "TunedThresholdClassifierCV": _PREDICTS,
    "TransformedTargetRegressor": _PREDICTS,
    "AdaBoostClassifier": _PREPARES,
    "AdaBoostRegressor": _PREPARES,
    "ClassifierChain": _CHAINS,
    "RegressorChain": _CHAINS,
    "RANSACRegressor": _PREPARES,
    "RFE": _PREPARES,
    "SelfTrainingClassifier": _PREPARES,
}


@dataclass(frozen=True)
class Surroundings:
    """
    Attributes
    ----------
    n_candidates : the candidates of all searches around it, multiplied
    caveats : what cannot be paid for
    wrapped : a wrapper of ours is fitting it, and will certify it on rows of its own
    steps : the types of the pipeline steps before it, after ``WRAPPER_SPLIT`` if it is wrapped
    resampled : a sampler is among those steps, and has a caveat
    input_caveats : on the rows as the outer models got them, before a step dropped their index
    """

    n_candidates: int = 1
    caveats: tuple[str, ...] = ()
    wrapped: bool = False
    steps: tuple[str, ...] = ()
    resampled: bool = False
    input_caveats: tuple[str, ...] = ()

    def keeps_quiet(self, caveat: Caveat) -> bool:
        """Whether the warning waits until the bound is read. A sampler's copies have its caveat."""
        is_copies = caveat.code in ("oversampled", "copied-rows")
        return caveat in self.caveats or (self.resampled and is_copies)


def _remedy(estimator: Any) -> str:
    whole = getattr(estimator, "_certifies", None) == "whole"
    name = type(estimator).__name__ if whole else "CertifiedClassifier"
    rest = "" if name in ("CertifiedClassifier", "CertifiedRegressor") else ", ..."
    return (
        "For a proof, fit the whole on training rows only: "
        f"{name}(pipe_or_search{rest}).fit(X, y).bound_"
    )


def uncounted(search: Any, estimator: Any) -> Caveat:
    return Caveat.of(
        "uncounted-search",
        f"The candidates of {type(search).__name__} cannot be counted: it may invent them from "
        f"earlier results. So the bound does not pay for the search. {_remedy(estimator)}",
    )


def _unused_groups(holder: str) -> Caveat:
    return Caveat.of(
        "outer-groups",
        f"{holder} was given groups, but its groups did not reach the certified estimator, which "
        "certified on rows of groups that it trained on. The bound may be far too low. Call "
        "sklearn.set_config(enable_metadata_routing=True) before fit, or in a Pipeline pass "
        "stepname__groups=groups as well, or put the search inside: "
        "CertifiedClassifier(pipe_or_search).fit(X, y, groups=groups).bound_",
    )


def _is_search(model: Any) -> bool:
    return model_types.is_search(model) or attribute(model, "best_estimator_") is not None


def _causes(model: Any, inner: Any) -> list[str]:
    """Why a bound of ``inner`` does not hold, or is not about the model around it."""
    own = (kind for kind in type(model).__mro__ if kind.__module__.startswith("sklearn."))
    causes = [_OUTER_MODELS[kind.__name__] for kind in own if kind.__name__ in _OUTER_MODELS]
    if _CHAINS in causes and model.estimators_[0] is inner:  # the first link gets no labels
        causes.remove(_CHAINS)
    if attribute(model, "final_estimator_") is inner:
        causes.append(_STACKS)
    return causes


def outer_caveats(outer: Sequence[Any], estimator: Any, *, grouped: bool) -> list[Caveat]:
    """What the models around an estimator, from the outermost inwards, do to its bound."""
    caveats = []
    for model, inner in pairwise([*outer, estimator]):
        name = type(model).__name__
        if is_countable(model):
            if n_candidates(model) > 1 and varies_delta(model):
                text = (
                    "The search runs over delta, so the confidence itself was picked by the "
                    "results. Fix delta beforehand, and use certificate.at(delta) to restate the "
                    "bound."
                )
                caveats.append(Caveat.of("search-over-delta", text))
            if wants_groups(model.cv) and not grouped:
                caveats.append(_unused_groups(name))
        elif _is_search(model):
            caveats.append(uncounted(model, estimator))
        causes = _causes(model, inner)
        caveats += [Caveat.of("outer-model", f"{name} {c}. {_remedy(estimator)}") for c in causes]
    return caveats + step_caveats(steps_of(outer), _remedy(estimator))


def _leads_to(model: Any, inner: Any) -> bool:
    """Whether ``inner`` is the last step or the winner, and so makes the model's predictions."""
    if isinstance(model, Pipeline):
        return model.steps[-1][1] is inner
    return any(attribute(model, name) is inner for name in ("best_estimator_", "final_estimator_"))


def _fits_clones_of(model: Any, inner: Any) -> bool:
    """Most other models store a clone only once it is fitted, so it is known by its type."""
    names = ("estimator", "base_estimator", "estimators", "regressor")
    held = [attribute(model, name) for name in names]
    return any(type(part) is type(inner) for part in model_types.parts(held))


def _fitting(estimator: Any) -> tuple[list[Caller], bool]:
    """The callers that fit the estimator, from the outermost inwards, and whether it is wrapped.

    They end at the nearest estimator of ours, which hands down its training rows only.
    """
    chain: list[Caller] = []
    inner, direct = estimator, estimator._certifies == "voters"
    for caller in callers():
        model = caller.model
        if model is estimator:
            continue
        if attribute(model, "_certifies"):
            wraps = model._certifies == "whole" and attribute(model, "estimator_") is inner
            return [caller, *chain], direct and wraps
        if model is None:  # cross_validate: nothing further out keeps a fold's model
            return [caller, *chain], False
        if _leads_to(model, inner):
            direct &= isinstance(model, Pipeline) or model_types.is_search(model)
        elif model_types.is_from(model, "sklearn.model_selection") and model_types.is_search(model):
            break  # a candidate in one of the folds, which a worker could not know either
        elif caller.sets_best_estimator or _fits_clones_of(model, inner):
            direct = False
        else:
            continue
        chain.insert(0, caller)
        inner = model
    return chain, False


def _announce_failed_scoring(outer: Sequence[Any], estimator: Any, grouped: bool) -> None:
    """A search buries its scorer's errors, in a worker's output at worst. The refit is heard."""
    for position, model in enumerate(outer):
        scoring = attribute(model, "scoring")
        scorers = scoring.values() if isinstance(scoring, Mapping) else [scoring]
        if any(getattr(each, "__name__", None) == "bound_scorer" for each in scorers):
            found = outer_caveats(outer[position + 1 :], estimator, grouped=grouped)
            announce(f"{CANNOT_SCORE} {each}" for each in warned_on_reading(tuple(found))[:1])


def _is_unfinished_search(caller: Caller) -> bool:
    return caller.sets_best_estimator and not _is_search(caller.model)


def _by_row(caller: Caller) -> dict[str, Any]:
    """The arguments that it hands on by position. A user's own model may align them first."""
    is_sklearns = type(caller.model).__module__.startswith("sklearn.")
    if not (caller.model is None or is_sklearns or isinstance(caller.model, Pipeline)):
        return {}
    named = {name.split("__")[-1]: value for name, value in caller.arguments.items()}
    return {name: named.get(name) for name in ("X", "y", "groups", "by", "sample_weight")}


def _judge(estimator: Any, grouped: bool) -> Surroundings:
    chain, wrapped = _fitting(estimator)
    outer = [caller.model for caller in chain]
    _announce_failed_scoring(outer, estimator, grouped or wrapped)
    steps = step_types(steps_of(outer))
    if wrapped:
        return Surroundings(wrapped=True, steps=(WRAPPER_SPLIT, *steps))
    caveats: list[str] = [*outer_caveats(outer, estimator, grouped=grouped)]
    caveats += [uncounted(c.model, estimator) for c in chain if _is_unfinished_search(c)]
    if not grouped and (given := [c.model for c in chain if groups.among(c.arguments)]):
        name = "cross_validate" if given[0] is None else type(given[0]).__name__
        caveats.append(_unused_groups(name))
    # Rows chosen by hand may rightly leave a frozen step's own rows on the training side.
    for caller in [] if is_splitter(estimator.holdout) else chain:
        if isinstance(caller.model, Pipeline):
            X, y = map(caller.arguments.get, ("X", "y"))
            caveats += memorised.seen_by_steps(caller.model.steps[:-1], X, y)
    has_sampler = any(map(model_types.is_sampler, model_types.parts(steps_of(outer))))
    return Surroundings(
        math.prod(n_candidates(model) for model in outer if is_countable(model)),
        as_caveats(caveats),
        steps=steps,
        resampled=has_sampler and bool(warned_on_reading(tuple(caveats))),
        input_caveats=tuple(text for c in chain for text in indexes.reordered(_by_row(c)))[:1],
    )


def surroundings_of(estimator: Any, *, grouped: bool) -> Surroundings:
    """Called from ``estimator.fit``. ``grouped`` says whether it was given groups."""
    try:
        return _judge(estimator, grouped)
    except Warning:  # warnings are errors
        raise
    except Exception as error:
        return Surroundings(caveats=(failed("pipelines and searches around the estimator", error),))


def warned_on_reading(caveats: tuple[str, ...]) -> list[str]:
    """Those of a fitted estimator's caveats that warn when its bound is read, and not in fit."""
    return [caveat for caveat in as_caveats(caveats) if caveat.code in _WARNED_ON_READING]
