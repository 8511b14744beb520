"""The parameters that all certified estimators share, checked before any row is read."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

from sklearn.utils import check_random_state

from sk_pacbayes._base.fitting import SEED_LIMIT
from sk_pacbayes._base.split import check_holdout
from sk_pacbayes._utils.checks import check_chance, refusal
from sk_pacbayes._utils.parallel import Workers

SHARE = 0.3
"""The share of rows that certify by default."""
SHARE_IF_FROZEN = 0.7
"""The same for models that are fitted already: the other rows only set weights or a threshold."""


class Seeds(NamedTuple):
    """One seed for each use, so that changing a method moves neither the split nor the models."""

    split: int
    models: int
    folds: int
    prior: int
    draws: int


def seeds_from(random_state: Any) -> Seeds:
    try:
        source = check_random_state(random_state)
    except ValueError:
        allowed = "None, a whole number from 0 to 2**32 - 1, or a numpy.random.RandomState"
        raise refusal("random_state", random_state, allowed) from None
    return Seeds(*source.randint(SEED_LIMIT, size=len(Seeds._fields)).tolist())


def workers_for(n_jobs: Any, verbose: Any = 0) -> Workers:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or not n_jobs):
        raise refusal("n_jobs", n_jobs, "None or a whole number other than 0")
    if not isinstance(verbose, Integral) or int(verbose) < 0:
        raise refusal("verbose", verbose, "a whole number of 0 or more")
    return Workers(n_jobs and int(n_jobs), int(verbose))


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The checked parameters. Each kind of estimator adds its own.

    Attributes
    ----------
    share : what ``holdout="auto"`` stands for
    share_if_frozen : what takes its place if the models are fitted already
    trains : whether the estimator cannot do without training rows
    """

    delta: float
    holdout: Any
    seeds: Seeds
    workers: Workers
    share: float = SHARE
    share_if_frozen: float | None = None
    trains: bool = True

    def __post_init__(self) -> None:
        check_holdout(self.holdout)
        check_chance("delta", self.delta)

    @property
    def out_of_bag(self) -> bool:
        return isinstance(self.holdout, str) and self.holdout == "oob"

    def check_rows_are_set_aside(self) -> None:
        if self.out_of_bag:
            raise refusal("holdout", "oob", "rows that are set aside: one model has no bags")
