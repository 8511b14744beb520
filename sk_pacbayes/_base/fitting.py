"""Fitting one model, with the labels, arguments and seeds that it needs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit
from sklearn.utils import get_tags

from sk_pacbayes._base import fit_arguments
from sk_pacbayes._tabular.categories import (
    Categories,
    with_categories,
)
from sk_pacbayes._tabular.models import TabularVoter
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.checks import refusal
from sk_pacbayes._utils.cloning import cloneable
from sk_pacbayes._utils.labels import Labels
from sk_pacbayes._utils.private_copies import input_for, private_arguments
from sk_pacbayes._utils.rows import Rows
from sk_pacbayes._utils.splitters import is_splitter, seeded
from sk_pacbayes._utils.validation_sets import with_tables

SEED_LIMIT = np.iinfo(np.int32).max


def seeded_clone(model: Any, seeds: np.random.Generator) -> Any:
    """A clone in which every seed that is None is drawn from ``seeds``."""
    model = clone(cloneable(model))
    for part in model_types.unfitted_parts(model):
        params = part.get_params(deep=False)
        if params.get("random_state", 0) is None:
            part.set_params(random_state=int(seeds.integers(SEED_LIMIT)))
        if is_splitter(params.get("cv")):
            part.set_params(cv=seeded(params["cv"], int(seeds.integers(SEED_LIMIT))))
    return model


def drop_absent_class_weights(model: Any, present: Labels, labels: Labels) -> None:
    """Remove the ``class_weight`` of each class that is among ``labels`` but not ``present``.

    A model may refuse a weight for a class that its rows lack. A misspelt class stays, to be
    refused.
    """
    absent = set(labels.tolist()) - set(present.tolist())
    if not absent:
        return
    for part in model_types.unfitted_parts(model):
        weights = getattr(part, "class_weight", None)
        if isinstance(weights, Mapping):
            part.set_params(class_weight={k: v for k, v in weights.items() if k not in absent})


def call_fit(model: Any, rows: Rows, categories: Categories) -> None:
    """``model.fit`` on private copies, with these category lists and with the groups."""
    params = dict(rows.params)
    if categories:
        params = with_tables(params, lambda X: with_categories(X, categories))
    params = private_arguments(params | fit_arguments.groups_for(model, rows.groups))
    X = input_for(model, with_categories(rows.X, categories))
    # The built-in voters make an array of y anyway, and a large one of a list of long labels.
    is_tree = type(model) in (*model_types.TREES, *model_types.FORESTS)
    y = rows.y.copy() if is_tree or isinstance(model, TabularVoter) else rows.y_for_fit()
    try:
        model.fit(X, y, **fit_arguments.addressed(model, params))
    except (IndexError, ValueError) as error:
        # scikit-learn's own messages mislead here, since the user gave all rows and their groups.
        splitters = [getattr(part, "cv", None) for part in model_types.unfitted_parts(model)]
        is_listed = any(isinstance(each, PredefinedSplit | list | tuple) for each in splitters)
        if is_listed and isinstance(error, IndexError):
            error.add_note(
                f"Its cv lists rows by position, but it gets only the {len(rows):,} training rows. "
                "Give it a splitter such as KFold or GroupKFold."
            )
        if rows.groups is not None and "'groups' parameter" in str(error):
            error.add_note(
                "The groups reach a splitter at this depth only after "
                "sklearn.set_config(enable_metadata_routing=True)."
            )
        raise


def check_model(model: Any, name: str, kind: str) -> None:
    """Refuse what cannot be certified as a "classifier" or a "regressor", however it is nested."""
    if model_types.is_search(model) and getattr(model, "refit", True) is False:
        raise ValueError(f"{name} is a search with refit=False, which leaves no model.")
    final = model_types.thawed(model_types.final_model(model_types.thawed(model)))
    if hasattr(final, "__sklearn_tags__") and not isinstance(final, type):
        tags = get_tags(final)
        if tags.estimator_type not in (None, kind):
            raise refusal(name, model, f"a {kind}, not a {tags.estimator_type}")
        bare = model.estimator if model_types.is_search(model) else model
        if tags.input_tags.pairwise and final is bare:
            raise ValueError(
                f"{name}={model!r} takes a precomputed kernel or distances, whose columns include "
                "the certifying rows. Pass the features, and let the model compute them, "
                "alone or in a pipeline."
            )
