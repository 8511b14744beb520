"""What the models that are fitting a certified estimator mean for its bound.

Each caller is one of these, from the estimator outwards:

- a plain pipeline that ends in it: the steps are fitted again, on the training rows;
- a search with a fixed number of candidates: the winner divides ``delta`` by that number;
- a model that hands the rows on unchanged: the bound stands, if no step learns in front of it;
- anything else: there is no bound.
"""

from dataclasses import dataclass, field
from typing import Any

from sk_pacbayes._certificate.caveats import Caveat
from sk_pacbayes._diagnostics import memorised
from sk_pacbayes._diagnostics.argument_checks import index_caveats
from sk_pacbayes._diagnostics.call_stack import Caller, Stack
from sk_pacbayes._diagnostics.leaky_steps import leaky_step
from sk_pacbayes._diagnostics.outer_models import (
    hands_rows_on,
    not_understood,
    own_predictions_remark,
    remedy,
    runs_library_code,
)
from sk_pacbayes._diagnostics.searches import delta_caveats, is_countable, n_candidates
from sk_pacbayes._diagnostics.unused_groups import OuterGroups, groups_among
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.splitters import is_splitter, wants_groups

OUTSIDE_A_FOLD = ("in-worker", "outer-groups", "outer-model", "uncounted-search")
"""The codes of the caveats that a search's candidate gets for what stands around the search."""


@dataclass
class Surroundings:
    """The callers of an estimator, as far as they bear on its bound.

    Attributes
    ----------
    n_candidates : the candidates of all searches that it has won, multiplied
    caveats : what can be neither paid for nor mended
    pipelines : those whose rows reach it through their steps alone, from the outermost inwards
    groups : the groups that callers were given
    """

    n_candidates: int = 1
    caveats: list[Caveat] = field(default_factory=list)
    pipelines: list[Caller] = field(default_factory=list)
    groups: list[OuterGroups] = field(default_factory=list)


def _groups_of(caller: Caller, same_rows: bool) -> list[OuterGroups]:
    model = caller.model
    holder = "cross_validate" if model is None else type(model).__name__
    given = groups_among(caller.arguments).values()
    if not given and is_countable(model) and wants_groups(model.cv):  # routed under another name
        return [OuterGroups(holder)] if "groups" not in caller.arguments else []
    return [OuterGroups(holder, groups if same_rows else None) for groups in given]


def _argument_caveats(caller: Caller, estimator: Any) -> list[Any]:
    """Check a caller's own arguments, since its steps may drop the index and change the rows."""
    named = {name.split("__")[-1]: value for name, value in caller.arguments.items()}
    by_row = ("X", "y", "groups", "by", "sample_weight")
    caveats = index_caveats(**{name: named.get(name) for name in by_row})
    # Rows chosen by hand may rightly leave a frozen step's own rows on the training side.
    if model_types.is_plain_pipeline(caller.model) and not is_splitter(estimator.holdout):
        steps = caller.model.steps[:-1]
        caveats += memorised.seen_by_steps(steps, caller.arguments["X"], caller.arguments["y"])
    return caveats


def _caveats_beyond_the_callers(estimator: Any, stack: Stack) -> list[Caveat]:
    if stack.in_worker:
        text = (
            "The estimator was fitted in one of scikit-learn's workers, from where it cannot see "
            "the steps, searches and groups of the model that sent it. Leave that model's n_jobs "
            f"at None, and give n_jobs to the estimator. {remedy(estimator)}"
        )
        return [Caveat.of("in-worker", text)]
    owner = stack.owner
    if owner is None:
        return []
    # Unless it is given a list, a vote fits steps on all of its rows and draws samples of them.
    is_listed = isinstance(getattr(owner, "estimator", None), list | tuple)
    if not (hasattr(owner, "_handover") and (model_types.is_wrapper(owner) or is_listed)):
        return [not_understood(owner, estimator)]
    # What voids the owner's proof voids that of any estimator inside it.
    return [caveat for caveat in map(Caveat, owner._handover.data.caveats) if caveat.voids]


def _judge(estimator: Any, stack: Stack) -> Surroundings:
    around = Surroundings()
    caveats = around.caveats
    inner = estimator
    between = ""  # the name of the first caller that may change the rows, once there is one
    n_own_caveats = None  # on a fold of a search: how many caveats come from within that search
    for caller in stack.callers:
        model = caller.model
        name = "cross_validate" if model is None else type(model).__name__
        is_library = runs_library_code(caller)
        if model is estimator and is_library:
            continue
        if is_library and model_types.is_plain_pipeline(model) and model.steps[-1][1] is inner:
            if between:
                caveats += leaky_step(model.steps[:-1], f"{between} stands in between", estimator)
            else:
                around.pipelines.insert(0, caller)
        elif is_library and is_countable(model) and vars(model).get("best_estimator_") is inner:
            around.n_candidates *= n_candidates(model)
            caveats += delta_caveats(model)
        else:
            between = between or name
            if is_library and hands_rows_on(model):
                caveats += own_predictions_remark(model, estimator)
            elif not (is_library and (model is None or is_countable(model))):
                caveats.append(not_understood(model, estimator))
            if model_types.is_search(model) and n_own_caveats is None:
                n_own_caveats = len(caveats)
        if is_library:
            caveats += _argument_caveats(caller, estimator)
        around.groups += _groups_of(caller, same_rows=not between)
        inner = model
    caveats += _caveats_beyond_the_callers(estimator, stack)
    if handover := getattr(stack.owner, "_handover", None):
        owner = Caller(stack.owner, {"groups": handover.data.training.groups})
        around.groups += _groups_of(owner, same_rows=False)

    # What stands around a search is the same for all its candidates. It gets a code by which
    # bound_scorer knows that it can still rank them.
    if n_own_caveats is not None:
        for place, caveat in enumerate(caveats[n_own_caveats:], n_own_caveats):
            if caveat.voids and caveat.code not in OUTSIDE_A_FOLD:
                caveats[place] = Caveat.of("outer-model", caveat.rpartition(" [")[0])
    return around


def surroundings_of(estimator: Any, stack: Stack) -> Surroundings:
    """Judge the callers. If that fails, as it may on a later scikit-learn, there is no bound."""
    try:
        return _judge(estimator, stack)
    except Warning:  # the program has turned warnings into errors
        raise
    except Exception as error:
        text = f"The models around the estimator could not be read ({type(error).__name__})."
        return Surroundings(caveats=[Caveat.of("outer-model", f"{text} {remedy(estimator)}")])
