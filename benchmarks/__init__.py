"""Measurements of speed and accuracy, which are too long or too noisy for tests."""
