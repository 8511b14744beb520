"""The file: what is written, what opens again, and what is refused."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.certificates import KINDS, check_any_damage, edited, made, with_errors

from sk_pacbayes import Certificate, certify_predictions
from sk_pacbayes.metrics import Cost, Recall


@pytest.mark.parametrize("kind", KINDS)
def test_json_is_strict_numbered_and_comes_back_equal(kind):
    text = made(kind).to_json()
    assert text.isascii()
    assert json.loads(text, parse_constant=pytest.fail)["format"] == 3
    again = Certificate.from_json(text)
    assert again == made(kind)
    assert str(again) == str(made(kind))


@pytest.mark.parametrize(
    ("labels", "kind"),
    [
        ((False, True), bool),
        ((0, 1), int),
        ((-1.0, 1.0), float),
        (("0", "1"), str),
        (("null", "żółw 🐢"), str),
        ((2**62, 2**62 + 1), int),
        ((np.uint8(3), np.uint8(200)), int),
        ((np.str_("a"), np.str_("b")), str),
    ],
)
def test_labels_keep_their_types(labels, kind):
    again = Certificate.from_json(with_errors(10, 200, labels).to_json())
    for bounds in (again.class_bounds, again.predicted_class_bounds):
        assert [(type(label), label) for label in bounds] == [(kind, label) for label in labels]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-8-sig").decode("cp1252"),
        lambda text: text.encode("utf-16"),
        lambda text: json.dumps(json.loads(text), sort_keys=True, ensure_ascii=False).encode(),
    ],
)
def test_a_file_that_was_saved_again_still_opens(saved):
    certificate = with_errors(10, 200, ("é", "ü"))
    assert Certificate.from_json(saved(certificate.to_json())) == certificate


def test_a_file_whose_whole_floats_lost_their_point_still_verifies():
    text = made("occam").to_json().replace(".0,", ",").replace(".0\n", "\n")  # as JavaScript does
    assert Certificate.from_json(text).verify()


def test_a_file_that_is_cut_anywhere_is_refused():
    text = made("model").to_json()
    for end in range(len(text)):
        with pytest.raises(ValueError, match="cut short"):
            Certificate.from_json(text[:end])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        pytest.param("[]", "JSON object", id="list"),
        pytest.param('{"bound": 0.1}', '"format" number', id="no format"),
        pytest.param('{"format": true}', '"format" number', id="boolean format"),
        pytest.param('{"format": 1}', "bound is missing", id="no old fields"),
        pytest.param('{"format": 3}', "metrics is missing", id="no fields"),
        pytest.param('{"format": 4, "new": 0}', "format 4, .* Upgrade", id="newer"),
        pytest.param('{"bound": 1, "bound": 0}', "'bound' is repeated", id="repeated key"),
        pytest.param("[" * 100_000, "well-formed", id="deep"),
        pytest.param("9" * 10_000, "well-formed", id="long number"),
        pytest.param(b"\x80\x04\x95", "well-formed", id="a pickle"),
        pytest.param(" " * (16 * 2**20 + 1), "too large", id="oversized"),
        pytest.param(Path("certificate.json"), "read_bytes", id="path"),
        pytest.param("certificate.json", "read_bytes", id="file name"),
        pytest.param(None, "got NoneType", id="None"),
    ],
)
def test_what_is_no_certificate_is_refused_with_the_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        Certificate.from_json(text)


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        (["bound"], float("nan"), "bound cannot be nan"),
        (["bound"], "0.1", "bound cannot be '0.1'"),
        (["delta"], 0, "delta cannot be 0"),
        (["claims", 0, "method"], "best", "method cannot be 'best'"),
        (["signature"], "x", "'signature' is no part of the format"),
        (["posterior", "weights"], [1.0], "one figure for each voter"),
        (["posterior", "kl"], None, "kl cannot be None"),
        (["n_candidates"], 0, "n_candidates cannot be 0"),
        (["posterior", "type"], "Unheard", "posterior.type cannot be 'Unheard'"),
        (["claims", 1, "evidence"], 99, r"claims\[1\].evidence is no position"),
        (["evidence", 0, "voter_risks", 1], 2, r"voter_risks\[1\] cannot be 2"),
        (["claims"], [], "no claims"),
    ],
)
def test_a_malformed_field_is_named(path, value, cause):
    with pytest.raises(ValueError, match=cause):
        Certificate.from_json(edited(made("kl"), path, value))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", KINDS)
def test_any_damage_gives_a_certificate_that_prints_or_a_value_error_of_ours(kind):
    check_any_damage(made(kind).to_json())


def test_a_metric_and_a_piece_of_evidence_are_stated_once():
    plain = json.loads(with_errors(100, 1000, metrics=[Recall("a")]).to_json())
    assert plain["metrics"].count({"type": "Recall", "label": "a"}) == 1
    assert plain["evidence"] == [{"n": 1000, "errors": 100}, {"n": 500, "errors": 50}]


def test_a_fixed_model_has_no_statistics_of_a_vote_and_groups_name_their_method():
    assert made("model").statistics["overall"] == {"n": 1000, "errors": 100}
    assert made("groups").method == made("groups").claims[0].method == "mean"


def test_a_large_table_of_costs_by_many_subgroups_is_a_small_file():
    cost = Cost({(i, j): abs(i - j) for i in range(20) for j in range(20)})
    y = np.arange(6000) % 20
    certificate = certify_predictions(y, y, metrics=[cost], by=np.arange(6000) % 600)
    assert len(text := certificate.to_json()) < 200_000
    assert Certificate.from_json(text) == certificate


def test_no_certificate_is_too_large_to_save():
    certificate = replace(made("model"), model="m" * 17 * 2**20)
    for text in (certificate.to_json(), certificate.to_json().encode("utf-8-sig")):
        assert Certificate.from_json(text) == certificate
