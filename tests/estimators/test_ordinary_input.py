"""Input that users really have, and attributes that must not be edited under a certificate."""

import copy

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier
from support.tools import NAMES, cases, clopper_pearson, data, quiet

from sk_pacbayes import (
    CertifiedClassifier,
    CertifiedRegressor,
    CertifiedThresholdClassifier,
    GibbsClassifier,
    PACBayesMajorityVote,
    SelectiveClassifier,
    bound_scorer,
)
from sk_pacbayes.metrics import Recall, Within

pytestmark = quiet
X, y = data(1500, classes=2, class_sep=0.8)
LABELLED = np.arange(1500) % 3 == 0


@cases(
    {
        "self-training": CertifiedClassifier(SelfTrainingClassifier(GaussianNB())),
        "spreading": CertifiedClassifier(make_pipeline(StandardScaler(), LabelSpreading("knn"))),
        "abstaining": SelectiveClassifier(SelfTrainingClassifier(GaussianNB()), 0.2),
        "a vote": PACBayesMajorityVote([SelfTrainingClassifier(GaussianNB())] * 2),
    }
)
@pytest.mark.filterwarnings("ignore:y contains no unlabeled")
def test_unlabelled_rows_train_and_never_certify(case):
    clf = case.set_params(random_state=0).fit(X, np.where(LABELLED, y, -1))
    held = clf.holdout_indices_
    assert held.size == 150 and LABELLED[held].all() and clf.classes_.tolist() == [0, 1]
    assert clf.certificate_.n_training_rows == 1350
    assert clf.bound_ == pytest.approx(
        clopper_pearson(np.sum(clf.predict(X[held]) != y[held]), 150)
    )


def test_unlabelled_rows_beside_text_labels_stay_out_of_training_if_their_group_certifies():
    labels = NAMES[y].astype(object)
    labels[~LABELLED] = -1
    clf = CertifiedClassifier(SelfTrainingClassifier(GaussianNB()), random_state=0)
    certificate = clf.fit(X, labels, groups=np.arange(1500) // 6).certificate_
    assert (certificate.n, certificate.n_training_rows) == (75, 1500 - 75 * 6)
    assert not certificate.caveats


@pytest.mark.filterwarnings("error:y contains no unlabeled")
def test_the_folds_that_find_a_first_threshold_are_quiet():
    clf = SelectiveClassifier(SelfTrainingClassifier(GaussianNB()), max_error=0.4, random_state=0)
    assert clf.fit(X, np.where(LABELLED, y, -1)).target_met_


def test_a_wrapper_takes_the_columns_that_a_nested_pipeline_picks():
    frame = pd.DataFrame(X).add_prefix("c")
    steps = make_pipeline(make_column_transformer((StandardScaler(), ["c0", "c1"])))
    clf = CertifiedClassifier(make_pipeline(steps, GaussianNB()), random_state=0).fit(frame, y)
    assert_array_equal(clf.predict(frame[["c1", "c0"]]), clf.predict(frame))


def test_minus_one_is_a_class_like_any_other_for_other_models():
    assert CertifiedClassifier(GaussianNB()).fit(X, 2 * y - 1).classes_.tolist() == [-1, 1]


def test_a_split_by_time_certifies_on_the_newest_rows_and_keeps_its_gap():
    clf = CertifiedClassifier(GaussianNB(), holdout=TimeSeriesSplit(4, gap=50)).fit(X, y)
    assert_array_equal(clf.holdout_indices_, np.arange(1200, 1500))
    assert clf.estimator_.class_count_.sum() == 1150 and clf.certificate_.proved


@pytest.mark.parametrize("library", [pd, pl])
def test_a_wrapper_takes_the_columns_that_its_pipeline_takes(library):
    def frame(names):
        return library.DataFrame({name: X[:, "abcde".index(name)] for name in names})

    pipe = make_pipeline(make_column_transformer((StandardScaler(), ["a", "c"])), GaussianNB())
    try:
        pipe.fit(frame("abc"), y)
    except AttributeError:
        pytest.skip("this scikit-learn's ColumnTransformer cannot read this polars")
    clf = CertifiedClassifier(GridSearchCV(pipe, {}, cv=2), random_state=0).fit(frame("abc"), y)
    for names in ("cba", "ecadb", "ca"):
        assert_array_equal(clf.predict(frame(names)), clf.predict(frame("abc")))
    with pytest.raises(ValueError, match=r"'c'|- c"):
        clf.predict(frame("abd"))
    with pytest.raises(ValueError, match="same order"):
        CertifiedClassifier(GaussianNB()).fit(frame("abc"), y).predict(frame("cba"))


@pytest.mark.parametrize(("factor", "shift"), [(1e4, 0), (1e-4, 0), (80, 600)])
def test_a_threshold_does_not_depend_on_the_scale_of_the_scores(factor, shift):
    plain = RidgeClassifier().fit(X[:100], y[:100])
    scaled = copy.deepcopy(plain)
    scaled.coef_, scaled.intercept_ = factor * plain.coef_, factor * plain.intercept_ + shift
    first, second = (
        CertifiedThresholdClassifier(FrozenEstimator(model), Recall(1), 0.9, random_state=0)
        for model in (plain, scaled)
    )
    flagged = [clf.fit(X[100:], y[100:]).predict(X).mean() for clf in (first, second)]
    assert second.target_met_ and flagged[1] == pytest.approx(flagged[0], abs=0.03)
    assert "standardised" in str(second.certificate_) and second.certificate_.verify()


class DrawsItsLabel(GaussianNB):
    def predict(self, X):
        return (np.random.default_rng(0).random(len(X)) < self.predict_proba(X)[:, 1]).astype(int)


@cases(
    {
        "gibbs": FrozenEstimator(GibbsClassifier([GaussianNB()], random_state=0).fit(*data(99, 2))),
        "untagged": DrawsItsLabel(),
    }
)
def test_abstention_refuses_a_model_that_draws(case):
    with pytest.raises(ValueError, match="draws them at random"):
        SelectiveClassifier(case, 0.1, random_state=0).fit(X, y)


def test_a_threshold_refuses_scores_that_are_drawn():
    clf = CertifiedThresholdClassifier(DummyClassifier(strategy="stratified"), Recall(1), 0.4)
    with pytest.raises(ValueError, match="draws them at random"):
        clf.set_params(random_state=0).fit(X, y)


@pytest.mark.parametrize("name", ["threshold_", "target_met_", "estimator_", "classes_", "bound_"])
def test_a_fitted_attribute_cannot_be_set(name):
    clf = CertifiedThresholdClassifier(GaussianNB(), Recall(1), 0.9, random_state=0).fit(X, y)
    with pytest.raises(AttributeError, match="cannot be set"):
        setattr(clf, name, 0.99)


@cases({"vote": PACBayesMajorityVote(n_voters=3), "wrapper": CertifiedClassifier(GaussianNB())})
def test_editing_the_classes_changes_no_prediction(case):
    before = case.fit(X, y).predict(X)
    case.classes_[:] = [1, 0]
    assert_array_equal(case.predict(X), before)


def test_refitting_a_frozen_model_changes_no_prediction():
    model = GaussianNB().fit(X[:100], y[:100])
    clf = CertifiedClassifier(FrozenEstimator(model)).fit(X[100:], y[100:])
    before = clf.predict(X)
    model.fit(X, 1 - y)
    assert_array_equal(clf.predict(X), before)


def test_bound_scorer_gives_a_lower_bound_as_it_is():
    reg = CertifiedRegressor(Ridge(), metrics=[Within(0.5)], random_state=0).fit(X, X[:, 0])
    assert bound_scorer(reg) == reg.bound_ > 0.9


def test_a_number_for_lam_selects_the_tempered_posterior():
    voters = [GaussianNB(), LogisticRegression(), DummyClassifier()]
    plain, named = (
        PACBayesMajorityVote(voters, lam=0.05, posterior=posterior, random_state=0).fit(X, y)
        for posterior in ("auto", "tempered")
    )
    assert plain.lam_ == 0.05
    assert_array_equal(plain.weights_, named.weights_)
