"""A digest of the code behind some objects, which a pickle names and leaves out.

An installed library stands for itself by its version and the date of its file. All other code may
be edited at any time, so it is taken by value, with whatever it reads.
"""

import dis
import hashlib
import os
import pickle
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from types import CellType, CodeType, FunctionType, MappingProxyType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

ALWAYS_USED = ("numpy", "scipy", "sklearn", "sk_pacbayes")


def version_of(package: str) -> Any:
    return getattr(sys.modules.get(package), "__version__", None)


def _installed(namespace: Mapping[str, Any]) -> tuple[Any, ...] | None:
    """What identifies a library's module, given its globals. None if it is the user's own."""
    package = namespace.get("__name__", "").partition(".")[0]
    path = Path(namespace.get("__file__") or "")
    is_standard = package in sys.stdlib_module_names and (
        not path.name or path.is_relative_to(sysconfig.get_path("stdlib"))
    )
    if is_standard or package in ALWAYS_USED:
        return package, version_of(package)
    is_compiled = path.suffix in (".so", ".pyd")
    is_copied = "site-packages" in path.parts or "dist-packages" in path.parts
    if package != "__main__" and (is_compiled or is_copied):
        return package, version_of(package), os.path.getmtime(path)
    return None


def _home(kind: type) -> Mapping[str, Any]:
    return getattr(sys.modules.get(kind.__module__), "__dict__", {})


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from (each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _read_by(function: FunctionType) -> list[Any]:
    """The globals that a function reads and the modules that it imports."""
    namespace = function.__globals__
    steps = list(_instructions(function.__code__))
    found = []
    for position, (step, following) in enumerate(pairwise(steps)):
        # A list that is only appended to is a log, which every fit would change.
        if step.opname == "LOAD_GLOBAL" and step.argval in namespace:
            value = namespace[step.argval]
            if not (type(value) is list and following.argval == "append"):
                found.append(value)
        elif step.opname == "IMPORT_NAME":
            level, names = (each.argval for each in steps[position - 2 : position])
            with suppress(ImportError):
                found.append(__import__(step.argval, namespace, None, names, level))
    return found


def _attributes(holder: type | ModuleType) -> dict[str, Any]:
    """Without what Python itself keeps there, some of which comes and goes."""
    return {
        name: value
        for name, value in vars(holder).items()
        if name != "_abc_impl" and (callable(value) or not name.startswith("__"))
    }


def _held(cell: CellType) -> Any:
    with suppress(ValueError):  # it is empty
        return cell.cell_contents


def _definition(item: Any) -> Any:
    """All that decides what a module, a class or a function does."""
    if isinstance(item, ModuleType):
        return _installed(vars(item)) or _attributes(item)
    if isinstance(item, type):
        return item.__qualname__, _installed(_home(item)) or (item.__bases__, _attributes(item))
    closure = [_held(cell) for cell in item.__closure__ or ()]
    if library := _installed(item.__globals__):  # a library's decorator may hold the user's code
        return item.__qualname__, library, [x for x in closure if isinstance(x, FunctionType)]
    defaults = item.__defaults__, item.__kwdefaults__
    return item.__code__, defaults, closure, vars(item), _read_by(item)


def _stand_in(item: Any) -> Any:
    """What matters of an object that pickle refuses, names, or writes in no fixed order."""
    if isinstance(item, CodeType):
        return item.co_code, item.co_consts, item.co_names, item.co_varnames
    if isinstance(item, set | frozenset):
        return sorted(item, key=repr)
    if isinstance(item, MappingProxyType):
        return dict(item)
    if isinstance(item, property):
        return item.fget, item.fset
    if isinstance(item, cached_property):
        return item.func
    if isinstance(item, staticmethod | classmethod):
        return item.__func__
    if isinstance(item, np.vectorize):
        return item.pyfunc, item.otypes, item.signature, item.excluded
    if callable(item) and _installed(_home(type(item))):  # such as functools.cache
        return getattr(item, "__dict__", {}).get("__wrapped__")
    return None


def code_digest(value: Any) -> str:
    """It changes with the code that ``value`` can reach. The value's own state is left out."""
    definitions: list[Any] = []
    numbers: dict[int, int] = {}

    class Writer(pickle.Pickler):
        def persistent_id(self, item: Any) -> Any:
            if not isinstance(item, ModuleType | type | FunctionType):
                stand_in = _stand_in(item)
                return None if stand_in is None else [stand_in]
            if id(item) not in numbers:
                numbers[id(item)] = len(definitions)
                definitions.append(item)
            return numbers[id(item)]

    def digest(content: Any) -> str:
        sha1 = hashlib.sha1()
        writer = Writer(SimpleNamespace(write=sha1.update), pickle.HIGHEST_PROTOCOL)
        writer.dump(content)
        return sha1.hexdigest()

    digest(value)
    # The list grows on the way, as each definition names others.
    return hashlib.sha1("".join(digest(_definition(x)) for x in definitions).encode()).hexdigest()
