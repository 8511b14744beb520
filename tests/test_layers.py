"""Imports point down the layers and form no circle, under TYPE_CHECKING or otherwise."""

import ast
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "sk_pacbayes"
# From the top down, as in doc/layout.md. A folder imports from its own line and those below it.
LAYERS = [
    ["__main__", "_report", "_export"],
    ["_ensemble", "_linear"],
    ["_holdout"],
    ["_base"],
    ["_diagnostics"],
    ["_tabular"],
    ["_certificate"],
    ["metrics", "priors", "posteriors"],
    ["bounds"],
    ["_migrate", "_utils", "_version"],
]
DEPTHS = {folder: depth for depth, line in enumerate(LAYERS) for folder in line}
# The one import that points up: a certificate prints itself, and imports that code when asked to.
PRINTING = ("sk_pacbayes._certificate.certificate", "sk_pacbayes._report.render")


def imports(package):
    """For each module, the dotted names that it imports."""
    found = {}
    for path in set(package.rglob("*.py")) - {package / "__init__.py"}:
        module = ".".join(path.relative_to(package.parent).with_suffix("").parts)
        names = found[module.removesuffix(".__init__")] = set()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{module} has a relative import"
                names |= {f"{node.module}.{alias.name}" for alias in node.names}
    return found


def check_no_circle(found):
    graph = {
        module: {name if name in found else name.rpartition(".")[0] for name in names}
        for module, names in found.items()
    }
    TopologicalSorter(graph).prepare()


def upward_imports(found):
    return {
        (module, name)
        for module, names in found.items()
        for name in names
        if name.startswith("sk_pacbayes.") and depth_of(name) < depth_of(module)
    }


def depth_of(name):
    """A folder that is missing from the table is a KeyError."""
    return DEPTHS[name.split(".")[1]]


def test_imports_point_down_the_layers():
    assert upward_imports(imports(PACKAGE)) == {PRINTING}


def test_the_import_that_points_up_waits_until_it_is_needed():
    tree = ast.parse((PACKAGE / "_certificate" / "certificate.py").read_text(encoding="utf-8"))
    at_the_top = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    assert not any("_report" in ast.unparse(node) for node in at_the_top)


def test_a_module_imports_only_public_names_of_others():
    for module, names in imports(PACKAGE).items():
        for package, *rest in (name.split(".") for name in names):
            if package != "sk_pacbayes":
                assert not any(name.startswith("_") for name in rest), (module, package, rest)


def test_imports_form_no_circle():
    found = imports(PACKAGE)
    module, name = PRINTING
    found[module].remove(name)
    check_no_circle(found)


def test_a_circle_that_only_a_type_checker_follows_is_seen(tmp_path):
    (tmp_path / "a.py").write_text(f"from {tmp_path.name} import b")
    (tmp_path / "b.py").write_text(f"if TYPE_CHECKING:\n    from {tmp_path.name}.a import Thing")
    with pytest.raises(CycleError):
        check_no_circle(imports(tmp_path))
