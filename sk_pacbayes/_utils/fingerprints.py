"""A hash of each row. Equal rows get the same one, whatever kind of table holds them.

A row's hash is the sum of its cells' hashes, each times an odd number for its column. A zero hashes
to zero, so a sparse row has the hash of its dense form. Stored models seed their draws with these
values, so they must never change.
"""

import zlib
from collections.abc import Callable
from contextlib import suppress
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sk_pacbayes._utils.rows import (
    as_series,
    chunks,
    columns_of,
    is_frame,
    is_missing,
    is_numeric,
    is_pandas,
    numbers_of,
    take,
)

Prints = NDArray[np.uint64]
Reader = Callable[[NDArray[Any]], NDArray[np.uint32]]
# What float() raises for a cell such as a list, a duration, a huge whole number or a tensor. Such a
# cell is hashed by its text.
NO_FLOAT = (TypeError, ValueError, ArithmeticError, RuntimeError)


def _hash_numbers(values: Any) -> NDArray[np.uint32]:
    """The bits of each value as a float32, which is how trees see it. Zero gives zero."""
    with np.errstate(over="ignore", invalid="ignore"):
        floats = np.asarray(values, dtype=np.float32) + np.float32(0)  # no negative zero
    floats[np.isnan(floats)] = np.nan  # NaN has many bit patterns
    return floats.view(np.uint32)


def _hash_object(value: Any) -> int:
    if isinstance(value, str):
        return zlib.crc32(value.encode(errors="backslashreplace"), 1)
    if isinstance(value, np.ndarray):
        return zlib.crc32(repr(value.tolist()).encode())
    with suppress(*NO_FLOAT):
        if isinstance(value, Real | np.bool_) or is_missing(value):
            return int(_hash_numbers([np.nan if is_missing(value) else float(value)])[0])
    return zlib.crc32(ascii(value).encode())


def as_typed(values: NDArray[Any]) -> NDArray[np.uint32]:
    """A hash of each value, as its type has it: the text "1" differs from the number 1."""
    if values.dtype.kind in "biuf":
        return _hash_numbers(values)
    if values.dtype.kind == "O" and not any(isinstance(value, str) for value in values.flat):
        with suppress(*NO_FLOAT):
            return _hash_numbers(values)
    return np.fromiter(map(_hash_object, values.flat), np.uint32).reshape(values.shape)


def cells(X: Any, read: Reader = as_typed) -> NDArray[np.uint32]:
    """A hash of each cell of a dense table."""
    if is_frame(X):
        columns = []
        for _, column in columns_of(X):
            if is_numeric(column):
                if not is_pandas(column):  # NumPy has no type for the 128-bit integers of polars
                    column = as_series(column).cast(nw.Float64).to_native()
                columns.append(read(numbers_of(column)))
            else:
                columns.append(read(np.asarray(column, dtype=object)))
        # The spare column lets a frame without any be stacked too.
        return np.column_stack([*columns, np.zeros(X.shape[0], np.uint32)])[:, :-1]
    return read(np.asarray(X)).reshape(X.shape[0], -1)


def mixed(numbers: Prints) -> Prints:
    """A number that looks random for each number (the SplitMix64 finaliser)."""
    numbers = numbers * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        numbers = (numbers ^ (numbers >> np.uint64(shift))) * np.uint64(factor)
    return numbers ^ (numbers >> np.uint64(31))


def _multipliers(columns: Any) -> Prints:
    """An odd number for each column position."""
    return mixed(np.asarray(columns, dtype=np.uint64) + np.uint64(1)) | np.uint64(1)


def _hash_rows(X: Any, read: Reader) -> Prints:
    if sparse.issparse(X):
        terms = read(X.data) * _multipliers(X.indices)
        running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(terms, dtype=np.uint64)])
        return np.diff(running[X.indptr])
    table = cells(X, read)
    return np.asarray(np.einsum("ij,j->i", table, _multipliers(np.arange(table.shape[1]))))


def fingerprints(X: Any, read: Reader = as_typed) -> Prints:
    """A 64-bit hash of each row. ``read`` gives the hashes of the cells."""
    return np.concatenate([_hash_rows(take(X, part), read) for part in chunks(X, X.shape[0])])


def count_distinct_rows(X: Any) -> int:
    """Here every digit of a number counts, also those that a float32 would lose."""

    def read(values: NDArray[Any]) -> NDArray[np.uint32]:
        if values.dtype.kind not in "iuf":
            return as_typed(values)
        bits = values.astype(np.float64).view(np.uint64)
        return (mixed(bits) >> np.uint64(32)).astype(np.uint32)

    return np.unique(fingerprints(X, read)).size
