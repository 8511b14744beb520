"""Taking voters with next to no weight out of a vote, so that ``predict`` need not run them."""

from dataclasses import replace

import numpy as np

from sk_pacbayes._ensemble.weights.self_bounding import Choice
from sk_pacbayes._ensemble.weights.settings import Settings

# A voter below this can only change a vote that is within this of a tie.
LEAST_WEIGHT = 0.02


def pruned(choice: Choice, settings: Settings) -> Choice:
    """The weights without the negligible ones. The bound must be computed afterwards.

    A vote's bounds hold for any weights. A Gibbs classifier runs only the voter that it draws, and
    its oracle bound needs the tempered weights as they are. A prior is the user's own choice.
    """
    if not settings.prunes or settings.predictor != "vote" or settings.posterior == "prior":
        return choice
    weights = np.where(choice.weights < LEAST_WEIGHT, 0, choice.weights)
    return replace(choice, weights=weights / weights.sum())
