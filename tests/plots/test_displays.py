"""The three pictures."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from support.certificates import fitted, forest, made, rows, with_errors

from sk_pacbayes import (
    CertificateDisplay,
    CertificateWarning,
    GibbsClassifier,
    PACBayesMajorityVote,
    PosteriorDisplay,
    TemperatureDisplay,
    certify_predictions,
)

matplotlib.use("agg")
each_display = pytest.mark.parametrize(
    "Display", [CertificateDisplay, PosteriorDisplay, TemperatureDisplay]
)
with_a_bound = pytest.mark.parametrize("Display", [CertificateDisplay, TemperatureDisplay])


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def line(ax, label):
    (found,) = (each for each in ax.lines if label in each.get_label())
    return found


def widths(ax):
    return [bar.get_width() for bar in ax.patches]


def names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


@each_display
def test_it_draws_on_the_axes_given_and_again_on_new_ones(Display):
    figure, ax = pyplot.subplots()
    display = Display.from_estimator(fitted("kl"), ax=ax)
    assert (display.ax_, display.figure_) == (ax, figure)
    assert pyplot.get_fignums() == [figure.number]
    assert display.plot() is display
    assert display.figure_ is not figure


@each_display
def test_an_unfitted_classifier_is_refused(Display):
    with pytest.raises(NotFittedError):
        Display.from_estimator(GibbsClassifier())


@each_display
def test_without_matplotlib_the_error_says_how_to_install_it(Display, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        Display.from_estimator(fitted("kl"))


def test_importing_the_package_leaves_matplotlib_alone():
    code = "import sys, sk_pacbayes; sys.exit('matplotlib' in sys.modules)"
    assert (
        subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).returncode == 0
    )


def test_the_certificate_shows_observed_error_bound_and_baseline():
    ax = CertificateDisplay.from_estimator(made("model")).ax_
    assert names(ax) == ["Overall (1,000 rows)", "a (500)", "b (500)"]
    assert_allclose(widths(ax), [0.116991532096, *made("model").class_bounds.values()])
    assert_allclose(line(ax, "Observed").get_xdata(), [0.1, 0.1, 0.1])
    assert_allclose(line(ax, "Baseline").get_xdata(), 0.5)
    assert "95% confidence" in ax.get_title()
    assert "caveat" not in ax.get_title()


def test_a_drawn_bound_is_rounded_up():
    ax = CertificateDisplay(replace(made("model"), bound=0.120001)).plot().ax_
    assert ax.texts[0].get_text() == "≤ 12.01%"


def test_groups_are_counted_and_named():
    ax = CertificateDisplay.from_estimator(fitted("groups")).ax_
    assert names(ax)[0] == "Overall (120 groups)"
    assert "new group" in ax.get_title()


def test_of_very_many_classes_the_worst_are_drawn_and_the_legend_says_so():
    truth = np.repeat(np.arange(100), 20)
    ax = CertificateDisplay(certify_predictions(truth, np.minimum(truth, 98))).plot().ax_
    assert (len(names(ax)), names(ax)[1]) == (41, "99 (20)")
    assert any("40 largest of 100" in text.get_text() for text in ax.get_legend().get_texts())


def test_a_search_is_paid_for_in_both_pictures_of_the_bound():
    search = fitted("search")
    drawn = widths(CertificateDisplay.from_estimator(search).ax_)[0]
    (marked,) = line(TemperatureDisplay.from_estimator(search).ax_, "chosen").get_ydata()
    assert drawn == marked == made("search").bound == search.best_estimator_.bound_


@with_a_bound
def test_a_caveat_shows_in_the_title(Display):
    clf = GibbsClassifier(forest(), holdout=KFold(3), random_state=0).fit(*rows())
    with pytest.warns(CertificateWarning, match="by their order"):
        assert "1 caveat" in Display.from_estimator(clf).ax_.get_title()


@with_a_bound
def test_a_bound_without_a_proof_is_not_drawn(Display):
    model = make_pipeline(PCA(2), GibbsClassifier(forest(), holdout="oob")).fit(*rows())
    with pytest.raises(ValueError, match="leaky-step"):
        Display.from_estimator(model)


@pytest.mark.filterwarnings("error")  # matplotlib warns if labels leave the axes no room
@pytest.mark.parametrize(
    ("name", "shown"),
    [
        (r"$\nonsense^$", r"$\nonsense^$"),
        ("_two\nlines", r"_two\nlines"),
        ("first " + "x" * 500 + " last", "first xxxxxxxx…xxxxxxxx last"),
    ],
    ids=["dollars", "newline", "long"],
)
def test_names_stay_one_line_of_text(name, shown):
    one = np.ones(1)
    for display in (
        CertificateDisplay(with_errors(10, 200, (name, "z"))).plot(),
        PosteriorDisplay(names=[name], prior=one, weights=one, risks=0 * one).plot(),
    ):
        display.figure_.draw_without_rendering()
        assert any(each.startswith(shown) for each in names(display.ax_))


def test_each_voter_keeps_its_own_weights_when_ranked_by_risk():
    display = PosteriorDisplay(
        names=["a", "b", "c"], prior=[0.5, 0.3, 0.2], weights=[0.1, 0.6, 0.3], risks=[0.4, 0.1, 0.2]
    ).plot()
    assert names(display.ax_) == ["b", "c", "a"]
    assert_allclose(widths(display.ax_), [0.3, 0.2, 0.5, 0.6, 0.3, 0.1])
    assert_allclose(line(display.risk_ax_, "Risk").get_xdata(), [0.1, 0.2, 0.4])


def test_a_thousand_voters_are_all_drawn_and_not_named():
    weights = np.random.default_rng(0).dirichlet(np.ones(1000))
    ax = (
        PosteriorDisplay(names=["x"] * 1000, prior=weights, weights=weights, risks=1 - weights)
        .plot()
        .ax_
    )
    assert_allclose(line(ax, "Posterior").get_xdata(), np.sort(weights)[::-1])
    assert "x" not in names(ax)


def test_the_posterior_is_found_inside_a_search():
    display = PosteriorDisplay.from_estimator(fitted("search"))
    assert_allclose(display.weights, fitted("search").best_estimator_.weights_)


@pytest.mark.parametrize(
    ("method", "certified"),
    [("kl", True), ("occam", True), ("catoni", False), ("hoeffding", False), ("localized", False)],
)
def test_the_curve_is_called_a_bound_only_if_it_holds_at_every_lam(method, certified):
    clf = fitted(method)
    ax = TemperatureDisplay.from_estimator(clf).ax_
    curve = line(ax, "each λ")
    assert ("not certified" not in curve.get_label()) == certified
    assert (curve.get_linestyle() == "-") == certified
    assert_allclose(line(ax, "chosen").get_xydata(), [[clf.lam_, clf.bound_]])
    assert np.interp(clf.lam_, *curve.get_data()) == pytest.approx(clf.bound_)


def test_a_curve_that_has_not_paid_for_the_search_is_not_called_a_bound():
    display = TemperatureDisplay.from_estimator(fitted("kl"))
    display.certificate = replace(display.certificate, n_candidates=4)
    assert "not certified" in line(display.plot().ax_, "each λ").get_label()


def test_under_binomial_only_the_chosen_lam_has_a_bound():
    clf = PACBayesMajorityVote(forest(), posterior="tempered", random_state=0).fit(*rows())
    ax = TemperatureDisplay.from_estimator(clf).ax_
    assert not any("each λ" in each.get_label() for each in ax.lines)
    assert_allclose(line(ax, "chosen").get_xydata(), [[clf.lam_, clf.bound_]])
    assert clf.lam_ in line(ax, "training votes").get_xdata()


def test_weights_that_are_not_tempered_have_no_temperature():
    with pytest.raises(ValueError, match="posterior='tempered'"):
        TemperatureDisplay.from_estimator(fitted("binomial"))
