"""Which combinations of settings have a proof. ``fit`` and ``verify`` refuse the others."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from sk_pacbayes._certificate.methods import METHODS, choices_for

POSTERIORS = {
    "vote": ("auto", "c-bound", "tempered", "prior"),
    "gibbs": ("tempered", "bayes", "conditioned", "prior"),
}
# A hierarchical prior counts as learned if it holds a learned one, and as fixed otherwise.
PRIORS = ("fixed", "learned", "private")
VOTINGS = ("hard", "soft")
HOLDOUTS = ("split", "oob")


class Combination(NamedTuple):
    predictor: str
    method: str
    posterior: str
    prior: str
    voting: str
    holdout: str


def why_invalid(combination: Combination) -> str | None:
    """Why the combination has no proof, or None if it has one."""
    methods = METHODS[combination.predictor] | choices_for(combination.predictor)
    method = methods[combination.method]
    name = f"method={combination.method!r}"
    if combination.holdout == "oob" and combination.prior != "fixed":
        return (
            f"A {combination.prior} prior has no proof with holdout='oob', where every row "
            "certifies and the prior must depend on none."
        )
    if combination.holdout == "oob" and not method.out_of_bag:
        return f"{name} has no proof with holdout='oob': it needs rows that no voter has seen."
    if combination.prior == "private" and not method.private:
        return (
            f"{name} has no proof with prior=PrivatePrior(...), which looks at the certifying rows."
        )
    if method.tempered_only and combination.posterior != "tempered":
        return f"{name} holds only for posterior='tempered', not {combination.posterior!r}."
    counts_ballots = (combination.predictor, combination.method) == ("vote", "occam")
    if counts_ballots and combination.posterior not in ("auto", "prior"):
        return (
            f"{name} holds for whole numbers of ballots and for the prior's weights, not for "
            f"those of posterior={combination.posterior!r}."
        )
    return None


def combinations() -> Iterator[Combination]:
    """Every combination of known values, with a proof or without."""
    for predictor, posteriors in POSTERIORS.items():
        for rest in product(choices_for(predictor), posteriors, PRIORS, VOTINGS, HOLDOUTS):
            yield Combination(predictor, *rest)


def valid_combinations() -> list[Combination]:
    return [each for each in combinations() if why_invalid(each) is None]


def _changes(given: Combination, other: Combination) -> list[str]:
    """The parameters, as code, that turn one combination into the other."""
    spelt = {("prior", "fixed"): "prior=None", ("holdout", "split"): "holdout='auto'"}
    return [
        spelt.get((field, new), f"{field}={new!r}")
        for field, old, new in zip(Combination._fields, given, other, strict=True)
        if old != new
    ]


def require_proof(combination: Combination) -> None:
    """Refuse a combination without a proof, and name the nearest that has one."""
    reason = why_invalid(combination)
    if reason is not None:
        others = (each for each in valid_combinations() if each.predictor == combination.predictor)
        nearest = min((_changes(combination, each) for each in others), key=len)
        raise ValueError(f"{reason} The nearest valid choice is {' with '.join(nearest)}.")
