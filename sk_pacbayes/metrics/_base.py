"""The base class of the metrics, their JSON form, and ``Loss``, which takes any function."""

import json
import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, fields
from datetime import datetime, timedelta
from operator import attrgetter
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sk_pacbayes._utils.checks import Floats, Ints, check_range, refusal
from sk_pacbayes._utils.tagged import Tagged
from sk_pacbayes.metrics._predictions import Mask, Predictions


class Outcomes(NamedTuple):
    """What can happen to a row of one class under a metric, over all possible predictions.

    Bounds with ``prevalence`` use it to leave out terms that must be 0.

    Attributes
    ----------
    wrong : the row can count, with a loss above 0
    right : the row can count, with a loss below 1
    left_out : the row can fail to count
    """

    wrong: bool
    right: bool
    left_out: bool


@dataclass(frozen=True)
class Metric(Tagged):
    """The base of all metrics.

    A new one is a frozen dataclass with a ``title``, a ``loss`` and, if not all rows count,
    ``rows``. Certificates store it by its class name and fields, so neither may change once it
    is released.

    Read more in :doc:`/metrics`.

    See Also
    --------
    Loss : A loss of your own, without a new class.
    """

    # Whether the metric is one minus the loss, so that its bound is a lower one.
    at_least: ClassVar[bool] = False
    in_percent: ClassVar[bool] = True
    # What it is for: "classification", "regression", or None for both.
    task: ClassVar[str | None] = "classification"
    # What it reads in place of the predicted label: "ranks" or "probabilities".
    scores: ClassVar[str | None] = None
    # Whether it is a plain mean over rows, which F1, the AUC and a quantile are not. With groups,
    # such a mean is taken within each group first. The other metrics have their own rules for that.
    is_row_mean: ClassVar[bool] = True
    # Whether the predictions decide which rows count, as they do for precision.
    rows_depend_on_model: ClassVar[bool] = False
    # The name of the method that bounds it: "mean", "auc" or "quantile". Losses that are booleans
    # get the binomial bound instead.
    method: ClassVar[str] = "mean"

    @property
    def title(self) -> str:
        """The subject of a sentence, such as "the error rate"."""
        raise NotImplementedError

    @property
    def definition(self) -> str:
        """What a reader must know beside the title."""
        return ""

    def loss(self, predictions: Predictions) -> NDArray[Any]:
        """Each row's loss, within ``range``. Booleans get the binomial bound."""
        raise NotImplementedError

    def rows(self, predictions: Predictions) -> Mask:
        """The rows that count."""
        return np.ones(len(predictions), bool)

    def outcomes(self, label: Any) -> Outcomes:
        """What can happen to a row of class ``label``. A needless True only loosens the bound."""
        return Outcomes(wrong=True, right=True, left_out=not self.is_on_all_rows)

    @property
    def range(self) -> tuple[float, float]:
        """The least and the largest loss, fixed before any row is seen."""
        return 0.0, 1.0

    @property
    def labels(self) -> tuple[Any, ...]:
        """The classes that it names."""
        return ()

    @property
    def is_on_all_rows(self) -> bool:
        return type(self).rows is Metric.rows

    def unit_losses(self, predictions: Predictions) -> NDArray[Any]:
        """A loss from 0 to 1 for each independent unit that counts: a row, or else a group."""
        is_counted = np.asarray(self.rows(predictions), bool)
        losses = np.asarray(self.loss(predictions))[is_counted]
        if losses.dtype != bool or self.range != (0, 1):
            losses = scaled(losses, *self.range, f"The loss of {self!r}")
        groups = predictions.groups
        return group_means(losses, None if groups is None else groups[is_counted])

    def observed_loss(self, predictions: Predictions) -> float | None:
        """The observed figure, where that is not the mean of ``unit_losses``."""
        return None

    def value(self, loss: float) -> float:
        """Turn a mean loss from 0 to 1 into the metric's own figure, such as a recall."""
        low, high = self.range
        if math.isinf(high):  # a loss without a largest value is not scaled
            return loss
        mean = min(high, low + (high - low) * loss)
        return 1 - mean if self.at_least else mean

    def bound(self, loss_bound: float) -> float:
        """The ``value`` of an upper bound on the loss, rounded to the safe side."""
        low, high = self.range
        if (low, high) in ((0, 1), (0, math.inf)):  # nothing was scaled
            return self.value(loss_bound)
        # Scaling back rounds a few times. Four units in the last place cover that.
        if self.at_least:
            return max(1 - high, self.value(loss_bound) - 4 * math.ulp(max(1 - low, high)))
        return min(high, self.value(loss_bound) + 4 * math.ulp(max(-low, high)))

    def other_end(self, loss_floor: float) -> float:
        """The other end of a two-sided interval: the ``value`` of a lower bound on the loss.

        It is moved by the same rounding margin as ``bound``, in the opposite direction.
        """
        value = self.value(loss_floor)
        best = self.value(0.0)
        rounding_margin = abs(self.bound(0) - best)
        return (
            min(best, value + rounding_margin)
            if self.at_least
            else max(best, value - rounding_margin)
        )

    def sentence(self, figure: str, where: str = "") -> str:
        return f"{self.title}{where} is at {'least' if self.at_least else 'most'} {figure}"


@dataclass(frozen=True)
class AboutMetric(Metric):
    """The base of ``Difference`` and ``Gap``, which compare two values of another ``metric``.

    They need the same predictions as that metric, so they take over its attributes.
    """

    metric: Metric

    definition = property(attrgetter("metric.definition"))
    in_percent = property(attrgetter("metric.in_percent"))
    task = property(attrgetter("metric.task"))
    labels = property(attrgetter("metric.labels"))
    scores = property(attrgetter("metric.scores"))
    is_row_mean = property(attrgetter("metric.is_row_mean"))
    is_on_all_rows = property(attrgetter("metric.is_on_all_rows"))

    def __post_init__(self) -> None:
        if not isinstance(self.metric, Metric) or isinstance(self.metric, AboutMetric):
            raise refusal("metric", self.metric, "one of sk_pacbayes.metrics, such as ErrorRate()")


def group_sums(losses: NDArray[Any], units: Ints) -> Floats:
    """Each group's sum. Floats are added smallest first, so the rows' order changes no digit."""
    order = slice(None) if losses.dtype == bool else np.argsort(losses)
    return np.bincount(units[order], losses[order]).astype(float)


def group_means(losses: NDArray[Any], groups: Ints | None) -> NDArray[Any]:
    if groups is None:
        return losses
    units = np.unique(groups, return_inverse=True)[1]
    return np.minimum(1, group_sums(losses, units) / np.bincount(units))


def scaled(losses: NDArray[Any], low: float, high: float, name: str) -> Floats:
    """Losses moved from their range to that from 0 to 1. One outside it is an error."""
    losses = losses if losses.dtype.kind == "f" else losses.astype(float)
    with np.errstate(over="ignore"):  # a float32 that was clipped at 0.1 is a little above it
        least, most = np.array([low, high]).astype(losses.dtype)
    if not (inside := (least <= losses) & (losses <= most) & np.isfinite(losses)).all():
        stray = float(losses[~inside].flat[0])
        if math.isnan(stray):
            raise ValueError(f"{name} is NaN for {np.isnan(losses).sum():,} value(s).")
        raise ValueError(
            f"{name} is {stray!r}, outside its range from low={low!r} to high={high!r}. The proof "
            "needs a range that holds for every possible row, fixed before these were seen: clip "
            "the loss, or give such a range."
        )
    return np.clip((losses.astype(float, copy=False) - low) / (high - low), 0, 1)


def plain_label(name: str, label: Any) -> Any:
    label = label.item() if isinstance(label, np.generic) else label
    if not (isinstance(label, str | int) or (isinstance(label, float) and math.isfinite(label))):
        raise refusal(name, label, "one class label: text, a whole number or a boolean")
    return label


def name_of(label: Any) -> str:
    """A label as text, in quotes if it would otherwise be invisible or look like another."""
    words = str(label)
    return words if words and words == words.strip() else repr(words)


def subgroup_name(value: Any) -> Any:
    """Text, numbers and booleans name themselves. An interval or a date is named by its text.

    A tuple has a value for each of several columns that were crossed.
    """
    if isinstance(value, tuple):
        return " & ".join(str(subgroup_name(each)) for each in value)
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]").item()
    elif isinstance(value, np.floating):
        # 0.1 as it was typed, and not 0.10000000149
        value = float(np.format_float_scientific(value))
    elif isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, timedelta):
        return timedelta.__str__(value).removesuffix(", 0:00:00")  # pandas' too
    is_plain = isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))
    return value if is_plain else str(value)


def as_plain(value: Any) -> Any:
    """A metric as JSON values. A field that takes no part in ``==`` is not stored."""
    if isinstance(value, tuple):
        return list(map(as_plain, value))
    if not isinstance(value, Metric):
        return value
    stored = {f.name: as_plain(getattr(value, f.name)) for f in fields(value) if f.compare}
    return {"type": type(value).__name__, **stored}


def from_plain(plain: Any) -> Any:
    if isinstance(plain, list):
        return tuple(map(from_plain, plain))
    if not isinstance(plain, dict):
        return plain
    arguments = {name: from_plain(value) for name, value in plain.items()}
    kind = Metric._types[arguments.pop("type")]
    return kind(**arguments, **{f.name: None for f in fields(kind) if not f.compare})


def check_storable(metric: Metric) -> None:
    """A bound gets its units from the metric as it is read back, so that must be the same one."""
    name = type(metric).__name__
    if Metric._types.get(name) is not type(metric):
        raise ValueError(
            f"A certificate stores a metric by the name of its class, and {name!r} stands for "
            "another class. Rename yours or, if it was defined again, make the metric anew."
        )
    try:
        stored = from_plain(json.loads(json.dumps(as_plain(metric), allow_nan=False)))
        unstored = {f.name: None for f in fields(metric) if not f.compare}
        # The sets also check that the metric can be hashed.
        is_same = {stored} == {metric} and vars(stored) == vars(metric) | unstored
    except (KeyError, TypeError, ValueError):
        is_same = False
    if not is_same:
        raise ValueError(
            f"A certificate cannot store {metric!r}. Make {name} a @dataclass(frozen=True) whose "
            "fields are Python's own text, finite numbers, booleans, or tuples of those."
        )
    if metric.method == "mean":
        check_range(*metric.range)


@dataclass(frozen=True)
class Loss(Metric):
    """The mean of a loss of your own is at most the bound.

    Read more in :doc:`/metrics`.

    Parameters
    ----------
    function : callable
        ``function(y_true, y_pred)`` gives a loss for each row, from that row alone. A certificate
        does not store it, and knows the metric by its name and range.
    low, high : float
        The range of the loss on any possible row, fixed beforehand. A loss outside it is an error.
    name : str
        What the statement calls it.

    See Also
    --------
    Cost : A loss for each pair of labels.
    sk_pacbayes.certify_losses : Bounds losses that are computed already.

    Examples
    --------
    >>> Loss(lambda y_true, y_pred: y_pred < y_true, low=0, high=1, name="shortfall")
    Loss(low=0.0, high=1.0, name='shortfall')
    """

    function: Callable[[Any, Any], Any] | None = field(compare=False, repr=False)
    _: KW_ONLY
    low: float
    high: float
    name: str

    task = None
    in_percent = False

    def __post_init__(self) -> None:
        if not (self.function is None or callable(self.function)):
            raise refusal("function", self.function, "a function of y_true and y_pred")
        if not (isinstance(self.name, str) and self.name):
            raise refusal("name", self.name, "some text")
        low, high = check_range(self.low, self.high)
        vars(self).update(low=low, high=high)  # a frozen dataclass refuses plain assignment

    @property
    def title(self) -> str:
        return f"the mean {self.name}"

    @property
    def range(self) -> tuple[float, float]:
        return self.low, self.high

    def loss(self, predictions: Predictions) -> Floats:
        if self.function is None:
            raise ValueError(f"{self!r} has no function: a certificate does not store it.")
        if not len(predictions):
            return np.zeros(0)
        losses = np.asarray(self.function(*predictions.as_given()))
        if losses.shape != (len(predictions),):
            raise ValueError(
                f"The function of {self!r} must give one loss for each of the "
                f"{len(predictions):,} rows, not their mean; got the shape {losses.shape}."
            )
        return losses if losses.dtype.kind == "f" else losses.astype(float)
