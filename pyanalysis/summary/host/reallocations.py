"""Memory that a process made again and again, and what that cost."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pyanalysis.summary.host.chosen_calls import ChosenCalls, Purpose, at_rows
from pyanalysis.summary.host.device_memory import Lifetimes, size_class
from pyanalysis.summary.stacks.totals import Stack, Stacks
from pyanalysis.summary.statistics.outliers import sum_without_outliers
from pyanalysis.trace.commands import CommandWindow, State
from pyanalysis.trace.launches import LaunchKey
from pyanalysis.trace.storage.arrays import Ints, Mask, groups

_MIN_REALLOCATIONS = 10
_MIN_TO_COMPARE = 5
_MAX_FIRST_TOUCH_NS_PER_BYTE = 4
"""Fresh pages cost PoCL up to 1.6 on a loaded virtual machine. A far larger excess has another cause."""


@dataclass(frozen=True)
class Reallocations:
    """Allocations of about one size, for each of which an earlier one could have been kept."""

    function: str
    count: int
    min_bytes: int
    max_bytes: int
    calls_ns: int
    """What making and releasing them took, but for uploads by `CL_MEM_COPY_HOST_PTR`."""
    first_use_ns: int
    """By how much the launches that followed took longer than their like. Drivers allocate at first use."""
    stack: Stack | None

    @property
    def total_ns(self) -> int:
        return self.calls_ns + self.first_use_ns


class ReallocationScan:
    """Keeps the first window of commands. Later launches are taken to be like those."""

    def __init__(self) -> None:
        self._first: tuple[CommandWindow, Sequence[tuple[LaunchKey, Ints]]] | None = None

    def add(self, commands: CommandWindow, launches: Sequence[tuple[LaunchKey, Ints]]) -> None:
        if launches and not self._first:
            self._first = commands, launches

    def found(self, memory: Lifetimes, calls: ChosenCalls, stacks: Stacks) -> Iterator[Reallocations]:
        objects = memory.objects
        if not (repeated := list(_repeated(memory))):
            return
        is_copied = objects.has("CL_MEM_COPY_HOST_PTR")
        costs_ns = np.where(is_copied, 0, memory.creation_ns) + memory.release_cost_ns
        fresh = np.concatenate([rows[~is_copied[rows]] for rows in repeated])
        fresh_bytes = float(objects.bytes[fresh].sum(dtype=np.float64)) or 1.0
        first_use_ns = self._first_use_ns(objects.created_ns[fresh], fresh_bytes, calls)
        for rows in repeated:
            sizes, typical = objects.bytes[rows], rows[len(rows) // 2]
            share = 0.0 if is_copied[typical] else float(sizes.sum(dtype=np.float64)) / fresh_bytes
            yield Reallocations(
                function=objects.functions[objects.function[typical]],
                count=len(rows),
                min_bytes=int(sizes.min()),
                max_bytes=int(sizes.max()),
                calls_ns=sum_without_outliers(costs_ns[rows]),
                first_use_ns=round(first_use_ns * share),
                stack=stacks.of_call(int(objects.thread[typical]), int(objects.created_ns[typical])),
            )

    def _first_use_ns(self, created_ns: Ints, fresh_bytes: float, calls: ChosenCalls) -> float:
        if not self._first:
            return 0
        (commands, by_key), enqueues = self._first, calls[Purpose.LAUNCH]
        launches = np.concatenate([rows for _, rows in by_key])
        launches = launches[np.argsort(commands.enqueue_ns[launches], kind="stable")]
        following = np.searchsorted(commands.enqueue_ns[launches], created_ns)
        if not len(seen := following[following < len(launches)]):
            return 0
        is_first_use = np.zeros(len(commands), np.bool_)
        is_first_use[launches[seen]] = True
        call_ns = at_rows(enqueues.duration_ns, enqueues.rows_of(commands.thread, commands.enqueue_ns))
        is_timed = commands.is_in(State.TIMED)
        on_host = sum(_excess_ns(call_ns[rows], is_first_use[rows]) for _, rows in by_key)
        timed = (rows[is_timed[rows]] for _, rows in by_key)
        on_device = sum(_excess_ns(commands.duration_ns[rows], is_first_use[rows]) for rows in timed)
        scale = len(created_ns) / len(seen)
        is_plausible = on_device * scale <= fresh_bytes * _MAX_FIRST_TOUCH_NS_PER_BYTE
        return (on_host + on_device * is_plausible) * scale


def _repeated(memory: Lifetimes) -> Iterator[Ints]:
    """For each function and class of size, the objects beyond the most that were ever alive together."""
    objects = memory.objects
    reusable = np.flatnonzero(objects.is_reusable & (objects.bytes > 0))
    if len(reusable) <= _MIN_REALLOCATIONS:
        return
    keys = (objects.function << 8 | size_class(objects.bytes)) << 1 | objects.has("CL_MEM_COPY_HOST_PTR")
    for _, chosen in groups(keys[reusable]):
        rows = reusable[chosen]
        most_alive = max(int(memory.levels(rows, np.ones(len(rows), np.int64))[1].max()), 1)
        if len(again := rows[most_alive:]) >= max(_MIN_REALLOCATIONS, most_alive):
            yield again


def _excess_ns(durations_ns: Ints, is_first_use: Mask) -> float:
    """By medians, which a late compile or a checkpoint does not move."""
    firsts, others = durations_ns[is_first_use], durations_ns[~is_first_use]
    if min(len(firsts), len(others)) < _MIN_TO_COMPARE:
        return 0
    return max(float(np.median(firsts) - np.median(others)), 0) * len(firsts)
