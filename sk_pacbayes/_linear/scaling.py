"""Standardised columns and a constant 1, without making sparse rows dense."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from sk_pacbayes._utils.checks import Floats, Ints

# A column counts as constant if its spread is below this share of its mean, which is only rounding.
_LEAST_SHARE = 1e-12
# Dividing by a smaller spread could overflow.
_LEAST_SPREAD = 1e-100


@dataclass(frozen=True)
class StandardRows:
    """The rows ``[values − offset, 1]``. The offset stays apart, so that zeros stay zeros.

    Weights have the shape (n_columns + 1, n_scores). Their last row is for the constant 1.
    """

    values: Any
    offset: Floats

    @property
    def n_columns(self) -> int:
        return self.offset.size

    def take(self, rows: NDArray[np.bool_]) -> "StandardRows":
        return StandardRows(self.values[np.flatnonzero(rows)], self.offset)

    def scores(self, weights: Floats) -> Floats:
        """``rows @ weights``."""
        return np.asarray(self.values @ weights[:-1] + (weights[-1] - self.offset @ weights[:-1]))

    def weight_gradient(self, score_gradient: Floats) -> Floats:
        """``rows.T @ score_gradient``, the chain rule from the scores back to the weights."""
        total = score_gradient.sum(axis=0)
        return np.vstack([self.values.T @ score_gradient - np.outer(self.offset, total), total])

    def lengths(self) -> Floats:
        """The length of each row, as a column. The constant makes it 1 or more."""
        if sparse.issparse(self.values):
            squares = self.values.power(2) @ np.ones(self.n_columns)
        else:
            squares = np.einsum("ij,ij->i", self.values, self.values)
        squares += self.offset @ self.offset - 2 * (self.values @ self.offset)
        return np.sqrt(1 + squares)[:, None]


@dataclass(frozen=True)
class Scaling:
    """The positions of the columns that are read, with the mean and the spread of each."""

    columns: Ints
    means: Floats
    spreads: Floats

    @classmethod
    def learned_from(cls, X: Any) -> "Scaling":
        """A column that is constant in these rows has no spread to divide by, and is left out."""
        scaler = StandardScaler(with_mean=False).fit(X)
        spreads = np.sqrt(scaler.var_)
        columns = np.flatnonzero(spreads > _LEAST_SHARE * np.abs(scaler.mean_) + _LEAST_SPREAD)
        return cls(columns, scaler.mean_[columns], spreads[columns])

    def rows(self, X: Any) -> StandardRows:
        values = X[:, self.columns]
        if not sparse.issparse(X):
            return StandardRows((values - self.means) / self.spreads, np.zeros(self.columns.size))
        # A large offset would cancel the digits of the scores. A mean can exceed the spread only
        # in a column that is more than half full, so centring those outright costs little.
        centred = np.where(np.abs(self.means) > self.spreads, self.means, 0.0)
        ones = sparse.csr_array(np.ones((X.shape[0], 1)))
        values = sparse.csr_array(values) - ones @ sparse.csr_array(centred[None, :])
        values.data /= self.spreads[values.indices]
        return StandardRows(values, (self.means - centred) / self.spreads)
