"""A bound that is given arrays returns, for each element, the float that single numbers give."""

import pickle

import numpy as np
import pandas as pd
import pytest

from sk_pacbayes import bounds

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

GIBBS = {"risk": [0.0, 0.2], "kl": [2, np.inf], "n": [10, 1000], "delta": [0.05, 1e-12]}
SECOND_ORDER = GIBBS | {"risk": [0.2, 0.21], "joint_error": [0.05, 0.1]}
LAM = {"lam": [0.5, 1e6]}
ARGUMENTS = {
    "binary_kl": {"q": [0.1, 1.0], "p": [0.2, 0.0]},
    "kl_inverse": {"q": [0.1, 1.0], "budget": [0.03, 0]},
    "binomial_bound": {"errors": [0, 10], "n": [1000, 10], "delta": [0.05, 1e-200]},
    "kl_bound": GIBBS,
    "mcallester_bound": GIBBS,
    "first_order_bound": GIBBS,
    "catoni_bound": GIBBS | LAM,
    "hoeffding_bound": GIBBS | LAM,
    "localized_bound": {"risk": [0.1, 0.2], "n": [1000, 10], "lam": [0.02, 3]},
    "tandem_bound": {"joint_error": [0.05, 0.1], "kl": [2, 0], "n": [1000, 10]},
    "chebyshev_bound": SECOND_ORDER,
    "c_bound": SECOND_ORDER,
    "population_c_bound": {"risk": [0.2, 0.21], "joint_error": [0.05, 0.1]},
}


@pytest.mark.parametrize("name", ARGUMENTS)
def test_every_argument_broadcasts_against_the_others(name):
    bound = getattr(bounds, name)
    arguments = ARGUMENTS[name]
    found = bound(**dict(zip(arguments, np.ix_(*arguments.values()), strict=True)))
    assert found.shape == (2,) * len(arguments)
    assert found.dtype == np.float64
    for index in np.ndindex(found.shape):
        one = {key: values[i] for (key, values), i in zip(arguments.items(), index, strict=True)}
        assert found[index] == bound(**one)
    assert pickle.loads(pickle.dumps(bound)) is bound


@pytest.mark.parametrize("container", [list, tuple, np.array, pd.Series])
def test_a_curve_follows_the_formula(container):
    lams = np.array([0.1, 0.5, 2.0])
    expected = 0.1 + (2 + np.log(20)) / (lams * 1000) + lams / 8
    found = bounds.hoeffding_bound(0.1, 2, 1000, lam=container(lams.tolist()))
    np.testing.assert_allclose(found, expected, rtol=1e-9)
    assert np.all(found > expected)


def test_the_oracle_bound_is_a_curve_in_lam():
    found = bounds.oracle_bound([0.12, 0.30], 0, 100, lam=[0.5, 1.0])
    np.testing.assert_allclose(found, 0.12 + np.log(40) / np.array([50, 100]) + [1 / 16, 1 / 8])


@pytest.mark.parametrize("n", [1000, np.int64(1000), np.array(1000), np.float32(1000)])
def test_single_numbers_give_a_float(n):
    found = bounds.kl_bound(0.1, 2, n)
    assert type(found) is float
    assert found == pytest.approx(0.1454, abs=5e-5)


@pytest.mark.parametrize("bad", [1.5, np.nan, None, "0.1", True])
def test_one_bad_element_is_refused_by_name(bad):
    with pytest.raises(ValueError, match=f"risk must be a number from 0 to 1; got risk={bad!r}"):
        bounds.kl_bound([0.1, bad], 2, 1000)


def test_shapes_that_do_not_broadcast_are_named():
    with pytest.raises(ValueError, match=r"risk \(2,\), lam \(3,\)"):
        bounds.catoni_bound([0.1, 0.2], 2, 1000, lam=[1, 2, 3])


def test_no_points_give_an_empty_curve():
    assert bounds.kl_bound([], 2, 1000).shape == (0,)
