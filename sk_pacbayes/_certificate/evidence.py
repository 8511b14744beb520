"""The counts and sums that a bound is computed from."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Annotated, Any

import numpy as np

from sk_pacbayes._certificate.checking import Faults, require
from sk_pacbayes._certificate.forms import Amount, ListOf, Number, Numbers, Rate
from sk_pacbayes.bounds._mean import histogram


@dataclass(frozen=True)
class Evidence:
    """What a predictor did on ``n`` independent units.

    What was not measured is None. In a claim, the lists are tuples.

    Attributes
    ----------
    risk : the mean loss of a voter drawn by the weights
    errors : the sum of the predictor's own losses
    n_pairs, joint_error, disagreement : the units that judge each pair of voters, and the chances
        that both, or just one, of a drawn pair err
    voter_risks, voter_counts : each voter's mean loss, and the units that judge it
    values, counts : the distinct losses in increasing order, and how often each was seen
    rounded : whether losses were rounded up, to keep the values few
    """

    n: int
    risk: Rate | None = None
    errors: Amount | None = None
    n_pairs: int | None = None
    joint_error: Rate | None = None
    disagreement: Rate | None = None
    voter_risks: Annotated[Numbers, ListOf(Number(0, 1))] | None = None
    voter_counts: Annotated[Numbers, ListOf(Number(0, 2**63))] | None = None
    values: Annotated[Numbers, ListOf(Number(0))] | None = None
    counts: Annotated[Numbers, ListOf(Number(1, 2**63, whole=True))] | None = None
    rounded: bool | None = None

    def measured(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def only(self, names: Collection[str]) -> "Evidence":
        """``n`` and the named fields, with tuples for arrays, as a claim keeps them."""
        kept = {name: value for name, value in self.measured().items() if name in {"n", *names}}
        kept |= {k: tuple(v.tolist()) for k, v in kept.items() if isinstance(v, np.ndarray)}
        return Evidence(**kept)

    def with_few_values(self, most: int, method: str) -> "Evidence":
        """With at most so many distinct losses. They are rounded up, which is safe."""
        if self.values is None or self.counts is None:
            return self
        values = np.asarray(self.values)
        counts = np.asarray(self.counts)
        too_many = values.size > most
        if too_many:
            # Most rows of a quantile share its first value, and its bound lands among the others.
            kept = histogram(values, None if method == "quantile" else counts, most)[0]
            counts = np.diff(np.cumsum(counts)[values.searchsorted(kept)], prepend=0)
            values = kept
        return replace(
            self,
            values=tuple(values.tolist()),
            counts=tuple(counts.tolist()),
            rounded=too_many or bool(self.rounded),
        )

    def _flaws(self) -> Faults:
        yield from require((self.errors or 0) <= self.n, "there are more errors than rows")
        if self.values is None and self.counts is None and self.rounded is None:
            return
        if self.values is None or self.rounded is None or self.counts is None:
            yield "a histogram needs values, counts and rounded"
            return
        yield from require(len(self.values) == len(self.counts), "each value needs a count")
        increase = all(a < b for a, b in pairwise(self.values))
        yield from require(increase, "the values of a histogram must increase")
