"""A model that fits on the training rows does not fail in our bootstrap samples and folds."""

import warnings
from copy import deepcopy
from inspect import signature

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import (
    BaggingClassifier,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
)
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import ExtraTreeClassifier
from support.tools import NAMES, both, cases, data, forest, quiet

from sk_pacbayes import GibbsClassifier, PACBayesMajorityVote

pytestmark = [quiet, pytest.mark.filterwarnings("ignore")]

LAST_ROWS = PredefinedSplit(np.repeat([-1, 0], [140, 60]))


def with_rare_class(count, seed=0):
    rng = np.random.default_rng(seed)
    y = np.where(np.arange(200) < count, 0, rng.integers(1, 3, 200))
    return rng.normal(size=(200, 3)) + 4 * np.eye(3)[y], y


def with_rare_category():
    X = np.random.default_rng(0).integers(3, size=(200, 2))
    X[0, 1] = 3
    return X, X[:, 0] % 2


ONE_HOT = OneVsRestClassifier(make_pipeline(OneHotEncoder(), LogisticRegression()))
CALIBRATED = CalibratedClassifierCV(RidgeClassifier(), cv=3)
FRAGILE = {
    "inner folds": (CALIBRATED, with_rare_class(3)),
    "covariances": (QuadraticDiscriminantAnalysis(), with_rare_class(4)),
    "early stopping": (
        GradientBoostingClassifier(n_estimators=5, n_iter_no_change=2, validation_fraction=0.4),
        with_rare_class(2),
    ),
    "class priors": (GaussianNB(priors=[0.2, 0.4, 0.4]), with_rare_class(2)),
    "one-hot encoder": (ONE_HOT, with_rare_category()),
    "category counts": (CategoricalNB(), with_rare_category()),
}


@both
@pytest.mark.parametrize("listed", [False, True], ids=["copies", "list"])
@cases(FRAGILE)
def test_a_model_that_fits_the_training_rows_votes_on_every_row(kind, listed, case):
    model, (X, y) = case
    options = {"estimator": [model, forest()]} if listed else {"estimator": model, "n_voters": 8}
    clf = kind(holdout=LAST_ROWS, random_state=0, **options).fit(X, y)
    assert np.mean(clf.predict_votes(X) == y[:, None]) > 0.9


def test_a_sample_that_works_is_left_as_it_was_drawn():
    def counts(model):
        clf = GibbsClassifier(model, n_voters=8, holdout=LAST_ROWS, random_state=0)
        return [voter.class_count_ for voter in clf.fit(*with_rare_class(1)).estimators_]

    pairs = list(zip(counts(GaussianNB()), counts(GaussianNB(priors=[0.2, 0.4, 0.4])), strict=True))
    assert {drawn.size for drawn, _ in pairs} == {2, 3}
    for drawn, mended in pairs:
        assert mended.tolist() == (drawn.tolist() if drawn.size == 3 else [1, *drawn])


def test_weights_still_come_from_rows_that_the_voters_did_not_learn():
    X, y = with_rare_class(3)
    y[3:] = np.where(np.random.default_rng(0).random(197) < 0.2, 3 - y[3:], y[3:])
    voters = [CALIBRATED, KNeighborsClassifier(1)]
    clf = PACBayesMajorityVote(voters, holdout=LAST_ROWS, random_state=0).fit(X, y)
    assert clf.weights_[0] > clf.weights_[1]


@pytest.mark.parametrize("name", [name for name in FRAGILE if name != "category counts"])
def test_out_of_bag_a_voter_depends_on_its_own_sample_alone(name):
    model, (X, y) = FRAGILE[name]
    seen = []

    class Witness(GaussianNB):
        def fit(self, X, y):
            seen.append(X[:, 0].astype(int))
            return super().fit(X, y)

    def fitted(model, X, y):
        return GibbsClassifier(model, n_voters=4, holdout="oob", random_state=0).fit(X, y)

    model = clone(model)  # with seeds of its own it draws none, and so gets the witness's samples
    model.set_params(**{key: 0 for key in model.get_params() if key.endswith("random_state")})
    fitted(Witness(), np.arange(200.0)[:, None], y)
    votes = fitted(model, X, y).predict_votes(X)
    for i, sample in enumerate(seen):
        others = np.where(np.isin(np.arange(200), sample), y, np.arange(200) % (y.max() + 1))
        np.testing.assert_array_equal(fitted(model, X, others).predict_votes(X)[:, i], votes[:, i])


def test_out_of_bag_a_voter_does_without_the_class_that_it_cannot_learn():
    X, y = with_rare_class(3)
    clf = GibbsClassifier(CALIBRATED, n_voters=8, holdout="oob", random_state=0).fit(X, y)
    assert clf.voter_risks_.max() < 0.1


def test_out_of_bag_an_unknown_value_that_cannot_be_taken_names_the_way_round():
    with pytest.raises(IndexError, match="holdout='auto'"):
        GibbsClassifier(CategoricalNB(), holdout="oob", random_state=0).fit(*with_rare_category())


@pytest.mark.parametrize("holdout", ["auto", "oob"])
def test_a_model_that_fits_no_rows_raises_its_own_error(holdout):
    with pytest.raises(ValueError, match="'C' parameter"):
        GibbsClassifier(LogisticRegression(C=-1), n_voters=2, holdout=holdout).fit(*data())


@cases(
    {
        "extra trees": ExtraTreesClassifier(3, bootstrap=True),
        "bagged": BaggingClassifier(ExtraTreeClassifier(), 3),
    }
)
def test_out_of_bag_extra_trees_are_refused_where_they_read_other_rows(case):
    X, y = data()
    holed = np.where(np.arange(150)[:, None] < 100, X, np.nan)
    first, second = (
        ExtraTreeClassifier(random_state=0).fit(rows, y, np.arange(150) < 100).apply(X)
        for rows in (X, holed)
    )
    clf = GibbsClassifier(case, holdout="oob", random_state=0).fit(X, y)
    if np.array_equal(first, second):
        assert clf.fit(holed, y).certificate_.verify()
    else:
        with pytest.raises(ValueError, match="NaN in rows outside its sample"):
            clf.fit(holed, y)


@pytest.mark.parametrize("several", [False, True])
def test_lightgbm_stops_alike_with_either_kind_of_validation_rows(several):
    (X, y), (X_val, y_val) = with_rare_class(1), with_rare_class(3, seed=1)
    model = LGBMClassifier(n_estimators=20, early_stopping_round=2, verbose=-1, n_jobs=1)
    clf = GibbsClassifier(model, n_voters=6, holdout=LAST_ROWS, random_state=0)
    apart = {"eval_X": X_val, "eval_y": NAMES[y_val]}
    old, new = (
        [voter.best_iteration_ for voter in clf.fit(X, NAMES[y], **arguments).estimators_]
        for arguments in (
            {"eval_set": (X_val, NAMES[y_val])},
            {name: (value,) if several else value for name, value in apart.items()},
        )
    )
    assert old == new
    assert min(len(voter.classes_) for voter in clf.estimators_) == 2


@pytest.mark.skipif(
    "X_val" not in signature(HistGradientBoostingClassifier.fit).parameters, reason="no X_val"
)
def test_histogram_boosting_takes_validation_rows_of_a_class_that_a_sample_lacks():
    model = HistGradientBoostingClassifier(max_iter=5, early_stopping=True)
    X_val, y_val = (values[:50] for values in with_rare_class(3, seed=1))
    clf = GibbsClassifier(model, n_voters=6, holdout=LAST_ROWS, random_state=0)
    clf.fit(*with_rare_class(1), X_val=X_val, y_val=y_val, sample_weight_val=np.ones(50))
    assert {(len(voter.classes_), voter.n_iter_) for voter in clf.estimators_} == {(2, 5), (3, 5)}


def test_a_pipeline_that_makes_its_own_distances_is_copied_whole():
    X, y = data()
    pipe = make_pipeline(KNeighborsTransformer(), KNeighborsClassifier(3, metric="precomputed"))
    ours, plain = (
        GibbsClassifier(model, n_voters=3, random_state=0).fit(X, y).predict_votes(X)
        for model in (pipe, KNeighborsClassifier(3))
    )
    np.testing.assert_array_equal(ours, plain)


class CatBoostLike(GaussianNB):
    """Like CatBoost, it hands out copies of its parameters."""

    def __init__(self, cat_features=None, class_weights=None):
        super().__init__()
        self.cat_features, self.class_weights = cat_features, class_weights

    def get_params(self, deep=True):
        return deepcopy(super().get_params())


@cases(
    {
        "copies": lambda model: model,
        "calibrated": lambda model: [CalibratedClassifierCV(model, cv=2)],
        "listed pipeline": lambda model: [make_pipeline(StandardScaler(), model), GaussianNB()],
        "search": lambda model: GridSearchCV(model, {"class_weights": [None]}, cv=2),
    }
)
def test_catboost_may_be_given_lists_and_dicts(case):
    X, y = data()
    model = CatBoostLike(cat_features=[0], class_weights={0: 2})
    with pytest.raises(RuntimeError, match="Cannot clone"):
        clone(model)
    assert PACBayesMajorityVote(case(model), random_state=0).fit(X, y).score(X, y) > 0.8
    assert model.cat_features == [0]


class Doubling(GaussianNB):
    def __init__(self, sizes=()):
        super().__init__()
        self.sizes = sizes * 2


def test_a_model_that_changes_its_parameters_is_still_refused():
    with pytest.raises(RuntimeError, match="Cannot clone"):
        PACBayesMajorityVote([Doubling([1])]).fit(*data())


def test_many_classes_are_announced_before_any_tree_is_grown():
    X, y = np.zeros((4000, 1)), np.arange(4000) % 2000
    with (
        warnings.catch_warnings(action="error"),
        pytest.raises(UserWarning, match=r"1,8\d\d classes.*100 fully grown trees .* 4\.\d GB"),
    ):
        PACBayesMajorityVote("forest", random_state=0).fit(X, y)
