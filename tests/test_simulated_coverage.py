"""A small seeded part of ``benchmarks/coverage.py``: the whole of ``fit`` against a known truth."""

import numpy as np
import pytest
from scipy import stats
from support.simulated_votes import (
    CONTROLS,
    FEW_ROWS,
    FEW_ROWS_DELTA,
    KL_METHODS,
    MANY_ROWS,
    METHODS,
    WORLDS,
    Run,
    flagged,
    overfitted,
    plain,
    run,
    trials,
)


def test_the_default_vote_fails_at_most_delta_of_the_time_and_is_nearly_reached():
    rng = np.random.default_rng(0)
    runs = [run(plain("binomial"), WORLDS["split vote"], rng) for _ in range(150)]
    failures = sum(each.bound for each in runs)
    assert stats.binomtest(failures, len(runs), 0.05, alternative="greater").pvalue > 0.01
    assert not flagged(runs)
    assert np.mean([each.slack for each in runs]) < 0.05


@pytest.mark.parametrize(
    ("world", "method"),
    [
        ("noise", "catoni"),
        ("noise", "occam"),
        ("noise", "counted"),
        ("groups", "counted"),
        ("ties", "first-order"),
        ("ties", "tandem"),
        ("split vote", "c-bound"),
        ("rare class", "binomial"),
        ("rare class", "kl"),
        ("groups", "binomial"),
        ("groups", "localized"),
        ("forest", "chebyshev"),
    ],
)
def test_bounds_hold_where_they_are_hardest_pressed(world, method):
    runs = [each for _, each in trials(WORLDS[world], method, 12, np.random.default_rng(0))]
    assert not flagged(runs)


@pytest.mark.parametrize("method", KL_METHODS)
def test_the_kl_term_pays_for_weights_that_overfit(method):
    """Without it, about five runs in six fail."""
    rng = np.random.default_rng(0)
    runs = [run(overfitted(method), FEW_ROWS, rng) for _ in range(4)]
    assert np.mean([each.bound or bool(each.limit) for each in runs]) <= FEW_ROWS_DELTA


@pytest.mark.parametrize("method", METHODS)
def test_bounds_hold_where_many_rows_leave_them_no_slack(method):
    """A bound that is a tenth too low fails in every run."""
    rng = np.random.default_rng(0)
    assert not flagged([run(plain(method), MANY_ROWS, rng) for _ in range(5)])


@pytest.mark.parametrize("leak", CONTROLS)
def test_the_same_harness_flags_a_leak(leak):
    (world, procedure), rng = CONTROLS[leak], np.random.default_rng(0)
    assert flagged([run(procedure, WORLDS[world], rng) for _ in range(12)])


@pytest.mark.parametrize(("failures", "verdict"), [(50, False), (80, True)])
def test_the_verdict_allows_for_chance_and_no_more(failures, verdict):
    runs = [Run(0.0, False, i < failures, None, False) for i in range(1000)]
    assert flagged(runs) is verdict


@pytest.mark.parametrize("world", ["ties", "split vote"])
def test_the_harness_knows_the_true_error_of_a_tied_vote(world):
    world = WORLDS[world]

    class EqualVote:
        classes_ = np.arange(world.chances.shape[1])

        def predict_proba(self, X):
            return world.tables[:, X[:, 0]].mean(axis=0)

        def predict(self, X):
            return self.predict_proba(X).argmax(axis=1)

    assert 1 - np.sum(world.chances * world.outputs(EqualVote())[1]) == pytest.approx(0.2)


@pytest.mark.parametrize("method", ["first-order", "tandem", "chebyshev", "c-bound"])
def test_at_the_true_rates_of_a_tied_vote_each_formula_is_its_error_rate(method):
    world = WORLDS["ties"]
    assert world.limit(method, world.tables.mean(axis=0)) == pytest.approx(0.2)
