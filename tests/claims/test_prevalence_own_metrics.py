"""A metric of the user's own is weighed by the given shares too, whatever it is built on."""

from dataclasses import dataclass

import numpy as np
import pytest
from support.tools import quiet

from sk_pacbayes import certify_predictions
from sk_pacbayes.metrics import Metric, Specificity

pytestmark = quiet


@dataclass(frozen=True)
class SparedAmongPets(Specificity):
    def rows(self, predictions):
        return predictions.is_true("cat") | predictions.is_true("dog")


@dataclass(frozen=True)
class WrongSign(Metric):
    title = "the share of decision values with the wrong sign"
    scores = "ranks"
    labels = ("sick",)

    def loss(self, predictions):
        return (predictions.scores["sick"] > 0) != predictions.is_true("sick")


def test_a_subclass_that_reads_other_labels():
    y = np.repeat(["cat", "dog", "wolf"], [900, 100, 100])
    said = np.repeat(["cat", "dog", "wolf"], [900, 50, 150])
    metric = SparedAmongPets("wolf")
    shares = {"cat": 0.1, "dog": 0.8, "wolf": 0.1}
    certificate = certify_predictions(y, said, metrics=metric, prevalence=shares)
    claim = certificate.claim(metric)
    assert claim.observed == pytest.approx((0.1 + 0.8 / 2) / 0.9)
    assert 0.4 < claim.bound < claim.observed
    assert certificate.verify()
    assert certify_predictions(y, said, metrics=metric).verify()


def test_a_mean_over_rows_that_reads_decision_values():
    y = np.repeat(["sick", "well"], [900, 100])
    scores = np.repeat([2.0, -2.0], [950, 50])
    certificate = certify_predictions(
        y, y, metrics=WrongSign(), y_score=scores, prevalence={"sick": 0.1}
    )
    claim = certificate.claim(WrongSign())
    assert claim.observed == pytest.approx(0.9 / 2)
    assert claim.observed < claim.bound < 0.6
    assert certificate.verify()
