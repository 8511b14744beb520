"""Signs that certifying rows reach the training as copies. They only ever add a caveat."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from sk_pacbayes._checks import Ints
from sk_pacbayes._data.fingerprints import cells, fingerprints
from sk_pacbayes._data.labels import Labels
from sk_pacbayes._data.rows import Rows, as_table, take

_FEWEST_ROWS = 4
_SAMPLE = 500


def _chance_of_a_copy(X: Any, distinct_rows: Ints) -> float:
    """The chance that two rows agree by accident, if the columns were independent."""
    sample = take(X, np.sort(distinct_rows[:: -(-distinct_rows.size // _SAMPLE)]))
    if sparse.issparse(sample):
        sample = sample[:, np.unique(sample.indices)[:10_000]].toarray()
    elif len(sample.shape) == 1:  # whole documents
        return 0.0
    shares = (np.unique(c, return_counts=True)[1] / c.size for c in cells(sample).T)
    return float(np.prod([np.sum(share * share) for share in shares]))


def oversampling(rows: Rows, truth: Ints, classes: Labels) -> list[str]:
    """A caveat if a class has twice as many rows as distinct ones, and not by accident.

    A few discrete columns repeat of themselves. Copies within one group do no harm.
    """
    prints = fingerprints(rows.X)
    ordered = np.sort(prints)
    if np.count_nonzero(ordered[1:] == ordered[:-1]) < _FEWEST_ROWS // 2:
        return []
    kept = np.arange(len(rows))
    if rows.groups is not None:
        kept = np.unique(prints + rows.groups.astype(np.uint64), return_index=True)[1]
    sizes = np.bincount(truth[kept], minlength=classes.size)
    firsts = kept[np.unique((prints + truth.astype(np.uint64))[kept], return_index=True)[1]]
    distinct = np.bincount(truth[firsts], minlength=classes.size)
    doubled = (sizes >= _FEWEST_ROWS) & (sizes >= 2 * distinct)
    if doubled.any():
        doubled &= sizes * _chance_of_a_copy(rows.X, firsts) < 0.1
    if not doubled.any():
        return []
    worst = int(np.argmax(doubled * sizes / np.maximum(distinct, 1)))
    others = f", and {doubled.sum() - 1} more class(es) are alike" if doubled.sum() > 1 else ""
    return [
        f"Class {classes.tolist()[worst]!r} has {sizes[worst]:,} rows but only "
        f"{distinct[worst]:,} distinct ones{others}. If it was oversampled or duplicated before "
        "the split, the rows are not independent and the bound is too low. Oversample inside the "
        "estimator, in an imbalanced-learn Pipeline, or give copies the same group."
    ]


def _tables(value: Any, like: Any) -> Iterator[Any]:
    """The tables with the columns of ``like`` in an argument such as ``eval_set=[(X, y)]``."""
    if isinstance(value, list | tuple) and len(value) <= 20:
        for item in value:
            yield from _tables(item, like)
    elif len(getattr(value, "shape", ())) > 1 and value.shape[1:] == like.shape[1:]:
        yield from [as_table(value)] if value.shape[0] else []


def validation_leaks(X: Any, certifying: Ints, params: Mapping[str, Any]) -> list[str]:
    """A caveat for each argument of ``fit`` with a table that is cut from ``X`` or includes it."""
    caveats = []
    for name, value in params.items():
        for table in _tables(value, X):
            ours, theirs = fingerprints(X), fingerprints(table)
            lone, counts = np.unique(ours, return_counts=True)
            lone = lone[counts == 1]  # a row that comes but once is unlikely to recur by accident
            overlap = max(np.isin(theirs, ours).mean(), np.isin(ours, theirs).mean())
            met = np.isin(np.intersect1d(ours[certifying], lone), theirs).sum()
            if overlap > 0.9 and met and lone.size > ours.size / 2:
                caveats.append(
                    f"The fit parameter {name!r} holds {met:,} of the certifying rows. If it "
                    "steers the training, as in early stopping, the bound is not proved. Give it "
                    "rows that are not in X."
                )
                break
    return caveats
