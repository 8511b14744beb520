"""XGBoost and LightGBM as voters."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier, early_stopping
from sklearn import config_context
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from support.tools import NAMES, both, cases, data, quiet, says, training_rows
from xgboost import XGBClassifier

from sk_pacbayes import GibbsClassifier, PACBayesMajorityVote

pytestmark = [
    quiet,
    pytest.mark.filterwarnings("ignore:X does not have valid feature names"),
    pytest.mark.filterwarnings("ignore:The argument 'eval_set' is deprecated"),
]

X, POSITIONS = data(260)
y = NAMES[POSITIONS]
APART, (X, y) = (X[200:], y[200:]), (X[:200], y[:200])
XGB = XGBClassifier(n_estimators=3, n_jobs=1, random_state=0)
LGBM = LGBMClassifier(n_estimators=3, min_child_samples=5, n_jobs=1, verbose=-1, random_state=0)
libraries = pytest.mark.parametrize("model", [XGB, LGBM], ids=["xgboost", "lightgbm"])


def history(model):
    """The losses on the first evaluation set, one for each round."""
    return next(iter(next(iter(model.evals_result_.values())).values()))


@libraries
@cases(
    {
        "copies": lambda model: {"estimator": model, "n_voters": 2},
        "list": lambda model: {"estimator": [model, GaussianNB()]},
        "listed pipeline": lambda model: {"estimator": [make_pipeline(StandardScaler(), model)]},
        "search": lambda model: {"estimator": GridSearchCV(model, {"max_depth": [2]}, cv=2)},
        "candidate": lambda model: {
            "estimator": GridSearchCV(Pipeline([("m", GaussianNB())]), {"m": [model]}, cv=2)
        },
        "voting": lambda model: {"estimator": VotingClassifier([("m", model)], voting="soft")},
        "bagging": lambda model: {"estimator": BaggingClassifier(model, 2)},
    }
)
def test_text_labels_and_weights(model, case):
    clf = PACBayesMajorityVote(random_state=0, **case(model)).fit(X, y, np.full(200, 2.0))
    assert np.mean(clf.predict(APART[0]) == APART[1]) > 0.75
    assert np.mean(clf.predict_votes(APART[0]) == APART[1][:, None]) > 0.75


@both
@libraries
def test_voter_equals_the_model_fitted_by_hand(kind, model):
    clf = kind([model], random_state=0).fit(X, y)
    classes, positions = np.unique(y, return_inverse=True)
    rows = training_rows(clf, 200)
    plain = clone(model).fit(X[rows], positions[rows])
    np.testing.assert_array_equal(clf.predict(X), classes[plain.predict(X)])


@libraries
@cases(
    {
        "alone": lambda model: ([model], "eval_set"),
        "by name": lambda model: ([("m", model), GaussianNB()], "m__eval_set"),
        "pipeline": lambda model: (Pipeline([("m", [model])]), "m__eval_set"),
        "listed pipeline": lambda model: ([("p", Pipeline([("m", model)]))], "p__m__eval_set"),
        "search": lambda model: (GridSearchCV(model, {"max_depth": [2]}, cv=2), "eval_set"),
    }
)
def test_eval_set_arrives(model, case):
    estimator, name = case(model)
    clf = PACBayesMajorityVote(estimator, random_state=0).fit(X, y, **{name: [APART]})
    voter = clf.estimators_[0]
    losses = history(voter[-1] if isinstance(voter, Pipeline) else voter)
    assert losses[2] < losses[0] < np.log(3)
    assert not clf.certificate_.caveats


def test_early_stopping():
    noise = (APART[0], np.roll(APART[1], 1))
    xgb = clone(XGB).set_params(n_estimators=50, early_stopping_rounds=1)
    listed = [("x", xgb), ("l", clone(LGBM).set_params(n_estimators=50))]
    clf = GibbsClassifier(listed, random_state=0)
    clf.fit(
        X, y, eval_set=[noise], x__verbose=False, l__callbacks=[early_stopping(1, verbose=False)]
    )
    assert all(len(history(model)) < 10 for model in clf.estimators_)


@pytest.mark.parametrize(
    ("model", "weights"), [(XGB, "sample_weight_eval_set"), (LGBM, "eval_sample_weight")]
)
def test_eval_set_may_hold_a_class_that_a_sample_lacks(model, weights):
    labels, apart = y.astype(object), APART[1].astype(object)
    labels[0] = apart[0] = "date"
    clf = GibbsClassifier(model, n_voters=8, holdout=0.5, random_state=0)
    clf.fit(X, labels, eval_set=[(APART[0], apart)], **{weights: [np.ones(60)]})
    assert min(len(voter.classes_) for voter in clf.estimators_) == 3
    assert clf.classes_.size == 4


@libraries
def test_transform_input_takes_eval_set_through_the_steps(model):
    steps = [("scale", StandardScaler()), ("m", model)]
    clf = GibbsClassifier(Pipeline(steps, transform_input=["eval_set"]), n_voters=1, random_state=0)
    clf.fit(X + 100, y, eval_set=[(APART[0] + 100, APART[1])])
    assert history(clf.estimators_[0])[-1] < 0.95


@libraries
@cases(
    {
        "all": (X, y),
        "some": (X[:40], y[:40]),
        "mixed": (np.vstack([X[:30], APART[0]]), np.r_[y[:30], APART[1]]),
    }
)
def test_eval_set_with_certifying_rows_is_announced(model, case):
    clf = GibbsClassifier([model], random_state=0).fit(X, y, eval_set=[APART, case])
    assert says(clf.certificate_, "'eval_set' holds")


def test_rows_that_recur_by_accident_in_eval_set_are_not_announced():
    rows = np.random.default_rng(0).integers(4, size=(400, 4))
    labels = rows[:, 0] % 2
    clf = GibbsClassifier([XGB], random_state=0)
    clf.fit(rows[:200], labels[:200], eval_set=[(rows[200:], labels[200:])], verbose=False)
    assert not clf.certificate_.caveats


@libraries
def test_eval_set_is_routed_through_an_outer_search(model):
    with config_context(enable_metadata_routing=True):
        clf = GibbsClassifier([clone(model).set_fit_request(eval_set=True)], random_state=0)
        search = GridSearchCV(clf, {"lam": [1]}, cv=2, error_score="raise")
        search.fit(X, y, eval_set=[APART])
    assert len(history(search.best_estimator_.estimators_[0])) == 3


def test_lightgbm_takes_class_weight_by_label():
    model = clone(LGBM).set_params(class_weight={"pear": 2})
    clf = PACBayesMajorityVote([model], random_state=0).fit(X, y)
    rows = training_rows(clf, 200)
    plain = clone(LGBM).fit(X[rows], y[rows], sample_weight=1 + (y[rows] == "pear"))
    np.testing.assert_allclose(clf.predict_proba(X), plain.predict_proba(X))


def test_class_weight_is_not_moved_to_another_class_for_xgboosts_sake():
    candidates = {"m": [XGB, clone(LGBM).set_params(class_weight={1: 5})]}
    search = GridSearchCV(Pipeline([("m", XGB)]), candidates, cv=2)
    with pytest.raises(ValueError, match="tied to the original"):
        PACBayesMajorityVote(search).fit(X, POSITIONS[:200] + 1)


def test_frozen_xgboost_with_other_labels_is_refused():
    old = FrozenEstimator(clone(XGB).fit(APART[0], POSITIONS[200:]))
    with pytest.raises(ValueError, match="another type than the true labels"):
        PACBayesMajorityVote(old).fit(X, y)


@cases(
    {
        "xgboost": clone(XGB).set_params(objective="multi:softprob", num_class=3),
        "xgboost, softmax": clone(XGB).set_params(objective="multi:softmax", num_class=3),
        "xgboost, a number alone": clone(XGB).set_params(num_class=3, eval_metric="mlogloss"),
        "lightgbm": clone(LGBM).set_params(objective="multiclass", num_class=3),
        "lightgbm, an objective alone": clone(LGBM).set_params(objective="multiclass"),
        "lightgbm, a number alone": clone(LGBM).set_params(num_classes=3),
    }
)
def test_a_booster_that_was_told_of_three_classes_learns_from_two(case):
    labels = np.r_[np.arange(199) % 2, 2]
    rows = X + 20 * np.eye(3, 5)[labels]
    split = PredefinedSplit(np.where(np.arange(200) < 120, -1, 0))
    for voting in ("hard", "soft"):
        clf = PACBayesMajorityVote([case], holdout=split, voting=voting)
        clf.fit(rows, NAMES[labels], eval_set=[(rows[:9], NAMES[labels[:9]])])
        assert np.mean(clf.predict(rows) == NAMES[labels]) >= 0.97
