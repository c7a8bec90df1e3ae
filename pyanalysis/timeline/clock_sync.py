"""Device times placed on the host's clock.

Drivers' own timer calls are absent or disagree with their events, so only the trace is used. A command was
queued no earlier than its enqueue began, and had ended by the time it was observed: each gives a lower and an
upper bound on the offset between the clocks at that moment. The lower bounds are tight, because drivers stamp
`queued` inside the enqueue, so the offset follows them, within what the upper bounds allow.
"""

from dataclasses import dataclass

import numpy as np

from pyanalysis.trace.commands import CommandWindow, State, read_commands
from pyanalysis.trace.process import Process
from pyanalysis.trace.storage.arrays import Ints

_MAX_DRIFT_ONE_IN = 1000
"""Two clocks are taken to drift apart by at most 1,000 ppm; quartz manages with 100."""


@dataclass(frozen=True)
class _LowerBound:
    """Values that the offset is known to reach, by device time in ascending order."""

    times: Ints
    values: Ints

    @staticmethod
    def of(times: Ints, values: Ints) -> "_LowerBound":
        """Keep only the points that no neighbour implies, given that the offset changes slowly."""
        order = np.argsort(times, kind="stable")
        times, values = times[order], values[order]
        slack = (times - times[0]) // _MAX_DRIFT_ONE_IN
        from_left = values + slack >= np.maximum.accumulate(values + slack)
        from_right = values - slack >= np.maximum.accumulate((values - slack)[::-1])[::-1]
        return _LowerBound(times[from_left & from_right], values[from_left & from_right])

    def merged(self, other: "_LowerBound") -> "_LowerBound":
        return _LowerBound.of(
            np.concatenate([self.times, other.times]), np.concatenate([self.values, other.values])
        )

    def _neighbours(self, times: Ints) -> tuple[Ints, Ints]:
        after = np.searchsorted(self.times, times)
        return np.maximum(after - 1, 0), np.minimum(after, len(self.times) - 1)

    def certain(self, times: Ints) -> Ints:
        """What the offset must reach at `times`, however it has drifted."""
        left, right = (
            self.values[side] - np.abs(times - self.times[side]) // _MAX_DRIFT_ONE_IN
            for side in self._neighbours(times)
        )
        reached: Ints = np.maximum(left, right)
        return reached

    def likely(self, times: Ints) -> Ints:
        """Straight lines between the points. The times are too large for floats, so only differences are."""
        left, right = self._neighbours(times)
        fraction = (times - self.times[left]) / np.maximum(self.times[right] - self.times[left], 1)
        rise: Ints = np.rint(fraction * (self.values[right] - self.values[left])).astype(np.int64)
        return self.values[left] + rise


class HostClock:
    """One process's device clocks. Building it reads the commands once."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._lower: dict[int, _LowerBound] = {}
        self._negated_upper: dict[int, _LowerBound] = {}
        for commands in read_commands(process, queued=True):
            for device, rows in process.by_device(commands.queue, commands.is_in(State.TIMED)):
                self._learn(device, commands, rows)

    def place(self, commands: CommandWindow) -> tuple[Ints, Ints]:
        """Each command's start and end on the host's clock; both 0 unless its state is `TIMED`.

        None starts before its enqueue or ends after it was observed, even if the device's clock has jumped.
        """
        start, end = np.zeros((2, len(commands)), np.int64)
        for device, rows in self._process.by_device(commands.queue, commands.is_in(State.TIMED)):
            earliest, latest = commands.enqueue_ns[rows], commands.observed_ns[rows]
            end[rows] = np.clip(self._on_host(device, commands.end_ns[rows]), earliest, latest)
            start[rows] = np.clip(self._on_host(device, commands.start_ns[rows]), earliest, end[rows])
        return start, end

    def _learn(self, device: int, commands: CommandWindow, rows: Ints) -> None:
        queued, start, end = commands.queued_ns[rows], commands.start_ns[rows], commands.end_ns[rows]
        enqueued, observed = commands.enqueue_ns[rows], commands.observed_ns[rows]
        # Some drivers leave `queued` at 0, or take it from another clock.
        waited = observed - enqueued
        believable = (queued > 0) & (queued <= start) & (end - queued <= waited + waited // _MAX_DRIFT_ONE_IN)
        first = np.where(believable, queued, start)
        for bounds, bound in (
            (self._lower, _LowerBound.of(first, enqueued - first)),
            (self._negated_upper, _LowerBound.of(end, end - observed)),
        ):
            bounds[device] = bounds[device].merged(bound) if device in bounds else bound

    def _on_host(self, device: int, times: Ints) -> Ints:
        offset = np.minimum(self._lower[device].likely(times), -self._negated_upper[device].certain(times))
        on_host: Ints = times + offset
        return on_host
