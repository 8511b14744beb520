"""A class of 3% that is sampled one to four, and whether what is stated about it holds."""

import warnings
from dataclasses import replace
from functools import cache

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator

from sk_pacbayes import (
    CertificateWarning,
    CertifiedThresholdClassifier,
    SelectiveClassifier,
)
from sk_pacbayes.metrics import AUC, Cost, Precision, Recall, Specificity
from support.simulated_claims import (
    CLASSIFICATION,
    COST_OF_A_MISS,
    RARE,
    certified,
    classified,
    each_alone,
    is_false,
    name_of,
)

N_RARE = 200


@cache
def population_of(n_classes):
    rows = classified(False, 0.03)
    if n_classes == 3:
        return rows, [metric for metric in CLASSIFICATION if metric != AUC(RARE)]
    merged = {name: RARE * (getattr(rows, name) == RARE) for name in ("y", "predicted", "old")}
    metrics = [metric for metric in CLASSIFICATION if not isinstance(metric, Cost)]
    return replace(rows, **merged), [*metrics, Cost({(RARE, 0): COST_OF_A_MISS})]


def shares_of(population):
    labels, counts = np.unique(population.y, return_counts=True)
    return dict(zip(labels.tolist(), counts / counts.sum(), strict=True))


def case_control(population, rng, n_rare=N_RARE):
    is_rare = population.y == RARE
    cases = rng.choice(np.flatnonzero(is_rare), n_rare)
    controls = rng.choice(np.flatnonzero(~is_rare), 4 * n_rare)
    return population.take(np.concatenate([cases, controls]))


def claims(population, metrics, rows, prevalence):
    """Whether each claim alone is false, and whether any of each family is."""
    failed = each_alone(population, metrics, rows, prevalence=prevalence)
    return failed | families(population, metrics, rows, prevalence)


def families(population, metrics, rows, prevalence):
    certificate = certified(metrics, rows, by=rows.site, prevalence=prevalence)
    failed = {}
    for words, stated in {"": certificate, ", intervals": certificate.two_sided()}.items():
        for name in ("overall", "classes", "predicted_classes", "metrics", "subgroups"):
            false = (is_false(population, claim) for claim in stated.family(name))
            failed[f"family {name}{words}"] = any(false)
    return failed


class Scored(ClassifierMixin, BaseEstimator):
    """The one column of ``X`` is its probability of the rare class."""

    def fit(self, X, y):
        self.classes_ = np.array([0, RARE])
        return self

    def predict_proba(self, X):
        return np.column_stack([1 - X[:, 0], X[:, 0]])

    def predict(self, X):
        return self.classes_[(X[:, 0] > 0.5).astype(int)]


def targets(population, metrics, rows, prevalence):
    """Whether each target is said to be met, and is not. It needs two classes."""
    model = FrozenEstimator(Scored().fit(None, None))
    X, y = population.score[:, None], population.y
    options = {"prevalence": prevalence, "random_state": 0}
    failed = {}
    for metric, target in {Precision(RARE): 0.3, Recall(RARE): 0.8, Specificity(RARE): 0.9}.items():
        clf = CertifiedThresholdClassifier(model, metric, target, **options)
        said = clf.fit(rows.score[:, None], rows.y).predict(X)
        counts = {Precision: said == RARE, Recall: y == RARE, Specificity: y != RARE}[type(metric)]
        failed[f"target {name_of(metric)}"] = (
            clf.target_met_ and (said == y)[counts].mean() < target
        )
    clf = SelectiveClassifier(model, 0.025, **options).fit(rows.score[:, None], rows.y)
    accepted = clf.accepts(X)
    failed["target abstention"] = clf.target_met_ and (clf.predict(X) != y)[accepted].mean() > 0.025
    failed["coverage"] = clf.coverage_ > accepted.mean()
    return failed


def repeat_by_class(procedure, n_classes, runs, rng, *, tell=True):
    """``tell`` says whether the certificates get the classes' shares."""
    population, metrics = population_of(n_classes)
    prevalence = shares_of(population) if tell else None
    with warnings.catch_warnings(action="ignore", category=CertificateWarning):
        samples = (case_control(population, rng) for _ in range(runs))
        return [procedure(population, metrics, rows, prevalence) for rows in samples]
