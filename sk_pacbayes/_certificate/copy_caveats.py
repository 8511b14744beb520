"""The two bounds in a caveat on copies of rows.

Only the user knows whether equal rows are copies or repeat by nature, so the caveat gives the bound
for each case. They are written anew whenever the bounds are computed, since another ``delta``, a
search or a further caveat changes them.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from sk_pacbayes._certificate.caveats import Caveat
from sk_pacbayes._certificate.claims import Claim
from sk_pacbayes._certificate.figures import bound_of
from sk_pacbayes._certificate.proving import Prover

# The figures follow these words. A caveat that release 0.3 stored lacks them, and stays as it is.
_BY_NATURE = " If rows repeat by nature, the bounds on all rows hold"


def copy_caveat(code: str, finding: str, figures: str = "") -> Caveat:
    return Caveat.of(
        code, f"{finding}{_BY_NATURE}, and certificate.assuming({code!r}) gives them.{figures}"
    )


def with_both_bounds(
    caveats: Sequence[Caveat], voiding: Sequence[Caveat], claims: Sequence[Claim], prover: Prover
) -> Iterator[Caveat]:
    """The caveats, with the figures in those on copies up to date."""

    def headline(*, ignores_copies: bool) -> str:
        claim = replace(prover, void=False, ignores_copies=ignores_copies).proved(claims)[0]
        return claim.metric.sentence(bound_of(claim))

    for caveat in caveats:
        finding, gives_figures, _ = caveat.rpartition(_BY_NATURE)
        if gives_figures:
            figures = ""
            if all(other.code == caveat.code for other in voiding):  # or else neither bound holds
                # Absurd figures in a damaged file can break a formula. It must still open.
                with suppress(ArithmeticError, ValueError):
                    safe = "there is no bound" if caveat.voids else headline(ignores_copies=False)
                    figures = f" Then {headline(ignores_copies=True)}. Otherwise {safe}."
            caveat = copy_caveat(caveat.code, finding, figures)
        yield caveat
