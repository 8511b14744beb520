"""Metrics that a comparison or a selective classifier brings with it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sk_pacbayes._utils.checks import Floats
from sk_pacbayes.metrics._base import AboutMetric, Metric, Outcomes, scaled
from sk_pacbayes.metrics._classification import AUC
from sk_pacbayes.metrics._predictions import Mask, Predictions


@dataclass(frozen=True)
class Difference(AboutMetric):
    """How much worse a new model is on ``metric`` than an old one is at most the bound.

    It is the claim of :func:`~sk_pacbayes.certify_comparison`. Below 0, the new model is better.

    Read more in :doc:`/retrain`.

    Parameters
    ----------
    metric : Metric
        ``AUC``, or a mean over rows that are the same for both models.

    See Also
    --------
    sk_pacbayes.certify_comparison : Makes this claim.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        is_comparable = self.metric.is_row_mean or type(self.metric) is AUC
        if self.metric.rows_depend_on_model or not is_comparable:
            raise ValueError(
                f"Two models cannot be compared on {self.metric!r}. The metric must be AUC, or a "
                "mean over rows that are the same for both, as ErrorRate, Cost, Recall, "
                "Specificity, Brier, MeanAbsoluteError, MeanSquaredError, Within and Loss are."
            )

    @property
    def title(self) -> str:
        return f"{self.metric.title}: how much worse the new model is"

    @property
    def range(self) -> tuple[float, float]:
        low, high = self.metric.range
        return low - high, high - low

    def sentence(self, figure: str, where: str = "") -> str:
        figure = figure.replace("%", " percentage points")
        if figure.startswith("-"):
            change = f"better than under the old one by at least {figure[1:]}"
        else:
            change = f"worse than under the old one by at most {figure}"
        return f"{self.metric.title}{where} under the new model is {change}"

    def rows(self, predictions: Predictions) -> Mask:
        return self.metric.rows(predictions)

    def outcomes(self, label: Any) -> Outcomes:
        own = self.metric.outcomes(label)
        counts = own.wrong or own.right
        return Outcomes(wrong=counts, right=counts, left_out=own.left_out)

    def _both(self, predictions: Predictions) -> tuple[Predictions, Predictions]:
        if predictions.old is None:
            raise ValueError(f"{self!r} needs two models: call certify_comparison.")
        return predictions, predictions.old

    def unit_losses(self, predictions: Predictions) -> Floats:
        """Two AUCs are compared on the same random pairs of rows.

        Each row of the smaller class gets as many partners from the larger as there are enough
        for. No partner is used twice, so the losses are independent.
        """
        if not isinstance(self.metric, AUC):
            return super().unit_losses(predictions)
        models = [self.metric.scores_by_class(each) for each in self._both(predictions)]
        n_fewer, n_more = map(len, models[0])
        if not n_fewer:
            return np.zeros(0)
        generator = np.random.default_rng(predictions.seed)
        partners = generator.choice(n_more, (n_more // n_fewer, n_fewer), replace=False)
        new, old = (
            np.mean((more[partners] > fewer) + 0.5 * (more[partners] == fewer), axis=0)
            for fewer, more in models
        )
        return np.asarray((new - old + 1) / 2)

    def observed_loss(self, predictions: Predictions) -> float | None:
        """The observed AUCs are those of all pairs, and not only of the pairs that were drawn."""
        if not isinstance(self.metric, AUC):
            return None
        new, old = (self.metric.unit_losses(each).mean() for each in self._both(predictions))
        return float(new - old + 1) / 2

    def loss(self, predictions: Predictions) -> Floats:
        new, old = (
            scaled(self.metric.loss(each), *self.metric.range, f"The loss of {self.metric!r}")
            for each in self._both(predictions)
        )
        return (new - old) * self.range[1]


def _accepted(metric: Metric, predictions: Predictions) -> Mask:
    if predictions.accepted is None:
        raise ValueError(f"{metric!r} needs a model that abstains: use SelectiveClassifier.")
    return predictions.accepted


@dataclass(frozen=True)
class AcceptedErrorRate(Metric):
    """The error rate on the rows that a selective classifier accepts is at most the bound.

    Read more in :doc:`/decisions`.

    See Also
    --------
    Coverage : The share of rows that are accepted.
    sk_pacbayes.SelectiveClassifier : Makes this claim.
    """

    title = "the error rate among accepted rows"
    rows_depend_on_model = True

    def rows(self, predictions: Predictions) -> Mask:
        return _accepted(self, predictions)

    def loss(self, predictions: Predictions) -> Mask:
        return predictions.is_wrong()


@dataclass(frozen=True)
class Coverage(Metric):
    """The share of rows that a selective classifier accepts is at least the bound.

    Read more in :doc:`/decisions`.

    See Also
    --------
    AcceptedErrorRate : The error rate on the accepted rows.
    sk_pacbayes.SelectiveClassifier : Makes this claim.
    """

    title = "the share of rows that are handled"
    at_least = True

    def loss(self, predictions: Predictions) -> Mask:
        return np.logical_not(_accepted(self, predictions))
