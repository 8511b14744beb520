"""What the pipelines and searches that are fitting a certified estimator mean for its bound."""

import math
import os
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from sklearn.pipeline import Pipeline

from sk_pacbayes._certificate.caveats import Caveat
from sk_pacbayes._diagnostics import call_stack, memorised
from sk_pacbayes._diagnostics.argument_checks import index_caveats
from sk_pacbayes._diagnostics.call_stack import Caller, Stack, attribute
from sk_pacbayes._diagnostics.leaky_steps import Steps, leaky_step, learning_steps, steps_of
from sk_pacbayes._diagnostics.outer_models import outer_model_caveats, remedy
from sk_pacbayes._diagnostics.searches import (
    is_countable,
    n_candidates,
    picks_a_winner,
    search_caveats,
    uncounted,
)
from sk_pacbayes._diagnostics.unused_groups import Offer, groups_among
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.splitters import is_splitter, wants_groups

_RUN = uuid.uuid4().hex  # processes on two machines may have one id


@dataclass(frozen=True)
class Surroundings:
    """The models that are fitting an estimator, as far as they bear on its bound.

    Attributes
    ----------
    n_candidates : the candidates of all searches around the estimator, multiplied
    caveats : what can be neither paid for nor mended
    steps : the pipeline steps before the estimator, with their names
    pipelines : those that need a second pass, from the outermost inwards; none if no step learns
    offers : the outer models that were given groups
    """

    n_candidates: int = 1
    caveats: tuple[str, ...] = ()
    steps: Steps = ()
    pipelines: Sequence[Caller] = ()
    offers: Sequence[Offer] = ()


Summary = tuple[int, tuple[str, ...], tuple[str, ...]]
"""The candidates, the caveats, and the models that were given groups."""

LeftBehind = tuple[tuple[str, int], dict[bool, Summary]]
"""The process that sent an estimator, and its surroundings there, by whether it gets weights.

It is plain data, so that a model that is stored meanwhile names no further class.
"""


def _this_process() -> tuple[str, int]:
    return _RUN, os.getpid()


def _leads_to(model: Any, inner: Any) -> bool:
    """Whether ``inner`` is the last step or the winner, and so makes the model's predictions."""
    if isinstance(model, Pipeline):
        return model.steps[-1][1] is inner
    return any(attribute(model, name) is inner for name in ("best_estimator_", "final_estimator_"))


def _fits_clones_of(model: Any, inner: Any) -> bool:
    """Most other models store a clone only once it is fitted, so it is known by its type."""
    names = ("estimator", "base_estimator", "estimators", "regressor")
    held = model_types.parts([attribute(model, name) for name in names])
    own = getattr(model, "__dict__", {}).values()
    return any(type(part) is type(inner) for part in (*held, *own))


def _passes_its_rows_to(caller: Caller, inner: Caller) -> bool:
    """A model of the user's own may make the estimator only in its ``fit``."""
    rows = next(iter(caller.arguments.values()), None)
    is_same = rows is not None and rows is next(iter(inner.arguments.values()), None)
    return is_same and not isinstance(caller.model, Pipeline)


def _is_sklearns_search(model: Any) -> bool:
    return model_types.is_from(model, "sklearn.model_selection") and model_types.is_search(model)


def _is_home_made_search(caller: Caller, inner: Any) -> bool:
    """Whether the caller is a search that sets ``best_estimator_`` only after this ``fit``.

    One that is fitting a search merely reads that search's winner.
    """
    return caller.names_a_winner and not any(map(picks_a_winner, model_types.parts(inner)))


def _chain(estimator: Any, stack: Stack) -> Stack:
    """The callers that fit the estimator.

    They end at the nearest estimator of ours, which hands down its training rows only.
    """
    chain: list[Caller] = []
    last = Caller(estimator, {})
    for caller in stack.callers:
        model = caller.model
        inner = last.model
        if model is estimator:
            last = caller
            continue
        if model is None:  # cross_validate: nothing further out keeps a fold's model
            return Stack([*chain, caller], False)
        if attribute(model, "_certifies"):
            return Stack([*chain, caller] if _fits_clones_of(model, inner) else chain, False)
        if not _leads_to(model, inner):
            if _is_sklearns_search(model):  # a candidate in one of the folds
                return Stack(chain, False)
            holds = _fits_clones_of(model, inner) or _passes_its_rows_to(caller, last)
            if not (holds or _is_home_made_search(caller, inner)):
                continue
        chain.append(caller)
        last = caller
    return Stack(chain, stack.is_cut_off)


def _hands_rows_on(caller: Caller) -> bool:
    """Whether the next model gets the same rows, and this one only repeats its predictions."""
    return isinstance(caller.model, Pipeline) or _is_sklearns_search(caller.model)


def _offers(caller: Caller, same_rows: bool) -> list[Offer]:
    model = caller.model
    holder = "cross_validate" if model is None else type(model).__name__
    given = groups_among(caller.arguments).values()
    if not given and is_countable(model) and wants_groups(model.cv):  # routed under another name
        return [Offer(holder)] if "groups" not in caller.arguments else []
    return [Offer(holder, groups if same_rows else None) for groups in given]


def _index_caveats(caller: Caller) -> list[str]:
    """Check the indexes before a step drops them. A user's own model may align the rows itself."""
    model = caller.model
    if not (model is None or model_types.is_sklearns(model) or isinstance(model, Pipeline)):
        return []
    named = {name.split("__")[-1]: value for name, value in caller.arguments.items()}
    by_row = ("X", "y", "groups", "by", "sample_weight")
    return index_caveats(**{name: named.get(name) for name in by_row})


def _judge(estimator: Any, chain: list[Caller], is_weighted: bool) -> Surroundings:
    direct = list(takewhile(_hands_rows_on, chain))
    caveats: list[str] = []
    offers: list[Offer] = []
    inner = estimator
    for place, caller in enumerate(chain):
        model = caller.model
        caveats += search_caveats(model, estimator)
        if _is_home_made_search(caller, inner) and not picks_a_winner(model):
            caveats.append(uncounted(model, estimator))
        caveats += outer_model_caveats(model, inner, estimator, is_weighted)
        caveats += _index_caveats(caller)
        # Rows chosen by hand may rightly leave a frozen step's own rows on the training side.
        if isinstance(model, Pipeline) and not is_splitter(estimator.holdout):
            X, y = map(caller.arguments.get, ("X", "y"))
            caveats += memorised.seen_by_steps(model.steps[:-1], X, y)
        offers += _offers(caller, same_rows=place < len(direct))
        inner = model

    outer = [caller.model for caller in reversed(chain)]
    beyond = steps_of(outer[: len(chain) - len(direct)])
    pipelines = [caller for caller in reversed(direct) if isinstance(caller.model, Pipeline)]
    if learning_steps(beyond):
        between = type(chain[len(direct)].model).__name__
        caveats += leaky_step(
            beyond, f"{between} stands in between. Put the whole inside a wrapper"
        )
    if learning_steps(beyond) or not learning_steps(steps_of(outer)):
        pipelines = []
    return Surroundings(
        n_candidates=math.prod(n_candidates(model) for model in outer if is_countable(model)),
        caveats=tuple(caveats),
        steps=steps_of(outer),
        pipelines=pipelines,
        offers=offers,
    )


def _inherited(estimator: Any, stack: Stack) -> tuple[str, ...]:
    """What voids the proof of an estimator of ours voids it for any that is fitted inside."""
    outer = (caller.model for caller in stack.callers if caller.model is not estimator)
    nearest = next((model for model in outer if attribute(model, "_certifies")), None)
    return attribute(nearest, "_voiding") or ()


def _around(estimator: Any, stack: Stack, is_weighted: bool) -> Surroundings:
    try:
        chain, is_cut_off = _chain(estimator, stack)
        near = _judge(estimator, chain, is_weighted)
    except Warning:  # warnings are errors
        raise
    except Exception as error:
        # Without them a step may have seen the certifying rows, or a search may go unpaid.
        text = (
            f"The models around the estimator could not be read ({type(error).__name__}). "
            f"{remedy(estimator)}"
        )
        return Surroundings(caveats=(Caveat.of("outer-model", text),))
    near = replace(near, caveats=(*_inherited(estimator, stack), *near.caveats))
    if not (is_cut_off and estimator._sent_from):
        return near
    candidates, caveats, holders = estimator._sent_from[1][is_weighted]
    return replace(
        near,
        n_candidates=near.n_candidates * candidates,
        caveats=(*near.caveats, *caveats),
        offers=(*near.offers, *map(Offer, holders)),
    )


def surroundings_of(estimator: Any, *, is_weighted: bool) -> Surroundings:
    """Called from ``estimator.fit``. ``is_weighted`` says whether that got ``sample_weight``."""
    return _around(estimator, call_stack.own_stack(), is_weighted)


def _may_be_sending(stack: Stack, estimator: Any) -> bool:
    """A waiting ``cross_validate`` that holds no such estimator is another thread's affair."""
    if not stack.callers or stack.callers[0].model is not None:
        return True
    held = model_types.parts(stack.callers[0].arguments.get("estimator"))
    return any(type(part) is type(estimator) for part in held)


def _summary(around: Surroundings) -> Summary:
    return around.n_candidates, around.caveats, tuple(offer.holder for offer in around.offers)


def _worst_of(summaries: list[Summary]) -> Summary:
    candidates, caveats, holders = zip(_summary(Surroundings()), *summaries, strict=True)
    return max(candidates), tuple(dict.fromkeys(sum(caveats, ()))), sum(holders, ())[:1]


def left_behind(estimator: Any) -> LeftBehind | None:
    """What an estimator that is pickled for a worker will not see from there.

    joblib pickles in a thread of its own. If several threads may be sending it, all of them count.
    """
    received = estimator._sent_from
    if call_stack.is_in_a_task():  # a copy, which stays in the worker
        return received
    stacks = [stack for stack in call_stack.waiting_stacks() if _may_be_sending(stack, estimator)]
    process = _this_process()
    found = {
        is_weighted: [_summary(_around(estimator, stack, is_weighted)) for stack in stacks]
        for is_weighted in (False, True)
    }
    # A process that only passes it on, as dask's scheduler does, keeps what came with it.
    if received and received[0] != process and not any(stack.is_cut_off for stack in stacks):
        process, earlier = received
        found = {key: [*own, earlier[key]] for key, own in found.items()}
    far = {key: _worst_of(summaries) for key, summaries in found.items()}
    return None if set(far.values()) == {_worst_of([])} else (process, far)
