"""Summarise many processes at once."""
