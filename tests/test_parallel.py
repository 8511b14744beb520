"""Where the work runs changes no result."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier, VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from support.witnesses import Fatal, Interrupting, Traveller, Watcher

from sk_pacbayes import GibbsClassifier, PACBayesMajorityVote
from sk_pacbayes._utils import rows

pytestmark = pytest.mark.filterwarnings("ignore::sk_pacbayes.CertificateWarning")

X, y = make_classification(900, 8, n_informative=5, n_classes=3, random_state=0)
GROUPS = np.random.default_rng(0).integers(300, size=900)
CASES = {
    "default vote": (PACBayesMajorityVote, {"n_voters": 13}, {}),
    "default Gibbs": (GibbsClassifier, {"n_voters": 3}, {}),
    "out of bag": (PACBayesMajorityVote, {"n_voters": 13, "holdout": "oob"}, {}),
    "list": (PACBayesMajorityVote, {"estimator": [GaussianNB(), ExtraTreesClassifier(3)]}, {}),
    "soft copies with groups": (
        GibbsClassifier,
        {"estimator": GaussianNB(), "n_voters": 4, "voting": "soft"},
        {"groups": GROUPS},
    ),
}


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(rows, "_CHUNK_ROWS", 50)


@pytest.fixture(scope="module")
def client():
    options = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(
        host="127.0.0.1",
        processes=True,
        n_workers=2,
        threads_per_worker=1,
        scheduler_kwargs=options,
    )
    with cluster, Client(cluster) as client:
        yield client


def results(case, **options):
    kind, params, fit_params = CASES[case]
    clf = kind(**params, **options, random_state=0).fit(X, y, **fit_params)
    return clf.certificate_, clf.predict(X).tolist(), clf.predict_proba(X).tolist()


@pytest.mark.parametrize("backend", [None, "threading", "loky"])
@pytest.mark.parametrize("case", CASES)
def test_threads_and_processes_give_the_same_result(case, backend):
    expected = results(case)
    with joblib.parallel_config(**({"backend": backend} if backend else {})):
        assert results(case, n_jobs=2) == expected


def test_a_backend_that_cannot_stream_gives_the_same_result():
    """In a process of its own: this backend forks, which is unsafe beside other tests' threads."""
    script = """
import joblib
from sklearn.datasets import load_iris
from sk_pacbayes import PACBayesMajorityVote

for options in ({}, {"backend": "multiprocessing", "n_jobs": 2}):
    with joblib.parallel_config(**options):
        clf = PACBayesMajorityVote(n_voters=13, random_state=0).fit(*load_iris(return_X_y=True))
    print(clf.bound_, clf.weights_.tolist())
"""
    root = Path(__file__).parents[1]
    alone, forked = subprocess.check_output([sys.executable, "-c", script], cwd=root).splitlines()
    assert forked == alone


def test_a_forest_fitted_in_parts_has_the_trees_of_the_whole():
    forest = RandomForestClassifier(23, random_state=7)
    clf = PACBayesMajorityVote(forest, verbose=1, random_state=0).fit(X, y)
    training = np.delete(np.arange(len(y)), clf.holdout_indices_)
    plain = [tree.predict(X) for tree in forest.fit(X[training], y[training]).estimators_]
    np.testing.assert_array_equal(clf.predict_votes(X).T, plain)


@pytest.mark.parametrize("case", CASES)
def test_dask_gives_the_same_result(client, case):
    expected = results(case)
    with joblib.parallel_config(backend="dask"):
        assert results(case) == expected


def test_there_is_no_bound_in_a_task_that_a_dask_worker_hands_out(client):
    member = OneVsRestClassifier(PACBayesMajorityVote(n_voters=2, random_state=0), n_jobs=2)
    model = VotingClassifier([("leaky", make_pipeline(PCA(), member))], n_jobs=2)
    with joblib.parallel_config(backend="dask"):
        model.fit(X, y)
    for vote in model.estimators_[0][-1].estimators_:
        assert [caveat.code for caveat in vote._certificate.voiding] == ["in-worker"]


def test_on_dask_a_model_travels_once_for_each_worker(client, tmp_path):
    model = Traveller(tmp_path).fit(X, y)
    clf = PACBayesMajorityVote(FrozenEstimator(model), random_state=0)
    with joblib.parallel_config(backend="dask"):
        clf.fit(X, y)
    calls = [line.split() for line in (tmp_path / "calls").read_text().splitlines()]
    assert sum(int(size) for _, _, size in calls) == len(X)
    assert len(calls) == 18
    assert str(os.getpid()) not in {process for process, _, _ in calls}
    assert len({copy for _, copy, _ in calls}) == 2


def test_a_dask_worker_that_dies_in_fit_changes_no_result(client, tmp_path):
    def fit(fatal):
        return PACBayesMajorityVote(fatal, n_voters=6, random_state=0).fit(X, y)

    expected = fit(Fatal(None))
    with joblib.parallel_config(backend="dask"):
        survivor = fit(Fatal(tmp_path / "died", spared=os.getpid()))
    assert (tmp_path / "died").exists()
    assert survivor.certificate_ == expected.certificate_
    client.wait_for_workers(2)


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_jobs_inside_a_parallel_search_stay_within_the_cores(monkeypatch, tmp_path, backend):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    clf = PACBayesMajorityVote(Watcher(tmp_path), n_voters=8, n_jobs=-1, random_state=0)
    with joblib.parallel_config(backend=backend):
        cross_validate(clf, X, y, cv=2, n_jobs=-1, error_score="raise")
    # Every core already has an outer worker, so each of the two fits keeps to its own thread.
    assert 1 <= len(list(tmp_path.iterdir())) <= 2


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_the_fit_and_leaves_no_bound(n_jobs):
    clf = PACBayesMajorityVote(DecisionTreeClassifier(), n_voters=2, random_state=0).fit(X, y)
    Interrupting.reset()
    # A shell starts a background job with Ctrl-C ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    clf.set_params(estimator=Interrupting(), n_voters=200, n_jobs=n_jobs)
    try:
        with joblib.parallel_config(backend="threading"), pytest.raises(KeyboardInterrupt):
            clf.fit(X, y)
    finally:
        Interrupting.released.set()
        signal.signal(signal.SIGINT, handler)
    assert Interrupting.started < 10
    with pytest.raises(NotFittedError):
        clf.predict(X)
    assert not hasattr(clf, "bound_")


@pytest.mark.parametrize("with_tqdm", [True, False])
def test_progress_shows_each_stage_and_changes_no_result(capsys, monkeypatch, with_tqdm):
    if not with_tqdm:
        monkeypatch.setitem(sys.modules, "tqdm", None)
    expected = results("default vote")
    assert capsys.readouterr() == ("", "")
    assert results("default vote", verbose=1) == expected
    shown = capsys.readouterr().err
    for words in ("Fitting voters", "13/13", "Evaluating voters", "270/270", "Optimising weights"):
        assert words in shown
    assert ("100%" in shown) == with_tqdm
