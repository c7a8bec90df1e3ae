"""Compare two traces, or a launch with its variants."""
