"""A table of saved outputs stands for a frozen model, wherever one is taken."""

import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from sk_pacbayes import (
    CertificateWarning,
    CertifiedClassifier,
    CertifiedThresholdClassifier,
    GibbsClassifier,
    PACBayesMajorityVote,
    SavedOutputs,
    SelectiveClassifier,
    certificate_of,
    certify,
    certify_comparison,
    certify_predictions,
    to_onnx,
)
from sk_pacbayes.metrics import AUC, Brier, Precision, Recall

pytestmark = pytest.mark.filterwarnings("error")

CLASSES = ["spam", "ham"]
OLD = SavedOutputs(CLASSES, label="verdict")
NEW = SavedOutputs(CLASSES, scores={"spam": "p_spam"})
BOTH = SavedOutputs(CLASSES, label="second", scores={"ham": "p_ham", "spam": "p_spam"})


def saved(n=1500, seed=0, *, index=False):
    """A CSV file of few distinct rows, whose columns all tell much the same."""
    rng = np.random.default_rng(seed)
    is_spam = rng.random(n) < 0.4
    score = np.clip(rng.normal(0.2 + 0.6 * is_spam, 0.17), 0, 1).round(1)
    names = np.array(["ham", "spam"])
    columns = {
        "truth": names[is_spam * 1],
        "verdict": names[(is_spam ^ (rng.random(n) < 0.15)) * 1],
        "second": names[(score > 0.4) * 1],
        "p_spam": score,
        "p_ham": (1 - score).round(1),
        "percent": (100 * score).round(),
        "remark": np.where(score > 0.8, "sure", ""),
    }
    return pd.DataFrame(columns).to_csv(index=index)


@pytest.fixture(params=[pd.read_csv, pl.read_csv], ids=["pandas", "polars"])
def read(request):
    return lambda text: request.param(io.StringIO(text))


@pytest.fixture(params=[lambda model: model, FrozenEstimator], ids=["bare", "frozen"])
def wrap(request):
    return request.param


def is_wrong(table, column):
    return np.asarray(table[column]) != np.asarray(table["truth"])


def clopper_pearson(wrong):
    return stats.beta.isf(0.05, wrong.sum() + 1, wrong.size - wrong.sum())


def test_the_bound_is_that_of_the_saved_labels_on_all_rows(read, wrap):
    table = read(saved())
    wrapper = CertifiedClassifier(wrap(OLD)).fit(table, table["truth"])
    for certificate in (certify(wrap(OLD), table, table["truth"]), wrapper.certificate_):
        assert certificate.bound == pytest.approx(clopper_pearson(is_wrong(table, "verdict")))
        assert not certificate.caveats
        assert "SavedOutputs (verdict)" in certificate.model


def test_scores_give_the_claims_of_certify_predictions(read):
    table = read(saved())
    metrics = [AUC("spam"), Brier("spam")]
    y = table["truth"]
    direct = certify_predictions(y, table["second"], y_score=table["p_spam"], metrics=metrics)
    assert certify(BOTH, table, y, metrics=metrics).claims == direct.claims


def test_two_columns_are_compared(read, wrap):
    table = read(saved())
    certificate = certify_comparison(wrap(BOTH), wrap(OLD), table, table["truth"])
    gain = is_wrong(table, "second").mean() - is_wrong(table, "verdict").mean()
    assert certificate.empirical_risk == pytest.approx(gain)
    assert gain < certificate.bound < 0
    assert not certificate.caveats


@pytest.mark.parametrize("metric", [Recall("spam"), Precision("spam")], ids=repr)
def test_a_threshold_can_be_applied_to_the_column_itself(read, wrap, metric):
    table = read(saved())
    clf = CertifiedThresholdClassifier(wrap(NEW), metric, 0.9, random_state=0)
    clf = pickle.loads(pickle.dumps(clf.fit(table, table["truth"])))
    assert clf.target_met_
    assert not clf.certificate_.caveats
    flagged = clf.predict(table[["p_spam"]]) == "spam"  # new rows have no true label
    assert np.array_equal(flagged, np.asarray(table["p_spam"]) >= clf.threshold_)


def test_it_abstains_where_the_saved_score_is_low(read, wrap):
    table = read(saved())
    clf = SelectiveClassifier(wrap(BOTH), max_error=0.03, random_state=0).fit(table, table["truth"])
    assert clf.target_met_
    assert not clf.certificate_.caveats
    assert is_wrong(table, "second")[clf.accepts(table)].mean() < 0.03
    assert clf.coverage_ > 0.5


@pytest.mark.parametrize("kind", [PACBayesMajorityVote, GibbsClassifier])
def test_saved_outputs_are_voters(read, wrap, kind):
    table = read(saved())
    clf = kind([wrap(OLD), wrap(NEW), wrap(BOTH)], random_state=0).fit(table, table["truth"])
    assert not clf.certificate_.caveats
    assert clf.certificate_.n_training_rows is None
    assert clf.bound_ < is_wrong(table, "verdict").mean()
    unlabelled = table[["p_ham", "p_spam", "second", "verdict"]]
    assert np.array_equal(clf.predict_votes(unlabelled), clf.predict_votes(table))
    assert np.mean(clf.predict(unlabelled) != np.asarray(table["truth"])) < 0.15


@pytest.mark.parametrize(
    "model",
    [
        PACBayesMajorityVote(NEW),
        PACBayesMajorityVote([NEW, BOTH], voting="soft"),
        PACBayesMajorityVote(VotingClassifier([("a", OLD), ("b", NEW), ("c", BOTH)])),
        CertifiedClassifier(PACBayesMajorityVote([OLD, NEW, BOTH]), metrics=[Recall("spam")]),
        CertifiedClassifier(CalibratedClassifierCV(FrozenEstimator(NEW))),
        CertifiedClassifier(make_pipeline(NEW)),
        GridSearchCV(CertifiedClassifier(OLD), {"estimator": [OLD, NEW]}, cv=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_it_works_inside_other_models(model):
    table = pd.read_csv(io.StringIO(saved()))
    certificate = certificate_of(model.fit(table, table["truth"]))
    assert not certificate.caveats
    assert certificate.bound < 0.12


def test_a_second_file_that_numbers_its_rows_anew_is_not_taken_for_the_first(read):
    first, second = (read(saved(seed=seed, index=True)) for seed in (1, 2))
    clf = CertifiedThresholdClassifier(NEW, Recall("spam"), 0.9).fit(first, first["truth"])
    assert not certify(clf, second, second["truth"]).caveats


def test_rows_that_set_a_threshold_are_known_by_scores_with_many_digits():
    first, second = (pd.read_csv(io.StringIO(saved(seed=seed, index=True))) for seed in (1, 2))
    rng = np.random.default_rng(0)
    for table in (first, second):
        table["p_spam"] = 0.9 * table["p_spam"] + 0.1 * rng.random(len(table))
    clf = CertifiedThresholdClassifier(NEW, Recall("spam"), 0.9).fit(first, first["truth"])
    assert not certify(clf, second, second["truth"]).caveats
    with pytest.warns(CertificateWarning, match="trained-on-rows"):
        assert not certify(clf, first[["p_spam"]], first["truth"]).proved


def test_copies_are_still_found_beside_a_voter_that_learns():
    table = pd.read_csv(io.StringIO(saved(400)))
    table[["a", "b"]] = np.random.default_rng(0).random((400, 2))
    table = pd.concat([table] * 3)
    columns = make_column_transformer(("passthrough", ["a", "b"]))
    vote = PACBayesMajorityVote([OLD, make_pipeline(columns, DecisionTreeClassifier())])
    with pytest.warns(CertificateWarning) as warned:
        assert vote.fit(table, table["truth"]).bound_ > 0.15
    assert any("copied-rows" in str(each.message) for each in warned)


@pytest.mark.parametrize(
    ("classes", "cells", "expected"),
    [
        ([0, 1], "1.0\n0.0", [1, 0]),
        ([False, True], "true\nfalse", [True, False]),
        (["b", "a", "refused"], "refused\na", ["refused", "a"]),
    ],
)
def test_labels_come_back_as_the_classes_are_written(read, classes, cells, expected):
    predicted = SavedOutputs(classes, label="v").predict(read(f"v\n{cells}"))
    assert repr(predicted.tolist()) == repr(expected)


def test_probabilities_follow_the_sorted_classes_and_add_up(read):
    table = read("a,b,c\n0.33,0.33,0.33\n0.2,0.7,0.1")
    every = SavedOutputs(["c", "b", "a"], scores={"c": "c", "a": "a", "b": "b"})
    assert every.predict_proba(table)[0] == pytest.approx([1 / 3] * 3)
    assert every.predict_proba(table)[1].tolist() == [0.2, 0.7, 0.1]
    two = SavedOutputs(["c", "b", "a"], scores={"a": "a", "b": "b"})
    assert two.predict_proba(table).tolist() == [[0.33, 0.33, 0.34], [0.2, 0.7, 0.1]]
    assert two.predict(table).tolist() == ["c", "b"]


@pytest.mark.parametrize("n_rows", [1, 2000])
@pytest.mark.parametrize(
    ("model", "row", "message"),
    [
        (SavedOutputs(CLASSES, label="Verdict"), "ham,1,0", "column 'Verdict', but X has 'verd"),
        (OLD, ",1,0", "'verdict' has blank cells"),
        (OLD, " ,1,0", "'verdict' has blank cells"),
        (OLD, "Spam.,1,0", "has 'Spam.', but the classes are 'ham', 'spam'"),
        (NEW, "ham,,0", "'p_spam' has blank cells"),
        (NEW, "ham,93,0", "from 0 to 1, but it has .?93"),
        (NEW, "ham,-0.2,0", "from 0 to 1, but it has .?-0.2"),
        (NEW, "ham,high,0", "from 0 to 1, but it has 'high'"),
        (SavedOutputs(CLASSES, scores=BOTH.scores), "ham,0.9,0.8", "add up to 1 .* has 1.7"),
    ],
)
def test_a_cell_that_cannot_be_read_is_named(read, model, row, message, n_rows):
    table = read(f"verdict,p_spam,p_ham\n{row}\n" + "ham,0.5,0.5\n" * n_rows)
    with pytest.raises(ValueError, match=message):
        certify(model, table, ["ham"] * len(table))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SavedOutputs("spam", label="verdict"), "classes must be a list"),
        (SavedOutputs(["spam"], label="verdict"), "classes must be a list"),
        (SavedOutputs(CLASSES), "pass label, scores or both"),
        (SavedOutputs(CLASSES, scores="p_spam"), "scores must be a dict"),
        (SavedOutputs(CLASSES, scores={"p_spam": "spam"}), "a column for each of 'ham', 'spam'"),
        (SavedOutputs([*CLASSES, "other"], scores={"spam": "p_spam"}), "all but one"),
    ],
)
def test_a_wrong_argument_is_named(model, message):
    table = pd.read_csv(io.StringIO(saved(50)))
    with pytest.raises(ValueError, match=message):
        certify(model, table, table["truth"])
    with pytest.raises(ValueError, match=message):
        CertifiedClassifier(model).fit(table, table["truth"])


def test_what_needs_scores_or_named_columns_says_so():
    table = pd.read_csv(io.StringIO(saved(50)))
    with pytest.raises(ValueError, match="needs scores"):
        SelectiveClassifier(OLD, 0.1).fit(table, table["truth"])
    with pytest.raises(ValueError, match="p_spam"):
        CertifiedClassifier(NEW).fit(table, table["truth"]).predict(table[["verdict"]])
    for X in (table.to_numpy(), table["verdict"]):
        with pytest.raises(ValueError, match="needs a data frame with the column 'verdict'"):
            certify(OLD, X, table["truth"])
    with pytest.raises(ValueError, match="call certify"):
        certificate_of(OLD)


def test_an_export_is_refused_with_what_to_do_in_its_place(wrap):
    table = pd.read_csv(io.StringIO(saved()))
    X, y = table[["verdict", "p_spam"]], table["truth"]
    flagger = CertifiedThresholdClassifier(wrap(NEW), Recall("spam"), 0.8)
    vote = PACBayesMajorityVote([("old", wrap(OLD)), ("new", wrap(NEW))], random_state=0)
    for model in (flagger, vote):
        with pytest.raises(ValueError, match=r"cannot export SavedOutputs: .*Call predict"):
            to_onnx(model.fit(X, y), X)
