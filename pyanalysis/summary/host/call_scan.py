"""One pass over a process's calls, by the loop in native/calls.c: totals and wasteful habits."""

import mmap
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyanalysis.fastpath.call_batches import BUILDING, CallPieces, library
from pyanalysis.fastpath.library import pointer
from pyanalysis.summary.accumulators import CallTally
from pyanalysis.summary.statistics.histogram import EXACT_UP_TO, Distribution
from pyanalysis.text import count
from pyanalysis.trace.process import Process
from pyanalysis.trace.schema.log import CALLS, OBJECTS
from pyanalysis.trace.storage.arrays import Ints, groups, ints

_MAX_OBJECTS = 1 << 26


@dataclass(frozen=True)
class RepeatedArgument:
    kernel_object: int
    index: int
    repeats: int


@dataclass(frozen=True)
class Scan:
    tallies: dict[str, CallTally]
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


def scan_calls(process: Process, pieces: CallPieces) -> Scan:
    scanner = _Scanner(process, pieces)
    if garbled := scanner.run():
        process.problems.add(
            process.path / CALLS.name,
            f"{process.path} is damaged: totals leave out {count(garbled, 'call')} with impossible times.",
        )
    return scanner.result()


class _Scanner:
    def __init__(self, process: Process, pieces: CallPieces) -> None:
        self._ffi, self._c = library()
        self._pieces = pieces
        # Most of it is never touched, and fresh pages need no clearing.
        self._memory = mmap.mmap(-1, self._ffi.sizeof("struct scan"), mmap.MAP_PRIVATE)
        self._scan: Any = self._ffi.from_buffer("struct scan *", self._memory)
        ids = (int(ints(batch.column("id")).max()) for batch in process.batches(OBJECTS, ["id"]))
        self._references = np.zeros(min(max(ids, default=0), _MAX_OBJECTS) + 1, np.int32)
        self._scan.references, self._scan.objects = pointer(self._references), len(self._references)
        self._varied = np.zeros(len(self._references), np.uint8)
        self._scan.varied = pointer(self._varied)
        self._errors: dict[int, Counter[int]] = {}
        self._build_ns: dict[int, int] = {}

    def run(self) -> int:
        """Gives the number of calls that it left out."""
        has_rare = np.zeros(len(self._pieces), np.bool_)
        self._c.clprof_scan_calls(self._scan, self._pieces.structs, len(self._pieces), pointer(has_rare))
        builds = np.array([name in BUILDING for name in self._pieces.codes], np.bool_)
        for at in np.flatnonzero(has_rare).tolist():
            piece = self._pieces.pieces[at]
            rows = np.empty(piece.batch.num_rows, np.int32)
            rows = rows[: self._c.clprof_rare_calls(self._pieces.structs + at, pointer(rows))]
            starts, durations, results = (
                ints(piece.batch.column(name))[rows] for name in ("start_ns", "duration_ns", "result")
            )
            codes = piece.codes(rows)
            built, failed = builds[codes], results != 0
            self._build_ns.update(zip(starts[built].tolist(), durations[built].tolist(), strict=True))
            self._add_failures(codes[failed], results[failed])
        return int(self._scan.garbled)

    def result(self) -> Scan:
        scan, names = self._scan, list(self._pieces.codes)
        called = {name: code for name, code in self._pieces.codes.items() if scan.functions[code].kept}
        return Scan(
            tallies={
                name: CallTally(
                    self._durations(code), self._errors.get(code, Counter()), scan.functions[code].blocked_ns
                )
                for name, code in called.items()
            },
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

    def _add_failures(self, codes: Ints, results: Ints) -> None:
        for code, rows in groups(codes):
            errors, counts = np.unique(results[rows], return_counts=True)
            self._errors.setdefault(code, Counter()).update(
                dict(zip(errors.tolist(), counts.tolist(), strict=True))
            )

    def _durations(self, code: int) -> Distribution:
        function = self._scan.functions[code]
        steps = np.frombuffer(self._ffi.buffer(function.steps), np.int64)
        if function.kept < EXACT_UP_TO or steps.sum() == EXACT_UP_TO:
            return Distribution.of(
                np.frombuffer(self._ffi.buffer(function.first_ns), np.int64, function.kept)
            )
        # The first is for calls that took no time.
        counts = np.concatenate([steps[:1], np.zeros(self._c.FIRST_STEP - 1, np.int64), steps[1:]])
        return Distribution.of_steps(counts, function.total_ns, function.least_ns, function.most_ns)

    def _repeated_arguments(self) -> Iterator[RepeatedArgument]:
        for slot in self._scan.arguments if self._scan.repeated_arguments else ():
            if slot.repeats:
                yield RepeatedArgument(slot.kernel, slot.index, slot.repeats)
