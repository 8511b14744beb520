"""Frozen models are held as they were certified, and name their classes as ``y`` does."""

import threading

import numpy as np
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.tools import cases, data, forest, quiet, says

from sk_pacbayes import CertifiedClassifier, PACBayesMajorityVote, certify

pytestmark = quiet

ALL, LABELS = data(600)
OLD, OLD_Y, X, y = ALL[:300], LABELS[:300], ALL[300:], LABELS[300:]


@pytest.mark.parametrize("kind", [PACBayesMajorityVote, CertifiedClassifier])
@cases(
    {
        "model": (GaussianNB, lambda frozen: frozen),
        "step": (StandardScaler, lambda frozen: make_pipeline(frozen, forest())),
        "pipeline": (lambda: make_pipeline(StandardScaler(), forest()), lambda frozen: frozen),
    }
)
def test_refitting_a_frozen_model_changes_no_prediction(kind, case):
    model = case[0]().fit(OLD, OLD_Y)
    clf = kind(case[1](FrozenEstimator(model)), random_state=0).fit(X, y)
    before = clf.predict_proba(X)
    model.fit(5 - 3 * OLD, OLD_Y)
    np.testing.assert_array_equal(clf.predict_proba(X), before)


def test_a_model_that_cannot_be_copied_is_still_certified():
    model = GaussianNB().fit(OLD, OLD_Y)
    model.lock = threading.Lock()
    clf = PACBayesMajorityVote([FrozenEstimator(model)]).fit(X, y)
    assert clf.bound_ == pytest.approx(certify(model, X, y).bound)


@pytest.mark.parametrize("method", ["binomial", "tandem"])
@pytest.mark.parametrize(("labels", "flagged"), [(y[y < 2] + 1, True), (y[y > 0], False)])
def test_positions_are_told_from_labels_where_the_rows_lack_a_class(method, labels, flagged):
    """Both have the labels 1 and 2, and trees that know 0, 1 and 2."""
    rows, trees = X[y < 2 if flagged else y > 0], forest().fit(OLD, OLD_Y).estimators_
    clf = PACBayesMajorityVote(list(map(FrozenEstimator, trees)), method=method, random_state=0)
    assert says(clf.fit(rows, labels).certificate_, "[label-mismatch]") is flagged
    assert says(certify(trees[0], rows, labels), "[label-mismatch]") is flagged
