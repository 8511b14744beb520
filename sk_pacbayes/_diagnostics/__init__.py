"""Signs that the certifying rows were not new to the model. They never lower a bound."""
