"""Reading fitted models as voters. Each kind of ensemble names classes in its own way."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import AdaBoostClassifier, VotingClassifier

from sk_pacbayes._base.split_data import CertifyingRows
from sk_pacbayes._certificate.caveats import Caveat
from sk_pacbayes._certificate.figures import counted
from sk_pacbayes._diagnostics.label_mismatch import position_mismatch
from sk_pacbayes._ensemble.voters.fitted import Voter, Voters
from sk_pacbayes._tabular.categories import Categories
from sk_pacbayes._utils import model_types, trees
from sk_pacbayes._utils.checks import Ints, check_weights, first_few
from sk_pacbayes._utils.input_validator import InputValidator, unknown_settings, validator_for
from sk_pacbayes._utils.labels import Labels, distinct, positions, union
from sk_pacbayes._utils.model_names import after_steps, describe_model
from sk_pacbayes._utils.model_types import classes_of
from sk_pacbayes._utils.rows import spaced_positions

# The check for labels that are positions looks at no more rows and voters than these.
_MOST_ROWS = 500
_MOST_VOTERS = 25


@dataclass(frozen=True)
class Fitted:
    """A fitted model that is about to become a voter.

    ``outputs`` are the model's own classes, and ``labels`` the user's labels that they stand for.
    They differ where an ensemble, or XGBoost, was fitted on the positions 0, 1, 2 and so on.
    """

    model: Any
    outputs: Labels
    labels: Labels
    features: Ints | None = None
    categories: Categories | None = None


def whole(model: Any) -> Fitted:
    """A model that predicts the labels themselves, as one voter."""
    model = model_types.thawed(model)
    return Fitted(model, classes_of(model), classes_of(model))


def constant_voter(y: Labels) -> Fitted:
    """A voter that always predicts the commonest of these labels."""
    return whole(DummyClassifier().fit(np.zeros((y.size, 1)), y))


def describe_names(names: Sequence[Any]) -> str:
    return f"{counted(len(names), 'voters')} ({first_few(map(str, names))})"


def assemble(
    names: Sequence[str],
    fitted: Sequence[Fitted],
    weights: Any = None,
    validator: InputValidator | None = None,
) -> Voters:
    """Fitted models as ``Voters``, with one list of classes for all."""
    models = [each.model for each in fitted]
    # Trees on the same columns can share one validation of the rows. Other models do their own.
    all_trees = all(
        type(each.model) in model_types.TREES and not each.categories for each in fitted
    )
    if validator is None and all_trees:
        columns = {(m.n_features_in_, *getattr(m, "feature_names_in_", ())) for m in models}
        validator = validator_for(models[0], models) if len(columns) == 1 else None
    known = {tuple(each.labels.tolist()): distinct(each.labels) for each in fitted}
    classes = reduce(lambda a, b: union(a, b, "one voter"), known.values())
    members = []
    for name, each in zip(names, fitted, strict=True):
        codes = positions(each.labels, classes)
        leaves = None
        if validator is not None and validator.for_trees:
            leaves = codes[trees.node_classes(each.model)]
        members.append(
            Voter(name, each.model, each.outputs, codes, each.features, leaves, each.categories)
        )
    weights = check_weights("the ensemble's weights", weights, len(members))
    types = {model_types.type_name(model) for model in models}
    description = describe_names(names)
    if len(types) == 1 and list(names) == model_types.automatic_names(models):
        description = counted(len(names), f"{types.pop()} voters")
    return Voters(tuple(members), classes, weights, description, validator=validator)


def _member(model: Any, labels: Labels, features: Ints | None = None) -> Fitted:
    """A member that was fitted on the positions of its ensemble's classes."""
    outputs = np.asarray(getattr(model, "classes_", np.arange(labels.size)))
    return Fitted(model, outputs, labels[outputs.astype(int)], features)


def voting_members(ensemble: Any) -> tuple[list[tuple[str, Any]], Any]:
    """The members of a ``VotingClassifier`` that are not dropped, and their weights."""
    named = model_types.named_models(ensemble.estimators)
    kept = [i for i, (_, model) in enumerate(named) if not model_types.is_skipped(model)]
    weights = check_weights("estimator__weights", ensemble.weights, len(named))
    return [named[i] for i in kept], weights[kept]


def _read_voting(ensemble: Any, labels: Labels) -> Voters:
    named, weights = voting_members(ensemble)
    fitted = []
    for model in ensemble.estimators_:
        # A frozen member was never refitted on positions, so it still gives the original labels.
        is_frozen = model_types.is_frozen(model_types.final_model(model))
        fitted.append(whole(model) if is_frozen else _member(model, labels))
    voters = assemble([name for name, _ in named], fitted, weights)
    return replace(voters, votes_hard=ensemble.voting == "hard")


def read_ensembles(parts: Sequence[Fitted]) -> Voters:
    """The members of one fitted ensemble, which may have been fitted in several parts."""
    first = parts[0].model
    if isinstance(first, VotingClassifier):
        return _read_voting(first, parts[0].labels)
    boosted = isinstance(first, AdaBoostClassifier)
    # Such a forest may prepare the rows for its trees in a way of its own. So each tree stays in a
    # forest, as its only tree.
    keeps_forest = isinstance(first, model_types.FORESTS) and bool(unknown_settings(first))
    fitted = []
    for part in parts:
        models = part.model.estimators_
        subsets = getattr(part.model, "estimators_features_", [None] * len(models))
        for model, features in zip(models, subsets, strict=True):
            if boosted:  # its members give the labels that it was fitted on
                outputs = classes_of(model)
                fitted.append(Fitted(model, outputs, part.labels[positions(outputs, part.outputs)]))
            elif keeps_forest:
                forest = copy(part.model)
                vars(forest).update(estimators_=[model], n_estimators=1)
                fitted.append(replace(part, model=forest))
            else:
                everything = np.array_equal(features, np.arange(first.n_features_in_))
                fitted.append(_member(model, part.labels, None if everything else features))
    models = [model for part in parts for model in part.model.estimators_]
    weights = first.estimator_weights_[: len(models)] if boosted else None
    validator = None if keeps_forest else validator_for(first, models)
    voters = assemble(model_types.automatic_names(models), fitted, weights, validator)
    description = f"{voters.description} from {model_types.type_name(first)}"
    return replace(voters, description=description, votes_hard=boosted, alike=True)


def describe_voters(voters: Voters) -> str:
    """The voters in words. Automatic names that would show only a wrapper's type are replaced."""
    models = [member.model for member in voters.members]
    if len(models) == 1:
        return after_steps(describe_model(models[0]), voters.steps)
    names = list(map(describe_model, models))
    are_plain = names == list(map(model_types.type_name, models))
    if are_plain or voters.names != model_types.automatic_names(models):
        return voters.description
    return f"{len(models):,} voters ({first_few(dict.fromkeys(names), 5, '; ')})"


def position_caveats(voters: Voters, labels: Labels, rows: CertifyingRows) -> list[str]:
    """A caveat if a voter's labels are positions, as those of a tree taken out of its forest."""
    present = set(labels.tolist())
    suspects = []
    for place, member in enumerate(voters.members):
        own = np.sort(voters.classes[member.codes]).tolist()
        if own == list(range(len(own))) and not present.issuperset(own):
            suspects.append(place)
    if not suspects:
        return []
    some = rows.part(spaced_positions(rows.y.size, _MOST_ROWS))
    for votes in voters.only(np.array(suspects[:_MOST_VOTERS])).votes(some.table()):
        if text := position_mismatch(some.y, voters.classes[votes]):
            return [Caveat.of("label-mismatch", text)]
    return []
