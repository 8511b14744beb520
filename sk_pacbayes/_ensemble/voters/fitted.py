"""Fitted voters, and their votes on a chunk of rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sk_pacbayes._tabular.categories import Categories, with_categories
from sk_pacbayes._tabular.fitted_steps import transformed_by
from sk_pacbayes._utils import trees
from sk_pacbayes._utils.checks import Floats, Ints, noting
from sk_pacbayes._utils.input_validator import InputValidator
from sk_pacbayes._utils.labels import Labels, position_type, positions
from sk_pacbayes._utils.model_types import FORESTS
from sk_pacbayes._utils.private_copies import input_for


@dataclass(frozen=True)
class Voter:
    """One fitted model.

    Attributes
    ----------
    outputs : the model's own ``classes_``, which for an ensemble's member may be mere positions
    codes : the position of each of those among the classes of all voters
    features : the columns that it takes, if not all
    leaves : for a tree that is read directly, without its ``predict``, each node's class position
    categories : the category lists that it was fitted with
    """

    name: str
    model: Any
    outputs: Labels
    codes: Ints
    features: Ints | None = None
    leaves: Ints | None = None
    categories: Categories | None = None

    def columns(self, X: Any) -> Any:
        return X if self.features is None else X[:, self.features]

    def _input(self, X: Any) -> Any:
        return input_for(self.model, with_categories(self.columns(X), self.categories))

    def vote(self, X: Any) -> Ints:
        """The position of the class that it names for each row."""
        if self.leaves is not None:
            return self.leaves.take(trees.leaves_of(self.model, self.columns(X)))
        with noting(f"Voter {self.name!r}", "predict"):
            if type(self.model) in FORESTS:
                return self.codes[trees.forest_shares(self.model, self._input(X)).argmax(axis=1)]
            predicted = np.asarray(self.model.predict(self._input(X))).reshape(X.shape[0])
            order = np.argsort(self.outputs)
            return self.codes[order][positions(predicted, self.outputs[order])]

    def probabilities(self, X: Any, n_classes: int) -> Floats:
        """Its probabilities of all classes. The bounds on a vote need rows that sum to 1."""
        with noting(f"Voter {self.name!r}", "predict_proba"):
            unchecked = {} if self.leaves is None else {"check_input": False}
            own = np.asarray(self.model.predict_proba(self._input(X), **unchecked), dtype=float)
            if own.shape != (X.shape[0], self.codes.size):
                raise ValueError(
                    f"The voter gave the shape {own.shape} for {self.codes.size} classes"
                )
            total = np.einsum("ij->i", own)
            if not (own.min() >= -1e-9 and np.abs(total - 1).max() <= 1e-3):
                raise ValueError(
                    "The voter's probabilities are NaN, negative or do not sum to 1. "
                    "Mend the model, or use voting='hard'."
                )
        own = np.maximum(own, 0) / total[:, None]
        if np.array_equal(self.codes, np.arange(n_classes)):
            return own
        spread = np.zeros((X.shape[0], n_classes))
        spread[:, self.codes] = own
        return spread


@dataclass(frozen=True)
class Voters:
    """Fitted voters, with the fitted steps that every row passes first.

    ``weights`` are the ensemble's own, or equal. ``votes_hard`` says that the ensemble itself
    counts labels, and ``alike`` that the voters differ only by chance. A step is a transformer or
    ``Categories``. ``validator`` validates the rows after the steps.
    """

    members: tuple[Voter, ...]
    classes: Labels
    weights: Floats
    description: str
    steps: tuple[Any, ...] = ()
    validator: InputValidator | None = None
    votes_hard: bool = False
    alike: bool = False

    def __len__(self) -> int:
        return len(self.members)

    @property
    def names(self) -> list[str]:
        return [member.name for member in self.members]

    def only(self, chosen: Ints) -> "Voters":
        if len(chosen) == len(self):
            return self
        members = tuple(self.members[i] for i in chosen)
        return replace(self, members=members, weights=self.weights[chosen])

    def after(self, steps: Sequence[Any]) -> "Voters":
        """The same voters, behind further steps."""
        return replace(self, steps=(*steps, *self.steps))

    def with_classes(self, classes: Labels) -> "Voters":
        """The same voters, counting positions among more classes."""
        if np.array_equal(classes, self.classes):
            return replace(self, classes=classes)
        moved = positions(self.classes, classes)
        members = tuple(
            replace(m, codes=moved[m.codes], leaves=None if m.leaves is None else moved[m.leaves])
            for m in self.members
        )
        return replace(self, members=members, classes=classes)

    def prepare(self, X: Any) -> Any:
        """The rows as the members take them."""
        X = transformed_by(self.steps, X)
        return X if self.validator is None else self.validator(X)

    def prepare_and_sort(self, X: Any) -> tuple[Any, Ints | None]:
        """The prepared rows, sorted so that trees are fast on them.

        The second value is each row's new position, or None if the rows were not sorted.
        """
        X = self.prepare(X)
        first = self.members[0]
        if first.leaves is None or X.shape[0] < trees.FEWEST_TO_SORT or len(self) < 5:
            return X, None
        # Rows that share a leaf in one tree take the same branches in the others, and the
        # processor predicts those far better.
        order = np.argsort(trees.leaves_of(first.model, first.columns(X)))
        places = np.empty_like(order)
        places[order] = np.arange(order.size)
        return X[order], places

    def prepared_votes(self, X: Any, chosen: slice = slice(None)) -> Ints:
        """The votes of some voters on rows that are prepared already."""
        members = self.members[chosen]
        n_rows = X.shape[0]
        votes = np.empty((len(members), n_rows), position_type(self.classes.size))
        step = n_rows if members[0].leaves is None else trees.rows_in_cache(X)
        for start in range(0, n_rows, step):
            block = X if step >= n_rows else X[start : start + step]
            for line, member in zip(votes[:, start : start + step], members, strict=True):
                line[:] = member.vote(block)
        return votes

    def votes(self, X: Any) -> Ints:
        """The position of each voter's class for each row, of shape (n_voters, n_rows)."""
        X, places = self.prepare_and_sort(X)
        votes = self.prepared_votes(X)
        return votes if places is None else votes.take(places, axis=1)

    def probabilities(self, X: Any) -> Iterator[Floats]:
        """Each voter's probabilities in turn, so that only one is held at a time."""
        X = self.prepare(X)
        return (member.probabilities(X, self.classes.size) for member in self.members)
