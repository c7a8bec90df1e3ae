"""One process's log reduced to totals, in streamed passes over its calls and its commands.

A summary holds no open file and can be pickled, so processes can be summarised anywhere and merged later.
"""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from pyanalysis.fastpath.call_batches import CallBatches
from pyanalysis.json_fields import NOT_IN_JSON
from pyanalysis.summary.accumulators import CallStats, CommandStats, add_to, merge_by_key
from pyanalysis.summary.dropped import dropped_calls, dropped_commands, dropped_marks, misses_calls
from pyanalysis.summary.host.api_misuse import ApiUsage, api_usage
from pyanalysis.summary.host.call_scan import scan_calls
from pyanalysis.summary.host.chosen_calls import ChosenCalls, Purpose
from pyanalysis.summary.host.device_memory import Lifetimes, MemoryCurve, memory_objects
from pyanalysis.summary.host.harmless_calls import harmless_calls
from pyanalysis.summary.host.programs import built_programs, repeated_builds
from pyanalysis.summary.host.reallocations import ReallocationScan
from pyanalysis.summary.host.round_trips import RoundTripScan
from pyanalysis.summary.host.time_breakdown import BusyTime, CheckpointTime, DeviceTime, HostTime, WallTime
from pyanalysis.summary.host.transfers import CreationUploads, TransferScan, creation_uploads
from pyanalysis.summary.host.waits import LateCompiling
from pyanalysis.summary.launch_scan import Launches, LaunchesInFlight, scan_launches
from pyanalysis.summary.named_ranges import RangeScan, RangeStats
from pyanalysis.summary.stacks.totals import Stack, Stacks, StackStats
from pyanalysis.trace.command_kinds import COMMAND_KINDS
from pyanalysis.trace.commands import LAUNCH, CommandWindow, State
from pyanalysis.trace.process import Process
from pyanalysis.trace.schema.checkpoint import CHECKPOINT_ENDS, CHECKPOINTS
from pyanalysis.trace.storage.arrays import groups


@dataclass(frozen=True)
class CallInFlight:
    function: str
    thread: int
    start_ns: int
    """The time since the process's first OpenCL call."""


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
    compiling_wait_ns: int
    """The part of `host_time.waiting_ns` in which the device idled, as its driver compiled for a launch."""
    device_times: tuple[DeviceTime, ...]
    peak_device_bytes: int | None
    """The most memory that it held at once. It is unknown if releases may be missing from the log."""
    device_memory: MemoryCurve | None = field(metadata=NOT_IN_JSON)
    creation_uploads: CreationUploads
    checkpoints: CheckpointTime
    calls_in_flight: tuple[CallInFlight, ...]
    launches_in_flight: tuple[LaunchesInFlight, ...]
    only_queries: bool = False
    """Whether it only asked what there is, as MPI's daemons do to learn the machine's layout."""

    @property
    def device_wait_ns(self) -> int:
        return self.host_time.waiting_ns - self.compiling_wait_ns


def working(processes: Sequence[ProcessFigures]) -> tuple[ProcessFigures, ...]:
    """The processes whose wall time counts: all that did more than query, or else all."""
    return tuple([one for one in processes if not one.only_queries] or processes)


@dataclass(frozen=True)
class Note:
    """Something that was left out or is in doubt, with the reason."""

    code: str
    message: str
    pid: int | None = None


@dataclass(frozen=True)
class ProcessSummary:
    process: ProcessFigures
    calls: dict[str, CallStats]
    launches: Launches
    other_commands: dict[str, CommandStats]
    """By kind."""
    ranges: dict[str, RangeStats]
    stacks: dict[tuple[str, Stack], StackStats]
    """By function and stack."""
    api_usage: ApiUsage
    dropped_marks: Counter[str]
    notes: tuple[Note, ...]


def summarise(process: Process) -> ProcessSummary:
    batches, busy, ranges = CallBatches(process), BusyTime(process), RangeScan(process)
    stacks, compiling = Stacks(process), LateCompiling(process)
    transfers, round_trips, reallocations = TransferScan(process), RoundTripScan(), ReallocationScan()
    others: dict[str, CommandStats] = {}
    # Each loop over calls is one call of C, which frees the interpreter for the commands.
    with ThreadPoolExecutor(1) as other_thread:
        scanning = other_thread.submit(scan_calls, process, batches)
        objects = memory_objects(process)
        choosing = other_thread.submit(ChosenCalls, batches, objects.id)
        covering = other_thread.submit(WallTime, process, batches)
        observers = busy.add, ranges.add, transfers.add, round_trips.add, partial(_add_other_commands, others)
        launches = scan_launches(
            process, *observers, of_launches=(stacks.add_launches, compiling.add, reallocations.add)
        )
        # It goes to whichever thread is free first.
        wall_time = WallTime(process, batches) if covering.cancel() else covering.result()
    for kind, stats in dropped_commands(process):
        if isinstance(kind, str):
            add_to(others, kind, stats)
    calls, checkpoints, dropped = scanning.result(), _checkpoint_time(process), dropped_calls(process)
    chosen = choosing.result()
    waits, memory = chosen[Purpose.WAIT], Lifetimes(objects, chosen, calls.references)
    host_time = wall_time.split(checkpoints, dropped)
    has_every_call = not misses_calls(process)
    knows_releases = has_every_call and "clEnqueueSVMFree" not in calls.by_function
    curve = memory.curve(process.start_ns, host_time.wall_ns) if knows_releases else None
    figures = ProcessFigures(
        pid=process.pid,
        command=tuple(process.command),
        complete=process.complete,
        host=process.host,
        rank=process.rank,
        ranks=process.ranks,
        host_time=host_time,
        compiling_wait_ns=min(compiling.waited_ns(waits), host_time.waiting_ns),
        device_times=busy.times(),
        peak_device_bytes=curve.peak_bytes if curve else None,
        device_memory=curve,
        creation_uploads=creation_uploads(memory),
        checkpoints=checkpoints,
        calls_in_flight=tuple(
            CallInFlight(row["function"], row["thread"], row["start_ns"] - process.start_ns)
            for row in process.calls_in_flight
        ),
        launches_in_flight=tuple(launches.in_flight.values()),
        only_queries=has_every_call and all(one.startswith("clGet") for one in calls.by_function),
    )
    usage = api_usage(
        process,
        calls,
        stacks,
        transfers=transfers.grouped(chosen[Purpose.TRANSFER], memory, stacks),
        round_trips=round_trips.found(waits, stacks),
        reallocations=reallocations.found(memory, chosen, stacks),
        programs=built_programs(process, calls, chosen, launches.kernels.values(), stacks),
        repeated_builds=repeated_builds(process, calls, chosen, stacks),
        harmless_calls=harmless_calls(process, batches, calls),
    )
    said = (Note(row["code"], row["message"], process.pid) for row in process.notes if row["code"] != "exit")
    return ProcessSummary(
        process=figures,
        calls=merge_by_key([calls.by_function, dropped]),
        launches=launches,
        other_commands=others,
        ranges=ranges.by_name(wall_time.last_ns),
        stacks=stacks.by_stack(),
        api_usage=usage,
        dropped_marks=dropped_marks(process),
        notes=tuple(dict.fromkeys(note for note in said if note.message)),
    )


def _add_other_commands(by_kind: dict[str, CommandStats], commands: CommandWindow) -> None:
    others = np.flatnonzero((commands.kind != LAUNCH) & ~commands.is_in(State.REJECTED))
    for kind, chosen in groups(commands.kind[others]):
        add_to(by_kind, COMMAND_KINDS[kind], CommandStats.of(commands, others[chosen]))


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
