"""What tuning asks of the worker. Each job imports its own device code, so the caller need not load it."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median_low
from typing import TYPE_CHECKING

from pyanalysis.device.request import Request
from pyanalysis.experiment.check import Check, Tolerance
from pyanalysis.rebuild.splices import Splice
from pyanalysis.transform.change import Change, Recorded, Target
from pyanalysis.worker import heartbeat
from pyanalysis.worker.errors import ReplaySkipped

if TYPE_CHECKING:
    from pyanalysis.device.launch import Launch
    from pyanalysis.transform.macros import Macro
    from pyanalysis.transform.written import WrittenUnit

_MAX_BASELINE_RUNS = 5
_BASELINE_S = 0.2


@dataclass(frozen=True)
class Baseline:
    """How the original behaves on a checkpoint."""

    status: str
    """identical, differs or not-repeatable."""
    check: Check
    """Its worst pass, under the user's tolerance."""
    unsteady: frozenset[int]
    """The memories in which any pass left something else than the application got."""
    device_ns: int | None
    pass_s: float
    """What one pass takes, with restoring and checking."""
    is_cpu: bool


@dataclass(frozen=True)
class Proposals:
    changes: tuple[Change, ...]
    kernel: Splice | None
    """It covers the kernel's definition."""
    doubt: str | None
    """Why the changes that rest on checkpoints alone were left out."""


def baseline(request: Request, tolerance: Tolerance) -> Baseline:
    from pyanalysis.device import output_check
    from pyanalysis.device.launch import launch_for
    from pyanalysis.experiment.tolerance import check_latest

    launch, checks, seconds = launch_for(request), [], []
    for _ in output_check.repeats(2, _MAX_BASELINE_RUNS, _BASELINE_S):
        started = time.monotonic()
        launch.time() if launch.outcomes else launch.warm_up()
        seconds.append(time.monotonic() - started)
        checks.append(check_latest(launch, tolerance))
    status, _ = output_check.status_of(launch)
    pieces = [(memory.index, piece.after) for memory in launch.checkpoint.memories for piece in memory.pieces]
    states = (zip(pieces, outcome.state, strict=True) for outcome in launch.outcomes)
    times_ns = [outcome.device_ns for outcome in launch.outcomes if outcome.device_ns]
    return Baseline(
        status,
        max(checks, key=lambda one: (not one.is_right, one.output != "identical")),
        frozenset(index for state in states for (index, wanted), held in state if held != wanted),
        median_low(times_ns) if times_ns else None,
        min(seconds),
        launch.is_cpu,
    )


def propose(request: Request, recorded: Recorded) -> Proposals:
    """Raises `ReplaySkipped` if the kernel cannot be parsed."""
    from pyanalysis.device.launch import launch_for
    from pyanalysis.instrument.frontend.errors import RewriteError
    from pyanalysis.transform.evidence import doubts, varied_arguments
    from pyanalysis.transform.experiments import EXPERIMENTS
    from pyanalysis.transform.kernel import KernelSource

    launch = launch_for(request)
    target, name, reasons = _target(launch), launch.checkpoint.kernel.name, []
    is_linked = launch.rebuilt.sources is not None and len(launch.rebuilt.sources.units) > 1
    for unit in _written_units(launch):
        try:
            kernel = KernelSource(unit, name, recorded, target, is_linked)
        except RewriteError as error:
            reasons.append(error.reason)
            continue
        span = unit.span(kernel.entry)
        found, doubt = [one for changes in EXPERIMENTS for one in changes(kernel)], None
        if any(one.rests_on_checkpoints for one in found):
            doubt = next(doubts(kernel, varied_arguments(launch.checkpoint, launch.runner.blobs)), None)
        return Proposals(
            tuple(one for one in found if not (doubt and one.rests_on_checkpoints)),
            span.replaced(b"") if span else None,
            doubt,
        )
    raise ReplaySkipped(min(reasons))


def writes_varied_values(request: Request) -> bool:
    from pyanalysis.device.launch import launch_for
    from pyanalysis.transform.evidence import varied_arguments

    launch = launch_for(request)
    return bool(varied_arguments(launch.checkpoint, launch.runner.blobs))


def macros(request: Request, names: Sequence[str]) -> list[Macro]:
    from pyanalysis.device.launch import launch_for
    from pyanalysis.transform.macros import Macro, values_of

    units = list(_written_units(launch_for(request)))
    return [Macro(name, tuple(span for unit in units for span in values_of(unit, name))) for name in names]


def _written_units(launch: Launch) -> Iterator[WrittenUnit]:
    import tempfile
    from pathlib import Path

    from pyanalysis.instrument.frontend.compiler import Compiler
    from pyanalysis.instrument.frontend.errors import RewriteError
    from pyanalysis.transform.written import WrittenUnit

    rebuilt, compiler = launch.rebuilt, Compiler(launch.queue)
    if rebuilt.sources is None:
        raise ReplaySkipped(rebuilt.why_no_source)
    heartbeat.stage("parsing its source")
    for number, unit in enumerate(rebuilt.sources.units):
        try:
            yield WrittenUnit(
                compiler, unit, number, rebuilt.options_of(unit), Path(tempfile.mkdtemp(), "unit")
            )
        except RewriteError as error:
            raise ReplaySkipped(error.reason) from None


def _target(launch: Launch) -> Target:
    from pyanalysis.device.local_size import preferred_multiple, required_size
    from pyanalysis.opencl.nvidia import drives
    from pyanalysis.sections.occupancy import collect

    device, kernel = launch.device, launch.kernel
    return Target(
        is_cpu=launch.is_cpu,
        is_nvidia=drives(device),
        compute_units=device.max_compute_units,
        max_group_items=device.max_work_group_size,
        max_local_size=tuple(device.max_work_item_sizes),
        wave_items=preferred_multiple(kernel, device),
        local_size=launch.pinned_size[0],
        required_size=required_size(kernel, device),
        registers=collect.read(launch.rebuilt.program, kernel, device).registers if drives(device) else None,
    )
