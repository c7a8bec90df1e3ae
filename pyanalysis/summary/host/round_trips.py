"""Small reads that the host waits for between one launch and the next, while the device idles."""

from dataclasses import dataclass

import numpy as np

from pyanalysis.summary.host.chosen_calls import MAX_TRANSFERS, Calls
from pyanalysis.summary.host.transfers import DOWNLOAD, SMALL_BYTES, is_crossing
from pyanalysis.summary.host.waits import Waits
from pyanalysis.summary.stacks.totals import Stack, Stacks
from pyanalysis.summary.statistics.outliers import sum_without_outliers
from pyanalysis.trace.command_kinds import COMMAND_KINDS
from pyanalysis.trace.commands import LAUNCH, CommandWindow, State
from pyanalysis.trace.storage.arrays import Ints, Mask, groups

_READ = COMMAND_KINDS.index(DOWNLOAD)
_RARE_LAUNCHES = 24
"""A read after this many launches is already as rare as the finding's advice would make it."""


@dataclass(frozen=True)
class RoundTrips:
    count: int
    bytes: int
    """The median size of the reads."""
    gap_ns: int
    """The median time between the launches on either side."""
    stalled_ns: int
    """The time, in all, by which the device's idling and the host's waiting could both shrink."""
    stack: Stack | None


class RoundTripScan:
    """Keeps the first `MAX_TRANSFERS`. Any later ones are taken to be like those."""

    def __init__(self) -> None:
        self._parts: list[Ints] = [np.zeros((6, 0), np.int64)]
        self._kept = self._seen = 0

    def add(self, commands: CommandWindow) -> None:
        is_small = (commands.bytes >= 0) & (commands.bytes <= SMALL_BYTES)
        is_read = (commands.kind == _READ) & is_small & commands.is_in(State.TIMED)
        if not is_read.any():
            return
        is_large = is_crossing(commands) & ~is_small
        for _, chosen in groups(commands.thread):
            self._add_thread(commands, np.arange(len(commands))[chosen], is_read, is_large)

    def _add_thread(self, commands: CommandWindow, rows: Ints, is_read: Mask, is_large: Mask) -> None:
        is_launch = commands.kind[rows] == LAUNCH
        launches, earlier_launches = rows[is_launch], np.cumsum(is_launch)
        steps, firsts = np.unique(earlier_launches[is_read[rows]], return_index=True)
        # A large transfer in the same step would keep the round trip.
        usable = (steps > 0) & (steps < len(launches)) & ~np.isin(steps, earlier_launches[is_large[rows]])
        usable &= np.diff(steps, prepend=0) < _RARE_LAUNCHES
        read = rows[is_read[rows]][firsts[usable]]
        before, after = launches[steps[usable] - 1], launches[steps[usable]]
        enqueued, is_timed = commands.enqueue_ns, commands.is_in(State.TIMED)
        is_awaited = (commands.observed_ns[read] <= enqueued[after]) & is_timed[before] & is_timed[after]
        gap_ns = commands.start_ns[after] - commands.end_ns[before]
        columns = (
            commands.thread[read],
            enqueued[read],
            commands.bytes[read],
            enqueued[before],
            enqueued[after],
        )
        part = np.array([*columns, gap_ns], np.int64)[:, is_awaited & (gap_ns > 0)]
        self._seen += part.shape[1]
        self._parts.append(part[:, : MAX_TRANSFERS - self._kept].copy())
        self._kept += self._parts[-1].shape[1]

    def found(self, waits: Calls, stacks: Stacks) -> RoundTrips | None:
        if not self._kept:
            return None
        thread, read_ns, sizes, before_ns, after_ns, gap_ns = np.concatenate(self._parts, axis=1)
        waited_ns = np.zeros(len(thread), np.int64)
        for number, rows in groups(thread):
            own = Waits(waits[waits.thread == number])
            is_blocked = own.between(read_ns[rows], after_ns[rows]) > 0
            waited_ns[rows] = own.between(before_ns[rows], after_ns[rows]) * is_blocked
        if not len(rows := np.flatnonzero(waited_ns)):
            return None
        stalled_ns = sum_without_outliers(np.minimum(gap_ns, waited_ns)[rows])
        typical, scale = rows[len(rows) // 2], self._seen / self._kept
        return RoundTrips(
            count=round(len(rows) * scale),
            bytes=int(np.sort(sizes[rows])[len(rows) // 2]),
            gap_ns=int(np.median(gap_ns[rows])),
            stalled_ns=round(stalled_ns * scale),
            stack=stacks.of_call(int(thread[typical]), int(read_ns[typical])),
        )
