"""A model that has seen the certifying rows is found, wherever it stands, and no other is."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    BaggingClassifier,
    BaggingRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import RFE, SelectFromModel, SelectKBest, chi2
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from support.tools import SpyStep, cases, data, forest, numbered, quiet, says, watch
from xgboost import XGBClassifier, XGBRegressor

from sk_pacbayes import CertificateWarning, PACBayesMajorityVote, certify
from sk_pacbayes._diagnostics.memorised import model_caveats
from sk_pacbayes._utils.rows import Rows

pytestmark = quiet

ALL, LABELS = data(600, classes=2, flip_y=0.3)
X, y, NEW, NEW_Y = ALL[:300], LABELS[:300], ALL[300:], LABELS[300:]
SEEN, FAILED = "[trained-on-rows]", "[check-failed]"
TREE = DecisionTreeClassifier(random_state=0)
XGB = XGBClassifier(n_estimators=2, n_jobs=1)
LGBM = LGBMClassifier(n_estimators=2, n_jobs=1, verbose=-1)


def old(rows=X, model=TREE):
    return FrozenEstimator(clone(model).fit(rows, y))


def fit(estimator, X, y, **params):
    return PACBayesMajorityVote(estimator, random_state=0).fit(X, y, **params).certificate_


def found_in(model, X, y):
    """The caveats for a fitted model, a regressor too."""
    return model_caveats(model, Rows(X, y), np.arange(len(y)), is_fitted=True)


@cases(
    {
        "bagging": BaggingClassifier(old(), 2),
        "after an imputer": make_pipeline(SimpleImputer(), old()),
        "after a scaler": make_pipeline(StandardScaler(), old(StandardScaler().fit_transform(X))),
        "after a stateless step": [make_pipeline(Normalizer(), old(Normalizer().transform(X)))],
        "after a projection": [make_pipeline(PCA(3), old(PCA(3).fit_transform(X)))],
        "committee": [VotingClassifier([("a", old()), ("b", GaussianNB())])],
        "stack": [StackingClassifier([("a", old())], cv=2)],
        "start of boosting": [GradientBoostingClassifier(init=old(), n_estimators=1)],
        "selector": make_pipeline(SelectFromModel(old()), [GaussianNB()]),
        "frozen selector": make_pipeline(old(model=SelectFromModel(TREE)), [GaussianNB()]),
        "method as a feature": make_pipeline(
            make_union(FunctionTransformer(old().estimator.predict_proba)), [GaussianNB()]
        ),
        "some columns": make_pipeline(
            make_column_transformer((SelectFromModel(old(X[:, 1:4])), [1, 2, 3])), [GaussianNB()]
        ),
        "neighbours": [old(model=KNeighborsClassifier(1))],
        "support vectors": [old(model=make_pipeline(StandardScaler(), SVC()))],
        "scores": make_pipeline(old(model=SelectKBest(k=2)), [GaussianNB()]),
        "frozen elimination": [old(model=RFE(TREE, n_features_to_select=3))],
    }
)
def test_model_that_knows_the_rows_is_found_inside_others(case):
    assert says(fit(case, X, y), SEEN)
    clean = fit(case, NEW, NEW_Y)
    assert not says(clean, SEEN)
    assert not says(clean, FAILED)


@cases({"scores": SelectKBest(k=2), "tree": SelectFromModel(TREE)})
def test_frozen_step_of_an_outer_pipeline_is_found(case):
    pipeline = make_pipeline(old(model=case), PACBayesMajorityVote([GaussianNB()], random_state=0))
    with pytest.warns(CertificateWarning, match="in an earlier step looks trained"):
        assert says(pipeline.fit(X, y)[-1].certificate_, "[leaky-step]")
    assert not says(pipeline.fit(NEW, NEW_Y)[-1].certificate_, "[leaky-step]")


def test_check_fits_no_step_of_the_users_on_certifying_rows():
    rows, labels = numbered(300, classes=2)
    seen, model = watch(), make_pipeline(SpyStep(), FrozenEstimator(forest().fit(rows, labels)))
    assert says(fit(model, rows, labels), SEEN)
    assert [len(call["rows"]) for call in seen] == [210]


def saved(booster, folder):
    booster.save_model(folder / "start.json")
    return folder / "start.json"


@pytest.mark.parametrize("form", ["model", "booster", "file"])
@pytest.mark.parametrize(("model", "name"), [(XGB, "xgb_model"), (LGBM, "init_model")])
def test_starting_point_that_knows_the_rows_is_found(model, name, form, tmp_path):
    start = clone(model).fit(X, y)
    if form != "model":
        start = start.get_booster() if model is XGB else start.booster_
    start = saved(start, tmp_path) if form == "file" else start
    assert says(fit([model], X, y, **{name: start}), f"given as {name!r} looks trained")
    clean = fit([model], NEW, NEW_Y, **{name: start})
    assert not says(clean, SEEN)
    assert not says(clean, FAILED)


def test_starting_point_behind_a_step_is_found():
    start = clone(XGB).fit(StandardScaler().fit_transform(X), y)
    pipeline = Pipeline([("s", StandardScaler()), ("m", [XGB])])
    assert says(fit(pipeline, X, y, m__xgb_model=start), SEEN)


@cases(
    {
        "tree": DecisionTreeRegressor(random_state=0),
        "forest": RandomForestRegressor(12, random_state=0),
        "bagging": BaggingRegressor(n_estimators=3, max_features=3, random_state=0),
        "boosting": GradientBoostingRegressor(n_estimators=5, random_state=0),
        "lightgbm": LGBMRegressor(n_estimators=3, n_jobs=1, verbose=-1),
        "xgboost": XGBRegressor(n_estimators=2, n_jobs=1),
        "neighbours": make_pipeline(StandardScaler(), KNeighborsRegressor()),
        "transformed": TransformedTargetRegressor(DecisionTreeRegressor(), transformer=None),
    }
)
def test_regressor_that_knows_the_rows_is_found(case):
    target = ALL[:, 0] + np.random.default_rng(0).normal(size=600)
    model = clone(case).fit(X, target[:300])
    [caveat] = found_in(model, X[::-1], target[299::-1])
    assert caveat.endswith(SEEN)
    assert not found_in(model, NEW, target[300:])


def test_neighbours_of_rows_that_repeat_of_themselves_are_not_announced():
    """With as many possible rows as stored ones, a single match is as likely as it can be."""
    rng = np.random.default_rng(0)
    model = KNeighborsClassifier().fit(rng.integers(300, size=(300, 1)), y)
    assert not found_in(model, rng.integers(300, size=(300, 1)), y)


FRAME = pd.DataFrame(ALL).add_prefix("c").assign(kind=pd.Categorical(LABELS % 2 + 1))
HOLES = np.where(np.random.default_rng(0).random(ALL.shape) < 0.1, np.nan, ALL)


@cases(
    {
        "linear xgboost": (XGBClassifier(booster="gblinear", n_estimators=2, n_jobs=1), ALL),
        "dart": (XGBClassifier(booster="dart", n_estimators=2, n_jobs=1), ALL),
        "xgboost with vector leaves": (
            XGBClassifier(multi_strategy="multi_output_tree", n_estimators=2, n_jobs=1),
            ALL,
        ),
        "xgboost of one leaf": (XGBClassifier(gamma=1e9, n_estimators=2, n_jobs=1), ALL),
        "lightgbm of one leaf": (clone(LGBM).set_params(min_child_samples=999), ALL),
        "xgboost with categories": (clone(XGB).set_params(enable_categorical=True), FRAME),
        "lightgbm with categories": (LGBM, FRAME),
        "tree of one leaf": (DecisionTreeClassifier(min_samples_split=999), ALL),
        "missing values": (forest(), HOLES),
        "sparse": (forest(), sparse.csr_matrix(ALL)),
        "our vote on a frame": (PACBayesMajorityVote(n_voters=3, random_state=0), FRAME),
    }
)
def test_ordinary_models_on_new_rows_raise_no_doubt(case):
    model, rows = clone(case[0]).fit(case[1][:300], y), case[1][300:]
    assert not found_in(model, rows, NEW_Y)


def test_check_that_fails_says_so():
    model = forest().fit(X, y)
    named = model.predict(NEW)
    model.predict = lambda rows: named
    del model.estimators_[0].tree_
    assert says(certify(model, NEW, NEW_Y), FAILED)


@pytest.mark.parametrize("error", [MemoryError, RuntimeError, TypeError, ValueError])
@cases({"tree": TREE, "forest": forest(), "behind a step": make_pipeline(Normalizer(), forest())})
def test_a_check_that_cannot_read_rows_which_the_model_takes_gives_no_bound(
    case, error, monkeypatch
):
    def fails(*arguments, **options):
        raise error

    model = clone(case).fit(X, y)
    monkeypatch.setattr(DecisionTreeClassifier, "apply", fails)
    certificate = certify(model, NEW, NEW_Y)
    assert says(certificate, FAILED) and not certificate.proved


@cases({"records": forest(), "sketch": PACBayesMajorityVote([GaussianNB()])})
def test_a_step_that_runs_out_of_memory_in_the_check_has_refused_no_rows(case):
    def fails(rows):
        raise MemoryError

    model = make_pipeline(FunctionTransformer(), clone(case)).fit(X, y)
    model[0].func = fails
    [caveat] = found_in(model, NEW, NEW_Y)
    assert caveat.endswith(FAILED)


class OnTwoColumns(RandomForestClassifier):
    def fit(self, X, y):
        return super().fit(X[:, :2], y)

    def predict_proba(self, X):
        return super().predict_proba(X[:, :2])


@cases(
    {
        "a subclass that converts its rows": OnTwoColumns(5),
        "members with columns of their own": BaggingClassifier(
            KNeighborsClassifier(), 3, max_features=2
        ),
        "a kernel of the user's": SVC(kernel=lambda a, b: a @ b.T),
    }
)
def test_a_model_for_which_there_is_no_check_keeps_its_bound(case):
    assert certify(clone(case).fit(X, y), NEW, NEW_Y).proved


def test_a_selector_behind_a_column_of_text_is_found():
    words = np.random.default_rng(0).integers(10, 60, (600, 8))
    frame = pd.DataFrame({"text": [" ".join(map(str, row)) for row in words]})
    text = make_pipeline(CountVectorizer(), SelectKBest(chi2))
    model = make_pipeline(make_column_transformer((text, "text")), MultinomialNB())
    model.fit(frame[:300], y)
    assert says(certify(model, frame[:300], y), SEEN)
    assert certify(model, frame[300:], NEW_Y).proved


@pytest.mark.skipif(
    "categorical_features" not in TREE.get_params(), reason="needs scikit-learn 1.10"
)
@pytest.mark.parametrize("form", ["codes", "words"])
@pytest.mark.parametrize("kind", ["tree", "forest", "bagging"])
def test_trees_that_encode_their_categories_are_found(kind, form):
    codes = np.random.default_rng(0).integers(5, 15, size=600)
    rows = np.c_[codes, ALL[:, 0]]
    if form == "words":
        rows = pd.DataFrame({"kind": [f"k{code}" for code in codes], "size": ALL[:, 0]})
    tree = clone(TREE).set_params(categorical_features=[0])
    model = {
        "tree": tree,
        "forest": forest(25).set_params(categorical_features=[0]),
        "bagging": BaggingClassifier(tree, 25, random_state=0),
    }[kind].fit(rows[:300], y)
    assert says(certify(model, rows[299::-1], y[::-1]), SEEN)
    assert certify(model, rows[300:], NEW_Y).proved


def test_the_tabular_voters_records_are_read():
    clf = PACBayesMajorityVote("tabular", random_state=0).fit(X, y)
    assert says(certify(clf, X, y), SEEN)
    assert not says(certify(clf, NEW, NEW_Y), SEEN)


@cases(
    {
        "scale_pos_weight": (2, {"scale_pos_weight": 3}, None),
        "two class weights": (2, {}, [0.37, 2.9]),
        "three class weights": (3, {}, [1, 0.25, 7.1]),
    }
)
def test_xgboost_with_class_weights_is_found_on_its_own_rows_alone(case):
    n_classes, options, weights = case
    rows, labels = data(800, n_classes, flip_y=0.3)
    own = np.random.default_rng(0).permutation(400)
    by_row = None if weights is None else np.take(weights, labels[own])
    model = clone(XGB).set_params(**options).fit(rows[own], labels[own], sample_weight=by_row)
    assert says(certify(model, rows[:400], labels[:400]), SEEN)
    assert not found_in(model, rows[400:], labels[400:])


def test_a_small_forest_is_found_on_few_shuffled_rows():
    assert found_in(forest(25).fit(X[:100], y[:100]), X[99::-1], y[99::-1])


@pytest.mark.parametrize("model", [TREE, XGB, LGBM], ids=["tree", "xgboost", "lightgbm"])
def test_leaves_that_are_the_classes_of_a_stratified_split_raise_no_doubt(model):
    rows, labels = make_blobs(800, 4, centers=8, cluster_std=0.01, random_state=0)
    rows = rows.round()
    old_rows, new_rows, old_y, new_y = train_test_split(
        rows, labels, test_size=0.5, stratify=labels, random_state=0
    )
    assert not found_in(clone(model).fit(old_rows, old_y), new_rows, new_y)


def test_leaves_that_no_new_row_can_reach_raise_no_doubt():
    """Each row has a name of its own, by which the tree cuts out those of the rarer class."""
    names, labels = sparse.identity(900, format="csr"), np.arange(900) % 3 == 0
    assert not found_in(clone(TREE).fit(names[:600], labels[:600]), names[600:], labels[600:])


def test_few_possible_rows_raise_no_doubt():
    rng = np.random.default_rng(0)
    for _ in range(8):
        bits = rng.integers(2, size=(1400, 7))
        parity = bits.sum(axis=1) % 2
        assert not found_in(forest(30).fit(bits[:450], parity[:450]), bits[450:], parity[450:])
    # Most of the twenty values are stored once, and 200 rows are only 20 trials.
    model = KNeighborsClassifier().fit(np.r_[:18, 0, 1][:, None], y[:20])
    assert not found_in(model, rng.integers(20, size=(300, 1)), y)
