"""Certificates from a table that any framework can make: its voters' labels, or their losses."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from sk_pacbayes._base.split_data import CertifyingRows
from sk_pacbayes._certificate.certificate import Certificate
from sk_pacbayes._certificate.claims import Claim
from sk_pacbayes._certificate.designs import claim_from_losses, design_for
from sk_pacbayes._certificate.issuing import announced
from sk_pacbayes._certificate.methods import BoundTerms, choices_for
from sk_pacbayes._diagnostics.argument_checks import index_caveats
from sk_pacbayes._diagnostics.label_mismatch import mismatch_caveats
from sk_pacbayes._ensemble.certifying import EnsemblePredictor, certify_ensemble, weighted_voters
from sk_pacbayes._ensemble.measuring import Sample
from sk_pacbayes._ensemble.voters.ensemble_members import describe_names
from sk_pacbayes._ensemble.weights.losses import Losses
from sk_pacbayes._ensemble.weights.prior import prior_kind, prior_weights
from sk_pacbayes._ensemble.weights.self_bounding import fit_weights
from sk_pacbayes._ensemble.weights.settings import FittedWeights, Settings, resolve_settings
from sk_pacbayes._utils.checks import (
    Floats,
    Ints,
    check_chance,
    check_choice,
    check_weights,
    refusal,
)
from sk_pacbayes._utils.labels import (
    Labels,
    as_floats,
    check_discrete,
    check_groups,
    check_labels,
    distinct,
    plain_values,
    position_type,
    positions,
    union,
)
from sk_pacbayes._utils.parallel import Workers
from sk_pacbayes._utils.rows import as_table, chunks, is_frame, row_weights, take
from sk_pacbayes.bounds._kl import divergence
from sk_pacbayes.metrics import Loss
from sk_pacbayes.metrics._base import group_means, scaled


def _is_run(classes: Labels) -> bool:
    return classes.dtype.kind in "iu" and int(classes[-1]) - int(classes[0]) == classes.size - 1


@dataclass(frozen=True)
class RecordedVotes:
    """Votes that were cast elsewhere. Its rows are the labels themselves, a column a voter."""

    classes: Labels
    n_voters: int

    @classmethod
    def of(cls, table: Any, true_classes: Labels, name: str) -> "RecordedVotes":
        """Check every label in the table, and add the classes that only the voters name."""
        classes = true_classes
        for part in chunks(table, table.shape[0]):
            labels = plain_values(take(table, part), name, first_row=part.start)
            whole = labels.dtype.kind in "iub" and _is_run(classes)
            if not (whole and labels.min() >= classes[0] and labels.max() <= classes[-1]):
                classes = union(classes, distinct(check_discrete(labels, name)), name)
        return cls(classes, table.shape[1])

    def __len__(self) -> int:
        return self.n_voters

    def votes(self, X: Any) -> Ints:
        labels = np.asarray(X)
        if labels.dtype.kind in "iu" and _is_run(self.classes):
            # Both sides wrap round alike in the small type, so the difference is exact.
            small = position_type(self.classes.size)
            return (labels.astype(small) - self.classes[:1].astype(small)).T
        return positions(labels, self.classes).T

    def probabilities(self, X: Any) -> Iterator[Floats]:
        raise ValueError("A record of labels has no probabilities.")


def _fixed_prior(prior: Any, table: Any) -> Floats:
    names: list[Any] = list(table.columns if is_frame(table) else range(table.shape[1]))
    if prior_kind(prior, names) != "fixed":
        raise refusal("prior", prior, "fixed weights, since there are no training rows and no seed")
    return prior_weights(prior, names, check_weights("prior", None, len(names)))


def certify_votes(
    votes: Any,
    y: Any,
    *,
    method: str = "occam",
    prior: Any = None,
    delta: float = 0.05,
    groups: Any = None,
) -> Certificate:
    """Weigh and certify an ensemble from any framework, from its voters' labels.

    The bound is on the plurality vote with ``certificate.weights``. The rows must be new to all
    voters.

    Read more in :doc:`/choosing`.

    Parameters
    ----------
    votes : array-like or data frame of shape (n_samples, n_voters)
        Each voter's label for each row. A frame's columns name the voters.
    y : array-like of shape (n_samples,)
        The true labels.
    method : str, default="occam"
        The bound, which the weights minimise; it holds however ties are broken. "occam" gives a few
        voters whole numbers of ballots, or keeps the prior if that has the lower bound. "c-bound",
        "chebyshev", "tandem" and "first-order" allow any weights, and are several times looser.
        Under "binomial" the weights are the prior, and a tie must go to the first class in sorted
        order.
    prior : array-like, dict or HierarchicalPrior of those, default=None
        Weights that do not depend on the rows; equal if None.
    delta : float, default=0.05
        The chance that the bound is allowed to fail.
    groups : array-like of shape (n_samples,), default=None
        The unit of each row, if groups and not rows are independent.

    Returns
    -------
    Certificate
        Its ``weights`` and ``ballots`` follow the columns of ``votes``.

    See Also
    --------
    PACBayesMajorityVote : Trains the voters too, and predicts.
    certify_losses : Takes losses in place of labels.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = rng.integers(2, size=2000)
    >>> error_rates = [0.2, 0.5, 0.2, 0.5, 0.2, 0.5]
    >>> votes = y[:, None] ^ (rng.random((2000, 6)) < error_rates)
    >>> certificate = certify_votes(votes, y)
    >>> certificate.ballots, round(certificate.bound, 2)
    ((1, 0, 1, 0, 1, 0), 0.14)
    """
    table = as_table(votes, "votes")
    if len(table.shape) != 2 or not table.shape[1] or sparse.issparse(table):
        raise ValueError(
            "votes must be a dense table with a column for each voter; got the shape "
            f"{table.shape}. For one model's output, use certify_predictions."
        )
    n_rows, n_voters = table.shape
    labels = check_labels(y, n_rows)
    units = check_groups(groups, n_rows)
    weights = _fixed_prior(prior, table)
    check_choice("method", method, choices_for("vote"))
    settings = resolve_settings("vote", method=method, delta=delta, prior="fixed")
    settings.check_size(n_voters)
    source = RecordedVotes.of(table, distinct(labels), "votes")
    if is_frame(table):
        names = list(map(str, table.columns))
        model = describe_names(names)
    else:
        names = [f"column {position}" for position in range(n_voters)]
        model = f"{n_voters:,} external voter(s)"
    predictor = EnsemblePredictor(
        source, settings, weights, model, names, ties_err=settings.counts_ballots
    )
    if settings.rule.needs_fixed_predictor:
        predictor = replace(
            predictor,
            settings=replace(settings, posterior="prior"),
            choice=FittedWeights(weights),
            model=f"{model}, with ties going to the first class in sorted order",
        )
    caveats = index_caveats(votes=votes, y=y, groups=groups)
    if source.classes.size > distinct(labels).size:  # the voters name a class that y lacks
        parts = (plain_values(take(table, part), "votes") for part in chunks(table, n_rows))
        caveats += mismatch_caveats(labels, distinct(np.concatenate(list(map(distinct, parts)))))
    sample = Sample.of(
        CertifyingRows(table, np.arange(n_rows), labels, units, None), source.classes
    )
    return announced(certify_ensemble(predictor, sample, Workers(1)).draft, caveats)


def _tempered(
    table: Any, metric: Loss, settings: Settings, prior: Floats, groups: Ints | None
) -> Certificate:
    n_rows, size = table.shape
    weights = np.ones(n_rows) if groups is None else row_weights(groups)
    sums = np.zeros(size)
    binary = groups is None
    for part in chunks(table, n_rows, size):
        losses = scaled(as_floats(take(table, part), "losses", part.start), *metric.range, "A loss")
        sums += weights[part] @ losses
        # On losses of 0 and 1 the binomial bound is the mean bound, which holds for any loss.
        binary = binary and bool(np.all((losses == 0) | (losses == 1)))
    n = round(weights.sum())
    found = Losses(np.minimum(1, sums / n), np.full(size, float(n)))
    choice = fit_weights(
        settings, found, BoundTerms(settings.delta, 0.0, prior, prior, binary), int
    )
    evidence = found.evidence(choice.weights).only(("risk", "voter_risks", "voter_counts"))
    claim = Claim(
        metric=metric,
        family="metrics",
        method=settings.method,
        evidence=evidence,
        n_rows=n_rows,
        observed_loss=evidence.risk,
    )
    return Certificate(
        claims=(claim,),
        delta=settings.delta,
        model=f"{size:,} hypothesis(es)",
        design=design_for(groups),
        n_rows=n_rows,
        posterior=weighted_voters(
            settings,
            choice,
            prior,
            kl=divergence(choice.weights, prior),
            voting="hard" if binary else "soft",
        ),
    )


def certify_losses(
    losses: Any,
    *,
    low: float = 0,
    high: float = 1,
    method: str = "auto",
    prior: Any = None,
    lam: float | str = "auto",
    delta: float = 0.05,
    groups: Any = None,
) -> Certificate:
    """Bound the mean of any loss, from any framework.

    A vector holds the losses of one fixed predictor, and gets the exact mean bound. A table has a
    column for each hypothesis. It gets the tempered posterior, and a PAC-Bayes bound on the mean
    loss of a hypothesis drawn from it. The rows must be new to all of them.

    Read more in :doc:`/metrics`.

    Parameters
    ----------
    losses : array-like of shape (n_samples,) or (n_samples, n_hypotheses)
        The loss on each row.
    low, high : float, default=0 and 1
        The range of the loss on any possible row, fixed beforehand. A loss outside it is an error.
    method : str, default="auto"
        For a table, the bound: "kl", "mcallester", "catoni", "hoeffding", "occam" or "localized".
        "auto" is "catoni" with ``lam="auto"``, and else "kl".
    prior : array-like, dict or HierarchicalPrior of those, default=None
        For a table, weights that do not depend on the rows; equal if None.
    lam : float or "auto", default="auto"
        For a table, λ, on losses that are scaled to run from 0 to 1. "auto" minimises the bound,
        and pays for the choice where the method asks it.
    delta : float, default=0.05
        The chance that the bound is allowed to fail.
    groups : array-like of shape (n_samples,), default=None
        The unit of each row, if groups and not rows are independent.

    Returns
    -------
    Certificate
        Its ``bound`` is in the units of the loss. Its ``weights`` follow the columns of a table.

    See Also
    --------
    certify_votes : Bounds a vote, from its voters' labels.
    sk_pacbayes.metrics.Loss : A loss of your own, as a metric of a model.

    Examples
    --------
    >>> round(certify_losses([1, 2, 3, 4, 5], high=10).bound, 3)
    6.236
    """
    metric = Loss(None, low=low, high=high, name="loss")
    table = as_table(losses, "losses")
    if len(table.shape) > 2 or 0 in table.shape or sparse.issparse(table):
        raise ValueError(
            "losses must be a vector, or a dense table with a column for each hypothesis; got the "
            f"shape {table.shape}."
        )
    units = check_groups(groups, table.shape[0])
    caveats = index_caveats(losses=losses, groups=groups)
    if len(table.shape) == 2:
        settings = resolve_settings(
            "gibbs", method=method, delta=delta, prior="fixed", posterior="tempered", lam=lam
        )
        weights = _fixed_prior(prior, table)
        return announced(_tempered(table, metric, settings, weights, units), caveats)
    if method not in ("auto", "mean") or prior is not None or lam != "auto":
        raise ValueError(
            "method, prior and lam are for a table with a column for each hypothesis. A vector is "
            "one fixed predictor, and gets the mean bound."
        )
    values = group_means(scaled(as_floats(table, "losses"), *metric.range, "A loss"), units)
    draft = Certificate(
        claims=(claim_from_losses(metric, values, "metrics", table.shape[0]),),
        delta=check_chance("delta", delta),
        model="a fixed model",
        design=design_for(units),
        n_rows=table.shape[0],
    )
    return announced(draft, caveats)
