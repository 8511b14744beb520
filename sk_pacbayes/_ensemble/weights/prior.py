"""From the ``prior`` parameter to weights on the voters."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from sk_pacbayes._ensemble.weights.from_training import TrainingVotes, prior_lam
from sk_pacbayes._ensemble.weights.losses import Losses
from sk_pacbayes._utils.checks import (
    Floats,
    check_auto_or_number,
    check_positive,
    check_weights,
    first_few,
    refusal,
)
from sk_pacbayes.posteriors import tempered_posterior
from sk_pacbayes.priors import HierarchicalPrior, LearnedPrior, PrivatePrior


def _fixed_weights(prior: Any, names: Sequence[str] | None) -> Floats:
    """An array, a dict or "uniform" as weights. Without names, only the values can be checked."""
    if isinstance(prior, str):
        if prior != "uniform":
            raise refusal("prior", prior, "weights, a prior object, 'uniform' or None")
        return check_weights("prior", None, len(names) if names else 1)
    if hasattr(prior, "to_dict") and all(isinstance(key, str) for key in prior.to_dict()):
        prior = prior.to_dict()  # a pandas Series by name, which must not be read by position
    if not isinstance(prior, Mapping):
        return check_weights("prior", prior, None if names is None else len(names))
    if names is None:
        return check_weights("prior", list(prior.values()))
    if set(prior) != set(names):
        unknown = [key for key in prior if key not in set(names)]
        missing = [name for name in names if name not in prior]
        fault = f"has no voter {unknown[0]!r}" if unknown else f"leaves out {missing[0]!r}"
        raise ValueError(
            f"prior must give a weight (0 is allowed) to each voter by name, but it {fault}. "
            f"The voters are {first_few(map(repr, names))}."
        )
    return check_weights("prior", [prior[name] for name in names])


def prior_kind(prior: Any, names: Sequence[str] | None) -> str:
    """Check a prior as far as can be done before fitting: "fixed", "learned" or "private"."""
    if isinstance(prior, LearnedPrior):
        check_auto_or_number("prior__lam", prior.lam)
        return "learned"
    if isinstance(prior, PrivatePrior):
        check_positive("prior__epsilon", prior.epsilon)
        return "private"
    if isinstance(prior, HierarchicalPrior):
        if not isinstance(prior.priors, list | tuple | np.ndarray) or not len(prior.priors):
            raise refusal("prior__priors", prior.priors, "a list of one prior or more")
        check_weights("prior__weights", prior.weights, len(prior.priors), each="prior")
        kinds = {prior_kind(each, names) for each in prior.priors}
        if "private" in kinds:
            raise ValueError(
                "A PrivatePrior may not stand inside a HierarchicalPrior, where the bound could "
                "not allow for it. Pass it as prior itself, or use a LearnedPrior in the mixture."
            )
        return "learned" if "learned" in kinds else "fixed"
    if prior is not None:
        _fixed_weights(prior, names)
    return "fixed"


def prior_weights(
    prior: Any,
    names: Sequence[str],
    default: Floats,
    get_votes: Callable[[], TrainingVotes] | None = None,
    needs_variety: bool = False,
) -> Floats:
    """The weights that ``prior`` gives to the voters, before the certifying rows are read.

    ``names`` are those of the voters that were asked for. Boosting may stop early and give fewer,
    so ``default`` has a weight for each voter that there is. ``get_votes`` computes the training
    votes for a learned prior. ``needs_variety`` says that the prior is for a majority vote.
    """
    if prior is None or isinstance(prior, PrivatePrior):
        return default
    if isinstance(prior, HierarchicalPrior):
        parts = [
            prior_weights(each, names, default, get_votes, needs_variety) for each in prior.priors
        ]
        return check_weights("prior__weights", prior.weights, len(parts)) @ np.array(parts)
    if not isinstance(prior, LearnedPrior):
        return check_weights("prior", _fixed_weights(prior, names)[: default.size])
    if get_votes is None:  # a lone voter, which has all the weight anyway
        return default
    votes = get_votes()
    lam = check_auto_or_number("prior__lam", prior.lam)
    if lam is None:
        lam = prior_lam(votes, default, needs_variety)
    return tempered_posterior(votes.risks(), votes.m, lam=lam, prior=default)


def draw_private(base: Floats, losses: Losses, epsilon: float, seed: int) -> Floats:
    """Half the base prior, and half one voter that the exponential mechanism draws.

    One row or group moves each risk by at most 1/n, so the draw is ε-differentially private.
    """
    chances = tempered_posterior(losses.risks, losses.n, lam=epsilon / 2, prior=base)
    prior = base / 2
    prior[np.random.default_rng(seed).choice(base.size, p=chances)] += 0.5
    return prior
