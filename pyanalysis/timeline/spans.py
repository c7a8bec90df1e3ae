"""Calls, commands and ranges as spans on one clock, a window at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from pyanalysis.opencl.constants import error_name
from pyanalysis.opencl.failures import is_failure
from pyanalysis.text import decode
from pyanalysis.timeline.clock_sync import HostClock
from pyanalysis.trace.command_kinds import COMMAND_KINDS
from pyanalysis.trace.commands import CommandWindow, State, read_commands
from pyanalysis.trace.launches import LaunchKey, LaunchSorter
from pyanalysis.trace.process import Process
from pyanalysis.trace.reader import TraceReader
from pyanalysis.trace.schema.log import CALLS, IN_FLIGHT, RANGE_ENDS, RANGES
from pyanalysis.trace.storage.arrays import Ints, Labels, Lookup, Mask, Rows, groups, ints, joined, windows

_SAME_CLOCK_NS = 1_000_000


@dataclass(frozen=True)
class Label:
    """What many spans have in common."""

    name: str
    kind: str
    """`call`, `range`, `pause`, or a command's kind."""
    problem: str | None = None
    """A call's error, or why a span's times are not known."""
    launch: LaunchKey | None = None


@dataclass(frozen=True)
class Spans:
    """Each field is an array with a value for each span. Times are the process's own."""

    owner: Ints
    """The thread, or a command's queue."""
    start_ns: Ints
    end_ns: Ints
    label: Ints
    """An index into `Timeline.labels`."""
    thread: Ints
    call_ns: Ints
    """With `thread`, this identifies the call that it is, or that enqueued it."""
    number: Ints
    """A launch's index, the bytes of another command, or a range's depth; -1 if there is none."""

    def __len__(self) -> int:
        return len(self.owner)

    def __getitem__(self, rows: Rows | Mask) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def on_host(cls, thread: Ints, start_ns: Ints, end_ns: Ints, label: Ints) -> Self:
        return cls(thread, start_ns, end_ns, label, thread, start_ns, np.full(len(thread), -1, np.int32))

    def by_owner(self) -> Iterator[tuple[int, Self]]:
        """Each owner's spans in order of time, those that enclose others first."""
        for owner, rows in groups(self.owner):
            own = self[rows]
            in_order = (own.start_ns[1:] > own.start_ns[:-1]).all()
            yield owner, own if in_order else own[np.lexsort((-own.end_ns, own.start_ns))]


class Timeline:
    """One process's spans. Adding `offset_ns` to its times counts them from the start of the trace."""

    def __init__(self, process: Process, offset_ns: int) -> None:
        self.process = process
        self.offset_ns = offset_ns
        self.labels: list[Label] = []
        self._numbers: dict[Label, int] = {}

    @cached_property
    def end_ns(self) -> int:
        """The time of the process's last logged activity."""
        ends = [self.process.start_ns, *(note["time_ns"] for note in self.process.notes)]
        for batch in self.process.batches(CALLS, ["start_ns", "duration_ns"]):
            ends.append(int((ints(batch["start_ns"]) + ints(batch["duration_ns"])).max()))
        for spec, column in ((RANGE_ENDS, "end_ns"), (RANGES, "start_ns"), (IN_FLIGHT, "start_ns")):
            ends += (int(ints(batch[column]).max()) for batch in self.process.batches(spec, [column]))
        return max(ends)

    @property
    def title(self) -> str:
        process = self.process
        rank = "" if process.rank is None else f", rank {process.rank}"
        return f"{process.command[0].rpartition('/')[2]} (process {process.pid}{rank})"

    def queue_title(self, queue: int) -> str:
        device = self.process.devices.get(self.process.queue_devices.get(queue) or 0)
        return f"Queue {queue} on {device.label}" if device else f"Queue {queue}" if queue else "No queue"

    def number(self, label: Label) -> int:
        if label not in self._numbers:
            self._numbers[label] = len(self.labels)
            self.labels.append(label)
        return self._numbers[label]

    def calls(self) -> Iterator[Spans]:
        """Every call. Those that never returned come last, and last until the process's end."""
        functions = Labels()
        columns = ["function", "thread", "start_ns", "duration_ns", "result"]
        for window in windows(self.process.batches(CALLS, columns)):
            function = functions.codes(window, "function")
            result, label = joined(window, "result"), np.zeros(len(function), np.int32)
            names = functions.words
            for code, rows in groups(function):
                for error, chosen in groups(result[rows]):
                    problem = error_name(error) if is_failure(names[code], error) else None
                    number = self.number(Label(names[code], "call", problem))
                    label[rows if isinstance(chosen, slice) else np.arange(len(label))[rows][chosen]] = number
            thread, start = joined(window, "thread"), joined(window, "start_ns")
            yield Spans.on_host(thread, start, start + joined(window, "duration_ns"), label)
        yield from self._few(
            (row["thread"], row["start_ns"], self.end_ns, Label(row["function"], "call", "did not return"))
            for row in self.process.calls_in_flight
        )

    def commands(self) -> Iterator[tuple[Spans, Mask]]:
        """Every command, and which are timed. The others have no length, and stand at their enqueue."""
        clock, sorter = HostClock(self.process), LaunchSorter(self.process)
        for commands in read_commands(self.process):
            timed = commands.state == State.TIMED
            start, end = (np.where(timed, times, commands.enqueue_ns) for times in clock.place(commands))
            label, number = self._describe(commands, sorter)
            yield (
                Spans(commands.queue, start, end, label, commands.thread, commands.enqueue_ns, number),
                timed,
            )

    def ranges(self) -> Iterator[Spans]:
        """Every named range. One that was never closed lasts until the process's end."""
        closed = list(self.process.batches(RANGE_ENDS))
        end_of = Lookup(joined(closed, "range"), joined(closed, "end_ns"), missing=-1)
        for window in windows(self.process.batches(RANGES)):
            start, end = joined(window, "start_ns"), end_of(joined(window, "id"))
            names = [name for batch in window for name in batch["name"].to_pylist()]
            keys = list(zip(names, (end < 0).tolist(), strict=True))
            numbers = {
                (name, is_open): self.number(Label(decode(name), "range", "not closed" if is_open else None))
                for name, is_open in dict.fromkeys(keys)
            }
            label = np.array([numbers[key] for key in keys], np.int32)
            end = np.maximum(np.where(end < 0, self.end_ns, end), start)
            yield replace(
                Spans.on_host(joined(window, "thread"), start, end, label), number=joined(window, "depth")
            )

    def pauses(self) -> Iterator[Spans]:
        """The spans in which nothing was logged. Their owner is 0."""
        label = Label("recording paused", "pause")
        return self._few([(0, start, end, label) for start, end in self.process.pauses(self.end_ns)])

    def _few(self, spans: Iterable[tuple[int, int, int, Label]]) -> Iterator[Spans]:
        if rows := [(*values, self.number(label)) for *values, label in spans]:
            yield Spans.on_host(*np.array(rows, np.int64).T)

    def _describe(self, commands: CommandWindow, sorter: LaunchSorter) -> tuple[Ints, Ints]:
        launches, indices = sorter.sort(commands)
        label, number = np.full(len(commands), -1, np.int32), commands.bytes.copy()

        def assign(rows: Ints, like: Label) -> None:
            for state, chosen in groups(commands.state[rows]):
                problem = None if state == State.TIMED else State(state).label
                label[rows[chosen]] = self.number(replace(like, problem=problem))

        for key, rows in launches:
            assign(rows, Label(sorter.kernels[key.kernel_id].name, "launch", launch=key))
            number[rows] = indices[rows]
        others = np.flatnonzero(label < 0)
        for kind, chosen in groups(commands.kind[others]):
            assign(others[chosen], Label(COMMAND_KINDS[kind], COMMAND_KINDS[kind]))
        return label, number


def timelines(trace: TraceReader) -> list[Timeline]:
    """Processes that share a monotonic clock keep it. Others are placed by their calendar clocks."""
    boots: dict[str, int] = {}
    offsets = []
    for process in trace.processes:
        own = process.start_unix_ns - process.start_ns
        shared = boots.setdefault(process.host, own)
        offsets.append(shared if abs(own - shared) < _SAME_CLOCK_NS else own)
    pairs = list(zip(trace.processes, offsets, strict=True))
    first_ns = min((process.start_ns + offset for process, offset in pairs), default=0)
    return [Timeline(process, offset - first_ns) for process, offset in pairs]


class Stacker:
    """Deals one owner's spans into rows, so that none overlaps another in its row."""

    def __init__(self) -> None:
        self._ends: list[int] = []

    def rows(self, start_ns: Ints, end_ns: Ints) -> Ints:
        """The spans must be in order of their start."""
        rows = np.zeros(len(start_ns), np.int32)
        if not len(rows):
            return rows
        ends = self._ends = self._ends or [int(start_ns[0])]
        overlaps = start_ns < np.maximum.accumulate(np.concatenate([[max(ends)], end_ns[:-1]]))
        # Only these need the loop: those that overlap an earlier span, and the first of each such run.
        overlapping = np.flatnonzero(overlaps | np.append(overlaps[1:], True))
        chosen = []
        for start, end in zip(start_ns[overlapping].tolist(), end_ns[overlapping].tolist(), strict=True):
            row = next((row for row, taken in enumerate(ends) if taken <= start), len(ends))
            ends[row : row + 1] = [end]
            chosen.append(row)
        rows[overlapping] = chosen
        return rows
