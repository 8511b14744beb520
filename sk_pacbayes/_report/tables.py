"""The tables of a statement, in plain words: by subgroup, by class, and the confusion table."""

from collections import defaultdict
from dataclasses import dataclass, replace

from sk_pacbayes._certificate.certificate import Certificate
from sk_pacbayes._certificate.claims import Claim
from sk_pacbayes._certificate.designs import IndependentRows
from sk_pacbayes._certificate.figures import bound_of, confidence, ends_of, is_vacuous, observed_of
from sk_pacbayes.metrics import ErrorRate, Metric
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


def _header(certificate: Certificate, first: str, metric: Metric) -> tuple[str, ...]:
    sides: tuple[str, ...] = ("At least",) if metric.at_least else ("At most",)
    if certificate.intervals:
        sides = ("At least", "At most")
    return first, certificate.unit.title(), "Observed", *sides


def _bounds(certificate: Certificate, claim: Claim) -> tuple[str, ...]:
    return ends_of(claim) if certificate.intervals else (bound_of(claim),)


def class_tables(certificate: Certificate) -> list[Section]:
    header = _header(certificate, "Class", ErrorRate())
    sections = []
    for family, title in _TABLE_TITLES.items():
        rows = []
        for claim in certificate.family(family):
            error = as_error_rate(claim)
            size = certificate.design.size_of(claim)
            label = name_of(claim.metric.labels[0])
            rows.append((label, f"{size:,}", observed_of(error), *_bounds(certificate, error)))
        if rows:
            together = _table_note(certificate, "bounds in this table", certificate.family(family))
            sections.append(Section(title, together, header=header, rows=tuple(rows)))
    return sections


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


def subgroup_tables(certificate: Certificate) -> list[Section]:
    claims = certificate.family("subgroups")
    tables: dict[Metric, list[tuple[str, ...]]] = defaultdict(list)
    for claim in claims:
        observed = "no rows" if claim.observed is None else observed_of(claim)
        size = f"{certificate.design.size_of(claim):,}"
        bounds = _bounds(certificate, claim)
        tables[claim.metric].append((name_of(claim.subgroup), size, observed, *bounds))
    together = _table_note(certificate, f"{len(claims):,} bounds by subgroup", claims)
    if any(claim.observed is None for claim in claims):
        together += " A subgroup with no rows for a metric gets the worst value."
    column = certificate.subgroup_column
    sections = []
    for place, (metric, rows) in enumerate(tables.items()):
        sections.append(
            Section(
                f"{capitalised(metric.title)}, by {column or 'subgroup'}",
                "" if place else together,
                header=_header(certificate, "Subgroup", metric),
                rows=tuple(rows),
            )
        )
    return sections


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
