"""The voters of ``estimator="tabular"``, which mirror ``_tabular/models.py`` and its steps.

They need no skl2onnx. Their table holds only numbers: the voters' encoder has turned each category
into a code, and anything missing or unknown into NaN.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from sk_pacbayes._export.column_blocks import Block, Table, as_numbers, cannot_export, select
from sk_pacbayes._export.graph import Graph, Outputs
from sk_pacbayes._export.transformers import add_steps
from sk_pacbayes._tabular import models, preprocessing

_NO_CODE = -1.0  # stands for NaN where codes are compared, since NaN equals nothing


def add_tabular_voter(
    graph: Graph,
    voter: models.TabularVoter,
    table: Table,
    add_model: Callable[[Graph, Any, Table], Outputs],
) -> Outputs:
    """``add_model`` adds the scikit-learn model inside. It is passed since its module needs us."""
    if isinstance(voter, models.KernelVoter):
        raise cannot_export(
            "the kernel voters of a model that was fitted with 0.3 or earlier",
            "they would put whole training rows into the file. Fit the model again, which leaves "
            "them out, or export it with sk-pacbayes 0.3.",
        )
    model = voter.model_
    for step in voter.steps_:
        table = _add_step(graph, step, as_numbers(graph, table, np.float64))
    if isinstance(model, LogisticRegression):
        shares = _dense_layers(graph, table, [model.coef_.T], [model.intercept_])
    elif isinstance(model, MLPClassifier):
        shares = _dense_layers(graph, table, model.coefs_, model.intercepts_)
    else:
        shares = add_model(graph, model, table).probabilities
        if hasattr(model, "estimators_"):  # the extra-trees voter sharpens its forest's shares
            shares = graph.normalised(graph.add("Mul", shares, shares))
    # A class that the model did not learn gets a column of zeros.
    shares = graph.add("MatMul", shares, np.eye(voter.classes_.size)[model.classes_])
    # The voter rounds to six digits, and makes the sum 1 again.
    shares = graph.normalised(graph.add("Round", graph.add("Mul", shares, 1e6)))
    return Outputs(graph.argmax(shares), voter.classes_, probabilities=shares)


def _dense_layers(graph: Graph, table: Table, weights: list[Any], biases: list[Any]) -> Any:
    """The probabilities of a network with ReLU. A logistic regression is one with one layer."""
    values = as_numbers(graph, table, np.float64).name
    for weight, bias in zip(weights, biases, strict=True):
        scores = graph.add("Add", graph.add("MatMul", values, weight), bias)
        values = graph.add("Max", scores, 0.0)
    return graph.softmax(scores, biases[-1].size)


def _add_step(graph: Graph, step: Any, block: Block) -> Table:
    """The table after one of a voter's own steps. ``block`` is all of the table before it."""
    if isinstance(step, preprocessing.Standardised):
        return _standardised(graph, step, block)
    if isinstance(step, preprocessing.StrongestColumns):
        return select(graph, [block], step.columns_)
    if isinstance(step, preprocessing.CommonCategories):
        return _common_categories(graph, step, block) if step.kept_ else [block]
    if isinstance(step, preprocessing.ClassShares):
        table = [block]
        for j, shares in zip(step.columns_, step.shares_, strict=True):
            lines = {code: code + 1 for code in range(len(shares) - 1)}  # line 0 is for all others
            line = graph.find(graph.columns(block.name, j), lines, 0, np.float64)
            table.append(Block(graph.take(shares, line), np.float64, shares.shape[1]))
        return table
    return add_steps(graph, [step], [block])


def _common_categories(graph: Graph, step: preprocessing.CommonCategories, block: Block) -> Table:
    # One look-up serves all columns, since code × width + column names both a code and its column.
    columns = np.arange(block.width, dtype=float)
    keys = graph.add("Add", graph.add("Mul", block.name, float(block.width)), columns)
    pairs = zip(step.categorical, step.kept_, strict=True)
    kept = {code * block.width + j: 1 for j, codes in pairs for code in codes}
    is_kept = graph.cast(graph.find(keys, kept, 0, np.float64), bool)
    stays = graph.add("Or", is_kept, ~np.isin(columns, step.categorical))
    return [Block(graph.add("Where", stays, block.name, np.nan), np.float64, block.width)]


def _standardised(graph: Graph, step: preprocessing.Standardised, block: Block) -> Table:
    """Its output is the scaled numbers, a flag for each number with gaps, and one-hot codes."""
    table = []
    if step.numeric_.size:
        centred = graph.add("Sub", graph.columns(block.name, step.numeric_), step.centres_)
        numbers = graph.add("Div", centred, preprocessing.LINEAR_RANGE * step.spreads_)
        farthest = float(preprocessing.FARTHEST)
        numbers = graph.add("Clip", graph.fill_nan(numbers, 0.0), -farthest, farthest)
        # asinh(x) = log(x + √(x² + 1)). onnxruntime has Asinh only for float32.
        root = graph.add("Sqrt", graph.add("Add", graph.add("Mul", numbers, numbers), 1.0))
        numbers = graph.add("Log", graph.add("Add", numbers, root))
        table = add_steps(graph, [step.scaler_], [Block(numbers, np.float64, step.numeric_.size)])
    table += select(graph, [Block(graph.add("IsNaN", block.name), bool, block.width)], step.gapped_)
    if step.encoder_ is not None:
        categories = step.encoder_.categories_
        sources = np.repeat(step.categorical, [len(codes) for codes in categories])
        cells = graph.columns(graph.fill_nan(block.name, _NO_CODE), sources)
        codes = np.nan_to_num(np.concatenate(categories), nan=_NO_CODE)
        table.append(Block(graph.add("Equal", cells, codes), bool, codes.size))
    return table
