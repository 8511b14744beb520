"""The whole of ``fit`` against a known truth, with many useless columns for it to overfit."""

import numpy as np
import pytest
from scipy import stats
from support.tools import quiet

from sk_pacbayes import LinearGibbsClassifier
from sk_pacbayes._linear.search import Objective

pytestmark = quiet
DELTA = 0.05


def noise(rng, n_classes):
    """The labels are coin flips, so every classifier errs on ``1 − 1/n_classes`` of new rows."""
    return rng.normal(size=(80, 400)), rng.integers(n_classes, size=80)


def one_useful_column(rng, n):
    y = rng.integers(2, size=n)
    X = rng.normal(size=(n, 100))
    X[:, 0] += 3 * (y - 0.5)
    return X, y


def is_too_often(failures):
    return stats.binomtest(sum(failures), len(failures), DELTA, alternative="greater").pvalue < 0.01


def drop_the_kl_term(monkeypatch):
    """From the search and from the certificate."""
    tangent = Objective.tangent

    def free(objective, risk, kl, lam):
        return tangent(objective, risk, 0.0, lam)._replace(kl=0.0)

    monkeypatch.setattr(Objective, "tangent", free)
    monkeypatch.setattr("sk_pacbayes._linear.certify_linear.gaussian_divergence", lambda *_: 0.0)


def failures_on_noise(method, n_classes, runs):
    rng = np.random.default_rng(0)
    clf = LinearGibbsClassifier(method=method, delta=DELTA, holdout=1.0, random_state=0)
    return [clf.fit(*noise(rng, n_classes)).bound_ < 1 - 1 / n_classes for _ in range(runs)]


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("method", ["kl", "mcallester", "catoni", "hoeffding"])
def test_the_bound_holds_on_noise_and_the_kl_term_is_why(method, n_classes, monkeypatch):
    assert not is_too_often(failures_on_noise(method, n_classes, 15))
    drop_the_kl_term(monkeypatch)
    assert is_too_often(failures_on_noise(method, n_classes, 3))


def test_all_bounds_hold_behind_a_learned_prior():
    rng = np.random.default_rng(0)
    X_new, y_new = one_useful_column(rng, 10_000)
    overall = []
    by_class = []
    slack = []
    for seed in range(15):
        clf = LinearGibbsClassifier(delta=DELTA, random_state=seed)
        clf.fit(*one_useful_column(rng, 300))
        losses = clf.predict_proba(X_new)[np.arange(y_new.size), 1 - y_new]
        bounds = clf.certificate_.class_bounds
        overall.append(clf.bound_ < losses.mean())
        by_class.append(any(bounds[k] < losses[y_new == k].mean() for k in (0, 1)))
        slack.append(clf.bound_ - losses.mean())
    assert not is_too_often(overall)
    assert not is_too_often(by_class)
    assert np.mean(slack) < 0.15


def test_the_bound_holds_for_groups_of_near_copies():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(80), 5)
    failures = {"groups": [], "rows": []}
    for _ in range(5):
        X, y = noise(rng, 2)
        X = X[groups] + rng.normal(size=(400, 400)) / 100
        clf = LinearGibbsClassifier(delta=DELTA, random_state=0)
        failures["groups"].append(clf.fit(X, y[groups], groups=groups).bound_ < 0.5)
        failures["rows"].append(clf.fit(X, y[groups]).bound_ < 0.5)
    assert not is_too_often(failures["groups"])
    assert is_too_often(failures["rows"])
