"""pandas objects whose indexes say that their rows do not line up."""

from itertools import combinations
from typing import Any

from sk_pacbayes._certificate.caveats import Caveat
from sk_pacbayes._diagnostics.failures import reports_failure


def _is_reordered(first: Any, second: Any) -> bool:
    if len(first) != len(second) or first.nlevels != second.nlevels or first.equals(second):
        return False
    return bool(first.isin(second).all() and second.isin(first).all())


@reports_failure("indexes in different orders")
def reordered(by_row: dict[str, Any]) -> list[str]:
    """A caveat if two indexes hold the same labels in different orders."""
    indexes = {name: value.index for name, value in by_row.items() if hasattr(value, "iloc")}
    for first, second in combinations(indexes, 2):
        if _is_reordered(indexes[first], indexes[second]):
            text = (
                f"The index of {second} holds the same labels as that of {first}, in another "
                "order. Rows are matched by position, so they may have been mixed up, and the "
                f"bound with them. Pass {second}.loc[{first}.index] to match by label, or "
                f"{second}.to_numpy() if the positions are right."
            )
            return [Caveat.of("index-order", text)]
    return []
