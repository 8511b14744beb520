"""What a certificate says, in plain words and free of any markup."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

from sk_pacbayes._certificate.figures import bound_of, confidence, counted, observed_of, percent
from sk_pacbayes._certificate.methods import CLAIM_METHODS
from sk_pacbayes._certificate.statement import Claim, Decision, MissedClass, Statement
from sk_pacbayes._certificate.usefulness import asks_for_error_rate
from sk_pacbayes.metrics import AcceptedErrorRate, ErrorRate, Metric
from sk_pacbayes.metrics._base import name_of

_MOST_NAMED = 5
_TABLE_TITLES = {
    "classes": "Rows of each class that are missed (1 - recall)",
    "predicted_classes": "Predictions of each class that are wrong (1 - precision)",
}


@dataclass(frozen=True)
class Section:
    """A title, then whichever of a paragraph, a list and a table it has."""

    title: str
    paragraph: str = ""
    items: tuple[str, ...] = ()
    header: tuple[str, ...] = ()
    rows: tuple[tuple[str, ...], ...] = ()
    is_warning: bool = False


def capitalised(words: str) -> str:
    return words[:1].upper() + words[1:]


def leading_claims(statement: Statement) -> list[Claim]:
    return statement.family("metrics") or [statement.headline]


def _is_group_average(statement: Statement, claim: Claim) -> bool:
    """Whether groups with one row that counts weigh as much in it as those with many."""
    metric = claim.metric
    return statement.unit == "groups" and metric.is_row_mean and not metric.is_on_all_rows


def _sentence(statement: Statement, claim: Claim, where: str = "") -> str:
    where = ", averaged over new groups," if _is_group_average(statement, claim) else where
    return claim.metric.sentence(bound_of(claim), where)


def promise(statement: Statement) -> str:
    """One sentence: the claim if there is just one, and else what introduces them."""
    claims, sure = leading_claims(statement), f"With {confidence(statement.delta)} confidence"
    if len(claims) > 1:
        return f"{sure}, these {len(claims)} bounds all hold together on new {statement.unit}."
    where = " on a random row of a new group" if statement.unit == "groups" else " on new rows"
    return f"{sure}, {_sentence(statement, claims[0], where)}."


def _observed(statement: Statement, claim: Claim) -> str:
    seen = f"{observed_of(claim)} on {counted(claim.n_rows, 'rows')}"
    if statement.unit == "rows":
        return seen
    if claim.metric.is_row_mean:
        return f"{seen} of {counted(claim.n, 'groups')}"
    return f"{seen}, each from another group"


def _with_evidence(statement: Statement, claim: Claim) -> str:
    seen = f"observed {_observed(statement, claim)}"
    if claim.observed is None:
        seen = "no row counts for it, so this is the worst value"
    return f"{capitalised(_sentence(statement, claim))} ({seen})."


def _decision(statement: Statement, decision: Decision) -> str:
    metric, cut = decision.metric, f"{decision.threshold!r} or more"
    if isinstance(metric, AcceptedErrorRate):
        rule = f"A row is accepted if the score of its predicted class is {cut}."
        rule = "No row is accepted." if math.isinf(decision.threshold) else rule
    else:
        label = name_of(metric.labels[0])
        rule = f"A row is predicted as {label} if its score is {cut}."
        rule = f"No row is predicted as {label}." if math.isinf(decision.threshold) else rule
    target = replace(leading_claims(statement)[0], bound=decision.target)
    return f"Target: {_sentence(statement, target)}. {rule}"


def _mostly_missed(statement: Statement) -> list[str]:
    classes = statement.missed or [
        MissedClass(claim.metric.labels[0], claim.n_rows, claim.observed_loss)
        for claim in statement.family("classes")
        if claim.observed_loss is not None and claim.observed_loss > 0.5
    ]
    remarks = [
        f"Class {name_of(label)} is mostly missed: {percent(share)} of its {counted(n, 'rows')}."
        for label, n, share in sorted(classes, key=lambda each: -each.n_rows)[:_MOST_NAMED]
    ]
    if len(classes) > _MOST_NAMED:
        remarks.append(f"So are {len(classes) - _MOST_NAMED:,} more.")
    return remarks


def _short_of_target(statement: Statement) -> list[str]:
    if (decision := statement.decision) is None:
        return []
    claims = [claim for claim in statement.family("subgroups") if claim.metric == decision.metric]
    short = [name_of(claim.subgroup) for claim in claims if claim.loss_bound > decision.target_loss]
    names = ", ".join(short[:_MOST_NAMED]) + ", ..." * (len(short) > _MOST_NAMED)
    remark = (
        f"The target is on all subgroups together. {len(short):,} of {len(claims):,} have no proof "
        f"that they meet it alone: {names}."
    )
    return [remark] if short else []


def _opening(statement: Statement) -> Section:
    claims, paragraph = leading_claims(statement), promise(statement)
    if decision := statement.decision:
        verdict = "The target is met." if statement.proves_target else "The target is NOT proved."
        paragraph = f"{_decision(statement, decision)} {verdict} {paragraph}"
    items = [_with_evidence(statement, claim) for claim in claims] if len(claims) > 1 else []
    items += [
        f"A separate statement: {claim.metric.sentence(bound_of(claim))} "
        f"(observed {observed_of(claim)})."
        for claim in statement.family("coverage")
    ]
    if statement.caveats:
        paragraph += " Read the caveats below before you rely on this."
    title = "Certificate" if statement.family("metrics") else "Error certificate"
    return Section(
        title, paragraph, (*items, *_short_of_target(statement), *_mostly_missed(statement))
    )


def _predictor(statement: Statement) -> str:
    if len(statement.weights or ()) <= 1 and statement.predictor != "gibbs":
        return statement.model
    soft = statement.procedure.voting == "soft"
    if statement.predictor == "vote":
        kind = "soft vote (averaged probabilities)" if soft else "majority vote"
        return f"a weighted {kind} of {statement.model}"
    if statement.headline.family != "overall":
        return f"a random draw for each row, by the weights, from {statement.model}"
    drawn = "a voter at random for each row"
    if soft:
        drawn += ", and a label from its probabilities"
    return f"a Gibbs classifier, which draws {drawn}; it has {statement.model}"


def _evidence(statement: Statement) -> str:
    headline = statement.headline
    if statement.procedure.holdout == "oob":
        judged = "pair of voters" if CLAIM_METHODS[headline.method].pairwise else "voter"
        return (
            f"{statement.n_rows:,} rows, out of bag: each {judged} is judged on at least "
            f"{headline.n:,} that it did not train on"
        )
    if statement.unit == "groups":
        groups = counted(max(claim.n for claim in statement.claims), "held-out groups")
        return f"{groups} ({counted(statement.n_rows, 'rows')})"
    return counted(statement.n_rows, "held-out rows")


def _allowances(statement: Statement) -> list[str]:
    """The choices that looked at the evidence, and that the bounds were widened for."""
    procedure, paid = statement.procedure, []
    if statement.kl is not None and procedure.posterior != "prior":
        paid.append(f"weights fitted on the evidence (KL {statement.kl:.3g})")
    if n_lams := dict(statement.headline.prices).get("lambda"):
        paid.append(f"a choice among {n_lams} values of lambda")
    if procedure.epsilon is not None:
        paid.append(f"a private prior (epsilon {procedure.epsilon:g})")
    if procedure.n_candidates > 1:
        paid.append(f"a search over {procedure.n_candidates:,} candidates")
    if decision := statement.decision:
        choice = f"a choice among {decision.n_thresholds:,} thresholds"
        if "thresholds" in dict(leading_claims(statement)[0].prices):
            paid.append(f"{choice}, in each figure that depends on it")
        else:
            paid.append(
                f"{choice}: the target by testing them in a fixed order, and any other figure "
                "that depends on it by paying for all"
            )
    if statement.headline.method == "running":
        paid.append("reading the bound at any time, as often as you like")
    return paid


def _facts(statement: Statement) -> Section:
    headline, claims = statement.headline, leading_claims(statement)
    rows = [("Predictor", _predictor(statement)), ("Evidence", _evidence(statement))]
    if len(claims) == 1 and claims[0].metric != ErrorRate():
        rows.append(("Observed", _observed(statement, claims[0])))
    elif len(claims) == 1:
        observed = observed_of(claims[0])
        if statement.predictor == "vote" and statement.procedure.holdout == "oob":
            observed += ", when each row is put to the voters that did not train on it"
        rows.append(("Observed error", observed))
    if asks_for_error_rate(statement) and statement.baseline:
        commonest = f"{percent(statement.baseline)} error, by always naming the commonest class"
        rows.append(("Baseline", commonest))
    if headline.family == "overall" and not asks_for_error_rate(statement):
        error = f"at most {bound_of(headline)} (observed {observed_of(headline)})"
        rows.append(("Error rate", f"{error}, as a separate statement"))
    rows += [
        ("Definition", f"{c.metric.title}: {c.metric.definition}")
        for c in claims
        if c.metric.definition
    ]
    if statement.decision:
        scale = "the model's probability; without one, the logistic function of its decision value"
        rows.append(("Score", scale))
    kind = "a test of one fixed predictor" if statement.kl is None else "a PAC-Bayes bound"
    methods = list(dict.fromkeys(claim.method for claim in claims))
    rows.append(("Method", f"{', '.join(methods)}{': each' if methods[1:] else ','} {kind}"))
    if paid := _allowances(statement):
        rows.append(("Allows for", "; ".join(paid)))
    return Section("Basis", rows=tuple(rows))


def _meaning(statement: Statement) -> Section:
    subject = "The bound is on the long-run share of wrong predictions."
    if statement.family("metrics"):
        subject = "A bound is on the long-run figure."
    luck = (
        "Evidence can be unlucky. Repeated on fresh evidence, the method gives a true bound at "
        f"least {confidence(statement.delta)} of the time."
    )
    return Section("It means", items=(f"{subject} A small batch can do worse.", luck))


def _assumptions(statement: Statement) -> Section:
    unit = statement.unit
    beyond = ", beyond what the bound allows for" if _allowances(statement) else ""
    if statement.procedure.holdout == "oob":
        unseen = "Each voter learned from its own sample alone, with nothing fitted beforehand."
    else:
        unseen = f"The held-out {unit} had no part in training, preprocessing or tuning{beyond}."
    weighing = "Each group counts equally." if unit == "groups" else "Each row counts equally."
    if any(_is_group_average(statement, claim) for claim in statement.claims):
        weighing += (
            " A figure such as recall is taken within each group that has rows for it, and then "
            "averaged. Pooled over all rows, it can be worse."
        )
    if statement.procedure.sample_weight:
        what = "every figure" if statement.family("metrics") else "the error rate"
        weighing += f" sample_weight shaped the training only: {what} is unweighted."
    items = (
        f"The {unit} were drawn independently, and new {unit} come from the same source.",
        unseen,
        f"This result was not picked as the best of several tries{beyond}.",
        weighing,
    )
    return Section("It assumes", items=items)


def as_error_rate(claim: Claim) -> Claim:
    """A claim of a class table, as the share of its rows that are wrong."""
    return replace(claim, metric=ErrorRate(), bound=claim.loss_bound)


def _class_tables(statement: Statement) -> list[Section]:
    together = (
        f"A separate statement: with {confidence(statement.delta)} confidence, all bounds in this "
        "table hold at once."
    )
    header, sections = ("Class", statement.unit.title(), "Observed", "At most"), []
    for family, title in _TABLE_TITLES.items():
        rows = []
        for claim in statement.family(family):
            error, size = as_error_rate(claim), size_of(statement, claim)
            label = name_of(claim.metric.labels[0])
            rows.append((label, f"{size:,}", observed_of(error), bound_of(error)))
        if rows:
            sections.append(Section(title, together, header=header, rows=tuple(rows)))
    return sections


def size_of(statement: Statement, claim: Claim) -> int:
    """The rows, or with groups the groups, that count for a claim."""
    return claim.n if statement.unit == "groups" and claim.metric.is_row_mean else claim.n_rows


def _subgroup_tables(statement: Statement) -> list[Section]:
    claims = statement.family("subgroups")
    tables: dict[Metric, list[tuple[str, ...]]] = defaultdict(list)
    for claim in claims:
        observed = "no rows" if claim.observed is None else observed_of(claim)
        size = f"{size_of(statement, claim):,}"
        tables[claim.metric].append((name_of(claim.subgroup), size, observed, bound_of(claim)))
    together = (
        f"A separate statement: with {confidence(statement.delta)} confidence, all "
        f"{len(claims):,} bounds by subgroup hold at once."
    )
    if any(claim.observed is None for claim in claims):
        together += " A subgroup with no rows for a metric gets the worst value."
    sections = []
    for place, (metric, rows) in enumerate(tables.items()):
        side = "At least" if metric.at_least else "At most"
        sections.append(
            Section(
                f"{capitalised(metric.title)}, by subgroup",
                "" if place else together,
                header=("Subgroup", statement.unit.title(), "Observed", side),
                rows=tuple(rows),
            )
        )
    return sections


def describe(statement: Statement) -> list[Section]:
    sections = [_opening(statement)]
    if statement.caveats:
        sections.append(Section("Caveats", items=statement.caveats, is_warning=True))
    if statement.info:
        sections.append(Section("Stated by the issuer", rows=tuple(statement.info.items())))
    sections += [_facts(statement), *_subgroup_tables(statement)]
    sections += [_meaning(statement), _assumptions(statement)]
    if not statement.family("metrics"):
        sections += _class_tables(statement)
    if statement.files:
        sections.append(Section("Files, with their SHA-256", rows=tuple(statement.files.items())))
    return sections
