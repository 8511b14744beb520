"""Validation rows among the arguments of ``fit``, in each form that libraries take them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.checks import Ints
from sk_pacbayes._utils.labels import Labels, plain_values, positions
from sk_pacbayes._utils.rows import as_table, take

# The argument with the labels, for each argument with rows. An eval_set holds both.
_LABELS = {"eval_set": None, "eval_X": "eval_y", "X_val": "y_val"}
# Arguments with a value for each row of each validation set.
_BY_ROW = (
    "sample_weight_eval_set",
    "base_margin_eval_set",
    "eval_sample_weight",
    "eval_init_score",
)
# A longer list holds values, and no validation sets.
_MOST_SETS = 20


def _names(params: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each argument with validation rows, as the prefix that addresses it and its own name."""
    for key, value in params.items():
        name = key.split("__")[-1]
        if name in _LABELS and value is not None:
            yield key.removesuffix(name), name


def _read(params: Mapping[str, Any], prefix: str, name: str) -> list[tuple[Any, Any]]:
    """The sets as pairs of rows and labels. None are read from a library's own container."""
    value = params[prefix + name]
    if name == "eval_set":
        sets = value if isinstance(value, list | tuple) else []
        if not _are_pairs(sets) and isinstance(sets, tuple):
            sets = [sets]  # LightGBM and CatBoost take a lone pair too
        return [(X, y) for X, y in sets] if _are_pairs(sets) else []
    labels = params.get(f"{prefix}{_LABELS[name]}")
    if labels is None:
        return []
    several = name == "eval_X" and isinstance(value, tuple)
    return list(zip(value, labels, strict=True)) if several else [(value, labels)]


def _are_pairs(sets: Any) -> bool:
    return all(isinstance(each, list | tuple) and len(each) == 2 for each in sets)


def _written(
    params: Mapping[str, Any], prefix: str, name: str, pairs: list[tuple[Any, Any]]
) -> dict[str, Any]:
    if name == "eval_set":
        return {prefix + name: pairs}
    several = name == "eval_X" and isinstance(params[prefix + name], tuple)
    X, y = zip(*pairs, strict=True) if several else pairs[0]
    return {prefix + name: X, f"{prefix}{_LABELS[name]}": y}


def _kept_values(params: Mapping[str, Any], prefix: str, kept: Sequence[Ints]) -> dict[str, Any]:
    found = {}
    for key in (prefix + name for name in _BY_ROW):
        if isinstance(params.get(key), list | tuple):
            sets = zip(params[key], kept, strict=True)
            found[key] = [None if values is None else take(values, rows) for values, rows in sets]
    if params.get(key := prefix + "sample_weight_val") is not None:
        found[key] = take(params[key], kept[0])
    return found


def with_own_labels(
    params: Mapping[str, Any], model: Any, classes: Labels, labels: Labels, by_position: bool
) -> dict[str, Any]:
    """Validation rows in a voter's own labels, without the classes that its sample lacks."""
    params = dict(params)
    for prefix, name in list(_names(params)):
        absent = labels[~np.isin(labels, classes)]
        # LightGBM encodes the labels of an eval_set, and takes eval_y as it comes.
        final = model_types.final_model(model)
        is_raw = name == "eval_X" and model_types.is_from(final, "lightgbm")
        pairs = _read(params, prefix, name)
        if not pairs or not (absent.size or by_position or is_raw):
            continue
        pairs = [(X, plain_values(y, prefix + name).ravel()) for X, y in pairs]
        if absent.size:
            kept = [np.flatnonzero(~np.isin(y, absent)) for _, y in pairs]
            pairs = [(take(as_table(X), r), y[r]) for (X, y), r in zip(pairs, kept, strict=True)]
            params |= _kept_values(params, prefix, kept)
        if by_position or is_raw:
            pairs = [(X, positions(y, classes).astype(int)) for X, y in pairs]
        params |= _written(params, prefix, name, pairs)
    return params


def with_tables(params: Mapping[str, Any], change: Callable[[Any], Any]) -> dict[str, Any]:
    """The arguments, with ``change`` applied to the rows of each validation set."""
    params = dict(params)
    for prefix, name in list(_names(params)):
        if pairs := _read(params, prefix, name):
            params |= _written(params, prefix, name, [(change(X), y) for X, y in pairs])
    return params


def transformed(name: str, value: Any, transform: Callable[[Any], Any]) -> Any:
    """An argument that a pipeline names in ``transform_input``, after one of its steps."""
    if name.split("__")[-1] == "eval_set":
        return with_tables({name: value}, transform)[name]
    return tuple(map(transform, value)) if isinstance(value, tuple) else transform(value)


def _unpacked(container: Any, like: Any) -> Any:
    """The rows in CatBoost's Pool, XGBoost's DMatrix or LightGBM's Dataset, or None."""
    if hasattr(container, "get_features"):
        has_text = container.get_cat_feature_indices() or container.get_text_feature_indices()
        if has_text or container.get_embedding_feature_indices() or container.is_quantized():
            return None
        return container.get_features()
    if model_types.is_from(container, "lightgbm"):  # it may have freed its rows, or name a file
        return container.data if hasattr(container.data, "shape") else None
    if "Quantile" in type(container).__name__:  # it keeps only the bin of each value
        return None
    stored = container.get_data().tocoo()
    if sparse.issparse(like):
        return stored
    table = np.full(stored.shape, np.nan, stored.dtype)  # it stores zeros, and no missing value
    table[stored.row, stored.col] = stored.data
    return table


def _is_container(value: Any) -> bool:
    kind = type(value)
    return hasattr(kind, "get_label") and (
        hasattr(kind, "get_features") or hasattr(kind, "get_data")
    )


def _tables(value: Any, like: Any) -> Iterator[Any]:
    if isinstance(value, Mapping):
        value = list(value.values())
    if _is_container(value):
        rows = _unpacked(value, like)
        yield from [None] if rows is None else _tables(rows, like)
    elif isinstance(value, list | tuple):
        if value and _is_row(value[0], like):
            yield as_table(value)
        elif len(value) <= _MOST_SETS:
            for item in value:
                yield from _tables(item, like)
    elif getattr(value, "shape", ()) and value.shape[0] and value.shape[1:] == like.shape[1:]:
        yield as_table(value)


def _is_row(value: Any, like: Any) -> bool:
    """Whether a list that starts with this value is a table with the columns of ``like``."""
    if len(like.shape) == 1:
        return isinstance(value, str)
    if not isinstance(value, list | tuple | np.ndarray) or len(value) != like.shape[1]:
        return False
    return all(cell is None or np.isscalar(cell) for cell in value)


def validation_tables(params: Mapping[str, Any], like: Any) -> Iterator[tuple[str, Any]]:
    """Each table with the columns of ``like`` among the arguments of ``fit``, after its name.

    A library's own container whose rows cannot be read gives None for the table.
    """
    for name, value in params.items():
        for table in _tables(value, like):
            yield name, table
