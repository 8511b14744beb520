"""Who is calling ``fit``, read from the call stack as ``warnings`` reads it.

scikit-learn does not tell a step what is fitting it: its callback context comes only with 1.9,
names no step's type, and is absent from imbalanced-learn's ``Pipeline``. Only the frames of ``fit``
methods and of ``cross_validate`` are read, since before Python 3.13 reading one keeps all of its
locals alive for as long as it runs. No frame is kept.
"""

import inspect
from types import FrameType
from typing import Any, NamedTuple


class Caller(NamedTuple):
    """An object whose ``fit`` is running, or None for ``cross_validate``, and what it was given.

    ``names_a_winner`` says that this ``fit`` speaks of a ``best_estimator_``, as a search does.
    """

    model: Any
    arguments: dict[str, Any]
    names_a_winner: bool = False


def attribute(model: Any, name: str) -> Any:
    """An attribute or None. It runs no property, since the stack holds objects of any kind."""
    return inspect.getattr_static(model, name, None)


def _arguments(frame: FrameType) -> dict[str, Any]:
    call = inspect.getargvalues(frame)
    more = call.locals.get(call.keywords) if call.keywords else None
    return {name: call.locals.get(name) for name in call.args} | dict(more or {})


def callers() -> list[Caller]:
    """From the innermost outwards. Of a ``fit`` that calls its parent's, the inner one counts."""
    found: dict[int, Caller] = {}
    frame = inspect.currentframe()
    while frame is not None:
        code = frame.f_code
        in_sklearn = str(frame.f_globals.get("__name__")).startswith("sklearn.")
        if code.co_name == "fit" and code.co_argcount:
            arguments = _arguments(frame)
            model = arguments.pop(code.co_varnames[0])
            if attribute(model, "fit") is not None:  # a method, and no plain function
                caller = Caller(model, arguments, "best_estimator_" in code.co_names)
                found.setdefault(id(model), caller)
        elif code.co_name == "cross_validate" and in_sklearn:
            found[id(frame)] = Caller(None, _arguments(frame))
        frame = frame.f_back
    return list(found.values())
