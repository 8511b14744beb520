"""Metrics of a classifier."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sk_pacbayes._utils.checks import Floats, check_finite, refusal
from sk_pacbayes.metrics._base import Metric, Outcomes, name_of, plain_label
from sk_pacbayes.metrics._predictions import Mask, Predictions


@dataclass(frozen=True)
class ErrorRate(Metric):
    """The share of wrong predictions is at most the bound.

    Read more in :doc:`/metrics`.

    See Also
    --------
    Cost : Weighs each kind of mistake.
    Recall : The share of one class that is found.
    """

    title = "the error rate"

    def loss(self, predictions: Predictions) -> Mask:
        return predictions.is_wrong()


@dataclass(frozen=True)
class Cost(Metric):
    """The mean cost of a prediction is at most the bound.

    The bound's margin grows with the range of the costs, ``default`` and 0 included.

    Read more in :doc:`/metrics`.

    Parameters
    ----------
    costs : dict
        The cost of each ``(true, predicted)`` pair of labels.
    default : float, default=1
        The cost of a wrong prediction that is not listed. A right one that is not listed costs 0.

    See Also
    --------
    ErrorRate : Every mistake costs the same.
    Loss : Any function of the truth and the prediction.

    Examples
    --------
    >>> Cost({("sick", "well"): 20}).range
    (0.0, 20.0)
    """

    costs: Any
    default: float = 1

    title = "the mean cost"
    in_percent = False

    def __post_init__(self) -> None:
        try:
            items = self.costs.items() if isinstance(self.costs, Mapping) else self.costs
            listed = [(pair, *pair, cost) for pair, cost in items]
        except (TypeError, ValueError):
            listed = [("",)]  # refused just below
        # Each key must be a pair. A text of two letters would unpack like one.
        if any(isinstance(each[0], str) or len(each) != 4 for each in listed):
            raise refusal("costs", self.costs, "a dict of {(true, predicted): cost}")
        costs = {
            (plain_label("true", true), plain_label("predicted", said)): check_finite("cost", cost)
            for _, true, said, cost in listed
        }
        # A fixed order makes equal costs equal metrics. Numbers sort before text.
        ordered = sorted(costs.items(), key=lambda item: [(isinstance(x, str), x) for x in item[0]])
        vars(self).update(costs=tuple(ordered), default=check_finite("default", self.default))
        if self.range == (0, 0):
            raise ValueError("Every cost is 0, so there is nothing to bound.")

    @property
    def range(self) -> tuple[float, float]:
        costs = [0.0, self.default, *(cost for _, cost in self.costs)]
        return min(costs), max(costs)

    @property
    def labels(self) -> tuple[Any, ...]:
        return tuple(dict.fromkeys(label for pair, _ in self.costs for label in pair))

    @property
    def definition(self) -> str:
        listed = (f"{c:.15g} for {name_of(t)} taken as {name_of(p)}" for (t, p), c in self.costs)
        return "; ".join([*listed, f"{self.default:.15g} for any other error"])

    def loss(self, predictions: Predictions) -> Floats:
        n_classes = len(predictions.classes or ())
        # Each (true, predicted) pair is coded as one number, so that its cost is looked up once.
        pairs = predictions.truth.astype(np.int64) * n_classes + predictions.predicted
        distinct, of_row = np.unique(pairs, return_inverse=True)
        listed = {tuple(map(predictions.position, pair)): cost for pair, cost in self.costs}
        cells = (divmod(pair, n_classes) for pair in distinct.tolist())
        return np.array([listed.get((t, p), self.default * (t != p)) for t, p in cells])[of_row]


@dataclass(frozen=True)
class LabelMetric(Metric):
    """The base of the metrics that set the class ``label`` against all others.

    By default a row is wrong if it has the label or is predicted as it, but not both. Recall,
    precision and their kin share that loss, and differ in the ``rows`` that count.
    """

    label: Any

    at_least = True
    word = ""  # the metric's name in its title

    def __post_init__(self) -> None:
        vars(self).update(label=plain_label("label", self.label))

    @property
    def title(self) -> str:
        return f"{self.word} for {name_of(self.label)}"

    @property
    def labels(self) -> tuple[Any, ...]:
        return (self.label,)

    def loss(self, predictions: Predictions) -> Any:
        return predictions.is_true(self.label) != predictions.is_predicted(self.label)

    @property
    def reads_one_label(self) -> bool:
        """Whether all that matters is if a row has ``label``, and if it is predicted as it.

        The types must match exactly, since a user's subclass may read more.
        """
        return type(self) in (Recall, Specificity, Precision, NegativePredictiveValue, F1)

    def outcomes(self, label: Any) -> Outcomes:
        if not self.reads_one_label:
            return super().outcomes(label)
        # Try the metric on two rows of class ``label``: one is predicted as the metric's own label,
        # which has the code 0, and one as another, with the code 1.
        truth = np.full(2, int(label != self.label))
        two_rows = Predictions(truth, np.arange(2), {self.label: 0})
        is_counted = self.rows(two_rows)
        wrong = self.loss(two_rows)
        return Outcomes(any(is_counted & wrong), any(is_counted & ~wrong), not all(is_counted))


@dataclass(frozen=True)
class Recall(LabelMetric):
    """The share of the rows of class ``label`` that are predicted as it is at least the bound.

    ``Sensitivity`` is another name for this class.

    Read more in :doc:`/metrics`.

    Parameters
    ----------
    label : object
        The class that is set against all others, as it is written in ``y``.

    See Also
    --------
    Specificity : The same for the other rows.
    sk_pacbayes.CertifiedThresholdClassifier : Meets a target on it.
    """

    word = "sensitivity (recall)"

    def rows(self, predictions: Predictions) -> Mask:
        return predictions.is_true(self.label)


Sensitivity = Recall


@dataclass(frozen=True)
class Specificity(LabelMetric):
    """The share of the other rows that are not predicted as ``label`` is at least the bound.

    Read more in :doc:`/metrics`.

    Parameters
    ----------
    label : object
        The class that is set against all others, as it is written in ``y``.

    See Also
    --------
    Recall : The same for the rows of the class.
    sk_pacbayes.CertifiedThresholdClassifier : Meets a target on it.
    """

    word = "specificity"

    def rows(self, predictions: Predictions) -> Mask:
        return ~predictions.is_true(self.label)


@dataclass(frozen=True)
class Precision(LabelMetric):
    """The share of the rows predicted as ``label`` that have it is at least the bound.

    Read more in :doc:`/metrics`.

    Parameters
    ----------
    label : object
        The class that is set against all others, as it is written in ``y``.

    See Also
    --------
    NegativePredictiveValue : The same for the other predictions.
    sk_pacbayes.CertifiedThresholdClassifier : Meets a target on it.
    """

    word = "precision"
    rows_depend_on_model = True

    def rows(self, predictions: Predictions) -> Mask:
        return predictions.is_predicted(self.label)


@dataclass(frozen=True)
class NegativePredictiveValue(LabelMetric):
    """The share of the rows not predicted as ``label`` that lack it is at least the bound.

    Read more in :doc:`/metrics`.

    Parameters
    ----------
    label : object
        The class that is set against all others, as it is written in ``y``.

    See Also
    --------
    Precision : The same for the predictions of the class.
    """

    word = "negative predictive value"
    rows_depend_on_model = True

    def rows(self, predictions: Predictions) -> Mask:
        return ~predictions.is_predicted(self.label)


@dataclass(frozen=True)
class F1(LabelMetric):
    """The harmonic mean of precision and recall for ``label`` is at least the bound.

    Read more in :doc:`/metrics`.

    Parameters
    ----------
    label : object
        The class that is set against all others, as it is written in ``y``.

    See Also
    --------
    Precision : The share of the class's predictions that are right.
    Recall : The share of the class that is found.
    """

    word = "F1"
    in_percent = is_row_mean = False
    rows_depend_on_model = True

    def rows(self, predictions: Predictions) -> Mask:
        return predictions.is_true(self.label) | predictions.is_predicted(self.label)

    def value(self, loss: float) -> float:
        # F1 is no mean over rows, but the Jaccard index TP/(TP + FP + FN) is one, over the rows
        # that count. F1 rises with it, so a bound on the index gives a bound on F1.
        jaccard = 1 - loss
        return 2 * jaccard / (1 + jaccard)


@dataclass(frozen=True)
class SelectionRate(LabelMetric):
    """The share of rows that are predicted as ``label`` is at least the bound.

    It asks nothing of their true class. For an upper bound as well, call
    :meth:`~sk_pacbayes.Certificate.two_sided`.

    Read more in :doc:`/metrics`.

    Parameters
    ----------
    label : object
        The class that is set against all others, as it is written in ``y``.

    See Also
    --------
    Gap : Compares it between subgroups, for demographic parity.
    Precision : The share of those predictions that are right.
    """

    word = "the selection rate"

    def loss(self, predictions: Predictions) -> Mask:
        return ~predictions.is_predicted(self.label)


@dataclass(frozen=True)
class Brier(LabelMetric):
    """The mean squared error of the probability of ``label`` is at most the bound.

    Read more in :doc:`/metrics`.

    Parameters
    ----------
    label : object
        The class whose score is read, as it is written in ``y``. It is set against all others.

    See Also
    --------
    AUC : Reads only the order of the scores.
    """

    word = "the Brier score"
    at_least = in_percent = False
    scores = "probabilities"

    def loss(self, predictions: Predictions) -> Floats:
        return (predictions.scores[self.label] - predictions.is_true(self.label)) ** 2


@dataclass(frozen=True)
class AUC(LabelMetric):
    """The chance that a row of class ``label`` scores above another row is at least the bound.

    This is the area under the ROC curve. A tie counts as a half. The bound depends on the order of
    the scores alone. With groups, one row is drawn from each by ``random_state``.

    Read more in :doc:`/metrics`.

    Parameters
    ----------
    label : object
        The class whose score is read, as it is written in ``y``. It is set against all others.

    See Also
    --------
    Brier : Reads the scores as probabilities.
    """

    word = "AUC"
    in_percent = is_row_mean = False
    scores = "ranks"
    method = "auc"

    def scores_by_class(self, predictions: Predictions) -> tuple[Floats, Floats]:
        """The scores of the smaller class, and those of the larger.

        If ``label`` is the larger class, both are negated. So a good model always gives the first
        array the higher values.
        """
        has_label = predictions.is_true(self.label)
        own = predictions.scores[self.label][has_label]
        others = predictions.scores[self.label][~has_label]
        return (own, others) if own.size <= others.size else (-others, -own)

    def unit_losses(self, predictions: Predictions) -> Floats:
        """For each row of the smaller class, the share of the larger that is on its wrong side.

        Their mean is one minus the AUC. All of them read the same rows of the larger class, so
        they are not independent, and need the method "auc".
        """
        fewer, more = map(np.sort, self.scores_by_class(predictions))
        # A tie is counted by one of the two searches, and so as a half.
        wins = (more.searchsorted(fewer, "left") + more.searchsorted(fewer, "right")) / 2
        return (more.size - wins) / more.size
