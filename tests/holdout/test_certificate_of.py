"""The statement that holds for a certified classifier inside pipelines and searches."""

import numpy as np
import pytest
from scipy import stats
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    HalvingGridSearchCV,
    RandomizedSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    Normalizer,
    PolynomialFeatures,
    StandardScaler,
    TargetEncoder,
)
from support.tools import both, cases, clopper_pearson, data, quiet

from sk_pacbayes import (
    CertificateWarning,
    GibbsClassifier,
    PACBayesMajorityVote,
    bound_scorer,
    certificate_of,
)

X, y = data(classes=2)
GRID = {"holdout": [0.3, 0.4, 0.5]}


def vote(**options):
    return PACBayesMajorityVote([GaussianNB()], random_state=0, **options)


def pays(fitted, classifier, price):
    held = classifier.holdout_indices_
    errors = np.sum(fitted.predict(X[held]) != y[held])
    expected = clopper_pearson(errors, held.size, classifier.delta / price)
    return certificate_of(fitted).bound == pytest.approx(expected, abs=1e-8)


@quiet
@cases(
    {
        "grid": (GridSearchCV(vote(), GRID, cv=2), 3),
        "randomized": (RandomizedSearchCV(vote(), GRID, n_iter=2, cv=2, random_state=0), 2),
        "halving": (HalvingGridSearchCV(vote(), GRID, cv=2, random_state=0), 4),
        "on the bound": (GridSearchCV(vote(), GRID, cv=2, scoring=bound_scorer), 3),
        "one delta": (GridSearchCV(vote(), GRID | {"delta": [0.01]}, cv=2), 3),
    }
)
def test_search_is_paid_for(case):
    search = case[0].fit(X, y)
    assert pays(search, search.best_estimator_, case[1])
    assert certificate_of(FrozenEstimator(search)) == certificate_of(search)


def test_prices_of_nested_searches_multiply_and_survive_restating():
    inner = make_pipeline(Normalizer(), GridSearchCV(vote(), GRID, cv=2))
    search = GridSearchCV(inner, {"normalizer__norm": ["l1", "l2"]}, cv=2).fit(X, y)
    classifier = search.best_estimator_[-1].best_estimator_
    assert pays(search, classifier, 6)
    alone = clone(classifier).fit(search.best_estimator_[0].transform(X), y).certificate_
    assert certificate_of(search).at(0.06).bound == pytest.approx(alone.at(0.01).bound)
    assert certificate_of(search) == classifier.certificate_ == certificate_of(classifier)


def test_search_that_the_fit_did_not_pay_for_is_paid_for():
    """As in a model that the first release stored."""
    search = GridSearchCV(vote(), GRID, cv=2).fit(X, y)
    assert search.best_estimator_.fit(X, y).bound_ < certificate_of(search).bound
    assert pays(search, search.best_estimator_, 3)


def test_choice_among_frozen_winners_is_paid_for_on_top():
    winners = [GridSearchCV(vote(), GRID, cv=folds).fit(X, y).best_estimator_ for folds in (2, 3)]
    frozen = list(map(FrozenEstimator, winners))
    search = GridSearchCV(Pipeline([("c", frozen[0])]), {"c": frozen}, cv=2).fit(X, y)
    assert pays(search, winners[search.best_index_], 6)


def test_gibbs_pays_for_the_search_on_top_of_its_grid():
    search = GridSearchCV(GibbsClassifier([GaussianNB()], random_state=0), GRID, cv=2).fit(X, y)
    alone = clone(search.best_estimator_).fit(X, y).certificate_
    assert certificate_of(search).bound == pytest.approx(alone.at(0.05 / 3).bound)


class Huber(GaussianNB):
    def __init__(self, delta=1.0):
        super().__init__()
        self.delta = delta


def test_delta_of_a_voter_is_not_ours():
    clf = PACBayesMajorityVote([Huber()], random_state=0)
    search = GridSearchCV(clf, {"huber__delta": [1, 2]}, cv=2).fit(X, y)
    assert pays(search, search.best_estimator_, 2)


class Adaptive(GridSearchCV):
    pass


@quiet
@cases(
    {
        "delta": (GridSearchCV(vote(), {"delta": [0.05, 0.1]}, cv=2), "over delta"),
        "delta of a candidate": (
            GridSearchCV(Pipeline([("c", vote())]), [{"c": [vote(delta=0.5)]}, {}], cv=2),
            "over delta",
        ),
        "delta from a distribution": (
            RandomizedSearchCV(vote(), {"delta": stats.uniform(0.01, 0.1)}, n_iter=2, cv=2),
            "over delta",
        ),
        "delta of an inner grid": (
            GridSearchCV(
                GridSearchCV(vote(), {}, cv=2),
                {"param_grid": [{"delta": [0.01]}, {"delta": [0.5]}]},
                cv=2,
            ),
            "over delta",
        ),
        "delta through an inner search": (
            GridSearchCV(GridSearchCV(vote(), {}, cv=2), {"estimator__delta": [0.1, 0.2]}, cv=2),
            "over delta",
        ),
        "unknown search": (Adaptive(vote(), GRID, cv=2), "cannot be counted"),
        "no refit": (GridSearchCV(vote(), GRID, cv=2, refit=False), "refit=False"),
        "tuned threshold": (TunedThresholdClassifierCV(vote(), cv=2), "cannot see what Tuned"),
        "fixed threshold": (FixedThresholdClassifier(vote()), "cannot see what Fixed"),
        "calibration": (CalibratedClassifierCV(vote(), cv=2), "cannot see what Calibrated"),
        "no classifier of ours": (make_pipeline(Normalizer(), GaussianNB()), "call certify"),
    }
)
def test_what_cannot_be_paid_for_is_refused(case):
    with pytest.raises(ValueError, match=case[1]):
        certificate_of(case[0].fit(X, y))


@cases({"alone": vote(), "search": GridSearchCV(vote(), GRID), "pipeline": make_pipeline(vote())})
def test_unfitted_is_refused(case):
    with pytest.raises(NotFittedError):
        certificate_of(case)


@both
@cases(
    {
        "stateless": Normalizer(),
        "polynomial": PolynomialFeatures(),
        "skipped": "passthrough",
        "frozen": FrozenEstimator(PCA(4).fit(data(seed=1)[0])),
        "columns": make_column_transformer((FunctionTransformer(), [0]), remainder="passthrough"),
    }
)
def test_step_that_learns_nothing_changes_nothing(kind, case):
    pipeline = make_pipeline(case, kind([GaussianNB()], random_state=0)).fit(X, y)
    assert certificate_of(pipeline) == pipeline[-1].certificate_


def test_hashing_text_is_stateless():
    clf = PACBayesMajorityVote([MultinomialNB()], random_state=0)
    pipeline = make_pipeline(HashingVectorizer(n_features=64, alternate_sign=False), clf)
    pipeline.fit([f"class{k} row{i}" for i, k in enumerate(y)], y)
    assert certificate_of(pipeline) == clf.certificate_


class Learning(Normalizer):
    def fit(self, X, y=None):
        self.mean_ = X.mean()
        return self


class TaggedButLearning(FunctionTransformer):
    def fit(self, X, y=None):
        self._centre = X[y == 1].mean()
        return self

    def __sklearn_tags__(self):
        return super().__sklearn_tags__()


class Doubling(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.n_features_in_, self.is_fitted_ = X.shape[1], True
        return self

    def transform(self, X):
        return 2 * X

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


class Centring(Doubling):
    def __init__(self):
        self.centre = None

    def fit(self, X, y=None):
        self.centre = X[y == 1].mean()
        return self

    def __sklearn_tags__(self):
        return super().__sklearn_tags__()


def test_step_of_ones_own_that_is_tagged_stateless_and_keeps_nothing_is_fine():
    assert not certificate_of(make_pipeline(Doubling(), vote()).fit(X, y)).caveats


@quiet
@cases(
    {
        "scaler": (StandardScaler(), "'s'"),
        "selector": (SelectKBest(k=2), "'s'"),
        "pca": (PCA(2), "'s'"),
        "neighbours": (KNNImputer(), "'s'"),
        "target": (make_union(Normalizer(), TargetEncoder()), "'s__targetencoder'"),
        "subclass": (Learning(), "'s'"),
        "subclass with tags": (TaggedButLearning(), "'s'"),
        "wrongly tagged": (Centring(), "'s'"),
        "nested": (make_pipeline(Normalizer(), PCA(2)), "'s__pca'"),
        "union": (make_union(Normalizer(), PCA(2)), "'s__pca'"),
        "remainder": (make_column_transformer(("drop", [0]), remainder=PCA()), "'s__remainder'"),
        "picked by value": (
            make_column_transformer(("passthrough", lambda X: X.std(axis=0) > 0)),
            "'s__passthrough'",
        ),
    }
)
def test_a_step_that_learns_is_named_where_it_cannot_be_fitted_again(case):
    out_of_bag = PACBayesMajorityVote(n_voters=3, holdout="oob")
    search = GridSearchCV(Pipeline([("s", case[0]), ("c", out_of_bag)]), {}, cv=2).fit(X, y)
    with pytest.raises(ValueError, match=f"The step {case[1]}"):
        certificate_of(search)


def test_step_before_a_frozen_classifier_gets_a_warning():
    pipeline = make_pipeline(Normalizer(), FrozenEstimator(vote().fit(X, y))).fit(X, y)
    with pytest.warns(CertificateWarning, match="now Normalizer, but in its fit they were none"):
        assert certificate_of(pipeline).bound == 1


def test_a_step_that_is_fitted_anew_before_a_frozen_classifier_is_refused():
    frozen = FrozenEstimator(make_pipeline(PCA(2), vote()).fit(X, y)[-1])
    with pytest.raises(ValueError, match="leaky-step"):
        certificate_of(make_pipeline(PCA(2), frozen).fit(X, y))


@pytest.mark.parametrize("routes", [False, True])
@pytest.mark.filterwarnings("error")
def test_bound_scorer_ranks_by_the_bound_with_weights_too(routes):
    with config_context(enable_metadata_routing=routes):
        clf = vote().set_fit_request(sample_weight=True) if routes else vote()
        folds = [(np.arange(150), np.arange(5))]
        search = GridSearchCV(clf, {"holdout": [0.15, 0.5]}, cv=folds, scoring=bound_scorer)
        search.fit(X, y, sample_weight=np.ones(150))
    expected = [-vote(holdout=share).fit(X, y).bound_ for share in (0.15, 0.5)]
    assert search.cv_results_["mean_test_score"] == pytest.approx(expected)


@cases(
    {
        "switched off": lambda pipe: pipe.set_params(standardscaler="passthrough"),
        "last one switched off": lambda pipe: pipe.set_params(pca=None),
        "left out": lambda pipe: pipe[1:],
    }
)
def test_a_step_that_is_gone_since_the_fit_leaves_no_bound(case):
    pipe = make_pipeline(StandardScaler(), PCA(), vote()).fit(X, y)
    with pytest.warns(CertificateWarning, match="they were StandardScaler, PCA"):
        assert certificate_of(case(pipe)).bound == 1


def test_a_halving_search_among_frozen_models_pays_for_every_round():
    models = [FrozenEstimator(vote(holdout=30 + k).fit(X, y)) for k in range(9)]
    pipe = Pipeline([("m", models[0])])
    search = HalvingGridSearchCV(pipe, {"m": models}, scoring=bound_scorer, cv=2).fit(X, y)
    assert certificate_of(search).n_candidates == 9 + 3 + 1


def test_a_search_over_delta_is_seen_through_a_model_that_hands_the_rows_on():
    search = GridSearchCV(OneVsRestClassifier(vote()), {"estimator__delta": [0.01, 0.5]}, cv=2)
    with pytest.warns(CertificateWarning, match="over delta"):
        assert search.fit(X, y).best_estimator_.estimators_[0].bound_ == 1
