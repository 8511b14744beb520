"""The text of a certificate, as sections without any markup.

``describe`` lists the sections in their order. ``render`` turns them into text, Markdown or HTML.
"""

import math
from collections.abc import Iterable
from dataclasses import replace

from sk_pacbayes._certificate.certificate import Certificate
from sk_pacbayes._certificate.claims import Claim, Decision, MissedClass
from sk_pacbayes._certificate.figures import (
    bound_of,
    confidence,
    counted,
    ends_of,
    figure,
    has_two_ends,
    observed_of,
    percent,
)
from sk_pacbayes._certificate.methods import is_pairwise
from sk_pacbayes._certificate.usefulness import asks_for_error_rate
from sk_pacbayes._report.tables import (
    Section,
    capitalised,
    class_tables,
    confusion_table,
    subgroup_tables,
)
from sk_pacbayes._utils.checks import first_few
from sk_pacbayes.metrics import AUC, AcceptedErrorRate, Difference, ErrorRate, Gap
from sk_pacbayes.metrics._base import name_of
from sk_pacbayes.metrics._gap import without_gap

_MOST_NAMED = 5


def leading_claims(certificate: Certificate) -> list[Claim]:
    """The claims that open the statement: the metrics that were asked for, or the error rate."""
    return certificate.family("metrics") or [certificate.headline]


def _describe_change(low: str, high: str) -> str:
    """The interval of a comparison in words. Below 0, the new model is better than the old."""
    unit = " percentage points" if high.endswith("%") else ""
    low_size = low.strip("-%")
    high_size = high.strip("-%")
    if high.startswith("-"):
        return f"better than under the old one by {high_size} to {low_size}{unit}"
    if low.startswith("-"):
        return f"between {low_size}{unit} better and {high_size} worse than under the old one"
    return f"worse than under the old one by {low_size} to {high_size}{unit}"


def _sentence(certificate: Certificate, claim: Claim, *, alone: bool = False) -> str:
    """What a claim says. If it stands ``alone``, it also names the rows that it is about."""
    metric = claim.metric
    where = certificate.design.where(metric, alone=alone)
    if not has_two_ends(claim):
        return metric.sentence(bound_of(claim), where)
    low, high = ends_of(claim)
    if isinstance(metric, Difference):
        return f"{metric.metric.title}{where} under the new model is {_describe_change(low, high)}"
    if isinstance(metric, Gap):
        low, high = low.removesuffix("%"), high.replace("%", " percentage points")
    return f"{metric.title}{where} is between {low} and {high}"


def _bracketed_codes(codes: Iterable[str]) -> str:
    return ", ".join(f"[{code}]" for code in dict.fromkeys(codes))


def assumed_caveats(certificate: Certificate) -> str:
    """A sentence on the caveats that the user has overruled with ``assuming``, or else nothing."""
    if not certificate.assumed:
        return ""
    return (
        "It is assumed, and not checked, that these do no harm: "
        f"{_bracketed_codes(certificate.assumed)}."
    )


def promise(certificate: Certificate) -> str:
    """The main sentence. It states a single claim, or introduces a list of several."""
    if not certificate.proved:
        return f"No bound is proved: {_bracketed_codes(c.code for c in certificate.voiding)}."
    claims = leading_claims(certificate)
    sure = f"With {confidence(certificate.delta)} confidence"
    if len(claims) > 1:
        return (
            f"{sure}, these {len(claims)} bounds all hold together on "
            f"{certificate.design.population()}."
        )
    return f"{sure}, {_sentence(certificate, claims[0], alone=True)}."


def _lack_of_rows(claim: Claim) -> str:
    is_gap = isinstance(claim.metric, Gap)
    return "no two subgroups have rows for it" if is_gap else "no row counts for it"


def _describe_observed(certificate: Certificate, claim: Claim) -> str:
    if claim.observed is None:
        return f"nothing, since {_lack_of_rows(claim)}"
    words = f"{observed_of(claim)} {certificate.design.seen_on(claim)}"
    if claim.farthest_apart:  # a gap between subgroups also names the two at its ends
        inner = without_gap(claim.metric)
        lowest, highest = (
            f"{observed_of(certificate.claim(inner, name))} in {name_of(name)}"
            for name in claim.farthest_apart
        )
        words = f"{words.replace('%', ' percentage points')}, from {lowest} to {highest}"
        if claim.left_out:
            names = first_few(map(name_of, claim.left_out), _MOST_NAMED)
            words += f"; the gap leaves out {names}, without certifying rows"
        return words
    metric = getattr(claim.metric, "metric", claim.metric)  # in a comparison, what is compared
    if not isinstance(metric, AUC):
        return words
    # The bound on an AUC rests on the rows with its label, or on those without it, whichever are
    # fewer. Say which, if the class table shows it.
    side = "of the rarer class"
    for recall in certificate.family("classes"):
        if recall.metric.labels == metric.labels and not certificate.design.grouped:
            side = f"{'of' if recall.n_rows == claim.n else 'not of'} class {name_of(metric.label)}"
    return f"{words}; the bound rests on the {claim.n:,} {side}"


def _with_evidence(certificate: Certificate, claim: Claim) -> str:
    seen = f"observed {_describe_observed(certificate, claim)}"
    if claim.observed is None:
        seen = f"{_lack_of_rows(claim)}, so this is the worst value"
    if claim.baseline is not None:
        seen += f"; baseline {figure(claim.metric, claim.baseline)}"
    return f"{capitalised(_sentence(certificate, claim))} ({seen})."


def _rounded_threshold(threshold: float) -> str:
    """Three digits of the threshold, or of its distance from 1. "Basis" prints it in full."""
    short = f"{threshold:.3g}"
    if 0.9 < threshold < 1:
        short = f"{threshold:.{min(17, 2 - math.floor(math.log10(1 - threshold)))}f}"
    return short if float(short) == threshold else f"about {short}"


def _describe_decision(certificate: Certificate, decision: Decision) -> str:
    metric = decision.metric
    outcome, score = "accepted", "the score of its predicted class"
    if not isinstance(metric, AcceptedErrorRate):
        outcome, score = f"predicted as {name_of(metric.labels[0])}", "its score"
    rule = f"A row is {outcome} if {score} is {_rounded_threshold(decision.threshold)} or more."
    if math.isinf(decision.threshold):
        rule = f"No row is {outcome}."
    # Word the target as a claim is worded, by putting it in the place of the claim's bound.
    target = replace(leading_claims(certificate)[0], bound=decision.target)
    verdict = "met" if certificate.target_met else "NOT proved"
    return f"Target: {_sentence(certificate, target)}. {rule} The target is {verdict}."


def _mostly_missed(certificate: Certificate) -> list[str]:
    classes = certificate.missed or [
        MissedClass(claim.metric.labels[0], claim.n_rows, claim.observed_loss)
        for claim in certificate.family("classes")
        if claim.observed_loss is not None and claim.observed_loss > 0.5
    ]
    remarks = [
        f"Class {name_of(each.label)} is mostly missed: {percent(each.observed_loss)} of its "
        f"{counted(each.n_rows, 'rows')}{certificate.design.after_count}."
        for each in sorted(classes, key=lambda each: -each.n_rows)[:_MOST_NAMED]
    ]
    if len(classes) > _MOST_NAMED:
        remarks.append(f"So are {len(classes) - _MOST_NAMED:,} more.")
    return remarks


def _subgroups_short_of_target(certificate: Certificate) -> list[str]:
    if (decision := certificate.decision) is None or not certificate.proved:
        return []
    claims = [claim for claim in certificate.family("subgroups") if claim.metric == decision.metric]
    short = [name_of(claim.subgroup) for claim in claims if claim.loss_bound > decision.target_loss]
    names = first_few(short, _MOST_NAMED)
    remark = (
        f"The target is on all subgroups together. {len(short):,} of {len(claims):,} have no proof "
        f"that they meet it alone: {names}."
    )
    return [remark] if short else []


def _class_shares(certificate: Certificate) -> str:
    """The mix of classes that the figures are about, as a sentence. Empty if it is not known."""
    shares = {each.label: each.share for each in certificate.class_shares}
    shares |= certificate.design.class_shares(certificate.claims)
    if not shares:
        return ""
    commonest = sorted(shares, key=lambda label: -shares[label])
    named = [
        f"{percent(shares[label])} class {name_of(label)}" for label in commonest[:_MOST_NAMED]
    ]
    if len(shares) > _MOST_NAMED:
        named.append(f"and {len(shares) - _MOST_NAMED:,} more")
    return certificate.design.class_mix.format(shares=", ".join(named))


def _opening(certificate: Certificate) -> Section:
    claims = leading_claims(certificate)
    sentences = []
    if decision := certificate.decision:
        sentences.append(_describe_decision(certificate, decision))
    if certificate.proved:
        sentences.append(promise(certificate))
    if certificate.assumed:
        sentences.append(assumed_caveats(certificate))
    if certificate.proved and certificate.caveats:
        sentences.append("Read the caveats below before you rely on this.")
    items = []
    if len(claims) > 1:
        items = [_with_evidence(certificate, claim) for claim in claims]
    items += [
        f"A separate statement: {_sentence(certificate, claim)} (observed {observed_of(claim)})."
        for claim in certificate.family("coverage")
    ]
    if certificate.design.states_shares:
        items.append(_class_shares(certificate))
    items += [*_subgroups_short_of_target(certificate), *_mostly_missed(certificate)]
    title = "Certificate" if certificate.family("metrics") else "Error certificate"
    if certificate.proved:
        return Section(title, " ".join(sentences), tuple(items))
    # Without a proof the figures say nothing, so the cause and its remedy come first.
    codes = ", ".join(map(repr, dict.fromkeys(caveat.code for caveat in certificate.voiding)))
    remedy = (
        "Every bound here has the value that needs no evidence. If you know that the check is "
        f"mistaken, assuming({codes}) gives the figures."
    )
    details = " ".join([*certificate.voiding, remedy, *sentences])
    return Section(title, "No bound is proved.", tuple(items), is_warning=True, details=details)


def _allowances(certificate: Certificate) -> list[str]:
    """The choices that looked at the evidence, and that the bounds were widened for."""
    choices = certificate.posterior.allowances(certificate.headline)
    if certificate.n_candidates > 1:
        choices.append(f"a search over {certificate.n_candidates:,} candidates")
    if decision := certificate.decision:
        choice = f"a choice among {decision.n_thresholds:,} thresholds"
        # ``prices`` names each factor by which δ was divided for the claim.
        if "thresholds" in dict(leading_claims(certificate)[0].prices):
            choices.append(f"{choice}, in each figure that depends on it")
        else:
            choices.append(
                f"{choice}: the target by testing them in a fixed order, and any other figure "
                "that depends on it by paying for all"
            )
    if certificate.headline.method == "running":
        choices.append("reading the bound at any time, as often as you like")
    if certificate.headline.uncopied is not None and not certificate.prover.ignores_copies:
        choices.append(
            "copies of training rows: each bound is the worse of those on all held-out rows and "
            "on the ones without a copy"
        )
    return choices


def _baseline(certificate: Certificate) -> str:
    claims = leading_claims(certificate)
    baselines = [claim.baseline for claim in claims if claim.baseline is not None]
    if len(claims) > 1 and baselines:
        return "the observed figure of the best constant prediction"
    if asks_for_error_rate(certificate.claims) and certificate.baseline:
        return f"{percent(certificate.baseline)} error, by always naming the commonest class"
    if not any(baselines):
        return ""
    return f"{figure(claims[0].metric, baselines[0])}, by the best constant prediction"


def _basis(certificate: Certificate) -> Section:
    headline = certificate.headline
    claims = leading_claims(certificate)
    rows = [("Predictor", certificate.posterior.describe(certificate.model, headline))]
    if certificate.n_training_rows:
        rows.append(("Trained on", counted(certificate.n_training_rows, "rows")))
    evidence = certificate.design.describe(certificate.claims, certificate.n_rows)
    if certificate.posterior.out_of_bag:
        judged = "pair of voters" if is_pairwise(headline.method) else "voter"
        evidence = (
            f"{certificate.n_rows:,} rows, out of bag: each {judged} is judged on at least "
            f"{headline.n:,} that it did not train on"
        )
    rows.append(("Evidence", evidence))
    if len(claims) == 1 and claims[0].metric != ErrorRate():
        rows.append(("Observed", _describe_observed(certificate, claims[0])))
    elif len(claims) == 1:
        observed = observed_of(claims[0])
        if certificate.predictor == "vote" and certificate.posterior.out_of_bag:
            observed += ", when each row is put to the voters that did not train on it"
        rows.append(("Observed error", observed))
    if baseline := _baseline(certificate):
        rows.append(("Baseline", baseline))
    if headline.family == "overall" and not asks_for_error_rate(certificate.claims):
        error = f"at most {bound_of(headline)}"
        if has_two_ends(headline):
            error = " to ".join(ends_of(headline))
        error += f" (observed {observed_of(headline)})"
        rows.append(("Error rate", f"{error}, as a separate statement"))
    rows += [
        ("Definition", f"{c.metric.title}: {c.metric.definition}")
        for c in claims
        if c.metric.definition
    ]
    if decision := certificate.decision:
        scale = "the model's probability; without one, the logistic function of its decision value"
        if (decision.centre, decision.spread) != (0, 1):
            value = f"(value - {decision.centre!r}) / {decision.spread!r}"
            scale = f"the logistic function of the model's standardised decision value, {value}"
        rows.append(("Score", scale))
        if math.isfinite(decision.threshold):
            rows.append(("Threshold", repr(decision.threshold)))
    kind = "a test of one fixed predictor" if certificate.kl is None else "a PAC-Bayes bound"
    methods = list(dict.fromkeys(claim.method for claim in claims))
    rows.append(("Method", f"{', '.join(methods)}{': each' if len(methods) > 1 else ','} {kind}"))
    if choices := _allowances(certificate):
        rows.append(("Allows for", "; ".join(choices)))
    return Section("Basis", rows=tuple(rows))


def _meaning(certificate: Certificate) -> Section:
    subject = "figure" if certificate.family("metrics") else "share of wrong predictions"
    luck = (
        "Evidence can be unlucky. Repeated on fresh evidence, the method gives a true bound at "
        f"least {confidence(certificate.delta)} of the time."
    )
    items = [certificate.design.meaning.format(figure=subject), luck]
    if certificate.intervals:
        ends = "Both ends of an interval hold together, so each is looser than a bound on one side."
        if not all("sides" in dict(claim.prices) for claim in leading_claims(certificate)):
            ends += " A target, and a method that bounds one side only, give no second end."
        items.append(ends)
    return Section("It means", items=tuple(items))


def _assumptions(certificate: Certificate) -> Section:
    design = certificate.design
    beyond = ", beyond what the bound allows for" if _allowances(certificate) else ""
    if certificate.posterior.out_of_bag:
        no_leak = "Each voter learned from its own sample alone, with nothing fitted beforehand."
    else:
        no_leak = design.no_leak.format(unit=design.unit, beyond=beyond)
    weighing = design.weighing(certificate.claims)
    if certificate.sample_weight:
        what = "every figure" if certificate.family("metrics") else "the error rate"
        effect = "" if design.states_shares else f": {what} is unweighted"
        weighing += f" sample_weight shaped the training only{effect}."
    items = (
        f"{design.independence.format(design=design)} {_class_shares(certificate)}".rstrip(),
        no_leak,
        f"This result was not picked as the best of several tries{beyond}.",
        weighing,
    )
    return Section("It assumes", items=items)


def describe(certificate: Certificate) -> list[Section]:
    sections = [_opening(certificate)]
    voiding = set(certificate.voiding)  # the opening has given these
    if caveats := tuple(caveat for caveat in certificate.caveats if caveat not in voiding):
        sections.append(Section("Caveats", items=caveats, is_warning=True))
    if certificate.info:
        sections.append(Section("Stated by the issuer", rows=tuple(certificate.info.items())))
    sections += [_basis(certificate), *subgroup_tables(certificate)]
    if certificate.proved:
        sections.append(_meaning(certificate))
    sections.append(_assumptions(certificate))
    if not certificate.family("metrics"):
        sections += class_tables(certificate)
    sections += confusion_table(certificate)
    if certificate.files:
        sections.append(Section("Files, with their SHA-256", rows=tuple(certificate.files.items())))
    return sections
