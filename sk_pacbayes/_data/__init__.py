"""Rows, labels and groups as users have them, and the split into training and certifying rows."""
