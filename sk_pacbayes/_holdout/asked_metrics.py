"""What is asked about a fixed predictor, checked before any model is run."""

import reprlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from sk_pacbayes._base.subgroups import Subgroups
from sk_pacbayes._certificate.caveats import Caveat
from sk_pacbayes._certificate.designs import Design, design_for
from sk_pacbayes._certificate.known_shares import KnownShares
from sk_pacbayes._diagnostics.label_mismatch import spelling
from sk_pacbayes._holdout.model_outputs import FittedModel
from sk_pacbayes._utils.checks import Ints, check_chance, refusal
from sk_pacbayes._utils.labels import (
    Labels,
    check_labels,
    check_numbers,
)
from sk_pacbayes._utils.rows import as_array
from sk_pacbayes.metrics import (
    AUC,
    F1,
    ErrorQuantile,
    Gap,
    Metric,
    Precision,
    Recall,
    SelectionRate,
)
from sk_pacbayes.metrics._base import check_storable
from sk_pacbayes.metrics._gap import without_gap
from sk_pacbayes.metrics._predictions import Predictions


def check_metrics(metrics: Any) -> tuple[Metric, ...]:
    """A list of metrics, one alone, or None. One that is listed twice counts once."""
    if metrics is None:
        return ()
    listed = [metrics] if isinstance(metrics, Metric) else metrics
    listed = list(listed) if isinstance(listed, Iterable) else [None]
    if not all(isinstance(metric, Metric) for metric in listed):
        allowed = (
            "a list of objects from sk_pacbayes.metrics, such as [Recall('sick'), ErrorRate()]"
        )
        raise refusal("metrics", metrics, allowed)
    functions: dict[Metric, Any] = {}
    for metric in listed:
        check_storable(metric)
        function = getattr(without_gap(metric), "function", None)
        if functions.setdefault(without_gap(metric), function) != function:
            raise ValueError(f"Two different losses are both {metric!r}. Give each its own name.")
    return tuple(dict.fromkeys(listed))


def check_gaps(metrics: Iterable[Metric], *, has_subgroups: bool) -> None:
    if not has_subgroups and any(isinstance(metric, Gap) for metric in metrics):
        raise ValueError("Gap compares subgroups: pass by, with two or more different values.")


def _has_fractions(values: Any) -> bool:
    array = as_array(values)
    return array.dtype.kind == "f" and bool(np.any(np.abs(np.modf(array)[0]) > 0))


def task_for(metrics: tuple[Metric, ...], model: Any, *values: Any) -> str:
    """ "classification" or "regression": by the model's tags, else the metrics, else the values."""
    if hasattr(model, "__sklearn_tags__") and (is_regressor(model) or is_classifier(model)):
        return "regression" if is_regressor(model) else "classification"
    if task := next(filter(None, (metric.task for metric in metrics)), None):
        return task
    # With neither a model nor a metric, fractions are more likely scores, passed by mistake.
    is_open = (metrics or model is not None) and not len(getattr(model, "classes_", ()))
    if is_open and any(map(_has_fractions, values)):
        return "regression"
    return "classification"


def check_targets(task: str, values: Any, n_rows: int | None, name: str) -> Labels:
    if task == "regression":
        return check_numbers(values, n_rows, name)
    try:
        return check_labels(values, n_rows, name)
    except ValueError as error:
        if "continuous" in str(error):
            error.add_note("For regression, put a metric such as ErrorQuantile() in metrics.")
        raise


def _unknown_label(metric: Metric, label: Any, classes: Collection[Any]) -> ValueError:
    brief = reprlib.Repr()
    brief.maxlist = 20
    return ValueError(
        f"{metric!r} names the label {label!r}, which is not among the classes "
        f"{brief.repr(list(classes))}."
    )


def unseen_label(metric: Metric, label: Any) -> Caveat:
    return Caveat.of(
        "unseen-label",
        f"{metric!r} names the label {label!r}, which no row has had so far. If the rows spell it "
        "otherwise, its figures are not about the class that you mean.",
    )


@dataclass(frozen=True)
class MetricRequest:
    """The metrics to bound, with the level and the subgroups for them.

    ``design`` is the sampling design that the user has asked for, if any. ``seed`` is for the
    claims that need a random draw: an AUC with groups, and a comparison of two AUCs.
    """

    task: str
    delta: float
    metrics: tuple[Metric, ...] = ()
    subgroups: Subgroups | None = None
    design: Design | None = None
    seed: int | None = None

    @classmethod
    def of(
        cls,
        task: str,
        delta: Any,
        metrics: tuple[Metric, ...],
        subgroups: Subgroups | None = None,
        prevalence: Any = None,
        seed: int | None = None,
    ) -> "MetricRequest":
        for metric in metrics:
            if metric.task not in (None, task):
                raise ValueError(f"{metric!r} is a metric for {metric.task}, but this is {task}.")
        if task == "regression":
            metrics = metrics or (ErrorQuantile(),)
        return cls(
            task,
            check_chance("delta", delta),
            metrics,
            subgroups,
            None if prevalence is None else KnownShares.from_argument(prevalence, task),
            seed,
        )

    def with_classes_checked(
        self, seen: Collection[Any], known: Collection[Any], groups: Ints | None
    ) -> "MetricRequest":
        """With its design checked against the classes that the rows have, and any others."""
        design = self.design and self.design.with_classes(seen, known, groups, self.metrics)
        return replace(self, design=design)

    def with_classes_of(self, rows: Predictions) -> "MetricRequest":
        """``with_classes_checked`` for the classes of these rows and of their predictions."""
        if self.design is None:
            return self
        classes = list(rows.classes or ())
        seen = [classes[k] for k in np.unique(rows.truth)]
        return self.with_classes_checked(seen, classes, rows.groups)

    def design_for(self, rows: Predictions) -> Design:
        return design_for(rows.groups, self.design).on(rows)

    @property
    def scored(self) -> tuple[Any, ...]:
        """The labels whose scores are read."""
        return tuple(dict.fromkeys(x for each in self.metrics if each.scores for x in each.labels))

    def on(self, rows: Ints) -> "MetricRequest":
        return replace(self, subgroups=self.subgroups and self.subgroups.take(rows))

    def check_labels(self, classes: Collection[Any]) -> None:
        """Refuse a label that is not in a full list of the classes."""
        for metric in self.metrics:
            for label in metric.labels:
                if label not in classes:
                    raise _unknown_label(metric, label, classes)

    def unseen_labels(self, seen: Collection[Any]) -> list[str]:
        """Caveats for labels that no row has. The rows may just lack that class."""
        caveats: list[str] = []
        for metric in self.metrics:
            # Without the label these measure nothing, so beside several classes it is a slip.
            is_pointless = len(seen) > 1 and isinstance(
                without_gap(metric), Recall | Precision | F1 | AUC | SelectionRate
            )
            for label in (label for label in metric.labels if label not in seen):
                is_other_type = isinstance(label, str) != isinstance(next(iter(seen)), str)
                spellings = (spelling(str(each), keep_case=False) for each in seen)
                if (
                    is_pointless
                    or is_other_type
                    or spelling(str(label), keep_case=False) in spellings
                ):
                    raise _unknown_label(metric, label, seen)
                caveats.append(unseen_label(metric, label))
        return caveats

    def check_model(self, model: FittedModel) -> None:
        for metric in self.metrics:
            if metric.scores:
                model.check_scores(repr(metric), probabilities=metric.scores == "probabilities")
