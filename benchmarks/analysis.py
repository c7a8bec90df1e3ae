"""The speed of per-line analysis, and the cost of instrumenting a large launch.

    python -m benchmarks.analysis

Wanted: 20 million address records a second, and under 5 s and 1 GiB beyond its buffers for a kernel of 2^24
work-items, compile time aside. Each time also stands as a ratio to a floor from the same run.
"""

import resource
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

from benchmarks.running import BenchmarkError, median_seconds
from pyanalysis.access_model.address_sample import Sample, Site
from pyanalysis.architectures.memory_model import NVIDIA_SM_60
from pyanalysis.fastpath.accesses import group_records
from pyanalysis.instrument.frontend.compiler import Compiler
from pyanalysis.instrument.frontend.launch import Extent, TranslationUnit
from pyanalysis.profile.profile import Profile
from pyanalysis.sections.accesses.analysis import from_sample, from_tables
from pyanalysis.sections.accesses.collect.measurement import measure
from pyanalysis.sections.accesses.tables import INSTRUMENTATION
from pyanalysis.trace.storage.streams import TableFolder
from pyanalysis.trace.storage.writer import write_table

RECORDS = 1 << 22
SITES = 16
SIDE = 4096
WANTED_RECORDS_PER_SECOND = 20e6
MAX_SECONDS = 5
MAX_BYTES = 1 << 30

STENCIL = b"""
__kernel void k(__global float *out, __global const float *in) {
    int x = get_global_id(0), y = get_global_id(1), n = get_global_size(0), i = y * n + x;
    float sum = in[i];
    if (x > 0 && y > 0 && x < n - 1 && y < n - 1)
        sum += in[i - 1] + in[i + 1] + in[i - n] + in[i + n];
    out[i] = sum / 5;
}
"""


def blank_profile(folder: Path) -> Profile:
    return Profile("k", "", 0, 0, 0, (SIDE, SIDE), None, None, tables=TableFolder(folder))


def analysis_rate(name: str, indices: Callable[[Any], Any]) -> bool:
    """From the device's records, in the order of a CPU's work-items, to finished figures."""
    number = np.arange(RECORDS, dtype=np.uint32)
    site, item = number % SITES, number // SITES
    zero = np.zeros_like(number)
    columns = [4 * indices(item + site * (1 << 20)), zero, site, zero, item // 256, item % 256]
    records = np.stack(columns, axis=1).astype(np.uint32).view(np.uint8).ravel()
    common: dict[str, Any] = dict.fromkeys(field.name for field in fields(Site))
    common |= {"kind": "load", "space": "global", "width": 4, "executions": RECORDS // SITES, "file": ""}
    sites = [replace(Site(**common), id=index, line=index) for index in range(SITES)]
    outcome = dict.fromkeys(INSTRUMENTATION.schema.names)

    def work() -> None:
        from_sample(
            blank_profile(Path()),
            Sample(sites, {}, group_records(records, [])),
            outcome,
            "sm_90",
            NVIDIA_SM_60,
        )

    seconds, floor = median_seconds(work), median_seconds(records.copy)
    rate = RECORDS / seconds
    print(f"analysis, {name}: {rate / 1e6:.0f} million records a second, {seconds / floor:.1f}× copying them")
    return rate >= WANTED_RECORDS_PER_SECOND


class Stencil:
    """A launch of 2^24 work-items, for the rewriter."""

    kernel_name = "k"
    global_size = (SIDE, SIDE)
    local_size = (32, 8)
    units = (TranslationUnit(STENCIL),)
    extents = (Extent(0, 0, 4 * SIDE * SIDE), Extent(1, 0, 4 * SIDE * SIDE))

    def __init__(self) -> None:
        self.queue = cl.CommandQueue(cl.create_some_context(interactive=False))
        self.buffers = [
            cl.Buffer(self.queue.context, cl.mem_flags.READ_WRITE, one.size) for one in self.extents
        ]

    def run(self, kernel: cl.Kernel, extra_arguments: Sequence[cl.Buffer]) -> None:
        for buffer in self.buffers:
            cl.enqueue_fill_buffer(self.queue, buffer, np.ones(1, np.float32), 0, buffer.size)
        for index, argument in enumerate([*self.buffers, *extra_arguments]):
            kernel.set_arg(index, argument)
        cl.enqueue_nd_range_kernel(self.queue, kernel, self.global_size, self.local_size).wait()


def large_launch() -> bool:
    target = Stencil()
    plain = cl.Kernel(Compiler(target.queue).build([(STENCIL, ())]), "k")
    floor = median_seconds(lambda: target.run(plain, ()))

    def profile() -> None:
        with tempfile.TemporaryDirectory() as folder:
            for spec, table in measure(target).items():
                write_table(Path(folder), spec, table)
            figures = from_tables(blank_profile(Path(folder)), "sm_90", NVIDIA_SM_60)
        if figures.totals is None:
            raise BenchmarkError(f"the kernel was not measured: {figures.failure}")

    # The first run fills the driver's cache of compiled code.
    profile()
    seconds = median_seconds(profile, runs=3)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    beyond = peak - sum(extent.size for extent in target.extents)
    print(
        f"2^24 work-items on {target.queue.device.name}: {seconds:.2f} s, "
        f"{seconds / floor:.0f}× a plain pass; at most {beyond / 2**20:.0f} MiB beyond the buffers"
    )
    return seconds < MAX_SECONDS and beyond < MAX_BYTES


def main() -> int:
    rng = np.random.default_rng(0)
    results = [
        large_launch(),
        analysis_rate("contiguous", lambda index: index),
        analysis_rate("strided", lambda index: 33 * index),
        analysis_rate("scattered", lambda index: rng.integers(1 << 24, size=len(index))),
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
