"""Turning a draft into a finished certificate.

A draft is a ``Certificate`` that has its evidence but no bounds yet: each claim holds the trivial
bound, such as an error rate of 100%. On its way out of ``fit``, it may gain caveats, or learn of a
search that δ must be shared with. So the bounds are computed last, by ``issue``.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cache

import numpy as np
import scipy
import sklearn

from sk_pacbayes._certificate.caveats import announce
from sk_pacbayes._certificate.certificate import Certificate
from sk_pacbayes._certificate.evidence import Evidence
from sk_pacbayes._version import __version__
from sk_pacbayes.metrics import Metric
from sk_pacbayes.metrics._base import as_plain, from_plain


def issue(draft: Certificate) -> Certificate:
    """The draft with every bound computed, and its caveats on usefulness. It gives no warning."""
    versions = {
        "sk-pacbayes": __version__,
        "scikit-learn": sklearn.__version__,
        "numpy": np.__version__,
        "scipy": scipy.__version__,
    }

    @cache
    def as_stored(metric: Metric) -> Metric:
        return from_plain(as_plain(metric))

    # A certificate must not keep the user's own function alive, nor differ from its file.
    claims = []
    for claim in draft.claims:
        if claim.family in ("metrics", "subgroups"):
            claim = replace(claim, metric=as_stored(claim.metric))
        claims.append(claim)
    return draft._with_bounds(claims=claims, versions=versions)


def announced(draft: Certificate, caveats: Iterable[str]) -> Certificate:
    """``issue`` with more caveats, and a warning for each that the certificate has."""
    certificate = issue(replace(draft, caveats=(*caveats, *draft.caveats)))
    announce(certificate.caveats)
    return certificate


def with_uncopied(draft: Certificate, uncopied: Certificate | None) -> Certificate:
    """The draft, with each claim also held to the certifying rows that have no copy in training.

    ``uncopied`` is the draft of the same predictor on those rows alone, or None if there are none.
    A claim that it lacks gets the worst value. The result is still to be issued.
    """
    found = {}
    if uncopied is not None:
        if uncopied.weights not in (None, draft.weights):
            raise ValueError("Both drafts must be about the same weights.")
        found = {(each.family, each.metric, each.subgroup): each for each in uncopied.claims}
    claims = []
    for claim in draft.claims:
        partner = found.get((claim.family, claim.metric, claim.subgroup))
        evidence = partner.evidence if partner else Evidence(0)
        claims.append(replace(claim._unproved(), uncopied=evidence))
    return replace(draft, claims=tuple(claims), bound=math.nan)
