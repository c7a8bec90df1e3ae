"""Failures that users see as one sentence: the cause, then the way out."""

UNFORESEEN: tuple[type[Exception], ...] = (ArithmeticError, LookupError, TypeError, ValueError)
"""What a trace's values raise if they contradict each other and no check has caught them."""


class ClprofError(Exception):
    """Something failed. The command prints the message and exits with `exit_status`."""

    exit_status = 1


class UsageError(ClprofError):
    """The request itself is wrong, such as an unknown architecture."""

    exit_status = 2


class TraceError(ClprofError):
    """A trace is missing, damaged or of a newer format."""
