"""The one ``fit`` of every certified estimator, and the split that it starts with."""
