"""Generates C from the API table, pyanalysis/opencl."""
