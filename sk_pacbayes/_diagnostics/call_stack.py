"""Who is calling ``fit``, read from the call stack as ``warnings`` reads it.

scikit-learn does not tell a step what is fitting it: its callback context comes only with 1.9,
names no step's type, and is absent from imbalanced-learn's ``Pipeline``. Only the frames of ``fit``
methods, ``cross_validate`` and ``Parallel`` are read, since before Python 3.13 reading one keeps
all of its locals alive for as long as it runs. No frame is kept.
"""

import inspect
import sys
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any, NamedTuple

from sklearn.utils.parallel import Parallel, delayed

# Where scikit-learn hands out tasks and waits for them, and where each task starts.
_DISPATCH: CodeType = Parallel.__call__.__code__
_TASK: CodeType = type(delayed(print)()[0]).__call__.__code__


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


def _stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def _threads() -> list[list[FrameType]]:
    """Every thread's frames. A generator that yields while they are read cuts off the rest."""
    for _ in range(10):
        stacks = [list(_stack(frame)) for frame in sys._current_frames().values()]
        if not any(stack[-1].f_code.co_flags & inspect.CO_GENERATOR for stack in stacks):
            break
    return stacks


def _across_threads(start: FrameType | None) -> Iterator[FrameType]:
    """A worker thread's stack goes on in the thread whose settings its task shares."""
    for frame in _stack(start):
        yield frame
        if frame.f_code is _TASK and (config := attribute(frame.f_locals.get("self"), "config")):
            for other in (each for stack in _threads() for each in stack):
                if other.f_code is _DISPATCH and other.f_locals.get("config") is config:
                    yield from _across_threads(other)
                    return


def _handovers(frames: list[FrameType]) -> list[CodeType]:
    return [frame.f_code for frame in frames if frame.f_code is _DISPATCH or frame.f_code is _TASK]


class Stack(NamedTuple):
    """The callers from the innermost outwards, and whether more are in another process."""

    callers: list[Caller]
    is_cut_off: bool


def _read(start: FrameType | None) -> Stack:
    """Of a ``fit`` that calls its parent's, the inner one counts."""
    frames = list(_across_threads(start))
    found: dict[int, Caller] = {}
    for frame in frames:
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
    return Stack(list(found.values()), _handovers(frames)[-1:] == [_TASK])


def own_stack() -> Stack:
    return _read(sys._getframe(1))


def is_in_a_task() -> bool:
    return _handovers(list(_stack(sys._getframe(1))))[:1] == [_TASK]


def waiting_stacks() -> list[Stack]:
    """Those of the threads that are handing out tasks or waiting for them."""
    return [_read(frames[0]) for frames in _threads() if _handovers(frames)[:1] == [_DISPATCH]]
