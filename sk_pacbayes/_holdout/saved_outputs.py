"""A classifier that reads its answers from a table, for a model that lives elsewhere."""

from collections.abc import Mapping
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if

from sk_pacbayes._tabular.cells import distinct_cells, is_blank, number_of
from sk_pacbayes._utils.checks import Floats, Ints, first_few, refusal
from sk_pacbayes._utils.labels import Labels, check_labels, distinct, positions
from sk_pacbayes._utils.rows import column_labels

# A probability that was saved with two decimals is off by up to half of the last one.
_ROUNDING = 0.005
# Probabilities that were computed as float32 stray this far from a sum of 1, and from 0 to 1.
_NOISE = 1e-6


class SavedOutputs(ClassifierMixin, BaseEstimator):
    """A frozen classifier whose ``X`` is the table of a model's saved outputs.

    It stands for a model that cannot be run here, such as a language model whose verdicts are in a
    CSV file. It learns nothing, and works wherever a ``FrozenEstimator`` does: in comparisons,
    behind a threshold, with abstention and as a voter. It reads its columns by name, and no others.

    The rows must have had no part in fitting or choosing that model, or in writing its prompt.
    Outputs repeat by nature, so the table is not checked for copies. If an item has several rows,
    pass its identifier as ``groups``.

    Read more in :doc:`/elsewhere`.

    Parameters
    ----------
    classes : list
        Every class that the model can name, as it is written in ``y``.
    label : str, default=None
        The column of the model's labels. Without it, the class with the best score is predicted.
    scores : dict, default=None
        The column of each class's probability, such as ``{"spam": "p_spam"}``. One class may be
        left out, and then gets the rest. Thresholds, abstention, ``AUC`` and ``Brier`` need them.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes in sorted order, which is that of the columns of ``predict_proba``.

    See Also
    --------
    certify_predictions : Bounds one model from arrays of its outputs.
    certify_comparison : Sets one model against another.
    CertifiedThresholdClassifier : Finds a threshold on the scores that meets a target.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"verdict": ["ham", "ham"], "p_spam": [0.1, 0.7]})
    >>> SavedOutputs(["ham", "spam"], label="verdict").predict(table).tolist()
    ['ham', 'ham']
    >>> SavedOutputs(["ham", "spam"], scores={"spam": "p_spam"}).predict(table).tolist()
    ['ham', 'spam']
    """

    def __init__(self, classes: Any, *, label: Any = None, scores: Any = None) -> None:
        self.classes = classes
        self.label = label
        self.scores = scores

    @property
    def classes_(self) -> Labels:
        # Every use of a frozen model begins with its classes, so the parameters are checked here.
        if np.ndim(self.classes) != 1 or len(set(self.classes)) < 2:
            raise refusal("classes", self.classes, "a list of two or more different labels")
        classes = distinct(check_labels(self.classes, name="classes"))
        if self.scores is None and self.label is None:
            raise ValueError("SavedOutputs needs a column to read: pass label, scores or both.")
        named = set(self.scores) if isinstance(self.scores, Mapping) else set()
        are_enough = named <= set(classes.tolist()) and len(named) >= classes.size - 1
        if self.scores is not None and not are_enough:
            listed = first_few(map(repr, classes.tolist()))
            allowed = f"a dict that names a column for each of {listed}, or for all but one"
            raise refusal("scores", self.scores, allowed)
        return classes

    @property
    def _saved_columns(self) -> list[Any]:
        """The columns that it reads. Lower layers know this class by the property."""
        scored = self.scores.values() if isinstance(self.scores, Mapping) else ()
        return [name for name in (self.label, *scored) if name is not None]

    def fit(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> Self:
        """Do nothing, since the outputs are fixed. Pipelines and ensembles call it."""
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def predict(self, X: Any) -> Labels:
        """The saved labels, or without ``label`` the class with the best score.

        Parameters
        ----------
        X : data frame
            The saved outputs, in pandas or polars.

        Returns
        -------
        ndarray of shape (n_samples,)
            One of ``classes_`` for each row. A tie between scores goes to the first of them.
        """
        classes = self.classes_
        if self.label is None:
            return classes[self.predict_proba(X).argmax(axis=1)]
        cells, of_row = _read_column(X, self.label)
        if unknown := set(cells) - set(classes.tolist()):
            raise ValueError(
                f"The column {self.label!r} has {first_few(sorted(map(repr, unknown)))}, but the "
                f"classes are {first_few(map(repr, classes.tolist()))}. Replace each by the class "
                "that it stands for. If it is an answer of its own, such as a refusal, add it to "
                "classes: it then counts as an error."
            )
        return classes[positions(np.array(cells, object), classes)[of_row]]

    @available_if(lambda self: self.scores is not None)
    def predict_proba(self, X: Any) -> Floats:
        """The saved probabilities. A row that misses a sum of 1 by rounding is scaled to it.

        Parameters
        ----------
        X : data frame
            The saved outputs, in pandas or polars.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A column for each of ``classes_``.
        """
        classes = self.classes_.tolist()
        saved = {label: _read_probabilities(X, name) for label, name in self.scores.items()}
        # Without the rounding, the rest beside 0.9 would fall just short of a threshold of 0.1.
        rest = np.maximum(0, np.round(1 - sum(saved.values()), 15))
        table = np.column_stack([saved.get(label, rest) for label in classes])
        totals = table.sum(axis=1, keepdims=True)
        excess = np.abs(totals - 1)
        if excess.max(initial=0) > _ROUNDING * len(classes) + _NOISE:
            raise ValueError(
                f"The scores in {first_few(map(repr, self.scores.values()))} must be probabilities "
                f"that add up to 1 in each row, but one row has {totals.flat[excess.argmax()]:g}."
            )
        return np.where(excess > _NOISE, table / totals, table)


def _read_column(X: Any, name: Any) -> tuple[list[Any], Ints]:
    """The cells of one column, of which none is blank, and each row's position among them."""
    if name not in column_labels(X):
        found = first_few(map(repr, column_labels(X))) or "no named columns"
        raise ValueError(
            f"SavedOutputs needs a data frame with the column {name!r}, but X has {found}."
        )
    cells, of_row = distinct_cells(nw.from_native(X).get_column(name).to_native())
    if any(map(is_blank, cells)):
        raise ValueError(
            f"The column {name!r} has blank cells. Fill in what your system does when the model "
            "gives no answer. Dropping those rows would leave out cases that it fails on."
        )
    return cells, of_row


def _read_probabilities(X: Any, name: Any) -> Floats:
    cells, of_row = _read_column(X, name)
    numbers = np.array(list(map(number_of, cells)))
    is_probability = (numbers >= -_NOISE) & (numbers <= 1 + _NOISE)  # other text has become NaN
    if not is_probability.all():
        raise ValueError(
            f"The column {name!r} must hold probabilities, from 0 to 1, but it has "
            f"{cells[is_probability.argmin()]!r}. Convert percentages, ratings or logits by a "
            "fixed rule, such as dividing by 100."
        )
    return np.clip(numbers, 0, 1)[of_row]
