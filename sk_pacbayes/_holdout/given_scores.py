"""``y_score``: finding the scores of each label, and noticing those of the other class."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np
from scipy import stats

from sk_pacbayes._certificate.caveats import Caveat
from sk_pacbayes._holdout.asked_metrics import MetricRequest
from sk_pacbayes._utils.checks import Floats, Ints
from sk_pacbayes._utils.labels import Labels, as_numbers
from sk_pacbayes.metrics._predictions import Predictions

Column = tuple[Any, Any]
"""A name and its values."""

_NEGATION = re.compile(r"\b(not|non|no|un)\b")
# The level of the rank test for reversed scores. It is low so that a model that merely guesses is
# hardly ever told that its scores are reversed.
_LEVEL = 1e-4


def _named_columns(y_score: Any) -> list[Column]:
    """The columns of a table of any kind, or none if it has no names."""
    if isinstance(y_score, Mapping):
        return list(y_score.items())
    if isinstance(y_score, list | tuple) and y_score and isinstance(y_score[0], Mapping):
        return [(name, [row.get(name) for row in y_score]) for name in y_score[0]]
    if isinstance(y_score, np.ndarray):
        return [(name, y_score[name]) for name in y_score.dtype.names or ()]
    if hasattr(type(y_score), "column_names"):  # narwhals takes pyarrow's tables, but no batches
        return list(zip(y_score.column_names, y_score.columns, strict=True))
    table = nw.from_native(y_score, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(table, nw.Series):
        return [(table.name, y_score)]
    if isinstance(table, nw.DataFrame):
        columns = [(each.name, each.to_native()) for each in table.iter_columns()]
        # pandas and polars give these names to a lone array, whatever it holds.
        return [] if table.columns in ([0], ["column_0"]) else columns
    return []


def _split_into_words(name: Any) -> str:
    """In lower case, with a space wherever a word or a number ends: "p_Class1.0" is "p class 1"."""
    text = re.sub(r"(?<=\d)\.0+(?!\d)", "", str(name))
    text = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[^\W\d])(?=\d)|(?<=\d)(?=[^\W\d])", " ", text)
    return " ".join(text.replace("_", " ").casefold().split())


class _ClassFinder:
    """Finds the classes that a column's name mentions, as "p_spam" mentions "spam"."""

    def __init__(self, labels: Sequence[Any]) -> None:
        # A CSV file turns the labels in its header into text.
        self._exact = {str(label): label for label in labels} | {label: label for label in labels}
        self._by_words: dict[str, set[Any]] = {}
        for label in labels:
            forms = (label, int(label)) if isinstance(label, bool) else (label,)
            for form in forms:
                self._by_words.setdefault(_split_into_words(form), set()).add(label)
        # The longest comes first, so that "not sick" is not read as "sick".
        choices = "|".join(map(re.escape, sorted(self._by_words, key=len, reverse=True)))
        self._pattern = re.compile(rf"(?<!\w)(?:{choices})(?!\w)")

    def in_name(self, name: Any) -> set[Any]:
        """The classes, and None beside them if the name negates one."""
        if name is None:
            return set()
        if name in self._exact:
            return {self._exact[name]}
        words = _split_into_words(name)
        found = {label for text in self._pattern.findall(words) for label in self._by_words[text]}
        if found and _NEGATION.search(self._pattern.sub(" ", words)):
            found.add(None)
        return found


def _by_name(
    columns: list[Column], labels: Sequence[Any], classes: Sequence[Any]
) -> dict[Any, Any] | None:
    """Each label's column, or None if the names do not speak of the classes."""
    names = [name for name, _ in columns]
    named_classes = list(map(_ClassFinder(classes).in_name, names))
    if not any(named_classes):
        return None
    if len(names) == len(classes) and not all({label} in named_classes for label in classes):
        # Names such as "p0", "p1" and "p2" may just count the columns.
        stem = str(names[0]).removesuffix("0")
        if all(str(name) == f"{stem}{j}" for j, name in enumerate(names)):
            if stem in ("", "column_"):  # pandas or polars has numbered the columns of an array
                return None
            raise ValueError(
                f"The names in y_score, {names[:10]}, may be positions or labels, since the "
                f"classes are {classes[:10]}. Name the columns by the labels, or pass an array."
            )
    found = {}
    for label in labels:
        own = [
            column for column, named in zip(columns, named_classes, strict=True) if named == {label}
        ]
        own = [column for column in own if str(column[0]) == str(label)] or own
        if len(own) != 1:
            raise ValueError(
                f"The names in y_score, {names[:10]}, speak of classes, but not of {label!r} in "
                "exactly one column. Name its column by the label, or pass a plain array if the "
                "positions are right."
            )
        found[label] = own[0][1]
    return found


def _column(values: Any, n_rows: int) -> Floats:
    column = as_numbers(values, "y_score")
    if column.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"y_score must have {n_rows:,} rows; got the shape {column.shape}.")
    return column.ravel()


def scores_asked_for(
    request: MetricRequest, y_score: Any, seen: Labels, n_rows: int
) -> dict[Any, Floats]:
    """The scores of each label that a metric reads. ``seen`` are the classes that the rows show."""
    if y_score is None:
        if needy := [metric for metric in request.metrics if metric.scores and metric.labels]:
            raise ValueError(f"{needy[0]!r} needs scores: pass y_score.")
        return {}
    labels = request.scored
    if not labels:
        raise ValueError(
            "y_score would have no effect: only AUC and Brier read it. Add one to metrics."
        )
    classes = sorted({*seen.tolist(), *labels})
    columns = _named_columns(y_score)
    found = _by_name(columns, labels, classes) if columns else None
    if found is not None:
        return {label: _column(values, n_rows) for label, values in found.items()}

    # No name speaks of a class, so the columns count by their positions.
    if columns:
        y_score = np.column_stack([_column(values, n_rows) for _, values in columns])
    table = as_numbers(y_score, "y_score")
    if table.shape in ((n_rows,), (n_rows, 1)) and len(labels) == 1:
        return {labels[0]: table.ravel()}
    if table.shape != (n_rows, len(classes)):
        raise ValueError(
            f"y_score must have {n_rows:,} rows, and a column for each of the {len(classes)} "
            f"classes in sorted order; got the shape {table.shape}. One column will do if the "
            "metrics need the scores of one label only."
        )
    return {label: table[:, classes.index(label)].ravel() for label in labels}


def _of_each_unit(scores: Floats, groups: Ints | None, chosen: Any) -> Floats:
    """The chosen rows' scores, or each group's mean of them."""
    if groups is None:
        return np.asarray(scores[chosen])
    units = np.unique(groups[chosen], return_inverse=True)[1]
    return np.asarray(np.bincount(units, scores[chosen]) / np.bincount(units))


def reversed_scores(rows: Predictions) -> list[str]:
    """A caveat for each label whose rows score lower than the others, and not by chance."""
    caveats: list[str] = []
    for label, scores in rows.scores.items():
        is_own = rows.is_true(label)
        own = _of_each_unit(scores, rows.groups, is_own)
        others = _of_each_unit(scores, rows.groups, ~is_own)
        with np.errstate(invalid="ignore", over="ignore"):
            # The means spare good scores the sorting.
            if not own.size or not others.size or own.mean() > others.mean():
                continue
        test = stats.mannwhitneyu(own, others, alternative="less")
        if test.pvalue < _LEVEL:
            text = (
                f"The rows of {label!r} have lower scores than the others: the AUC is "
                f"{test.statistic / own.size / others.size:.3g}, where guessing gives 0.5. These "
                "look like the scores of another class. Check the column of y_score, or the order "
                "of the model's classes_."
            )
            caveats.append(Caveat.of("reversed-scores", text))
    return caveats
