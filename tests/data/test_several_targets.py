"""A y with several columns is refused everywhere, with the way to certify it."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from support.tools import cases

import sk_pacbayes as pb
from sk_pacbayes.metrics import Loss, Recall

X = np.random.default_rng(0).normal(size=(400, 3))
Y = (X > 0).astype(int)
FITTED = DecisionTreeClassifier(max_depth=3).fit(X + 0.1, Y)
OWN_LOSS = Loss(np.not_equal, low=0, high=1, name="slips")


def fitting(model):
    return lambda y: model.fit(X, y)


@pytest.mark.parametrize(
    "y",
    [Y, Y.tolist(), sparse.csr_matrix(Y), pd.DataFrame({"a": Y[:, 0], "b": "text", "c": np.nan})],
    ids=["array", "lists", "sparse", "mixed frame"],
)
@cases(
    {
        "vote": fitting(pb.PACBayesMajorityVote()),
        "gibbs": fitting(pb.GibbsClassifier()),
        "linear": fitting(pb.LinearGibbsClassifier()),
        "classifier": fitting(pb.CertifiedClassifier(DecisionTreeClassifier())),
        "regressor": fitting(pb.CertifiedRegressor(LinearRegression())),
        "threshold": fitting(pb.CertifiedThresholdClassifier(LogisticRegression(), Recall(1), 0.9)),
        "selective": fitting(pb.SelectiveClassifier(LogisticRegression(), 0.1)),
        "pipeline": fitting(make_pipeline(StandardScaler(), pb.LinearGibbsClassifier())),
        "certify": lambda y: pb.certify(FITTED, X, y),
        "comparison": lambda y: pb.certify_comparison(FITTED, FITTED, X, y),
        "predictions": lambda y: pb.certify_predictions(y, y),
        "votes": lambda y: pb.certify_votes(Y, y),
        "audit": lambda y: pb.Audit(y, 50),
        "monitor": lambda y: pb.Monitor().update(y, y),
        "monitor of a loss": lambda y: pb.Monitor(OWN_LOSS).update(y, y),
    }
)
def test_the_refusal_names_the_route(case, y):
    with pytest.raises(ValueError, match=r"3 columns.*one model for each.*delta=0.05 / 3"):
        case(y)


def test_the_labels_of_an_audit_are_told_the_route_too():
    audit = pb.Audit(Y[:, 0], 50, random_state=0)
    with pytest.raises(ValueError, match="one model for each, with delta divided by their number"):
        audit.certify(Y[audit.rows])


def test_the_route_gives_a_proved_bound_for_each_label():
    model = pb.CertifiedClassifier(LogisticRegression(), delta=0.05 / 3, random_state=0)
    for each in MultiOutputClassifier(model).fit(X, Y).estimators_:
        assert each.certificate_.proved and each.bound_ < 0.15
