"""Fitted models come back from pickle, joblib and skops with the same bound and the same vote."""

import io
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from certificate_cases import forest, made, rows
from numpy.testing import assert_array_equal
from sklearn.ensemble import BaggingClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from sk_pacbayes import Certificate, GibbsClassifier, PACBayesMajorityVote
from sk_pacbayes.priors import HierarchicalPrior, LearnedPrior, PrivatePrior

pytestmark = pytest.mark.filterwarnings("ignore::sk_pacbayes.CertificateWarning")


def through_pickle(model):
    return pickle.loads(pickle.dumps(model))


def through_joblib(model):
    file = io.BytesIO()
    joblib.dump(model, file)
    return joblib.load(io.BytesIO(file.getvalue()))


def through_skops(model):
    data = skops.io.dumps(model)
    return skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))


def cases():
    X, y = rows(300)
    frame = pd.DataFrame({"size": X[:, 0], "tint": np.where(X[:, 1] > 2, "red", None)})
    listed = [("tree", DecisionTreeClassifier(max_depth=2)), ("bayes", GaussianNB())]
    mixture = HierarchicalPrior([{"tree": 3, "bayes": 1}, LearnedPrior()])
    piped = make_pipeline(StandardScaler(), BaggingClassifier(n_estimators=2, max_features=2))
    return {
        "boolean labels": ({"estimator": forest(), "posterior": "tempered"}, X, y == "yes"),
        "text columns": ({"n_voters": 1}, frame, pd.Series(y)),
        "list and priors": ({"estimator": listed, "prior": mixture}, X, y),
        "private prior": ({"estimator": piped, "prior": PrivatePrior(0.1)}, X, 7 * (y == "no")),
        "out of bag": ({"estimator": forest(), "holdout": "oob"}, X, 1.0 * (y == "no")),
    }


@pytest.mark.parametrize("family", [PACBayesMajorityVote, GibbsClassifier])
@pytest.mark.parametrize("case", cases())
def test_a_stored_model_has_the_same_bound_and_the_same_vote(family, case):
    options, X, y = cases()[case]
    clf = family(random_state=0, **options).fit(X, y)
    copies = [store(clf) for store in (through_pickle, through_joblib, through_skops)]
    labels = clf.predict(X)  # a Gibbs classifier's copies go on with the same draws
    for copy in copies:
        assert copy.bound_ == clf.bound_
        assert copy.certificate_.to_json() == clf.certificate_.to_json()
        assert copy.certificate_.verify()
        assert copy.compare_bounds() == clf.compare_bounds()
        assert_array_equal(copy.predict(X), labels, strict=True)
        assert_array_equal(copy.predict_proba(X), clf.predict_proba(X))


def test_a_pickle_from_a_newer_format_asks_for_an_upgrade():
    with pytest.raises(ValueError, match="Upgrade"):
        object.__new__(Certificate).__setstate__(made("model").__getstate__() | {"format": 2})
