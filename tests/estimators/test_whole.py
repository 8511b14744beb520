"""Any model, certified whole."""

import pickle

import imblearn.pipeline
import numpy as np
import pandas as pd
import pytest
import skops.io
from imblearn.over_sampling import SMOTE
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    GroupKFold,
    KFold,
    PredefinedSplit,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, StandardScaler
from sklearn.svm import SVC, LinearSVC
from support.tools import (
    NAMES,
    Spy,
    SpyStep,
    both,
    cases,
    clopper_pearson,
    data,
    forest,
    numbered,
    quiet,
    training_rows,
    watch,
)
from xgboost import XGBClassifier

from sk_pacbayes import (
    CertificateWarning,
    CertifiedClassifier,
    CertifiedRegressor,
    GibbsClassifier,
    PACBayesMajorityVote,
    bounds,
    certificate_of,
)
from sk_pacbayes.metrics import Loss, Recall

pytestmark = pytest.mark.filterwarnings(
    "error::sk_pacbayes.CertificateWarning", "ignore:The bound is no better"
)
X, y = numbered(300)


def wrap(model, **options):
    return CertifiedClassifier(model, **{"random_state": 0} | options)


def by_hand(clf, X, y, delta=0.05):
    held = clf.holdout_indices_
    errors = np.sum(clf.predict(X[held]) != y[held])
    return pytest.approx(clopper_pearson(errors, held.size, delta), abs=1e-8)


@cases(
    {
        "model": Spy(),
        "pipeline": make_pipeline(SpyStep(), Spy()),
        "search": GridSearchCV(make_pipeline(SpyStep(), Spy()), {"spy__tag": [1, 2]}, cv=2),
        "vote in a search": GridSearchCV(
            make_pipeline(SpyStep(), PACBayesMajorityVote([Spy(1), Spy(2)])),
            {"pacbayesmajorityvote__voting": ["hard", "soft"]},
            cv=2,
        ),
    }
)
def test_no_fit_sees_a_certifying_row_and_the_last_sees_all_others(case):
    seen = watch()
    clf = wrap(case).fit(X, y)
    assert not np.isin(np.concatenate([each["rows"] for each in seen]), clf.holdout_indices_).any()
    assert max(each["rows"].size for each in seen if each["tag"] != "step") == 210
    assert clf.bound_ == by_hand(clf, X, y)
    assert certificate_of(clf) == clf.certificate_


def test_the_model_is_fitted_once_and_is_the_plain_object():
    seen, model = watch(), Spy()
    clf = wrap(model).fit(X, NAMES[y], sample_weight=X[:, 0] + 1, note=X[:, 0])
    (call,) = seen
    assert_array_equal(call["rows"], training_rows(clf, 300))
    assert_array_equal(call["sample_weight"], call["rows"] + 1)
    assert_array_equal(call["note"], call["rows"])
    assert type(clf.estimator_) is Spy and not hasattr(model, "classes_")
    assert_array_equal(clf.predict(X), clf.estimator_.predict(X))
    assert_array_equal(clf.predict_proba(X), clf.estimator_.predict_proba(X))
    assert clf.certificate_.predictor == "model" and clf.certificate_.statistics["sample_weight"]


def test_it_has_the_methods_of_its_model():
    assert not hasattr(wrap(LinearSVC()), "predict_proba")
    assert not hasattr(wrap(GaussianNB()), "decision_function")
    clf = wrap(LinearSVC()).fit(X[:, 1:], y)
    assert_array_equal(clf.decision_function(X[:, 1:]), clf.estimator_.decision_function(X[:, 1:]))


def test_selection_on_noise_gets_a_true_bound():
    rng = np.random.default_rng(0)
    pipe = make_pipeline(SelectKBest(k=50), LogisticRegression())
    assert wrap(pipe).fit(rng.normal(size=(200, 3000)), rng.integers(2, size=200)).bound_ > 0.5


def test_a_frozen_model_is_certified_on_all_rows():
    model = GaussianNB().fit(*numbered(100))
    clf = wrap(FrozenEstimator(model)).fit(X, y)
    assert clf.holdout_indices_.size == 300
    assert clf.bound_ == by_hand(clf, X, y)


def test_a_frozen_model_that_knows_the_rows_is_noticed():
    with pytest.warns(UserWarning, match="looks trained on"):
        assert wrap(FrozenEstimator(forest(20).fit(X, y))).fit(X, y).bound_ == 1


def test_a_vote_at_the_end_is_certified_on_the_wrappers_rows_at_its_delta():
    vote = PACBayesMajorityVote(n_voters=5, delta=0.5, holdout="oob")
    pipe = imblearn.pipeline.make_pipeline(SMOTE(), PCA(5), vote)
    clf = wrap(pipe, delta=0.01, metrics=[Recall(0)]).fit(X, y)
    assert clf.bound_ == clf.estimator_[-1].bound_ == by_hand(clf, X, y, 0.01)
    assert clf.certificate_.verify() and not clf.certificate_.caveats


def test_weights_that_see_the_rows_keep_their_pac_bayes_bound():
    gibbs = GibbsClassifier([GaussianNB(), KNeighborsClassifier()], method="kl")
    clf = wrap(make_pipeline(StandardScaler(), gibbs), delta=0.01).fit(X, y)
    inner, held = clf.estimator_[-1], clf.holdout_indices_
    votes = inner.predict_votes(clf.estimator_[0].transform(X[held]))
    risk = inner.weights_ @ (votes != y[held, None]).mean(axis=0)
    kl = bounds.kl_divergence(inner.weights_, [1, 1])
    assert clf.bound_ == pytest.approx(bounds.kl_bound(risk, kl, 90, delta=0.01))


@pytest.mark.parametrize("asked", [{"metrics": [Recall(0)]}, {"by": y == 0}])
@cases(
    {"gibbs": GibbsClassifier([Spy()]), "tandem": PACBayesMajorityVote([Spy()], method="tandem")}
)
def test_weights_that_see_the_rows_refuse_other_claims(case, asked):
    with pytest.raises(ValueError, match="method='binomial'"):
        wrap(case, metrics=asked.get("metrics")).fit(X, y, by=asked.get("by"))


@cases({"model": Spy(), "vote": PACBayesMajorityVote([Spy()])})
def test_a_search_around_the_wrapper_is_paid_for(case):
    search = GridSearchCV(wrap(case), {"random_state": range(4)}, cv=2).fit(X, y)
    best = search.best_estimator_
    assert best.bound_ == by_hand(best, X, y, 0.05 / 4)
    assert getattr(best.estimator_, "bound_", best.bound_) == best.bound_


@pytest.mark.parametrize("routes", [False, True])
def test_groups_reach_the_split_and_a_search_that_wants_them(routes):
    groups, seen = np.arange(300) // 5, watch()
    with config_context(enable_metadata_routing=routes):
        clf = wrap(GridSearchCV(Spy(), {}, cv=GroupKFold(2))).fit(X, y, groups=groups)
    assert (clf.certificate_.unit, clf.certificate_.n) == ("groups", 18)
    assert all(set(np.bincount(groups[each["rows"]])) <= {0, 5} for each in seen)
    assert list(clf.certificate_.class_bounds) == [0, 1, 2]


def test_groups_and_subgroups_are_routed_through_a_pipeline():
    with config_context(enable_metadata_routing=True):
        pipe = make_pipeline(FunctionTransformer(), wrap(Spy()))
        pipe.fit(X, y, groups=np.arange(300) // 2, by=np.arange(300) // 150)
    assert {claim.subgroup for claim in pipe[-1].certificate_.claims} == {None, 0, 1}


def test_a_model_that_writes_to_its_input_changes_nothing_of_the_callers():
    rows = X.copy()
    clf = wrap(make_pipeline(StandardScaler(copy=False), GaussianNB())).fit(rows, y)
    assert clf.bound_ == by_hand(clf, rows, y)
    assert_array_equal(rows, X)


def test_a_category_list_made_from_all_rows_does_not_flatter_the_bound():
    def table(n, seed):
        rng = np.random.default_rng(seed)
        kind = rng.choice(3, size=n, p=[0.3, 0.55, 0.15])  # no shop, a common one, a one-off
        one_off = rng.integers(10**9, size=n).astype(str)
        shop = np.where(kind == 0, None, np.where(kind == 1, "big", one_off))
        return pd.DataFrame({"shop": pd.Categorical(shop), "z": rng.normal(size=n)}), 1 * (
            kind == 0
        )

    (old, labels), (new, truth) = table(500, 0), table(3000, 1)
    new["shop"] = new.shop.cat.set_categories(old.shop.cat.categories)
    clf = wrap(XGBClassifier(enable_categorical=True, n_jobs=1), delta=0.01).fit(old, labels)
    assert np.mean(clf.predict(new) != truth) <= clf.bound_
    known = old.shop.drop(clf.holdout_indices_).cat.remove_unused_categories().cat.categories
    recast = new.assign(shop=new.shop.cat.set_categories(known))
    assert_array_equal(clf.estimator_.predict(recast), clf.predict(new))


@cases(
    {
        "a class": (wrap(GaussianNB), "an instance"),
        "a list": (wrap([GaussianNB()]), "a scikit-learn classifier"),
        "a regressor": (wrap(Ridge()), "not a regressor"),
        "a clusterer": (wrap(make_pipeline(KMeans())), "not a clusterer"),
        "a classifier": (CertifiedRegressor(GaussianNB()), "not a classifier"),
        "no refit": (wrap(GridSearchCV(Spy(), {}, refit=False)), "refit=False"),
        "a kernel": (wrap(SVC(kernel="precomputed")), "precomputed"),
        "out of bag": (wrap(Spy(), holdout="oob"), "holdout must be"),
        "no training rows": (wrap(Spy(), holdout=1.0), "to train on"),
        "a label": (wrap(Spy(), metrics=[Recall("0")]), "label '0'"),
        "delta": (wrap(Spy(), delta=5), "delta must be"),
    }
)
def test_bad_arguments_are_refused_before_any_fit(case):
    seen, (clf, cause) = watch(), case
    with pytest.raises(ValueError, match=cause):
        clf.fit(X, y)
    assert not seen
    with pytest.raises(NotFittedError):
        clf.predict(X)


def test_a_stored_wrapper_has_the_same_certificate():
    clf = wrap(GaussianNB(), metrics=[Recall(0)]).fit(X, y, by=X[:, 0] > 99)
    saved = skops.io.dumps(clf)
    trusted = skops.io.get_untrusted_types(data=saved)
    for copy in (pickle.loads(pickle.dumps(clf)), skops.io.loads(saved, trusted=trusted)):
        assert copy.certificate_ == clf.certificate_
        assert_array_equal(copy.predict(X), clf.predict(X))


def test_a_certificate_holds_no_function():
    metric = Loss(lambda truth, said: truth != said, low=0, high=1, name="slips")
    certificate = wrap(GaussianNB(), metrics=[metric]).fit(X, y).certificate_
    assert pickle.loads(pickle.dumps(certificate)).claim(metric).bound == certificate.bound


def test_the_seed_reaches_the_model_and_the_workers_change_nothing():
    one = wrap(forest(random_state=None)).fit(X, y)
    assert clone(one).set_params(n_jobs=2).fit(X, y).certificate_ == one.certificate_


@both
def test_the_statement_names_the_model_that_people_know(kind):
    model = FixedThresholdClassifier(make_pipeline(StandardScaler(), LogisticRegression()))
    known = "LogisticRegression in a pipeline after StandardScaler"
    hard = {"voting": "hard"}
    for clf in (wrap(model), kind([model], **hard), kind(model, n_voters=2, **hard)):
        assert known in clf.set_params(random_state=0).fit(*data(classes=2)).certificate_.model


@quiet
def test_an_unseeded_gibbs_model_inside_draws_afresh_after_loading():
    coin = GibbsClassifier([DummyClassifier(strategy="uniform")], voting="soft")
    stored = pickle.dumps(CertifiedClassifier(coin).fit(*data(classes=2)))
    assert len({pickle.loads(stored).predict(np.zeros((1, 5)))[0] for _ in range(40)}) == 2


def test_a_part_that_writes_to_floats_alone_does_not_change_the_predictions():
    whole = np.arange(300)[:, None] % 100
    union = make_union(MaxAbsScaler(copy=False), StandardScaler())
    clf = CertifiedClassifier(make_pipeline(union, LogisticRegression()), random_state=0)
    clf.fit(whole, whole[:, 0] > 50)
    assert_array_equal(clf.predict(whole.astype(float)), clf.predict(whole))


def test_a_class_whose_rows_are_all_set_aside():
    rows, labels = data(classes=2)
    labels, split = np.r_[1, 2 * labels[1:]], PredefinedSplit(np.arange(150) % 2 * -1)
    with pytest.warns(CertificateWarning, match="unlearned-class"):
        CertifiedClassifier(LogisticRegression(class_weight={1: 5}), holdout=split).fit(
            rows, labels
        )
    with pytest.raises(ValueError, match=r"class\(es\) \[1\] were set aside"):
        CertifiedClassifier(XGBClassifier(n_jobs=1), holdout=split).fit(rows, labels)


@pytest.mark.parametrize("kind", [CertifiedClassifier, PACBayesMajorityVote])
def test_an_inner_splitter_that_cannot_work_is_explained(kind):
    rows, labels = data()
    listed = GridSearchCV(GaussianNB(), {}, cv=list(KFold(2).split(rows)))
    with pytest.raises(IndexError, match="only the 105 training rows"):
        kind(listed).fit(rows, labels)
    deep = GridSearchCV(CalibratedClassifierCV(GaussianNB(), cv=GroupKFold(2)), {}, cv=2)
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        kind(deep).fit(rows, labels, groups=np.arange(150) // 3)
