"""Tables of any kind, addressed by position and never modified.

Frames are read through narwhals. pandas has some paths of its own, since narwhals refuses its
repeated column names, and takes ten times as long over a single row of it.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import dependencies
from numpy.typing import NDArray
from scipy import sparse

from sk_pacbayes._utils.checks import Floats, Ints

# No array of a chunk, such as rows × voters, has more cells than this.
_CHUNK_CELLS = 2**23
_CHUNK_ROWS = 2**14
# Work on more cells than this is split in two at least, so that workers can share it.
_WORTH_SHARING = 2**19

_ANSWERS_BY_TYPE: dict[type, tuple[bool, bool]] = {}


def _is_frame_and_is_pandas(X: Any) -> tuple[bool, bool]:
    """The answers are cached by type, since each prediction asks many times."""
    if type(X) not in _ANSWERS_BY_TYPE:
        _ANSWERS_BY_TYPE[type(X)] = (
            dependencies.is_into_dataframe(X),
            dependencies.is_pandas_like_dataframe(X) or dependencies.is_pandas_like_series(X),
        )
    return _ANSWERS_BY_TYPE[type(X)]


def is_frame(X: Any) -> bool:
    return _is_frame_and_is_pandas(X)[0]


def is_pandas(X: Any) -> bool:
    """Whether it is a frame or a series of pandas, or of a library that imitates it."""
    return _is_frame_and_is_pandas(X)[1]


def as_series(column: Any) -> Any:
    """The narwhals series for a column of any library, or else None."""
    arrow = dependencies.get_pyarrow()
    if arrow and isinstance(column, arrow.Array):
        column = arrow.chunked_array([column])
    if isinstance(column, np.ndarray) or not dependencies.is_into_series(column):
        return None
    return nw.from_native(column, series_only=True)


def column_labels(X: Any) -> list[Any]:
    """A frame's column names, of whatever type."""
    if not is_frame(X):
        return []
    return list(X.columns.tolist() if is_pandas(X) else nw.from_native(X).columns)


def column_names(X: Any) -> list[str]:
    """A frame's column names if all are text, and else none."""
    names = column_labels(X)
    return names if all(type(name) is str for name in names) else []


def as_table(X: Any, name: str = "X") -> Any:
    """Frames and arrays as they are, pyarrow as pandas, sparse as CSR, and the rest as arrays."""
    if sparse.issparse(X):
        return narrowed(X.tocsr())
    if isinstance(X, nw.DataFrame):
        X = X.to_native()
    arrow = dependencies.get_pyarrow()
    if isinstance(X, list | tuple) and X and isinstance(X[0], str | bytes | Mapping):
        X = np.fromiter(X, dtype=object, count=len(X))  # documents, or records
    elif isinstance(X, list | tuple):
        try:
            X = as_array(X)
        except ValueError:  # rows of unequal length, such as lists of tokens
            X = np.fromiter(X, dtype=object, count=len(X))
    elif arrow and isinstance(X, arrow.Table | arrow.RecordBatch):
        # Few estimators can take the rows of a pyarrow table, and an array would lose its names.
        X = X.to_pandas(use_threads=False) if find_spec("pandas") else np.asarray(X)
    elif isinstance(X, np.matrix) or not (isinstance(X, np.ndarray) or hasattr(X, "to_numpy")):
        given = X
        X = np.asarray(given)
        if X.ndim == 0:
            raise ValueError(
                f"{name} must be an array, a data frame, a sparse matrix or a list of rows; "
                f"got {type(given).__name__}."
            )
    if not X.shape or not X.shape[0]:
        raise ValueError(f"{name} has no rows: found 0 sample(s), and at least 1 is required.")
    return X


def narrowed(X: Any) -> Any:
    """A sparse matrix with 32-bit indices if they fit, since trees take no others."""
    if X.indices.dtype == np.int32 or max(X.nnz, *X.shape) >= 2**31:
        return X
    return type(X)((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape)


def as_array(values: Any) -> NDArray[Any]:
    """``np.asarray``, but text becomes Python strings.

    NumPy would give each cell the room of the longest, and turn a number beside text into text.
    """
    if dependencies.is_polars_series(values):
        return np.asarray(values.to_numpy())
    if isinstance(values, list | tuple) and values and not isinstance(values[0], np.ndarray):
        cells = np.array(values, dtype=object)
        if any(issubclass(kind, str | bytes) for kind in set(map(type, cells.flat))):
            return cells
    return np.asarray(values)


def take(X: Any, rows: Ints | slice) -> Any:
    if is_pandas(X):
        return X.iloc[rows]
    if isinstance(X, list | tuple) and not isinstance(rows, slice):
        return [X[row] for row in rows]
    return X[rows]


def as_span(rows: Ints) -> Ints | slice:
    """Increasing positions as a slice where they are consecutive, so that nothing is copied."""
    if rows.size and rows[-1] - rows[0] == rows.size - 1:
        return slice(int(rows[0]), int(rows[-1]) + 1)
    return rows


def chunks(X: Any, n_rows: int, width: int = 1) -> list[slice]:
    """Slices of ``n_rows`` rows of ``X``, for work that makes ``width`` cells from each row.

    They depend on shapes alone, and never on the number of workers.
    """
    columns = 1 if sparse.issparse(X) else int(np.prod(X.shape[1:]))
    most = max(1, min(_CHUNK_ROWS, _CHUNK_CELLS // max(width, columns // 2, 1)))
    count = -(-n_rows // most)
    if count > 1 or n_rows * width > _WORTH_SHARING:
        count += count % 2  # equal halves for an even number of workers
    size = -(-n_rows // max(count, 1)) or 1
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def columns_of(X: Any, positions: Iterable[int] | None = None) -> Iterator[tuple[Any, Any]]:
    """Each column of a frame or an array, or those at some positions, with its name."""
    if positions is None:
        positions = range(X.shape[1])
    labels = column_labels(X) or range(X.shape[1])
    cells = X.iloc if is_pandas(X) else X
    return ((labels[j], cells[:, j]) for j in positions)


def _is_number(dtype: Any) -> bool:
    return bool(dtype.is_numeric() or isinstance(dtype, nw.Boolean))


def is_numeric(column: Any) -> bool:
    """Whether a column has a numeric or boolean type, nullable or not."""
    if isinstance(column, np.ndarray) or is_pandas(column):
        return column.dtype.kind in "biuf"
    return _is_number(as_series(column).dtype)


def numeric_columns(X: Any) -> list[bool]:
    """``is_numeric`` for each column of a table."""
    if not is_frame(X):
        return [X.dtype.kind in "biuf"] * X.shape[1]
    if is_pandas(X):
        return [dtype.kind in "biuf" for dtype in X.dtypes]
    return list(map(_is_number, nw.from_native(X).schema.dtypes()))


def numbers_of(X: Any) -> Floats:
    """A numeric column or table as floats, with NaN where a value is missing."""
    if is_pandas(X):
        return np.asarray(X.to_numpy(dtype=np.float64, na_value=np.nan))
    return np.asarray(X if isinstance(X, np.ndarray) else X.to_numpy(), dtype=np.float64)


def is_missing(value: Any) -> bool:
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas.NA has no truth value
        return True
    except ValueError:  # nor has an array
        return False


def thinned(items: Any, most: int) -> Any:
    """Every n-th of a list or an array, for the least n that leaves no more than ``most``."""
    return items[:: max(1, math.ceil(len(items) / most))]


def spaced_positions(n_rows: int, most: int) -> Ints:
    """Up to ``most`` positions, spread evenly from the first row to the last."""
    return np.unique(np.linspace(0, n_rows - 1, most).astype(int))


def params_by_row(params: Mapping[str, Any], n_rows: int) -> dict[str, Any]:
    """The arguments of ``fit`` that have a value for each row."""
    found = {}
    for name, value in params.items():
        shape = getattr(value, "shape", ())
        if isinstance(value, list | tuple):
            shape = (len(value),)
        # CatBoost's Pool has a shape too, but it is a validation set and has no rows to take.
        if tuple(shape[:1]) == (n_rows,) and not hasattr(type(value), "get_label"):
            found[name] = value
    return found


def params_at(params: Mapping[str, Any], rows: Ints, n_rows: int) -> dict[str, Any]:
    """The arguments of ``fit``, cut to some of ``n_rows`` rows where they have a value for each."""
    cut = {name: take(value, rows) for name, value in params_by_row(params, n_rows).items()}
    return {**params, **cut}


@dataclass(frozen=True)
class Rows:
    """Rows with all that goes with them: labels, groups, and arguments for ``fit``.

    ``y`` is checked and an array. ``given_y`` is the same as the user gave it, if that is known.
    """

    X: Any
    y: NDArray[Any]
    groups: Ints | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    given_y: Any = None

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Ints) -> "Rows":
        return Rows(
            take(self.X, rows),
            self.y[rows],
            None if self.groups is None else self.groups[rows],
            params_at(self.params, rows, len(self)),
            take(self.given_y, rows) if is_pandas(self.given_y) else self.given_y,
        )

    def y_for_fit(self) -> Any:
        """A copy of ``y`` for a model or a step, in the type that the user gave.

        pandas matches a series with a frame by their index, which has gaps after a split. A step
        that made a series of an array would pair each row with another row's label.
        """
        given = self.given_y
        if is_pandas(given):
            column = given if given.ndim == 1 else given.iloc[:, 0]
            if column.dtype == "category" and np.array_equal(column, self.y):
                return column.copy()
            return type(column)(self.y.copy(), index=column.index, name=column.name)
        if dependencies.is_polars_series(given):
            return type(given)(given.name, self.y.tolist())
        return self.y.tolist() if isinstance(given, list | tuple) else self.y.copy()


def row_weights(groups: Ints) -> Floats:
    """One over the size of each row's group, so that every group counts the same."""
    return 1 / np.bincount(groups)[groups]
