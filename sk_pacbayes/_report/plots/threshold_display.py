"""The plot of what a threshold gains and costs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sk_pacbayes._base.certificate_of import certificate_of, layers
from sk_pacbayes._certificate.certificate import Certificate
from sk_pacbayes._certificate.claims import Decision
from sk_pacbayes._certificate.figures import bound_of, safely
from sk_pacbayes._certificate.threshold_grid import CANDIDATES
from sk_pacbayes._holdout.threshold_wrapper import ThresholdWrapper
from sk_pacbayes._holdout.thresholds import counterpart_of
from sk_pacbayes._report.plots import canvas
from sk_pacbayes._utils.checks import Floats
from sk_pacbayes.metrics import AcceptedErrorRate, Metric

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A threshold within this share of the axis from 0 or 1 is hard to see, unless the axis is logit.
_EDGE = 0.05


def _metric_name(metric: Metric) -> str:
    """The metric's name without its label, which may be long."""
    if isinstance(metric, AcceptedErrorRate):
        return "error rate"
    return type(metric).__name__.lower()


def _format_score(value: float, position: Any = None) -> str:
    """A score as text. Near 1 it is written as a difference, which keeps the digits that matter."""
    if 1 - value < 0.0099:
        return f"1 − {1 - value:.3g}"
    return f"{value:.3g}"


def _range_of_change(thresholds: Floats, shares: Floats, tail: float) -> tuple[float, float]:
    """The first and last threshold at which some curve is more than ``tail`` from both 0 and 1."""
    before, after = shares[:, :-1], shares[:, 1:]
    is_inside = (np.maximum(before, after) > tail) & (np.minimum(before, after) < 1 - tail)
    steps = np.flatnonzero(is_inside.any(axis=0))
    if not steps.size:
        return 0.0, 1.0
    return float(thresholds[steps[0]]), float(thresholds[steps[-1] + 1])


def _threshold_axis(ax: Axes, decision: Decision, thresholds: Floats, shares: Floats) -> None:
    """Fit the x axis to the range where the scores lie.

    ``shares`` are the curves that run all the way between 0 and 1, and so show that range.
    """
    labels = decision.metric.labels
    name = canvas.short_name(labels[0]) if labels else "the predicted class"
    ax.set_xlabel(f"Threshold on the score of {name}", parse_math=False, usetex=False)
    left, right = _range_of_change(thresholds, shares, 0.005)
    first, last = _range_of_change(thresholds, shares, 0.1)
    is_squeezed = last - first < (right - left) / 3
    if decision.met and decision.threshold > 0:
        cut = decision.threshold
        left = min(left, cut)
        right = max(right, cut)
        is_squeezed |= min(cut, 1 - cut) < _EDGE * (right - left)
    if is_squeezed:
        ax.set_xscale("logit")
        ax.locator_params("x", nbins=6)
        ax.xaxis.set_major_formatter(_format_score)
        ax.xaxis.set_minor_formatter("")
        ax.set_xlim(*np.clip([left, right], CANDIDATES[1], CANDIDATES[-1]))
    else:
        margin = 0.03 * (right - left)
        ax.set_xlim(max(0, left - margin), min(1, right + margin))


@dataclass(eq=False, repr=False, kw_only=True)
class ThresholdDisplay(canvas.Display):
    """The trade-off along the threshold, with the target and the certified point marked.

    The curves are what the certifying rows showed at each candidate. They are not certified, and a
    threshold that is read off them has no proof. The axis covers the range where the scores lie,
    on a logit scale if they crowd at an end, as those of a rare class do.

    Read more in :doc:`/decisions`.

    Parameters
    ----------
    thresholds : ndarray of shape (n_points,)
        The candidates, in increasing order.
    observed, counterpart : ndarray of shape (n_points,)
        At each, the target's metric and what it costs: specificity for a target of recall, the
        share of rows that are handled for abstention, and else recall. NaN where no row counts.
    certificate : Certificate
        The statement at the chosen threshold.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes with the target's metric.
    counterpart_ax_ : matplotlib Axes
        Their twin, with what it costs.
    figure_ : matplotlib Figure
        Their figure.

    See Also
    --------
    CertifiedThresholdClassifier : Finds a threshold that meets a target.
    SelectiveClassifier : Finds the rows that are safe to handle.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sk_pacbayes import SelectiveClassifier
    >>> clf = SelectiveClassifier(GaussianNB(), max_error=0.1, random_state=0)
    >>> display = ThresholdDisplay.from_estimator(clf.fit(*load_breast_cancer(return_X_y=True)))
    >>> clf.threshold_ in display.thresholds
    True
    """

    thresholds: Floats
    observed: Floats
    counterpart: Floats
    certificate: Certificate

    @classmethod
    def from_estimator(cls, estimator: Any, ax: Axes | None = None) -> Self:
        """Draw the curves that ``fit`` kept, and mark the bound of :func:`certificate_of`.

        Parameters
        ----------
        estimator : estimator
            A fitted :class:`CertifiedThresholdClassifier` or :class:`SelectiveClassifier`, alone or
            in pipelines and searches.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        ThresholdDisplay
            The display, drawn.

        Raises
        ------
        ValueError
            If the estimator has no threshold.
        """
        clf = layers(estimator)[-1]
        if not isinstance(clf, ThresholdWrapper):
            raise ValueError(
                "ThresholdDisplay needs a CertifiedThresholdClassifier or a SelectiveClassifier, "
                f"not a {type(clf).__name__}. Use CertificateDisplay for that."
            )
        observed, counterpart = clf._trade_off.copy()
        return cls(
            thresholds=CANDIDATES.copy(),
            observed=observed,
            counterpart=counterpart,
            certificate=certificate_of(estimator),
        ).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the picture.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        ThresholdDisplay
            This display.
        """
        decision = self.certificate.decision
        if decision is None:
            raise ValueError("ThresholdDisplay needs the certificate of a threshold.")
        ax = canvas.axes(ax, 4.8)
        metric = decision.metric
        cut = decision.threshold
        self.counterpart_ax_ = ax.twinx()
        handles = []
        for axes, each, curve, colour in (
            (ax, metric, self.observed, canvas.BLUE),
            (self.counterpart_ax_, counterpart_of(metric), self.counterpart, canvas.ORANGE),
        ):
            label = f"Observed {_metric_name(each)} (not certified)"
            handles += axes.plot(self.thresholds, curve, color=colour, label=label)
            axes.set_ylim(0, 1.02)
            axes.set_ylabel(_metric_name(each).capitalize(), color=colour)
            canvas.in_percent(axes.yaxis)
        if not metric.at_least:  # an error rate would lie flat along the bottom
            ax.set_ylabel("Error rate among accepted rows")
            ax.set_ylim(0, min(1.02, 1.3 * np.nanmax([decision.target, *self.observed])))

        label = f"Target: {safely(metric, decision.target)}"
        label += "" if self.certificate.target_met else " (NOT proved)"
        handles.append(ax.axhline(decision.target, color=canvas.INK, ls="--", lw=1, label=label))
        if decision.met:
            ax.axvline(cut, color=canvas.GREY, lw=0.8)
        if decision.met and self.certificate.proved:
            claim = self.certificate.claim(metric)
            label = f"Certified: {bound_of(claim)} at the threshold {_format_score(cut)}"
            handles += ax.plot(cut, claim.bound, "o", label=label, **canvas.BOUND_DOT)
        shares = [self.counterpart]
        if not metric.rows_depend_on_model:
            shares.append(self.observed)
        _threshold_axis(ax, decision, self.thresholds, np.array(shares))
        canvas.set_title(ax, self.certificate)
        return self._finish(ax, handles)
