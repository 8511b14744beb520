"""Steps that read categories or text.

We do not repeat their rules. We ask the fitted step what it makes of each category, and put its
answers into the graph as a look-up table.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from math import isnan, nan
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import OneHotEncoder

from sk_pacbayes._export.column_blocks import (
    MISSING_TEXTS,
    Block,
    Table,
    cannot_export,
    single_columns,
)
from sk_pacbayes._export.graph import Graph
from sk_pacbayes._tabular.categories import Categories
from sk_pacbayes._tabular.cells import number_of
from sk_pacbayes._tabular.column_types import CategoryCodes
from sk_pacbayes._utils.rows import is_missing

_PLAIN_NUMBER = r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*"


def _codes(graph: Graph, block: Block, texts: Sequence[str], read: Callable[[Any], float]) -> str:
    """The code that ``read`` gives a cell that spells one of the texts, and else ``len(texts)``.

    ONNX cannot strip text or fold its case, so the graph lists the usual spellings. They are not
    collected from ``X``, or running both models on ``X`` would test nothing.
    """
    numbers = [number for number in map(number_of, texts) if not isnan(number)]
    cells: list[Any] = numbers
    if block.is_text:
        cases = (str, str.lower, str.upper, str.title, str.capitalize)
        plain = [case(text.strip()) for text in texts for case in cases]
        spaced = [form.format(text) for text in plain for form in ("{}", " {}", "{} ", " {} ")]
        # A missing cell arrives as "None", which is then no spelling of the category "none".
        respelt = [text for text in spaced if text not in block.missing_texts]
        cells = [*texts, *respelt, *map(str, numbers), *(f"{number:.0f}" for number in numbers)]
    known = {cell: int(code) for cell in cells if not isnan(code := read(cell))}
    return graph.find(block.name, known, len(texts), block.dtype)


def frame_encoder(graph: Graph, encoder: Any, table: Table) -> Table:
    """The built-in voters' ``FrameEncoder``: each column as numbers, or as codes of categories."""
    encoded = []
    for j, block in enumerate(single_columns(graph, table)):
        read = encoder.readers[j]
        categories = encoder.categories_[j]
        if categories is not None:  # an empty list for identifiers, which all become missing
            # The encoder knows a cell of any type, such as an interval, by its text. onnxruntime
            # makes the same text of it.
            found = _codes(graph, replace(block, unreadable_type=None), categories, read)
            name = graph.take(np.append(np.arange(len(categories)), nan), found)
        elif encoder.first_dates_ and encoder.first_dates_[j] is not None:
            raise cannot_export(
                block.title,
                "ONNX cannot read dates. Convert them to numbers, or drop them, and fit again.",
            )
        elif block.is_text and read is not number_of:
            raise cannot_export(
                block.title, "ONNX cannot read formatted numbers. Convert them to plain ones in X."
            )
        elif block.is_text:
            # Cast stops the run at any text that is no number, so such a text is replaced first.
            is_number = graph.add("RegexFullMatch", block.name, pattern=_PLAIN_NUMBER)
            others = graph.take(["0", "1", "nan"], _codes(graph, block, ["false", "true"], read))
            name = graph.cast(graph.add("Where", is_number, block.name, others), np.float64)
        else:
            name = graph.cast(block.name, np.float64)
        encoded.append(Block(name, np.float64, title=block.title))
    return encoded


def category_lists(graph: Graph, categories: Categories | None, table: Table) -> Table:
    """As ``with_categories``: a value that the training rows lacked may become missing."""
    if not categories:
        return table
    table = single_columns(graph, table)
    for j, (values, as_missing) in categories.items():
        block = table[j]
        texts = list(map(str, values))
        codes = _codes(graph, block, texts, CategoryCodes(texts))
        listed = [*texts, ""] if block.is_text else [*map(number_of, values), nan]
        name = graph.take(np.array(listed, block.dtype), codes)
        if not as_missing:
            is_listed = graph.add("Less", codes, np.int64(len(texts)))
            name = graph.add("Where", is_listed, name, block.name)
        table[j] = replace(block, name=name)
    return table


def category_positions(block: Block, categories: Sequence[Any]) -> dict[Any, int]:
    """Each category's position, by the cell that stands for it in the graph."""
    missing: dict[Any, int] = {}
    present = {}
    for position, category in enumerate(categories):
        if is_missing(category):
            # An encoder may know None and NaN as two categories. Then each keeps its own text.
            missing = dict.fromkeys(MISSING_TEXTS if block.is_text else [nan], position) | missing
            missing[str(category) if block.is_text else nan] = position
        elif isinstance(category, str) == block.is_text:
            present[category if block.is_text else float(category)] = position
    return missing | present


def _answers(encoder: Any, j: int) -> Any:
    """Its output for each category of column ``j``, and last for a new one if it takes any."""
    cells = encoder.categories_[j].tolist()
    if getattr(encoder, "handle_unknown", None) != "error":
        last = max((cell for cell in cells if not is_missing(cell)), default=0)
        cells.append(last + "?" if isinstance(last, str) else 2 * abs(last) + 1)
    rows = np.array([[each[0] for each in encoder.categories_]] * len(cells), dtype=object)
    rows[:, j] = cells
    with warnings.catch_warnings(action="ignore"):  # of rows that the user never gave
        answers = encoder.transform(rows)
    return answers if sparse.issparse(answers) else np.asarray(answers)


def _one_hot_width(encoder: OneHotEncoder, j: int) -> int:
    """How many columns it makes of column ``j``. Rare categories share one."""
    rare = getattr(encoder, "infrequent_categories_", None)
    n_merged = 0 if rare is None or rare[j] is None else len(rare[j]) - 1
    drops_one = encoder.drop_idx_ is not None and encoder.drop_idx_[j] is not None
    return len(encoder.categories_[j]) - n_merged - drops_one


def category_encoder(graph: Graph, encoder: Any, table: Table) -> Table:
    """A one-hot, ordinal or target encoder. skl2onnx takes no missing value among categories."""
    encoded = []
    start = 0  # where this column's part of the encoder's output begins
    for j, block in enumerate(single_columns(graph, table)):
        categories = encoder.categories_[j].tolist()
        # Where a new category is an error, its position lies past the answers, and stops the run.
        found = graph.find(
            block.name, category_positions(block, categories), len(categories), block.dtype
        )
        answers = _answers(encoder, j)
        dtype = np.float32 if answers.dtype == np.float32 else np.float64
        if isinstance(encoder, OneHotEncoder):
            width = _one_hot_width(encoder, j)
            # To keep the file small, store the place of each category's 1, or 0 if it has none.
            places = np.arange(1, width + 1, dtype=np.int64)
            own = (answers[:, start : start + width] @ places).astype(np.int64)
            name = graph.cast(graph.add("Equal", graph.take(own, found), places), dtype)
        else:
            width = answers.shape[1] // len(encoder.categories_)
            own = answers[:, start : start + width].astype(dtype)
            name = graph.add("Flatten", graph.take(own, found))
        if width:
            encoded.append(Block(name, dtype, width, block.title))
        start += width
    return encoded
