"""Generates C from the API table, pyanalysis/trace/api."""
