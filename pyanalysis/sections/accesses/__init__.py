"""Coalescing, bank conflicts and divergence."""
