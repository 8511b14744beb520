"""The voters for ``estimator="tabular"``: six models of five kinds, which err on different rows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sk_pacbayes._base.fitting import Context, seeded_clone
from sk_pacbayes._ensemble.voters.recipes import Listed, Recipe, Trained
from sk_pacbayes._tabular import models
from sk_pacbayes._tabular.encoder import encoder_for
from sk_pacbayes._utils.rows import Rows
from sk_pacbayes._utils.splitters import folds

_VOTERS = {
    "extra-trees": models.ExtraTreesVoter,
    "boosting": models.BoostingVoter,
    "linear": models.LinearVoter,
    "kernel": models.KernelVoter,
    "narrow-kernel": models.NarrowKernelVoter,
    "network": models.NetworkVoter,
}
# Drafts only set the weights, and a shorter training shows as well where each voter errs.
_DRAFTS = _VOTERS | {
    "extra-trees": models.ExtraTreesDraft,
    "boosting": models.BoostingDraft,
    "network": models.NetworkDraft,
}


def _listed(kinds: Mapping[str, Any] = _VOTERS, categorical: Sequence[int] = ()) -> Listed:
    return Listed([(name, kind(categorical)) for name, kind in kinds.items()])


def _encoded(rows: Rows) -> tuple[Rows, tuple[Any, ...], list[int]]:
    """The rows as numbers, the steps that made them so, and the columns that hold categories."""
    encoder = encoder_for(rows.X)
    if encoder is None:
        return rows, (), []
    encoder.fit(rows.X, groups=rows.groups)
    categorical = [j for j, each in enumerate(encoder.categories_) if each is not None]
    return replace(rows, X=encoder.transform(rows.X)), (encoder,), categorical


@dataclass(frozen=True)
class Tabular(Recipe):
    """The list of those voters, which are told what columns the encoder took as categories."""

    def named(self) -> list[tuple[str, Any]]:
        return _listed().named()

    def check_arguments(self, params: Mapping[str, Any]) -> None:
        _listed().check_arguments(params)

    def out_of_bag_objection(self) -> str | None:
        return "each voter of estimator='tabular' learns from every row"

    def train(self, rows: Rows, context: Context, skipped: Collection[str] = ()) -> Trained:
        rows, steps, categorical = _encoded(rows)
        # All draw a seed, so that a voter is the same whichever others are skipped.
        named = _listed(_VOTERS, categorical).named()
        seeded = [(name, seeded_clone(model, context)) for name, model in named]
        wanted = Listed([(name, model) for name, model in seeded if name not in skipped])
        params = {k: v for k, v in rows.params.items() if k.partition("__")[0] not in skipped}
        return replace(wanted.train(replace(rows, params=params), context), steps=steps)

    def drafts(self, rows: Rows, context: Context, cv: Any, seed: int) -> Trained:
        """Quick voters, with the rows of one fold that they did not learn. Six weights need few."""
        rows, steps, categorical = _encoded(rows)
        learned = left_out = rows  # where they are too few for a fold
        for own, others in folds(cv, rows, seed):
            if len(own) and len(others):
                learned = rows.take(own)
                left_out = rows.take(others)
                break
        return Trained(
            _listed(_DRAFTS, categorical).train(learned, context).voters, left_out, steps
        )


def with_drafts(final: Trained, drafts: Trained, idle: Collection[str]) -> Trained:
    """The final voters, and in place of each ``idle`` one its draft."""
    voters = drafts.voters.with_classes(final.voters.classes)
    finished = {member.name: member for member in final.voters.members}
    members = tuple(each if each.name in idle else finished[each.name] for each in voters.members)
    return replace(final, voters=replace(voters, members=members))
