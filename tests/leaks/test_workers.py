"""An estimator that is fitted in a worker gets the certificate that it would get without one."""

import copy
import pickle
import threading
from contextlib import contextmanager

import joblib
import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from support.tools import cases, data

from sk_pacbayes import CertifiedClassifier, PACBayesMajorityVote

X, y = data(400, classes=3)
GRID = {"holdout": [0.3, 0.5]}
backends = pytest.mark.parametrize("backend", ["loky", "threading"])


def vote(**options):
    return PACBayesMajorityVote([GaussianNB()], random_state=0, **options)


def committee(*members):
    return VotingClassifier([(str(k), each) for k, each in enumerate(members)], n_jobs=2)


def one_vs_rest(member):
    return OneVsRestClassifier(member, n_jobs=2)


def certificates(model):
    if isinstance(model, PACBayesMajorityVote | CertifiedClassifier):
        return [model._certificate]
    if hasattr(model, "steps"):
        return certificates(model[-1])
    if hasattr(model, "best_estimator_"):
        return certificates(model.best_estimator_)
    members = [each.estimator for each in getattr(model, "calibrated_classifiers_", ())]
    return [found for each in members or model.estimators_ for found in certificates(each)]


def codes(certificate):
    return [caveat.code for caveat in certificate.caveats]


class Copier(BaseEstimator):
    def __init__(self, estimator):
        self.estimator = estimator

    def fit(self, X, y):
        self.estimators_ = [copy.deepcopy(self.estimator).fit(X, y)]
        return self


LEAK = ["leaky-step"]


@backends
@cases(
    {
        "step": (make_pipeline(PCA(), one_vs_rest(vote())), LEAK, 1),
        "many members": (make_pipeline(PCA(), committee(*[vote()] * 7)), LEAK, 1),
        "wrapper": (
            make_pipeline(PCA(), one_vs_rest(CertifiedClassifier(GaussianNB(), random_state=0))),
            LEAK,
            1,
        ),
        "own pipeline": (make_pipeline(PCA(), committee(make_pipeline(PCA(), vote()))), LEAK, 1),
        "two levels": (make_pipeline(PCA(), committee(one_vs_rest(vote()))), LEAK, 1),
        "deep copy": (make_pipeline(PCA(), one_vs_rest(Copier(vote()))), LEAK, 1),
        "search around": (GridSearchCV(one_vs_rest(vote()), [{}] * 3, cv=2), [], 3),
        "searches around and inside": (
            GridSearchCV(one_vs_rest(GridSearchCV(vote(), GRID, cv=2)), [{}] * 3, cv=2, n_jobs=2),
            [],
            6,
        ),
        "calibration": (CalibratedClassifierCV(vote(), cv=2, n_jobs=2), ["outer-model"], 1),
        "stateless step": (make_pipeline(Normalizer(), one_vs_rest(vote())), [], 1),
        "steps inside": (committee(vote(), make_pipeline(PCA(), vote())), [], 1),
        "weighted bagging": (BaggingClassifier(vote(), 2, n_jobs=2, random_state=0), [], 1),
    }
)
def test_members_know_what_stands_beyond_their_worker(case, backend):
    model, expected, price = case
    with joblib.parallel_config(backend):
        found = certificates(clone(model).fit(X, y))
    assert found
    for certificate in found:
        assert codes(certificate) == expected
        assert certificate.n_candidates == price
        assert (certificate.bound == 1) == (expected == LEAK)


def test_a_template_that_was_fitted_before_is_no_exception():
    model = make_pipeline(PCA(), one_vs_rest(vote().fit(X, y))).fit(X, y)
    assert [codes(each) for each in certificates(model)] == [LEAK] * 3
    assert b"_sent_from" not in pickle.dumps(model)


class MakesItsOwn(BaseEstimator):
    def fit(self, X, y):
        self.estimators_ = [make_pipeline(PCA(), one_vs_rest(vote())).fit(X, y)]
        return self

    def score(self, X, y):
        return 0


def test_nor_a_pipeline_that_is_made_in_a_fold():
    for fold in cross_validate(MakesItsOwn(), X, y, cv=2, return_estimator=True)["estimator"]:
        assert [codes(each) for each in certificates(fold)] == [LEAK] * 3


@backends
def test_what_voids_a_wrappers_proof_voids_that_of_members_in_its_workers(backend):
    wrapper = CertifiedClassifier(committee(vote(), vote()), random_state=0)
    with joblib.parallel_config(backend):
        model = make_pipeline(PCA(), VotingClassifier([("w", wrapper)])).fit(X, y)
    members = certificates(model[-1].estimators_[0].estimator_)
    assert [codes(each) for each in members] == [LEAK, LEAK]


@backends
def test_bootstrap_copies_are_known_in_a_worker(backend):
    with joblib.parallel_config(backend), config_context(enable_metadata_routing=True):
        bag = BaggingClassifier(vote(), 2, n_jobs=2, random_state=0).fit(X, y)
    assert [each.proved for each in certificates(bag)] == [False, False]


@backends
@pytest.mark.parametrize("routes", [False, True])
def test_groups_that_stop_at_cross_validate_are_known_in_a_worker(routes, backend):
    groups = {"groups": np.arange(400) // 4}
    given = {"params": groups} if routes else groups
    with joblib.parallel_config(backend), config_context(enable_metadata_routing=routes):
        folds = cross_validate(
            vote(), X, y, cv=GroupKFold(2), n_jobs=2, return_estimator=True, **given
        )
    for fold in folds["estimator"]:
        assert codes(fold._certificate) == ([] if routes else ["outer-groups"])


@backends
def test_a_worker_changes_no_certificate_where_nothing_leaks(backend):
    with joblib.parallel_config(backend):
        model = MultiOutputClassifier(vote(), n_jobs=2).fit(X, np.column_stack([y, y]))
    assert certificates(model) == [vote().fit(X, y).certificate_] * 2


def test_nothing_of_it_comes_back_from_the_worker():
    model = make_pipeline(PCA(), committee(GridSearchCV(vote(), GRID, cv=2))).fit(X, y)
    search = model[-1].estimators_[0]
    assert b"_sent_from" not in pickle.dumps(search)
    again = one_vs_rest(search.estimator).fit(X, y)
    assert all(each.proved for each in certificates(again))


class Waits(GaussianNB):
    started, may_end = threading.Event(), threading.Event()

    def fit(self, X, y):
        self.started.set()
        assert self.may_end.wait(60)
        return super().fit(X, y)


@contextmanager
def meanwhile(work):
    """``work`` stays inside ``Waits.fit`` in another thread."""
    Waits.started.clear()
    Waits.may_end.clear()
    other = threading.Thread(target=work)
    other.start()
    try:
        assert Waits.started.wait(60)
        yield
    finally:
        Waits.may_end.set()
        other.join()


def test_a_leak_in_another_thread_is_not_this_ones():
    leaky = make_pipeline(PCA(), committee(Waits(), vote()))

    def fit_in_threads():
        with joblib.parallel_config("threading"):
            leaky.fit(X, y)

    with meanwhile(fit_in_threads):
        stored = pickle.loads(pickle.dumps(vote()))
        with joblib.parallel_config("threading"):
            found = certificates(committee(stored, vote()).fit(X, y))
    assert [codes(each) for each in found] == [[], []]
    assert codes(leaky[-1].estimators_[1]._certificate) == LEAK


def test_nor_are_the_groups_of_another_threads_folds():
    options = {"groups": np.arange(400) // 4, "cv": GroupKFold(2), "n_jobs": 2}

    def validate_in_threads():
        with joblib.parallel_config("threading"):
            cross_validate(Waits(), X, y, **options)

    with meanwhile(validate_in_threads):
        found = certificates(one_vs_rest(vote()).fit(X, y))
    assert [codes(each) for each in found] == [[], [], []]
