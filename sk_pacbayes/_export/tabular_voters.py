"""The voters of ``estimator="tabular"``, on numeric columns. Each mirrors its ``predict_proba``."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier

from sk_pacbayes._export.column_blocks import Block, Table, as_numbers, select
from sk_pacbayes._export.graph import Graph
from sk_pacbayes._export.transformers import transformed
from sk_pacbayes._export.via_skl2onnx import Answer
from sk_pacbayes._tabular import models, preprocessing

_MILLION = 1e6


def spread(graph: Graph, shares: str, positions: Any, n_classes: int) -> str:
    """The shares of some classes, as columns among those of all."""
    if np.array_equal(positions, np.arange(n_classes)):
        return shares
    return graph.add("MatMul", shares, np.eye(n_classes)[positions])


def _standardised(graph: Graph, step: preprocessing.Standardised, table: Table) -> Table:
    block = as_numbers(graph, table, np.float64)
    centred = graph.add("Sub", block.name, step.centres_)
    numbers = graph.add("Div", centred, preprocessing.LINEAR_RANGE * step.spreads_)
    numbers = graph.add("Where", graph.add("IsNaN", numbers), 0.0, numbers)
    farthest = float(preprocessing.FARTHEST)
    numbers = graph.add("Clip", numbers, -farthest, farthest)
    # onnxruntime has Asinh only for float32.
    root = graph.add("Sqrt", graph.add("Add", graph.add("Mul", numbers, numbers), 1.0))
    numbers = graph.add("Log", graph.add("Add", numbers, root))
    scaled = transformed(graph, [step.scaler_], [Block(numbers, np.float64, block.width)])
    gaps = graph.cast(graph.add("IsNaN", block.name), np.float64)
    return scaled + select(graph, [Block(gaps, np.float64, block.width)], step.gapped_)


def _after_steps(graph: Graph, voter: models.TabularVoter, table: Table) -> Table:
    table = [as_numbers(graph, table, np.float64)]
    for step in voter.steps_:
        if isinstance(step, preprocessing.Standardised):
            table = _standardised(graph, step, table)
        elif isinstance(step, preprocessing.StrongestColumns):
            table = select(graph, table, step.columns_)
        elif not isinstance(step, preprocessing.ClassShares | preprocessing.CommonCategories):
            table = transformed(graph, [step], table)
    return table


def _kernel_shares(graph: Graph, model: Any, table: Table) -> str:
    rows = as_numbers(graph, table, np.float64).name
    n_classes = model.classes_.size
    # exp(−γ‖x − v‖²) is exp(2γ x·v − γ‖v‖² − γ‖x‖²), which is one product for each class.
    squares = graph.add("ReduceSumSquare", rows, np.ones(1, np.int64))
    # With the support vectors on the right, onnxruntime would repack them in every call.
    rows = graph.add("Transpose", graph.join([rows, squares, graph.repeat([1.0])]))
    ends = np.cumsum(model.n_support_)
    sums = []
    for own in map(slice, ends - model.n_support_, ends):
        vectors = model.support_vectors_[own]
        lengths = np.square(vectors).sum(axis=1)
        factors = np.column_stack([2 * vectors, -np.ones(len(vectors)), -lengths])
        kernel = graph.add("Exp", graph.add("MatMul", model.gamma * factors, rows))
        sums.append(graph.add("MatMul", model.dual_coef_[:, own], kernel))
    # Column (c, r) of these sums is the part of class c in its contest with its r-th rival.
    joined = graph.add("Transpose", graph.add("Concat", *sums, axis=0))
    own, rank = np.indices((n_classes, n_classes - 1))
    rival = rank + (rank >= own)
    parts = [
        graph.columns(joined, own * (n_classes - 1) + rank),
        graph.columns(joined, rival * (n_classes - 1) + own - (own > rival)),
    ]
    intercepts = np.zeros((n_classes, n_classes))
    intercepts[np.triu_indices(n_classes, 1)] = model.intercept_
    values = graph.add("Add", graph.add("Add", *parts), (intercepts + intercepts.T)[own, rival])
    signs = np.where(own < rival, 1.0, -1.0)
    if n_classes == 2:  # scikit-learn turns the sign
        signs = -signs
    doubled = graph.add("Mul", values, 2 * signs)
    margins = graph.add("ReduceMin", doubled, np.array([2], np.int64), keepdims=0)
    return graph.add("Softmax", margins, axis=1)


def tabular_voter(
    graph: Graph,
    voter: models.TabularVoter,
    table: Table,
    answer_of: Callable[[Graph, Any, Table], Answer],
) -> Answer:
    model = voter.model_
    if isinstance(model, DummyClassifier):
        shares = answer_of(graph, model, table).probabilities
    elif isinstance(voter, models.KernelVoter):
        shares = _kernel_shares(graph, model, _after_steps(graph, voter, table))
    else:
        shares = answer_of(graph, model, _after_steps(graph, voter, table)).probabilities
        if isinstance(voter, models.ExtraTreesVoter):
            shares = graph.normalised(graph.add("Mul", shares, shares))
    assert shares is not None
    shares = spread(graph, shares, model.classes_, voter.classes_.size)
    shares = graph.add("Div", graph.add("Round", graph.add("Mul", shares, _MILLION)), _MILLION)
    shares = graph.normalised(shares)
    return Answer(graph.argmax(shares), voter.classes_, probabilities=shares)
