"""Failures that users see as one sentence: the cause, then the way out."""


class ClprofError(Exception):
    """Something failed. The command prints the message and exits with `exit_status`."""

    exit_status = 1


class UsageError(ClprofError):
    """The request itself is wrong, such as an unknown architecture."""

    exit_status = 2


class TraceError(ClprofError):
    """A trace is missing, damaged or of a newer format."""
