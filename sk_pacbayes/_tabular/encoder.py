"""The columns of a frame as numbers, for the built-in voters."""

from collections.abc import Callable
from dataclasses import astuple
from functools import cached_property
from math import nan
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin

from sk_pacbayes._tabular.cells import (
    FEWEST_TO_GROUP,
    cells_of,
    date_of,
    distinct_cells,
    number_of,
    rows_of,
    typed_dates,
)
from sk_pacbayes._tabular.column_types import CategoryCodes, ColumnKind, column_kind
from sk_pacbayes._tabular.formatted_numbers import NumberFormat
from sk_pacbayes._utils.checks import Floats, Ints
from sk_pacbayes._utils.columns import check_float32
from sk_pacbayes._utils.rows import (
    columns_of,
    is_frame,
    is_missing,
    is_numeric,
    numbers_of,
    numeric_columns,
)


def encoder_for(X: Any) -> "FrameEncoder | None":
    """Every frame gets one, since a column of numbers may be read as text from the next file."""
    return FrameEncoder(numbers_only=all(numeric_columns(X))) if is_frame(X) else None


class FrameEncoder(TransformerMixin, BaseEstimator):
    """Read each column as the numbers, dates or categories that it held in the training rows.

    Anything else becomes NaN. A cell's code depends neither on its column's type nor on other
    rows. A category type's own list is not used, since it may have been made from all rows.

    Parameters
    ----------
    numbers_only : take every column as numbers and learn nothing, as ``holdout="oob"`` needs

    Attributes
    ----------
    categories_ : for each column its categories, whose positions are their codes, or None.
        Identifiers are left out, so a list may be empty.
    formats_ : for each column of formatted numbers its decimal mark and its unit, or None
    first_dates_ : for each column of dates the earliest, from which seconds are counted, or None
    caveats_ : for each column the code of a caveat, or None
    unseen_ : for each column, how many certifying cells it could not read, and of how many.
        Only warnings depend on it.
    """

    __metadata_request__fit: ClassVar = {"groups": True}
    first_dates_: list[float | None] | None  # None in a stored encoder that reads exact text

    def __init__(self, numbers_only: bool = False) -> None:
        self.numbers_only = numbers_only

    def fit(self, X: Any, y: Any = None, groups: Ints | None = None) -> "FrameEncoder":
        kinds = [ColumnKind()] * X.shape[1]
        if not self.numbers_only:
            kinds = [column_kind(column, groups) for _, column in columns_of(X)]
        self.categories_ = [kind.categories for kind in kinds]
        self.first_dates_ = [kind.first_date for kind in kinds]
        self.formats_ = [kind.number_format and astuple(kind.number_format) for kind in kinds]
        self.caveats_ = [kind.caveat for kind in kinds]
        self.unseen_ = [[0, 0] for _ in kinds]
        self.__dict__.pop("readers", None)
        return self

    @cached_property
    def readers(self) -> list[Callable[[Any], float]]:
        """For each column, the function from a cell to its code."""
        if self.first_dates_ is None:
            return [number_of if c is None else _by_exact_text(c) for c in self.categories_]
        return list(map(_reader, self.categories_, self.first_dates_, self.formats_))

    def encode(self, position: int, column: Any) -> Floats:
        read = self.readers[position]
        if read is number_of and is_numeric(column):
            return numbers_of(column)
        if self.categories_[position] == []:  # an identifier, whose every cell is unknown
            return np.full(len(column), nan)
        if self.first_dates_ is None:
            return np.array([read(cell) for cell in cells_of(column)], dtype=float)
        first = self.first_dates_[position]
        if first is not None and (dates := typed_dates(column)) is not None:
            return dates - first
        cells, places = distinct_cells(column)
        return np.array([read(cell) for cell in cells], dtype=float)[places]

    def to_read(self, X: Any) -> list[int]:
        """The positions of the columns that cannot be taken as they are."""
        pairs = enumerate(zip(self.readers, numeric_columns(X), strict=True))
        return [j for j, (read, numeric) in pairs if read is not number_of or not numeric]

    def transform(self, X: Any) -> Any:
        if all(read is number_of for read in self.readers) and all(numeric_columns(X)):
            encoded = X if sparse.issparse(X) else numbers_of(X)
        elif X.shape[0] < FEWEST_TO_GROUP:
            rows = [zip(self.readers, row, strict=True) for row in rows_of(X)]
            encoded = np.array([[read(cell) for read, cell in row] for row in rows], dtype=float)
        else:
            encoded = np.empty(X.shape)
            for position, (_, column) in enumerate(columns_of(X)):
                encoded[:, position] = self.encode(position, column)
        check_float32(encoded, X)
        return encoded

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "readers"}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = not self.numbers_only
        return tags


def _reader(
    categories: list[str] | None, first_date: float | None, number_format: Any
) -> Callable[[Any], float]:
    if categories is not None:
        return CategoryCodes(categories)
    if first_date is not None:
        # Trees round to 32 bits, which would blur two minutes in a count from 1970.
        return lambda cell: date_of(cell) - first_date
    return number_of if number_format is None else NumberFormat(*number_format)


def _by_exact_text(categories: list[str]) -> Callable[[Any], float]:
    """The rule of models that 0.1 stored. Their bounds are about voters that read cells so."""
    codes = {text: code for code, text in enumerate(categories)}
    return lambda cell: nan if is_missing(cell) else codes.get(str(cell), nan)
