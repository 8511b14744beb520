"""The C-bound against its definition, with the exact moment in place of its constant."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import rel_entr

from sk_pacbayes.bounds import c_bound


def moment(n):
    """The mean of exp(n·kl) for three outcomes, which is the same at any true chances."""
    counts = np.array([(i, j, n - i - j) for i in range(n + 1) for j in range(n + 1 - i)])
    chances = np.array([0.5, 0.3, 0.2])
    logs = stats.multinomial.logpmf(counts, n, chances) + rel_entr(counts, n * chances).sum(axis=1)
    return np.exp(logs).sum()


@pytest.mark.parametrize(("n", "kl"), [(100, 0), (200, 1), (400, 3)])
def test_it_covers_every_true_rate_that_the_exact_moment_allows(n, kl):
    risk, joint = 0.15, 0.04
    radius = (2 * kl + np.log(moment(n) / 0.05)) / n
    both, one = np.meshgrid(np.linspace(0, 0.25, 700), np.linspace(0, 0.499, 700))
    divergence = (
        rel_entr(joint, both)
        + rel_entr(2 * (risk - joint), one)
        + rel_entr(1 - 2 * risk + joint, 1 - both - one)
    )
    worst = (1 - (1 - 2 * both - one) ** 2 / (1 - 2 * one))[divergence <= radius].max()
    assert worst <= c_bound(risk, joint, kl, n) <= worst + 0.01
