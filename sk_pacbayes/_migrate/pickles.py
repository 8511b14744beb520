"""Opening the models that 0.1 and 0.2 stored with pickle, joblib or skops.

Such a file names each class by the module that held it then, and has the attributes of that time.
"""

import sys
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from types import ModuleType
from typing import Any

State = dict[str, Any]

# predict warns if far more words turn up in a numeric column than on the certifying rows. The
# encoder of 0.1 refused such words, so there were none, but it did not store among how many rows.
_ASSUMED_ROWS = 1000
# Parameters that a released estimator has gained since. Each is None by default.
_ADDED_PARAMETERS = ("memory", "prevalence")


def upgraded_estimator(state: State, parameters: list[str]) -> State:
    """The attributes of a certified estimator from any release, as this one has them."""
    if "certificate_" in state:  # 0.1 kept plain attributes where there are properties now
        state = dict(state)
        del state["bound_"]
        state["_certificate"] = state.pop("certificate_")
        state["_weights"] = state.pop("weights_")
        state["_steps_before"] = None  # it did not record them
        state["_exact_ties"] = False  # its bound is on a vote whose ties were broken by rounding
    if "target_met_" in state:  # 0.2 stored it beside the certificate, and scaled no score
        state = state | {"_scale": (0.0, 1.0)}
        del state["target_met_"]
    return {name: None for name in _ADDED_PARAMETERS if name in parameters} | state


def _upgrade_encoder(state: State) -> State:
    categories = state["categories_"]
    state = state | {"formats_": [None] * len(categories)}  # it read no formatted number
    if "numbers_only" in state:
        return state
    return state | {
        "numbers_only": False,
        "first_dates_": None,
        "caveats_": [None] * len(categories),
        "unseen_": [[0, _ASSUMED_ROWS if texts is None else 0] for texts in categories],
    }


def _upgrade_voters(state: State) -> State:
    steps = list(state["steps"])
    for position, step in enumerate(steps):
        if isinstance(step, list):  # 0.2 stored the encoder of a numeric frame as [its state]
            steps[position] = _stored_class("_voters.encoder", "FrameEncoder")()
            steps[position].__setstate__(*step)
    state = state | {"steps": tuple(steps)}
    state["validator"] = state.pop("intake")
    return state


# For each old module, where its classes are now. A public class is found in the package itself.
_MOVED = {
    "_certificate.statement": "._certificate.claims",
    "_estimators.decisions": "",
    "_estimators.gibbs": "",
    "_estimators.vote": "",
    "_estimators.whole": "",
    "_theory.evidence": "._certificate.evidence",
    "_theory.stream": "._holdout.loss_stream",
    "_voters.encoder": "._tabular.encoder",
    "_voters.tabular_models": "._tabular.models",
    "_voters.tabular_steps": "._tabular.preprocessing",
    "_voters.voters": "._ensemble.voters.fitted",
    "_workflow.monitor": "",
    "_workflow.outer": "",
}
_RENAMED = {"Intake": "InputValidator"}
_UPGRADES: dict[str, Callable[[State], State]] = {
    "FrameEncoder": _upgrade_encoder,
    "Monitor": lambda state: state | {"_release": "0.2.0"},
    "Voters": _upgrade_voters,
}


@cache
def _stored_class(old_module: str, name: str) -> Any:
    """The class to load in place of an old one.

    If its attributes have changed, this is a subclass whose ``__setstate__`` upgrades them and then
    turns the object into today's class.
    """
    module = import_module(f"sk_pacbayes{_MOVED[old_module]}")
    current = getattr(module, _RENAMED.get(name, name))
    if name not in _UPGRADES:
        return current

    def set_state(instance: Any, state: State) -> None:
        object.__setattr__(instance, "__class__", current)
        state = _UPGRADES[name](state)
        if hasattr(instance, "__setstate__"):
            instance.__setstate__(state)
        else:
            vars(instance).update(state)

    return type(name, (current,), {"__setstate__": set_state})


def _old_module_getattr(old_module: str, name: str) -> Any:
    if name.startswith("__"):  # tools that scan every module ask for __file__ and the like
        raise AttributeError(name)
    return _stored_class(old_module, name)


def register_old_modules() -> None:
    """Put the old modules, and their packages, where pickle and skops look for them."""
    for old_module in _MOVED:
        name = f"sk_pacbayes.{old_module}"
        package = name.rpartition(".")[0]
        sys.modules.setdefault(package, ModuleType(package))
        module = sys.modules.setdefault(name, ModuleType(name))
        vars(module)["__getattr__"] = partial(_old_module_getattr, old_module)
