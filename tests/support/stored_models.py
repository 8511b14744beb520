"""The fitted models that a release stores, and what is recorded of each.

To add a release, check it out, install the oldest dependencies, and run
``PYTHONPATH=tests python -m support.stored_models tests/releases/models/VERSION``, followed by the
names of the models if not all are wanted. Models that the folder has already are left as they are.
"""

import json
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
from sklearn.compose import make_column_transformer
from sklearn.ensemble import BaggingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from sk_pacbayes import (
    CertifiedClassifier,
    CertifiedRegressor,
    CertifiedThresholdClassifier,
    GibbsClassifier,
    LinearGibbsClassifier,
    Monitor,
    PACBayesMajorityVote,
    SelectiveClassifier,
)
from sk_pacbayes.metrics import AUC, ErrorQuantile, MeanAbsoluteError, Precision, Recall
from sk_pacbayes.priors import HierarchicalPrior, LearnedPrior, PrivatePrior
from support.plain_voters import NearestMean


def rows(name, n, seed):
    rng = np.random.RandomState(seed)  # whose stream NumPy never changes
    y = rng.randint(3, size=n)
    X = (rng.normal(size=(n, 5)) + 2.5 * y[:, None]).round(2)
    if "regressor" in name:
        return X[:, 1:], X[:, 0]
    if name in ("trees-text", "trees-tabular", "trees-kernels", "trees-dropped-column"):
        tint = np.array(["Red", "01", None], dtype=object)[(X[:, 1] // 2.5 % 3).astype(int)]
        X = pd.DataFrame({"size": X[:, 0], "tint": tint})
    return X, np.array(["a", "b", "c"])[y]


def models():
    """Those whose names start with "trees" open only in the scikit-learn that wrote them."""
    voters = [NearestMean(column) for column in range(5)]
    bagging = BaggingClassifier(DecisionTreeClassifier(max_depth=2), 2, max_features=2)
    size_alone = make_column_transformer((StandardScaler(), ["size"]))
    errors = [ErrorQuantile(0.5), MeanAbsoluteError(5)]
    return {
        "vote": PACBayesMajorityVote(voters),
        "vote-groups": PACBayesMajorityVote(voters),
        "vote-ties": PACBayesMajorityVote(
            voters, prior=[1, 2, 3, 1, 3], posterior="prior", voting="hard"
        ),
        "vote-tandem": PACBayesMajorityVote(voters, method="tandem"),
        "vote-out-of-bag": PACBayesMajorityVote(NearestMean(), n_voters=3, holdout="oob"),
        "gibbs": GibbsClassifier(voters, prior=HierarchicalPrior([None, LearnedPrior()])),
        "gibbs-private": GibbsClassifier(voters, prior=PrivatePrior(0.05), voting="soft"),
        "trees-text": PACBayesMajorityVote(n_voters=2),
        "trees-pipeline": GibbsClassifier(make_pipeline(StandardScaler(), bagging)),
        "whole": CertifiedClassifier(NearestMean(), metrics=[Recall("a")]),
        "threshold": CertifiedThresholdClassifier(NearestMean(), Recall("b"), 0.5),
        "selective": SelectiveClassifier(NearestMean(), 0.3),
        "wrapped-vote": CertifiedClassifier(PACBayesMajorityVote(voters, method="tandem")),
        "trees-tabular": PACBayesMajorityVote("tabular", holdout=0.8),
        "trees-regressor": CertifiedRegressor(Ridge(), metrics=errors),
        "trees-regressor-groups": CertifiedRegressor(Ridge(), metrics=errors, holdout=0.8),
        "trees-after-a-selector": make_pipeline(
            SelectKBest(k=3), PACBayesMajorityVote(n_voters=2, random_state=0)
        ),
        "monitor": Monitor(Recall("a"), promise=0.9),
        "trees-kernels": PACBayesMajorityVote("tabular", posterior="prior", holdout=0.85),
        "trees-gaussian": LinearGibbsClassifier(),
        "trees-dropped-column": CertifiedClassifier(make_pipeline(size_alone, NearestMean())),
        "counted": PACBayesMajorityVote(voters, method="occam"),
        "counted-groups": PACBayesMajorityVote(voters, method="occam"),
        "prevalence": CertifiedClassifier(
            NearestMean(), metrics=[Precision("a")], prevalence={"a": 0.1, "b": 0.6}
        ),
        "auc": CertifiedClassifier(NearestMean(), metrics=[AUC("a")]),
        "auc-groups": CertifiedClassifier(NearestMean(), metrics=[AUC("a")]),
    }


def fitted(name, model, seed):
    X, y = rows(name, 150, seed)
    if name == "monitor":
        return model.update(y, np.where(X[:, 0] < 1.5, "a", "b"))
    if name == "trees-after-a-selector":
        return model.fit(X, y)
    groups = np.arange(150) // 3 if name.endswith("groups") else None
    return model.set_params(random_state=0).fit(X, y, groups=groups)


def certificate_in(name, model):
    if name == "monitor":
        return model.certificate
    return (model[-1] if name == "trees-after-a-selector" else model).certificate_


def behaviour(name, clf):
    X, y = rows(name, 300, seed=1)
    bound = certificate_in(name, clf).bound
    if name == "monitor":
        clf.update(y, np.where(X[:, 0] < 0.5, "a", "b"))
        return {"bound": bound, "later": clf.bound, "n": clf.n, "alarm_at": clf.alarm_at}
    claims = [claim.bound for claim in certificate_in(name, clf).claims]
    if "regressor" in name:
        return {"bound": bound, "claims": claims, "predict": clf.predict(X[:9]).tolist()}
    recorded = {
        "bound": bound,
        "predict": "".join(clf.predict(X)),
        "predict_proba": clf.predict_proba(X[:4]).ravel().tolist(),
    }
    if name in ("prevalence", "auc", "auc-groups"):
        recorded["claims"] = claims
    if hasattr(clf, "weights_"):
        recorded |= {"weights": clf.weights_.tolist(), "compare_bounds": clf.compare_bounds()}
    if hasattr(clf, "accepts"):
        recorded["accepted"] = int(clf.accepts(X).sum())
    return recorded


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    record = folder / "expected.json"
    expected = {"scikit-learn": sklearn.__version__, "models": {}}
    if record.exists():
        expected = json.loads(record.read_bytes())
    assert expected["scikit-learn"] == sklearn.__version__
    for name, model in models().items():
        if name in (sys.argv[2:] or [name]) and name not in expected["models"]:
            (folder / f"{name}.pickle").write_bytes(pickle.dumps(fitted(name, model, seed=0)))
            expected["models"][name] = behaviour(name, model)
    record.write_text(json.dumps(expected, indent=1) + "\n")
