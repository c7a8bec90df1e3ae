"""What replay asks of the worker. Each job imports its own device code, so the caller need not load it."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from pyanalysis.counters.source import HardwareCounter
from pyanalysis.device.request import Request
from pyanalysis.sections import BY_NAME
from pyanalysis.sections.section import Collected
from pyanalysis.trace.kernels import Device
from pyanalysis.trace.results import TIMING, KernelRun, SectionStatus
from pyanalysis.worker.errors import ReplaySkipped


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


def collect(request: Request, section: str) -> Collected:
    from pyanalysis.device.launch import launch_for

    launch = launch_for(request)
    earlier, started_s = len(launch.runner.outcomes), time.monotonic()
    collected = BY_NAME[section].collect(launch)
    outcomes = (*launch.runner.outcomes[earlier:], *collected.runs)
    return replace(
        collected,
        runs=[KernelRun(one.kind, one.device_ns, one.matches, one.restored_bytes) for one in outcomes],
        elapsed_s=time.monotonic() - started_s,
    )


def list_counters(wanted: str | None) -> Sequence[HardwareCounter]:
    """The counters of the device that `--device` names, or of the first that has any."""
    from pyanalysis.device import devices
    from pyanalysis.opencl.nvidia import drives
    from pyanalysis.sections.counters.collect import catalogue

    device = next(filter(drives, devices.available().values()), None) if wanted is None else None
    return catalogue(device or devices.named(wanted or ""))
