"""The parts of a certificate that say what is bounded: claims, and a threshold's target."""

import math
import reprlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from sk_pacbayes._certificate.evidence import Evidence
from sk_pacbayes._certificate.faults import Faults, require
from sk_pacbayes._certificate.json_forms import (
    Chance,
    Factor,
    Figure,
    File,
    Form,
    Label,
    Number,
    Positive,
    Rate,
    Shared,
    record_of,
)
from sk_pacbayes._certificate.methods import is_pairwise
from sk_pacbayes._utils.file_errors import malformed
from sk_pacbayes.metrics import (
    AcceptedErrorRate,
    Coverage,
    ErrorRate,
    Metric,
    Precision,
    Recall,
    Specificity,
)
from sk_pacbayes.metrics._base import as_plain, from_plain
from sk_pacbayes.metrics._gap import without_gap

CLASS_TABLES = ("classes", "predicted_classes")
Family = Literal["overall", "classes", "predicted_classes", "metrics", "coverage", "subgroups"]
_METRIC_OF_FAMILY = {
    "overall": ErrorRate,
    "classes": Recall,
    "predicted_classes": Precision,
    "coverage": Coverage,
}


class _MetricForm(Form):
    """The name of a metric's class under "type", and its fields."""

    def value(self, plain: Any, where: str, file: File) -> Metric:
        try:
            return from_plain(plain)
        except (ArithmeticError, KeyError, TypeError, ValueError, RecursionError):
            raise malformed(f"this release knows no metric {reprlib.repr(plain)}") from None

    def write(self, value: Metric, file: File) -> Any:
        return as_plain(value)


METRICS = Shared("metrics", _MetricForm("object"))
EVIDENCE = Shared("evidence", record_of(Evidence))


class Price(NamedTuple):
    """One union bound: δ is divided by ``factor``, for the reason that ``name`` gives."""

    name: str
    factor: int


@dataclass(frozen=True, repr=False, kw_only=True)
class Claim:
    """A bound on one metric, overall or in one subgroup.

    Read more in :doc:`/report`.

    Attributes
    ----------
    metric : Metric
        What is bounded.
    subgroup : object
        The value of ``by`` that it is about, or None for all rows.
    bound : float
        In the metric's own units: a lower bound if ``metric.at_least``, and else an upper one. If a
        caveat leaves no proof, it is the value that needs no evidence.
    interval : tuple of float
        The least and the largest value that the claim allows. One of them is ``bound``. The other
        is the best possible value, unless :meth:`Certificate.two_sided` has proved a closer one.
    observed : float or None
        The figure on the certifying rows, in the same units. None if no row counts for it.
    baseline : float or None
        The observed figure of the best constant prediction, in the same units. None in the tables
        by class and by subgroup, and where it tells nothing: a constant has a recall of 100%.
    farthest_apart : tuple or None
        For a ``Gap``, the subgroups with the lowest and with the highest observed figure.
    left_out : tuple or None
        For a ``Gap``, any subgroups that it is not about, since they have no certifying row.
    n : int
        The number of independent units that the bound rests on.
    n_rows : int
        The number of certifying rows that count for the metric.
    method : str
        The name of the theorem behind it.
    family : str
        The claims of one family hold together: "overall" for the error rate, "classes" and
        "predicted_classes" for the class tables, "metrics" for those that were asked for,
        "subgroups", and "coverage" for a selective classifier.
    prices : tuple of (name, factor)
        ``delta`` was divided by each factor: for the "family", a "search", a choice of "lambda",
        of "sigma" or of "thresholds", and for two "sides".
    evidence : Evidence
        The counts and sums that the method reads.
    uncopied : Evidence or None
        If copies of training rows flattered the figures, the same on the certifying rows that have
        no copy. The bound is then the worse of the two.

    See Also
    --------
    Certificate.claim : Finds the claim on a metric.
    """

    metric: Annotated[Metric, METRICS]
    family: Family
    subgroup: Label | None = None
    bound: Figure = math.nan
    method: str
    evidence: Annotated[Evidence, EVIDENCE]
    uncopied: Annotated[Evidence, EVIDENCE] | None = None
    n_rows: int
    # The bound and the observed figure on the scale of the evidence, where smaller is better.
    loss_bound: Annotated[float, Number(0, infinite=True)] = math.nan
    loss_floor: Annotated[float, Number(0)] | None = None  # only in a two-sided certificate
    observed_loss: Annotated[float, Number(0)] | None
    baseline: float | None = None
    farthest_apart: tuple[Label, ...] | None = None
    left_out: tuple[Label, ...] | None = None
    # The λ of a claim on one class, and the number of values that it was picked from.
    lam: Positive | None = None
    n_lams: Factor | None = None
    # They follow from the claim's place in its certificate, so no file holds them.
    prices: tuple[Price, ...] = field(default=(), compare=False)

    _also_written: ClassVar = {"observed": float | None, "other_end": float | None}
    _omitted_if_none: ClassVar = ("other_end",)

    def __post_init__(self) -> None:
        # Until it is proved, a claim has the bound that needs no evidence.
        if math.isnan(self.loss_bound):
            vars(self)["loss_bound"] = self.worst_loss
        if math.isnan(self.bound):
            vars(self)["bound"] = self.metric.bound(self.loss_bound)

    @property
    def observed(self) -> float | None:
        return None if self.observed_loss is None else self.metric.value(self.observed_loss)

    @property
    def other_end(self) -> float | None:
        return None if self.loss_floor is None else self.metric.other_end(self.loss_floor)

    @property
    def interval(self) -> tuple[float, float]:
        other = self.metric.other_end(self.loss_floor or 0.0)
        return (self.bound, other) if self.metric.at_least else (other, self.bound)

    @property
    def n(self) -> int:
        if is_pairwise(self.method):
            return self.evidence.n_pairs or 0
        return self.evidence.n

    @property
    def worst_loss(self) -> float:
        return math.inf if self.metric.method == "quantile" else 1.0

    def _unproved(self) -> "Claim":
        floor = None if self.loss_floor is None else 0.0
        return replace(self, bound=math.nan, loss_bound=math.nan, loss_floor=floor)

    def _format_errors(self) -> Faults:
        name = type(self.metric).__name__
        suits = (self.method in ("quantile", "ladder")) == (self.metric.method == "quantile")
        suits = suits and (self.method != "auc" or self.metric.method == "auc")
        yield from require(suits, f"the method {self.method!r} does not bound {name}")
        losses = [self.loss_bound, self.loss_floor or 0, self.observed_loss or 0]
        for evidence in filter(None, (self.evidence, self.uncopied)):
            losses += (evidence.values or ())[-1:]
        yield from require(max(losses) <= self.worst_loss, f"a figure of {name} is out of range")
        yield from require(
            (self.subgroup is None) != (self.family == "subgroups"),
            "a subgroup is named if, and only if, the family is 'subgroups'",
        )
        yield from require(
            (self.lam is None) == (self.n_lams is None), "there is only one of lam and n_lams"
        )
        if kind := _METRIC_OF_FAMILY.get(self.family):
            yield from require(type(self.metric) is kind, f"{name} is not of {self.family!r}")

    def __repr__(self) -> str:
        subgroup = "" if self.subgroup is None else f", subgroup={self.subgroup!r}"
        return (
            f"Claim({self.metric!r}{subgroup}, bound={self.bound!r}, observed={self.observed!r}, "
            f"n={self.n}, method={self.method!r})"
        )


def family(claims: Iterable[Claim], *names: str) -> list[Claim]:
    """The claims of these families. The claims of one family share δ, and so hold together."""
    return [claim for claim in claims if claim.family in names]


def by_metric(claims: Iterable[Claim]) -> dict[Metric, list[Claim]]:
    found: dict[Metric, list[Claim]] = {}
    for claim in claims:
        found.setdefault(claim.metric, []).append(claim)
    return found


def safe_threshold(metric: Metric) -> float:
    """The threshold that meets any target without evidence: every row for recall, else none."""
    return 0.0 if isinstance(metric, Recall) else math.inf


@dataclass(frozen=True)
class Decision:
    """A threshold that was found on the certifying rows, by tests in a fixed order.

    Attributes
    ----------
    metric, target : what was required
    threshold : infinite if no score reaches it
    n_thresholds : all that the search could have ended on
    level : the share of δ at which each was tested
    met : whether one passed its test. If not, ``threshold`` is the one that is safe without
        evidence. Whether the target is proved is for ``Certificate.target_met`` to say
    centre, spread : by which a decision value is standardised, before its logistic function
    """

    metric: Annotated[Metric, METRICS]
    target: Chance
    threshold: Figure
    n_thresholds: Factor
    level: Positive
    met: bool
    centre: float = 0.0
    spread: Positive = 1.0

    @property
    def target_loss(self) -> float:
        return 1 - self.target if self.metric.at_least else self.target

    def _format_errors(self) -> Faults:
        can_be = isinstance(self.metric, AcceptedErrorRate) or self.metric.labels
        yield from require(can_be, "the metric has no threshold")

    def affects(self, metric: Metric, grouped: bool) -> bool:
        """Whether the rows that chose the threshold can have flattered a claim on this metric."""
        metric = without_gap(metric)
        if isinstance(self.metric, AcceptedErrorRate):  # abstaining changes no prediction
            return isinstance(metric, AcceptedErrorRate | Coverage)
        opposite = {type(metric), type(self.metric)} == {Recall, Specificity}
        other_rows = opposite and metric.labels == self.metric.labels and not grouped
        return not (metric.scores or other_rows)


@dataclass(frozen=True)
class ClassShare:
    """The share of new rows that a class has, as the certifying rows show it."""

    label: Label
    share: Rate


@dataclass(frozen=True)
class MissedClass:
    """A class of which most rows were predicted wrongly."""

    label: Label
    n_rows: Factor
    observed_loss: Rate
