"""Giving rows to a fitted model whose input is only a guess.

A model deep inside another may have been trained on the user's rows as they are, on some of their
columns, or on what a step made of them. A wrong guess raises an exception, and so does a check that
is broken. The first means that the model was not trained on these rows. The second must cost the
bound. The model itself tells them apart: the guess was wrong if its own ``predict`` refuses it too.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sk_pacbayes._tabular.fitted_steps import transformed_by
from sk_pacbayes._utils.checks import Ints
from sk_pacbayes._utils.fingerprints import fingerprints
from sk_pacbayes._utils.labels import Labels
from sk_pacbayes._utils.rows import as_table, chunks, is_pandas, take

# Libraries refuse an input with nearly any type of exception. These are about the machine.
_NO_REFUSALS = (MemoryError, OSError, RuntimeError)
_LIBRARIES = ("sklearn.", "lightgbm.", "xgboost.", "sk_pacbayes.")
# The first of these that a model has is its ordinary use. A bare XGBoost booster has the first.
_METHODS = ("inplace_predict", "predict", "transform", "kneighbors")


class WrongInput(Exception):
    """The model does not take these rows, and so was not trained on them."""


@contextmanager
def may_refuse() -> Iterator[None]:
    """Turn a step's or a model's refusal of its rows into ``WrongInput``.

    Put nothing but such calls in the block, or a broken check would pass for a wrong guess.
    """
    try:
        yield
    except _NO_REFUSALS:
        raise
    except Exception as error:
        raise WrongInput from error


def columns_at(X: Any, positions: int | list[int]) -> Any:
    return (X.iloc if is_pandas(X) else X)[:, positions]


def voters_of(model: Any) -> Any:
    """The voters of one of our two classifiers, if it is fitted."""
    return getattr(model, "_voters", None) if hasattr(model, "_certifies") else None


@dataclass(frozen=True)
class ModelInput:
    """A fitted model, and the fitted steps that its rows are thought to pass first."""

    model: Any
    steps: Sequence[Any]

    def read(self, function: Callable[[Any], NDArray[Any]], X: Any) -> NDArray[Any]:
        """What ``function`` gives for each row after the steps. It may raise ``WrongInput``."""
        try:
            return np.concatenate(self._by_batch(function, X))
        except Exception as error:
            if not isinstance(error, _NO_REFUSALS):
                self._check_ordinary_use(X)
            raise

    def class_numbers(self, y: Labels) -> Ints:
        """A number for each row's class. A regressor's rows are all of one class."""
        # A bare booster does not say whether it classifies, so whole numbers are taken for classes.
        is_bare = not hasattr(self.model, "fit")
        if hasattr(self.model, "classes_") or (
            is_bare and (y.dtype.kind != "f" or not np.any(y % 1))
        ):
            return np.unique(fingerprints(y), return_inverse=True)[1]  # mixed labels do not sort
        return np.zeros(len(y), int)

    def _by_batch(self, function: Callable[[Any], Any], X: Any) -> list[Any]:
        return [
            function(as_table(transformed_by(self.steps, take(X, part))))
            for part in chunks(X, X.shape[0])
        ]

    def _check_ordinary_use(self, X: Any) -> None:
        """Raise ``WrongInput`` unless the model itself accepts the rows."""
        model = self.model
        if not type(model).__module__.startswith(_LIBRARIES):
            raise WrongInput  # a subclass may convert its rows first, and that has no check
        if voters := voters_of(model):  # the steps include those of the voters
            method = voters.validator
        else:
            method = next(getattr(model, name) for name in _METHODS if hasattr(model, name))
        with may_refuse():
            self._by_batch(method, X)
