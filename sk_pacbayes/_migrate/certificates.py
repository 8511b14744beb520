"""Formats 1 and 2 of the certificate, as JSON values, turned into format 3.

The old formats state some figures twice. Format 3 keeps one of each pair, so they are compared
here. All other checks are left to the reader of format 3, and to ``verify``.
"""

import math
import re
import reprlib
from typing import Any

from sk_pacbayes._utils.file_errors import discrepancy, malformed

Json = dict[str, Any]

_KEYS = (
    *("format", "bound", "delta", "method", "predictor", "model", "weights", "prior", "n", "unit"),
    *("n_rows", "empirical_risk", "baseline", "kl", "statistics", "class_bounds"),
    *("predicted_class_bounds", "caveats", "versions"),
)
# The posterior's settings, with the values that they had for a fixed model.
_SETTINGS = {
    "posterior": "prior",
    "voting": "hard",
    "holdout": "split",
    "lam": None,
    "lam_grid": None,
    "epsilon": None,
}
# The keys that have another name in format 3.
_RENAMED = {"posterior": "weighting", "lam_grid": "n_lams", "rows": "n_rows"}
_STATISTICS_KEYS = (
    *_SETTINGS,
    "sample_weight",
    "search",
    "overall",
    "classes",
    "predicted_classes",
)
_CLAIM_KEYS = (
    "subgroup",
    "family",
    "method",
    "bound",
    "observed",
    "loss_bound",
    "observed_loss",
    "rows",
)
# For each table of bounds by class: its metric, and the key that held its bounds.
_CLASS_TABLES = {
    "classes": ("Recall", "class_bounds"),
    "predicted_classes": ("Precision", "predicted_class_bounds"),
}
_DESIGNS = {"rows": "IndependentRows", "groups": "IndependentGroups"}
# The methods among which compare_bounds shared δ.
_COMPARED = {
    "vote": ["binomial", "c-bound", "chebyshev", "tandem", "first-order"],
    "gibbs": ["kl", "mcallester", "catoni", "hoeffding", "occam", "localized"],
}
_PAIRWISE = ("c-bound", "chebyshev", "tandem")
# 0.1 wrote no codes, so its caveats are known by their words.
_CAVEAT_PATTERNS = {
    "vacuous": r"The bound is vacuous",
    "baseline": r"The bound is no better than the baseline",
    "column-wise-step": r"Fitted on the certifying rows too",
    "biased-split": r"holdout=",
    "unlearned-class": r"\d+ class\(es\) had no training rows",
    "oversampled": r"Class .* distinct ones",
    "validation-rows": r"The fit parameter ",
    "trained-on-rows": r"The \w+ looks trained on",
}
# Today these caveats void the bound. The old releases gave it anyway, and a stored certificate must
# keep its figures. So it opens as if the user had called ``assuming`` with these codes.
_ASSUMED = {
    *("added-step", "biased-split", "column-wise-step", "copied-rows", "index-order"),
    *("inner-groups", "leaky-step", "outer-groups", "outer-model", "oversampled"),
    *("search-over-delta", "trained-on-rows", "uncounted-search", "validation-rows"),
}


def upgraded_certificate(old: Json) -> Json:
    try:
        return _to_format_3(old)
    except KeyError as error:
        raise malformed(f"{error.args[0]} is missing") from None
    except (ArithmeticError, AttributeError, IndexError, TypeError):
        raise malformed(f"a value is not of the type that format {old['format']} has") from None


def _check_keys(found: Json, required: Any, optional: Any, number: int) -> None:
    for key in required:
        if key not in found:
            raise KeyError(key)
    for key in found:
        if key not in required and key not in optional:
            raise malformed(f"{reprlib.repr(key)} is no part of format {number}")


def _check_equal(name: str, stated: Any, implied: Any) -> None:
    numbers = all(isinstance(each, int | float) for each in (stated, implied))
    if stated != implied and not (numbers and math.isclose(stated, implied)):
        stated, implied = map(reprlib.repr, (stated, implied))
        raise discrepancy(f"it gives {name} as {stated}, but its statistics give {implied}")


def _check_list(name: str, value: Any, length: int | None = None) -> list[Any]:
    if not isinstance(value, list) or length not in (None, len(value)):
        raise malformed(f"{name} cannot be {reprlib.repr(value)}")
    return value


def _to_format_3(old: Json) -> Json:
    number = old["format"]
    _check_keys(old, _KEYS if number == 1 else (*_KEYS, "info", "files"), (), number)
    statistics = old["statistics"]
    added = () if number == 1 else ("claims", "decision", "missed")
    _check_keys(statistics, _STATISTICS_KEYS, added, number)
    if old["unit"] not in _DESIGNS:
        raise malformed(f"unit cannot be {reprlib.repr(old['unit'])}")
    new = {key: old[key] for key in ("bound", "delta", "model", "n_rows", "baseline", "versions")}
    new |= {
        "format": 3,
        "info": old.get("info", {}),
        "files": old.get("files", {}),
        "design": {"type": _DESIGNS[old["unit"]]},
        "posterior": _posterior(old),
        "n_candidates": statistics["search"],
        "sample_weight": statistics["sample_weight"],
        "missed": [
            dict(
                zip(
                    ("label", "n_rows", "observed_loss"),
                    _check_list("missed", each, 3),
                    strict=True,
                )
            )
            for each in _check_list("missed", statistics.get("missed", []))
        ],
    }
    new |= _caveats(_check_list("caveats", old["caveats"]))

    claims = _error_rate_claims(old)
    for entry in _check_list("claims", statistics.get("claims", [])):
        evidence = {**entry}  # format 2 kept a claim and its evidence in one object
        claim = {_RENAMED.get(key, key): evidence.pop(key) for key in ("metric", *_CLAIM_KEYS)}
        claims.append(claim | {"evidence": evidence})
    first = claims[0]  # the old formats repeated its figures at the top level
    _check_equal(
        "n", old["n"], first["evidence"]["n_pairs" if first["method"] in _PAIRWISE else "n"]
    )
    if first["family"] != "overall":
        _check_equal("method", old["method"], first["method"])
        _check_equal("empirical_risk", old["empirical_risk"], first["observed"])

    # Format 3 lists metrics and evidence apart, and a claim refers to them by position.
    new["metrics"] = [claim["metric"] for claim in claims]
    new["evidence"] = [claim["evidence"] for claim in claims]
    new["claims"] = [claim | {"metric": i, "evidence": i} for i, claim in enumerate(claims)]
    if "decision" in statistics:
        new["metrics"].append(statistics["decision"]["metric"])
        new["decision"] = statistics["decision"] | {"metric": len(claims)}
    return new


def _posterior(old: Json) -> Json:
    settings = {key: old["statistics"][key] for key in _SETTINGS}
    voters = {key: old[key] for key in ("weights", "prior", "kl")}
    if old["predictor"] == "model":
        for key, value in (settings | voters).items():
            _check_equal(f"{key} of a fixed model", value, _SETTINGS.get(key))
        return {"type": "FixedModel"}
    return {
        "type": "WeightedVoters",
        "combination": old["predictor"],
        "compared": _COMPARED.get(old["predictor"], []),
        **voters,
        **{_RENAMED.get(key, key): value for key, value in settings.items()},
    }


def _caveats(texts: list[str]) -> Json:
    caveats = []
    codes = set()
    for text in texts:
        if found := re.search(r" \[([a-z-]{1,40})\]\Z", text):
            codes.add(found[1])
        elif code := next(
            (c for c, words in _CAVEAT_PATTERNS.items() if re.match(words, text)), None
        ):
            codes.add(code)
            text = f"{text} [{code}]"
        # In these releases, a check that broke left the bound standing.
        caveats.append({"text": text, "voids": False if text.endswith("[check-failed]") else None})
    return {"caveats": caveats, "assumed": sorted(codes & _ASSUMED)}


def _method(name: str, evidence: Json) -> str:
    """With groups, format 2 said "binomial" for the mean bound."""
    return "mean" if name == "binomial" and "values" in evidence else name


def _error_rate_claims(old: Json) -> list[Json]:
    """The overall claim and the class tables, which stood apart from the other claims."""
    statistics = old["statistics"]
    claims = []
    if statistics["overall"] is not None:
        evidence = {**statistics["overall"]}
        if old["predictor"] == "model":  # it was written as a vote of one
            risk = evidence["errors"] / evidence["n"]
            vote = {"risk": risk, "n_pairs": evidence["n"], "joint_error": risk, "disagreement": 0}
            for key, value in vote.items():
                _check_equal(key, evidence.pop(key), value)
        if old["baseline"] is None or old["empirical_risk"] is None:
            raise malformed("an error rate needs its baseline and its empirical_risk")
        claims.append(
            {
                "metric": {"type": "ErrorRate"},
                "family": "overall",
                "method": _method(old["method"], evidence),
                "evidence": evidence,
                "n_rows": old["n_rows"],
                "observed_loss": old["empirical_risk"],
                "loss_bound": old["bound"],
                "bound": old["bound"],
            }
        )
    method = "kl" if old["method"] == "localized" else old["method"]
    for family, (metric, key) in _CLASS_TABLES.items():
        pairs = [_check_list(key, pair, 2) for pair in _check_list(key, old[key])]
        entries = _check_list(family, statistics[family])
        _check_equal(
            f"the labels of {key}", [pair[0] for pair in pairs], [e["label"] for e in entries]
        )
        for (label, bound), entry in zip(pairs, entries, strict=True):
            evidence = {**entry}
            del evidence["label"]
            claims.append(
                {
                    "metric": {"type": metric, "label": label},
                    "family": family,
                    "method": _method(method, evidence),
                    "n_rows": evidence.pop("rows"),
                    "observed_loss": evidence.pop("observed"),
                    "lam": evidence.pop("lam", None),
                    "n_lams": evidence.pop("lam_grid", None),
                    "loss_bound": bound,
                    "bound": 1 - bound,
                    "evidence": evidence,  # what is left of the entry
                }
            )
    return claims
