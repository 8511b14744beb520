"""The checks of a model as the user gave it, against the rows that certify it."""

from typing import Any

from sk_pacbayes._diagnostics import memorised, validation_rows
from sk_pacbayes._utils.checks import Ints
from sk_pacbayes._utils.rows import Rows


def model_caveats(
    model: Any, rows: Rows, certifying: Ints, *, is_fitted: bool = False, hand_picked: bool = False
) -> list[str]:
    # Rows chosen by hand may rightly leave a frozen model's own rows on the training side.
    suspect = rows.take(certifying) if hand_picked else rows
    return [
        *validation_rows.validation_leaks(rows, certifying),
        *memorised.seen_rows(model, suspect, is_fitted=is_fitted),
    ]
