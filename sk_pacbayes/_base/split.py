"""Which rows train and which certify. A random split looks at neither ``X`` nor ``y``."""

import math
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    LeavePGroupsOut,
    LeavePOut,
    RepeatedStratifiedKFold,
    StratifiedGroupKFold,
    StratifiedKFold,
    StratifiedShuffleSplit,
    TimeSeriesSplit,
)

from sk_pacbayes._certificate.caveats import Caveat
from sk_pacbayes._utils.checks import Ints, refusal
from sk_pacbayes._utils.model_types import is_sklearns
from sk_pacbayes._utils.rows import Rows
from sk_pacbayes._utils.splitters import check_groups_reach, is_splitter, seeded, takes_groups

_STRATIFIED = (StratifiedKFold, StratifiedShuffleSplit, RepeatedStratifiedKFold)
_ORDERED = (TimeSeriesSplit, LeaveOneOut, LeavePOut, LeaveOneGroupOut, LeavePGroupsOut)
_ALLOWED = "'auto', 'oob', a share above 0 and up to 1, a count of 1 or more, or a splitter"


@dataclass(frozen=True)
class Split:
    """The sorted positions of the rows on each side, and any caveats on how they were picked.

    The caveats in ``without_prevalence`` apply only if the user has not given the classes' shares.
    """

    training: Ints
    certifying: Ints
    caveats: tuple[str, ...] = ()
    without_prevalence: tuple[str, ...] = ()


def check_holdout(holdout: Any) -> None:
    if isinstance(holdout, GroupKFold | StratifiedGroupKFold):
        raise ValueError(
            f"holdout={type(holdout).__name__}(...) may place groups by their size. Then the "
            "certifying groups are no random sample, and the bound has no proof. Use "
            "GroupShuffleSplit, or a share such as holdout=0.3 with groups=... in fit."
        )
    if isinstance(holdout, str):
        valid = holdout in ("auto", "oob")
    elif isinstance(holdout, Integral):
        valid = int(holdout) >= 1 and not isinstance(holdout, bool)
    else:
        valid = 0 < float(holdout) <= 1 if isinstance(holdout, Real) else is_splitter(holdout)
    if not valid:
        raise refusal("holdout", holdout, _ALLOWED)


def _units(rows: Rows) -> Ints:
    """What is drawn independently: each row's group, or else the row itself."""
    return np.arange(len(rows)) if rows.groups is None else rows.groups


def _random_split(holdout: Any, units: Ints, rows: Rows, seed: int) -> Split:
    total = int(units.max()) + 1
    is_count = isinstance(holdout, Integral)
    count = int(holdout) if is_count else math.ceil(holdout * total * (1 - 1e-12))
    if count > total:
        unit = "rows" if rows.groups is None else "groups"
        raise refusal("holdout", holdout, f"at most the number of {unit}, {total}")
    certifies = (np.random.default_rng(seed).permutation(total) < count)[units]
    return Split(np.flatnonzero(~certifies), np.flatnonzero(certifies))


def _first_split(splitter: Any, rows: Rows) -> tuple[Any, bool]:
    """The splitter's first (train, test) pair, and whether it needed ``y`` for that.

    To find out, it is first asked without ``y``.
    """
    groups = rows.groups if takes_groups(splitter) else None
    if isinstance(splitter, TimeSeriesSplit):  # its last split has the newest rows
        return list(splitter.split(rows.X))[-1], False
    if not isinstance(splitter, _STRATIFIED):
        try:
            return next(iter(splitter.split(rows.X, None, groups)), None), False
        except (TypeError, ValueError, AttributeError, IndexError):
            pass  # If the labels are not the cause, the same error comes again below.
    return next(iter(splitter.split(rows.X, rows.y, groups)), None), True


def _depends_on_X(splitter: Any, rows: Rows, seed: int, test: Any, y: Any) -> bool:
    """Whether the splitter picks other test rows once ``X`` is replaced by zeros.

    A splitter that picks other rows on every call is random, and does not count.
    """

    def repeats(X: Any) -> bool:
        first = next(iter(seeded(splitter, seed).split(X, y, groups)))
        return np.array_equal(first[1], test)

    groups = rows.groups if takes_groups(splitter) else None
    if not repeats(rows.X):
        return False
    try:
        return not repeats(np.zeros((len(rows), 1)))
    except Exception:  # it cannot do without the rows' values
        return True


def _bias_caveats(
    splitter: Any, rows: Rows, seed: int, test: Any, took_labels: bool
) -> tuple[str, ...]:
    """A caveat if the splitter picks rows by their content or their order, and not at random."""
    name = f"holdout={type(splitter).__name__}(...)"
    y = rows.y if took_labels else None
    if not is_sklearns(splitter) and _depends_on_X(splitter, rows, seed, test, y):
        text = (
            f"{name} picks rows by what they hold, so the certifying rows are not independent "
            "draws. Use a share such as holdout=0.3."
        )
        return (Caveat.of("biased-split", text),)
    is_unshuffled = isinstance(splitter, KFold | StratifiedKFold) and not splitter.shuffle
    if is_unshuffled or isinstance(splitter, _ORDERED):
        text = (
            f"{name} takes rows by their order. The bound holds only if the certifying rows are "
            "independent draws from the source of the new rows, which drift or sorting breaks."
        )
        return (Caveat.of("biased-split", text, voids=False),)
    return ()


def _stratified_caveats(splitter: Any) -> tuple[str, ...]:
    """A split that reads the labels leaves the rows independent only within each class."""
    text = (
        f"holdout={type(splitter).__name__}(...) is stratified or otherwise reads the labels, so "
        "the certifying rows are not independent draws. Use a share such as holdout=0.3, or give "
        "the classes' shares of new rows as prevalence= to CertifiedClassifier."
    )
    return (Caveat.of("biased-split", text),)


def _split_with_splitter(splitter: Any, rows: Rows, seed: int) -> Split:
    name = f"holdout={type(splitter).__name__}(...)"
    check_groups_reach("holdout", splitter, rows)
    first, took_labels = _first_split(seeded(splitter, seed), rows)
    if first is None or not len(first[1]):
        raise ValueError(f"{name} gives no test rows, so there is nothing to certify on.")
    if len(getattr(splitter, "test_fold", rows.y)) != len(rows):
        raise ValueError(
            f"{name} was made for {len(splitter.test_fold)} rows, not {len(rows)}. Make it for "
            "these rows. If a search is handing on only some of them, put the search inside "
            "CertifiedClassifier or CertifiedRegressor."
        )
    everything = np.arange(len(rows))
    try:
        training, certifying = (np.sort(everything[s]) if len(s) else everything[:0] for s in first)
    except IndexError as error:
        raise ValueError(f"{name} gives rows that are not there: {error}") from None
    if np.any(np.diff(certifying) == 0) or np.isin(certifying, training).any():
        raise ValueError(f"{name} repeats a test row, or has it among its training rows too.")
    groups = rows.groups
    if groups is not None and np.isin(groups[certifying], np.delete(groups, certifying)).any():
        raise ValueError(
            f"{name} puts rows of one group on both sides, so the certifying groups are not new "
            "to the voters. Use GroupShuffleSplit, or a share such as holdout=0.3."
        )
    caveats = _bias_caveats(splitter, rows, seed, first[1], took_labels)
    return Split(
        training, certifying, caveats, _stratified_caveats(splitter) if took_labels else ()
    )


def _split_partly_labelled(holdout: Any, rows: Rows, labelled: Ints, seed: int) -> Split:
    """Rows without a label cannot certify. They train, unless their group certifies."""
    if is_splitter(holdout):
        split = _split_with_splitter(holdout, rows, seed)
        certifying = np.intersect1d(split.certifying, labelled)
        usable = np.union1d(split.training, split.certifying)
    else:
        split = _random_split(
            holdout, np.unique(_units(rows)[labelled], return_inverse=True)[1], rows, seed
        )
        certifying = labelled[split.certifying]
        usable = np.arange(len(rows))
    if not certifying.size:
        raise ValueError(f"holdout={holdout!r} gives no row with a label to certify on.")
    units = _units(rows)
    training = usable[~np.isin(units[usable], units[certifying])]
    return replace(split, training=training, certifying=certifying)


def split_rows(holdout: Any, rows: Rows, labelled: Ints, seed: int, *, trains: bool) -> Split:
    """Split by a share, a count or a splitter. ``trains`` says if anything is to be fitted."""
    if isinstance(holdout, str):  # out of bag, every row is on both sides
        if len(rows) < 2:
            raise ValueError("holdout='oob' needs 2 rows or more; got 1 sample.")
        return Split(np.arange(len(rows)), labelled)
    if labelled.size < len(rows):
        split = _split_partly_labelled(holdout, rows, labelled, seed)
    elif is_splitter(holdout):
        split = _split_with_splitter(holdout, rows, seed)
    else:
        split = _random_split(holdout, _units(rows), rows, seed)
    if trains and not split.training.size:
        given = f"{len(rows)} sample(s)"
        if rows.groups is not None:
            given = f"{rows.groups.max() + 1} group(s)"
        raise ValueError(
            f"holdout={holdout!r} leaves none of the {given} to train on. Give more data or a "
            "smaller holdout."
        )
    return split
