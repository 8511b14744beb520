"""A threshold in a certificate must agree with the rest, and is printed no better than it is."""

import json

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from support.metric_certificates import X, Y, made

from sk_pacbayes import Certificate, CertifiedThresholdClassifier, SelectiveClassifier
from sk_pacbayes.metrics import Precision, Recall, Specificity


def edited(kind, **changes):
    plain = json.loads(made(kind).to_json())
    if "metric" in changes:
        plain["metrics"].append(changes["metric"])
        changes["metric"] = len(plain["metrics"]) - 1
    plain["decision"].update(changes)
    return Certificate.from_json(json.dumps(plain))


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        *(("threshold-met", {"threshold": cut}) for cut in (-1, 0, 0.987, None)),
        ("threshold-not-met", {"threshold": None}),
        ("threshold-not-met", {"metric": {"type": "F1", "label": "sick"}}),
        ("abstention", {"met": False}),
    ],
)
def test_an_edit_of_the_decision_is_refused(kind, changes):
    with pytest.raises(ValueError, match="does not verify"):
        edited(kind, **changes).verify()


def test_a_target_that_was_missed_is_never_printed_as_met():
    assert "NOT proved" in " ".join(str(edited("threshold-not-met", target=0.5)).split())


def test_a_number_too_large_for_a_metric_is_malformed():
    with pytest.raises(ValueError, match="knows no metric"):
        edited("threshold-met", metric={"type": "Within", "tolerance": 10**400})


def test_the_target_is_rounded_to_the_safe_side_and_the_score_is_explained():
    clf = CertifiedThresholdClassifier(LogisticRegression(), Recall("sick"), 2 / 3, random_state=0)
    printed = " ".join(str(clf.fit(X, Y).certificate_).split())
    assert "66.66%" in printed and "66.67%" not in printed
    assert "logistic function" in printed


def test_subgroups_that_fall_short_of_the_target_are_named_beside_it():
    clf = CertifiedThresholdClassifier(LogisticRegression(), Recall("sick"), 0.7, random_state=0)
    clf.fit(X, Y, by=np.where(X.sum(axis=1) > 4, "clear", "faint"))
    opening = " ".join(str(clf.certificate_).split("Basis:")[0].split())
    assert "The target is met." in opening
    assert "1 of 2 have no proof that they meet it alone: faint." in opening


@pytest.mark.parametrize("metric", [Specificity(1), Precision(1), None])
def test_a_threshold_that_takes_every_row_must_match_the_counts(metric):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=1500)
    rows = rng.normal(2.0 * labels)[:, None]
    clf = SelectiveClassifier(LogisticRegression(), 0.1)
    if metric is not None:
        clf = CertifiedThresholdClassifier(LogisticRegression(), metric, 0.8)
    plain = json.loads(clf.set_params(random_state=0).fit(rows, labels).certificate_.to_json())
    assert clf.target_met_ and clf.certificate_.verify()
    plain["decision"].update(threshold=0.0)
    with pytest.raises(ValueError, match="takes every row"):
        Certificate.from_json(json.dumps(plain)).verify()
