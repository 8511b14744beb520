"""Pipelines and searches inside a wrapper, and around one."""

import imblearn.pipeline
import numpy as np
import pytest
from imblearn.over_sampling import RandomOverSampler
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from support.tools import cases, clopper_pearson, data

from sk_pacbayes import (
    CertificateWarning,
    CertifiedClassifier,
    CertifiedRegressor,
    PACBayesMajorityVote,
    certificate_of,
)

pytestmark = pytest.mark.filterwarnings("error::sk_pacbayes.CertificateWarning")

X, y = data(400, classes=2)
TARGET = X[:, 0] + np.random.default_rng(0).normal(size=400)
VOTE = PACBayesMajorityVote([GaussianNB()], random_state=0)
SELECTED, GRID = make_pipeline(SelectKBest(k=4), VOTE), {"selectkbest__k": [4, 5]}


class Subclassed(GridSearchCV):
    pass


def pays(fitted, certified, price):
    held = certified.holdout_indices_
    errors = np.sum(fitted.predict(X[held]) != y[held])
    return certified.bound_ == pytest.approx(clopper_pearson(errors, held.size, 0.05 / price))


@cases(
    {
        "pipeline": SELECTED,
        "search": GridSearchCV(SELECTED, GRID, cv=2),
        "uncounted search": Subclassed(SELECTED, GRID, cv=2),
    }
)
def test_inside_a_wrapper_steps_and_searches_are_free(case):
    clf = CertifiedClassifier(case, random_state=0).fit(X, y)
    assert pays(clf, clf, 1)
    assert not certificate_of(clf).caveats
    assert not getattr(clf.estimator_, "best_estimator_", clf.estimator_)[-1].certificate_.caveats


def test_wrappers_own_model_is_not_charged_afterwards():
    clf = CertifiedClassifier(GridSearchCV(SELECTED, GRID, cv=2), random_state=0).fit(X, y)
    assert certificate_of(clf.estimator_).bound == clf.bound_
    with pytest.warns(CertificateWarning, match="now PCA"):
        assert certificate_of(make_pipeline(PCA().fit(X), clf.estimator_)).bound == 1


@cases({"plain model": GaussianNB(), "pipeline": SELECTED})
def test_wrapper_pays_for_a_search_around_it(case):
    search = GridSearchCV(CertifiedClassifier(case), {"random_state": range(3)}, cv=2).fit(X, y)
    assert pays(search, search.best_estimator_, 3)
    assert certificate_of(search) == search.best_estimator_.certificate_


def test_regressor_names_its_own_remedy():
    last = Subclassed(CertifiedRegressor(Ridge()), {}, cv=2).fit(X, TARGET).best_estimator_
    with pytest.warns(CertificateWarning, match=r"CertifiedRegressor\(model\)"):
        assert last.bound_ == np.inf


def test_a_target_that_was_scaled_on_all_rows_leaves_no_bound():
    outer = TransformedTargetRegressor(CertifiedRegressor(Ridge()), transformer=StandardScaler())
    outer.fit(X, TARGET)
    with pytest.warns(CertificateWarning, match="TransformedTargetRegressor"):
        assert outer.regressor_.bound_ == np.inf


def test_frozen_regressor_that_knows_the_rows_is_found():
    frozen = FrozenEstimator(DecisionTreeRegressor().fit(X, TARGET))
    with pytest.warns(CertificateWarning, match="looks trained on"):
        assert CertifiedRegressor(frozen).fit(X, TARGET).bound_ == np.inf


@cases({"vote": VOTE, "wrapper": CertifiedClassifier(GaussianNB(), random_state=0)})
def test_step_put_in_front_after_the_fit_is_announced(case):
    fitted = make_pipeline(Normalizer(), case).fit(X, y)
    assert not certificate_of(Pipeline(fitted.steps)).caveats
    with pytest.warns(CertificateWarning, match="now Normalizer, Normalizer, but"):
        certificate_of(make_pipeline(Normalizer(), fitted))


def test_an_estimator_deep_inside_a_wrapper_says_that_it_missed_the_groups():
    search = GridSearchCV(CertifiedClassifier(GaussianNB()), {"holdout": [0.3, 0.4]}, cv=2)
    clf = CertifiedClassifier(search, random_state=0).fit(X, y, groups=np.arange(400) // 4)
    assert not clf.certificate_.caveats
    with pytest.warns(CertificateWarning, match="groups did not reach"):
        assert clf.estimator_.best_estimator_.bound_ > 0


def test_oversampling_in_a_wrapped_search_raises_no_alarm_in_its_folds():
    rows, labels = data(800, classes=2, weights=[0.8], class_sep=4, flip_y=0)
    pipe = imblearn.pipeline.make_pipeline(RandomOverSampler(), VOTE)
    search = GridSearchCV(pipe, {"randomoversampler__sampling_strategy": [0.9, 1.0]}, cv=2)
    assert not CertifiedClassifier(search, random_state=0).fit(rows, labels).certificate_.caveats
    assert not pipe.fit(rows, labels)[-1].certificate_.caveats


class Shifts(Pipeline):
    def fit(self, X, y):
        return super().fit(X + 5, y)

    def predict(self, X):
        return super().predict(X + 5)


def test_a_pipeline_with_code_of_its_own_is_certified_whole():
    clf = CertifiedClassifier(Shifts([("vote", VOTE)]), random_state=0).fit(X, y)
    assert pays(clf, clf, 1)
    assert clf.estimator_[-1].holdout_indices_.size < clf.holdout_indices_.size
