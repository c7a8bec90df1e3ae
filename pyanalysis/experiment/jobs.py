"""What a bench asks of the worker. Each job imports its own device code, so the caller need not load it."""

import itertools
import math
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from statistics import median

from pyanalysis.device.request import Request
from pyanalysis.experiment.arguments import Parameter
from pyanalysis.experiment.check import Check, Tolerance
from pyanalysis.trace.launches import Size

_CLEAR_RATIO = 1.5


@dataclass(frozen=True)
class Rounds:
    """How often each variant is timed."""

    fewest: int = 3
    if_close: int = 9
    """Once `enough_s` have passed, only those near the fastest go on, up to this many."""
    most: int = 31
    enough_s: float = 0.3
    is_pinned: bool = False
    """A CPU's times are then steadier, but may show a gain from more cores that the application lacks."""


def legal_sizes(request: Request) -> list[Size]:
    """Every local size that divides the range and that the device allows."""
    from pyanalysis.device.launch import launch_for
    from pyanalysis.device.local_size import required_size

    launch = launch_for(request)
    device, global_size = launch.device, launch.checkpoint.shape.global_size
    if required := required_size(launch.kernel, device):
        return [required[: len(global_size)]]
    # The kernel's own limit is not asked for: NVIDIA's driver answers 256 for kernels that launch with 1,024.
    axes = [
        [size for size in range(1, min(items, most) + 1) if items % size == 0]
        for items, most in zip(global_size, device.max_work_item_sizes, strict=False)
    ]
    return [size for size in itertools.product(*axes) if math.prod(size) <= device.max_work_group_size]


def parameters(request: Request) -> list[Parameter]:
    """The parameters of the kernel in the request's source; none if that is unknown."""
    from pyanalysis.device.launch import launch_for
    from pyanalysis.experiment.parameters import parameters_of

    launch = launch_for(request)
    return parameters_of(launch.queue, launch.rebuilt.units, launch.checkpoint.kernel.name)


def program(request: Request) -> None:
    """Only build it."""
    from pyanalysis.device.launch import launch_for

    _ = launch_for(request).rebuilt.program


def connect(request: Request) -> float:
    """Make the device's context unless there is one, and give the seconds that took: 1.0 on an H100."""
    from pyanalysis.device import devices
    from pyanalysis.device.runner import queue_on

    device = devices.choose(request.settings.device, request.load().kernel.device)
    started = time.monotonic()
    queue_on(device)
    return time.monotonic() - started


def build(request: Request) -> None:
    """Leave the variant in the driver's cache. A CPU's driver compiles the rest at the first launch."""
    from pyanalysis.device.launch import launch_for

    launch = launch_for(request)
    if launch.kernel and launch.is_cpu:
        launch.warm_up()


def check(request: Request, tolerance: Tolerance) -> Check:
    """Build the request's variant, run it once, and check its output."""
    from pyanalysis.device.launch import launch_for
    from pyanalysis.experiment.tolerance import check_latest
    from pyanalysis.worker.errors import LaunchRejected

    launch = launch_for(request)
    try:
        outcome = launch.run("other" if launch.outcomes else "warm-up")
    except LaunchRejected as error:
        return Check("rejected", str(error))
    return replace(check_latest(launch, tolerance), device_ns=outcome.device_ns)


def benchmark(
    requests: Sequence[Request], tolerance: Tolerance, rounds: Rounds
) -> list[tuple[Check, list[int]]]:
    """Time the variants interleaved, so that a drift in the machine's speed falls on all alike.

    Each gets the worst check of its passes, since a race in an edited kernel may show only now and then.
    """
    from pyanalysis.device.affinity import threads_pinned
    from pyanalysis.device.launch import launch_for
    from pyanalysis.experiment.tolerance import check_latest

    launches = list(map(launch_for, requests))
    checks = [Check("identical") for _ in requests]
    times: list[list[int]] = [[] for _ in requests]
    order = list(range(len(requests)))
    for launch in launches:
        launch.warm_up()
    deadline = time.monotonic() + rounds.enough_s
    with threads_pinned(launches[0].device) if rounds.is_pinned else nullcontext():
        for done in range(1, rounds.most + 1):
            for index in order:
                times[index] += filter(None, [launches[index].time().device_ns])
                latest = check_latest(launches[index], tolerance)
                if checks[index].is_right and latest.output != "identical":
                    checks[index] = latest
            order.reverse()
            if done >= rounds.fewest and time.monotonic() > deadline:
                order = _contenders(order, times)
                if len(order) < 2 or done >= rounds.if_close:
                    break
    return list(zip(checks, times, strict=True))


def _contenders(order: Sequence[int], times: Sequence[Sequence[int]]) -> list[int]:
    """The variants that are not so far behind the fastest that more rounds would be wasted on them."""
    timed = [index for index in order if times[index]]
    leader_ns = min((median(times[index]) for index in timed), default=0)
    return [index for index in timed if min(times[index]) <= leader_ns * _CLEAR_RATIO]
