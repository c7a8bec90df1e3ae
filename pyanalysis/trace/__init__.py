"""The trace format: its folder, its tables, and how to read and write them."""
