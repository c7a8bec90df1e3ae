"""The comparison of two traces: one model, and a renderer for each format."""
