"""Steps that read categories or text. Each becomes a table of what the step itself answers."""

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


def _spellings(block: Block, texts: Sequence[str]) -> list[Any]:
    """The cells that may stand for these texts. ONNX cannot strip text or fold its case.

    Spellings are not collected from ``X``, or running both models on ``X`` would test nothing.
    """
    numbers = [number for number in map(number_of, texts) if not isnan(number)]
    if not block.is_text:
        return numbers
    cases = (str, str.lower, str.upper, str.title, str.capitalize)
    plain = [case(text.strip()) for text in texts for case in cases]
    spaced = [form.format(text) for text in plain for form in ("{}", " {}", "{} ")]
    return [*texts, *spaced, *map(str, numbers), *(f"{number:.0f}" for number in numbers)]


def _codes(graph: Graph, block: Block, texts: Sequence[str], read: Callable[[Any], float]) -> str:
    """The number that ``read`` gives for any spelling of the texts, and ``len(texts)`` for NaN."""
    codes = {cell: read(cell) for cell in _spellings(block, texts)}
    known = {cell: int(code) for cell, code in codes.items() if not isnan(code)}
    return graph.find(block.name, known, len(texts), block.dtype)


def _numbers_in_text(graph: Graph, block: Block, read: Callable[[Any], float]) -> str:
    # Cast stops the run at any text that is no number, so such a text is replaced first.
    is_number = graph.add("RegexFullMatch", block.name, pattern=_PLAIN_NUMBER)
    others = graph.take(["0", "1", "nan"], _codes(graph, block, ["false", "true"], read))
    return graph.cast(graph.add("Where", is_number, block.name, others), np.float64)


def frame_encoder(graph: Graph, encoder: Any, table: Table) -> Table:
    """The built-in voters' reading of a frame."""
    encoded = []
    for j, block in enumerate(single_columns(graph, table)):
        read = encoder.readers[j]
        categories = encoder.categories_[j]
        if categories == []:  # identifiers, of which it keeps none
            name = graph.repeat([nan])
        elif categories:
            codes = np.append(np.arange(len(categories)), nan)
            name = graph.take(codes, _codes(graph, block, categories, read))
        elif encoder.first_dates_ and encoder.first_dates_[j] is not None:
            why = "ONNX cannot read dates. Convert them to numbers, or drop them, and fit again."
            raise cannot_export(block.title, why)
        elif block.is_text and read is not number_of:
            why = "ONNX cannot read formatted numbers. Convert them to plain ones in X."
            raise cannot_export(block.title, why)
        elif block.is_text:
            name = _numbers_in_text(graph, block, read)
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


def _positions(block: Block, categories: Sequence[Any]) -> dict[Any, int]:
    """Each category's position, by the cell that stands for it in the graph."""
    positions: dict[Any, int] = {}
    for position, category in enumerate(categories):
        if is_missing(category):
            blanks = MISSING_TEXTS if block.is_text else [nan]
            for cell in blanks:
                positions.setdefault(cell, position)
        elif isinstance(category, str) == block.is_text:
            positions[category if block.is_text else float(category)] = position
    return positions


def _answers(encoder: Any, j: int) -> Any:
    """Its output for each category of a column, and last for a new one if that is no error."""
    cells = encoder.categories_[j].tolist()
    if getattr(encoder, "handle_unknown", None) != "error":
        last = max((cell for cell in cells if not is_missing(cell)), default=0)
        cells.append(last + "?" if isinstance(last, str) else 2 * abs(last) + 1)
    rows = np.array([[each[0] for each in encoder.categories_]] * len(cells), dtype=object)
    rows[:, j] = cells
    with warnings.catch_warnings(action="ignore"):  # of rows that the user never gave
        answers = encoder.transform(rows)
    return answers if sparse.issparse(answers) else np.asarray(answers)


def _one_hot_widths(encoder: OneHotEncoder) -> list[int]:
    widths = []
    for j, categories in enumerate(encoder.categories_):
        width = len(categories)
        rare = getattr(encoder, "infrequent_categories_", None)
        if rare is not None and rare[j] is not None:
            width -= len(rare[j]) - 1
        if encoder.drop_idx_ is not None and encoder.drop_idx_[j] is not None:
            width -= 1
        widths.append(width)
    return widths


def category_encoder(graph: Graph, encoder: Any, table: Table) -> Table:
    """A one-hot, ordinal or target encoder. skl2onnx takes no missing value among categories."""
    encoded = []
    for j, block in enumerate(single_columns(graph, table)):
        categories = encoder.categories_[j].tolist()
        # Where a new category is an error, this default lies past the end, and is one here too.
        found = graph.find(block.name, _positions(block, categories), len(categories), block.dtype)
        answers = _answers(encoder, j)
        dtype = np.float32 if answers.dtype == np.float32 else np.float64
        if isinstance(encoder, OneHotEncoder):
            widths = _one_hot_widths(encoder)
            start = sum(widths[:j])
            # The table holds the place of each category's 1, and not a square of zeros.
            places = np.arange(1, widths[j] + 1, dtype=np.int64)
            own = (answers[:, start : start + widths[j]] @ places).astype(np.int64)
            name = graph.cast(graph.add("Equal", graph.take(own, found), places), dtype)
            width = widths[j]
        else:
            width = answers.shape[1] // len(encoder.categories_)
            own = answers[:, j * width : (j + 1) * width].astype(dtype)
            name = graph.add("Flatten", graph.take(own, found))
        if width:
            encoded.append(Block(name, dtype, width, block.title))
    return encoded
