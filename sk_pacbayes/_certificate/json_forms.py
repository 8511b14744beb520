"""Writing frozen dataclasses as JSON, and reading them back, guided by their annotations.

``form_of`` gives each type annotation a ``Form``: an object that writes such a value, and checks
and reads it. So a new field, or a new subclass of a ``Tagged`` class, needs no code here. The
manual's JSON Schema is generated from the same forms.

Throughout, ``plain`` is a value as the ``json`` module gives it, and ``where`` is its path in the
file, for error messages.
"""

import math
import re
import reprlib
import typing
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields
from functools import cache, cached_property
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Literal, Union

from numpy.typing import NDArray

from sk_pacbayes._certificate.faults import differs
from sk_pacbayes._utils.file_errors import discrepancy, malformed
from sk_pacbayes._utils.tagged import Tagged

Plain = dict[str, Any]


@dataclass
class File:
    """The state that the forms share while one JSON file is written or read.

    Attributes
    ----------
    strict : whether to check the values that are read
    tables : by name, the lists that hold each ``Shared`` value once
    positions : while writing, the index of each such value in its list, by the value's ``repr``
    """

    strict: bool = True
    tables: dict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))
    positions: dict[str, int] = field(default_factory=dict)


class Form:
    """How one type of value is checked, read and written.

    This base class stores a value as it is. It allows the JSON Schema ``types`` that it is given,
    such as "string".
    """

    _TYPES: ClassVar[Plain] = {
        "string": str,
        "boolean": bool,
        "integer": int,
        "number": int | float,
        "array": list,
        "object": dict,
    }

    def __init__(self, *types: str) -> None:
        self.types = types

    def allows(self, plain: Any) -> bool:
        if isinstance(plain, bool):  # Python takes it for a number
            return "boolean" in self.types
        if isinstance(plain, float) and not math.isfinite(plain):
            return False
        return any(isinstance(plain, self._TYPES[name]) for name in self.types)

    def read(self, plain: Any, where: str, file: File) -> Any:
        if file.strict and not self.allows(plain):
            raise malformed(f"{where} cannot be {reprlib.repr(plain)}")
        return self.value(plain, where, file)

    def value(self, plain: Any, where: str, file: File) -> Any:
        """The Python value for a JSON value that ``allows`` has accepted."""
        return plain

    def write(self, value: Any, file: File) -> Any:
        return value


class Number(Form):
    """A number within limits. If it may be infinite, that is written as null."""

    def __init__(
        self,
        least: float = -1.79e308,  # JSON integers have no limit, but a float has
        most: float = 1.79e308,
        *,
        whole: bool = False,
        exclusive: bool = False,
        infinite: bool = False,
    ) -> None:
        super().__init__("integer" if whole else "number")
        self.least = least
        self.most = most
        self.exclusive = exclusive
        self.infinite = infinite
        self.convert = int if whole else float

    def allows(self, plain: Any) -> bool:
        if plain is None:
            return self.infinite
        if not super().allows(plain) or (self.exclusive and plain in (self.least, self.most)):
            return False
        return bool(self.least <= plain <= self.most)

    def value(self, plain: Any, where: str, file: File) -> Any:
        return math.inf if plain is None else self.convert(plain)

    def write(self, value: Any, file: File) -> Any:
        return None if value == math.inf else self.convert(value)


@dataclass(eq=False)
class Text(Form):
    """A string that matches a regular expression."""

    pattern: str

    types = ("string",)

    def allows(self, plain: Any) -> bool:
        return super().allows(plain) and bool(re.fullmatch(self.pattern, plain))


@dataclass(eq=False)
class Nullable(Form):
    """A value of ``form``, or None."""

    form: Form

    def read(self, plain: Any, where: str, file: File) -> Any:
        return None if plain is None else self.form.read(plain, where, file)

    def write(self, value: Any, file: File) -> Any:
        return None if value is None else self.form.write(value, file)


@dataclass(eq=False)
class ListOf(Form):
    """A list in the file, and a tuple in the record."""

    item: Form

    types = ("array",)

    def value(self, plain: Any, where: str, file: File) -> Any:
        return tuple(self.item.read(each, f"{where}[{i}]", file) for i, each in enumerate(plain))

    def write(self, value: Any, file: File) -> Any:
        return [self.item.write(each, file) for each in value]


@dataclass(eq=False)
class DictOf(Form):
    item: Form

    types = ("object",)

    def value(self, plain: Any, where: str, file: File) -> Any:
        return {
            key: self.item.read(each, f"{where}[{reprlib.repr(key)}]", file)
            for key, each in plain.items()
        }

    def write(self, value: Any, file: File) -> Any:
        return {key: self.item.write(each, file) for key, each in value.items()}


@dataclass(eq=False)
class Shared(Form):
    """A value that is stated once, in a table of the file, and named by its position there."""

    table: str
    item: Form

    types = ("integer",)

    def value(self, plain: Any, where: str, file: File) -> Any:
        if not 0 <= plain < len(file.tables[self.table]):
            raise malformed(f"{where} is no position in {self.table}")
        return file.tables[self.table][plain]

    def write(self, value: Any, file: File) -> Any:
        table = file.tables[self.table]
        plain = self.item.write(value, file)
        # Entries are told apart by their text, since the labels 1 and 1.0 are equal as values.
        position = file.positions.setdefault(repr(plain), len(table))
        if position == len(table):
            table.append(plain)
        return position


class Record(Form):
    """A dataclass, with a key for each field that takes part in ``==``.

    A key may be missing if its field has a default, so that fields can be added. A default of NaN
    stands for a figure that is still to be computed, and the file must have it.

    The dataclass may define any of these:

    - ``_also_written`` maps the names of properties to their annotations. They are written for
      people who read the file, and a strict read checks them against the fields.
    - ``_omitted_if_none`` names those of the properties that are not written when they are None.
    - ``_format_errors()`` yields a message for each way in which the fields do not fit together.
    """

    def __init__(self, cls: Any) -> None:
        super().__init__("object")
        self.cls = cls
        self.derived = getattr(cls, "_also_written", {})
        self.defaults = {each.name: each.default for each in fields(cls) if each.compare}
        self.omitted_if_none = {name for name, default in self.defaults.items() if default is None}
        self.omitted_if_none.update(getattr(cls, "_omitted_if_none", ()))
        # NaN equals nothing, but ``in`` finds math.nan itself, since it tests identity first.
        self.required = [
            each.name
            for each in fields(cls)
            if each.default_factory is MISSING and each.default in (MISSING, math.nan)
        ]

    @cached_property
    def forms(self) -> dict[str, Form]:
        hints = typing.get_type_hints(self.cls, include_extras=True) | self.derived
        return {name: form_of(hints[name]) for name in (*self.defaults, *self.derived)}

    def arguments(self, plain: Plain, prefix: str, file: File) -> Plain:
        """Check the keys of a JSON object, and read each value by its field's form."""
        for name in self.required:
            if name not in plain:
                raise malformed(f"{prefix}{name} is missing")
        for name in plain:
            if name not in self.forms:
                raise malformed(f"{prefix}{reprlib.repr(name)} is no part of the format")
        return {name: self.forms[name].read(plain[name], prefix + name, file) for name in plain}

    def value(self, plain: Any, where: str, file: File) -> Any:
        arguments = self.arguments(plain, f"{where}.", file)
        derived = {name: arguments.pop(name) for name in self.derived if name in arguments}
        record = self.cls(**arguments)
        if file.strict:
            for flaw in record._format_errors() if hasattr(record, "_format_errors") else ():
                raise malformed(f"in {where}, {flaw}")
            for name, stated in derived.items():
                if not is_same(stated, implied := getattr(record, name)):
                    raise discrepancy(differs(f"{where}.{name}", stated, implied))
        return record

    def write(self, value: Any, file: File) -> Any:
        return {
            name: form.write(found, file)
            for name, form in self.forms.items()
            if (found := getattr(value, name)) is not None or name not in self.omitted_if_none
        }


def is_same(stated: Any, implied: Any) -> bool:
    if isinstance(stated, float) and isinstance(implied, float):
        return math.isclose(stated, implied)
    return bool(stated == implied)


@dataclass(eq=False)
class OneOf(Form):
    """Any subclass of a ``Tagged`` class, with its name under "type"."""

    classes: dict[str, Any]

    types = ("object",)

    def value(self, plain: Any, where: str, file: File) -> Any:
        plain = dict(plain)
        name = plain.pop("type", None)
        if not isinstance(name, str) or name not in self.classes:
            raise malformed(f"{where}.type cannot be {reprlib.repr(name)}")
        return record_of(self.classes[name]).value(plain, where, file)

    def write(self, value: Any, file: File) -> Any:
        return {"type": type(value).__name__} | record_of(type(value)).write(value, file)


record_of: Callable[[Any], Record] = cache(Record)

# Annotations for the fields of a certificate, each with the range that a file may hold.
Rate = Annotated[float, Number(0, 1)]
Chance = Annotated[float, Number(0, 1, exclusive=True)]
Amount = Annotated[float, Number(0, 2**63)]
Positive = Annotated[float, Number(0, exclusive=True)]
Factor = Annotated[int, Number(1, 2**63, whole=True)]
Figure = Annotated[float, Number(infinite=True)]
Label = Annotated[Any, Form("string", "number", "boolean")]
Numbers = Sequence[float] | NDArray[Any]

_SIMPLE = {
    str: Form("string"),
    bool: Form("boolean"),
    int: Number(0, 2**63, whole=True),
    float: Number(),
}


def form_of(annotation: Any) -> Form:
    origin = typing.get_origin(annotation)
    arguments = typing.get_args(annotation)
    if origin is Annotated:
        return arguments[1]
    if origin in (Union, UnionType):
        (other,) = (each for each in arguments if each is not NoneType)
        return Nullable(form_of(other))
    if origin is Literal:
        return Text("|".join(arguments))
    if origin is tuple:
        return ListOf(form_of(arguments[0]))
    if origin in (dict, Mapping):
        return DictOf(form_of(arguments[1]))
    if annotation in _SIMPLE:
        return _SIMPLE[annotation]
    if issubclass(annotation, Tagged):
        return OneOf(annotation._types)
    return record_of(annotation)
