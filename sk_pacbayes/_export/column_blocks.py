"""The user's columns as the graph's inputs, and the tables that pass from step to step."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import nan
from numbers import Number
from typing import Any

import numpy as np
from scipy import sparse

from sk_pacbayes._export.graph import Graph
from sk_pacbayes._tabular.cells import cells_of
from sk_pacbayes._utils.rows import (
    column_labels,
    columns_of,
    is_frame,
    is_missing,
    is_numeric,
    is_pandas,
    numbers_of,
)

OUTPUTS = ("label", "probabilities", "accepted")
# ONNX has no missing text. The second is what onnxruntime makes of a NaN among strings.
MISSING_TEXTS = ("", "nan")


def cannot_export(what: str, why: str) -> ValueError:
    return ValueError(f"to_onnx cannot export {what}: {why}")


@dataclass(frozen=True)
class Block:
    """Adjacent columns that one tensor holds. A block of text has one column.

    Attributes
    ----------
    dtype : float32 or float64, as the Python model has them at this point, or object for text
    title : what a message calls it
    blank : what a missing text is in ``X``. An imputer of NaN leaves None as it is.
    objection : why the graph cannot read it. That is no fault in a column that is dropped.
    """

    name: str
    dtype: Any
    width: int = 1
    title: str = "X"
    blank: Any = nan
    objection: str | None = None

    @property
    def is_text(self) -> bool:
        if self.objection:
            raise cannot_export(self.title, self.objection)
        return self.dtype is object


Table = list[Block]


def width_of(table: Table) -> int:
    return sum(block.width for block in table)


def select(graph: Graph, table: Table, positions: Iterable[int]) -> Table:
    """Some columns, in the order that is asked for."""
    places = [(block, j) for block in table for j in range(block.width)]
    runs: list[tuple[Block, list[int]]] = []
    for position in positions:
        block, j = places[position]
        if not runs or runs[-1][0] is not block or block.width == 1:
            runs.append((block, []))
        runs[-1][1].append(j)
    selected = []
    for block, chosen in runs:
        if chosen != list(range(block.width)):
            block = replace(block, name=graph.columns(block.name, chosen), width=len(chosen))
        selected.append(block)
    return selected


def single_columns(graph: Graph, table: Table) -> Table:
    return [select(graph, table, [j])[0] for j in range(width_of(table))]


def as_numbers(graph: Graph, table: Table, dtype: Any = None) -> Block:
    """The whole table as one block, of the type that NumPy would choose unless one is given."""
    for block in table:
        if block.is_text:
            raise cannot_export(
                block.title,
                "it holds text, and reaches a step or a model that takes numbers. Convert it to "
                "numbers or encode it, and fit again.",
            )
    dtype = dtype or np.result_type(*{block.dtype for block in table}).type
    names = [each.name if each.dtype is dtype else graph.cast(each.name, dtype) for each in table]
    return Block(graph.join(names), dtype, width_of(table))


def _input_names(labels: list[Any]) -> list[str]:
    """The columns' names, with underscores after one that is empty, repeats or names an output."""
    taken = {"", *OUTPUTS}
    given = set(map(str, labels))
    names = []
    for label in map(str, labels):
        name = label
        while name in taken or (name != label and name in given):
            name += "_"
        taken.add(name)
        names.append(name)
    return names


def _read_column(name: str, title: str, column: Any) -> tuple[Block, Any]:
    """A column's block, and its values as the graph takes them."""
    if is_numeric(column):
        dtype = np.float32 if str(column.dtype).lower() == "float32" else np.float64
        return Block(name, dtype, title=title), numbers_of(column).astype(dtype)
    cells = cells_of(column)
    kinds = {type(cell) for cell in cells if not is_missing(cell)}
    if kinds and all(issubclass(kind, Number | np.bool_) for kind in kinds):
        numbers = [nan if is_missing(cell) else float(cell) for cell in cells]
        return Block(name, np.float64, title=title), np.array(numbers)
    # A pandas column has NaN unless it shows otherwise, and other libraries have None.
    blank = next(filter(is_missing, cells), nan if is_pandas(column) else None)
    block = Block(name, object, title=title, blank=blank)
    if others := [kind for kind in kinds if not issubclass(kind, str | Number | np.bool_)]:
        objection = (
            f"it holds {min(kind.__name__ for kind in others)} values, and ONNX has no dates or "
            "other types than numbers and text. Convert it to numbers, or drop it, and fit again."
        )
        block = replace(block, objection=objection)
    return block, np.array(["" if is_missing(cell) else str(cell) for cell in cells], object)


def start_graph(X: Any) -> tuple[Graph, Table, dict[str, Any]]:
    """A graph with the inputs for ``X``, their table, and ``X`` as values of those inputs."""
    if is_frame(X):
        names = _input_names(column_labels(X))
        columns = [(f"the column {label!r}", column) for label, column in columns_of(X)]
    elif len(X.shape) == 1:  # documents
        names = ["X"]
        columns = [("X", X)]
    else:
        return _start_with_array(X)
    graph = Graph(names)
    table = []
    feeds = {}
    for name, (title, column) in zip(names, columns, strict=True):
        block, values = _read_column(name, title, column)
        graph.add_input(name, block.dtype, 1)
        table.append(block)
        feeds[name] = values[:, None]
    return graph, table, feeds


def _start_with_array(X: Any) -> tuple[Graph, Table, dict[str, Any]]:
    try:
        values = X.astype(np.float32)
    except (TypeError, ValueError) as error:
        why = f"an array becomes one input of numbers ({error}). Fit on a data frame, and pass one."
        raise cannot_export("X", why) from None
    if len(X.shape) != 2 or X.dtype.kind in "Mm":
        why = f"it must be a table of numbers; got the shape {X.shape} and the type {X.dtype}."
        raise cannot_export("X", why)
    graph = Graph(["X"])
    graph.add_input("X", np.float32, X.shape[1])
    block = Block("X", np.float32, X.shape[1])
    if X.dtype != np.float32:
        block = as_numbers(graph, [block], np.float64)
    return graph, [block], {"X": values}


def rows_of(feeds: dict[str, Any], rows: slice) -> dict[str, Any]:
    return {
        name: values[rows].toarray() if sparse.issparse(values) else values[rows]
        for name, values in feeds.items()
    }
