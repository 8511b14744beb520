"""The voters for ``estimator=None``, and for a name in place of a model."""

from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from sk_pacbayes._base.fitting import Context
from sk_pacbayes._ensemble.voters.composites import Piped
from sk_pacbayes._ensemble.voters.recipes import Ensemble, Listed, Recipe, Trained
from sk_pacbayes._ensemble.voters.tabular import Tabular
from sk_pacbayes._tabular.encoder import encoder_for
from sk_pacbayes._tabular.models import is_wide_and_sparse
from sk_pacbayes._tabular.preprocessing import FilledColumns
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.checks import check_count, refusal
from sk_pacbayes._utils.columns import check_finite
from sk_pacbayes._utils.rows import Rows, is_frame, take

_TREES = 100
_FORESTS, _TREES_IN_EACH = 5, 20


class _OnFilledColumns(Piped):
    """Trees pay for each empty column at each node, so a step leaves those out.

    Out of bag it is skipped, since the rows that certify would help to choose the columns.
    """

    def out_of_bag_objection(self) -> str | None:
        return self.last.out_of_bag_objection()

    def train(self, rows: Rows, context: Context) -> Trained:
        if context.out_of_bag:
            return self.last.train(rows, context)
        return super().train(rows, context)


def _check_table(X: Any) -> None:
    check_finite(X)
    if is_frame(X) or getattr(X.dtype, "kind", "O") not in "OUT":
        return
    first = np.asarray(take(X, slice(1)), dtype=object)
    if first.ndim == 1 and isinstance(first[0], str):
        raise ValueError(
            "X holds documents, which the default voters do not take. Pass a pipeline that starts "
            "with a vectoriser as estimator."
        )
    try:
        np.array([cell for cell in first.flat if isinstance(cell, str)], dtype=float)
    except ValueError as error:
        raise ValueError(
            f"The default voters encode text only in the columns of a data frame ({error}). Pass "
            "X as one, or a pipeline that starts with an encoder as estimator."
        ) from None


def default_recipe(name: str | None, X: Any, n_voters: Any, *, single_trees: bool) -> Recipe:
    """None is a forest's trees, or a few small forests where one voter is asked at a time."""
    if name not in (None, "tabular"):
        raise refusal("estimator", name, "a classifier, a list of them, 'tabular' or None")
    if name is not None and n_voters is not None:
        raise ValueError(
            f"n_voters={n_voters!r} has no meaning beside estimator='tabular', which brings its "
            "own voters. Leave it None. A prior of 0 takes a voter out of the vote."
        )
    size = None if n_voters is None else check_count("n_voters", n_voters)
    _check_table(X)
    if name is not None:
        return Tabular()
    recipe: Recipe
    if single_trees:
        recipe = Ensemble(RandomForestClassifier(size or _TREES), votes_hard=True)
    else:
        forests = [RandomForestClassifier(_TREES_IN_EACH)] * (size or _FORESTS)
        recipe = Listed(model_types.named_models(forests))
    if (encoder := encoder_for(X)) is not None:
        return Piped([("default encoder of text columns", encoder)], "voters", recipe)
    if is_wide_and_sparse(X):
        return _OnFilledColumns([("filled columns", FilledColumns())], "voters", recipe)
    return recipe
