"""Finding rows that are copies of each other, and keeping them from flattering a bound.

A certifying row with a copy among the training rows makes a model look better than it is. But
independent draws may be equal too, and then the bound is true as it stands. The rows alone seldom
tell which it is. So there are three outcomes:

- Some classes were doubled by copies and others were not. That changes the classes' shares, which
  no choice of rows undoes, so there is no bound: the caveat ``oversampled``.
- All rows were entered several times, or the model does clearly worse on the rows that have no
  copy. Then each bound must hold on those rows as well: the caveat ``copied-rows``.
- Otherwise nothing changes.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sk_pacbayes._certificate.certificate import Certificate
from sk_pacbayes._certificate.claims import Claim
from sk_pacbayes._certificate.copy_caveats import copy_caveat
from sk_pacbayes._certificate.designs import IndependentRows
from sk_pacbayes._certificate.evidence import Evidence
from sk_pacbayes._certificate.figures import observed_of
from sk_pacbayes._certificate.issuing import with_uncopied
from sk_pacbayes._certificate.methods import METHODS
from sk_pacbayes._certificate.posterior import FixedModel
from sk_pacbayes._diagnostics.failed_checks import failed
from sk_pacbayes._diagnostics.row_prints import cell_codes, row_prints
from sk_pacbayes._utils.checks import Ints
from sk_pacbayes._utils.fingerprints import Prints, cells, fingerprints
from sk_pacbayes._utils.rows import Rows, take, thinned
from sk_pacbayes.metrics import Gap

_SMALLEST_CLASS = 4  # in a smaller one, two equal rows would count as doubling
_SAMPLE_ROWS = 500
_SAMPLE_CELLS = 50_000


class Copies(NamedTuple):
    """Which of the certifying rows have copies, as positions among them.

    Attributes
    ----------
    all_doubled : whether all rows were plainly entered several times
    distinct : the rows that equal no training row, each once. The safe bound rests on these
    ordinary : all rows but those that are common by nature
    uncopied : the ordinary rows that equal no training row
    entered_twice : the other ordinary rows, each once, if chance cannot have repeated them
    """

    all_doubled: bool
    distinct: Ints
    ordinary: Ints
    uncopied: Ints
    entered_twice: Ints


def _sampled_columns(X: Any, among: Ints, most: int = _SAMPLE_ROWS) -> Any:
    """The columns of a sample of the rows at the positions ``among``.

    It takes every n-th position. So they must be sorted by fingerprint, which is as good as
    shuffled: in the table's own order, a column may repeat with just that period.
    """
    sample = take(X, np.sort(thinned(among, most)))
    if sparse.issparse(sample):
        sample = sample[:, np.unique(sample.indices)[:10_000]].toarray()
    return cells(sample, cell_codes).T


def _chance_of_equal_rows(X: Any, among: Ints) -> float:
    """The chance that two rows are equal by accident, if the columns were independent."""
    if len(X.shape) == 1:  # whole documents
        return 0.0
    # A sample of n rows cannot show a chance below 1/n for a column. In a table of two measurements
    # 500 rows would make real copies look like accidents, so a narrow table gets a larger sample.
    width = max(1, math.prod(X.shape[1:]))
    columns = _sampled_columns(X, among, max(_SAMPLE_ROWS, _SAMPLE_CELLS // width))
    shares = (np.unique(column, return_counts=True)[1] / column.size for column in columns)
    return float(np.prod([np.sum(share * share) for share in shares]))


def _doubled_classes(
    rows: Rows, prints: Prints, labelled: Prints, classes: Ints
) -> tuple[Any, ...]:
    """For each class: whether copies have doubled it, its rows, and its distinct rows.

    ``labelled`` has the fingerprint of each row together with its label.
    """
    kept = np.arange(len(rows))
    if rows.groups is not None:  # copies within one group stay on one side, and do no harm
        kept = np.unique(prints + rows.groups.astype(np.uint64), return_index=True)[1]
    _, firsts, counts = np.unique(labelled[kept], return_index=True, return_counts=True)
    firsts = kept[firsts]
    sizes = np.bincount(classes[kept], minlength=classes.max() + 1)
    n_distinct = np.bincount(classes[firsts], minlength=sizes.size)
    doubled = (sizes >= _SMALLEST_CLASS) & (sizes >= 2 * n_distinct)
    if doubled.any():
        # Drawing copies until a class has doubled repeats 63% of its rows, and a copy keeps its
        # label. One common row among many single ones, or a row with several labels, is natural.
        _, which, n_labels = np.unique(prints[firsts], return_inverse=True, return_counts=True)
        is_copied = (counts > 1) & (n_labels[which] == 1)
        doubled &= np.bincount(classes[firsts], is_copied, sizes.size) >= 0.4 * n_distinct
        # So are the repeats in a table of a few discrete columns.
        doubled &= n_distinct * _chance_of_equal_rows(rows.X, firsts) < 0.05
    return doubled, sizes, n_distinct


def _is_common_by_nature(prints: Prints) -> Any:
    """For each row, whether it is like an inactive customer's zeros or a stock phrase.

    Where most distinct rows occur once, no accident makes one of them fill 2% of the table.
    """
    _, which, counts = np.unique(prints, return_inverse=True, return_counts=True)
    most_are_single = np.mean(counts == 1) > 0.5
    return most_are_single & (counts[which] >= max(10, 0.02 * prints.size))


def _first_of_each(positions: Ints, prints: Prints) -> Ints:
    return np.sort(positions[np.unique(prints[positions], return_index=True)[1]])


def _copies_across(
    X: Any, prints: Prints, labelled: Prints, training: Ints, certifying: Ints, all_doubled: bool
) -> Copies | None:
    """The certifying rows that equal a training row, unless nature explains them all."""
    is_copy = np.isin(prints[certifying], prints[training])
    is_ordinary = ~_is_common_by_nature(prints)
    ordinary = np.flatnonzero(is_ordinary[certifying])
    copied = ordinary[is_copy[ordinary]]
    if not all_doubled:
        if not copied.size:
            return None
        # In a few discrete columns most rows repeat by accident. The others are rare and hard, so
        # a model does worse on them although nothing is wrong.
        order = np.argsort(prints)
        chance = _chance_of_equal_rows(X, order[is_ordinary[order]])
        if is_ordinary[training].sum() * chance > copied.size / ordinary.size / 2:
            return None
    # If one column tells all distinct rows apart, as a name or a measurement does, no copy is luck.
    # A document is such a column by itself.
    firsts = np.unique(prints, return_index=True)[1]
    has_a_key = len(X.shape) == 1 or any(
        np.unique(column).size == column.size for column in _sampled_columns(X, firsts)
    )
    return Copies(
        all_doubled=all_doubled,
        distinct=_first_of_each(np.flatnonzero(~is_copy), labelled[certifying]),
        ordinary=ordinary,
        uncopied=ordinary[~is_copy[ordinary]],
        entered_twice=_first_of_each(copied if has_a_key else copied[:0], labelled[certifying]),
    )


def _find(
    rows: Rows, prints: Prints, training: Ints, certifying: Ints, task: str
) -> tuple[Copies | None, list[str]]:
    if np.all(np.diff(np.sort(prints))):  # no two rows are equal, which is the usual case
        return None, []
    labels = fingerprints(rows.y)
    labelled = prints + labels
    classes = np.zeros(len(rows), np.intp)
    if task == "classification":
        classes = np.unique(labels, return_inverse=True)[1]
    # Out of bag every row trains, so no rows are left for a bound that allows for copies.
    out_of_bag = training.size == certifying.size == len(rows)

    # Rows that look common by nature count here: a rare class that was copied up looks so too.
    doubled, sizes, n_distinct = _doubled_classes(rows, prints, labelled, classes)
    rates = sizes / np.maximum(n_distinct, 1)
    worst = np.argmax(doubled * rates)
    if doubled.any() and (
        out_of_bag or rates[worst] >= 1.5 * rates[sizes >= _SMALLEST_CLASS].min()
    ):
        label = rows.y[classes == worst][:1].tolist()[0]
        text = (
            f"{f'Class {label!r} has' if classes.any() else 'There are'} {sizes[worst]:,} rows but "
            f"only {n_distinct[worst]:,} distinct ones, as if they were oversampled or duplicated "
            "before the split. If so, oversample inside an imbalanced-learn Pipeline, or drop the "
            "copies."
        )
        return None, [copy_caveat("oversampled", text)]
    if out_of_bag:
        return None, []
    return _copies_across(rows.X, prints, labelled, training, certifying, bool(doubled.any())), []


def find_copies(
    rows: Rows, training: Ints, certifying: Ints, task: str
) -> tuple[Prints | None, Copies | None, list[str]]:
    """The rows' fingerprints, the copies that a bound may have to allow for, and any caveats."""
    try:
        prints = row_prints(rows.X)
        return prints, *_find(rows, prints, training, certifying, task)
    except Exception as error:
        return None, None, [failed("copies of rows", error)]


def _refutes(found: Claim, loss_bound: float) -> bool:
    """Whether the claim's evidence shows, with 95% confidence, that the loss is above the bound."""
    # A gap has no evidence of its own. That of its subgroups is tested in its place.
    if isinstance(found.metric, Gap) or (found.observed_loss or 0.0) <= loss_bound:
        return False
    # Whatever chose the predictor made it look better on these rows, so here it counts as fixed.
    evidence = found.evidence
    method = found.method
    if method not in METHODS["model"]:
        method = "binomial" if evidence.values is None else "mean"
    if method == "binomial":
        evidence = Evidence(evidence.n, errors=(found.observed_loss or 0.0) * evidence.n)
    terms = FixedModel().terms(0.05, IndependentRows())
    terms = replace(terms, quantile=getattr(found.metric, "q", np.nan))
    return METHODS["model"][method].floor(evidence, terms) > loss_bound


def _why_copies_matter(
    draft: Certificate, copies: Copies, on_part: Callable[[Ints], Certificate]
) -> str | None:
    """A sentence that says why the bounds must allow for the copies, if they must."""
    if copies.all_doubled:
        return "All rows look entered several times."
    if not copies.uncopied.size:
        return None
    uncopied = on_part(copies.uncopied).claims
    # The rows without a copy may refute a bound on all rows. A few copies lower that bound too
    # little for this, but a bound on the copies alone still shows that they flatter.
    for rows in filter(len, (copies.ordinary, copies.entered_twice)):
        suspect = draft if rows.size == draft.n_rows else on_part(rows)
        claims = replace(suspect.prover, void=False).proved(suspect.claims)
        bounds = {(each.family, each.metric, each.subgroup): each.loss_bound for each in claims}
        for found in uncopied:
            if _refutes(found, bounds.get((found.family, found.metric, found.subgroup), np.inf)):
                return f"On the others {found.metric.title} is clearly worse: {observed_of(found)}."
    return None


def allowing_for_copies(
    draft: Certificate, copies: Copies | None, on_part: Callable[[Ints], Certificate]
) -> Certificate:
    """If copies flatter any claim, every claim must also hold on the rows without a copy.

    Those count once each, since a row that was entered twice is no more evidence than one.
    ``on_part`` measures the same claims on the certifying rows at some positions.
    """
    if copies is None or not (reason := _why_copies_matter(draft, copies, on_part)):
        return draft
    n_copies = draft.n_rows - copies.distinct.size
    text = (
        f"{n_copies:,} of the {draft.n_rows:,} certifying rows are copies of other rows. {reason} "
        f"So each bound is the worse of those on all rows and on the {copies.distinct.size:,} "
        "without copies. If the copies are a mistake, drop them, or give them one group."
    )
    draft = replace(draft, caveats=(*draft.caveats, copy_caveat("copied-rows", text)))
    return with_uncopied(draft, on_part(copies.distinct) if copies.distinct.size else None)
