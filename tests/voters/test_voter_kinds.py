"""Each thing that ``estimator`` may be gives the voters that it should, read in the right way."""

import pickle

import numpy as np
import pytest
from imblearn.ensemble import BalancedBaggingClassifier, BalancedRandomForestClassifier
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from support.tools import NAMES, Spy, both, cases, data, forest, quiet, training_rows, watch

from sk_pacbayes import GibbsClassifier, PACBayesMajorityVote

pytestmark = quiet

X, POSITIONS = data(450)
y = NAMES[POSITIONS]
OLD, (X, y) = (X[:300], y[:300]), (X[300:], y[300:])


def frozen(model):
    return FrozenEstimator(clone(model).fit(*OLD))


def voting(**options):
    members = [("nb", GaussianNB()), ("gone", "drop"), ("tree", DecisionTreeClassifier())]
    return VotingClassifier(members, **options)


STUMP = DecisionTreeClassifier(max_depth=2)
COUNTS = {
    "forest": (forest(), 4),
    "extra trees": (ExtraTreesClassifier(3), 3),
    "bagging": (BaggingClassifier(n_estimators=3, max_features=0.9), 3),
    "boosting": (AdaBoostClassifier(STUMP, n_estimators=3), 3),
    "voting": (voting(), 2),
    "list": ([GaussianNB(), ("svm", SVC()), ("off", "drop"), forest()], 3),
    "copies": (GaussianNB(), 20),
    "gradient boosting": ([GradientBoostingClassifier(n_estimators=2)], 1),
    "balanced forest": (BalancedRandomForestClassifier(3), 3),
    "balanced bagging": (BalancedBaggingClassifier(n_estimators=3), 3),
    "pipeline": (make_pipeline(StandardScaler(), "passthrough", forest()), 4),
    "nested pipeline": (make_pipeline(StandardScaler(), make_pipeline(Normalizer(), forest())), 4),
    "search": (GridSearchCV(SVC(), {"C": [1, 2]}, cv=2), 1),
    "search of forests": (GridSearchCV(forest(), {"n_estimators": [3]}, cv=2), 3),
    "search with a blank step": (
        GridSearchCV(Pipeline([("m", None)]), {"m": [forest(3)]}, scoring="accuracy", cv=2),
        3,
    ),
    "search in a pipeline": (
        make_pipeline(StandardScaler(), GridSearchCV(forest(), {"max_depth": [3]}, cv=2)),
        4,
    ),
    "frozen": (frozen(SVC()), 1),
    "frozen forest": (frozen(forest()), 4),
    "frozen pipeline": (frozen(make_pipeline(StandardScaler(), forest())), 4),
    "frozen search": (frozen(GridSearchCV(forest(), {"n_estimators": [3]}, cv=2)), 3),
    "frozen voting": (frozen(voting()), 2),
    "frozen in a list": ([frozen(forest()), GaussianNB()], 2),
    "frozen in a voting": (VotingClassifier([("a", frozen(SVC())), ("b", GaussianNB())]), 2),
    "frozen in a pipeline": (make_pipeline(frozen(StandardScaler()), forest()), 4),
    "frozen at the end": (
        make_pipeline(
            Normalizer(), FrozenEstimator(forest().fit(Normalizer().transform(OLD[0]), OLD[1]))
        ),
        4,
    ),
    "frozen candidates": (
        GridSearchCV(Pipeline([("m", frozen(SVC()))]), {"m": [frozen(GaussianNB())]}, cv=2),
        1,
    ),
}


@both
@cases(COUNTS)
def test_voters_are_counted_and_name_the_right_classes(kind, case):
    estimator, count = case
    clf = clone(kind(estimator, random_state=0)).fit(X, y)
    votes, held = clf.predict_votes(X), clf.holdout_indices_
    assert votes.shape == (150, count) == (150, len(clf.estimators_))
    assert np.mean(votes == y[:, None]) > 0.7
    if clf.certificate_.statistics["voting"] == "hard":
        np.testing.assert_allclose(clf.voter_risks_, np.mean(votes[held] != y[held, None], axis=0))
    twin = pickle.loads(pickle.dumps(clf))
    np.testing.assert_array_equal(twin.predict(X), clf.predict(X))


@cases(
    {
        "forest": forest(7),
        "bagging on some columns": BaggingClassifier(
            max_features=3, bootstrap_features=True, random_state=0
        ),
        "bagging with short classes": BaggingClassifier(
            KNeighborsClassifier(1), max_samples=4, random_state=0
        ),
        "soft voting": voting(voting="soft", weights=[1, 5, 3]),
        "pipeline": make_pipeline(StandardScaler(), forest()),
    }
)
def test_soft_vote_with_the_prior_is_the_ensemble_itself(case):
    ensemble = clone(case).fit(*OLD)
    clf = PACBayesMajorityVote(FrozenEstimator(ensemble), posterior="prior").fit(X, y)
    np.testing.assert_allclose(clf.predict_proba(X), ensemble.predict_proba(X), atol=1e-12)
    assert clf.holdout_indices_.size == 150


@cases({"boosting": AdaBoostClassifier(n_estimators=9), "voting": voting(weights=[2, 9, 1])})
def test_hard_vote_with_the_prior_is_the_ensemble_itself(case):
    ensemble = clone(case).fit(*OLD)
    clf = PACBayesMajorityVote(FrozenEstimator(ensemble), posterior="prior").fit(X, y)
    np.testing.assert_array_equal(clf.predict(X), ensemble.predict(X))


def test_frozen_member_of_a_fitted_voting_gives_its_original_labels():
    inner = GaussianNB().fit(OLD[0], POSITIONS[:300] * 2 + 1)
    members = [("old", FrozenEstimator(inner)), ("new", GaussianNB())]
    ensemble = VotingClassifier(members, voting="soft").fit(OLD[0], POSITIONS[:300] * 2 + 1)
    clf = GibbsClassifier(FrozenEstimator(ensemble)).fit(X, POSITIONS[300:] * 2 + 1)
    np.testing.assert_array_equal(clf.predict_votes(X).T, [inner.predict(X)] * 2)


@both
def test_boosting_that_stops_early_has_only_its_real_members(kind):
    boosted = AdaBoostClassifier(DecisionTreeClassifier(), n_estimators=5)
    assert kind(boosted, random_state=0).fit(X, y).weights_.tolist() == [1.0]


@both
def test_stages_of_gradient_boosting_are_no_voters(kind):
    clf = kind(GradientBoostingClassifier(n_estimators=3), n_voters=2, random_state=0).fit(X, y)
    assert [type(model) for model in clf.estimators_] == [GradientBoostingClassifier] * 2


def test_forest_is_the_one_that_the_training_rows_give_and_hard_differs_from_soft():
    model = forest(6, max_depth=2)
    soft = PACBayesMajorityVote(model, posterior="prior", random_state=0).fit(X, y)
    hard = clone(soft).set_params(voting="hard").fit(X, y)
    rows = training_rows(soft, 150)
    plain = clone(model).fit(X[rows], y[rows])
    labels = np.array([tree.predict(X) for tree in plain.estimators_])
    counted = np.stack([(labels == k).mean(axis=0) for k in range(3)], axis=1)
    np.testing.assert_allclose(soft.predict_proba(X), plain.predict_proba(X))
    np.testing.assert_allclose(hard.predict_proba(X), counted)
    assert not np.allclose(counted, plain.predict_proba(X))


@cases(
    {
        "built-in forest": ("forest", "hard"),
        "forest": (forest(), "soft"),
        "one lacks probabilities": ([GaussianNB(), SVC()], "hard"),
        "soft voting": (voting(voting="soft"), "soft"),
    }
)
def test_automatic_voting(case):
    clf = PACBayesMajorityVote(case[0], random_state=0).fit(X, y)
    assert clf.certificate_.statistics["voting"] == case[1]


def test_stack_votes_softly_although_it_shows_no_method_before_fit():
    stack = StackingClassifier([("nb", GaussianNB())], cv=2)
    clf = PACBayesMajorityVote([stack], voting="soft", random_state=0).fit(X, y)
    np.testing.assert_allclose(clf.predict_proba(X), clf.estimators_[0].predict_proba(X))


@both
def test_a_voters_own_threshold_is_honoured(kind):
    rows, labels = data(classes=2, class_sep=0.5)
    model = FixedThresholdClassifier(GaussianNB(), threshold=0.9)
    clf = kind([make_pipeline(StandardScaler(), model)], random_state=0).fit(rows, labels)
    np.testing.assert_array_equal(clf.predict(rows), clf.estimators_[0].predict(rows))


def test_tuned_threshold_is_a_classifier_and_no_search():
    rows, labels = data(300, classes=2)
    old = FrozenEstimator(GaussianNB().fit(rows[:100], labels[:100]))
    tuned = TunedThresholdClassifierCV(old, cv="prefit", refit=False, thresholds=5)
    clf = PACBayesMajorityVote(tuned, n_voters=2, random_state=0).fit(rows[100:], labels[100:])
    assert len(clf.estimators_) == 2


@both
def test_trees_refuse_infinity_and_sparse_nan_although_asked_unchecked(kind):
    clf = kind(forest(), random_state=0).fit(X, y)
    for value, form, word in [(np.inf, np.asarray, "infinity"), (np.nan, sparse.csr_matrix, "NaN")]:
        bad = X.copy()
        bad[0, 0] = value
        with pytest.raises(ValueError, match=word):
            clf.predict(form(bad))


@both
def test_frozen_model_survives_a_search_and_is_never_refitted(kind):
    old = Spy().fit(*OLD)
    seen = watch()
    clf = kind([("old", FrozenEstimator(old)), ("new", LogisticRegression())], random_state=0)
    search = GridSearchCV(clf, {"new__C": [0.1], "estimator__new__tol": [0.01]}, cv=2).fit(X, y)
    first, second = search.best_estimator_.estimators_
    np.testing.assert_array_equal(first.model_.theta_, old.model_.theta_)
    assert not seen
    assert (second.C, second.tol) == (0.1, 0.01)


def test_frozen_voters_certify_on_all_rows_unless_weights_are_fitted_apart():
    several = frozen(forest())
    assert GibbsClassifier(several).fit(X, y).certificate_.n == 150
    assert PACBayesMajorityVote(several, method="tandem").fit(X, y).certificate_.n == 150
    assert PACBayesMajorityVote(frozen(SVC())).fit(X, y).certificate_.n == 150
    assert PACBayesMajorityVote(several).fit(X, y).certificate_.n == 105


@both
def test_listed_voter_can_be_replaced_without_touching_the_callers_list(kind):
    listed = [GaussianNB(), SVC()]
    clf = kind(listed, random_state=0).set_params(svc="drop").fit(X, y)
    assert clf.voter_names_ == ["gaussiannb"]
    assert isinstance(listed[1], SVC)


@both
def test_own_seed_is_kept_and_a_missing_one_comes_from_ours(kind):
    def seeds(ours):
        clf = kind([Spy(random_state=7), Spy()], random_state=ours).fit(X, y)
        return [model.random_state for model in clf.estimators_]

    assert seeds(0) == seeds(0) != seeds(1)
    assert seeds(1)[0] == 7


@both
def test_prior_by_name_or_position(kind):
    listed = [("a", GaussianNB()), ("b", SVC())]
    for prior in ({"b": 3, "a": 1}, [1, 3]):
        assert kind(listed, prior=prior).fit(X, y).prior_ == pytest.approx([0.25, 0.75])


@both
def test_cross_validation_with_nested_parameters(kind):
    clf = kind(forest(), random_state=0).set_params(estimator__n_estimators=3)
    assert cross_val_score(make_pipeline(StandardScaler(), clf), X, y, cv=2).min() > 0.6
