"""From arrays of losses to weights. Nothing here knows a model or a row."""
