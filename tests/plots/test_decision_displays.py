"""The pictures of a threshold and of a monitor."""

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from support.tools import data, quiet

from sk_pacbayes import (
    CertifiedClassifier,
    CertifiedThresholdClassifier,
    Monitor,
    MonitorDisplay,
    SelectiveClassifier,
    ThresholdDisplay,
)
from sk_pacbayes.bounds import running_bound
from sk_pacbayes.metrics import MeanAbsoluteError, Precision, Recall

matplotlib.use("agg")
X, Y = data(600, classes=2, class_sep=1)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def legend(display):
    return [text.get_text() for text in display.ax_.get_legend().get_texts()]


def points(display, label):
    (line,) = (each for each in display.ax_.lines if label in each.get_label())
    return np.column_stack(line.get_data()).tolist()


def thresholded(metric, target):
    return CertifiedThresholdClassifier(GaussianNB(), metric, target, random_state=0)


def test_the_certified_point_is_the_target_at_the_threshold():
    pipeline, ax = make_pipeline(thresholded(Recall(1), 0.8)).fit(X, Y), pyplot.subplots()[1]
    display, clf = ThresholdDisplay.from_estimator(pipeline, ax), pipeline[-1]
    assert display.ax_ is ax and display.figure_ is ax.figure
    assert points(display, "Certified") == [[clf.threshold_, 0.8]]
    assert sum("not certified" in text for text in legend(display)) == 2
    held = clf.holdout_indices_
    others = clf.predict_proba(X[held][Y[held] == 0])[:, 1:]
    assert_allclose(display.counterpart, np.mean(others < display.thresholds, axis=0))


def test_abstention_is_drawn_beside_the_share_that_is_handled():
    clf = SelectiveClassifier(GaussianNB(), 0.2, random_state=0).fit(X, Y)
    display = ThresholdDisplay.from_estimator(clf)
    share = display.counterpart[display.thresholds == clf.threshold_]
    assert share == pytest.approx(clf.accepts(X[clf.holdout_indices_]).mean())
    assert points(display, "Certified") == [[clf.threshold_, 0.2]]


@quiet
@pytest.mark.parametrize("metric", [Recall(1), Precision(1)])
def test_a_target_that_is_not_met_has_no_certified_point(metric):
    display = ThresholdDisplay.from_estimator(thresholded(metric, 0.999).fit(X, Y))
    assert legend(display)[2:] == ["Target: 99.90% (NOT proved)"]
    assert "caveat" in display.ax_.get_title()


def test_a_threshold_near_an_end_gets_a_scale_that_shows_it():
    clf = thresholded(Recall(1), 0.7).fit(*data(600, classes=2, class_sep=3))
    assert clf.threshold_ > 0.99
    assert ThresholdDisplay.from_estimator(clf).ax_.get_xscale() == "logit"


@pytest.mark.parametrize("gap", [0.5, 2.0])
def test_the_scores_of_a_rare_class_fill_the_axis(gap):
    rng = np.random.default_rng(0)
    y = rng.random(10_000) < 0.02
    X = rng.normal(size=(y.size, 1)) + gap * y[:, None]
    clf = thresholded(Recall(True), 0.7).fit(X, y)
    ax = ThresholdDisplay.from_estimator(clf).ax_
    scores = [*np.quantile(clf.predict_proba(X)[:, 1], [0.05, 0.95]), clf.threshold_]
    assert scores[1] < 0.1
    pixels = ax.transData.transform([(score, 0) for score in scores])
    low, high, cut = ax.transAxes.inverted().transform(pixels)[:, 0]
    assert low > 0 and high < 1 and high - low > 0.3
    assert 0.1 < cut < 0.9


def test_what_has_nothing_to_draw_is_refused():
    with pytest.raises(NotFittedError):
        ThresholdDisplay.from_estimator(thresholded(Recall(1), 0.8))
    with pytest.raises(ValueError, match="not a CertifiedClassifier"):
        ThresholdDisplay.from_estimator(CertifiedClassifier(GaussianNB()).fit(X, Y))
    with pytest.raises(ValueError, match="no row so far counts"):
        MonitorDisplay.from_monitor(Monitor(Recall(1)).update(0, 0))


def test_labels_are_never_read_as_formulas():
    label = r"$\nonsense{$"
    y = np.array(["plain", label])[Y]
    clf, monitor = thresholded(Recall(label), 0.8).fit(X, y), Monitor(Recall(label)).update(y, y)
    for display in (ThresholdDisplay.from_estimator(clf), MonitorDisplay.from_monitor(monitor)):
        display.figure_.canvas.draw()
        assert label in display.ax_.get_xlabel() + display.ax_.get_ylabel()


def bounds_at(losses, sizes):
    prefixes = [losses[: int(n)] for n in sizes]
    return np.array([(1 - running_bound(1 - x), running_bound(x)) for x in prefixes]).T


def test_the_curves_of_right_and_wrong_rows_are_the_bounds_of_their_time():
    missed = (np.random.default_rng(0).random(300) < 0.3).astype(float)
    monitor = Monitor(Recall(0), promise=0.85).update(np.zeros(300), missed)
    display = MonitorDisplay.from_monitor(monitor)
    assert_allclose([1 - display.upper, 1 - display.lower], bounds_at(missed, display.n), atol=1e-9)
    assert_allclose(display.observed, [1 - missed[: int(n)].mean() for n in display.n])
    assert points(display, "Lower bound")[-1] == pytest.approx([300, monitor.bound])
    assert points(display, "Promise")[0][1] == 0.85
    assert points(display, "Alarm")[0][0] == monitor.alarm_at


@pytest.mark.parametrize("shape", [(0.3, 3), (3, 0.3), (5, 5)])
def test_the_curves_of_other_losses_are_never_narrower_and_end_close(shape):
    losses = np.random.default_rng(0).beta(*shape, 400)
    monitor = Monitor(MeanAbsoluteError(10)).update(np.zeros(400), 10 * losses)
    display = MonitorDisplay.from_monitor(monitor)
    lower, upper = 10 * bounds_at(losses, display.n)
    assert np.all(display.lower <= lower + 1e-9) and np.all(display.upper >= upper - 1e-9)
    assert display.upper[-1] - display.lower[-1] < 1.5 * (upper[-1] - lower[-1])
