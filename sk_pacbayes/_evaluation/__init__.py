"""Running voters on rows, a chunk at a time. Nothing here holds rows × voters for all rows."""
