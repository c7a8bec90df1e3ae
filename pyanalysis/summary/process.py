"""One process's log reduced to totals, in streamed passes over its calls and its commands.

A summary holds no open file and can be pickled, so processes can be summarised anywhere and merged later.
"""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from pyanalysis.fastpath.call_batches import CallPieces
from pyanalysis.summary.accumulators import CallTally, CommandTally, add_to, merge_by_key
from pyanalysis.summary.dropped import dropped_calls, dropped_commands, dropped_marks
from pyanalysis.summary.host.api_misuse import Habits, habits
from pyanalysis.summary.host.call_scan import scan_calls
from pyanalysis.summary.host.time_breakdown import BusyTime, CheckpointTime, DeviceTime, HostTime, WallTime
from pyanalysis.summary.launch_scan import Launches, LaunchesInFlight, scan_launches
from pyanalysis.summary.named_ranges import RangePass, RangeTally
from pyanalysis.summary.stacks.totals import Stack, Stacks, StackTally
from pyanalysis.trace.command_kinds import COMMAND_KINDS
from pyanalysis.trace.commands import LAUNCH, Commands, State
from pyanalysis.trace.process import Process
from pyanalysis.trace.schema.checkpoint import CHECKPOINT_ENDS, CHECKPOINTS
from pyanalysis.trace.schema.log import IN_FLIGHT
from pyanalysis.trace.storage.arrays import groups


@dataclass(frozen=True)
class CallInFlight:
    function: str
    thread: int
    start_ns: int
    """Since the process's first OpenCL call."""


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
    launches: Launches
    other_commands: dict[str, CommandTally]
    """By kind."""
    ranges: dict[str, RangeTally]
    stacks: dict[tuple[str, Stack], StackTally]
    """By function and stack."""
    habits: Habits
    dropped_marks: Counter[str]
    notes: tuple[Note, ...]


def summarise(process: Process) -> ProcessSummary:
    pieces, busy, ranges = CallPieces(process), BusyTime(process), RangePass(process)
    others: dict[str, CommandTally] = {}
    # Each loop over calls is one call of C, which frees the interpreter for the commands.
    with ThreadPoolExecutor(1) as other_thread:
        scanning = other_thread.submit(scan_calls, process, pieces)
        covering = other_thread.submit(WallTime, process, pieces)
        launches = scan_launches(process, busy.add, ranges.add, partial(_add_other_commands, others))
        # It goes to whichever thread is free first.
        wall_time = WallTime(process, pieces) if covering.cancel() else covering.result()
    for kind, tally in dropped_commands(process):
        if isinstance(kind, str):
            add_to(others, kind, tally)
    calls, checkpoints, dropped = scanning.result(), _checkpoint_time(process), dropped_calls(process)
    figures = ProcessFigures(
        pid=process.pid,
        command=tuple(process.command),
        complete=process.complete,
        host=process.host,
        rank=process.rank,
        ranks=process.ranks,
        host_time=wall_time.split(checkpoints, dropped),
        device_times=busy.times(),
        checkpoints=checkpoints,
        calls_in_flight=_calls_in_flight(process),
        launches_in_flight=tuple(launches.in_flight.values()),
    )
    stacks = Stacks(process)
    return ProcessSummary(
        process=figures,
        calls=merge_by_key([calls.tallies, dropped]),
        launches=launches,
        other_commands=others,
        ranges=ranges.tallies(wall_time.last_ns),
        stacks=stacks.tallies(),
        habits=habits(process, calls, stacks),
        dropped_marks=dropped_marks(process),
        notes=_notes(process),
    )


def _add_other_commands(by_kind: dict[str, CommandTally], commands: Commands) -> None:
    others = np.flatnonzero((commands.kind != LAUNCH) & ~commands.is_in(State.REJECTED))
    for kind, chosen in groups(commands.kind[others]):
        add_to(by_kind, COMMAND_KINDS[kind], CommandTally.of(commands, others[chosen]))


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
