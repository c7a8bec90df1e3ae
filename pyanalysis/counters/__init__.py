"""Hardware counters, read around replayed launches."""
