"""Pipeline steps that stand before a certified estimator: which of them learn from the rows."""

from collections.abc import Iterator, Sequence
from typing import Any

import joblib
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import PolynomialFeatures

from sk_pacbayes._certificate.caveats import Caveat
from sk_pacbayes._diagnostics.outer_models import remedy
from sk_pacbayes._utils import model_types

# These look at the number of columns and at nothing else.
_SHAPE_ONLY = (PolynomialFeatures,)
# The attributes that even a stateless step sets in fit, or scikit-learn sets on it.
_NO_STATE = (
    "n_features_in_",
    "feature_names_in_",
    "n_features_out_",
    "feature_names_out_",
    "_metadata_request",
)

Steps = Sequence[tuple[str, Any]]


def has_fitted_state(step: Any) -> bool:
    """Whether a step of another library holds more than a fresh clone."""
    if not hasattr(step, "get_params") or model_types.is_sklearns(step):
        return False
    try:
        fresh = vars(clone(step))
        ignored = (*step.get_params(deep=False), *_NO_STATE)
        return any(
            name not in fresh
            or (not callable(value) and joblib.hash(value) != joblib.hash(fresh[name]))
            for name, value in vars(step).items()
            if name not in ignored and not ("fitted" in name and value is True)
        )
    except Exception:  # it cannot be cloned or compared, so it may hold anything
        return True


def _learning_parts(name: str, step: Any) -> Iterator[tuple[str, Any]]:
    """The innermost steps that learn from the rows."""
    if type(step) is ColumnTransformer:
        listed = [*step.transformers, ("remainder", step.remainder, None)]
        parts = [(inner, part) for inner, part, _ in getattr(step, "transformers_", listed)]
        for inner, _, columns in step.transformers:
            # A function is handed every row, and may pick the columns by their values.
            if callable(columns) and type(columns) is not make_column_selector:
                yield f"{name}__{inner}", columns
    elif type(step) is FeatureUnion:
        parts = step.transformer_list
    elif model_types.is_plain_pipeline(step):
        parts = step.steps
    else:
        stateless = model_types.learns_nothing(step) and not has_fitted_state(step)
        stateless &= not isinstance(step, Pipeline)  # one with methods of its own
        # A sampler changes the rows in every fit, even if it is frozen.
        if model_types.is_sampler(step) or not (stateless or type(step) in _SHAPE_ONLY):
            yield name, step
        return
    for inner, part in parts:
        yield from _learning_parts(f"{name}__{inner}", part)


def steps_of(outer: Sequence[Any]) -> Steps:
    """The steps before the last, of the pipelines among these models."""
    return [step for model in outer if isinstance(model, Pipeline) for step in model.steps[:-1]]


def steps_inside(fitted: Any) -> Steps:
    """The steps before the model at the end of any fitted pipelines and searches."""
    if isinstance(fitted, Pipeline):
        return [*fitted.steps[:-1], *steps_inside(fitted.steps[-1][1])]
    return steps_inside(fitted.best_estimator_) if model_types.is_search(fitted) else []


def step_types(steps: Steps) -> tuple[str, ...]:
    """The types of the steps that a row passes in ``predict``, however they are nested."""
    passed = model_types.transformers((step for _, step in steps), thaw=True)
    return tuple(map(model_types.type_name, passed))


def learning_steps(steps: Steps) -> list[tuple[str, Any]]:
    return [found for name, step in steps for found in _learning_parts(name, step)]


def learns(step: Any) -> bool:
    return bool(learning_steps([("", step)]))


def leaky_step(steps: Steps, cause: str, estimator: Any) -> list[Caveat]:
    """A caveat if any of the steps learns. ``cause`` says why it stays fitted on all rows."""
    names = [f"{name!r} ({type(step).__name__})" for name, step in learning_steps(steps)]
    if not names:
        return []
    others = f", like {', '.join(names[1:])}" if len(names) > 1 else ""
    text = (
        f"The step {names[0]} was fitted on the certifying rows{others}, and cannot be fitted "
        f"again without them: {cause}. {remedy(estimator)}"
    )
    return [Caveat.of("leaky-step", text)]


def added_step_caveats(now: tuple[str, ...], in_fit: tuple[str, ...]) -> list[Caveat]:
    """A caveat unless the steps before an estimator are of the same types as in its fit."""
    if now == in_fit:
        return []
    text = (
        f"The steps before the certified estimator are now {', '.join(now) or 'none'}, but in "
        f"its fit they were {', '.join(in_fit) or 'none'}. So the bound says nothing about this "
        "pipeline. Fit the pipeline as a whole, or call certify on rows that it never saw."
    )
    return [Caveat.of("added-step", text)]
