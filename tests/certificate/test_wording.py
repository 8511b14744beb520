"""What a reader is told, as text, Markdown and HTML."""

import html
import re
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB
from support.certificates import KINDS, forest, made, rows, with_errors

from sk_pacbayes import (
    CertificateWarning,
    GibbsClassifier,
    PACBayesMajorityVote,
    certify_predictions,
    certify_votes,
)

SHAPES = ("svg", "line", "rect", "circle", "text")
TAGS = "section h2 h3 p table thead tr th td ul li span"
MARKUP = [
    "<script>alert(1)</script>",
    "a|b",
    "*bold* _x_ `code` ~~gone~~",
    "$5 to $10",
    r"\(x\) \| \\",
    "[link](page) ![](picture)",
    "&amp; &lt;",
    "# heading",
]


def words(certificate):
    return " ".join(str(certificate).split())


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.pieces = set(), []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.pieces.append(data)


def test_the_statement_gives_promise_evidence_baseline_and_assumptions():
    text = words(with_errors(100, 1000))  # the exact bound is 0.116991...
    assert text.startswith("With 95% confidence, the error rate on new rows is at most 11.70%.")
    for part in (
        "Predictor a fixed model",
        "Evidence 1,000 held-out rows",
        "Observed error 10.00%",
        "Baseline 50.00%",
        "drawn independently",
        "had no part in training, preprocessing or tuning.",
        "a 500 10.00%",
    ):
        assert part in text
    assert "aveat" not in text


@pytest.mark.parametrize(
    ("bound", "shown"),
    [
        (0.120001, "12.01%"),
        (0.125, "12.50%"),
        (0.999901, "100.00%"),
        (1.0, "100.00%"),
        (0.0000301, "0.0031%"),
        (1e-30, "0.000000000001%"),
    ],
)
def test_a_bound_is_rounded_up_in_every_form(bound, shown):
    overall, first, *others = made("model").claims
    claims = (overall, replace(first, loss_bound=bound), *others)
    certificate = replace(made("model"), bound=bound, claims=claims)
    for text in (str(certificate), certificate.to_markdown(), certificate.to_html()):
        assert f"at most {shown}." in " ".join(text.split())
        assert text.count(shown) >= 2


@pytest.mark.parametrize(
    ("delta", "shown"), [(0.1, "90%"), (0.025, "97.5%"), (1e-9, "99.9999999%"), (0.0004, "99.96%")]
)
def test_the_confidence_is_never_rounded(delta, shown):
    assert words(with_errors(10, 1000, delta=delta)).startswith(f"With {shown} confidence")


@pytest.mark.parametrize(
    ("kind", "said"),
    [
        ("binomial", "averaged probabilities"),
        ("tandem", "a weighted majority vote of 3"),
        ("kl", "draws a voter at random for each row"),
        ("kl", "Allows for weights fitted on the evidence"),
        ("catoni", "values of lambda"),
        ("groups", "on a random row of a new group"),
        ("groups", "120 held-out groups (360 rows)"),
        ("oob", "1,200 rows, out of bag"),
        ("oob", "the voters that did not train on it"),
        ("private", "a private prior (epsilon 0.01)"),
        ("search", "a search over 2 candidates"),
        ("search", "tuning, beyond what the bound allows for"),
    ],
)
def test_the_statement_says_what_is_special_about_it(kind, said):
    assert said in words(made(kind))


@pytest.mark.parametrize("kind", [PACBayesMajorityVote, GibbsClassifier])
@pytest.mark.parametrize(
    ("prior", "said"),
    [
        ([1] * 200, "of which 200 carry the weight"),
        ([0, 2, 1, 0], "of which 2 carry the weight"),
        ([1, 1000, 2, 1], "of which 1 carries at least 99% of the weight"),
        ([50, 48, 1.5, 0.5], "of which 3 carry at least 99% of the weight"),
    ],
)
def test_the_statement_says_how_many_voters_carry_the_weight(kind, prior, said):
    clf = kind(forest().set_params(n_estimators=len(prior)), prior=prior, posterior="prior")
    assert said in words(clf.set_params(random_state=0).fit(*rows()).certificate_)


def test_weights_that_stay_at_the_prior_are_not_called_fitted():
    clf = GibbsClassifier(forest(), posterior="prior", random_state=0).fit(*rows())
    assert "weights fitted" not in words(clf.certificate_)


def test_row_weights_are_said_to_leave_the_error_rate_unweighted():
    X, y = rows()
    clf = PACBayesMajorityVote(forest(), random_state=0).fit(X, y, sample_weight=np.ones(len(y)))
    assert "the error rate is unweighted" in words(clf.certificate_)


def test_the_headline_points_to_the_caveats():
    with pytest.warns(CertificateWarning, match="no better than the baseline"):
        certificate = with_errors(4, 10)
    assert "Read the caveats below" in words(certificate).partition("Predictor")[0]
    assert "holdout_size" in words(certificate).partition("Caveats:")[2]


def test_holdout_size_is_not_advised_where_it_does_not_apply():
    with pytest.warns(CertificateWarning, match="More certifying groups would help"):
        certificate = with_errors(1, 8, groups=np.arange(8) // 2)
    assert "holdout_size" not in words(certificate)


def test_a_class_that_is_never_predicted_shows_no_observed_precision():
    truth = ["a"] * 50 + ["b"] * 50 + ["c"] * 5
    certificate = certify_predictions(truth, truth[:100] + ["a"] * 5)
    assert "c 0 - 100.00% Confusion table" in words(certificate)


@pytest.mark.parametrize("kind", KINDS)
def test_text_fits_any_terminal(kind):
    text = str(made(kind))
    assert text.isascii()
    assert max(map(len, text.splitlines())) <= 88


def test_a_notebook_shows_a_table():
    page = Page(made("model")._repr_html_())
    assert {"table", "tr", "th", "td"} <= page.tags
    assert {"Observed error", "10.00%"} <= set(page.pieces)


def everywhere(name):
    """A certificate with the name as a class, a voter and a caveat."""
    y = np.array([name, "plain"] * 200)
    return replace(certify_votes(pd.DataFrame({name: y, "other": y}), y), caveats=(name,))


@pytest.mark.parametrize("name", MARKUP)
def test_names_stay_text_in_html(name):
    page = Page(everywhere(name).to_html())
    assert page.tags <= set(TAGS.split()) | {"div", "figure", "figcaption", *SHAPES}
    assert "".join(page.pieces).count(name) == 5
    # A notebook typesets a formula only if both of its ends lie in one piece of text.
    assert all(piece in "$\\" for piece in page.pieces if "$" in piece or "\\" in piece)


@pytest.mark.parametrize("name", MARKUP)
def test_names_stay_text_in_markdown(name):
    source = everywhere(name).to_markdown()
    assert html.unescape(re.sub(r"\\(.)", r"\1", source)).count(name) == 4
    live = re.sub(r"\\.|(?m:^#+ )", "", source)
    assert not set(live) & set("<>*_`~$[]#")
    class_row = next(line for line in live.splitlines() if "| 200 |" in line)
    assert class_row.count("|") == 5


@pytest.mark.parametrize(
    ("caveat", "line"), [("1. a", r"- 1\. a"), ("- a", r"- \- a"), ("      a", "- a")]
)
def test_a_caveat_opens_no_list_or_code_block_of_its_own(caveat, line):
    assert line in replace(made("model"), caveats=(caveat,)).to_markdown().splitlines()


@pytest.mark.parametrize("character", ["\n", "\r", "\x1b", "\u202e", "\u2028", "\ud800"])
def test_control_characters_in_names_are_spelt_out(character):
    certificate = with_errors(10, 1000, ("a", f"b{character}FORGED"))
    for text in (str(certificate), certificate.to_markdown(), certificate.to_html()):
        assert "FORGED" in text
        assert f"{character}FORGED" not in text


def test_labels_that_differ_only_by_spaces_can_be_told_apart():
    text = str(with_errors(10, 1000, ("", "a ")))
    assert "\n  '' " in text
    assert "\n  'a ' " in text


def test_one_long_name_leaves_the_other_rows_readable():
    lines = str(with_errors(10, 1000, ("a" * 300, "b"))).splitlines()
    assert all(len(line) <= 88 for line in lines if "a" * 300 not in line)


def test_no_value_of_a_row_or_name_of_a_group_is_inside():
    X, y = rows()
    frame = pd.DataFrame({"size": X[:, 0] + 987654, "who": [f"secret{i % 7}" for i in range(1200)]})
    groups = [f"secret-group{i // 2}" for i in range(1200)]
    clf = PACBayesMajorityVote(n_voters=3, random_state=0).fit(frame, y, groups=groups)
    assert not re.search(r"secret|98765\d\.", clf.certificate_.to_json())


def test_a_certificate_does_not_grow_with_the_rows():
    small, large = (
        GibbsClassifier([GaussianNB()], random_state=0).fit(*rows(n)).certificate_.to_json()
        for n in (300, 6000)
    )
    assert small.count("\n") == large.count("\n")
