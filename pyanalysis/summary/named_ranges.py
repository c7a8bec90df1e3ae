"""The ranges that the application named, each with the commands that its thread enqueued inside it."""

from dataclasses import dataclass

import numpy as np

from pyanalysis.summary.accumulators import Summable
from pyanalysis.summary.statistics.histogram import Distribution
from pyanalysis.text import decode
from pyanalysis.trace.commands import LAUNCH, CommandWindow, State
from pyanalysis.trace.schema.log import RANGE_ENDS, RANGES
from pyanalysis.trace.storage.arrays import Ints, Lookup, groups, joined
from pyanalysis.trace.storage.streams import TableFolder

_OPEN = np.iinfo(np.int64).max


@dataclass(frozen=True)
class RangeStats(Summable):
    """Ranges of one name."""

    durations: Distribution
    launches: int
    timed_commands: int
    device_ns: int
    unsampled: int


class RangeScan:
    def __init__(self, process: TableFolder) -> None:
        starts, ends = list(process.batches(RANGES)), list(process.batches(RANGE_ENDS))
        self._names: dict[bytes, int] = {}
        names = (name for batch in starts for name in batch.column("name").to_pylist())
        self._name: Ints = np.fromiter(
            (self._names.setdefault(name, len(self._names)) for name in names), np.int64
        )
        self._thread, self._start_ns = joined(starts, "thread"), joined(starts, "start_ns")
        self._end_ns = Lookup(joined(ends, "range"), joined(ends, "end_ns"), _OPEN)(joined(starts, "id"))
        self._sums = np.zeros((4, len(self._names)), np.int64)
        """For each name, the last four fields of its `RangeStats`."""

    def add(self, commands: CommandWindow) -> None:
        for thread, rows in groups(commands.thread) if self._names else ():
            order = np.arange(len(commands))[rows]
            order = order[np.argsort(commands.enqueue_ns[order], kind="stable")]
            moments, state = commands.enqueue_ns[order], commands.state[order]
            near = (self._thread == thread) & (self._start_ns <= moments[-1]) & (self._end_ns >= moments[0])
            first, end = moments.searchsorted(self._start_ns[near]), moments.searchsorted(self._end_ns[near])
            launched = (commands.kind[order] == LAUNCH) & (state != State.REJECTED)
            timed, unsampled = state == State.TIMED, launched & (state == State.NOT_SAMPLED)
            fields = (launched, timed, commands.duration_ns[order] * timed, unsampled)
            for sums, amounts in zip(self._sums, fields, strict=True):
                running = np.concatenate([[0], np.cumsum(amounts)])
                np.add.at(sums, self._name[near], running[end] - running[first])

    def by_name(self, last_ns: int) -> dict[str, RangeStats]:
        """A range that was left open lasts until `last_ns`."""
        durations = (np.where(self._end_ns == _OPEN, last_ns, self._end_ns) - self._start_ns).clip(0, None)
        names = list(self._names)
        return {
            decode(names[name]): RangeStats(Distribution.of(durations[rows]), *self._sums[:, name].tolist())
            for name, rows in groups(self._name)
        }
