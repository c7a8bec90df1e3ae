"""The analysis's hot loops, written in C, and their bindings."""
