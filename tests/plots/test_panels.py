"""The picture of a certificate with metrics, subgroups or a target."""

import warnings
from dataclasses import dataclass
from itertools import pairwise

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.text import Text
from numpy.testing import assert_allclose
from support.metric_certificates import KINDS, SAID, SITES, N, Y, made

from sk_pacbayes import CertificateDisplay, certify_losses, certify_predictions
from sk_pacbayes.metrics import Cost, Loss, Metric, Recall, Specificity

matplotlib.use("agg")
# matplotlib warns if labels leave the axes no room, or if a scale has no length.
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def drawn(certificate, ax=None):
    display = CertificateDisplay(certificate).plot(ax)
    display.figure_.draw_without_rendering()
    return display.ax_


def spans(ax):
    """Where each bar starts and ends, read off the scale that is drawn next below it."""
    found = []
    for bar in ax.patches:
        box = bar.get_window_extent()
        scale = next((each for each in ax.child_axes if each.bbox.y0 < box.y0), ax)
        left, right = scale.get_xlim()
        found.append(left + (right - left) * (box.intervalx - scale.bbox.x0) / scale.bbox.width)
    return np.array(found)


def names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def words(ax):
    return [text.get_text() for text in ax.figure.findobj(Text)]


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_drawn_on_the_axes_given_with_the_figures_of_its_statement(kind):
    figure, ax = pyplot.subplots()
    display = CertificateDisplay.from_estimator(made(kind), ax=ax)
    assert (display.ax_, display.figure_, figure.axes) == (ax, figure, [ax])
    printed = " ".join(str(made(kind)).split()).replace(" percentage points", "%")
    figures = [text.split()[1] for text in words(ax) if text.startswith(("≤", "≥"))]
    assert len(figures) + words(ax).count("no finite bound") == len(ax.patches) > 0
    assert all(each.lstrip("-") in printed for each in figures)


def test_each_metric_has_its_own_units_and_direction():
    certificate, recall, cost = made("subgroups"), Recall("sick"), Cost({("sick", "well"): 5})
    ax, parts = drawn(certificate), (None, "north", "south")
    expected = [(certificate.claim(recall, part).bound, 1) for part in parts]
    expected += [(0, certificate.claim(cost, part).bound) for part in parts]
    assert_allclose(spans(ax), expected, atol=1e-9)
    assert names(ax)[3:] == ["Overall (600 rows)", "north (399)", "south (201)"]
    assert [text[0] for text in words(ax) if text.startswith(("≤", "≥"))] == list("≥≥≥≤≤≤")
    assert {"Sensitivity (recall) for sick", "The mean cost"} <= set(words(ax))
    (mark,) = (line for line in ax.lines if "Baseline" in line.get_label())
    assert_allclose(mark.get_xdata(), np.mean(Y == "well"))  # the cost of calling everyone sick
    seen = [np.mean(SAID[(Y == "sick") & (site == SITES)] == "sick") for site in parts[1:]]
    assert_allclose(ax.lines[0].get_xdata()[1:], seen)


def test_metrics_of_one_range_and_direction_share_a_scale():
    ax = drawn(certify_predictions(Y, SAID, metrics=[Recall("sick"), Specificity("sick")]))
    assert ax.child_axes[0].get_xlim() == ax.child_axes[1].get_xlim()


def test_a_negative_bound_is_drawn_beside_zero():
    ax = drawn(made("comparison"))
    assert spans(ax)[0, 1] == pytest.approx(made("comparison").bound)
    assert ax.get_xlim()[0] < made("comparison").bound < 0 < ax.get_xlim()[1]


@pytest.mark.parametrize(("low", "high"), [(1000, 1001), (-9, -8), (0, 1e-12), (-1e15, 1e15)])
def test_a_loss_of_any_range_fills_its_scale(low, high):
    certificate = certify_losses(np.linspace(low, high, 200), low=low, high=high)
    left, right = drawn(certificate).get_xlim()
    assert low <= left < certificate.empirical_risk < certificate.bound < right <= high


def test_an_infinite_bound_is_not_drawn_as_a_finite_one():
    ax = drawn(made("infinite-quantile"))
    assert {"no finite bound", "Too little evidence"} <= set(words(ax))
    assert spans(ax)[0] == pytest.approx(ax.get_xlim())


def test_a_monitor_without_rows_allows_every_value():
    ax = drawn(made("empty-monitor"))
    assert "≤ 100.00% (no rows)" in words(ax)
    assert spans(ax)[0] == pytest.approx([0, 1])


@pytest.mark.parametrize(
    ("kind", "label", "target"),
    [
        ("threshold-met", "Target: met", 0.8),
        ("threshold-not-met", "Target: NOT proved", 0.999),
        ("abstention", "Target: met", 0.05),
    ],
)
def test_a_target_is_marked_with_its_verdict(kind, label, target):
    (mark,) = (line for line in drawn(made(kind)).lines if line.get_label() == label)
    assert_allclose(mark.get_xdata(), target)


def test_a_target_that_a_smaller_delta_loses_is_not_called_met():
    with warnings.catch_warnings(action="ignore"):
        restated = made("threshold-met").at(1e-9)
    assert "Target: NOT proved" in words(drawn(restated))


def test_classes_are_drawn_with_groups_too():
    ax = drawn(made("groups"))
    assert_allclose(spans(ax)[1:, 1], list(made("groups").class_bounds.values()))
    assert names(ax)[0] == "Overall (100 groups)"


@pytest.mark.parametrize("given", [False, True])
def test_forty_subgroups_are_all_named_without_overlap(given):
    certificate = certify_predictions(Y, SAID, by=np.arange(N) % 40)
    ax = drawn(certificate, pyplot.subplots()[1] if given else None)
    assert names(ax)[1:] == [f"{site} (15)" for site in range(40)]
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert all(below.y1 <= above.y0 + 1 for above, below in pairwise(boxes))


def test_of_a_thousand_subgroups_the_worst_with_rows_are_drawn_and_the_legend_says_so():
    site = np.repeat(np.arange(1000), 5)
    truth = np.where(site < 100, "well", "sick")
    said = np.where(site == 777, "well", truth)
    ax = drawn(certify_predictions(truth, said, metrics=[Recall("sick")], by=site))
    assert (len(names(ax)), names(ax)[1]) == (41, "777 (5)")
    assert any("Of 1,000 subgroups, the 40 worst" in text for text in words(ax))
    assert not any("no rows" in text for text in words(ax))


@pytest.mark.parametrize("n_metrics", [1, 2])
@pytest.mark.parametrize("name", [r"$\nonsense^$", "_two\nlines", "first " + "x" * 2000])
def test_names_of_losses_and_subgroups_stay_text(name, n_metrics):
    metrics = [Loss(np.not_equal, low=0, high=1, name=name), Recall("sick")][:n_metrics]
    ax = drawn(certify_predictions(Y, SAID, metrics=metrics, by=[name, "z"] * (N // 2)))
    shown = name.replace("\n", r"\n")[:14]
    assert names(ax)[1].startswith(shown)
    assert any(text.startswith(f"The mean {shown}") for text in words(ax))


@dataclass(frozen=True)
class HitRate(Metric):
    title = "the hit rate"
    at_least = True

    def loss(self, predictions):
        return predictions.is_wrong()


def test_a_new_metric_needs_no_change_to_the_picture():
    ax = drawn(certify_predictions(Y, SAID, metrics=[HitRate()]))
    assert ax.get_xlabel() == "The hit rate"
    assert spans(ax)[0] == pytest.approx([1 - certify_predictions(Y, SAID).bound, 1])
