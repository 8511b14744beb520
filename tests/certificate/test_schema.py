"""The manual's JSON Schema takes real certificates, and refuses what ``from_json`` refuses.

Run this file to write the schema anew, after a change to the fields of a certificate.
"""

import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from support.metric_certificates import KINDS, made
from support.schema import certificate_schema

from sk_pacbayes import Certificate

ROOT = Path(__file__).parents[2]
PUBLISHED = ROOT / "doc" / "certificate.schema.json"
SCHEMA = certificate_schema()
VALIDATOR = Draft202012Validator(SCHEMA)
STORED = sorted((ROOT / "tests" / "releases").glob("format*/*.json"))


def test_it_is_a_valid_schema_and_the_one_in_the_manual():
    assert json.loads(PUBLISHED.read_bytes()) == SCHEMA, "run this file to write it anew"
    Draft202012Validator.check_schema(SCHEMA)


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_certificate_of_each_kind_keeps_to_it(kind):
    VALIDATOR.validate(json.loads(made(kind).to_json()))


@pytest.mark.parametrize("file", STORED, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_a_stored_certificate_keeps_to_it_once_annotated(file):
    certificate = Certificate.from_json(file.read_bytes()).annotate({"model": "v1"})
    VALIDATOR.validate(json.loads(certificate.to_json()))


@pytest.mark.parametrize(
    "edit",
    [
        lambda plain: plain.pop("bound"),
        lambda plain: plain.update(delta=1),
        lambda plain: plain.update(signed=True),
        lambda plain: plain.update(files={"model.joblib": "abc"}),
        lambda plain: plain.update(n_candidates=0),
        lambda plain: plain.update(caveats=["text"]),
        lambda plain: plain["design"].update(type="Clusters"),
        lambda plain: plain["evidence"][0].update(extra=1),
        lambda plain: plain["evidence"][1].pop("n"),
        lambda plain: plain["claims"][0].update(family="others"),
        lambda plain: plain["claims"][0].update(evidence=-1),
        lambda plain: plain["decision"].pop("level"),
    ],
)
def test_it_and_from_json_both_refuse_a_malformed_file(edit):
    plain = json.loads(made("threshold-met").to_json())
    edit(plain)
    assert not VALIDATOR.is_valid(plain)
    with pytest.raises(ValueError, match="not a well-formed certificate"):
        Certificate.from_json(json.dumps(plain))


if __name__ == "__main__":
    PUBLISHED.write_text(json.dumps(SCHEMA, indent=1) + "\n")
