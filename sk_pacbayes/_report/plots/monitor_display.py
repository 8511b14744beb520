"""The plot of a monitor's bounds over time."""

from __future__ import annotations

import copy
import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from sk_pacbayes._certificate.certificate import Certificate
from sk_pacbayes._certificate.figures import counted, figure
from sk_pacbayes._holdout.monitor import Monitor
from sk_pacbayes._report.escaping import printable
from sk_pacbayes._report.plots import canvas
from sk_pacbayes._report.wording import capitalised
from sk_pacbayes._utils.checks import Floats, refusal

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(eq=False, repr=False, kw_only=True)
class MonitorDisplay(canvas.Display):
    """A monitor's bounds as the rows arrived, beside the promise.

    One curve is the bound, and the other shows how good the figure can be at best. The alarm goes
    soon after that one passes the promise, or when one batch breaks the promise by itself. Each
    curve holds at all times with probability ``1 - delta``.

    A monitor keeps two sums, at 16 points for each doubling of the rows. So where a loss can lie
    between its extremes, the curves are valid but a little wider than what it showed at the time.
    The marked point is its bound now.

    Read more in :doc:`/retrain`.

    Parameters
    ----------
    n : ndarray of shape (n_points,)
        Increasing numbers of rows that count for the metric.
    observed, lower, upper : ndarray of shape (n_points,)
        The metric on that many rows, and its two bounds, in its own units.
    promise : float or None
        The value that the metric should keep to.
    alarm_at : int or None
        The number of rows at which the alarm went.
    certificate : Certificate
        The statement as of the last point.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        Their figure.

    See Also
    --------
    Monitor : Keeps the figures that are drawn.

    Examples
    --------
    >>> monitor = Monitor(promise=0.05).update([0, 1] * 200, [0, 1] * 195 + [1, 0] * 5)
    >>> float(MonitorDisplay.from_monitor(monitor).observed[-1])
    0.025
    """

    n: Floats
    observed: Floats
    lower: Floats
    upper: Floats
    promise: float | None
    alarm_at: int | None
    certificate: Certificate

    @classmethod
    def from_monitor(cls, monitor: Monitor, ax: Axes | None = None) -> Self:
        """Draw what the monitor has seen so far.

        Parameters
        ----------
        monitor : Monitor
            A monitor with at least one row that counts for its metric.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        MonitorDisplay
            The display, drawn.
        """
        if not isinstance(monitor, Monitor):
            raise refusal("monitor", monitor, "a Monitor")
        if not monitor.n:
            raise ValueError(f"There is nothing to draw: no row so far counts in {monitor!r}.")
        monitor = copy.copy(monitor)  # another thread may update it meanwhile
        n, *losses = monitor._state.stream.history()
        observed, best, worst = np.vectorize(monitor.metric.value, otypes=[float])(losses)
        return cls(
            n=n,
            observed=observed,
            lower=np.minimum(best, worst),
            upper=np.maximum(best, worst),
            promise=monitor.promise,
            alarm_at=monitor.alarm_at,
            certificate=monitor.certificate,
        ).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the picture.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        MonitorDisplay
            This display.
        """
        ax = canvas.axes(ax, 4.8)
        claim = self.certificate.claims[0]
        metric = claim.metric
        n = self.n
        lower = self.lower
        upper = self.upper
        if not self.certificate.proved:
            lower, upper = (np.full(len(n), end) for end in sorted(map(metric.value, (0, 1))))
        bound, opposite = (lower, upper) if metric.at_least else (upper, lower)
        own, other = ("Lower", "Upper") if metric.at_least else ("Upper", "Lower")
        ax.fill_between(n, lower, upper, color=canvas.PALE_BLUE, alpha=0.4, lw=0)
        label = f"{own} bound, if the source is unchanged"
        handles = ax.plot(n, bound, color=canvas.BLUE, label=label)
        handles += ax.plot(n, opposite, ":", color=canvas.BLUE, lw=2, label=f"{other} bound")
        label = "Observed so far (not certified)"
        handles += ax.plot(n, self.observed, color=canvas.INK, lw=1, label=label)
        handles += ax.plot(n[-1], claim.bound, "o", label="The bound now", **canvas.BOUND_DOT)
        # After few rows the bounds are very wide. Scale the y axis to the later ones.
        late = n >= n[-1] / 5
        shown = [*self.lower[late], *self.upper[late]]
        if self.promise is not None:
            label = f"Promise: {figure(metric, self.promise)}"
            handles.append(ax.axhline(self.promise, color=canvas.ORANGE, ls="--", label=label))
            shown.append(self.promise)
        if self.alarm_at is not None:
            label = f"Alarm after {counted(self.alarm_at, 'rows')}"
            handles.append(ax.axvline(self.alarm_at, color=canvas.RED, lw=1.5, label=label))
        margin = np.ptp(shown) / 8
        ax.set_ylim(np.clip([min(shown) - margin, max(shown) + margin], *metric.range))
        ax.set_xlim(0, 1.02 * n[-1])
        ax.set_xlabel("Rows so far that count")
        name = capitalised(printable(metric.title).removeprefix("the "))
        ax.set_ylabel(textwrap.fill(name, 36, max_lines=2), parse_math=False, usetex=False)
        if metric.in_percent:
            canvas.in_percent(ax.yaxis)
        canvas.set_title(ax, self.certificate)
        return self._finish(ax, handles)
