"""The chart, the confusion table and the other facts that a reader of a report asks for."""

import math
import re
import warnings
from collections import Counter
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.stats import beta
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix
from support.certificates import edited, fitted, is_refused, rows, with_errors
from support.metric_certificates import KINDS, SAID, SCORES, SITES, X, Y, made

from sk_pacbayes import (
    Certificate,
    CertificateWarning,
    CertifiedClassifier,
    certify_predictions,
    certify_votes,
)
from sk_pacbayes import metrics as m


def words(certificate):
    return " ".join(str(certificate).split())


def chart(certificate):
    return ElementTree.fromstring(re.search(r"(?s)<figure.*</figure>", certificate.to_html())[0])


def drawings(certificate):
    return chart(certificate).findall(".//svg[@role='img']")


def number(percentage):
    return float(percentage.removesuffix("%"))


def read_off(certificate, place):
    """The value at a place in the first panel, by the first and last labels of its scale."""
    ticks = chart(certificate).find("div").findall(".//text")
    (x0, v0), (x1, v1) = ((number(t.get("x")), number(t.text)) for t in (ticks[0], ticks[-1]))
    return v0 + (place - x0) * (v1 - v0) / (x1 - x0)


def bar_of(certificate):
    bar = drawings(certificate)[0].find("rect")
    start = number(bar.get("x"))
    return [read_off(certificate, x) for x in (start, start + number(bar.get("width")))]


def test_the_chart_puts_each_figure_where_its_scale_says():
    certificate = with_errors(200, 1000)
    overall = drawings(certificate)[0]
    assert bar_of(certificate) == pytest.approx([0, 100 * certificate.bound], abs=0.02)
    dot = number(overall.find("circle").get("cx"))
    baseline = number(overall.findall("line")[-1].get("x1"))
    assert [read_off(certificate, x) for x in (dot, baseline)] == pytest.approx([20, 50], abs=0.02)
    assert "observed 20.00%, proved ≤ 22.20%, baseline 50.00%" in overall.get("aria-label")


def test_a_lower_bound_is_a_bar_up_to_the_best_value_from_its_target():
    certificate = made("threshold-met")
    assert bar_of(certificate) == pytest.approx([80, 100], abs=0.02)
    assert "target 80.00%" in drawings(certificate)[0].get("aria-label")


def test_a_baseline_that_is_far_off_does_not_squeeze_the_bars():
    certificate = with_errors(10, 1000)
    assert number(drawings(certificate)[0].find("rect").get("width")) > 50
    assert "the baseline, 50.00%, is off the scale" in "".join(chart(certificate).itertext())


@pytest.mark.parametrize("kind", KINDS)
def test_all_is_drawn_inside_the_chart_and_no_bound_without_a_proof(kind):
    certificate = made(kind)
    for drawing in drawings(certificate):
        assert drawing.get("aria-label") and len(drawing.findall("rect")) == 1
        places = re.findall(r'"([^"\s]*)%"', ElementTree.tostring(drawing, "unicode"))
        assert all(0 <= float(place) <= 100 for place in places)
    unproved = replace(certificate, caveats=["It saw the rows. [trained-on-rows]"])
    assert len(drawings(unproved)) == len(drawings(certificate))
    assert not re.search("<rect|≤|≥|statement", ElementTree.tostring(chart(unproved), "unicode"))


def test_an_interval_is_rounded_outwards_in_every_form():
    # Clopper and Pearson give 0.082105 to 0.120288 for these rows.
    certificate = with_errors(100, 1000).two_sided()
    promise = "the error rate on new rows is between 8.21% and 12.03%."
    for text in (words(certificate), certificate.to_markdown(), certificate.to_html()):
        assert promise in text
    assert "proved 8.21% to 12.03%" in drawings(certificate)[0].get("aria-label")
    assert bar_of(certificate) == pytest.approx([8.2105, 12.0288], abs=0.01)
    low = math.floor(1e4 * beta.ppf(0.05 / 4, 50, 451)) / 100
    high = math.ceil(1e4 * beta.isf(0.05 / 4, 51, 450)) / 100
    assert f"At least At most a 500 10.00% {low:.2f}% {high:.2f}%" in words(certificate)


@pytest.mark.parametrize("kind", sorted(set(KINDS) - {"comparison", "empty-monitor"}))
def test_each_printed_interval_holds_that_of_its_claim(kind):
    with warnings.catch_warnings(action="ignore", category=CertificateWarning):
        certificate = made(kind).two_sided()
    opening = words(certificate).partition("Basis:")[0]
    printed = re.findall(r"is between ([\d.,]+)%? and ([\d.,]*\d|infinity)", opening)
    claims = certificate.family("metrics", "coverage") or [certificate.headline]
    claims = [each for each in claims if "sides" in dict(each.prices)]
    for ends, claim in zip(printed, claims, strict=True):
        low, high = (float(x.replace(",", "")) / 100**claim.metric.in_percent for x in ends)
        assert low <= claim.interval[0] <= claim.interval[1] <= high
        assert (low, high) == pytest.approx(claim.interval, rel=1e-3, abs=1e-4)
    unproved = replace(certificate, caveats=["It saw the rows. [trained-on-rows]"])
    assert "is between" not in words(unproved) and "<rect" not in unproved.to_html()


def test_a_target_keeps_its_one_side():
    text = words(made("threshold-met").two_sided())
    assert "on new rows is at least 80.00%." in text and "give no second end" in text


@pytest.mark.parametrize(
    ("floor", "bound", "change"),
    [
        (0.25, 0.375, "better than under the old one by 2[45].\\d+ to 50.0\\d percentage points"),
        (0.25, 0.625, "between 50.0\\d percentage points better and 25.0\\d worse than under"),
        (0.625, 0.75, "worse than under the old one by 2[45].\\d+ to 50.0\\d percentage points"),
    ],
)
def test_the_interval_of_a_comparison_says_which_model_is_better(floor, bound, change):
    certificate = made("comparison").two_sided()
    claim = replace(certificate.headline, loss_floor=floor, loss_bound=bound, bound=math.nan)
    assert re.search(change, words(replace(certificate, claims=[claim], bound=math.nan)))


def guesses(n_classes, n_rows, accuracy=0.7):
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=n_rows)
    return y, np.where(rng.random(n_rows) < accuracy, y, rng.integers(n_classes, size=n_rows))


def test_the_confusion_table_is_that_of_scikit_learn():
    y, said = guesses(3, 900)
    lines = str(certify_predictions(y, said)).splitlines()
    assert lines[-4].split() == ["True", "class", "0", "1", "2"]
    assert np.loadtxt(lines[-3:])[:, 1:].tolist() == confusion_matrix(y, said).tolist()


@pytest.mark.parametrize("method", ["binomial", "tandem"])
def test_the_confusion_table_of_a_vote_counts_its_predictions(method):
    vote = fitted(method)
    X, y = (each[vote.holdout_indices_] for each in rows())
    counts = {(cell.true, cell.predicted): cell.n_rows for cell in vote.certificate_.confusion}
    assert counts == Counter(zip(y, vote.predict(X), strict=True))


def test_without_one_prediction_for_each_row_there_is_no_confusion_table():
    ties_err = certify_votes(np.column_stack([Y, SAID]), Y)
    for certificate in (fitted("kl").certificate_, fitted("oob").certificate_, ties_err):
        assert "Confusion" not in str(certificate)


@pytest.mark.parametrize("n_classes", [26, 60])
def test_many_classes_get_their_commonest_mistakes(n_classes):
    y, said = guesses(n_classes, 9000)
    certificate = certify_predictions(y, said)
    counts = confusion_matrix(y, said) * ~np.eye(n_classes, dtype=bool)
    listed = np.array(re.findall(r"(\d+) taken as (\d+) +(\d+)", str(certificate)), int)
    assert listed[:, 2].tolist() == counts[listed[:, 0], listed[:, 1]].tolist()
    assert listed[:, 2].tolist() == sorted(counts.ravel(), reverse=True)[:10]
    assert len(certificate.confusion) <= 1000
    assert Certificate.from_json(certificate.to_json()).verify()
    assert is_refused(edited(certificate, ["confusion", 0, "n_rows"], 500))


@pytest.mark.parametrize("moves", [(1, -1, 0, 0), (1, 0, -1, 0), (1, -1, -1, 1)])
def test_verify_notices_rows_that_were_moved_between_cells(moves):
    def moved(cells):
        return [c | {"n_rows": c["n_rows"] + k} for c, k in zip(cells, moves, strict=True)]

    with pytest.raises(ValueError, match="confusion table contradicts"):
        Certificate.from_json(edited(with_errors(100, 1000), ["confusion"], moved)).verify()


@pytest.mark.parametrize(
    "by",
    [
        pd.Series(SITES, name="site"),
        pd.DataFrame({"site": SITES}),
        pl.Series("site", SITES),
        pl.DataFrame({"site": SITES}),
        pa.table({"site": SITES}),
    ],
    ids=lambda by: type(by).__name__,
)
def test_subgroups_are_headed_by_the_name_of_their_column(by):
    model = CertifiedClassifier(LogisticRegression(), random_state=0).fit(X, Y, by=by)
    for certificate in (model.certificate_, certify_predictions(Y, SAID, by=by)):
        assert "The error rate, by site:" in str(certificate)
        assert "By site" in "".join(chart(certificate).itertext())


@pytest.mark.parametrize("by", [SITES, pd.Series(SITES), pl.Series(SITES), pd.DataFrame(SITES)])
def test_subgroups_need_no_name(by):
    assert "The error rate, by subgroup:" in str(certify_predictions(Y, SAID, by=by))


def test_training_rows_are_stated_only_if_they_are_known():
    model = CertifiedClassifier(LogisticRegression(), holdout=0.25, random_state=0).fit(X, Y)
    assert "Trained on 450 rows" in words(model.certificate_)
    frozen = FrozenEstimator(LogisticRegression().fit(X[:200], Y[:200]))
    model.set_params(estimator=frozen).fit(X[200:], Y[200:])
    assert model.certificate_.n_training_rows is None
    assert "Trained on" not in words(model.certificate_)


@pytest.mark.parametrize(
    ("threshold", "shown"),
    [
        (0.03345245050703584, "about 0.0335"),
        (0.9999827134, "about 0.9999827"),
        (1.1419e-08, "about 1.14e-08"),
        (0.5, "0.5"),
    ],
)
def test_the_headline_rounds_the_threshold_and_the_basis_does_not(threshold, shown):
    certificate = made("threshold-met")
    text = words(replace(certificate, decision=replace(certificate.decision, threshold=threshold)))
    assert f"if its score is {shown} or more." in text
    assert f"Threshold {threshold!r} " in text


def test_a_threshold_that_no_score_reaches_is_not_printed():
    certificate = made("threshold-not-met")
    never = replace(certificate, decision=replace(certificate.decision, threshold=math.inf))
    assert "Threshold" not in str(never)


@pytest.mark.parametrize(
    ("label", "said", "side"),
    [
        ("sick", SAID, "of class sick"),
        ("well", SAID, "not of class well"),
        ("sick", None, "of the rarer class"),
    ],
)
def test_the_auc_names_the_rows_that_it_rests_on(label, said, side):
    scores = {"sick": SCORES, "well": 1 - SCORES}
    text = words(certify_predictions(Y, said, y_score=scores, metrics=[m.AUC(label)]))
    assert f"on 600 rows; the bound rests on the {np.sum(Y == 'sick')} {side}" in text
    assert "Baseline 0.5, by the best constant prediction" in text
