"""Doubts about the arguments of ``fit``.

Indexes may be in different orders, row weights may be a sampling design, and a validation set such
as ``eval_set=[(X, y)]`` may hold certifying rows.
"""

from typing import Any

import numpy as np
from scipy import stats

from sk_pacbayes._certificate.caveats import Caveat
from sk_pacbayes._certificate.figures import percent
from sk_pacbayes._diagnostics.failed_checks import reports_failure
from sk_pacbayes._utils.checks import Ints
from sk_pacbayes._utils.fingerprints import fingerprints
from sk_pacbayes._utils.labels import distinct, positions
from sk_pacbayes._utils.rows import Rows, params_at
from sk_pacbayes._utils.validation_sets import validation_tables

# The weights make a class clearly rarer if they divide its share by this factor, and a test at this
# level finds its weights smaller than the others.
_CLEARLY = 1.5
_LEVEL = 1e-3


def _is_reordered(first: Any, second: Any) -> bool:
    if len(first) != len(second) or first.nlevels != second.nlevels or first.equals(second):
        return False
    return bool(first.isin(second).all() and second.isin(first).all())


@reports_failure("indexes in different orders")
def index_caveats(**by_row: Any) -> list[str]:
    """A caveat for each argument whose index has the labels of the first, in another order."""
    indexes = {name: value.index for name, value in by_row.items() if hasattr(value, "iloc")}
    first = next(iter(indexes), "")
    caveats: list[str] = []
    for name, index in indexes.items():
        if _is_reordered(indexes[first], index):
            text = (
                f"The index of {name} holds the same labels as that of {first}, in another order. "
                "Rows are matched by position, so they may have been mixed up. Pass "
                f"{name}.loc[{first}.index] to match by label, or {name}.to_numpy() if the "
                "positions are right."
            )
            # Mixed-up labels make a model look worse, and mixed-up groups can make it look better.
            caveats.append(Caveat.of("index-order", text, voids=name in ("groups", "by")))
    return caveats


def sampling_weights(rows: Rows) -> list[str]:
    """A caveat if the weights make a class clearly rarer, and rare.

    Weights that are meant for training favour the rare classes. Even where they overdo it, they
    leave the common class more than the rare ones had.
    """
    given = (value for key, value in rows.params.items() if key.split("__")[-1] == "sample_weight")
    weights = np.asarray(next(given, ()))
    if weights.shape != (len(rows),) or weights.dtype.kind not in "biuf" or weights.sum() <= 0:
        return []
    classes = distinct(rows.y)
    truth = positions(rows.y, classes)
    shares = np.bincount(truth) / len(rows)
    weighted = np.bincount(truth, weights) / weights.sum()
    is_rare = weighted < np.minimum(1 - shares, 1 / (2 * classes.size))
    suspects = np.flatnonzero(is_rare & (_CLEARLY * weighted < shares))
    if not suspects.size:
        return []
    # A few rows may have small weights by chance, so the class with the most to lose is tested.
    k = suspects[np.argmax((shares - weighted)[suspects])]
    own = truth == k
    test = stats.mannwhitneyu(weights[own], weights[~own], alternative="less", method="asymptotic")
    if not test.pvalue < _LEVEL / classes.size:
        return []
    label = classes.tolist()[k]
    text = (
        f"Class {label!r} is {percent(shares[k])} of the rows, but {percent(weighted[k])} by "
        "sample_weight. The bounds are about rows as they were given. If the weights are a "
        "sampling design, and not only for training, give the classes' shares of new rows as "
        "prevalence= to CertifiedClassifier, CertifiedThresholdClassifier or SelectiveClassifier."
    )
    return [Caveat.of("sampling-weights", text)]


def _n_certifying_rows_in(X: Any, certifying: Ints, table: Any) -> int:
    """How many certifying rows the table holds, or 0 if new rows would match as often."""
    ours = fingerprints(X)
    theirs = fingerprints(table)
    prints, counts = np.unique(ours, return_counts=True)
    unique_rows = prints[counts == 1]
    # Rows can be equal by chance. By Good and Turing's estimate, a new row equals one that is
    # unique in X about as often as a row of X has exactly one copy.
    chance = min(1, 2 * (2 * np.count_nonzero(counts == 2) + 1) / ours.size)
    matches = np.isin(unique_rows, theirs).sum()
    every = matches == unique_rows.size > ours.size / 2
    if not every and stats.binom.sf(matches - 1, theirs.size, chance) > 1e-4:
        return 0
    return int(np.isin(np.intersect1d(ours[certifying], unique_rows), theirs).sum())


@reports_failure("certifying rows among the arguments of fit")
def validation_leaks(rows: Rows, certifying: Ints) -> list[str]:
    """A caveat for each argument of ``fit`` with a table that holds certifying rows."""
    if not rows.params:
        return []
    # An argument with a value for each row reaches the model without the certifying positions.
    training = np.delete(np.arange(len(rows)), certifying)
    passed_on = params_at(rows.params, training, len(rows))
    caveats: dict[str, str] = {}
    for name, table in validation_tables(passed_on, like=rows.X):
        if table is None:
            text = (
                f"The rows in the fit parameter {name!r} cannot be read, so they were not checked. "
                "The bound stands if none of them is in X."
            )
            # Nothing broke: there is no check for a table of this type.
            caveats.setdefault(name, Caveat.of("check-failed", text, voids=False))
        elif met := _n_certifying_rows_in(rows.X, certifying, table):
            text = (
                f"The fit parameter {name!r} holds {met:,} of the certifying rows, and may steer "
                "the training, as in early stopping. Give it rows that are not in X."
            )
            caveats[name] = Caveat.of("validation-rows", text)
    return list(caveats.values())
