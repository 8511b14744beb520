"""Signs that certifying rows reach the training as copies. They only ever add a caveat."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, stats

from sk_pacbayes._base.split import Split
from sk_pacbayes._certificate.caveats import Caveat
from sk_pacbayes._diagnostics.failures import reports_failure
from sk_pacbayes._utils.checks import Ints
from sk_pacbayes._utils.fingerprints import Prints, cells, fingerprints
from sk_pacbayes._utils.labels import distinct, positions
from sk_pacbayes._utils.rows import Rows, as_table, take

_FEWEST_ROWS = 4
_SAMPLE = 500
_LEVEL = 0.05

IsWrong = Callable[[Ints], NDArray[np.bool_]]


def _chance_of_a_copy(X: Any, among: Ints) -> float:
    """The chance that two rows agree by accident, if the columns were independent."""
    sample = take(X, np.sort(among[:: -(-among.size // _SAMPLE)]))
    if sparse.issparse(sample):
        sample = sample[:, np.unique(sample.indices)[:10_000]].toarray()
    elif len(sample.shape) == 1:  # whole documents
        return 0.0
    shares = (np.unique(c, return_counts=True)[1] / c.size for c in cells(sample).T)
    return float(np.prod([np.sum(share * share) for share in shares]))


def _oversampling(rows: Rows, prints: Prints) -> list[str]:
    """A caveat if a class has twice as many rows as distinct ones, and not by accident.

    Rows also repeat of themselves: in a few discrete columns, as one common row among many lone
    ones, or under several labels. Copies within one group do no harm.
    """
    classes = distinct(rows.y)
    truth = positions(rows.y, classes)
    kept = np.arange(len(rows))
    if rows.groups is not None:
        kept = np.unique(prints + rows.groups.astype(np.uint64), return_index=True)[1]
    sizes = np.bincount(truth[kept], minlength=classes.size)
    _, firsts, counts = np.unique(
        (prints + truth.astype(np.uint64))[kept], return_index=True, return_counts=True
    )
    firsts = kept[firsts]
    n_distinct = np.bincount(truth[firsts], minlength=classes.size)
    doubled = (sizes >= _FEWEST_ROWS) & (sizes >= 2 * n_distinct)
    if doubled.any():
        _, which, labelled = np.unique(prints[firsts], return_inverse=True, return_counts=True)
        copied = (counts > 1) & (labelled[which] == 1)
        # Drawing copies until a class has doubled repeats 63% of its rows.
        doubled &= np.bincount(truth[firsts], copied, classes.size) >= 0.4 * n_distinct
    if doubled.any():
        doubled &= n_distinct * _chance_of_a_copy(rows.X, firsts) < 0.05
    if not doubled.any():
        return []
    worst = int(np.argmax(doubled * sizes / np.maximum(n_distinct, 1)))
    others = f", and {doubled.sum() - 1} more class(es) are alike" if doubled.sum() > 1 else ""
    text = (
        f"Class {classes.tolist()[worst]!r} has {sizes[worst]:,} rows but only "
        f"{n_distinct[worst]:,} distinct ones{others}. If it was oversampled or duplicated before "
        "the split, the rows are not independent and the bound is too low. Oversample inside the "
        "estimator, in an imbalanced-learn Pipeline, or give copies the same group."
    )
    return [Caveat.of("oversampled", text)]


def _least_rate(errors: float, n: int) -> float:
    """The lower Clopper–Pearson bound."""
    return float(stats.beta.ppf(_LEVEL, errors, n - errors + 1)) if errors else 0.0


def _effect(rows: Rows, prints: Prints, split: Split, is_wrong: IsWrong, bound: float) -> list[str]:
    """A caveat if the certifying rows that copy no training row refute the bound."""
    # Out of bag every row is on both sides, so all count as copies and none is left to judge by.
    certifying = split.certifying
    is_copy = np.isin(prints[certifying], prints[split.training])
    new = certifying[~is_copy]
    if not is_copy.any() or not new.size:
        return []
    if rows.groups is not None:  # one row of each, since the rows of a group are not independent
        new = np.random.default_rng(0).permutation(new)
        new = np.sort(new[np.unique(rows.groups[new], return_index=True)[1]])
    elif _least_rate(min(bound * certifying.size, new.size), new.size) <= bound:
        return []  # not even if they held every error, which spares the predictions
    # In a few discrete columns most rows repeat of themselves, and the others are rare and hard.
    chance = split.training.size * _chance_of_a_copy(rows.X, np.arange(len(rows)))
    if chance > is_copy.mean() / 2:
        return []
    errors = int(np.count_nonzero(is_wrong(new)))
    if (least := _least_rate(errors, new.size)) <= bound:
        return []
    text = (
        f"{is_copy.sum():,} of the {certifying.size:,} certifying rows are copies of training "
        f"rows. On the others the error rate is {errors / new.size:.3g}, and with "
        f"{1 - _LEVEL:.0%} confidence at least {least:.3g}, against a bound of {bound:.3g}. The "
        "bound holds only if new rows repeat old ones as often. If rows were entered twice, drop "
        "the copies or give them the same group."
    )
    return [Caveat.of("copied-rows", text)]


@reports_failure("copies of rows")
def copied_rows(
    rows: Rows, split: Split | None = None, is_wrong: IsWrong | None = None, bound: float = 1
) -> list[str]:
    """Caveats for copies that look made and, given a split, for those that lower the bound.

    ``is_wrong`` judges the classifier on some of the certifying rows.
    """
    prints = fingerprints(rows.X)
    ordered = np.sort(prints)
    if not np.any(ordered[1:] == ordered[:-1]):
        return []
    effect = _effect(rows, prints, split, is_wrong, bound) if split and is_wrong else []
    return _oversampling(rows, prints) + effect


def _tables(value: Any, like: Any) -> Iterator[Any]:
    """The tables with the columns of ``like`` in an argument such as ``eval_set=[(X, y)]``."""
    if isinstance(value, Mapping | list | tuple) and len(value) <= 20:
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _tables(item, like)
    elif getattr(value, "shape", ()) and value.shape[0] and value.shape[1:] == like.shape[1:]:
        yield as_table(value)


def _rows_met(X: Any, certifying: Ints, table: Any) -> int:
    """How many certifying rows the table holds, or 0 if new rows would match as often."""
    ours, theirs = fingerprints(X), fingerprints(table)
    prints, counts = np.unique(ours, return_counts=True)
    lone = prints[counts == 1]
    # A new row equals a lone row about as often as a row of X is one of a pair (Good and Turing).
    chance = min(1, 2 * (2 * np.count_nonzero(counts == 2) + 1) / ours.size)
    matches = np.isin(lone, theirs).sum()
    every = matches == lone.size > ours.size / 2
    if not every and stats.binom.sf(matches - 1, theirs.size, chance) > 1e-4:
        return 0
    return int(np.isin(np.intersect1d(ours[certifying], lone), theirs).sum())


@reports_failure("certifying rows among the arguments of fit")
def validation_leaks(rows: Rows, certifying: Ints) -> list[str]:
    """A caveat for each argument of ``fit`` with a table that holds certifying rows."""
    caveats: list[str] = []
    for name in sorted(set(rows.params) - set(rows.by_row())):  # the others lose those rows
        tables = _tables(rows.params[name], rows.X)
        if met := max((_rows_met(rows.X, certifying, table) for table in tables), default=0):
            text = (
                f"The fit parameter {name!r} holds {met:,} of the certifying rows. If it steers "
                "the training, as in early stopping, the bound is not proved. Give it rows that "
                "are not in X."
            )
            caveats.append(Caveat.of("validation-rows", text))
    return caveats
