"""The words in which ``verify`` says what is wrong. A check yields each fault that it finds."""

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
    return bool(np.all(np.diff(figures) >= -TOLERANCE))
