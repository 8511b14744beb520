"""Regression targets, predictions and scores, as floats."""

from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import column_or_1d

from sk_pacbayes._utils.checks import Floats
from sk_pacbayes._utils.labels import plain_values


def as_floats(values: Any, name: str, first_row: int = 0) -> NDArray[Any]:
    """An array of any shape. Missing values and text are errors.

    A float32 stays one, since widening it would turn 0.1 into 0.10000000149.
    """
    array = plain_values(values, name, first_row)
    if array.dtype == np.float32:
        return array
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {name}.")
    if array.dtype.kind in "biuf" or not array.size:
        return array.astype(float, copy=False)
    if array.dtype.kind == "O" and isinstance(array.flat[0], Number):  # Decimal, from a database
        return array.astype(float)
    raise ValueError(f"{name} must hold numbers; got {array.flat[0]!r}.")


def as_numbers(values: Any, name: str) -> Floats:
    return as_floats(values, name).astype(float, copy=False)


def check_numbers(y: Any, n_rows: int | None = None, name: str = "y") -> NDArray[Any]:
    """One finite number for each row."""
    if y is None:
        raise ValueError(f"This requires {name} to be passed, but the target {name} is None.")
    numbers = as_floats(y, name)
    if numbers.ndim != 1:
        numbers = column_or_1d(numbers, warn=True)
    if not numbers.size or numbers.size != (n_rows or numbers.size):
        raise ValueError(
            f"Found inconsistent numbers of samples: {name} has {numbers.size} values, for "
            f"{n_rows or '1 or more'} rows."
        )
    if (huge := np.abs(numbers, dtype=float) > 1e300).any():  # so that any error is a float
        raise ValueError(
            f"Input {name} contains infinity or a value beyond 1e300, first in row {huge.argmax()}."
        )
    return numbers
