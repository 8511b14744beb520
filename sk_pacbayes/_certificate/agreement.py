"""Figures that a reader is shown but no bound rests on. They must agree with the statistics."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sk_pacbayes._certificate.certificate import Certificate

_TOLERANCE = 1e-9

Claims = Iterator[tuple[str, Any, Any]]


def _table_claims(certificate: Certificate, table: str) -> Claims:
    statistics = certificate.statistics
    entries, overall = statistics[table], statistics["overall"]
    yield "n_rows", certificate.n_rows, sum(entry["rows"] for entry in entries)
    for entry in entries:
        where = f"{table}[{entry['label']!r}]"
        if statistics["holdout"] == "split":
            yield f"the rows of {where}", entry["rows"], entry["n"]
        if not entry["n"]:
            continue
        if "errors" in entry:
            yield f"the observed error of {where}", entry["observed"], entry["errors"] / entry["n"]
        elif certificate.predictor == "gibbs" and "risk" in entry:
            yield f"the observed error of {where}", entry["observed"], entry["risk"]
    if statistics["holdout"] == "split":
        wrong = sum(entry["rows"] * (entry["observed"] or 0) for entry in entries)
        yield "empirical_risk", certificate.empirical_risk, wrong / overall["n"]


def _claims(certificate: Certificate) -> Claims:
    """Each figure's name, as it is stated, and as the others give it."""
    statistics = certificate.statistics
    for name in ("weights", "prior"):
        if shares := getattr(certificate, name):
            yield f"the sum of {name}", sum(shares), 1.0
    if counts := statistics["overall"].get("voter_counts"):
        yield "the smallest of voter_counts", min(counts), statistics["overall"]["n"]
    for table in ("classes", "predicted_classes"):
        if statistics[table]:
            yield from _table_claims(certificate, table)
    if statistics["classes"]:
        commonest = max(entry["rows"] for entry in statistics["classes"])
        yield "baseline", certificate.baseline, 1 - commonest / certificate.n_rows


def verify(certificate: Certificate) -> None:
    for name, stated, implied in _claims(certificate):
        if stated is None or not abs(stated - implied) <= _TOLERANCE:
            raise ValueError(f"it gives {name} as {stated}, but its other figures give {implied}.")
