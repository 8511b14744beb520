"""One small certificate and model of each kind, for the tests in this folder."""

import json
import warnings
from functools import cache

import numpy as np
import pandas as pd
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from sk_pacbayes import (
    Certificate,
    CertificateWarning,
    GibbsClassifier,
    PACBayesMajorityVote,
    certificate_of,
    certify_predictions,
)
from sk_pacbayes.priors import HierarchicalPrior, LearnedPrior, PrivatePrior

VOTE_METHODS = ["binomial", "c-bound", "chebyshev", "tandem", "first-order"]
GIBBS_METHODS = ["kl", "mcallester", "catoni", "hoeffding", "occam", "localized"]
KINDS = [*VOTE_METHODS, *GIBBS_METHODS, "model", "groups", "oob", "private", "search"]


def rows(n=1200):
    """Two classes that three shallow trees tell apart with an error of a few percent."""
    rng = np.random.default_rng(0)
    y = rng.random(n) < 0.45
    return rng.normal(size=(n, 3)) + 3.5 * y[:, None], np.where(y, "yes", "no")


def forest():
    return RandomForestClassifier(3, max_depth=2)


def with_errors(errors, n, labels=("a", "b"), **options):
    """The certificate of a model that errs on the first rows of two alternating classes."""
    truth = np.arange(n) % 2
    named = np.where(np.arange(n) < errors, 1 - truth, truth)
    return certify_predictions([labels[i] for i in truth], [labels[i] for i in named], **options)


@cache
def fitted(kind):
    X, y = rows()
    family = PACBayesMajorityVote if kind in [*VOTE_METHODS, "groups", "oob"] else GibbsClassifier
    options = {
        "groups": {},
        "oob": {"holdout": "oob"},
        "private": {"prior": PrivatePrior(0.01)},
        "search": {"method": "catoni"},
    }.get(kind, {"method": kind})
    model = family(forest(), random_state=0, **options)
    if kind == "search":
        model = GridSearchCV(model, {"estimator__max_depth": [1, 2]}, cv=2)
    with warnings.catch_warnings(action="ignore", category=CertificateWarning):
        return model.fit(X, y, **({"groups": np.arange(len(y)) // 3} if kind == "groups" else {}))


@cache
def made(kind):
    return with_errors(100, 1000) if kind == "model" else certificate_of(fitted(kind))


def edited(certificate, path, change):
    """Its JSON with one value changed. ``change`` is the new value, or a function of the old.

    ``certificate`` may be the JSON itself. A path goes on from a position to what that names.
    """
    text = certificate if isinstance(certificate, str) else certificate.to_json()
    plain = parent = json.loads(text)
    for key in path[:-1]:
        parent = parent[key]
        if isinstance(parent, int):
            parent = plain[{"metric": "metrics", "uncopied": "evidence"}.get(key, key)][parent]
    parent[path[-1]] = change(parent[path[-1]]) if callable(change) else change
    return json.dumps(plain)


def is_refused(text):
    try:
        return not Certificate.from_json(text).verify()
    except ValueError as error:
        return "certificate" in str(error)


def figures(node, path=()):
    """The path of every number, taking the first and last of a list of numbers for all."""
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        if isinstance(value, dict | list):
            yield from figures(value, (*path, key))
        elif type(value) in (int, float) and (key in (0, len(node) - 1) or type(key) is str):
            yield (*path, key)


def unnoticed_edits(text, free=()):
    """The figures that can be changed alone, but for names that end in one of ``free``."""
    passed = []
    free = (*free, "n_training_rows", "centre", "spread")  # nothing follows from these
    for path in figures(json.loads(text)):
        changed = edited(text, path, lambda v: v + 1 if type(v) is int else 0.9 * v or 0.01)
        name = ".".join(key for key in path if type(key) is str)
        if not name.endswith(free) and not is_refused(changed):
            passed.append(path)
    return passed


def check_any_damage(text):
    """Each gives a certificate that prints, or a ValueError of ours."""
    for each in damaged(text):
        try:
            certificate = Certificate.from_json(each)
            assert "confidence" in str(certificate)
            certificate.verify()
        except ValueError as error:
            assert "certificate" in str(error), each


def storable_fits():
    """Options, rows and labels that between them bring in all that a fitted model can hold."""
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


def places(node, path=()):
    """The path of every value, taking the first of each list for all."""
    inside = node.items() if isinstance(node, dict) else enumerate(node[:1])
    for key, value in inside:
        yield (*path, key)
        if isinstance(value, dict | list):
            yield from places(value, (*path, key))


def damaged(text):
    odd = [None, True, "", [], {}, 0, 1, 5e-324, 1e308, 2**63, 10**300]
    for *route, last in places(json.loads(text)):
        for value in [*odd, KeyError]:
            plain = parent = json.loads(text)
            for key in route:
                parent = parent[key]
            if value is KeyError:
                del parent[last]
            else:
                parent[last] = value
            yield json.dumps(plain)
