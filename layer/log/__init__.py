"""Generates the writers of the tables in pyanalysis/trace/schema."""
