"""Reading a table as finite numbers, or saying which column is not."""

from numbers import Number
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from sk_pacbayes._utils.rows import (
    column_labels,
    columns_of,
    is_frame,
    is_missing,
    numeric_columns,
)

_LARGEST = float(np.finfo(np.float32).max)  # so that no sum of squares overflows


def _refuse_text(X: Any) -> None:
    """NumPy would read codes such as "007", and dates, as numbers."""
    others = [position for position, numeric in enumerate(numeric_columns(X)) if not numeric]
    for name, column in columns_of(X, others):
        values = column.to_list() if is_frame(X) else column
        for value in values:
            if isinstance(value, Number | np.bool_) or is_missing(value):
                continue
            if is_frame(X) or isinstance(value, str | bytes | np.datetime64):
                raise ValueError(
                    f"Column {name!r} of X holds {type(value).__name__} values, and "
                    "LinearGibbsClassifier takes numbers alone. Put an encoder such as "
                    "OneHotEncoder before it in a pipeline."
                )


def _refuse_nan_and_infinity(numbers: Any, X: Any) -> None:
    values = numbers.data if sparse.issparse(numbers) else numbers
    if values.min(initial=0) >= -_LARGEST and values.max(initial=0) <= _LARGEST:  # NaN fails
        return
    first = int(np.argmin(np.abs(values) <= _LARGEST))
    position = first % X.shape[1]
    if sparse.issparse(numbers):
        position = int(numbers.indices[first])
    name = (column_labels(X) or range(X.shape[1]))[position]
    if np.isnan(values.flat[first]):
        raise ValueError(
            f"Column {name!r} of X contains NaN, and LinearGibbsClassifier takes no missing "
            "values. Put SimpleImputer before it in a pipeline."
        )
    raise ValueError(
        f"Column {name!r} of X contains infinity or a value too large for float32. "
        "Replace it with a smaller value."
    )


def as_numbers(X: Any) -> Any:
    """A float array or a sparse array of rows. ``X`` is left as it is."""
    if len(X.shape) == 1 and isinstance(next(iter(X)), str):
        raise ValueError(
            "X holds texts, and LinearGibbsClassifier takes numbers alone. Put a vectoriser such "
            "as TfidfVectorizer before it in a pipeline."
        )
    if len(X.shape) == 2 and not sparse.issparse(X):
        _refuse_text(X)
    numbers = check_array(X, "csr", dtype=np.float64, ensure_all_finite=False, input_name="X")
    if sparse.issparse(numbers):
        numbers = sparse.csr_array(numbers, copy=True)
        numbers.sum_duplicates()
    _refuse_nan_and_infinity(numbers, X)
    return numbers
