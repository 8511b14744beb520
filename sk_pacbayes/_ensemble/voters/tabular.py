"""The voters for ``estimator="tabular"``: six models of five kinds, which err on different rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sk_pacbayes._base.fitting import Context
from sk_pacbayes._ensemble.voters.recipes import Listed, Recipe, Trained
from sk_pacbayes._tabular import models
from sk_pacbayes._tabular.encoder import encoder_for
from sk_pacbayes._utils.rows import Rows

_VOTERS = {
    "extra-trees": models.ExtraTreesVoter,
    "boosting": models.BoostingVoter,
    "linear": models.LinearVoter,
    "kernel": models.KernelVoter,
    "narrow-kernel": models.NarrowKernelVoter,
    "network": models.NetworkVoter,
}


def _listed(categorical: Sequence[int] = ()) -> Listed:
    return Listed([(name, kind(categorical)) for name, kind in _VOTERS.items()])


@dataclass(frozen=True)
class Tabular(Recipe):
    """The list of those voters, which are told what columns the encoder took as categories."""

    def named(self) -> list[tuple[str, Any]]:
        return _listed().named()

    def check_arguments(self, params: Mapping[str, Any]) -> None:
        _listed().check_arguments(params)

    def out_of_bag_objection(self) -> str | None:
        return "each voter of estimator='tabular' learns from every row"

    def train(self, rows: Rows, context: Context) -> Trained:
        steps, categorical = [], []
        if (encoder := encoder_for(rows.X)) is not None:
            steps = [encoder.fit(rows.X, groups=rows.groups)]
            rows = replace(rows, X=encoder.transform(rows.X))
            categorical = [j for j, each in enumerate(encoder.categories_) if each is not None]
        trained = _listed(categorical).train(rows, context)
        # Six weights need few rows, and each further fold costs two thirds of the voters' fit.
        return replace(trained, steps=tuple(steps), n_validation_folds=1)
