"""The bandwidth and arithmetic that a device really reaches, measured once and remembered."""

import contextlib
import json
import math
import os
import statistics
import time
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyopencl as cl
import xxhash

from pyanalysis import atomic
from pyanalysis.cache import cache_folder, make_cache_folder
from pyanalysis.device import pinned
from pyanalysis.device.launch import Launch
from pyanalysis.opencl.program import from_source
from pyanalysis.sections.roofline.analysis import peaks_of
from pyanalysis.sections.roofline.tables import PEAKS, Peaks
from pyanalysis.sections.section import Collected
from pyanalysis.trace.device_time import is_believable
from pyanalysis.trace.storage.writer import table_of
from pyanalysis.worker import heartbeat

_SOURCE = Path(__file__).with_name("peaks.cl")
_FLOPS_PER_ROUND = 2 * 12 * 16
"""The operations of one lane of `ARITHMETIC` in peaks.cl."""
_MIB = 1 << 20
_ARITHMETIC_SECONDS = 0.01
_SLOWEST_SECONDS = 0.25
"""No launch is grown beyond this, so that simulators finish and desktops do not freeze."""
_REPEATS = 5
_REPEAT_SECONDS = 0.15
_UNSTEADY_LIFETIME_NS = 600 * 10**9


def collect(launch: Launch) -> Collected:
    heartbeat.stage("measuring the device's peaks")
    # An experiment goes by the peaks of the trace's report, so that their shares of the peak compare.
    stored = launch.checkpoint.replay.apart()
    earlier = peaks_of(stored) if launch.request.variant else None
    is_usable = earlier and not stored.problems and earlier.device == launch.device.name.strip()
    peaks = earlier if earlier and is_usable else measure(launch.queue)
    tables = {PEAKS: table_of(PEAKS, [asdict(peaks)])}
    return (
        Collected(tables)
        if peaks.bytes_per_second
        else Collected(tables, "partial", "its bandwidth could not be measured")
    )


def measure(queue: cl.CommandQueue) -> Peaks:
    """The peaks of the queue's device. What the driver refuses to run or time is None."""
    path = cache_path(queue.device)
    known = _load(path)
    if known and (known.steady or 0 <= time.time_ns() - known.measured_unix_ns < _UNSTEADY_LIFETIME_NS):
        return known
    try:
        peaks = _Benchmark(queue.context, queue.device).peaks()
    except cl.Error:
        return known or Peaks(queue.device.name.strip(), steady=False, measured_unix_ns=time.time_ns())
    # A cache that cannot be written only costs the next run a measurement.
    with contextlib.suppress(OSError):
        make_cache_folder(path.parent.name)
        atomic.write_file(path, json.dumps(asdict(peaks), indent=1).encode())
    return peaks


def cache_path(device: cl.Device) -> Path:
    """A new driver, another share of the machine or a change to the kernels each get a new measurement."""
    cores = len(os.sched_getaffinity(0)) if device.type & cl.device_type.CPU else None
    identity = (device.platform.name, device.name, device.driver_version, device.max_compute_units, cores)
    digest = xxhash.xxh64_hexdigest(repr((identity, PEAKS.schema.names)).encode() + _SOURCE.read_bytes())
    return cache_folder() / "peaks" / f"{digest}.json"


def _load(path: Path) -> Peaks | None:
    try:
        (row,) = table_of(PEAKS, [json.loads(path.read_bytes())]).to_pylist()
    except (OSError, ValueError, TypeError, OverflowError, pa.ArrowException):
        return None
    complete = all(column.nullable or row[column.name] is not None for column in PEAKS.columns)
    return Peaks(**row) if complete else None


def _width(native: int, least: int) -> int:
    return max(least, min(16, 1 << max(native, 1).bit_length() - 1))


class _Benchmark:
    def __init__(self, context: cl.Context, device: cl.Device) -> None:
        self._device = device
        self._is_cpu = bool(device.type & cl.device_type.CPU)
        self._queue = cl.CommandQueue(context, device, cl.command_queue_properties.PROFILING_ENABLE)
        self._steady = True
        self._chunk = _width(device.native_vector_width_int, 4)
        self._widths = {"float": _width(device.native_vector_width_float, 1)}
        if "cl_khr_fp64" in device.extensions:
            self._widths["double"] = _width(device.native_vector_width_double, 1)
        if "cl_khr_fp16" in device.extensions:
            self._widths["half"] = _width(device.native_vector_width_half, 2)
        types = {one.upper(): f"{one}{width}" if width > 1 else one for one, width in self._widths.items()}
        options = [f"-D{name}={value}" for name, value in (types | {"CHUNK": f"uint{self._chunk}"}).items()]
        program = from_source(context, _SOURCE.read_bytes(), " ".join([*options, "-w"]))
        self._kernels = {kernel.function_name: kernel for kernel in program.all_kernels()}
        most = min(
            kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, device)
            for kernel in self._kernels.values()
        )
        self._group = 1 << min(256, most).bit_length() - 1

    def peaks(self) -> Peaks:
        # Arithmetic goes first: it also brings an idle GPU's clocks up.
        flops = {scalar: self._arithmetic(scalar) for scalar in self._widths}
        working_set, bandwidth = self._bandwidth()
        scratch = self._buffer(1024)
        empty = [self._launch("empty", self._group, scratch) for _ in range(4 * _REPEATS)]
        return Peaks(
            device=self._device.name.strip(),
            bytes_per_second=bandwidth,
            working_set_bytes=working_set,
            half_flops_per_second=flops.get("half"),
            single_flops_per_second=flops["float"],
            double_flops_per_second=flops.get("double"),
            empty_launch_ns=int(statistics.median(empty)) if bandwidth and min(empty) > 0 else None,
            steady=self._steady,
            measured_unix_ns=time.time_ns(),
            **({} if pinned.shares_host_memory(self._device) else pinned.rates(self._queue)),
        )

    def _buffer(self, size: int) -> cl.Buffer:
        return cl.Buffer(self._queue.context, cl.mem_flags.READ_WRITE, size)

    def _launch(self, name: str, work_items: int, *arguments: cl.Buffer | np.generic) -> int:
        kernel = self._kernels[name]
        for index, argument in enumerate(arguments):
            kernel.set_arg(index, argument)
        began_ns = time.perf_counter_ns()
        event = cl.enqueue_nd_range_kernel(self._queue, kernel, (work_items,), (self._group,))
        event.wait()
        start, end = event.profile.start, event.profile.end
        return end - start if is_believable(start, end, time.perf_counter_ns() - began_ns) else 0

    def _best_rate(self, amount: int, launch: Callable[[], int]) -> float | None:
        """`amount` a second in the fastest of a few launches; None if the events' times cannot be true."""
        wall, cpu = time.perf_counter(), time.process_time()
        times = [launch() for _ in range(_REPEATS)]
        while len(times) < 4 * _REPEATS and time.perf_counter() - wall < _REPEAT_SECONDS:
            times.append(launch())
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        # A driver that gives every launch the same times accounts for next to none of the wall time.
        if not all(times) or sum(times) / 1e9 < wall / 1000:
            return None
        if self._is_cpu:
            cores = min(self._device.max_compute_units, len(os.sched_getaffinity(0)))
            self._steady &= cpu > 0.7 * cores * wall
        self._steady &= statistics.median(times) < 1.3 * min(times)
        return amount * 1e9 / min(times)

    def _arithmetic(self, scalar: str) -> float | None:
        groups = self._device.max_compute_units * (4 if self._is_cpu else 64)
        ones = np.ones(
            self._group * 16, {"half": np.float16, "float": np.float32, "double": np.float64}[scalar]
        )
        shifts = self._buffer(ones.nbytes)
        cl.enqueue_copy(self._queue, shifts, ones)
        work_items = groups * self._group
        buffers = (self._buffer(work_items * self._widths[scalar] * ones.itemsize), shifts)

        def launch(rounds: int) -> int:
            return self._launch(
                f"{scalar}_arithmetic", work_items, *buffers, np.float32(0.5), np.int32(rounds)
            )

        launch(0)
        rounds = 1
        while rounds < 1 << 20 and _seconds(partial(launch, rounds)) < _ARITHMETIC_SECONDS:
            rounds *= 2
        flops = work_items * self._widths[scalar] * rounds * _FLOPS_PER_ROUND
        return self._best_rate(flops, partial(launch, rounds))

    def _working_set(self) -> int:
        """Far larger than the caches. GPUs' drivers often report only their first level."""
        device = self._device
        wanted = max(4 * device.global_mem_cache_size, (64 if self._is_cpu else 1024) * _MIB)
        allowed = min(device.max_mem_alloc_size, device.global_mem_size // 8, 2048 * _MIB)
        return 1 << min(math.ceil(math.log2(wanted)), int(allowed).bit_length() - 1)

    def _affordable_working_set(self) -> int:
        size = min(self._working_set(), _MIB // 4)
        while size < self._working_set():
            write = partial(self._launch, "store_all", size // (4 * self._chunk), self._buffer(size))
            write()
            if min(_seconds(write), _seconds(write)) * 8 > _SLOWEST_SECONDS:
                break
            size *= 8
            if size * 2 >= self._working_set():
                return self._working_set()
        return size

    def _bandwidth(self) -> tuple[int | None, float | None]:
        try:
            size = self._affordable_working_set()
            source, target = self._buffer(size), self._buffer(size)
            chunks = size // (4 * self._chunk)
            tests = (
                (size, partial(self._launch, "store_all", chunks, source)),
                (2 * size, partial(self._launch, "copy", chunks, source, target)),
                (size, partial(self._launch, "load_all", chunks // 4, source, target, np.uint32(1))),
            )
            for _, launch in tests:
                launch()
            rates = [rate for moved, launch in tests if (rate := self._best_rate(moved, launch))]
        except cl.Error:
            # Most likely another program holds the device's memory, so this is worth trying again later.
            self._steady = False
            return None, None
        return size, max(rates, default=None)


def _seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start
