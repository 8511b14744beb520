"""What a fixed predictor said on some rows, beside the truth."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sk_pacbayes._utils.checks import Floats, Ints

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Predictions:
    """One entry for each row.

    Attributes
    ----------
    truth, predicted : positions among ``classes``, or for regression the numbers themselves
    classes : the position of each label; None for regression
    scores : by label, where a metric needs them
    groups : each row's group, as a number
    accepted : the rows that a selective classifier handles
    old : the predictions of the model that this one is compared with
    seed : for the claims that need a random draw. None gives a fresh draw each time
    heaviest : in an audit, the largest weight that the table has in each row's subgroup
    """

    truth: NDArray[Any]
    predicted: NDArray[Any]
    classes: Mapping[Any, int] | None = None
    scores: Mapping[Any, Floats] = field(default_factory=dict)
    groups: Ints | None = None
    accepted: Mask | None = None
    old: "Predictions | None" = None
    seed: int | None = None
    heaviest: Floats | None = None

    def __len__(self) -> int:
        return len(self.truth)

    def position(self, label: Any) -> int:
        """Where the label stands among the classes, or -1, which no row has."""
        return (self.classes or {}).get(label, -1)

    def is_true(self, label: Any) -> Mask:
        return np.asarray(self.truth == self.position(label))

    def is_predicted(self, label: Any) -> Mask:
        return np.asarray(self.predicted == self.position(label))

    def is_wrong(self) -> Mask:
        return np.asarray(self.truth != self.predicted)

    def as_given(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """``y_true`` and ``y_pred`` as the user knows them, in arrays of their own."""
        if self.classes is None:
            truth, predicted = (
                each.astype(float if each.dtype.kind == "f" else each.dtype)
                for each in (self.truth, self.predicted)
            )
            return truth, predicted
        labels = list(self.classes)
        names = np.array(labels, dtype=object if isinstance(labels[0], str) else None)
        return names[self.truth], names[self.predicted]

    def take(self, rows: Ints) -> "Predictions":
        return Predictions(
            self.truth[rows],
            self.predicted[rows],
            self.classes,
            {label: scores[rows] for label, scores in self.scores.items()},
            None if self.groups is None else self.groups[rows],
            None if self.accepted is None else self.accepted[rows],
            None if self.old is None else self.old.take(rows),
            self.seed,
            None if self.heaviest is None else self.heaviest[rows],
        )

    def split(self, parts: Ints, n_parts: int) -> Iterator["Predictions"]:
        """The rows of part 0, of part 1 and so on, each in their own order."""
        ends = np.cumsum(np.bincount(parts, minlength=n_parts))
        return map(self.take, np.split(np.argsort(parts, kind="stable"), ends[:-1]))
