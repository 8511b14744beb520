"""Labels, regression targets, groups and row weights: checked, and turned into arrays."""

from itertools import repeat
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.utils.validation import column_or_1d

from sk_pacbayes._utils.checks import Floats, Ints, check_vector
from sk_pacbayes._utils.rows import as_array, is_missing

Labels = NDArray[Any]


def _missing(name: str, count: int, first: int) -> ValueError:
    return ValueError(
        f"{name} has {count} missing value(s) (NaN, None or NA), the first in row {first}. "
        "Every row needs one: fill them in, or drop those rows."
    )


def plain_values(values: Any, name: str, first_row: int = 0) -> Labels:
    """An array of text, or of numbers or booleans, with nothing missing."""
    array = as_array(values)
    if array.dtype.kind == "T":
        array = array.astype(object)
    if array.dtype.kind == "O":
        kinds = set(map(type, array.flat))
        if all(issubclass(kind, str) for kind in kinds):
            return array
        absent = np.array([is_missing(value) for value in array.flat]).reshape(array.shape)
        if absent.any():
            raise _missing(name, absent.sum(), first_row + np.nonzero(absent)[0][0])
        if any(issubclass(kind, str) for kind in kinds):
            raise ValueError(f"{name} mixes text with other values. Use one type for all of them.")
        array = np.array(array.tolist())
    if array.dtype.kind in "fMm" and (absent := np.isnan(array)).any():
        raise _missing(name, absent.sum(), first_row + np.nonzero(absent)[0][0])
    return array


def check_discrete(labels: Labels, name: str) -> Labels:
    kind = labels.dtype.kind
    if kind == "f" and not np.isfinite(labels).all():
        raise ValueError(f"Input {name} contains infinity, which is no class label.")
    if kind == "f" and (labels % 1).any():
        raise ValueError(
            f"Unknown label type: continuous. {name} must hold class labels, not scores, "
            "probabilities or a regression target."
        )
    if kind == "c":
        raise ValueError(f"Complex data not supported in {name}.")
    if kind not in "biufUO" or (kind == "O" and not isinstance(labels.flat[0], str)):
        raise ValueError(
            f"Unknown label type: {name} must hold text, whole numbers or booleans; "
            f"got {labels.flat[0]!r}."
        )
    return labels


def _check_length(values: NDArray[Any], name: str, n_rows: int | None) -> None:
    if n_rows is not None and len(values) != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: {name} has {len(values)} values, "
            f"for {n_rows} rows."
        )
    if not len(values):
        raise ValueError(f"{name} is empty: there are no rows.")


def one_target(y: Any, n_rows: int | None, name: str) -> NDArray[Any]:
    """``y`` as a flat array with one value for each row, and none missing."""
    if y is None:
        raise ValueError(f"This requires {name} to be passed, but the target {name} is None.")
    array = y if issparse(y) else as_array(y)
    if array.ndim == 2 and (n_columns := array.shape[1]) > 1:
        raise ValueError(
            f"{name} should be a 1d array, but it has {n_columns} columns. For several labels or "
            "targets, certify one model for each, with delta divided by their number "
            f"(delta=0.05 / {n_columns}), so that all the bounds hold together. If the columns "
            "are the classes of one label, one-hot or as probabilities, pass each row's class."
        )
    array = plain_values(array, name)
    if array.ndim != 1:
        array = column_or_1d(array, warn=True)
    _check_length(array, name, n_rows)
    return array


def check_labels(y: Any, n_rows: int | None = None, name: str = "y") -> Labels:
    return check_discrete(one_target(y, n_rows, name), name)


def as_floats(values: Any, name: str, first_row: int = 0) -> NDArray[Any]:
    """An array of any shape. Missing values and text are errors.

    A float32 stays one, since widening it would turn 0.1 into 0.10000000149.
    """
    array = plain_values(values, name, first_row)
    if array.dtype == np.float32:
        return array
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {name}.")
    if array.dtype.kind in "biuf" or not array.size:
        return array.astype(float, copy=False)
    if array.dtype.kind == "O" and isinstance(array.flat[0], Number):  # Decimal, from a database
        return array.astype(float)
    raise ValueError(f"{name} must hold numbers; got {array.flat[0]!r}.")


def as_numbers(values: Any, name: str) -> Floats:
    return as_floats(values, name).astype(float, copy=False)


def check_numbers(y: Any, n_rows: int | None = None, name: str = "y") -> NDArray[Any]:
    """One finite number for each row."""
    numbers = as_floats(one_target(y, n_rows, name), name)
    if (huge := np.abs(numbers, dtype=float) > 1e300).any():  # so that any error is a float
        raise ValueError(
            f"Input {name} contains infinity or a value beyond 1e300, first in row {huge.argmax()}."
        )
    return numbers


def check_groups(groups: Any, n_rows: int) -> Ints | None:
    """Each row's group, numbered from 0 in the order of the groups' names."""
    if groups is None:
        return None
    groups = as_array(groups)
    if groups.shape[1:] not in ((), (1,)) or not groups.ndim:
        raise ValueError(f"groups must have one value for each row; got shape {groups.shape}.")
    names = plain_values(groups, "groups").ravel()
    _check_length(names, "groups", n_rows)
    return np.unique(names, return_inverse=True)[1]


def check_sample_weight(sample_weight: Any, n_rows: int) -> Floats:
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_vector("sample_weight", sample_weight, n_rows, each="row")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row. At least one must be non-zero.")
    return weights


def distinct(labels: Labels) -> Labels:
    """The sorted classes. A set finds those among Python strings far faster than sorting does."""
    if labels.dtype.kind == "O":
        return np.array(sorted(set(labels.flat)), dtype=object)
    return np.unique(labels)


def union(classes: Labels, others: Labels, whose: str) -> Labels:
    """The classes of both, in the type of ``classes`` if the others add none."""
    if (classes.dtype.kind in "UO") != (others.dtype.kind in "UO"):
        raise ValueError(
            f"The labels of {whose}, such as {others[:3].tolist()}, are of another type than the "
            f"true labels, such as {classes[:3].tolist()}. Both must name classes in the same way."
        )
    # np.isin compares Python strings pair by pair.
    if set(classes.tolist()).issuperset(others.tolist()):
        return classes
    return distinct(np.concatenate([classes, others]))


def position_type(n_classes: int) -> np.dtype[Any]:
    return np.min_scalar_type(n_classes)


def positions(labels: Labels, classes: Labels) -> Ints:
    """Where each label stands among the sorted classes. One that is not there is an error."""
    small = position_type(classes.size)
    found: Ints
    if "O" in (labels.dtype.kind, classes.dtype.kind):
        table = {label: position for position, label in enumerate(classes.tolist())}
        flat = map(table.get, labels.ravel().tolist(), repeat(len(table)))
        found = np.fromiter(flat, small, labels.size).reshape(labels.shape)
        known = found < len(table)
    else:
        found = np.minimum(np.searchsorted(classes, labels), classes.size - 1).astype(small)
        known = classes[found] == labels
    if not known.all():
        stray = labels[~known][:1].tolist()[0]
        raise ValueError(f"the label {stray!r} is not among the classes {classes[:20].tolist()}")
    return found
