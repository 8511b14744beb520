"""Fingerprints of rows by their values, since readers guess a column's type anew for each file."""

import datetime as dt
import re
from math import isnan, nan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sk_pacbayes._tabular.cells import date_of, is_blank, number_of
from sk_pacbayes._utils.fingerprints import Prints, Reader, as_typed, cells, fingerprints, mixed

# A longer whole number is an identifier, whose last digits a float would lose.
_NUMBER = r"[-+]?(?:\d{1,15}(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?"
_DATE = r"\d{4}-\d\d-\d\d(?:[ t]\d\d:.*)?"
_VALUE_OR_BLANK = re.compile(
    rf"\s*(?:(?:{_NUMBER}|{_DATE}|true|false)\s*)?", re.IGNORECASE | re.ASCII
)
_VALUES = (int, float, np.integer, np.floating, dt.date)


def _of_numbers(numbers: NDArray[Any]) -> NDArray[np.uint32]:
    """Whole numbers that a float32 would round, as it does identifiers, keep their digits."""
    found = as_typed(numbers)
    large = np.abs(found.view(np.float32)) >= 2**24
    if large.any():
        exact = numbers[large].astype(np.float64)
        digits = (mixed(exact.view(np.uint64)) >> np.uint64(32)).astype(np.uint32)
        found[large] = np.where(np.floor(exact) == exact, digits, found[large])
    return found


def _value_of(cell: Any) -> float | None:
    """The number or the date in a cell, NaN for a blank, and None for anything else."""
    if not (
        _VALUE_OR_BLANK.fullmatch(cell) if isinstance(cell, str) else isinstance(cell, _VALUES)
    ):
        return None
    for value_in in (number_of, date_of):
        if not isnan(value := value_in(cell)):
            return value
    return nan if is_blank(cell) else None


def _of_objects(objects: NDArray[Any]) -> NDArray[np.uint32]:
    values = list(map(_value_of, objects))
    has_value = np.array([value is not None for value in values], bool)
    found = np.empty(objects.size, np.uint32)
    found[has_value] = _of_numbers(np.array(values, float)[has_value])
    found[~has_value] = as_typed(objects[~has_value])
    return found


def _of_texts(texts: list[str]) -> list[int]:
    distinct = list(set(texts))
    found = dict(zip(distinct, _of_objects(np.array(distinct, object)).tolist(), strict=True))
    return [found[text] for text in texts]


def _by_value(values: NDArray[Any]) -> NDArray[np.uint32]:
    if values.dtype.kind in "biuf":
        return _of_numbers(values)
    if values.dtype.kind not in "OU":
        return as_typed(values)
    flat = values.ravel()
    is_text = np.fromiter((isinstance(cell, str) for cell in flat), bool, flat.size)
    found = np.empty(flat.size, np.uint32)
    found[is_text] = _of_texts(flat[is_text].tolist())
    try:  # the usual case, and far faster
        found[~is_text] = _of_numbers(flat[~is_text].astype(float))
    except (TypeError, ValueError):
        found[~is_text] = _of_objects(flat[~is_text])
    return found.reshape(values.shape)


def _reader(X: Any) -> Reader:
    return _by_value if len(X.shape) > 1 else as_typed  # documents stay text


def cell_prints(X: Any) -> NDArray[np.uint32]:
    return cells(X, _reader(X))


def row_prints(X: Any) -> Prints:
    return fingerprints(X, _reader(X))
