"""``memory``: results on disk, under a key for all that they depend on."""

import inspect
import io
import os
import pickle
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from types import CodeType, FunctionType
from typing import Any, TypeVar, cast

import joblib
from sklearn import get_config
from sklearn.utils.validation import check_memory

from sk_pacbayes._utils.checks import warn_caller

Result = TypeVar("Result")

_ALWAYS_USED = ("numpy", "scipy", "sklearn", "sk_pacbayes")


def _bytecode(code: CodeType) -> tuple[Any, ...]:
    constants = [_bytecode(c) if isinstance(c, CodeType) else c for c in code.co_consts]
    return code.co_code, code.co_names, constants


def _version(package: str) -> Any:
    return getattr(sys.modules.get(package), "__version__", None)


def _code_of(definition: Any) -> Any:
    """A library's version, or for the user's own class or function its code."""
    package = definition.__module__.partition(".")[0]
    if package in sys.stdlib_module_names or _version(package) is not None:
        return _version(package)
    members = vars(definition).values() if isinstance(definition, type) else [definition]
    functions = [inspect.unwrap(each) for each in members if isinstance(each, FunctionType)]
    return [(_bytecode(each.__code__), each.__defaults__) for each in functions]


def _code_in(value: Any) -> dict[str, Any]:
    """What a pickle leaves out: it names classes and functions, which may have changed since."""
    found = {}

    class Finder(pickle.Pickler):
        def reducer_override(self, item: Any) -> Any:
            if isinstance(item, type | FunctionType):
                for each in getattr(item, "__mro__", [item]):
                    found[f"{each.__module__}.{each.__qualname__}"] = _code_of(each)
            return NotImplemented

    Finder(io.BytesIO()).dump(value)
    return found


def _entry(key: str, content: Callable[[], bytes] | None) -> bytes:
    if content is None:
        raise KeyError(key)
    return content()


def _warn(error: Exception) -> None:
    warn_caller(
        f"memory is not used in this fit ({type(error).__name__}: {error}). It needs a folder that "
        "can be written, and voters and arguments that can be pickled: no lambda or local class.",
        UserWarning,
    )


class Cache:
    """Results that depend on ``code`` and ``data``. A fault of the cache only costs time.

    The ``outside`` objects are never stored: a result that is read refers to those of this fit.
    """

    def __init__(self, memory: Any, code: Any, data: Any, outside: Sequence[Any]) -> None:
        memory = check_memory(os.fspath(memory) if isinstance(memory, os.PathLike) else memory)
        self._outside, self._entry = outside, None
        if getattr(memory, "location", "") is None:
            return
        try:
            versions = [sys.version, *map(_version, _ALWAYS_USED)]
            inputs = (code, _code_in(code), data, versions, get_config())
            self._key = joblib.hash(inputs, "sha1", coerce_mmap=True)
            self._entry = memory.cache(_entry, ignore=["content"])
        except Exception as error:
            _warn(error)

    # One string of bytes is many times quicker for joblib than the arrays of a hundred trees.
    def _dumps(self, result: Any) -> bytes:
        places = {id(item): place for place, item in enumerate(self._outside)}

        class Writer(pickle.Pickler):
            def persistent_id(self, item: Any) -> int | None:
                return places.get(id(item))

        Writer(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(result)
        return file.getvalue()

    def _loads(self, content: bytes) -> Any:
        outside = self._outside

        class Reader(pickle.Unpickler):
            def persistent_load(self, place: int) -> Any:
                return outside[place]

        return Reader(io.BytesIO(content)).load()

    def get(self, what: Any, compute: Callable[[], Result]) -> Result:
        """The stored result of ``compute``, which ``what`` tells from the others."""
        if self._entry is None:
            return compute()
        key = None
        try:
            key = joblib.hash((self._key, what, _code_in(what)), "sha1")
            return cast(Result, self._loads(self._entry(key, None)))
        except KeyError:
            pass
        except Exception as error:
            if key is None:
                _warn(error)
                return compute()
            with suppress(OSError):  # joblib's own record is damaged, and clearing writes it anew
                self._entry.clear(warn=False)
        result = compute()
        try:
            self._entry.call(key, lambda: self._dumps(result))
        except Exception as error:
            _warn(error)
        return result
