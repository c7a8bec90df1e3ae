"""The user's own space of variants: macros with their values, constraints, and sizes that follow from them."""
