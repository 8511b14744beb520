"""skl2onnx lags behind scikit-learn. Where it cannot be imported, a test that needs it skips."""

from importlib import import_module

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    try:
        return (yield)
    except ImportError as error:
        # The built-in voters must never need it, so their tests fail.
        if "to_onnx needs skl2onnx" in str(error) and item.path.name != "test_built_in.py":
            try:
                import_module("skl2onnx")
            except ImportError:
                pytest.skip("skl2onnx cannot be imported")
        raise
