"""The steps before a model.

skl2onnx has converters for these, but they round differently. That matters: a tree's threshold lies
midway between two training values, where a new value often falls too, and then its last bit
decides. So the usual steps are written here, with the same arithmetic as scikit-learn's.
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
    Block,
    Table,
    as_numbers,
    cannot_export,
    select,
    single_columns,
)
from sk_pacbayes._export.graph import Graph
from sk_pacbayes._export.via_skl2onnx import add_converted_step
from sk_pacbayes._tabular.encoder import FrameEncoder
from sk_pacbayes._tabular.preprocessing import FilledColumns
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.columns import chosen_positions
from sk_pacbayes._utils.rows import is_missing

_OPERATORS = {np.log: "Log", np.log1p: "Log", np.sqrt: "Sqrt"}


def add_steps(graph: Graph, steps: Iterable[Any], table: Table) -> Table:
    """Add fitted steps to the graph, and give the table that comes out of the last."""
    for step in model_types.transformers(steps, thaw=True):
        if isinstance(step, dict):  # the training rows' lists for columns of a category type
            table = encoders.category_lists(graph, step, table)
        elif isinstance(step, SelectorMixin):
            table = select(graph, table, step.get_support(indices=True))
        else:  # by its exact type, since a subclass may transform in its own way
            table = _STEPS.get(type(step), add_converted_step)(graph, step, table)
        graph.results[id(step)] = ("transform", table)
    return table


def _arithmetic(graph: Graph, table: Table, *operations: tuple[str, Any]) -> Table:
    """As NumPy's ``X -= values``: worked out in float64, and stored in the type of ``X``."""
    block = as_numbers(graph, table)
    for operator, values in operations:
        if values is not None:
            wide = graph.add(operator, graph.cast(block.name, float), np.asarray(values, float))
            block = replace(block, name=graph.cast(wide, block.dtype))
    return [block]


@cache
def _scaler_rounds_its_mean() -> bool:
    """Whether ``StandardScaler`` rounds its figures to the type of ``X``, as 1.6 does not."""
    scaler = StandardScaler().fit([[0.0], [0.2]])
    return not np.asarray(scaler.transform(np.full((1, 1), 0.1, np.float32))).any()


def _scaler(graph: Graph, scaler: Any, table: Table) -> Table:
    if isinstance(scaler, StandardScaler):
        dtype = as_numbers(graph, table).dtype if _scaler_rounds_its_mean() else np.float64
        mean = scaler.mean_.astype(dtype) if scaler.with_mean else None
        scale = scaler.scale_.astype(dtype) if scaler.with_std else None
        return _arithmetic(graph, table, ("Sub", mean), ("Div", scale))
    if isinstance(scaler, MinMaxScaler):
        (block,) = _arithmetic(graph, table, ("Mul", scaler.scale_), ("Add", scaler.min_))
    else:  # MaxAbsScaler is like a RobustScaler without a centre
        centre = getattr(scaler, "center_", None)
        (block,) = _arithmetic(graph, table, ("Sub", centre), ("Div", scaler.scale_))
    if not getattr(scaler, "clip", False):
        return [block]
    low, high = np.array(getattr(scaler, "feature_range", (-1, 1)), block.dtype)
    # ONNX's own Clip is free to lose a NaN.
    name = graph.add("Where", graph.add("Less", block.name, low), low, block.name)
    return [replace(block, name=graph.add("Where", graph.add("Greater", name, high), high, name))]


def _gaps(graph: Graph, block: Block, marker: Any) -> str:
    """Where a block holds what an imputer calls missing."""
    if not block.is_text:
        if is_missing(marker):
            return graph.add("IsNaN", block.name)
        return graph.add("Equal", block.name, block.dtype(marker))
    # Where the imputer leaves None alone, only the marker's own text counts.
    takes_all = is_missing(marker) and not (isinstance(marker, float) and block.holds_none)
    texts = block.missing_texts if takes_all else [str(marker)]
    return graph.cast(graph.find(block.name, dict.fromkeys(texts, 1), 0, object), bool)


def _imputer(graph: Graph, imputer: SimpleImputer, table: Table) -> Table:
    # Numbers are filled as one block. Beside text, each column is filled by itself.
    has_text = any(block.is_text for block in table)
    table = single_columns(graph, table) if has_text else [as_numbers(graph, table)]
    filled: Table = []
    flags: Table = []
    for block, values in zip(table, np.split(imputer.statistics_, len(table)), strict=True):
        gaps = _gaps(graph, block, imputer.missing_values)
        fills = [str(values[0])] if block.is_text else values.astype(block.dtype)
        filled.append(replace(block, name=graph.add("Where", gaps, fills, block.name)))
        dtype = np.float64 if has_text else block.dtype
        flags.append(Block(graph.cast(gaps, dtype), dtype, block.width))
    # It drops a column that was empty in fit, unless it is told to keep it.
    kept = [
        j
        for j, value in enumerate(imputer.statistics_)
        if imputer.keep_empty_features or not is_missing(value)
    ]
    flagged = imputer.indicator_.features_ if imputer.add_indicator else []
    return select(graph, filled, kept) + select(graph, flags, flagged)


def _side_by_side(graph: Graph, whole: ColumnTransformer | FeatureUnion, table: Table) -> Table:
    """The outputs of all parts. Each gets its own columns, or in a union all of them."""
    blocks = []
    is_union = isinstance(whole, FeatureUnion)
    for name, step, *columns in whole.transformer_list if is_union else whole.transformers_:
        own = table if is_union else select(graph, table, chosen_positions(whole, *columns))
        if own and step != "drop":
            own = add_steps(graph, [step], own)
            weight = (whole.transformer_weights or {}).get(name)
            blocks += own if weight is None else _arithmetic(graph, own, ("Mul", weight))
    return blocks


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


def _filled_columns(graph: Graph, step: FilledColumns, table: Table) -> Table:
    block = as_numbers(graph, table, np.float64)
    gaps = graph.cast(graph.add("IsNaN", block.name), np.float64)
    both = graph.join([graph.fill_nan(block.name, 0.0), gaps])
    chosen = step.keys_ // 2 + step.keys_ % 2 * block.width
    return [Block(graph.columns(both, chosen), np.float64, chosen.size)]


_STEPS: dict[type, Callable[[Graph, Any, Table], Table]] = {
    ColumnTransformer: _side_by_side,
    FeatureUnion: _side_by_side,
    FilledColumns: _filled_columns,
    FrameEncoder: encoders.frame_encoder,
    FunctionTransformer: _function,
    MaxAbsScaler: _scaler,
    MinMaxScaler: _scaler,
    OneHotEncoder: encoders.category_encoder,
    OrdinalEncoder: encoders.category_encoder,
    RobustScaler: _scaler,
    SimpleImputer: _imputer,
    StandardScaler: _scaler,
    TargetEncoder: encoders.category_encoder,
}
