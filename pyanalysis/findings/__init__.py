"""Rules that turn figures into advice."""
