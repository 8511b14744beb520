"""The chart of a page: observed figures and bounds, as inline SVG.

Each claim is a line of its own, with its name and its figure as HTML beside a drawing whose
positions are percentages. So the text wraps and keeps its size at any width, and a printer can
break between lines. The styles stand inline, since a model card brings no sheet of ours.
"""

import math
from dataclasses import replace
from html import escape
from itertools import groupby

import numpy as np

from sk_pacbayes._certificate.certificate import Certificate
from sk_pacbayes._certificate.figures import figure, observed_of
from sk_pacbayes._report.escaping import element, printable
from sk_pacbayes._report.plots.canvas import BLUE, GREY, ORANGE
from sk_pacbayes._report.plots.panels import Bar, Mark, Panel, limits_of, panels_of

# The chart shows only so many classes or subgroups. The page's tables list them all.
_MOST_PARTS = 12
_LINE = (
    "display: grid; column-gap: 1em; align-items: center; break-inside: avoid; "
    "grid-template-columns: minmax(0, 2fr) minmax(0, 4fr) minmax(var(--figures), 1.8fr)"
)
_MARK_STYLES = {
    "Baseline": f'stroke="{ORANGE}" stroke-width="3"',
    "Target": 'stroke="currentColor" stroke-width="2" stroke-dasharray="4 2"',
}


def _svg(shapes: list[str], description: str = "", width: str = "100%") -> str:
    """A drawing without a description is hidden from screen readers."""
    role = 'aria-hidden="true"'
    if description:
        role = f'role="img" aria-label="{escape(printable(description))}"'
    style = "overflow: visible; vertical-align: middle"
    return f'<svg {role} width="{width}" height="22" style="{style}">{"".join(shapes)}</svg>'


def _rectangle(start: float, end: float, color: str) -> str:
    return f'<rect x="{start:.2f}%" width="{end - start:.2f}%" y="4" height="14" fill="{color}"/>'


def _dot(x: float) -> str:
    return f'<circle cx="{x:.2f}%" cy="11" r="3.5" fill="currentColor"/>'


def _vertical_line(x: float, style: str) -> str:
    return f'<line x1="{x:.2f}%" x2="{x:.2f}%" y2="22" {style}/>'


def _x_percent(panel: Panel, value: float) -> float:
    """Where a value lies on the panel's axis, in percent of the width, from 0 to 100."""
    return float(np.interp(value, panel.limits, (0, 100)))


def _ticks(panel: Panel) -> dict[float, str]:
    """Round values and their labels, few enough for a narrow screen."""
    left, right = panel.limits
    if not 1e-300 < right - left < 1e300:
        return {}
    power = 10.0 ** math.floor(math.log10(right - left) - 1)
    for step in (factor * power for factor in (2, 5, 10, 20, 50, 100)):
        first = math.ceil(left / step - 1e-9)
        last = math.floor(right / step + 1e-9)
        values = [k * step for k in range(first, last + 1)]
        if panel.metric.in_percent:
            labels = [f"{100 * value:.10g}%" for value in values]
        else:
            labels = [f"{value:,.10g}" for value in values]
        if len(labels) * (max(map(len, labels), default=0) + 2) <= 30:
            break
    return dict(zip(values, labels, strict=True))


def _chart_row(name: str, drawing: str, value: str) -> str:
    cells = element("div", name) + drawing + element("div", value)
    return f'<div style="{_LINE}">{cells}</div>'


def _claim_row(panel: Panel, bar: Bar, marks: tuple[Mark, ...], *, proved: bool) -> str:
    claim = bar.claim
    faint = f'stroke="{GREY}" stroke-opacity="0.4"'
    shapes = [_vertical_line(_x_percent(panel, value), faint) for value in _ticks(panel)]
    seen = "no rows" if claim.observed is None else f"observed {observed_of(claim)}"
    spoken = [f"{bar.name}: {seen}"]  # the text for screen readers
    if proved:
        low, high = claim.interval
        shapes.append(_rectangle(_x_percent(panel, low), _x_percent(panel, high), bar.color))
        spoken.append(f"proved {bar.figure}")
    if panel.limits[0] < 0 < panel.limits[1]:
        shapes.append(_vertical_line(_x_percent(panel, 0), 'stroke="currentColor"'))
    for mark in marks:
        shapes.append(_vertical_line(_x_percent(panel, mark.value), _MARK_STYLES[mark.kind]))
        spoken.append(f"{mark.kind.lower()} {figure(panel.metric, mark.value)}")
    if claim.observed is not None:
        shapes.append(_dot(_x_percent(panel, claim.observed)))
    drawing = _svg(shapes, ", ".join(spoken))
    return _chart_row(bar.name, drawing, bar.figure if proved else "not proved")


def _zoomed(panel: Panel) -> Panel:
    """The panel without its baseline, if that is so far off that it would squeeze the bars."""
    near = replace(panel, marks=tuple(mark for mark in panel.marks if mark.kind != "Baseline"))
    left, right = limits_of(panel.metric, [near])
    if 4 * (right - left) < panel.limits[1] - panel.limits[0]:
        return replace(near, limits=(left, right))
    return panel


def _panel_rows(panel: Panel, *, proved: bool) -> list[str]:
    first = panel.bars[0]
    title = panel.title
    if first.claim.baseline and all(mark.kind != "Baseline" for mark in panel.marks):
        title += f" (the baseline, {figure(panel.metric, first.claim.baseline)}, is off the scale)"
    if proved and first.claim.family == "coverage":
        title += " (a separate statement)"
    lines = [element("div", title, ' style="font-weight: 600"')]
    if not first.is_part:
        lines.append(_claim_row(panel, first, panel.marks, proved=proved))
    for series, bars in groupby(
        (bar for bar in panel.bars if bar.is_part), lambda bar: bar.heading
    ):
        lines.append(element("div", series, ' style="font-style: italic; margin-top: 0.3em"'))
        lines += [_claim_row(panel, bar, (), proved=proved) for bar in bars]

    axis = [f'<line x2="100%" stroke="{GREY}"/>']
    for value, label in _ticks(panel).items():
        where = f'x="{_x_percent(panel, value):.2f}%" y="15" text-anchor="middle"'
        axis.append(f'<text {where} font-size="11" fill="currentColor">{label}</text>')
    return [
        '<div style="margin-top: 0.6em; break-inside: avoid">',
        *lines,
        _chart_row("", _svg(axis), ""),
        "</div>",
    ]


def _legend(panels: list[Panel], *, proved: bool) -> str:
    keys = {"Observed": _dot(50)}
    if proved:
        keys["Values that the proof allows"] = _rectangle(0, 100, BLUE)
    for mark in (mark for panel in panels for mark in panel.marks):
        keys[mark.label] = _vertical_line(50, _MARK_STYLES[mark.kind])
    style = "display: inline-block; margin-right: 1.2em"
    return "".join(
        f'<span style="{style}">{_svg([shape], width="16")} {escape(words)}</span>'
        for words, shape in keys.items()
    )


def chart(certificate: Certificate) -> str:
    """The chart as HTML. Without a proof it has the observed figures alone."""
    panels = list(map(_zoomed, panels_of(certificate, _MOST_PARTS)))
    proved = certificate.proved
    # The last column is wide enough that no number breaks.
    longest = max(len(x) for panel in panels for bar in panel.bars for x in bar.figure.split())
    style = f"margin: 1.2em 0; max-width: 54em; font-size: 0.88em; --figures: {longest + 3}ch"
    lines = [
        f'<figure style="{style}">',
        f'<figcaption style="break-after: avoid">{_legend(panels, proved=proved)}</figcaption>',
        *(line for panel in panels for line in _panel_rows(panel, proved=proved)),
        "</figure>",
    ]
    return "\n".join(lines)
