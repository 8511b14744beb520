"""The manual's pages run as they are written."""

import doctest
import re
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

import sk_pacbayes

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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_snippets_run_and_print_what_it_shows(page, capsys):
    snippets, names = SNIPPET.findall(page.read_text(encoding="utf-8")), {"__name__": "__main__"}
    assert snippets
    for code, shown in snippets:
        exec(compile(code, page.name, "exec"), names)
        printed = capsys.readouterr().out
        if shown:  # a page may write "..." for digits or lines that it leaves out
            assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed


def test_the_api_page_lists_every_public_name():
    page = (DOC / "api.md").read_text(encoding="utf-8")
    listed = re.findall(r"^\.\. auto\w+:: (?:sk_pacbayes\.)?(\w+)$", page, re.MULTILINE)
    assert set(listed) == set(sk_pacbayes.__all__) - {"__version__"}


def test_the_table_of_caveats_has_each_code_that_the_source_makes():
    source = "".join(f.read_text("utf-8") for f in Path(sk_pacbayes.__file__).parent.rglob("*.py"))
    made = set(re.findall(r'Caveat\.of\(\s*"([a-z-]+)"', source))
    listed = re.findall(r"^\| `([a-z-]+)` \|", (DOC / "caveats.md").read_text("utf-8"), re.M)
    assert made <= set(listed)
    assert all(f'"{code}"' in source for code in listed)
