"""The counts and sums that a bound is computed from."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from sk_pacbayes._certificate.faults import Faults, require
from sk_pacbayes._certificate.json_forms import Amount, ListOf, Number, Numbers, Rate
from sk_pacbayes._utils.checks import Floats, Ints
from sk_pacbayes.bounds._mean import histogram

Counts = Annotated[Numbers, ListOf(Number(1, 2**63, whole=True))]
Rates = Annotated[Numbers, ListOf(Number(0, 1))]
Losses = Annotated[Numbers, ListOf(Number(0))]

# When a quantile's evidence is made smaller, each of its limits keeps this many distinct losses.
_VALUES_PER_LIMIT = 32


@dataclass(frozen=True)
class Pairs:
    """Each group's shares of rows that count and are wrong, and that count and are right.

    Attributes
    ----------
    counts : how many groups have each pair
    step : the most by which ``wrong`` was rounded up and ``right`` down, to keep the pairs few
    """

    wrong: Rates
    right: Rates
    counts: Counts
    step: Rate = 0.0

    @classmethod
    def of(cls, wrong: Floats, right: Floats, counts: Any = None, step: float = 0.0) -> "Pairs":
        # As complex numbers, pairs are sorted and told apart far faster than as lines of a table.
        pairs, which = np.unique(wrong + 1j * right, return_inverse=True)
        totals = np.bincount(which, counts).astype(np.int64)
        wrongs = tuple(pairs.real.tolist())
        rights = tuple(pairs.imag.tolist())
        return cls(wrongs, rights, tuple(totals.tolist()), step)

    def at_most(self, most: int) -> "Pairs":
        if len(self.counts) <= most:
            return self
        cells = math.isqrt(most)
        wrong = np.ceil(np.multiply(self.wrong, cells)) / cells
        right = np.floor(np.multiply(self.right, cells)) / cells
        return Pairs.of(wrong, right, self.counts, self.step + 1 / cells)

    def mirrored(self) -> "Pairs":
        wrong = np.minimum(np.add(self.right, self.step), 1)
        right = np.maximum(np.subtract(self.wrong, self.step), 0)
        return replace(self, wrong=wrong, right=right)

    def _format_errors(self) -> Faults:
        whole = len(self.wrong) == len(self.right) == len(self.counts)
        yield from require(whole, "each pair needs two shares and a count")


@dataclass(frozen=True)
class Evidence:
    """What a predictor did on ``n`` independent units, which are rows or groups.

    What was not measured is None. In a claim, the lists are tuples.

    Attributes
    ----------
    risk : the mean loss of a voter drawn by the weights
    errors : the sum of the predictor's own losses
    n_pairs, joint_error, disagreement : the units that judge each pair of voters, and the chances
        that both, or just one, of a drawn pair err
    voter_risks, voter_counts : each voter's mean loss, and the units that judge it
    values, counts : the distinct losses in increasing order, and how often each was seen
    rounded, least : whether losses were rounded up, to keep the values few, and the least loss that
        each value stands for
    in_order, out_of_order : for an AUC, how often many disjoint pairs of rows are all in the right
        order, and all in the wrong one. See ``bounds._auc.chances_in_order``
    all_pairs : only in an AUC claim that 0.3 stored, one minus the AUC of all pairs of rows
    pairs : for a ratio of two means over groups
    limits, parts : for a quantile with groups, a ladder of limits, and at each the evidence on the
        share of errors above it
    parts, gains, weight : with known class shares, the evidence from each class on its losses and
        on one minus them. Each of those has its class's share as its weight
    """

    n: int
    risk: Rate | None = None
    errors: Amount | None = None
    n_pairs: int | None = None
    joint_error: Rate | None = None
    disagreement: Rate | None = None
    voter_risks: Rates | None = None
    voter_counts: Annotated[Numbers, ListOf(Number(0, 2**63))] | None = None
    values: Losses | None = None
    counts: Counts | None = None
    rounded: bool | None = None
    least: Losses | None = None
    all_pairs: Rate | None = None
    pairs: Pairs | None = None
    limits: Losses | None = None
    parts: tuple["Evidence", ...] | None = None
    gains: tuple["Evidence", ...] | None = None
    weight: Rate | None = None
    in_order: Rates | None = None
    out_of_order: Rates | None = None

    @classmethod
    def of(cls, losses: NDArray[Any]) -> "Evidence":
        """From each unit's loss. Not even the last digit depends on their order."""
        if losses.dtype == bool:
            return cls(losses.size, errors=float(losses.sum()))
        values, counts = np.unique(losses.astype(float) + 0.0, return_counts=True)
        errors = float((values * counts).sum())
        return cls(losses.size, errors=errors, values=values, counts=counts)

    def measured(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def only(self, names: Collection[str]) -> "Evidence":
        """``n`` and the named fields, with tuples for arrays, as a claim keeps them."""
        kept = {name: value for name, value in self.measured().items() if name in {"n", *names}}
        kept |= {k: tuple(v.tolist()) for k, v in kept.items() if isinstance(v, np.ndarray)}
        return Evidence(**kept)

    # Keeping files small. Losses are only rounded up, which is safe for an upper bound. ``least``
    # and ``step`` record by how much, so that a lower bound can undo it.

    @property
    def size(self) -> int:
        """The number of distinct losses that it lists."""
        own = self.pairs.counts if self.pairs else self.values
        parts = (*(self.parts or ()), *(self.gains or ()))
        return (0 if own is None else len(own)) + sum(part.size for part in parts)

    def merged(self, ends: Ints) -> "Evidence":
        """With each loss rounded up to the next of the values at these positions."""
        values = np.asarray(self.values)
        starts = np.r_[0, ends + 1][:-1]
        least = values if self.least is None else np.asarray(self.least)
        return replace(
            self,
            values=tuple(values[ends].tolist()),
            counts=tuple(np.add.reduceat(np.asarray(self.counts), starts).tolist()),
            rounded=bool(self.rounded) or ends.size < values.size,
            least=tuple(least[starts].tolist()),
        )

    def with_few_values(self, most: int, *, weigh: bool = True) -> "Evidence":
        """The evidence with its losses rounded up to about ``most`` distinct values.

        With ``weigh``, the values are kept closer together where many units have them.
        """
        if self.pairs:
            return replace(self, pairs=self.pairs.at_most(most))
        if self.parts is not None:
            return self if self.size <= most else self._with_smaller_parts(self.parts, most)
        if self.values is None or self.counts is None:
            return self
        values = np.asarray(self.values)
        if values.size > most:
            kept = histogram(values, self.counts if weigh else None, most)[0]
            return self.merged(values.searchsorted(kept))
        counts = tuple(np.asarray(self.counts).tolist())
        rounded = bool(self.rounded)
        return replace(self, values=tuple(values.tolist()), counts=counts, rounded=rounded)

    def _with_smaller_parts(self, parts: tuple["Evidence", ...], most: int) -> "Evidence":
        def shrunk(listed: tuple[Evidence, ...], size: int) -> tuple[Evidence, ...]:
            return tuple(part.with_few_values(size) for part in listed)

        if self.limits is None:
            size = max(8, most // (len(parts) + len(self.gains or ())))
            gains = self.gains and shrunk(self.gains, size)
            return replace(self, parts=shrunk(parts, size), gains=gains)
        parts = shrunk(parts, max(_VALUES_PER_LIMIT, most // len(parts)))
        stride = math.ceil(sum(part.size for part in parts) / most)
        kept = slice((len(parts) - 1) % stride, None, stride)  # the highest limit stays
        return replace(self, limits=self.limits[kept], parts=parts[kept])

    # Lower bounds

    def rounded_down(self, *, quantile: bool = False) -> Floats:
        """For each of ``values``, a number that none of its losses is below."""
        values = np.asarray(self.values)
        if self.least is not None:
            return np.asarray(self.least)
        if self.rounded or quantile:  # a quantile's small errors are always merged
            return np.r_[0.0, values][:-1]
        return values

    def mirrored(self, *, quantile: bool = False, slack: float = 0.0) -> "Evidence":
        """The evidence on one minus each loss, or on minus each error of a quantile.

        An upper bound from it is a lower bound on the loss. ``slack`` is the most by which a mean
        loss may have been overstated when it was measured.
        """
        found: dict[str, Any] = {"n": self.n, "weight": self.weight, "in_order": self.out_of_order}
        if self.risk is not None:
            found["risk"] = min(1.0, 1 - self.risk + slack)
        if self.errors is not None:
            found["errors"] = min(self.n, self.n - self.errors + slack * self.n)
        if self.voter_risks is not None:
            found["voter_risks"] = np.minimum(1, 1 - np.asarray(self.voter_risks) + slack)
            found["voter_counts"] = self.voter_counts
        if self.values is not None and self.counts is not None:
            least = self.rounded_down(quantile=quantile)[::-1]
            found["values"] = -least if quantile else np.minimum(1, 1 - least + slack)
            found["counts"] = self.counts[::-1]
        if self.all_pairs is not None:
            found["all_pairs"] = 1 - self.all_pairs
        if self.pairs:
            found["pairs"] = self.pairs.mirrored()
        if self.gains is not None:
            found |= {"parts": self.gains, "gains": self.parts}
        elif self.parts is not None:
            found["parts"] = tuple(part.mirrored() for part in reversed(self.parts))
        if self.limits is not None:
            # An error that is above a limit is at least the next float.
            found["limits"] = [-math.nextafter(x, math.inf) if x else 0 for x in self.limits[::-1]]
        return Evidence(**found)

    def _format_errors(self) -> Faults:
        yield from require((self.errors or 0) <= self.n, "there are more errors than rows")
        if self.limits is not None:
            whole = len(self.limits) == len(self.parts or ())
            yield from require(whole, "each limit needs its evidence")
            yield from require(_increase(self.limits), "the limits must increase")
        if self.values is None or self.rounded is None or self.counts is None:
            has_none = {self.values, self.counts, self.rounded, self.least} == {None}
            yield from require(has_none, "a histogram needs values, counts and rounded")
            return
        yield from require(len(self.values) == len(self.counts), "each value needs a count")
        yield from require(_increase(self.values), "the values of a histogram must increase")
        if self.least is not None:
            fits = len(self.least) == len(self.values) and _increase(self.least)
            fits = fits and bool(np.less_equal(self.least, self.values).all())
            fits = fits and (self.rounded or self.least == self.values)
            yield from require(fits, "least does not fit the values")


def _increase(numbers: Numbers) -> bool:
    return all(a < b for a, b in pairwise(numbers))
