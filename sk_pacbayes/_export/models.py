"""Votes, wrappers and the models inside them, each as it predicts."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier

from sk_pacbayes._base.estimator import CertifiedEstimator
from sk_pacbayes._ensemble.tallies import ROUNDING
from sk_pacbayes._ensemble.vote import PACBayesMajorityVote
from sk_pacbayes._ensemble.voters.fitted import Voter
from sk_pacbayes._export.converted import Answer, converted_model
from sk_pacbayes._export.encoders import category_lists
from sk_pacbayes._export.graph import Graph
from sk_pacbayes._export.steps import transformed
from sk_pacbayes._export.tables import Table, cannot_export, select
from sk_pacbayes._export.tabular import spread, tabular_voter
from sk_pacbayes._export.trees import TREE_MODELS, leaf_codes, tree_model
from sk_pacbayes._holdout.decisions import CertifiedThresholdClassifier, SelectiveClassifier
from sk_pacbayes._holdout.wrapper_base import CertifiedWrapper
from sk_pacbayes._tabular.models import TabularVoter
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.checks import noting
from sk_pacbayes._utils.labels import positions

_DRAWS = (
    "it draws at random for each prediction, and its bound is about those draws, which no run of "
    "a graph could confirm. Use PACBayesMajorityVote, or CertifiedClassifier around another model."
)


def answer_of(graph: Graph, fitted: Any, table: Table) -> Answer:
    """The outputs of a model, a pipeline or a search."""
    steps, model = model_types.unwrap(fitted)
    table = transformed(graph, steps, table)
    if isinstance(model, PACBayesMajorityVote):
        return _vote(graph, model, table)
    if isinstance(model, CertifiedWrapper):
        return _wrapper(graph, model, table)
    if isinstance(model, CertifiedEstimator):
        raise cannot_export(model_types.type_name(model), _DRAWS)
    if isinstance(model, TabularVoter):
        return tabular_voter(graph, model, table, answer_of)
    if type(model) in TREE_MODELS:
        return tree_model(graph, model, table)
    if type(model) is DummyClassifier:
        return _constant(graph, model)
    return converted_model(graph, model, table)


def _constant(graph: Graph, model: DummyClassifier) -> Answer:
    if model.strategy in ("stratified", "uniform"):
        raise cannot_export(f"DummyClassifier(strategy={model.strategy!r})", _DRAWS)
    shares = graph.repeat(model.predict_proba(np.zeros((1, 1)))[0].astype(float))
    return Answer(graph.argmax(shares), model_types.classes_of(model), probabilities=shares)


def _voter(graph: Graph, voter: Voter, table: Table) -> Answer:
    if isinstance(voter.model, TabularVoter) and voter.model.categorical:
        raise cannot_export(
            table[voter.model.categorical[0]].title,
            "it holds categories, and estimator='tabular' is exported on numeric columns only. "
            "Encode it in an earlier step of a pipeline, or use the default voters.",
        )
    if voter.features is not None:
        table = select(graph, table, voter.features)
    with noting(f"Voter {voter.name!r}", "to_onnx"):
        return answer_of(graph, voter.model, category_lists(graph, voter.categories, table))


def _votes(graph: Graph, members: tuple[Voter, ...], table: Table) -> str:
    """The position of each voter's class, with a column for each voter."""
    trees = [(m.model, m.leaves, m.features) for m in members if m.leaves is not None]
    if len(trees) == len(members):
        return leaf_codes(graph, table, trees)
    votes = []
    for voter in members:
        answer = _voter(graph, voter, table)
        assert answer.classes is not None
        order = np.argsort(voter.outputs)
        codes = voter.codes[order][positions(answer.classes, voter.outputs[order])]
        votes.append(graph.take(codes.astype(np.int64), answer.prediction))
    return graph.join(votes)


def _vote(graph: Graph, vote: PACBayesMajorityVote, table: Table) -> Answer:
    """Weights are added in float64 and in the voters' order, so a tie falls as in ``predict``."""
    weighted = vote._weighted()
    voters = weighted.voters
    n_classes = voters.classes.size
    table = transformed(graph, voters.steps, table)
    tally = graph.repeat(np.zeros(n_classes))
    if weighted.soft:
        for voter, weight in zip(voters.members, weighted.weights, strict=True):
            shares = _voter(graph, voter, table).probabilities
            if shares is None:
                raise cannot_export(f"the voter {voter.name!r}", "its graph has no probabilities.")
            shares = spread(graph, graph.normalised(shares), voter.codes, n_classes)
            tally = graph.add("Add", tally, graph.add("Mul", shares, weight))
    else:
        votes = _votes(graph, voters.members, table)
        weights = graph.add("Expand", weighted.weights, graph.add("Shape", votes))
        tally = graph.add("ScatterElements", tally, votes, weights, axis=1, reduction="add")
    if weighted.exact_ties:
        most = graph.add("ReduceMax", tally, np.ones(1, np.int64))
        is_level = graph.add("GreaterOrEqual", tally, graph.add("Mul", most, 1 - ROUNDING))
        tally = graph.add("Where", is_level, most, tally)
    return Answer(graph.argmax(tally), voters.classes, probabilities=graph.add("Min", tally, 1.0))


def _wrapper(graph: Graph, wrapper: CertifiedWrapper, table: Table) -> Answer:
    table = category_lists(graph, wrapper._categories, table)
    answer = replace(answer_of(graph, wrapper.estimator_, table), accepted=None)
    if isinstance(wrapper, SelectiveClassifier):
        scores = _unit_scores(graph, wrapper, answer)
        score = graph.add("GatherElements", scores, answer.prediction, axis=1)
        accepted = graph.add("GreaterOrEqual", score, float(wrapper.threshold_))
        return replace(answer, accepted=accepted)
    if isinstance(wrapper, CertifiedThresholdClassifier):
        return _thresholded(graph, wrapper, answer)
    return answer


def _unit_scores(graph: Graph, wrapper: CertifiedWrapper, answer: Answer) -> str:
    """Each class's score, on the scale of ``threshold_``."""
    if answer.probabilities is not None:
        return graph.add("Max", answer.probabilities, 0.0)
    if answer.decision is None:
        name = model_types.type_name(model_types.unwrap(wrapper.estimator_)[1])
        raise cannot_export(name, "its graph has no scores to compare with the threshold.")
    return graph.add("Sigmoid", answer.decision)


def _thresholded(graph: Graph, wrapper: CertifiedThresholdClassifier, answer: Answer) -> Answer:
    scores = _unit_scores(graph, wrapper, answer)
    classes = model_types.classes_of(wrapper.estimator_)
    is_label = np.array([each == wrapper._label for each in classes.tolist()])
    others = np.flatnonzero(~is_label).astype(np.int64)
    ranked = graph.columns(answer.probabilities or answer.decision or scores, others)
    best_other = graph.take(others, graph.argmax(ranked))
    if is_label.any():
        position = int(is_label.argmax())
        score = graph.columns(scores, [position])
    else:  # no training row had the label
        position = classes.size
        classes = np.append(classes, wrapper._label)
        score = graph.repeat([0.0])
    reached = graph.add("GreaterOrEqual", score, float(wrapper.threshold_))
    prediction = graph.add("Where", reached, np.int64(position), best_other)
    return replace(answer, prediction=prediction, classes=classes)
