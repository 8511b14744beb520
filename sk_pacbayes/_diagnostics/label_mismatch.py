"""Noticing that ``y`` and the model name their classes differently, as "Spam" and "spam".

The bound stays true then, but counts those rows as errors, which the user did not intend.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any
from unicodedata import normalize

import numpy as np
from scipy import stats

from sk_pacbayes._certificate.caveats import Caveat
from sk_pacbayes._utils.checks import first_few
from sk_pacbayes._utils.labels import Labels, distinct, positions

# A class with fewer rows than either of these may be absent from one side by chance.
_RARE_ROWS = 10
_RARE_SHARE = 0.01


def spelling(label: str, *, keep_case: bool) -> str:
    """A label without the quotes, spaces, case or ".0" that a file's export may have changed.

    Signs stay: "A+" is not "A-".
    """
    text = (
        re.sub(r"[\s_]+|(?<=[^\W\d])-(?=[^\W\d])", " ", normalize("NFKC", label))
        .strip(" '\"")
        .rstrip(".")
    )
    text = re.sub(r"\A(-?\d+)\.0+\Z", r"\1", text)
    # Case is all that tells some letters, genotypes and symbols apart.
    return text if keep_case and len(text) <= 2 else text.casefold()


def _spelt_alike(labels: set[Any], *, keep_case: bool) -> list[set[str]]:
    found = defaultdict(set)
    for label in labels:
        if isinstance(label, str):
            found[spelling(label, keep_case=keep_case)].add(label)
    return [alike for alike in found.values() if len(alike) > 1]


def _shown(labels: set[Any]) -> str:
    texts = {str(label) for label in labels if isinstance(label, str)}  # NumPy's print their type
    in_order = [*sorted(labels - texts), *sorted(texts)]
    return first_few(map(repr, in_order))


def common_size(n_rows: int) -> float:
    """The number of rows from which a class is too common to be missed by chance."""
    return max(_RARE_ROWS, _RARE_SHARE * n_rows)


def label_mismatch(counts: Mapping[Any, int], predicted: set[Any]) -> str | None:
    """What to say if the two sides seem to name a class differently.

    ``counts`` has the rows of each true class, so that a rare one can be told from a renamed one.
    """
    true = set(counts)
    only_true = true - predicted
    only_predicted = predicted - true
    common = common_size(sum(counts.values()))
    if only_predicted and (
        only_true == true
        or any(counts[label] >= common for label in only_true)
        or any(
            alike & only_true and alike & only_predicted
            for alike in _spelt_alike(only_true | only_predicted, keep_case=False)
        )
    ):
        return (
            f"The labels do not match. Only y has {_shown(only_true)}; only the model has "
            f"{_shown(only_predicted)}. They count as different classes. If they are the same, "
            "give them the same names."
        )
    if spellings := _spelt_alike(true | predicted, keep_case=True):
        shown = first_few(sorted(map(_shown, spellings)), 5, "; ")
        return (
            f"Some labels differ only in spelling, and count as different classes: {shown}. If "
            "they mean the same, spell them the same."
        )
    return None


def running_mismatch(counts: Mapping[Any, int], predicted: set[Any]) -> str | None:
    """``label_mismatch`` on the rows so far. The first few may share no label by chance."""
    if sum(counts.values()) < _RARE_ROWS:
        return None
    return label_mismatch(counts, predicted)


def position_mismatch(y: Labels, predicted: Labels) -> str | None:
    """What to say if a model seems to name the position of each class, as a forest's trees do."""
    if y.dtype.kind not in "iuf" or predicted.dtype.kind not in "iuf":
        return None
    classes = distinct(y)
    if classes.size < 2 or np.array_equal(classes, np.arange(classes.size)):
        return None
    truth = positions(y, classes)
    as_position = predicted == truth
    as_label = predicted == y
    recalls = np.bincount(truth, as_position) / np.bincount(truth)
    # A sign test, on the rows where only one of the two readings is right.
    gained = np.sum(as_position & ~as_label)
    lost = np.sum(as_label & ~as_position)
    if recalls.mean() <= 0.5 or stats.binom.sf(gained - 1, gained + lost, 0.5) > 1e-6:
        return None
    return (
        f"The labels do not match. A model is right on {as_label.mean():.0%} of the rows, but on "
        f"{as_position.mean():.0%} if 0, 1 and so on are read as positions among the labels "
        f"{_shown(set(classes.tolist()))}. The members of an ensemble name classes in that way. "
        "Freeze the whole ensemble, or translate the positions into labels."
    )


def mismatch_caveats(y: Labels, classes: Labels, predicted: Labels | None = None) -> list[str]:
    """``classes`` are the model's, and ``predicted`` its label for each row."""
    text = label_mismatch(Counter(y.tolist()), set(classes.tolist()))
    if text is None and predicted is not None:
        text = position_mismatch(y, predicted)
    return [Caveat.of("label-mismatch", text)] if text else []


def class_caveats(y: Labels, known: Labels) -> list[str]:
    """Where the classes of ``y`` are not those that the model was trained on."""
    unknown = sorted(set(distinct(y).tolist()) - set(known.tolist()))
    caveats = mismatch_caveats(y, known)
    if caveats or not unknown:
        return caveats
    text = (
        f"{len(unknown)} class(es) had no training rows, so the model cannot predict them: "
        f"{first_few(map(repr, unknown))}. The bound counts "
        "their rows as errors. More rows would help; trying other seeds would break the proof."
    )
    return [Caveat.of("unlearned-class", text)]
