"""The steps before a model.

A tree's threshold lies midway between two training values, where a new value often falls too, and
then its last bit decides. So the usual steps are written here with scikit-learn's own arithmetic.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
    TargetEncoder,
)

from sk_pacbayes._export import encoders
from sk_pacbayes._export.column_blocks import (
    MISSING_TEXTS,
    Block,
    Table,
    as_numbers,
    cannot_export,
    select,
    single_columns,
)
from sk_pacbayes._export.graph import Graph
from sk_pacbayes._export.via_skl2onnx import converted_step
from sk_pacbayes._tabular.encoder import FrameEncoder
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.columns import chosen_positions
from sk_pacbayes._utils.rows import is_missing

_OPERATORS = {np.log: "Log", np.log1p: "Log", np.sqrt: "Sqrt"}


def transformed(graph: Graph, steps: Iterable[Any], table: Table) -> Table:
    """The table after fitted steps."""
    for step in model_types.transformers(steps, thaw=True):
        if isinstance(step, dict):
            table = encoders.category_lists(graph, step, table)
        elif isinstance(step, SelectorMixin):
            table = select(graph, table, step.get_support(indices=True))
        else:  # by its exact type, since a subclass may transform in its own way
            table = _STEPS.get(type(step), converted_step)(graph, step, table)
    return table


def _arithmetic(graph: Graph, table: Table, *operations: tuple[str, Any]) -> Table:
    """As NumPy's ``X -= values``: worked out in float64, and stored in the type of ``X``."""
    block = as_numbers(graph, table)
    for operator, values in operations:
        if values is not None:
            wide = as_numbers(graph, [block], np.float64)
            result = replace(wide, name=graph.add(operator, wide.name, np.asarray(values, float)))
            block = as_numbers(graph, [result], block.dtype)
    return [block]


@cache
def _scaler_rounds_its_mean() -> bool:
    """Whether ``StandardScaler`` rounds its figures to the type of ``X``, as 1.6 does not."""
    scaler = StandardScaler().fit([[0.0], [0.2]])
    return not np.asarray(scaler.transform(np.full((1, 1), 0.1, np.float32))).any()


def _standard_scaler(graph: Graph, scaler: StandardScaler, table: Table) -> Table:
    block = as_numbers(graph, table)
    dtype = block.dtype if _scaler_rounds_its_mean() else np.float64
    mean = scaler.mean_.astype(dtype) if scaler.with_mean else None
    scale = scaler.scale_.astype(dtype) if scaler.with_std else None
    return _arithmetic(graph, [block], ("Sub", mean), ("Div", scale))


def _robust_scaler(graph: Graph, scaler: RobustScaler, table: Table) -> Table:
    return _arithmetic(graph, table, ("Sub", scaler.center_), ("Div", scaler.scale_))


def _clipped(graph: Graph, table: Table, limits: tuple[float, float]) -> Table:
    (block,) = table
    low, high = np.array(limits, block.dtype)
    # Clip is free to lose a NaN.
    name = graph.add("Where", graph.add("Less", block.name, low), low, block.name)
    name = graph.add("Where", graph.add("Greater", name, high), high, name)
    return [replace(block, name=name)]


def _min_max_scaler(graph: Graph, scaler: MinMaxScaler, table: Table) -> Table:
    table = _arithmetic(graph, table, ("Mul", scaler.scale_), ("Add", scaler.min_))
    return _clipped(graph, table, scaler.feature_range) if scaler.clip else table


def _max_abs_scaler(graph: Graph, scaler: MaxAbsScaler, table: Table) -> Table:
    table = _arithmetic(graph, table, ("Div", scaler.scale_))
    return _clipped(graph, table, (-1, 1)) if getattr(scaler, "clip", False) else table


def _gaps(graph: Graph, block: Block, marker: Any) -> str:
    """Where a block holds what an imputer calls missing."""
    if not block.is_text:
        if is_missing(marker):
            return graph.add("IsNaN", block.name)
        return graph.add("Equal", block.name, block.dtype(marker))
    if not is_missing(marker):
        texts = [str(marker)]
    elif isinstance(marker, float) and block.blank is None:
        texts = []
    else:
        texts = list(MISSING_TEXTS)
    return graph.cast(graph.find(block.name, dict.fromkeys(texts, 1), 0, object), bool)


def _imputer(graph: Graph, imputer: SimpleImputer, table: Table) -> Table:
    has_text = any(block.is_text for block in table)
    table = single_columns(graph, table) if has_text else [as_numbers(graph, table)]
    filled: Table = []
    flags: Table = []
    start = 0
    for block in table:
        gaps = _gaps(graph, block, imputer.missing_values)
        values = imputer.statistics_[start : start + block.width]
        values = [str(values[0])] if block.is_text else values.astype(block.dtype)
        filled.append(replace(block, name=graph.add("Where", gaps, values, block.name)))
        dtype = np.float64 if has_text else block.dtype
        flags.append(Block(graph.cast(gaps, dtype), dtype, block.width))
        start += block.width
    # It drops a column that was empty in fit, unless it is told to keep it.
    kept = [
        j
        for j, value in enumerate(imputer.statistics_)
        if imputer.keep_empty_features or not is_missing(value)
    ]
    flagged = imputer.indicator_.features_ if imputer.add_indicator else []
    return select(graph, filled, kept) + select(graph, flags, flagged)


def _part(graph: Graph, whole: Any, name: str, step: Any, table: Table) -> Table:
    """What one part of a column transformer or a union adds to its output."""
    if not table or (isinstance(step, str) and step == "drop"):
        return []
    table = transformed(graph, [step], table)
    weight = (whole.transformer_weights or {}).get(name)
    return table if weight is None else _arithmetic(graph, table, ("Mul", weight))


def _column_transformer(graph: Graph, whole: ColumnTransformer, table: Table) -> Table:
    blocks = []
    for name, step, columns in whole.transformers_:
        own = select(graph, table, chosen_positions(whole, columns))
        blocks += _part(graph, whole, name, step, own)
    return blocks


def _union(graph: Graph, whole: FeatureUnion, table: Table) -> Table:
    parts = [_part(graph, whole, name, step, table) for name, step in whole.transformer_list]
    return [block for part in parts for block in part]


def _function(graph: Graph, step: FunctionTransformer, table: Table) -> Table:
    if step.func is None:
        return table
    if step.func not in list(_OPERATORS) or step.kw_args:
        name = getattr(step.func, "__name__", repr(step.func))
        raise cannot_export(
            f"FunctionTransformer({name})",
            "ONNX cannot run a Python function. Apply it to X before fit and before the export.",
        )
    if step.func is np.log1p:
        table = _arithmetic(graph, table, ("Add", 1))
    block = as_numbers(graph, table)
    return [replace(block, name=graph.add(_OPERATORS[step.func], block.name))]


_STEPS: dict[type, Callable[[Graph, Any, Table], Table]] = {
    ColumnTransformer: _column_transformer,
    FeatureUnion: _union,
    FrameEncoder: encoders.frame_encoder,
    FunctionTransformer: _function,
    MaxAbsScaler: _max_abs_scaler,
    MinMaxScaler: _min_max_scaler,
    OneHotEncoder: encoders.category_encoder,
    OrdinalEncoder: encoders.category_encoder,
    RobustScaler: _robust_scaler,
    SimpleImputer: _imputer,
    StandardScaler: _standard_scaler,
    TargetEncoder: encoders.category_encoder,
}
