"""The random numbers of a classifier that draws anew for each prediction."""

import hashlib
from typing import Any

import numpy as np

from sk_pacbayes._base.estimator import CertifiedEstimator
from sk_pacbayes._base.fitting import SEED_LIMIT
from sk_pacbayes._base.plan import Plan
from sk_pacbayes._utils.fingerprints import fingerprints


class DrawingEstimator(CertifiedEstimator):
    """The base of the Gibbs classifiers, which draw a model at random for each row.

    Their bound is on the average over the draws, so no two calls of ``predict`` may share theirs.
    """

    def _start_drawing(self, plan: Plan) -> None:
        self._draws = np.random.RandomState(plan.seeds.draws)

    def _generator_for(self, X: Any) -> np.random.Generator:
        """The source of the draws for one call of ``predict``."""
        # Copies of a saved model share their state. Without the digest, a server that loads one
        # for each request would make the same draw every time.
        digest = int.from_bytes(hashlib.sha256(fingerprints(X).tobytes()).digest())
        return np.random.default_rng([*self._draws.randint(SEED_LIMIT, size=2), digest])

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self.random_state is None and hasattr(self, "_draws"):
            # A model that is loaded for each request would else give a row the same draw each time.
            self._draws = np.random.RandomState()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = True
        return tags
