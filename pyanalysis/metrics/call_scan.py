"""One pass over a process's calls, by the loop in native/calls.c: totals, wall time, and wasteful habits."""

import mmap
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from pyanalysis.metrics.call_loops import library, pointer
from pyanalysis.metrics.distribution import EXACT_UP_TO, Distribution
from pyanalysis.metrics.host import BUILDING, WAITING, WallTime
from pyanalysis.metrics.tally import CallTally
from pyanalysis.text import count
from pyanalysis.trace.api.functions import Function, functions
from pyanalysis.trace.arrays import WINDOW_ROWS, Ints, groups, ints
from pyanalysis.trace.process import Process
from pyanalysis.trace.tables.log import CALLS, OBJECTS

_ROLES = {
    "SET_ARGUMENT": r"clSetKernelArg",
    "LAUNCH": r"clEnqueue(NDRangeKernel|Task|CommandBuffer)",
    "EXCHANGE": r"clEnqueue(Read|Write|Map|Unmap|SVM(Map|Unmap|Memcpy)|Memcpy|Acquire|Release|Native)",
    "ENQUEUE": r"clEnqueue",
    "INSPECT": r"clGetEventProfilingInfo",
    "RETAIN": r"clRetain",
    "RELEASE": r"clRelease",
}
"""How the names of the functions in each of calls.h's roles begin. The first match counts."""
_NEW_EVENTS = {("event", "cl_event *"), ("returned", "cl_event")}
_OTHER = "(other)"
_MOST_OBJECTS = 1 << 26
_LATEST_NS = 1 << 60
_LONGEST_NS = 1 << 55
"""A year."""
_SKEW_NS = 1 << 30
"""How far the clocks of two cores may disagree."""


@dataclass(frozen=True)
class RepeatedArgument:
    kernel_object: int
    index: int
    repeats: int


@dataclass(frozen=True)
class Scan:
    tallies: dict[str, CallTally]
    wall_time: WallTime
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
    repeated_arguments: tuple[RepeatedArgument, ...]
    repeated_argument_calls: int
    repeated_argument_ns: int
    waits_between_launches: int
    needless_wait_function: str | None
    waits_on_nothing: int
    waits_on_nothing_ns: int


@cache
def _description(name: str) -> tuple[str, int, int]:
    """A function's role, and the places of its blocking flag and of the event that it makes."""
    function = functions().get(name, Function(name))
    patterns = (role for role, pattern in _ROLES.items() if re.match(pattern, name))
    role = "BUILD" if name in BUILDING else "WAIT" if name in WAITING else next(patterns, "NONE")
    values = [*function.parameters, *filter(None, [function.returned])]
    blocking = (at for at, one in enumerate(values) if one.name.startswith("blocking"))
    event = (at for at, one in enumerate(values) if (one.name, one.c_type) in _NEW_EVENTS)
    return f"ROLE_{role}", next(blocking, -1), next(event, -1)


def scan_calls(process: Process) -> Scan:
    # In order of time, so that the calls of different threads meet while they are in memory.
    pieces = sorted(_pieces(process), key=lambda piece: piece[0])
    scanner = _Scanner(process)
    for (first_ns, batch), (next_ns, _) in zip(pieces, [*pieces[1:], (None, None)], strict=False):
        scanner.add(batch, first_ns, next_ns)
    return scanner.result()


def _pieces(process: Process) -> Iterator[tuple[int, pa.RecordBatch]]:
    """The calls whose times can be true, each piece with its earliest start."""
    garbled = 0
    for batch in process.batches(CALLS):
        for first in range(0, batch.num_rows, WINDOW_ROWS):
            piece = batch.slice(first, WINDOW_ROWS)
            starts, durations = ints(piece.column("start_ns")), ints(piece.column("duration_ns"))
            first_ns = int(starts.min())
            if not (_is_possible(first_ns, durations.min()) and _is_possible(starts.max(), durations.max())):
                possible = _is_possible(starts, durations)
                garbled += len(starts) - int(possible.sum())
                piece, first_ns = piece.filter(possible), int(starts[possible].min(initial=_LATEST_NS))
            if piece.num_rows:
                yield first_ns, piece
    if garbled:
        path = process.path / CALLS.name
        process.problems.add(
            path,
            f"{process.path} is damaged: totals leave out {count(garbled, 'call')} with impossible times.",
        )


def _is_possible(start_ns: Any, duration_ns: Any) -> Any:
    return (start_ns >= 0) & (start_ns < _LATEST_NS) & (duration_ns > -_SKEW_NS) & (duration_ns < _LONGEST_NS)


class _Scanner:
    def __init__(self, process: Process) -> None:
        self._ffi, self._c = library()
        # Most of it is never touched, and fresh pages need no clearing.
        self._memory = mmap.mmap(-1, self._ffi.sizeof("struct scan"), mmap.MAP_PRIVATE)
        self._scan: Any = self._ffi.from_buffer("struct scan *", self._memory)
        ids = (int(ints(batch.column("id")).max()) for batch in process.batches(OBJECTS, ["id"]))
        self._references = np.zeros(min(max(ids, default=0), _MOST_OBJECTS) + 1, np.int32)
        self._scan.references, self._scan.objects = pointer(self._references), len(self._references)
        self._varied = np.zeros(len(self._references), np.uint8)
        self._scan.varied = pointer(self._varied)
        self._names: dict[str, int] = {}
        self._builds = np.zeros(self._c.MOST_FUNCTIONS, np.bool_)
        self._dictionary = pa.array([], pa.string())
        self._codes = np.zeros(0, np.int16)
        self._blocked_rows = np.empty(WINDOW_ROWS, np.int32)
        self._errors: dict[int, Counter[int]] = {}
        self._blocked_ns: Counter[int] = Counter()
        self._build_ns: dict[int, int] = {}
        self._wall_time = WallTime(process)

    def add(self, batch: pa.RecordBatch, first_ns: int, next_ns: int | None) -> None:
        """No later batch has a call that starts before `next_ns`."""
        function, thread, start, duration, result, arguments = batch.columns
        self._learn(function.dictionary)
        indices, starts, durations, results = map(ints, (function.indices, start, duration, result))
        _, offsets, packed = arguments.buffers()
        columns: list[Any] = [indices, self._codes, ints(thread), starts, durations, results]
        columns += [np.frombuffer(offsets, np.int32, len(batch) + 1, 4 * arguments.offset), packed or b""]
        calls = self._ffi.new("struct calls *", [len(batch), *map(pointer, columns)])
        found = self._c.clprof_scan_calls(self._scan, calls, pointer(self._blocked_rows))

        self._wall_time.add_calls(starts, durations, first_ns, found.last_ns, next_ns)
        if found.blocked:
            rows = self._blocked_rows[: found.blocked]
            self._add_blocked(self._codes[indices[rows]], starts[rows], durations[rows], next_ns)
        if found.failures:
            failed = np.flatnonzero(results)
            self._add_failures(self._codes[indices[failed]], results[failed])

    def result(self) -> Scan:
        scan, names = self._scan, list(self._names)
        called = {name: code for name, code in self._names.items() if scan.functions[code].count}
        return Scan(
            tallies={
                name: CallTally(
                    self._durations(code), self._errors.get(code, Counter()), self._blocked_ns[code]
                )
                for name, code in called.items()
            },
            wall_time=self._wall_time,
            build_ns=self._build_ns,
            references=self._references,
            varied=np.flatnonzero(self._varied),
            events_made={
                name: made for name, code in called.items() if (made := scan.functions[code].events)
            },
            event_references=scan.event_references,
            repeated_arguments=tuple(self._repeated_arguments()),
            repeated_argument_calls=scan.repeated_arguments,
            repeated_argument_ns=scan.repeated_argument_ns,
            waits_between_launches=scan.waits_between_launches,
            needless_wait_function=names[scan.needless_function] if scan.waits_between_launches else None,
            waits_on_nothing=scan.waits_on_nothing,
            waits_on_nothing_ns=scan.waits_on_nothing_ns,
        )

    def _learn(self, dictionary: pa.Array) -> None:
        if not dictionary.equals(self._dictionary):
            self._dictionary = dictionary
            self._codes = np.array([self._code(name or _OTHER) for name in dictionary.to_pylist()], np.int16)

    def _code(self, name: str) -> int:
        if name not in self._names and len(self._names) >= self._c.MOST_FUNCTIONS - 1:
            name = _OTHER
        if name not in self._names:
            function = self._scan.functions[len(self._names)]
            role, function.blocking_at, function.event_at = _description(name)
            function.role = getattr(self._c, role)
            self._builds[len(self._names)] = name in BUILDING
            self._names[name] = len(self._names)
        return self._names[name]

    def _add_blocked(self, codes: Ints, starts: Ints, durations: Ints, next_ns: int | None) -> None:
        building = self._builds.take(codes)
        self._build_ns.update(zip(starts[building].tolist(), durations[building].tolist(), strict=True))
        self._blocked_ns.update({code: int(durations[rows].sum()) for code, rows in groups(codes)})
        self._wall_time.add_blocked(starts, durations, building, next_ns)

    def _add_failures(self, codes: Ints, results: Ints) -> None:
        for code, rows in groups(codes):
            errors, counts = np.unique(results[rows], return_counts=True)
            self._errors.setdefault(code, Counter()).update(
                dict(zip(errors.tolist(), counts.tolist(), strict=True))
            )

    def _durations(self, code: int) -> Distribution:
        function, durations = self._scan.functions[code], self._scan.durations[code]
        if function.count <= EXACT_UP_TO:
            return Distribution.of(np.frombuffer(self._ffi.buffer(durations.first), np.int64, function.count))
        steps = np.frombuffer(self._ffi.buffer(durations.steps), np.int64)
        # The first is for calls that took no time.
        counts = np.concatenate([steps[:1], np.zeros(self._c.FIRST_STEP - 1, np.int64), steps[1:]])
        return Distribution.of_steps(counts, function.total_ns, function.least_ns, function.most_ns)

    def _repeated_arguments(self) -> Iterator[RepeatedArgument]:
        for slot in self._scan.arguments if self._scan.repeated_arguments else ():
            if slot.repeats:
                yield RepeatedArgument(slot.kernel, slot.index, slot.repeats)
