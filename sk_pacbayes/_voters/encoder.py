"""Text and category columns as numbers, for the default voters."""

import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin

from sk_pacbayes._data.rows import columns_of, is_frame, is_missing, is_numeric, numbers_of


def needs_encoding(X: Any) -> bool:
    return is_frame(X) and not all(is_numeric(column) for _, column in columns_of(X))


def _values(column: Any) -> list[Any]:
    values = column.to_list() if hasattr(column, "to_list") else column.tolist()
    return [None if is_missing(value) else value for value in values]


def _categories(name: Any, column: Any) -> list[str] | None:
    """The texts in a column, or None if it holds numbers."""
    if is_numeric(column):
        return None
    present = [value for value in _values(column) if value is not None]
    if present and isinstance(present[0], datetime.date | datetime.time | datetime.timedelta):
        raise ValueError(
            f"Column {name!r} holds dates or times, which the default voters do not take. "
            "Turn it into numbers, or leave it out."
        )
    try:
        if present and not any(isinstance(value, str) for value in present):
            np.array(present, dtype=float).reshape(len(present))
            return None
    except (TypeError, ValueError):
        pass  # intervals, lists and the like count as categories
    return sorted(set(map(str, present)))


class FrameEncoder(TransformerMixin, BaseEstimator):
    """Number the categories of the training rows. Missing and new ones become NaN.

    A category type's own list is not used, since it may have been made from all rows.
    """

    def fit(self, X: Any, y: Any = None) -> "FrameEncoder":
        self.categories_ = [_categories(name, column) for name, column in columns_of(X)]
        return self

    def transform(self, X: Any) -> NDArray[np.float64]:
        encoded = np.empty((X.shape[0], len(self.categories_)))
        columns = columns_of(X) if is_frame(X) else enumerate(X.T)
        for j, ((name, column), texts) in enumerate(zip(columns, self.categories_, strict=True)):
            if texts is not None:
                codes = {text: code for code, text in enumerate(texts)}
                values = _values(column)
                encoded[:, j] = [None if v is None else codes.get(str(v)) for v in values]
            elif is_frame(X) and is_numeric(column):
                encoded[:, j] = numbers_of(column)
            else:
                try:
                    encoded[:, j] = np.array(_values(column), dtype=float)
                except (TypeError, ValueError) as error:
                    raise ValueError(
                        f"Column {name!r} held numbers in the training rows, but here it does "
                        f"not: {error}"
                    ) from None
        return encoded
