"""Rows that are copies of each other, and so may be no independent draws.

Independent draws may repeat too. So copies are judged by their effect, unless they are so many
that somebody must have made them.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sk_pacbayes._certificate.caveats import Caveat
from sk_pacbayes._certificate.certificate import Certificate
from sk_pacbayes._certificate.claims import Claim
from sk_pacbayes._certificate.designs import IndependentRows
from sk_pacbayes._certificate.evidence import Evidence
from sk_pacbayes._certificate.figures import observed_of
from sk_pacbayes._certificate.issuing import with_uncopied
from sk_pacbayes._certificate.methods import METHODS
from sk_pacbayes._certificate.posterior import FixedModel
from sk_pacbayes._diagnostics.failed_checks import failed
from sk_pacbayes._diagnostics.row_prints import cell_prints, row_prints
from sk_pacbayes._utils.checks import Ints
from sk_pacbayes._utils.fingerprints import Prints, fingerprints
from sk_pacbayes._utils.rows import Rows, take, thinned

_FEWEST_ROWS = 4
_SAMPLE = 500
_CELLS = 50_000
_LEVEL = 0.05


class Copies(NamedTuple):
    """Positions among the certifying rows.

    Attributes
    ----------
    uncopied : those that equal no training row
    distinct : the first of each set of equal rows among those
    were_made : whether all rows were plainly entered several times
    entered_twice : the first of each set of the other rows, if chance cannot have repeated them
    """

    uncopied: Ints
    distinct: Ints
    were_made: bool
    entered_twice: Ints


def _sampled_columns(X: Any, among: Ints, most: int = _SAMPLE) -> Any:
    """``among`` is sorted by fingerprint, since in the table's order a column may have a period."""
    sample = take(X, np.sort(thinned(among, most)))
    if sparse.issparse(sample):
        sample = sample[:, np.unique(sample.indices)[:10_000]].toarray()
    return cell_prints(sample).T


def _chance_of_a_copy(X: Any, among: Ints) -> float:
    """The chance that two rows agree by accident, if the columns were independent."""
    if len(X.shape) == 1:  # whole documents
        return 0.0
    # No column's chance comes out below one in the sample's size, so few columns need more rows.
    width = max(1, math.prod(X.shape[1:]))
    columns = _sampled_columns(X, among, max(_SAMPLE, _CELLS // width))
    shares = (np.unique(column, return_counts=True)[1] / column.size for column in columns)
    return float(np.prod([np.sum(share * share) for share in shares]))


def _has_a_key(X: Any, distinct: Ints) -> bool:
    """Whether one column tells all distinct rows apart, as a name, a text or a measure does."""
    return any(np.unique(column).size == column.size for column in _sampled_columns(X, distinct))


def _once_each(positions: Ints, prints: Prints) -> Ints:
    return np.sort(positions[np.unique(prints[positions], return_index=True)[1]])


class _Repeats(NamedTuple):
    """For each class: its rows, its distinct rows, and whether copies have doubled it."""

    sizes: Ints
    n_distinct: Ints
    doubled: Any


def _repeats(rows: Rows, prints: Prints, labelled: Prints, classes: Ints) -> _Repeats:
    """Count each class's copies, and judge whether somebody made them.

    Rows also repeat by nature: in a few discrete columns, as one common row among many lone ones,
    or under several labels. Copies within one group do no harm.
    """
    kept = np.arange(len(rows))
    if rows.groups is not None:
        kept = np.unique(prints + rows.groups.astype(np.uint64), return_index=True)[1]
    n_classes = int(classes.max()) + 1
    sizes = np.bincount(classes[kept], minlength=n_classes)
    _, firsts, counts = np.unique(labelled[kept], return_index=True, return_counts=True)
    firsts = kept[firsts]
    n_distinct = np.bincount(classes[firsts], minlength=n_classes)
    doubled = (sizes >= _FEWEST_ROWS) & (sizes >= 2 * n_distinct)
    if doubled.any():
        _, which, n_labels = np.unique(prints[firsts], return_inverse=True, return_counts=True)
        copied = (counts > 1) & (n_labels[which] == 1)
        # Drawing copies until a class has doubled repeats 63% of its rows.
        doubled &= np.bincount(classes[firsts], copied, n_classes) >= 0.4 * n_distinct
    if doubled.any():
        doubled &= n_distinct * _chance_of_a_copy(rows.X, firsts) < 0.05
    return _Repeats(sizes, n_distinct, doubled)


def _oversampled(rows: Rows, classes: Ints, repeats: _Repeats, out_of_bag: bool) -> list[str]:
    """Copying some classes changes their shares. Out of bag, no row is left to allow for copies."""
    rates = repeats.sizes / np.maximum(repeats.n_distinct, 1)
    worst = int(np.argmax(repeats.doubled * rates))
    least = rates[repeats.sizes >= _FEWEST_ROWS].min()
    if rates[worst] < 1.5 * least and not out_of_bag:
        return []
    whose = "There are"
    if classes.any():
        whose = f"Class {rows.y[classes == worst][:1].tolist()[0]!r} has"
    text = (
        f"{whose} {repeats.sizes[worst]:,} rows but only {repeats.n_distinct[worst]:,} distinct "
        "ones, as if they were oversampled or duplicated before the split. Oversample inside an "
        "imbalanced-learn Pipeline, or drop the copies."
    )
    return [Caveat.of("oversampled", text)]


def _find(
    rows: Rows, prints: Prints, training: Ints, certifying: Ints, task: str
) -> tuple[Copies | None, list[str]]:
    ordered = np.sort(prints)
    if not np.any(ordered[1:] == ordered[:-1]):
        return None, []
    labels = fingerprints(rows.y)
    labelled = prints + labels
    classes = np.zeros(len(rows), np.intp)
    if task == "classification":
        classes = np.unique(labels, return_inverse=True)[1]
    out_of_bag = training.size == certifying.size == len(rows)
    repeats = _repeats(rows, prints, labelled, classes)
    were_made = bool(repeats.doubled.any())
    caveats = _oversampled(rows, classes, repeats, out_of_bag) if were_made else []

    is_copy = np.isin(prints[certifying], prints[training])
    if caveats or out_of_bag or not (were_made or is_copy.any()):
        return None, caveats
    # In a few discrete columns most rows repeat of themselves, and the others are rare and hard.
    by_chance = training.size * _chance_of_a_copy(rows.X, np.argsort(prints))
    if not were_made and by_chance > is_copy.mean() / 2:
        return None, []
    uncopied = np.flatnonzero(~is_copy)
    has_a_key = _has_a_key(rows.X, np.unique(prints, return_index=True)[1])
    return Copies(
        uncopied=uncopied,
        distinct=_once_each(uncopied, labelled[certifying]),
        were_made=were_made,
        entered_twice=_once_each(np.flatnonzero(is_copy & has_a_key), labelled[certifying]),
    ), []


class Repetition(NamedTuple):
    """What equal rows say about a split.

    Attributes
    ----------
    prints : a number for each row that equal rows share, unless the check failed
    copies : those that a bound may have to allow for
    caveats : on those that no bound can allow for
    """

    prints: Prints | None
    copies: Copies | None
    caveats: list[str]


def find_copies(rows: Rows, training: Ints, certifying: Ints, task: str) -> Repetition:
    try:
        prints = row_prints(rows.X)
        return Repetition(prints, *_find(rows, prints, training, certifying, task))
    except Exception as error:
        return Repetition(None, None, [failed("copies of rows", error)])


def _refutes(found: Claim, loss_bound: float) -> bool:
    """Whether this evidence shows, at 95%, that the loss is above the bound."""
    if found.observed_loss is None or found.observed_loss <= loss_bound:
        return False
    # Whatever chose the predictor made it look better on these rows, so here it counts as fixed.
    evidence = found.evidence
    name = found.method
    if name not in METHODS["model"]:
        name = "binomial" if evidence.values is None else "mean"
    if name == "binomial":
        evidence = Evidence(evidence.n, errors=found.observed_loss * evidence.n)
    terms = FixedModel().terms(_LEVEL, IndependentRows())
    terms = replace(terms, quantile=getattr(found.metric, "q", np.nan))
    return METHODS["model"][name].floor(evidence, terms) > loss_bound


def _refuted(draft: Certificate, uncopied: Certificate) -> str | None:
    """The first claim that the rows without a copy refute, in words."""
    bounded = replace(draft.prover, void=False).proved(draft.claims)
    bounds = {(claim.family, claim.metric, claim.subgroup): claim for claim in bounded}
    for found in uncopied.claims:
        claim = bounds.get((found.family, found.metric, found.subgroup))
        if claim and _refutes(found, claim.loss_bound):
            return f"On the others {found.metric.title} is clearly worse: {observed_of(found)}."
    return None


def _finding(
    draft: Certificate, copies: Copies, on_part: Callable[[Ints], Certificate]
) -> str | None:
    """Why the copies must be allowed for, if they must."""
    if copies.were_made:
        return "All rows look entered several times."
    if not copies.uncopied.size:
        return None
    uncopied = on_part(copies.uncopied)
    finding = _refuted(draft, uncopied)
    if finding is None and copies.entered_twice.size:
        # A few copies lower a bound without refuting it. Their own bound shows that they flatter.
        finding = _refuted(on_part(copies.entered_twice), uncopied)
    return finding


def allowing_for_copies(
    draft: Certificate, copies: Copies | None, on_part: Callable[[Ints], Certificate]
) -> Certificate:
    """If copies flatter any claim, every claim must also hold on the rows without a copy.

    Those count once each, since a row that was entered twice is no more evidence than one.
    """
    if copies is None or not (finding := _finding(draft, copies, on_part)):
        return draft
    n_copies = draft.n_rows - copies.distinct.size
    text = (
        f"{n_copies:,} of the {draft.n_rows:,} certifying rows are copies of other rows. {finding} "
        f"So each bound is the worse of those on all rows and on the {copies.distinct.size:,} "
        "without copies. Drop the copies, or give them one group, for tighter bounds."
    )
    draft = replace(draft, caveats=(*draft.caveats, Caveat.of("copied-rows", text)))
    return with_uncopied(draft, on_part(copies.distinct) if copies.distinct.size else None)
