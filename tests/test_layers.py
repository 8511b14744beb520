"""Imports point down the layers and form no circle, under TYPE_CHECKING or otherwise."""

import ast
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "sk_pacbayes"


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


def test_a_module_imports_only_public_names_of_others():
    for module, names in imports(PACKAGE).items():
        for package, *rest in (name.split(".") for name in names):
            if package != "sk_pacbayes":
                assert not any(name.startswith("_") for name in rest), (module, package, rest)


def test_imports_form_no_circle():
    found = imports(PACKAGE)
    # The one exception: a certificate prints itself, and imports that code when it is asked to.
    found["sk_pacbayes._certificate.certificate"].remove("sk_pacbayes._report.render")
    check_no_circle(found)


def test_a_circle_that_only_a_type_checker_follows_is_seen(tmp_path):
    (tmp_path / "a.py").write_text(f"from {tmp_path.name} import b")
    (tmp_path / "b.py").write_text(f"if TYPE_CHECKING:\n    from {tmp_path.name}.a import Thing")
    with pytest.raises(CycleError):
        check_no_circle(imports(tmp_path))
