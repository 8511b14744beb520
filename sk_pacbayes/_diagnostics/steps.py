"""Pipeline steps that stand before a certified estimator, and so were fitted on all its rows."""

from collections.abc import Iterator, Sequence
from typing import Any

import joblib
from sklearn import preprocessing
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline

from sk_pacbayes._certificate.caveats import Caveat
from sk_pacbayes._utils import model_types

# These look at the number of columns and at nothing else.
_SHAPE_ONLY = (preprocessing.PolynomialFeatures,)
# These learn a few figures from each column and see no label. Subclasses do not count.
_COLUMN_WISE = (
    MissingIndicator,
    SimpleImputer,
    preprocessing.KBinsDiscretizer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.OneHotEncoder,
    preprocessing.OrdinalEncoder,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)
# What a stateless step may note in fit.
_NO_STATE = ("n_features_in_", "feature_names_in_", "n_features_out_", "feature_names_out_")

Steps = Sequence[tuple[str, Any]]


def _kept_something(step: Any) -> bool:
    """Whether a step of another library, tagged as stateless, holds more than a fresh clone."""
    if model_types.is_skipped(step) or type(step).__module__.startswith("sklearn."):
        return False
    fresh, params = vars(clone(step)), step.get_params(deep=False)
    for name, value in vars(step).items():
        if name in params or name in _NO_STATE or ("fitted" in name and value is True):
            continue
        if name not in fresh:
            return True
        if not callable(value) and joblib.hash(value) != joblib.hash(fresh[name]):
            return True
    return False


def _fitted_steps(name: str, step: Any) -> Iterator[tuple[str, Any]]:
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
    elif isinstance(step, Pipeline):
        parts = step.steps
    else:
        stateless = model_types.learns_nothing(step) and not _kept_something(step)
        # Freezing does not stop a sampler.
        if model_types.is_sampler(step) or not (stateless or type(step) in _SHAPE_ONLY):
            yield name, step
        return
    for inner, part in parts:
        yield from _fitted_steps(f"{name}__{inner}", part)


def steps_of(outer: Sequence[Any]) -> Steps:
    """The steps before the last, of the pipelines among these models."""
    return [step for model in outer if isinstance(model, Pipeline) for step in model.steps[:-1]]


def step_types(steps: Steps) -> tuple[str, ...]:
    """The types of the steps that a row passes in ``predict``, however they are nested."""
    types: list[str] = []
    for _, step in steps:
        if isinstance(model_types.thawed(step), Pipeline):
            types += step_types(model_types.thawed(step).steps)
        elif not model_types.is_skipped(step) and not model_types.is_sampler(step):
            types.append(model_types.type_name(step))
    return tuple(types)


def step_caveats(steps: Steps, remedy: str) -> list[Caveat]:
    """A caveat for the steps that may leak much, or else for those that leak little."""
    mild: list[str] = []
    grave: list[str] = []
    for name, step in (found for each in steps for found in _fitted_steps(*each)):
        (mild if type(step) in _COLUMN_WISE else grave).append(f"{name!r} ({type(step).__name__})")
    if grave:
        others = f", like {', '.join(grave[1:])}" * (len(grave) > 1)
        text = (
            f"The step {grave[0]} was fitted on the certifying rows{others}, so the bound has no "
            f"proof and may be far too low. {remedy}"
        )
        return [Caveat.of("leaky-step", text)]
    if mild:
        text = (
            f"Fitted on the certifying rows too: {', '.join(mild)}. A column-wise step that sees "
            f"no label usually leaks little, but the bound is not proved. {remedy}"
        )
        return [Caveat.of("column-wise-step", text)]
    return []


def added_step_caveats(now: tuple[str, ...], in_fit: tuple[str, ...]) -> list[Caveat]:
    """A caveat unless the steps before an estimator are those, or the last of those, of its fit."""
    if not now or now == in_fit[-len(now) :]:
        return []
    text = (
        f"The steps before the certified estimator are now {', '.join(now)}, but in its fit they "
        f"were {', '.join(in_fit) or 'none'}. Unless its rows had passed the same steps, the bound "
        "says nothing about this pipeline. Fit the pipeline as a whole, or call certify on rows "
        "that it never saw."
    )
    return [Caveat.of("added-step", text)]
