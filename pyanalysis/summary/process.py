"""One process's log reduced to totals, in streamed passes over its calls and its commands.

A summary holds no open file and can be pickled, so processes can be summarised anywhere and merged later.
"""

from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from pyanalysis.fastpath.call_batches import CallPieces
from pyanalysis.summary.accumulators import CallTally, CommandTally, Examples, add_to, merge_by_key
from pyanalysis.summary.dropped import dropped_calls, dropped_commands, dropped_marks
from pyanalysis.summary.host.api_misuse import Habits, habits
from pyanalysis.summary.host.call_scan import scan_calls
from pyanalysis.summary.host.time_breakdown import BusyTime, CheckpointTime, DeviceTime, HostTime, WallTime
from pyanalysis.summary.named_ranges import RangePass, RangeTally
from pyanalysis.summary.stacks.totals import Stack, Stacks, StackTally
from pyanalysis.trace.commands import LAUNCH, Commands, State, read_commands
from pyanalysis.trace.kernels import Kernel
from pyanalysis.trace.launches import LaunchKey, LaunchSorter
from pyanalysis.trace.process import Process
from pyanalysis.trace.schema.checkpoint import CHECKPOINT_ENDS, CHECKPOINTS
from pyanalysis.trace.schema.log import COMMAND_KINDS, IN_FLIGHT
from pyanalysis.trace.storage.arrays import Ints, groups

_WORTH_A_THREAD_CALLS = 1 << 18


@dataclass(frozen=True)
class CallInFlight:
    function: str
    thread: int
    start_ns: int
    """Since the process's first OpenCL call."""


@dataclass(frozen=True)
class LaunchesInFlight:
    """Launches of one kernel that were enqueued and not seen to end."""

    kernel: str
    kernel_id: str
    launches: int
    first_launch_index: int


@dataclass(frozen=True)
class ProcessFigures:
    pid: int
    command: tuple[str, ...]
    complete: bool
    """Whether it ran its exit handlers."""
    host: str
    rank: int | None
    ranks: int | None
    host_time: HostTime
    device_times: tuple[DeviceTime, ...]
    checkpoints: CheckpointTime
    calls_in_flight: tuple[CallInFlight, ...]
    launches_in_flight: tuple[LaunchesInFlight, ...]


@dataclass(frozen=True)
class Note:
    """Something that was left out or is in doubt, with the reason."""

    code: str
    message: str
    pid: int | None = None


@dataclass(frozen=True)
class ProcessSummary:
    process: ProcessFigures
    calls: dict[str, CallTally]
    kernels: dict[str, Kernel]
    launches: dict[LaunchKey, CommandTally]
    examples: dict[LaunchKey, Examples]
    """For each key of `launches`, but for those that hold dropped launches."""
    other_commands: dict[str, CommandTally]
    """By kind."""
    checkpoint_launch_ns: dict[int, int]
    """The application's own time for each checkpointed launch, by its command's id."""
    ranges: dict[str, RangeTally]
    stacks: dict[tuple[str, Stack], StackTally]
    """By function and stack."""
    habits: Habits
    dropped_marks: Counter[str]
    notes: tuple[Note, ...]


def summarise(process: Process) -> ProcessSummary:
    pieces = CallPieces(process)
    if pieces.rows < _WORTH_A_THREAD_CALLS:
        calls, wall_time = scan_calls(process, pieces), WallTime(process, pieces)
        commands = _pass_over_commands(process)
    else:
        # Each loop over calls is one call of C, which frees the interpreter for the commands.
        with ThreadPoolExecutor(1) as other_thread:
            scanning = other_thread.submit(scan_calls, process, pieces)
            covering = other_thread.submit(WallTime, process, pieces)
            commands = _pass_over_commands(process)
            # It goes to whichever thread is free first.
            wall_time = WallTime(process, pieces) if covering.cancel() else covering.result()
            calls = scanning.result()
    checkpoints, dropped = _checkpoint_time(process), dropped_calls(process)
    commands.add_dropped(dropped_commands(process))
    figures = ProcessFigures(
        pid=process.pid,
        command=tuple(process.command),
        complete=process.complete,
        host=process.host,
        rank=process.rank,
        ranks=process.ranks,
        host_time=wall_time.split(checkpoints, dropped),
        device_times=commands.clocks.times(),
        checkpoints=checkpoints,
        calls_in_flight=_calls_in_flight(process),
        launches_in_flight=commands.in_flight(),
    )
    stacks = Stacks(process)
    return ProcessSummary(
        process=figures,
        calls=merge_by_key([calls.tallies, dropped]),
        kernels=commands.sorter.kernels,
        launches=commands.launches,
        examples=commands.examples,
        other_commands=commands.others,
        checkpoint_launch_ns=commands.checkpoint_launch_ns,
        ranges=commands.ranges.tallies(wall_time.last_ns),
        stacks=stacks.tallies(),
        habits=habits(process, calls, stacks),
        dropped_marks=dropped_marks(process),
        notes=_notes(process),
    )


def _pass_over_commands(process: Process) -> "_CommandPass":
    commands = _CommandPass(process)
    for window in read_commands(process):
        commands.add(window)
    return commands


class _CommandPass:
    def __init__(self, process: Process) -> None:
        self.sorter = LaunchSorter(process)
        self.clocks = BusyTime(process)
        self.ranges = RangePass(process)
        self.launches: dict[LaunchKey, CommandTally] = {}
        self.examples: dict[LaunchKey, Examples] = {}
        self.others: dict[str, CommandTally] = {}
        self.checkpoint_launch_ns: dict[int, int] = {}
        self._checkpointed = np.array([row["command"] for row in process.rows(CHECKPOINTS)], np.uint64).view(
            np.int64
        )
        self._launched: set[str] = set()
        self._unfinished: dict[str, tuple[int, int]] = {}

    def add(self, commands: Commands) -> None:
        launches = list(self.sorter.sort(commands))
        indices = self.sorter.launch_indices(commands, launches)
        firsts = self._first_launches(launches, indices)
        for key, rows in launches:
            tally = CommandTally.of(commands, rows, firsts.get(key.kernel_id))
            add_to(self.launches, key, tally)
            add_to(self.examples, key, Examples.of(commands, rows, indices))
            if tally.states[State.UNFINISHED]:
                self._add_unfinished(key.kernel_id, indices[rows[commands.state[rows] == State.UNFINISHED]])
        others = np.flatnonzero((commands.kind != LAUNCH) & ~commands.is_in(State.REJECTED))
        for kind, chosen in groups(commands.kind[others]):
            add_to(self.others, COMMAND_KINDS[kind], CommandTally.of(commands, others[chosen]))
        self._time_checkpointed(commands)
        self.clocks.add(commands)
        self.ranges.add(commands)

    def add_dropped(self, dropped: Iterable[tuple[Kernel | str, CommandTally]]) -> None:
        for what, tally in dropped:
            if isinstance(what, str):
                add_to(self.others, what, tally)
            else:
                self.sorter.kernels.setdefault(what.id, what)
                add_to(self.launches, LaunchKey(what.id, (), None), tally)

    def in_flight(self) -> tuple[LaunchesInFlight, ...]:
        return tuple(
            LaunchesInFlight(self.sorter.kernels[kernel_id].name, kernel_id, launches, first)
            for kernel_id, (launches, first) in self._unfinished.items()
        )

    def _first_launches(self, launches: list[tuple[LaunchKey, Ints]], indices: Ints) -> dict[str, int]:
        """The row of the first launch of each kernel that is new in this window."""
        firsts: dict[str, int] = {}
        for key, rows in launches:
            if key.kernel_id not in self._launched:
                row = int(rows[indices[rows].argmin()])
                firsts[key.kernel_id] = min(row, firsts.get(key.kernel_id, row), key=lambda one: indices[one])
        self._launched.update(firsts)
        return firsts

    def _add_unfinished(self, kernel_id: str, indices: Ints) -> None:
        launches, first = self._unfinished.get(kernel_id, (0, int(indices[0])))
        self._unfinished[kernel_id] = (launches + len(indices), min(first, int(indices.min())))

    def _time_checkpointed(self, commands: Commands) -> None:
        rows = np.searchsorted(commands.id, self._checkpointed).clip(0, len(commands) - 1)
        rows = rows[(commands.id[rows] == self._checkpointed) & (commands.state[rows] == State.TIMED)]
        durations = commands.duration_ns[rows]
        self.checkpoint_launch_ns.update(zip(commands.id[rows].tolist(), durations.tolist(), strict=True))


def _checkpoint_time(process: Process) -> CheckpointTime:
    taken, ends = process.rows(CHECKPOINTS), process.rows(CHECKPOINT_ENDS)
    copies = [end["copy_ns"] for end in ends if end["copy_ns"] is not None]
    return CheckpointTime(
        count=len(taken),
        enqueue_ns=sum(row["enqueue_ns"] for row in taken),
        wait_ns=sum(end["wait_ns"] for end in ends),
        copy_ns=sum(copies) if copies else None,
        stored_bytes=sum(end["stored_bytes"] for end in ends),
    )


def _calls_in_flight(process: Process) -> tuple[CallInFlight, ...]:
    busy = sorted(
        (row for row in process.rows(IN_FLIGHT) if row["start_ns"]), key=lambda row: row["start_ns"]
    )
    return tuple(
        CallInFlight(row["function"], row["thread"], row["start_ns"] - process.start_ns) for row in busy
    )


def _notes(process: Process) -> tuple[Note, ...]:
    said = (Note(row["code"], row["message"], process.pid) for row in process.notes if row["code"] != "exit")
    return tuple(dict.fromkeys(note for note in said if note.message))
