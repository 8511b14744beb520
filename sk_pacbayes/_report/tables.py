"""The tables of a statement, in plain words: by subgroup, by class, and the confusion table."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from sk_pacbayes._certificate.certificate import Certificate
from sk_pacbayes._certificate.claims import Claim, by_metric
from sk_pacbayes._certificate.designs import IndependentRows
from sk_pacbayes._certificate.figures import bound_of, confidence, ends_of, is_vacuous, observed_of
from sk_pacbayes.metrics import ErrorRate
from sk_pacbayes.metrics._base import name_of

_WIDEST_TABLE = 88  # in characters, as the text is
_MOST_MISTAKES = 10
_TABLE_TITLES = {
    "classes": "Rows of each class that are missed (1 - recall)",
    "predicted_classes": "Predictions of each class that are wrong (1 - precision)",
}


@dataclass(frozen=True)
class Section:
    """A title, then whichever of a paragraph, its details, a list and a table it has."""

    title: str
    paragraph: str = ""
    items: tuple[str, ...] = ()
    header: tuple[str, ...] = ()
    rows: tuple[tuple[str, ...], ...] = ()
    is_warning: bool = False
    details: str = ""


def capitalised(words: str) -> str:
    return words[:1].upper() + words[1:]


def as_error_rate(claim: Claim) -> Claim:
    """A claim of a class table, as the share of its rows that are wrong."""
    return replace(claim, metric=ErrorRate(), bound=claim.loss_bound)


def _table_of_bounds(
    certificate: Certificate, title: str, note: str, kind: str, claims: dict[Any, Claim]
) -> Section:
    """A line for each class or subgroup, which are the keys of ``claims``."""
    rows = []
    for name, claim in claims.items():
        size = f"{certificate.design.size_of(claim):,}"
        is_empty = claim.observed is None and claim.family == "subgroups"
        bounds = ends_of(claim) if certificate.intervals else (bound_of(claim),)
        rows.append((name_of(name), size, "no rows" if is_empty else observed_of(claim), *bounds))
    sides: tuple[str, ...] = ("At least",) if claim.metric.at_least else ("At most",)
    if certificate.intervals:
        sides = ("At least", "At most")
    header = kind, certificate.unit.title(), "Observed", *sides
    return Section(title, note, header=header, rows=tuple(rows))


def class_tables(certificate: Certificate) -> Iterator[Section]:
    for family, title in _TABLE_TITLES.items():
        if claims := certificate.family(family):
            errors = {claim.metric.labels[0]: as_error_rate(claim) for claim in claims}
            note = _table_note(certificate, "bounds in this table", claims)
            yield _table_of_bounds(certificate, title, note, "Class", errors)


def _table_note(certificate: Certificate, bounds: str, claims: list[Claim]) -> str:
    """The sentence above a table, which says that its bounds hold together."""
    if not certificate.proved:
        return "No bound in this table is proved, so each has the value that needs no evidence."
    words = (
        f"A separate statement: with {confidence(certificate.delta)} confidence, all {bounds} hold "
        "at once."
    )
    if n_vacuous := sum(map(is_vacuous, claims)):
        words += f" Vacuous, at the worst value: {n_vacuous:,} of them."
    return words


def subgroup_tables(certificate: Certificate) -> Iterator[Section]:
    """A table for each metric. They are one statement, so only the first has a note."""
    claims = certificate.family("subgroups")
    note = _table_note(certificate, f"{len(claims):,} bounds by subgroup", claims)
    if any(claim.observed is None for claim in claims):
        note += " A subgroup with no rows for a metric gets the worst value."
    for place, (metric, own) in enumerate(by_metric(claims).items()):
        title = f"{capitalised(metric.title)}, by {certificate.subgroup_column or 'subgroup'}"
        named = {claim.subgroup: claim for claim in own}
        yield _table_of_bounds(certificate, title, "" if place else note, "Subgroup", named)


def confusion_table(certificate: Certificate) -> list[Section]:
    """The whole table if it fits on a page, and else its commonest mistakes."""
    cells = certificate.confusion
    if not cells:
        return []
    words = f"These are plain counts of the {certificate.design.sample_name}."
    if certificate.design != IndependentRows():
        words += " Unlike the figures above, they are not weighted."
    if certificate.family("coverage"):
        words += " Rows count whether they are accepted or not."
    counts = {(cell.true, cell.predicted): cell.n_rows for cell in cells}
    # Labels of one type have an order, but those of an edited file need not.
    labels = sorted({x for pair in counts for x in pair}, key=lambda x: (isinstance(x, str), x))
    names = list(map(name_of, labels))
    corner = "True class"
    widths = [max(len(name), len(f"{max(counts.values()):,}")) + 2 for name in names]
    is_whole = sum(counts.values()) == certificate.n_rows
    if is_whole and max(len(corner) + 2, *widths) + sum(widths) <= _WIDEST_TABLE:
        rows = tuple(
            (name, *(f"{counts.get((true, said), 0):,}" for said in labels))
            for true, name in zip(labels, names, strict=True)
        )
        words = f"Each column is a predicted class. {words}"
        return [Section("Confusion table", words, header=(corner, *names), rows=rows)]
    mistakes = [cell for cell in cells if cell.true != cell.predicted]
    rows = tuple(
        (f"{name_of(cell.true)} taken as {name_of(cell.predicted)}", f"{cell.n_rows:,}")
        for cell in sorted(mistakes, key=lambda cell: -cell.n_rows)[:_MOST_MISTAKES]
    )
    title = "Confusion table: the mistakes"
    if len(mistakes) > _MOST_MISTAKES:
        title = f"Confusion table: the {_MOST_MISTAKES} commonest mistakes"
    return [Section(title, words, header=("Mistake", "Rows"), rows=rows)] if rows else []
