"""Getting a score from 0 to 1 out of a model, to compare with a threshold.

The candidate thresholds are a fixed grid from 0 to 1. Probabilities are used as they are. The
values of a ``decision_function`` are standardised, and go through the logistic function.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from sk_pacbayes._holdout.model_outputs import PREDICTED, Columns, FittedModel, Outputs
from sk_pacbayes._utils.checks import Floats

SCORE = ("score",)
Scale = tuple[float, float]
"""The centre and the spread by which decision values are standardised."""
AS_IT_IS = (0.0, 1.0)


def scale_for(values: Floats) -> Scale:
    """The centre and spread for these decision values of training rows.

    The grid is fine enough for values whose size is about 0.1 to 10, so those are left as they are.
    """
    values = values[np.isfinite(values)]
    if not values.size or not np.ptp(values):
        return AS_IT_IS
    centre = float(np.median(values))
    spread = float(np.median(np.abs(values - centre)[values != centre]))
    # Near a value, the thresholds are about 3% of it apart, and never closer than 0.03.
    if np.abs(values).max() < 30 and spread > 0.1 * max(1, abs(centre)):
        return AS_IT_IS
    return centre, spread


@dataclass(frozen=True)
class _ThresholdReader(Outputs):
    scale: Scale = AS_IT_IS

    def on_unit_scale(self, model: FittedModel, scores: Floats) -> Floats:
        if hasattr(model.model, "predict_proba"):
            return np.maximum(scores, 0)
        centre, spread = self.scale
        return np.asarray(expit((scores - centre) / spread))


@dataclass(frozen=True)
class LabelScore(_ThresholdReader):
    """The score of ``label``, and as the prediction the best of the other classes."""

    label: Any = None

    def raw(self, model: FittedModel, X: Any) -> Floats:
        return model.score_of(model.scores(X), self.label)

    def __call__(self, model: FittedModel, X: Any) -> Columns:
        scores = model.scores(X)
        classes = model.classes
        others = np.flatnonzero([each != self.label for each in classes.tolist()])
        if not others.size:
            raise ValueError(f"The model knows one class, {self.label!r}; a threshold needs two.")
        return {
            SCORE: self.on_unit_scale(model, model.score_of(scores, self.label)),
            PREDICTED: classes[others[scores[:, others].argmax(axis=1)]],
            **self.of_scores(model, scores),
        }


@dataclass(frozen=True)
class Confidence(_ThresholdReader):
    """The model's own prediction, and its score for that class."""

    def raw(self, model: FittedModel, X: Any) -> Floats:
        return np.asarray(model.scores(X).max(axis=1))

    def __call__(self, model: FittedModel, X: Any) -> Columns:
        outputs = super().__call__(model, X)
        scores = model.scores(X)
        order = np.argsort(model.classes)
        columns = order[np.searchsorted(model.classes[order], outputs[PREDICTED])]
        own = scores[np.arange(len(scores)), columns]
        return {**outputs, SCORE: self.on_unit_scale(model, own)}
