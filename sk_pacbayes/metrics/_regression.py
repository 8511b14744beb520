"""Metrics of a regressor."""

import math
from dataclasses import dataclass
from decimal import Decimal, ExtendedContext, localcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sk_pacbayes._utils.checks import (
    Floats,
    check_chance,
    check_nonnegative,
    check_positive,
    refusal,
)
from sk_pacbayes.metrics._base import Metric
from sk_pacbayes.metrics._predictions import Mask, Predictions


def _errors(predictions: Predictions) -> Floats:
    return np.asarray(np.abs(np.subtract(predictions.truth, predictions.predicted, dtype=float)))


def _as_written(numbers: NDArray[Any]) -> NDArray[Any]:
    """Each float as the shortest decimal that stands for it in its own precision."""
    values, which = np.unique(numbers, return_inverse=True)
    decimals = [Decimal(np.format_float_scientific(value)) for value in values]
    return np.array(decimals, dtype=object)[which]


@dataclass(frozen=True)
class ErrorQuantile(Metric):
    """A share ``q`` of the predictions is off by at most the bound.

    It needs no cap on the errors. With too few rows, 28 or fewer for the defaults, it is infinite.

    Read more in :doc:`/metrics`.

    Parameters
    ----------
    q : float, default=0.9
        The share, strictly between 0 and 1.

    See Also
    --------
    Within : Fixes the error, and bounds the share.
    """

    q: float = 0.9

    task = "regression"
    in_percent = is_row_mean = False
    method = "quantile"
    range = (0.0, math.inf)

    def __post_init__(self) -> None:
        vars(self).update(q=check_chance("q", self.q))

    @property
    def _share(self) -> str:
        # Moving the point by hand is exact, whatever the program's decimal context is.
        sign, digits, exponent = Decimal(repr(self.q)).as_tuple()
        return f"{Decimal((sign, digits, int(exponent) + 2)):f}%"

    @property
    def title(self) -> str:
        return f"the {self._share} quantile of the absolute error"

    def sentence(self, figure: str, where: str = "") -> str:
        return f"{self._share} of predictions{where} are off by at most {figure}"

    def unit_losses(self, predictions: Predictions) -> Floats:
        return _errors(predictions)

    def observed_loss(self, predictions: Predictions) -> float:
        return float(np.quantile(_errors(predictions), self.q, method="inverted_cdf"))


@dataclass(frozen=True)
class CappedError(Metric):
    cap: float

    task = "regression"
    in_percent = False
    word = ""
    power = 1

    def __post_init__(self) -> None:
        if not 1e-150 < check_positive("cap", self.cap) < 1e150:  # so that its square is a float
            raise refusal("cap", self.cap, "between 1e-150 and 1e150")
        vars(self).update(cap=float(self.cap))

    @property
    def title(self) -> str:
        return f"the mean {self.word} error (each error capped at {self.cap:.15g})"

    @property
    def range(self) -> tuple[float, float]:
        return 0.0, float(np.power(self.cap, self.power))

    def loss(self, predictions: Predictions) -> Floats:
        return np.minimum(np.minimum(_errors(predictions), self.cap) ** self.power, self.range[1])


@dataclass(frozen=True)
class MeanAbsoluteError(CappedError):
    """The mean absolute error is at most the bound, where a larger error counts as ``cap``.

    Read more in :doc:`/metrics`.

    Parameters
    ----------
    cap : float
        What any larger error counts as, in the units of ``y``. Choose it from the meaning of ``y``,
        and not from the errors.

    See Also
    --------
    MeanSquaredError : Weighs large errors more.
    ErrorQuantile : Needs no cap.
    """

    word = "absolute"


@dataclass(frozen=True)
class MeanSquaredError(CappedError):
    """The mean squared error is at most the bound, where a larger error counts as ``cap``.

    Read more in :doc:`/metrics`.

    Parameters
    ----------
    cap : float
        What any larger error counts as, in the units of ``y``, not their square. Choose it from the
        meaning of ``y``, and not from the errors.

    See Also
    --------
    MeanAbsoluteError : Weighs large errors less.
    ErrorQuantile : Needs no cap.
    """

    word = "squared"
    power = 2


@dataclass(frozen=True)
class Within(Metric):
    """The share of predictions that are off by ``tolerance`` or less is at least the bound.

    Numbers count as they are written: 0.4 is within 0.3 of 0.1, though not in floating point.

    Read more in :doc:`/metrics`.

    Parameters
    ----------
    tolerance : float
        The largest error that is good enough, in the units of ``y``. Fix it before any error is
        seen.

    See Also
    --------
    ErrorQuantile : Fixes the share, and bounds the error.
    """

    tolerance: float

    task = "regression"
    at_least = True

    def __post_init__(self) -> None:
        if math.isinf(check_nonnegative("tolerance", self.tolerance)):
            raise refusal("tolerance", self.tolerance, "finite")
        vars(self).update(tolerance=float(self.tolerance))

    @property
    def title(self) -> str:
        return f"the share of predictions within {self.tolerance:.15g}"

    def loss(self, predictions: Predictions) -> Mask:
        truth = predictions.truth
        predicted = predictions.predicted
        errors = _errors(predictions)
        rounding = sum(np.finfo(x.dtype).eps * np.abs(x) for x in (truth, predicted, errors))
        close = (np.abs(errors - self.tolerance) <= 2 * rounding) & (errors > 0)
        misses = errors > self.tolerance
        with localcontext(ExtendedContext, prec=700):  # exact for any two floats
            gaps = np.abs(_as_written(truth[close]) - _as_written(predicted[close]))
            misses[close] = gaps > Decimal(repr(self.tolerance))
        return misses
