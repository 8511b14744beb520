"""A Gaussian posterior, as a certificate holds it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sk_pacbayes._certificate.claims import Claim
from sk_pacbayes._certificate.consistency import name_of_claim
from sk_pacbayes._certificate.designs import Design
from sk_pacbayes._certificate.faults import Faults, equal, require
from sk_pacbayes._certificate.json_forms import Amount, Factor, Positive
from sk_pacbayes._certificate.methods import METHODS, BoundTerms
from sk_pacbayes._certificate.posterior import Posterior

# The Gibbs bounds that read only the mean loss and the divergence hold for any set of hypotheses.
METHODS["gaussian"] = {
    name: METHODS["gibbs"][name] for name in ("kl", "mcallester", "catoni", "hoeffding")
}


def gaussian_divergence(distances: Sequence[float], sigma: float) -> float:
    """``‖w − w₀‖²/(2σ²)``."""
    steps = math.hypot(*distances) / sigma
    return steps * steps / 2


@dataclass(frozen=True, kw_only=True)
class Gaussian(Posterior):
    """The Gaussian N(w, σ²I) over linear models, whose prior is N(w₀, σ²I).

    The weights themselves are not held, so the size does not grow with the columns.

    Attributes
    ----------
    distances : ``‖w − w₀‖`` for each vector of weights
    sigma, n_sigmas : σ, and the number of values, fixed beforehand, that it was picked from
    kl : the divergence of the posterior from the prior
    lam, n_lams : the same as ``sigma`` and ``n_sigmas`` for λ, under a bound that has one
    """

    distances: tuple[Amount, ...]
    sigma: Positive
    n_sigmas: Factor
    kl: Amount
    lam: Positive | None = None
    n_lams: Factor | None = None

    kind = "gaussian"
    predictor = "gibbs"

    @property
    def slack(self) -> float:
        return 1e-9 * (2 + len(self.distances))  # well above the allowance for the quadrature

    def terms(self, delta: float, design: Design) -> BoundTerms:
        return replace(super().terms(delta, design), binary_losses=False)

    def delta_divisors(self, claim: Claim) -> dict[str, int]:
        return {"sigma": self.n_sigmas} | super().delta_divisors(claim)

    def format_errors_in(self, claims: Sequence[Claim]) -> Faults:
        yield from super().format_errors_in(claims)
        yield from require(self.distances, "a Gaussian needs its distances from the prior")
        on_errors = all(claim.family in ("overall", "classes") for claim in claims)
        yield from require(on_errors, "a Gaussian has claims on its error rates alone")

    def contradictions(self, claims: Sequence[Claim], design: Design) -> Faults:
        yield from equal("kl", self.kl, gaussian_divergence(self.distances, self.sigma))
        has_lam = self.method(claims[0].method).grid
        yield from require(has_lam or not (self.lam or self.n_lams), "nothing uses its lam")
        for claim in claims:
            if claim.n:
                name = f"the observed error of {name_of_claim(claim)}"
                yield from equal(name, claim.observed_loss, claim.evidence.risk)

    def describe(self, model: str, headline: Claim) -> str:
        return f"a Gibbs classifier, which draws for each row {model} from a Gaussian"

    def allowances(self, headline: Claim) -> list[str]:
        return [f"a mean fitted on the evidence (KL {self.kl:.3g})", *super().allowances(headline)]
