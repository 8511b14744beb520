"""Planning how many rows to label."""

import numpy as np
import pytest
from scipy.stats import beta, binom

from sk_pacbayes import bounds, holdout_size


def chance_of_reaching(n, error, target, delta):
    """Add up the chance of each count of errors whose Clopper-Pearson limit meets the target."""
    counts = np.arange(min(n, int(n * target) + 1))
    return binom.pmf(counts[beta.isf(delta, counts + 1, n - counts) <= target], n, error).sum()


@pytest.mark.parametrize(
    ("error", "target", "delta", "power"),
    [
        (0.06, 0.1, 0.05, 0.8),
        (0.0, 0.05, 0.05, 0.8),
        (0.01, 0.05, 0.01, 0.95),
        (0.2, 0.3, 0.1, 0.5),
        (0.5, 0.9, 0.001, 0.99),
        (0.3, 0.4, 0.3, 0.2),
        (0.1, 0.99, 0.05, 0.8),
    ],
)
def test_it_is_the_smallest_size_from_which_the_power_stays(error, target, delta, power):
    size = holdout_size(error, target, delta=delta, power=power)
    sizes = range(1, 2 * size + 50)
    lacking = [n for n in sizes if chance_of_reaching(n, error, target, delta) < power]
    assert size == max(lacking, default=0) + 1
    assert type(size) is int


def test_it_passes_over_an_earlier_tooth_of_the_saw():
    assert holdout_size(0.06, 0.1) == 333
    assert any(chance_of_reaching(n, 0.06, 0.1, 0.05) >= 0.8 for n in range(280, 332))


def test_a_size_whose_bound_would_be_rounded_past_the_target_is_not_enough():
    size = holdout_size(0, 0.5, delta=0.25)  # two rows give exactly 0.5 before rounding
    assert bounds.binomial_bound(0, size, delta=0.25) <= 0.5


def test_millions_of_rows_agree_with_the_normal_approximation():
    spread = 1.644854 * (0.1005 * 0.8995) ** 0.5 + 0.841621 * (0.1 * 0.9) ** 0.5
    assert holdout_size(0.1, 0.1005) == pytest.approx((spread / 0.0005) ** 2, rel=0.01)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"expected_error": 0.1}, "cannot be met"),
        ({"expected_error": 0.2}, "cannot be met"),
        ({"expected_error": 0.1 - 1e-12}, "billions"),
        ({"expected_error": -0.1}, "expected_error must be"),
        ({"target": 5}, "target must be"),
        ({"power": 1}, "power must be"),
        ({"delta": float("nan")}, "delta must be"),
    ],
)
def test_a_plan_that_cannot_work_is_refused(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        holdout_size(**{"expected_error": 0.05, "target": 0.1} | arguments)
