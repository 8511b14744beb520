"""Reading single cells as numbers, dates or text, whatever the type of their column.

One CSV column may be read as numbers from one file and as text from the next. The same cell must
give the same value both times.
"""

import datetime as dt
import re
import unicodedata
from contextlib import suppress
from math import nan
from numbers import Number
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from sk_pacbayes._utils.checks import Floats, Ints
from sk_pacbayes._utils.rows import (
    as_series,
    is_frame,
    is_missing,
    is_numeric,
    is_pandas,
    numbers_of,
)

# Below this many rows, finding the distinct cells costs more than reading each.
FEWEST_TO_GROUP = 128
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_SECOND = np.timedelta64(1, "s")
_SIGNS = str.maketrans("−－．", "--.")  # float takes the digits of any script, but not these
_BOOLEANS = {"false": 0.0, "true": 1.0}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_TIME = r"(?:,?[ t](?P<hour>\d\d?)(?P<rest>:\d\d[\d:.]*) ?(?P<half>[ap]m)? ?(?P<zone>.*))?"
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:|$)")
_YEAR_AND_MONTH = re.compile(r"(?:19|20)\d\d-\d\d")
# Text is a date only if it has one meaning: the year comes first (2024-03-05, 2024/3/5 13:30), or
# it has an English month and a full year (5 Mar 2024, Mar 5, 2024).
_DATES = [
    re.compile(day + _TIME)
    for day in (
        r"(?P<year>\d{4})(?:[-/]|\.(?=\d\d\.\d\d))(?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        rf"(?P<day>\d\d?)[-. ]+{_MONTH}[-, ]+(?P<year>\d{{4}})",
        rf"{_MONTH} (?P<day>\d\d?),? (?P<year>\d{{4}})",
    )
]
_AMBIGUOUS_DATE = re.compile(
    r"(?:[0-3]?\d([-/.])[0-3]?\d\1\d{4}|[0-3]?\d/[0-3]?\d/\d\d|[0-3]\d([-.])[0-3]\d\2\d\d"
    rf"|\d\d?[- ]{_MONTH}[- ]\d\d){_TIME}"
)

Cells = list[tuple[Any, int]]
"""Cells that are not blank, each with its count of rows."""


def _has_type(column: Any, *dtypes: Any) -> bool:
    series = as_series(column)
    return series is not None and series.dtype in dtypes


def is_categorical(column: Any) -> bool:
    return _has_type(column, nw.Categorical, nw.Enum)


def distinct_cells(column: Any) -> tuple[list[Any], Ints]:
    """Cells, and each row's position among them. A cell may be listed more than once."""
    if len(column) >= FEWEST_TO_GROUP:
        if is_numeric(column):
            numbers, places = np.unique(numbers_of(column), return_inverse=True)
            return numbers.tolist(), places
        if is_pandas(column):
            with suppress(TypeError, NotImplementedError):  # lists and the like have no hash
                places, cells = column.factorize(use_na_sentinel=False)
                return cells.tolist(), places
        elif _has_type(column, nw.String, nw.Categorical, nw.Enum):
            texts = as_series(column).cast(nw.String).fill_null("")
            cells = texts.unique(maintain_order=True).to_list()
            return cells, texts.replace_strict(cells, range(len(cells))).to_numpy()
    return cells_of(column), np.arange(len(column))


def cells_of(column: Any) -> list[Any]:
    if isinstance(column, np.ndarray):
        return list(column) if column.dtype.kind in "Mm" else list(column.tolist())
    return list(as_series(column).to_list())


def rows_of(X: Any) -> list[Any]:
    """The cells of each row. For a few rows this is far faster than taking out the columns."""
    if is_pandas(X):
        return list(X.to_numpy(dtype=object))
    return list(nw.from_native(X).rows() if is_frame(X) else X)


def is_blank(cell: Any) -> bool:
    return not cell.strip() if isinstance(cell, str) else is_missing(cell)


def folded(text: str) -> str:
    """Text in one case, with one form of each letter and single spaces between its words."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def number_of(cell: Any) -> float:
    """The number in a cell, or NaN. A duration or a time of day counts in seconds."""
    if isinstance(cell, str):
        if "_" in cell:  # float would read "1_000"
            return nan
        try:
            return float(cell if cell.isascii() else cell.translate(_SIGNS))
        except ValueError:
            return _BOOLEANS.get(cell.strip().lower(), nan)
    if isinstance(cell, dt.timedelta):
        return cell.total_seconds()
    if isinstance(cell, np.timedelta64):
        return float(cell / _SECOND)
    if isinstance(cell, dt.time):
        return 3600 * cell.hour + 60 * cell.minute + cell.second + cell.microsecond / 1e6
    if isinstance(cell, Number | np.bool_) and not isinstance(cell, complex):
        return float(cell)  # type: ignore[arg-type]
    return nan


def _parsed_date(text: str) -> dt.datetime | None:
    if _ISO_DATE.match(text):  # the usual case, and far faster
        with suppress(ValueError):
            return dt.datetime.fromisoformat(text)
    text = folded(text)
    if _YEAR_AND_MONTH.fullmatch(text):
        text += "-01"
    found = next(filter(None, (pattern.fullmatch(text) for pattern in _DATES)), None)
    if found is None:
        return None
    month = found["month"]
    if not month.isdigit():
        month = str(_MONTHS.index(month) + 1)
    hour = int(found["hour"] or 0)
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"] == "pm")
    zone = "Z" if found["zone"] in ("z", "utc") else found["zone"] or ""
    day = f"{found['year']}-{month:0>2}-{found['day']:0>2}"
    try:
        return dt.datetime.fromisoformat(f"{day}T{hour:02}{found['rest'] or ':00'}{zone}")
    except ValueError:
        return None


def date_of(cell: Any) -> float:
    """The date in a cell as seconds since 1970, or NaN. One without a time zone counts as UTC."""
    if isinstance(cell, str):
        cell = _parsed_date(cell)
    cell = getattr(cell, "start_time", cell)  # of a pandas Period
    if isinstance(cell, np.datetime64):
        return float(_seconds(cell))
    if not isinstance(cell, dt.date) or is_missing(cell):
        return nan
    time = cell.timetz() if isinstance(cell, dt.datetime) else dt.time()
    return (dt.datetime.combine(cell, time, time.tzinfo or dt.UTC) - _EPOCH).total_seconds()


def _seconds(dates: Any) -> Any:
    return (dates.astype("datetime64[us]") - np.datetime64(0, "us")) / _SECOND


def typed_dates(column: Any) -> Floats | None:
    """``date_of`` for all of a column at once, if NumPy can take its date type."""
    if _has_type(column, nw.Datetime, nw.Date):
        column = as_series(column).to_numpy()  # in UTC
    if isinstance(column, np.ndarray) and column.dtype.kind == "M":
        return np.asarray(_seconds(column))
    return None


def is_ambiguous_date(cell: Any) -> bool:
    """Whether a cell is a date that leaves the order of day and month, or the century, open."""
    return isinstance(cell, str) and bool(_AMBIGUOUS_DATE.fullmatch(folded(cell)))
