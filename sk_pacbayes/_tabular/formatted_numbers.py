"""Numbers that are written with separators or a unit, such as "$1,234.50" and "12,5 kg"."""

import re
from collections import Counter
from dataclasses import dataclass
from math import isnan, nan
from typing import Any, NamedTuple

from sk_pacbayes._tabular.cells import Cells, folded, number_of

_CURRENCY = r"[a-z]{0,2}[$¢£¥₠-₿]|usd|eur|gbp|chf"
_WORD = r"(?:(?:sq|cu|fl)\.? )?[^\W\d_]{1,10}"
_PARTS = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+−])? ?(?P<before>{_CURRENCY}|%)? ?(?P<late_sign>[-−(])?"
    r"(?P<digits>[.,]?\d(?:[\d.,'’ ]*\d)?)(?P<close>\))? ?"
    rf"(?P<after>(?:{_CURRENCY}|[%‰]|°?{_WORD}|°)?(?:/{_WORD})?[23]?)\.?(?P<late_close>\))?"
)
# For each decimal mark, the digits that it allows: grouped by one separator, as in 1,234,567.5 or
# the Indian 12,34,567.5, or not grouped at all.
_DIGITS = {
    mark: re.compile(
        rf"(?P<whole>[1-9]\d{{0,2}}(?P<gap>[{other}'’ ])(?:\d\d\d?(?P=gap))*\d{{3}}|\d*)"
        rf"(?:[{mark}](?P<fraction>\d+))?"
    )
    for mark, other in (".,", ",.")
}
# A whole number before any other word, as in "1995PASS" or "12B", is as likely to be a code.
_COMMON_UNITS = re.compile(
    r"[kmc]?[gmlsvw]|k|bn|lbs?|oz|t|mi|ft|in|mph|kwh|[kmgt]b|sec|min|h|hrs?|hour|day|week|month|year"
)


class _ParsedNumber(NamedTuple):
    sign: int
    digits: str
    unit: str

    def value(self, decimal_mark: str) -> float:
        found = _DIGITS[decimal_mark].fullmatch(self.digits)
        if found is None:
            return nan
        whole = found["whole"].replace(found["gap"] or " ", "")
        return self.sign * float(f"{whole}.{found['fraction'] or 0}")


def _parse_number(cell: Any) -> _ParsedNumber | None:
    """A text's sign, digits and unit, or None if it is no number under either decimal mark."""
    found = isinstance(cell, str) and _PARTS.fullmatch(folded(cell))
    if not found or not any(pattern.fullmatch(found["digits"]) for pattern in _DIGITS.values()):
        return None
    if found["after"] in ("e2", "e3"):  # an exponent
        return None
    # Accountants put a loss in brackets.
    opens = bool(found["open"]) or found["late_sign"] == "("
    if opens != bool(found["close"] or found["late_close"]):
        return None
    is_negative = opens or found["late_sign"] or found["sign"] in ("-", "−")
    unit = (found["before"] or "") + found["after"]
    if len(unit) > 3:  # "1 year" and "2 years", but not "m" and "ms"
        unit = unit.removesuffix("s")
    return _ParsedNumber(-1 if is_negative else 1, found["digits"], unit)


def unit_of(cell: Any) -> str | None:
    """For a number such as "1,5" or "$1,200" or "3 kg", its unit or "". For other cells None."""
    parsed = _parse_number(cell)
    if parsed is None:
        return None
    has_word = parsed.unit.isalnum() and not re.fullmatch(_CURRENCY, parsed.unit)
    if has_word and parsed.digits.isdigit() and not _COMMON_UNITS.fullmatch(parsed.unit):
        return None
    return parsed.unit


@dataclass(frozen=True)
class NumberFormat:
    """Reads a cell that has this decimal mark, and this unit or none. "45%" is 45."""

    decimal_mark: str
    unit: str

    def __call__(self, cell: Any) -> float:
        parsed = _parse_number(cell)
        if parsed is None:  # a typed number, one with an exponent, or a word
            return number_of(cell)
        return parsed.value(self.decimal_mark) if parsed.unit in (self.unit, "") else nan


def number_format(cells: Cells, tolerated: float) -> NumberFormat | None:
    """The one format that reads the numbers of a column, but for the ``tolerated`` share of rows.

    None if they need no format, have several, or can be read in two ways, as "1,234" can.
    """
    numbers = [(parsed, count) for cell, count in cells if (parsed := _parse_number(cell))]
    rows_by_unit: Counter[str] = Counter()
    for parsed, count in numbers:
        rows_by_unit[parsed.unit] += count
    bare_rows = rows_by_unit.pop("", 0)
    unit, unit_rows = rows_by_unit.most_common(1)[0] if rows_by_unit else ("", 0)
    # Beside "5k" or "5%" a bare number may be on another scale, but beside "$5" it is not.
    is_money = bool(re.fullmatch(_CURRENCY, unit))
    if not is_money and unit_rows <= tolerated * bare_rows:
        unit = ""

    # Take the decimal mark that leaves the fewest rows unread.
    values = {mark: [parsed.value(mark) for parsed, _ in numbers] for mark in _DIGITS}
    misfits = dict.fromkeys(_DIGITS, 0)
    for mark in _DIGITS:
        for (parsed, count), value in zip(numbers, values[mark], strict=True):
            may_be_bare = is_money or value == 0
            fits = parsed.unit == unit or (not parsed.unit and may_be_bare)
            if isnan(value) or not fits:
                misfits[mark] += count

    mark = min(misfits, key=misfits.__getitem__)
    if not numbers or misfits[mark] > tolerated * sum(count for _, count in numbers):
        return None
    if misfits["."] == misfits[","]:
        differ = any(abs(a - b) > 0 for a, b in zip(*values.values(), strict=True))
        if differ and unit not in ("$", "£"):  # those are written with a decimal point
            return None
    read = NumberFormat(mark, unit)
    is_needed = any(isnan(number_of(cell)) and not isnan(read(cell)) for cell, _ in cells)
    return read if is_needed else None
