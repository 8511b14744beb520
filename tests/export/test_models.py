"""An exported vote or wrapper predicts as the fitted one does, also on rows that are new."""

import pickle
import subprocess
import sys

import numpy as np
import onnx
import pytest
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification, make_regression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier, SGDClassifier
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from support.exported import assert_same, run, stored_certificate

from sk_pacbayes import (
    Certificate,
    CertifiedClassifier,
    CertifiedRegressor,
    CertifiedThresholdClassifier,
    GibbsClassifier,
    LinearGibbsClassifier,
    PACBayesMajorityVote,
    SelectiveClassifier,
    certificate_of,
    to_onnx,
)
from sk_pacbayes.metrics import Recall

pytestmark = pytest.mark.filterwarnings(
    "ignore::sk_pacbayes.CertificateWarning", "error:The exported"
)


def rows(n_classes=3, gaps=False):
    """500 rows to fit on, their labels, and 300 new rows."""
    X, y = make_classification(
        800, 6, n_informative=4, n_classes=n_classes, class_sep=1.5, random_state=0
    )
    if gaps:
        X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    X = X.astype(np.float32)
    return X[:500], np.array(["no", "yes", "ünsure", "void"])[y[:500]], X[500:]


def vote(estimator="forest", **options):
    return PACBayesMajorityVote(estimator, random_state=0, **options)


def test_the_vote_of_a_forest_gives_the_very_same_figures_with_missing_values():
    X, y, new = rows(gaps=True)
    model = vote().fit(X, y)
    before = pickle.dumps(model)
    exported = to_onnx(model, X)
    assert pickle.dumps(model) == before
    onnx.checker.check_model(exported, full_check=True)
    assert list(assert_same(exported, model, new, tolerance=0)) == ["label", "probabilities"]
    assert_same(exported, model, new[:1], tolerance=0)
    assert Certificate.from_json(stored_certificate(exported)) == model.certificate_


def test_a_soft_vote_of_trees_gives_the_very_same_figures():
    X, y, new = rows(4, gaps=True)
    model = vote(RandomForestClassifier(30, min_samples_leaf=3), voting="soft").fit(X, y)
    assert_same(to_onnx(model, X), model, new, tolerance=0)


def test_a_tie_of_given_weights_goes_to_the_first_class():
    X, y, new = rows(2)
    names = ["yes", "yes", "no"]  # 0.1 + 0.2 is a little more than 0.3
    voters = [DummyClassifier(strategy="constant", constant=name) for name in names]
    model = vote(voters, prior=[0.1, 0.2, 0.3], posterior="prior", voting="hard").fit(X, y)
    assert set(assert_same(to_onnx(model, X), model, new)["label"]) == {"no"}


def test_a_value_next_to_a_threshold_falls_on_the_same_side():
    # The midpoint of these two is no float32, and the nearest one is above it.
    low = np.float32(1000) + np.spacing(np.float32(1000))
    high = np.nextafter(low, np.float32(2000))
    X = np.array([[low], [high]] * 50)
    model = vote(n_voters=3).fit(X, [0, 1] * 50)
    assert run(to_onnx(model, X), X[:2])["label"].tolist() == [0, 1]


@pytest.mark.parametrize("labels", [[False, True], [-3, 7], [1.0, 2.0], ["1", "a b"]], ids=str)
def test_labels_keep_their_type(labels):
    X, y, new = rows(2)
    y = np.array(labels)[(y == "yes").astype(int)]
    for model in vote(n_voters=3), CertifiedClassifier(LogisticRegression(), random_state=0):
        outputs = assert_same(to_onnx(model.fit(X, y), X), model, new, 1e-5)
        assert type(outputs["label"].tolist()[0]) is type(labels[0])


LISTED = [
    GaussianNB(),
    KNeighborsClassifier(),
    make_pipeline(StandardScaler(), LogisticRegression()),
]
MODELS = {
    "hard trees": vote(ExtraTreesClassifier(5, max_depth=4), voting="hard"),
    "column subsets": vote(BaggingClassifier(max_features=0.5, bootstrap_features=True)),
    "bagged models": vote(BaggingClassifier(GaussianNB(), 3, max_features=0.5)),
    "boosted": vote(AdaBoostClassifier(n_estimators=5)),
    "soft list": vote(LISTED, voting="soft", posterior="prior"),
    "hard list": vote([*LISTED, SVC(), RandomForestClassifier(4)], posterior="prior"),
    "self-bounding": vote(n_voters=10, method="tandem"),
    "counted": vote(n_voters=10, method="occam"),
    "out of bag": vote(n_voters=10, method="tandem", holdout="oob"),
    "no probabilities": CertifiedClassifier(LinearSVC(), random_state=0),
    "inner search": CertifiedClassifier(GridSearchCV(GaussianNB(), {}, cv=2), random_state=0),
    "wrapped vote": CertifiedClassifier(vote(n_voters=5), random_state=0),
}


@pytest.mark.parametrize("name", MODELS)
def test_other_voters_and_wrapped_models(name):
    X, y, new = rows()
    model = MODELS[name].fit(X, y)
    exported = to_onnx(model, X)
    onnx.checker.check_model(exported)
    assert_same(exported, model, new, 1e-5)
    assert stored_certificate(exported)


def test_a_frozen_forest_and_sparse_rows():
    X, y, new = rows()
    forest = RandomForestClassifier(5, random_state=0).fit(X[:200], y[:200])
    X = sparse.csr_array(X[200:])
    for model in vote(FrozenEstimator(forest)), CertifiedClassifier(FrozenEstimator(forest)):
        assert_same(to_onnx(model.fit(X, y[200:]), X), model, new)


SCORED = [
    RandomForestClassifier(10),
    HistGradientBoostingClassifier(max_iter=10),
    LogisticRegression(),
    LinearSVC(),
    RidgeClassifier(),
    SGDClassifier(alpha=0.1),
    SVC(),
    vote(n_voters=10),
]


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("inner", SCORED, ids=lambda model: type(model).__name__)
def test_the_threshold_is_inside_the_graph(inner, n_classes):
    X, y, new = rows(n_classes)
    model = CertifiedThresholdClassifier(inner, Recall("yes"), 0.93, random_state=0).fit(X, y)
    assert (model.predict(new) != model.estimator_.predict(new)).any()
    assert_same(to_onnx(model, X), model, new, 1e-5)


@pytest.mark.parametrize(
    "inner",
    [
        FixedThresholdClassifier(GaussianNB(), threshold=0.1, pos_label="no"),
        FixedThresholdClassifier(LinearSVC(), threshold=0.5),
        TunedThresholdClassifierCV(GaussianNB(), cv=2),
        LinearDiscriminantAnalysis(),
        VotingClassifier([("a", GaussianNB()), ("b", LogisticRegression())], voting="soft"),
        make_pipeline(KNNImputer(), GaussianNB()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_models_that_their_converters_alone_would_get_wrong(inner):
    X, y, new = rows(2)
    model = CertifiedClassifier(inner, random_state=0).fit(X, y)
    assert_same(to_onnx(model, X), model, new, 1e-5)


@pytest.mark.parametrize("inner", [RandomForestClassifier(20), SVC()], ids=["forest", "margins"])
def test_abstention_is_inside_the_graph(inner):
    X, y, new = rows(2)
    model = SelectiveClassifier(inner, 0.05, random_state=0).fit(X, y)
    accepted = assert_same(to_onnx(model, X), model, new)["accepted"]
    assert 0 < accepted.mean() < 1
    assert accepted.tolist() == model.accepts(new).tolist()


def test_a_threshold_on_decision_values_of_a_large_scale():
    X, y, new = rows(2)
    inner = SGDClassifier()
    model = CertifiedThresholdClassifier(inner, Recall("yes"), 0.8, random_state=0).fit(50 * X, y)
    assert np.abs(model.decision_function(50 * new)).max() > 1000
    assert len(set(assert_same(to_onnx(model, 50 * X), model, 50 * new)["label"])) == 2


@pytest.mark.parametrize("inner", [Ridge(), RandomForestRegressor(5)], ids=["ridge", "forest"])
def test_a_regressors_values(inner):
    X, y = make_regression(300, 4, noise=5, random_state=0)
    model = CertifiedRegressor(inner, random_state=0).fit(X[:200], y[:200])
    exported = to_onnx(model, X[:200])
    np.testing.assert_allclose(run(exported, X)["label"], model.predict(X), atol=1e-3)
    assert stored_certificate(exported)


def test_a_search_stores_the_certificate_that_pays_for_it():
    X, y, new = rows()
    search = GridSearchCV(vote(), {"n_voters": [3, 5]}, cv=2).fit(X, y)
    exported = to_onnx(search, X)
    assert_same(exported, search, new)
    assert Certificate.from_json(stored_certificate(exported)) == certificate_of(search)


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (GibbsClassifier(n_voters=2), "GibbsClassifier: it draws"),
        (CertifiedClassifier(LinearGibbsClassifier()), "LinearGibbsClassifier: it draws"),
        (CertifiedClassifier(DummyClassifier(strategy="uniform")), "'uniform'.: it draws"),
        (
            vote([GaussianNB(), NearestCentroid()], posterior="prior"),
            "NearestCentroid: skl2onnx lacks",
        ),
        (
            CertifiedClassifier(CalibratedClassifierCV(NearestCentroid(), cv=2)),
            "CalibratedClassifierCV: skl2onnx lacks.*NearestCentroid",
        ),
    ],
    ids=["gibbs", "linear gibbs", "dummy", "no converter", "none inside"],
)
def test_what_cannot_be_exported_is_refused_by_name(model, named):
    X, y, _ = rows()
    with pytest.raises(ValueError, match=named):
        to_onnx(model.fit(X, y), X)


def test_a_model_without_a_certificate_or_other_columns_are_refused():
    X, y, _ = rows()
    with pytest.raises(ValueError, match=r"GaussianNB.*CertifiedClassifier"):
        to_onnx(GaussianNB().fit(X, y), X)
    with pytest.raises(ValueError, match="not fitted"):
        to_onnx(vote(), X)
    with pytest.raises(ValueError, match="3 features"):
        to_onnx(vote(n_voters=2).fit(X, y), X[:, :3])


def test_without_the_extra_the_library_imports_and_to_onnx_names_it():
    code = "import sys; sys.modules['onnx'] = None; import sk_pacbayes; sk_pacbayes.to_onnx(0, 0)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "sk-pacbayes[onnx]" in done.stderr.splitlines()[-1]
