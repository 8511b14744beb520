"""Bad input is refused before any voter is fitted, and a failed fit leaves nothing behind."""

import warnings

import numpy as np
import pytest
from sklearn.ensemble import VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, GroupShuffleSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import PowerTransformer, StandardScaler
from sklearn.svm import SVC
from support.tools import Spy, SpyStep, both, cases, forest, numbered, quiet, watch

from sk_pacbayes import CertificateWarning, PACBayesMajorityVote

pytestmark = quiet

X, y = numbered(60)
FROZEN = FrozenEstimator(GaussianNB().fit(X, y))


@both
@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("delta", value) for value in (0, 1, 95, "0.05", None)],
        *[("holdout", value) for value in (0, -0.1, 1.5, True, "half", 61, None, [1, 2])],
        *[("lam", value) for value in (0, -1, "best")],
        *[("cv", value) for value in (1, "3", None)],
        *[("n_voters", value) for value in (0, 2.5, "3")],
        ("method", "c_bound"),
        ("posterior", "gibbs"),
        ("voting", "sotf"),
        ("prior", [1, 2]),
        ("n_jobs", 0),
        ("verbose", -1),
        ("random_state", "seed"),
        ("estimator", "forests"),
        ("prior", "equal"),
        ("estimator", []),
    ],
)
def test_bad_parameter_is_named_with_its_value(kind, name, value):
    seen = watch()
    with pytest.raises(ValueError, match=f"{name} must be") as caught:
        kind(Spy()).set_params(**{name: value}).fit(X, y)
    assert f"{name}={value!r}" in str(caught.value)
    assert not seen


@both
@cases(
    {
        "a class": ({"estimator": [Spy(), GaussianNB]}, "an instance"),
        "regressor": ({"estimator": [Spy(), LinearRegression()]}, "not a regressor"),
        "transformer": ({"estimator": make_pipeline(SpyStep(), StandardScaler())}, "classifier"),
        "empty pipeline": ({"estimator": Pipeline([])}, "classifier"),
        "bad step": ({"estimator": make_pipeline(SpyStep(), SVC(), Spy())}, "step 'svc'"),
        "same names": ({"estimator": [("a", Spy()), ("a", Spy())]}, "name 'a'"),
        "reserved name": ({"estimator": [("delta", Spy())]}, "name 'delta'"),
        "unfitted frozen": ({"estimator": [Spy(), FrozenEstimator(SVC())]}, "fitted already"),
        "kernel": ({"estimator": SVC(kernel="precomputed")}, "precomputed"),
        "searched kernel": ({"estimator": GridSearchCV(SVC(kernel="precomputed"), {})}, "kernel"),
        "no refit": ({"estimator": GridSearchCV(Spy(), {}, refit=False)}, "refit=False"),
        "count and list": ({"estimator": [Spy()], "n_voters": 3}, "estimator__n_estimators"),
        "count and forest": ({"estimator": forest(), "n_voters": 3}, "estimator__n_estimators"),
        "soft": ({"estimator": [Spy(), SVC()], "voting": "soft"}, "'svc'.*predict_proba"),
        "prior": ({"estimator": [Spy()], "prior": {"spi": 1}}, "no voter 'spi'"),
        "weights": ({"estimator": VotingClassifier([("a", Spy())], weights=[1, 2])}, "weights"),
        "no training rows": ({"estimator": Spy(), "holdout": 1.0}, "none of the 60"),
        "group folds": ({"estimator": Spy(), "holdout": GroupKFold()}, "by their size"),
        "no groups": ({"estimator": Spy(), "holdout": GroupShuffleSplit()}, "needs groups"),
        "no groups for cv": ({"estimator": [Spy(), Spy()], "cv": GroupKFold()}, "needs groups"),
    }
)
def test_bad_voters_are_refused_before_any_is_fitted(kind, case):
    seen = watch()
    with pytest.raises(ValueError, match=case[1]):
        kind(**case[0]).fit(X, y)
    assert not seen


@both
@cases(
    {
        "unweighted voter": (
            [Spy(), KNeighborsClassifier()],
            np.ones(60),
            "'kneighborsclassifier'",
        ),
        "in a pipeline": (make_pipeline(SpyStep(), KNeighborsClassifier()), 1, "does not take"),
        "in a search": (GridSearchCV(KNeighborsClassifier(), {}), 1, "does not take"),
        "frozen": (FROZEN, 1, "no effect"),
        "frozen list": ([FROZEN, FROZEN], 1, "no effect"),
        "short": (Spy(), np.ones(59), "of length 60"),
        "negative": (Spy(), -np.ones(60), "0 or more"),
        "zero": (Spy(), np.zeros(60), "zero for every row"),
    }
)
def test_sample_weight_is_never_dropped_in_silence(kind, case):
    seen = watch()
    with pytest.raises(ValueError, match=case[2]):
        kind(case[0]).fit(X, y, sample_weight=case[1])
    assert not seen


@both
def test_subgroups_are_referred_to_the_wrapper(kind):
    with pytest.raises(TypeError, match=r"takes no by.*CertifiedClassifier"):
        kind().fit(X, y, by=y)


class Interrupted(Spy):
    def predict_proba(self, X):
        raise KeyboardInterrupt


class Broken(Spy):
    def predict_proba(self, X):
        raise ZeroDivisionError("boom")


@both
@cases(
    {
        "parameter": ({"delta": 2}, ValueError, "delta"),
        "fit": ({"b": LogisticRegression(C=-1)}, ValueError, "Voter 'b' failed in fit"),
        "predict": ({"b": Broken()}, ZeroDivisionError, "boom\nVoter 'b' failed in predict"),
        "interrupt": ({"b": Interrupted()}, KeyboardInterrupt, None),
        "warning as error": ({"holdout": 59}, CertificateWarning, "no training rows"),
    }
)
def test_failed_fit_says_why_and_leaves_no_bound(kind, case):
    changes, error, message = case
    clf = kind([("a", Spy()), ("b", Spy())], random_state=0).fit(X, y)
    with warnings.catch_warnings(), pytest.raises(error, match=message):
        warnings.simplefilter("error", CertificateWarning)
        clf.set_params(**changes).fit(X, y)
    assert not [name for name in vars(clf) if name.endswith("_")]
    with pytest.raises(NotFittedError):
        clf.predict(X)


def test_a_step_that_fails_on_a_certifying_row_is_named():
    X, y = np.arange(1.0, 41)[:, None], np.arange(40) % 2
    voters = make_pipeline(PowerTransformer("box-cox"), forest())
    clf = PACBayesMajorityVote(voters, random_state=0)
    X[clf.fit(X, y).holdout_indices_[0]] = -1
    with pytest.raises(ValueError, match="step PowerTransformer failed in transform"):
        clf.fit(X, y)
