"""A new method, posterior or design is one definition. Files, verify and the statement follow."""

import math
import pickle
from dataclasses import dataclass, replace

import pytest
from support.certificates import edited, forest, is_refused, made, rows

from sk_pacbayes import Certificate, GibbsClassifier
from sk_pacbayes._certificate.designs import Design
from sk_pacbayes._certificate.faults import equal
from sk_pacbayes._certificate.issuing import issue
from sk_pacbayes._certificate.json_forms import Factor
from sk_pacbayes._certificate.methods import METHODS, Method
from sk_pacbayes._certificate.posterior import Posterior


def reopened(certificate):
    again = Certificate.from_json(certificate.to_json())
    assert again.verify()
    assert again == certificate == pickle.loads(pickle.dumps(certificate))
    return " ".join(str(again).split())


def hoeffding(terms, n, errors):
    return min(1.0, errors / n + math.sqrt((terms.kl - math.log(terms.delta)) / (2 * n)))


def test_a_registered_method_fits_and_verifies(monkeypatch):
    def looser(terms, n, risk):
        return min(1.0, risk + math.sqrt((terms.kl + math.log(4 * n / terms.delta)) / n))

    monkeypatch.setitem(METHODS["gibbs"], "looser", Method(looser))
    clf = GibbsClassifier(forest(), method="looser", random_state=0).fit(*rows())
    found = clf.certificate_
    margin = math.sqrt((found.kl + math.log(80 * found.n)) / found.n)
    assert found.bound == pytest.approx(found.empirical_risk + margin)
    assert "looser, a PAC-Bayes bound" in reopened(found)
    assert "looser" in clf.compare_bounds()


@dataclass(frozen=True)
class OneOfMany(Posterior):
    """One model among ``2**bits``, in one of a few styles."""

    bits: int
    nats: float
    n_styles: Factor

    kind = "one of many"
    predictor = "model"

    @property
    def divergence(self):
        return self.nats

    def delta_divisors(self, claim):
        return {"style": self.n_styles}

    def contradictions(self, claims, design):
        yield from equal("nats", self.nats, self.bits * math.log(2))

    def allowances(self, headline):
        return [f"a choice that takes {self.bits} bits"]


def test_a_new_posterior_pays_its_prices_is_stored_checked_and_worded(monkeypatch):
    # A name that the Gibbs classifier has too.
    monkeypatch.setitem(METHODS, "one of many", {"occam": Method(hoeffding, ("errors",))})
    fixed = made("model")
    claims = [replace(claim, method="occam") for claim in fixed.claims]
    found = issue(replace(fixed, claims=claims, posterior=OneOfMany(20, 20 * math.log(2), 3)))
    assert found.bound == pytest.approx(0.1 + math.sqrt(math.log(2**20 * 3 / 0.05) / 2000))
    assert "a choice that takes 20 bits" in reopened(found)
    assert is_refused(edited(found, ["posterior", "bits"], 19))


@dataclass(frozen=True)
class Lottery(Design):
    """Rows that were drawn from a list."""

    list_size: int

    independence = "The rows were drawn by lot from {design.list_size}."


def test_a_new_design_is_stored_and_worded():
    assert "drawn by lot from 5000" in reopened(replace(made("model"), design=Lottery(5000)))
