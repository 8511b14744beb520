"""The bound on an AUC: against brute force, on every possible sample, and where it draws."""

import itertools
import json
import math
from dataclasses import replace

import mpmath
import numpy as np
import pytest
from scipy import stats
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from support.claims import checked
from support.simulated_claims import flagged
from support.tools import quiet

from sk_pacbayes import (
    Certificate,
    CertifiedClassifier,
    certify,
    certify_comparison,
    certify_predictions,
)
from sk_pacbayes._certificate.issuing import issue
from sk_pacbayes.bounds import binary_kl
from sk_pacbayes.metrics import AUC

pytestmark = quiet


def certified(positives, negatives, **options):
    y = np.repeat([1, 0], [len(positives), len(negatives)])
    scores = np.r_[positives, negatives]
    return certify_predictions(y, None, y_score=scores, metrics=AUC(1), **options)


def by_brute_force(positives, negatives):
    """The chance that all rows of the smaller class are in order with random distinct partners."""
    right = (np.sign(np.subtract.outer(positives, negatives)) + 1) / 2
    right = right if len(positives) <= len(negatives) else right.T
    partners = np.array(list(itertools.permutations(range(right.shape[1]), len(right))))
    return right[np.arange(len(right)), partners].prod(axis=1).mean()


def by_recursion(wins, n_partners, delta):
    """The formula of doc/theory.md, in logarithms and row by row."""
    counts = np.unique([min(len(wins), math.ceil(c * math.sqrt(len(wins)))) for c in (5, 10, 20)])
    logs = np.r_[0, np.full(counts[-1], -np.inf)]
    with np.errstate(divide="ignore"):
        for i, own in enumerate(np.sort(wins), 1):
            k = np.arange(1, min(i, counts[-1]) + 1)
            chances = k / i * np.maximum(own - k + 1, 0) / (n_partners - k + 1)
            logs[k] = np.logaddexp(np.log(1 - k / i) + logs[k], logs[k - 1] + np.log(chances))
    low, high = mpmath.mpf(0), mpmath.mpf(1)
    for _ in range(60):
        auc = (low + high) / 2
        mean = sum(mpmath.exp(logs[k]) / auc ** int(k) for k in counts) / counts.size
        low, high = (auc, high) if mean * delta >= 1 else (low, auc)
    return float(low)


@pytest.mark.parametrize(
    ("positives", "negatives", "bound"),
    [
        (np.arange(100) + 40.5, np.arange(100), 0.737674494190),
        (np.ones(30), np.zeros(120), 0.902020435540),
    ],
)
def test_reference_values(positives, negatives, bound):
    assert 0 < bound - checked(certified(positives, negatives)).bound < 1e-9


@pytest.mark.parametrize("sizes", [(1, 1), (3, 7), (6, 4), (6, 6)])
def test_both_ends_are_those_of_brute_force_and_ties_only_widen_them(sizes):
    rng = np.random.default_rng(0)
    for shift in (-2, -1, 0, 0.5, 1, 2):
        distinct = rng.normal(shift, size=sizes[0]), rng.normal(size=sizes[1])
        for scores in (distinct, [each.round() for each in distinct]):
            low, high = checked(certified(*scores).two_sided()).headline.interval
            exact = [
                (0.025 * by_brute_force(*each)) ** (1 / min(sizes))
                for each in (scores, scores[::-1])
            ]
            assert low <= exact[0] and 1 - high <= exact[1]
            if scores is distinct:
                assert [low, 1 - high] == pytest.approx(exact, abs=1e-9)


@pytest.mark.parametrize(
    ("n_positives", "n_negatives", "shift", "decimals"),
    [(60, 60, 1, 9), (150, 900, 2, 0), (500, 500, 0, 9), (3000, 3500, 4, 1)],
)
def test_the_bound_is_the_formula_rounded_down(n_positives, n_negatives, shift, decimals):
    rng = np.random.default_rng(0)
    positives = rng.normal(shift, size=n_positives).round(decimals)
    negatives = rng.normal(size=n_negatives).round(decimals)
    wins = stats.rankdata(np.r_[positives, negatives])[:n_positives] - stats.rankdata(positives)
    certificate = certified(positives, negatives)
    assert certificate.headline.observed == pytest.approx(wins.mean() / n_negatives)
    for delta in (0.9, 0.05, 1e-30):
        assert 0 <= by_recursion(wins, n_negatives, delta) - certificate.at(delta).bound < 1e-9


def test_with_many_rows_it_is_chernoffs_bound_on_the_smaller_class():
    rng = np.random.default_rng(0)
    certificate = certified(rng.normal(1, size=30_000), rng.normal(size=20_001))
    claim = checked(certificate.two_sided()).headline
    assert claim.interval[0] < claim.observed < claim.interval[1]
    for end in claim.interval:
        assert binary_kl(claim.observed, end) == pytest.approx(math.log(40) / 20_001)


def test_with_tied_scores_no_end_is_false_more_often_than_delta():
    """Every possible sample. 30 positives score 0, and each negative is 0 or else -1, or 1."""
    outside = np.arange(121)
    for other in (-1, 1):
        found = [certified(np.zeros(30), other * (np.arange(120) < j), delta=0.1) for j in outside]
        low, high = np.transpose([each.two_sided().headline.interval for each in found])
        for q in np.linspace(0.002, 0.998, 499):
            chances = stats.binom.pmf(outside, 120, q)
            auc = (1 - other * q) / 2
            assert max(chances[low > auc].sum(), chances[high < auc].sum()) <= 0.05


def test_where_one_class_decides_it_is_false_nearly_as_often_as_delta_allows():
    """Every possible sample. Each positive is above all negatives, or below them all."""
    above = np.arange(26)
    found = [certified(np.where(np.arange(25) < j, 1, -1), np.zeros(40)).bound for j in above]
    worst = max(stats.binom.pmf(above, 25, q) @ np.greater(found, q) for q in np.arange(999) / 999)
    assert 0.045 < worst <= 0.05


def test_it_depends_on_the_ranks_alone():
    rng = np.random.default_rng(0)
    y = np.repeat([1, 0], 200)
    scores = rng.normal(y)
    order = rng.permutation(400)
    cases = [(y, scores), (y, 2 * scores + 1), (y, np.exp(scores)), (y[order], scores[order])]
    found = [certify_predictions(y, None, y_score=x, metrics=AUC(1)).claims for y, x in cases]
    assert all(each == found[0] for each in found)


def test_each_subgroup_has_the_bound_of_its_own_rows_at_its_share_of_delta():
    rng = np.random.default_rng(0)
    site = np.repeat([0, 1], 150)
    y = rng.random(300) < np.where(site, 0.8, 0.3)  # another class is the smaller one in each
    scores = rng.normal(2 * y)
    table = checked(certify_predictions(y, None, y_score=scores, metrics=AUC(True), by=site))
    for own in (0, 1):
        alone = certified(scores[y & (site == own)], scores[~y & (site == own)], delta=0.025)
        assert table.claim(AUC(True), own).bound == alone.bound


@pytest.mark.parametrize("change", [lambda roots: roots[1:], lambda roots: [1.0] * len(roots)])
def test_edited_evidence_does_not_verify(change):
    plain = json.loads(certified(np.arange(100) + 40.5, np.arange(100)).to_json())
    plain["evidence"][0]["in_order"] = change(plain["evidence"][0]["in_order"])
    with pytest.raises(ValueError, match="certificate"):
        Certificate.from_json(json.dumps(plain)).verify()


@pytest.mark.parametrize("field", ["in_order", "out_of_order"])
def test_pairs_that_contradict_the_observed_auc_do_not_verify_even_with_their_own_bound(field):
    found = certified(np.arange(100) + 40.5, np.arange(100)).two_sided()
    evidence = replace(found.headline.evidence, **{field: (0.9, 0.9)})
    with pytest.raises(ValueError, match="contradict its observed figure"):
        issue(replace(found, claims=[replace(found.headline, evidence=evidence)])).verify()


class TestDraws:
    RISING = LogisticRegression().fit([[0], [9]], [0, 1])
    FALLING = LogisticRegression().fit([[0], [9]], [1, 0])
    GROUPS = np.arange(300) // 3
    Y = GROUPS % 2
    X = np.random.default_rng(0).normal(Y)[:, None]

    @pytest.mark.parametrize("route", ["certify", "predictions", "wrapper", "comparison"])
    def test_random_state_decides_the_draw(self, route):
        X, y, groups = self.X, self.Y, self.GROUPS

        def bound(seed):
            asked = {"metrics": [AUC(1)], "random_state": seed}
            if route == "certify":
                found = certify(self.RISING, X, y, groups=groups, **asked)
            elif route == "predictions":
                found = certify_predictions(y, None, y_score=X[:, 0], groups=groups, **asked)
            elif route == "wrapper":
                model = CertifiedClassifier(FrozenEstimator(self.RISING), **asked)
                found = model.fit(X, y, groups=groups).certificate_
            else:
                models = self.RISING, self.FALLING
                return certify_comparison(*models, X, y, metric=AUC(1), random_state=seed).bound
            return checked(found).claim(AUC(1)).bound

        assert bound(0) == bound(0) == bound(np.random.RandomState(0))
        assert len({bound(seed) for seed in range(4)}) > 1
        assert len({bound(None) for _ in range(12)}) > 1
        with pytest.raises(ValueError, match="random_state"):
            bound("first")

    def test_groups_that_are_all_alike_are_false_no_more_often_than_delta(self):
        """A sick patient's two rows score 0 and 2, and all other rows 1. Only the draw varies."""
        groups = np.arange(120) // 2
        y = (groups < 20).astype(int)
        asked = {"y_score": np.where(y, np.tile([0, 2], 60), 1), "metrics": AUC(1)}
        found = [
            certify_predictions(y, None, groups=groups, random_state=seed, **asked).headline
            for seed in range(100)
        ]
        assert not flagged([claim.bound > 0.5 for claim in found])
        assert np.std([claim.observed for claim in found]) == pytest.approx(0.5 / 20**0.5, rel=0.2)

    def test_a_comparison_does_not_pair_sorted_rows_by_their_order(self):
        # Paired in order, every positive would beat its partner.
        X, y = np.arange(800.0)[:, None] / 100, np.tile([0, 1], 400)
        found = certify_comparison(self.RISING, self.FALLING, X, y, metric=AUC(1), random_state=0)
        evidence = found.headline.evidence
        assert np.average(evidence.values, weights=evidence.counts) == pytest.approx(0.5, abs=0.06)
        assert found.headline.observed == pytest.approx(1 - 2 * roc_auc_score(y, X))

    @pytest.mark.parametrize("larger", [0, 1])
    def test_a_comparison_uses_each_row_of_the_larger_class_once(self, larger):
        # One row of the larger class is on the wrong side of all ten others. It has one partner.
        y = np.repeat([1 - larger, larger], [10, 30])
        X = np.r_[np.arange(10) / 99, -1, np.arange(1, 30)][:, None] * (1 if larger else -1)
        found = certify_comparison(self.RISING, self.FALLING, X, y, metric=AUC(1))
        assert found.headline.evidence.values == pytest.approx((0, 1 / 3))
        assert found.headline.evidence.counts == (9, 1)
