"""From arrays of losses to weights and bounds. Nothing here knows a model or a row."""
