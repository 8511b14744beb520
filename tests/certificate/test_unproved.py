"""A number is proved, or it is not given."""

import decimal
import json
import math
import pickle
import re
from dataclasses import replace

import numpy as np
import pytest
from support import certificates, metric_certificates
from support.certificates import edited, is_refused, made, with_errors
from support.tools import clopper_pearson

from sk_pacbayes import Certificate, certify_losses, certify_predictions
from sk_pacbayes._certificate.caveats import Caveat
from sk_pacbayes._certificate.figures import bound_of
from sk_pacbayes._certificate.issuing import issue, with_uncopied
from sk_pacbayes._report.cli import main
from sk_pacbayes.metrics import ErrorQuantile, MeanAbsoluteError, Precision, Recall

pytestmark = pytest.mark.filterwarnings("ignore::sk_pacbayes.CertificateWarning")
LEAK = Caveat.of("trained-on-rows", "The model has seen these rows. Use others.")
COPIES = Caveat.of("copied-rows", "Some rows have copies.")
EACH = [(certificates, kind) for kind in ("binomial", "tandem", "catoni", "oob")]
EACH += [(metric_certificates, kind) for kind in metric_certificates.KINDS]


def voided(certificate):
    return replace(certificate, caveats=[*certificate.caveats, LEAK])


def words(certificate):
    return " ".join(str(certificate).split())


def codes(certificate):
    return [caveat.code for caveat in certificate.caveats]


def test_a_caveat_is_text_with_a_code_that_says_whether_it_voids():
    remark = Caveat.of("index-order", "The labels.", voids=False)
    assert remark == "The labels. [index-order]"
    assert Caveat.of("index-order", "The groups.").voids and LEAK.voids and not COPIES.voids
    certificate = replace(made("model"), caveats=[pickle.loads(pickle.dumps(remark)), "Mine."])
    for each in (certificate, Certificate.from_json(certificate.to_json())):
        assert [(c.code, c.voids) for c in each.caveats] == [
            ("index-order", False),
            ("other", False),
        ]
        assert each.proved and each.bound == made("model").bound


@pytest.mark.parametrize(("module", "kind"), EACH, ids=[kind for _, kind in EACH])
def test_a_voiding_caveat_leaves_observed_figures_and_no_bound(module, kind):
    sound = module.made(kind)
    doubted = voided(sound)
    for each in (doubted, doubted.at(0.2), Certificate.from_json(doubted.to_json())):
        assert each.verify() and not each.proved and not each.target_met
        assert each.bound == each.claims[0].bound
        assert set(each.class_bounds.values()) <= {1}
        for claim, before in zip(each.claims, sound.claims, strict=True):
            assert claim.bound == (0 if claim.metric.at_least else claim.metric.range[1])
            assert claim.observed == before.observed
        assert words(each).startswith(f"No bound is proved. {LEAK}")
        assert "confidence" not in words(each) and "vacuous" not in words(each)
        assert "proved=False" in repr(each)
    assumed = doubted.assuming("trained-on-rows")
    assert assumed.claims == sound.claims and assumed.target_met == sound.target_met
    assert replace(doubted, caveats=sound.caveats).claims == sound.claims


def test_no_form_shows_the_figure_and_none_can_be_put_back():
    sound = made("tandem")
    doubted = replace(voided(sound), bound=sound.bound)
    for form in (str(doubted), doubted.to_markdown(), doubted.to_html(), doubted.to_json()):
        assert bound_of(sound.claims[0]) not in form and repr(sound.bound) not in form
    assert set(doubted.prover.compare(doubted.headline).values()) == {1}


def test_what_was_assumed_stays_on_the_record(tmp_path, capsys):
    assumed = voided(made("model")).assuming("trained-on-rows").at(0.01).annotate({"a": "b"})
    stored = Certificate.from_json(assumed.to_json())
    assert stored.verify() and stored.bound == pytest.approx(clopper_pearson(100, 1000, 0.01))
    (tmp_path / "c.json").write_text(stored.to_json())
    assert main(["verify", str(tmp_path / "c.json")]) == 0
    for form in (str(stored), stored.to_markdown(), stored.to_html(), capsys.readouterr().out):
        assert re.search(r"is assumed.*?trained-on-rows", " ".join(form.split()))
    assert "trained-on-rows" in repr(stored)


def test_assuming_one_code_leaves_the_others_and_refuses_one_that_is_not_there():
    doubted = replace(made("model"), caveats=[LEAK, Caveat.of("oversampled", "Too many.")])
    assert doubted.assuming("oversampled").bound == 1
    assert doubted.assuming("oversampled").assuming("trained-on-rows").bound < 0.12
    with pytest.raises(ValueError, match=r"'leaky-step'.*\['trained-on-rows', 'oversampled'\]"):
        doubted.assuming("leaky-step")


def test_a_file_cannot_have_both_a_voiding_caveat_and_bounds():
    doubted = voided(made("model"))
    assumed = doubted.assuming("trained-on-rows")
    for certificate, path, change in (
        (made("model"), ["caveats"], json.loads(doubted.to_json())["caveats"]),
        (made("model"), ["proved"], False),
        (assumed, ["assumed"], []),
        (assumed, ["caveats", 0, "voids"], False),
        (assumed, ["caveats", 0, "code"], "dates"),
        (doubted, ["bound"], 0.5),
        (doubted, ["claims", 1, "bound"], 0.5),
        (doubted, ["caveats"], []),
        (replace(made("model"), caveats=[COPIES]), ["caveats", 0, "voids"], True),
    ):
        assert is_refused(edited(certificate, path, change)), path


def with_copies(certificate, uncopied):
    return issue(replace(with_uncopied(certificate, uncopied), caveats=[COPIES]))


def test_with_copies_each_claim_takes_the_worse_of_its_two_bounds():
    truth = np.arange(400) % 2
    uncopied = certify_predictions(truth, np.where(np.arange(400) < 160, 1, truth))
    found = with_copies(with_errors(200, 1000, labels=(0, 1)), uncopied)
    assert found.bound == pytest.approx(clopper_pearson(80, 400))
    assert found.class_bounds[0] == pytest.approx(clopper_pearson(80, 200, 0.025))
    assert found.class_bounds[1] == pytest.approx(clopper_pearson(100, 500, 0.025))
    assert found.at(0.01).bound == pytest.approx(clopper_pearson(80, 400, 0.01))
    assert found.assuming("copied-rows").bound == pytest.approx(clopper_pearson(200, 1000))
    assert found.proved and "without a copy" in words(found)
    assert Certificate.from_json(found.to_json()).verify()
    assert is_refused(edited(found, ["claims", 0, "uncopied", "errors"], 79))


@pytest.mark.parametrize("kind", ["model", "groups", "tandem", "occam", "localized", "oob"])
def test_a_claim_without_uncopied_rows_has_the_worst_value(kind):
    found = with_copies(made(kind), None)
    assert {claim.loss_bound for claim in found.claims} == {1}
    assert Certificate.from_json(found.to_json()).verify()


def test_weights_that_were_tempered_on_all_rows_are_not_localized_on_a_part():
    found = with_copies(made("localized"), made("localized"))
    as_kl = issue(replace(found, claims=[replace(made("localized").headline, method="kl")]))
    assert found.bound == max(made("localized").bound, as_kl.bound)


def test_a_target_must_hold_on_the_uncopied_rows_too_and_pays_there_for_every_threshold():
    met = metric_certificates.made("threshold-met")
    metric = Recall("sick")

    def with_misses(n):
        said = ["well"] * n + ["sick"] * (100 - n) + ["well"] * 100
        truth = ["sick"] * 100 + ["well"] * 100
        return with_copies(met, certify_predictions(truth, said, metrics=[metric]))

    assert with_misses(4).target_met and with_misses(4).claim(metric).bound == 0.8
    short = with_misses(10)
    assert not short.target_met and "NOT proved" in words(short) and short.verify()
    assert short.claim(metric).bound == pytest.approx(1 - clopper_pearson(10, 100, 0.05 / 256))
    assert short.assuming("copied-rows").target_met


def test_any_bound_at_its_worst_is_called_vacuous_and_a_table_says_so_once():
    errors = np.arange(1.0, 301)
    assert codes(certify_predictions(errors, 0 * errors, metrics=[MeanAbsoluteError(1)])) == [
        "vacuous",
        "baseline",
    ]
    assert codes(certify_losses([3] * 50, high=3)) == ["vacuous"]
    truth = [0] * 99 + [1]
    assert codes(certify_predictions(truth, [0] * 100, metrics=[Precision(1)])) == ["vacuous"]
    table = with_errors(3, 1000, by=np.minimum(np.arange(1000), 3))
    assert not table.caveats and "Vacuous, at the worst value: 3 of them" in words(table)


def test_no_global_setting_changes_a_printed_figure(monkeypatch):
    errors = np.arange(600) / 7

    def printed():
        asked = [MeanAbsoluteError(math.pi * 1000), ErrorQuantile(0.8125)]
        by = np.float64(math.pi) * (np.arange(600) % 2)
        return str(certify_predictions(errors, 0 * errors, metrics=asked, by=by)), str(made("kl"))

    plain = printed()
    assert "81.25% of predictions" in plain[0]
    monkeypatch.setattr(decimal.DefaultContext, "Emax", 0)
    hostile = decimal.localcontext(prec=1, Emin=0, traps=[decimal.Inexact, decimal.Rounded])
    with hostile, np.printoptions(legacy="1.13", precision=1):
        assert printed() == plain


def test_annotating_again_drops_no_file(tmp_path):
    file = tmp_path / "data.csv"
    file.write_text("training")
    first = made("model").annotate(files=[file])
    assert first.annotate(files=[file]) == first
    file.write_text("test")
    with pytest.raises(ValueError, match=r"Two different files are named 'data\.csv'"):
        first.annotate(files=[file])
