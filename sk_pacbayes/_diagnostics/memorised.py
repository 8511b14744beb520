"""Caveats for a fitted model, wherever it stands, that was trained on the rows that certify.

``nested_models`` finds the fitted models. Our own have a sketch of their training rows, and some of
other libraries keep records that ``training_records`` can read.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from sk_pacbayes._certificate.caveats import Caveat
from sk_pacbayes._diagnostics import nested_models, training_records
from sk_pacbayes._diagnostics.argument_checks import validation_leaks
from sk_pacbayes._diagnostics.failed_checks import reports_failure
from sk_pacbayes._diagnostics.model_input import WrongInput, may_refuse
from sk_pacbayes._diagnostics.nested_models import Placed, Sketched, Steps
from sk_pacbayes._tabular.fitted_steps import transformed_by
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.checks import Ints
from sk_pacbayes._utils.rows import Rows, as_table, thinned

_MOST_MODELS = 40  # each costs a pass over the rows, and the members of an ensemble are alike
_IF_FROZEN = ", or pass it unfitted as estimator"
_IF_FITTED = ". When retraining, let each row keep its side, with holdout=PredefinedSplit(...)"


def _sketch_knows(model: Sketched, steps: Steps, rows: Rows) -> bool:
    """Try the rows before each of the steps, and after the last.

    If the steps were fitted together with our estimator, its sketch is of the rows before them.
    If they were put in front later, it is of the rows after them.
    """
    X = rows.X
    with suppress(WrongInput):  # a step that refuses these rows has not handed them on to the model
        for step in next(nested_models.likely_steps(steps, rows)):
            if model.sketch.knows(X, step):
                return True
            with may_refuse():
                X = transformed_by([step], X)
        return model.sketch.knows(X, model.estimator)
    return False


def _first_trained_on(found: Iterable[Placed], rows: Rows) -> str | None:
    """The name of the first of these models that looks trained on the rows."""
    with_records = []
    for model, steps in found:
        if not isinstance(model, Sketched):
            with_records.append((model, steps))
        elif _sketch_knows(model, steps, rows):
            return type(model.estimator).__name__
    for model, steps in thinned(with_records, _MOST_MODELS):
        for before in nested_models.likely_steps(steps, rows):
            if training_records.matches(model, before, rows.X, rows.y):
                return type(model).__name__
    return None


@reports_failure("a model that was trained on the certifying rows")
def seen_rows(model: Any, rows: Rows, *, is_fitted: bool) -> list[str]:
    """Caveats for the fitted parts of a model, and for models among the arguments of its fit."""
    texts = []
    found = nested_models.in_fitted(model) if is_fitted else nested_models.in_unfitted(model)
    if name := _first_trained_on(found, rows):
        texts.append(
            f"The {name} looks trained on rows that certify it: they match its records of the "
            "rows that trained it, or that chose its weights, threshold or parameters. Certify it "
            f"on rows that it never saw{_IF_FITTED if is_fitted else _IF_FROZEN}."
        )
    for argument, value in rows.params.items():
        if name := _first_trained_on(nested_models.in_argument(model, argument, value), rows):
            texts.append(
                f"The {name} given as {argument!r} looks trained on the rows that certify: they "
                "match its records of its training rows. Start from a model that never saw the "
                "rows of X."
            )
    return [Caveat.of("trained-on-rows", text) for text in texts]


@reports_failure("a frozen step that was trained on the certifying rows")
def seen_by_steps(steps: list[tuple[str, Any]], X: Any, y: Any) -> list[str]:
    """A caveat for the frozen parts of an outer pipeline, whose ``fit`` got ``X`` and ``y``."""
    if X is None or not model_types.frozen_parts(steps):
        return []
    found = nested_models.in_fitted(Pipeline(steps))
    if not (name := _first_trained_on(found, Rows(as_table(X), np.asarray(y).ravel()))):
        return []
    text = (
        f"The {name} in an earlier step looks trained on the certifying rows: they match its "
        "records of its training rows. Freeze only what was fitted on other rows."
    )
    return [Caveat.of("leaky-step", text)]


def model_caveats(
    model: Any, rows: Rows, certifying: Ints, *, is_fitted: bool = False, hand_picked: bool = False
) -> list[str]:
    """The checks of a model as the user gave it, and of the arguments of its ``fit``."""
    # A random split leaves a part of any old rows on the certifying side, and all rows together
    # show them best. A split by hand may rightly keep them on the training side.
    suspect = rows.take(certifying) if hand_picked else rows
    return [
        *validation_leaks(rows, certifying),
        *seen_rows(model, suspect, is_fitted=is_fitted),
    ]
