"""Fingerprints of rows that go by the values of their cells, whatever the columns' types.

A CSV reader guesses each column's type anew for each file. So the same row may hold the number 5 in
one table and the text "5" in another, and it must get the same fingerprint in both. The sketches in
stored models rest on these fingerprints, so they must never change.
"""

import datetime as dt
import re
from contextlib import suppress
from math import isnan, nan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sk_pacbayes._tabular.cells import date_of, is_blank, number_of
from sk_pacbayes._utils.fingerprints import (
    NO_FLOAT,
    Prints,
    as_typed,
    fingerprints,
    mixed,
)

# A longer whole number is an identifier, whose last digits a float would lose.
_NUMBER = r"[-+]?(?:\d{1,15}(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?"
_DATE = r"\d{4}-\d\d-\d\d(?:[ t]\d\d:.*)?"
_VALUE_OR_BLANK = re.compile(
    rf"\s*(?:(?:{_NUMBER}|{_DATE}|true|false)\s*)?", re.IGNORECASE | re.ASCII
)
_VALUES = (int, float, np.integer, np.floating, dt.date)


def _of_numbers(numbers: NDArray[Any]) -> NDArray[np.uint32]:
    """A code for each number: its bits as a float32, so that rounding on the way does not matter.

    A float32 would make neighbouring identifiers equal. So large whole numbers are hashed whole.
    """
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
    with suppress(*NO_FLOAT):
        for value_in in (number_of, date_of):
            if not isnan(value := value_in(cell)):
                return value
    return nan if is_blank(cell) else None


def _of_objects(objects: NDArray[Any]) -> NDArray[np.uint32]:
    """A code for each cell: that of its number or date if it has one, or else its own."""
    values = list(map(_value_of, objects))
    has_value = np.array([value is not None for value in values], bool)
    found = np.empty(objects.size, np.uint32)
    found[has_value] = _of_numbers(np.array(values, float)[has_value])
    found[~has_value] = as_typed(objects[~has_value])
    return found


def cell_codes(values: NDArray[Any]) -> NDArray[np.uint32]:
    """A code for each cell of an array of any type."""
    if values.dtype.kind in "biuf":
        return _of_numbers(values)
    if values.dtype.kind not in "OU":
        return as_typed(values)
    flat = values.ravel()
    is_text = np.fromiter((isinstance(cell, str) for cell in flat), bool, flat.size)
    found = np.empty(flat.size, np.uint32)

    # To read a text is slow, and a column of categories has few distinct ones.
    texts = flat[is_text].tolist()
    distinct = list(set(texts))
    code_of = dict(zip(distinct, _of_objects(np.array(distinct, object)).tolist(), strict=True))
    found[is_text] = [code_of[text] for text in texts]

    try:  # the other cells are usually plain numbers, which is far faster
        found[~is_text] = _of_numbers(flat[~is_text].astype(float))
    except NO_FLOAT:
        found[~is_text] = _of_objects(flat[~is_text])
    return found.reshape(values.shape)


def row_prints(X: Any) -> Prints:
    """A number for each row, which equal rows share. A document is text, even if it is "5"."""
    return fingerprints(X, cell_codes if len(X.shape) > 1 else as_typed)
