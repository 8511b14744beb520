"""Format 2: all of format 1, with histograms, any metric, a threshold and the user's own fields.

doc/certificate.schema.json describes it. An infinite figure is written as null.
"""

import math
import re
import reprlib
from dataclasses import replace
from itertools import pairwise
from typing import Any

from sk_pacbayes._certificate import format1
from sk_pacbayes._certificate.checking import (
    Plain,
    Test,
    check_keys,
    dict_of,
    is_a,
    is_chance,
    is_count,
    is_label,
    is_positive,
    is_price,
    is_rate,
    is_real,
    list_of,
    malformed,
    one_of,
    optional,
    row_of,
)
from sk_pacbayes._certificate.methods import CLAIM_METHODS
from sk_pacbayes._certificate.statement import CLASS_TABLES, Claim, Decision, MissedClass, Statement
from sk_pacbayes.metrics import Metric
from sk_pacbayes.metrics._base import as_plain, from_plain

FAMILIES = ("metrics", "coverage", "subgroups")


def _is_loss(value: Any) -> bool:
    return is_real(value) and value >= 0


def _is_digest(value: Any) -> bool:
    return isinstance(value, str) and bool(re.fullmatch("[0-9a-f]{64}", value))


FIELDS = format1.FIELDS | {
    "bound": optional(is_real),
    "method": one_of(*CLAIM_METHODS),
    "n_rows": is_count,
    "empirical_risk": optional(is_real),
    "baseline": optional(is_rate),
    "info": dict_of(is_a(str)),
    "files": dict_of(_is_digest),
}
_STATISTICS = format1.STATISTICS | {
    "overall": optional(is_a(dict)),
    "claims": list_of(is_a(dict)),
    "decision": is_a(dict),
    "missed": list_of(row_of(is_label, is_price, is_rate)),
}
_EVIDENCE = format1.EVIDENCE | {
    "values": list_of(_is_loss),
    "counts": list_of(is_price),
    "rounded": is_a(bool),
}
_CLAIM: dict[str, Test] = {
    "metric": is_a(dict),
    "subgroup": optional(is_label),
    "family": one_of(*FAMILIES),
    "method": one_of(*CLAIM_METHODS),
    "bound": optional(is_real),
    "observed": optional(is_real),
    "loss_bound": optional(_is_loss),
    "observed_loss": optional(_is_loss),
    "rows": is_count,
}
_DECISION: dict[str, Test] = {
    "metric": is_a(dict),
    "target": is_chance,
    "threshold": optional(is_real),
    "n_thresholds": is_price,
    "level": is_positive,
    "met": is_a(bool),
}


def is_needed(statistics: Plain, info: Any, files: Any) -> bool:
    """Whether a certificate with these fields holds more than format 1 can."""
    return bool(info or files or "claims" in statistics)


def _metric(plain: Plain) -> Metric:
    try:
        return from_plain(plain)
    except (ArithmeticError, KeyError, TypeError, ValueError, RecursionError):
        raise malformed(f"this release knows no metric {reprlib.repr(plain)}") from None


def _check_histogram(entry: Plain, most: float) -> None:
    keys = [key for key in ("values", "counts", "rounded") if key in entry]
    if not keys:
        return
    if len(keys) < 3 or len(entry["values"]) != len(entry["counts"]):
        raise malformed("a histogram needs values, a count for each, and rounded")
    if not all(a < b for a, b in pairwise([*entry["values"], math.nextafter(most, math.inf)])):
        raise malformed("the values of a histogram must increase, within the range of the loss")


def _check_claim(plain: Plain, entry: Plain) -> None:
    check_keys(entry, _CLAIM | _EVIDENCE, _CLAIM, "statistics.claims.", 2)
    method, metric = CLAIM_METHODS[entry["method"]], _metric(entry["metric"])
    format1.check_evidence(plain, entry, _CLAIM | _EVIDENCE, method.reads, "claims")
    if (entry["method"] == "quantile") != (metric.method == "quantile"):
        raise malformed(f"the method {entry['method']!r} does not bound {metric!r}")
    _check_histogram(entry, method.worst)
    if max(_unless_none(entry["loss_bound"]), entry["observed_loss"] or 0) > method.worst:
        raise malformed(f"a figure of {metric!r} is outside its range")
    if (entry["subgroup"] is None) == (entry["family"] == "subgroups"):
        raise malformed("a claim names a subgroup if, and only if, its family is 'subgroups'")


def check(plain: Plain) -> None:
    check_keys(plain, {"format": is_price, **FIELDS}, FIELDS, "", 2)
    statistics = plain["statistics"]
    if "claims" not in statistics:  # a certificate of format 1, annotated
        format1.check({key: plain[key] for key in ("format", *format1.FIELDS)})
        return
    check_keys(statistics, _STATISTICS, format1.STATISTICS, "statistics.", 2)
    format1.check_weights(plain)
    if statistics["overall"] is not None:
        shared = {key: plain[key] for key in format1.FIELDS}
        check_keys(shared, format1.FIELDS, (), "", 2)
        format1.check_error_rates(plain, _EVIDENCE)
        for entry in (statistics["overall"], *(e for t in CLASS_TABLES for e in statistics[t])):
            _check_histogram(entry, 1)
    elif not statistics["claims"] or statistics["claims"][0].get("family") != "metrics":
        raise malformed("it bounds neither an error rate nor a metric")
    for entry in statistics["claims"]:
        _check_claim(plain, entry)
    if "decision" in statistics:
        check_keys(statistics["decision"], _DECISION, _DECISION, "statistics.decision.", 2)
        _metric(statistics["decision"]["metric"])


def _unless_none(figure: float | None) -> float:
    return math.inf if figure is None else figure


def _unless_infinite(figure: float) -> float | None:
    return None if math.isinf(figure) else figure


def _read_claim(entry: Plain) -> Claim:
    return Claim(
        metric=_metric(entry["metric"]),
        evidence=format1.read_evidence(entry),
        n_rows=entry["rows"],
        loss_bound=_unless_none(entry["loss_bound"]),
        **{key: entry[key] for key in ("subgroup", "family", "method", "observed_loss")},
    )


def _read_decision(entry: Plain) -> Decision:
    metric, threshold = _metric(entry["metric"]), _unless_none(entry["threshold"])
    return replace(Decision(**entry), metric=metric, threshold=threshold)


def read(plain: Plain) -> Statement:
    statement, statistics = format1.read(plain), plain["statistics"]
    # With groups, "binomial" stands for the mean bound, which is that bound on losses of 0 and 1.
    error_rates = (
        replace(claim, method="mean")
        if claim.method == "binomial" and claim.evidence.values is not None
        else claim
        for claim in statement.claims
    )
    return replace(
        statement,
        claims=(*error_rates, *map(_read_claim, statistics.get("claims", ()))),
        decision=_read_decision(statistics["decision"]) if "decision" in statistics else None,
        missed=tuple(MissedClass(*each) for each in statistics.get("missed", ())),
        info=plain["info"],
        files=plain["files"],
    )


def _write_claim(claim: Claim) -> Plain:
    return {
        "metric": as_plain(claim.metric),
        "subgroup": claim.subgroup,
        "family": claim.family,
        "method": claim.method,
        "bound": _unless_infinite(claim.bound),
        "observed": claim.observed,
        "loss_bound": _unless_infinite(claim.loss_bound),
        "observed_loss": claim.observed_loss,
        "rows": claim.n_rows,
        **format1.write_evidence(claim.evidence),
    }


def write(statement: Statement) -> Plain:
    """The statement in format 1 if that can hold it, and else in format 2."""
    plain, headline = format1.write(statement), statement.headline
    statistics, claims = plain["statistics"], statement.family(*FAMILIES)
    grouped_tables = statement.unit == "groups" and statement.family(*CLASS_TABLES)
    if claims or grouped_tables or statement.missed or headline.evidence.values is not None:
        statistics["claims"] = list(map(_write_claim, claims))
    if statement.missed:
        statistics["missed"] = list(map(list, statement.missed))
    if decision := statement.decision:
        changed = {"metric": as_plain(decision.metric)}
        statistics["decision"] = (
            vars(decision) | changed | {"threshold": _unless_infinite(decision.threshold)}
        )
    if not is_needed(statistics, statement.info, statement.files):
        return plain
    if (headline.family, headline.method) == ("overall", "mean"):
        plain["method"] = "binomial"
    return plain | {
        "format": 2,
        "bound": _unless_infinite(headline.bound),
        "info": dict(statement.info),
        "files": dict(statement.files),
    }
