"""The plot of a certificate."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sk_pacbayes._base.certificate_of import certificate_of
from sk_pacbayes._certificate.certificate import Certificate
from sk_pacbayes._report.plots import canvas
from sk_pacbayes._report.plots.panels import Panel, panels_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.transforms import Transform

# Vertical space, counted in bars: around a panel's bars, for its heading, and for its x axis.
_MARGIN = 0.7
_HEADING = 0.9
_SCALE = 1.7
_LONGEST_HEADING = 64


def _bar_positions(panels: list[Panel]) -> list[list[float]]:
    """The y position of each bar, by panel. Some space follows the bar on all rows."""
    positions = []
    first = 0.0
    for panel in panels:
        positions.append(
            [
                first + row + 0.5 * (bar.is_part and not panel.bars[0].is_part)
                for row, bar in enumerate(panel.bars)
            ]
        )
        first = positions[-1][-1] + 2 * _MARGIN + _SCALE + _HEADING
    return positions


def _set_ticks(axis: Axis, panel: Panel) -> None:
    from matplotlib.ticker import MaxNLocator

    if panel.metric.in_percent:
        canvas.in_percent(axis)
    else:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter("{x:,.10g}")


def _add_panel_axis(ax: Axes, panel: Panel, positions: list[float], size: float) -> Transform:
    """Give one of several panels a heading and an x axis. Return the transform from its units."""
    from matplotlib.transforms import Affine2D

    ax.set_xlim(0, 1)
    ax.set_xticks([])
    ax.spines[["bottom", "left"]].set_visible(False)
    heading = canvas.shortened(panel.title, _LONGEST_HEADING)
    style: dict[str, Any] = {"size": size, "weight": "bold", "parse_math": False, "usetex": False}
    ax.text(0, positions[0] - _MARGIN, heading, va="baseline", **style)
    left, right = panel.limits
    bottom, top = ax.get_ylim()
    scale = ax.inset_axes((0, (bottom - positions[-1] - _MARGIN) / (bottom - top), 1, 0))
    scale.set(xlim=panel.limits, yticks=[])
    scale.spines[["top", "left", "right"]].set_visible(False)
    scale.tick_params(labelsize=0.9 * size, length=0.3 * size, pad=0.2 * size)
    _set_ticks(scale.xaxis, panel)
    return Affine2D().translate(-left, 0).scale(1 / (right - left), 1) + ax.transData


def _draw_bars(ax: Axes, panel: Panel, positions: list[float], transform: Transform) -> list[Any]:
    """A bar covers the values that its claim allows, as far as the scale goes."""
    left, right = panel.limits
    handles = []
    starts, ends = np.clip([bar.claim.interval for bar in panel.bars], left, right).T
    for series, color in {bar.series: bar.color for bar in panel.bars}.items():
        rows = [bar.series == series for bar in panel.bars]
        shape = np.array(positions)[rows], (ends - starts)[rows], 0.7, starts[rows]
        handles.append(ax.barh(*shape, color=color, label=series, transform=transform))
    return handles


def _draw_marks(
    ax: Axes, panel: Panel, positions: list[float], transform: Transform, size: float
) -> list[Any]:
    """The observed values as dots, and the baseline, the target and zero as lines."""
    observed = np.array([bar.claim.observed for bar in panel.bars], dtype=float)
    label = "Observed error" if panel.bars[0].claim.family == "overall" else "Observed"
    handles = ax.plot(observed, positions, "o", color=canvas.INK, ms=size / 2, transform=transform)
    handles[0].set(label=label, clip_on=False, zorder=3)
    for mark in panel.marks:
        across = [mark.value, mark.value], [positions[0] - 0.5, positions[0] + 0.5]
        color = canvas.INK if mark.kind == "Target" else canvas.ORANGE
        handles += ax.plot(*across, color=color, lw=2.5, label=mark.label, transform=transform)
    if panel.limits[0] < 0 < panel.limits[1]:
        down = [0, 0], [positions[0] - 0.5, positions[-1] + _MARGIN]
        ax.plot(*down, color=canvas.INK, lw=0.8, transform=transform)
    return handles


def _write_bounds(
    ax: Axes, panel: Panel, positions: list[float], transform: Transform, size: float
) -> None:
    """Each bound to the right of its bar, and of any line that would cross the text."""
    left, right = panel.limits
    for row, (bar, position) in enumerate(zip(panel.bars, positions, strict=True)):
        end = right if panel.metric.at_least else min(bar.claim.bound, right)
        lines = [0.0] if left < 0 < right else []
        if row == 0:
            lines += [mark.value for mark in panel.marks]
        end = max([end, *(line for line in lines if line - end < (right - left) / 4)])
        ax.annotate(
            bar.figure,
            (end, position),
            (6, 0),
            xycoords=transform,
            textcoords="offset points",
            va="center",
            size=size,
            weight="normal" if bar.is_part else "bold",
        )


def _font_size(ax: Axes, n_rows: float, may_shrink: bool) -> float:
    """The usual size, or one that fits the rows into axes that were given too low for it."""
    from matplotlib import rcParams

    usual = rcParams["font.size"]
    # A line of text is a fifth higher than its font's size.
    fitting = 72 * ax.bbox.height / ax.figure.dpi / n_rows / 1.2
    if not may_shrink or usual <= fitting:
        return float(usual)
    ax.tick_params(axis="y", labelsize=fitting)
    return fitting


@dataclass(eq=False, repr=False)
class CertificateDisplay(canvas.Display):
    """Each bound of a certificate as a bar over the values that it allows, with what was observed.

    Each metric that was asked for has a panel in its own units, with its subgroups and any target.
    Without metrics or subgroups, a class's bar bounds the share of its rows that are missed. The
    baseline is marked on the overall bar only. Of more than 40 subgroups or classes, those with the
    worst bounds are drawn, and the legend says so. The title says if there are caveats. After
    :meth:`Certificate.two_sided`, the bars are the intervals.

    Read more in :doc:`/report`.

    Parameters
    ----------
    certificate : Certificate
        What to draw.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes with the bars.
    figure_ : matplotlib Figure
        Their figure.

    See Also
    --------
    Certificate.to_html : The whole statement as a page.
    ThresholdDisplay : The trade-off behind a certified threshold.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sk_pacbayes import PACBayesMajorityVote
    >>> clf = PACBayesMajorityVote(n_voters=20, random_state=0).fit(*load_wine(return_X_y=True))
    >>> display = CertificateDisplay.from_estimator(clf)
    >>> display.certificate.bound == clf.bound_
    True
    """

    certificate: Certificate

    @classmethod
    def from_estimator(cls, estimator: Any, ax: Axes | None = None) -> Self:
        """Draw the certificate that :func:`certificate_of` gives, so that a search is paid for.

        Parameters
        ----------
        estimator : estimator or Certificate
            One of this library's, fitted, alone or in pipelines and searches, or a certificate.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        CertificateDisplay
            The display, drawn.
        """
        given = isinstance(estimator, Certificate)
        return cls(estimator if given else certificate_of(estimator)).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the picture.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        CertificateDisplay
            This display.
        """
        panels = panels_of(self.certificate)
        handles = []
        positions = _bar_positions(panels)
        several = len(panels) > 1
        top = -_MARGIN - several * _HEADING
        bottom = positions[-1][-1] + _MARGIN
        n_rows = bottom - top if several else len(panels[0].bars)
        ax = canvas.axes(ax, 2.2 + 0.25 * n_rows)
        ax.set_ylim(bottom, top)
        size = _font_size(ax, bottom - top, bool(self.certificate.family("metrics", "subgroups")))
        if not several:  # a lone panel uses the main x axis
            ax.set_xlim(*panels[0].limits)
            title = canvas.shortened(panels[0].title, _LONGEST_HEADING)
            ax.set_xlabel(title, parse_math=False, usetex=False)
            _set_ticks(ax.xaxis, panels[0])
        for panel, rows in zip(panels, positions, strict=True):
            transform = _add_panel_axis(ax, panel, rows, size) if several else ax.transData
            handles += _draw_bars(ax, panel, rows, transform)
            handles += _draw_marks(ax, panel, rows, transform, size)
            _write_bounds(ax, panel, rows, transform, size)
        names = [bar.name for panel in panels for bar in panel.bars]
        canvas.label_rows(ax, np.concatenate(positions).tolist(), names)
        ax.spines[["top", "right"]].set_visible(False)
        canvas.set_title(ax, self.certificate)
        return self._finish(ax, list({handle.get_label(): handle for handle in handles}.values()))
