"""Bounds on an error rate or a mean loss, as plain functions of numbers.

Each bound holds with probability ``1 - delta`` over ``n`` independent rows on which the voters
and the prior do not depend. It is at most 1, and is rounded to the safe side: it may be 1e-9 too
high, and is never too low. The formulas write ``L`` for ``ln(2√n/δ)``, and ``kl⁺`` for
:func:`kl_inverse`.

Single numbers give a float. To draw a curve, pass an array for any parameter that is described as
"float or array-like" or "int or array-like". The arrays are broadcast together, and the result has
their shape. Each element is a statement of its own: to report the least of ``G`` values of λ, pass
``delta / G``.

>>> catoni_bound(0.1, 2, 1000, lam=[0.1, 0.5, 2.0]).round(3)
array([0.156, 0.136, 0.214])
"""

from sk_pacbayes.bounds._binomial import binomial_bound, occam_bound
from sk_pacbayes.bounds._counted import counted_vote_bound
from sk_pacbayes.bounds._gibbs import (
    catoni_bound,
    hoeffding_bound,
    kl_bound,
    localized_bound,
    mcallester_bound,
    oracle_bound,
)
from sk_pacbayes.bounds._kl import binary_kl, kl_divergence, kl_inverse
from sk_pacbayes.bounds._mean import mean_bound, running_bound
from sk_pacbayes.bounds._vote import (
    c_bound,
    chebyshev_bound,
    first_order_bound,
    population_c_bound,
    tandem_bound,
)

__all__ = [
    "binary_kl",
    "binomial_bound",
    "c_bound",
    "catoni_bound",
    "chebyshev_bound",
    "counted_vote_bound",
    "first_order_bound",
    "hoeffding_bound",
    "kl_bound",
    "kl_divergence",
    "kl_inverse",
    "localized_bound",
    "mcallester_bound",
    "mean_bound",
    "occam_bound",
    "oracle_bound",
    "population_c_bound",
    "running_bound",
    "tandem_bound",
]
