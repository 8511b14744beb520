"""Checks of numbers and weights. Each error names the argument, its value and what is allowed."""

import inspect
import math
import reprlib
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]


def refusal(name: str, value: Any, allowed: str) -> ValueError:
    """The error for a bad argument. ``allowed`` completes "name must be ..."."""
    return ValueError(f"{name} must be {allowed}; got {name}={reprlib.repr(value)}.")


def first_few(texts: Iterable[str], most: int = 10, separator: str = ", ") -> str:
    """A list for a message, which ends in "..." if it is cut short."""
    listed = list(texts)
    if len(listed) > most:
        listed[most:] = ["..."]
    return separator.join(listed)


def warn_caller(message: str, category: type[Warning]) -> None:
    """Warn from the first line outside this package. Python shows a warning once for each line."""
    frame = inspect.currentframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("sk_pacbayes."):
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)


def _as_float(value: Any) -> float:
    """The value as a float, or NaN, which fails every range check, if it is no number."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    # Real includes float and int, but isinstance finds those far faster by name.
    if isinstance(value, (float, int, Real)) and not isinstance(value, bool):
        return float(value)
    return math.nan


def check_rate(name: str, value: Any) -> float:
    if not 0 <= _as_float(value) <= 1:
        raise refusal(name, value, "a number from 0 to 1")
    return float(value)


def check_chance(name: str, value: Any) -> float:
    if not 0 < _as_float(value) < 1:
        raise refusal(name, value, "a number strictly between 0 and 1")
    return float(value)


def check_nonnegative(name: str, value: Any) -> float:
    """Infinity is allowed."""
    if not _as_float(value) >= 0:
        raise refusal(name, value, "a number of 0 or more")
    return float(value)


def check_positive(name: str, value: Any) -> float:
    if not 0 < _as_float(value) < math.inf:
        raise refusal(name, value, "a finite number above 0")
    return float(value)


def check_count(name: str, value: Any, least: int = 1) -> int:
    if not (_as_float(value) >= least and _as_float(value).is_integer()):
        raise refusal(name, value, f"a whole number of {least} or more")
    return int(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not (isinstance(value, str) and value in choices):
        raise refusal(name, value, "one of " + ", ".join(map(repr, choices)))
    return value


def check_auto_or_number(name: str, value: Any, *, zero: bool = False) -> float | None:
    """The number, or None for "auto"."""
    if isinstance(value, str) and value == "auto":
        return None
    if not (0 < _as_float(value) < math.inf or (zero and _as_float(value) == 0)):
        limit = "of 0 or more" if zero else "above 0"
        raise refusal(name, value, f"'auto' or a finite number {limit}")
    return float(value)


def check_vector(name: str, values: Any, size: int | None = None, each: str = "voter") -> Floats:
    """A new float array of finite numbers of 0 or more. ``each`` names an entry in errors."""
    allowed = f"a flat sequence of finite numbers of 0 or more, one for each {each}"
    try:
        vector = np.array(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise refusal(name, values, allowed) from None
    if vector.ndim != 1 or not vector.size or not np.all(np.isfinite(vector) & (vector >= 0)):
        raise refusal(name, values, allowed)
    if size is not None and vector.size != size:
        raise refusal(name, values, f"of length {size}, one for each {each}, not {vector.size}")
    return vector


def check_weights(name: str, values: Any, size: int | None = None, each: str = "voter") -> Floats:
    """Weights scaled to sum to 1. None stands for equal weights where the size is known."""
    if values is None and size is not None:
        return np.full(size, 1 / size)
    vector = check_vector(name, values, size, each)
    if not vector.any():
        raise refusal(name, values, f"above zero for at least one {each}")
    vector /= vector.max()  # keeps the sum finite
    return vector / vector.sum()


def check_distribution(name: str, values: Any, size: int | None = None) -> Floats:
    vector = check_vector(name, values, size)
    if abs(vector.sum() - 1) > 1e-6:
        raise refusal(name, values, "weights that sum to 1")
    return vector / vector.sum()


def check_finite(name: str, value: Any) -> float:
    if not math.isfinite(_as_float(value)):
        raise refusal(name, value, "a finite number")
    return float(value)


def check_range(low: Any, high: Any) -> tuple[float, float]:
    low, high = check_finite("low", low), check_finite("high", high)
    if not 0 < high - low < 1e300:
        raise refusal("high", high, f"above low={low!r}, by less than 1e300")
    return low, high


@contextmanager
def noting(who: str, action: str) -> Iterator[None]:
    """Add a note to any exception that says which model raised it, and in which method."""
    try:
        yield
    except Exception as error:
        error.add_note(f"{who} failed in {action}.")
        raise
