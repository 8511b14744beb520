"""What the plot of a certificate shows: a panel for each metric, and a bar for each claim.

It reads only the public properties of a metric, so a new one needs no change here.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from sk_pacbayes._certificate.certificate import Certificate
from sk_pacbayes._certificate.claims import Claim, by_metric
from sk_pacbayes._certificate.figures import bound_of, counted, ends_of, has_two_ends
from sk_pacbayes._certificate.usefulness import asks_for_error_rate
from sk_pacbayes._report.plots.canvas import BLUE, GREY, PALE_BLUE, short_name
from sk_pacbayes._report.tables import as_error_rate, capitalised
from sk_pacbayes._report.wording import leading_claims
from sk_pacbayes.metrics import ErrorRate, Gap, Metric
from sk_pacbayes.metrics._gap import without_gap

_SEPARATE = "(a separate statement)"
_MOST_PARTS = 40
_MOST_BARS = 400  # in all panels, which is a picture of about 100 inches


class Bar(NamedTuple):
    """One claim as a bar, with its bound as text in ``figure``.

    ``series`` is its entry in a plot's legend, and ``heading`` that of its section on a web page.
    """

    name: str
    claim: Claim
    figure: str
    series: str
    color: str
    heading: str

    @property
    def is_part(self) -> bool:
        return self.claim.family in ("subgroups", "classes")


class Mark(NamedTuple):
    """A baseline or a target, to compare the first bar with. ``label`` is for the legend."""

    value: float
    kind: str
    label: str


@dataclass(frozen=True)
class Panel:
    """Bars on one scale: one on all rows, unless only a gap was asked for, then its parts."""

    metric: Metric
    bars: tuple[Bar, ...]
    marks: tuple[Mark, ...]
    limits: tuple[float, float] = (0.0, 1.0)

    @property
    def title(self) -> str:
        return "Error rate" if self.metric == ErrorRate() else capitalised(self.metric.title)


def _bar(name: str, claim: Claim, series: str, color: str) -> Bar:
    heading = " ".join(series.split())
    if math.isinf(claim.bound):  # its bar ends only because the scale does
        return Bar(name, claim, "no finite bound", "Too little evidence", GREY, heading)
    figure = f"{'≥' if claim.metric.at_least else '≤'} {bound_of(claim)}"
    if has_two_ends(claim):
        figure = " to ".join(ends_of(claim))
    if claim.observed is None and claim.family != "classes":
        return Bar(name, claim, f"{figure} (no rows)", "Too little evidence", GREY, heading)
    return Bar(name, claim, figure, series, color, heading)


def _part_bar(certificate: Certificate, name: Any, claim: Claim, series: str) -> Bar:
    """The bar of one class or subgroup, named with its size."""
    return _bar(
        f"{short_name(name)} ({certificate.design.size_of(claim):,})", claim, series, PALE_BLUE
    )


def _worst(claims: list[Claim], most: int) -> list[Claim]:
    return sorted(claims, key=lambda c: (-c.loss_bound, -(c.observed_loss or 0)))[:most]


def _as_separate_statement(certificate: Certificate, series: str, gap: str = " ") -> str:
    """These bars have a δ of their own, so they do not hold jointly with the first bar."""
    return f"{series}{gap}{_SEPARATE}" if certificate.proved else series


def _class_bars(certificate: Certificate, most: int) -> list[Bar]:
    claims = certificate.family("classes")
    series = _as_separate_statement(certificate, "By class")
    if len(claims) > most:
        series = _as_separate_statement(
            certificate, f"The {most} largest of {len(claims):,} bounds by class", "\n"
        )
        if not certificate.proved:
            series = f"The {most} worst of {len(claims):,} classes"
        claims = _worst(claims, most)
    return [_part_bar(certificate, c.metric.labels[0], as_error_rate(c), series) for c in claims]


def _subgroup_bars(certificate: Certificate, claims: list[Claim], most: int) -> list[Bar]:
    series = _as_separate_statement(
        certificate, f"By {short_name(certificate.subgroup_column or 'subgroup')}"
    )
    if (size := len(claims)) > most:
        claims = _worst([claim for claim in claims if claim.observed is not None], most)
        series = f"Of {size:,} subgroups, the {len(claims)} worst that have rows"
        series = _as_separate_statement(certificate, series, "\n")
    return [_part_bar(certificate, c.subgroup, c, series) for c in claims]


def _marks(certificate: Certificate, claim: Claim) -> list[Mark]:
    marks = []
    if certificate.family("metrics") and claim.baseline is not None:
        marks.append(Mark(claim.baseline, "Baseline", "Baseline: the best constant prediction"))
    elif claim.metric == ErrorRate() and asks_for_error_rate(certificate.claims):
        marks.append(
            Mark(certificate.baseline or 0.0, "Baseline", "Baseline: always the commonest class")
        )
    decision = certificate.decision
    if decision and claim.metric == decision.metric:
        verdict = "met" if certificate.target_met else "NOT proved"
        marks.append(Mark(decision.target, "Target", f"Target: {verdict}"))
    return marks


def _metric_range(metric: Metric) -> tuple[float, float]:
    """The least and the largest value that the metric can take."""
    best = metric.value(0)
    worst = metric.value(1 if metric.range[1] < math.inf else math.inf)
    return min(best, worst), max(best, worst)


def limits_of(metric: Metric, panels: list[Panel]) -> tuple[float, float]:
    """The ends of an axis that shows all the panels' figures, with a margin.

    It starts from the metric's best value, or from 0 if the metric can have either sign.
    """
    low, high = _metric_range(metric)
    values = [high if metric.at_least else min(max(0, low), high)]
    for panel in panels:
        values += [mark.value for mark in panel.marks]
        for claim in (bar.claim for bar in panel.bars):
            shown = [claim.bound, claim.observed]
            if has_two_ends(claim):
                shown.append(claim.other_end)
            values += [x for x in shown if x is not None and math.isfinite(x)]
    least, most = min(values), max(values)
    margin = 0.06 * (most - least) or min(1, high - low)
    return max(low, least - margin), min(high, most + margin)


def panels_of(certificate: Certificate, most_parts: int = _MOST_PARTS) -> list[Panel]:
    """Subgroups, or metrics that were asked for, take the place of the classes."""
    leading = leading_claims(certificate)
    panels = []
    most = max(1, min(most_parts, _MOST_BARS // len(leading)))
    subgroups = by_metric(certificate.family("subgroups"))
    for claim in (*leading, *certificate.family("coverage")):
        name = "Largest gap" if isinstance(claim.metric, Gap) else "Overall"
        name += f" ({counted(certificate.design.size_of(claim), certificate.unit)})"
        if claim.family == "coverage":
            bars = [_bar(name, claim, f"Bound {_SEPARATE}", PALE_BLUE)]
        else:
            bars = [_bar(name, claim, "Bound", BLUE)]
            bars += _subgroup_bars(certificate, subgroups.get(claim.metric, []), most)
        if claim.family == "overall" and not subgroups:
            bars += _class_bars(certificate, most)
        panels.append(Panel(claim.metric, tuple(bars), tuple(_marks(certificate, claim))))
        # The subgroups of a gap follow in a panel of their own, unless their metric has one.
        inner = without_gap(claim.metric)
        is_drawn = any(each.metric == inner for each in (claim, *leading))
        if not is_drawn and (bars := _subgroup_bars(certificate, subgroups[inner], most)):
            panels.append(Panel(inner, tuple(bars), ()))
    # Metrics of one range and direction share a scale, so that their bars can be compared.
    alike = defaultdict(list)
    for panel in panels:
        alike[_metric_range(panel.metric), panel.metric.at_least].append(panel)
    limits = {key: limits_of(each[0].metric, each) for key, each in alike.items()}
    return [replace(p, limits=limits[_metric_range(p.metric), p.metric.at_least]) for p in panels]
