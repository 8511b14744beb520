"""Work and memory grow with what a table holds, and not with its shape or its longest cell."""

import tracemalloc

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.dummy import DummyClassifier
from support.tools import cases, quiet

from sk_pacbayes import CertifiedClassifier, PACBayesMajorityVote, certify_predictions
from sk_pacbayes._tabular.preprocessing import FilledColumns

pytestmark = quiet

y = np.arange(2000) % 2
NAMES = ["x" * 10_000] * 20 + ["a", "b"] * 990  # 80 MB as an array of text
WRAPPER = CertifiedClassifier(DummyClassifier(), random_state=0)


@cases(
    {
        "by": lambda: certify_predictions(y, y, by=NAMES),
        "by in polars": lambda: certify_predictions(y, y, by=pl.Series(NAMES)),
        "groups": lambda: certify_predictions(y, y, groups=NAMES),
        "labels": lambda: certify_predictions(NAMES, NAMES),
        "groups in fit": lambda: WRAPPER.fit(y[:, None], y, groups=NAMES),
        "rows": lambda: WRAPPER.fit([[0, name] for name in NAMES], y),
        "labels in fit": lambda: PACBayesMajorityVote(n_voters=1).fit(y[:, None], NAMES),
    }
)
def test_one_long_name_is_not_paid_for_in_every_row(case):
    tracemalloc.start()
    try:
        case()
        assert tracemalloc.get_traced_memory()[1] < 15e6
    finally:
        tracemalloc.stop()


def test_filled_columns_are_kept_and_gaps_get_their_own():
    step = FilledColumns().fit(sparse.csr_array([[1, 0, 2, 0], [0, 0, np.nan, 0]]))
    new = sparse.csc_matrix([[3, 4, np.nan, 5], [0, 0, 0, 0], [np.nan, 0, 6, 0]])
    assert_array_equal(step.transform(new).toarray(), [[3, 0, 1], [0, 0, 0], [0, 6, 0]])


@pytest.mark.parametrize("estimator", ["forest", "tabular"])
def test_empty_columns_change_nothing_and_nan_may_tell_the_label(estimator):
    noise = np.random.default_rng(0).normal(size=(100, 2))
    X = sparse.csr_matrix(np.c_[noise, np.where(y[:100], np.nan, 0)])
    shares = []
    for gap in (1, 300, 2**20):
        wide = sparse.csr_matrix((X.data, X.indices * gap, X.indptr), (100, 2 * gap + 1))
        clf = PACBayesMajorityVote(estimator, random_state=0).fit(wide, y[:100])
        assert clf.voter_risks_.mean() < 0.2
        shares.append(clf.predict_proba(wide))
    assert_array_equal(*shares[1:])


@pytest.mark.parametrize("options", [{"estimator": "forest"}, {"prior": [1, 0, 0, 0]}])
def test_importances_are_those_of_the_users_columns(options):
    X = sparse.csr_matrix((y[:60], np.full(60, 555), np.arange(61)), (60, 600))
    clf = PACBayesMajorityVote(random_state=0, **options).fit(X, y[:60])
    assert_array_equal(clf.feature_importances_, np.arange(600) == 555)


def test_out_of_bag_the_rows_choose_no_columns():
    X = sparse.csr_matrix((np.ones(100), y[:100], np.arange(101)), (100, 600))
    clf = PACBayesMajorityVote(n_voters=5, holdout="oob", random_state=0).fit(X, y[:100])
    assert clf.estimators_[0].n_features_in_ == 600
