"""Reading the columns of a table, and the four voters of ``estimator="tabular"``."""
