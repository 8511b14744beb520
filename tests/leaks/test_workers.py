"""In one of scikit-learn's workers an estimator cannot see its callers, and so has no bound."""

import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from support.tools import cases, data

from sk_pacbayes import CertifiedClassifier, PACBayesMajorityVote, bound_scorer

X, y = data(400, classes=3)
GRID = {"holdout": [0.1, 0.5]}
backends = pytest.mark.parametrize("backend", ["loky", "threading"])


def vote(**options):
    return PACBayesMajorityVote([GaussianNB()], random_state=0, **options)


def codes(clf):
    return [caveat.code for caveat in clf._certificate.caveats]


@backends
def test_members_in_workers_predict_as_ever_and_have_no_bound(backend):
    members = [("alone", vote()), ("piped", make_pipeline(PCA(3), vote()))]
    here = VotingClassifier(members, voting="soft").fit(X, y)
    with joblib.parallel_config(backend):
        away = clone(here).set_params(n_jobs=2).fit(X, y)
    np.testing.assert_array_equal(away.predict_proba(X), here.predict_proba(X))
    for clf in (away.estimators_[0], away.estimators_[1][-1]):
        assert codes(clf) == ["in-worker"] and clf._certificate.bound == 1
    assert (
        away.estimators_[0]._certificate.assuming("in-worker").bound == here.estimators_[0].bound_
    )


@backends
def test_a_wrapper_around_the_workers_has_its_bound(backend):
    with joblib.parallel_config(backend):
        clf = CertifiedClassifier(OneVsRestClassifier(vote(), n_jobs=2), random_state=0).fit(X, y)
    assert not codes(clf) and clf.bound_ < 0.6


@backends
@pytest.mark.parametrize("routes", [False, True])
def test_a_folds_model_in_a_worker_has_no_bound(routes, backend):
    groups = {"groups": np.arange(400) // 4}
    given = {"params": groups} if routes else groups
    with joblib.parallel_config(backend), config_context(enable_metadata_routing=routes):
        folds = cross_validate(
            vote(), X, y, cv=GroupKFold(2), n_jobs=2, return_estimator=True, **given
        )
    assert [codes(fold) for fold in folds["estimator"]] == [["in-worker"]] * 2


class Subclassed(GridSearchCV):
    pass


@pytest.mark.filterwarnings("ignore:The groups parameter")
@cases(
    {
        "in workers": lambda search: search.set_params(n_jobs=2).fit(X, y),
        "with groups": lambda search: search.fit(X, y, groups=np.arange(400) // 4),
        "behind a step": lambda search: make_pipeline(PCA(), search).fit(X, y)[-1],
        "in a subclass": lambda search: Subclassed(**search.get_params(deep=False)).fit(X, y),
    }
)
def test_bound_scorer_ranks_folds_that_have_no_bound(case):
    search = case(GridSearchCV(vote(), GRID, scoring=bound_scorer, cv=2))
    few, many = search.cv_results_["mean_test_score"]
    assert -1 < few < many


def fit_a_pipeline(seed):
    return make_pipeline(PCA(), vote().set_params(random_state=seed)).fit(X, y)[-1]


@backends
def test_the_programs_own_workers_change_nothing(backend):
    fitted = joblib.Parallel(2, backend)(joblib.delayed(fit_a_pipeline)(seed) for seed in (0, 1))
    with ThreadPoolExecutor(1) as pool:
        fitted.append(pool.submit(make_pipeline(PCA(), vote()).fit, X, y).result()[-1])
    assert [clf.bound_ for clf in fitted] == [fit_a_pipeline(seed).bound_ for seed in (0, 1, 0)]


def test_what_another_thread_is_fitting_is_not_this_ones_affair(monkeypatch):
    started, may_end = threading.Event(), threading.Event()

    class Waits(GaussianNB):
        def fit(self, X, y):
            started.set()
            assert may_end.wait(60)
            return super().fit(X, y)

    monkeypatch.delattr(sys, "_current_frames")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(make_pipeline(PCA(), VotingClassifier([("w", Waits())])).fit, X, y)
        assert started.wait(60)
        try:
            clf = pickle.loads(pickle.dumps(vote())).fit(X, y)
        finally:
            may_end.set()
    assert not codes(clf)
