"""The chance of each label under a Gaussian posterior, against mpmath and against drawing."""

import mpmath
import numpy as np
import pytest
from scipy.optimize import approx_fprime

from sk_pacbayes._linear.chances import certified_losses, label_chances, margins_of, rough_risk

MARGINS = {
    "two classes": [0.3, -1.1],
    "two classes, far apart": [9.0, -4.0],
    "three classes": [0.0, -1.0, -2.0],
    "behind": [-3.0, 1.0, 0.5, 0.9],
    "hopeless": [-10.5, 0.0, -1.0],
    "nearly hopeless": [-9.9, 0.0, -1.0],
    "rivals on each side of the cut": [0.0, -9.99, -10.01, -6.0],
    "only outsiders": [0.0, -10.0, -10.0],
    "large margins": [1e6 + 1, 1e6, 1e6 - 0.5],
    "many rivals": [2.0, *np.random.default_rng(0).normal(size=25)],
}


def exact_loss(margins):
    """Of a row whose class is the first."""
    with mpmath.workdps(20):
        leads = [mpmath.mpf(margins[0]) - rival for rival in margins[1:]]

        def integrand(t):
            return mpmath.npdf(t) * (1 - mpmath.fprod(mpmath.ncdf(t + lead) for lead in leads))

        return mpmath.quad(integrand, np.linspace(-12, 12, 7), method="gauss-legendre")


def loss_of_first(margins):
    return certified_losses(np.array([margins], dtype=float), np.array([0]))[0]


def test_the_reference_value():
    assert loss_of_first([0, -1, -2]) == pytest.approx(0.2712489847, abs=5e-10)


def test_two_classes_lose_by_the_normal_tail_of_the_score():
    losses = certified_losses(margins_of(np.array([[1.0], [1.0], [0.0]]), 2), np.array([1, 0, 1]))
    np.testing.assert_allclose(losses, [0.158655253931457, 0.841344746068543, 0.5], atol=1e-12)


@pytest.mark.parametrize("margins", MARGINS.values(), ids=list(MARGINS))
def test_the_certified_loss_is_never_below_the_exact_one_and_is_close(margins):
    exact = exact_loss(margins)
    assert exact <= loss_of_first(margins) <= exact + 1e-9
    assert label_chances(np.array([margins]))[0, 0] == pytest.approx(float(1 - exact), abs=1e-9)


@pytest.mark.parametrize("n_classes", [1, 2, 3, 7, 26, 300])
def test_equal_classes_are_equally_likely(n_classes):
    assert 0 <= loss_of_first([0] * n_classes) - (1 - 1 / n_classes) < 1e-9


def test_chances_are_those_of_drawing():
    rng = np.random.default_rng(0)
    margins = rng.normal(size=(6, 5)) * np.array([[0.1], [1], [2], [4], [8], [30]])
    winners = (margins + rng.normal(size=(40_000, 6, 5))).argmax(axis=2)
    drawn = np.eye(5)[winners].mean(axis=0)
    np.testing.assert_allclose(label_chances(margins), drawn, atol=0.01)


@pytest.mark.parametrize("n_classes", [2, 6])
def test_the_search_has_nearly_the_certified_risk_and_its_own_slopes(n_classes):
    rng = np.random.default_rng(0)
    margins = 3 * rng.normal(size=(20, n_classes))
    truth = rng.integers(n_classes, size=20)
    shares = rng.dirichlet(np.ones(20))
    risk, slopes = rough_risk(margins, truth, shares)
    assert risk == pytest.approx(shares @ certified_losses(margins, truth), abs=1e-3)

    def risk_at(flat):
        return rough_risk(flat.reshape(margins.shape), truth, shares)[0]

    np.testing.assert_allclose(slopes.ravel(), approx_fprime(margins.ravel(), risk_at), atol=1e-6)
