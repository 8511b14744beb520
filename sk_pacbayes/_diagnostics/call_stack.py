"""Which estimators are fitting ours, read from this thread's call stack as ``warnings`` reads it.

scikit-learn does not tell a step what is fitting it: its callback context comes only with 1.9,
names no step's type, and is absent from imbalanced-learn's ``Pipeline``. No frame is kept.
"""

import inspect
import sys
import traceback
from types import CodeType, FrameType
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator
from sklearn.model_selection import cross_validate
from sklearn.utils.parallel import Parallel, delayed

_CROSS_VALIDATE: CodeType = inspect.unwrap(cross_validate).__code__
# Where scikit-learn hands out tasks and waits for them, and where each task starts.
_SENDER: CodeType = Parallel.__call__.__code__
_TASK: CodeType = type(delayed(print)()[0]).__call__.__code__


class Caller(NamedTuple):
    """An estimator that has a method running.

    Attributes
    ----------
    model : the estimator, or None for ``cross_validate``
    arguments : what its outermost running method was given
    packages : the packages that define its running methods
    """

    model: Any
    arguments: dict[str, Any]
    packages: frozenset[str] = frozenset()


class Stack(NamedTuple):
    """The callers of an estimator of ours.

    Attributes
    ----------
    callers : from the estimator itself outwards, short of ``owner``
    owner : the nearest other estimator of ours, which hands down its training rows only
    in_worker : whether scikit-learn sent the work from another thread or process
    """

    callers: list[Caller]
    owner: Any
    in_worker: bool


def _estimator_class_names() -> set[str]:
    """The names of all subclasses of ``BaseEstimator``, and of their mixins."""
    classes = [BaseEstimator]
    for kind in classes:  # the list grows on the way
        classes += type.__subclasses__(kind)
    return {base.__name__ for kind in classes for base in kind.__mro__}


def _may_be_a_method(code: CodeType, class_names: set[str]) -> bool:
    """Whether a frame is worth reading, judged by its code alone.

    Before Python 3.13, reading a frame keeps all of its locals alive for as long as it runs. So
    the frames of the user's plain functions and classes are left alone.
    """
    if not code.co_argcount:
        return False
    defined_in = code.co_qualname.split(".")[-2:-1]
    # Some libraries follow scikit-learn's interface without inheriting from it.
    is_named_like_one = code.co_varnames[0] == "self" and "fit" in code.co_name
    return is_named_like_one or not class_names.isdisjoint(defined_in)


def _arguments(frame: FrameType) -> dict[str, Any]:
    call = inspect.getargvalues(frame)
    more = call.locals.get(call.keywords) if call.keywords else None
    return {name: call.locals.get(name) for name in call.args} | dict(more or {})


def read_stack(estimator: Any) -> Stack:
    """Who is fitting ``estimator``. Call it from within that estimator's ``fit``."""
    class_names = _estimator_class_names()
    callers: dict[int, Caller] = {}
    in_worker = False
    for frame, _ in traceback.walk_stack(sys._getframe(1)):
        code = frame.f_code
        if code is _TASK or code is _SENDER:
            in_worker = code is _TASK  # the outermost of these frames decides
        elif code is _CROSS_VALIDATE:
            callers[id(frame)] = Caller(None, _arguments(frame))
        elif _may_be_a_method(code, class_names):
            arguments = _arguments(frame)
            model = arguments.pop(code.co_varnames[0])
            if model is not estimator and hasattr(type(model), "_certifies"):
                return Stack(list(callers.values()), model, in_worker)
            if hasattr(type(model), "get_params"):
                packages = frozenset([str(frame.f_globals.get("__name__")).partition(".")[0]])
                if id(model) in callers:
                    packages |= callers[id(model)].packages
                callers[id(model)] = Caller(model, arguments, packages)
    return Stack(list(callers.values()), None, in_worker)
