"""Running one fixed model on rows: once, a chunk at a time."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sk_pacbayes._tabular.categories import Categories, with_categories
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.checks import Floats, Ints, noting
from sk_pacbayes._utils.labels import Labels, as_numbers
from sk_pacbayes._utils.model_types import classes_of
from sk_pacbayes._utils.parallel import Workers
from sk_pacbayes._utils.private_copies import input_for
from sk_pacbayes._utils.rows import as_span, chunks, take


@dataclass(frozen=True)
class FittedModel:
    """A fitted model, with the category lists of its training rows."""

    model: Any
    categories: Categories | None = None

    def call(self, method: str, X: Any) -> Any:
        with noting(model_types.type_name(self.model), method):
            rows = input_for(self.model, with_categories(X, self.categories))
            return getattr(self.model, method)(rows)

    def check_scores(self, needed_by: str, *, probabilities: bool = False) -> None:
        methods = ["predict_proba"] if probabilities else ["predict_proba", "decision_function"]
        if not any(hasattr(self.model, method) for method in methods):
            kind = model_types.type_name(model_types.unwrap(self.model)[1])
            raise ValueError(
                f"{needed_by} needs scores, but {kind} has no {' and no '.join(methods)}."
            )
        shape = getattr(model_types.unwrap(self.model)[1], "decision_function_shape", None)
        n_classes = len(getattr(self.model, "classes_", ()))
        if shape == "ovo" and n_classes > 2 and not hasattr(self.model, "predict_proba"):
            raise ValueError(
                f"{needed_by} needs a score for each class, and decision_function_shape='ovo' "
                "gives one for each pair. Use 'ovr'."
            )

    def scores(self, X: Any) -> Floats:
        """A column for each of its classes: probabilities, or else its decision function."""
        method = "predict_proba" if hasattr(self.model, "predict_proba") else "decision_function"
        table = as_numbers(self.call(method, X), f"the output of {method}")
        if method == "decision_function" and table.ndim == 1:
            table = np.column_stack([-table, table])
        if table.shape != (X.shape[0], self.classes.size):
            raise ValueError(
                f"{method} must give a score for each row and each of {self.classes.size} "
                f"classes; got the shape {table.shape}."
            )
        return table

    def score_of(self, scores: Floats, label: Any) -> Floats:
        """One column of ``scores``. A class that it does not know gets the least score."""
        classes = self.classes.tolist()
        if label in classes:
            return scores[:, classes.index(label)]
        least = 0.0 if hasattr(self.model, "predict_proba") else -np.inf
        return np.full(len(scores), least)

    @property
    def classes(self) -> Labels:
        return classes_of(self.model)


Columns = Mapping[Any, NDArray[Any]]
"""What a model says about some rows: named arrays, with an entry for each row."""

PREDICTED = ("predicted",)
"""The key of the predictions. Scores stand under their labels, which are never tuples."""


@dataclass(frozen=True)
class Outputs:
    """Reads a model's predictions on a chunk of rows, and the scores of the ``scored`` labels."""

    scored: tuple[Any, ...] = ()

    def __call__(self, model: FittedModel, X: Any) -> Columns:
        predicted = np.asarray(model.call("predict", X))
        if predicted.shape not in ((X.shape[0],), (X.shape[0], 1)):
            raise ValueError(
                f"predict must give one value for each of {X.shape[0]} rows; the predictions have "
                f"the shape {predicted.shape}."
            )
        scores = self.of_scores(model, model.scores(X)) if self.scored else {}
        return {PREDICTED: predicted.ravel(), **scores}

    def of_scores(self, model: FittedModel, scores: Floats) -> Columns:
        return {label: model.score_of(scores, label).copy() for label in self.scored}


def run(reader: Outputs, model: FittedModel, X: Any, rows: Ints, workers: Workers) -> Columns:
    """Call the reader on these increasing rows of ``X``, in chunks, and join the results."""
    parts = chunks(X, rows.size, len(getattr(model.model, "classes_", ())) or 1)
    read = list(workers.map(reader, model, parts, load=lambda part: take(X, as_span(rows[part]))))
    return {key: np.concatenate([each[key] for each in read]) for key in read[0]}
