"""Votes, wrappers and the models inside them. Each function mirrors that model's ``predict``."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier

from sk_pacbayes._base.estimator import CertifiedEstimator
from sk_pacbayes._ensemble.tallies import ROUNDING
from sk_pacbayes._ensemble.vote import PACBayesMajorityVote
from sk_pacbayes._ensemble.voters.fitted import Voter, Voters
from sk_pacbayes._export.column_blocks import Block, Table, cannot_export, select
from sk_pacbayes._export.encoders import category_lists
from sk_pacbayes._export.graph import Graph, Outputs
from sk_pacbayes._export.tabular_voters import add_tabular_voter
from sk_pacbayes._export.transformers import add_steps
from sk_pacbayes._export.tree_models import (
    TREE_MODELS,
    add_boosting,
    add_tree_or_forest,
    leaf_codes,
    leaf_sums,
)
from sk_pacbayes._export.via_skl2onnx import add_converted_model
from sk_pacbayes._holdout.decisions import CertifiedThresholdClassifier, SelectiveClassifier
from sk_pacbayes._holdout.threshold_wrapper import ThresholdWrapper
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


def add_model(graph: Graph, fitted: Any, table: Table) -> Outputs:
    """Add a fitted model, pipeline or search to the graph."""
    steps, model = model_types.unwrap(fitted)
    table = add_steps(graph, steps, table)
    if isinstance(model, PACBayesMajorityVote):
        outputs = _vote(graph, model, table)
    elif isinstance(model, CertifiedWrapper):
        outputs = _wrapper(graph, model, table)
    elif isinstance(model, CertifiedEstimator):  # the Gibbs classifiers
        raise cannot_export(model_types.type_name(model), _DRAWS)
    elif model_types.is_saved_outputs(model):
        raise cannot_export(
            "SavedOutputs",
            "it only reads the answers of a model that lives elsewhere. Call predict on a table of "
            "new answers, or apply threshold_ where that model runs.",
        )
    elif isinstance(model, TabularVoter):
        outputs = add_tabular_voter(graph, model, table, add_model)
    # The others go by their exact type, since a subclass may predict in its own way.
    elif type(model) in TREE_MODELS:
        outputs = add_tree_or_forest(graph, model, table)
    elif type(model) is HistGradientBoostingClassifier and model.loss == "log_loss":
        outputs = add_boosting(graph, model, table)
    elif type(model) in model_types.THRESHOLDED:
        outputs = _sklearn_threshold(graph, model, table)
    elif type(model) is DummyClassifier:
        if model.strategy in ("stratified", "uniform"):
            raise cannot_export(f"DummyClassifier(strategy={model.strategy!r})", _DRAWS)
        shares = graph.repeat(model.predict_proba(np.zeros((1, 1)))[0].astype(float))
        outputs = Outputs(graph.argmax(shares), model_types.classes_of(model), probabilities=shares)
    else:
        outputs = add_converted_model(graph, model, table)
    if outputs.probabilities is not None:
        block = Block(outputs.probabilities, np.float64, len(model.classes_))
        graph.results[id(model)] = ("predict_proba", [block])
    return outputs


def _sklearn_threshold(graph: Graph, model: Any, table: Table) -> Outputs:
    """One of scikit-learn's own classifiers with a threshold, which skl2onnx would drop."""
    outputs = add_model(graph, getattr(model, "estimator_", model.estimator), table)
    uses_decision = outputs.probabilities is None or model.response_method == "decision_function"
    scores = outputs.decision if uses_decision else outputs.probabilities
    if scores is None or outputs.classes is None:
        raise cannot_export(model_types.type_name(model), "the graph lacks the score that it cuts.")
    threshold = model.best_threshold_ if hasattr(model, "best_threshold_") else model.threshold
    if threshold == "auto":
        threshold = 0.0 if uses_decision else 0.5
    positive = int(outputs.classes.tolist()[0] != getattr(model, "pos_label", None))
    reached = graph.add("GreaterOrEqual", graph.columns(scores, [positive]), float(threshold))
    prediction = graph.add("Where", reached, np.int64(positive), np.int64(1 - positive))
    return replace(outputs, prediction=prediction)


def _voter(graph: Graph, voter: Voter, table: Table) -> Outputs:
    if voter.features is not None:
        table = select(graph, table, voter.features)
    with noting(f"Voter {voter.name!r}", "to_onnx"):
        return add_model(graph, voter.model, category_lists(graph, voter.categories, table))


def _hard_tally(graph: Graph, voters: Voters, weights: Floats, table: Table) -> str:
    """For each class, the weight of the voters that name it."""
    trees = [(v.model, v.leaves, v.features) for v in voters.members if v.leaves is not None]
    if len(trees) == len(voters):  # one node can run them all
        votes = leaf_codes(graph, table, trees)
    else:
        columns = []
        for voter in voters.members:
            outputs = _voter(graph, voter, table)
            # A voter may know only some classes, so find each one's position among all.
            order = np.argsort(voter.outputs)
            codes = voter.codes[order][positions(np.asarray(outputs.classes), voter.outputs[order])]
            columns.append(graph.take(codes.astype(np.int64), outputs.prediction))
        votes = graph.join(columns)
    zeros = graph.repeat(np.zeros(voters.classes.size))
    terms = graph.add("Expand", weights, graph.add("Shape", votes))
    return graph.add("ScatterElements", zeros, votes, terms, axis=1, reduction="add")


def _soft_tally(graph: Graph, voters: Voters, weights: Floats, table: Table) -> str:
    """The weighted sum of the voters' probabilities."""
    # A voter may know only some classes. Its rows of this matrix move them to their columns.
    identity = np.eye(voters.classes.size)
    pairs = zip(voters.members, weights, strict=True)
    if all(voter.leaves is not None for voter in voters.members):  # trees, which one node can run
        trees = []
        for voter, weight in pairs:
            # What Voter.probabilities gives at each node, to the last bit.
            own = node_values(voter.model)
            own = own / np.einsum("ij->i", own)[:, None]
            trees.append((voter.model, weight * (own @ identity[voter.codes]), voter.features))
        return leaf_sums(graph, table, trees)
    terms = []
    for voter, weight in pairs:
        shares = _voter(graph, voter, table).probabilities
        if shares is None:
            raise cannot_export(f"the voter {voter.name!r}", "its graph has no probabilities.")
        terms.append(graph.add("MatMul", graph.normalised(shares), weight * identity[voter.codes]))
    return graph.add("Sum", *terms)


def _vote(graph: Graph, vote: PACBayesMajorityVote, table: Table) -> Outputs:
    """Weights are added in float64 and in the voters' order, so a tie falls as in ``predict``."""
    weighted = vote._weighted()
    voters = weighted.voters
    count = _soft_tally if weighted.soft else _hard_tally
    tally = count(graph, voters, weighted.weights, add_steps(graph, voters.steps, table))
    if weighted.exact_ties:  # sums that differ only by rounding are made equal
        most = graph.add("ReduceMax", tally, np.ones(1, np.int64))
        is_level = graph.add("GreaterOrEqual", tally, graph.add("Mul", most, 1 - ROUNDING))
        tally = graph.add("Where", is_level, most, tally)
    return Outputs(graph.argmax(tally), voters.classes, probabilities=graph.add("Min", tally, 1.0))


def _wrapper(graph: Graph, wrapper: CertifiedWrapper, table: Table) -> Outputs:
    table = category_lists(graph, wrapper._categories, table)
    outputs = replace(add_model(graph, wrapper.estimator_, table), accepted=None)
    if isinstance(wrapper, SelectiveClassifier):  # it accepts by the score of its own label
        scores = _unit_scores(graph, wrapper, outputs)
        score = graph.add("GatherElements", scores, outputs.prediction, axis=1)
        accepted = graph.add("GreaterOrEqual", score, float(wrapper.threshold_))
        return replace(outputs, accepted=accepted)
    if isinstance(wrapper, CertifiedThresholdClassifier):
        return _certified_threshold(graph, wrapper, outputs)
    return outputs


def _unit_scores(graph: Graph, wrapper: ThresholdWrapper, outputs: Outputs) -> str:
    """Each class's score, on the scale of ``threshold_``."""
    if outputs.probabilities is not None:
        return graph.add("Max", outputs.probabilities, 0.0)
    if outputs.decision is None:
        name = model_types.type_name(model_types.unwrap(wrapper.estimator_)[1])
        raise cannot_export(name, "its graph has no scores to compare with the threshold.")
    centre, spread = wrapper._scale
    return graph.add(
        "Sigmoid", graph.add("Div", graph.add("Sub", outputs.decision, centre), spread)
    )


def _certified_threshold(
    graph: Graph, wrapper: CertifiedThresholdClassifier, outputs: Outputs
) -> Outputs:
    """Its label where that one's score reaches the threshold, and else the best other class."""
    scores = _unit_scores(graph, wrapper, outputs)
    classes = model_types.classes_of(wrapper.estimator_)
    is_label = np.array([each == wrapper._label for each in classes.tolist()])
    others = np.flatnonzero(~is_label).astype(np.int64)
    ranked = graph.columns(outputs.probabilities or outputs.decision or scores, others)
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
    return replace(outputs, prediction=prediction, classes=classes)
