"""Running totals over calls and commands. They take bounded memory and merge in any order."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np

from pyanalysis.grouping import grouped
from pyanalysis.summary.statistics.histogram import Distribution
from pyanalysis.trace.commands import CommandWindow, State
from pyanalysis.trace.storage.arrays import Ints, pick

_MAX_EXAMPLES = 1024


@dataclass(frozen=True)
class Summable:
    """Totals whose fields are numbers, counters and distributions, and which merge field by field."""

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        return cls(*(_sum([getattr(part, one.name) for part in parts]) for one in fields(cls)))


def _sum(values: list[Any]) -> Any:
    if isinstance(values[0], Distribution):
        return Distribution.merged(values)
    return sum(values[1:], values[0])


Key = TypeVar("Key", bound=Hashable)
Stats = TypeVar("Stats", bound=Summable)


def merge_by_key(parts: Iterable[Mapping[Key, Stats]]) -> dict[Key, Stats]:
    by_key = grouped(pair for part in parts for pair in part.items())
    return {key: same[0].merged(same) for key, same in by_key.items()}


def add_to(totals: dict[Key, Stats], key: Key, stats: Stats) -> None:
    totals[key] = stats.merged([totals[key], stats]) if key in totals else stats


@dataclass(frozen=True)
class CallStats(Summable):
    """Calls of one function."""

    durations: Distribution
    errors: Counter[int] = field(default_factory=Counter)
    """How often each error code was returned."""
    blocked_ns: int = 0
    """The part of their time that was spent building or waiting."""
    dropped: int = 0
    """Further calls, of which `--max-size` kept only these totals."""
    dropped_errors: int = 0
    dropped_ns: int = 0

    @property
    def count(self) -> int:
        return self.durations.count + self.dropped


@dataclass(frozen=True)
class CommandStats(Summable):
    """Commands of one sort. Rejected enqueues are not among them."""

    states: Counter[State]
    sample: Distribution
    """The believable times, except those in `firsts`."""
    firsts: Distribution = field(default_factory=Distribution)
    """A kernel's first launch is slow and always timed, so it says nothing of those that were not."""
    bytes: int = 0
    timed_bytes: int = 0
    unsized: int = 0
    """How many moved a number of bytes that is not known."""
    dropped: int = 0
    """How many `--max-size` kept only as totals. They are in `states`, and in no distribution."""
    dropped_ns: int = 0

    @classmethod
    def of(cls, commands: CommandWindow, rows: Ints, first_row: int | None = None) -> Self:
        state, sizes = pick(commands.state, rows), pick(commands.bytes, rows)
        timed = state == State.TIMED.value
        if timed.all():
            states, timed_rows = Counter({State.TIMED: len(rows)}), rows
        else:
            counts = enumerate(np.bincount(state).tolist())
            states, timed_rows = Counter({State(code): n for code, n in counts if n}), rows[timed]
        durations, firsts = pick(commands.duration_ns, timed_rows), Distribution()
        if first_row is not None:
            is_first = timed_rows == first_row
            durations, firsts = durations[~is_first], Distribution.of(durations[is_first])
        times = Distribution.of(durations), firsts
        sized = sizes >= 0
        unsized = len(rows) - int(np.count_nonzero(sized))
        if unsized == len(rows):
            return cls(states, *times, unsized=unsized)
        return cls(states, *times, int(sizes[sized].sum()), int(sizes[sized & timed].sum()), unsized)

    @cached_property
    def durations(self) -> Distribution:
        return Distribution.merged([self.firsts, self.sample])

    @property
    def count(self) -> int:
        return self.states.total()

    @property
    def timed(self) -> int:
        return self.states[State.TIMED]

    @property
    def unsampled(self) -> int:
        return self.states[State.NOT_SAMPLED]

    def estimated_ns(self, otherwise_ns: float = 0) -> int:
        """The total, with each unsampled command taken as the timed ones' mean, or else as `otherwise_ns`."""
        return self.timed_ns + round((self.mean_ns or otherwise_ns) * self.unsampled)

    @property
    def is_estimate(self) -> bool:
        return bool(self.timed and self.unsampled)

    @property
    def timed_ns(self) -> int:
        return self.firsts.total + self.sample.total + self.dropped_ns

    @property
    def mean_ns(self) -> float | None:
        """The mean time, without the kernels' first launches."""
        if later := self.timed - self.firsts.count:
            return (self.sample.total + self.dropped_ns) / later
        return None


@dataclass(frozen=True, eq=False)
class ExampleLaunches(Summable):
    """Some launches of one shape in one process, so that a report can say how to select one like them."""

    first_index: int
    indices: Ints
    """Each timed example's `launch_index`."""
    durations: Ints

    @classmethod
    def of(cls, commands: CommandWindow, rows: Ints, launch_indices: Ints) -> Self:
        first_index = int(pick(launch_indices, rows).min())
        timed = pick(commands.state, rows) == State.TIMED.value
        rows = rows if timed.all() else rows[timed]
        rows = rows[_scattered(len(rows))]
        return cls(first_index, launch_indices[rows], commands.duration_ns[rows])

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        indices = np.concatenate([part.indices for part in parts])
        kept = _scattered(len(indices))
        durations = np.concatenate([part.durations for part in parts])
        return cls(min(part.first_index for part in parts), indices[kept], durations[kept])

    def typical_of(self, group: Distribution) -> int | None:
        """The launch nearest to a group's median. A shape's first launch is slow for reasons of its own."""
        within = (self.durations >= group.minimum) & (self.durations <= group.maximum)
        rows = np.flatnonzero(within & (self.indices != self.first_index))
        if not len(rows):
            return None
        return int(self.indices[rows[np.abs(self.durations[rows] - (group.median or 0)).argmin()]])


def _scattered(count: int) -> Ints | slice:
    """Rows spread by the golden ratio: a fixed stride would fall in step with a periodic program."""
    if count <= _MAX_EXAMPLES:
        return slice(None)
    return (np.arange(1, _MAX_EXAMPLES + 1) * 0.6180339887498949 % 1 * count).astype(np.int64)
