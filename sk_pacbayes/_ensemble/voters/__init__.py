"""From ``estimator`` and the training rows to fitted voters."""
