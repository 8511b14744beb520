"""Code that reads a model's insides predicts as the model does, or leaves it to the model."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier
from support.tools import both, cases, data, quiet, training_rows

from sk_pacbayes import GibbsClassifier, PACBayesMajorityVote
from sk_pacbayes._tabular import boosted_trees
from sk_pacbayes._tabular.models import BoostingVoter
from sk_pacbayes._tabular.preprocessing import CommonCategories, Standardised
from sk_pacbayes._utils import input_validator
from sk_pacbayes._utils.trees import forest_shares

pytestmark = quiet
CATEGORICAL = [1, 4]


def mixed_rows(n, seed, classes=3):
    """Numbers with gaps and ties, a flag, and two columns of codes, one with over 32 of them."""
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(2, n)).round(1)
    codes = rng.integers(50, size=n)
    X = np.c_[numbers[0], 3 * codes, rng.random(n) < 0.5, numbers[1], rng.integers(3, size=n)]
    y = (codes % 2 + (X[:, 0] > 0) + X[:, 2] * X[:, 4] + (X[:, 3] > 1)).astype(int) % classes
    gaps = rng.random(X.shape) < [0.1, 0.1, 0, 0, 0]
    return np.where(gaps, np.nan, X), np.where(gaps[:, 0], 0, y)


def new_rows():
    """With gaps and codes that the training rows lack, and values on the thresholds themselves."""
    X = mixed_rows(1500, seed=1)[0]
    X[::7, 3:] = np.nan
    X[::11, CATEGORICAL] = 4, 1000
    X[::3, 0] += 0.05
    return X


def own_shares(voter, X):
    for step in voter.steps_:
        X = step.transform(X)
    return voter.model_.predict_proba(X)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("categorical", [[], CATEGORICAL])
def test_the_boosting_voter_predicts_as_its_model(classes, categorical):
    voter = BoostingVoter(categorical, random_state=0).fit(*mixed_rows(800, 0, classes))
    stored = pickle.dumps(voter)
    for X in (new_rows(), new_rows()[:1]):
        assert_allclose(voter.predict_proba(X), own_shares(voter, X), atol=3e-6)
    assert len(pickle.dumps(voter)) == len(stored)  # its table is not stored


def test_boosting_without_a_single_split():
    X, y = data(12)
    voter = BoostingVoter().fit(X, y)
    assert_allclose(voter.predict_proba(X), own_shares(voter, X), atol=3e-6)


@cases({"version": (sklearn, "__version__", "1.60.0"), "size": (boosted_trees, "_MOST_CELLS", 9)})
def test_boosting_is_not_read_in_an_unknown_version_or_past_the_limit(case, monkeypatch):
    X, y = data(60)
    voter = BoostingVoter().fit(X, y)
    monkeypatch.setattr(*case)
    monkeypatch.delattr(boosted_trees, "_LeafTable")
    assert_allclose(voter.predict_proba(X), own_shares(voter, X), atol=3e-6)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("n", [1, 700])
def test_a_forests_shares_are_its_own(form, n):
    forest = ExtraTreesClassifier(7, min_samples_leaf=3, random_state=0).fit(*data())
    X = form(data(700, seed=1)[0][:n])
    assert_array_equal(forest_shares(forest, X), forest.predict_proba(X))


def test_only_listed_categories_are_kept():
    step = CommonCategories(CATEGORICAL, most=20).fit(mixed_rows(300, seed=0)[0])
    expected = new_rows()
    for column, kept in zip(CATEGORICAL, step.kept_, strict=True):
        expected[~np.isin(expected[:, column], kept), column] = np.nan
    assert_array_equal(step.transform(new_rows()), expected)


def test_standardised_columns_are_those_of_the_scaler_and_the_encoder():
    step = Standardised(CATEGORICAL).fit(mixed_rows(300, seed=0)[0])
    X = new_rows()
    X[0, 0] = -1e30
    distances = np.nan_to_num((X[:, step.numeric_] - step.centres_) / (3 * step.spreads_))
    expected = np.c_[
        step.scaler_.transform(np.arcsinh(distances.clip(-30, 30))),
        np.isnan(X[:, 0]),
        step.encoder_.transform(X[:, CATEGORICAL]).toarray(),
    ]
    assert_allclose(step.transform(X).toarray(), expected, atol=1e-11)


def test_a_soft_vote_that_skips_decided_rows_names_the_class_with_the_most_weight():
    X, y = data(3000, class_sep=0.5)
    voters = [GaussianNB(), *(DecisionTreeClassifier(max_depth=depth) for depth in (2, 4, 9))]
    clf = PACBayesMajorityVote(voters, prior=[6, 1.5, 1, 1.5], posterior="prior", random_state=0)
    clf.fit(X[:300], y[:300])
    assert_array_equal(clf.predict(X), clf.predict_proba(X).argmax(axis=1))
    assert np.any(clf.predict(X) != clf.predict_votes(X)[:, 0])


def test_a_setting_that_we_do_not_know_leaves_the_forest_to_predict(monkeypatch):
    """Stands for a later scikit-learn, whose forest changes the rows before its trees see them."""
    X, y = data()
    forest = RandomForestClassifier(5, random_state=0).fit(*data(seed=1))
    expected = forest.predict_proba(-X)
    original = RandomForestClassifier.predict_proba
    monkeypatch.setattr(RandomForestClassifier, "predict_proba", lambda m, X: original(m, -X))
    monkeypatch.setattr(input_validator, "_NEW_PARAMETERS", ["negate"])
    forest.negate = True
    members = PACBayesMajorityVote(FrozenEstimator(forest), posterior="prior").fit(X, y)
    assert_allclose(members.predict_proba(X), expected)
    whole = GibbsClassifier([FrozenEstimator(forest)]).fit(X, y)
    assert_array_equal(whole.predict(X), expected.argmax(axis=1))


@pytest.mark.skipif(
    "categorical_features" not in DecisionTreeClassifier().get_params(),
    reason="trees take categories from scikit-learn 1.10 on",
)
class TestCategoricalTrees:
    codes = np.random.default_rng(0).integers(12, size=400)
    X = np.c_[100 - 7 * codes, np.random.default_rng(1).normal(size=400)]
    y = codes % 3 == 0

    def forest(self, features=(0,)):
        return RandomForestClassifier(5, categorical_features=features, random_state=0)

    def tree(self):
        return DecisionTreeClassifier(categorical_features=[0], random_state=0)

    @pytest.mark.parametrize("as_text", [False, True])
    def test_the_vote_of_a_forests_trees_is_the_forest(self, as_text):
        X, forest = pd.DataFrame(self.X, columns=["code", "noise"]), self.forest([0])
        if as_text:
            X, forest = (
                X.astype({"code": str}).astype({"code": "category"}),
                self.forest("from_dtype"),
            )
        clf = PACBayesMajorityVote(forest, posterior="prior", random_state=0).fit(X, self.y)
        rows = training_rows(clf, 400)
        expected = clone(forest).fit(X.iloc[rows], self.y[rows]).predict_proba(X)
        assert len(clf.estimators_) == 5
        assert_allclose(clf.predict_proba(X), expected)

    @both
    def test_every_kind_of_voter_reads_the_categories(self, kind):
        bagging = BaggingClassifier(self.tree(), 3)
        for voters in (self.forest([0]), [self.forest([0])], [self.tree()], self.tree(), bagging):
            clf = kind(voters, voting="hard", random_state=0).fit(self.X, self.y)
            assert clf.score(self.X, self.y) > 0.95

    def test_they_have_no_proof_out_of_bag(self):
        for voters in (self.forest([0]), BaggingClassifier(self.tree())):
            with pytest.raises(ValueError, match="with categorical_features, a tree may depend"):
                PACBayesMajorityVote(voters, holdout="oob").fit(self.X, self.y)
