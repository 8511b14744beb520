"""A Gaussian posterior over linear models."""
