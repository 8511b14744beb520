"""Certifying rows among the arguments of ``fit``, as in ``eval_set=[(X, y)]``."""

from typing import Any

import numpy as np
from scipy import stats

from sk_pacbayes._certificate.caveats import Caveat
from sk_pacbayes._diagnostics.failed_checks import reports_failure
from sk_pacbayes._utils.checks import Ints
from sk_pacbayes._utils.fingerprints import fingerprints
from sk_pacbayes._utils.rows import Rows, params_at
from sk_pacbayes._utils.validation_sets import validation_tables


def _rows_met(X: Any, certifying: Ints, table: Any) -> int:
    """How many certifying rows the table holds, or 0 if new rows would match as often."""
    ours = fingerprints(X)
    theirs = fingerprints(table)
    prints, counts = np.unique(ours, return_counts=True)
    lone = prints[counts == 1]
    # A new row equals a lone row about as often as a row of X is one of a pair (Good and Turing).
    chance = min(1, 2 * (2 * np.count_nonzero(counts == 2) + 1) / ours.size)
    matches = np.isin(lone, theirs).sum()
    every = matches == lone.size > ours.size / 2
    if not every and stats.binom.sf(matches - 1, theirs.size, chance) > 1e-4:
        return 0
    return int(np.isin(np.intersect1d(ours[certifying], lone), theirs).sum())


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
            caveats.setdefault(name, Caveat.of("check-failed", text))
        elif met := _rows_met(rows.X, certifying, table):
            text = (
                f"The fit parameter {name!r} holds {met:,} of the certifying rows, and may steer "
                "the training, as in early stopping. Give it rows that are not in X."
            )
            caveats[name] = Caveat.of("validation-rows", text)
    return list(caveats.values())
