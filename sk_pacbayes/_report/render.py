"""Sections as plain text, Markdown or HTML. Every string is escaped, so names stay text."""

import re
import textwrap
from html import escape

from sk_pacbayes._certificate.certificate import Certificate
from sk_pacbayes._report.chart import chart
from sk_pacbayes._report.escaping import element, printable
from sk_pacbayes._report.tables import Section
from sk_pacbayes._report.wording import describe

_WIDTH = 88
_SHA256 = re.compile("[0-9a-f]{64}")


def _wrap(words: str, first: str = "") -> str:
    return textwrap.fill(
        printable(words),
        max(_WIDTH, len(first) + 20),
        initial_indent=first,
        subsequent_indent=" " * len(first),
        break_on_hyphens=False,
        break_long_words=False,
    )


def _text_table(section: Section) -> list[str]:
    if not section.header:
        names = [printable(name) for name, _ in section.rows]
        width = min(max(map(len, names), default=0), _WIDTH // 2)
        pairs = zip(names, section.rows, strict=True)
        return [_wrap(value, f"  {name:<{width}}  ") or f"  {name}" for name, (_, value) in pairs]
    rows = [[printable(cell) for cell in row] for row in (section.header, *section.rows)]
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    first = min(first, _WIDTH // 2)  # one very long name must not push every row out of sight
    return ["  ".join(["", row[0].ljust(first), *map(str.rjust, row[1:], others)]) for row in rows]


def text(sections: list[Section]) -> str:
    blocks = []
    for position, section in enumerate(sections):
        # The first section needs no title: the promise itself is the headline.
        lines = [f"{printable(section.title)}:"] if position else []
        if section.paragraph:
            lines.append(_wrap(f"{section.paragraph} {section.details}", "  " if position else ""))
        lines += [_wrap(item, "  - ") for item in section.items]
        lines += _text_table(section)
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)


def _markdown(words: str) -> str:
    # A colon before "//", and the dot of "www.", would start a link.
    marked = r"[\\`*_\[\]|~$#!{}]|:(?=//)|(?<=www)\."
    escaped = re.sub(marked, r"\\\g<0>", escape(printable(words), quote=False))
    # GitHub finds mail addresses, mentions, emoji and numbers of issues after it has removed the
    # backslashes. An HTML comment splits the text, and shows as nothing.
    return re.sub(r"@|:(?=[\w+\\-]+:)|(?:#|\b[Gg][Hh]-)(?=\d)", r"\g<0><!-- -->", escaped)


def _markdown_item(words: str) -> str:
    """At the start of an item, a sign or a number would open a list, and spaces a code block."""
    return "- " + re.sub(r"^(\d*)([-+.)])", r"\1\\\2", _markdown(words).lstrip())


def markdown(certificate: Certificate) -> str:
    blocks = []
    for position, section in enumerate(describe(certificate)):
        blocks.append(f"{'###' if position else '##'} {_markdown(section.title)}")
        blocks += [_markdown(words) for words in (section.paragraph, section.details) if words]
        if section.items:
            blocks.append("\n".join(map(_markdown_item, section.items)))
        if section.rows:
            header = section.header or ("", "")
            lines = [
                "| " + " | ".join(map(_markdown, row)) + " |" for row in (header, *section.rows)
            ]
            lines.insert(1, "|---" * len(header) + "|")
            blocks.append("\n".join(lines))
    return "\n\n".join(blocks) + "\n"


def _html_table(section: Section) -> list[str]:
    # The styles stand inline, since a model card or a notebook brings no sheet of ours.
    left, right = (
        f' style="text-align: {side}; padding: 0.2em 0.7em"' for side in ("left", "right")
    )
    values = right if section.header else left

    def row(cells: tuple[str, ...], tag: str) -> str:
        others = "".join(
            element(tag, cell, f'{values} class="sha256"' if _SHA256.fullmatch(cell) else values)
            for cell in cells[1:]
        )
        return f"<tr>{element('th', cells[0], left)}{others}</tr>"

    head = [f"<thead>{row(section.header, 'th')}</thead>"] if section.header else []
    table = ["<table>", *head, *(row(cells, "td") for cells in section.rows), "</table>"]
    return ['<div style="overflow-x: auto">', *table, "</div>"]


def html(certificate: Certificate, standalone: bool) -> str:
    """A section for a model card or, if ``standalone``, a whole page."""
    sections = describe(certificate)
    # The chart comes after the promise and its caveats, which no picture may push aside.
    before_chart = 1 if sections[1].is_warning else 0
    lines = ['<section class="sk-pacbayes-certificate">']
    for position, section in enumerate(sections):
        marked = ' style="border-left: 4px solid #b00020; padding-left: 0.8em"'
        lines.append(f"<section{marked if section.is_warning else ''}>")
        lines.append(element("h3" if position else "h2", section.title))
        lines += [element("p", words) for words in (section.paragraph, section.details) if words]
        if section.items:
            lines += ["<ul>", *(element("li", item) for item in section.items), "</ul>"]
        lines += _html_table(section) if section.rows else ()
        lines.append("</section>")
        if position == before_chart:
            lines.append(chart(certificate))
    body = "\n".join([*lines, "</section>\n"])
    if not standalone:
        return body
    # As ASCII, the page reads the same in whatever encoding it is saved.
    page = _PAGE.format(title=escape(sections[0].title), body=body)
    return page.encode("ascii", "xmlcharrefreplace").decode()


_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
body {{ font: 16px/1.45 system-ui, sans-serif; color: #1a1a1a; background: #fff;
  max-width: 48em; margin: 1.5em auto; padding: 0 1em; overflow-wrap: anywhere }}
h2 + p {{ font-size: 1.2em; font-weight: 600 }}
h3 {{ margin: 1.4em 0 0.4em; font-size: 1.05em; break-after: avoid }}
h3 + p {{ break-after: avoid }}
p, ul {{ margin: 0.4em 0 }}
ul {{ padding-left: 1.3em }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums }}
tr {{ border-bottom: 1px solid #ccc; vertical-align: top }}
tr, li {{ break-inside: avoid }}
p, li, th, td {{ white-space: pre-wrap }}
th {{ min-width: min(9em, 24vw); font-weight: 600 }}
thead + tbody th {{ font-weight: 400; min-width: 4em }}
thead th, thead + tbody td {{ white-space: nowrap; min-width: 0 }}
thead tr {{ border-bottom: 2px solid #555 }}
.sha256 {{ font: 0.8em/1.8 ui-monospace, monospace; min-width: 16ch }}
@media print, (min-width: 46em) {{ .sha256 {{ white-space: nowrap }} }}
@media (max-width: 30em) {{
  body {{ font-size: 14px; padding: 0 0.5em }}
  th, td {{ padding: 0.2em 0.35em !important }}
}}
@media print {{
  body {{ font-size: 10.5pt; max-width: none; margin: 0 }}
  h3 + ul, table:not(:has(tr:nth-child(13))) {{ break-inside: avoid }}
  div {{ overflow: visible !important }}
}}
@page {{
  margin: 18mm;
  @bottom-center {{ content: counter(page) " / " counter(pages); font: 9pt sans-serif }}
}}
</style>
</head>
<body>
{body}</body>
</html>
"""
