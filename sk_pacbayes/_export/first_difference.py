"""When the graph and the fitted model disagree, find the first step or model where they do."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion

from sk_pacbayes._diagnostics.model_input import columns_at
from sk_pacbayes._ensemble.vote import PACBayesMajorityVote
from sk_pacbayes._export.column_blocks import as_numbers, select
from sk_pacbayes._export.graph import Graph, run
from sk_pacbayes._holdout.wrapper_base import CertifiedWrapper
from sk_pacbayes._tabular.categories import with_categories
from sk_pacbayes._tabular.fitted_steps import transformed_by
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.columns import chosen_positions, other_names_of_fit, with_columns
from sk_pacbayes._utils.private_copies import input_for
from sk_pacbayes._utils.rows import take

# Far above what float32 loses in a model's arithmetic, and below any figure that is reported.
TOLERANCE = 1e-4


def describe_first_difference(
    graph: Graph, feeds: dict[str, Any], model: Any, X: Any, row: int
) -> str:
    """Follow one row of ``X`` through both, and give the sentences for the warning."""
    feeds = {name: values[[row]] for name, values in feeds.items()}
    where = ""
    # The final model comes last, so the blame falls on it if all before it agree.
    for part, part_input in _parts_with_inputs(model, take(X, np.array([row]))):
        method, table = graph.results.get(id(part), (None, []))
        # A difference in text shows in the step that encodes it.
        if not table or any(block.dtype is object for block in table):
            continue
        expected = getattr(part, method)(input_for(part, part_input))
        expected = np.asarray(expected.toarray() if sparse.issparse(expected) else expected, float)
        output = (as_numbers(graph, table, np.float64).name, np.float64, [None])
        found = run(graph.finish({"label": output}), feeds)["label"]
        agrees = np.isclose(found, expected, rtol=TOLERANCE, atol=TOLERANCE, equal_nan=True)
        if not agrees.all():
            title = select(graph, table, [int(agrees.argmin())])[0].title
            where = "" if title == "X" else f", for {title}"
            break
    text = f"The first output that differs is that of {model_types.type_name(part)}{where}."
    if model_types.is_from(part, "xgboost") and sparse.issparse(part_input):
        text += (
            " It reads a zero in sparse rows as missing, and the graph's rows are dense: fit it on "
            "dense rows, as ColumnTransformer(sparse_threshold=0) makes them."
        )
    if getattr(X, "dtype", None) == np.float64:
        text += " An array enters the graph as float32: fitting on float32 or on a frame may help."
    return text


def _parts_with_inputs(fitted: Any, X: Any) -> Iterator[tuple[Any, Any]]:
    """Each step and model that rows pass in Python, with what it gets. Inner ones come first."""
    steps, last = model_types.unwrap(fitted)
    for step in steps:
        yield from _parts_with_inputs(step, X)
        X = transformed_by([step], X)
    if isinstance(last, CertifiedWrapper):  # it only passes the rows on, and is never to blame
        yield from _parts_with_inputs(last.estimator_, with_categories(X, last._categories))
        return
    if isinstance(last, PACBayesMajorityVote):
        voters = last._weighted().voters
        for position, step in enumerate(voters.steps):
            yield from _parts_with_inputs(step, transformed_by(voters.steps[:position], X))
        for voter in voters.members:
            own = with_categories(voter.columns(voters.prepare(X)), voter.categories)
            yield from _parts_with_inputs(voter.model, own)
    elif isinstance(last, ColumnTransformer):
        names = other_names_of_fit(last, X)
        as_in_fit = with_columns(X, names) if names else X
        for _, inner, columns in last.transformers_:
            if chosen := list(map(int, chosen_positions(last, columns))):
                # A single name gives a series, which is what a vectoriser takes.
                key = chosen[0] if np.isscalar(columns) else chosen
                yield from _parts_with_inputs(inner, columns_at(as_in_fit, key))
    elif isinstance(last, FeatureUnion):
        for _, inner in last.transformer_list:
            yield from _parts_with_inputs(inner, X)
    yield last, X
