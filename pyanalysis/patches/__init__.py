"""Carry changes to a recorded source over to the user's own files, as unified diffs."""
