"""pandas objects whose indexes say that their rows do not line up."""

from typing import Any

from sk_pacbayes._certificate.caveats import Caveat
from sk_pacbayes._diagnostics.failed_checks import reports_failure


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
