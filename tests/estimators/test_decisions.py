"""The two estimators that decide at a threshold, as users hand them models and data."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit
from sklearn.multiclass import OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)
from support.tools import NAMES, Spy, cases, clopper_pearson, data, numbered, quiet, watch

from sk_pacbayes import (
    Certificate,
    CertifiedThresholdClassifier,
    GibbsClassifier,
    PACBayesMajorityVote,
    SelectiveClassifier,
    certificate_of,
)
from sk_pacbayes.metrics import (
    AUC,
    F1,
    AcceptedErrorRate,
    Coverage,
    ErrorRate,
    Precision,
    Recall,
    Specificity,
)

pytestmark = quiet
X, POSITIONS = data(600)
Y = NAMES[POSITIONS]
each_goal = pytest.mark.parametrize("goal", [Recall, Specificity, Precision, AcceptedErrorRate])


def wrapper(goal, model=None, label="fig", **options):
    model, options = GaussianNB() if model is None else model, {"random_state": 0} | options
    if goal is AcceptedErrorRate:
        return SelectiveClassifier(model, 0.2, **options)
    return CertifiedThresholdClassifier(model, goal(label), 0.8, **options)


def assert_certifies_what_it_predicts(clf, X, y):
    """The target's evidence, counted again from ``predict`` and ``accepts``."""
    held, metric = clf.holdout_indices_, getattr(clf, "metric", AcceptedErrorRate())
    truth, predicted = np.asarray(y)[held], clf.predict(X)[held]
    if metric == AcceptedErrorRate():
        wrong = (truth != predicted)[clf.accepts(X)[held]]
    else:
        has, named = truth == metric.label, predicted == metric.label
        wrong = (has != named)[{Recall: has, Specificity: ~has, Precision: named}[type(metric)]]
    claim = clf.certificate_.claim(metric)
    assert (claim.evidence.errors, claim.n) == (wrong.sum(), wrong.size)
    assert clopper_pearson(wrong.sum(), wrong.size) <= 0.2
    assert clf.target_met_ and claim.bound == (0.8 if metric.at_least else 0.2)
    assert clf.certificate_.empirical_risk == pytest.approx(np.mean(truth != predicted))
    assert Certificate.from_json(clf.certificate_.to_json()).verify()
    assert not clf.certificate_.caveats


@each_goal
@cases(
    {
        "a decision function": RidgeClassifier(),
        "a pipeline": make_pipeline(StandardScaler(), LogisticRegression()),
        "a search": GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}, cv=2),
        "a vote": PACBayesMajorityVote(n_voters=5),
        "a vote after a step": make_pipeline(StandardScaler(), PACBayesMajorityVote(n_voters=5)),
    }
)
def test_any_model_is_certified_as_it_predicts(goal, case):
    assert_certifies_what_it_predicts(wrapper(goal, case).fit(X, Y), X, Y)


@each_goal
def test_a_frozen_model_keeps_rows_back_only_where_a_start_is_needed(goal):
    X, y = data(900)
    model = FrozenEstimator(GaussianNB().fit(X[600:], NAMES[y[600:]]))
    clf = wrapper(goal, model).fit(X[:600], NAMES[y[:600]])
    assert clf.holdout_indices_.size == (600 if goal in (Recall, Specificity) else 420)
    assert_certifies_what_it_predicts(clf, X[:600], NAMES[y[:600]])


@pytest.mark.parametrize("goal", [Recall, Precision, AcceptedErrorRate])
@cases(
    {
        "booleans": (X, Y == "fig", True),
        "booleans, named by a number": (X, Y == "fig", 1),
        "small numbers": (X, POSITIONS.astype(np.uint8) + 1, 3),
        "floats": (X, POSITIONS.astype(float), 2),
        "a frame": (pd.DataFrame(X).add_prefix("x"), pd.Series(Y, dtype="category"), "fig"),
        "a sparse matrix": (sparse.csr_array(X), Y, "fig"),
    }
)
def test_labels_keep_their_type(goal, case):
    X, y, label = case
    clf = wrapper(goal, LogisticRegression(), label).fit(X, y)
    assert clf.predict(X).dtype == clf.estimator_.predict(X).dtype
    assert_certifies_what_it_predicts(clf, X, y)


def test_below_the_threshold_the_best_other_class_is_named():
    clf = wrapper(Specificity).fit(X, Y)
    scores = clf.estimator_.predict_proba(X)  # apple, fig, pear
    other = np.where(scores[:, 0] >= scores[:, 2], "apple", "pear")
    assert_array_equal(clf.predict(X), np.where(scores[:, 1] >= clf.threshold_, "fig", other))
    assert_array_equal(clf.predict_proba(X), scores)


@pytest.mark.parametrize("label", [False, True])
def test_a_decision_function_of_two_classes_scores_either_label(label):
    clf = wrapper(Recall, RidgeClassifier(), label).fit(X, Y == "fig")
    scores = expit(clf.decision_function(X) * (1 if label else -1))
    assert_array_equal(clf.predict(X) == label, scores >= clf.threshold_)
    assert not hasattr(clf, "predict_proba")


def test_abstaining_changes_no_prediction_and_coverage_pays_for_all_thresholds():
    X, y = data(900)
    clf = SelectiveClassifier(GaussianNB(), 0.07, random_state=0).fit(X, y)
    assert_array_equal(clf.predict(X), clf.estimator_.predict(X))
    assert_array_equal(clf.accepts(X), clf.predict_proba(X).max(axis=1) >= clf.threshold_)
    held = clf.holdout_indices_
    left, errors = np.sum(~clf.accepts(X[held])), np.sum(clf.predict(X[held]) != y[held])
    assert 0 < left < 270
    assert clf.coverage_ == pytest.approx(1 - clopper_pearson(left, 270, 0.05 / 257))
    assert clf.coverage_ == clf.certificate_.claim(Coverage()).bound
    assert clf.bound_ == pytest.approx(clopper_pearson(errors, 270))


def level_of(claim):
    """The δ at which Clopper–Pearson gives the claim's bound, among the shares that could apply."""
    levels = [0.05 / (family * cuts) for family in range(1, 9) for cuts in (1, 256, 257)]
    errors, bound = claim.evidence.errors, claim.loss_bound
    return next(x for x in levels if abs(clopper_pearson(errors, claim.n, x) - bound) < 1e-8)


def test_what_the_threshold_can_flatter_pays_for_all_candidates():
    asked = [Specificity("fig"), Precision("fig"), AUC("fig")]
    clf = wrapper(Recall, metrics=asked).fit(X, Y, by=np.arange(600) % 2 == 0)
    claim = clf.certificate_.claim
    assert claim(Recall("fig")).bound == 0.8
    assert (
        clopper_pearson(claim(Recall("fig")).evidence.errors, claim(Recall("fig")).n, 0.0125) < 0.2
    )
    assert level_of(claim(Specificity("fig"))) == 0.05 / 4
    assert level_of(claim(Precision("fig"))) == 0.05 / (4 * 256)
    assert level_of(claim(ErrorRate())) == 0.05 / 256
    assert level_of(claim(Recall("pear"))) == 0.05 / (3 * 256)
    assert level_of(claim(Recall("fig"), True)) == 0.05 / (8 * 256)
    assert claim(AUC("fig")).prices == (("family", 4),)


@each_goal
def test_with_groups_the_target_rests_on_groups_and_nothing_is_free(goal):
    groups = np.arange(600) // 2
    free = {"metrics": [Specificity("fig")]} if goal is Recall else {}
    clf = wrapper(goal, cv=GroupKFold(2), holdout=0.5, **free).fit(X, Y, groups=groups)
    target, *others = (c for c in clf.certificate_.claims if c.family == "metrics")
    assert clf.target_met_ and target.bound == (0.8 if target.metric.at_least else 0.2)
    assert target.method == "mean" and target.n <= 150 and clf.certificate_.verify()
    assert all(dict(other.prices)["thresholds"] == 256 for other in others)


def test_another_delta_restates_the_target_at_the_price_of_all_thresholds():
    certificate = wrapper(Recall).fit(X, Y).certificate_
    claim = (restated := certificate.at(0.025)).claim(Recall("fig"))
    assert level_of(claim) == 0.05 / (2 * 256)
    assert "The target is NOT proved" in " ".join(str(restated).split())
    assert restated.verify() and restated.at(0.05) == certificate


def test_a_search_around_it_is_paid_for_in_each_test():
    search = GridSearchCV(wrapper(Recall), {"estimator__var_smoothing": [1e-9] * 8}, cv=2)
    search.fit(X, Y)
    alone, stricter = (wrapper(Recall, delta=delta).fit(X, Y) for delta in (0.05, 0.05 / 8))
    assert search.best_estimator_.threshold_ == stricter.threshold_ < alone.threshold_
    claim = certificate_of(search).claim(Recall("fig"))
    assert (claim.bound, claim.prices) == (0.8, (("search", 8),))


@pytest.mark.parametrize("goal", [Precision, AcceptedErrorRate])
def test_the_folds_see_training_rows_alone_and_their_own_weights(goal):
    X, y = numbered(600)
    seen = watch()
    clf = wrapper(goal, Spy(), 2).fit(X, y, sample_weight=1 + X[:, 0])
    assert [call["rows"].size for call in seen] == [420, 280, 280, 280]
    for call in seen:
        assert not np.isin(call["rows"], clf.holdout_indices_).any()
        assert_array_equal(call["sample_weight"], 1 + call["rows"])


def test_folds_may_overlap_or_fail():
    assert wrapper(Precision, cv=ShuffleSplit(2, test_size=0.5)).fit(X, Y).target_met_
    model = GaussianNB(priors=[0.3, 0.3, 0.39, 0.01])  # a fold lacks the fourth class
    y = Y.copy()
    y[np.setdiff1d(np.arange(600), wrapper(Recall).fit(X, Y).holdout_indices_)[0]] = "yam"
    assert wrapper(Precision, model).fit(X, y).target_met_


def test_the_certificates_of_a_vote_in_the_folds_raise_no_warning():
    vote = PACBayesMajorityVote(n_voters=5, holdout=2)  # two rows would prove nothing
    with warnings.catch_warnings(action="error"):
        assert wrapper(AcceptedErrorRate, vote).fit(X, Y).target_met_


@each_goal
def test_a_stored_or_reconfigured_estimator_decides_the_same(goal):
    clf = wrapper(goal).fit(X, Y)
    decide = getattr(type(clf), "accepts", type(clf).predict)
    expected, stored = decide(clf, X), skops.io.dumps(clf)
    trusted = skops.io.get_untrusted_types(data=stored)
    for twin in (pickle.loads(pickle.dumps(clf)), skops.io.loads(stored, trusted=trusted)):
        assert_array_equal(decide(twin, X), expected)
        assert twin.certificate_ == clf.certificate_
    clf.set_params(
        **({"max_error": 0.5} if goal is AcceptedErrorRate else {"metric": goal("pear")})
    )
    assert_array_equal(decide(clf, X), expected)


@cases(
    {
        "another metric": (wrapper(F1), "metric must be Recall"),
        "a metric's name": (wrapper(str), "metric must be Recall"),
        "a percentage": (wrapper(Recall).set_params(target=95), "target must be"),
        "no error at all": (SelectiveClassifier(GaussianNB(), 0), "max_error must be"),
        "an unknown label": (wrapper(Recall, label="Fig"), "not among the classes"),
        "no scores": (wrapper(Recall, OutputCodeClassifier(GaussianNB())), "needs scores"),
        "a Gibbs classifier": (wrapper(Recall, GibbsClassifier(n_voters=2)), "method='binomial'"),
        "one fold": (wrapper(Precision, cv=1), "cv must be"),
        "folds without groups": (wrapper(Precision, cv=GroupKFold(2)), "needs groups"),
    }
)
def test_bad_settings_are_refused_and_leave_it_unfitted(case):
    clf, cause = case
    with pytest.raises(ValueError, match=cause):
        clf.fit(X, Y)
    with pytest.raises(NotFittedError):
        clf.predict(X)


ESTIMATORS = [wrapper(goal, LogisticRegression(), 1) for goal in (Recall, AcceptedErrorRate)]


def expected_failures(estimator):
    split = "Repeating a row changes the inner split, and a weight does not."
    failures = {
        "check_sample_weight_equivalence_on_dense_data": split,
        "check_sample_weight_equivalence_on_sparse_data": split,
    }
    if isinstance(estimator, CertifiedThresholdClassifier):
        failures["check_classifiers_train"] = "A threshold is not the argmax of predict_proba."
        failures["check_classifiers_classes"] = "The metric names one label, which this renames."
    return failures


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_common_check_passes(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda each: type(each).__name__)
def test_feature_names_are_kept_and_checked(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
