"""The one path through ``fit``::

    X, y ─ split ─┬─ training rows ──► predictor (voters, prior, weights under "binomial")
                  │                        │
                  └─ certifying rows ──► losses ──► evidence ──► claims ──► certificate

Certifying rows flow right, never back, and nothing is refitted afterwards.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sk_pacbayes._base.split import Split, split_rows
from sk_pacbayes._certificate.caveats import Caveat
from sk_pacbayes._certificate.certificate import Certificate, amended
from sk_pacbayes._diagnostics.copies import copied_rows
from sk_pacbayes._ensemble.certifying import EnsemblePredictor, Outcome, certify_ensemble
from sk_pacbayes._ensemble.measuring import Sample
from sk_pacbayes._ensemble.plan import Plan
from sk_pacbayes._ensemble.tallies import unseen_rows
from sk_pacbayes._ensemble.training import Learned
from sk_pacbayes._ensemble.voters.fitted import Voters
from sk_pacbayes._ensemble.voters.reading import describe_voters
from sk_pacbayes._holdout.fixed_model import mismatch_caveats
from sk_pacbayes._utils.checks import Ints
from sk_pacbayes._utils.labels import Labels, distinct, positions, union
from sk_pacbayes._utils.rows import Rows, take

SHARE, SHARE_IF_FROZEN = 0.3, 0.7


def split_for(plan: Plan, rows: Rows) -> Split:
    if plan.out_of_bag:
        if len(rows) < 2:
            raise ValueError("holdout='oob' needs 2 rows or more; got 1 sample.")
        return Split(np.arange(len(rows)), np.arange(len(rows)))
    learns = plan.weighs_on_training_rows or plan.prior_kind == "learned"
    trains = plan.recipe.trains or (learns and len(plan.recipe.named()) > 1)
    holdout = plan.holdout
    if isinstance(holdout, str):
        holdout = SHARE if plan.recipe.trains else SHARE_IF_FROZEN if trains else 1.0
    split = split_rows(holdout, rows, plan.seeds.split, trains=trains)
    if "sample_weight" in rows.params and not rows.params["sample_weight"][split.training].any():
        raise ValueError("sample_weight is zero for every training row, so no voter can learn.")
    return split


def class_caveats(y: Labels, known: Labels) -> list[str]:
    """Where the classes of ``y`` are not those that the model knows."""
    unknown = sorted(set(distinct(y).tolist()) - set(known.tolist()))
    caveats = mismatch_caveats(y, known)
    if not unknown:
        return caveats
    text = (
        f"{len(unknown)} class(es) had no training rows, so the model cannot predict them: "
        f"{', '.join(map(repr, unknown[:10]))}{', ...' * (len(unknown) > 10)}. The bound counts "
        "their rows as errors. More rows would help; trying other seeds would void the proof."
    )
    return caveats or [Caveat.of("unlearned-class", text)]


def is_weighted(rows: Rows) -> bool:
    return any(key.split("__")[-1] == "sample_weight" for key in rows.params)


def with_copy_caveats(
    certificate: Certificate, rows: Rows, split: Split, predict: Callable[[Any], Any]
) -> Certificate:
    def is_wrong(chosen: Ints) -> NDArray[np.bool_]:
        return np.asarray(np.ravel(predict(take(rows.X, chosen))) != rows.y[chosen])

    return amended(certificate, copied_rows(rows, split, is_wrong, certificate.bound))


def certify_voters(
    plan: Plan, learned: Learned, rows: Rows, split: Split
) -> tuple[Voters, Outcome]:
    """The voters as they predict, and their weights and statement."""
    trained = learned.trained
    classes = union(distinct(rows.y), trained.voters.classes, "the voters")
    voters = trained.voters.after(trained.steps).with_classes(classes)
    sample = Sample.of(rows.X, split.certifying, positions(rows.y, classes), rows.groups)
    if plan.out_of_bag:
        own = trained.samples() if trained.samples else [split.training] * len(voters)
        sample = replace(sample, unseen=unseen_rows(own, len(voters), sample.rows, len(rows)))
    predictor = EnsemblePredictor(
        voters,
        plan.settings,
        learned.prior,
        describe_voters(voters),
        learned.soft,
        learned.choice,
        epsilon=float(plan.prior.epsilon) if plan.prior_kind == "private" else None,
        seed=plan.seeds.prior,
        known=trained.voters.classes,
    )
    return voters, certify_ensemble(predictor, sample, plan.workers)
