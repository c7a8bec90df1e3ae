"""The user's own space: macros with their values, constraints, and sizes that follow from them."""
