"""Results do not depend on what a program sets around us, and Ctrl-C always stops ``fit``."""

import signal
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import config_context, get_config
from sklearn.linear_model import LogisticRegression
from support.tools import cases, data, quiet

from sk_pacbayes import CertifiedClassifier, GibbsClassifier, PACBayesMajorityVote
from sk_pacbayes._tabular import models

pytestmark = quiet

X, y = data(90)
FRAME = pd.DataFrame(np.where(X > 1, np.nan, X)).add_prefix("c").assign(ward=["a", "b", "c"] * 30)
WIDE = sparse.hstack([sparse.csr_matrix(X), sparse.eye(90, 600)], "csr")
UNUSUAL = {
    "assume_finite": True,
    "working_memory": 1,
    "print_changed_only": False,
    "enable_metadata_routing": True,
    "skip_parameter_validation": True,
    "sparse_interface": "sparray",
}


@pytest.mark.parametrize("table", [FRAME, WIDE], ids=["frame", "sparse"])
@cases(
    {
        "tabular": PACBayesMajorityVote("tabular", random_state=0),
        "vote": PACBayesMajorityVote(n_voters=5, random_state=0),
        "gibbs": GibbsClassifier(n_voters=1, random_state=0),
    }
)
def test_scikit_learns_global_settings_change_nothing(case, table, monkeypatch):
    for name in ("_TREES", "_ROUNDS", "_FEWEST_EPOCHS", "_MOST_EPOCHS"):
        monkeypatch.setattr(models, name, 3)
    expected = case.fit(table, y).predict_proba(table)
    statement = str(case.certificate_)
    settings = {name: value for name, value in UNUSUAL.items() if name in get_config()}
    for output in ("pandas", "polars"):
        with config_context(transform_output=output, **settings):
            assert_array_equal(case.fit(table, y).predict_proba(table), expected)
            assert str(case.certificate_) == statement


def test_column_names_that_an_explainer_has_blanked_are_absent():
    clf = PACBayesMajorityVote(n_voters=5, random_state=0).fit(FRAME, y)
    expected = clf.predict_proba(FRAME)
    clf.feature_names_in_ = None
    assert_array_equal(clf.predict_proba(FRAME.to_numpy()), expected)


def test_fit_leaves_the_signal_handler_and_the_display_of_warnings_alone():
    class Looks(LogisticRegression):
        def fit(self, X, y):
            self.seen_ = signal.getsignal(signal.SIGINT), warnings.showwarning
            return super().fit(X, y)

    seen = CertifiedClassifier(Looks()).fit(X, y).estimator_.seen_
    assert seen == (signal.getsignal(signal.SIGINT), warnings.showwarning)
