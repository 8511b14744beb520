"""The checks of what ``fit`` and ``certify`` are given."""

from typing import Any

from sk_pacbayes._diagnostics import copies, groups, indexes, memorised
from sk_pacbayes._utils.checks import Ints
from sk_pacbayes._utils.rows import Rows


def input_caveats(**by_row: Any) -> list[str]:
    """From ``X``, ``y``, ``groups`` and the like, as the user gave them. Any may be None."""
    return indexes.reordered(by_row)


def model_caveats(
    model: Any, rows: Rows, certifying: Ints, *, is_fitted: bool = False, hand_picked: bool = False
) -> list[str]:
    """From the model as the user gave it, and the rows."""
    # Rows chosen by hand may rightly leave a frozen model's own rows on the training side.
    suspect = rows.take(certifying) if hand_picked else rows
    return [
        *groups.inner_groups(model, rows),
        *copies.validation_leaks(rows, certifying),
        *memorised.seen_rows(model, suspect, is_fitted=is_fitted),
    ]
