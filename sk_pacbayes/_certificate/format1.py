"""Format 1: the error rate of weighted voters or of one model, overall and by class.

It is frozen. Its names are spelt out here, so that no later method or setting can change it.
"""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from sk_pacbayes._certificate.checking import (
    Plain,
    Test,
    check_keys,
    dict_of,
    is_a,
    is_chance,
    is_count,
    is_label,
    is_number,
    is_positive,
    is_price,
    is_rate,
    list_of,
    malformed,
    one_of,
    optional,
    row_of,
)
from sk_pacbayes._certificate.evidence import Evidence
from sk_pacbayes._certificate.methods import CLAIM_METHODS, class_method
from sk_pacbayes._certificate.statement import CLASS_TABLES, Claim, Procedure, Statement
from sk_pacbayes.metrics import ErrorRate, Precision, Recall

COMPARED = {
    "vote": ("binomial", "c-bound", "chebyshev", "tandem", "first-order"),
    "gibbs": ("kl", "mcallester", "catoni", "hoeffding", "occam", "localized"),
}
"""The methods among which ``compare_bounds`` shares δ. One more would change stored results."""


def _are_labelled_bounds(pairs: Any) -> bool:
    return list_of(row_of(is_label, is_rate))(pairs) and len(dict(pairs)) == len(pairs)


FIELDS: dict[str, Test] = {
    "bound": is_rate,
    "delta": is_chance,
    "method": one_of(*COMPARED["vote"], *COMPARED["gibbs"]),
    "predictor": one_of("vote", "gibbs", "model"),
    "model": is_a(str),
    "weights": optional(list_of(is_rate)),
    "prior": optional(list_of(is_rate)),
    "n": is_count,
    "unit": one_of("rows", "groups"),
    "n_rows": is_price,
    "empirical_risk": is_rate,
    "baseline": is_rate,
    "kl": optional(is_number),
    "statistics": is_a(dict),
    "class_bounds": _are_labelled_bounds,
    "predicted_class_bounds": _are_labelled_bounds,
    "caveats": list_of(is_a(str)),
    "versions": dict_of(is_a(str)),
}
# In the order of the fields of Procedure.
_PROCEDURE: dict[str, Test] = {
    "posterior": one_of("auto", "c-bound", "tempered", "bayes", "conditioned", "prior"),
    "voting": one_of("hard", "soft"),
    "holdout": one_of("split", "oob"),
    "sample_weight": is_a(bool),
    "lam": optional(is_positive),
    "lam_grid": optional(is_price),
    "epsilon": optional(is_positive),
    "search": is_price,
}
STATISTICS = _PROCEDURE | {"overall": is_a(dict)} | dict.fromkeys(CLASS_TABLES, list_of(is_a(dict)))
EVIDENCE: dict[str, Test] = {
    "n": is_count,
    "risk": is_rate,
    "errors": is_number,
    "n_pairs": is_count,
    "joint_error": is_rate,
    "disagreement": is_rate,
    "voter_risks": list_of(is_rate),
    "voter_counts": list_of(is_number),
}
_CLASS: dict[str, Test] = {"label": is_label, "rows": is_count, "observed": optional(is_rate)}
_OWN_LAM: dict[str, Test] = {"lam": is_positive, "lam_grid": is_price}
_TABLES = {
    "classes": (Recall, "class_bounds"),
    "predicted_classes": (Precision, "predicted_class_bounds"),
}


def check_evidence(
    plain: Plain, entry: Plain, tests: Mapping[str, Test], required: tuple[str, ...], where: str
) -> None:
    if plain["predictor"] == "gibbs" and where in ("overall", "claims"):
        required += ("risk", "voter_risks")
    check_keys(entry, tests, ("n", *required), f"statistics.{where}.", plain["format"])
    size = len(plain["weights"] or ())
    if any(len(entry[key]) != size for key in ("voter_risks", "voter_counts") if key in entry):
        raise malformed(f"statistics.{where} does not have one figure for each voter")
    if entry.get("errors", 0) > entry["n"]:
        raise malformed(f"statistics.{where} has more errors than rows")


def check_weights(plain: Plain) -> None:
    size, method = len(plain["weights"] or ()), plain["method"]
    if size != len(plain["prior"] or ()) or (size == 0) != (plain["predictor"] == "model"):
        raise malformed("weights and prior must have one figure for each voter")
    if (plain["kl"] is None) != CLAIM_METHODS[method].needs_fixed_predictor:
        raise malformed(f"kl cannot be {plain['kl']} under the method {method!r}")


def check_error_rates(plain: Plain, evidence: Mapping[str, Test]) -> None:
    """Check the overall entry and the class tables, whose evidence may have these keys."""
    statistics, method = plain["statistics"], plain["method"]
    if statistics["holdout"] == "split" and not statistics["overall"].get("n"):
        raise malformed("statistics.overall.n must be 1 or more")
    check_evidence(plain, statistics["overall"], evidence, CLAIM_METHODS[method].reads, "overall")
    required = (*_CLASS, *CLAIM_METHODS[class_method(method)].reads)
    for where in CLASS_TABLES:
        for entry in statistics[where]:
            check_evidence(plain, entry, _CLASS | _OWN_LAM | dict(evidence), required, where)
            if ("lam" in entry) != ("lam_grid" in entry):
                raise malformed(f"statistics.{where} has only one of lam and lam_grid")
        if len({entry["label"] for entry in statistics[where]}) < len(statistics[where]):
            raise malformed(f"statistics.{where} has a label twice")


def check(plain: Plain) -> None:
    check_keys(plain, {"format": is_price, **FIELDS}, FIELDS, "", 1)
    check_keys(plain["statistics"], STATISTICS, STATISTICS, "statistics.", 1)
    check_weights(plain)
    check_error_rates(plain, EVIDENCE)
    if plain["unit"] == "groups" and any(plain["statistics"][table] for table in CLASS_TABLES):
        raise malformed("format 1 has no class tables with groups")


def read_evidence(entry: Plain) -> Evidence:
    known: Plain = {f.name: entry[f.name] for f in fields(Evidence) if f.name in entry}
    known |= {name: tuple(value) for name, value in known.items() if isinstance(value, list)}
    return Evidence(**known)


def write_evidence(evidence: Evidence) -> Plain:
    return {k: list(v) if isinstance(v, tuple) else v for k, v in evidence.measured().items()}


def _read_claims(plain: Plain) -> list[Claim]:
    statistics = plain["statistics"]
    if statistics["overall"] is None:
        return []
    overall = read_evidence(statistics["overall"])
    if plain["predictor"] == "model":
        overall = overall.only(("errors", "values", "counts", "rounded"))
    claims = [
        Claim(
            metric=ErrorRate(),
            family="overall",
            method=plain["method"],
            evidence=overall,
            n_rows=plain["n_rows"],
            observed_loss=plain["empirical_risk"],
            loss_bound=plain["bound"],
        )
    ]
    for family, (metric, field) in _TABLES.items():
        bounds = dict(plain[field])
        claims += [
            Claim(
                metric=metric(entry["label"]),
                family=family,
                method=class_method(plain["method"]),
                evidence=read_evidence(entry),
                n_rows=entry["rows"],
                observed_loss=entry["observed"],
                loss_bound=bounds[entry["label"]],
                lam=entry.get("lam"),
                n_lams=entry.get("lam_grid"),
            )
            for entry in statistics[family]
            if entry["label"] in bounds
        ]
    return claims


def read(plain: Plain) -> Statement:
    return Statement(
        claims=tuple(_read_claims(plain)),
        weights=None if plain["weights"] is None else tuple(plain["weights"]),
        prior=None if plain["prior"] is None else tuple(plain["prior"]),
        procedure=Procedure(*(plain["statistics"][key] for key in _PROCEDURE)),
        caveats=tuple(plain["caveats"]),
        **{key: plain[key] for key in ("delta", "predictor", "model", "unit", "n_rows")},
        **{key: plain[key] for key in ("baseline", "kl", "versions")},
    )


def _write_overall(statement: Statement) -> Plain | None:
    if statement.headline.family != "overall":
        return None
    entry = write_evidence(statement.headline.evidence)
    if statement.predictor != "model":
        return entry
    # The format has the statistics of a vote for a fixed model too.
    n, risk = entry["n"], entry["errors"] / entry["n"]
    return entry | {"risk": risk, "n_pairs": n, "joint_error": risk, "disagreement": 0.0}


def _write_class(claim: Claim) -> Plain:
    entry = {"label": claim.metric.labels[0], "rows": claim.n_rows, "observed": claim.observed_loss}
    own_lam = {} if claim.lam is None else {"lam": claim.lam, "lam_grid": claim.n_lams}
    return entry | write_evidence(claim.evidence) | own_lam


def write(statement: Statement) -> Plain:
    headline, tables = statement.headline, {name: statement.family(name) for name in _TABLES}
    statistics = dict(zip(_PROCEDURE, vars(statement.procedure).values(), strict=True))
    statistics["overall"] = _write_overall(statement)
    statistics |= {name: list(map(_write_class, claims)) for name, claims in tables.items()}
    written = {
        "bound": headline.bound,
        "method": headline.method,
        "weights": None if statement.weights is None else list(statement.weights),
        "prior": None if statement.prior is None else list(statement.prior),
        "n": headline.n,
        "empirical_risk": headline.observed,
        "statistics": statistics,
        "caveats": list(map(str, statement.caveats)),
        "versions": dict(statement.versions),
    }
    for name, (_, field) in _TABLES.items():  # as pairs, since JSON keys are always text
        written[field] = [[claim.metric.labels[0], claim.loss_bound] for claim in tables[name]]
    return {"format": 1} | {
        key: written[key] if key in written else getattr(statement, key) for key in FIELDS
    }
