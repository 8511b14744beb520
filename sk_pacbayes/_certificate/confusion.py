"""The confusion table: the certifying rows, counted by their true and their predicted class."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sk_pacbayes._certificate.claims import Claim, family
from sk_pacbayes._certificate.faults import Faults, require
from sk_pacbayes._certificate.json_forms import Factor, Label
from sk_pacbayes.metrics._predictions import Predictions

_MOST_CELLS = 1000


@dataclass(frozen=True)
class Cell:
    """The number of certifying rows of one class that were predicted as one class."""

    true: Label
    predicted: Label
    n_rows: Factor


def confusion_of(rows: Predictions) -> tuple[Cell, ...]:
    """The cells that have rows. If they are too many for a file, only the commonest mistakes."""
    labels = list(rows.classes or ())
    pairs = rows.truth.astype(np.int64) * len(labels) + rows.predicted
    pairs, counts = np.unique(pairs, return_counts=True)
    true, predicted = np.divmod(pairs, len(labels))
    kept = np.arange(pairs.size)
    if kept.size > _MOST_CELLS:
        mistakes = kept[true != predicted]
        kept = np.sort(mistakes[np.argsort(-counts[mistakes], kind="stable")[:_MOST_CELLS]])
    return tuple(Cell(labels[true[k]], labels[predicted[k]], int(counts[k])) for k in kept)


def confusion_contradictions(
    cells: Sequence[Cell], claims: Sequence[Claim], n_rows: int, *, grouped: bool
) -> Faults:
    """Where the table contradicts the claims by class.

    Its rows and columns must add up to their counts, or to less if cells were left out.
    """
    if not cells:
        return
    pairs = {(cell.true, cell.predicted) for cell in cells}
    yield from require(len(pairs) == len(cells), "its confusion table has a cell twice")
    total = sum(cell.n_rows for cell in cells)
    only_mistakes = all(true != predicted for true, predicted in pairs)
    fits = total == n_rows or (total < n_rows and only_mistakes)
    yield from require(fits, "its confusion table does not add up to n_rows")
    for name, side in (("classes", "true"), ("predicted_classes", "predicted")):
        sizes: Counter[Label] = Counter()
        mistakes: Counter[Label] = Counter()
        for cell in cells:
            sizes[getattr(cell, side)] += cell.n_rows
            mistakes[getattr(cell, side)] += cell.n_rows * (cell.true != cell.predicted)
        for claim in family(claims, name):
            label = claim.metric.labels[0]
            gaps = [claim.n_rows - sizes[label]]
            if not grouped and claim.evidence.errors is not None:
                gaps.append(round(claim.evidence.errors) - mistakes[label])
            agrees = not any(gaps) if total == n_rows else min(gaps) >= 0
            yield from require(agrees, f"its confusion table contradicts {claim.metric!r}")
