"""Where a process's wall time went, and how long its devices stood idle."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

from pyanalysis.fastpath.call_batches import BUILDING, CallBatches, library
from pyanalysis.json_fields import NOT_IN_JSON
from pyanalysis.summary.accumulators import CallStats
from pyanalysis.summary.statistics.interval_union import Gap, IntervalUnion
from pyanalysis.trace.command_kinds import COMMAND_KINDS
from pyanalysis.trace.commands import CommandWindow, State
from pyanalysis.trace.kernels import Device
from pyanalysis.trace.process import Process
from pyanalysis.trace.schema.log import PAUSES
from pyanalysis.trace.storage.arrays import pick

_MARKER = COMMAND_KINDS.index("marker")


@dataclass(frozen=True)
class HostTime:
    """The parts add up to `wall_ns`.

    A moment at which threads did different things goes to the first that applies of building, waiting and
    other calls. So `application_ns` is the time during which no thread was inside OpenCL.
    """

    wall_ns: int
    """The time from the first OpenCL call to the exit, or to the last sign of life."""
    application_ns: int
    building_ns: int
    waiting_ns: int
    """The time in `clFinish`, `clWaitForEvents` and blocking transfers."""
    other_calls_ns: int
    """The time in all other OpenCL calls."""
    checkpoint_ns: int
    """The time for which clprof's checkpoints held the application up."""
    paused_ns: int
    """The time for which the application had switched the log off."""
    logging_ns: int | None
    """What the layer took between calls, by its own sampling. It is known only after an orderly exit."""
    origin: str = "application"


@dataclass(frozen=True)
class DeviceTime:
    """One process's use of a device, from its first timed command's start to its last one's end.

    Only the span is known if `--time-every` or a pause hid commands, which would pass for idleness.
    """

    device: str
    span_ns: int
    busy_ns: int | None
    idle_ns: int | None
    median_gap_ns: int | None
    """The median of the last 65,536 gaps."""
    longest_gaps: tuple[Gap, ...]
    origin: str = "application"
    is_cpu: bool = field(default=False, metadata=NOT_IN_JSON)


@dataclass(frozen=True)
class CheckpointTime:
    """What one process's checkpoints cost."""

    count: int = 0
    enqueue_ns: int = 0
    """The time added to the enqueues of their launches."""
    wait_ns: int = 0
    """The time for which the application waited until they were stored."""
    copy_ns: int | None = None
    """The device time of the copies. No kernel's or transfer's time includes it."""
    stored_bytes: int = 0
    origin: str = "application"


class WallTime:
    """Adds up one process's calls by what they were doing."""

    def __init__(self, process: Process, calls: CallBatches) -> None:
        ffi, loops = library()
        cover = ffi.new("struct cover *")
        if not loops.clprof_cover_calls(cover, calls.structs, len(calls.batches)):
            raise MemoryError
        self._inside_ns, self._blocked_ns, self._building_ns = cover.covered_ns
        self._start_ns: int = min(process.start_ns, cover.first_ns)
        self._own_ns = next(
            (note["value"] or 0 for note in process.notes if note["code"] == "own-cost"), None
        )
        self._exited = process.complete
        signs_of_life = [row["time_ns"] for row in (*process.notes, *process.rows(PAUSES))]
        self.last_ns: int = max([process.start_ns, cover.last_ns, *signs_of_life])
        pauses = process.pauses(self.last_ns)
        self._paused_ns = sum(max(end - max(start, self._start_ns), 0) for start, end in pauses)

    def split(self, checkpoints: CheckpointTime, dropped: Mapping[str, CallStats]) -> HostTime:
        """`dropped` is by function. Those calls are taken to overlap nothing."""
        building = self._building_ns + sum(dropped[name].blocked_ns for name in dropped.keys() & BUILDING)
        blocked = max(self._blocked_ns + sum(one.blocked_ns for one in dropped.values()), building)
        inside = max(self._inside_ns + sum(one.dropped_ns for one in dropped.values()), blocked)
        wall = self.last_ns - self._start_ns
        if not self._exited:
            wall = max(wall, inside)
        building, blocked, inside = min(building, wall), min(blocked, wall), min(inside, wall)
        paused = min(self._paused_ns, wall - inside)
        others = max(inside - blocked - checkpoints.enqueue_ns, 0)
        waiting = max(blocked - building - (checkpoints.copy_ns or 0), 0)
        application = max(wall - inside - paused - checkpoints.wait_ns, 0)
        checkpoint = wall - application - building - waiting - others - paused
        logging = None if self._own_ns is None else min(max(self._own_ns, 0), application)
        return HostTime(
            wall, application - (logging or 0), building, waiting, others, checkpoint, paused, logging
        )


class BusyTime:
    """Adds up the time during which each device ran a command of one process."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._busy: defaultdict[int, IntervalUnion] = defaultdict(IntervalUnion)
        self._with_untimed: set[int] = set()
        self._pauses_ns = [row["time_ns"] for row in process.rows(PAUSES) if row["paused"]]
        self._enqueued_ns: list[int] = []
        """The earliest and the latest of each window."""

    def add(self, commands: CommandWindow) -> None:
        is_work, by_device = commands.kind != _MARKER, partial(self._process.by_device, commands.queue)
        self._with_untimed.update(
            device for device, _ in by_device(commands.is_in(State.NOT_SAMPLED) & is_work)
        )
        if self._pauses_ns:
            self._enqueued_ns += [int(commands.enqueue_ns.min()), int(commands.enqueue_ns.max())]
        for device, rows in by_device(commands.is_in(State.TIMED) & is_work):
            self._busy[device].add(pick(commands.start_ns, rows), pick(commands.end_ns, rows))

    def times(self) -> tuple[DeviceTime, ...]:
        first_ns, last_ns = min(self._enqueued_ns, default=0), max(self._enqueued_ns, default=0)
        was_paused = any(first_ns < time_ns < last_ns for time_ns in self._pauses_ns)
        return tuple(
            _device_time(self._process.devices[device], busy, was_paused or device in self._with_untimed)
            for device, busy in self._busy.items()
            if device in self._process.devices
        )


def _device_time(device: Device, busy: IntervalUnion, has_hidden_commands: bool) -> DeviceTime:
    if has_hidden_commands:
        return DeviceTime(device.name, busy.span_ns, None, None, None, (), is_cpu=device.is_cpu)
    idle_ns = busy.span_ns - busy.covered_ns
    return DeviceTime(
        device.name,
        busy.span_ns,
        busy.covered_ns,
        idle_ns,
        busy.median_gap_ns,
        busy.longest_gaps,
        is_cpu=device.is_cpu,
    )
