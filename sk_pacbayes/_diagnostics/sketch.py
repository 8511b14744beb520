"""A record of the rows that shaped one of our own models. Its size is fixed, and it holds no row.

Each row sets one bit, which many other rows would set too. New rows hit set bits by chance, and
where rows repeat by nature. The model's own certifying rows show how often that is.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from sk_pacbayes._diagnostics.row_prints import row_prints
from sk_pacbayes._utils.checks import Ints
from sk_pacbayes._utils.columns import dropped_columns, other_names_of_fit, with_columns
from sk_pacbayes._utils.fingerprints import Prints, mixed
from sk_pacbayes._utils.rows import column_names

_BITS = 2**17
_LEVEL = 1e-5
_DISTINCT = 0.99  # real tables have a few rows twice


class Narrower(NamedTuple):
    """The columns that a model reads, their sketch, and whether they tell its rows apart."""

    names: list[str]
    sketch: "Sketch"
    are_distinct: bool


@dataclass(frozen=True)
class Sketch:
    """The bits that the model's rows set, and how new rows fared against them.

    Attributes
    ----------
    bits : packed, eight to a byte
    share : the share of all possible rows that it knows about, so that most bits stay clear
    hits, misses : of the rows that it knows about and that were new to the model
    narrower : for rows in which a column that the model drops is left out or has changed
    """

    bits: NDArray[np.uint8]
    share: float
    hits: int
    misses: int
    narrower: Narrower | None = None

    def knows(self, X: Any, reader: Any) -> bool:
        """Whether some of these rows shaped the model. ``reader`` is the step that gets them."""
        given = set(column_names(X))
        # One that picks its columns by name takes them in any order, and among others.
        fitted = other_names_of_fit(reader, X)
        has_all = set(fitted) <= given
        if self.narrower and set(self.narrower.names) <= given:
            names, sketch, are_distinct = self.narrower
            # Where only a dropped column tells the rows apart, new ones would look like old ones.
            if (are_distinct or not has_all) and sketch._is_hit_by(_prints_of(X, names)):
                return True
        return self._is_hit_by(_prints_of(X, fitted if has_all else []))

    def _is_hit_by(self, prints: Prints) -> bool:
        """Whether these rows hit set bits far more often than new rows do (Fisher's exact test)."""
        prints, places = _places(prints, self.share)
        is_hit = np.unpackbits(self.bits).astype(bool)[places]
        # Equal rows may come in runs. They count once where that speaks against an alarm.
        hits = np.unique(prints[is_hit]).size
        tried = hits + np.count_nonzero(~is_hit)
        total = tried + self.hits + self.misses
        return bool(hits and stats.hypergeom.sf(hits - 1, total, hits + self.hits, tried) < _LEVEL)


def _prints_of(X: Any, names: list[str]) -> Prints:
    return row_prints(with_columns(X, names) if names else X)


def _places(prints: Prints, share: float) -> tuple[Prints, NDArray[Any]]:
    """The rows that a sketch knows about, and the bit of each."""
    hashes = mixed(prints)
    hashes = hashes[(hashes >> np.uint64(32)) < share * 2**32]
    return hashes, (hashes % np.uint64(_BITS)).astype(np.intp)


def _sketch_of(seen: Prints, new: Prints) -> Sketch:
    """The sketch of the ``seen`` rows. ``new`` rows did not shape the model.

    They show how often a row hits a set bit by chance. Without any, each seen row is tried against
    the bits of the others.
    """
    share = min(1.0, _BITS / max(seen.size, 1))
    hashes, places = _places(seen, share)
    counts = np.bincount(places, minlength=_BITS)
    is_hit = counts[places] > 1
    if new.size:
        hashes, places = _places(new, share)
        is_hit = counts[places] > 0
    misses = np.unique(hashes[~is_hit]).size
    return Sketch(np.packbits(counts > 0), share, int(is_hit.sum()), misses)


class Source(NamedTuple):
    """The rows as the user gave them, their fingerprints, and the positions of each side."""

    X: Any
    prints: Prints
    training: Ints
    certifying: Ints

    def sketch(self, steps: Iterable[Any], *, certifying_are_new: bool) -> Sketch:
        """``steps`` are the fitted ones that these rows pass."""
        seen, new = self.training, self.certifying
        if not certifying_are_new:
            seen, new = np.union1d(seen, new), new[:0]
        whole = _sketch_of(self.prints[seen], self.prints[new])
        names = column_names(self.X)
        dropped = set(dropped_columns(steps).values()) if names and seen.size else set()
        read = [name for name in names if name not in dropped]
        if not 0 < len(read) < len(names):
            return whole
        try:
            prints = _prints_of(self.X, read)
        except Exception:  # its library cannot pick by these names, as where two are the same
            return whole
        narrow = _sketch_of(prints[seen], prints[new])
        are_distinct = np.unique(prints[seen]).size >= _DISTINCT * seen.size
        return replace(whole, narrower=Narrower(read, narrow, are_distinct))
