"""The manual's pages and its example scripts run as they are written."""

import re
import runpy
import sys
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

import sk_pacbayes
from sk_pacbayes import Certificate

DOC = Path(__file__).parents[2] / "doc"
SNIPPET = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in (DOC.parent / "README.md", *sorted(DOC.glob("*.md")))
    if "```python" in page.read_text(encoding="utf-8")
]

matplotlib.use("agg")
pytestmark = pytest.mark.filterwarnings("error::sk_pacbayes.CertificateWarning")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    pyplot.close("all")


@pytest.fixture
def run(monkeypatch, capsys):
    def output_of(script, *arguments):
        monkeypatch.setattr(sys, "argv", [script, *arguments])
        runpy.run_path(str(DOC / "examples" / script), run_name="__main__")
        return capsys.readouterr().out

    return output_of


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_snippets_run_and_print_what_it_shows(page, capsys):
    snippets, names = SNIPPET.findall(page.read_text(encoding="utf-8")), {"__name__": "__main__"}
    assert snippets
    for code, shown in snippets:
        exec(compile(code, page.name, "exec"), names)
        printed = capsys.readouterr().out
        if shown:
            assert printed == shown


def test_the_api_page_lists_every_public_name():
    page = (DOC / "api.md").read_text(encoding="utf-8")
    listed = re.findall(r"^\.\. auto\w+:: (?:sk_pacbayes\.)?(\w+)$", page, re.MULTILINE)
    assert set(listed) == set(sk_pacbayes.__all__) - {"__version__"}


def test_the_report_example_saves_a_certificate_that_verifies(run):
    printed = run("report.py", "out")
    certificate = Certificate.from_json(Path("out/certificate.json").read_bytes())
    assert certificate.verify()
    assert printed.startswith(certificate.to_markdown())


@pytest.mark.parametrize("script", ["tune.py", "validation.py", "decisions.py", "regression.py"])
def test_an_example_prints_a_statement_without_caveats(run, script):
    assert "With 95% confidence" in " ".join(run(script).split())


def test_the_table_of_caveats_has_each_code_that_the_source_makes():
    source = "".join(f.read_text("utf-8") for f in Path(sk_pacbayes.__file__).parent.rglob("*.py"))
    made = set(re.findall(r'Caveat\.of\(\s*"([a-z-]+)"', source))
    listed = re.findall(r"^\| `([a-z-]+)` \|", (DOC / "caveats.md").read_text("utf-8"), re.M)
    assert made <= set(listed)
    assert all(f'"{code}"' in source for code in listed)


def test_the_comparing_example_gives_a_bound_above_each_observed_error(run):
    figures = re.findall(r"([\d.]+)% +([\d.]+)%", run("compare.py"))
    assert len(figures) == 14
    assert all(float(observed) < float(bound) for observed, bound in figures)


@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
def test_the_score_card_has_a_line_for_each_voter_with_a_ballot(run):
    printed = run("score_card.py")
    points = re.findall(r"\+(\d+)$", printed, re.MULTILINE)
    assert len(points) > 1
    assert points == re.findall(r"(\d+) for \S+-\d+", " ".join(printed.split()))


def test_the_picture_is_a_small_png(run):
    run("picture.py", "drawn.png")
    for file in (Path("drawn.png"), DOC / "certificate.png"):
        assert file.read_bytes().startswith(b"\x89PNG")
        assert file.stat().st_size < 60_000
