"""Each public docstring can be read alone, and leads on to the guide."""

import inspect
import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

import sk_pacbayes
from sk_pacbayes import Certificate, CertificateWarning, Claim, metrics, priors

DOC = Path(__file__).parents[2] / "doc"
MODULES = (sk_pacbayes, metrics, priors)
PUBLIC = [getattr(module, name) for module in MODULES for name in module.__all__]
NEVER_CONSTRUCTED_BY_USERS = (Certificate, CertificateWarning, Claim)

pytestmark = pytest.mark.parametrize(
    "public", dict.fromkeys(filter(callable, PUBLIC)), ids=lambda public: public.__name__
)


def section(public, title):
    text = inspect.cleandoc(public.__doc__)  # its own, where getdoc would inherit one
    found = re.search(rf"^{title}\n-+\n(.*?)(?:\n\n|\Z)", text, re.DOTALL | re.MULTILINE)
    return found[1] if found else ""


def test_it_links_to_a_page_of_the_manual(public):
    assert "Read more in :doc:" in public.__doc__
    for page in re.findall(r":doc:`/(\w+)`", public.__doc__):
        assert (DOC / f"{page}.md").is_file()


def test_see_also_names_public_objects(public):
    names = re.findall(r"^([\w.]+) : ", section(public, "See Also"), re.MULTILINE)
    assert names
    home = next(module for module in MODULES if public.__name__ in module.__all__)
    for name in names:
        if not name.startswith("sk_pacbayes."):
            name = f"{home.__name__}.{name}"
        assert callable(resolve_name(name))


def test_each_parameter_has_its_own_text(public):
    assert not re.search(r"\bAs (for|from|in) :", " ".join(public.__doc__.split()))
    expected = []
    if public not in NEVER_CONSTRUCTED_BY_USERS:
        expected = list(inspect.signature(public).parameters)
    heads = re.findall(r"^(\w[\w, ]*) : .+\n    \S", section(public, "Parameters"), re.MULTILINE)
    described = [name for head in heads for name in head.split(", ")]
    assert sorted(described) == sorted(expected)


def test_no_property_hides_the_text_of_an_attribute(public):
    """numpydoc shows a property's first sentence in place of what the class says of it."""
    for name in re.findall(r"^(\w+) : ", section(public, "Attributes"), re.MULTILINE):
        member = getattr(public, name, None)
        assert not (isinstance(member, property) and member.__doc__), name
