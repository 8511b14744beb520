"""Steps that write to their input.

Such a step has changed the pipeline's own rows in the first pass, by figures from all of them. So
no second pass can start from clean rows.
"""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any

import numpy as np

from sk_pacbayes._diagnostics.leaky_steps import has_fitted_state, learns
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.fingerprints import fingerprints
from sk_pacbayes._utils.private_copies import private_copy
from sk_pacbayes._utils.rows import as_table, is_pandas


def transform_without_copy(steps: Sequence[Any], X: Any) -> Any:
    """The rows after the steps, with no copy made, so that a step that writes shows."""
    for step in steps:
        X = step.transform(X)
    return X


def wrote_to_rows(steps: Sequence[Any], rows: Any) -> bool:
    """Whether fitted steps have changed their input. ``rows`` is a part of it, as it is now."""
    probe = private_copy(rows)
    passed = probe
    for step in steps:
        with warnings.catch_warnings(action="ignore"):  # the first pass has given them already
            passed = step.transform(passed)
        # A step that drops columns in place finds nothing to drop now. It shows only in that it
        # has learned something, and yet hands back the very table that it got.
        if passed is probe and has_fitted_state(step):
            return True
    if not np.array_equal(fingerprints(as_table(probe)), fingerprints(as_table(rows))):
        return True

    # An imputer has filled the gaps already, so only a new gap shows whether it writes. Only the
    # first step that learns can reach the pipeline's own rows.
    stateless = list(takewhile(lambda step: not learns(step), steps))
    learning = steps[len(stateless) :]
    for part in model_types.unfitted_parts(learning[:1]):
        if hasattr(part, "missing_values") and getattr(part, "copy", True) is False:
            return True
    if is_pandas(rows):
        probe = rows.reset_index(drop=True).reindex(range(len(rows) + 1))
    elif isinstance(rows, np.ndarray) and rows.dtype.kind == "f":
        probe = np.concatenate([rows, np.full_like(rows[:1], np.nan)])
    else:
        return False
    before = None
    # A step may refuse the blank row. What counts is whether one has filled it by then.
    with warnings.catch_warnings(action="ignore"), suppress(Exception):
        passed = transform_without_copy(stateless, probe)
        before = fingerprints(as_table(probe))
        transform_without_copy(learning, passed)
    return before is not None and not np.array_equal(fingerprints(as_table(probe)), before)
