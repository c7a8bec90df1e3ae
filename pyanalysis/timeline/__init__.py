"""Calls and commands as spans on the host's clock."""
