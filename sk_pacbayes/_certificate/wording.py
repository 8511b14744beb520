"""What a certificate says, in plain words and free of any markup."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_HALF_EVEN, Context, Decimal
from typing import TYPE_CHECKING, Any

from sk_pacbayes._theory.methods import METHODS

if TYPE_CHECKING:
    from sk_pacbayes._certificate.certificate import Certificate

_EXACT = Context(prec=400)
# Stored certificates are recognised by these openings, so they must not change.
USELESS = ("The bound is vacuous", "The bound is no better than the baseline")


@dataclass(frozen=True)
class Section:
    """A title, then whichever of a paragraph, a table and a list it has."""

    title: str
    paragraph: str = ""
    header: tuple[str, ...] = ()
    rows: tuple[tuple[str, ...], ...] = ()
    items: tuple[str, ...] = ()


def percent(rate: float, *, up: bool = False) -> str:
    """Two decimals, or two digits of a smaller rate. ``up`` is for bounds."""
    value = _EXACT.multiply(Decimal(rate), 100)
    step = Decimal(1).scaleb(min(-2, max(-12, value.adjusted() - 1)) if value else -2)
    return f"{value.quantize(step, ROUND_CEILING if up else ROUND_HALF_EVEN, _EXACT):f}%"


def confidence(delta: float) -> str:
    """``1 − δ`` in full, so that it is never overstated."""
    share = _EXACT.subtract(100, _EXACT.multiply(Decimal(repr(float(delta))), 100))
    return f"{share.normalize(_EXACT):f}%"


def usefulness(certificate: Certificate) -> list[str]:
    """The caveat on a bound that is true but says nothing, with what would help."""
    if certificate.bound < min(1, certificate.baseline):
        return []
    if certificate.empirical_risk >= certificate.baseline:
        advice = "The observed error is no better than that, so a more accurate model is needed"
        advice += "; with rare classes, read the class bounds." if certificate.class_bounds else "."
    elif certificate.predictor == "vote" and certificate.method != "binomial":
        advice = (
            f"More certifying {certificate.unit} would help, and so would method='binomial' on "
            "rows that are set aside, which is often several times tighter."
        )
    else:
        advice = f"More certifying {certificate.unit} would help: holdout_size says how many."
    baseline = f"Always naming the commonest class errs on {percent(certificate.baseline)}."
    if certificate.bound >= 1:
        return [f"{USELESS[0]}: it allows an error rate of 100%. {baseline} {advice}"]
    return [f"{USELESS[1]}. {baseline} {advice}"]


def _predictor(certificate: Certificate) -> str:
    if certificate.predictor == "model":
        return certificate.model
    if certificate.predictor == "vote":
        return f"a weighted {certificate.statistics['voting']} vote of {certificate.model}"
    drawn = "a voter at random for each row"
    if certificate.statistics["voting"] == "soft":
        drawn += ", and a label from its probabilities"
    return f"a Gibbs classifier, which draws {drawn}; it has {certificate.model}"


def _evidence(certificate: Certificate) -> str:
    if certificate.statistics["holdout"] == "oob":
        judged = "pair of voters" if METHODS[certificate.method].pairwise else "voter"
        return (
            f"{certificate.n_rows:,} rows, out of bag: each {judged} is judged on at least "
            f"{certificate.n:,} that it did not train on"
        )
    if certificate.unit == "groups":
        return f"{certificate.n:,} held-out groups ({certificate.n_rows:,} rows)"
    return f"{certificate.n:,} held-out rows"


def _facts(certificate: Certificate) -> tuple[tuple[str, ...], ...]:
    statistics, paid = certificate.statistics, []
    if certificate.kl is not None:
        paid.append(f"weights fitted on the evidence (KL {certificate.kl:.3g})")
    if METHODS[certificate.method].grid and (statistics["lam_grid"] or 1) > 1:
        paid.append(f"a choice among {statistics['lam_grid']} values of lambda")
    if statistics["epsilon"] is not None:
        paid.append(f"a private prior (epsilon {statistics['epsilon']:g})")
    if statistics["search"] > 1:
        paid.append(f"a search over {statistics['search']:,} candidates")
    return (
        ("Predictor", _predictor(certificate)),
        ("Evidence", _evidence(certificate)),
        ("Observed error", percent(certificate.empirical_risk)),
        ("Baseline", f"{percent(certificate.baseline)}, by always naming the commonest class"),
        ("Method", certificate.method),
        *([("Paid for", "; ".join(paid))] if paid else []),
    )


def _assumptions(certificate: Certificate) -> tuple[str, ...]:
    unit, statistics = certificate.unit, certificate.statistics
    if statistics["holdout"] == "oob":
        unseen = "Each voter learned from its own sample alone, with nothing fitted beforehand."
    else:
        unseen = f"The held-out {unit} had no part in training, preprocessing or tuning."
    weighing = "Each group counts equally." if unit == "groups" else "Each row counts equally."
    if statistics["sample_weight"]:
        weighing += " sample_weight shaped the training only: the error rate is unweighted."
    return (
        f"The {unit} were drawn independently, and new {unit} come from the same source.",
        unseen,
        "This result was not picked as the best of several tries, beyond any that are paid for.",
        weighing,
    )


def _by_class(
    title: str, claim: str, entries: list[dict[str, Any]], bounds: dict[Any, float]
) -> Section:
    by_label = {entry["label"]: entry for entry in entries}
    rows = []
    for label, bound in bounds.items():
        entry = by_label.get(label, {"rows": 0, "observed": None})
        observed = "-" if entry["observed"] is None else percent(entry["observed"])
        rows.append((str(label), f"{entry['rows']:,}", observed, percent(bound, up=True)))
    return Section(title, claim, ("Class", "Rows", "Observed", "At most"), tuple(rows))


def describe(certificate: Certificate) -> list[Section]:
    sure, statistics = confidence(certificate.delta), certificate.statistics
    where = "a random row of a new group" if certificate.unit == "groups" else "new rows"
    promise = (
        f"With {sure} confidence, the error rate on {where} is at most "
        f"{percent(certificate.bound, up=True)}."
    )
    if certificate.caveats:
        promise += " Read the caveats below before you rely on this."
    sections = [
        Section("Error certificate", promise, rows=_facts(certificate)),
        Section("It assumes", items=_assumptions(certificate)),
    ]
    together = f"A separate statement: these hold together, with {sure} confidence."
    for title, entries, bounds in (
        ("Rows of each class that are missed (1 - recall)", "classes", certificate.class_bounds),
        (
            "Predictions of each class that are wrong (1 - precision)",
            "predicted_classes",
            certificate.predicted_class_bounds,
        ),
    ):
        if bounds:
            sections.append(_by_class(title, together, statistics[entries], bounds))
    if certificate.caveats:
        sections.append(Section("Caveats", items=certificate.caveats))
    return sections
