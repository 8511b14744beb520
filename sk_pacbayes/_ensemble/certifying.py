"""Choosing the weights of a vote or a Gibbs classifier, and measuring it on the certifying rows.

``certify_ensemble`` has three routes:

- Weights that came from the training rows make one fixed model. Its bound reads its errors.
- A "counted vote" gives each voter a whole number of votes, its "ballots". They are searched for on
  the certifying rows. The bound reads the vote's errors too, with a penalty for the search.
- Other weights minimise a PAC-Bayes bound, which reads the losses of the voters and of their pairs.

Each route gives a draft: a certificate with its evidence, whose bounds are still to be computed.
The rows are out of bag if ``sample.unseen`` is set.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from sk_pacbayes._certificate.certificate import Certificate
from sk_pacbayes._certificate.claims import Claim
from sk_pacbayes._certificate.confusion import confusion_of
from sk_pacbayes._certificate.counted_vote import CountedVote
from sk_pacbayes._certificate.designs import design_for
from sk_pacbayes._certificate.evidence import Evidence
from sk_pacbayes._certificate.methods import (
    METHODS,
    SELF_BOUNDING,
    BoundTerms,
    method_on_a_part,
    methods_for,
)
from sk_pacbayes._certificate.posterior import WeightedVoters
from sk_pacbayes._ensemble.measuring import MeasureRequest, Sample, measure
from sk_pacbayes._ensemble.tallies import VoteSource
from sk_pacbayes._ensemble.weights.losses import NO_PAIRS, Losses, LossSums, evidence_from
from sk_pacbayes._ensemble.weights.margin_table import read_margin_table
from sk_pacbayes._ensemble.weights.prior import draw_private
from sk_pacbayes._ensemble.weights.self_bounding import fit_weights
from sk_pacbayes._ensemble.weights.settings import (
    MAX_PAIRWISE_VOTERS,
    FittedWeights,
    Settings,
    pruned,
)
from sk_pacbayes._ensemble.weights.vote_search import search_ballots
from sk_pacbayes._holdout.asked_metrics import MetricRequest
from sk_pacbayes._holdout.fixed_model import measure_fixed_model, positions_of
from sk_pacbayes._utils.checks import Floats, Ints
from sk_pacbayes._utils.labels import Labels
from sk_pacbayes._utils.parallel import Workers
from sk_pacbayes.bounds._counted import vote_kl
from sk_pacbayes.bounds._kl import divergence
from sk_pacbayes.metrics import ErrorRate, Recall
from sk_pacbayes.metrics._predictions import Predictions

# The overall evidence serves every method that compare_bounds may ask for.
_OVERALL = {
    "vote": ("risk", "errors", "n_pairs", "joint_error", "disagreement"),
    "gibbs": ("risk", "voter_risks", "voter_counts"),
}


@dataclass(frozen=True)
class EnsemblePredictor:
    """All that is fixed before the first certifying row is read.

    Attributes
    ----------
    model : the voters in words, for the certificate
    soft : whether the voters give probabilities, and not labels
    choice : the weights, if the method needs them fixed before the certifying rows are read
    epsilon, seed : the privacy and the seed of a prior that is still to be drawn from ``prior``
    known : the classes that the voters were trained on, if that is known
    ties_err : whether a tie counts as an error, since someone else will break it
    """

    source: VoteSource
    settings: Settings
    prior: Floats
    model: str
    names: Sequence[str]
    soft: bool = False
    choice: FittedWeights | None = None
    epsilon: float | None = None
    seed: int = 0
    known: Labels | None = None
    ties_err: bool = False

    def vote(self, weights: Floats) -> MeasureRequest:
        """What to measure for the vote with these weights."""
        exact_ties = self.settings.exact_ties
        return MeasureRequest(
            self.source, self.soft, weights, exact_ties=exact_ties, ties_err=self.ties_err
        )


class MeasuredEnsemble(NamedTuple):
    """The draft certificate, the weights that it is about, and each voter's mean loss."""

    draft: Certificate
    choice: FittedWeights
    voter_risks: Floats


def _fit_weights_on_sample(
    predictor: EnsemblePredictor, sample: Sample, workers: Workers
) -> tuple[FittedWeights, Floats, LossSums]:
    """The weights, the prior that they were fitted from, and the sums that they were fitted on."""
    settings = predictor.settings
    prior = predictor.prior
    source = predictor.source
    pairs = settings.pairwise
    if sample.unseen is not None and settings.predictor == "vote":
        pairs = len(source) <= MAX_PAIRWISE_VOTERS  # out of bag, no other pass gives them
    request = MeasureRequest(
        source, predictor.soft, pairs=pairs, log_loss=settings.posterior == "bayes"
    )
    sums = measure(request, sample, workers)
    losses = Losses.from_sums(sums)
    if predictor.epsilon is not None:
        prior = draw_private(prior, losses, predictor.epsilon, predictor.seed)
    binary = not predictor.soft and sample.groups is None
    terms = BoundTerms(settings.delta, 0.0, prior, prior, binary, epsilon=predictor.epsilon)
    with workers.stage("Optimising weights", None, "steps") as progress:
        choice = fit_weights(settings, losses, terms, progress.advance)
    return pruned(choice, settings), prior, sums


def _measure_vote_out_of_bag(
    request: MeasureRequest, weights: Floats, sample: Sample, workers: Workers
) -> tuple[list[Evidence], Ints]:
    """The evidence for each class, and the vote's prediction for each row.

    Each pair of voters has its own rows in each class, so the classes are measured one at a time.
    """
    class_evidence = [NO_PAIRS] * request.source.classes.size
    predicted = np.empty(sample.rows.size, int)
    with workers.stage("Evaluating the vote on each class", sample.rows.size, "rows") as progress:
        for label in np.unique(sample.truth):
            rows = np.flatnonzero(sample.truth == label)
            sums = measure(request, sample.part(rows), replace(workers, verbose=0))
            class_evidence[label] = Losses.from_sums(sums).evidence(weights)
            predicted[rows] = np.concatenate(sums.predicted)
            progress.advance(rows.size)
    return class_evidence, predicted


def _draft_from_voter_losses(
    predictor: EnsemblePredictor, weights: Floats, sums: LossSums, sample: Sample, workers: Workers
) -> Certificate:
    """The claims for a PAC-Bayes bound, which reads the voters' losses, not the vote's errors."""
    settings = predictor.settings
    labels = predictor.source.classes.tolist()
    request = predictor.vote(weights)
    predicted = None
    if settings.predictor == "vote" and sample.unseen is not None:
        request = replace(request, pairs=settings.rule.pairwise)
        class_evidence, predicted = _measure_vote_out_of_bag(request, weights, sample, workers)
    else:
        if settings.predictor == "vote":
            sums = measure(request, sample, workers)
            predicted = np.concatenate(sums.predicted)
        class_evidence = [evidence_from(sums, weights, k) for k in range(len(labels))]
    overall = evidence_from(sums, weights)
    if predicted is None:  # a Gibbs classifier's error rate is its risk
        observed = overall.risk
        class_losses = [
            e.risk if rows.any() else None
            for e, rows in zip(class_evidence, sums.counted, strict=True)
        ]
    else:
        # Out of bag, a row on which no voter votes does not count. Its prediction is coded as
        # len(labels).
        row_weights = (predicted < len(labels)) * (
            1.0 if sample.row_weights is None else sample.row_weights
        )
        wrong = np.bincount(sample.truth, row_weights * (predicted != sample.truth), len(labels))
        voted = np.bincount(sample.truth, row_weights, len(labels))
        observed = min(1.0, float(wrong.sum() / voted.sum())) if voted.any() else 1.0
        class_losses = [float(w / v) if v else None for w, v in zip(wrong, voted, strict=True)]
        if sample.unseen is None:
            overall = replace(overall, errors=min(float(wrong.sum()), float(overall.n)))
    headline = Claim(
        metric=ErrorRate(),
        family="overall",
        method=settings.method,
        evidence=overall.only(_OVERALL[settings.predictor]),
        n_rows=sample.rows.size,
        observed_loss=observed,
    )
    design = design_for(sample.groups)
    draft = Certificate(
        claims=(headline,),
        delta=settings.delta,
        model=predictor.model,
        design=design,
        n_rows=sample.rows.size,
        baseline=design.baseline(Predictions(sample.truth, sample.truth, groups=sample.groups)),
    )
    if predicted is not None and sample.unseen is None:  # out of bag, each row has another vote
        rows = Predictions(sample.truth, predicted, positions_of(predictor.source.classes))
        draft = replace(draft, confusion=confusion_of(rows))
    if design.grouped:
        return draft
    method = method_on_a_part(settings.predictor, settings.method)
    sizes = np.bincount(sample.truth, minlength=len(labels)).tolist()
    class_claims = (
        Claim(
            metric=Recall(label),
            family="classes",
            method=method,
            evidence=evidence.only(METHODS[settings.predictor][method].reads),
            n_rows=size,
            observed_loss=loss,
        )
        for label, evidence, size, loss in zip(
            labels, class_evidence, sizes, class_losses, strict=True
        )
    )
    return replace(draft, claims=(headline, *class_claims))


def _draft_from_vote_errors(
    predictor: EnsemblePredictor, weights: Floats, sums: LossSums, sample: Sample
) -> Certificate:
    """The draft of the vote as one fixed predictor, with the evidence of the other vote bounds."""
    classes = positions_of(predictor.source.classes)
    rows = Predictions(sample.truth, np.concatenate(sums.predicted), classes, groups=sample.groups)
    request = MetricRequest("classification", predictor.settings.delta)
    draft = measure_fixed_model(request, rows, predictor.model, predictor.known)
    statistics = evidence_from(sums, weights).only(_OVERALL["vote"]).measured()
    overall = replace(draft.headline, evidence=replace(draft.headline.evidence, **statistics))
    return replace(draft, claims=(overall, *draft.claims[1:]))


def _counted_vote(
    predictor: EnsemblePredictor, ballots: Ints | None, sample: Sample, workers: Workers
) -> MeasuredEnsemble:
    """One counted vote, measured on all rows like a fixed model, with the KL of its ballots."""
    used = [] if ballots is None else np.flatnonzero(ballots).tolist()
    posterior = CountedVote(
        ballots=None if ballots is None else tuple(ballots.tolist()),
        names=tuple(predictor.names[i] for i in used),
        prior=tuple(predictor.prior.tolist()),
        kl=vote_kl(ballots, predictor.prior),
        voting="soft" if predictor.soft else "hard",
        ties_err=predictor.ties_err,
        compared=("occam", *SELF_BOUNDING),
    )
    weights = np.array(posterior.weights)
    sums = measure(predictor.vote(weights), sample, workers)
    draft = _draft_from_vote_errors(predictor, weights, sums, sample)
    claims = posterior.restated(draft.claims)
    if predictor.ties_err:  # precision and the confusion table depend on where each tie goes
        draft = replace(draft, confusion=())
        claims = tuple(claim for claim in claims if claim.family != "predicted_classes")
    draft = replace(draft, claims=claims, posterior=posterior)
    return MeasuredEnsemble(draft, FittedWeights(weights), Losses.from_sums(sums).risks)


def _best_counted_vote(
    predictor: EnsemblePredictor, sample: Sample, workers: Workers
) -> MeasuredEnsemble:
    """Measure a few promising votes, and keep the one with the least bound.

    The bound holds for all counted votes at once, so this choice needs no further penalty.
    """
    settings = predictor.settings
    prior = predictor.prior
    finalists: list[Ints | None] = [None]  # None is the vote whose weights are the prior
    has_choice = np.count_nonzero(prior) > 1 and predictor.source.classes.size > 1
    if has_choice and settings.posterior != "prior":
        table = read_margin_table(predictor.vote(prior), prior, sample, workers)
        with workers.stage("Searching for ballots", None, "votes") as progress:
            finalists += search_ballots(table, prior, settings.delta, progress.advance)

    def bound(measured: MeasuredEnsemble) -> float:
        draft = measured.draft
        return draft.prover.proved([draft.headline])[0].bound

    return min((_counted_vote(predictor, each, sample, workers) for each in finalists), key=bound)


def certify_ensemble(
    predictor: EnsemblePredictor, sample: Sample, workers: Workers
) -> MeasuredEnsemble:
    """Choose the weights, unless they are fixed already, and measure the result on ``sample``."""
    settings = predictor.settings
    if settings.counts_ballots:
        return _best_counted_vote(predictor, sample, workers)
    choice = predictor.choice
    prior = predictor.prior
    kl = None
    if choice is not None:
        sums = measure(predictor.vote(choice.weights), sample, workers)
        draft = _draft_from_vote_errors(predictor, choice.weights, sums, sample)
    else:
        choice, prior, sums = _fit_weights_on_sample(predictor, sample, workers)
        kl = divergence(choice.weights, prior)
        draft = _draft_from_voter_losses(predictor, choice.weights, sums, sample, workers)
    posterior = weighted_voters(
        settings,
        choice,
        prior,
        kl=kl,
        voting="soft" if predictor.soft else "hard",
        holdout="split" if sample.unseen is None else "oob",
        epsilon=predictor.epsilon,
    )
    draft = replace(draft, posterior=posterior)
    if settings.lam is None and settings.rule.grid:
        # The λ that suits all rows is a poor one for a small class, so each class picks its own.
        draft = replace(draft, claims=draft.prover.with_class_lams(draft.claims))
    return MeasuredEnsemble(draft, choice, Losses.from_sums(sums).risks)


def measured_again(
    draft: Certificate, predictor: EnsemblePredictor, sample: Sample, workers: Workers
) -> Certificate:
    """The claims of the draft with their evidence on other rows, for the same weights.

    ``fit`` uses it to measure the certifying rows that have no copy among the training rows.
    """
    weights = np.array(draft.weights)
    sums = measure(predictor.vote(weights), sample, workers)
    if predictor.settings.reads_the_vote:
        return _draft_from_vote_errors(predictor, weights, sums, sample)
    return replace(
        draft, claims=_draft_from_voter_losses(predictor, weights, sums, sample, workers).claims
    )


def weighted_voters(
    settings: Settings, choice: FittedWeights, prior: Floats, **fields: Any
) -> WeightedVoters:
    """The record of the weights for a certificate, with any further ``fields``."""
    fields |= {"combination": settings.predictor, "weighting": settings.posterior}
    return WeightedVoters(
        weights=tuple(choice.weights.tolist()),
        prior=tuple(prior.tolist()),
        lam=choice.lam,
        n_lams=choice.n_lams,
        compared=tuple(methods_for(settings.predictor)),
        **fields,
    )
