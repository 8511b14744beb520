"""Steps and models get ``y`` in the type that the user gave."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from support.tools import cases, data, training_rows
from xgboost import XGBClassifier

from sk_pacbayes import CertifiedClassifier, PACBayesMajorityVote

pytestmark = pytest.mark.filterwarnings("error::sk_pacbayes.CertificateWarning")
N = 400
X, y = data(N, classes=2, weights=[0.6])


def vote():
    return PACBayesMajorityVote([LogisticRegression()], random_state=0)


class MeanEncoder(TransformerMixin, BaseEstimator):
    """It matches rows and labels by their index, and keeps its state under no usual name."""

    def fit(self, X, y):
        self.mapping = pd.Series(y).groupby(X["zip"]).mean()
        return self

    def transform(self, X):
        return X["zip"].map(self.mapping).to_frame()


@cases(
    {
        "typed": make_pipeline(MeanEncoder(), vote()),
        "wrapper": CertifiedClassifier(make_pipeline(MeanEncoder(), LogisticRegression())),
        "handed over": CertifiedClassifier(make_pipeline(MeanEncoder(), vote())),
        "shared by voters": PACBayesMajorityVote(make_pipeline(MeanEncoder(), [GaussianNB()])),
        "voter": PACBayesMajorityVote([make_pipeline(MeanEncoder(), LogisticRegression())]),
        "XGBoost": PACBayesMajorityVote([make_pipeline(MeanEncoder(), XGBClassifier(n_jobs=1))]),
    }
)
def test_a_step_that_matches_by_index_gets_each_row_with_its_own_label(case):
    frame = pd.DataFrame({"zip": np.random.default_rng(0).integers(10, size=N)})
    assert clone(case).fit(frame, frame["zip"] % 2).score(frame, frame["zip"] % 2) == 1


class KeepsY(GaussianNB):
    def fit(self, X, y):
        self.y_ = y
        return super().fit(X, y)


@cases(
    {
        "array": y,
        "list": y.tolist(),
        "series": pd.Series(y, name="sick"),
        "category": pd.Series(y).map({0: "no", 1: "yes"}).astype("category"),
        "polars": pl.Series("sick", y),
    }
)
def test_a_model_gets_y_in_the_type_that_was_given(case):
    clf = CertifiedClassifier(KeepsY(), random_state=0).fit(X, case)
    got = clf.estimator_.y_
    assert type(got) is type(case)
    for attribute in ("name", "dtype"):
        assert getattr(got, attribute, None) == getattr(case, attribute, None)
    assert list(got) == np.asarray(case)[training_rows(clf, N)].tolist()
