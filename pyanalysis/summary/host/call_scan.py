"""One pass over a process's calls, by the loop in native/calls.c: totals and API misuse."""

import mmap
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyanalysis.fastpath.call_batches import BUILDING, CallBatches, library
from pyanalysis.fastpath.library import pointer
from pyanalysis.summary.accumulators import CallStats
from pyanalysis.summary.statistics.histogram import EXACT_UP_TO, Distribution
from pyanalysis.text import count
from pyanalysis.trace.process import Process
from pyanalysis.trace.schema.log import CALLS, OBJECTS
from pyanalysis.trace.storage.arrays import Ints, groups, ints

_MAX_OBJECTS = 1 << 26


@dataclass(frozen=True)
class RepeatedArguments:
    """Calls that set a kernel's argument to the value that it had."""

    calls: int
    total_ns: int
    kernel: str | None
    """The kernel with the most such calls."""
    indices: tuple[int, ...]


@dataclass(frozen=True)
class NeedlessWaits:
    between_launches: int
    """Waits after a few launches, where the host's next step was only another launch."""
    function: str | None
    on_nothing: int
    """Calls of `clFinish` on a queue that the same thread had just seen empty."""
    on_nothing_ns: int


@dataclass(frozen=True)
class CallScan:
    by_function: dict[str, CallStats]
    build_ns: dict[int, int]
    """The duration of each call that built, by its `start_ns`."""
    references: Ints
    """Retains less releases, by object."""
    varied: Ints
    """The kernel objects of which some argument was changed."""
    events_made: dict[str, int]
    """By function."""
    event_references: int
    """Retains less releases, of all events."""
    repeated_arguments: RepeatedArguments
    needless_waits: NeedlessWaits


def scan_calls(process: Process, calls: CallBatches) -> CallScan:
    ffi, loops = library()
    # Most of it is never touched, and fresh pages need no clearing.
    scan = ffi.from_buffer("struct scan *", mmap.mmap(-1, ffi.sizeof("struct scan"), mmap.MAP_PRIVATE))
    ids = (int(ints(batch.column("id")).max()) for batch in process.batches(OBJECTS, ["id"]))
    scan.objects = min(max(ids, default=0), _MAX_OBJECTS) + 1
    references, varied = np.zeros(scan.objects, np.int32), np.zeros(scan.objects, np.uint8)
    scan.references, scan.varied = pointer(references), pointer(varied)
    has_rare = np.zeros(len(calls.batches), np.bool_)
    loops.clprof_scan_calls(scan, calls.structs, len(calls.batches), pointer(has_rare))
    if scan.invalid_calls:
        left_out = f"totals leave out {count(scan.invalid_calls, 'call')} with impossible times"
        process.problems.add(process.path / CALLS.name, f"{process.path} is damaged: {left_out}.")
    build_ns, errors = _builds_and_errors(calls, np.flatnonzero(has_rare).tolist())
    called = {name: own for name, code in calls.codes.items() if (own := scan.functions[code]).kept}
    waits = scan.waits_between_launches
    wait_function = list(calls.codes)[scan.needless_function] if waits else None
    return CallScan(
        by_function={
            name: CallStats(_durations(own), errors[calls.codes[name]], own.blocked_ns)
            for name, own in called.items()
        },
        build_ns=build_ns,
        references=references,
        varied=np.flatnonzero(varied),
        events_made={name: own.events for name, own in called.items() if own.events},
        event_references=scan.event_references,
        repeated_arguments=_repeated_arguments(process, scan),
        needless_waits=NeedlessWaits(waits, wait_function, scan.empty_queue_waits, scan.empty_queue_wait_ns),
    )


def _builds_and_errors(
    calls: CallBatches, chosen: list[int]
) -> tuple[dict[int, int], dict[int, Counter[int]]]:
    """The duration of each build by its start, and the error codes by function, in the `chosen` batches."""
    build_ns: dict[int, int] = {}
    errors: defaultdict[int, Counter[int]] = defaultdict(Counter)
    builds = np.array([name in BUILDING for name in calls.codes], np.bool_)
    for at in chosen:
        one = calls.batches[at]
        rows = np.empty(one.batch.num_rows, np.int32)
        rows = rows[: library()[1].clprof_rare_calls(calls.structs + at, pointer(rows))]
        starts, durations, results = (
            ints(one.batch.column(name))[rows] for name in ("start_ns", "duration_ns", "result")
        )
        codes = one.codes(rows)
        built, failed = builds[codes], results != 0
        build_ns.update(zip(starts[built].tolist(), durations[built].tolist(), strict=True))
        for code, own in groups(codes[failed]):
            values, counts = np.unique(results[failed][own], return_counts=True)
            errors[code].update(dict(zip(values.tolist(), counts.tolist(), strict=True)))
    return build_ns, errors


def _durations(function: Any) -> Distribution:
    ffi, loops = library()
    steps = np.frombuffer(ffi.buffer(function.steps), np.int64)
    if function.kept < EXACT_UP_TO or steps.sum() == EXACT_UP_TO:
        return Distribution.of(np.frombuffer(ffi.buffer(function.first_ns), np.int64, function.kept))
    # The first is for calls that took no time.
    counts = np.concatenate([steps[:1], np.zeros(loops.FIRST_STEP - 1, np.int64), steps[1:]])
    return Distribution.of_steps(counts, function.total_ns, function.min_ns, function.max_ns)


def _repeated_arguments(process: Process, scan: Any) -> RepeatedArguments:
    slots = [slot for slot in scan.arguments if slot.repeats] if scan.repeated_arguments else []
    worst = max(slots, key=lambda slot: slot.repeats, default=None)
    if worst is None:
        return RepeatedArguments(scan.repeated_arguments, scan.repeated_argument_ns, None, ())
    indices = sorted(
        one.index for one in slots if one.kernel == worst.kernel and 2 * one.repeats > worst.repeats
    )
    name = process.kernel(worst.kernel, None).name
    return RepeatedArguments(scan.repeated_arguments, scan.repeated_argument_ns, name, tuple(indices))
