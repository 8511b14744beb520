"""One small certificate of each kind with metrics, groups or a threshold."""

import hashlib
import warnings
from dataclasses import replace
from functools import cache

import numpy as np
from sklearn.linear_model import LogisticRegression

from sk_pacbayes import (
    CertificateWarning,
    CertifiedClassifier,
    CertifiedThresholdClassifier,
    Monitor,
    SelectiveClassifier,
    certify_comparison,
    certify_losses,
    certify_predictions,
)
from sk_pacbayes import metrics as m
from support.certificates import with_errors

N = 600
_rng = np.random.default_rng(0)
SICK = _rng.random(N) < 0.4
X = _rng.normal(size=(N, 2)) + 2.0 * SICK[:, None]
Y, SAID = np.where(SICK, "sick", "well"), np.where(X.sum(axis=1) > 2, "sick", "well")
SCORES = np.round(1 / (1 + np.exp(4 - 2 * X.sum(axis=1))), 1)
PATIENTS = np.arange(N) // 3
SITES = np.where(PATIENTS % 3, "north", "south")
AMOUNTS = np.round(200 + 50 * X[:, 0], -1)
GUESSES = AMOUNTS + np.round(_rng.normal(0, 20, N), -1)
LOSSES = _rng.binomial(4, [0.1, 0.15, 0.4], (N, 3))


def _groups():
    model = CertifiedClassifier(LogisticRegression(), holdout=0.5, random_state=0)
    return model.fit(X, Y, groups=PATIENTS).certificate_


def _comparison():
    new, old = (LogisticRegression().fit(each, Y[:200]) for each in (X[:200], X[:200] * [1, -1]))
    return certify_comparison(new, old, X[200:], Y[200:])


def _threshold(target):
    model = CertifiedThresholdClassifier(
        LogisticRegression(), m.Recall("sick"), target, holdout=0.5, random_state=0
    )
    return model.fit(X, Y).certificate_


def _abstention():
    model = SelectiveClassifier(LogisticRegression(), 0.05, holdout=0.5, random_state=0)
    return model.fit(X, Y).certificate_


def _annotated():
    files = {"test.csv": hashlib.sha256(b"abc").hexdigest()}
    return replace(with_errors(100, 1000), files=files).annotate({"model": "sepsis v9"})


_LABEL_METRICS = (m.Recall, m.Specificity, m.Precision, m.NegativePredictiveValue, m.F1, m.AUC)
_MAKERS = {
    "groups": _groups,
    "group-metrics": lambda: certify_predictions(
        Y, SAID, metrics=[m.Recall("sick"), m.F1("sick")], groups=PATIENTS, by=SITES
    ),
    "metrics": lambda: certify_predictions(
        Y,
        SAID,
        y_score=SCORES,
        metrics=[
            *(metric("sick") for metric in (*_LABEL_METRICS, m.Brier)),
            m.ErrorRate(),
            m.Cost({("sick", "well"): 5}),
            m.Loss(np.not_equal, low=-1, high=2, name="regret"),
        ],
    ),
    "subgroups": lambda: certify_predictions(
        Y, SAID, metrics=[m.Recall("sick"), m.Cost({("sick", "well"): 5})], by=SITES
    ),
    "gaps": lambda: certify_predictions(
        Y, SAID, metrics=[m.Gap(m.Recall("sick")), m.Gap(m.SelectionRate("sick"))], by=SITES
    ),
    "regression": lambda: certify_predictions(
        AMOUNTS,
        GUESSES,
        metrics=[m.ErrorQuantile(), m.MeanAbsoluteError(50), m.MeanSquaredError(50), m.Within(25)],
    ),
    "infinite-quantile": lambda: certify_predictions(
        AMOUNTS[:20], GUESSES[:20], metrics=[m.ErrorQuantile()]
    ),
    "comparison": _comparison,
    "loss-vector": lambda: certify_losses(LOSSES[:, 0], high=4),
    "loss-table": lambda: certify_losses(LOSSES, high=4),
    "threshold-met": lambda: _threshold(0.8),
    "threshold-not-met": lambda: _threshold(0.999),
    "abstention": _abstention,
    "monitor": lambda: Monitor(m.Recall("sick"), promise=0.99).update(Y, SAID).certificate,
    "empty-monitor": lambda: Monitor().certificate,
    "annotated": _annotated,
}
KINDS = list(_MAKERS)


@cache
def made(kind):
    with warnings.catch_warnings(action="ignore", category=CertificateWarning):
        return _MAKERS[kind]()
