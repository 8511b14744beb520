"""Recording the columns that ``fit`` got, and checking that new rows have the same."""

from collections.abc import Iterable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.utils.validation import validate_data

from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.rows import column_labels, column_names

_LARGEST = np.finfo(np.float32).max


def record_columns(estimator: Any, X: Any) -> None:
    validate_data(estimator, X, skip_check_array=True)
    if names := column_names(X):  # scikit-learn 1.6 misses those of a recent polars
        estimator.feature_names_in_ = np.array(names, dtype=object)
    elif labels := column_labels(X):  # it ignores names that are not text
        estimator._column_labels = list(map(str, labels))


def check_columns(estimator: Any, X: Any) -> None:
    """scikit-learn's check of the columns, extended to the names that it does not look at."""
    if len(X.shape) == 1 and hasattr(estimator, "n_features_in_"):
        raise ValueError(
            f"X must have {estimator.n_features_in_} columns, as in fit, but it has one dimension. "
            "Reshape your data: X.reshape(1, -1) makes a single row."
        )
    names = column_names(X)
    stored = getattr(estimator, "feature_names_in_", None)  # SHAP sets it to None
    known = [] if stored is None else list(stored)
    if names and names == known:
        return
    labels = list(map(str, column_labels(X)))
    fitted = known or getattr(estimator, "_column_labels", [])
    if labels != fitted and sorted(labels) == sorted(fitted):
        raise _column_order_error(fitted, labels)
    validate_data(estimator, X, skip_check_array=True, reset=False)
    if names and known:
        raise _column_order_error(known, names)


def _column_order_error(fitted: list[str], given: list[str]) -> ValueError:
    pairs = enumerate(zip(fitted, given, strict=True))
    first = next(position for position, (ours, theirs) in pairs if ours != theirs)
    return ValueError(
        "The feature names should match those that were passed during fit.\n"
        "Feature names must be in the same order as they were in fit.\n"
        f"From position {first}, fit had {fitted[first:][:10]}; got {given[first:][:10]}."
    )


def other_names_of_fit(model: Any, X: Any) -> list[str]:
    """The column names that the model was fitted on, if they differ from those of ``X``."""
    given = column_names(X)
    fitted = getattr(model, "feature_names_in_", None)
    if not given or fitted is None or given == list(fitted):
        return []
    return list(fitted)


def with_columns(frame: Any, names: list[str]) -> Any:
    """A frame with these columns in this order. One that it lacks is empty."""
    table = nw.from_native(frame)
    empty = {name: nw.lit(None, nw.Float64) for name in names if name not in table.columns}
    return table.with_columns(**empty).select(names).to_native()


def chosen_positions(transformer: Any, columns: Any) -> list[int]:
    """The positions of the columns that a fitted ``ColumnTransformer`` gives to one part."""
    names = list(getattr(transformer, "feature_names_in_", ()))
    positions = np.arange(transformer.n_features_in_)
    if isinstance(columns, slice):
        start = columns.start
        stop = columns.stop
        if isinstance(start, str):
            start = names.index(start)
        if isinstance(stop, str):  # a slice of names includes its end
            stop = names.index(stop) + 1
        return list(positions[start : stop : columns.step])
    chosen: list[Any] = [columns] if np.isscalar(columns) else list(columns)
    chosen = [names.index(each) if isinstance(each, str) else each for each in chosen]
    return list(positions[chosen])


def dropped_columns(steps: Iterable[Any]) -> dict[int, str | None]:
    """The columns that a leading ``ColumnTransformer`` never reads, as {position: name}."""
    first: Any = next(model_types.transformers(steps, thaw=True), None)
    if type(first) is not ColumnTransformer:
        return {}
    dropped = set(range(first.n_features_in_)) if first.remainder == "drop" else set()
    read: set[int] = set()
    try:
        for name, step, columns in first.transformers_:
            if name != "remainder":  # scikit-learn 1.6 warns when its columns are read
                (dropped if step == "drop" else read).update(chosen_positions(first, columns))
    except ValueError:  # it picks by names that it did not record, such as NumPy's strings
        return {}
    names = getattr(first, "feature_names_in_", None)
    return {j: None if names is None else names[j] for j in dropped - read}


def check_float32(numbers: Any, X: Any = None) -> None:
    """Refuse values too large for the float32 of trees, naming the column as ``X`` does."""
    if not isinstance(numbers, np.ndarray) or numbers.dtype.kind != "f" or numbers.ndim != 2:
        return
    highest = np.fmax.reduce(numbers, axis=0, initial=0)
    too_large = np.maximum(highest, -np.fmin.reduce(numbers, axis=0, initial=0)) > _LARGEST
    if too_large.any():
        name = (column_labels(X) or range(too_large.size))[int(too_large.argmax())]
        raise ValueError(
            f"Column {name!r} of X contains infinity or a value too large for float32. "
            "Replace it with NaN, or with a finite value."
        )
