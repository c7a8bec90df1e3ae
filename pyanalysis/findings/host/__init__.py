"""Findings about the application's calls."""

from pyanalysis.findings.host import builds, failed_calls, launches, leaks, memory, transfers
from pyanalysis.findings.host.sites import placed

__all__ = ["RULES", "placed"]

RULES = (
    failed_calls.failed_call,
    leaks.leak,
    launches.launch_bound,
    launches.blocking_read,
    launches.needless_wait,
    launches.redundant_set_arg,
    transfers.pageable_transfer,
    transfers.transfer_bound,
    memory.allocation_in_loop,
    builds.repeated_build,
    builds.build_time,
)
