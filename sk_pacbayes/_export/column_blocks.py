"""The user's columns as the graph's inputs, and the tables that pass from step to step."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import nan
from numbers import Number
from typing import Any

import numpy as np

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

_OUTPUT_NAMES = ("label", "probabilities", "accepted")
# ONNX has no missing text. onnxruntime turns NaN, None and pandas.NA among strings into the last
# three of these, and the first is for callers in other languages.
MISSING_TEXTS = ("", "nan", "None", "<NA>")


def cannot_export(what: str, why: str) -> ValueError:
    return ValueError(f"to_onnx cannot export {what}: {why}")


@dataclass(frozen=True)
class Block:
    """Adjacent columns that one tensor holds. A block of text has one column.

    Attributes
    ----------
    name : the tensor
    dtype : the type that the fitted model has them in at this point, which for text is ``object``
    title : what a message calls it
    missing_texts : the texts that stand for a missing value
    holds_none : whether ``X`` has None for a missing text, which an imputer of NaN leaves alone
    unreadable_type : the type of its cells, if ONNX lacks it. That is no fault in a column that
        is dropped, so it is only refused when a step asks for ``is_text``.
    """

    name: str
    dtype: Any
    width: int = 1
    title: str = "X"
    missing_texts: tuple[str, ...] = MISSING_TEXTS
    holds_none: bool = False
    unreadable_type: str | None = None

    @property
    def is_text(self) -> bool:
        if self.unreadable_type:
            raise cannot_export(
                self.title,
                f"it holds {self.unreadable_type} values, and ONNX has no dates or other types "
                "than numbers and text. Convert it to numbers, or drop it, and fit again.",
            )
        return self.dtype is object


# The rows between two steps. One tensor has one type, so text and numbers need several blocks.
Table = list[Block]


def select(graph: Graph, table: Table, positions: Iterable[int]) -> Table:
    """Some columns, in the order that is asked for."""
    places = [(block, j) for block in table for j in range(block.width)]
    # Positions that follow each other within one block are taken by one node.
    runs: list[tuple[Block, list[int]]] = []
    for position in positions:
        block, j = places[position]
        if not runs or runs[-1][0] is not block or block.width == 1:
            runs.append((block, []))
        runs[-1][1].append(j)
    return [
        block
        if chosen == list(range(block.width))
        else replace(block, name=graph.columns(block.name, chosen), width=len(chosen))
        for block, chosen in runs
    ]


def single_columns(graph: Graph, table: Table) -> Table:
    """The same table, with a block for each column."""
    return [select(graph, [block], [j])[0] for block in table for j in range(block.width)]


def as_numbers(graph: Graph, table: Table, dtype: Any = None) -> Block:
    """The whole table as one block, of the type that NumPy would choose unless one is given."""
    for block in table:
        if block.is_text:
            raise cannot_export(
                block.title,
                "it holds text, and reaches a step or a model that takes numbers without passing "
                "an encoder. If the text spells numbers, convert it to numbers in X.",
            )
    dtype = dtype or np.result_type(*{block.dtype for block in table}).type
    names = [each.name if each.dtype is dtype else graph.cast(each.name, dtype) for each in table]
    return Block(graph.join(names), dtype, sum(block.width for block in table))


def _input_names(labels: list[Any]) -> list[str]:
    """The columns' names, with underscores after one that is empty, repeats or names an output."""
    names: list[str] = []
    given = list(map(str, labels))
    for label in given:
        name = label
        while name in ("", *_OUTPUT_NAMES) or name in names or (name != label and name in given):
            name += "_"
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
    others = sorted(
        kind.__name__ for kind in kinds if not issubclass(kind, str | Number | np.bool_)
    )
    has_the_word = any(isinstance(cell, str) and cell == "None" for cell in cells)
    block = Block(
        name,
        object,
        title=title,
        # In a column that has the word "None", that is a category.
        missing_texts=tuple(text for text in MISSING_TEXTS if text != "None" or not has_the_word),
        # A pandas column has NaN unless it shows otherwise, and other libraries have None.
        holds_none=not is_pandas(column) or any(cell is None for cell in cells),
        unreadable_type=others[0] if others else None,
    )
    # The cells go in as they are, missing ones too, since that is how users will feed the graph.
    return block, np.asarray(column, dtype=object)


def start_graph(X: Any) -> tuple[Graph, Table, dict[str, Any]]:
    """A graph with the inputs for ``X``, their table, and ``X`` as values of those inputs."""
    if not is_frame(X) and len(X.shape) > 1:
        return _start_with_array(X)
    # Documents are like a frame with one column.
    names = _input_names(column_labels(X) or ["X"])
    columns = columns_of(X) if is_frame(X) else [("X", X)]
    table = []
    feeds = {}
    for name, (label, column) in zip(names, columns, strict=True):
        block, values = _read_column(name, f"the column {label!r}" if is_frame(X) else "X", column)
        table.append(block)
        feeds[name] = values[:, None]
    return Graph(feeds), table, feeds


def _start_with_array(X: Any) -> tuple[Graph, Table, dict[str, Any]]:
    try:
        feeds = {"X": X.astype(np.float32)}
    except (TypeError, ValueError) as error:
        raise cannot_export(
            "X",
            f"an array becomes one input of numbers ({error}). Text needs a data frame.",
        ) from None
    if len(X.shape) != 2 or X.dtype.kind in "Mm":
        raise cannot_export(
            "X", f"it must be a table of numbers; got the shape {X.shape} and the type {X.dtype}."
        )
    graph = Graph(feeds, rounds_rows=X.dtype != np.float32)
    # The steps go on in the type that they compute in for such an array.
    dtype = np.float64 if graph.rounds_rows else np.float32
    return graph, [as_numbers(graph, [Block("X", np.float32, X.shape[1])], dtype)], feeds
