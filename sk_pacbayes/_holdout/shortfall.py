"""What would help where a threshold falls short of its target: more rows, or a better model.

This is advice, so it may read every row. It changes no decision and no bound.
"""

import math
from bisect import bisect_left

import numpy as np
from scipy.special import rel_entr

from sk_pacbayes._certificate.caveats import Caveat
from sk_pacbayes._certificate.claims import Decision
from sk_pacbayes._certificate.figures import figure, safely
from sk_pacbayes._certificate.threshold_grid import CANDIDATES
from sk_pacbayes._holdout.thresholds import ScoredRows, likely_bound, n_units
from sk_pacbayes._utils.checks import Floats
from sk_pacbayes.metrics import AcceptedErrorRate, Metric, Precision, Recall
from sk_pacbayes.metrics._base import name_of
from sk_pacbayes.metrics._predictions import Predictions

_MOST_UNITS = 10**12
# Fewer rows can easily miss a rare kind of row with a higher score, such as a tree's small leaf.
_FEWEST_FOR_HOPELESS = 1000


def _units_needed(decision: Decision, loss: float) -> int:
    """The fewest units at which this mean loss passes the test."""

    def passes(size: int) -> bool:
        return bool(likely_bound(loss * size, size, decision.level) <= decision.target_loss)

    return 1 + bisect_left(range(1, _MOST_UNITS), True, key=passes)


def _describe_count(metric: Metric, rows: ScoredRows, needed: int, present: int) -> str:
    if isinstance(metric, AcceptedErrorRate):
        which = "that are accepted"
    else:
        kinds: dict[type, str] = {Recall: "of the class", Precision: "that are predicted as"}
        which = f"{kinds.get(type(metric), 'outside the class')} {name_of(metric.labels[0])}"
    units = "groups with rows" if rows.design.grouped else "rows"
    return f"{needed:,} certifying {units} {which}, where there are {present:,}."


def _better_model_advice(
    decision: Decision, rows: ScoredRows, loss: float, least_losses: Floats, n_read: int
) -> str:
    """The advice where the most promising threshold misses the target, with this observed loss.

    ``least_losses`` has a lower confidence bound for each threshold at which any row counts. Only
    if all of them miss the target do the rows show that more would not help. Often they do not:
    the few rows with the highest scores could be as good as the target asks. And they say nothing
    of a threshold that none of them reaches, but that rarer rows might. ``n_read`` counts them.
    """
    metric = decision.metric
    verdict = (
        f"These {rows.design.unit} are too few to tell whether any threshold meets the target: "
        "more may help, or else it takes a better model, or an easier target."
    )
    if (
        n_read >= _FEWEST_FOR_HOPELESS
        and least_losses.size
        and least_losses.min() > decision.target_loss
    ):
        verdict = (
            f"Every threshold clearly falls short, so no number of {rows.design.unit} would do, "
            "unless rare ones score higher than any of these: a better model is needed, or an "
            "easier target."
        )
    seen = "has no row that counts"
    if not math.isnan(loss):
        seen = f"gives {figure(metric, metric.value(loss))}"
    text = f"The most promising threshold {seen}. {verdict}"
    if np.mean((rows.scores < CANDIDATES[1]) | (rows.scores >= CANDIDATES[-1])) > 0.5:
        text += (
            " Most scores are all but 0 or 1, where no threshold tells them apart; "
            "CalibratedClassifierCV may spread them."
        )
    if isinstance(metric, Precision):
        own = Recall(metric.label)
        needed = _units_needed(decision, 0)
        present = own.unit_losses(rows.at(0)).size
        if present < needed:
            text += f" Even a perfect model needs {_describe_count(own, rows, needed, present)}"
    return text


def _more_rows_advice(
    metric: Metric, rows: ScoredRows, needed: int, present: int, share: float, n_given: int
) -> str:
    """``share`` is that of all units that count for the metric."""
    if needed <= present:  # enough on average, but not in this draw
        needed = 2 * present
    text = (
        f"More {rows.design.unit} are needed: about "
        f"{_describe_count(metric, rows, needed, present)}"
    )
    if not share:
        return text
    growth = needed / (share * rows.n_units)
    if growth <= 1:  # chance left few of them on the certifying side
        growth = needed / max(present, needed / 2)
    in_all = f"{math.ceil(growth * n_given):,} {rows.design.unit} in all"
    return f"{text} With the same share set aside, that is about {in_all}."


def _more_rows_by_class(rows: Predictions, weights: Floats, growth: float) -> str:
    """With known shares, a rare class makes each mistake on a common one weigh much.

    ``growth`` would do for a plain sample. A bound by class has a wider margin, so ask for more.
    """
    short = int(np.argmax(np.bincount(rows.truth, weights**2)))  # it adds most to the variance
    label = name_of(list(rows.classes or ())[short])
    return (
        f"More rows are needed: about {max(2, math.ceil(2 * growth)):,} times as many, above all "
        f"of the class {label}, which has {np.sum(rows.truth == short):,} certifying rows."
    )


def _advice(
    decision: Decision, rows: ScoredRows, training: ScoredRows | None, given: Predictions
) -> str:
    metric = decision.metric
    own = rows.tally(decision.metric)
    errors, n = own if training is None else own + training.tally(metric)
    losses = errors / np.maximum(n, 1)
    hopeful = losses < decision.target_loss
    if training is None:  # the labels alone say which rows count
        shares = np.full(n.size, metric.unit_losses(given).size / n_units(given))
    else:
        shares = n / (rows.n_units + training.n_units)
        hopeful = hopeful & (n > 0)

    # A few right rows at the top may be luck, so judge by a bound that shares δ among all
    # thresholds.
    bounds = likely_bound(errors, n, decision.level / CANDIDATES.size)
    least_losses = 1 - likely_bound(n - errors, n, decision.level)
    if decision.met:  # by flagging every row, so the question is whether any other would do
        bounds[0] = least_losses[0] = math.inf
        hopeful[0] = False
    best = int(np.argmin(bounds))
    if least_losses[best] > decision.target_loss or not hopeful.any():
        loss = losses[best] if n[best] else math.nan
        return _better_model_advice(decision, rows, loss, least_losses[n > 0], n_units(given))

    # A unit that counts adds kl(loss‖target) to the evidence, so this threshold needs the fewest.
    gains = rel_entr(losses, decision.target_loss) + rel_entr(1 - losses, 1 - decision.target_loss)
    k = int(np.argmax(np.where(hopeful, gains * shares, -1)))
    needed = _units_needed(decision, losses[k])
    if (weights := rows.design.weights_for(metric, rows.at(0))) is not None:
        return _more_rows_by_class(rows.at(0), weights, needed / (shares[k] * rows.n_units))
    return _more_rows_advice(metric, rows, needed, int(own[1, k]), shares[k], n_units(given))


def flags_every_row(decision: Decision) -> bool:
    return isinstance(decision.metric, Recall) and decision.threshold == 0


def shortfall_caveat(
    decision: Decision, rows: ScoredRows, training: ScoredRows | None, given: Predictions
) -> str:
    """``given`` has the labels and groups of all rows that ``fit`` got."""
    target = decision.metric.sentence(safely(decision.metric, decision.target))
    advice = _advice(decision, rows, training, given)
    if decision.met:
        text = f"The target, that {target}, is met only by flagging every row. {advice}"
        return Caveat.of("flags-every-row", text)
    safe = "no row passes the threshold"
    if flags_every_row(decision):
        safe = "every row is flagged"
    text = f"The target is not met, so {safe}: there is no proof that {target}. {advice}"
    return Caveat.of("target-not-met", text)
