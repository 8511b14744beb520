"""The fast paths give what a plain, slow computation gives."""

import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import approx_fprime
from sklearn.datasets import make_classification
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from sk_pacbayes import GibbsClassifier, PACBayesMajorityVote, certify_predictions, certify_votes
from sk_pacbayes._ensemble.weights.from_training import TrainingVotes
from sk_pacbayes._utils import rows

pytestmark = pytest.mark.filterwarnings("ignore::sk_pacbayes.CertificateWarning")

X, y = make_classification(3000, 8, n_informative=5, n_classes=4, flip_y=0.1, random_state=0)


def plain_shares(trees, X, soft):
    """Voters × rows × classes, through each tree's own public methods."""
    if soft:
        return np.array([tree.predict_proba(X) for tree in trees])
    return np.array([np.eye(4)[tree.predict(X).astype(int)] for tree in trees])


def plain_tally(shares, weights):
    tally = np.zeros(shares.shape[1:])
    for weight, share in zip(weights, shares, strict=True):
        tally += weight * share
    return tally


@pytest.mark.parametrize("voting", ["hard", "soft"])
@pytest.mark.parametrize("method", ["binomial", "tandem"])
@pytest.mark.parametrize("chunk_rows", [97, 4096])
def test_the_vote_and_its_statistics_equal_the_plain_ones(monkeypatch, voting, method, chunk_rows):
    monkeypatch.setattr(rows, "_CHUNK_ROWS", chunk_rows)
    forest = RandomForestClassifier(12, min_samples_leaf=3)
    clf = PACBayesMajorityVote(forest, method=method, voting=voting, random_state=0).fit(X, y)
    shares = plain_shares(clf.estimators_, X, voting == "soft")
    tally = plain_tally(shares, clf.weights_)
    np.testing.assert_allclose(clf.predict_proba(X), tally, atol=1e-14)
    np.testing.assert_array_equal(clf.predict(X), tally.argmax(axis=1))
    np.testing.assert_array_equal(clf.predict_votes(X), shares.argmax(axis=2).T)

    held = clf.holdout_indices_
    loss = 1 - shares[:, held, y[held]]
    overall = clf.certificate_.statistics["overall"]
    np.testing.assert_allclose(clf.voter_risks_, loss.mean(axis=1), atol=1e-13)
    assert overall["joint_error"] == pytest.approx(np.mean((clf.weights_ @ loss) ** 2), abs=1e-13)
    assert overall["errors"] == np.sum(tally[held].argmax(axis=1) != y[held])


@pytest.mark.parametrize("voting", ["hard", "soft"])
def test_a_row_gets_the_same_tally_in_any_batch_and_ties_go_to_the_first_class(voting):
    clf = PACBayesMajorityVote(n_voters=6, posterior="prior", voting=voting, random_state=0)
    whole = clf.fit(X, y).predict_proba(X)
    tied = np.flatnonzero(np.sum(whole == whole.max(axis=1, keepdims=True), axis=1) > 1)[:30]
    assert len(tied) == 30
    for row in tied:
        np.testing.assert_array_equal(clf.predict_proba(X[[row]])[0], whole[row])
        assert clf.predict(X[[row]])[0] == np.flatnonzero(whole[row] == whole[row].max())[0]


@pytest.mark.parametrize("container", [np.asfortranarray, sparse.csc_matrix, sparse.csr_array])
def test_trees_on_column_subsets_vote_as_their_own_predict(container):
    bagging = BaggingClassifier(DecisionTreeClassifier(), 6, max_features=0.5, random_state=0)
    bagging.fit(X[:1000], y[:1000])
    clf = PACBayesMajorityVote(FrozenEstimator(bagging), random_state=0).fit(X[1000:], y[1000:])
    pairs = zip(bagging.estimators_, bagging.estimators_features_, strict=True)
    plain = np.array([tree.predict(X[:, columns]) for tree, columns in pairs]).T
    np.testing.assert_array_equal(clf.predict_votes(container(X)), plain)


def test_counts_stay_exact_past_the_whole_numbers_of_float32():
    n = 2**24 + 3
    truth = np.zeros(n, np.int8)
    truth[0] = 1
    certificate = certify_predictions(truth, np.ones(n, np.int8))
    assert certificate.n == n
    assert certificate.statistics["overall"]["errors"] == n - 1
    assert certificate.empirical_risk == (n - 1) / n


@pytest.mark.parametrize("kind", [PACBayesMajorityVote, GibbsClassifier])
def test_voters_of_weight_zero_are_not_run(kind):
    clf = kind([GaussianNB(), DecisionTreeClassifier()], prior=[0, 1], random_state=0).fit(X, y)
    del clf.estimators_[0].theta_  # it would now fail if it were asked
    np.testing.assert_array_equal(clf.predict(X), clf.estimators_[1].predict(X))
    assert clf.predict_proba(X).shape == (len(X), 4)


@pytest.mark.parametrize("options", [{}, {"holdout": "oob"}, {"method": "tandem"}])
def test_a_fitted_model_holds_only_the_sketchs_byte_for_each_training_row(options):
    def size(n_rows):
        X, y = make_classification(n_rows, 4, random_state=0)
        stumps = RandomForestClassifier(5, max_depth=1)
        clf = PACBayesMajorityVote(stumps, **{"holdout": 100, **options}, random_state=0)
        return len(pickle.dumps(clf.fit(X, y)))

    assert size(20_000) < size(500) + 20_000 + 200


@pytest.mark.parametrize("method", ["binomial", "tandem"])
def test_neither_rows_by_voters_nor_mapped_rows_are_held_whole(monkeypatch, tmp_path, method):
    monkeypatch.setattr(rows, "_CHUNK_ROWS", 1024)
    X, y = make_classification(41_000, 100, random_state=0)
    forest = RandomForestClassifier(100, max_depth=2, random_state=0).fit(X[:1000], y[:1000])
    np.save(tmp_path / "X.npy", X[1000:])
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    clf = PACBayesMajorityVote(FrozenEstimator(forest), method=method, posterior="prior")
    tracemalloc.start()
    clf.fit(mapped, y[1000:]).predict(mapped)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < mapped.nbytes / 4  # a float32 copy of the rows, or of rows × voters, is a half


def test_too_many_voters_for_a_pairwise_bound_are_refused_at_once():
    with pytest.raises(ValueError, match="at most 4096 voters; got 50000"):
        PACBayesMajorityVote(n_voters=50_000, method="tandem").fit(X, y)
    with pytest.raises(ValueError, match="at most 4096 voters; got 5000"):
        certify_votes(np.zeros((4, 5000), int), [0, 1, 0, 1], method="c-bound")


def test_the_margin_c_bound_and_its_gradient_equal_the_plain_ones():
    rng = np.random.default_rng(0)
    truth, weights = rng.integers(3, size=50), rng.dirichlet(np.ones(4))
    shares = rng.dirichlet(np.ones(3), (4, 50)) + np.eye(3)[truth] / 2
    shares *= rng.random((4, 50, 1)) < 0.5  # each voter counts for half of the rows

    def plain(weights):
        margins = []
        for row, label in enumerate(truth):
            tally = weights @ shares[:, row]
            if tally.any():
                margins.append((tally[label] - np.delete(tally, label).max()) / tally.sum())
        return 1 - np.mean(margins) * abs(np.mean(margins)) / np.mean(np.square(margins))

    votes = TrainingVotes(sparse.csr_matrix(shares.reshape(4, -1).T), truth, 3, alike=True)
    value, gradient = votes.c_bound(weights)
    assert value == pytest.approx(plain(weights))
    np.testing.assert_allclose(gradient, approx_fprime(weights, plain), atol=1e-5)


@pytest.mark.parametrize("posterior", ["auto", "tempered"])
def test_training_votes_see_through_a_model_that_only_memorises(posterior):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=1500)
    X = rng.normal(size=(1500, 10)) + 0.4 * y[:, None]  # naive Bayes is the best there is
    models = [GaussianNB(), DecisionTreeClassifier(max_features=1)]
    clf = PACBayesMajorityVote(models, posterior=posterior, voting="hard", random_state=0).fit(X, y)
    assert clf.weights_[0] > clf.weights_[1]


@pytest.mark.parametrize("n_voters", [1, 2, 6, 40])
@pytest.mark.parametrize("posterior", ["prior", "auto"])
def test_stopping_early_on_settled_rows_changes_no_prediction(n_voters, posterior):
    clf = PACBayesMajorityVote(n_voters=n_voters, posterior=posterior, random_state=0).fit(X, y)
    new = np.random.default_rng(0).normal(size=(5000, 8))  # many close votes, and ties
    tally = plain_tally(plain_shares(clf.estimators_, new, soft=False), clf.weights_)
    np.testing.assert_array_equal(clf.predict(new), tally.argmax(axis=1))


@pytest.mark.parametrize("options", [{}, {"min_samples_leaf": 5, "class_weight": "balanced"}])
def test_a_whole_forest_votes_as_its_own_predict(options):
    clf = GibbsClassifier([RandomForestClassifier(6, **options)], random_state=0).fit(X, 10 - y)
    new = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    np.testing.assert_array_equal(clf.predict_votes(new)[:, 0], clf.estimators_[0].predict(new))


@pytest.mark.parametrize("kind", [PACBayesMajorityVote, GibbsClassifier])
def test_rows_that_unchecked_trees_would_misread_are_refused(kind):
    clf = kind(n_voters=2, random_state=0).fit(X, y)
    with pytest.raises(ValueError, match="infinity"):
        clf.predict(np.full((1, 8), np.inf))
    with pytest.raises(ValueError, match="NaN"):
        clf.predict(sparse.csr_matrix(np.full((1, 8), np.nan)))
    with pytest.raises(ValueError, match="3 features"):
        clf.predict(X[:, :3])
