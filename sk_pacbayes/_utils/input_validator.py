"""The checks of new rows that an ensemble would have made for its members."""

from collections.abc import Sequence
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array, get_tags

from sk_pacbayes._utils.columns import check_float32
from sk_pacbayes._utils.model_types import FORESTS, TREES
from sk_pacbayes._utils.rows import column_names, narrowed

# With these parameters, a tree or a forest hands its rows to tree_ as they are. With a newer one it
# need not: categorical_features, of scikit-learn 1.10, recodes some columns first.
_KNOWN_PARAMETERS = frozenset(
    {
        *("criterion", "splitter", "max_depth", "max_features", "max_leaf_nodes", "ccp_alpha"),
        *("min_samples_split", "min_samples_leaf", "min_weight_fraction_leaf", "monotonic_cst"),
        *("min_impurity_decrease", "class_weight", "random_state", "n_estimators", "bootstrap"),
        *("max_samples", "oob_score", "n_jobs", "verbose", "warm_start"),
    }
)
_NEW_PARAMETERS = sorted(
    {name for kind in (*TREES, *FORESTS) for name in signature(kind).parameters} - _KNOWN_PARAMETERS
)


def unknown_settings(model: Any) -> list[str]:
    """The parameters of a tree or a forest that are in use, and whose effect we do not know."""
    return [name for name in _NEW_PARAMETERS if getattr(model, name, None) is not None]


@dataclass(frozen=True)
class InputValidator:
    """Checks new rows once, and converts them to the array that an ensemble's members take.

    For speed, trees are then called with their own validation turned off, so all of it must happen
    here.
    """

    n_features: int
    feature_names: tuple[str, ...] | None
    for_trees: bool
    allows_nan: bool = True

    def __call__(self, X: Any) -> Any:
        names = tuple(column_names(X))
        if self.feature_names and names and names != self.feature_names:
            raise ValueError(
                "The feature names must be those that the voters were fitted on, in the same "
                f"order: {list(self.feature_names[:10])}; got {list(names[:10])}."
            )
        if self.for_trees:
            finite = "allow-nan" if self.allows_nan and not sparse.issparse(X) else True
            try:
                X = check_array(
                    X, "csr", dtype=np.float32, ensure_all_finite=finite, input_name="X"
                )
            except ValueError:
                check_float32(check_array(X, "csr", ensure_all_finite=False), X)  # names the column
                raise
            X = narrowed(X) if sparse.issparse(X) else X
        else:
            X = check_array(X, "csr", dtype=None, ensure_all_finite=False)
        if X.shape[1] != self.n_features:
            raise ValueError(
                f"X has {X.shape[1]} features, but the voters were fitted on {self.n_features}."
            )
        return X


def validator_for(source: Any, models: Sequence[Any]) -> InputValidator:
    """The validator for ``models``, which take the columns that ``source`` was fitted on."""
    names = getattr(source, "feature_names_in_", None)
    for_trees = all(
        type(model) in TREES and model.n_outputs_ == 1 and not unknown_settings(model)
        for model in models
    )
    allows_nan = True
    if for_trees:  # tags are slow to read, so one tree speaks for each kind
        kinds = {(type(model), model.splitter): model for model in models}
        allows_nan = all(
            get_tags(model).input_tags.allow_nan and model.monotonic_cst is None
            for model in kinds.values()
        )
    return InputValidator(
        int(source.n_features_in_), None if names is None else tuple(names), for_trees, allows_nan
    )
