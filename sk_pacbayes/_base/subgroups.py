"""The argument ``by``: each row's subgroup."""

from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from sk_pacbayes._utils.checks import Ints
from sk_pacbayes._utils.labels import plain_values
from sk_pacbayes._utils.rows import as_array, as_series, is_frame
from sk_pacbayes.metrics._base import subgroup_name

MOST_SUBGROUPS = 1000


@dataclass(frozen=True)
class Subgroups:
    """The names in order, the position of each row's among them, and the columns' own names."""

    names: list[Any]
    of_row: Ints
    column: str | None = None

    def take(self, rows: Ints) -> "Subgroups":
        return Subgroups(self.names, self.of_row[rows], self.column)


def _check_count(count: int) -> None:
    if count > MOST_SUBGROUPS:
        raise ValueError(
            f"by has {count:,} subgroups, and the limit is {MOST_SUBGROUPS:,}. Put a number "
            "such as age into bands. An identifier such as the patient belongs in groups=."
        )


def _distinct(by: Any) -> tuple[list[Any], Ints]:
    """The values that occur, in order, and the position of each row's among them."""
    is_ordered = getattr(getattr(by, "dtype", None), "ordered", False)  # as from pandas.cut
    if is_ordered and (column := getattr(by, "array", by)).codes.min() >= 0:
        used, of_row = np.unique(column.codes, return_inverse=True)
        _check_count(used.size)
        return list(column.categories[used]), of_row
    series = as_series(by)
    has_zone = series is not None and series.dtype == nw.Datetime and series.dtype.time_zone
    values = plain_values(series.to_numpy() if has_zone else by, "by")
    if values.size != len(values):
        raise ValueError("by has several values in a cell. To cross them, give each a column.")
    if values.dtype.kind not in "OU":
        found, first, of_row = np.unique(values.ravel(), return_index=True, return_inverse=True)
        _check_count(found.size)
        if has_zone:  # NumPy has the times in UTC
            return series[first].to_list(), of_row
        return list(found), of_row
    cells = values.ravel().tolist()  # a set finds text far faster than sorting does
    _check_count(len(different := set(cells)))
    try:
        ordered = sorted(different)
    except TypeError:
        if len(kinds := sorted({type(value).__name__ for value in different})) > 1:
            raise ValueError(f"by mixes {' and '.join(kinds)}. Use one type for all.") from None
        ordered = sorted(different, key=str)  # the members of an Enum have no order
    table = {value: position for position, value in enumerate(ordered)}
    return ordered, np.fromiter(map(table.__getitem__, cells), np.intp, len(cells))


def check_subgroups(by: Any, n_rows: int, groups: Ints | None) -> Subgroups | None:
    if by is None:
        return None
    table = by if hasattr(by, "shape") else as_array(by)
    if table.shape[:1] != (n_rows,) or len(table.shape) > 2 or 0 in table.shape:
        raise ValueError(
            f"by must have one value for each of the {n_rows:,} rows, such as X['site'], or one "
            f"in each of several columns, such as X[['site', 'sex']]; got the shape {table.shape}."
        )
    if is_frame(by):
        columns = [(each.name, each.to_native()) for each in nw.from_native(by).iter_columns()]
    elif len(table.shape) == 2:
        columns = [(None, each) for each in np.asarray(table).T]
    else:
        columns = [(getattr(by, "name", None), by)]

    # Each further column splits the subgroups so far. Only combinations that occur are kept.
    values, of_row = _distinct(columns[0][1])
    for _, column in columns[1:]:
        own, of_own = _distinct(column)
        used, of_row = np.unique(of_row.astype(int) * len(own) + of_own, return_inverse=True)
        _check_count(used.size)
        values = [(values[code // len(own)], own[code % len(own)]) for code in used]
    names = list(map(subgroup_name, values))
    if len(set(names)) < len(names):
        raise ValueError(
            f"by has different values that are all written as {max(names, key=names.count)!r}. "
            "Give each subgroup a name of its own."
        )
    if groups is not None:
        of_group = np.empty(groups.max() + 1, np.intp)
        of_group[groups] = of_row
        if (strays := of_group[groups] != of_row).any():
            row = strays.argmax()
            raise ValueError(
                f"by must be the same for all rows of a group, but the group of row {row} has "
                f"{names[of_row[row]]!r} and {names[of_group[groups[row]]]!r}. Give each group one "
                "subgroup, such as that of its first row."
            )
    title = " & ".join(name for name, _ in columns if isinstance(name, str) and name)
    return Subgroups(names, of_row, str(title) or None)
