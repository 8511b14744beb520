"""An audit picks the rows to label, and its claims are about the table that they come from."""

import json
import pickle
import re
from dataclasses import replace
from itertools import permutations, product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from jsonschema import validate
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy import stats
from sklearn import metrics as sk
from support.certificates import unnoticed_edits
from support.claims import checked
from support.schema import certificate_schema
from support.simulated_claims import RARE, classified, flagged, is_false
from support.tools import cases, clopper_pearson, quiet

from sk_pacbayes import Audit, CertificateDisplay, CertificateWarning
from sk_pacbayes._certificate.audit_draws import AuditDraws
from sk_pacbayes._certificate.issuing import issue
from sk_pacbayes._holdout.asked_metrics import MetricRequest
from sk_pacbayes._holdout.fixed_model import measure_fixed_model
from sk_pacbayes.metrics import (
    AUC,
    F1,
    Brier,
    Cost,
    ErrorQuantile,
    ErrorRate,
    Gap,
    Loss,
    NegativePredictiveValue,
    Precision,
    Recall,
    Specificity,
)
from sk_pacbayes.metrics._predictions import Predictions

pytestmark = quiet

ROW = np.arange(5000)
SAID = np.where(ROW % 20 == 0, "spam", "ham")
TRUTH = np.where((ROW % 20 == 0) & (ROW % 7 > 0) | (ROW % 53 == 0), "spam", "ham")
AUDIT = Audit(SAID, n=300, random_state=0)
LABELS = TRUTH[AUDIT.rows]


def from_counts(counts, metric, sizes=(9600, 400), delta=0.05):
    """The certificate for so many draws of each cell: right 0, missed 1, false 1 and right 1."""
    truth, said = np.repeat([0, 1, 0, 1], counts), np.repeat([0, 0, 1, 1], counts)
    request = MetricRequest("classification", delta, (metric,), design=AuditDraws((0, 1), sizes))
    return issue(measure_fixed_model(request, Predictions(truth, said, {0: 0, 1: 1}), "a model"))


def draws_of(said, n, seed):
    """The draws, by the formula of the manual, and the weight of each."""
    _, classes, sizes = np.unique(said, return_inverse=True, return_counts=True)
    chances = 2 / (3 * said.size) + 1 / (3 * sizes.size * sizes[classes])
    draws = np.cumsum(chances).searchsorted(np.random.RandomState(seed).random_sample(n))
    return draws, 1 / chances[draws]


# The bounds


@pytest.mark.parametrize(
    ("metric", "observed", "bound"),
    [
        (ErrorRate(), 0.0227056799, 0.0368626061),
        (Recall(1), 0.6986143187, 0.5311183360),
        (Precision(1), 0.8, 0.7227997502),
    ],
)
def test_the_reference_values_are_met(metric, observed, bound):
    claim = checked(from_counts([394, 6, 20, 80], metric)).claim(metric)
    assert (claim.observed, claim.bound) == pytest.approx((observed, bound), abs=1e-9)


def test_a_metric_on_one_predicted_class_has_the_exact_binomial_bound():
    metric = NegativePredictiveValue(1)
    claim = from_counts([394, 6, 20, 80], metric).claim(metric)
    assert claim.bound == pytest.approx(1 - clopper_pearson(6, 400, 0.05))


def test_the_bound_allows_for_a_heavy_row_that_was_never_drawn():
    """All 80 drawn rows of the class were flagged, but an unflagged one would weigh far more."""
    claim = from_counts([400, 0, 20, 80], Recall(1)).claim(Recall(1))
    ratio = (2 / 30_000 + 1 / 2400) / (2 / 30_000 + 1 / 57_600)
    missed = clopper_pearson(0, 80, 0.05)
    assert claim.bound == pytest.approx((1 - missed) / (1 - missed + ratio * missed))


def test_by_enumeration_the_bound_on_recall_fails_at_most_as_often_as_allowed():
    cells = np.array([70, 10, 5, 15])
    design = AuditDraws((0, 1), (80, 20))
    chances = cells * design.chances()[[0, 0, 1, 1]]
    too_high = 0
    for missed, found in product(range(13), repeat=2):
        if missed + found <= 12:  # the other draws do not count for the recall
            counts = [12 - missed - found, missed, 0, found]
            claim = from_counts(counts, Recall(1), (80, 20), delta=0.3).claim(Recall(1))
            cell_chances = [chances[0] + chances[2], chances[1], 0, chances[3]]
            too_high += (claim.bound > 15 / 25) * stats.multinomial.pmf(counts, 12, cell_chances)
    assert 0.1 < too_high <= 0.3


def test_on_a_known_table_in_the_worst_order_every_family_holds():
    table = classified(False, 0.03).arranged("sorted")
    table = replace(table, site=table.site % 2)
    metrics = [Recall(RARE), Precision(RARE), F1(RARE)]
    failed = []
    for seed in range(4):
        audit = Audit(table.predicted, n=400, random_state=seed)
        found = audit.certify(table.y[audit.rows], metrics, by=table.site).two_sided()
        for family in dict.fromkeys(claim.family for claim in found.claims):
            failed.append(any(is_false(table, claim) for claim in found.family(family)))
    assert len(failed) == 20 and not flagged(failed)


def test_observed_figures_are_those_of_the_weighted_draws():
    random = np.random.default_rng(0)
    truth = random.choice(["a", "b", "c", "d"], 600, p=[0.6, 0.25, 0.1, 0.05])
    said = np.where(random.random(600) < 0.3, "a", np.where(truth == "d", "c", truth))
    site, score = random.choice(["north", "south"], 600), random.random(600)
    late = Loss(lambda true, named: true > named, low=0, high=2, name="lateness")
    cost = Cost({("b", "a"): 5})
    metrics = [ErrorRate(), Recall("b"), Specificity("c"), F1("c"), Brier("b"), cost, late]
    audit = Audit(said, n=500, random_state=3)
    found = audit.certify(truth[audit.rows], metrics, by=site, y_score=score)
    found = checked(found.assuming("unknown-label"))  # the model never predicts "d"

    draws, weights = draws_of(said, 500, seed=3)
    assert found.n == 500 > len(audit.rows) == len(set(draws))
    for name in (None, "north", "south"):
        true, named = truth[draws], said[draws]
        own = {"sample_weight": weights * (name is None or site[draws] == name)}
        costs = np.where((true == "b") & (named == "a"), 5, true != named)
        wanted = [
            1 - sk.accuracy_score(true, named, **own),
            sk.recall_score(true == "b", named == "b", **own),
            sk.recall_score(true != "c", named != "c", **own),
            sk.f1_score(true == "c", named == "c", **own),
            sk.brier_score_loss(true == "b", score[draws], **own),
            np.average(costs, weights=own["sample_weight"]),
            np.average(true > named, weights=own["sample_weight"]),
        ]
        assert [found.claim(each, name).observed for each in metrics] == pytest.approx(wanted)
    assert found.baseline == pytest.approx(np.average(truth[draws] != "a", weights=weights))
    assert found.class_bounds["d"] == found.predicted_class_bounds["d"] == 1


def test_a_subgroups_largest_weight_is_read_from_the_table_and_not_from_the_draws():
    draws, _ = draws_of(SAID, 300, seed=0)
    flagged_draws = draws[SAID[draws] == "spam"]
    errors = np.sum(TRUTH[flagged_draws] != "spam")
    plain = clopper_pearson(errors, flagged_draws.size, 0.05 / 2)
    by = SAID.copy()
    assert AUDIT.certify(LABELS, by=by).claim(ErrorRate(), "spam").bound == pytest.approx(plain)
    by[np.setdiff1d(np.flatnonzero(SAID == "ham"), draws)[0]] = "spam"
    assert AUDIT.certify(LABELS, by=by).claim(ErrorRate(), "spam").bound > plain + 0.05


def test_a_predicted_class_without_a_draw_still_has_its_share_of_delta():
    said = np.repeat(["a", "b", "c", "d"], [4000, 500, 499, 1])
    audit = Audit(said, n=6, random_state=0)
    drawn = said[draws_of(said, 6, seed=0)[0]]
    absent = set(said) - set(drawn)
    bounds = checked(audit.certify(said[audit.rows])).predicted_class_bounds
    assert absent and all(bounds[label] == 1 for label in absent)
    assert bounds["a"] == pytest.approx(clopper_pearson(0, np.sum(drawn == "a"), 0.05 / 4))


def test_the_other_end_of_an_interval_allows_for_a_heavy_row_too():
    """No flagged row was wrong, so all errors weigh 1, and the right rows weigh 1 or less."""
    light = (2 / 30_000 + 1 / 57_600) / (2 / 30_000 + 1 / 2400)
    low, high = from_counts([370, 30, 0, 100], ErrorRate()).two_sided().claims[0].interval
    # The mean bound is a quantile of the draws under Dirichlet weights, beside one worst draw.
    wrong, heavy, others, worst = (
        np.random.default_rng(0).gamma([30, 370, 100, 1], size=(10**5, 4)).T
    )
    total = wrong + heavy + light * others + worst
    assert low == pytest.approx(np.quantile(wrong / total, 0.025), rel=0.01)
    assert high == pytest.approx(np.quantile((wrong + worst) / total, 0.975), rel=0.01)


def test_a_subgroup_without_a_draw_is_listed_with_the_worst_value():
    by = np.isin(ROW, np.setdiff1d(ROW, AUDIT.rows)[:1])
    claim = checked(AUDIT.certify(LABELS, by=by)).claim(ErrorRate(), True)
    assert (claim.observed, claim.bound) == (None, 1)


@cases({repr(each): each for each in (ErrorRate(), Precision("spam"), F1("spam"))})
def test_a_gap_is_the_widest_difference_between_the_subgroups_intervals(case):
    by = ROW % 3
    found = checked(AUDIT.certify(LABELS, Gap(case), by=by))
    # Each end of three subgroups' intervals then has the level 0.025.
    table = AUDIT.certify(LABELS, case, by=by, delta=0.15).two_sided().family("subgroups")
    widest = max(a.interval[1] - b.interval[0] for a, b in permutations(table, 2))
    assert found.claim(Gap(case)).bound == pytest.approx(widest)
    assert "audited table" in " ".join(str(checked(found.two_sided())).split())


def test_a_model_that_flags_nothing_gets_a_plain_sample():
    audit = Audit(["ham"] * 5000, n=300, random_state=0)
    found = checked(audit.certify(TRUTH[audit.rows], [Precision("spam"), Recall("spam")]))
    errors = np.sum(TRUTH[draws_of(np.zeros(5000), 300, seed=0)[0]] == "spam")
    assert found.bound == pytest.approx(clopper_pearson(errors, 300, 0.05))
    assert [claim.bound for claim in found.family("metrics")] == [0, 0]


# The draw


def test_a_seed_gives_these_rows_in_every_release():
    assert AUDIT.rows[:8].tolist() == [288, 592, 1735, 3260, 2072, 589, 1460, 300]
    assert sorted(AUDIT.rows) == sorted(set(draws_of(SAID, 300, seed=0)[0]))
    assert AUDIT.certify(LABELS).bound == pytest.approx(0.0548427959, abs=1e-9)


@cases(
    {
        "a list": SAID.tolist(),
        "pandas": pd.Series(SAID, index=ROW[::-1]),
        "categories": pd.Series(pd.Categorical(SAID, ["spam", "unused", "ham"])),
        "polars": pl.Series(SAID),
        "other names, in another order": SAID == "ham",
    }
)
def test_the_rows_do_not_depend_on_how_the_predictions_are_held(case):
    assert np.array_equal(Audit(case, n=300, random_state=0).rows, AUDIT.rows)


def test_without_a_seed_each_audit_differs_and_a_pickle_keeps_it():
    said = pd.Series(SAID)
    audit = Audit(said)
    assert not np.array_equal(audit.rows, Audit(said).rows)
    stored = pickle.loads(pickle.dumps(audit))
    said[:] = "ham"
    audit.rows.sort()
    assert np.array_equal(stored.rows, audit.rows)
    assert stored.certify(TRUTH[stored.rows]) == audit.certify(TRUTH[audit.rows])


def test_a_small_table_is_labelled_once_for_many_draws():
    audit = Audit(SAID[:30], n=2000, random_state=0)
    assert sorted(audit.rows) == list(range(30))
    low, high = checked(audit.certify(TRUTH[audit.rows]).two_sided()).claims[0].interval
    assert low <= np.mean(SAID[:30] != TRUTH[:30]) <= high < 0.03


# Labels as they come back

TABLE = pd.DataFrame({"said": SAID, "truth": TRUTH}, index=[f"mail {k}" for k in ROW])
BY_INDEX = TABLE.truth.iloc[AUDIT.rows]
BY_POSITION = pd.Series(LABELS, index=AUDIT.rows)


@cases(
    {
        "a list": LABELS.tolist(),
        "the table's index": BY_INDEX,
        "positions as the index": BY_POSITION,
        "a fresh index": pd.Series(LABELS, dtype="category"),
        "a frame": BY_INDEX.to_frame(),
        "polars": pl.Series(LABELS),
    }
)
def test_labels_may_come_in_any_container(case):
    assert Audit(TABLE.said, n=300, random_state=0).certify(case) == AUDIT.certify(LABELS)


@cases(
    {
        "one too few": (LABELS[1:], "one label for each.*Every drawn row needs"),
        "the whole column": (TABLE.truth, r"column.iloc\[audit.rows\]"),
        "a dict": (BY_POSITION.to_dict(), "in that order; got dict"),
        "nothing": (None, "got NoneType"),
        "sorted by the index": (BY_INDEX.sort_index(), r"labels.loc\[table.index"),
        "sorted by position": (BY_POSITION.sort_index(), "in another order"),
        "another type": (LABELS == "spam", "of another type"),
        "scores": (np.linspace(0, 1, LABELS.size), "must hold class labels"),
    }
)
def test_labels_that_do_not_fit_the_rows_are_refused(case):
    labels, cause = case
    with pytest.raises(ValueError, match=cause):
        Audit(TABLE.said, n=300, random_state=0).certify(labels)


@pytest.mark.parametrize("blank", [None, np.nan, pd.NA, "", " ", "?", "N/A", "nan"], ids=repr)
def test_a_missing_label_is_refused_with_its_row_and_the_reason(blank):
    labels = LABELS.astype(object)
    labels[[4, 9]] = blank
    cause = f"2 label.* position 4 of labels, for row {AUDIT.rows[4]} .*Every drawn row needs"
    with pytest.raises(ValueError, match=cause):
        AUDIT.certify(labels)


def test_a_class_that_the_model_predicts_is_never_a_blank():
    audit = Audit(np.where(SAID == "ham", "None", SAID), n=300, random_state=0)
    found = audit.certify(np.where(LABELS == "ham", "None", LABELS))
    assert found.bound == AUDIT.certify(LABELS).bound


def test_whole_numbers_may_come_back_as_floats():
    audit = Audit((SAID == "spam").astype(int), n=300, random_state=0)
    found = checked(audit.certify((LABELS == "spam").astype(float), Recall(1)))
    assert found.claim(Recall(1)).bound == AUDIT.certify(LABELS, Recall("spam")).claims[-1].bound


@pytest.mark.parametrize("slip", ["Spam ", "spma", "spam?", "junk"])
def test_a_slip_in_the_label_of_a_missed_row_leaves_no_bound(slip):
    labels = LABELS.astype(object)
    labels[np.argmax((LABELS == "spam") & (SAID[AUDIT.rows] == "ham"))] = slip
    with pytest.warns(CertificateWarning, match=re.escape(f"{slip!r}, which the model never")):
        found = checked(AUDIT.certify(labels, Recall("spam")))
    assert not found.proved and found.claim(Recall("spam")).bound == 0
    # Taken as a class of its own, the slip does flatter the recall.
    confirmed = checked(found.assuming("unknown-label")).claim(Recall("spam"))
    assert confirmed.bound > AUDIT.certify(LABELS, Recall("spam")).claim(Recall("spam")).bound


def test_a_number_for_no_answer_leaves_no_bound():
    labels = np.where(np.arange(LABELS.size) == 4, -1, LABELS == "spam")
    assert not Audit(SAID == "spam", n=300, random_state=0).certify(labels).proved


def test_rows_that_were_taken_by_name_and_not_by_position_are_refused():
    table = TABLE.set_axis(ROW[::-1])
    audit = Audit(table.said, n=300, random_state=0)
    assert audit.certify(table.truth.iloc[audit.rows]) == AUDIT.certify(LABELS)
    with pytest.raises(ValueError, match=r"with \.iloc, and not with \.loc"):
        audit.certify(table.truth.loc[audit.rows])


def test_subgroups_in_another_order_than_the_table_leave_no_bound():
    by = pd.Series(ROW % 2, index=TABLE.index)
    audit = Audit(TABLE.said, n=300, random_state=0)
    assert audit.certify(LABELS, by=by).proved
    assert not audit.certify(LABELS, by=by[::-1]).proved


@cases(
    {
        "AUC": ({"metrics": AUC("spam"), "y_score": ROW}, "cannot bound AUC.*plain random sample"),
        "a gap in AUC": (
            {"metrics": Gap(AUC("spam")), "y_score": ROW, "by": ROW % 2},
            "cannot bound AUC",
        ),
        "regression": ({"metrics": ErrorQuantile()}, "a metric for regression"),
        "no scores": ({"metrics": Brier("spam")}, "needs scores"),
        "few scores": ({"metrics": Brier("spam"), "y_score": LABELS == "a"}, "have 5,000 rows"),
        "by of the drawn rows": ({"by": LABELS}, "each of the 5,000 rows"),
        "a wrong label": ({"metrics": Recall("Spam")}, "not among the classes"),
        "delta": ({"delta": 5}, "delta must be"),
    }
)
def test_what_cannot_be_certified_is_refused(case):
    options, cause = case
    with pytest.raises(ValueError, match=cause):
        AUDIT.certify(LABELS, **options)


@cases(
    {
        "numbers": (ROW / 7, 500, "y_pred must hold class labels, not scores"),
        "no rows": ([], 500, "y_pred is empty"),
        "a gap": (["a", None], 500, "y_pred has 1 missing"),
        "no draws": (SAID, 0, "n must be a whole number"),
        "a share": (SAID, 0.1, "n must be a whole number"),
        "too many": (SAID, 10**12, "n must be at most 10,000,000"),
    }
)
def test_what_cannot_be_audited_is_refused(case):
    y_pred, n, cause = case
    with pytest.raises(ValueError, match=cause):
        Audit(y_pred, n)


# The certificate


def test_it_keeps_to_the_schema_and_verify_catches_each_changed_figure():
    text = AUDIT.certify(LABELS, Recall("spam")).to_json()
    validate(json.loads(text), certificate_schema())
    # A larger step only widens the other end of an interval.
    assert not unnoticed_edits(text, ("claims.baseline", "pairs.step"))


def test_verify_refuses_weighted_draws_that_are_counted_as_a_plain_sample():
    plain = from_counts([394, 6, 20, 80], ErrorRate(), sizes=(400, 400))
    assert plain.verify()
    with pytest.raises(ValueError, match="weights of all rows"):
        replace(plain, design=AuditDraws((0, 1), (9600, 400))).verify()


@pytest.mark.parametrize("metrics", [None, Recall("spam"), [Recall("spam"), F1("spam")]], ids=str)
def test_every_form_speaks_of_the_table_and_never_of_new_rows(metrics):
    found = AUDIT.certify(LABELS, metrics, by=ROW % 3)
    for form in (str(found), found.to_markdown(), found.to_html(standalone=True)):
        words = " ".join(form.split())
        assert "the 5,000 rows of the audited table" in words
        assert "Nothing about how the table" in words
        assert not any(x in words.lower() for x in ("new rows", "held-out", "long-run"))
    figure = Figure()
    CertificateDisplay.from_estimator(found, ax=figure.subplots())
    assert "audited table" in " ".join(" ".join(x.get_text() for x in figure.findobj(Text)).split())
