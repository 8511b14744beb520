"""Sections as plain text, Markdown or HTML. Every string is escaped, so names stay text."""

import re
import textwrap
from html import escape

from sk_pacbayes._certificate.wording import Section

_WIDTH = 88


def printable(words: str) -> str:
    """Spell out line breaks and control characters, which could pass for layout."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in words)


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
        width = max((len(name) for name, _ in section.rows), default=0)
        return [_wrap(value, f"  {name:<{width}}  ") for name, value in section.rows]
    rows = [[printable(cell) for cell in row] for row in (section.header, *section.rows)]
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    first = min(first, _WIDTH // 2)  # one very long name must not push every row out of sight
    return ["  ".join(["", row[0].ljust(first), *map(str.rjust, row[1:], others)]) for row in rows]


def text(sections: list[Section]) -> str:
    blocks = []
    for position, section in enumerate(sections):
        lines = [f"{section.title}:"] if position else []  # the promise itself is the headline
        if section.paragraph:
            lines.append(_wrap(section.paragraph, "  " if position else ""))
        lines += _text_table(section)
        lines += [_wrap(item, "  - ") for item in section.items]
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)


def _markdown(words: str) -> str:
    # A colon before "//", and the dot of "www.", would start a link.
    marked = r"[\\`*_\[\]|~$#!{}@]|:(?=//)|(?<=www)\."
    return re.sub(marked, r"\\\g<0>", escape(printable(words), quote=False))


def _markdown_item(words: str) -> str:
    """At the start of an item, a sign or a number would open a list, and spaces a code block."""
    return "- " + re.sub(r"^(\d*)([-+.)])", r"\1\\\2", _markdown(words).lstrip())


def markdown(sections: list[Section]) -> str:
    blocks = []
    for position, section in enumerate(sections):
        blocks.append(f"{'###' if position else '##'} {_markdown(section.title)}")
        if section.paragraph:
            blocks.append(_markdown(section.paragraph))
        if section.rows:
            header = section.header or ("", "")
            lines = [
                "| " + " | ".join(map(_markdown, row)) + " |" for row in (header, *section.rows)
            ]
            lines.insert(1, "|---" * len(header) + "|")
            blocks.append("\n".join(lines))
        if section.items:
            blocks.append("\n".join(map(_markdown_item, section.items)))
    return "\n\n".join(blocks) + "\n"


def _element(tag: str, words: str, attributes: str = "") -> str:
    # Notebooks typeset what stands between "$" and "$", or "\(" and "\)", unless elements part it.
    content = re.sub(r"[$\\]", r"<span>\g<0></span>", escape(printable(words)))
    return f"<{tag}{attributes}>{content}</{tag}>"


def html(sections: list[Section]) -> str:
    left = ' style="text-align: left"'
    lines = ['<section class="sk-pacbayes-certificate">']
    for position, section in enumerate(sections):
        lines.append(_element("h3" if position else "h2", section.title))
        if section.paragraph:
            lines.append(_element("p", section.paragraph))
        if section.rows:
            lines.append("<table>")
            if section.header:
                cells = "".join(_element("th", cell, left) for cell in section.header)
                lines.append(f"<tr>{cells}</tr>")
            for name, *values in section.rows:
                cells = "".join(_element("td", value, left) for value in values)
                lines.append(f"<tr>{_element('th', name, left)}{cells}</tr>")
            lines.append("</table>")
        if section.items:
            lines += ["<ul>", *(_element("li", item) for item in section.items), "</ul>"]
    return "\n".join([*lines, "</section>\n"])
