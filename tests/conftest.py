"""Lets the tests run without imbalanced-learn, which cannot always be installed beside the newest
scikit-learn.

Many test files list a sampler among their cases. To skip those files would leave most leak checks
untested there. So a placeholder takes the package's place, and a test skips when it touches one.
"""

import os
import sys
from importlib.util import find_spec
from types import ModuleType

import pytest


def skip_if_in_a_test():
    if "PYTEST_CURRENT_TEST" in os.environ:  # it is not set while the cases are collected
        pytest.skip("needs imbalanced-learn")


class Placeholder:
    """Stands for any class or function of the package."""

    def __init__(self, *args, **kwargs):
        skip_if_in_a_test()

    def __getattr__(self, name):
        skip_if_in_a_test()
        raise AttributeError(name)


class PlaceholderModule(ModuleType):
    def __getattr__(self, name):
        if name.startswith("_"):  # tools that scan every module ask for __file__ and the like
            raise AttributeError(name)
        return sys.modules.get(f"{self.__name__}.{name}", Placeholder)


if find_spec("imblearn") is None:
    for part in ("", ".ensemble", ".over_sampling", ".pipeline", ".under_sampling"):
        sys.modules[f"imblearn{part}"] = PlaceholderModule(f"imblearn{part}")
