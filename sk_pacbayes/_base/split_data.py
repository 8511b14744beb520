"""Checking the arguments of ``fit``, splitting the rows, and collecting the caveats on that.

At the end of a pipeline, ``fit`` gets the output of steps that have learned from all rows, the
certifying ones too. So we split the pipeline's own rows instead, and fit its steps again on the
training rows alone. That is the "second pass". If it cannot be done, a caveat reports the leak.

``around`` always holds the pipelines and searches that have called the estimator.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sk_pacbayes._base.plan import Plan
from sk_pacbayes._base.second_pass import NoSecondPass, second_pass
from sk_pacbayes._base.split import Split, split_rows
from sk_pacbayes._base.subgroups import Subgroups, check_subgroups
from sk_pacbayes._diagnostics.argument_checks import index_caveats, sampling_weights
from sk_pacbayes._diagnostics.copies import Copies, find_copies
from sk_pacbayes._diagnostics.leaky_steps import (
    Steps,
    leaky_step,
    learning_steps,
    step_types,
    steps_of,
)
from sk_pacbayes._diagnostics.memorised import model_caveats
from sk_pacbayes._diagnostics.model_input import columns_at
from sk_pacbayes._diagnostics.sketch import Source
from sk_pacbayes._diagnostics.surroundings import Surroundings
from sk_pacbayes._diagnostics.unused_groups import (
    groups_from_elsewhere,
    inner_groups,
    unused_groups,
)
from sk_pacbayes._utils import model_types
from sk_pacbayes._utils.checks import Ints
from sk_pacbayes._utils.labels import (
    Labels,
    check_groups,
    check_labels,
    check_numbers,
    check_sample_weight,
    distinct,
)
from sk_pacbayes._utils.rows import Rows, as_table, column_labels, is_pandas, params_at, take
from sk_pacbayes._utils.splitters import is_splitter, takes_groups

UNLABELLED = -1  # as scikit-learn's semi-supervised models mark a row


@dataclass(frozen=True)
class FitArguments:
    """The arguments of ``fit``, unchecked. ``params`` includes ``sample_weight``."""

    X: Any
    y: Any
    groups: Any
    by: Any
    params: dict[str, Any]


@dataclass(frozen=True)
class CertifyingRows:
    """The certifying rows. They stay at their ``positions`` in ``X``, which may be huge.

    ``y``, ``groups`` and ``subgroups`` are those of these rows alone.
    """

    X: Any
    positions: Ints
    y: Labels
    groups: Ints | None
    subgroups: Subgroups | None

    def part(self, chosen: Ints) -> "CertifyingRows":
        """Some of these rows, by their positions among them."""
        return CertifyingRows(
            X=self.X,
            positions=self.positions[chosen],
            y=self.y[chosen],
            groups=None if self.groups is None else self.groups[chosen],
            subgroups=self.subgroups and self.subgroups.take(chosen),
        )

    def table(self) -> Any:
        return take(self.X, self.positions)


@dataclass(frozen=True)
class SplitData:
    """The rows as the estimator gets them, after any steps before it.

    Attributes
    ----------
    labelled : all rows that have a label, before any step
    labels : their classes, or none for regression
    indices : the positions of the certifying rows in the user's ``X``, or None out of bag
    source : all rows before any step, unless they could not be fingerprinted
    n_candidates : the candidates of all searches around the estimator, multiplied
    without_prevalence : caveats that hold unless the shares of the classes are given
    steps : the types of the steps before the estimator
    refitted : those of them that a second pass has fitted on the training rows of ``source``
    """

    training: Rows
    certifying: CertifyingRows
    labelled: Rows
    labels: Labels
    indices: Ints | None
    copies: Copies | None
    source: Source | None
    n_candidates: int
    is_weighted: bool
    caveats: tuple[str, ...]
    without_prevalence: tuple[str, ...]
    steps: tuple[str, ...]
    refitted: tuple[Any, ...] = ()


def _checked_y(estimator: Any, y: Any, n_rows: int) -> tuple[Labels, Ints]:
    """The checked ``y``, and the positions of the rows that have a label."""
    everything = np.arange(n_rows)
    if estimator._task == "regression":
        return check_numbers(y, n_rows), everything
    parts = model_types.unfitted_parts(getattr(estimator, "estimator", None))
    is_semi_supervised = any(model_types.is_from(part, "sklearn.semi_supervised") for part in parts)
    if not (is_semi_supervised and np.shape(y) == (n_rows,)):
        return check_labels(y, n_rows), everything
    values = np.array(y, dtype=object)  # text labels stand beside the number -1
    labelled = np.flatnonzero([value != UNLABELLED for value in values])
    labels = check_labels(values[labelled])
    # Only a wrapper can pass on a mix of text and -1. Voters need labels of one type.
    if labels.dtype.kind != "O" or not model_types.is_wrapper(estimator):
        return check_labels(y, n_rows), labelled
    return values, labelled


def _checked_rows(estimator: Any, given: FitArguments) -> tuple[Rows, Ints]:
    X = as_table(given.X)
    n_rows = X.shape[0]
    params = dict(given.params)
    if "sample_weight" in params:
        params["sample_weight"] = check_sample_weight(params["sample_weight"], n_rows)
    y, labelled = _checked_y(estimator, given.y, n_rows)
    # A model would read the -1 in a list of text labels as one more text.
    given_y = given.y if labelled.size == n_rows or is_pandas(given.y) else None
    return Rows(X, y, check_groups(given.groups, n_rows), params, given_y), labelled


def _steps_before(around: Surroundings) -> Steps:
    return steps_of([caller.model for caller in around.pipelines])


def _fingerprint_rows(
    rows: Rows, split: Split, task: str, output_columns: list[Any]
) -> tuple[Source | None, Copies | None, list[str]]:
    """The rows with their fingerprints, the copies of training rows, and the caveats on those.

    ``output_columns`` are those that a ``SavedOutputs`` model reads, if the estimator has one.
    ``X`` then holds a model's answers, and not the items that they are about.
    """
    outputs = [j for j, name in enumerate(column_labels(rows.X)) if name in output_columns]
    # Leave out the other columns. One may be a row number, which starts again in the next file.
    if outputs:
        rows = replace(rows, X=columns_at(rows.X, outputs))
    prints, copies, caveats = find_copies(rows, split.training, split.certifying, task)
    source = None if prints is None else Source(rows.X, prints, split.training, split.certifying)
    if outputs and source is not None:
        # Different items can get the same answer, so equal rows are not reported as copies. The
        # rows are remembered only if nearly all differ, as scores with many digits do.
        are_distinct = np.unique(source.prints).size >= 0.9 * len(rows)
        return source if are_distinct else None, None, []
    return source, copies, caveats


def _split(
    estimator: Any, plan: Plan, given: FitArguments, around: Surroundings
) -> tuple[SplitData, Split]:
    rows, labelled = _checked_rows(estimator, given)
    can_keep_groups = takes_groups(plan.holdout) or not is_splitter(plan.holdout)
    if rows.groups is None and can_keep_groups and not plan.out_of_bag:
        rows = replace(rows, groups=groups_from_elsewhere(around.groups, rows))
    subgroups = check_subgroups(given.by, len(rows), rows.groups)

    holdout = plan.holdout
    if isinstance(holdout, str) and holdout == "auto":
        holdout = plan.share_if_frozen or plan.share
    split = split_rows(holdout, rows, labelled, plan.seeds.split, trains=plan.trains)
    chosen = split.certifying
    # Out of bag every row is a training row, and the voters' own samples keep the two apart.
    training = rows if plan.out_of_bag else rows.take(split.training)

    weights = given.params.get("sample_weight")
    by_row = {"X": given.X, "y": given.y, "groups": given.groups, "by": given.by}
    model = getattr(estimator, "estimator", None)
    # Behind steps that learn, these rows may be the pipeline's input. A SavedOutputs model reads
    # the steps' output, so its column names say nothing about them.
    output_columns = (
        [] if learning_steps(_steps_before(around)) else model_types.saved_columns(estimator)
    )
    source, copies, copy_caveats = _fingerprint_rows(rows, split, estimator._task, output_columns)
    caveats = (
        *around.caveats,
        *unused_groups(around.groups, rows),
        *index_caveats(**by_row, sample_weight=weights),
        *split.caveats,
        *inner_groups(model, rows),
        *model_caveats(model, rows, chosen, hand_picked=is_splitter(holdout)),
        *copy_caveats,
    )
    everything = CertifyingRows(rows.X, np.arange(len(rows)), rows.y, rows.groups, subgroups)
    labelled_rows = rows if labelled.size == len(rows) else rows.take(labelled)
    weight_caveats = sampling_weights(labelled_rows) if estimator._task == "classification" else []
    data = SplitData(
        training=training,
        certifying=everything.part(chosen),
        labelled=labelled_rows,
        labels=distinct(labelled_rows.y) if estimator._task == "classification" else rows.y[:0],
        indices=None if plan.out_of_bag else chosen,
        copies=copies,
        source=source,
        n_candidates=around.n_candidates,
        is_weighted=any(key.split("__")[-1] == "sample_weight" for key in rows.params),
        caveats=caveats,
        without_prevalence=(*split.without_prevalence, *weight_caveats),
        steps=step_types(_steps_before(around)),
    )
    return data, split


def with_transformed_rows(
    estimator: Any, data: SplitData, training: FitArguments, certifying: Any, steps: Steps
) -> SplitData:
    """The split, with both sides replaced by the output of steps that saw only training rows."""
    rows, _ = _checked_rows(estimator, replace(training, groups=None))
    # A sampler adds or drops rows, after which the groups would no longer line up with them.
    if not any(map(model_types.is_sampler, model_types.parts(steps))):
        rows = replace(rows, groups=data.training.groups)
    X = as_table(certifying)
    positions = np.arange(data.certifying.positions.size)
    if X.shape[0] != positions.size:
        raise ValueError(f"The steps made {X.shape[0]:,} rows of {positions.size:,}.")
    return replace(
        data,
        training=rows,
        certifying=replace(data.certifying, X=X, positions=positions),
        steps=(*data.steps, *step_types(steps)),
    )


def _from_the_pipeline(
    estimator: Any, plan: Plan, given: FitArguments, around: Surroundings
) -> SplitData:
    """Start again from the outermost pipeline's own rows, and have its steps fitted again."""
    if plan.out_of_bag:
        raise NoSecondPass("holdout='oob' sets no rows aside")
    params = dict(around.pipelines[0].arguments)
    outer = replace(given, X=params.pop("X"), y=params.pop("y"), params=params)
    # The steps need training rows even if the estimator's own models are frozen, so the usual share
    # is set aside. With trains=False, a split without training rows is no error: it is met below.
    plan = replace(plan, share_if_frozen=None, trains=False)
    try:
        as_table(outer.X)
    except ValueError:
        raise NoSecondPass("the pipeline's rows are no list or table that can be split") from None
    data, split = _split(estimator, plan, outer, around)
    if not split.training.size:
        raise NoSecondPass(f"holdout={plan.holdout!r} leaves no training rows")

    # Frozen voters and validation sets hold rows as the steps put them out. So to find certifying
    # rows among those, look at the steps' first output, which is what fit was given.
    first_pass, _ = _checked_rows(estimator, replace(given, groups=None))
    same_rows = len(first_pass) == as_table(outer.X).shape[0]
    suspects = split.certifying if same_rows else np.arange(len(first_pass))
    model = getattr(estimator, "estimator", None)
    caveats = model_caveats(model, first_pass, suspects, hand_picked=is_splitter(plan.holdout))
    data = replace(data, caveats=(*data.caveats, *caveats))

    output = second_pass(around.pipelines, split.training, split.certifying)
    # A search in between may have given an argument another name, so that the second pass lacks it.
    # It is then taken from the first pass, cut to the training rows.
    first_params = {}
    if same_rows:
        first_params = params_at(first_pass.params, split.training, len(first_pass))
    params = {name: output.params.get(name, first_params.get(name)) for name in given.params}
    training = FitArguments(output.X, output.y, None, None, params)
    steps = _steps_before(around)
    refitted = tuple(step for _, step in steps)
    data = replace(data, steps=(), refitted=refitted, caveats=(*data.caveats, *output.remarks))
    return with_transformed_rows(estimator, data, training, output.certifying, steps)


def split_data(estimator: Any, plan: Plan, given: FitArguments, around: Surroundings) -> SplitData:
    """Split the rows: those that ``fit`` got, or those of a pipeline whose steps learn."""
    steps = _steps_before(around)
    if learning_steps(steps):
        try:
            return _from_the_pipeline(estimator, plan, given, around)
        except NoSecondPass as cause:
            leak = leaky_step(steps, str(cause), estimator)
            around = replace(around, caveats=[*leak, *around.caveats])
    return _split(estimator, plan, given, around)[0]
