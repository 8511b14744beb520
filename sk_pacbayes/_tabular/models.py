"""The tabular voters. Each takes any table of floats, at a cost that is linear in its rows."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import MaxAbsScaler
from sklearn.utils import check_array, gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

from sk_pacbayes._tabular.boosted_trees import boosting_shares
from sk_pacbayes._tabular.preprocessing import (
    ClassShares,
    CommonCategories,
    FilledColumns,
    Standardised,
    StrongestColumns,
)
from sk_pacbayes._utils.checks import Floats, Ints
from sk_pacbayes._utils.labels import Labels
from sk_pacbayes._utils.rows import narrowed
from sk_pacbayes._utils.trees import forest_shares, rows_in_cache

# Limits on time and memory. The trees and the linear voter take all columns and all classes.
MOST_COLUMNS = 512
MOST_CATEGORIES = 63

_TREES = 64
_ROUNDS = 60
_BATCH = 128
_FEWEST_EPOCHS = 20
_MOST_EPOCHS = 100
# The optimisers stop by their own rules long before this, so they never warn about convergence.
_AMPLE_STEPS = 10_000


def is_wide_and_sparse(X: Any) -> bool:
    return bool(sparse.issparse(X) and X.shape[1] > MOST_COLUMNS)


class TabularVoter(ClassifierMixin, BaseEstimator):
    """A scikit-learn model, ``model_``, after its own preprocessing, ``steps_``.

    ``categorical`` lists the columns that hold codes of categories.
    """

    __metadata_request__fit: ClassVar = {"groups": True}
    _most_classes: ClassVar[int | None] = None
    _effort = 1.0  # the share of the full training, which is less for a draft

    def __init__(self, categorical: Sequence[int] = (), random_state: Any = None) -> None:
        self.categorical = categorical
        self.random_state = random_state

    @abstractmethod
    def _steps(self) -> list[Any]:
        """The preprocessing, unfitted."""

    @abstractmethod
    def _fit(self, X: Any, y: Ints, weights: Floats | None) -> Any:
        """The model, fitted on the preprocessed rows."""

    def _shares(self, X: Any) -> Floats:
        return self.model_.predict_proba(X)

    def _table(self, X: Any, *, reset: bool) -> Any:
        """Sparse if the training rows were sparse and wide, and else dense."""
        X = check_array(X, "csr", dtype=float, ensure_all_finite="allow-nan", input_name="X")
        validate_data(self, X, reset=reset, skip_check_array=True)
        if reset:
            self.sparse_ = is_wide_and_sparse(X)
        if self.sparse_:
            return narrowed(sparse.csr_matrix(X))
        return X.toarray() if sparse.issparse(X) else X

    def _rows(self, y: Ints, weights: Floats | None) -> tuple[Ints, Floats | None]:
        """The rows to learn from, of as many classes as it can afford, and weights of mean 1."""
        rows = np.arange(y.size) if weights is None else np.flatnonzero(weights)
        commonest = np.argsort(-np.bincount(y[rows]), kind="stable")[: self._most_classes]
        rows = rows[np.isin(y[rows], commonest)]
        return rows, None if weights is None else weights[rows] / weights[rows].mean()

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        X = self._table(X, reset=True)
        self.classes_, y = np.unique(y, return_inverse=True)
        # Where a validation fold took every row that has weight, the others count equally.
        weights = np.asarray(sample_weight, dtype=float) if np.any(sample_weight) else None
        rows, weights = self._rows(y, weights)
        X = X[rows]
        y = y[rows]
        units = rows if groups is None else np.asarray(groups)[rows]
        self.steps_ = self._steps()
        if self.sparse_:
            self.steps_.insert(0, FilledColumns())
        with config_context(transform_output="default"):  # whatever the program has set
            for step in self.steps_:
                if isinstance(step, ClassShares):
                    X = step.fit_transform(X, y, units)
                else:
                    X = step.fit_transform(X, y)
        if X.shape[1] and np.ptp(y):
            self.model_ = self._fit(X, y, weights)
        else:
            self.model_ = DummyClassifier().fit(X, y, weights)
        return self

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = self._table(X, reset=False)
        is_constant = isinstance(self.model_, DummyClassifier)
        shares_of = self.model_.predict_proba if is_constant else self._shares
        shares = np.zeros((X.shape[0], self.classes_.size))
        with config_context(transform_output="default"):
            for rows in gen_batches(X.shape[0], rows_in_cache(X)):
                block = X[rows]
                for step in self.steps_:
                    block = step.transform(block)
                shares[rows, self.model_.classes_] = shares_of(block)
        # BLAS orders its sums by the batch and by its threads, which shows in the last digits.
        shares = shares.round(6)
        return shares / shares.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> Labels:
        chosen = self.predict_proba(X).argmax(axis=1)  # first, since it checks that we are fitted
        return self.classes_[chosen]


class ExtraTreesVoter(TabularVoter):
    def _steps(self) -> list[Any]:
        return [CommonCategories(self.categorical)]

    def _fit(self, X: Any, y: Ints, weights: Floats | None) -> Any:
        # A node takes 8 numbers and one for each class. Larger leaves keep a tree within 8 MiB.
        leaf = math.ceil(y.size * (8 + self.classes_.size) / 2**19)
        return ExtraTreesClassifier(
            n_estimators=math.ceil(self._effort * _TREES),
            min_samples_leaf=leaf,
            n_jobs=1,
            random_state=self.random_state,
        ).fit(X, y, weights)

    def _shares(self, X: Any) -> Floats:
        """Random splits leave the shares too even, which the C-bound would take for weakness."""
        squares = forest_shares(self.model_, X) ** 2
        return squares / squares.sum(axis=1, keepdims=True)


class BoostingVoter(TabularVoter):
    _most_classes = 100  # it grows a tree for each class in each round
    _learning_rate = 0.2

    def _steps(self) -> list[Any]:
        return [
            ClassShares(self.categorical, MOST_CATEGORIES),
            CommonCategories(self.categorical, MOST_CATEGORIES),
            StrongestColumns(MOST_COLUMNS, self.categorical),
        ]

    def _fit(self, X: Any, y: Ints, weights: Floats | None) -> Any:
        return HistGradientBoostingClassifier(
            learning_rate=self._learning_rate,
            max_iter=math.ceil(self._effort * _ROUNDS),
            max_leaf_nodes=12,
            min_samples_leaf=10,
            l2_regularization=1.0,  # without it, the steps on a rare class diverge
            max_features=0.5,
            categorical_features=np.isin(self.steps_[-1].columns_, self.categorical),
            early_stopping=False,  # its split refuses a class of one row
            random_state=self.random_state,
        ).fit(X, y, weights)

    def _shares(self, X: Any) -> Floats:
        return boosting_shares(self.model_, X)


class ScaledVoter(TabularVoter):
    def _steps(self) -> list[Any]:
        if self.sparse_:
            return [MaxAbsScaler()]
        return [
            ClassShares(self.categorical, MOST_CATEGORIES),
            CommonCategories(self.categorical, MOST_CATEGORIES),
            Standardised(self.categorical),
        ]


class LinearVoter(ScaledVoter):
    def _fit(self, X: Any, y: Ints, weights: Floats | None) -> Any:
        return LogisticRegression(max_iter=_AMPLE_STEPS).fit(X, y, weights)


class KernelVoter(TabularVoter):
    """An RBF support vector machine, which only predicts. Releases 0.2 and 0.3 stored it.

    It is fitted no longer, since its support vectors put training rows into the model's file.
    """

    def _margins(self, X: Floats) -> Floats:
        """Each class's decision value against its strongest rival.

        ``decision_function`` has the same values, but takes several times as long as BLAS.
        """
        model = self.model_
        n_classes = self.model_.classes_.size
        kernel = rbf_kernel(X, model.support_vectors_, gamma=model.gamma)
        ends = np.cumsum(model.n_support_)
        blocks = map(slice, ends - model.n_support_, ends)
        sums = np.stack([kernel[:, b] @ model.dual_coef_[:, b].T for b in blocks], axis=1)
        first, second = np.triu_indices(n_classes, 1)
        values = sums[:, first, second - 1] + sums[:, second, first] + model.intercept_
        values *= -1 if n_classes == 2 else 1  # with two classes, scikit-learn turns the sign
        pairs = np.full((len(X), n_classes, n_classes), np.inf)
        pairs[:, first, second] = values
        pairs[:, second, first] = -values
        return pairs.min(axis=2)

    def _shares(self, X: Any) -> Floats:
        margins = np.vstack([self._margins(X[rows]) for rows in gen_batches(len(X), 256)])
        return softmax(2 * margins, axis=1)


class NarrowKernelVoter(KernelVoter):
    """The same with a narrower kernel. Stored models name this class too."""


class NetworkVoter(ScaledVoter):
    def _steps(self) -> list[Any]:
        return [*super()._steps(), StrongestColumns(MOST_COLUMNS)]

    def _rows(self, y: Ints, weights: Floats | None) -> tuple[Ints, None]:
        """Rows repeated in proportion to their weights, which scikit-learn 1.6 does not take."""
        rows, weights = super()._rows(y, weights)
        if weights is not None:
            rows = rows[np.searchsorted(np.cumsum(weights), np.arange(rows.size) + 0.5)]
        return rows, None

    def _fit(self, X: Any, y: Ints, weights: Floats | None) -> Any:
        # About 500 steps, for which a small table needs more passes.
        epochs = np.clip(500 * _BATCH // y.size, _FEWEST_EPOCHS, _MOST_EPOCHS)
        epochs = math.ceil(self._effort * epochs)
        model = MLPClassifier(
            128,
            alpha=0.01,
            batch_size=min(_BATCH, y.size),
            max_iter=_AMPLE_STEPS,
            tol=1e30,  # no pass gains this much, so n_iter_no_change sets their number
            warm_start=True,
            random_state=self.random_state,
        )
        # Large steps get near a minimum quickly, and small ones settle in it.
        for rate, until in ((0.01, max(1, epochs * 3 // 4)), (0.001, epochs)):
            model.set_params(learning_rate_init=rate, n_iter_no_change=until).fit(X, y)
            # Left alone, it makes two passes more than that. It swallows Ctrl-C, and stops early.
            if len(model.loss_curve_) < until + 2:
                raise KeyboardInterrupt
        return model


# The drafts are quick versions of the voters, which only set the weights.
class ExtraTreesDraft(ExtraTreesVoter):
    _effort = 1 / 2


class BoostingDraft(BoostingVoter):
    _effort = 1 / 2
    _learning_rate = 0.3


class NetworkDraft(NetworkVoter):
    _effort = 1 / 3
