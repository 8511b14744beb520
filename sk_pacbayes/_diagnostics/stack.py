"""Who is calling ``fit``, read from the call stack as ``warnings`` reads it.

scikit-learn does not tell a step what is fitting it: its callback context comes only with 1.9,
names no step's type, and is absent from imbalanced-learn's ``Pipeline``. Only the arguments and
the code of calls are read here, and no frame is kept.
"""

import dis
import inspect
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any


@dataclass
class Caller:
    """An object with a running method, or None for ``cross_validate``, and what its fit got."""

    model: Any
    arguments: dict[str, Any]
    sets_best_estimator: bool = False


def attribute(model: Any, name: str) -> Any:
    """An attribute or None. It runs no property, since the stack holds objects of any kind."""
    return inspect.getattr_static(model, name, None)


def _arguments(frame: FrameType) -> dict[str, Any]:
    call = inspect.getargvalues(frame)
    more = call.locals.get(call.keywords) if call.keywords else None
    return {name: call.locals.get(name) for name in call.args} | dict(more or {})


def _sets_best_estimator(code: CodeType) -> bool:
    """A search that fits its winner before it stores it shows in no attribute yet."""
    steps = dis.get_instructions(code) if "best_estimator_" in code.co_names else ()
    return any((step.opname, step.argval) == ("STORE_ATTR", "best_estimator_") for step in steps)


def _is_sklearns(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith("sklearn.")


def callers() -> list[Caller]:
    """Each object on the stack that fits or searches, from the innermost outwards."""
    found: dict[int, Caller] = {}
    frame = inspect.currentframe()
    while frame is not None:
        code = frame.f_code
        if code.co_argcount and code.co_varnames[0] == "self":
            model = frame.f_locals.get("self")
            if any(attribute(model, name) is not None for name in ("fit", "best_estimator_")):
                caller = found.setdefault(id(model), Caller(model, {}))
                caller.sets_best_estimator |= _sets_best_estimator(code)
                if code.co_name == "fit":
                    caller.arguments.update(_arguments(frame))
        elif code.co_name == "cross_validate" and _is_sklearns(frame):
            found[id(frame)] = Caller(None, _arguments(frame))
        frame = frame.f_back
    return list(found.values())
