"""The gap between subgroups: its figure, its share of δ, its coverage, and how it is shown."""

import json
from itertools import permutations, product

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from scipy import stats
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from support.claims import METRICS, checked, inputs, model_for, table
from support.tools import quiet

from sk_pacbayes import (
    Audit,
    Certificate,
    CertificateDisplay,
    CertifiedClassifier,
    CertifiedThresholdClassifier,
    Monitor,
    PACBayesMajorityVote,
    certificate_of,
    certify,
    certify_predictions,
)
from sk_pacbayes.metrics import (
    AUC,
    Difference,
    ErrorQuantile,
    ErrorRate,
    Gap,
    Loss,
    Recall,
    SelectionRate,
    Specificity,
)

matplotlib.use("agg")
pytestmark = quiet

GAP = Gap(Recall(1))
COUNTS = {"a": (180, 200), "b": (160, 200), "c": (85, 100)}


def of_recalls(counts, metrics=(GAP,), **options):
    """Each subgroup has so many found of so many sick rows, and one row that is well."""
    y = np.concatenate([np.arange(n + 1) < n for _, n in counts.values()]).astype(int)
    said = np.concatenate([np.arange(n + 1) < k for k, n in counts.values()]).astype(int)
    by = np.repeat(list(counts), [n + 1 for _, n in counts.values()])
    return certify_predictions(y, said, metrics=metrics, by=by, **options)


def ends(k, n, level):
    """Clopper and Pearson's bounds, each at this level."""
    return stats.binomtest(int(k), int(n)).proportion_ci(1 - 2 * level)


def largest(counts, level):
    intervals = [ends(k, n, level) for k, n in counts]
    return max(one.high - other.low for one, other in permutations(intervals, 2))


def test_the_reference_value():
    claim = checked(of_recalls(COUNTS)).claim(GAP)
    assert claim.bound == pytest.approx(0.200066998336, abs=1e-9)
    assert claim.bound >= largest(COUNTS.values(), 0.025)
    assert claim.observed == pytest.approx(0.1)
    assert (claim.farthest_apart, claim.n, claim.baseline) == (("b", "a"), 500, None)


def test_a_subgroup_is_never_set_against_itself():
    counts = {"small": (5, 10), "large": (500, 1000)}
    assert of_recalls(counts).claim(GAP).bound == pytest.approx(largest(counts.values(), 0.025))


def test_it_shares_delta_with_the_other_metrics_and_their_table():
    certificate = checked(of_recalls(COUNTS, [Recall(1), GAP, Specificity(1)]))
    assert certificate.claim(GAP).bound == pytest.approx(largest(COUNTS.values(), 0.05 / 6))
    assert certificate.claim(Recall(1)).bound == pytest.approx(ends(425, 500, 0.05 / 3).low)
    assert certificate.claim(Recall(1), "c").bound == pytest.approx(ends(85, 100, 0.05 / 6).low)
    stricter = certificate.at(0.001).claim(GAP)
    assert stricter.bound == pytest.approx(largest(COUNTS.values(), 0.001 / 6))


def test_the_proof_that_there_is_a_gap_pays_for_the_number_of_subgroups():
    counts = {"a": (190, 200), "b": (100, 200), "c": (85, 100)}
    certificate = checked(of_recalls(counts).two_sided())
    least = ends(190, 200, 0.025 / 6).low - ends(100, 200, 0.025 / 6).high
    most = largest(counts.values(), 0.025 / 2)
    assert certificate.claim(GAP).interval == pytest.approx((least, most))
    assert of_recalls(COUNTS).two_sided().claim(GAP).interval[0] == 0


CASES = [(task, metric) for task, listed in METRICS.items() for metric in listed]


@pytest.mark.parametrize(("task", "metric"), CASES, ids=repr)
@pytest.mark.parametrize("unit", ["rows", "groups"])
def test_any_metric_has_the_gap_that_its_intervals_give(task, metric, unit):
    rows = table(task, unit, n=240)
    groups = rows.unit if unit == "groups" else None
    options = {"metrics": [Gap(metric)], "by": rows.site, "groups": groups}
    certificate = checked(certify(model_for(rows), inputs(rows), rows.y, **options))
    # At three times δ, each interval of three subgroups has δ/2 for each of its ends.
    parts = certificate.at(0.15).two_sided().family("subgroups")
    claim = certificate.claim(Gap(metric))
    widest = max(one.interval[1] - other.interval[0] for one, other in permutations(parts, 2))
    assert claim.bound == pytest.approx(widest)
    assert claim.observed == pytest.approx(np.ptp([part.observed for part in parts]))
    assert "the gap between subgroups in" in certificate.two_sided().to_html()


def test_with_prevalence_the_gap_is_in_the_population():
    # Half of the sick are in each subgroup, but 80% of the others are in the first.
    y = np.repeat([1, 1, 0, 0], [2000, 2000, 3200, 800])
    by = np.repeat([0, 1, 0, 1], [2000, 2000, 3200, 800])
    gap = Gap(SelectionRate(1))
    claim = checked(certify_predictions(y, y, metrics=[gap], by=by, prevalence={1: 0.1})).claim(gap)
    assert claim.observed == pytest.approx(0.05 / 0.23 - 0.05 / 0.77)
    assert claim.observed + 0.02 < claim.bound < claim.observed + 0.04


def test_with_prevalence_the_statement_says_that_no_subgroup_may_be_missing():
    def is_said(certificate):
        return "no other subgroups than those that are listed" in " ".join(str(certificate).split())

    assert is_said(of_recalls(COUNTS, prevalence={1: 0.1}))
    assert not is_said(of_recalls(COUNTS))
    assert not is_said(certify_predictions([0, 1], [0, 1], prevalence={1: 0.1}))


def test_a_subgroup_without_rows_for_the_metric_gives_the_worst_value_and_is_named():
    certificate = checked(of_recalls(COUNTS | {"d": (0, 0)}))
    assert certificate.claim(GAP).bound == 1
    (caveat,) = (each for each in certificate.caveats if each.code == "vacuous")
    assert "subgroup d has too few certifying rows for it: 0" in caveat


def test_too_few_rows_for_a_quantile_give_an_infinite_gap():
    gap = Gap(ErrorQuantile())
    errors = np.arange(100.0)
    certificate = checked(certify_predictions(errors, 0 * errors, metrics=[gap], by=errors < 10))
    assert (certificate.bound, certificate.empirical_risk) == (np.inf, 90 - 8)


def two_sites(n=1500):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=n)
    site = rng.integers(2, size=n)
    return rng.normal(size=(n, 2)) + (y * (1.5 + site))[:, None], y, site


def recalls(clf, X, y, site):
    held = clf.holdout_indices_
    found = clf.predict(X[held]) == 1
    sick = [(y[held] == 1) & (site[held] == each) for each in (0, 1)]
    return [(found[rows].sum(), rows.sum()) for rows in sick]


def test_a_subgroup_that_only_trains_is_left_out_unless_the_design_needs_it():
    X, y, site = two_sites()
    site[:100] = 2
    holdout = PredefinedSplit(np.where(np.arange(1500) < 500, -1, 0))
    clf = CertifiedClassifier(LogisticRegression(), metrics=[GAP], holdout=holdout)
    certificate = checked(clf.fit(X, y, by=site).certificate_)
    assert certificate.claim(GAP).bound == pytest.approx(largest(recalls(clf, X, y, site), 0.025))
    assert "leaves out 2, without certifying rows" in " ".join(str(certificate).split())
    clf.set_params(prevalence={1: 0.5}).fit(X, y, by=site)
    assert clf.certificate_.claim(GAP).bound == 1


def test_it_pays_for_a_search_and_for_a_threshold():
    X, y, site = two_sites()
    clf = CertifiedThresholdClassifier(LogisticRegression(), Recall(1), 0.8, metrics=[GAP])
    search = GridSearchCV(
        clf.set_params(random_state=0), {"estimator__max_iter": [100, 200, 300]}, cv=2
    )
    certificate = checked(certificate_of(search.fit(X, y, by=site)))
    level = 0.05 / (2 * 3 * certificate.decision.n_thresholds) / 2
    counts = recalls(search.best_estimator_, X, y, site)
    assert certificate.target_met
    assert certificate.claim(GAP).bound == pytest.approx(largest(counts, level))


def test_a_gap_on_rows_that_did_not_choose_the_threshold_does_not_pay_for_it():
    X, y, site = two_sites()
    clf = CertifiedThresholdClassifier(LogisticRegression(), Specificity(1), 0.8, metrics=[GAP])
    claim = checked(clf.set_params(random_state=0).fit(X, y, by=site).certificate_).claim(GAP)
    assert claim.prices == (("family", 2),)
    assert claim.bound == pytest.approx(largest(recalls(clf, X, y, site), 0.05 / 2 / 2))


def test_a_counted_vote_pays_for_its_ballots():
    X, y, site = two_sites()
    vote = PACBayesMajorityVote(n_voters=7, method="occam")
    clf = CertifiedClassifier(vote, metrics=[GAP], random_state=0)
    certificate = checked(clf.fit(X, y, by=site).certificate_)
    level = 0.025 * np.exp(-certificate.kl)
    assert certificate.claim(GAP).bound == pytest.approx(largest(recalls(clf, X, y, site), level))
    checked(clf.fit(X, y, by=site, groups=2 * (np.arange(1500) // 6) + site).certificate_)


def test_copied_rows_count_once_and_a_leak_leaves_no_bound():
    X, y, site = two_sites(600)
    model = LogisticRegression().fit(*two_sites(50)[:2])
    once = certify(model, X, y, metrics=[GAP], by=site)
    rows = np.arange(1800) % 600
    thrice = checked(certify(model, X[rows], y[rows], metrics=[GAP], by=site[rows]))
    assert thrice.claim(GAP).bound == pytest.approx(once.claim(GAP).bound)
    fitted = CertifiedClassifier(LogisticRegression()).fit(X, y)
    leaked = CertifiedClassifier(FrozenEstimator(fitted), metrics=[GAP]).fit(X, y, by=site)
    assert checked(leaked.certificate_.two_sided()).claim(GAP).interval == (0, 1)


@pytest.mark.parametrize("rates", [(0.3, 0.7), (0.05, 0.95), (0.5, 0.5)])
def test_the_exact_coverage_for_two_subgroups(rates):
    n, delta, missed = 8, 0.4, np.zeros(2)
    truth = rates[1] - rates[0]
    for k, j in product(range(n + 1), repeat=2):
        certificate = of_recalls({"a": (k, n), "b": (j, n)}, delta=delta)
        low, high = certificate.two_sided().claim(GAP).interval
        chance = stats.binom.pmf([k, j], n, rates).prod()
        missed += chance * np.array(
            [certificate.claim(GAP).bound < truth, not low <= truth <= high]
        )
    assert missed.max() <= delta


def sample_of(design, rng):
    """Four subgroups with known error rates, the arguments that describe them, and their gap."""
    rates = np.array([0.1, 0.2, 0.4, 0.4])
    by = rng.integers(4, size=400)
    y = rng.integers(2, size=400)
    if design == "groups":  # the rows of a group share their fate, and errors come in large groups
        is_wrong = rng.random(400) < rates[by]
        rows = np.repeat(np.arange(400), 1 + 4 * is_wrong)
        return y[rows], (y ^ is_wrong)[rows], {"by": by[rows], "groups": rows}, 0.3
    if design == "prevalence":  # only the class that is rare in the sample errs
        y = (np.arange(400) < 300).astype(int)
        is_wrong = rng.random(400) < 2 * rates[by] * (y == 0)
        return y, y ^ is_wrong, {"by": by, "prevalence": {0: 0.9}}, 0.54
    return y, y ^ (rng.random(400) < rates[by]), {"by": by}, 0.3


@pytest.mark.parametrize("design", ["rows", "groups", "prevalence"])
def test_the_simulated_coverage(design):
    rng = np.random.default_rng(0)
    gap, runs, delta, missed = Gap(ErrorRate()), 60, 0.2, 0
    for _ in range(runs):
        y, said, options, truth = sample_of(design, rng)
        certificate = certify_predictions(y, said, metrics=[gap], delta=delta, **options)
        missed += certificate.claim(gap).bound < truth
    assert stats.binomtest(missed, runs, delta, alternative="greater").pvalue > 0.01


def test_an_audit_covers_the_gap_of_its_table():
    rng = np.random.default_rng(0)
    by = np.repeat([0, 1, 2], 2000)
    y = (rng.random(by.size) < 0.2).astype(int)
    said = y * (rng.random(by.size) < np.array([0.9, 0.5, 0.9])[by])
    truth = np.ptp([said[(y == 1) & (by == each)].mean() for each in range(3)])
    runs, delta, missed, proved = 25, 0.2, 0, 0
    for seed in range(runs):
        audit = Audit(said, n=1500, random_state=seed)
        certificate = audit.certify(y[audit.rows], metrics=[GAP], by=by, delta=delta)
        missed += certificate.claim(GAP).bound < truth
        proved += certificate.claim(GAP).bound < truth + 0.25
    assert stats.binomtest(missed, runs, delta, alternative="greater").pvalue > 0.01
    assert proved > 20
    assert checked(certificate.two_sided()).claim(GAP).farthest_apart[0] == 1


def test_in_an_audit_a_subgroup_without_draws_gives_the_worst_value():
    y = np.arange(4000) % 2
    audit = Audit(y, n=300, random_state=0)
    by = np.arange(4000) // 2000
    by[np.setdiff1d(np.arange(4000), audit.rows)[:2]] = 2
    claim = checked(audit.certify(y[audit.rows], metrics=[GAP], by=by)).claim(GAP)
    assert (claim.bound, claim.left_out) == (1, None)


@pytest.mark.parametrize(
    "edit",
    [
        {"bound": 0.15, "loss_bound": 0.15},
        {"observed": 0.05, "observed_loss": 0.05},
        {"farthest_apart": ["b", "c"]},
        {"farthest_apart": ["b"]},
        {"n_rows": 400},
        {"left_out": ["b"], "bound": 0.15, "loss_bound": 0.15},
        {"method": "unheard of"},
    ],
    ids=str,
)
def test_an_edited_gap_does_not_verify(edit):
    plain = json.loads(of_recalls(COUNTS).to_json())
    next(claim for claim in plain["claims"] if claim["family"] == "metrics").update(edit)
    with pytest.raises(ValueError, match="certificate"):
        Certificate.from_json(json.dumps(plain)).verify()


def test_a_gap_without_its_table_does_not_verify():
    plain = json.loads(of_recalls(COUNTS).to_json())
    plain["claims"] = [claim for claim in plain["claims"] if claim["family"] != "subgroups"]
    with pytest.raises(ValueError, match="subgroup table"):
        Certificate.from_json(json.dumps(plain)).verify()


def test_the_statement_names_the_subgroups_that_are_farthest_apart():
    words = " ".join(str(of_recalls(COUNTS)).split())
    assert "in sensitivity (recall) for 1 on new rows is at most 20.01 percentage points" in words
    assert "10.00 percentage points on 500 rows, from 80.00% in b to 90.00% in a" in words
    assert "Sensitivity (recall) for 1, by subgroup" in words
    words = " ".join(str(of_recalls(COUNTS).two_sided()).split())
    assert "is between 0.00 and 21.35 percentage points" in words


@pytest.mark.parametrize("metrics", [[GAP], [Recall(1), GAP]], ids=len)
def test_the_pictures_have_the_gap_and_each_subgroup_once(metrics):
    certificate = of_recalls(COUNTS, metrics)
    ax = CertificateDisplay.from_estimator(certificate).ax_
    names = [label.get_text() for label in ax.get_yticklabels()]
    pyplot.close("all")
    for name in ("Largest gap (500 rows)", "a (200)", "b (200)", "c (100)"):
        assert names.count(name) == certificate.to_html().count(f"<div>{name}</div>") == 1


def test_scores_alone_give_a_gap_in_auc():
    X, y, site = two_sites()
    certificate = certify_predictions(y, None, y_score=X[:, 0], metrics=[Gap(AUC(1))], by=site)
    truth = np.diff(stats.norm.cdf(np.array([1.5, 2.5]) / np.sqrt(2)))[0]
    assert truth < checked(certificate).bound < truth + 0.12


def test_what_is_no_gap_is_refused():
    class Unfit(LogisticRegression):
        def fit(self, X, y):
            pytest.fail("The model was fitted.")

    X, y, site = two_sites(100)
    with pytest.raises(ValueError, match="compares subgroups: pass by"):
        CertifiedClassifier(Unfit(), metrics=[GAP]).fit(X, y)
    for by in (None, 0 * site):
        with pytest.raises(ValueError, match="compares subgroups: pass by, with two or more"):
            certify_predictions(y, y, metrics=[GAP], by=by)
    with pytest.raises(ValueError, match="not among the classes"):
        certify_predictions(y, y, metrics=[Gap(SelectionRate(2))], by=site)
    one, other = (Loss(each, low=0, high=1, name="loss") for each in (np.equal, np.not_equal))
    with pytest.raises(ValueError, match="Two different losses"):
        certify_predictions(y, y, metrics=[one, Gap(other)], by=site)
    for make in (Gap, Difference, Monitor):
        with pytest.raises(ValueError, match="metric must be"):
            make(GAP)
    with pytest.raises(ValueError, match="metric must be"):
        Gap(Recall)
