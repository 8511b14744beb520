"""Baselines: what a metric shows on the certifying rows for the best constant prediction.

A constant's loss depends on the truth alone. So all that is read here is the distinct true values
and the share that the sampling design gives to each, whatever the number and order of the rows.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sk_pacbayes import metrics
from sk_pacbayes._certificate.claims import Claim
from sk_pacbayes._certificate.designs import Design
from sk_pacbayes._utils.checks import Floats
from sk_pacbayes.metrics import Metric
from sk_pacbayes.metrics._base import AboutMetric
from sk_pacbayes.metrics._predictions import Predictions

# The best constant is sought on at most so many values, and then measured on all. A loss of unknown
# shape gets fewer, since it is tried on a hundred constants.
_MOST_VALUES = 50_000
_MOST_TRIED_VALUES = 2000


def with_baseline(claim: Claim, design: Design, rows: Predictions) -> Claim:
    """The claim with its baseline, if it is on a metric that was asked for and that has one."""
    metric = claim.metric
    if claim.family != "metrics" or not len(rows):
        return claim
    values, shares = design.shares(rows)
    if rows.classes is None:
        baseline = _regression_baseline(metric, values, shares)
    else:
        baseline = _classification_baseline(
            metric, Predictions(values, values, rows.classes), shares
        )
    # Where a constant is perfect no model can be better, and that says nothing about the model.
    if baseline is None or baseline == metric.value(0):
        return claim
    return replace(claim, baseline=float(baseline))


def _classification_baseline(metric: Metric, truth: Predictions, shares: Floats) -> float | None:
    """``truth`` has one row for each class that occurs."""
    kind = type(metric)
    # The constant that a selective classifier is compared with accepts every row.
    if kind in (metrics.ErrorRate, metrics.AcceptedErrorRate):
        return float(1 - shares.max())
    if metric.labels:
        share = float(shares @ truth.is_true(metric.labels[0]))
        known: dict[type, float] = {
            metrics.Precision: share,  # always name the label
            metrics.F1: 2 * share / (1 + share),
            metrics.NegativePredictiveValue: 1 - share,  # never name it
            metrics.Brier: share * (1 - share),  # give its share as its probability
            metrics.AUC: 0.5,
        }
        if kind in known:
            return known[kind] if 0 < share < 1 else None
    if not _is_mean_of_all_rows(metric):
        return None
    constants = list((truth.classes or {}).values())
    if kind is metrics.Cost:  # among the classes that it does not name, the commonest costs least
        named = {truth.position(label) for label in metric.labels} - {-1}
        others = [k for k in truth.truth[np.argsort(-shares)] if k not in named]
        constants = [*named, *(others or [k for k in constants if k not in named])[:1]]
    return _value_of_best_constant(metric, truth, shares, constants)


def _regression_baseline(metric: Metric, values: NDArray[Any], shares: Floats) -> float | None:
    if isinstance(metric, metrics.ErrorQuantile):
        return _best_error_quantile(values, shares, metric.q)
    if isinstance(metric, metrics.Within):
        return _best_share_within(values, shares, metric.tolerance)
    if not _is_mean_of_all_rows(metric):
        return None
    if isinstance(metric, metrics.MeanAbsoluteError):
        constant = _capped_median(*_thinned(values, shares, _MOST_VALUES), metric.cap)
    elif isinstance(metric, metrics.MeanSquaredError):
        constant = _capped_mean(*_thinned(values, shares, _MOST_VALUES), metric.cap)
        # With the values that were left out, the mean within its cap is at least as good.
        is_near = np.abs(np.subtract(values, constant, dtype=float)) <= metric.cap
        if is_near.any():
            constant = float(np.average(values[is_near], weights=shares[is_near]))
    else:  # a loss of unknown shape: try the percentiles and the mean
        percentiles = np.unique(_quantiles(values, shares, np.linspace(0, 1, 101)))
        few, few_shares = _thinned(values, shares, _MOST_TRIED_VALUES)
        loss_of = partial(_mean_loss, metric, Predictions(few, few), few_shares)
        constant = float(min([*percentiles.tolist(), float(shares @ values)], key=loss_of))
    return _value_of_best_constant(metric, Predictions(values, values), shares, [constant])


def _is_mean_of_all_rows(metric: Metric) -> bool:
    """Whether the metric is a mean loss over all rows, for which a constant is a fair baseline.

    Recall and specificity are on some rows only, a comparison's baseline is the old model, and
    a constant has no gap.
    """
    needs_more = metric.scores or isinstance(metric, AboutMetric | metrics.Coverage)
    return metric.is_row_mean and metric.is_on_all_rows and not needs_more


def _mean_loss(metric: Metric, truth: Predictions, shares: Floats, predicted: Any) -> float:
    """The mean loss of always predicting ``predicted``, or infinity if the metric fails on it."""
    rows = replace(truth, predicted=np.full(len(truth), predicted))
    try:
        with np.errstate(all="ignore"):
            return float(shares @ metric.unit_losses(rows))
    except Exception:  # a user's loss need only work for what the model predicts
        return math.inf


def _value_of_best_constant(
    metric: Metric, truth: Predictions, shares: Floats, constants: Iterable[Any]
) -> float | None:
    """The metric for the best of the constants, or None if that does as well as the truth."""
    least = min(_mean_loss(metric, truth, shares, each) for each in constants)
    of_the_truth = _mean_loss(metric, truth, shares, truth.truth)
    if math.isinf(least) or least <= of_the_truth < math.inf:
        return None
    return metric.value(least)


def _prefix_sums(terms: Floats) -> Floats:
    """``sums[j] - sums[i]`` is the sum of ``terms[i:j]``."""
    return np.concatenate([[0.0], np.cumsum(terms)])


def _quantiles(values: NDArray[Any], shares: Floats, levels: Floats) -> NDArray[Any]:
    return values[np.minimum(np.cumsum(shares).searchsorted(levels), values.size - 1)]


def _thinned(values: NDArray[Any], shares: Floats, most: int) -> tuple[NDArray[Any], Floats]:
    """If the values are too many, evenly spaced quantiles with equal shares stand for them."""
    if values.size <= most:
        return values, shares
    return _quantiles(values, shares, (np.arange(most) + 0.5) / most), np.full(most, 1 / most)


def _best_error_quantile(values: NDArray[Any], shares: Floats, q: float) -> float:
    """Half the width of the narrowest range that holds a share ``q`` of the values."""
    below = _prefix_sums(shares)
    ends = below.searchsorted(below[:-1] + q * (1 - 1e-9))  # sums of shares are rounded
    starts = np.flatnonzero(ends <= values.size)
    lasts = np.maximum(starts, ends[starts] - 1)
    return float(np.subtract(values[lasts], values[starts], dtype=float).min() / 2)


def _best_share_within(values: NDArray[Any], shares: Floats, tolerance: float) -> float:
    """The largest share of the values that is within the tolerance of one number."""
    exact = values.astype(float)
    reach = exact + 2 * tolerance
    if tolerance:  # numbers count as they are written, as in Within
        reach += np.finfo(values.dtype).eps * (np.abs(exact) + 2 * tolerance)
    ends = exact.searchsorted(reach, "right")
    if ends[0] == values.size:
        return 1.0
    below = _prefix_sums(shares)
    return float((below[ends] - below[:-1]).max())


def _in_units_of_cap(values: NDArray[Any], cap: float) -> Floats:
    """The values in units of the cap, with wide gaps closed so that outliers cost no digits.

    No constant is within the cap of both sides of such a gap, so no capped loss changes.
    """
    scaled = _prefix_sums(np.minimum(np.diff(values.astype(float)), 3 * cap) / cap)
    return np.asarray(scaled - np.median(scaled))


def _capped_median(values: NDArray[Any], shares: Floats, cap: float) -> float:
    """The constant with the least capped absolute error, which is one of the values."""
    scaled = _in_units_of_cap(values, cap)
    mass = _prefix_sums(shares)
    moment = _prefix_sums(shares * scaled)
    starts = scaled.searchsorted(scaled - 1)
    ends = scaled.searchsorted(scaled + 1)
    to_the_left = scaled * (mass[:-1] - mass[starts]) - (moment[:-1] - moment[starts])
    to_the_right = moment[ends] - moment[:-1] - scaled * (mass[ends] - mass[:-1])
    capped = mass[starts] + (mass[-1] - mass[ends])
    return float(values[np.argmin(to_the_left + to_the_right + capped)])


def _capped_mean(values: NDArray[Any], shares: Floats, cap: float) -> float:
    """The constant with the least capped squared error: the mean of the values within its cap."""
    scaled = _in_units_of_cap(values, cap)
    # As a constant moves up, the values within its cap change where one enters or leaves.
    order = np.argsort(np.concatenate([scaled - 1, scaled + 1]), kind="stable")
    ends = np.cumsum(order < values.size)
    starts = np.cumsum(order >= values.size)
    sums = (_prefix_sums(shares * scaled**power) for power in range(3))
    mass, first, second = (each[ends] - each[starts] for each in sums)
    spread = second - np.divide(first**2, mass, out=np.zeros(mass.size), where=mass > 0)
    best = np.argmin(spread - mass)
    within = slice(starts[best], ends[best])
    return float(np.average(values[within].astype(float), weights=shares[within]))
