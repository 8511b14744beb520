"""A certified estimator as an ONNX graph. Only ``to_onnx.py`` imports without the extra."""
