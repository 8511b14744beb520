"""Readers of a model's outputs for a decision at a threshold: a score and a prediction."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sk_pacbayes._holdout.outputs import PREDICTED, Columns, FixedModel, Outputs

SCORE = ("score",)


@dataclass(frozen=True)
class LabelScore(Outputs):
    """The score of ``label``, and as the prediction the best of the other classes."""

    label: Any = None

    def __call__(self, model: FixedModel, X: Any) -> Columns:
        scores, classes = model.scores(X), model.classes
        others = np.flatnonzero([each != self.label for each in classes.tolist()])
        if not others.size:
            raise ValueError(f"The model knows one class, {self.label!r}; a threshold needs two.")
        return {
            SCORE: model.on_unit_scale(model.score_of(scores, self.label)).copy(),
            PREDICTED: classes[others[scores[:, others].argmax(axis=1)]],
            **self.of_scores(model, scores),
        }


@dataclass(frozen=True)
class Confidence(Outputs):
    """The model's own prediction, and its score for that class."""

    def __call__(self, model: FixedModel, X: Any) -> Columns:
        outputs, scores = super().__call__(model, X), model.scores(X)
        order = np.argsort(model.classes)
        columns = order[np.searchsorted(model.classes[order], outputs[PREDICTED])]
        return {**outputs, SCORE: model.on_unit_scale(scores[np.arange(len(scores)), columns])}
