"""A Gaussian distribution over linear models: its predictions, and its expected errors."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sk_pacbayes._linear.chances import certified_losses, label_chances, margins_of
from sk_pacbayes._linear.scaling import Scaling
from sk_pacbayes._utils.checks import Floats, Ints
from sk_pacbayes._utils.labels import Labels, positions
from sk_pacbayes._utils.parallel import Workers


@dataclass(frozen=True)
class GaussianLinear:
    """``N(weights, sigma²·I)`` over linear models of the scaled columns and a constant.

    ``classes`` are the labels that it can give.
    """

    scaling: Scaling
    classes: Labels
    weights: Floats
    sigma: float

    def margins(self, X: Any) -> Floats:
        """The mean model's scores over ``σ‖x‖``. A drawn model adds standard normal noise."""
        rows = self.scaling.rows(X)
        scores = rows.scores(self.weights) / (self.sigma * rows.lengths())
        return margins_of(scores, self.classes.size)

    def chances(self, X: Any, workers: Workers) -> Floats:
        """The chance of each class on each row."""
        return workers.in_chunks(GaussianLinear._chunk_chances, self, X, self.classes.size)

    def losses(self, X: Any, truth: Ints, workers: Workers) -> Floats:
        """Each row's chance of an error, never too low. ``truth`` has positions in ``classes``."""
        return workers.in_chunks(GaussianLinear._chunk_losses, self, X, self.classes.size, truth)

    def draw(self, X: Any, generator: np.random.Generator, workers: Workers) -> Labels:
        """For each row, the label from a model that is drawn for that row alone.

        Only the model's scores on that row matter, so they are drawn in place of its weights.
        """
        margins = workers.in_chunks(GaussianLinear.margins, self, X, self.classes.size)
        margins += generator.standard_normal(margins.shape)
        return self.classes[margins.argmax(axis=1)]

    def coef_and_intercept(self, n_columns: int, classes: Labels) -> tuple[Floats, Floats]:
        """The mean model in scikit-learn's layout, for the unscaled columns.

        ``classes`` may include some that had no training rows. They are never predicted, so their
        intercept is minus infinity.
        """
        slopes = self.weights[:-1].T / self.scaling.spreads
        places = positions(self.classes, classes)
        coefficients = np.zeros((classes.size, n_columns))
        intercepts = np.full(classes.size, -np.inf)
        intercepts[places] = 0
        weighted = places[-len(slopes) :]  # of two classes, only the second has weights
        coefficients[np.ix_(weighted, self.scaling.columns)] = slopes
        intercepts[weighted] = self.weights[-1] - slopes @ self.scaling.means
        if classes.size == 2:
            return np.diff(coefficients, axis=0), np.diff(intercepts)
        return coefficients, intercepts

    def _chunk_chances(self, X: Any) -> Floats:
        return label_chances(self.margins(X))

    def _chunk_losses(self, rows: tuple[Any, Ints]) -> Floats:
        return certified_losses(self.margins(rows[0]), rows[1])
