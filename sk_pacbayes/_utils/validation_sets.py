"""Validation rows among the arguments of ``fit``, as boosters take them to stop early.

Each library has its own form: ``eval_set`` (XGBoost, LightGBM, CatBoost), ``eval_X`` with
``eval_y`` (LightGBM), and ``X_val`` with ``y_val`` (scikit-learn). In a pipeline the names have a
prefix, as in ``model__eval_set``.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.labels import Labels, plain_values, positions
from sk_pacbayes._utils.rows import as_table, take

# The argument with the labels, for each argument with rows. An eval_set holds both.
_LABEL_ARGUMENTS = {"eval_set": None, "eval_X": "eval_y", "X_val": "y_val"}
# Arguments with a value for each row of each validation set.
_BY_ROW = (
    "sample_weight_eval_set",
    "base_margin_eval_set",
    "eval_sample_weight",
    "eval_init_score",
)
# A longer list holds values, and no validation sets.
_MOST_SETS = 20


def _validation_arguments(params: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each argument with validation rows, as the prefix that addresses it and its own name."""
    for key, value in params.items():
        name = key.split("__")[-1]
        if name in _LABEL_ARGUMENTS and value is not None:
            yield key.removesuffix(name), name


def _read_sets(params: Mapping[str, Any], prefix: str, name: str) -> list[tuple[Any, Any]]:
    """One argument's sets as (X, y) pairs. A container such as CatBoost's Pool gives none."""
    value = params[prefix + name]
    if name == "eval_set":
        sets = value if isinstance(value, list | tuple) else []
        if not _are_pairs(sets) and isinstance(sets, tuple):
            sets = [sets]  # LightGBM and CatBoost take a lone pair too
        return [(X, y) for X, y in sets] if _are_pairs(sets) else []
    labels = params.get(f"{prefix}{_LABEL_ARGUMENTS[name]}")
    if labels is None:
        return []
    several = name == "eval_X" and isinstance(value, tuple)
    return list(zip(value, labels, strict=True)) if several else [(value, labels)]


def _are_pairs(sets: Any) -> bool:
    return all(isinstance(each, list | tuple) and len(each) == 2 for each in sets)


def _as_arguments(
    params: Mapping[str, Any], prefix: str, name: str, pairs: list[tuple[Any, Any]]
) -> dict[str, Any]:
    """The reverse of ``_read_sets``: (X, y) pairs as arguments in the library's own form."""
    if name == "eval_set":
        return {prefix + name: pairs}
    several = name == "eval_X" and isinstance(params[prefix + name], tuple)
    X, y = zip(*pairs, strict=True) if several else pairs[0]
    return {prefix + name: X, f"{prefix}{_LABEL_ARGUMENTS[name]}": y}


def with_own_labels(
    params: Mapping[str, Any], model: Any, classes: Labels, labels: Labels, by_position: bool
) -> dict[str, Any]:
    """Fit the validation sets to a voter whose sample has only ``classes``, of all ``labels``.

    Rows of the other classes are dropped, since boosters refuse them. With ``by_position``, the
    voter is trained on positions among ``classes``, and the validation labels are turned into
    those.
    """
    params = dict(params)
    for prefix, name in list(_validation_arguments(params)):
        absent = labels[~np.isin(labels, classes)]
        # LightGBM encodes the labels of an eval_set, and takes eval_y as it comes.
        final = model_types.final_model(model)
        encode = by_position or (name == "eval_X" and model_types.is_from(final, "lightgbm"))
        pairs = _read_sets(params, prefix, name)
        if not pairs or not (absent.size or encode):
            continue
        pairs = [(X, plain_values(y, prefix + name).ravel()) for X, y in pairs]
        if absent.size:
            kept = [np.flatnonzero(~np.isin(y, absent)) for _, y in pairs]
            pairs = [(take(as_table(X), r), y[r]) for (X, y), r in zip(pairs, kept, strict=True)]
            # The weights and margins that go with the sets lose the same rows.
            for key in (prefix + each for each in _BY_ROW):
                if isinstance(params.get(key), list | tuple):
                    sets = zip(params[key], kept, strict=True)
                    params[key] = [None if each is None else take(each, r) for each, r in sets]
            if params.get(key := prefix + "sample_weight_val") is not None:
                params[key] = take(params[key], kept[0])
        if encode:
            pairs = [(X, positions(y, classes).astype(int)) for X, y in pairs]
        params |= _as_arguments(params, prefix, name, pairs)
    return params


def with_tables(params: Mapping[str, Any], change: Callable[[Any], Any]) -> dict[str, Any]:
    """The arguments, with ``change`` applied to the rows of each validation set."""
    params = dict(params)
    for prefix, name in list(_validation_arguments(params)):
        if pairs := _read_sets(params, prefix, name):
            params |= _as_arguments(params, prefix, name, [(change(X), y) for X, y in pairs])
    return params


def transformed(name: str, value: Any, transform: Callable[[Any], Any]) -> Any:
    """An argument that a pipeline names in ``transform_input``, after one of its steps."""
    if name.split("__")[-1] == "eval_set":
        return with_tables({name: value}, transform)[name]
    return tuple(map(transform, value)) if isinstance(value, tuple) else transform(value)


def _container_rows(container: Any, like: Any) -> Any:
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


def _tables_in(value: Any, like: Any) -> Iterator[Any]:
    """Each table with the columns of ``like``, in any nesting of lists, dicts and containers."""
    if isinstance(value, Mapping):
        value = list(value.values())
    kind = type(value)
    if hasattr(kind, "get_label") and (hasattr(kind, "get_features") or hasattr(kind, "get_data")):
        rows = _container_rows(value, like)
        yield from [None] if rows is None else _tables_in(rows, like)
    elif isinstance(value, list | tuple):
        if value and _is_row(value[0], like):
            yield as_table(value)
        elif len(value) <= _MOST_SETS:
            for item in value:
                yield from _tables_in(item, like)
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
        for table in _tables_in(value, like):
            yield name, table
