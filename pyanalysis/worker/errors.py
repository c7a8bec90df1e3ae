"""Why a checkpoint got no measurements. Each message is a clause, shown after the status."""

from pyanalysis.errors import ClprofError
from pyanalysis.opencl.build_log import DRIVERS_FILE


class ReplayFailed(ClprofError):
    status = "failed"


class ReplaySkipped(ReplayFailed):
    """The launch needs something that replay cannot give it."""

    status = "skipped"


class LaunchRejected(ReplayFailed):
    """The enqueue failed, as for a work-group that is too large for this device."""


class WrongOutput(ReplayFailed):
    """An instrumented form of the kernel gave another output than the plain one."""


class BuildFailed(ReplayFailed):
    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log

    def log_naming(self, source_name: str) -> str:
        """The compiler's log, with `source_name` for the file under which the driver compiled the source."""
        return DRIVERS_FILE.sub(lambda _: source_name, self.log) if source_name else self.log


class UnreadableError(Exception):
    """A driver's binary does not say what was asked of it."""


def describe(error: Exception) -> str:
    """A driver's error, or any other, in one line."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


class WorkerLost(ReplayFailed):
    """The worker crashed, or was killed at its time limit."""

    def __init__(self, reason: str, *, hung: bool = False) -> None:
        super().__init__(reason)
        self.hung = hung
