"""Users' text as text: on one line, and in HTML without any markup of its own."""

import re
from html import escape


def printable(words: str) -> str:
    """Spell out line breaks and control characters, which could pass for layout."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in words)


def element(tag: str, words: str, attributes: str = "") -> str:
    # Notebooks typeset what stands between "$" and "$", or "\(" and "\)", unless elements part it.
    content = re.sub(r"[$\\]", r"<span>\g<0></span>", escape(printable(words)))
    return f"<{tag}{attributes}>{content}</{tag}>"
