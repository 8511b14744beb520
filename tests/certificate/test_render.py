"""Every form of the statement keeps users' names as text, and shows their fields and files."""

import hashlib
import html
import re
import tracemalloc
from dataclasses import replace
from html.parser import HTMLParser

import cmarkgfm
import numpy as np
import pandas as pd
import pytest
from cmarkgfm.cmark import Options
from support.certificates import with_errors
from support.metric_certificates import KINDS, made

from sk_pacbayes import Certificate, certify_predictions
from sk_pacbayes.metrics import Cost, Loss, Recall

# From the SHA-256 standard's examples.
SHA256_OF_ABC = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
NAMES = [
    "nurse@example.org",
    "mailto:a@example.org xmpp:b@example.org",
    "https://example.org/a_b ftp://example.org",
    "www.example.org (www.example.com)",
    "<https://example.org> <a@example.org>",
    "@someone @some/team",
    "#12 GH-7",
    ":smile: :+1::heavy_check_mark:",
    "a|b || \\| c\\",
    "[link](page) ![](picture) [^1] [x]",
    "*a* __b__ `c` ~d~",
    "<script>alert(1)</script> <!-- hidden",
    "&amp; &#64; &copy",
    "1. first",
    "> quoted",
    "---",
    "患者 ü {0}",
]


class Page(HTMLParser):
    """Its tags and attributes, and its text in the pieces that tags and comments leave."""

    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.pieces = [], set(), []
        self.feed(source)
        self.text = "".join(self.pieces)

    def handle_starttag(self, tag, attributes):
        if tag != "span":  # it shields a character from a notebook's formulas
            self.tags.append(tag)
        self.attributes |= set(dict(attributes))

    def handle_data(self, data):
        self.pieces.append(data)


def on_github(certificate):
    options = Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES
    return Page(cmarkgfm.github_flavored_markdown_to_html(certificate.to_markdown(), options))


def without_chart(source):
    return Page(re.sub(r"(?s)<figure.*</figure>", "", source))


FORMS = {
    "markdown": on_github,
    "html": lambda certificate: without_chart(certificate.to_html()),
    "page": lambda certificate: without_chart(certificate.to_html(standalone=True)),
}


def everywhere(name):
    """The name as a label, subgroup, column, loss, field and file, the model and a caveat."""
    y = np.array([name, "plain"] * 100)
    metrics = [Recall(name), Cost({(name, "plain"): 2}), Loss(np.equal, low=0, high=1, name=name)]
    by = pd.Series(np.sort(y), name=name)
    certificate = certify_predictions(y, y, metrics=metrics, by=by)
    changes = {"model": name, "caveats": (name,), "files": {name: SHA256_OF_ABC}}
    return replace(certificate, **changes).annotate({name: name})


def words(certificate):
    return " ".join(str(certificate).split())


@pytest.mark.parametrize("name", NAMES)
def test_a_name_reads_as_it_was_given_and_adds_no_element(name):
    same_length = "q" * len(name)  # a confusion table that is too wide becomes a list
    named, plain = everywhere(name), everywhere(same_length)
    times = words(plain).count(same_length)
    assert words(named).count(name) == times > 10
    for form in FORMS.values():
        assert form(named).tags == form(plain).tags
        assert form(named).text.count(name) == times
    whole, harmless = (Page(each.to_html()) for each in (named, plain))
    assert (whole.tags, whole.attributes) == (harmless.tags, harmless.attributes)
    assert whole.text.count(name) > times


@pytest.mark.parametrize("name", NAMES)
def test_no_piece_of_markdown_text_is_a_mention_an_emoji_or_an_issue(name):
    """GitHub looks for these in each piece of the parsed text."""
    pattern = re.compile(r"@\w|:[\w+-]+:|(#|GH-)\d")
    assert not list(filter(pattern.search, on_github(everywhere(name)).pieces))


def test_a_line_break_in_a_field_starts_no_row_or_section():
    broken, plain = (with_errors(1, 100).annotate({x: x}) for x in ("a\n\n# b\r\x1b[2J", "a"))
    assert len(str(broken).splitlines()) == len(str(plain).splitlines())
    assert "\x1b" not in str(broken)
    for form in FORMS.values():
        assert form(broken).tags == form(plain).tags


@pytest.mark.parametrize("kind", KINDS)
def test_every_form_says_the_same(kind):
    certificate = made(kind)
    fragment, github = (FORMS[form](certificate).text for form in ("html", "markdown"))
    assert "".join(fragment.split()) == "".join(github.split())
    figures = re.compile(r"\d[\d,.]*\d%?")
    assert figures.findall(str(certificate)) == figures.findall(
        "\n".join(FORMS["html"](certificate).pieces)
    )
    assert html.unescape(certificate.to_html()) in html.unescape(certificate.to_html(True))


def test_the_page_needs_nothing_from_outside():
    source = everywhere("患者").to_html(standalone=True)
    assert source.startswith("<!DOCTYPE html>") and source.isascii()
    plain = {"lang", "charset", "name", "content", "class", "style"}
    assert without_chart(source).attributes <= plain
    assert not re.search(r"url\(|@import|<script|href|src=", source)


def test_caveats_follow_the_headline_before_all_else():
    text = Page(made("monitor").annotate({"by": "issuer"}).to_html(standalone=True)).text
    places = [
        text.index(each) for each in ("With 95%", "[alarm]", "Overall", "issuer", "Predictor")
    ]
    assert places == sorted(places)


@pytest.fixture
def file(tmp_path):
    (tmp_path / "test.csv").write_bytes(b"abc")
    return tmp_path / "test.csv"


@pytest.mark.parametrize("kind", ["groups", "regression", "loss-table", "abstention"])
def test_fields_and_files_appear_in_every_form_and_change_no_claim(kind, file):
    certificate = made(kind).annotate({"approved": "2026-03-01"}, [file])
    assert certificate.claims == made(kind).claims and not made(kind).info
    for each in (certificate, Certificate.from_json(certificate.to_json()), certificate.at(0.04)):
        assert each.verify()
        for text in (str(each), each.to_json(), *(form(each).text for form in FORMS.values())):
            assert all(x in text for x in ("approved", "2026-03-01", "test.csv", SHA256_OF_ABC))
            assert file.parent.name not in text


def test_annotating_again_adds_and_replaces(file):
    first = with_errors(1, 100).annotate({"model": "v8", "site": "north"}, file)
    second = first.annotate({"model": "v9"})
    assert second.info == {"model": "v9", "site": "north"}
    assert second.files == {"test.csv": SHA256_OF_ABC}


def test_only_fields_or_files_move_a_certificate_to_format_2():
    plain = with_errors(1, 100)
    assert plain.annotate({}, []).to_json() == plain.to_json()


def test_a_large_file_is_hashed_in_little_memory(tmp_path):
    certificate, size = with_errors(1, 100), 64 * 2**20
    with (tmp_path / "large").open("wb") as large:
        large.truncate(size)
    tracemalloc.start()
    digest = certificate.annotate(files=[tmp_path / "large"]).files["large"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert digest == hashlib.sha256(bytes(size)).hexdigest()
    assert peak < 2**20


@pytest.mark.parametrize("info", [{"version": 9}, {1: "a"}, "text", [("a", "b")]])
def test_fields_that_are_not_text_are_refused(info):
    with pytest.raises(ValueError, match="text by text"):
        with_errors(1, 100).annotate(info)


def test_two_files_of_one_name_are_refused(file):
    (other := file.parent / "old" / file.name).parent.mkdir()
    other.write_bytes(b"abd")
    with pytest.raises(ValueError, match=r"Two different files are named 'test\.csv'"):
        with_errors(1, 100).annotate(files=[file, other])


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"gone\.csv"):
        with_errors(1, 100).annotate(files=[tmp_path / "gone.csv"])
