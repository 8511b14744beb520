"""Giving each categorical column of a frame the list of categories of the training rows alone.

pandas and polars store a list of categories with such a column, and models such as LightGBM read
it. That list was made from all rows. So it holds every value of the certifying rows, but not every
value of new rows, and a model that kept it would treat the two differently.
"""

import warnings
from collections.abc import Callable, Iterable
from math import isnan
from typing import Any

import narwhals.stable.v2 as nw
from sklearn.pipeline import Pipeline

from sk_pacbayes._tabular.cells import is_categorical
from sk_pacbayes._tabular.column_types import CategoryCodes
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.columns import dropped_columns
from sk_pacbayes._utils.private_copies import private_copy
from sk_pacbayes._utils.rows import (
    as_series,
    columns_of,
    is_frame,
    is_pandas,
    numeric_columns,
    take,
)

Categories = dict[int, tuple[list[Any], bool]]
"""By a column's position: its categories, and whether any other value becomes missing.

It is plain data, so that a stored model names no further class.
"""


def training_categories(model: Any, X: Any) -> Categories:
    """What an unfitted model may know of each category column, from its training rows ``X``."""
    first = model
    while isinstance(first, Pipeline) and first.steps:
        first = first.steps[0][1]
    # Our estimators and CatBoost read values and never the list. A frozen model has its own list.
    ignores_list = model_types.is_ours(first) or model_types.is_from(first, "catboost")
    if not is_frame(X) or ignores_list or model_types.frozen_parts(model):
        return {}
    others = [j for j, numeric in enumerate(numeric_columns(X)) if not numeric]
    categories = {}
    for j, (_, column) in zip(others, columns_of(X, others), strict=True):
        if is_categorical(column):
            series = as_series(column)
            used = series.drop_nulls().unique().sort().to_list()
            # Intervals and dates would put pandas' classes into a stored model. If all of them
            # occur, the column can keep its own list, which is the same anyway.
            is_plain = all(isinstance(value, str | int | float) for value in used)
            if is_plain or len(used) < len(series.cat.get_categories()):
                categories[j] = (used, True)
    return categories


def _other_spellings(cells: list[Any], values: list[Any]) -> dict[Any, Any]:
    """Map each cell that is listed under another type or spelling to that entry: 1 to "01"."""
    listed = set(values)
    if not (others := [cell for cell in cells if cell not in listed]):
        return {}
    codes = zip(others, map(CategoryCodes(list(map(str, values))), others), strict=True)
    return {cell: values[int(code)] for cell, code in codes if not isnan(code)}


def _pandas_column(column: Any, values: list[Any], as_missing: bool) -> Any:
    column = column.astype("category")
    ordered = column.cat.ordered  # models read it, and it must not depend on a certifying row
    if respellings := _other_spellings(column.cat.categories.tolist(), values):
        column = (
            column.astype(object).map(lambda cell: respellings.get(cell, cell)).astype("category")
        )
    column = column.cat
    if not as_missing:
        values = values + column.categories.difference(values, sort=False).tolist()
    return column.set_categories(values, ordered=ordered)


def _narwhals_column(column: Any, values: list[Any], as_missing: bool) -> Any:
    """The same for polars and the like, whose categories are always text."""
    known = list(map(str, values))
    texts = column.cast(nw.String)
    cells = texts.drop_nulls().unique().sort().to_list()
    listed = {text: text for text in known} | _other_spellings(cells, known)
    if not as_missing:
        listed |= {cell: cell for cell in cells if cell not in listed}
    texts = texts.replace_strict({cell: listed.get(cell) for cell in cells}, return_dtype=nw.String)
    if column.dtype == nw.Enum and listed:  # older narwhals refuses an empty one
        return texts.cast(nw.Enum(list(dict.fromkeys(listed.values()))))
    return texts.cast(nw.Categorical)


def with_categories(X: Any, categories: Categories | None) -> Any:
    """The frame with these lists of categories. Training, certifying and new rows all pass here."""
    if not categories or not is_frame(X) or X.shape[1] <= max(categories):
        return X
    if not is_pandas(X):
        frame = nw.from_native(X)
        columns = [_narwhals_column(frame[:, j], *own) for j, own in categories.items()]
        return frame.with_columns(*columns).to_native()
    X = X.copy(deep=False)
    for j, own in categories.items():
        X.isetitem(j, _pandas_column(X.iloc[:, j], *own))
    return X


def checked_categories(
    categories: Categories, X: Any, steps: Iterable[Any], predict: Callable[[Any], Any]
) -> Categories:
    """The lists to store after ``fit`` on ``X``, for a model that starts with ``steps``.

    A column that the first step drops gets no list, since it may hold people's names. A value that
    is not listed becomes missing, unless the model fails on a missing value in that column.
    """
    dropped = dropped_columns(steps) if categories else ()
    categories = {j: own for j, own in categories.items() if j not in dropped}

    def takes_missing(columns: list[int]) -> bool:
        blank = with_categories(take(X, slice(1)), {j: ([], True) for j in columns})
        try:
            with warnings.catch_warnings(action="ignore"):  # about a row that the user never gave
                predict(private_copy(with_categories(blank, categories)))
        except Exception:
            return False
        return True

    if not categories or takes_missing(list(categories)):
        return categories
    return {j: (values, takes_missing([j])) for j, (values, _) in categories.items()}
