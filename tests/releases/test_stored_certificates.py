"""Certificates that a release stored open in every later one. Never edit or remake those files."""

import json
from pathlib import Path

import pytest
from support.certificates import KINDS, check_any_damage, edited, is_refused, unnoticed_edits

from sk_pacbayes import Certificate

FOLDER = Path(__file__).parent
FILES = sorted(FOLDER.glob("format[12]/*.json"))
SAME = ("delta", "predictor", "model", "n", "unit", "n_rows", "empirical_risk", "baseline", "kl")


def first(kind):
    return (FOLDER / "format1" / f"{kind}.json").read_text()


def second(kind):
    return (FOLDER / "format2" / f"{kind}.json").read_text()


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_a_stored_file_opens_with_its_figures_verifies_prints_and_is_written_again(file):
    stored, certificate = json.loads(file.read_bytes()), Certificate.from_json(file.read_bytes())
    assert f"format{stored['format']}" == file.parent.name
    assert {name: getattr(certificate, name) for name in SAME} == {n: stored[n] for n in SAME}
    assert certificate.class_bounds == dict(stored["class_bounds"])
    assert certificate.predicted_class_bounds == dict(stored["predicted_class_bounds"])
    assert list(certificate.caveats) == stored["caveats"]
    assert certificate.verify()
    assert "With 95% confidence" in " ".join(str(certificate).split())
    assert json.loads(certificate.to_json())["bound"] == stored["bound"]
    assert Certificate.from_json(certificate.to_json()) == certificate


@pytest.mark.parametrize("file", sorted(FOLDER.glob("format3/*.json")), ids=lambda file: file.stem)
def test_a_file_of_format_3_keeps_every_field_verifies_and_prints(file):
    stored, certificate = json.loads(file.read_bytes()), Certificate.from_json(file.read_bytes())
    assert (certificate.bound, certificate.proved) == (stored["bound"], stored["proved"])
    assert [claim.bound for claim in certificate.claims] == [c["bound"] for c in stored["claims"]]
    assert certificate.verify() and str(certificate)
    written = json.loads(certificate.to_json())
    assert {name: written[name] for name in stored} == stored
    # Restating computes each bound anew, by the method that the claim names.
    again = certificate.at(0.01).at(certificate.delta)
    assert [claim.bound for claim in again.claims] == pytest.approx(
        [claim["bound"] for claim in stored["claims"]], abs=1e-9
    )


def test_caveats_of_the_first_release_get_their_codes_and_open_as_assumed():
    texts = [
        "The bound is no better than the baseline.",
        "The model looks trained on them.",
        "Mine.",
    ]
    certificate = Certificate.from_json(edited(first("model"), ["caveats"], texts))
    assert [each.code for each in certificate.caveats] == ["baseline", "trained-on-rows", "other"]
    assert certificate.assumed == ("trained-on-rows",)
    assert certificate.proved and certificate.verify()
    assert certificate.bound == json.loads(first("model"))["bound"]


def nudge(value):
    return value + 1 if isinstance(value, int) else abs(value - 0.001)


@pytest.mark.parametrize("kind", KINDS)
def test_each_changed_figure_of_format_1_is_refused(kind):
    certificate = Certificate.from_json(first(kind))
    paths = [["bound"], ["delta"], ["n"], ["statistics", "search"]]
    if kind != "oob":  # there the vote's own errors are not kept, and the bound rests on pairs
        paths += [["empirical_risk"], ["statistics", "overall", "n"]]
    if certificate.weights:
        paths += [["weights", certificate.weights.index(max(certificate.weights))], ["prior", 0]]
    if certificate.kl is not None:
        paths += [["kl"]]
    if certificate.class_bounds:
        paths += [["n_rows"], ["class_bounds", 0, 1]] + [["baseline"]] * (kind != "groups")
        paths += [["statistics", "classes", 0, "rows"]] * (kind != "groups")
    if certificate.class_bounds and kind != "oob":
        paths += [["statistics", "classes", 0, "observed"]]
    if certificate.predicted_class_bounds:
        paths += [["predicted_class_bounds", 1, 1]]
        paths += [["statistics", "predicted_classes", 0, key] for key in ("rows", "observed", "n")]
    for path in paths:
        assert is_refused(edited(first(kind), path, nudge)), path


@pytest.mark.parametrize(
    ("kind", "path", "change"),
    [
        ("model", ["statistics", "overall", "errors"], 99),
        ("model", ["class_bounds"], lambda pairs: pairs[:1]),
        ("model", ["class_bounds", 0, 0], "another"),
        ("groups", ["unit"], "rows"),
        ("kl", ["method"], "mcallester"),
        ("kl", ["method"], "catoni"),
        ("kl", ["predictor"], "vote"),
        ("kl", ["statistics", "overall", "risk"], nudge),
        ("occam", ["statistics", "overall", "voter_risks"], [0.0] * 3),
        ("kl", ["statistics", "overall", "voter_counts"], [9000] * 3),
        ("tandem", ["statistics", "overall", "joint_error"], nudge),
        ("c-bound", ["statistics", "overall", "disagreement"], nudge),
        ("oob", ["statistics", "overall", "n_pairs"], nudge),
        ("catoni", ["statistics", "lam"], nudge),
        ("catoni", ["statistics", "lam_grid"], 1),
        ("localized", ["statistics", "posterior"], "prior"),
        ("private", ["statistics", "epsilon"], None),
        ("search", ["statistics", "search"], 1),
        ("tandem", ["unit"], "groups"),
        ("model", ["unit"], "groups"),
        ("tandem", ["statistics", "posterior"], "prior"),
        ("kl", ["statistics", "posterior"], "conditioned"),
        ("binomial", ["statistics", "posterior"], "prior"),
        ("tandem", ["statistics", "holdout"], "oob"),
        ("kl", ["statistics", "holdout"], "oob"),
        ("oob", ["statistics", "holdout"], "split"),
        ("oob", ["statistics", "sample_weight"], True),
        ("oob", ["empirical_risk"], 0.0),
        ("kl", ["statistics", "lam"], 0.001),
        ("tandem", ["statistics", "lam"], 1.0),
        ("model", ["statistics", "voting"], "soft"),
        ("model", ["statistics", "overall", "risk"], 0.01),
        ("binomial", ["statistics", "overall", "joint_error"], 0.0),
        ("binomial", ["statistics", "overall", "disagreement"], 0.0),
        ("tandem", ["statistics", "overall", "risk"], 0.3),
        ("kl", ["statistics", "classes"], lambda entries: entries * 2),
        ("kl", ["signature"], "x"),
        ("kl", ["assumed"], ["leaky-step"]),
    ],
)
def test_an_edit_of_format_1_that_contradicts_the_rest_is_refused(kind, path, change):
    assert is_refused(edited(first(kind), path, change))


@pytest.mark.parametrize("kind", ["comparison", "loss-vector", "abstention", "subgroups"])
def test_each_changed_figure_of_format_2_is_refused(kind):
    assert not unnoticed_edits(second(kind), ("decision.threshold", "costs", "default"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text",
    [first("catoni"), first("model"), second("abstention"), second("groups")],
    ids=["catoni", "model", "abstention", "groups"],
)
def test_any_damage_gives_a_certificate_that_prints_or_a_value_error_of_ours(text):
    check_any_damage(text)
