"""Running an exported model as a server would, from what its inputs say of themselves."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from onnxruntime import InferenceSession
from scipy import sparse

TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64}
POLARS = pytest.param(
    pl.DataFrame,
    marks=pytest.mark.skipif(
        sklearn.__version__.startswith("1.6."), reason="its models cannot read a recent polars"
    ),
)


def run(exported, X):
    """Each output, by its name."""
    session = InferenceSession(exported.SerializeToString())
    inputs = session.get_inputs()
    if hasattr(X, "columns"):
        X = X if isinstance(X, pd.DataFrame) else X.to_pandas()
        feeds = {each.name: _values(X.iloc[:, [j]], each.type) for j, each in enumerate(inputs)}
    else:
        feeds = {"X": (X.toarray() if sparse.issparse(X) else X).astype(np.float32)}
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, feeds), strict=True))


def _values(column, kind):
    if kind in TYPES:
        return column.astype("Float64").to_numpy(TYPES[kind], na_value=np.nan)
    return column.to_numpy(object)


def stored_certificate(exported):
    return {entry.key: entry.value for entry in exported.metadata_props}.get("certificate")


def assert_same(exported, model, X, tolerance=1e-12):
    outputs = run(exported, X)
    assert outputs["label"].tolist() == model.predict(X).tolist()
    assert ("probabilities" in outputs) == hasattr(model, "predict_proba")
    if "probabilities" in outputs:
        expected = model.predict_proba(X)
        np.testing.assert_allclose(outputs["probabilities"], expected, rtol=0, atol=tolerance)
    return outputs
