"""Building blocks for the checks of ``verify``.

A check is a generator that yields a sentence for each thing that is wrong, and nothing if all is
well. So checks combine with ``yield from``.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

# Wide enough for another platform's rounding, and no wider than a bound's own allowance.
TOLERANCE = 1e-9

Faults = Iterator[str]


def differs(name: str, stated: Any, implied: Any) -> str:
    return f"it gives {name} as {stated}, but its statistics give {implied}"


def equal(name: str, stated: Any, implied: Any) -> Faults:
    if stated is None or implied is None or not abs(stated - implied) <= TOLERANCE:
        yield differs(name, stated, implied)


def require(holds: Any, cause: str) -> Faults:
    if not holds:
        yield cause


def ordered(*figures: float) -> bool:
    """Whether the figures do not decrease, but for rounding."""
    return bool(np.all(np.diff(figures) >= -TOLERANCE))
