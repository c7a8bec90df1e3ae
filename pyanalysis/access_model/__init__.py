"""What sampled addresses cost on an architecture, and the patterns that they form."""
