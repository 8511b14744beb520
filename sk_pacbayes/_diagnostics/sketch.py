"""A record of the rows that trained one of our own models, so that no later bound rests on them.

The record is a row of bits. A hash of a row's values picks one of them as that row's bit. Training
rows set their bits, so a table that holds many training rows meets more set bits than a new one.

An exact record would leak. Somebody who knows all of a patient's cells but one could try each value
for that cell, and a set bit among mostly clear ones would confirm the guess. So the bits are noisy,
as in randomised response. A bit is set with the chance 1/4 if no training row has it, and 3/4 if
one does. Set or clear, it changes the odds that a given row trained the model by a factor of 3 at
most. One row can then not be told, but dozens together can.

Stored models name the classes ``Sketch`` and ``Narrower``, and hold their fields.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from sk_pacbayes._diagnostics.model_input import columns_at
from sk_pacbayes._diagnostics.row_prints import row_prints
from sk_pacbayes._utils.checks import Ints
from sk_pacbayes._utils.columns import dropped_columns, other_names_of_fit, with_columns
from sk_pacbayes._utils.fingerprints import Prints, mixed
from sk_pacbayes._utils.rows import column_names

# A sketch takes one byte for each row, but at least 1 kB and at most 2 MB.
_FEWEST_BYTES = 2**10
_MOST_BYTES = 2**21
# The noise is drawn as bytes, so its chances are whole numbers of 256ths.
_ANY_BIT = 64 / 256
_TRAINING_BIT = 170 / 256  # just under 2/3, so that the factor stays under 3
_FALSE_ALARMS = 1e-5  # the chance that new rows are taken for training rows
_DISTINCT = 0.9  # some columns tell the rows apart if this share of the rows is distinct in them


class Narrower(NamedTuple):
    """Release 0.3 kept a second sketch, of the columns that the model reads."""

    names: list[str]
    sketch: "Sketch"
    are_distinct: bool


@dataclass(frozen=True)
class Sketch:
    """The bits of a model's training rows, and how often new rows equal one of those by nature.

    Attributes
    ----------
    bits : packed, eight to a byte
    share : the share of all possible rows that have a bit; 1 unless the rows outnumber the bits
    hits, misses : how many rows that were new to the model did and did not equal a training row
    narrower : only in the models of release 0.3
    is_noisy : false only in the models of release 0.3
    columns : the name and position of each column that was hashed, unless all were
    """

    bits: NDArray[np.uint8]
    share: float
    hits: int
    misses: int
    narrower: Narrower | None = None
    is_noisy: bool = False
    columns: dict[str, int] | None = None

    def knows(self, X: Any, reader: Any) -> bool:
        """Whether many of these rows trained the model. ``reader`` is the step that gets them."""
        # A model that picks its columns by name takes them in any order, and among others.
        given = set(column_names(X))
        names = list(self.columns or other_names_of_fit(reader, X))
        has_all = set(names) <= given
        if self.narrower and set(self.narrower.names) <= given:
            read, sketch, are_distinct = self.narrower
            if (are_distinct or not has_all) and sketch._has_too_many_hits(with_columns(X, read)):
                return True
        if names and has_all:
            X = with_columns(X, names)
        elif self.columns and len(X.shape) == 2 and X.shape[1] > max(self.columns.values()):
            X = columns_at(X, list(self.columns.values()))  # the model may pick them by position
        return self._has_too_many_hits(X)

    def _has_too_many_hits(self, X: Any) -> bool:
        """Whether the rows meet set bits far more often than new rows would."""
        bits = np.unpackbits(self.bits)
        # Equal rows share one bit, so they are one piece of evidence.
        is_hit = bits[_bit_positions(np.unique(row_prints(X)), self.share, bits.size)]

        # The chance of a set bit for a row that equals no training row. Without noise, the stored
        # counts allow for it already.
        by_luck = float(bits.mean()) if self.is_noisy else 0.0

        # In a table of few possible rows, new rows equal training rows by nature. The model's own
        # certifying rows only estimate how often. So the p-value is averaged over the rates that
        # their counts allow, each rounded up. Without noise, that is Fisher's exact test.
        tails = np.geomspace(1e-9, 1, 200)
        rates = stats.beta.isf(tails[:-1], self.hits + 1, self.misses)
        chances = by_luck + (1 - by_luck) * rates * (_TRAINING_BIT if self.is_noisy else 1)
        p_values = stats.binom.sf(int(is_hit.sum()) - 1, is_hit.size, chances)
        return bool(tails[0] + p_values @ np.diff(tails) < _FALSE_ALARMS)


def _bit_positions(prints: Prints, share: float, n_bits: int) -> Ints:
    """The bit of each row that has one."""
    hashes = mixed(prints)
    hashes = hashes[(hashes >> np.uint64(32)) < share * 2**32]
    return (hashes % np.uint64(n_bits)).astype(np.intp)


def _noisy_bits(training: Prints, share: float, n_bits: int, secret: bytes) -> NDArray[np.uint8]:
    """Set bits at random, and more often those of the training rows."""
    # Copies of a row get one draw between them, or else they would add up to a proof.
    positions = _bit_positions(np.unique(training), share, n_bits)
    # Whoever could repeat the draws could take the noise off. So they come from a cryptographic
    # hash, and not from random_state, which the file holds. The hash covers the training rows as
    # well, since two sketches with the same noise would differ in just the bits of those.
    stream = hashlib.shake_256(secret + training.tobytes()).digest(n_bits + positions.size)
    draws = np.frombuffer(stream, np.uint8)
    bits = draws[:n_bits] < 256 * _ANY_BIT
    bits[positions[draws[n_bits:] < 256 * _TRAINING_BIT]] = True
    return np.packbits(bits)


class Source(NamedTuple):
    """The rows as the user gave them, their fingerprints, and the positions of each side."""

    X: Any
    prints: Prints
    training: Ints
    certifying: Ints

    def sketch(self, steps: Iterable[Any], *, certifying_are_new: bool) -> Sketch:
        """The sketch of a model whose rows pass these fitted steps.

        Certifying rows that helped to choose the model count as training rows.
        """
        seen = self.training if certifying_are_new else np.union1d(self.training, self.certifying)
        columns, prints = self._hashed_columns(steps, seen)
        training = prints[seen]

        # How often a new row equals a training row by nature. If no row is new to the model, each
        # training row stands in for one, and must equal another than itself. Repeats count each
        # time and other rows once, which errs against an alarm.
        new = prints[self.certifying] if certifying_are_new else training
        distinct, counts = np.unique(training, return_counts=True)
        is_repeat = np.isin(new, distinct if certifying_are_new else distinct[counts > 1])
        hits, misses = int(is_repeat.sum()), np.unique(new[~is_repeat]).size

        n_bits = 8 * min(max(seen.size, _FEWEST_BYTES), _MOST_BYTES)
        share = min(1.0, n_bits / max(seen.size, 1))  # more rows than bits would set nearly all
        bits = _noisy_bits(training, share, n_bits, secret=self.prints.tobytes())
        return Sketch(bits, share, hits, misses, is_noisy=True, columns=columns)

    def _hashed_columns(
        self, steps: Iterable[Any], seen: Ints
    ) -> tuple[dict[str, int] | None, Prints]:
        """The columns to hash if not all, and the fingerprint of each row in those.

        A column that the model drops may be missing or changed when the rows come back, so it is
        best left out. But if the others do not tell the rows apart, new rows would look like old
        ones. There is one sketch either way, since the factors of two would multiply.
        """
        names = column_names(self.X)
        dropped = set(dropped_columns(steps).values()) if names and seen.size else set()
        read = {name: position for position, name in enumerate(names) if name not in dropped}
        if dropped and read and len(set(names)) == len(names):
            prints = row_prints(columns_at(self.X, list(read.values())))
            if np.unique(prints[seen]).size >= _DISTINCT * seen.size:
                return read, prints
        return None, self.prints
