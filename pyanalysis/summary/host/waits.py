"""When a process's threads were blocked, and how much of that was for a driver that was still compiling."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from pyanalysis import pocl
from pyanalysis.summary.host.chosen_calls import Calls
from pyanalysis.summary.statistics.interval_union import disjoint
from pyanalysis.trace.commands import CommandWindow, State
from pyanalysis.trace.launches import LaunchKey
from pyanalysis.trace.process import Process
from pyanalysis.trace.schema.checkpoint import CHECKPOINT_ENDS, CHECKPOINTS
from pyanalysis.trace.storage.arrays import Ints, pick

_COMPILES_AT_LAUNCH = pocl.PLATFORM
"""Other drivers may also start a first launch late, but to load it or to place its buffers."""
_MIN_COMPILING_NS = 20_000_000
"""On a loaded machine, PoCL 3.1 took over 80 ms to compile a one-line kernel, and under 12 to load one."""


class Waits:
    """The times at which at least one of some calls was in progress."""

    def __init__(self, calls: Calls) -> None:
        starts, ends = disjoint(calls.start_ns, calls.start_ns + calls.duration_ns)
        self._starts, self._lengths = np.append(-1, starts), np.append(0, ends - starts)
        self._earlier_ns = np.cumsum(self._lengths) - self._lengths

    def between(self, starts_ns: Ints, ends_ns: Ints) -> Ints:
        """How much of each interval they cover."""
        covered: Ints = np.maximum(self._until(ends_ns) - self._until(starts_ns), 0)
        return covered

    def _until(self, times_ns: Ints) -> Ints:
        last = np.maximum(np.searchsorted(self._starts, times_ns, "right") - 1, 0)
        covered: Ints = self._earlier_ns[last] + np.clip(
            times_ns - self._starts[last], 0, self._lengths[last]
        )
        return covered


class LateCompiling:
    """PoCL compiles a kernel for each local size when a launch first needs it, and the device idles."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._devices = {one.id for one in process.devices.values() if one.platform == _COMPILES_AT_LAUNCH}
        self._seen: set[object] = set()
        self._last_end_ns: dict[int, int] = {}
        self._delays: list[tuple[int, int]] = []

    @cached_property
    def _copy_ns(self) -> dict[int, int]:
        """What a checkpoint's copies took, by its launch."""
        ends = self._process.rows(CHECKPOINT_ENDS)
        copies = {end["checkpoint"]: end["copy_ns"] for end in ends if end["copy_ns"]}
        return {row["command"]: copies.get(row["id"], 0) for row in self._process.rows(CHECKPOINTS)}

    def add(self, commands: CommandWindow, launches: Sequence[tuple[LaunchKey, Ints]]) -> None:
        if not self._devices:
            return
        is_first = np.zeros(len(commands), np.bool_)
        for key, rows in sorted(launches, key=lambda pair: pair[1][0]):
            # A local size that is left to the driver follows from the global one.
            compiled = key.kernel_id, key.local_size, None if key.local_size else key.global_size
            is_first[rows[0]] = compiled not in self._seen
            self._seen.add(compiled)
        for device, rows in self._process.by_device(commands.queue, commands.is_in(State.TIMED)):
            if device in self._devices:
                ends = np.append(self._last_end_ns.get(device, 0), pick(commands.end_ns, rows))
                self._last_end_ns[device] = int(ends.max())
                if len(firsts := rows[pick(is_first, rows)]):
                    self._add_delays(commands, firsts, np.sort(ends, kind="stable"))

    def _add_delays(self, commands: CommandWindow, firsts: Ints, ends_ns: Ints) -> None:
        free_ns = ends_ns[np.maximum(np.searchsorted(ends_ns, commands.start_ns[firsts], "right") - 1, 0)]
        for row, free in zip(firsts.tolist(), free_ns.tolist(), strict=True):
            queued, start = int(commands.queued_ns[row]), int(commands.start_ns[row])
            if start - max(queued, free) < _MIN_COMPILING_NS:
                continue
            ready = max(queued, free) + self._copy_ns.get(int(commands.id[row]), 0)
            to_host = int(commands.enqueue_ns[row]) - queued
            if queued > 0 and ready + _MIN_COMPILING_NS <= start <= int(commands.observed_ns[row]) - to_host:
                self._delays.append((ready + to_host, start + to_host))

    def waited_ns(self, waits: Calls) -> int:
        """For how long those delays held up a thread."""
        if not self._delays:
            return 0
        return int(Waits(waits).between(*disjoint(*np.array(self._delays, np.int64).T)).sum())
