"""Doubts about a bound. Each has a code, under which doc/caveats.md says what to do."""

import re
from collections.abc import Iterable
from dataclasses import FrozenInstanceError, dataclass
from typing import Any, NoReturn, Self

from sk_pacbayes._certificate.json_forms import File, Plain, Record
from sk_pacbayes._utils.checks import warn_caller
from sk_pacbayes._utils.file_errors import discrepancy

ALWAYS_VOID = frozenset(
    {
        "added-step",
        "in-worker",
        "inner-groups",
        "leaky-step",
        "outer-groups",
        "oversampled",
        "search-over-delta",
        "trained-on-rows",
        "uncounted-search",
        "unknown-label",
        "validation-rows",
    }
)
# These void the proof unless the check that finds them says that its case is harmless.
MOSTLY_VOID = frozenset({"biased-split", "check-failed", "index-order", "outer-model"})
# These warn in fit. The others wait until a bound is read, so that the folds of a search are quiet.
_ON_PREDICTIONS = (
    "label-mismatch",
    "unlearned-class",
    "dates",
    "ambiguous-dates",
    "formatted-numbers",
    "category-spelling",
    "free-text",
    "target-not-met",
    "flags-every-row",
)


class CertificateWarning(UserWarning):
    """A doubt about a bound's validity or use. The certificate keeps it among its ``caveats``.

    An estimator warns in ``fit`` of what bears on its predictions: columns, labels and a missed
    target. The other caveats warn when a bound, ``certificate_`` or ``target_met_`` is read.

    Read more in :doc:`/caveats`.

    See Also
    --------
    Certificate.assuming : The figures that hold if a caveat is mistaken.
    """


def announce(caveats: Iterable[str]) -> None:
    for caveat in caveats:
        warn_caller(str(caveat), CertificateWarning)


class Caveat(str):
    """The text of a caveat, which ends in its code in brackets.

    Attributes
    ----------
    code : "other" for a text without one
    voids : whether it leaves no proof. If not, the bound stands
    """

    code: str
    voids: bool

    def __new__(cls, text: str, voids: bool | None = None) -> Self:
        found = re.search(r" \[([a-z-]{1,40})\]\Z", text)
        code = found[1] if found else "other"
        by_code = code in ALWAYS_VOID or code in MOSTLY_VOID
        if voids is None:
            voids = getattr(text, "voids", by_code)
        if voids != by_code and code not in MOSTLY_VOID:
            raise ValueError(f"a caveat with the code {code!r} cannot have voids={voids}")
        caveat = super().__new__(cls, text)
        vars(caveat).update(code=code, voids=bool(voids))
        return caveat

    @classmethod
    def of(cls, code: str, text: str, voids: bool | None = None) -> Self:
        return cls(f"{text} [{code}]", voids)

    def __setattr__(self, name: str, value: Any = None) -> NoReturn:
        raise FrozenInstanceError("A caveat cannot be changed.")

    __delattr__ = __setattr__


def as_caveats(texts: Iterable[str]) -> tuple[Caveat, ...]:
    """The texts as caveats, each once. Of two with the same words, one that voids is kept."""
    found: dict[str, Caveat] = {}
    for caveat in map(Caveat, texts):
        if caveat.voids or caveat not in found:
            found[caveat] = caveat
    return tuple(found.values())


def _bears_on_predictions(caveat: Caveat) -> bool:
    mixes_up_labels = caveat.code == "index-order" and not caveat.voids
    return mixes_up_labels or caveat.code in _ON_PREDICTIONS


def warned_in_fit(caveats: Iterable[Caveat]) -> list[Caveat]:
    return [caveat for caveat in caveats if _bears_on_predictions(caveat)]


def warned_on_reading(caveats: Iterable[Caveat]) -> list[Caveat]:
    return [caveat for caveat in caveats if not _bears_on_predictions(caveat)]


@dataclass(frozen=True)
class StoredCaveat:
    """A doubt about the bounds. If it voids the proof and is not assumed, there are none."""

    text: str
    code: str | None = None
    voids: bool | None = None


class CaveatForm(Record):
    """In a file, a caveat is its text and its two fields."""

    def write(self, value: Caveat, file: File) -> Plain:
        return super().write(StoredCaveat(str(value), value.code, value.voids), file)

    def value(self, plain: Any, where: str, file: File) -> Caveat:
        stored = super().value(plain, where, file)
        try:
            caveat = Caveat(stored.text, stored.voids)
        except ValueError as error:
            raise discrepancy(str(error)) from None
        if stored.code not in (None, caveat.code):
            raise discrepancy(f"the text of {where} does not end in its code")
        return caveat
