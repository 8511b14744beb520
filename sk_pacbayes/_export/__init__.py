"""A certified estimator as an ONNX graph. Only ``api.py`` can be imported without the extra."""
