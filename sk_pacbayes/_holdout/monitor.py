"""A bound that may be watched while labels arrive."""

import copy
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from sk_pacbayes._certificate.caveats import Caveat, announce
from sk_pacbayes._certificate.certificate import Certificate
from sk_pacbayes._certificate.claims import Claim
from sk_pacbayes._certificate.figures import counted, figure
from sk_pacbayes._certificate.issuing import issue
from sk_pacbayes._diagnostics.argument_checks import index_caveats
from sk_pacbayes._holdout.asked_metrics import MetricRequest, check_metrics, unseen_label
from sk_pacbayes._holdout.fixed_model import predictions_of
from sk_pacbayes._holdout.label_tally import LabelTally
from sk_pacbayes._holdout.loss_stream import LossStream
from sk_pacbayes._holdout.model_outputs import PREDICTED
from sk_pacbayes._tabular.cells import folded
from sk_pacbayes._utils.checks import check_chance, check_finite, refusal
from sk_pacbayes._utils.labels import check_labels, check_numbers, one_target
from sk_pacbayes._version import __version__
from sk_pacbayes.metrics import AcceptedErrorRate, Coverage, ErrorRate, Metric
from sk_pacbayes.metrics._base import AboutMetric
from sk_pacbayes.metrics._predictions import Predictions


def _check_metric(metric: Any) -> Metric:
    reads_more = isinstance(metric, AcceptedErrorRate | Coverage | AboutMetric)
    if reads_more or not isinstance(metric, Metric) or metric.scores or not metric.is_row_mean:
        allowed = "one of sk_pacbayes.metrics that is a mean over rows, of y_true and y_pred alone"
        raise refusal("metric", metric, allowed)
    return check_metrics(metric)[0]


def _promised_loss(metric: Metric, promise: float) -> float:
    low, high = metric.range
    loss = 1 - promise if metric.at_least else promise
    if not low <= loss <= high:
        least, most = sorted(map(metric.value, (0, 1)))
        raise refusal("promise", promise, f"a value of {metric!r}, from {least:g} to {most:g}")
    return (loss - low) / (high - low)


def _mismatch(labels: LabelTally) -> list[Caveat]:
    text = labels.mismatch()
    return [Caveat.of("label-mismatch", text)] if text else []


def _widened(values: Any) -> Any:
    """In the types that a certificate hands to a loss. Narrow integers would wrap around."""
    if values.dtype.kind in "iu":
        return np.array(values.tolist())
    return values.astype(object) if values.dtype.kind == "U" else values


class _State(NamedTuple):
    """All that an update changes. It is replaced as a whole, so no reader sees half a batch."""

    stream: LossStream
    labels: LabelTally
    n_rows: int


class Monitor:
    """A bound on a metric that holds at all times at once, and an alarm for a broken promise.

    A certificate is for a number of rows that was fixed beforehand. Reading it again each week
    makes it false sooner or later. These figures may be read after every row, at the cost of about
    twice the margin. The rows must be independent, and labels must arrive without regard to whether
    the prediction was right.

    An update takes effect wholly or not at all. Several threads may update, read, copy and store
    one monitor.

    Read more in :doc:`/retrain`.

    Parameters
    ----------
    metric : Metric, default=None
        A mean over rows that needs no scores. None is ``ErrorRate()``.
    promise : float, default=None
        The value that the metric should keep to, such as a certificate's bound.
    delta : float, default=0.05
        The chance that ``bound`` is ever false, and apart from it that of ever a false alarm.

    Attributes
    ----------
    bound : float
        On the metric, in its own units and direction. It assumes that the source is unchanged.
    observed : float or None
        The metric on all rows so far.
    n : int
        The rows so far that count for the metric.
    alarm : bool
        Whether the rows have shown that ``promise`` is broken. Once true, it stays so. All rows
        so far are tested together, and each batch of 30 or more that count is tested by itself.
    alarm_at : int or None
        What ``n`` was at the row that raised the alarm, or at the end of the batch that did.
    certificate : Certificate
        The statement as of now.

    See Also
    --------
    MonitorDisplay : Draws its bounds over time.
    certify_predictions : A tighter bound, for a number of rows that was fixed beforehand.
    certify_comparison : Compares a retrained model with the one in use.

    Examples
    --------
    >>> monitor = Monitor(promise=0.05).update([0, 1] * 200, [0, 1] * 195 + [1, 0] * 5)
    >>> monitor.observed, monitor.alarm
    (0.025, False)
    >>> monitor.update([0, 1] * 50, [0, 0] * 50).alarm
    True
    """

    def __init__(
        self, metric: Metric | None = None, *, promise: float | None = None, delta: float = 0.05
    ) -> None:
        self._metric = _check_metric(ErrorRate() if metric is None else metric)
        self._promise = None if promise is None else check_finite("promise", promise)
        loss = None if self._promise is None else _promised_loss(self._metric, self._promise)
        self._state = _State(LossStream(loss, check_chance("delta", delta)), LabelTally(), 0)
        # A certificate names the release under which its evidence began to be gathered.
        self._release = __version__
        self._updating = threading.RLock()

    def __getstate__(self) -> dict[str, Any]:
        """Plain values, which skops can store too. A copy is made from these as well."""
        attributes = dict(vars(self))
        del attributes["_updating"]
        stream, labels, n_rows = attributes.pop("_state")
        return attributes | {
            "_stream": stream,
            "_n_rows": n_rows,
            "_class_sizes": tuple(labels.sizes.items()),
            "_predicted": set(labels.predicted),
        }

    def __setstate__(self, stored: dict[str, Any]) -> None:
        stored = dict(stored)
        labels = LabelTally().added(dict(stored.pop("_class_sizes")), stored.pop("_predicted"))
        # A copy is in memory, even if the stored arrays are mapped from a file.
        self._state = _State(copy.deepcopy(stored.pop("_stream")), labels, stored.pop("_n_rows"))
        self._updating = threading.RLock()
        vars(self).update(stored)

    # The evidence was gathered for these three, so they cannot be set.
    @property
    def metric(self) -> Metric:
        return self._metric

    @property
    def promise(self) -> float | None:
        return self._promise

    @property
    def delta(self) -> float:
        return self._state.stream.delta

    def _predictions(self, y_true: Any, y_pred: Any) -> Predictions:
        metric = self.metric
        if metric.task is None:  # a loss of the user's own takes the values as they are
            truth = one_target(y_true, None, "y_true")
            predicted = one_target(y_pred, truth.size, "y_pred")
            return Predictions(_widened(truth), _widened(predicted))
        check = check_numbers if metric.task == "regression" else check_labels
        y = check(y_true, name="y_true")
        for label in metric.labels:
            if isinstance(label, str) != (y.dtype.kind in "UO"):
                raise ValueError(
                    f"{metric!r} names the label {label!r}, which is of another type than those of "
                    f"y_true, such as {y[:1].tolist()[0]!r}."
                )
        request = MetricRequest(metric.task, self.delta)
        return predictions_of(request, y, {PREDICTED: y_pred}, None, name="y_pred")

    def update(self, y_true: Any, y_pred: Any) -> Self:
        """Add rows, in the order in which they arrived. A batch that is refused changes nothing.

        Parameters
        ----------
        y_true, y_pred : array-like of shape (n_samples,), or single values
            The truth and the predictions. Give each row once only. Cut the batches by the calendar
            or by their size, and never by looking at their errors.

        Returns
        -------
        self : Monitor
            The monitor.
        """
        for caveat in index_caveats(y_true=y_true, y_pred=y_pred):
            raise ValueError(caveat)
        y_true, y_pred = ([each] if np.ndim(each) == 0 else each for each in (y_true, y_pred))
        if np.size(y_true) or np.size(y_pred):
            rows = self._predictions(y_true, y_pred)
            losses = self.metric.unit_losses(rows).astype(float)
            with self._updating:
                stream, labels, n_rows = self._state
                labels = self._with_labels(labels, rows)
                self._state = _State(stream.added(losses), labels, n_rows + len(rows))
        return self

    def _with_labels(self, before: LabelTally, rows: Predictions) -> LabelTally:
        """The tally after these rows. It warns before they count, since that may be an error."""
        if rows.classes is None:
            return before
        classes = list(rows.classes)
        counts = np.bincount(rows.truth, minlength=len(classes)).tolist()
        after = before.added(
            {label: count for label, count in zip(classes, counts, strict=True) if count},
            {classes[place] for place in np.unique(rows.predicted)},
        )
        # A rare label may just not have come yet, so warn only if a row has another spelling of it.
        unseen = [label for label in self.metric.labels if label not in after]
        spellings = {folded(str(label)) for label in classes}
        announce(unseen_label(self.metric, x) for x in unseen if folded(str(x)) in spellings)
        if after.is_mismatched and not before.is_mismatched:
            announce(_mismatch(after))
        return after

    @property
    def n(self) -> int:
        return self._state.stream.n

    @property
    def alarm(self) -> bool:
        return self.alarm_at is not None

    @property
    def alarm_at(self) -> int | None:
        return self._state.stream.alarm_at

    def _caveats(self, state: _State) -> list[Caveat]:
        caveats = _mismatch(state.labels)
        if state.n_rows:
            unseen = [label for label in self.metric.labels if label not in state.labels]
            caveats = [unseen_label(self.metric, label) for label in unseen] + caveats
        if state.stream.alarm_at is not None and self.promise is not None:
            text = (
                f"After {counted(state.stream.alarm_at, 'rows')}, the alarm showed that this "
                f"promise is broken: {self.metric.sentence(figure(self.metric, self.promise))}. If "
                "the source has changed, the bound mixes the times before and after, and is not "
                "proved for new rows."
            )
            caveats.append(Caveat.of("alarm", text))
        return caveats

    def _draft(self, state: _State, caveats: Sequence[Caveat] = ()) -> Certificate:
        evidence = state.stream.evidence()
        claim = Claim(
            metric=self.metric,
            family="metrics",
            method="running",
            evidence=evidence,
            n_rows=evidence.n,
            observed_loss=(evidence.errors or 0) / evidence.n if evidence.n else None,
        )
        return Certificate(
            claims=(claim,),
            delta=self.delta,
            model="a monitored model",
            n_rows=state.n_rows,
            caveats=tuple(caveats),
        )

    # No caveat of a monitor changes a figure, so these two are spared the look at every label.
    @property
    def observed(self) -> float | None:
        return self._draft(self._state).headline.observed

    @property
    def bound(self) -> float:
        return issue(self._draft(self._state)).bound

    @property
    def certificate(self) -> Certificate:
        state = self._state
        issued = issue(self._draft(state, self._caveats(state)))
        return replace(issued, versions={**issued.versions, "sk-pacbayes": self._release})

    def __repr__(self) -> str:
        return (
            f"Monitor({self.metric!r}, promise={self.promise!r}, delta={self.delta!r}; "
            f"n={self.n}, alarm={self.alarm})"
        )
