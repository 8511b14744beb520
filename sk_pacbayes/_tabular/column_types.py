"""Whether the training rows of a column are numbers, dates or categories."""

import re
from collections import Counter
from collections.abc import Callable
from math import isnan, nan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sk_pacbayes._tabular.cells import (
    Cells,
    date_of,
    distinct_cells,
    folded,
    is_ambiguous_date,
    is_blank,
    is_categorical,
    number_of,
    typed_dates,
)
from sk_pacbayes._tabular.formatted_numbers import NumberFormat, number_format, unit_of
from sk_pacbayes._utils.checks import Ints
from sk_pacbayes._utils.rows import is_numeric

# Among numbers or dates these mean that the value is missing. Among categories they are categories.
_NO_VALUE = re.compile(r"[-–—?.]+|n\.?/?a\.?|na[nt]|<na>|\\n|null|unknown|missing|#[a-z/0]+[!?]?")
_TIME_AND_NO_DATE = re.compile(r"(00[-.][0-5]\d|[0-2]\d[-.](00|3[2-9]|[45]\d))[-.][0-5]\d")
# Other words are few if they fill this share of the rows, or face this many numbers each. With
# fewer numbers than that, as in 0, 1, 2, 3+, nothing is lost by taking them all as categories.
_FEW_ROWS = 0.02
_MANY_VALUES = 10
_ENOUGH_VALUES = 1000
# A value that fewer rows or groups than this hold may be one person's.
_FEWEST_HOLDERS = 5


class ColumnKind(NamedTuple):
    """Numbers if it has neither categories nor a first date. ``caveat`` is the code of one."""

    categories: list[str] | None = None
    first_date: float | None = None
    number_format: NumberFormat | None = None
    caveat: str | None = None


def column_kind(column: Any, groups: Ints | None = None) -> ColumnKind:
    if is_numeric(column):
        return ColumnKind()
    dates = typed_dates(column)
    if dates is not None and not np.isnan(dates).all():
        return ColumnKind(first_date=float(np.nanmin(dates)), caveat="dates")
    listed, places = distinct_cells(column)
    counts = np.bincount(places, minlength=len(listed)).tolist()
    cells = [(c, n) for c, n in zip(listed, counts, strict=True) if n and not is_blank(c)]
    if not cells:
        return ColumnKind()
    values = [(c, n) for c, n in cells if not _NO_VALUE.fullmatch(str(c).strip().lower())]
    numbers, others = _split(values, number_of)
    # No reader guesses a category type, so it is how a user says that digits are codes.
    are_codes = is_categorical(column) and _repeat(cells)
    digits = [pair for pair in numbers if isinstance(pair[0], str)]
    if are_codes and len(digits) == len(cells):
        return ColumnKind(_shared_categories(listed, places, groups))
    if others and not are_codes and (read := number_format(values, _FEW_ROWS)):
        formatted, unread = _split(values, read)
        if _are_few(unread, formatted):
            return ColumnKind(number_format=read, caveat=_number_caveat(unread))
    # Codes such as 1.1 and 1.10 would become one number.
    if _are_few(others + _second_spellings(numbers), numbers):
        return ColumnKind(caveat=_number_caveat(others))
    dated, undated = _split(others, date_of)
    if _are_few(undated + numbers, dated):
        return ColumnKind(first_date=min(date_of(cell) for cell, _ in dated), caveat="dates")
    categories = _shared_categories(listed, places, groups)
    return ColumnKind(categories, caveat=_category_caveat(cells, values, categories))


def _number_caveat(unread: Cells) -> str | None:
    are_formatted = any(unit_of(cell) is not None for cell, _ in unread)
    return "formatted-numbers" if are_formatted else None


def _split(cells: Cells, read: Callable[[Any], float]) -> tuple[Cells, Cells]:
    """The cells that ``read`` takes, and the others."""
    sides: tuple[Cells, Cells] = [], []
    for pair in cells:
        sides[isnan(read(pair[0]))].append(pair)
    return sides


def _texts(cells: Cells) -> set[str]:
    return {str(cell).strip() for cell, _ in cells}


def _rows(cells: Cells) -> int:
    return sum(count for _, count in cells)


def _repeat(cells: Cells) -> bool:
    return 2 * len(_texts(cells)) <= _rows(cells)


def _are_few(odd: Cells, usual: Cells) -> bool:
    return bool(usual) and (
        _rows(odd) <= _FEW_ROWS * _rows(usual)
        or len(_texts(odd)) * _MANY_VALUES <= len(_texts(usual))
    )


def _second_spellings(numbers: Cells) -> Cells:
    first: dict[float, str] = {}
    second = []
    for cell, count in sorted(numbers, key=lambda pair: (-pair[1], str(pair[0]))):
        if isinstance(cell, str):
            text = cell.strip().lower().removesuffix(".0")
            if first.setdefault(number_of(cell), text) != text:
                second.append((cell, count))
    return second


def _shared_categories(listed: list[Any], places: Ints, groups: Ints | None) -> list[str]:
    """The categories that identify nobody. The model stores these, and no other cell.

    A value of one row or one group is left out. So are all rare values where those seldom repeat,
    since they are then names or free text that a few rows share by chance.
    """
    texts, codes = np.unique(_category_texts(listed), return_inverse=True)
    held = codes[places]
    if groups is not None:  # each group counts once for each of its values
        held = np.unique(groups * texts.size + held) % texts.size
    holders = np.bincount(held, minlength=texts.size)
    holders[texts == ""] = 0
    rare = holders[(holders > 0) & (holders < _FEWEST_HOLDERS)]
    fewest = 2 if rare.sum() >= 2 * rare.size else _FEWEST_HOLDERS
    return list(texts[holders >= fewest])


def _category_texts(listed: list[Any]) -> NDArray[Any]:
    """Each cell as text, or "" if it is blank. A typed number joins a text that has its value."""
    by_number: dict[float, str] = {}
    if not all(isinstance(cell, str) or is_blank(cell) for cell in listed):
        by_number = {number_of(cell): str(cell) for cell in listed if isinstance(cell, str)}
    texts = np.full(len(listed), "", dtype=object)
    for position, cell in enumerate(listed):
        if is_blank(cell):
            continue
        texts[position] = str(cell)
        if not isinstance(cell, str) and not isnan(number := number_of(cell)):
            texts[position] = by_number.setdefault(number, str(cell))
    return texts


def _words(cell: Any) -> tuple[str, ...]:
    """The parts of a text that start with a letter and have no digit, as a code would."""
    parts = str(cell).split()
    return tuple(part for part in parts if part[0].isalpha() and not re.search(r"\d", part))


def _is_sentence(cell: Any) -> bool:
    """Whether it reads as prose, and not as a name, an address or a code."""
    parts = str(cell).split()
    words = _words(cell)
    # Names and addresses are short. They have numbers, and most of their words have capitals.
    if len(words) >= (6 if len(words) == len(parts) else 10):
        return True
    n_small = sum(not word[0].isupper() for word in words)
    return len(words) >= 3 and 2 * n_small > len(parts) and not parts[0][0].isdigit()


def _is_free_text(values: Cells, categories: list[str]) -> bool:
    """Whether a fifth of the rows hold sentences that are too rare to be categories."""
    kept = set(categories)
    ignored = [pair for pair in values if str(pair[0]) not in kept]
    share = _rows(ignored) / max(_rows(values), 1)
    # A list of long names, such as diagnoses, has rare entries too. But the voters use most rows.
    if share < 1 / 2 and sum(map(_is_sentence, categories)) >= _MANY_VALUES:
        return False
    sample = ignored[:: 1 + len(ignored) // _ENOUGH_VALUES]
    sentences = [_words(cell) for cell, _ in sample if _is_sentence(cell)]
    # "your order number is 17" has the same words in every row, so it is an identifier.
    return len(set(sentences)) > 1 and share * len(sentences) / len(sample) > 1 / 5


def _category_caveat(cells: Cells, values: Cells, categories: list[str]) -> str | None:
    """The code of a caveat on a column that is taken as categories, if it looks like more."""
    if _is_free_text(values, categories):
        return "free-text"
    # A column's spelling shows in a part of it, and an identifier has as many cells as rows.
    values = values[:: 1 + len(values) // _ENOUGH_VALUES]
    not_numbers = _split(values, number_of)[1]
    ambiguous = [pair for pair in not_numbers if is_ambiguous_date(pair[0])]
    # 10.11.12 may be a date or a time of day, but beside 13.00.00 and 09.45.10 it is a time.
    times = [pair for pair in not_numbers if _TIME_AND_NO_DATE.fullmatch(str(pair[0]).strip())]
    if 2 * _rows(ambiguous) > _rows(values) and 10 * _rows(times) < _rows(values):
        return "ambiguous-dates"
    units = Counter(map(unit_of, _texts(not_numbers)))
    words = units.pop(None, 0)
    formatted = units.total()
    # A measurement has few units or one main one, where the letters of seats or flats vary.
    if formatted and (len(units) <= 3 or 2 * max(units.values()) > formatted):
        measured = len(_texts(values)) - words
        if measured >= _MANY_VALUES * max(words, 1):
            return "formatted-numbers"
    spellings = {cell for cell, _ in cells if isinstance(cell, str)}
    # Names and free text, which seldom repeat, are not expected to have one spelling.
    if _repeat(cells):
        plain = {folded(text) if len(text) > 2 else text for text in map(str.strip, spellings)}
        if len(plain) < len(spellings):
            return "category-spelling"
    return None


_KEYS: tuple[Callable[[str], Any], ...] = (str, str.strip, folded, number_of)


class CategoryCodes:
    """Finds a cell's category: by its text, else without spaces, without case, or by its value.

    A spelling that fits two categories equally well is not known.
    """

    def __init__(self, categories: list[str]) -> None:
        self._tables: list[dict[Any, float]] = []
        for key in _KEYS:
            table: dict[Any, float] = {}
            for code, found in enumerate(map(key, categories)):
                if found == found:
                    table[found] = nan if found in table else code
            self._tables.append(table)

    def __call__(self, cell: Any) -> float:
        if not isinstance(cell, str):
            if is_blank(cell):
                return nan
            # The reader has dropped a number's spelling, so 1 may have been "1" or "01".
            if (number := number_of(cell)) in self._tables[-1]:
                return self._tables[-1][number]
            cell = str(cell)
        if cell in self._tables[0]:  # nearly always
            return self._tables[0][cell]
        for key, table in zip(_KEYS, self._tables, strict=True):
            if (found := key(cell)) in table:
                return table[found]
        return nan
