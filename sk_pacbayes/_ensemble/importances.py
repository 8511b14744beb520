"""The voters' feature importances, traced back through every step to the user's own columns.

Where there is no such figure these functions raise AttributeError, so that ``hasattr`` is False.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import FeatureUnion
from sklearn.preprocessing import FunctionTransformer

from sk_pacbayes._ensemble.voters.fitted import Voters
from sk_pacbayes._tabular.encoder import FrameEncoder
from sk_pacbayes._tabular.models import ExtraTreesVoter
from sk_pacbayes._tabular.preprocessing import CommonCategories, FilledColumns
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.checks import Floats, Ints
from sk_pacbayes._utils.columns import chosen_positions

# To trace an unknown step, we ask for its output names given these input names, and look for them
# in the answer.
_NAME = "<column {}>"
_NAMED = re.compile(_NAME.format(r"(\d+)"))


def feature_importances(voters: Voters, weights: Floats, n_columns: int) -> Floats:
    """The weighted mean of the voters' importances, each of which is scaled to a sum of 1."""
    sources = _source_columns(voters.steps, np.arange(n_columns))
    total = np.zeros(n_columns)
    for voter, weight in zip(voters.members, weights, strict=True):
        steps, model = model_types.unwrap(voter.model)
        if isinstance(model, ExtraTreesVoter):
            steps = [*steps, *model.steps_]
            model = model.model_
        if isinstance(model, DummyClassifier):
            continue
        if not hasattr(model, "feature_importances_"):
            raise AttributeError(
                f"The voter {voter.name!r} has weight but no feature_importances_, so their mean "
                "has none. sklearn.inspection.permutation_importance takes any model."
            )
        own = np.asarray(model.feature_importances_, dtype=float)
        inputs = sources if voter.features is None else sources[voter.features]
        by_column = np.bincount(_source_columns(steps, inputs), own, minlength=n_columns)
        total += weight * (by_column / (own.sum() or 1))
    # A voter that never splits has no share to give.
    return total / (total.sum() or 1)


def _source_columns(steps: Sequence[Any], sources: Ints) -> Ints:
    """The user's column behind each column after the steps. ``sources`` has those before them."""
    for step in model_types.transformers(steps, thaw=True):
        if isinstance(step, dict | FrameEncoder | CommonCategories):  # these keep the columns
            continue
        if isinstance(step, FunctionTransformer) and isinstance(step.func, np.ufunc | None):
            continue
        if isinstance(step, FilledColumns):
            sources = sources[step.keys_ // 2]
        elif isinstance(step, ColumnTransformer):
            sources = _through_column_transformer(step, sources)
        elif isinstance(step, FeatureUnion):
            parts = [part for _, part in step.transformer_list if part != "drop"]
            sources = np.concatenate([_source_columns([part], sources) for part in parts])
        else:
            sources = sources[_inputs_by_name(step, sources.size)]
    return sources


def _through_column_transformer(transformer: ColumnTransformer, sources: Ints) -> Ints:
    parts = []
    for name, step, columns in transformer.transformers_:
        outputs = transformer.output_indices_[name]
        width = outputs.stop - outputs.start
        own = sources[chosen_positions(transformer, columns)]
        if own.size == 1:  # whatever it makes of one column, such as a text's words
            parts.append(np.repeat(own, width))
        elif width:
            parts.append(_source_columns([step], own))
    return np.concatenate(parts)


def _inputs_by_name(step: Any, n_inputs: int) -> Ints:
    """For each output of a step, the one input that its name mentions."""
    found: list[set[str]] = [set()]
    with suppress(AttributeError, TypeError, ValueError):  # a step need not name its outputs
        unnamed = copy(step)
        vars(unnamed).pop("feature_names_in_", None)  # or it would refuse our names
        names = unnamed.get_feature_names_out([_NAME.format(j) for j in range(n_inputs)])
        found = [set(_NAMED.findall(str(name))) for name in names]
    if any(len(inputs) != 1 for inputs in found):
        raise AttributeError(
            f"The outputs of the step {model_types.type_name(step)} cannot each be traced to one "
            "column of X, so there is no feature_importances_. "
            "sklearn.inspection.permutation_importance takes any model."
        )
    return np.array([int(inputs.pop()) for inputs in found], dtype=np.intp)
