"""One fixed model, certified on rows that it never saw."""
