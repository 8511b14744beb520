"""The last step knows which pipelines and searches are fitting it."""

import gc
import pickle
import weakref

import imblearn.pipeline
import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from scipy import stats
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    GroupKFold,
    HalvingGridSearchCV,
    HalvingRandomSearchCV,
    KFold,
    RandomizedSearchCV,
    TunedThresholdClassifierCV,
    cross_validate,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.semi_supervised import SelfTrainingClassifier
from support.tools import cases, clopper_pearson, data

from sk_pacbayes import (
    CertificateWarning,
    CertifiedThresholdClassifier,
    GibbsClassifier,
    PACBayesMajorityVote,
    certificate_of,
)
from sk_pacbayes.metrics import Recall

pytestmark = pytest.mark.filterwarnings("error::sk_pacbayes.CertificateWarning")

X, y = data(400, classes=2)
GROUPS = np.arange(400) // 4
GRID = {"holdout": [0.3, 0.4, 0.5, 0.6]}


def vote(**options):
    return PACBayesMajorityVote([GaussianNB()], random_state=0, **options)


def last(model):
    """The certified classifier inside a fitted model."""
    if isinstance(model, PACBayesMajorityVote):
        return model
    if hasattr(model, "steps"):
        return last(model[-1])
    if hasattr(model, "calibrated_classifiers_"):
        return last(model.calibrated_classifiers_[0].estimator)
    held = vars(model)
    return last(held.get("best_estimator_") or held.get("estimator_") or held["estimators_"][0])


def all_results(search):
    """Since scikit-learn 1.10, a halving search's ``cv_results_`` has its last round alone."""
    return getattr(search, "all_cv_results_", search.cv_results_)


def codes(certificate):
    return [caveat.code for caveat in certificate.caveats]


@pytest.mark.parametrize("n_jobs", [None, 2])
@cases(
    {
        "grid": GridSearchCV(vote(), [GRID, {}], cv=2),
        "all of a small grid": RandomizedSearchCV(vote(), GRID, n_iter=9, cv=2),
        "distribution": RandomizedSearchCV(
            vote(), {"holdout": stats.uniform(0.3, 0.2)}, n_iter=3, cv=2, random_state=0
        ),
        "halving": HalvingGridSearchCV(vote(), GRID, cv=2, factor=2, random_state=0),
        "random halving": HalvingRandomSearchCV(
            vote(), GRID, n_candidates=3, min_resources=120, cv=2, random_state=0
        ),
    }
)
@pytest.mark.filterwarnings("ignore:The total space")
def test_winner_pays_for_every_candidate_once(case, n_jobs):
    search = clone(case).set_params(n_jobs=n_jobs).fit(X, y)
    winner, price = search.best_estimator_, len(all_results(search)["params"])
    held = winner.holdout_indices_
    errors = np.sum(search.predict(X[held]) != y[held])
    assert winner.bound_ == pytest.approx(clopper_pearson(errors, held.size, 0.05 / price))
    assert certificate_of(search) == winner.certificate_


def test_search_that_is_fitted_again_pays_for_its_new_grid():
    search = GridSearchCV(vote(), GRID, cv=2).fit(X, y)
    search.set_params(param_grid={}).fit(X, y)
    assert search.best_estimator_.bound_ == vote().fit(X, y).bound_


class Subclassed(GridSearchCV):
    pass


class HomeMade(BaseEstimator):
    def __init__(self, estimator, param_grid):
        self.estimator = estimator
        self.param_grid = param_grid

    def fit(self, X, y):
        self.best_estimator_ = clone(self.estimator).fit(X, y)
        return self


@cases(
    {
        "before a committee": (
            make_pipeline(PCA(), VotingClassifier([("v", vote())])),
            "leaky-step",
            "PCA",
        ),
        "subclassed search": (Subclassed(vote(), GRID, cv=2), "uncounted-search", "Subclassed"),
        "home-made search": (HomeMade(vote(), GRID), "uncounted-search", "HomeMade"),
        "delta": (GridSearchCV(vote(), {"delta": [0.1, 0.2]}, cv=2), "search-over-delta", "delta"),
        "fixed threshold": (FixedThresholdClassifier(vote()), "outer-model", "FixedThreshold"),
        "tuned threshold": (TunedThresholdClassifierCV(vote(), cv=2), "outer-model", "Tuned"),
        "calibration": (CalibratedClassifierCV(vote(), cv=2), "outer-model", "Calibrated"),
        "self-training": (SelfTrainingClassifier(vote()), "outer-model", "SelfTraining"),
    }
)
@pytest.mark.filterwarnings("ignore:y contains no unlabeled")
def test_what_cannot_be_paid_for_warns_when_the_bound_is_read_and_not_before(case):
    model, code, cause = case
    clf = pickle.loads(pickle.dumps(last(clone(model).fit(X, y))))
    assert len(clf.predict(X[:, : clf.n_features_in_])) == len(X)
    with pytest.warns(CertificateWarning, match=cause):
        assert codes(clf.certificate_) == [code]
    with pytest.warns(CertificateWarning, match=cause):
        assert (clf.bound_ < 1) == (cause in ("FixedThreshold", "Tuned", "Calibrated"))
    with pytest.warns(CertificateWarning, match=cause):
        assert certificate_of(clf).verify()
    assert not clf.fit(X, y).certificate_.caveats


@cases(
    {
        "threshold": CertifiedThresholdClassifier(GaussianNB(), Recall(1), 0.8, random_state=0),
        "gibbs": GibbsClassifier([GaussianNB()], random_state=0),
    }
)
def test_an_outer_model_that_reads_only_the_scores_predicts_in_its_own_way(case):
    inner = OneVsRestClassifier(case).fit(X, y).estimators_[0]
    with pytest.warns(CertificateWarning, match="predicts in its own way"):
        assert inner.bound_ < 0.5


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_bootstrap_copies_in_a_vote_have_no_bound_of_their_own(n_jobs):
    outer = PACBayesMajorityVote(vote(), n_voters=2, n_jobs=n_jobs, random_state=0).fit(X, y)
    assert outer.bound_ < 0.5
    with pytest.warns(CertificateWarning, match="outer-model"):
        assert outer.estimators_[0].bound_ == 1


ASIDE = []


def reads_the_bound(estimator, X, y):
    ASIDE.append(last(estimator))
    return -ASIDE[-1].bound_


def test_a_candidate_on_a_fold_does_not_pay_for_the_search():
    ASIDE.clear()
    GridSearchCV(vote(), GRID, cv=2, scoring=reads_the_bound).fit(X, y)
    assert ASIDE
    for clf in ASIDE:
        assert not clf.certificate_.caveats
        assert clf.certificate_.statistics["search"] == 1


def test_models_that_hand_the_rows_on_add_nothing():
    model = make_pipeline(Normalizer(), OneVsRestClassifier(vote())).fit(X, y)
    assert last(model).certificate_ == vote().fit(Normalizer().transform(X), y).certificate_


def test_no_reference_to_the_outer_model_is_kept():
    search = GridSearchCV(make_pipeline(Normalizer(), vote()), {}, cv=2).fit(X, y)
    clf, outer = last(search), weakref.ref(search)
    del search
    gc.collect()
    assert outer() is None
    assert clf.bound_ < 0.5


class ByGroup:
    def get_n_splits(self, X=None, y=None, groups=None):
        return 2

    def split(self, X, y=None, groups=None):
        return [(np.flatnonzero(groups % 2 != k), np.flatnonzero(groups % 2 == k)) for k in (0, 1)]


@pytest.mark.filterwarnings("ignore:The groups parameter")
@cases({"declared": GroupKFold(2), "own": ByGroup(), "ignoring": KFold(2)})
def test_groups_that_a_search_keeps_for_itself_reach_its_winner(case):
    search = GridSearchCV(vote(), GRID, cv=case).fit(X, y, groups=GROUPS)
    assert search.best_estimator_.certificate_.unit == "groups"


def test_groups_that_stop_at_cross_validate_are_announced():
    folds = cross_validate(vote(), X, y, groups=GROUPS, cv=GroupKFold(2), return_estimator=True)
    with pytest.warns(CertificateWarning, match="cross_validate was given groups"):
        assert codes(folds["estimator"][0].certificate_) == ["outer-groups"]


def test_groups_that_arrive_or_hold_one_row_each_are_fine():
    search = GridSearchCV(vote(), GRID, cv=ByGroup()).fit(X, y, groups=np.arange(400))
    assert not search.best_estimator_.certificate_.caveats
    with config_context(enable_metadata_routing=True):
        search.set_params(cv=GroupKFold(2)).fit(X, y, groups=GROUPS)
    assert not search.best_estimator_.certificate_.caveats


def test_a_stacks_final_estimator_learns_from_models_that_saw_its_rows():
    stack = StackingClassifier([("member", vote())], final_estimator=vote(), cv=2)
    make_pipeline(PCA(), stack).fit(X, y)
    with pytest.warns(CertificateWarning):
        assert codes(stack.final_estimator_.certificate_) == ["outer-model", "leaky-step"]
    with pytest.warns(CertificateWarning):
        assert codes(stack.estimators_[0].certificate_) == ["outer-model", "leaky-step"]


@pytest.mark.parametrize("prefit", [True, False])
def test_a_stack_warns_of_fitted_members_that_keep_no_record_of_their_rows(prefit):
    boosted = HistGradientBoostingClassifier(max_iter=10).fit(X, y)
    member = boosted if prefit else FrozenEstimator(boosted)
    stack = StackingClassifier([("member", member)], vote(), cv="prefit" if prefit else 2).fit(X, y)
    with pytest.warns(CertificateWarning, match="StackingClassifier had the certifying rows"):
        assert codes(stack.final_estimator_.certificate_) == ["outer-model"]


def test_a_frozen_sampler_still_resamples():
    sampler = FrozenEstimator(SMOTE(random_state=0).fit(X, y))
    pipe = imblearn.pipeline.make_pipeline(sampler, vote()).fit(X, y)
    assert not pipe[-1].certificate_.caveats
    assert pipe[-1].holdout_indices_.size == 120


def test_a_chain_trains_on_labels_that_it_will_not_have():
    chain = ClassifierChain(vote()).fit(X, np.column_stack([y, y]))
    with pytest.warns(CertificateWarning, match="ClassifierChain had the certifying rows"):
        assert chain.estimators_[1].bound_ == 1


def test_indexes_are_compared_before_a_step_drops_them():
    frame = pd.DataFrame(X).sample(frac=1, random_state=0)
    pipe, groups = make_pipeline(Normalizer(), vote()), pd.Series(GROUPS)
    pipe.fit(frame, y[frame.index], pacbayesmajorityvote__groups=groups.loc[frame.index])
    with pytest.warns(CertificateWarning, match="index of groups"):
        assert pipe.fit(frame, y[frame.index], pacbayesmajorityvote__groups=groups)[-1].bound_ == 1
