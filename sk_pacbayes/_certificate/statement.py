"""What a certificate says, as frozen records: a list of claims, and what they are about."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sk_pacbayes._certificate.evidence import Evidence
from sk_pacbayes._certificate.methods import CLAIM_METHODS
from sk_pacbayes.metrics import AcceptedErrorRate, Coverage, Metric, Recall, Specificity

CLASS_TABLES = ("classes", "predicted_classes")


class Price(NamedTuple):
    """A union bound: δ is divided by ``factor`` for this reason."""

    name: str
    factor: int


@dataclass(frozen=True, repr=False, kw_only=True)
class Claim:
    """A bound on one metric, overall or in one subgroup.

    Attributes
    ----------
    metric : Metric
        What is bounded.
    subgroup : object
        The value of ``by`` that it is about, or None for all rows.
    bound : float
        In the metric's own units: a lower bound if ``metric.at_least``, and else an upper one.
    observed : float or None
        The figure on the certifying rows, in the same units. None if no row counts for it.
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
        ``delta`` was divided by each factor: for the "family", a "search", a choice of "lambda" or
        of "thresholds".
    evidence : Evidence
        The counts and sums that the method reads.
    """

    metric: Metric
    family: str
    method: str
    evidence: Evidence
    n_rows: int
    subgroup: Any = None
    bound: float = math.nan
    prices: tuple[Price, ...] = ()
    # The same two figures on the scale of the evidence, where smaller is better.
    observed_loss: float | None
    loss_bound: float = 1.0
    # A class may pick its own λ.
    lam: float | None = None
    n_lams: int | None = None

    @property
    def observed(self) -> float | None:
        return None if self.observed_loss is None else self.metric.value(self.observed_loss)

    @property
    def n(self) -> int:
        pairwise = CLAIM_METHODS[self.method].pairwise
        return (self.evidence.n_pairs or 0) if pairwise else self.evidence.n

    def __repr__(self) -> str:
        subgroup = "" if self.subgroup is None else f", subgroup={self.subgroup!r}"
        return (
            f"Claim({self.metric!r}{subgroup}, bound={self.bound!r}, observed={self.observed!r}, "
            f"n={self.n}, method={self.method!r})"
        )


@dataclass(frozen=True)
class Procedure:
    """How the predictor met the certifying rows. The defaults are those of a fixed model.

    ``n_lams`` is the number of values, fixed beforehand, that λ was picked from, and None where
    it was tuned freely. ``n_candidates`` counts those of the searches around the estimator.
    """

    posterior: str = "prior"
    voting: str = "hard"
    holdout: str = "split"
    sample_weight: bool = False
    lam: float | None = None
    n_lams: int | None = None
    epsilon: float | None = None
    n_candidates: int = 1


def safe_threshold(metric: Metric) -> float:
    """The one that meets any target without evidence: every row for recall, and else none."""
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
    met : whether one passed. If not, ``threshold`` is the one that is safe without evidence
    """

    metric: Metric
    target: float
    threshold: float
    n_thresholds: int
    level: float
    met: bool

    @property
    def target_loss(self) -> float:
        return 1 - self.target if self.metric.at_least else self.target

    def affects(self, metric: Metric, grouped: bool) -> bool:
        """Whether the rows that chose the threshold can have flattered a claim on this metric."""
        if isinstance(self.metric, AcceptedErrorRate):  # abstaining changes no prediction
            return isinstance(metric, AcceptedErrorRate | Coverage)
        opposite = {type(metric), type(self.metric)} == {Recall, Specificity}
        other_rows = opposite and metric.labels == self.metric.labels and not grouped
        return not (metric.scores or other_rows)


class MissedClass(NamedTuple):
    """A class of which most rows were predicted wrongly."""

    label: Any
    n_rows: int
    observed_loss: float


@dataclass(frozen=True, kw_only=True)
class Statement:
    """The inside of a certificate. ``Certificate`` describes the fields that the two share.

    ``missed`` is kept with groups alone. Otherwise the class table shows it.
    """

    claims: tuple[Claim, ...]
    delta: float
    model: str
    unit: str
    n_rows: int
    baseline: float | None = None
    predictor: str = "model"
    weights: tuple[float, ...] | None = None
    prior: tuple[float, ...] | None = None
    kl: float | None = None
    procedure: Procedure = Procedure()
    decision: Decision | None = None
    missed: tuple[MissedClass, ...] = ()
    caveats: tuple[str, ...] = ()
    versions: Mapping[str, str] = field(default_factory=dict)
    info: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)

    @property
    def headline(self) -> Claim:
        """The claim behind ``bound``: the error rate if there is one, and else the first metric."""
        return self.claims[0]

    @property
    def proves_target(self) -> bool:
        """Whether a threshold met its target, and still does at the statement's δ and prices."""
        if not (self.decision and self.decision.met and (asked := self.family("metrics"))):
            return False
        return asked[0].loss_bound <= self.decision.target_loss

    def family(self, *names: str) -> list[Claim]:
        return [claim for claim in self.claims if claim.family in names]
