"""Generates the functions through which the application's calls enter the layer."""
