"""The counts and sums that a bound is computed from."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Numbers = Sequence[float] | NDArray[Any]


@dataclass(frozen=True)
class Evidence:
    """What a predictor did on ``n`` independent units. What was not measured is None.

    The field names are keys of the certificate's JSON format.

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
    risk: float | None = None
    errors: float | None = None
    n_pairs: int | None = None
    joint_error: float | None = None
    disagreement: float | None = None
    voter_risks: Numbers | None = None
    voter_counts: Numbers | None = None
    values: Numbers | None = None
    counts: Numbers | None = None
    rounded: bool | None = None

    def measured(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def only(self, names: Collection[str]) -> "Evidence":
        """``n`` and the named fields, with tuples for arrays, as a claim keeps them."""
        kept = {name: value for name, value in self.measured().items() if name in {"n", *names}}
        kept |= {k: tuple(v.tolist()) for k, v in kept.items() if isinstance(v, np.ndarray)}
        return Evidence(**kept)
