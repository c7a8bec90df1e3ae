"""A checkpointed launch of one build in one local size. This is what a section's pass is given."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property

import pyopencl as cl
import xxhash

from pyanalysis import pocl
from pyanalysis.device import devices, local_size
from pyanalysis.device.request import ORIGINAL, Request
from pyanalysis.device.restored import Outcome
from pyanalysis.device.runner import Runner
from pyanalysis.device.uncaptured_state import refuse_stored_pointers
from pyanalysis.opencl import queries
from pyanalysis.opencl.program import Program
from pyanalysis.rebuild.rebuilt import Rebuilt, rebuild
from pyanalysis.trace.launches import Size
from pyanalysis.worker import heartbeat
from pyanalysis.worker.errors import ReplayFailed, describe


class Launch:
    def __init__(self, request: Request, runner: Runner, rebuilt: Rebuilt) -> None:
        self.request, self.runner, self.rebuilt = request, runner, rebuilt
        self.queue, self.device = runner.queue, runner.device
        self.is_cpu = bool(self.device.type & cl.device_type.CPU)
        self.variant = request.variant or ORIGINAL
        self.checkpoint = self.variant.applied(runner.checkpoint)
        self.local_size = self.checkpoint.shape.local_size
        """None if it is left to the driver."""
        self.global_size = self.checkpoint.shape.global_size
        self.outcomes: list[Outcome] = []
        """The outcomes of its plain kernel."""

    @cached_property
    def kernel(self) -> cl.Kernel:
        """The plain kernel, with its arguments set."""
        return self.kernel_of(self.rebuilt.program)

    def kernel_of(self, program: Program) -> cl.Kernel:
        """The launch's kernel in any build of its program, with its arguments set."""
        name = self.checkpoint.kernel.name
        try:
            kernel = cl.Kernel(program, name)
        except cl.Error as error:
            raise ReplayFailed(f"the program has no kernel {name} ({describe(error)})") from None
        self.bind(kernel)
        return kernel

    def bind(self, kernel: cl.Kernel, extra_arguments: Sequence[cl.Buffer] = ()) -> None:
        self.runner.bind(kernel, extra_arguments, self.variant.arguments)

    def kernel_with_lines(self, options: str, *, on_disk: bool = False) -> cl.Kernel:
        """The kernel of `Rebuilt.with_line_tables`, with its arguments set."""
        if not pocl.drives(self.device):
            return self.kernel_of(self.rebuilt.with_line_tables(options, on_disk=on_disk))
        # PoCL 3 drops the line tables of a program that it reads from its cache, so whatever it compiles
        # from that has none. Each kernel and specialisation therefore gets a cache entry of its own.
        name, shape = self.checkpoint.kernel.name, self.checkpoint.shape
        is_small = max(shape.global_size) < pocl.SMALL_GRID_WIDTH
        key = name, self.local_size or shape.global_size, any(shape.global_offset), is_small
        options += f" -DCLPROF_LAUNCH_{xxhash.xxh3_64_hexdigest(repr(key).encode())}"
        # PoCL 7 drops them when it links, unless it is told again.
        return self.kernel_of(self.rebuilt.with_line_tables(options, on_disk=on_disk, link_options="-g"))

    @cached_property
    def pinned_size(self) -> tuple[Size, str]:
        """The local size, even where it is left to the driver, and its `local_size_source`."""
        if self.local_size:
            return self.local_size, "application"
        return local_size.find(self.queue, self.kernel, self.global_size, self.checkpoint.shape.global_offset)

    @cached_property
    def sub_group_size(self) -> int | None:
        """The plain kernel's, where a GPU's driver tells it."""
        if not queries.tells_sub_group_size(self.device):
            return None
        return queries.sub_group_size(self.kernel, self.device, self.pinned_size[0])

    def warm_up(self) -> Outcome:
        """The first run of the plain kernel, which pays for compiling and loading. It happens once."""
        return self.outcomes[0] if self.outcomes else self.run("warm-up")

    def run(
        self, kind: str, *, thorough: bool = True, window: AbstractContextManager[object] | None = None
    ) -> Outcome:
        """One pass of the plain kernel, as `Runner.run` makes it."""
        outcome = self.runner.run(
            self.kernel, kind, self.local_size, self.global_size, thorough=thorough, window=window
        )
        self.outcomes.append(outcome)
        return outcome

    def time(self, *, thorough: bool = False) -> Outcome:
        """One timing pass of the plain kernel, as `Runner.time` makes it."""
        self.warm_up()
        self.outcomes.append(
            self.runner.time(self.kernel, self.local_size, self.global_size, thorough=thorough)
        )
        return self.outcomes[-1]


_launches: dict[Request, Launch] = {}


def launch_for(request: Request) -> Launch:
    """The worker keeps the variants of one checkpoint between jobs. They share its memory."""
    if request in _launches:
        return _launches[request]
    if any(replace(other, variant=request.variant) != request for other in _launches):
        forget_launches()
    edit = (request.variant or ORIGINAL).edit
    runner = next((one.runner for one in _launches.values()), None) or _runner(request)
    built = (one.rebuilt for one in _launches.values() if one.rebuilt.edit == edit)
    rebuilt = next(built, None) or rebuild(
        runner.checkpoint, runner.queue, edit, same_device=runner.same_device
    )
    return _launches.setdefault(request, Launch(request, runner, rebuilt))


def new_launch(request: Request) -> Launch:
    """The original, with memory of its own. Making another changes the folder in which it builds."""
    runner = _runner(request)
    rebuilt = rebuild(runner.checkpoint, runner.queue, ORIGINAL.edit, same_device=runner.same_device)
    return Launch(request, runner, rebuilt)


def forget_launches() -> None:
    """The next job loads its memory from the trace again."""
    _launches.clear()


def _runner(request: Request) -> Runner:
    heartbeat.stage("setting it up")
    checkpoint = request.load()
    checkpoint.verify_memories()
    refuse_stored_pointers(checkpoint)
    return Runner(request, checkpoint, devices.choose(request.settings.device, checkpoint.kernel.device))
