"""The search for a threshold, against one written out by hand and against a known truth."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.frozen import FrozenEstimator
from support.simulated_decisions import (
    GOALS,
    WORLDS,
    Scores,
    best_that_passes,
    certified,
    flagged,
    wrapper,
)
from support.tools import clopper_pearson, quiet

from sk_pacbayes import ThresholdDisplay
from sk_pacbayes.bounds import mean_bound

pytestmark = quiet
GRID = np.r_[0, expit(np.sinh(np.linspace(-3.6, 3.6, 255)))]
MODEL = FrozenEstimator(Scores().fit())


def losses_at(cut, goal, scores, y, groups):
    if goal == "abstention":
        wrong, counts = (scores > 0.5) != y, np.maximum(scores, 1 - scores) >= cut
    else:
        wrong = (scores >= cut) != y
        counts = {"recall": y == 1, "specificity": y == 0, "precision": scores >= cut}[goal]
    sizes = np.bincount(groups[counts])
    return np.bincount(groups[counts], wrong[counts])[sizes > 0] / sizes[sizes > 0]


def by_hand(goal, target, training, certifying):
    order = GRID if goal == "recall" else GRID[::-1]
    if goal in ("precision", "abstention"):
        scale = np.unique(certifying[2]).size / np.unique(training[2]).size
        tried = (losses_at(cut, goal, *training) for cut in GRID)
        likely = [clopper_pearson(scale * each.sum(), scale * each.size) for each in tried]
        order = GRID[np.argmin(likely) :: -1]
    chosen = None
    for cut in order:
        losses = losses_at(cut, goal, *certifying)
        if not losses.size or mean_bound(losses) > 1 - target:
            break
        chosen = cut
    return chosen


@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize("rows_in_a_group", [1, 3])
@pytest.mark.parametrize("decimals", [1, 6])
def test_the_threshold_is_the_last_before_the_first_failure(goal, rows_in_a_group, decimals):
    rng, groups = np.random.default_rng(1), np.arange(900) // rows_in_a_group
    scores = rng.beta(0.5, 0.5, 900).round(decimals)
    y = (rng.random(900) < scores).astype(int)
    given = {"groups": groups} if rows_in_a_group > 1 else {}
    clf = wrapper(MODEL, goal, 0.85).fit(scores[:, None], y, **given)
    held = np.isin(np.arange(900), clf.holdout_indices_)
    sides = ([each[side] for each in (scores, y, groups)] for side in (~held, held))
    assert clf.target_met_ and clf.threshold_ == by_hand(goal, 0.85, *sides)

    losses = (losses_at(cut, goal, scores[held], y[held], groups[held]) for cut in GRID)
    means = np.array([each.mean() if each.size else np.nan for each in losses])
    display = ThresholdDisplay.from_estimator(clf)
    assert_allclose(display.observed, means if goal == "abstention" else 1 - means)
    display.figure_.clear()


def test_a_threshold_that_passes_after_a_failure_is_not_taken():
    scores = np.tile([0.95, 0.8] + [0.6] * 8, 300)
    y = np.tile([1, 0] + [1] * 8, 300)
    y[2::50] = 0
    clf = wrapper(MODEL, "precision", 0.8).fit(scores[:, None], y)
    assert clopper_pearson(np.sum(y == 0), y.size) < 0.15  # flagging every row would pass
    assert 0.8 < clf.threshold_ <= 0.95


def test_the_start_does_not_follow_the_certifying_rows():
    scores = np.tile([0.95, 0.6], 500)
    held = np.isin(
        range(1000),
        wrapper(MODEL, "precision", 0.8).fit(scores[:, None], scores > 0.9).holdout_indices_,
    )
    # The training rows point to the top, but only a lower threshold would pass on the others.
    y = np.where(held, (scores < 0.9) | (np.arange(1000) % 8 > 0), scores > 0.9).astype(int)
    assert clopper_pearson(np.sum(y[held] == 0), held.sum()) < 0.2
    assert not wrapper(MODEL, "precision", 0.8).fit(scores[:, None], y).target_met_


@pytest.mark.parametrize(
    ("world", "goal"),
    [
        ("tied scores", "precision"),
        ("flat", "precision"),
        ("flat", "abstention"),
        ("rare class", "recall"),
        ("groups", "specificity"),
    ],
)
def test_a_target_is_missed_in_at_most_delta_of_the_runs(world, goal):
    rng = np.random.default_rng(0)
    missed, other_fails, _ = np.array([certified(WORLDS[world], goal, rng) for _ in range(60)]).T
    assert not flagged(missed) and not flagged(other_fails)


def test_taking_the_best_threshold_that_passes_is_flagged():
    rng = np.random.default_rng(0)
    assert flagged([best_that_passes(WORLDS["flat"], "precision", rng)[0] for _ in range(200)])
