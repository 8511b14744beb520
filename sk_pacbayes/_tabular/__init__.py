"""Reading the columns of a table, and the six voters of ``estimator="tabular"``."""
