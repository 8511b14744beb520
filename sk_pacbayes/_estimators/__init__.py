"""The two classifiers, on one shared ``fit``."""
