"""Claims as users find and read them, and every edit of them that ``verify`` must refuse."""

import copy
import math
import pickle
import warnings
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from support.certificates import (
    check_any_damage,
    edited,
    is_refused,
    made,
    rows,
    unnoticed_edits,
    with_errors,
)
from support.tools import clopper_pearson

from sk_pacbayes import (
    Certificate,
    CertifiedThresholdClassifier,
    Monitor,
    SelectiveClassifier,
    certify_comparison,
    certify_losses,
    certify_predictions,
    metrics,
)
from sk_pacbayes.metrics import AUC, F1, Cost, ErrorRate, Precision, Recall, Specificity

X, y = rows(600)
SAID = np.where(X[:, 0] > 1.75, "yes", "no")
SITE = np.array(["north", "south"])[np.arange(600) // 300]
ASKED = [Recall("yes"), F1("yes"), AUC("yes"), Cost({("yes", "no"): 5}), ErrorRate()]
NUMBERS = X[:, 0].round(1), X[:, 1].round(1)
MAKERS = {
    "rows": lambda: certify_predictions(y, SAID, metrics=ASKED, by=SITE, y_score=X[:, 0]),
    "groups": lambda: certify_predictions(
        y,
        SAID,
        metrics=ASKED[::2],
        by=SITE,
        y_score=X[:, 0],
        groups=np.arange(600) // 3,
        random_state=0,
    ),
    "regression": lambda: certify_predictions(
        *NUMBERS, metrics=[metrics.ErrorQuantile(), metrics.MeanSquaredError(3)], by=SITE
    ),
    "tiny units": lambda: certify_predictions(
        *(1e-7 * each for each in NUMBERS), metrics=[metrics.MeanSquaredError(3e-7)]
    ),
    "comparison": lambda: certify_comparison(
        GaussianNB().fit(X[:6], y[:6]), GaussianNB().fit(X[:9], y[:9]), X[9:], y[9:]
    ),
    "hypotheses": lambda: certify_losses(np.abs(X), high=10),
    "threshold": lambda: (
        CertifiedThresholdClassifier(LogisticRegression(), Recall("yes"), 0.9, random_state=0)
        .fit(X[:, :1], y)
        .certificate_
    ),
    "abstention": lambda: (
        SelectiveClassifier(GaussianNB(), 0.05, random_state=0).fit(X[:, :1], y).certificate_
    ),
    "monitor": lambda: Monitor().update(y, SAID).certificate,
}


@cache
def second(kind):
    return MAKERS[kind]()


def words(certificate):
    return " ".join(str(certificate).split())


# Nothing else in these files follows from them.
FREE = {
    "rows": ("metrics.costs", "metrics.default"),
    "groups": ("baseline",),
    "regression": ("values", "counts", "least", "metrics.q", "delta"),  # a quantile moves in steps
    "threshold": ("decision.threshold",),
    "abstention": ("decision.threshold",),
}


@pytest.mark.parametrize("kind", MAKERS)
def test_every_figure_that_is_changed_alone_is_refused(kind):
    assert second(kind).verify()
    # Only the other end of an AUC's interval reads out_of_order.
    free = ("claims.baseline", "out_of_order", *FREE.get(kind, ()))
    assert not unnoticed_edits(second(kind).to_json(), free)


@pytest.mark.parametrize(
    ("kind", "path", "change"),
    [
        ("rows", ["claims"], lambda claims: claims[:5] + claims[6:]),
        ("rows", ["claims"], lambda claims: claims[:-1]),
        ("rows", ["claims"], lambda claims: claims[:10] + claims[10::2]),
        ("rows", ["claims", 5, "metric", "label"], "no"),
        ("rows", ["claims", 5, "metric", "type"], "Precision"),
        ("rows", ["claims", 5, "metric", "type"], "Unheard"),
        ("rows", ["claims", 10, "subgroup"], "south"),
        ("rows", ["claims", 5, "family"], "coverage"),
        ("rows", ["design", "type"], "IndependentGroups"),
        ("groups", ["design", "type"], "IndependentRows"),
        ("rows", ["format"], 2),
        ("monitor", ["claims", 0, "method"], "mean"),
        ("threshold", ["decision", "met"], False),
        ("threshold", ["decision", "metric", "type"], "Specificity"),
        ("threshold", ["decision", "threshold"], None),
        ("threshold", ["decision"], None),
        ("hypotheses", ["posterior", "weighting"], "prior"),
    ],
)
def test_a_changed_structure_is_refused(kind, path, change):
    assert is_refused(edited(second(kind), path, change))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["tiny units", "hypotheses", "abstention", "monitor"])
def test_any_damage_gives_a_certificate_that_prints_or_a_value_error_of_ours(kind):
    check_any_damage(second(kind).to_json())


@pytest.mark.parametrize("kind", MAKERS)
def test_a_pickle_rebuilds_it_and_restating_can_be_undone(kind):
    certificate = second(kind)
    assert pickle.loads(pickle.dumps(certificate)) == certificate
    with warnings.catch_warnings(action="ignore"):
        assert certificate.at(0.001).verify()
        assert certificate.at(0.001).at(0.05) == certificate


def test_no_part_can_be_changed_and_none_is_shared_with_its_maker():
    info = {"model": "v1"}
    certificate = replace(with_errors(100, 1000), info=info, caveats=["A doubt."])
    for part in ("statistics", "class_bounds", "info", "files", "versions"):
        with pytest.raises(TypeError, match="cannot be changed"):
            getattr(certificate, part).clear()
    recall = certificate.claim(Recall("a"))
    for part, name in (
        (recall, "bound"),
        (recall.evidence, "n"),
        (recall.metric, "at_least"),
        (certificate.design, "unit"),
        (certificate.posterior, "divergence"),
        (certificate.caveats[0], "voids"),
    ):
        with pytest.raises(AttributeError):
            setattr(part, name, 0)
    info.clear()
    assert copy.deepcopy(certificate.info) == {"model": "v1"}


@pytest.mark.parametrize("kind", MAKERS)
def test_claims_hold_no_list_or_array_and_no_function_of_the_users(kind):
    assert hash((second(kind).claims, second(kind).posterior))
    loss = metrics.Loss(np.not_equal, low=0, high=1, name="miss")
    assert with_errors(1, 100, metrics=[loss]).claim(loss).metric.function is None


def test_the_released_bounds_are_among_the_claims():
    certificate = with_errors(100, 1000)
    assert certificate.claim(ErrorRate()).bound == certificate.bound
    recall = certificate.claim(Recall("a"))
    assert recall.bound == pytest.approx(1 - clopper_pearson(50, 500, 0.025))
    assert (recall.observed, recall.n, dict(recall.prices)) == (0.9, 500, {"family": 2})
    assert certificate.claim(Precision("b")).bound == 1 - certificate.predicted_class_bounds["b"]
    assert dict(made("search").claims[0].prices) == {"search": 2, "lambda": 3}


def test_a_metric_that_was_asked_for_is_preferred_and_a_missing_one_says_what_there_is():
    certificate = with_errors(100, 1000, metrics=[Recall("a")], by=np.arange(1000) // 500)
    assert certificate.claim(Recall("a")).bound == pytest.approx(1 - clopper_pearson(50, 500))
    for metric, subgroup in ((Specificity("a"), None), (Recall("a"), 2)):
        with pytest.raises(KeyError, match=r"has \[Recall\(label='a'\).*subgroups \[0, 1\]"):
            certificate.claim(metric, subgroup)


@dataclass(frozen=True)
class FalseAlarms(metrics.Metric):
    label: str

    title = "the share of false alarms"

    def loss(self, predictions):
        return predictions.is_predicted(self.label) & predictions.is_wrong()


def test_a_new_metric_is_one_small_class():
    stored = with_errors(100, 1000, metrics=[FalseAlarms("a")]).to_json()
    certificate = Certificate.from_json(stored)
    assert certificate.verify()
    assert certificate.claim(FalseAlarms("a")).bound == pytest.approx(clopper_pearson(50, 1000))
    assert "the share of false alarms on new rows is at most 6.29%" in words(certificate)


def test_asked_metrics_lead_are_rounded_to_their_safe_side_and_replace_the_class_tables():
    certificate = with_errors(100, 1000, metrics=[Recall("a"), Cost({("a", "b"): 3})])
    recall, cost = 1 - clopper_pearson(50, 500, 0.025), certificate.claims[-1].bound
    text = words(certificate)
    assert text.startswith("With 95% confidence, these 2 bounds all hold together on new rows.")
    assert f"Sensitivity (recall) for a is at least {math.floor(1e4 * recall) / 100:.2f}%" in text
    assert f"The mean cost is at most {math.ceil(1e4 * cost) / 1e4}" in text
    assert "3 for a taken as b; 1 for any other error" in text
    assert "1 - recall" not in text and "commonest class" not in text
    assert "(observed 0.2 on 1,000 rows; baseline 0.5)" in text


def test_the_baseline_is_remarked_on_only_if_the_error_rate_was_asked_for():
    truth, said = ["well"] * 950 + ["sick"] * 50, ["well"] * 985 + ["sick"] * 15
    quiet = certify_predictions(truth, said[:-10] + ["well"] * 10, metrics=[Recall("sick")])
    assert not quiet.caveats
    with pytest.warns(UserWarning, match="baseline"):
        loud = certify_predictions(truth, said[:-10] + ["well"] * 10, metrics=[ErrorRate()])
    assert [caveat.code for caveat in Certificate.from_json(loud.to_json()).caveats] == ["baseline"]


@pytest.mark.parametrize("groups", [None, np.arange(2000) // 2])
def test_a_class_that_is_mostly_missed_is_pointed_out_beside_the_headline(groups):
    truth, said = ["well"] * 1600 + ["sick"] * 400, ["well"] * 1884 + ["sick"] * 116
    opening = words(certify_predictions(truth, said, groups=groups)).partition("Basis")[0]
    assert "Class sick is mostly missed: 71.00% of its 400 rows." in opening


def test_a_third_of_delta_prints_briefly_and_is_not_overstated():
    assert words(with_errors(10, 1000).at(0.05 / 3)).startswith("With 98.33% confidence")


def test_rows_of_one_class_have_no_baseline_to_beat():
    assert not certify_predictions([1] * 200, [1] * 196 + [0] * 4).caveats
