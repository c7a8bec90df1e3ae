"""Why a checkpoint got no measurements. Each message is a clause, shown after the status."""

from pyanalysis.errors import ClprofError


class ReplayFailed(ClprofError):
    status = "failed"


class ReplaySkipped(ReplayFailed):
    """The launch needs something that replay cannot give it."""

    status = "skipped"


def describe(error: Exception) -> str:
    """A driver's error, or any other, in one line."""
    return str(error).strip().partition("\n")[0] or type(error).__name__
