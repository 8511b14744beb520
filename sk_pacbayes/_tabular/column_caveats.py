"""Caveats on the columns that the built-in encoder reads, in ``fit`` and in each new batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats

from sk_pacbayes._certificate.caveats import Caveat, announce
from sk_pacbayes._tabular.cells import distinct_cells, is_ambiguous_date, is_blank
from sk_pacbayes._tabular.encoder import FrameEncoder
from sk_pacbayes._tabular.formatted_numbers import unit_of
from sk_pacbayes._utils.checks import Ints, first_few
from sk_pacbayes._utils.rows import (
    column_labels,
    columns_of,
    numeric_columns,
    spaced_positions,
    take,
)

# Rates are taken from this many rows at most.
_SAMPLE = 2000
# A batch is unlike the certifying rows only with so many unseen cells, at a rate so much higher,
# and if chance would give as many so seldom (Fisher's exact test).
_FEWEST_UNSEEN = 5
_MARGIN = 0.05
_CHANCE = 1e-5

# A certificate holds no cell of the data, so the examples are made up.
_CAVEATS = {
    "dates": (
        "Dates in {}: the bound covers rows from the same period as the certifying rows, and no "
        "later ones. To predict later rows, leave the dates out, or use an age or a weekday."
    ),
    "ambiguous-dates": (
        "Dates in {} are spelt like 01/02/24, which leaves their meaning open, so they count as "
        "categories, and a new one as missing. Convert them, as with pandas.to_datetime and a "
        "format. The bound covers rows from the same period only."
    ),
    "formatted-numbers": (
        "Numbers in {} have thousands separators, decimal commas or units, so the voters cannot "
        "use their size. Convert them, as with thousands= or decimal= in pandas.read_csv."
    ),
    "category-spelling": (
        "Categories in {} differ only in case or surrounding spaces, and count as different ones. "
        "If they mean the same, spell them the same."
    ),
    "free-text": (
        "The voters ignore the free text in {}, since its values do not repeat. To use its words, "
        "fill the empty cells of all text columns with '' and fit "
        "make_pipeline(make_column_transformer({parts}, remainder='passthrough'), classifier)."
    ),
}


def _encoder(steps: Sequence[Any]) -> FrameEncoder | None:
    return next((step for step in steps if isinstance(step, FrameEncoder)), None)


def _unseen(encoder: FrameEncoder, position: int, column: Any) -> tuple[list[Any], int]:
    """The cells that hold something and yet count as missing, and how many hold something."""
    # Numbers and dates seldom repeat, and are quicker to read as a whole column.
    if (
        encoder.categories_[position] is None
        and not np.isnan(encoder.encode(position, column)).any()
    ):
        return [], len(column)
    cells, places = distinct_cells(column)
    is_filled = np.array([not is_blank(cell) for cell in cells])
    is_lost = is_filled & np.isnan(list(map(encoder.readers[position], cells)))
    return [cells[place] for place in places[is_lost[places]].tolist()], int(
        is_filled[places].sum()
    )


def _vectoriser_code(encoder: FrameEncoder, X: Any) -> str:
    """The parts of a column transformer that uses the free text, and leaves only numbers."""
    parts = []
    others: dict[str, list[Any]] = {}
    columns = zip(column_labels(X), numeric_columns(X), strict=True)
    for position, (label, is_numeric) in enumerate(columns):
        name = label if isinstance(label, str) else position  # it takes a number as a position
        if encoder.caveats_[position] == "free-text":
            parts.append(f"(TfidfVectorizer(), {name!r})")
        elif not is_numeric:
            step = (
                "OneHotEncoder(handle_unknown='ignore')"
                if encoder.categories_[position]
                else "'drop'"
            )
            others.setdefault(step, []).append(name)
    return ", ".join([*parts, *(f"({step}, {names})" for step, names in others.items())])


def table_caveats(steps: Sequence[Any], X: Any, certifying: Ints) -> list[str]:
    """Called once in ``fit``, with the fitted steps before the voters."""
    encoder = _encoder(steps)
    if encoder is None:
        return []
    names: dict[str | None, list[Any]] = {}
    sample = take(X, certifying[spaced_positions(certifying.size, _SAMPLE)])
    for position, (name, column) in enumerate(columns_of(sample)):
        unseen, filled = _unseen(encoder, position, column)
        encoder.unseen_[position] = [len(unseen), filled]
        names.setdefault(encoder.caveats_[position], []).append(f"column {name!r}")
    parts = _vectoriser_code(encoder, X) if "free-text" in names else ""
    return [
        Caveat.of(code, text.format(first_few(names[code]), parts=parts))
        for code, text in _CAVEATS.items()
        if code in names
    ]


def _surprise(encoder: FrameEncoder, position: int, column: Any) -> str | None:
    """In words, the values that a new batch loses in this column, or None if that is as usual."""
    usual_unseen, usual_filled = encoder.unseen_[position]
    unseen, filled = _unseen(encoder, position, column)
    if not unseen or not usual_filled:
        return None
    usual = usual_unseen / usual_filled
    # Twice the rate, or half the rate of known cells. An identifier leaves room for neither.
    far_more = (
        len(unseen) >= _FEWEST_UNSEEN
        and len(unseen) / filled >= min(2 * usual, (1 + usual) / 2) + _MARGIN
        and stats.hypergeom.sf(
            len(unseen) - 1, filled + usual_filled, len(unseen) + usual_unseen, filled
        )
        < _CHANCE
    )
    # A new category is no surprise, but a single number or date that is misread is one.
    misspelt = []
    if encoder.categories_[position] is None and encoder.caveats_[position] != "formatted-numbers":
        misspelt = [cell for cell in unseen if unit_of(cell) is not None or is_ambiguous_date(cell)]
    if not misspelt and not far_more:
        return None
    return (
        f"{len(unseen) / filled:.1%} of its values, such as {(misspelt or unseen)[0]!r:.40}; "
        f"{usual:.1%} in the certifying rows"
    )


def check_batch(steps: Sequence[Any], X: Any) -> None:
    """Warn of columns in which new rows lose values that the certifying rows did not."""
    encoder = _encoder(steps)
    if encoder is None:
        return
    # A few rows say nothing about categories, and an identifier has no categories to lose.
    positions = [
        position
        for position in encoder.to_read(X)
        if encoder.categories_[position] is None
        or (encoder.categories_[position] and X.shape[0] >= _FEWEST_UNSEEN)
    ]
    if positions and X.shape[0] > _SAMPLE:
        X = take(X, spaced_positions(X.shape[0], _SAMPLE))
    found = [
        f"column {name!r} ({surprise})"
        for position, (name, column) in zip(positions, columns_of(X, positions), strict=True)
        if (surprise := _surprise(encoder, position, column))
    ]
    if found:
        text = (
            f"Values that are new or unreadable count as missing in {first_few(found, 5)}. The "
            "bound does not cover rows from another source. Write the values as in fit, or fit "
            "again."
        )
        announce([Caveat.of("unseen-values", text)])
