"""The decision and the advice where a target is out of reach."""

import math
import re

import numpy as np
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.tree import DecisionTreeClassifier
from support.simulated_decisions import GOALS, Scores, flagged, wrapper
from support.tools import cases

from sk_pacbayes import Certificate, CertificateWarning

MODEL = FrozenEstimator(Scores().fit())


def advised(goal, target, scores, y, model=MODEL, **arguments):
    with pytest.warns(CertificateWarning) as caught:
        clf = wrapper(model, goal, target).fit(scores[:, None], y, **arguments)
    return clf, str(caught[0].message)


def figure(text, pattern):
    return int(re.search(pattern.format(r"([\d,]+)"), text)[1].replace(",", ""))


def perfect(n):
    y = (np.arange(n) % 4 == 0).astype(int)
    return 0.1 + 0.8 * y, y


@pytest.mark.parametrize("goal", GOALS)
def test_a_perfect_model_on_few_rows_is_safe_and_told_how_many_would_do(goal):
    scores, y = perfect(200)
    clf, text = advised(goal, 0.99, scores, y, DecisionTreeClassifier())
    decided = clf.accepts if goal == "abstention" else clf.predict
    assert np.all(decided(scores[:, None]) == (goal == "recall"))
    assert (clf.target_met_, clf.threshold_) == (False, 0 if goal == "recall" else math.inf)
    assert Certificate.from_json(clf.certificate_.to_json()).verify()
    assert "The target is NOT proved" in " ".join(str(clf.certificate_).split())

    needed = math.ceil(math.log(0.05) / math.log(0.99))
    share = 0.3 * {"specificity": 0.75, "abstention": 1}.get(goal, 0.25)
    assert figure(text, "about {} certifying rows") == needed
    assert figure(text, "about {} rows in all") == pytest.approx(needed / share, abs=1)


def test_with_the_rows_that_it_asks_for_an_imperfect_model_passes_about_half_of_the_time():
    def sample(n):
        return np.full(n, 0.9), (rng.random(n) < 0.97).astype(int)

    rng = np.random.default_rng(0)
    scores, y = np.full(300, 0.9), (np.arange(300) >= 9).astype(int)
    n = figure(advised("abstention", 0.96, scores, y)[1], "about {} rows in all")
    with pytest.warns(CertificateWarning):
        fits = [
            wrapper(MODEL, "abstention", 0.96).fit(s[:, None], y) for s, y in map(sample, [n] * 30)
        ]
    assert 7 <= sum(clf.target_met_ for clf in fits) <= 23


@cases({"precision": ("precision", 0.8, 0.5), "abstention": ("abstention", 0.98, 0.9)})
def test_a_few_lucky_rows_at_the_top_do_not_pass_for_a_good_model(case):
    goal, target, chance = case
    rng, texts = np.random.default_rng(0), []
    for _ in range(40):
        scores, y = rng.uniform(0.5, 1, 400), (rng.random(400) < chance).astype(int)
        texts.append(advised(goal, target, scores, y)[1])
    assert not flagged(["More rows are needed" in text for text in texts])


@pytest.mark.parametrize("prevalence", [None, {1: 0.05}])
def test_a_target_that_few_rows_reach_is_not_called_hopeless(prevalence):
    """The chance of the class is the score, so a precision of 0.4 is there to be had."""
    texts = []
    for rng in map(np.random.default_rng, range(25)):
        scores = rng.beta(0.5, 9.5, 300)
        y = (rng.random(300) < scores).astype(int)
        clf = wrapper(MODEL, "precision", 0.4).set_params(prevalence=prevalence)
        with pytest.warns(CertificateWarning) as caught:
            clf.fit(scores[:, None], y)
        texts.append(str(caught[0].message))
    assert not any("no number of rows" in text for text in texts)
    assert any("too few to tell whether any threshold meets the target" in text for text in texts)


@pytest.mark.parametrize("prevalence", [None, {1: 0.5}])
@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize(("n", "is_shown"), [(100, False), (4000, True)])
def test_a_near_miss_is_hopeless_only_on_enough_rows(n, is_shown, goal, prevalence):
    y = np.arange(n) % 2
    scores = np.where(np.arange(n) < 0.12 * n, 1 - y, y).astype(float)
    clf = wrapper(MODEL, goal, 0.905).set_params(prevalence=prevalence)
    with pytest.warns(CertificateWarning) as caught:
        clf.fit(scores[:, None], y)
    assert ("no number of rows would do" in str(caught[0].message)) == is_shown


def test_a_rare_high_score_that_few_rows_miss_is_not_ruled_out():
    """One row in 250 scores high, and those meet the target. The first 200 rows have none."""
    is_rare = np.arange(50_000) % 250 == 249
    scores, y = np.where(is_rare, 0.95, 0.1), (is_rare | (np.arange(50_000) % 10 == 0)).astype(int)
    assert wrapper(MODEL, "precision", 0.8).fit(scores[:, None], y).target_met_
    assert "too few to tell" in advised("precision", 0.8, scores[:200], y[:200])[1]
    text = advised("precision", 0.8, scores[~is_rare], y[~is_rare])[1]
    assert "no number of rows would do, unless rare ones score higher" in text


def test_a_good_model_with_a_few_errors_is_not_blamed():
    for rng in map(np.random.default_rng, range(15)):
        scores = rng.beta(0.1, 0.1, 300)
        y = (rng.random(300) < scores).astype(int)
        assert "More rows are needed" in advised("abstention", 0.995, scores, y)[1]


@pytest.mark.parametrize("goal", GOALS)
def test_saturated_scores_that_are_often_wrong_need_a_better_model(goal):
    y = np.arange(1000) % 2
    scores = np.where(np.arange(1000) < 200, 1 - y, y).astype(float)
    clf, text = advised(goal, 0.9, scores, y)
    assert "gives 80.00%" in text or "gives 20.00%" in text
    assert "no number of rows would do" in text and "all but 0 or 1" in text
    # Flagging every row does meet a target of recall, but is of no use.
    assert clf.target_met_ == (goal == "recall") == ("only by flagging every row" in text)


def test_without_a_row_of_the_class_it_asks_for_some():
    scores, y = np.linspace(0, 0.4, 500), np.zeros(500, int)
    text = advised("recall", 0.9, scores, y)[1]
    assert "about 29 certifying rows of the class 1, where there are 0." in text
    assert "in all" not in text
    text = advised("precision", 0.9, scores, y)[1]
    assert "Even a perfect model needs 29 certifying rows of the class 1, where there are 0" in text


def test_a_class_that_only_trains_still_gives_the_rows_in_all():
    tree, (scores, y) = DecisionTreeClassifier(), perfect(1000)
    y[wrapper(tree, "recall", 0.5).fit(scores[:, None], y).holdout_indices_] = 0
    text = advised("recall", 0.999, scores, y, tree)[1]
    assert figure(text, "about {} rows in all") == pytest.approx(2995 / (0.3 * y.mean()), abs=1)


def test_with_groups_it_counts_groups():
    text = advised("recall", 0.95, *perfect(400), groups=np.arange(400) // 10)[1]
    assert "about 59 certifying groups with rows of the class 1, where there are 40" in text
    assert "about 59 groups in all" in text
