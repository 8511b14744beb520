"""As the last step of a pipeline, an estimator has the earlier steps fitted again."""

import gc
import pickle
import weakref
from dataclasses import replace
from itertools import permutations

import imblearn.pipeline
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from imblearn.over_sampling import SMOTE, RandomOverSampler
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import RFECV, SelectFromModel, SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    StandardScaler,
    TargetEncoder,
)
from sklearn.tree import DecisionTreeClassifier
from support.tools import Spy, SpyStep, cases, clopper_pearson, data, numbered, training_rows, watch

from sk_pacbayes import (
    CertificateWarning,
    CertifiedClassifier,
    CertifiedRegressor,
    CertifiedThresholdClassifier,
    GibbsClassifier,
    PACBayesMajorityVote,
    SelectiveClassifier,
    bound_scorer,
    certificate_of,
)
from sk_pacbayes.metrics import Recall

pytestmark = pytest.mark.filterwarnings("error::sk_pacbayes.CertificateWarning")
N = 400
X, y = data(N, classes=2, weights=[0.6])
GROUPS = np.arange(N) // 4


def vote(**options):
    return PACBayesMajorityVote([LogisticRegression()], random_state=0, **options)


def last(model):
    while not hasattr(model, "delta"):
        model = model[-1] if isinstance(model, Pipeline) else model.best_estimator_
    return model


def codes(clf):
    with pytest.warns(CertificateWarning):
        return [caveat.code for caveat in clf.certificate_.caveats]


def as_frame(rows):
    return pd.DataFrame(rows).add_prefix("c").assign(word=rows[:, 0].round().astype(str))


def as_text(rows):
    return [" ".join(f"w{j}x{round(value) + 9}" for j, value in enumerate(row)) for row in rows]


class RemembersCategories(TransformerMixin, BaseEstimator):
    """A hand-made target encoder, whose fit adds to what it knew."""

    def __init__(self):
        self.means = {}

    def fit(self, X, y):
        self.means.update(zip(X[:, 0].round(2), y, strict=True))
        return self

    def transform(self, X):
        return np.c_[X, [self.means.get(value, 0.5) for value in X[:, 0].round(2)]]


class RepeatableTargetEncoder(TargetEncoder):
    def fit_transform(self, X, y):
        return self.fit(X, y).transform(X)


def columns(encoder):
    return make_column_transformer((encoder, ["word"]), remainder=StandardScaler())


PIPELINES = {
    "selector": (make_pipeline(SelectKBest(k=2), vote()), np.asarray),
    "nested": (
        make_pipeline(
            make_pipeline(MinMaxScaler(), PCA(4)), make_pipeline(SelectKBest(k=2), vote())
        ),
        np.asarray,
    ),
    "columns": (make_pipeline(columns(OneHotEncoder(handle_unknown="ignore")), vote()), as_frame),
    "target encoder": (make_pipeline(columns(RepeatableTargetEncoder()), vote()), as_frame),
    "union": (make_pipeline(make_union(PCA(2), SelectKBest(k=1)), vote()), np.asarray),
    "text": (make_pipeline(TfidfVectorizer(), SelectKBest(k=9), vote()), as_text),
    "sampler": (
        imblearn.pipeline.make_pipeline(PCA(4), SMOTE(random_state=0), vote()),
        np.asarray,
    ),
    "a step that remembers": (make_pipeline(RemembersCategories(), vote()), np.asarray),
}


@pytest.mark.parametrize("memory", [False, True])
@cases(PIPELINES)
def test_other_certifying_rows_and_labels_leave_the_predictor_as_it_is(case, memory, tmp_path):
    pipe, form = case
    pipe = clone(pipe).set_params(memory=str(tmp_path) if memory else None)
    first = clone(pipe).fit(form(X), y)
    held = last(first).holdout_indices_
    other, labels = X.copy(), y.copy()
    other[held] = data(held.size, classes=2, seed=5)[0]
    labels[held] = 1 - y[held]
    second = clone(pipe).fit(form(other), labels)
    assert_array_equal(last(second).holdout_indices_, held)
    assert_allclose(second.predict_proba(form(other)), first.predict_proba(form(other)), atol=1e-12)

    errors = np.sum(first.predict(form(X[held])) != y[held])
    assert last(first).bound_ == pytest.approx(clopper_pearson(errors, held.size))
    assert last(first).bound_ == CertifiedClassifier(pipe, random_state=0).fit(form(X), y).bound_
    assert not certificate_of(pickle.loads(pickle.dumps(first))).caveats


@cases(
    {
        "gibbs": GibbsClassifier([GaussianNB(), LogisticRegression()], random_state=0),
        "wrapper": CertifiedClassifier(GaussianNB(), random_state=0),
        "regressor": CertifiedRegressor(Ridge(), random_state=0),
        "threshold": CertifiedThresholdClassifier(GaussianNB(), Recall(1), 0.7, random_state=0),
        "selective": SelectiveClassifier(GaussianNB(), 0.2, random_state=0),
    }
)
def test_each_estimator_gives_what_it_gives_with_the_steps_inside(case):
    scaler, _, typed = make_pipeline(StandardScaler(), SelectKBest(k=3), clone(case)).fit(X, y)
    inside = make_pipeline(StandardScaler(), SelectKBest(k=3), case.estimator)
    wrapped = clone(case).set_params(estimator=inside).fit(X, y)
    assert typed.bound_ == pytest.approx(wrapped.bound_, rel=1e-9)
    assert not typed.certificate_.caveats
    assert_allclose(scaler.mean_, X[training_rows(typed, N)].mean(axis=0))


def test_frozen_voters_leave_the_steps_their_training_rows():
    frozen = FrozenEstimator(GaussianNB().fit(*data(N, classes=2, weights=[0.6], shuffle=False)))
    clf = PACBayesMajorityVote([frozen], random_state=0)
    assert make_pipeline(SpyStep(), clf).fit(X + 1e-3, y)[-1].holdout_indices_.size == 120


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_a_search_by_the_bound_ranks_pipelines_and_its_winner_pays(n_jobs):
    pipe, grid = make_pipeline(SelectKBest(), vote()), {"selectkbest__k": [1, 2, 4]}
    folds = [(np.arange(N), np.arange(5))]
    search = GridSearchCV(pipe, grid, scoring=bound_scorer, cv=folds, n_jobs=n_jobs).fit(X, y)
    alone = [
        CertifiedClassifier(pipe.set_params(selectkbest__k=k), random_state=0).fit(X, y)
        for k in (1, 2, 4)
    ]
    assert search.cv_results_["mean_test_score"] == pytest.approx([-clf.bound_ for clf in alone])
    expected = alone[search.best_index_].certificate_.at(0.05 / 3).bound
    assert last(search).bound_ == pytest.approx(expected)


def test_steps_before_a_search_are_fitted_again_for_its_winner():
    search = GridSearchCV(vote(), {"voting": ["hard", "soft"]}, cv=2)
    pipe = make_pipeline(PCA(3), search).fit(X, y)
    held = last(pipe).holdout_indices_
    assert_allclose(pipe[0].mean_, np.delete(X, held, axis=0).mean(axis=0))
    errors = np.sum(pipe.predict(X[held]) != y[held])
    assert last(pipe).bound_ == pytest.approx(clopper_pearson(errors, held.size, 0.025))


@pytest.mark.parametrize("routes", [False, True])
def test_arguments_of_fit_are_cut_to_the_training_rows(routes):
    rows, labels = numbered(N)
    weights, seen = rows[:, 0] + 1, watch()
    with config_context(enable_metadata_routing=routes):
        step, spy = SpyStep(), Spy()
        params = {"s__sample_weight": weights, "inner__c__sample_weight": weights}
        if routes:
            step.set_fit_request(sample_weight=True)
            spy.set_fit_request(sample_weight=True)
            params = {"sample_weight": weights}
        clf = CertifiedClassifier(spy, random_state=0)
        Pipeline([("s", step), ("inner", Pipeline([("c", clf)]))]).fit(rows, labels, **params)
    assert [call["tag"] for call in seen] == ["step", "step", 0]
    for call in seen[1:]:
        assert_array_equal(call["rows"], training_rows(clf, N))
        assert_array_equal(call["sample_weight"], call["rows"] + 1)


def test_steps_that_learn_nothing_run_once():
    calls = []
    make_pipeline(FunctionTransformer(lambda X: calls.append(1) or X), vote()).fit(X, y)
    assert len(calls) == 1


def test_groups_and_subgroups_are_those_of_the_pipelines_rows():
    clf = CertifiedClassifier(GaussianNB(), random_state=0)
    pipe = imblearn.pipeline.Pipeline([("more", RandomOverSampler()), ("c", clf)])
    pipe.fit(X, y, c__groups=GROUPS, c__by=GROUPS % 2)
    assert (clf.certificate_.n, clf.certificate_.n_rows) == (30, 120)
    assert not np.isin(GROUPS[clf.holdout_indices_], GROUPS[training_rows(clf, N)]).any()


SELECTOR = RFECV(DecisionTreeClassifier(), min_features_to_select=5, cv=GroupKFold(2))


@cases(
    {
        "a search": (GridSearchCV(vote(), {}, cv=GroupKFold(2)), "groups"),
        "a search of a pipeline": (
            GridSearchCV(make_pipeline(PCA(), vote()), {}, cv=GroupKFold(2)),
            "groups",
        ),
        "a splitter that ignores them": (GridSearchCV(vote(), {}, cv=KFold(2)), "groups"),
        "an earlier step": (make_pipeline(SELECTOR, vote()), "rfecv__groups"),
        "an inner step": (
            CertifiedClassifier(make_pipeline(SELECTOR, GaussianNB()), random_state=0),
            "rfecv__groups",
        ),
    }
)
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_groups_that_went_elsewhere_for_the_same_rows_are_used(case):
    model, name = case
    clf = last(clone(model).fit(X, y, **{name: GROUPS}))
    assert clf.certificate_.unit == "groups" and not clf.certificate_.caveats
    assert_array_equal(clf.holdout_indices_, vote().fit(X, y, groups=GROUPS).holdout_indices_)


def shift_in_place(rows):
    rows -= 3
    return rows


def pop_a_column(frame):
    frame.pop("word")
    return frame


class NoEstimator:
    def fit(self, X, y):
        self.seen = len(X)
        return self

    def transform(self, X):
        return X


class FillsInPlace(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        self.means_ = X.mean()
        return self

    def transform(self, X):
        X.fillna(self.means_, inplace=True)
        return X.to_numpy()


class DropsInPlace(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        self.useless_ = X.columns[X.corrwith(pd.Series(y, X.index)).abs() < 0.1]
        return self

    def transform(self, X):
        X.drop(columns=self.useless_, inplace=True, errors="ignore")
        return X


class Joins(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        self.mean_ = X.to_numpy().mean()
        return self

    def transform(self, X):
        return pd.concat([X, pd.DataFrame(X.to_numpy() - self.mean_)], axis=1).to_numpy()


GAPS = np.where(np.arange(N)[:, None] % 9 == 0, np.nan, X)


@cases(
    {
        "out of bag": ([PCA(), PACBayesMajorityVote(n_voters=9, holdout="oob")], X, "oob"),
        "no training rows": (
            [SpyStep(), CertifiedClassifier(FrozenEstimator(Spy().fit(X[::-1], y)), holdout=1.0)],
            X,
            "no training rows",
        ),
        "a function that writes": (
            [FunctionTransformer(shift_in_place), PCA(), vote()],
            X,
            "writes",
        ),
        "a scaler that writes": ([StandardScaler(copy=False), vote()], X, "writes"),
        "a second write that would change nothing": (
            [MinMaxScaler(copy=False), vote()],
            X.round().clip(-1, 1),
            "writes",
        ),
        "an imputer of one's own": ([FillsInPlace(), vote()], pd.DataFrame(GAPS), "writes"),
        "columns that are gone by now": ([DropsInPlace(), vote()], pd.DataFrame(X), "writes"),
        "an imputer that writes": ([SimpleImputer(copy=False), vote()], GAPS, "writes"),
        "a column that is taken out": (
            [FunctionTransformer(pop_a_column), PCA(), vote()],
            as_frame(X),
            "KeyError",
        ),
        "a step that needs the default index": ([Joins(), vote()], pd.DataFrame(X), "index"),
        "a nested one that is no estimator": (
            [make_pipeline(NoEstimator()), vote()],
            X,
            "cannot be cloned",
        ),
        "no estimator": ([NoEstimator(), vote()], X, "cannot be cloned"),
    }
)
def test_without_a_second_pass_the_pipeline_stays_as_it_was_and_has_no_bound(case):
    steps, rows, cause = case
    pipe = make_pipeline(*steps).fit(rows.copy(), y)
    with pytest.warns(CertificateWarning, match=cause):
        assert pipe[-1].bound_ == 1
    with pytest.raises(ValueError, match=r"CertifiedClassifier\(model\).*leaky-step"):
        certificate_of(pipe)
    assert bound_scorer(pipe) == -1
    if cause != "cannot be cloned":
        once = clone(pipe[:-1]).fit_transform(rows.copy(), y)
        again = pipe[:-1].transform(rows.copy())
        assert np.max(abs(again - once)) < 1e-9


def test_rows_that_can_be_read_only_once_give_no_bound():
    pipe = make_pipeline(TfidfVectorizer(), vote()).fit(iter(as_text(X)), y)
    assert codes(pipe[-1]) == ["leaky-step"]
    assert pipe.score(as_text(X), y) > 0.8


def test_a_step_that_writes_only_to_an_earlier_steps_output_is_fine():
    pipe = make_pipeline(MinMaxScaler(), SimpleImputer(copy=False), vote()).fit(GAPS, y)
    assert not pipe[-1].certificate_.caveats


def test_no_local_of_a_caller_that_is_no_fit_is_kept_alive():
    class Job:
        def run(self):
            table = np.zeros(10)
            alive = weakref.ref(table)
            make_pipeline(Normalizer(), vote()).fit(X, y)
            del table
            gc.collect()
            return alive() is not None

    assert not Job().run()


@pytest.mark.parametrize("nest", [lambda step: step, make_pipeline, make_union])
@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_one_step_serves_plain_and_certified_models_in_any_order(order, nest):
    ends = [GaussianNB(), vote(), CertifiedClassifier(GaussianNB(), random_state=1)]
    shared = nest(PCA(2))
    pipes = {k: make_pipeline(shared, clone(ends[k])).fit(X, y) for k in order}
    for k, pipe in pipes.items():
        alone = make_pipeline(nest(PCA(2)), ends[k]).fit(X, y)
        assert_allclose(pipe.predict_proba(X), alone.predict_proba(X))
        assert k == 0 or certificate_of(pipe) == certificate_of(alone)
    assert pipes[0][0] is shared


def test_a_shared_step_that_learns_nothing_can_be_changed_for_another_model():
    first_two = make_column_transformer(("passthrough", [0, 1]))
    pipe = make_pipeline(first_two, StandardScaler(), vote()).fit(X, y)
    expected = pipe.predict(X)
    first_two.set_params(transformers=[("others", "passthrough", [2, 3])]).fit(X)
    assert_array_equal(pipe.predict(X), expected)


def test_weights_are_routed_to_a_model_that_is_a_router_itself():
    weights = np.linspace(0.5, 2, N)
    with config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=True)
        clf = CertifiedClassifier(LogisticRegression().set_fit_request(sample_weight=True))
        assert make_pipeline(scaler, clf).fit(X, y, sample_weight=weights)[-1].bound_ < 0.5
    assert clf.certificate_.sample_weight


def test_a_model_among_a_steps_parameters_forgets_the_rows_too():
    model = LogisticRegression().fit(X, y)
    pipe = make_pipeline(SelectFromModel(model, prefit=True), vote()).fit(X, y)
    assert codes(pipe[-1]) == ["leaky-step"] and pipe[0].estimator is model


class Bare(TransformerMixin):
    def __init__(self, factor):
        self.factor = factor

    def fit(self, X, y):
        return self

    def transform(self, X):
        return self.factor * X


class Mixed(ClassifierMixin, Pipeline):
    pass


@cases(
    {
        "a step without tags": lambda s: make_pipeline(s, Bare(2), vote()).fit(X, y),
        "a subclass": lambda s: Mixed([("s", s), ("c", vote())]).fit(X, y),
        "pyarrow labels": lambda s: make_pipeline(s, vote()).fit(X, pa.array(y)),
    }
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_unusual_pipelines_get_their_second_pass(case):
    scaler = StandardScaler()
    steps = case(scaler).steps
    assert not steps[-1][1].certificate_.caveats
    assert (steps[0][1].n_samples_seen_, scaler.n_samples_seen_) == (280, N)


class RenamesItsArgument(TransformerMixin, BaseEstimator):
    def __init__(self, width):
        self._width = width

    def fit(self, X, y):
        return self

    def transform(self, X):
        return X[:, : self._width]


class TaggedAndRenames(RenamesItsArgument):
    def __sklearn_tags__(self):
        return replace(super().__sklearn_tags__(), requires_fit=False)


@pytest.mark.parametrize("step", [RenamesItsArgument, TaggedAndRenames])
def test_a_step_that_clone_refuses_costs_the_bound_and_not_the_fit(step):
    assert "leaky-step" in codes(make_pipeline(step(2), vote()).fit(X, y)[-1])


class MakesItsOwn(ClassifierMixin, BaseEstimator):
    def fit(this, X, y):  # the name of the first argument is only a custom
        this.model_ = vote().fit(X, y)
        return this


def test_steps_before_a_model_of_ones_own_leave_no_bound_inside_it():
    inner = make_pipeline(PCA(), MakesItsOwn()).fit(X, y)[-1].model_
    assert codes(inner) == ["outer-model", "leaky-step"]


def test_no_bound_is_left_inside_a_wrapper_that_has_none():
    outer = CertifiedClassifier(CertifiedClassifier(GaussianNB()))
    make_pipeline(StandardScaler(copy=False), outer).fit(X.copy(), y)
    assert codes(outer.estimator_) == ["leaky-step"]
