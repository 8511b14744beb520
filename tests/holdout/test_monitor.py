"""The bound that may be watched, and its alarm."""

import copy
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from scipy import stats
from support.simulated_decisions import STREAMS, flagged, read_weekly, watched
from support.tools import cases, quiet

from sk_pacbayes import Certificate, CertificateWarning, Monitor, certify_predictions
from sk_pacbayes.bounds import running_bound
from sk_pacbayes.metrics import (
    AUC,
    F1,
    Brier,
    Cost,
    Coverage,
    ErrorQuantile,
    Loss,
    MeanAbsoluteError,
    Metric,
    Precision,
    Recall,
    Specificity,
    Within,
)

RNG = np.random.default_rng(0)
TRUTH = RNG.choice(["sick", "well"], 500)
SAID = np.where(RNG.random(500) < 0.3, RNG.choice(["sick", "well"], 500), TRUTH)
OFF, ZEROS, WRONG = RNG.normal(size=500), np.zeros(500), TRUTH != SAID
COST = Cost({("sick", "well"): 4, ("sick", "sick"): -1})
COSTS = np.where(TRUTH == "sick", np.where(WRONG, 4, -1), WRONG)
# A metric, its rows, their losses from 0 to 1, the way back to its units, and a false promise.
each_metric = cases(
    {
        "error rate": (None, TRUTH, SAID, WRONG, lambda x: x, 0.08),
        "recall": (Recall("sick"), TRUTH, SAID, WRONG[TRUTH == "sick"], lambda x: 1 - x, 0.95),
        "precision": (Precision("sick"), TRUTH, SAID, WRONG[SAID == "sick"], lambda x: 1 - x, 0.95),
        "cost": (COST, TRUTH, SAID, (COSTS + 1) / 5, lambda x: 5 * x - 1, -0.5),
        "absolute error": (MeanAbsoluteError(5), ZEROS, OFF, abs(OFF) / 5, lambda x: 5 * x, 0.6),
        "within": (Within(1), ZEROS, OFF, abs(OFF) > 1, lambda x: 1 - x, 0.85),
        "own": (
            Loss(np.not_equal, low=0, high=2, name="slips"),
            TRUTH,
            SAID,
            WRONG / 2,
            lambda x: 2 * x,
            0.08,
        ),
    }
)


def test_the_bound_is_the_reference_value():
    monitor = Monitor().update([0] * 1000, [0] * 900 + [1] * 100)
    assert monitor.bound == pytest.approx(0.133647265491, abs=1e-9)
    assert (monitor.n, monitor.observed, monitor.alarm) == (1000, 0.1, False)


@each_metric
def test_any_mean_over_rows_is_bounded_in_its_own_units(case):
    metric, y_true, y_pred, losses, value, _ = case
    monitor = Monitor(metric, delta=0.1).update(y_true, y_pred)
    exact = running_bound(losses.astype(float), delta=0.1)
    assert (monitor.n, monitor.observed) == (losses.size, pytest.approx(value(losses.mean())))
    assert exact - 1e-12 <= monitor.certificate.claims[0].loss_bound <= exact + 1 / 4095
    assert monitor.bound == monitor.certificate.bound == pytest.approx(value(exact), abs=1e-3)
    assert Certificate.from_json(monitor.certificate.to_json()).verify()


@each_metric
def test_the_alarm_goes_at_the_first_row_whose_lower_bound_passes_the_promise(case):
    metric, y_true, y_pred, losses, value, promise = case
    monitor = Monitor(metric, promise=promise).update(y_true, y_pred)
    promised = (promise - value(0)) / (value(1) - value(0))
    lower = (1 - running_bound(1.0 - losses[:n], delta=0.025) for n in range(1, losses.size + 1))
    assert monitor.alarm_at == next(n for n, each in enumerate(lower, 1) if each > promised)


@each_metric
def test_small_batches_and_storing_leave_no_trace(case):
    metric, y_true, y_pred, _, _, promise = case
    whole = Monitor(metric, promise=promise).update(y_true, y_pred)
    parts = Monitor(metric, promise=promise).update(y_true[0], y_pred[0]).update([], [])
    parts = pickle.loads(pickle.dumps(parts.update(list(y_true[1:8]), list(y_pred[1:8]))))
    stored = skops.io.dumps(parts.update(pd.Series(y_true[8:40]), pd.Series(y_pred[8:40])))
    parts = skops.io.loads(stored, trusted=skops.io.get_untrusted_types(data=stored))
    for rows in np.array_split(np.arange(40, 500), 33):
        parts.update(y_true[rows], y_pred[rows])
    assert (parts.certificate, parts.alarm_at) == (whole.certificate, whole.alarm_at)


def test_an_alarm_inside_a_batch_stays_and_is_in_the_certificate():
    monitor = Monitor(promise=0.1).update([0] * 40_000, [1] * 10 + [0] * 39_990)
    assert monitor.alarm and monitor.bound < 0.1
    assert [caveat.code for caveat in monitor.certificate.caveats] == ["alarm"]


def with_errors(n_errors, n_rows):
    """Rows whose errors are evenly spread."""
    return np.zeros(n_rows, int), np.diff(np.arange(n_rows + 1) * n_errors // n_rows)


@pytest.mark.parametrize("n_good", [1, 8])
def test_a_bad_batch_after_good_ones_raises_the_alarm_at_its_share_of_delta(n_good):
    monitor = Monitor(promise=0.3)
    for _ in range(n_good):
        monitor.update(*with_errors(200, 2000)).update(*with_errors(0, 29))  # too small to count
    monitor = pickle.loads(pickle.dumps(monitor))
    level = 0.05 / (2 * (n_good + 1) * (n_good + 2))
    fewest = int(stats.binom.isf(level, 2000, 0.3)) + 1
    assert not copy.copy(monitor).update(*with_errors(fewest - 1, 2000)).alarm
    assert monitor.update(*with_errors(fewest, 2000)).alarm_at == monitor.n
    assert monitor.update(*with_errors(2000, 2000)).alarm_at == monitor.n - 2000
    assert [caveat.code for caveat in monitor.certificate.caveats] == ["alarm"]


def test_a_batch_of_any_loss_is_tested_from_thirty_rows_that_count():
    monitor = Monitor(MeanAbsoluteError(5), promise=1).update(np.zeros(20_000), np.zeros(20_000))
    assert not monitor.update(np.zeros(29), np.linspace(2, 4, 29)).alarm
    assert not monitor.update(np.zeros(30), np.linspace(0, 2.4, 30)).alarm
    assert monitor.update(np.zeros(30), np.linspace(2, 4, 30)).alarm


def test_a_monitor_of_an_earlier_release_has_no_delta_left_for_its_batches():
    stored = Path(__file__).parents[1] / "releases" / "models" / "0.3.0" / "monitor.pickle"
    old = pickle.loads(stored.read_bytes())
    new = Monitor(old.metric, promise=old.promise)
    for monitor in (old, new):
        monitor.update(["a"] * 20_000, ["a"] * 20_000).update(["a"] * 30, ["b"] * 30)
    assert (old.alarm, new.alarm) == (False, True)


def test_a_promise_at_either_end_of_the_range():
    perfect = Monitor(promise=0).update([0] * 99, [0] * 99)
    assert not perfect.alarm and perfect.update(0, 1).alarm_at == 100
    assert not Monitor(promise=1).update([0] * 99, [1] * 99).alarm


def test_its_size_does_not_grow():
    monitor = Monitor(MeanAbsoluteError(5), promise=1).update(ZEROS, OFF)
    size = len(pickle.dumps(monitor))
    monitor.update(np.zeros(50_000), np.random.default_rng(0).normal(size=50_000))
    assert len(pickle.dumps(monitor)) <= size + 8


def test_without_a_row_that_counts_the_bound_is_the_worst_value():
    for monitor in (Monitor(Recall(1)), Monitor(Recall(1), promise=0.9).update([0, 0], [0, 1])):
        assert (monitor.n, monitor.observed, monitor.bound, monitor.alarm) == (0, None, 0, False)
        assert monitor.certificate.verify()


@cases(
    {
        "lengths": (None, [0, 1], [0], "inconsistent numbers"),
        "no predictions": (None, [0, 1], [], "inconsistent numbers"),
        "a missing label": (None, [0, np.nan], [1, 1], "missing"),
        "scores": (None, [0, 1], [0.2, 0.9], "not scores"),
        "two types": (None, ["a", "b"], [0, 1], "another type"),
        "the metric's type": (Recall("sick"), [0, 1], [0, 1], "another type"),
        "another order": (None, pd.Series([0, 1, 1]), pd.Series([0, 1, 1])[::-1], "order"),
        "infinity": (MeanAbsoluteError(5), [0, 1], [1, np.inf], "infinity"),
        "out of range": (Loss(np.subtract, low=0, high=1, name="gap"), [1, 5], [0, 0], "range"),
    }
)
def test_a_refused_batch_changes_nothing(case):
    metric, y_true, y_pred, cause = case
    before = pickle.dumps(monitor := Monitor(metric, promise=0.1))
    with pytest.raises(ValueError, match=cause):
        monitor.update(y_true, y_pred)
    assert pickle.dumps(monitor) == before


@pytest.mark.parametrize("metric", [AUC(1), Brier(1), F1(1), ErrorQuantile(), Coverage(), "error"])
def test_a_metric_that_is_no_mean_over_predictions_is_refused(metric):
    with pytest.raises(ValueError, match="metric must be"):
        Monitor(metric)


@pytest.mark.parametrize("setting", [{"promise": 5}, {"promise": np.nan}, {"delta": 0}])
def test_settings_are_checked_and_then_fixed(setting):
    with pytest.raises(ValueError, match=f"{next(iter(setting))} must be"):
        Monitor(**setting)
    with pytest.raises(AttributeError):
        setattr(Monitor(), next(iter(setting)), 0.1)


def test_read_after_every_batch_it_fails_in_at_most_delta_of_the_runs():
    rng = np.random.default_rng(0)
    runs = [watched(STREAMS["error rate"], rng, weeks=20) for _ in range(80)]
    assert not any(map(flagged, np.transpose(runs)))


def test_a_fixed_size_bound_that_is_read_each_week_is_flagged():
    rng = np.random.default_rng(0)
    assert flagged([read_weekly(STREAMS["error rate"], rng)[0] for _ in range(200)])


def test_a_label_that_no_row_has_had_is_a_caveat_and_another_spelling_a_warning():
    monitor = Monitor(Specificity("sick")).update(["well"] * 5, ["well"] * 5)
    assert [caveat.code for caveat in monitor.certificate.caveats] == ["unseen-label"]
    with pytest.warns(CertificateWarning, match="names the label 'sick'"):
        monitor.update(["well"], ["Sick"])
    monitor = Monitor(Specificity("sick")).update(["well"] * 5, ["well"] * 5)
    assert not monitor.update(["sick"], ["well"]).certificate.caveats


@pytest.mark.filterwarnings("error::sk_pacbayes.CertificateWarning")
@pytest.mark.parametrize("metric", [Specificity("sick"), COST])
@pytest.mark.parametrize("other", ["Sick", "sick.", "positive"])
@pytest.mark.parametrize("side", [0, 1])
def test_a_class_that_one_side_names_otherwise_warns_once_and_stays_a_caveat(metric, other, side):
    rows = [TRUTH[:60], SAID[:60]]
    rows[side] = np.where(rows[side] == "sick", other, rows[side])
    with pytest.warns(CertificateWarning, match="labels do not match"):
        whole = Monitor(metric).update(*rows)
    single = Monitor(metric)
    with pytest.warns(CertificateWarning) as heard:
        for row in zip(*rows, strict=True):
            single.update(*row)
    assert sum("labels do not match" in str(each.message) for each in heard) == 1
    assert single.certificate == whole.certificate
    assert [caveat.code for caveat in whole.certificate.caveats] == ["label-mismatch"]


@pytest.mark.filterwarnings("error::sk_pacbayes.CertificateWarning")
def test_a_wrong_first_row_is_no_mismatch_of_labels():
    certificate = Monitor(Recall("sick")).update("sick", "well").certificate
    assert [caveat.code for caveat in certificate.caveats] == ["vacuous"]


@dataclass(frozen=True)
class Gain(Metric):
    title, at_least, range = "the gain", True, (0.1, 0.6)

    def loss(self, predictions):
        return np.where(predictions.is_wrong(), 0.6, 0.1)


@pytest.mark.parametrize(("promise", "broken"), [(0.5, False), (0.85, True)])
def test_a_promise_is_in_the_metrics_own_units(promise, broken):
    monitor = Monitor(Gain(), promise=promise).update([0, 1] * 500, [0] * 1000)
    assert (monitor.observed, monitor.alarm) == (pytest.approx(0.65), broken)


def test_threads_update_read_and_store_whole_batches():
    monitor = Monitor(promise=0.5)

    def work(_):
        stored = pickle.loads(pickle.dumps(monitor.update(TRUTH, SAID)))
        assert stored.n == stored.certificate.n_rows and stored.n % 500 == 0
        assert stored.observed == pytest.approx(WRONG.mean())

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(40)))
    finally:
        sys.setswitchinterval(interval)
    whole = Monitor(promise=0.5).update(np.tile(TRUTH, 40), np.tile(SAID, 40))
    assert monitor.certificate == whole.certificate


def calls_in(work, interrupt_at=None):
    """How many functions ``work`` calls. Ctrl-C is pressed at one of them."""
    count = 0

    def note(frame, event, _):
        nonlocal count
        count += event in ("call", "c_call")
        if count == interrupt_at:
            raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        sys.setprofile(note)
        try:
            work()
        finally:
            sys.setprofile(None)
    return count


def test_ctrl_c_at_any_point_leaves_all_of_a_batch_or_none():
    start = Monitor(Recall("sick"), promise=0.95).update(TRUTH[:9], SAID[:9])
    whole = copy.copy(start).update(TRUTH, SAID)
    either = {start.n: start.certificate, whole.n: whole.certificate}
    total = calls_in(lambda: copy.copy(start).update(TRUTH, SAID))
    for at in range(1, total, 5):
        monitor = copy.copy(start)
        calls_in(lambda monitor=monitor: monitor.update(TRUTH, SAID), at)
        assert monitor.certificate == either[monitor.n]
        assert monitor.update("sick", "sick").n - 1 in either


@pytest.mark.parametrize("twin", [copy.copy, copy.deepcopy])
def test_a_copy_goes_its_own_way(twin):
    monitor = Monitor(promise=0.3).update(TRUTH, SAID)
    before, other = monitor.certificate, twin(monitor)
    assert other.update(["well"] * 500, ["sick"] * 500).alarm
    assert monitor.certificate == before
    assert (monitor.update(TRUTH[:7], SAID[:7]).n, other.n) == (507, 1000)


@pytest.mark.parametrize("mode", ["r", "r+", "c"])
def test_a_memory_map_is_neither_written_nor_kept(mode, tmp_path):
    joblib.dump(Monitor(promise=0.5).update(TRUTH, SAID), path := tmp_path / "monitor")
    stored = path.read_bytes()
    monitor = joblib.load(path, mmap_mode=mode)
    assert copy.copy(monitor).update(TRUTH, SAID).n == 1000
    assert path.read_bytes() == stored
    path.write_bytes(bytes(len(stored)))
    assert monitor.certificate == Monitor(promise=0.5).update(TRUTH, SAID).certificate


@quiet
@pytest.mark.parametrize("kind", ["uint8", "int8", "uint16", "uint64", "float16", "float32"])
def test_a_loss_gets_the_values_that_a_certificate_gives_it(kind):
    loss = Loss(lambda y, said: np.clip(2 * (said - y), 0, 50), low=0, high=50, name="excess")
    y, said = np.array([[100, 5] * 50, [90, 125] * 50], kind)
    certified = certify_predictions(y, said, metrics=[loss]).claim(loss)
    assert Monitor(loss).update(y, said).observed == certified.observed == 25


@pytest.mark.parametrize("row", [("c0", "c0"), ("c1", "c0"), ("new", "c0"), ("c0", "new")])
def test_one_row_takes_as_many_steps_with_many_classes(row):
    def steps(n_classes):
        names = [f"c{i}" for i in range(n_classes)]
        monitor = Monitor().update(names, ["c0", "c0", *names[2:]])
        return calls_in(lambda: monitor.update(*row).n)

    steps(20)  # the first call also fills caches
    assert steps(2000) == steps(20)


def test_a_class_that_is_renamed_late_warns():
    monitor = Monitor().update(TRUTH, SAID)
    with pytest.warns(CertificateWarning, match="labels do not match"):
        for _ in range(10):
            monitor.update("injured", "hurt")
