"""A record of the rows that shaped one of our own models. Its size is fixed, and it holds no row.

Each row sets one bit, which many other rows would set too. New rows hit set bits by chance, and
where rows repeat by nature. The model's own certifying rows show how often that is.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from sk_pacbayes._utils.fingerprints import Prints, mixed

_BITS = 2**17
_LEVEL = 1e-5


@dataclass(frozen=True)
class Sketch:
    """The bits that the model's rows set, and how new rows fared against them.

    Attributes
    ----------
    bits : packed, eight to a byte
    share : the share of all possible rows that it knows about, so that most bits stay clear
    hits, misses : of the rows that it knows about and that were new to the model
    """

    bits: NDArray[np.uint8]
    share: float
    hits: int
    misses: int

    def knows(self, prints: Prints) -> bool:
        """Whether these rows hit set bits far more often than new rows do (Fisher's exact test)."""
        prints, places = _places(prints, self.share)
        is_hit = np.unpackbits(self.bits).astype(bool)[places]
        # Equal rows may come in runs. They count once where that speaks against an alarm.
        hits = np.unique(prints[is_hit]).size
        tried = hits + np.count_nonzero(~is_hit)
        total = tried + self.hits + self.misses
        return bool(hits and stats.hypergeom.sf(hits - 1, total, hits + self.hits, tried) < _LEVEL)


def _places(prints: Prints, share: float) -> tuple[Prints, NDArray[Any]]:
    """The rows that a sketch knows about, and the bit of each."""
    hashes = mixed(prints)
    hashes = hashes[(hashes >> np.uint64(32)) < share * 2**32]
    return hashes, (hashes % np.uint64(_BITS)).astype(np.intp)


def sketch_of(seen: Prints, new: Prints) -> Sketch:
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
