"""Numbers as a reader sees them. A bound is rounded to its safe side."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal

from sk_pacbayes._certificate.claims import Claim
from sk_pacbayes.metrics import Metric


def _context(digits: int, rounding: str = ROUND_HALF_EVEN) -> Context:
    """A decimal context with every setting given, so that the user's own defaults play no part."""
    return Context(digits, rounding, Emin=-9999, Emax=9999, capitals=0, clamp=0, flags=[], traps=[])


_EXACT = _context(400)


def percent(rate: float, rounding: str = ROUND_HALF_EVEN) -> str:
    """Two decimals, or two digits of a smaller rate."""
    value = _EXACT.multiply(Decimal(repr(float(rate))), 100)
    step = Decimal(1).scaleb(min(-2, max(-12, value.adjusted() - 1)) if value else -2, _EXACT)
    return f"{value.quantize(step, rounding, _EXACT):f}%"


def figure(metric: Metric, value: float, rounding: str = ROUND_HALF_EVEN) -> str:
    """A percentage, or four significant digits."""
    if math.isinf(value):
        return "infinity"
    if metric.in_percent:
        return percent(value, rounding)
    rounded = _context(4, rounding).plus(Decimal(repr(float(value))))
    if -7 < rounded.adjusted() < 15:
        return f"{rounded.normalize(_EXACT):,f}"
    return f"{rounded:g}"


def safely(metric: Metric, value: float) -> str:
    """A bound or a target as text, rounded so that it promises no more than the exact value."""
    return figure(metric, value, ROUND_FLOOR if metric.at_least else ROUND_CEILING)


def bound_of(claim: Claim) -> str:
    return safely(claim.metric, claim.bound)


def ends_of(claim: Claim) -> tuple[str, str]:
    """The two ends of a claim's interval as text, rounded outwards."""
    low, high = claim.interval
    return figure(claim.metric, low, ROUND_FLOOR), figure(claim.metric, high, ROUND_CEILING)


def has_two_ends(claim: Claim) -> bool:
    """Whether it reads as an interval. A target does not, nor a claim that allows any value."""
    says_something = bool(claim.loss_floor) or claim.loss_bound < claim.worst_loss
    return "sides" in dict(claim.prices) and says_something


def is_vacuous(claim: Claim) -> bool:
    """Whether the bound, as it is printed, is the one that holds without any evidence."""
    if claim.loss_bound < 0.999 * claim.worst_loss:  # four digits can hide all of a narrow range
        return False
    return bound_of(claim) == safely(claim.metric, claim.metric.bound(claim.worst_loss))


def observed_of(claim: Claim) -> str:
    return "-" if claim.observed is None else figure(claim.metric, claim.observed)


def confidence(delta: float) -> str:
    """``1 − δ``, with δ rounded up to three digits, so that it is never overstated."""
    share = _context(3, ROUND_CEILING).plus(Decimal(repr(float(delta))))
    return f"{_EXACT.subtract(100, _EXACT.multiply(share, 100)).normalize(_EXACT):f}%"


def counted(number: int, plural: str) -> str:
    """Such as "1 row" or "2,000 rows"."""
    return f"{number:,} {plural.removesuffix('s') if number == 1 else plural}"
