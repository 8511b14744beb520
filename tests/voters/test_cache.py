"""``memory`` reuses voters when nothing that they depend on has changed, and only then."""

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from support.tools import Spy, both, cases, clopper_pearson, data, forest, quiet, watch

from sk_pacbayes import GibbsClassifier, PACBayesMajorityVote
from sk_pacbayes.priors import LearnedPrior

pytestmark = quiet

X, y = data()


def assert_same(first, second, rows=X):
    assert first.certificate_.to_json() == second.certificate_.to_json()
    np.testing.assert_array_equal(first.predict_proba(rows), second.predict_proba(rows))


@both
@cases(
    {
        "default": {"n_voters": 2},
        "out of bag": {"estimator": forest(), "holdout": "oob"},
        "copies out of bag": {"estimator": GaussianNB(), "n_voters": 3, "holdout": "oob"},
        "pipeline": {"estimator": make_pipeline(StandardScaler(), forest(random_state=None))},
        "list": {"estimator": [forest(random_state=None), GaussianNB()]},
        "frozen": {"estimator": FrozenEstimator(forest().fit(*data(seed=1)))},
    }
)
def test_results_are_those_without_memory(kind, case, tmp_path):
    changes = [{"posterior": "prior"}, {}, {}]
    if "holdout" not in case:
        changes += [
            {"prior": LearnedPrior(), **more} for more in ({}, {"voting": "soft"}, {"cv": 2})
        ]
    for change in changes:
        plain = kind(random_state=0, **case, **change)
        assert_same(clone(plain).set_params(memory=tmp_path).fit(X, y), plain.fit(X, y))


@pytest.mark.parametrize("estimator", ["forest", "tabular"])
def test_a_frame_with_text_is_cached(estimator, tmp_path):
    frame = pd.DataFrame({"x": X[:, 0], "word": np.array(["a", "b", "c"])[y]})
    clf = PACBayesMajorityVote(estimator, memory=tmp_path, random_state=0)
    first = clone(clf).fit(frame, y)
    assert_same(clf.fit(frame.copy(), y), first, frame)
    entries = {"forest": 2, "tabular": 3}  # the voters, their votes, and the tabular drafts
    assert len(list(tmp_path.rglob("output.pkl"))) == entries[estimator]


def cached(folder, **options):
    options = {"estimator": [Spy(1), Spy(2)], "random_state": 0} | options
    return PACBayesMajorityVote(memory=str(folder), **options)


@cases(
    {
        "lam": {"posterior": "tempered", "lam": 3.0},
        "method": {"method": "tandem"},
        "delta": {"delta": 0.01},
        "prior": {"prior": [1, 2]},
        "workers": {"n_jobs": 2, "verbose": 1},
    }
)
def test_the_voters_are_not_fitted_again(case, tmp_path):
    cached(tmp_path).fit(X, y)
    seen = watch()
    with joblib.parallel_config(backend="threading"):
        cached(tmp_path, **case).fit(X.copy(), y.copy())
    assert not seen


def with_frozen(seed):
    return {"estimator": [Spy(), FrozenEstimator(GaussianNB().fit(*data(seed=seed)))]}


@cases(
    {
        "rows": ({}, {"X": X + 1e-9}),
        "labels": ({}, {"y": (y + 1) % 3}),
        "groups": ({}, {"groups": np.arange(150)}),
        "weights": ({}, {"sample_weight": np.full(150, 2.0)}),
        "arguments": ({}, {"note": "other"}),
        "seed": ({"random_state": 1}, {}),
        "split": ({"holdout": 0.4}, {}),
        "parameter": ({"estimator": [Spy(3), with_frozen(1)["estimator"][1]]}, {}),
        "frozen state": (with_frozen(2), {}),
    }
)
def test_a_change_is_never_served_from_the_cache(case, tmp_path):
    arguments = {"X": X, "y": y, "sample_weight": np.ones(150), "note": "first"}
    cached(tmp_path, **with_frozen(1)).fit(**arguments)
    seen = watch()
    cached(tmp_path, **with_frozen(1)).fit(**arguments)
    assert not seen
    cached(tmp_path, **with_frozen(1) | case[0]).fit(**arguments | case[1])
    assert seen


def test_another_version_of_scikit_learn_misses(tmp_path, monkeypatch):
    clf = cached(tmp_path).fit(X, y)
    monkeypatch.setattr(sklearn, "__version__", sklearn.__version__ + ".post1")
    seen = watch()
    clf.fit(X, y)
    assert seen


def double(rows):
    return rows * 2


def test_old_voters_after_a_change_of_code_still_get_a_true_bound(tmp_path, monkeypatch):
    clf = cached(tmp_path, estimator=make_pipeline(FunctionTransformer(double), forest()))
    before = clf.fit(X, y).bound_
    monkeypatch.setattr(double, "__code__", (lambda rows: -rows).__code__)
    held = clf.fit(X, y).holdout_indices_
    errors = np.sum(clf.predict(X[held]) != y[held])
    assert before < clf.bound_ == pytest.approx(clopper_pearson(errors, held.size))


def test_a_frozen_voter_from_the_cache_is_still_a_copy(tmp_path):
    clf = cached(tmp_path, **with_frozen(1)).fit(X, y).fit(X, y)
    before = clf.estimators_[1].predict(X)
    clf.estimator[1].estimator.fit(X, (y + 1) % 3)
    np.testing.assert_array_equal(clf.estimators_[1].predict(X), before)


@pytest.mark.parametrize("name", ["output.pkl", "func_code.py", "metadata.json"])
@pytest.mark.parametrize("length", [0, 14, 60, -3])
def test_a_cut_file_is_made_again(name, length, tmp_path):
    first = cached(tmp_path).fit(X, y)
    for path in tmp_path.rglob(name):
        path.write_bytes(path.read_bytes()[:length])
    assert_same(cached(tmp_path).fit(X, y), first)
    seen = watch()
    assert_same(cached(tmp_path).fit(X, y), first)
    assert not seen


def test_a_lambda_still_fits_and_says_that_nothing_is_cached(tmp_path):
    steps = make_pipeline(FunctionTransformer(lambda rows: rows), forest())
    with pytest.warns(UserWarning, match="memory is not used"):
        clf = cached(tmp_path, estimator=steps).fit(X, y)
    assert_same(clf, clone(clf).set_params(memory=None).fit(X, y))


def test_parallel_workers_share_a_folder(tmp_path):
    def search(memory, n_jobs):
        clf = GibbsClassifier(forest(), memory=memory, random_state=0)
        grid = {"lam": [1.0, 10.0, 100.0]}
        return GridSearchCV(clf, grid, cv=2, n_jobs=n_jobs, error_score="raise").fit(X, y)

    shared, plain = search(joblib.Memory(tmp_path, verbose=0), 2), search(None, None)
    scores = [each.cv_results_["mean_test_score"] for each in (shared, plain)]
    np.testing.assert_array_equal(*scores)
    assert len(list(tmp_path.rglob("output.pkl"))) <= 3  # two folds, and the refit


def test_a_bad_memory_is_named():
    with pytest.raises(ValueError, match="'memory' should be"):
        PACBayesMajorityVote(memory=3).fit(X, y)
