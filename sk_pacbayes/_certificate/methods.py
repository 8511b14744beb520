"""The table of methods: how each turns evidence into a bound, and where it applies.

Stored certificates name their methods, so a released one never changes: add a new name.

In a "counted vote" each voter's weight is a whole number, its ballots. The prior gives each such
vote a chance π, and ``kl`` is then ``ln(1/π)``. See ``bounds._counted``.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
from scipy import stats

from sk_pacbayes import bounds
from sk_pacbayes._certificate.evidence import Evidence, Pairs
from sk_pacbayes._certificate.json_forms import Numbers
from sk_pacbayes._utils.checks import Floats
from sk_pacbayes.bounds._auc import auc_loss_bound
from sk_pacbayes.bounds._binomial import LEAST_LEVEL, chernoff, clopper_pearson
from sk_pacbayes.bounds._counted import binomial_with_kl
from sk_pacbayes.bounds._gibbs import kl_budget, pinsker
from sk_pacbayes.bounds._kl import divergence, kl_upper, round_up
from sk_pacbayes.bounds._mean import ratio_bound
from sk_pacbayes.bounds._vote import Tangent, c_bound_tangent, chebyshev_tangent, tandem_tangent


@dataclass(frozen=True)
class BoundTerms:
    """All that a bound needs beside the evidence. ``delta`` is this one bound's share of δ."""

    delta: float
    kl: float
    weights: Floats
    prior: Floats
    binary_losses: bool  # whether each unit's loss is 0 or 1
    lam: float = math.nan
    epsilon: float | None = None
    quantile: float = math.nan


@dataclass(frozen=True)
class Method:
    """One row of the table.

    Attributes
    ----------
    formula : the bound, from the terms, ``n`` of 1 or more, and what it reads
    reads : the fields of the evidence that it uses, beside ``n``
    may_read : further fields, which may be None. The formula gets them after those of ``reads``
    tangent : the bound with its derivatives, for a method that is minimised by descent
    grid : only for a bound whose λ is fixed beforehand. From ``n`` and δ, it gives the values of λ
        among which "auto" picks
    needs_fixed_predictor : the weights must not see the certifying rows
    tempered_only : it holds only for the posterior tempered on the rows and loss that it bounds
    out_of_bag, private : whether it holds out of bag, and with a private prior
    two_sided : whether it holds for one minus the loss as well, and so gives a lower bound
    worst : the bound without evidence
    offered : whether it is a choice for ``method=``. If not, the kind of loss decides
    """

    formula: Callable[..., float]
    reads: tuple[str, ...] = ("risk",)
    tangent: Callable[..., Tangent] | None = None
    grid: Callable[[int, float], Floats] | None = None
    needs_fixed_predictor: bool = False
    tempered_only: bool = False
    out_of_bag: bool = True
    private: bool = False
    two_sided: bool = False
    worst: float = 1.0
    offered: bool = True
    may_read: tuple[str, ...] = ()

    @property
    def pairwise(self) -> bool:
        return "n_pairs" in self.reads

    def arguments(self, evidence: Evidence) -> list[Any]:
        return [getattr(evidence, name) for name in ("n", *self.reads)]

    def bound(self, evidence: Evidence, terms: BoundTerms) -> float:
        # Out of bag, n is the smallest count of any voter. A method that reads each voter's own
        # count still has evidence when that n is 0.
        no_rows = not evidence.n and "voter_counts" not in self.reads
        arguments = self.arguments(evidence)
        missing = any(each is None for each in arguments)
        if no_rows or missing or (self.pairwise and not evidence.n_pairs):
            return self.worst
        return self.formula(terms, *arguments, *(getattr(evidence, x) for x in self.may_read))

    def floor(self, evidence: Evidence, terms: BoundTerms, slack: float = 0.0) -> float:
        """The lower bound, for a method that is ``two_sided``. ``slack`` is as in ``mirrored``."""
        if math.isinf(self.worst):  # only the methods for a quantile have no finite worst value
            other = replace(terms, quantile=1 - terms.quantile)
            return max(0.0, -self.bound(evidence.mirrored(quantile=True), other))
        # The margin is for the rounding of one minus each loss, and of one minus the bound.
        return max(0.0, 1 - self.bound(evidence.mirrored(slack=slack), terms) - 1e-15)


# Thousands of classes or subgroups share a few pairs of counts.
_binomial_bound = lru_cache(4096)(bounds.binomial_bound)
_binomial_with_kl = lru_cache(4096)(binomial_with_kl)


def _binomial(t: BoundTerms, n: int, errors: float) -> float:
    if t.binary_losses:
        return _binomial_bound(round(errors), n, delta=t.delta)
    return chernoff(min(1.0, errors / n), n, t.delta)  # for any loss from 0 to 1


def _mean(
    t: BoundTerms, n: int, values: Numbers, counts: Numbers, all_pairs: float | None
) -> float:
    # Only an AUC claim from version 0.3 has all_pairs, the loss on all pairs of rows. That version
    # bounded a sample of pairs, and raised the bound by as much as the sample did better than all
    # pairs. The same is done here, so that its stored certificates still verify.
    raised_by = max(0.0, (all_pairs or 0.0) - float(np.dot(values, counts)) / n)
    return min(1.0, bounds.mean_bound(values, counts, delta=t.delta) + raised_by)


def _auc(t: BoundTerms, n: int, errors: float, in_order: Numbers) -> float:
    return auc_loss_bound(min(1.0, errors / n), in_order, n, t.delta)


def _running(t: BoundTerms, n: int, values: Numbers, counts: Numbers) -> float:
    return bounds.running_bound(values, counts, delta=t.delta)


def _quantile(t: BoundTerms, n: int, values: Numbers, counts: Numbers) -> float:
    """The j-th smallest value, for the smallest j with ``Pr[Bin(n, q) ≥ j] ≤ δ``."""
    # The margin covers the rounding of the tail.
    proved = stats.binom.sf(np.cumsum(counts) - 1, n, t.quantile) <= t.delta * (1 - 1e-10)
    return float(values[int(proved.argmax())]) if proved.any() else math.inf


def _ratio(t: BoundTerms, n: int, pairs: Pairs) -> float:
    return ratio_bound(np.array(pairs.wrong), np.array(pairs.right), pairs.counts, t.delta)


def _bound_on_part(t: BoundTerms, part: Evidence) -> float:
    """The bound on the mean loss of one fixed predictor, in one of a claim's parts."""
    method = _FIXED["binomial" if part.values is None else "mean"]
    return method.bound(part, replace(t, binary_losses=True))


def _ladder(t: BoundTerms, n: int, limits: Numbers, parts: tuple[Evidence, ...]) -> float:
    """The least limit that at most ``1 − q`` of the errors are proved to exceed.

    ``limits`` are the candidates in increasing order, and each of ``parts`` is the evidence on the
    share of errors above one of them.

    The mean bound falls as the limit grows. So if a limit below the true quantile passes, the test
    just below that quantile passes too. Only that one test can mislead, so δ need not be divided.
    """
    place = bisect_left(parts, True, key=lambda part: _bound_on_part(t, part) <= 1 - t.quantile)
    return float(limits[place]) if place < len(parts) else math.inf


def _pooled_sum(t: BoundTerms, parts: Sequence[Evidence]) -> float:
    """A bound on the weighted sum of the classes' mean losses, from all their rows at once.

    The rows are independent but not alike, which is enough for Hoeffding's theorem. Each adds at
    most ``scale / n`` to the observed sum. A class without rows takes the worst value.
    """
    seen = [part for part in parts if part.n]
    if len(seen) < 2:
        return sum((part.weight or 0) * _bound_on_part(t, part) for part in parts)
    weights, sizes, errors = np.array([(part.weight, part.n, part.errors) for part in seen]).T
    n = int(sizes.sum())
    scale = n * np.max(weights / sizes)
    observed = weights @ (errors / sizes)
    # The theorem applies to the losses, and to one minus them. Both bounds grow with the same
    # observed sum, so they fail together, and taking the smaller costs nothing.
    direct = scale * chernoff(min(1.0, observed / scale), n, t.delta)
    least_gain = scale * (
        1 - chernoff(min(1.0, 1 - (weights.sum() - observed) / scale), n, t.delta)
    )
    unseen = sum(part.weight or 0 for part in parts if not part.n)
    return unseen + float(min(direct, weights.sum() - least_gain))


def _prevalence(
    t: BoundTerms,
    n: int,
    parts: tuple[Evidence, ...],
    gains: tuple[Evidence, ...] | None,
    pooled: bool = False,
) -> float:
    """``B/(B + G)``, with the classes' losses bounded from above and their gains from below.

    ``known_shares`` defines the sums ``B`` and ``G``. Each sum is split into pools of classes: one
    pool for each class, or, if ``pooled``, one for them all. The pools share δ equally.
    """
    loss_pools, gain_pools = (
        [classes] if pooled and classes else [(part,) for part in classes]
        for classes in (parts, gains or ())
    )
    per_pool = replace(t, delta=t.delta / max(1, len(loss_pools) + len(gain_pools)))
    wrong = sum(_pooled_sum(per_pool, pool) for pool in loss_pools)
    if gains is None:
        return round_up(wrong)
    not_right = sum(
        _pooled_sum(per_pool, [part.mirrored() for part in pool]) for pool in gain_pools
    )
    right = sum(part.weight or 0 for part in gains) - not_right
    return round_up(wrong / (wrong + right)) if right > 0 else 1.0


def _kl(t: BoundTerms, n: int, risk: float) -> float:
    return round_up(kl_upper(risk, kl_budget(t.kl, n, t.delta, t.epsilon)))


def _mcallester(t: BoundTerms, n: int, risk: float) -> float:
    return pinsker(risk, kl_budget(t.kl, n, t.delta, t.epsilon))


def _at_lam(bound: Callable[..., float], t: BoundTerms, n: int, risk: float) -> float:
    return bound(risk, t.kl, n, lam=t.lam, delta=t.delta)


def _localized(t: BoundTerms, n: int, risk: float) -> float:
    return bounds.localized_bound(risk, n, lam=t.lam, delta=t.delta)


def voter_bounds(t: BoundTerms, voter_risks: Numbers, voter_counts: Numbers) -> Floats:
    """A bound on each voter, at its own share of δ. They do not depend on the weights."""
    risks = np.asarray(voter_risks, float)
    counts = np.asarray(voter_counts, float)
    levels = t.delta * t.prior
    if t.binary_losses:
        return clopper_pearson(np.rint(risks * counts), counts, levels)
    cases = zip(risks.tolist(), counts.tolist(), levels.tolist(), strict=True)
    return np.array([chernoff(*case) for case in cases])


def _occam(t: BoundTerms, n: int, voter_risks: Numbers, voter_counts: Numbers) -> float:
    return round_up(float(t.weights @ voter_bounds(t, voter_risks, voter_counts)))


def _first_order(t: BoundTerms, n: int, risk: float) -> float:
    return min(1.0, 2 * _kl(t, n, risk))


def _tandem(t: BoundTerms, n: int, n_pairs: int, joint_error: float) -> Tangent:
    return tandem_tangent(joint_error, t.kl, n_pairs, t.delta)


def _chebyshev(t: BoundTerms, n: int, n_pairs: int, risk: float, joint_error: float) -> Tangent:
    return chebyshev_tangent(risk, joint_error, t.kl, n, n_pairs, t.delta)


def _c_bound(
    t: BoundTerms, n: int, n_pairs: int, joint_error: float, disagreement: float
) -> Tangent:
    return c_bound_tangent(joint_error, disagreement, t.kl, n_pairs, t.delta)


def _pairwise_method(tangent: Callable[..., Tangent], *reads: str) -> Method:
    """A method that reads the losses of pairs of voters, from its formula with a gradient."""

    def formula(*arguments: Any) -> float:
        return round_up(tangent(*arguments).value)

    return Method(formula, ("n_pairs", *reads), tangent=tangent)


def _fixed_model_method(formula: Callable[..., float], *reads: str, worst: float = 1.0) -> Method:
    """A method that holds for one predictor which was fixed before the certifying rows."""
    return Method(
        formula,
        reads,
        needs_fixed_predictor=True,
        out_of_bag=False,
        two_sided=True,
        worst=worst,
        offered=False,
    )


def _counted_vote(t: BoundTerms, n: int, errors: float) -> float:
    """Occam's bound on a counted vote: the exact one for losses of 0 and 1, else Chernoff's."""
    if t.binary_losses:
        return _binomial_with_kl(round(errors), n, t.delta, t.kl)
    return chernoff(min(1.0, errors / n), n, t.delta, t.kl)


def _counted_vote_mean(
    t: BoundTerms, n: int, values: Numbers, counts: Numbers, all_pairs: float | None
) -> float:
    level = t.delta * math.exp(-t.kl)
    if level >= LEAST_LEVEL:
        return _mean(replace(t, delta=level), n, values, counts, all_pairs)
    mean = max(float(np.dot(values, counts)) / n, all_pairs or 0.0)
    return chernoff(min(1.0, mean), n, t.delta, t.kl)


def _at_the_votes_share_of_delta(method: Method) -> Method:
    """A bound on one fixed predictor holds for all counted votes at once, if each takes ``δπ``."""

    def formula(t: BoundTerms, *evidence: Any) -> float:
        level = t.delta * math.exp(-t.kl)
        if level < 1e-300:  # floats lose their precision, and then reach 0
            return method.worst
        return method.formula(replace(t, delta=level, kl=0.0), *evidence)

    return replace(method, formula=formula, needs_fixed_predictor=False, offered=False)


def _with_kl_of_weights(method: Method) -> Method:
    """A bound on all weights at once uses the KL of the weights, and not that of the ballots."""

    def formula(t: BoundTerms, *evidence: Any) -> float:
        return method.formula(replace(t, kl=divergence(t.weights, t.prior)), *evidence)

    return replace(method, formula=formula, offered=False)


def _hoeffding_grid(n: int, delta: float) -> Floats:
    """The best λ is ``√(8(KL + ln(1/δ))/n)``: one value for a small KL and one for a large."""
    return np.sqrt(8 * (np.array([2.0, 12.0]) - math.log(delta)) / n)


def _catoni_grid(n: int, delta: float) -> Floats:
    """From the best λ for a risk near ¼ up to one that suits a risk of 0, in steps of about 3.

    The bound is flat near its best λ, so a finer grid would cost more δ than it gains.
    """
    low, high = math.sqrt(11 * (2 - math.log(delta)) / n), 3.0
    if low >= high:
        return np.array([low])
    return np.geomspace(low, high, 1 + round(math.log(high / low) / math.log(3)))


def _localized_grid(n: int, delta: float) -> Floats:
    """At ``λ = c/√n`` the complexity is ``c²/2 + c√(2L)``, so only a modest ``c`` can win.

    ``L`` is the ``confidence_term`` of ``n`` and δ, as in ``localized_bound``.
    """
    return np.array([0.25, 1.0, 3.0, 9.0]) / math.sqrt(n)


_FIXED = {
    "binomial": replace(_fixed_model_method(_binomial, "errors"), offered=True),
    "mean": replace(_fixed_model_method(_mean, "values", "counts"), may_read=("all_pairs",)),
    "auc": _fixed_model_method(_auc, "errors", "in_order"),
    "running": _fixed_model_method(_running, "values", "counts"),
    "quantile": _fixed_model_method(_quantile, "values", "counts", worst=math.inf),
    "ladder": _fixed_model_method(_ladder, "limits", "parts", worst=math.inf),
    "ratio": _fixed_model_method(_ratio, "pairs"),
    "prevalence": replace(_fixed_model_method(_prevalence, "parts"), may_read=("gains",)),
    "pooled-prevalence": replace(
        _fixed_model_method(partial(_prevalence, pooled=True), "parts"), may_read=("gains",)
    ),
}

# These hold for all weights at once, so a vote may be fitted on the rows that certify it.
SELF_BOUNDING = {
    "c-bound": _pairwise_method(_c_bound, "joint_error", "disagreement"),
    "chebyshev": _pairwise_method(_chebyshev, "risk", "joint_error"),
    "tandem": _pairwise_method(_tandem, "joint_error"),
    "first-order": Method(_first_order, private=True),
}

COUNTED = "counted vote"

METHODS: dict[str, dict[str, Method]] = {
    "model": _FIXED,
    "vote": _FIXED | SELF_BOUNDING,
    COUNTED: {
        **{name: _at_the_votes_share_of_delta(method) for name, method in _FIXED.items()},
        **{name: _with_kl_of_weights(method) for name, method in SELF_BOUNDING.items()},
        "mean": replace(_FIXED["mean"], formula=_counted_vote_mean, needs_fixed_predictor=False),
        "occam": Method(_counted_vote, ("errors",), out_of_bag=False, two_sided=True),
    },
    "gibbs": {
        "kl": Method(_kl, private=True, two_sided=True),
        "mcallester": Method(_mcallester, private=True, two_sided=True),
        "catoni": Method(partial(_at_lam, bounds.catoni_bound), grid=_catoni_grid, two_sided=True),
        "hoeffding": Method(
            partial(_at_lam, bounds.hoeffding_bound), grid=_hoeffding_grid, two_sided=True
        ),
        "occam": Method(_occam, ("voter_risks", "voter_counts"), two_sided=True),
        # Its theorem bounds kl(observed‖true), which is the same for one minus both.
        "localized": Method(
            _localized, grid=_localized_grid, tempered_only=True, out_of_bag=False, two_sided=True
        ),
    },
}
"""For each ``Posterior.kind``, the methods that hold for it. Two kinds may share a name."""


def is_pairwise(name: str) -> bool:
    return any(table[name].pairwise for table in METHODS.values() if name in table)


def method_on_a_part(kind: str, name: str) -> str:
    """The method to use on some of the rows, such as one class, where ``name`` bounds them all.

    Weights that were tempered on all rows are not the tempered weights of one class, so a
    ``tempered_only`` method does not hold there.
    """
    return "kl" if METHODS[kind][name].tempered_only else name


def methods_for(kind: str) -> list[str]:
    """The choices for ``method=`` that lead to this kind of posterior."""
    return [name for name, method in METHODS[kind].items() if method.offered]


def choices_for(predictor: str) -> dict[str, Method]:
    """All choices for an estimator's ``method=``. A vote also has those of a counted vote."""
    kinds = ("vote", COUNTED) if predictor == "vote" else (predictor,)
    return {name: METHODS[kind][name] for kind in kinds for name in methods_for(kind)}
