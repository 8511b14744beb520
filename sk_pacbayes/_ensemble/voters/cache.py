"""``memory``: results on disk, under a key for all that they depend on."""

import io
import os
import pickle
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar, cast

import joblib
from sklearn import get_config
from sklearn.utils.validation import check_memory

from sk_pacbayes._ensemble.voters.code_digest import ALWAYS_USED, code_digest, version_of
from sk_pacbayes._utils.checks import warn_caller

Result = TypeVar("Result")


def _entry(key: str, content: Callable[[], bytes] | None) -> bytes:
    if content is None:
        raise KeyError(key)
    return content()


def _warn(error: Exception) -> None:
    warn_caller(
        f"memory is not used in this fit ({type(error).__name__}: {error}). It needs a folder that "
        "can be written, and voters and arguments that can be pickled: no lambda or local class, "
        "and no lock or connection among the globals that their code reads.",
        UserWarning,
    )


class Cache:
    """Results that depend on ``code`` and ``data``. A fault of the cache only costs time.

    The ``outside`` objects are never stored: a result that is read refers to those of this fit.
    """

    def __init__(self, memory: Any, code: Any, data: Any, outside: Sequence[Any]) -> None:
        memory = check_memory(os.fspath(memory) if isinstance(memory, os.PathLike) else memory)
        self._outside = outside
        self._entry = None
        if getattr(memory, "location", "") is None:
            return
        try:
            versions = [sys.version, *map(version_of, ALWAYS_USED)]
            inputs = (code, code_digest(code), data, versions, get_config())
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
            key = joblib.hash((self._key, what, code_digest(what)), "sha1")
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
