"""Imports point down the table of layers in doc/layout.md."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "sk_pacbayes"
TABLE = (ROOT / "doc/layout.md").read_text(encoding="utf-8").split("## ")[2]
DEPTH = {
    name: depth
    for depth, cell in enumerate(re.findall(r"^\| (`.*?) \|", TABLE, re.MULTILINE))
    for name in re.findall(r"`(\w+)`", cell)
}
MODULES = sorted(set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"})


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("path", MODULES, ids=lambda path: path.relative_to(PACKAGE).as_posix())
def test_a_module_imports_only_from_below_and_only_public_names_of_others(path):
    own = DEPTH[path.relative_to(PACKAGE).parts[0].removesuffix(".py")]
    for package, *rest in imported(path):
        if package == "sk_pacbayes":
            assert DEPTH[rest[0]] >= own, rest
        else:
            assert not any(name.startswith("_") for name in rest), (package, rest)
