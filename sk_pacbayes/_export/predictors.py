"""Votes, wrappers and the models inside them, each as it predicts."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier

from sk_pacbayes._base.estimator import CertifiedEstimator
from sk_pacbayes._ensemble.tallies import ROUNDING
from sk_pacbayes._ensemble.vote import PACBayesMajorityVote
from sk_pacbayes._ensemble.voters.fitted import Voter, Voters
from sk_pacbayes._export.column_blocks import Table, cannot_export, select
from sk_pacbayes._export.encoders import category_lists
from sk_pacbayes._export.graph import Graph
from sk_pacbayes._export.tabular_voters import spread, tabular_voter
from sk_pacbayes._export.transformers import transformed
from sk_pacbayes._export.tree_models import TREE_MODELS, leaf_codes, leaf_sums, tree_model
from sk_pacbayes._export.via_skl2onnx import Answer, converted_model
from sk_pacbayes._holdout.decider_base import Decider
from sk_pacbayes._holdout.decisions import CertifiedThresholdClassifier, SelectiveClassifier
from sk_pacbayes._holdout.wrapper_base import CertifiedWrapper
from sk_pacbayes._tabular.models import TabularVoter
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.checks import Floats, noting
from sk_pacbayes._utils.labels import positions
from sk_pacbayes._utils.trees import node_values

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
    if type(model) in model_types.THRESHOLDED:
        return _cut(graph, model, table)
    if type(model) is DummyClassifier:
        return _constant(graph, model)
    return converted_model(graph, model, table)


def _constant(graph: Graph, model: DummyClassifier) -> Answer:
    if model.strategy in ("stratified", "uniform"):
        raise cannot_export(f"DummyClassifier(strategy={model.strategy!r})", _DRAWS)
    shares = graph.repeat(model.predict_proba(np.zeros((1, 1)))[0].astype(float))
    return Answer(graph.argmax(shares), model_types.classes_of(model), probabilities=shares)


def _cut(graph: Graph, model: Any, table: Table) -> Answer:
    """One of scikit-learn's own classifiers with a threshold, which skl2onnx would drop."""
    answer = answer_of(graph, getattr(model, "estimator_", model.estimator), table)
    scores = answer.probabilities
    default = 0.5
    if scores is None or model.response_method == "decision_function":
        scores = answer.decision
        default = 0.0
    if scores is None or answer.classes is None:
        raise cannot_export(model_types.type_name(model), "the graph lacks the score that it cuts.")
    is_tuned = hasattr(model, "best_threshold_")
    threshold = model.best_threshold_ if is_tuned else model.threshold
    positive = int(answer.classes.tolist()[0] != getattr(model, "pos_label", None))
    cut = default if threshold == "auto" else float(threshold)
    reached = graph.add("GreaterOrEqual", graph.columns(scores, [positive]), cut)
    prediction = graph.add("Where", reached, np.int64(positive), np.int64(1 - positive))
    return replace(answer, prediction=prediction)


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


def _hard_tally(graph: Graph, voters: Voters, weights: Floats, table: Table) -> str:
    trees = [(m.model, m.leaves, m.features) for m in voters.members if m.leaves is not None]
    if len(trees) == len(voters):
        votes = leaf_codes(graph, table, trees)
    else:
        votes = graph.join([_vote_of(graph, voter, table) for voter in voters.members])
    zeros = graph.repeat(np.zeros(voters.classes.size))
    terms = graph.add("Expand", weights, graph.add("Shape", votes))
    return graph.add("ScatterElements", zeros, votes, terms, axis=1, reduction="add")


def _vote_of(graph: Graph, voter: Voter, table: Table) -> str:
    """The position of the voter's class among those of all voters."""
    answer = _voter(graph, voter, table)
    assert answer.classes is not None
    order = np.argsort(voter.outputs)
    codes = voter.codes[order][positions(answer.classes, voter.outputs[order])]
    return graph.take(codes.astype(np.int64), answer.prediction)


def _soft_tally(graph: Graph, voters: Voters, weights: Floats, table: Table) -> str:
    n_classes = voters.classes.size
    pairs = zip(voters.members, weights, strict=True)
    if all(voter.leaves is not None for voter in voters.members):
        trees = [(v.model, weight * _node_shares(v, n_classes), v.features) for v, weight in pairs]
        return leaf_sums(graph, table, trees)
    tally = graph.repeat(np.zeros(n_classes))
    for voter, weight in pairs:
        shares = _voter(graph, voter, table).probabilities
        if shares is None:
            raise cannot_export(f"the voter {voter.name!r}", "its graph has no probabilities.")
        shares = spread(graph, graph.normalised(shares), voter.codes, n_classes)
        tally = graph.add("Add", tally, graph.add("Mul", shares, weight))
    return tally


def _node_shares(voter: Voter, n_classes: int) -> Floats:
    """What ``Voter.probabilities`` gives at each node of a tree, to the last bit."""
    own = node_values(voter.model)
    shares = np.zeros((len(own), n_classes))
    shares[:, voter.codes] = own / np.einsum("ij->i", own)[:, None]
    return shares


def _vote(graph: Graph, vote: PACBayesMajorityVote, table: Table) -> Answer:
    """Weights are added in float64 and in the voters' order, so a tie falls as in ``predict``."""
    weighted = vote._weighted()
    voters = weighted.voters
    count = _soft_tally if weighted.soft else _hard_tally
    tally = count(graph, voters, weighted.weights, transformed(graph, voters.steps, table))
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


def _unit_scores(graph: Graph, wrapper: Decider, answer: Answer) -> str:
    """Each class's score, on the scale of ``threshold_``."""
    if answer.probabilities is not None:
        return graph.add("Max", answer.probabilities, 0.0)
    if answer.decision is None:
        name = model_types.type_name(model_types.unwrap(wrapper.estimator_)[1])
        raise cannot_export(name, "its graph has no scores to compare with the threshold.")
    centre, spread = wrapper._scale
    return graph.add("Sigmoid", graph.add("Div", graph.add("Sub", answer.decision, centre), spread))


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
