"""The voters that the library brings: ``estimator="tabular"`` and ``estimator="forest"``."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier

from sk_pacbayes._base.fitting import seeded_clone
from sk_pacbayes._ensemble.voters.composites import Piped
from sk_pacbayes._ensemble.voters.fit_jobs import TrainingContext
from sk_pacbayes._ensemble.voters.recipes import Ensemble, Listed, Recipe, Trained
from sk_pacbayes._tabular import models
from sk_pacbayes._tabular.encoder import encoder_for
from sk_pacbayes._tabular.models import is_wide_and_sparse
from sk_pacbayes._tabular.preprocessing import FilledColumns
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.checks import check_count, refusal
from sk_pacbayes._utils.columns import check_float32
from sk_pacbayes._utils.rows import Rows, is_frame, take
from sk_pacbayes._utils.splitters import folds

_TREES = 100
_FORESTS = 5
_TREES_IN_EACH = 20


# Four kinds of model, which err on different rows. None stores a training row, as a kernel would.
_VOTERS = {
    "extra-trees": models.ExtraTreesVoter,
    "boosting": models.BoostingVoter,
    "linear": models.LinearVoter,
    "network": models.NetworkVoter,
}
# Quick versions, which only set the weights. A short training shows well enough where each errs.
_QUICK_VOTERS = _VOTERS | {
    "extra-trees": models.ExtraTreesDraft,
    "boosting": models.BoostingDraft,
    "network": models.NetworkDraft,
}


def _encoded(rows: Rows, kinds: Mapping[str, Any]) -> tuple[Rows, tuple[Any, ...], list[Any]]:
    """The rows as numbers, the steps that made them so, and named voters for such rows."""
    encoder = encoder_for(rows.X)
    categorical = []
    if encoder is not None:
        rows = replace(rows, X=encoder.fit(rows.X, groups=rows.groups).transform(rows.X))
        categorical = [j for j, each in enumerate(encoder.categories_) if each is not None]
    voters = [(name, kind(categorical)) for name, kind in kinds.items()]
    return rows, () if encoder is None else (encoder,), voters


@dataclass(frozen=True)
class Tabular(Listed):
    """The four voters. In training they are told what columns the encoder took as categories."""

    models: list[tuple[str, Any]] = field(
        default_factory=lambda: [(name, kind()) for name, kind in _VOTERS.items()]
    )

    def why_not_out_of_bag(self) -> str | None:
        return "each voter of estimator='tabular' learns from every row"

    def train(self, rows: Rows, context: TrainingContext, skipped: Collection[str] = ()) -> Trained:
        rows, steps, voters = _encoded(rows, _VOTERS)
        # All draw a seed, so that a voter is the same whichever others are skipped.
        seeded = [(name, seeded_clone(model, context.seeds)) for name, model in voters]
        wanted = Listed([(name, model) for name, model in seeded if name not in skipped])
        params = {k: v for k, v in rows.params.items() if k.partition("__")[0] not in skipped}
        return replace(wanted.train(replace(rows, params=params), context), steps=steps)

    def train_quickly(self, rows: Rows, context: TrainingContext, cv: Any, seed: int) -> Trained:
        """Quick voters, with the rows of one fold that they did not learn, to set the weights."""
        rows, steps, voters = _encoded(rows, _QUICK_VOTERS)
        usable = (map(rows.take, fold) for fold in folds(cv, rows, seed) if all(map(len, fold)))
        learned, left_out = next(usable, (rows, rows))  # the rows may be too few for a fold
        return Trained(Listed(voters).train(learned, context).voters, left_out, steps)


def with_quick_voters(final: Trained, quick: Trained, idle: Collection[str]) -> Trained:
    """The final voters. An ``idle`` one has no weight, so its quick version stands in for it."""
    voters = quick.voters.with_classes(final.voters.classes)
    finished = {member.name: member for member in final.voters.members}
    members = tuple(each if each.name in idle else finished[each.name] for each in voters.members)
    return replace(final, voters=replace(voters, members=members))


def _check_table(X: Any) -> None:
    check_float32(X)
    if is_frame(X) or getattr(X.dtype, "kind", "O") not in "OUT":
        return
    first = np.asarray(take(X, slice(1)), dtype=object)
    if first.ndim == 1 and isinstance(first[0], str):
        raise ValueError(
            "X holds documents, which the built-in voters do not take. Pass a pipeline that starts "
            "with a vectoriser as estimator."
        )
    try:
        np.array([cell for cell in first.flat if isinstance(cell, str)], dtype=float)
    except ValueError as error:
        raise ValueError(
            f"The built-in voters encode text only in the columns of a data frame ({error}). Pass "
            "X as one, or a pipeline that starts with an encoder as estimator."
        ) from None


def built_in_recipe(
    name: str | None, X: Any, n_voters: Any, predictor: str, *, out_of_bag: bool
) -> Recipe:
    """The voters for an ``estimator`` that is a name or None."""
    if name is None:
        # The tabular voters are always four, and each of them learns from every row.
        name = "forest" if n_voters is not None or out_of_bag else "tabular"
    if name not in ("tabular", "forest"):
        allowed = "a classifier, a list of them, 'tabular', 'forest' or None"
        raise refusal("estimator", name, allowed)
    if name == "tabular" and n_voters is not None:
        raise ValueError(
            f"n_voters={n_voters!r} has no meaning beside estimator='tabular', which brings its "
            "own voters. Leave it None. A prior of 0 takes a voter out of the vote."
        )
    size = None if n_voters is None else check_count("n_voters", n_voters)
    _check_table(X)
    if name == "tabular":
        return Tabular()
    recipe: Recipe
    # A Gibbs classifier asks one voter at a time, and one tree is weak, so it gets small forests.
    if predictor == "vote" or out_of_bag:
        recipe = Ensemble(RandomForestClassifier(size or _TREES), votes_hard=True)
    else:
        forests = [RandomForestClassifier(_TREES_IN_EACH)] * (size or _FORESTS)
        recipe = Listed(model_types.named_models(forests))
    if (encoder := encoder_for(X)) is not None:
        return Piped([("default encoder of text columns", encoder)], "voters", recipe)
    # Trees take no NaN in a sparse table, so a step marks it. Trees also pay for each empty column
    # at each node, so in a wide table the step leaves those out. Out of bag there may be no such
    # step, since the rows that certify would help to fit it. A sparse table must then have no NaN.
    if sparse.issparse(X) and not out_of_bag:
        step = FilledColumns(n_kept=1 if is_wide_and_sparse(X) else X.shape[1])
        return Piped([("filled columns", step)], "voters", recipe)
    return recipe
