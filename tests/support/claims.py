"""Rows with known predictions, and each metric's bound worked out from its definition."""

import numpy as np
import pandas as pd
from scipy import stats
from sklearn import metrics as sk
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from sk_pacbayes import Certificate, certify_predictions, metrics
from sk_pacbayes.bounds import mean_bound
from support.tools import clopper_pearson

CLASSES = np.array(["other", "sick", "well"], dtype=object)
COSTS = {("sick", "well"): 20, ("sick", "sick"): -2}


class Told(ClassifierMixin, BaseEstimator):
    """Reads the position of its answer, and its probability of "sick", from the row."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return self.classes_[np.asarray(X)[:, 0].astype(int)]

    def predict_proba(self, X):
        score = np.asarray(X)[:, 1]
        return np.column_stack([0.3 * (1 - score), score, 0.7 * (1 - score)])


class ToldNumber(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.fitted_ = True
        return self

    def predict(self, X):
        return np.asarray(X)[:, 0]


def table(task, unit="rows", n=600, seed=0):
    """Columns ``y``, ``said``, ``score``, ``site`` and ``unit``, in a random order.

    The rows of a group differ under "groups", and are the same under "copies". All rows that are
    not sick have one score. So no expected figure depends on which rows are drawn or paired.
    """
    rng = np.random.default_rng(seed)
    units = np.repeat(np.arange(n), 1 if unit == "rows" else rng.integers(1, 5, n))
    size, source = (n, units) if unit == "copies" else (units.size, np.arange(units.size))
    if task == "regression":
        y = rng.normal(size=size)
        columns = {"y": y, "said": y + rng.standard_t(3, size), "score": np.zeros(size)}
    else:
        y = rng.choice(3, size, p=[0.3, 0.25, 0.45])
        said = np.where(rng.random(size) < 0.75, y, rng.integers(3, size=size))
        score = np.where(
            y == 1, rng.choice([0.1, 0.3, 0.6, 0.95], size, p=[0.1, 0.1, 0.4, 0.4]), 0.3
        )
        columns = {"y": CLASSES[y], "said": CLASSES[said], "score": score}
    site = rng.choice(["east", "north", "south"], n)[units]
    rows = pd.DataFrame(columns).iloc[source].assign(site=site, unit=units)
    return rows.iloc[rng.permutation(len(rows))].reset_index(drop=True)


def inputs(rows):
    said = rows.said if rows.said.dtype == float else CLASSES.searchsorted(rows.said.to_numpy())
    return np.column_stack([said, rows.score])


def model_for(rows):
    return ToldNumber().fit(None, None) if rows.y.dtype == float else Told().fit(None, CLASSES)


def is_alarm(y_true, y_pred):
    return 3 * (y_pred == "sick") + (y_true != y_pred) - 1


def bias(y_true, y_pred):
    return np.clip(y_pred - y_true, -2, 3)


def _mean(losses, rows, level, low=0, high=1):
    """The observed mean and its upper bound, with each unit's rows averaged first."""
    units = pd.Series(np.asarray(losses, float)).groupby(rows.unit.to_numpy()).mean().to_numpy()
    if set(units) <= {0, 1} and (low, high) == (0, 1):
        bound = clopper_pearson(units.sum(), units.size, level)
    else:
        bound = low + (high - low) * mean_bound((units - low) / (high - low), delta=level)
    return units.mean(), bound, units.size


def _share(rows, counts, right, level):
    observed, bound, n = _mean(~right[counts], rows[counts], level)
    return 1 - observed, 1 - bound, n


def expected(metric, rows, level):
    """The observed figure, the bound at this level, and the number of units."""
    y, said, one_each = rows.y, rows.said, rows.drop_duplicates("unit")
    match metric:
        case metrics.ErrorRate():
            return _mean(y != said, rows, level)
        case metrics.Recall(label):
            return _share(rows, y == label, said == label, level)
        case metrics.Specificity(label):
            return _share(rows, y != label, said != label, level)
        case metrics.Precision(label):
            return _share(rows, said == label, y == label, level)
        case metrics.NegativePredictiveValue(label):
            return _share(rows, said != label, y != label, level)
        case metrics.F1(label):
            true, named = one_each.y == label, one_each.said == label
            _, jaccard, n = _share(one_each, true | named, true & named, level)
            return sk.f1_score(true, named), 2 * jaccard / (1 + jaccard), n
        case metrics.AUC(label):
            # tests/metrics/test_auc.py holds the bound on independent rows to outside values.
            is_own, score = one_each.y == label, one_each.score
            asked = {"y_score": score, "metrics": metrics.AUC(True), "delta": level}
            bound = certify_predictions(is_own, None, **asked).bound
            return sk.roc_auc_score(is_own, score), bound, is_own.sum()
        case metrics.Brier(label):
            return _mean((rows.score - (y == label)) ** 2, rows, level)
        case metrics.Cost():
            costs = [COSTS.get((t, p), 3 * (t != p)) for t, p in zip(y, said, strict=True)]
            return _mean(costs, rows, level, -2, 20)
        case metrics.Loss(function):
            return _mean(function(y, said), rows, level, metric.low, metric.high)
        case metrics.MeanAbsoluteError(cap):
            return _mean(np.minimum(abs(y - said), cap), rows, level, 0, cap)
        case metrics.MeanSquaredError(cap):
            return _mean(np.minimum(abs(y - said), cap) ** 2, rows, level, 0, cap**2)
        case metrics.Within(tolerance):
            return _share(rows, y == y, abs(y - said) <= tolerance, level)
        case metrics.ErrorQuantile(q):
            errors, n = [*sorted(abs(one_each.y - one_each.said)), np.inf], len(one_each)
            rank = int(stats.binom.isf(level, n, q)) + 1
            return errors[int(np.ceil(q * n - 1e-9)) - 1], errors[rank - 1], n


METRICS = {
    "classification": [
        metrics.Recall("sick"),
        metrics.ErrorRate(),
        metrics.Specificity("sick"),
        metrics.Precision("sick"),
        metrics.NegativePredictiveValue("sick"),
        metrics.F1("sick"),
        metrics.AUC("sick"),
        metrics.Brier("sick"),
        metrics.Cost(COSTS, default=3),
        metrics.Loss(is_alarm, low=-1, high=3, name="workload"),
    ],
    "regression": [
        metrics.MeanAbsoluteError(4),
        metrics.ErrorQuantile(0.8),
        metrics.MeanSquaredError(3),
        metrics.Within(1.5),
        metrics.Loss(bias, low=-2, high=3, name="bias"),
    ],
}


def figures(claim):
    return claim.observed, claim.bound, claim.n


def checked(certificate):
    """The certificate, once it and a restatement have come back from JSON and verified."""
    for each in (certificate, certificate.at(0.002)):
        read = Certificate.from_json(each.to_json())
        assert read.verify()
        assert (read, read.claims) == (each, each.claims)
    return certificate
