"""The search for ballots: how good it is, what it ignores, and that its result is paid for."""

from itertools import product

import numpy as np
import pytest
from scipy import stats
from support import by_hand
from support.tools import quiet

from sk_pacbayes import PACBayesMajorityVote, certify_votes
from sk_pacbayes._ensemble import certifying
from sk_pacbayes._ensemble.weights import margin_table, vote_search
from sk_pacbayes.bounds import counted_vote_bound

pytestmark = quiet


def noisy_votes(risks, n_rows, n_classes=2, seed=0):
    """Each voter errs independently, and then names any other class."""
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n_rows)
    wrong = rng.random((n_rows, len(risks))) < risks
    return (y[:, None] + wrong * rng.integers(1, n_classes, wrong.shape)) % n_classes, y


@pytest.mark.parametrize("seed", range(3))
def test_it_finds_the_best_of_all_small_votes(seed):
    votes, y = by_hand.noisy_votes([0.15, 0.25, 0.3, 0.3, 0.55], 400, seed)
    prior = [1, 2, 1, 1, 5]
    counts = np.array(list(product(range(4), repeat=5))[1:])
    tally = np.stack([(votes == label) @ counts.T for label in range(3)])
    errors = np.sum((tally >= tally[y, np.arange(400)]).sum(axis=0) > 1, axis=0)
    fewest = np.argsort(errors)[:300]
    best = min(counted_vote_bound(errors[i], 400, counts[i], prior) for i in fewest)
    assert certify_votes(votes, y, prior=prior).bound <= best + 1e-9


def test_it_finds_a_planted_vote_among_more_voters_than_a_table_of_pairs_takes():
    votes = np.random.default_rng(0).integers(2, size=(300, 5000))
    planted = [7, 1500, 2222, 4100, 4999]
    y = (votes[:, planted].sum(axis=1) > 2).astype(int)
    found = certify_votes(votes, y)
    assert np.flatnonzero(found.ballots).tolist() == planted
    assert found.empirical_risk == 0


def test_it_finds_the_good_voters_among_more_classes_than_it_tells_apart():
    votes, y = noisy_votes([0.3] * 4 + [0.95] * 26, 600, n_classes=40)
    assert np.flatnonzero(certify_votes(votes, y).ballots).tolist() == [0, 1, 2, 3]


@pytest.fixture
def small_table(monkeypatch):
    monkeypatch.setattr(margin_table, "_MOST_PAIRS", 1)
    return margin_table._FEWEST_ROWS


def test_a_search_on_a_part_of_the_rows_is_certified_on_all(small_table):
    votes, y = noisy_votes([0.25] * 5 + [0.5] * 25, 8 * small_table)
    found = certify_votes(votes, y)
    errors = np.sum(2 * (y[:, None] != votes) @ found.ballots >= sum(found.ballots))
    assert found.bound == counted_vote_bound(errors, y.size, found.ballots, np.ones(30))
    assert found.bound < 0.15  # the five good voters err on 10%, and all thirty on 38%


def test_thinning_keeps_common_rows_and_the_share_of_rare_ones():
    prints = np.random.default_rng(0).integers(2**64, size=20_001, dtype=np.uint64)
    kept, weights = margin_table._subsample(prints, np.r_[20_000.0, np.ones(20_000)], 1000)
    assert weights[kept == 0] / weights.sum() == pytest.approx([0.5], abs=0.03)


@pytest.mark.parametrize("voting", ["hard", "soft"])
@pytest.mark.parametrize("grouped", [False, True], ids=["rows", "groups"])
@pytest.mark.parametrize("n_rows", [400, 1500], ids=["whole", "thinned"])
def test_neither_the_order_of_the_rows_nor_n_jobs_matters(voting, grouped, n_rows, small_table):
    votes, y = noisy_votes([0.4] * 8 + [0.7] * 12, n_rows, n_classes=3)
    groups = np.random.default_rng(0).integers(n_rows, size=n_rows)

    def fitted(rows, n_jobs):
        clf = PACBayesMajorityVote(by_hand.columns(20), method="occam", voting=voting)
        clf.set_params(n_jobs=n_jobs)
        return clf.fit(votes[rows], y[rows], groups=groups[rows] if grouped else None).certificate_

    first = fitted(np.arange(n_rows), None)
    second = fitted(np.argsort(y, kind="stable")[::-1], 2)
    assert first.ballots is not None
    assert (second.ballots, second.bound) == (first.ballots, pytest.approx(first.bound, abs=1e-12))


class TestCoverage:
    """Three voters are fair and 200 are useless. All err independently, so the truth is known."""

    RISKS = np.r_[[0.3] * 3, [0.5] * 200]
    DELTA = 0.2
    RUNS = 30

    def true_error(self, counts):
        against = np.ones(1)  # the chance of each number of wrong ballots
        for count, risk in zip(counts, self.RISKS, strict=True):
            if count:
                against = np.convolve(against, np.r_[1 - risk, np.zeros(count - 1), risk])
        return against[2 * np.arange(against.size) >= sum(counts)].sum()

    def is_flagged(self, runs):
        failures = 0
        for seed in range(runs):
            found = certify_votes(*noisy_votes(self.RISKS, 80, seed=seed), delta=self.DELTA)
            failures += found.bound < self.true_error(found.ballots or [1] * self.RISKS.size)
        return stats.binom.sf(failures - 1, runs, self.DELTA) < 1e-4

    def test_the_bound_is_false_in_at_most_delta_of_the_runs(self):
        assert not self.is_flagged(self.RUNS)

    def test_the_same_harness_flags_a_bound_without_the_price(self, monkeypatch):
        for module in (certifying, vote_search):
            monkeypatch.setattr(module, "vote_kl", lambda ballots, prior: 0.0)
        assert self.is_flagged(10)
