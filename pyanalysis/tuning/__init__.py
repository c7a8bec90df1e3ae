"""Search for the changes that make a kernel faster, prove them, and keep the result in the trace."""
