"""The argument ``prevalence``: each class's share of new rows."""

import math
import reprlib
from collections.abc import Collection, Mapping
from typing import Any

from sk_pacbayes._utils.checks import check_chance, refusal
from sk_pacbayes.metrics._base import plain_label

_ROUNDING = 1e-6  # shares in float32 miss their sum by less


def check_prevalence(prevalence: Any, task: str) -> dict[Any, float] | None:
    """All that can be checked without the rows."""
    if prevalence is None:
        return None
    if task != "classification":
        raise ValueError("prevalence gives the shares of classes, but this is regression.")
    items = list(prevalence.items()) if hasattr(prevalence, "items") else []
    if not items:
        allowed = "a dict of each class's share of new rows, such as {'sick': 0.03}"
        raise refusal("prevalence", prevalence, allowed)
    shares = {}
    for key, share in items:
        label = plain_label("each key of prevalence", key)
        if label in shares:
            raise ValueError(f"prevalence names the class {label!r} twice.")
        shares[label] = check_chance(f"prevalence[{label!r}]", share)
    if (total := math.fsum(shares.values())) > 1 + _ROUNDING:
        raise ValueError(f"The shares in prevalence must sum to 1, but their sum is {total:.7g}.")
    return shares


def all_shares(
    given: Mapping[Any, float], seen: Collection[Any], known: Collection[Any]
) -> dict[Any, float]:
    """The share of every class. ``seen`` are those of the rows, and ``known`` any others."""
    classes = list(dict.fromkeys([*seen, *known]))
    brief = reprlib.Repr()
    brief.maxlist = 20
    for label in given:
        if label not in classes:
            raise ValueError(
                f"prevalence names {label!r}, which is not among the classes {brief.repr(classes)}."
            )
    total = math.fsum(given.values())
    unnamed = [label for label in seen if label not in given]
    shares = dict(given)
    if total < 1 - _ROUNDING:
        unnamed = unnamed or [label for label in classes if label not in given]
        if len(unnamed) != 1:
            there = f"it leaves out {brief.repr(unnamed)}" if unnamed else "it names them all"
            raise ValueError(
                f"The shares in prevalence must sum to 1, but their sum is {total:.7g}. Just one "
                f"class may be left out to take the rest, and {there}."
            )
        shares[unnamed[0]] = 1 - total
        total = 1.0
    elif unnamed:
        raise ValueError(
            f"The shares in prevalence sum to 1 without {brief.repr(unnamed)}, which the rows "
            "have. Give every class a share, or drop the rows of a class that new rows never have."
        )
    return {label: shares[label] / total for label in sorted(classes) if label in shares}
