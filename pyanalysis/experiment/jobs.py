"""The worker's jobs for `clprof try`: check a variant's output, race variants, and measure one's source."""

import itertools
import math
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cache, cached_property
from pathlib import Path
from statistics import median
from typing import Any

import pyopencl as cl

from pyanalysis.device import local_size
from pyanalysis.device.request import Request
from pyanalysis.device.runner import Launch, Outcome, device_for
from pyanalysis.device.uncaptured_state import refuse_stored_pointers
from pyanalysis.experiment import floats
from pyanalysis.experiment import tolerance as comparison
from pyanalysis.instrument.frontend.launch import TranslationUnit
from pyanalysis.opencl.program import Program
from pyanalysis.rebuild.edits import Check, Edit, Tolerance, Variant
from pyanalysis.rebuild.rebuilt import Rebuilt, rebuild
from pyanalysis.replay.results import write_verdict
from pyanalysis.sections.accesses import collect
from pyanalysis.sections.occupancy import collect as resources
from pyanalysis.sections.roofline import collect as peaks
from pyanalysis.trace.checkpoints import Verdict
from pyanalysis.trace.launches import Size
from pyanalysis.trace.schema.hardware import PEAKS, RESOURCES
from pyanalysis.trace.storage.writer import table_of, write_table
from pyanalysis.worker.errors import LaunchRejected, ReplayFailed, describe

_ENOUGH_S = 0.3
_MAX_ROUNDS = 31
_MIN_ROUNDS = 3
_ROUNDS_IF_CLOSE = 9
_CLEAR_RATIO = 1.5


class _Bench:
    def __init__(self, request: Request) -> None:
        self.checkpoint = request.load()
        refuse_stored_pointers(self.checkpoint)
        self.launch = Launch(request, self.checkpoint, device_for(request, self.checkpoint))
        self.warmed: set[Variant] = set()
        self._rebuilt: dict[Edit, Rebuilt] = {}
        self._kernels: dict[Edit, cl.Kernel] = {}
        self._checks: dict[tuple[str | None, ...], Check] = {}

    def rebuilt(self, edit: Edit) -> Rebuilt:
        if edit not in self._rebuilt:
            self._rebuilt[edit] = rebuild(self.checkpoint, self.launch.queue, edit)
        return self._rebuilt[edit]

    def program(self, edit: Edit) -> Program:
        return self.rebuilt(edit).program

    def kernel(self, edit: Edit) -> cl.Kernel:
        if edit not in self._kernels:
            program, name = self.program(edit), self.checkpoint.kernel.name
            try:
                kernel = cl.Kernel(program, name)
            except cl.Error as error:
                raise ReplayFailed(f"the program has no kernel {name} ({describe(error)})") from None
            self.launch.bind(kernel)
            self._kernels[edit] = kernel
        return self._kernels[edit]

    def units(self, edit: Edit) -> list[TranslationUnit]:
        return self.rebuilt(edit).units

    def local_size(self, variant: Variant) -> Size | None:
        return variant.local_size or self.checkpoint.shape.local_size

    def run(self, variant: Variant) -> Outcome:
        kernel, size = self.kernel(variant.edit), self.local_size(variant)
        if variant in self.warmed:
            return self.launch.time(kernel, size)
        self.warmed.add(variant)
        return self.launch.run(kernel, "warm-up", size)

    def judge(self, outcome: Outcome, tolerance: Tolerance) -> Check:
        """`outcome` must be the latest."""
        if outcome.matches:
            return Check("identical")
        if outcome.state not in self._checks:
            self._checks[outcome.state] = comparison.compare(self.launch, self._layouts, tolerance)
        return self._checks[outcome.state]

    @cached_property
    def _layouts(self) -> dict[int, floats.Layout]:
        return floats.pointer_layouts(self.launch.queue, self.units(Edit()), self.checkpoint.kernel.name)


_bench = cache(_Bench)


def legal_sizes(request: Request, edit: Edit) -> list[Size]:
    """Every local size that divides the range and that the device allows."""
    bench = _bench(request)
    device, global_size = bench.launch.device, bench.checkpoint.shape.global_size
    if required := local_size.required_size(bench.kernel(edit), device):
        return [required[: len(global_size)]]
    # The kernel's own limit is not asked for: NVIDIA's driver answers 256 for kernels that launch with 1,024.
    axes = [
        [size for size in range(1, min(items, most) + 1) if items % size == 0]
        for items, most in zip(global_size, device.max_work_item_sizes, strict=False)
    ]
    return [size for size in itertools.product(*axes) if math.prod(size) <= device.max_work_group_size]


def check(request: Request, variant: Variant, tolerance: Tolerance) -> Check:
    """Build it, run it once, and judge its output."""
    bench = _bench(request)
    try:
        return bench.judge(bench.run(variant), tolerance)
    except LaunchRejected as error:
        return Check("rejected", str(error))


def race(
    request: Request, variants: Sequence[Variant], tolerance: Tolerance
) -> list[tuple[Check, list[int]]]:
    """Time the variants by turns, so that a drift in the machine's speed falls on all alike.

    Each gets the worst check of its passes, since a race in an edited kernel may show only now and then.
    """
    bench = _bench(request)
    checks = [Check("identical") for _ in variants]
    times: list[list[int]] = [[] for _ in variants]

    def turn(index: int) -> int | None:
        outcome = bench.run(variants[index])
        latest = bench.judge(outcome, tolerance)
        if checks[index].is_right and latest.output != "identical":
            checks[index] = latest
        return outcome.device_ns

    order = list(range(len(variants)))
    for index in order:
        if variants[index] not in bench.warmed:
            turn(index)
    deadline = time.monotonic() + _ENOUGH_S
    for rounds in range(1, _MAX_ROUNDS + 1):
        for index in order:
            if (device_ns := turn(index)) is not None:
                times[index].append(device_ns)
        order.reverse()
        if rounds >= _MIN_ROUNDS and time.monotonic() > deadline:
            order = _contenders(order, times)
            if len(order) < 2 or rounds >= _ROUNDS_IF_CLOSE:
                break
    return list(zip(checks, times, strict=True))


def _contenders(order: Sequence[int], times: Sequence[Sequence[int]]) -> list[int]:
    """Those that are not so far behind the fastest that more rounds would be wasted on them."""
    timed = [index for index in order if times[index]]
    leader_ns = min((median(times[index]) for index in timed), default=0)
    return [index for index in timed if min(times[index]) <= leader_ns * _CLEAR_RATIO]


def describe_build(request: Request, variant: Variant, folder: Path) -> None:
    """Write the tables that need the plain kernel and a quiet device."""
    bench = _bench(request)
    launch, kernel = bench.launch, bench.kernel(variant.edit)
    found = resources.read(bench.program(variant.edit), kernel, launch.device)
    write_table(folder, RESOURCES, table_of(RESOURCES, [asdict(found)]))
    write_table(folder, PEAKS, table_of(PEAKS, [_peaks(launch)]))
    size, source = local_size.pin(
        launch.queue, kernel, replace(bench.checkpoint.shape, local_size=bench.local_size(variant))
    )
    verdict = Verdict("identical", device=launch.device.name.strip(), same_device=launch.same_device)
    write_verdict(folder, replace(verdict, local_size=size, local_size_source=source))


def _peaks(launch: Launch) -> dict[str, Any]:
    """The earlier replay's, if on this device: measuring takes seconds, and its report went by those."""
    earlier = (
        row for row in launch.checkpoint.replay.rows(PEAKS) if row["device"] == launch.device.name.strip()
    )
    return next(earlier, None) or asdict(peaks.measure(launch.queue))


def measure_source(request: Request, variant: Variant, folder: Path) -> None:
    """Write the tables of the instrumented passes."""
    bench = _bench(request)
    launch, shape = bench.launch, bench.checkpoint.shape
    if units := bench.units(variant.edit):
        size = bench.local_size(variant) or local_size.pin(launch.queue, bench.kernel(variant.edit), shape)[0]
        for spec, table in collect.run_passes(launch, units, size).items():
            write_table(folder, spec, table)
