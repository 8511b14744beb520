"""Groups that the library can see but that do not decide the split."""

from collections.abc import Mapping
from typing import Any

from sk_pacbayes._certificate.caveats import Caveat
from sk_pacbayes._diagnostics.failures import reports_failure
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.rows import Rows, as_array
from sk_pacbayes._utils.splitters import wants_groups

_NAMES = ("groups", "group_id")  # scikit-learn's, and CatBoost's


def _repeats(groups: Any) -> bool:
    """Whether any group has two rows. Groups of one row each are as good as none."""
    values = as_array(groups).ravel().tolist()
    return len(set(values)) < len(values)


def among(arguments: Mapping[str, Any]) -> list[str]:
    """The names of the arguments of a ``fit`` that put several rows in one group."""
    named = (name for name in arguments if name.split("__")[-1] in _NAMES)
    return [name for name in named if _repeats(arguments[name])]


@reports_failure("unused groups")
def inner_groups(model: Any, rows: Rows) -> list[str]:
    """A caveat if a part of the model was given groups, and ``fit`` itself none."""
    if rows.groups is not None or not rows.params:
        return []
    by_row = {name: rows.params[name] for name in rows.by_row()}
    found = [f"The argument {name!r}" for name in among(by_row)]
    if not any(name.endswith(_NAMES) for name in by_row):  # a router takes them by any name
        parts = model_types.unfitted_parts(model)
        found = [type(p).__name__ for p in parts if wants_groups(getattr(p, "cv", None))]
    if not found:
        return []
    text = (
        f"{found[0]} puts the rows in groups, but fit itself got no groups, so it certified on "
        "rows of groups that it trained on. The bound may be far too low. Pass groups=... to fit, "
        "which hands them on to inner splitters."
    )
    return [Caveat.of("inner-groups", text)]
