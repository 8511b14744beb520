"""Letting a bound that is written for single numbers take arrays, so that it can be plotted."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

import numpy as np

Arguments = ParamSpec("Arguments")
_PLAIN_NUMBERS = {float, int, np.float64}


def accepts_arrays(bound: Callable[Arguments, float]) -> Callable[Arguments, Any]:
    """Call the bound once for each element of its broadcast arguments.

    Each element is thus checked and rounded exactly as a single number is.
    """
    signature = inspect.signature(bound)

    @wraps(bound)
    def broadcasting(*args: Any, **kwargs: Any) -> Any:
        # A fit calls some bounds thousands of times, so single numbers take a shortcut.
        if _PLAIN_NUMBERS.issuperset(map(type, (*args, *kwargs.values()))):
            return bound(*args, **kwargs)
        given = signature.bind(*args, **kwargs).arguments
        # As objects, text and booleans stay what they are, for the bound to refuse.
        arrays = {name: np.asarray(value, dtype=object) for name, value in given.items()}
        try:
            cases = np.broadcast(*arrays.values())
        except ValueError:
            shapes = ", ".join(f"{name} {each.shape}" for name, each in arrays.items() if each.ndim)
            raise ValueError(f"The shapes of the arguments do not broadcast: {shapes}.") from None
        by_name: Callable[..., float] = bound
        results = [by_name(**dict(zip(arrays, case, strict=True))) for case in cases]
        return np.reshape(results, cases.shape) if cases.ndim else results[0]

    return broadcasting
