"""The command sk-pacbayes."""

import errno
import io
import os
import pickle
import subprocess
import sys
import tracemalloc
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import pytest
from sklearn.datasets import load_iris
from support.certificates import edited, with_errors
from support.metric_certificates import KINDS, made

from sk_pacbayes import PACBayesMajorityVote, __version__, to_onnx
from sk_pacbayes._report.cli import main

ROOT = Path(__file__).parents[1]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links, modes and pipes")


@pytest.fixture(autouse=True)
def certificate(tmp_path, monkeypatch):
    """A folder with a certificate, the two files that it lists, and a forged copy."""
    monkeypatch.chdir(tmp_path)
    Path("model.bin").write_bytes(b"no pickle")
    Path("test.csv").write_bytes(b"abc")
    annotated = with_errors(100, 1000, ("a", "患者")).annotate(files=["model.bin", "test.csv"])
    Path("c.json").write_text(annotated.to_json())
    Path("forged.json").write_text(edited(annotated, ["bound"], 0.11))
    return annotated


@pytest.fixture
def run(capsys):
    """The exit code, the words on standard output, and standard error."""

    def result_of(*arguments):
        try:
            code = main(arguments)
        except SystemExit as stop:
            code = stop.code
        out, err = capsys.readouterr()
        return code, " ".join(out.split()), err

    return result_of


def folder():
    return {path.name: path.is_file() and path.read_bytes() for path in Path().iterdir()}


def test_version_and_help(run):
    assert run("--version") == (0, f"sk-pacbayes {__version__}", "")
    for command in ([], ["verify"], ["report"]):
        code, out, _ = run(*command, "--help")
        assert code == 0 and "exit code" in out


@pytest.mark.parametrize(
    "call", ["", "sign c.json", "verify", "report c.json x", "report c.json -o"]
)
def test_a_wrong_call_gives_2(run, call):
    code, out, err = run(*call.split())
    assert (code, out) == (2, "") and "usage: sk-pacbayes" in err


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_verifies_and_is_reported(run, kind):
    Path("k.json").write_text(made(kind).to_json())
    assert run("verify", "k.json")[0] == 0
    assert run("report", "k.json") == (0, " ".join(str(made(kind)).split()), "")


def test_verify_says_which_files_it_checked_and_which_not(run):
    code, out, _ = run("verify", "c.json", "test.csv")
    checked, _, unchecked = out.partition("Not checked:")
    assert code == 0 and out.startswith("OK")
    assert "test.csv matches" in checked and "model.bin" not in checked
    assert "model.bin" in unchecked and "test.csv" not in unchecked and "no signature" in unchecked


def test_a_renamed_file_matches_by_content(run):
    Path("test.csv").replace("model.bin")
    code, out, _ = run("verify", "c.json", "model.bin")
    assert code == 0 and "it is the certificate's test.csv" in out
    assert "model.bin: no file with its content" in out


@pytest.mark.parametrize(("name", "cause"), [("test.csv", "differs"), ("new.csv", "not listed")])
def test_one_file_with_other_content_gives_1(run, name, cause):
    Path(name).write_bytes(b"abc\n")
    code, out, _ = run("verify", "c.json", "model.bin", name)
    assert code == 1 and out.startswith("FAILED")
    assert f"{name} DOES NOT MATCH" in out and cause in out and "model.bin matches" in out


def test_no_file_matches_a_certificate_that_lists_none(run):
    Path("bare.json").write_text(with_errors(1, 100).to_json())
    code, out, _ = run("verify", "bare.json", "test.csv")
    assert code == 1 and "lists no files" in out


def test_wrong_arithmetic_gives_1_even_if_the_files_match(run):
    code, out, _ = run("verify", "forged.json", "test.csv")
    assert code == 1 and out.startswith("FAILED") and "gives bound as 0.11" in out


def test_caveats_are_shown_and_do_not_fail(run):
    Path("k.json").write_text(made("monitor").to_json())
    code, out, _ = run("verify", "k.json")
    assert code == 0 and "1 caveat" in out and "[alarm]" in out


@pytest.mark.parametrize("command", ["verify", "report"])
@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"[]",
        b'{"format": 2',
        b'{"format": 2}',
        b'{"format": 3}',
        b"\xff\x00\xfe",
        b"[" * 10**5,
        pickle.dumps({}),
    ],
    ids=["empty", "list", "cut", "incomplete", "newer", "binary", "deep", "pickle"],
)
def test_what_is_no_certificate_gives_2_and_one_line(run, command, content):
    Path("bad").write_bytes(content)
    code, out, err = run(command, "bad")
    assert (code, out, err.count("\n")) == (2, "", 1) and err.startswith("sk-pacbayes: bad: ")


@pytest.mark.parametrize("name", ["gone", ".", "test.csv/x", "x" * 300])
@pytest.mark.parametrize("call", ["verify", "report", "verify c.json", "verify forged.json"])
def test_an_unreadable_file_gives_2(run, call, name):
    code, out, err = run(*call.split(), name)
    assert (code, out) == (2, "") and "Cannot read" in err


@pytest.fixture(scope="module")
def exported():
    X, y = load_iris(return_X_y=True)
    vote = PACBayesMajorityVote(n_voters=3, random_state=0).fit(X, y)
    return to_onnx(vote, X), vote.certificate_


def test_the_certificate_in_an_exported_file_is_verified_and_reported(run, exported):
    model, certificate = exported
    Path("m.onnx").write_bytes(model.SerializeToString())
    code, out, _ = run("verify", "m.onnx")
    assert code == 0 and "Whether the graph" in out.partition("Not checked:")[2]
    assert run("report", "m.onnx") == (0, " ".join(str(certificate).split()), "")

    forged = deepcopy(model)
    forged.metadata_props[0].value = Path("forged.json").read_text()
    Path("m.onnx").write_bytes(forged.SerializeToString())
    assert run("verify", "m.onnx")[0] == run("report", "m.onnx")[0] == 1


def test_an_exported_file_that_gives_no_certificate_gives_2_and_the_cause(
    run, exported, monkeypatch
):
    bare = deepcopy(exported[0])
    bare.ClearField("metadata_props")
    whole = bare.SerializeToString()
    for content, cause in (whole, "holds no certificate"), (whole[:500], "cut short"):
        Path("m.ONNX").write_bytes(content)
        code, out, err = run("verify", "m.ONNX")
        assert (code, out) == (2, "") and cause in err
    monkeypatch.setitem(sys.modules, "onnx", None)
    code, _, err = run("verify", "m.ONNX")
    assert code == 2 and "pip install onnx" in err


def test_a_huge_file_is_refused_without_reading_it_whole(run):
    with Path("huge").open("wb") as huge:
        huge.truncate(2**28)
    tracemalloc.start()
    code, _, err = run("verify", "huge")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert code == 2 and "16 MiB" in err and peak < 2**26


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_certificate_that_was_saved_on_windows_opens(run, certificate, encoding):
    Path("c.json").write_text(certificate.to_json(), encoding=encoding, newline="\r\n")
    assert run("verify", "c.json")[0] == 0


def test_control_characters_never_reach_the_terminal(run, certificate):
    name = "\x1b[2J\x07\u202e"
    changes = {"caveats": (name,), "files": {name: "0" * 64}, "info": {name: name}, "model": name}
    Path("c.json").write_text(replace(certificate, **changes).to_json())
    for call in (
        ["verify", "c.json"],
        ["report", "c.json"],
        ["verify", name],
        ["verify", "c.json", f"-{name}"],
    ):
        printed = "".join(run(*call)[1:])
        assert r"\x1b[2J" in printed and printed.replace("\n", "").isprintable()


def test_a_label_that_the_terminal_cannot_encode_is_spelt_out(monkeypatch):
    monkeypatch.setattr(sys, "stdout", terminal := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert main(["report", "c.json"]) == 0
    assert rb"\u60a3\u8005" in terminal.buffer.getvalue()


def test_the_ending_of_the_output_picks_its_form(run, certificate):
    forms = {
        "r.HTML": certificate.to_html(standalone=True),
        "r.md": certificate.to_markdown(),
        "r.txt": f"{certificate}\n",
    }
    before = set(folder())
    for name, expected in forms.items():
        assert run("report", "c.json", "-o", name) == (0, "", "")
        assert Path(name).read_text(encoding="utf-8") == expected
    assert set(folder()) == before | set(forms)


@pytest.mark.parametrize("output", [[], ["-o", "new.md"], ["-o", "old.md"]])
def test_no_report_is_made_of_a_certificate_that_does_not_verify(run, output):
    Path("old.md").write_text("old")
    before = folder()
    code, out, err = run("report", "forged.json", *output)
    assert (code, out, folder()) == (1, "", before) and "does not verify" in err


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("r.pdf", "must end in"),
        ("gone/r.md", "No such file"),
        ("folder.md", "not a writable file"),
        ("folder.md/../c.txt", "the certificate itself"),
    ],
)
def test_an_output_that_cannot_be_written_gives_2_and_changes_nothing(run, output, cause):
    Path("folder.md").mkdir()
    Path("c.json").rename("c.txt")
    before = folder()
    code, _, err = run("report", "c.txt", "-o", output)
    assert (code, folder()) == (2, before) and cause in err


@pytest.mark.parametrize(
    ("failure", "expected"), [(OSError(errno.ENOSPC, "Disk full"), 2), (KeyboardInterrupt(), 130)]
)
def test_a_failure_while_writing_leaves_the_old_report(run, monkeypatch, failure, expected):
    def fail(descriptor):
        raise failure

    Path("old.md").write_text("old")
    before = folder()
    monkeypatch.setattr(os, "fsync", fail)
    assert (run("report", "c.json", "-o", "old.md")[0], folder()) == (expected, before)


@posix_only
def test_a_report_has_the_usual_permissions_and_keeps_those_and_the_links_of_an_old_one(run):
    run("report", "c.json", "-o", "r.md")
    assert Path("r.md").stat().st_mode == Path("c.json").stat().st_mode
    Path("r.md").write_text("old")
    Path("r.md").chmod(0o640)
    Path("link.md").symlink_to("r.md")
    run("report", "c.json", "-o", "link.md")
    assert Path("link.md").is_symlink() and Path("r.md").read_bytes().startswith(b"## ")
    assert Path("r.md").stat().st_mode & 0o777 == 0o640


@posix_only
def test_as_a_module_into_a_closed_pipe_it_is_silent_and_keeps_its_verdict():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "sk_pacbayes", "verify", Path("forged.json").resolve()]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, cwd=ROOT)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")
