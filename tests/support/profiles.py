"""A profile with nothing in it, for tests of one section's analysis."""

from pathlib import Path

from pyanalysis.profile.profile import Profile
from pyanalysis.trace.storage.streams import TableFolder


def blank_profile(tables=None, **fields):
    tables = tables or TableFolder(Path("/nonexistent"))
    return Profile("k", "id", 1, 1, 0, (1,), None, None, tables=tables, **fields)
