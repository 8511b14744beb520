"""Rows that were sampled by class, with each class's share of new rows given."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics as sk
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, StratifiedShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.class_weight import compute_sample_weight
from support.certificates import unnoticed_edits
from support.claims import METRICS, checked, inputs, model_for, table
from support.simulated_claims import by_name, flagged
from support.simulated_shares import families, repeat_by_class, targets
from support.tools import cases, clopper_pearson, quiet

from sk_pacbayes import (
    CertifiedClassifier,
    CertifiedThresholdClassifier,
    GibbsClassifier,
    PACBayesMajorityVote,
    SelectiveClassifier,
    certify,
    certify_predictions,
)
from sk_pacbayes.metrics import (
    AUC,
    F1,
    AcceptedErrorRate,
    Brier,
    ErrorQuantile,
    ErrorRate,
    Precision,
    Recall,
    Specificity,
)

pytestmark = quiet

Y = np.repeat(["sick", "well"], [200, 500])
SAID = np.repeat(["sick", "well", "sick", "well"], [180, 20, 25, 475])
RARE = {"sick": 0.03}


def sampled(n_sick=600, n_well=2400, gap=3.0, seed=0):
    y = np.repeat(["sick", "well"], [n_sick, n_well])
    X = np.random.default_rng(seed).normal(size=(y.size, 3))
    X[:, 0] += gap * (y == "sick")
    return X, y


def codes(certificate):
    return [caveat.code for caveat in certificate.caveats]


def lower(right, n, level):
    return stats.beta.ppf(level, right, n - right + 1)


@cases({"one left out": RARE, "all": pd.Series({"well": 0.97, "sick": 0.03}, dtype="float64")})
def test_the_reference_values_are_met_from_the_safe_side(case):
    found = checked(certify_predictions(Y, SAID, metrics=Precision("sick"), prevalence=case))
    precision = found.claim(Precision("sick"))
    assert -1e-12 < found.bound - 0.075246176637 < 1e-9
    assert -1e-9 < precision.bound - 0.264914404802 < 1e-12
    assert precision.observed == pytest.approx(0.357615894, abs=1e-9)
    assert (found.empirical_risk, found.baseline) == pytest.approx((0.0515, 0.03))


@cases({repr(each): each for each in (Recall("sick"), Specificity("sick"), AUC("sick"))})
def test_a_claim_that_the_shares_do_not_bear_on_is_unchanged(case):
    score = np.random.default_rng(0).random(700) + (Y == "sick") if case.scores else None
    told, plain = (
        certify_predictions(Y, SAID, metrics=case, y_score=score, prevalence=each).claim(case)
        for each in (RARE, None)
    )
    assert (told.bound, told.observed) == (plain.bound, plain.observed)


def test_a_term_that_is_0_only_on_these_rows_is_paid_for():
    found = certify_predictions(Y, Y, metrics=F1("sick"), prevalence=RARE).claim(F1("sick"))
    level = 0.05 / 3
    wrong = 0.03 * clopper_pearson(0, 200, level) + 0.97 * clopper_pearson(0, 500, level)
    assert found.loss_bound == pytest.approx(wrong / (wrong + 0.03 * lower(200, 200, level)))


def test_a_subgroup_is_a_condition_on_all_rows_of_each_class():
    site = np.where(np.arange(700) % 5, "north", "south")
    found = checked(certify_predictions(Y, SAID, by=site, prevalence=RARE))
    level = 0.05 / 2 / 4
    wrong = 0.03 * clopper_pearson(4, 200, level) + 0.97 * clopper_pearson(5, 500, level)
    right = 0.03 * lower(36, 200, level) + 0.97 * lower(95, 500, level)
    assert found.claim(ErrorRate(), "south").bound == pytest.approx(wrong / (wrong + right))


def test_a_class_without_rows_gets_the_worst_value():
    found = certify_predictions(["well"] * 500, SAID[200:], prevalence=RARE)
    assert checked(found).bound == pytest.approx(0.03 + 0.97 * clopper_pearson(25, 500, 0.025))


def test_observed_figures_of_three_classes_are_those_of_weighted_rows():
    rows = table("classification")
    shares = {"sick": 0.05, "well": 0.8, "other": 0.15}
    metrics = [each for each in METRICS["classification"] if each != AUC("sick")]
    options = {"metrics": metrics, "by": rows.site, "prevalence": shares}
    found = checked(certify(model_for(rows), inputs(rows), rows.y, **options))
    rows["weight"] = rows.y.map(shares) / rows.groupby("y").y.transform("size")
    for site, own in [(None, rows), *rows.groupby("site")]:
        true, named, weights = own.y == "sick", own.said == "sick", {"sample_weight": own.weight}
        wanted = {
            ErrorRate(): 1 - sk.accuracy_score(own.y, own.said, **weights),
            Precision("sick"): sk.precision_score(true, named, **weights),
            Specificity("sick"): sk.recall_score(~true, ~named, **weights),
            F1("sick"): sk.f1_score(true, named, **weights),
            Brier("sick"): sk.brier_score_loss(true, own.score, **weights),
        }
        assert {each: found.claim(each, site).observed for each in wanted} == pytest.approx(wanted)
    shuffled = rows.sample(frac=1, random_state=0)
    options["by"] = shuffled.site
    assert certify(model_for(rows), inputs(shuffled), shuffled.y, **options) == found


def test_verify_catches_each_changed_figure():
    found = certify_predictions(Y, SAID, metrics=Precision("sick"), prevalence=RARE)
    assert not unnoticed_edits(found.to_json(), ("claims.baseline",))


@cases(
    {
        "too much": ({"sick": 0.3, "well": 0.8}, {}, "their sum is 1.1"),
        "too little": ({"sick": 0.3, "well": 0.6}, {}, "sum is 0.9.*names them all"),
        "unknown": ({"Sick": 0.03}, {}, "names 'Sick', which is not among"),
        "percent": ({"sick": 3}, {}, r"prevalence\['sick'\] must be"),
        "a number": (0.03, {}, "prevalence must be a dict"),
        "empty": ({}, {}, "prevalence must be a dict"),
        "groups": (RARE, {"groups": np.arange(700) // 2}, "cannot be used with groups"),
    }
)
def test_refusals_name_the_cause(case):
    prevalence, options, cause = case
    with pytest.raises(ValueError, match=cause):
        certify_predictions(Y, SAID, prevalence=prevalence, **options)
    with pytest.raises(ValueError, match=cause):
        CertifiedClassifier(LogisticRegression(), prevalence=prevalence).fit(
            *sampled(200, 500), **options
        )


def test_what_has_no_proof_is_refused():
    rows = table("classification")
    arguments = (model_for(rows), inputs(rows), rows.y)
    with pytest.raises(ValueError, match=r"leaves out \['other', 'well'\]"):
        certify(*arguments, prevalence=RARE)
    with pytest.raises(ValueError, match=r"sum to 1 without \['other'\]"):
        certify(*arguments, prevalence={"sick": 0.5, "well": 0.5})
    with pytest.raises(ValueError, match="needs two classes, and there are 3"):
        certify(*arguments, metrics=AUC("sick"), prevalence={"sick": 0.1, "well": 0.5})
    with pytest.raises(ValueError, match="this is regression"):
        certify_predictions([0.5, 1], [1, 1], metrics=ErrorQuantile(), prevalence={1: 0.5})
    for inner in (GibbsClassifier(n_voters=3), PACBayesMajorityVote(n_voters=3, method="tandem")):
        with pytest.raises(ValueError, match="need one fixed predictor"):
            CertifiedClassifier(inner, prevalence=RARE).fit(*sampled(50, 100))


def test_a_stratified_split_has_its_proof_and_only_with_the_shares():
    def fitted(model, holdout, prevalence):
        clf = CertifiedClassifier(model, prevalence=prevalence, holdout=holdout, random_state=0)
        return clf.fit(*sampled(gap=6))

    stratified = StratifiedShuffleSplit(test_size=0.5)
    assert not fitted(LogisticRegression(), stratified, RARE).certificate_.caveats
    (voiding,) = fitted(LogisticRegression(), stratified, None).certificate_.voiding
    assert voiding.code == "biased-split" and "prevalence" in voiding
    in_order = fitted(LogisticRegression(), StratifiedKFold(2), RARE).certificate_
    assert in_order.proved and codes(in_order) == ["biased-split"]

    # The vote's own certificate knows no shares.
    around_a_vote = fitted(PACBayesMajorityVote(n_voters=3), stratified, RARE)
    assert around_a_vote.certificate_.proved and not around_a_vote.estimator_.certificate_.proved

    class EasiestOfEachClass:
        def split(self, X, y, groups=None):
            is_easy = (X[:, 0] > 3) == (y.astype(str) == "sick")
            is_easy[::2] = False
            yield np.flatnonzero(~is_easy), np.flatnonzero(is_easy)

        def get_n_splits(self, X=None, y=None, groups=None):
            return 1

    assert not fitted(LogisticRegression(), EasiestOfEachClass(), RARE).certificate_.proved


def test_a_target_of_precision_is_about_the_population():
    X, y = sampled()
    clf = CertifiedThresholdClassifier(
        LogisticRegression(), Precision("sick"), 0.5, prevalence=RARE, random_state=0
    )
    # A typed pipeline, whose first step learns from the labels.
    pipe = pickle.loads(pickle.dumps(make_pipeline(SelectKBest(k=1), clf).fit(X, y)))
    assert pipe[-1].target_met_ and checked(pipe[-1].certificate_).proved
    X_new, y_new = sampled(3000, 97_000, seed=1)
    assert 0.5 < sk.precision_score(y_new, pipe.predict(X_new), pos_label="sick") < 0.95


@pytest.mark.parametrize(("gap", "advice"), [(3, "above all of the class well"), (0, "better")])
def test_a_target_that_is_not_met_says_what_would_help(gap, advice):
    clf = CertifiedThresholdClassifier(
        LogisticRegression(), Precision("sick"), 0.7, prevalence=RARE, random_state=0
    )
    certificate = checked(clf.fit(*sampled(300, 300, gap)).certificate_)
    assert not certificate.target_met and advice in certificate.caveats[0]


def test_the_rows_that_the_advice_asks_for_mostly_meet_the_target():
    def fitted(size, seed):
        clf = CertifiedThresholdClassifier(
            LogisticRegression(), Precision("sick"), 0.7, prevalence=RARE, random_state=0
        )
        return clf.fit(*sampled(size, size, seed=seed))

    met = []
    for seed in range(6):
        advice = fitted(300, seed).certificate_.caveats[0]
        times = int(re.search(r"about (\d+) times as many", advice)[1])
        assert times < 100
        met.append(fitted(300 * times, seed + 100).target_met_)
    assert sum(met) >= 3


def test_abstention_is_about_the_population():
    clf = SelectiveClassifier(LogisticRegression(), 0.02, prevalence=RARE, random_state=0)
    certificate = checked(clf.fit(*sampled()).certificate_)
    X_new, y_new = sampled(3000, 97_000, seed=1)
    accepted = clf.accepts(X_new)
    assert certificate.claim(AcceptedErrorRate()).bound == 0.02
    assert np.mean((clf.predict(X_new) != y_new)[accepted]) < 0.02
    assert 0.5 < clf.coverage_ < accepted.mean()


def test_copies_are_allowed_for():
    X, y = sampled(300, 1200, gap=0.5)
    twice = np.r_[np.arange(1500), np.flatnonzero(np.arange(1500) % 5)]
    clf = CertifiedClassifier(DecisionTreeClassifier(), prevalence=RARE, random_state=0)
    certificate = checked(clf.fit(X[twice], y[twice]).certificate_)
    X_new, y_new = sampled(600, 19_400, gap=0.5, seed=1)
    assert "copied-rows" in codes(certificate)
    assert certificate.assuming("copied-rows").bound < 1 - clf.score(X_new, y_new) < clf.bound_


def test_weights_that_look_like_a_sampling_design_get_a_remark():
    X, y = sampled(600, 500, gap=6)

    def found(weights, **options):
        clf = CertifiedClassifier(LogisticRegression(), random_state=0, **options)
        certificate = clf.fit(X, y, sample_weight=weights).certificate_
        assert certificate.proved
        return [caveat for caveat in certificate.caveats if caveat.code == "sampling-weights"]

    design = np.where(y == "sick", 1, 38.8)
    (remark,) = found(design)
    assert "'sick' is 54.55% of the rows, but 3.00%" in remark and "prevalence" in remark
    assert not found(design, prevalence=RARE)
    X, y = sampled(30, 970, gap=6)
    assert not found(compute_sample_weight("balanced", y))
    assert not found(np.where(y == "sick", 200, 1))
    assert not any(found(np.random.default_rng(seed).pareto(1, 1000)) for seed in range(5))


@pytest.mark.parametrize(("procedure", "n_classes"), [(families, 3), (targets, 2)])
def test_on_a_known_truth_statements_hold_and_without_the_shares_they_do_not(procedure, n_classes):
    def flags(runs, tell):
        outcomes = repeat_by_class(procedure, n_classes, runs, np.random.default_rng(0), tell=tell)
        return [name for name, failed in by_name(outcomes).items() if flagged(failed)]

    assert not flags(10, tell=True)
    assert flags(4, tell=False)
