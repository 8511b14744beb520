"""The preprocessing of the tabular voters.

A table here holds floats, with NaN for missing values. ``categorical`` lists the columns that hold
codes of categories. A sparse table has no such column.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sk_pacbayes._utils.checks import Floats, Ints

LINEAR_RANGE = 3  # two standard deviations of a normal column
FARTHEST = 30  # in units of that range
_FOLDS = 5
_PRIOR_ROWS = 2
_SHARED_CLASSES = 10


class FilledColumns(TransformerMixin, BaseEstimator):
    """The columns of a sparse table that hold something in the training rows, and no NaN.

    NaN becomes 0, and a 1 in a column of its own. Nothing here takes time for an empty column.

    Parameters
    ----------
    n_kept : this many of the first columns stay even if they are empty. At least one must, since
        models take no table without columns

    Attributes
    ----------
    keys_ : for each new column twice the position of its source, plus 1 if it marks NaN
    """

    n_kept = 1  # for stored steps, which had no such parameter

    def __init__(self, n_kept: int = 1) -> None:
        self.n_kept = n_kept

    def fit(self, X: Any, y: Any = None) -> Self:
        X = sparse.csr_matrix(X)
        self.keys_ = np.union1d(_keys(X)[X.data != 0], 2 * np.arange(self.n_kept))
        return self

    def transform(self, X: Any) -> Any:
        X = sparse.csr_matrix(X)
        keys = _keys(X)
        places = np.searchsorted(self.keys_, keys).clip(max=self.keys_.size - 1)
        known = self.keys_[places] == keys
        values = np.where(np.isnan(X.data), 1, X.data)
        starts = np.append(0, np.cumsum(known))[X.indptr]
        shape = (X.shape[0], self.keys_.size)
        return sparse.csr_matrix((values[known], places[known], starts), shape)


def _keys(X: Any) -> Ints:
    return np.asarray(2 * X.indices.astype(np.int64) + np.isnan(X.data))


class ClassShares(BaseEstimator):
    """Add each category's shares of the commonest classes, where a column has over ``most``.

    This is target encoding. scikit-learn's cannot keep groups whole in all supported versions, and
    a patient's number would then seem to give the label away.
    """

    def __init__(self, categorical: Sequence[int], most: int) -> None:
        self.categorical = categorical
        self.most = most

    def fit_transform(self, X: Floats, y: Ints, units: Ints) -> Floats:
        """A training row's shares leave out its fold. Rows of one unit are in the same fold."""
        self.columns_ = [j for j in self.categorical if _repeated(X[:, j]).size > self.most]
        self.shares_ = []
        classes = np.unique(y)
        classes = classes[np.argsort(-np.bincount(y)[classes], kind="stable")[:_SHARED_CLASSES]]
        members = y[:, None] == classes
        blocks = [X]
        folds = np.unique(units, return_inverse=True)[1] % _FOLDS
        for j in self.columns_:
            places = np.nan_to_num(X[:, j], nan=-1).astype(int) + 1
            self.shares_.append(_shares(places, members, np.ones(y.size)))
            blocks.append(np.empty(members.shape))
            for held in (folds == fold for fold in range(_FOLDS)):
                blocks[-1][held] = _shares(places, members, ~held)[places[held]]
        return np.hstack(blocks) if self.columns_ else X

    def transform(self, X: Floats) -> Floats:
        blocks = [X]
        for j, shares in zip(self.columns_, self.shares_, strict=True):
            known = X[:, j] < len(shares) - 1
            blocks.append(shares[np.where(known, X[:, j] + 1, 0).astype(int)])
        return np.hstack(blocks) if self.columns_ else X


def _shares(places: Ints, members: Any, counted: Any) -> Floats:
    """Line ``code + 1`` has a category's shares. Line 0, for unknown ones, has the overall ones."""
    counted = counted * (places > 0)
    hits = np.column_stack([np.bincount(places, counted * member) for member in members.T])
    sizes = np.bincount(places, counted)[:, None]
    return (hits + _PRIOR_ROWS * members.mean(axis=0)) / (sizes + _PRIOR_ROWS)


def _repeated(column: Floats) -> Floats:
    """The codes that occur more than once, from the commonest down."""
    codes, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    return codes[np.argsort(-counts, kind="stable")][: np.count_nonzero(counts > 1)]


def _places_in_lists(codes: Floats, lists: Sequence[Floats]) -> Ints:
    """Each cell's position in the joined lists, or -1 if the list of its own column lacks it.

    All columns are looked up in one table, since a call for each would take most of the time of
    predicting one row. Each column's part of the table has a slot for NaN, one for each code up to
    its largest, and one for all larger codes.
    """
    listed = np.fmax(np.concatenate(lists), -1).astype(np.intp)  # fmax turns NaN into -1
    owners = np.repeat(np.arange(len(lists)), list(map(len, lists)))
    too_large = np.zeros(len(lists), np.intp)
    np.maximum.at(too_large, owners, listed + 1)
    zeros = np.cumsum(too_large + 2) - too_large - 1  # the slot of each column's code 0
    table = np.full(zeros[-1] + too_large[-1] + 1, -1)
    table[zeros[owners] + listed] = np.arange(listed.size)
    return table.take(np.minimum(np.fmax(codes, -1), too_large).astype(np.intp) + zeros)


class CommonCategories(TransformerMixin, BaseEstimator):
    """Keep each column's ``most`` commonest categories, and make the others missing.

    One that occurs once is never kept: it is an identifier, which no new row will have.
    """

    def __init__(self, categorical: Sequence[int] = (), most: int | None = None) -> None:
        self.categorical = categorical
        self.most = most

    def fit(self, X: Any, y: Any = None) -> Self:
        self.kept_ = [_repeated(X[:, j])[: self.most] for j in self.categorical]
        return self

    def transform(self, X: Any) -> Any:
        if self.kept_:
            codes = X[:, self.categorical]
            X = X.copy()
            X[:, self.categorical] = np.where(
                _places_in_lists(codes, self.kept_) < 0, np.nan, codes
            )
        return X


def _explained_variance(X: Any, y: Ints) -> Floats:
    """The share of each column's variance that lies between the classes.

    ``f_classif`` ranks the same, but warns of constant columns and may rank a perfect one last.
    """
    X = SimpleImputer(keep_empty_features=True).fit_transform(X)
    X = StandardScaler(with_mean=not sparse.issparse(X)).fit_transform(X)
    members = sparse.csr_matrix(((y.size * np.bincount(y)[y]) ** -0.5, (y, np.arange(y.size))))
    squares = sparse.csr_matrix(members @ X).power(2).sum(axis=0)
    return np.ravel(squares) - np.ravel(X.mean(axis=0)) ** 2


class StrongestColumns(TransformerMixin, BaseEstimator):
    """A dense table of the ``most`` columns whose means differ most between the classes.

    Codes have no mean, so they come first. Empty columns are left out.
    """

    def __init__(self, most: int, categorical: Sequence[int] = ()) -> None:
        self.most = most
        self.categorical = categorical

    def fit(self, X: Any, y: Any) -> Self:
        scores = _explained_variance(X, y) if X.shape[1] > self.most else np.zeros(X.shape[1])
        scores[list(self.categorical)] = np.inf
        order = np.argsort(-scores, kind="stable")
        if not sparse.issparse(X):
            order = order[~np.isnan(X).all(axis=0)[order]]
        self.columns_ = np.sort(order[: self.most])
        return self

    def transform(self, X: Any) -> Floats:
        X = X if self.columns_.size == X.shape[1] else X[:, self.columns_]
        return X.toarray() if sparse.issparse(X) else X


def _medians(X: Floats) -> Floats:
    """A middle value of each column, or NaN if it is empty. ``nanmedian`` is far slower."""
    present = np.count_nonzero(~np.isnan(X), axis=0)
    return np.sort(X, axis=0)[present // 2, np.arange(X.shape[1])]


class Standardised(TransformerMixin, BaseEstimator):
    """Columns on one scale and without gaps, for models that add up columns or their distances.

    A number is linear within a few typical distances of its median, then logarithmic, then cut off,
    so that neither a long tail nor a stray 999999 flattens the rest. Each category gets a column
    of its own, and so does a number's being missing. The result may be sparse.
    """

    def __init__(self, categorical: Sequence[int] = ()) -> None:
        self.categorical = categorical

    def fit(self, X: Floats, y: Any = None) -> Self:
        self.numeric_ = np.setdiff1d(np.arange(X.shape[1]), self.categorical)
        numbers = X[:, self.numeric_]
        gaps = np.isnan(numbers)
        self.gapped_ = self.numeric_[gaps.any(axis=0) & ~gaps.all(axis=0)]
        self.centres_ = _medians(numbers)
        distances = np.abs(numbers - self.centres_)
        distances[distances == 0] = np.nan  # or a column that is mostly zeros would have no spread
        self.spreads_ = _medians(distances)
        self.scaler_ = StandardScaler().fit(self._numbers(X)) if self.numeric_.size else None
        self.encoder_ = None
        if self.categorical:
            self.encoder_ = OneHotEncoder(handle_unknown="ignore").fit(X[:, self.categorical])
        return self

    def _numbers(self, X: Floats) -> Floats:
        """Gaps become the median, and so does all of a column that was empty or constant."""
        numbers = X.take(self.numeric_, axis=1) - self.centres_
        with np.errstate(over="ignore"):
            numbers /= LINEAR_RANGE * self.spreads_
        numbers[np.isnan(numbers)] = 0
        numbers = numbers.clip(-FARTHEST, FARTHEST)
        return np.log(numbers + np.sqrt(numbers**2 + 1))  # np.arcsinh takes four times as long

    def transform(self, X: Floats) -> Any:
        # The scaler and the encoder only say what they learned. Their own transform takes longer
        # to check one row than all voters take to predict it.
        numbers = self._numbers(X)
        if self.scaler_:
            numbers -= self.scaler_.mean_
            numbers /= self.scaler_.scale_
        if self.gapped_.size:
            numbers = np.hstack([numbers, np.isnan(X[:, self.gapped_])])
        if not self.encoder_:
            return numbers
        # Each row has an entry for each number, and one for each column of categories: a 1 in the
        # place of its category, or a 0 if that is unknown.
        places = _places_in_lists(X[:, self.categorical], self.encoder_.categories_)
        n_rows, n_numbers = numbers.shape
        values = np.hstack([numbers, places >= 0])
        columns = np.hstack([np.indices(numbers.shape)[1], n_numbers + places.clip(0)])
        starts = np.arange(n_rows + 1) * values.shape[1]
        width = n_numbers + sum(map(len, self.encoder_.categories_))
        return sparse.csr_matrix((values.ravel(), columns.ravel(), starts), (n_rows, width))
