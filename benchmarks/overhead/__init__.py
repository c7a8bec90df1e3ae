"""What recording costs: `python -m benchmarks.overhead --help`."""
