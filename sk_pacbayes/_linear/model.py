"""A Gaussian over linear models, and what it does on rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sk_pacbayes._linear.chances import certified_losses, label_chances, margins_of
from sk_pacbayes._linear.scaling import Scaling
from sk_pacbayes._utils.checks import Floats, Ints
from sk_pacbayes._utils.labels import Labels, distinct, positions, union
from sk_pacbayes._utils.parallel import Workers
from sk_pacbayes._utils.rows import chunks


def known_rows(y: Labels, classes: Labels) -> tuple[Ints, Ints]:
    """The rows whose label is one of ``classes``, and the position of that label among them."""
    everything = union(classes, distinct(y), "the certifying rows")
    places = np.full(everything.size, -1)
    places[positions(classes, everything)] = np.arange(classes.size)
    truth = places[positions(y, everything)]
    known = np.flatnonzero(truth >= 0)
    return known, truth[known]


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
        """A drawn model's scores, over ``σ‖x‖``, are these plus standard normal noise."""
        rows = self.scaling.rows(X)
        scores = rows.scores(self.weights) / (self.sigma * rows.lengths())
        return margins_of(scores, self.classes.size)

    def chances(self, X: Any, workers: Workers) -> Floats:
        """The chance of each class on each row."""
        return self._in_chunks(_chances, workers, X)

    def losses(self, X: Any, y: Labels, workers: Workers) -> Floats:
        """Each row's chance of an error, never too low."""
        known, truth = known_rows(y, self.classes)
        losses = np.ones(y.size)
        if known.size:
            losses[known] = self._in_chunks(_losses, workers, X[known], truth)
        return losses

    def draw(self, X: Any, generator: np.random.Generator, workers: Workers) -> Labels:
        """The label that a model of its own gives each row.

        Only a model's scores on that one row matter, so they are drawn in place of its weights.
        """
        margins = self._in_chunks(GaussianLinear.margins, workers, X)
        margins += generator.standard_normal(margins.shape)
        return self.classes[margins.argmax(axis=1)]

    def plain_model(self, n_columns: int, classes: Labels) -> tuple[Floats, Floats]:
        """The mean's coefficients and intercepts in the given units, laid out for ``classes``.

        Those may include classes that are never predicted, whose intercept is minus infinity.
        """
        slopes, constants = self.scaling.in_given_units(self.weights, n_columns)
        places = positions(self.classes, classes)
        coefficients = np.zeros((classes.size, n_columns))
        intercepts = np.full(classes.size, -np.inf)
        intercepts[places] = 0
        # Of two classes, only the second has weights.
        coefficients[places[-len(slopes) :]] = slopes
        intercepts[places[-len(slopes) :]] = constants
        if classes.size == 2:
            return np.diff(coefficients, axis=0), np.diff(intercepts)
        return coefficients, intercepts

    def _in_chunks(
        self, function: Callable[..., Floats], workers: Workers, X: Any, *by_row: NDArray[Any]
    ) -> Floats:
        def load(part: slice) -> list[Any]:
            return [values[part] for values in (X, *by_row)]

        parts = chunks(X, X.shape[0], self.classes.size)
        return np.concatenate(list(workers.map(_call, (function, self), parts, load=load)))


def _call(shared: tuple[Callable[..., Floats], GaussianLinear], chunk: list[Any]) -> Floats:
    function, model = shared
    return function(model, *chunk)


def _chances(model: GaussianLinear, X: Any) -> Floats:
    return label_chances(model.margins(X))


def _losses(model: GaussianLinear, X: Any, truth: Ints) -> Floats:
    return certified_losses(model.margins(X), truth)
