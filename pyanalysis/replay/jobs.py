"""What replay asks of the worker. Each job imports its own device code, so the caller need not load it."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from pyanalysis.counters.source import HardwareCounter
from pyanalysis.device.request import Request
from pyanalysis.sections import BY_NAME
from pyanalysis.sections.section import Collected
from pyanalysis.trace.kernels import Device
from pyanalysis.trace.results import TIMING, KernelRun, SectionStatus
from pyanalysis.worker.errors import ReplayFailed, ReplaySkipped, WrongOutput

if TYPE_CHECKING:
    from pyanalysis.device.launch import Launch


def identify(wanted: str | None, recorded: Device | None) -> SectionStatus:
    """A status that says only on which device the passes will run."""
    from pyanalysis.device import devices

    device = devices.choose(wanted, recorded)
    names = device.name.strip(), device.platform.name.strip(), device.driver_version
    return SectionStatus(TIMING, "pending", None, *names, devices.is_same(device, recorded))


def prepare(request: Request, where: SectionStatus) -> SectionStatus:
    """Build the kernel and set its arguments. Gives `where` with the local size."""
    from pyanalysis.device.launch import launch_for

    launch = launch_for(request)
    _, (local_size, source) = launch.kernel, launch.pinned_size
    return replace(where, local_size=local_size, local_size_source=source)


def precompile(request: Request, sections: Sequence[str]) -> None:
    """The plain kernel runs first: if it hangs, it has the shortest time limit."""
    from pyanalysis.device.launch import launch_for

    launch = launch_for(request)
    launch.warm_up()
    for name in sections:
        with suppress(ReplaySkipped):
            BY_NAME[name].precompile(launch)


def start_early(request: Request, sections: Sequence[str]) -> None:
    from pyanalysis.device.launch import launch_for

    _start_early(launch_for(request), sections)


def _start_early(launch: "Launch", sections: Sequence[str]) -> None:
    """Whatever fails here fails again in its section's pass, which reports it."""
    launch.rebuilt.enter()
    for name in sections:
        with suppress(ReplayFailed):
            BY_NAME[name].start_early(launch)


def collect(request: Request, section: str) -> Collected:
    from pyanalysis.device.launch import forget_launches, launch_for

    launch = launch_for(request)
    earlier, started_s = len(launch.runner.outcomes), time.monotonic()
    try:
        collected = BY_NAME[section].collect(launch)
    except WrongOutput as error:
        # It may have written out of bounds: on a CPU into this process, and elsewhere only into buffers.
        if launch.is_cpu:
            raise
        forget_launches()
        return Collected(status=error.status, reason=str(error))
    return _with_runs(collected, launch.runner.outcomes[earlier:], time.monotonic() - started_s)


def collect_together(
    requests: Sequence[Request], sections: Sequence[str]
) -> dict[tuple[Request, str], Collected]:
    from pyanalysis.device.batch import LaunchBatch

    batch = LaunchBatch(requests, lambda launch: _start_early(launch, sections))
    found, counted = {}, Counter["Launch"]()
    for name in sections:
        started_s, results = time.monotonic(), list(BY_NAME[name].collect_together(batch))
        elapsed_s = (time.monotonic() - started_s) / max(len(results), 1)
        for launch, collected in results:
            outcomes = launch.runner.outcomes
            found[launch.request, name] = _with_runs(collected, outcomes[counted[launch] :], elapsed_s)
            counted[launch] = len(outcomes)
    return found


def _with_runs(collected: Collected, earlier: Sequence[KernelRun], elapsed_s: float) -> Collected:
    runs = (*earlier, *collected.runs)
    return replace(
        collected,
        runs=[KernelRun(one.kind, one.device_ns, one.matches, one.restored_bytes) for one in runs],
        elapsed_s=elapsed_s,
    )


def list_counters(wanted: str | None) -> Sequence[HardwareCounter]:
    """The counters of the device that `--device` names, or of the first that has any."""
    from pyanalysis.device import devices
    from pyanalysis.opencl.nvidia import drives
    from pyanalysis.sections.counters.collect import catalogue

    device = next(filter(drives, devices.available().values()), None) if wanted is None else None
    return catalogue(device or devices.named(wanted or ""))
