"""Any loss, of one predictor or of many hypotheses."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, special
from support import exact_bounds
from support.claims import checked
from support.tools import cases, clopper_pearson, quiet

from sk_pacbayes import certify_losses
from sk_pacbayes.bounds import oracle_bound

pytestmark = quiet


@pytest.mark.parametrize("form", [list, np.float32, pd.Series, pl.Series])
@cases(
    {
        "binary": ([0, 1], [900, 100], 0.116991532096),
        "five": ([0.1, 0.2, 0.3, 0.4, 0.5], 1, 0.623552550467),
        "three": ([0, 0.25, 0.5], [20, 15, 5], 0.234885122845),
        "constant": ([0.2], 30, 0.276027082284),
    }
)
def test_a_vector_gets_the_reference_value_in_its_own_units(case, form):
    losses = form(20 * np.repeat(case[0], case[1]) - 5)
    certificate = checked(certify_losses(losses, low=-5, high=15))
    assert certificate.bound == pytest.approx(20 * case[2] - 5, abs=1e-8)


def test_groups_are_averaged_first():
    losses = np.r_[np.zeros(20), np.tile([0, 1, 0, 0], 15), np.tile([0.2, 0.8], 5)]
    groups = np.repeat(np.arange(40), np.repeat([1, 4, 2], [20, 15, 5]))
    certificate = checked(certify_losses(losses, groups=groups))
    assert (certificate.n, certificate.bound) == (40, pytest.approx(0.234885122845))


@pytest.mark.parametrize("shape", [(30,), (30, 2)])
def test_a_float32_that_was_clipped_at_high_is_within_the_range(shape):
    assert certify_losses(np.full(shape, 0.1, np.float32), high=0.1).bound == 0.1


def with_risks(risks, n):
    return np.arange(n)[:, None] < np.rint(n * np.array(risks))


@cases(
    {
        "two": ([0.12, 0.3], [0.5, 0.5], 100, 0.5, [0.999877, 0.000123], [0.2563]),
        "three": (
            [0.18, 0.1, 0.04],
            [0.8, 0.15, 0.05],
            200,
            0.4,
            [0.00021, 0.0241, 0.9757],
            [0.2702, 0.2112, 0.1649],
        ),
    }
)
def test_the_textbook_posteriors_do_as_well_as_any_one_hypothesis(case):
    risks, prior, n, lam, weights, references = case
    found = checked(certify_losses(with_risks(risks, n), method="hoeffding", lam=lam, prior=prior))
    assert found.weights == pytest.approx(weights, abs=5e-5)
    z = prior @ np.exp(-lam * n * np.array(risks))
    assert found.bound == pytest.approx((np.log(20) - np.log(z)) / (lam * n) + lam / 8)
    for reference, figure in zip(np.eye(len(risks)), references, strict=False):
        oracle = oracle_bound(risks, reference, n, lam=lam, prior=prior)
        assert found.bound < oracle == pytest.approx(figure, abs=5e-5)


def test_the_textbook_continuum_has_a_gibbs_risk_of_one_twentieth():
    theta = (np.arange(2000) + 0.5) / 2000
    found = checked(certify_losses(np.tile(theta, (20, 1)), method="hoeffding", lam=1))
    assert found.empirical_risk == pytest.approx(0.05, abs=1e-5)
    assert found.bound == pytest.approx(2 * np.log(20) / 20 + 1 / 8, abs=1e-5)  # Z is 1/20
    assert found.bound < oracle_bound(theta, (theta < 0.2) / 400, 20, lam=1)
    assert oracle_bound(theta, (theta < 0.2) / 400, 20, lam=1) == pytest.approx(0.4553, abs=5e-5)


TABLE = np.random.default_rng(0).beta([1, 1.1, 1.3, 4], 6, size=(300, 4))
PRIOR = np.array([0.1, 0.2, 0.3, 0.4])


@pytest.mark.parametrize("groups", [None, np.sqrt(40 * np.arange(300)).astype(int)])
@pytest.mark.parametrize(
    "method", ["kl", "mcallester", "catoni", "hoeffding", "localized", "occam"]
)
def test_each_method_is_its_formula_on_the_scaled_losses(method, groups):
    options = {"method": method, "lam": 0.1, "prior": PRIOR, "delta": 0.1, "groups": groups}
    found = checked(certify_losses(4 * TABLE - 1, low=-1, high=3, **options))
    units = TABLE if groups is None else pd.DataFrame(TABLE).groupby(groups).mean().to_numpy()
    risks, n = units.mean(axis=0), len(units)
    weights = special.softmax(np.log(PRIOR) - 0.1 * n * risks)
    risk, kl = weights @ risks, special.rel_entr(weights, PRIOR).sum()
    if method == "occam":
        budgets = -np.log(0.1 * PRIOR) / n
        bound = weights @ list(map(exact_bounds.kl_upper, risks, budgets))
    elif method == "localized":
        bound = exact_bounds.localized_bound(risk, n, 0.1, 0.1)
    else:
        lam = [0.1] if method in ("catoni", "hoeffding") else []
        bound = getattr(exact_bounds, f"{method}_bound")(risk, kl, n, 0.1, *lam)
    assert (found.n, found.weights) == (n, pytest.approx(weights))
    assert (found.empirical_risk, found.bound) == pytest.approx(
        (4 * risk - 1, 4 * float(bound) - 1)
    )


def test_a_lambda_that_is_picked_is_paid_for():
    found = checked(certify_losses(TABLE))
    n_lams, lam = dict(found.claims[0].prices)["lambda"], found.statistics["lam"]
    wanted = exact_bounds.catoni_bound(found.empirical_risk, found.kl, 300, 0.05 / n_lams, lam)
    assert n_lams > 1
    assert found.bound == pytest.approx(float(wanted))


def test_occam_on_errors_is_clopper_pearson_and_a_frame_names_its_prior():
    frame = pd.DataFrame(with_risks([0.1, 0.12], 1000), columns=["a", "b"])
    found = checked(certify_losses(frame, method="occam", lam=0.01, prior={"b": 3, "a": 1}))
    bounds = [clopper_pearson(100, 1000, 0.05 / 4), clopper_pearson(120, 1000, 0.15 / 4)]
    assert found.bound == pytest.approx(np.dot(found.weights, bounds))


@cases(
    {
        "above": ([0.5, 2], {}, "is 2.0, outside its range"),
        "below, in a table": ([[0.5, -1]], {}, "is -1.0, outside its range"),
        "infinite": (np.float32([np.inf]), {"high": 1e100}, "is inf, outside its range"),
        "NaN": (np.r_[np.zeros(20_000), np.nan][:, None], {}, "missing value.*row 20000"),
        "text": (["0.5"], {}, "must hold numbers"),
        "empty": ([], {}, "no rows"),
        "three axes": (np.zeros((2, 2, 2)), {}, "a vector, or a dense table"),
        "sparse": (sparse.eye(3), {}, "a vector, or a dense table"),
        "no range": ([0], {"high": np.inf}, "high must be a finite"),
        "prior of a vector": ([0], {"prior": [1]}, "are for a table"),
        "a vote's method": (TABLE, {"method": "tandem"}, "method must be one of"),
        "short prior": (TABLE, {"prior": [1]}, "length 4"),
        "short groups": (TABLE, {"groups": [1]}, "groups has 1 values"),
    }
)
def test_bad_losses_are_refused(case):
    with pytest.raises(ValueError, match=case[2]):
        certify_losses(case[0], **case[1])
