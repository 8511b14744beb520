"""A small seeded part of ``benchmarks/claims_coverage.py``: claims against a known truth."""

import numpy as np
import pytest
from scipy import stats
from support.simulated_claims import CONTROLS, DELTA, by_name, flagged, repeat, together


@pytest.mark.parametrize(
    "world", ["rare class, rows", "common class, groups", "regression, groups"]
)
def test_no_family_of_claims_fails_too_often(world):
    for name, failed in by_name(repeat(together, world, 10, np.random.default_rng(0))).items():
        assert stats.binomtest(sum(failed), 10, DELTA, alternative="greater").pvalue > 0.01, name


@pytest.mark.parametrize("control", ["the table does not share δ", "groups ignored"])
def test_a_price_that_is_skipped_is_flagged(control):
    world, procedure = CONTROLS[control]
    assert flagged(repeat(procedure, world, 20, np.random.default_rng(0)))
