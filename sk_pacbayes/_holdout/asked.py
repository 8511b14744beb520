"""What is asked about a fixed predictor, checked before any model is run."""

import reprlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any

from sk_pacbayes._base.subgroups import Subgroups
from sk_pacbayes._holdout.outputs import FixedModel
from sk_pacbayes._utils.checks import Ints, check_chance, refusal
from sk_pacbayes.metrics import ErrorQuantile, Metric
from sk_pacbayes.metrics._base import check_storable


def check_metrics(metrics: Any) -> tuple[Metric, ...]:
    """A list of metrics, one alone, or None. One that is listed twice is paid for once."""
    listed = [] if metrics is None else [metrics] if isinstance(metrics, Metric) else metrics
    listed = list(listed) if isinstance(listed, Iterable) else [None]
    if not all(isinstance(metric, Metric) for metric in listed):
        allowed = (
            "a list of objects from sk_pacbayes.metrics, such as [Recall('sick'), ErrorRate()]"
        )
        raise refusal("metrics", metrics, allowed)
    functions: dict[Metric, Any] = {}
    for metric in listed:
        check_storable(metric)
        function = getattr(metric, "function", None)
        if functions.setdefault(metric, function) != function:
            raise ValueError(f"Two different losses are both {metric!r}. Give each its own name.")
    return tuple(functions)


def task_of(metrics: Iterable[Metric]) -> str | None:
    """What the metrics are for, or None if they suit both classification and regression."""
    return next(filter(None, (metric.task for metric in metrics)), None)


@dataclass(frozen=True)
class Question:
    task: str
    delta: float
    metrics: tuple[Metric, ...] = ()
    subgroups: Subgroups | None = None

    @classmethod
    def of(
        cls, task: str, delta: Any, metrics: tuple[Metric, ...], subgroups: Subgroups | None = None
    ) -> "Question":
        for metric in metrics:
            if metric.task not in (None, task):
                raise ValueError(f"{metric!r} is a metric for {metric.task}, but this is {task}.")
        if task == "regression":
            metrics = metrics or (ErrorQuantile(),)
        return cls(task, check_chance("delta", delta), metrics, subgroups)

    @property
    def scored(self) -> tuple[Any, ...]:
        """The labels whose scores are read."""
        return tuple(dict.fromkeys(x for each in self.metrics if each.scores for x in each.labels))

    def on(self, rows: Ints) -> "Question":
        return replace(self, subgroups=self.subgroups and self.subgroups.take(rows))

    def check_labels(self, classes: Collection[Any]) -> None:
        for metric in self.metrics:
            for label in (label for label in metric.labels if label not in classes):
                brief = reprlib.Repr()
                brief.maxlist = 20
                raise ValueError(
                    f"{metric!r} names the label {label!r}, which is not among the classes "
                    f"{brief.repr(list(classes))}."
                )

    def check_model(self, model: FixedModel) -> None:
        for metric in self.metrics:
            if metric.scores:
                model.check_scores(repr(metric), probabilities=metric.scores == "probabilities")
