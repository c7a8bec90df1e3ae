"""The layer's C sources, and the generators that build.py runs for it."""
