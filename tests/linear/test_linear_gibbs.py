"""LinearGibbsClassifier: its bound by hand, its draws, its input, and its place in scikit-learn."""

import io
import json
import pickle
import tracemalloc
from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import skops.io
from scipy import sparse, stats
from scipy.optimize import minimize
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from support.tools import NAMES, cases, data, quiet, training_rows

from sk_pacbayes import (
    Certificate,
    CertificateWarning,
    CertifiedClassifier,
    LinearGibbsClassifier,
    PosteriorDisplay,
    TemperatureDisplay,
    bounds,
)
from sk_pacbayes.metrics import Recall

pytestmark = quiet
METHODS = ["kl", "mcallester", "catoni", "hoeffding"]


def linear(**options):
    return LinearGibbsClassifier(**{"random_state": 0} | options)


def split_at(certifies):
    return PredefinedSplit(np.where(certifies, 0, -1))


def in_odd_units(n=300, classes=2):
    X, y = data(n, classes)
    return X * [1, 1e3, 1e-3, 5, 1] + [0, -5e3, 1, 0, 1e6], y


def standardised(clf, X):
    """The rows with their constant, and the mean's weights for them, from public attributes."""
    training = X[training_rows(clf, len(X))]
    means = training.mean(axis=0)
    spreads = training.std(axis=0)
    rows = np.c_[(X - means) / spreads, np.ones(len(X))]
    return rows, np.c_[clf.coef_ * spreads, clf.intercept_ + clf.coef_ @ means]


def expected_errors(clf, X, y):
    return 1 - np.sum(clf.predict_proba(X) * (y[:, None] == clf.classes_), axis=1)


class TestByHand:
    @pytest.mark.parametrize("method", METHODS)
    def test_the_bound_pays_for_the_divergence_and_for_every_choice(self, method):
        X, y = in_odd_units()
        clf = linear(method=method).fit(X, y)
        rows, weights = standardised(clf, X)
        margins = (2 * y - 1) * (rows @ weights[0]) / (clf.sigma_ * np.linalg.norm(rows, axis=1))
        risk = stats.norm.sf(margins[clf.holdout_indices_]).mean()
        certificate = clf.certificate_
        prices = {"sigma": 3}
        options = {}
        if method in ("catoni", "hoeffding"):
            prices["lambda"] = {"catoni": 3, "hoeffding": 2}[method]  # at 180 rows
            options["lam"] = certificate.posterior.lam
        delta = 0.05 / np.prod(list(prices.values()))
        formula = getattr(bounds, f"{method}_bound")
        assert clf.bound_ == pytest.approx(
            formula(risk, certificate.kl, 180, delta=delta, **options)
        )
        assert dict(certificate.headline.prices) == prices
        assert certificate.verify()

    def test_on_all_rows_the_bound_is_the_least_that_any_mean_has(self):
        X, y = data(200, 2)
        rows = np.c_[X, np.ones(200)]
        signed = (2 * y - 1)[:, None] * rows / np.linalg.norm(rows, axis=1, keepdims=True)

        def bound_at(weights):
            return bounds.kl_bound(
                stats.norm.sf(signed @ weights).mean(), weights @ weights / 2, 200
            )

        clf = linear(method="kl", holdout=1.0).fit(X, y)
        assert clf.holdout_indices_.size == 200
        assert clf.bound_ == pytest.approx(
            bound_at(np.r_[clf.coef_[0], clf.intercept_] / clf.sigma_)
        )
        assert clf.bound_ == pytest.approx(minimize(bound_at, np.zeros(6)).fun, rel=1e-3)

    @pytest.mark.parametrize("classes", [2, 3])
    def test_chances_and_predictions_are_those_of_drawing_whole_models(self, classes):
        X, y = in_odd_units(classes=classes)
        clf = linear().fit(X, y)
        rows, weights = standardised(clf, X)
        # On the way between two rows of different classes, the draws disagree.
        way = np.linspace(0, 1, 500)[:, None]
        first, last = clf.predict_proba(X)[:, :2].argmax(axis=0)
        X, rows = (way * table[first] + (1 - way) * table[last] for table in (X, rows))
        unsure = [np.abs(clf.predict_proba(X)[:, 0] - aim).argmin() for aim in (0.1, 0.5, 0.8)]
        noise = np.random.default_rng(0).normal(size=(20_000, *weights.shape))
        scores = (weights + clf.sigma_ * noise) @ rows[unsure].T
        labels = (scores[:, 0] > 0) * 1 if classes == 2 else scores.argmax(axis=1)
        shares = np.eye(classes)[labels].mean(axis=0)
        assert shares.max() < 0.99
        np.testing.assert_allclose(clf.predict_proba(X[unsure]), shares, atol=0.015)
        predicted = clf.predict(np.tile(X[unsure], (20_000, 1))).reshape(-1, 3)
        np.testing.assert_allclose(np.eye(classes)[predicted].mean(axis=0), shares, atol=0.02)

    def test_the_prior_never_depends_on_the_certifying_rows(self, monkeypatch):
        """With the search switched off, the posterior is the prior at its first width."""

        def stay(objective, start, **options):
            return minimize(lambda _: 0.0, start)

        monkeypatch.setattr("sk_pacbayes._linear.search.minimize", stay)
        X, y = data(300)
        first = linear().fit(X, y)
        certifying = first.holdout_indices_
        X[certifying] *= 100
        y[certifying] = np.roll(y[certifying], 1)
        second = linear().fit(X, y)
        assert first.sigma_ == second.sigma_
        np.testing.assert_array_equal(first.coef_, second.coef_)
        monkeypatch.undo()

        moved = linear().fit(X, y)
        distance = np.linalg.norm(standardised(moved, X)[1] - standardised(first, X)[1])
        assert moved.certificate_.kl == pytest.approx((distance / moved.sigma_) ** 2 / 2)
        assert moved.certificate_.kl > 0.1

    def test_each_group_counts_once(self):
        X, y = data(300)
        groups = np.sqrt(np.arange(300) * 10).astype(int)
        clf = linear().fit(X, y, groups=groups)
        chosen = clf.holdout_indices_
        means = pd.Series(expected_errors(clf, X, y)[chosen]).groupby(groups[chosen]).mean()
        assert not set(means.index) & set(np.delete(groups, chosen))
        assert (clf.certificate_.n, clf.certificate_.unit) == (len(means), "groups")
        assert clf.certificate_.empirical_risk == pytest.approx(means.mean(), abs=1e-8)
        assert clf.certificate_.verify()

    @pytest.mark.parametrize("learned", [1, 2, 3])
    def test_a_class_without_training_rows_is_always_an_error(self, learned):
        X, y = data(300, learned + 1, n_informative=4)
        certifies = (y == 0) | (np.arange(300) % 2 == 0)
        clf = linear(holdout=split_at(certifies))
        with pytest.warns(CertificateWarning, match="no training rows"):
            certificate = clf.fit(X, y).certificate_
        assert not clf.predict_proba(X)[:, 0].any() and clf.predict(X).min() == 1
        assert certificate.class_bounds[0] == 1
        assert certificate.empirical_risk == pytest.approx(
            expected_errors(clf, X, y)[certifies].mean(), abs=1e-8
        )
        scores = X @ clf.coef_.T + clf.intercept_
        plain = scores[:, 0] > 0 if learned == 1 else scores.argmax(axis=1)
        np.testing.assert_array_equal(plain, clf.predict_proba(X).argmax(axis=1))
        assert certificate.verify()

    def test_rows_entered_twice_give_a_true_bound(self):
        rng = np.random.default_rng(0)
        X = np.tile(rng.normal(size=(150, 400)), (3, 1))
        certificate = linear().fit(X, np.tile(rng.integers(2, size=150), 3)).certificate_
        assert certificate.empirical_risk < 0.3 and certificate.bound > 0.5
        assert certificate.verify()


class TestInput:
    @pytest.mark.parametrize("share", [0.6, 1.0])
    def test_the_order_of_the_rows_matters_only_to_the_split(self, share):
        X, y = data(300)
        certifies = np.arange(300) < 300 * share
        order = np.random.default_rng(0).permutation(300)
        first = linear(holdout=split_at(certifies)).fit(X, y)
        second = linear(holdout=split_at(certifies[order])).fit(X[order], y[order])
        assert first.bound_ == pytest.approx(second.bound_, abs=1e-9)
        np.testing.assert_allclose(first.coef_, second.coef_, atol=1e-6)

    def test_the_units_of_a_column_do_not_matter(self):
        plain = linear().fit(*data(300, 2))
        assert linear().fit(*in_odd_units()).bound_ == pytest.approx(plain.bound_, abs=1e-6)

    @pytest.mark.parametrize("holdout", ["auto", 1.0])
    @cases({"matrix": sparse.csc_matrix, "array": sparse.coo_array, "polars": pl.from_numpy})
    def test_every_kind_of_table_gives_the_same_model(self, case, holdout):
        X, y = data(300)
        X = np.c_[X * (X > 0), X[:, 0] + 5, np.zeros(300), np.full(300, 0.1)]
        dense = linear(holdout=holdout).fit(X, y)
        other = linear(holdout=holdout, n_jobs=2).fit(case(X), y)
        assert other.bound_ == pytest.approx(dense.bound_, abs=1e-5)
        np.testing.assert_allclose(other.predict_proba(case(X)), dense.predict_proba(X), atol=1e-3)

    def test_a_sparse_column_far_from_zero_keeps_its_digits(self):
        X, y = data(300, 2)
        clf = linear().fit(sparse.csr_array(X + 1e9), y)
        assert clf.bound_ == pytest.approx(linear().fit(X, y).bound_, abs=1e-4)

    @pytest.mark.parametrize("holdout", ["auto", 1.0])
    def test_wide_sparse_rows_stay_sparse_and_their_certificate_small(self, holdout):
        y = np.arange(1000) % 2
        columns = np.c_[np.random.default_rng(0).integers(2, 200_000, size=(1000, 3)), y].ravel()
        X = sparse.csr_array((np.ones(4000), (np.arange(4000) // 4, columns)), (1000, 200_000))
        tracemalloc.start()
        clf = linear(holdout=holdout).fit(X, y)
        score = clf.score(X, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 50e6  # dense, the rows would take 1,600 MB
        assert score > 0.9 and clf.bound_ < 0.15
        assert len(clf.certificate_.to_json()) < 5000

    @cases({"dense": np.asarray, "sparse": sparse.csr_array})
    def test_constant_columns_leave_the_commonest_class(self, case):
        X = case(np.ones((200, 2)))
        clf = linear().fit(X, np.arange(200) % 10 == 0)
        assert not clf.coef_.any() and clf.predict_proba(X)[0, 0] > 0.99

    @cases(
        {
            "text": ("east", "'b' of X holds str values.*OneHotEncoder"),
            "digits": ("007", "'b' of X holds str values"),
            "dates": (pd.Timestamp(2020, 1, 1), "'b' of X holds Timestamp values"),
            "missing": (np.nan, "'b' of X contains NaN.*SimpleImputer"),
            "nullable": (pd.array([1, None] * 25), "'b' of X contains NaN"),
            "infinite": (-np.inf, "'b' of X contains infinity"),
        }
    )
    def test_a_column_that_is_not_finite_numbers_is_named(self, case):
        value, message = case
        X, y = data(50, 2)
        good = pd.DataFrame({"a": X[:, 0], "b": X[:, 1]})
        with pytest.raises(ValueError, match=message):
            linear().fit(good.assign(b=value), y)
        with pytest.raises(ValueError, match=message):
            linear().fit(good, y).predict(good.assign(b=value))

    def test_the_classes_are_taken_as_known_only_on_request_and_the_statement_says_so(self):
        X, y = data(50)
        with pytest.raises(ValueError, match="leaves none of the 50 sample"):
            linear(holdout=0.99).fit(X, y)
        assert "known beforehand" in linear(holdout=1.0).fit(X, y).certificate_.model
        assert "known beforehand" not in linear().fit(X, y).certificate_.model

    @cases({"method": {"method": "occam"}, "holdout": {"holdout": "oob"}, "delta": {"delta": 1}})
    def test_bad_parameters_are_named(self, case):
        with pytest.raises(ValueError, match=f"{next(iter(case))} must be"):
            linear(**case).fit(*data())


class TestInScikitLearn:
    def test_a_pipeline_is_certified_as_the_wrapper_certifies_it(self):
        rng = np.random.default_rng(0)
        X = rng.normal(size=(200, 2000))
        y = rng.integers(2, size=200)
        pipe = make_pipeline(SelectKBest(k=50), linear())
        wrapped = CertifiedClassifier(pipe, random_state=0).fit(X, y)
        assert 0.5 < pipe.fit(X, y)[-1].bound_ == pytest.approx(wrapped.bound_)
        assert wrapped.certificate_.proved and wrapped.certificate_.verify()

    def test_a_step_that_learns_leaves_no_bound_on_all_rows(self):
        pipe = make_pipeline(SelectKBest(k=2), linear(holdout=1.0)).fit(*data())
        assert pipe[-1].bound_ == 1 and not pipe[-1].certificate_.proved

    def test_text_needs_a_vectoriser_and_then_works(self):
        y = np.arange(300) % 3
        texts = [f"{NAMES[label]} from tree{i % 7} in row{i % 11}" for i, label in enumerate(y)]
        with pytest.raises(ValueError, match="TfidfVectorizer"):
            linear().fit(texts, y)
        assert make_pipeline(TfidfVectorizer(), linear()).fit(texts, y)[-1].bound_ < 0.1

    def test_the_winner_of_a_search_pays_for_its_candidates(self):
        search = GridSearchCV(linear(), {"method": METHODS}, cv=2).fit(*data())
        assert dict(search.best_estimator_.certificate_.headline.prices)["search"] == 4

    def test_the_wrapper_refuses_metrics_that_have_no_proof(self):
        with pytest.raises(ValueError, match="does not cover"):
            CertifiedClassifier(linear(), metrics=[Recall(1)]).fit(*data())

    def test_the_wrapper_refuses_class_shares_which_its_bound_does_not_weigh_by(self):
        with pytest.raises(ValueError, match="need one fixed predictor"):
            CertifiedClassifier(linear(), prevalence={1: 0.03, 2: 0.5}).fit(*data())

    @pytest.mark.parametrize("display", [PosteriorDisplay, TemperatureDisplay])
    def test_pictures_of_voters_say_that_it_has_none(self, display):
        with pytest.raises(ValueError, match="voters"):
            display.from_estimator(linear().fit(*data()))

    def test_what_the_bound_is_about_cannot_be_edited(self):
        clf = linear().fit(*data())
        for name in ("coef_", "intercept_", "sigma_"):
            with pytest.raises(AttributeError):
                setattr(clf, name, 0)
        with pytest.raises(ValueError, match="read-only"):
            clf.coef_[0] = 0


def through_joblib(model):
    file = io.BytesIO()
    joblib.dump(model, file)
    file.seek(0)
    return joblib.load(file)


def through_skops(model):
    stored = skops.io.dumps(model)
    return skops.io.loads(stored, trusted=skops.io.get_untrusted_types(data=stored))


def through_pickle(model):
    return pickle.loads(pickle.dumps(model))


class TestStoring:
    @cases({"pickle": through_pickle, "joblib": through_joblib, "skops": through_skops})
    def test_a_stored_model_has_the_same_certificate_and_draws(self, case):
        X, y = data()
        clf = linear(holdout=1.0).fit(X, NAMES[y])
        loaded = case(clf)
        assert loaded.certificate_ == clf.certificate_
        np.testing.assert_array_equal(loaded.predict(X), clf.predict(X))

    def test_each_call_draws_afresh_and_so_does_each_copy_without_a_seed(self):
        X, y = data(400, class_sep=0.3)
        clf = linear(holdout=1.0, random_state=None).fit(X, y)
        assert np.any(through_pickle(clf).predict(X) != through_pickle(clf).predict(X))
        assert np.any(clf.predict(X) != clf.predict(X))

    def test_the_statement_names_all_that_was_paid_for(self):
        certificate = linear().fit(*data(300)).certificate_
        stored = Certificate.from_json(certificate.to_json())
        assert stored == certificate and stored.at(0.01).bound > stored.bound
        words = " ".join(str(stored).split())
        for part in ("from a Gaussian", "(KL ", "3 values of sigma", "3 values of lambda"):
            assert part in words

    @cases({"sigma": 0.5, "distances": [0.0], "kl": 0.0, "n_sigmas": 1, "n_lams": 1, "lam": 9.0})
    def test_verify_notices_a_changed_field(self, case, request):
        stored = json.loads(linear().fit(*data(300, 2)).certificate_.to_json())
        stored["posterior"][request.node.callspec.id] = case
        with pytest.raises(ValueError, match="statistics give"):
            Certificate.from_json(json.dumps(stored)).verify()

    def test_verify_recomputes_the_divergence_even_if_the_bounds_follow_from_it(self):
        certificate = linear().fit(*data(300, 2)).certificate_
        forged = replace(certificate, posterior=replace(certificate.posterior, kl=0.0))
        with pytest.raises(ValueError, match="gives kl as 0"):
            forged.at(0.05).verify()
