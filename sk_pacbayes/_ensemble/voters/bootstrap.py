"""Fitting a model on a sample of the training rows that may lack a class or a category.

The sample is always tried as it was drawn. Only a model that fails on it gets another.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.naive_bayes import CategoricalNB
from sklearn.neighbors import RadiusNeighborsClassifier

from sk_pacbayes._base.unknown_categories import accept_unknown_categories
from sk_pacbayes._ensemble.voters.ensemble_members import Fitted, assemble, constant_voter
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.checks import Ints
from sk_pacbayes._utils.cloning import cloneable
from sk_pacbayes._utils.labels import distinct, positions
from sk_pacbayes._utils.rows import Rows, chunks, numeric_columns, take

# These fit on a sample that is short of something, and fail only in predict.
_FAIL_LATE = (CategoricalNB, QuadraticDiscriminantAnalysis, RadiusNeighborsClassifier)


def bootstrap_sample(seed: int, n_rows: int) -> Ints:
    return np.random.default_rng(seed).integers(n_rows, size=n_rows)


@contextmanager
def may_fail() -> Iterator[None]:
    """Ignore an error in this block, so that the caller can try again with other rows."""
    try:
        yield
    except (Warning, MemoryError):  # a result must depend on neither warning filters nor machine
        raise
    except Exception:
        pass


def rare_rows(rows: Rows, sample: Ints) -> Ints:
    """The rows outside a sample that are of a small class, or hold a category that it lacks."""
    codes = positions(rows.y, distinct(rows.y))
    counts = np.bincount(codes)
    rare = counts[codes] < counts.mean() / 2
    columns: Any = ()
    if not sparse.issparse(rows.X):
        columns = np.asarray(rows.X).reshape(len(rows), -1).T
    for column in columns:
        cells = np.array(list(map(str, column))) if column.dtype == object else column
        values, codes = np.unique(cells, return_inverse=True)
        if values.size <= len(rows) / 2:  # else it is a measurement, with new values in any rows
            rare |= ~np.isin(codes, codes[sample])
    rare[sample] = False
    return np.flatnonzero(rare)


@dataclass(frozen=True)
class SampleFit:
    """One model and its bootstrap sample. ``fit(model, rows)`` fits a clone on given rows."""

    name: str
    model: Any
    rows: Rows
    sample: Ints
    fit: Callable[[Any, Rows], Fitted]

    def _fit_on(self, chosen: Ints) -> Fitted:
        return self.fit(clone(cloneable(self.model)), self.rows.take(chosen))

    def _other_rows(self, chosen: Ints) -> Ints:
        return np.setdiff1d(np.arange(len(self.rows)), chosen)

    def _check_predicts(self, fitted: Fitted, chosen: Ints) -> Fitted:
        """Raise now, and not on a new row, if it cannot predict these rows."""
        X = self.rows.X
        holds_text = not sparse.issparse(X) and len(X.shape) == 2 and not all(numeric_columns(X))
        if holds_text or any(
            isinstance(part, _FAIL_LATE) or getattr(part, "handle_unknown", None) == "error"
            for part in model_types.unfitted_parts(self.model)
        ):
            voter = assemble([self.name], [fitted])
            for part in chunks(X, chosen.size, voter.classes.size):
                voter.votes(take(X, chosen[part]))
                if hasattr(fitted.model, "predict_proba"):
                    next(voter.probabilities(take(X, chosen[part])))
        return fitted

    def with_more_rows(self) -> tuple[Fitted, Ints | None]:
        """The voter, and the rows that it needed beside its sample: the rare ones, or else all."""
        with may_fail():
            return self._check_predicts(
                self._fit_on(self.sample), self._other_rows(self.sample)
            ), None
        added = rare_rows(self.rows, self.sample)
        if added.size:
            with may_fail():
                chosen = np.concatenate([self.sample, added])
                return self._check_predicts(self._fit_on(chosen), self._other_rows(chosen)), added
        everything = np.arange(len(self.rows))
        return self._fit_on(everything), everything

    def _fit_within_sample(self) -> tuple[Fitted, bool]:
        """The voter, and whether it needed less than its sample. No label outside it is read."""
        y = self.rows.y
        chosen = self.sample
        while True:
            with may_fail():
                return self._check_predicts(self._fit_on(chosen), chosen), chosen is not self.sample
            # Try again without the smallest classes, as long as two classes are left.
            classes, counts = np.unique(y[np.unique(chosen)], return_counts=True)
            large = classes[counts > 2 * counts.min()]
            if large.size < 2:
                return constant_voter(y[self.sample]), True
            chosen = chosen[np.isin(y[chosen], large)]

    def out_of_bag(self) -> tuple[Fitted, Ints | None]:
        """The voter from its sample alone, since the other rows certify it.

        The second value is None if the voter took its whole sample. If it had to leave out small
        classes, or became a constant, that value is an empty array: it added no row.
        """
        model = clone(cloneable(self.model))
        for part in model_types.unfitted_parts(model):
            accept_unknown_categories(part)
        fitted, reduced = replace(self, model=model)._fit_within_sample()
        try:
            self._check_predicts(fitted, self._other_rows(self.sample))
        except Exception as error:
            error.add_note(
                "With holdout='oob' a voter knows only the values in its own sample. If it cannot "
                "take others, use holdout='auto'."
            )
            raise
        return fitted, self.sample[:0] if reduced else None
