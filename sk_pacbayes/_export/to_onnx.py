"""``to_onnx``, which imports the ONNX packages only when it is called."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import onnx


def to_onnx(model: Any, X: Any) -> "onnx.ModelProto":
    """Export a certified estimator to ONNX, with its steps, its threshold and its certificate.

    Both models are run on ``X``. If they agree on every row, and the rows are enough, the
    certificate's JSON is stored in ``metadata_props`` under ``"certificate"``. If not, it is left
    out, and a warning names the first step that differs or says how many rows are needed. This
    needs the ``onnx`` extra.

    Read more in :doc:`/deploy`.

    Parameters
    ----------
    model : estimator
        One of this library's estimators, fitted, alone or at the end of any pipelines and grid,
        randomized or halving searches. It is not changed.
    X : array-like, data frame or sparse matrix
        Rows in the form that ``model.predict`` takes. The certificate needs as many distinct rows
        as certified the model, or 1,000 if that is fewer. An array becomes one float32 input,
        ``X``. A frame has one input of shape (n_samples, 1) for each column, under its name:
        strings for text, float32 for float32, and float64 for other numbers and for booleans.

    Returns
    -------
    onnx.ModelProto
        Its outputs are ``label``, which holds a regressor's values too, ``probabilities`` if the
        model has any, and ``accepted`` for a :class:`SelectiveClassifier`.

    Raises
    ------
    ValueError
        For a classifier that draws at random, a column of dates, or a step or model that skl2onnx
        cannot convert. The message names it.
    ImportError
        If a step or model needs skl2onnx, and that cannot be imported. The built-in voters do not.

    See Also
    --------
    certificate_of : The certificate that is stored.
    certify_predictions : Certify the exported model's own labels.

    Examples
    --------
    >>> from onnxruntime import InferenceSession
    >>> from sklearn.datasets import load_iris
    >>> from sk_pacbayes import PACBayesMajorityVote
    >>> X, y = load_iris(return_X_y=True)
    >>> X = X.astype("float32")
    >>> exported = to_onnx(PACBayesMajorityVote(n_voters=10, random_state=0).fit(X, y), X)
    >>> session = InferenceSession(exported.SerializeToString())
    >>> session.run(["label"], {"X": X[[0, 149]]})[0].tolist()
    [0, 2]
    """
    try:
        from sk_pacbayes._export.exporting import exported_model
    except ModuleNotFoundError as error:
        raise ImportError(
            f"to_onnx needs {error.name}, which comes with the onnx extra: "
            "pip install 'sk-pacbayes[onnx]'."
        ) from error
    return exported_model(model, X)
