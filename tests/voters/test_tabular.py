"""The voters of ``estimator="tabular"``."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import make_circles
from sklearn.ensemble import VotingClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks
from support.simulated_votes import WORLDS, flagged, run
from support.tools import NAMES, both, cases, clopper_pearson, data, forest, training_rows

from sk_pacbayes import GibbsClassifier, PACBayesMajorityVote
from sk_pacbayes._ensemble.voters.built_in import Tabular
from sk_pacbayes._tabular import models

VOTERS = dict(Tabular().named_voters())
each_voter = pytest.mark.parametrize("name", VOTERS)
pytestmark = pytest.mark.filterwarnings(
    "error", "ignore::sk_pacbayes.CertificateWarning", "ignore:Training interrupted"
)


def vote(**options):
    return PACBayesMajorityVote("tabular", random_state=0, **options)


def voter(name, **options):
    return clone(VOTERS[name]).set_params(random_state=0, **options)


def table(n=240, seed=0):
    """The label says whether the colour is one of two, which no order of the codes shows."""
    rng = np.random.default_rng(seed)
    colour = rng.choice(["amber", "blue", "cyan", "dun", "ecru"], n)
    columns = {
        "id": [f"c{seed}-{row}" for row in range(n)],
        "colour": colour.tolist(),
        "age": np.where(rng.random(n) < 0.2, np.nan, rng.normal(40, 10, n)),
        "empty": np.full(n, np.nan),
        "constant": np.ones(n),
    }
    return columns, np.isin(colour, ["blue", "dun"])


@pytest.fixture(scope="module")
def fitted():
    columns, y = table()
    return vote(posterior="prior").fit(pd.DataFrame(columns), y)


@pytest.fixture
def short_training(monkeypatch):
    for name in ("_TREES", "_ROUNDS", "_FEWEST_EPOCHS", "_MOST_EPOCHS"):
        monkeypatch.setattr(models, name, 4)


def test_the_vote_beats_a_forest_on_a_slanted_boundary():
    X = np.random.default_rng(0).normal(size=(3000, 10))
    y = X.sum(axis=1) > 0
    ours, trees = vote(), PACBayesMajorityVote("forest", random_state=0)
    for clf in (ours, trees):
        clf.fit(X[:600], y[:600])
    assert 1 - ours.score(X[600:], y[600:]) < ours.bound_ < trees.bound_ / 2
    held = ours.holdout_indices_
    errors = np.sum(ours.predict(X[held]) != y[held])
    assert ours.bound_ == pytest.approx(clopper_pearson(errors, held.size))


@pytest.mark.parametrize("method", ["binomial", "tandem"])
def test_a_voter_with_next_to_no_weight_has_none_and_is_not_run(method):
    X, y = make_circles(300, noise=0.15, factor=0.5, random_state=0)
    clf = vote(method=method, prior=[1, 1, 0.01, 1]).fit(X, y)
    linear = clf.voter_names_.index("linear")
    assert clf.weights_[linear] == clf.certificate_.weights[linear] == 0
    assert clf.certificate_.verify()
    del clf.estimators_[linear].model_
    assert clf.score(X, y) > 0.9


def test_a_voter_without_weight_stays_a_draft_and_the_others_learn_every_row(tmp_path):
    X, y = data(150)
    prior = [1, 0, 1, 1]
    finished = vote(posterior="prior").fit(X, y)
    clf = vote(prior=prior).fit(X, y)
    rounds = [each.estimators_[1].model_.n_iter_ for each in (clf, finished)]
    assert rounds == [30, 60]
    for i in np.flatnonzero(clf.weights_):
        ours, theirs = clf.estimators_[i], finished.estimators_[i]
        assert_array_equal(ours.predict_proba(X), theirs.predict_proba(X))
    held = clf.holdout_indices_
    cached = vote(prior=prior, memory=tmp_path).fit(X, y)
    assert_array_equal(cached.predict_votes(X[held]), clf.predict_votes(X[held]))
    assert_array_equal(cached.voter_risks_, clf.voter_risks_)


def test_an_argument_for_a_voter_without_weight_reaches_no_other(short_training):
    X, y = data(60)
    plain, weighted = (vote(prior=[1, 1, 0, 1]) for _ in range(2))
    weighted.fit(X, y, linear__sample_weight=1 + 9 * y)
    assert_allclose(weighted.predict_proba(X), plain.fit(X, y).predict_proba(X))


def test_small_weights_stay_in_a_prior_and_in_a_tempered_gibbs_classifier(short_training):
    prior = np.array([1, 1, 1e-3, 1])
    assert_allclose(vote(prior=prior, posterior="prior").fit(*data()).weights_, prior / prior.sum())
    clf = GibbsClassifier("tabular", prior=prior, lam=0.1, random_state=0).fit(*data())
    tempered = prior * np.exp(-0.1 * clf.certificate_.n * clf.voter_risks_)
    assert_allclose(clf.weights_, tempered / tempered.sum())


@both
def test_a_prior_names_the_voters(kind, short_training):
    names = ["extra-trees", "boosting", "linear", "network"]
    prior = dict.fromkeys(sorted(names), 0) | {"linear": 1, "network": 3}
    clf = kind("tabular", prior=prior, random_state=0).fit(*data(60))
    assert clf.voter_names_ == names
    assert_allclose(clf.prior_, [0, 0, 0.25, 0.75])
    assert clf.certificate_.verify()


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_every_voter_learns_from_a_table_as_it_comes(frame):
    (columns, y), (new, truth) = table(), table(seed=1)
    clf = vote(posterior="prior").fit(frame(columns), y)
    assert np.mean(clf.predict_votes(frame(new)) != truth[:, None], axis=0).max() < 0.02


def test_the_certifying_rows_change_no_voter(short_training):
    columns, y = table()
    X = pd.DataFrame(columns)
    first, other = vote().fit(X, y), X.copy()
    held = first.holdout_indices_
    other.loc[held, ["colour", "age", "empty"]] = "rose", 1e6, 3.0
    second = vote().fit(other, np.where(np.isin(np.arange(y.size), held), ~y, y))
    assert_array_equal(second.predict_proba(X), first.predict_proba(X))


def test_a_row_gets_the_same_output_in_any_batch(fitted):
    X = pd.DataFrame(table(300, seed=1)[0])
    X.loc[5, ["colour", "age"]] = "rose", 1e9
    alone = np.vstack([fitted.predict_proba(X.iloc[[row]]) for row in (0, 5, 299)])
    assert_array_equal(alone, fitted.predict_proba(X)[[0, 5, 299]])


def test_it_comes_back_from_pickle_and_skops(fitted):
    X, stored = pd.DataFrame(table(seed=1)[0]), skops.io.dumps(fitted)
    trusted = skops.io.get_untrusted_types(data=stored)
    for copy in (pickle.loads(pickle.dumps(fitted)), skops.io.loads(stored, trusted=trusted)):
        assert_array_equal(copy.predict_proba(X), fitted.predict_proba(X))


def test_worker_processes_change_nothing_and_say_nothing(capfd):
    X, y = data(300, n_features=80, class_sep=0.5)
    alone, shared = vote().fit(X, y), vote(n_jobs=2).fit(X, y)
    assert shared.bound_ == alone.bound_
    assert_array_equal(shared.predict_proba(X), alone.predict_proba(X))
    assert capfd.readouterr() == ("", "")


def awkward_inputs():
    X, y = data(60)
    return {
        "two rows": (X[:2], [0, 1], {}),
        "four rows": (X[:4], [0, 1, 2, 3], {}),
        "one class": (X, np.zeros(60), {}),
        "classes of one row": (X, np.r_[3:9, y[6:]], {}),
        "only empty columns": (np.full((60, 2), np.nan), y, {}),
        "only constant columns": (np.ones((60, 2)), y, {}),
        "only an identifier": (pd.DataFrame({"id": [f"c{i}" for i in range(60)]}), y, {}),
        "nullable numbers": (pd.DataFrame({"n": pd.array([1, None, 3] * 20, "Int64")}), y, {}),
        "a vast range": (10.0 ** np.r_[np.linspace(-323, -315, 50), 20:30][:, None], y, {}),
        "groups": (X, NAMES[y], {"groups": np.arange(60) // 3}),
        "a class without weight": (X, y, {"sample_weight": y}),
        "weights far apart": (X, y, {"sample_weight": 1e6**y}),
    }


@cases(awkward_inputs())
def test_it_takes_what_a_forest_takes(case, short_training):
    X, y, options = case
    clf = vote().fit(X, y, **options)
    assert_allclose(clf.predict_proba(X).sum(axis=1), 1)
    assert clf.certificate_.verify()


def expected_failures(estimator):
    split = "Repeating a row changes the inner split, and a weight does not."
    failures = {f"check_sample_weight_equivalence_on_{k}_data": split for k in ("dense", "sparse")}
    if isinstance(estimator, GibbsClassifier):
        failures["check_classifiers_train"] = "Voters that tie are drawn at random."
    return failures


@parametrize_with_checks(
    [PACBayesMajorityVote(), GibbsClassifier()], expected_failed_checks=expected_failures
)
def test_common_check_passes(estimator, check, short_training):
    check(estimator)


def test_one_training_row_may_hold_all_the_weight(short_training):
    X, y = data(12)
    for row in training_rows(vote(posterior="prior").fit(X, y), 12)[:4]:
        assert set(vote().fit(X, y, np.eye(12)[row]).predict(X)) == {y[row]}


@each_voter
def test_weights_decide_between_rows_that_disagree(name):
    X, y = data(60, classes=2, class_sep=3)
    weights = np.repeat([1e-3, 2e-2], 60)
    model = voter(name).fit(np.vstack([X, X]), np.r_[1 - y, y], weights)
    assert model.score(X, y) > 0.9


@each_voter
def test_a_narrow_sparse_table_is_the_dense_one(name):
    X, y = data(60)
    X[X < 0] = 0
    dense, thin = voter(name).fit(X, y), voter(name).fit(sparse.csr_array(X), y)
    assert_allclose(thin.predict_proba(X), dense.predict_proba(sparse.csc_matrix(X)))


@each_voter
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_the_last_columns_of_a_wide_table_are_found(name, form):
    rng, y = np.random.default_rng(0), np.arange(160) % 2
    X = 1.0 * (rng.random((160, 3 * models.MOST_COLUMNS)) < 0.01)
    X[:, -40:] = y[:, None]
    assert voter(name).fit(form(X[:80]), y[:80]).score(X[80:], y[80:]) > 0.95


@each_voter
def test_a_stray_value_does_not_flatten_its_column(name):
    X = np.random.default_rng(0).normal(size=(300, 1))
    y = X[:, 0] > 0.3
    X[:3] = 999_999
    assert voter(name).fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.85


@each_voter
def test_common_categories_count_among_thousands_of_rare_ones(name):
    codes = np.r_[np.repeat(np.arange(1100), 2)[::-1][:1200], np.repeat([2000, 2001], 60)]
    model = voter(name, categorical=[0]).fit(codes[:, None], codes == 2000)
    assert model.predict([[2000], [2001], [1000], [np.nan]]).tolist() == [True, False, False, False]


@pytest.mark.parametrize("name", ["boosting", "linear", "network"])
def test_hundreds_of_categories_all_count(name):
    rng = np.random.default_rng(0)
    codes, label_of = rng.integers(200, size=(1200, 1)), rng.integers(3, size=200)
    model = voter(name, categorical=[0]).fit(codes, label_of[codes[:, 0]])
    assert model.score(np.arange(200)[:, None], label_of) > 0.95


@pytest.mark.parametrize("routing", [False, True])
def test_a_column_that_names_the_group_does_not_displace_the_others(routing):
    rng, who = np.random.default_rng(0), np.repeat(np.arange(400), 4)
    y = rng.integers(2, size=400)[who]
    X = pd.DataFrame({"patient": [f"p{each}" for each in who], "x": y + rng.normal(0, 0.4, 1600)})
    with config_context(enable_metadata_routing=routing):
        clf = vote(posterior="prior", voting="hard").fit(X, y, groups=who)
    assert clf.voter_risks_[1:].max() < 0.2  # x alone errs on 11%


def test_past_the_limit_on_classes_boosting_learns_the_commonest(monkeypatch):
    monkeypatch.setattr(models.BoostingVoter, "_most_classes", 2)
    y = np.repeat([0, 1, 2], [20, 40, 40])
    shares = voter("boosting").fit(np.eye(3)[y], y).predict_proba(np.eye(3))
    assert not shares[:, 0].any()
    assert shares[1:].argmax(axis=1).tolist() == [1, 2]


def test_an_interruption_of_the_network_is_passed_on(monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(MLPClassifier, "_backprop", interrupt)
    with pytest.raises(KeyboardInterrupt):
        voter("network").fit(*data(30))


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"holdout": "oob"}, "'tabular' learns from every row"),
        ({"n_voters": 3}, "n_voters=3 has no meaning"),
        ({"estimator": "Tabular"}, "'tabular', 'forest' or None"),
        ({"prior": {"svm": 1}}, "'network'"),
    ],
)
@both
def test_a_refusal_names_the_cause(kind, options, reason):
    with pytest.raises(ValueError, match=reason):
        kind("tabular").set_params(**options).fit(*data())


@both
def test_the_default_is_tabular_unless_only_a_forest_will_do(kind, short_training):
    X, y = data(60)

    def shares(*estimator, **options):
        return kind(*estimator, random_state=0, **options).fit(X, y).predict_proba(X)

    assert_array_equal(shares(), shares("tabular"))
    assert_array_equal(shares(n_voters=2), shares("forest", n_voters=2))
    assert_array_equal(shares(holdout="oob"), shares("forest", holdout="oob"))
    assert len(kind("forest").fit(X, y).estimators_) == (5 if kind is GibbsClassifier else 100)


@both
@pytest.mark.parametrize("estimator", [None, "forest"])
def test_built_in_voters_have_no_parameters_to_set(kind, estimator):
    with pytest.raises(ValueError, match=r"estimator__max_depth .* pass it as estimator"):
        kind(estimator).set_params(estimator__max_depth=4)
    clf = kind(estimator).set_params(estimator__max_depth=4, estimator=forest())
    assert clf.estimator.max_depth == 4


@both
def test_a_uniform_prior_replaces_an_ensembles_own_weights(kind):
    ensemble = VotingClassifier([("a", forest()), ("b", forest())], weights=[1, 3])
    assert kind(ensemble).fit(*data()).prior_.tolist() == [0.25, 0.75]
    assert kind(ensemble, prior="uniform").fit(*data()).prior_.tolist() == [0.5, 0.5]


def test_the_default_gibbs_classifier_is_its_best_voter_and_pays_for_the_choice():
    X, y = data(600, class_sep=0.7)
    clf = GibbsClassifier(random_state=0).fit(X, y)
    held = clf.holdout_indices_
    votes = clf.predict_votes(X)
    errors = np.sum(votes[held] != y[held, None], axis=0)
    assert clf.weights_.tolist() == (errors == errors.min()).tolist()
    assert_array_equal(clf.predict(X), votes[:, errors.argmin()])
    assert clf.bound_ == pytest.approx(clopper_pearson(errors.min(), held.size, 0.05 / 4))
    assert clf.certificate_.verify()


@both
def test_the_default_bounds_hold_against_a_known_truth(kind, short_training):
    def fit(world, rng):
        X, y, _ = world.draw(rng)
        return kind(random_state=int(rng.integers(2**31))).fit(X, y)

    rng = np.random.default_rng(0)
    runs = [run(fit, WORLDS["forest"], rng) for _ in range(15)]
    assert not flagged(runs)
    assert 0.01 < np.mean([each.slack for each in runs]) < 0.08
