"""feature_importances_ has one figure for each of the user's own columns."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectFromModel, SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from sk_pacbayes import GibbsClassifier, PACBayesMajorityVote

pytestmark = pytest.mark.filterwarnings("ignore::sk_pacbayes.CertificateWarning")

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.random((300, 4)), columns=["a", "b", "c", "d"])
y = X.c > 0.5
TREE = DecisionTreeClassifier()


def importances(estimator, rows=X, **options):
    model = PACBayesMajorityVote(estimator, random_state=0, **options).fit(rows, y)
    return model.feature_importances_


def test_equal_weights_give_the_forests_own_figures():
    forest = RandomForestClassifier(10, random_state=0).fit(X[:100], y[:100])
    model = PACBayesMajorityVote(FrozenEstimator(forest), posterior="prior").fit(X[100:], y[100:])
    np.testing.assert_allclose(model.feature_importances_, forest.feature_importances_)


@pytest.mark.parametrize("kind", [PACBayesMajorityVote, GibbsClassifier])
def test_each_voter_counts_by_its_weight(kind):
    def only(column):
        return make_pipeline(make_column_transformer(("passthrough", [column])), TREE)

    model = kind([only("d"), only("a")], prior=[0.75, 0.25], posterior="prior").fit(X, y)
    np.testing.assert_allclose(model.feature_importances_, [0.25, 0, 0, 0.75])


def test_a_bagged_voters_figures_go_to_the_columns_that_it_drew():
    bagging = BaggingClassifier(n_estimators=8, max_features=3, bootstrap_features=True)
    bagging.set_params(random_state=0).fit(X[:100], y[:100])
    # A tree that drew the deciding column needs no other.
    drew = np.array([2 in columns for columns in bagging.estimators_features_])
    assert 0 < drew.mean() < 1
    model = PACBayesMajorityVote(FrozenEstimator(bagging), posterior="prior").fit(X[100:], y[100:])
    assert model.feature_importances_[2] == pytest.approx(drew.mean())


@pytest.mark.parametrize(
    "step",
    [
        SelectKBest(k=1),
        SelectFromModel(TREE),
        FunctionTransformer(np.log1p),
        make_union(SelectKBest(k=2), StandardScaler()),
        make_column_transformer(("drop", ["a"]), (StandardScaler(), slice("c", "d"))),
        make_column_transformer((StandardScaler(), [3]), remainder="passthrough"),
    ],
    ids=lambda step: type(step).__name__,
)
def test_the_deciding_column_is_found_through_a_step(step):
    np.testing.assert_allclose(importances(make_pipeline(step, TREE), n_voters=2), [0, 0, 1, 0])


def test_a_text_column_gets_the_figures_of_all_that_is_made_of_it():
    frame = X.assign(a=np.where(X.a > 0.5, "on", "off"), c=np.where(y, "good day", "bad day"))
    assert importances(None, frame, n_voters=10).argmax() == 2
    for part in (OneHotEncoder(), ["a", "c"]), (CountVectorizer(), "c"):
        steps = make_column_transformer((StandardScaler(), ["d", "b"]), part)
        found = importances(make_pipeline(steps, TREE), frame, n_voters=2)
        np.testing.assert_allclose(found, [0, 0, 1, 0])


@pytest.mark.filterwarnings("ignore:Skipping features")
def test_an_imputer_drops_an_empty_column_and_adds_flags():
    frame = X.assign(a=np.nan, c=np.where(y, 1, np.nan))
    inner = make_pipeline(SimpleImputer(add_indicator=True), TREE)
    np.testing.assert_allclose(importances(inner, frame, n_voters=2), [0, 0, 1, 0])


def test_only_voters_with_weight_need_importances():
    found = importances("tabular", prior=[1, 0, 0, 0])
    assert found.argmax() == 2
    assert found.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [([TREE, GaussianNB()], "'gaussiannb' has weight"), (make_pipeline(PCA(), TREE), "PCA")],
    ids=["voter", "step"],
)
def test_there_is_no_attribute_where_there_is_no_figure(estimator, cause):
    model = PACBayesMajorityVote(estimator, posterior="prior")
    assert not hasattr(model, "feature_importances_")
    with pytest.raises(AttributeError, match=cause):
        _ = model.fit(X, y).feature_importances_
