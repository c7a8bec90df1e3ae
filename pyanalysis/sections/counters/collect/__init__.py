"""Read hardware counters around a replayed launch, a pass at a time."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from statistics import median_low
from typing import Any

import pyarrow as pa
import pyopencl as cl

from pyanalysis.counters.cache import FLUSHED, CacheFlusher, flusher_for
from pyanalysis.counters.source import CounterReading, CounterSource, CountersUnavailable, HardwareCounter
from pyanalysis.counters.vendors import source_for, source_or_reason, words_of
from pyanalysis.device.launch import Launch
from pyanalysis.opencl.nvidia import drives
from pyanalysis.sections.counters.tables import COUNTER_PASSES, COUNTERS
from pyanalysis.sections.section import Collected
from pyanalysis.trace.results import KernelRun
from pyanalysis.trace.schema.table import Table
from pyanalysis.trace.storage.writer import table_of
from pyanalysis.worker import heartbeat
from pyanalysis.worker.errors import ReplaySkipped

_ATTEMPTS = 3
_USUAL_LAUNCH_NS = 1_000_000


Run = Callable[[AbstractContextManager[object]], KernelRun]
"""One pass: restore, launch the plain kernel inside the window with nothing else, and compare."""
Passes = Mapping[int, tuple[CounterReading, KernelRun]]
"""By their place in the plan."""
_NO_PASSES: Passes = {}


def catalogue(device: cl.Device) -> Sequence[HardwareCounter]:
    """The device's counters. Raises a ClprofError that says why it has none."""
    try:
        return source_for(device).catalogue()
    except CountersUnavailable as error:
        raise CountersUnavailable(_missing(error)) from error


def _missing(cause: Exception) -> str:
    return f"No hardware counters: {cause}"


def collect(launch: Launch, done: Passes = _NO_PASSES) -> Collected:
    selection = launch.request.settings.counters
    if selection is None and not drives(launch.device):
        raise ReplaySkipped(str(source_or_reason(launch.device)))
    expected_ns = expected_time(launch)
    heartbeat.stage("setting up hardware counters")
    return measure(launch.queue, run_of(launch), selection, expected_ns, done)


def run_of(launch: Launch) -> Run:
    return lambda window: launch.run("counters", thorough=False, window=window)


def expected_time(launch: Launch) -> int:
    launch.warm_up()
    times = [one.device_ns for one in launch.outcomes if one.device_ns]
    return median_low(times) if times else _USUAL_LAUNCH_NS


def measure(
    queue: cl.CommandQueue, run: Run, selection: str | None, expected_ns: int, done: Passes = _NO_PASSES
) -> Collected:
    """Whatever cannot be read is a row that says why."""
    rows = Rows()
    try:
        read_passes(source_for(queue.device), queue, run, words_of(selection), expected_ns, rows, done)
    except CountersUnavailable as error:
        rows.passes.append({"reason": _missing(error)})
    # A row without a pass is of a counter that the chip lacks, which casts no doubt on the others.
    doubts = [
        row["reason"] for row in rows.passes if row["reason"] and ("pass_index" in row or not rows.values)
    ]
    status = "skipped" if not rows.values else "partial" if doubts else "measured"
    return Collected(rows.tables(), status, next(iter(doubts), None))


@dataclass
class Rows:
    values: list[dict[str, Any]] = field(default_factory=list)
    passes: list[dict[str, Any]] = field(default_factory=list)

    def tables(self) -> dict[Table, pa.Table]:
        return {
            COUNTERS: table_of(COUNTERS, self.values),
            COUNTER_PASSES: table_of(COUNTER_PASSES, self.passes),
        }


def read_passes(
    source: CounterSource,
    queue: cl.CommandQueue,
    run: Run,
    words: Sequence[str],
    expected_ns: int,
    rows: Rows,
    done: Passes = _NO_PASSES,
) -> None:
    """Add each pass's rows as it ends, so that a later failure loses none of them."""
    plan = source.plan(words)
    rows.passes.extend({"reason": sentence} for sentence in plan.refused)
    for index, counters in enumerate(plan.passes):
        reading, outcome = done.get(index) or _best_pass(
            source, flusher_for(queue, source.cache_bytes), run, counters, expected_ns
        )
        if not reading.overflowed:
            rows.values.extend(
                {"name": n, "value": v, "pass_index": index} for n, v in reading.values.items()
            )
        rows.passes.append(
            {
                "pass_index": index,
                "source": source.name,
                "chip": source.chip,
                "cache_state": FLUSHED,
                "device_ns": outcome.device_ns,
                "interval_ns": reading.interval_ns,
                "samples": reading.samples,
                "output_matches": outcome.matches,
                "disturbed": reading.disturbed,
                "reason": _doubt(reading, outcome, counters),
            }
        )


def _best_pass(
    source: CounterSource, flusher: CacheFlusher, run: Run, counters: Sequence[str], expected_ns: int
) -> tuple[CounterReading, KernelRun]:
    """Try again, with more room if it overflowed, until a pass is clean or the attempts are spent."""
    for _ in range(_ATTEMPTS):
        with source.counting(counters, expected_ns) as counting:
            outcome = run(flusher.before(counting.window()))
            reading = counting.reading(outcome.device_ns)
        if reading.overflowed:
            expected_ns = 8 * max(expected_ns, outcome.device_ns or 0)
        elif not reading.disturbed:
            break
    return reading, outcome


def _doubt(reading: CounterReading, outcome: KernelRun, counters: Sequence[str]) -> str | None:
    if reading.overflowed:
        return f"Samples were lost in {_ATTEMPTS} attempts, so these are left out: {', '.join(counters)}."
    if reading.disturbed:
        return "Other work ran on the GPU and was counted too. Replay again when the GPU is idle."
    if not outcome.matches:
        return "A counter pass left other output than the application got, so its counts may differ too."
    return None
