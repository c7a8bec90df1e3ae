"""Why CUPTI or the driver refused, and what to do about it."""

from collections.abc import Iterator
from contextlib import contextmanager

from pyanalysis.counters.nvidia.cupti import CuptiError
from pyanalysis.counters.source import CountersUnavailable
from pyanalysis.cuda.driver import CudaError

_NO_PERMISSION = (
    "NVIDIA's driver keeps its counters for administrators. Run as root, "
    "or load the nvidia module with NVreg_RestrictProfilingToAdminUsers=0."
)
_IN_USE = "another profiler or monitor, such as DCGM or Nsight, holds the GPU's counters. Stop or pause it."
_REASONS = {
    "INSUFFICIENT_PRIVILEGES": _NO_PERMISSION,
    "VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES": "this virtual GPU's host has turned profiling off.",
    "HARDWARE_BUSY": _IN_USE,
    "INVALID_OPERATION": _IN_USE,
    "VIRTUALIZED_DEVICE_NOT_SUPPORTED": "CUPTI cannot sample a virtual GPU.",
    "MIG_DEVICE_NOT_SUPPORTED": "CUPTI cannot sample a MIG partition. Use a whole GPU.",
    "CONFIDENTIAL_COMPUTING_NOT_SUPPORTED": "CUPTI cannot sample a GPU in confidential-computing mode.",
    "INVALID_CHIP_NAME": "this CUPTI is older than the GPU. Install a newer one.",
}


def explain(error: CuptiError | CudaError) -> str:
    if isinstance(error, CudaError):
        return f"{error}."
    known = _REASONS.get(error.status)
    return known or f"{error}. CUPTI may be newer than the driver, or a sandbox may hide the counters."


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except (CuptiError, CudaError) as error:
        raise CountersUnavailable(explain(error)) from error
