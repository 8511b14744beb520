"""The largest difference between two subgroups, on any other metric."""

from dataclasses import dataclass
from operator import attrgetter

from sk_pacbayes.metrics._base import AboutMetric, Metric


@dataclass(frozen=True)
class Gap(AboutMetric):
    """The largest difference in ``metric`` between two subgroups is at most the bound.

    It needs ``by``. ``Gap(Recall(label))`` measures equal opportunity, and
    ``Gap(SelectionRate(label))`` demographic parity. Its claim names the two subgroups that were
    ``farthest_apart``, and the table by subgroup gets ``metric`` itself. To prove that there is a
    gap, call :meth:`~sk_pacbayes.Certificate.two_sided`.

    Read more in :doc:`/report`.

    Parameters
    ----------
    metric : Metric
        What the subgroups are compared on. The gap is in its units.

    See Also
    --------
    SelectionRate : The share of rows that are given a label.
    Difference : Compares two models.

    Examples
    --------
    >>> from sk_pacbayes import certify_predictions
    >>> from sk_pacbayes.metrics import Recall
    >>> y_pred = [1] * 180 + [0] * 20 + [1] * 160 + [0] * 40
    >>> site = ["north"] * 200 + ["south"] * 200
    >>> gap = Gap(Recall(1))
    >>> claim = certify_predictions([1] * 400, y_pred, metrics=[gap], by=site).claim(gap)
    >>> round(claim.observed, 3), round(claim.bound, 3), claim.farthest_apart
    (0.1, 0.2, ('south', 'north'))
    """

    method = property(attrgetter("metric.method"))

    @property
    def title(self) -> str:
        return f"the gap between subgroups in {self.metric.title}"

    @property
    def range(self) -> tuple[float, float]:
        low, high = self.metric.range
        return 0.0, high - low

    def bound(self, loss_bound: float) -> float:
        return self.value(loss_bound)  # the bound on the loss has a margin for this rounding

    def sentence(self, figure: str, where: str = "") -> str:
        return super().sentence(figure.replace("%", " percentage points"), where)


def without_gap(metric: Metric) -> Metric:
    """What is measured in each subgroup: the metric inside a gap, or else the metric itself."""
    return metric.metric if isinstance(metric, Gap) else metric
