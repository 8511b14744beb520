"""Copies of the data for models that may write to it, so that no other model sees the change."""

from copy import deepcopy
from typing import Any

import numpy as np

from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.rows import is_pandas

_MUTABLE_CELLS = (dict, list, set, np.ndarray)


def _has_mutable_cells(cells: Any) -> bool:
    return any(issubclass(kind, _MUTABLE_CELLS) for kind in set(map(type, cells.flat)))


def _copy_cells(cells: Any) -> Any:
    """Copy each cell alone. One deepcopy would keep a record that occurs twice as one object."""
    return np.frompyfunc(deepcopy, 1, 1)(cells)


def private_copy(X: Any) -> Any:
    """A copy of an array, a frame or a sparse matrix, down to the records and lists in it."""
    if isinstance(X, np.ndarray):
        return _copy_cells(X) if X.dtype == object and _has_mutable_cells(X) else X.copy("K")
    X = deepcopy(X)
    if is_pandas(X):  # pandas copies no cell
        columns: list[tuple[Any, Any]] = [(slice(None), X.dtypes)]
        if X.ndim == 2:
            columns = [((slice(None), j), dtype) for j, dtype in enumerate(X.dtypes)]
        for column, dtype in columns:
            if dtype == np.dtype(object) and _has_mutable_cells(cells := X.iloc[column].to_numpy()):
                X.iloc[column] = _copy_cells(cells)
    return X


def input_for(model: Any, X: Any) -> Any:
    """The rows to hand to a model: a copy, unless the model is known not to write to them."""
    if type(model) in (*model_types.TREES, *model_types.FORESTS) or model_types.is_ours(model):
        return X
    return private_copy(X)


def private_arguments(value: Any) -> Any:
    """Arguments of ``fit`` with a private copy of each array or table, validation rows included."""
    if type(value) is dict:
        return {name: private_arguments(each) for name, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(private_arguments, value))
    is_data = hasattr(value, "__array__") or hasattr(value, "tocsr")
    return private_copy(value) if is_data else value
