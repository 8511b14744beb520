"""Copies of rows across the split give a true bound, for every claim."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from support.certificates import damaged
from support.tools import both, cases, clopper_pearson, data, quiet, training_rows

from sk_pacbayes import (
    Certificate,
    CertifiedClassifier,
    CertifiedRegressor,
    CertifiedThresholdClassifier,
    GibbsClassifier,
    PACBayesMajorityVote,
    certify,
    certify_predictions,
)
from sk_pacbayes._diagnostics import copies
from sk_pacbayes._diagnostics.row_prints import row_prints
from sk_pacbayes.metrics import ErrorQuantile, MeanAbsoluteError, Recall

pytestmark = quiet
X, y = data(600, classes=2, flip_y=0.6)
TWICE = np.r_[:600, :550]


def vote(model=None, **options):
    return PACBayesMajorityVote([model or KNeighborsClassifier(1)], random_state=0, **options)


def codes(clf):
    return [caveat.code for caveat in clf.certificate_.caveats]


def test_the_bound_is_that_on_the_distinct_rows_without_a_copy_in_training():
    clf = vote().fit(X[TWICE], y[TWICE])
    held = TWICE[clf.holdout_indices_]
    new = np.setdiff1d(held, TWICE[training_rows(clf, TWICE.size)])
    errors = np.sum(clf.predict(X[new]) != y[new])
    assert clf.bound_ == pytest.approx(clopper_pearson(errors, new.size))
    assert clf.certificate_.proved and "copied-rows" in codes(clf)

    stored = Certificate.from_json(clf.certificate_.to_json())
    on_all = clopper_pearson(np.sum(clf.predict(X[held]) != y[held]), held.size)
    assert stored.verify() and stored.assuming("copied-rows").bound == pytest.approx(on_all)


@pytest.mark.parametrize("order", ["as entered", "shuffled"])
def test_copies_are_found_in_a_table_whose_columns_have_a_period(order):
    rng = np.random.default_rng(0)
    rows = np.arange(3800) % 2000
    rows = rows if order == "as entered" else rng.permutation(rows)
    table = np.column_stack([rng.normal(size=2000)[rows], rows % 8, rows % 4, rows % 2])
    clf = vote(delta=0.001).fit(table, rng.integers(2, size=2000)[rows])
    assert "copied-rows" in codes(clf) and clf.bound_ > 0.5


def test_copies_are_found_between_files_whose_columns_got_different_types():
    rng = np.random.default_rng(0)
    first, coins = pd.DataFrame(rng.normal(size=(1000, 4)).round(3)), rng.integers(2, size=1000)
    table = pd.concat([first, first[:900].astype({0: str})], ignore_index=True)
    clf = PACBayesMajorityVote(n_voters=10, delta=0.001, random_state=0)
    assert clf.fit(table, np.r_[coins, coins[:900]]).bound_ > 0.5


@pytest.mark.parametrize("form", [int, str, "{}000000000".format, "000000000{}".format])
def test_long_identifiers_tell_rows_apart(form):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(10, size=(3000, 8))).add_prefix("x")
    step = make_column_transformer(("passthrough", list(table)))
    table["key"] = [form(202_600_000_000 + row) for row in range(3000)]
    rows, coins = np.r_[:3000, :240], rng.integers(2, size=3000)
    clf = CertifiedClassifier(make_pipeline(step, KNeighborsClassifier(1)), random_state=0)
    assert "copied-rows" in codes(clf.fit(table.iloc[rows], coins[rows]))


@pytest.mark.parametrize("form", ["2026-01-01 10:00 job {} failed", "{:04}-77-88"])
def test_text_that_only_starts_like_a_date_stays_text(form):
    table = pd.DataFrame({"text": [form.format(row) for row in range(600)], "flag": y})
    assert np.unique(row_prints(table)).size == 600


def test_copies_are_found_in_a_long_table_of_two_measures():
    rng = np.random.default_rng(0)
    rows = np.arange(100_000) % 85_000
    table, coins = rng.normal(size=(85_000, 2)), rng.integers(2, size=85_000)
    clf = vote(delta=0.001).fit(table[rows], coins[rows])
    assert "copied-rows" in codes(clf) and clf.bound_ > 0.5


@cases(
    {
        "tandem": PACBayesMajorityVote([KNeighborsClassifier(1)] * 2, method="tandem"),
        "catoni": GibbsClassifier([KNeighborsClassifier(1)] * 2),
        "localized": GibbsClassifier([KNeighborsClassifier(1)] * 2, method="localized"),
        "wrapped gibbs": CertifiedClassifier(GibbsClassifier([KNeighborsClassifier(1)] * 2)),
        "wrapped vote": CertifiedClassifier(vote()),
    }
)
@pytest.mark.parametrize("times", [1.9, 3])
def test_a_model_that_memorises_noise_gets_no_bound_below_a_half(case, times):
    rng = np.random.default_rng(0)
    rows = np.arange(int(times * 1000)) % 1000
    noise, coins = rng.normal(size=(1000, 5)), rng.integers(2, size=1000)
    clf = case.set_params(random_state=0, delta=0.001).fit(noise[rows], coins[rows])
    assert clf.bound_ > 0.5 and clf.certificate_.proved and clf.certificate_.verify()
    assert codes(clf).count("copied-rows") == 1 or clf.bound_ == 1


@pytest.mark.parametrize("times", [1.8, 3])
@cases({"quantile": (ErrorQuantile(0.8), 1.81), "mean": (MeanAbsoluteError(6), 1.128)})
def test_a_regressor_that_memorises_gets_a_true_bound(case, times):
    """Its error is the difference of two standard normals."""
    rng = np.random.default_rng(0)
    rows = np.arange(int(times * 2000)) % 2000
    noise, values = rng.normal(size=(2000, 5)), rng.normal(size=2000)
    reg = CertifiedRegressor(KNeighborsRegressor(1), metrics=[case[0]], delta=0.01, random_state=0)
    assert case[1] < reg.fit(noise[rows], values[rows]).bound_ < 2 * case[1]


def test_mild_oversampling_meets_no_target_that_new_rows_miss():
    rng = np.random.default_rng(0)
    labels = (rng.random(4000) < 0.1).astype(int)
    table = rng.normal(size=(4000, 5)) + np.outer(labels, [1, 0, 0, 0, 0])
    rows = np.r_[:4000, rng.choice(np.flatnonzero(labels), int(0.8 * labels.sum()))]
    clf = CertifiedThresholdClassifier(RandomForestClassifier(20), Recall(1), 0.6, random_state=0)
    assert not clf.fit(table[rows], labels[rows]).target_met_
    assert clf.certificate_.assuming("copied-rows").target_met


def test_copies_count_in_different_groups_and_not_in_one():
    assert "copied-rows" in codes(vote().fit(X[TWICE], y[TWICE], groups=np.arange(1150) // 2))
    assert "copied-rows" not in codes(vote().fit(X[TWICE], y[TWICE], groups=TWICE))


@pytest.mark.parametrize("table", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("share", [0.05, 0.15])
def test_a_few_records_entered_twice_are_allowed_for_though_they_refute_no_bound(share, table):
    rng = np.random.default_rng(0)
    noise, coins = rng.normal(size=(1000, 5)), rng.integers(2, size=1000)
    rows = np.r_[:1000, : int(1000 * share)]
    clf = CertifiedClassifier(KNeighborsClassifier(1), random_state=0)
    clf.fit(table(noise[rows]), coins[rows])
    new = np.setdiff1d(rows[clf.holdout_indices_], rows[training_rows(clf, rows.size)])
    errors = np.sum(clf.predict(noise[new]) != coins[new])
    assert clf.bound_ == pytest.approx(clopper_pearson(errors, new.size))


def test_so_are_a_few_documents_entered_twice():
    rng = np.random.default_rng(0)
    texts = np.array([" ".join(map(str, words)) for words in rng.integers(10, 5000, (1000, 8))])
    coins = rng.integers(2, size=1000)
    rows = np.r_[:1000, :50]
    model = make_pipeline(TfidfVectorizer(), KNeighborsClassifier(1))
    clf = CertifiedClassifier(model, random_state=0).fit(texts[rows].tolist(), coins[rows])
    new = np.setdiff1d(rows[clf.holdout_indices_], rows[training_rows(clf, rows.size)])
    errors = np.sum(clf.predict(texts[new]) != coins[new])
    assert clf.bound_ == pytest.approx(clopper_pearson(errors, new.size))


def test_one_common_row_among_measured_ones_is_no_record_entered_twice():
    rows, labels = np.vstack([X, np.zeros((40, X.shape[1]))]), np.r_[y, [0] * 40]
    assert "copied-rows" not in codes(vote().fit(rows, labels))


def customers(seed, n=2000):
    """Two in five are inactive: their row is all zeros, and their label is always the same."""
    rng = np.random.default_rng(seed)
    is_active = rng.random(n) < 0.6
    table = rng.exponential(50, (n, 5)).round(2) * is_active[:, None]
    return table, is_active & (rng.random(n) < 0.5)


@pytest.mark.parametrize("seed", range(4))
def test_a_row_that_is_common_by_nature_raises_no_bound(seed):
    table, labels = customers(seed)
    clf = vote().fit(table, labels)
    held = clf.holdout_indices_
    errors = np.sum(clf.predict(table[held]) != labels[held])
    assert clf.bound_ == pytest.approx(clopper_pearson(errors, held.size))


def test_nor_do_stock_phrases():
    rng = np.random.default_rng(0)
    texts = [" ".join(map(str, words)) for words in rng.integers(10, 5000, (600, 8))]
    texts += ["no comment"] * 300 + ["all fine"] * 100
    labels = np.r_[rng.integers(2, size=600), [0] * 300, [1] * 100]
    model = make_pipeline(TfidfVectorizer(), KNeighborsClassifier(1))
    assert "copied-rows" not in codes(CertifiedClassifier(model, random_state=0).fit(texts, labels))


def test_a_common_row_hides_no_other_copies():
    """The model errs on half of the active customers, which is 30% of all."""
    table, labels = customers(0)
    rows = np.r_[:2000, :700]
    clf = vote().fit(table[rows], labels[rows])
    assert clf.certificate_.assuming("copied-rows").bound < 0.3 < clf.bound_


def test_a_rare_class_that_was_copied_up_is_not_common_by_nature():
    rows = np.r_[np.flatnonzero(y == 0), np.tile(np.flatnonzero(y)[:10], 30)]
    assert codes(vote().fit(X[rows], y[rows])) == ["oversampled"]


def figures_in(certificate, code):
    [caveat] = [each for each in certificate.caveats if each.code == code]
    assert f"certificate.assuming('{code}')" in caveat
    return [float(each) / 100 for each in re.findall(r"at most ([\d.]+)%", caveat)]


@pytest.mark.parametrize("delta", [0.05, 0.001])
def test_the_caveat_gives_both_bounds_at_the_confidence_of_its_certificate(delta):
    certificate = vote().fit(X[TWICE], y[TWICE]).certificate_.at(delta)
    natural = certificate.assuming("copied-rows")
    expected = [natural.bound, certificate.bound]
    for each in (certificate, natural, Certificate.from_json(certificate.to_json())):
        assert figures_in(each, "copied-rows") == pytest.approx(expected, abs=1e-4)
    leaked = replace(certificate, caveats=(*certificate.caveats, "Seen. [trained-on-rows]"))
    assert not figures_in(leaked, "copied-rows")


@cases({"vote": vote(), "wrapped vote": CertifiedClassifier(vote(), random_state=0)})
def test_so_does_the_caveat_on_oversampling(case):
    rows = np.r_[:600, np.tile(np.flatnonzero(y), 2)]
    certificate = case.fit(X[rows], y[rows]).certificate_
    natural = certificate.assuming("oversampled").bound
    assert certificate.bound == 1 and "Otherwise there is no bound" in certificate.caveats[0]
    assert figures_in(certificate, "oversampled") == pytest.approx([natural], abs=1e-4)
    assert Certificate.from_json(certificate.to_json()) == certificate and certificate.verify()


@pytest.mark.filterwarnings("error")
def test_a_damaged_file_with_that_caveat_prints_or_is_refused():
    rows = np.r_[:600, np.tile(np.flatnonzero(y), 2)]
    for text in damaged(vote().fit(X[rows], y[rows])._certificate.to_json()):
        try:
            assert str(Certificate.from_json(text))
        except ValueError as error:
            assert "certificate" in str(error), text


def test_copies_without_effect_change_nothing():
    assert "copied-rows" not in codes(vote(GaussianNB()).fit(X[TWICE], y[TWICE]))


@both
def test_rows_of_a_few_discrete_columns_are_no_copies(kind):
    """A model that memorises them is wrong on half of the rare rows that it has not met."""
    rows = np.random.default_rng(0).geometric(0.4, size=(3000, 3))
    clf = kind([KNeighborsClassifier(1)], random_state=0).fit(rows, rows.sum(axis=1) % 2)
    assert clf.bound_ < 0.2 and not codes(clf)


def test_certify_counts_a_row_that_was_entered_twice_once():
    model = GaussianNB().fit(X[:100], y[:100])
    twice = certify(model, np.tile(X[100:], (2, 1)), np.tile(y[100:], 2))
    assert twice.bound == certify(model, X[100:], y[100:]).bound


def test_out_of_bag_rows_entered_twice_leave_no_bound():
    clf = PACBayesMajorityVote(n_voters=9, holdout="oob", random_state=0)
    assert clf.fit(np.tile(X, (2, 1)), np.tile(y, 2)).bound_ == 1
    assert "oversampled" in codes(clf)


def test_a_check_that_fails_says_so_and_quotes_no_row(monkeypatch):
    def fails(*arguments):
        raise KeyError("Jane Doe")

    monkeypatch.setattr(copies, "_doubled_classes", fails)
    caveats = vote().fit(X[TWICE], y[TWICE]).certificate_.caveats
    assert "failed with KeyError" in caveats[0] and "Jane" not in caveats[0]


@pytest.mark.parametrize("groups", [None, np.arange(200)], ids=["rows", "groups"])
def test_a_quantile_is_refuted_only_by_its_lower_bound(groups):
    errors = np.arange(1.0, 201)
    found = certify_predictions(errors, 0 * errors, metrics=ErrorQuantile(), groups=groups)
    lower = stats.binom.ppf(0.05, 200, 0.9)
    assert lower < found.empirical_risk
    assert copies._refutes(found.headline, lower - 0.5)
    assert not copies._refutes(found.headline, lower)
