"""Every bound on a certificate, from its stored statistics alone.

A new certificate gets its bounds here too, so what is stored is always enough to recheck them.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from sk_pacbayes._theory.methods import METHODS, Evidence, Terms, class_method, methods_for
from sk_pacbayes._theory.validity import Combination, objection
from sk_pacbayes.bounds._kl import divergence
from sk_pacbayes.posteriors import tempered_posterior

if TYPE_CHECKING:
    from sk_pacbayes._certificate.certificate import Certificate

# Wide enough for another platform's rounding, and no wider than a bound's own allowance.
_TOLERANCE = 1e-9


def record(evidence: Evidence, names: tuple[str, ...]) -> dict[str, Any]:
    """The named fields of the evidence, and ``n``, as plain numbers and lists."""
    return {name: np.asarray(getattr(evidence, name)).tolist() for name in ("n", *names)}


def _evidence(entry: dict[str, Any]) -> Evidence:
    known = {field.name: entry[field.name] for field in fields(Evidence) if field.name in entry}
    for name in ("voter_risks", "voter_counts"):
        if name in known:
            known[name] = np.array(known[name], dtype=float)
    return Evidence(**known)


def price(certificate: Certificate, method: str) -> int:
    """What δ is divided by: the candidates of a search, times the values that λ was picked from."""
    statistics = certificate.statistics
    return int(statistics["search"] * (statistics["lam_grid"] if METHODS[method].grid else 1))


def _bound(certificate: Certificate, method: str, entry: dict[str, Any], share: int) -> float:
    statistics = certificate.statistics
    terms = Terms(
        delta=certificate.delta / (share * price(certificate, method)),
        kl=certificate.kl or 0.0,  # weights that saw no certifying row are their own prior
        weights=np.array(certificate.weights or ()),
        prior=np.array(certificate.prior or ()),
        whole_losses=_whole_losses(certificate, method),
        lam=statistics["lam"] or math.nan,
        epsilon=statistics["epsilon"],
    )
    return METHODS[method].bound(_evidence(entry), terms)


def _whole_losses(certificate: Certificate, method: str) -> bool:
    counts_errors = "errors" in METHODS[method].reads
    return certificate.unit == "rows" and (
        counts_errors or certificate.statistics["voting"] == "hard"
    )


def with_bounds(certificate: Certificate) -> Certificate:
    """The certificate with each bound computed afresh."""
    method, statistics = certificate.method, certificate.statistics

    def by_label(entries: list[dict[str, Any]]) -> dict[Any, float]:
        return {
            entry["label"]: _bound(certificate, class_method(method), entry, len(entries))
            for entry in entries
        }

    return replace(
        certificate,
        bound=_bound(certificate, method, statistics["overall"], 1),
        class_bounds=by_label(statistics["classes"]),
        predicted_class_bounds=by_label(statistics["predicted_classes"]),
    )


def _objection(certificate: Certificate, method: str) -> str | None:
    """Why the method does not hold for the certificate's weights, or None if it does."""
    statistics, row = certificate.statistics, METHODS[method]
    predictor = "vote" if certificate.predictor == "model" else certificate.predictor
    if row.predictor != predictor:
        return f"method={method!r} does not bound this kind of predictor."
    left_at_prior = statistics["posterior"] == "prior"  # a private one is refused below
    if row.weights_apart and not (certificate.kl is None or left_at_prior):
        return f"method={method!r} needs weights that saw no certifying row."
    if row.grid and not (statistics["lam_grid"] and statistics["lam"]):
        return f"method={method!r} needs a λ that was fixed beforehand."
    if not all(name in statistics["overall"] for name in row.reads):
        return f"method={method!r} needs statistics that are not there."
    prior = "fixed" if statistics["epsilon"] is None else "private"
    settings = (statistics["posterior"], prior, statistics["voting"], statistics["holdout"])
    return objection(Combination(predictor, method, *settings))


def compare(certificate: Certificate) -> dict[str, float]:
    """Each method that holds for the certificate's weights, at an equal share of δ."""
    names = [
        name for name in methods_for(certificate.predictor) if not _objection(certificate, name)
    ]
    overall = certificate.statistics["overall"]
    return {name: _bound(certificate, name, overall, len(names)) for name in names}


def counted(method: str, entry: dict[str, Any]) -> int:
    """The number of units that the method's bound rests on."""
    return int(entry["n_pairs" if METHODS[method].pairwise else "n"])


def _claims(certificate: Certificate) -> Iterator[tuple[str, Any, Any]]:
    """Each figure that follows from the others: its name, as stated, and as recomputed."""
    statistics, method = certificate.statistics, certificate.method
    overall = statistics["overall"]
    yield "n", certificate.n, counted(method, overall)
    if statistics["holdout"] == "split":
        yield "n_pairs", overall.get("n_pairs", overall["n"]), overall["n"]
        if certificate.unit == "rows":
            yield "n_rows", certificate.n_rows, overall["n"]
        if "errors" in overall:
            yield "empirical_risk", certificate.empirical_risk, overall["errors"] / overall["n"]
    if not METHODS[method].weights_apart:
        weights, prior = np.array(certificate.weights), np.array(certificate.prior)
        yield "the sum of weights", weights.sum(), 1.0
        yield "the sum of prior", prior.sum(), 1.0
        yield "kl", certificate.kl, divergence(weights, prior)
        if certificate.predictor == "gibbs":
            yield "risk", overall["risk"], weights @ overall["voter_risks"]
            yield "empirical_risk", certificate.empirical_risk, overall["risk"]
        if METHODS[method].tempered_only:
            risks, lam = overall["voter_risks"], statistics["lam"]
            tempered = tempered_posterior(risks, overall["n"], lam=lam, prior=prior)
            yield "the weights' distance from tempered ones", np.abs(weights - tempered).max(), 0.0
    fresh = with_bounds(certificate)
    yield "bound", certificate.bound, fresh.bound
    for name in ("class_bounds", "predicted_class_bounds"):
        stated, recomputed = getattr(certificate, name), getattr(fresh, name)
        for label in {**stated, **recomputed}:
            yield f"{name}[{label!r}]", stated.get(label), recomputed.get(label)


def verify(certificate: Certificate) -> None:
    if reason := _objection(certificate, certificate.method):
        raise ValueError(f"The certificate does not verify: {reason}")
    for name, stated, recomputed in _claims(certificate):
        if stated is None or recomputed is None or not abs(stated - recomputed) <= _TOLERANCE:
            raise ValueError(
                f"The certificate does not verify: it gives {name} as {stated}, "
                f"but its statistics give {recomputed}."
            )
