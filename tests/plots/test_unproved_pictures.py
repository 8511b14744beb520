"""No picture shows a bound that has no proof, and each says what was assumed."""

from dataclasses import replace

import matplotlib
import pytest
from matplotlib import pyplot
from matplotlib.text import Text
from sklearn.naive_bayes import GaussianNB
from support.certificates import fitted, made, rows

from sk_pacbayes import (
    CertificateDisplay,
    Monitor,
    MonitorDisplay,
    SelectiveClassifier,
    TemperatureDisplay,
    ThresholdDisplay,
)

matplotlib.use("agg")
DISPLAYS = {
    "certificate": lambda: CertificateDisplay(made("model")).plot(),
    "temperature": lambda: TemperatureDisplay.from_estimator(fitted("kl")),
    "threshold": lambda: ThresholdDisplay.from_estimator(
        SelectiveClassifier(GaussianNB(), 0.05, random_state=0).fit(*rows())
    ),
    "monitor": lambda: MonitorDisplay.from_monitor(Monitor().update([0, 1] * 99, [0, 1] * 99)),
}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def words(display):
    return " ".join(" ".join(each.get_text() for each in display.figure_.findobj(Text)).split())


def drawn_bounds(display):
    lines = [
        line.get_ydata()
        for line in display.ax_.get_lines()
        if line.get_label().startswith(("Bound", "Certified", "The formula", "Upper", "The bound"))
    ]
    bars = [bar.get_width() for each in display.ax_.containers for bar in each]
    return {float(value) for values in (*lines, bars) for value in values}


@pytest.mark.parametrize("kind", DISPLAYS)
def test_a_voiding_caveat_takes_every_bound_out_of_the_picture(kind):
    display = DISPLAYS[kind]()
    sound = drawn_bounds(display)
    assert min(sound) < 0.5
    display.certificate = replace(display.certificate, caveats=["It saw them. [leaky-step]"])
    assert drawn_bounds(display.plot()) <= {1}
    assert "No bound is proved: [leaky-step]" in words(display)
    display.certificate = display.certificate.assuming("leaky-step")
    assert drawn_bounds(display.plot()) == sound
    assert "assumed, and not checked, that these do no harm: [leaky-step]" in words(display)
