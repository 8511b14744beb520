"""Rows, labels, arguments, scikit-learn's kinds of model and joblib. Nothing here knows a bound."""
