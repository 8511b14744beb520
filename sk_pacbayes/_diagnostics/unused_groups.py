"""Groups that went to a model around or inside the estimator, and not to its own ``fit``.

The user then has several rows for each patient, say, but our split would not know. It would put one
patient on both sides, and the bound would be too low.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sk_pacbayes._certificate.caveats import Caveat
from sk_pacbayes._diagnostics.failed_checks import reports_failure
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.checks import Ints
from sk_pacbayes._utils.labels import check_groups
from sk_pacbayes._utils.rows import Rows, as_array, params_by_row
from sk_pacbayes._utils.splitters import wants_groups

_NAMES = ("groups", "group_id")  # scikit-learn's, and CatBoost's


class OuterGroups(NamedTuple):
    """The groups of an outer model. ``groups`` is None unless they are for the same rows."""

    holder: str
    groups: Any = None


def groups_among(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of a ``fit`` that hold groups. Groups of one row each are as good as none."""
    named = {name: value for name, value in arguments.items() if name.split("__")[-1] in _NAMES}
    cells = {name: as_array(value).ravel().tolist() for name, value in named.items()}
    return {name: named[name] for name in named if len(set(cells[name])) < len(cells[name])}


def groups_from_elsewhere(outer: Sequence[OuterGroups], rows: Rows) -> Ints | None:
    """The groups that outer models and inner steps were given for these rows, if they agree."""
    found = [each.groups for each in outer] + list(groups_among(rows.params).values())
    fitting = [groups for groups in found if as_array(groups).shape[:1] == (len(rows),)]
    codes = [check_groups(groups, len(rows)) for groups in fitting]
    if codes and all(np.array_equal(np.asarray(each), np.asarray(codes[0])) for each in codes):
        return codes[0]
    return None


def unused_groups(outer: Sequence[OuterGroups], rows: Rows) -> list[str]:
    if rows.groups is not None or not outer:
        return []
    text = (
        f"{outer[0].holder} was given groups, but its groups did not reach the certified "
        "estimator, which certified on rows of groups that it trained on. Call "
        "sklearn.set_config(enable_metadata_routing=True) before fit, or put it all inside: "
        "CertifiedClassifier(pipe_or_search).fit(X, y, groups=groups).bound_"
    )
    return [Caveat.of("outer-groups", text)]


@reports_failure("unused groups")
def inner_groups(model: Any, rows: Rows) -> list[str]:
    """A caveat if a part of the model was given groups that do not decide the split."""
    if rows.groups is not None or not rows.params:
        return []
    by_row = params_by_row(rows.params, len(rows))
    found = [f"The argument {name!r}" for name in groups_among(by_row)]
    if not any(name.endswith(_NAMES) for name in by_row):  # a router takes them by any name
        parts = model_types.unfitted_parts(model)
        found = [type(p).__name__ for p in parts if wants_groups(getattr(p, "cv", None))]
    if not found:
        return []
    text = (
        f"{found[0]} puts the rows in groups, but fit itself got no groups, so it certified on "
        "rows of groups that it trained on. Pass groups=... to fit, which hands them on to inner "
        "splitters."
    )
    return [Caveat.of("inner-groups", text)]
