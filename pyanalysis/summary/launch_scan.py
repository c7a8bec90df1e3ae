"""One process's launches, added up by kernel and shape."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from pyanalysis.summary.accumulators import CommandStats, ExampleLaunches, add_to
from pyanalysis.summary.dropped import dropped_commands
from pyanalysis.trace.commands import CommandWindow, State, read_commands
from pyanalysis.trace.kernels import Kernel
from pyanalysis.trace.launches import LaunchKey, LaunchSorter
from pyanalysis.trace.process import Process
from pyanalysis.trace.schema.checkpoint import CHECKPOINTS
from pyanalysis.trace.storage.arrays import Ints, joined


@dataclass(frozen=True)
class LaunchesInFlight:
    """Launches of one kernel that were enqueued and not seen to end."""

    kernel: str
    kernel_id: str
    launches: int
    first_launch_index: int


@dataclass(frozen=True)
class Launches:
    kernels: dict[str, Kernel]
    shapes: dict[LaunchKey, CommandStats] = field(default_factory=dict)
    """Launches that `--max-size` dropped have a key with no sizes."""
    examples: dict[LaunchKey, ExampleLaunches] = field(default_factory=dict)
    in_flight: dict[str, LaunchesInFlight] = field(default_factory=dict)
    """By kernel id."""
    checkpointed_ns: dict[int, int] = field(default_factory=dict)
    """The application's own time for each checkpointed launch, by its command's id."""


LaunchObserver = Callable[[CommandWindow, Sequence[tuple[LaunchKey, Ints]]], None]


def scan_launches(
    process: Process, *observers: Callable[[CommandWindow], None], of_launches: Sequence[LaunchObserver] = ()
) -> Launches:
    """Read the commands once. Observers are given every window too, `of_launches` with its launches' rows."""
    sorter, launched = LaunchSorter(process), set[str]()
    found = Launches(sorter.kernels)
    checkpointed = joined(list(process.batches(CHECKPOINTS, ["command"])), "command")
    for commands in read_commands(process, queued=bool(of_launches)):
        by_key, indices = sorter.sort(commands)
        firsts = _first_rows([(key, rows) for key, rows in by_key if key.kernel_id not in launched], indices)
        launched.update(firsts)
        for key, rows in by_key:
            stats = CommandStats.of(commands, rows, firsts.get(key.kernel_id))
            add_to(found.shapes, key, stats)
            add_to(found.examples, key, ExampleLaunches.of(commands, rows, indices))
            if stats.states[State.UNFINISHED]:
                _add_in_flight(found, key.kernel_id, indices[rows[commands.state[rows] == State.UNFINISHED]])
        found.checkpointed_ns.update(_durations(commands, checkpointed))
        for observe in observers:
            observe(commands)
        for observe_launches in of_launches:
            observe_launches(commands, by_key)
    for kernel, stats in dropped_commands(process):
        if isinstance(kernel, Kernel):
            found.kernels.setdefault(kernel.id, kernel)
            add_to(found.shapes, LaunchKey(kernel.id, (), None), stats)
    return found


def _first_rows(by_key: list[tuple[LaunchKey, Ints]], indices: Ints) -> dict[str, int]:
    """The row of each kernel's earliest launch in a window."""
    earliest = ((key.kernel_id, int(rows[indices[rows].argmin()])) for key, rows in by_key)
    return dict(sorted(earliest, key=lambda pair: -indices[pair[1]]))


def _add_in_flight(found: Launches, kernel_id: str, indices: Ints) -> None:
    launches, first = len(indices), int(indices.min())
    if before := found.in_flight.get(kernel_id):
        launches, first = launches + before.launches, min(first, before.first_launch_index)
    found.in_flight[kernel_id] = LaunchesInFlight(found.kernels[kernel_id].name, kernel_id, launches, first)


def _durations(commands: CommandWindow, ids: Ints) -> dict[int, int]:
    rows = np.searchsorted(commands.id, ids).clip(0, len(commands) - 1)
    rows = rows[(commands.id[rows] == ids) & (commands.state[rows] == State.TIMED)]
    return dict(zip(commands.id[rows].tolist(), commands.duration_ns[rows].tolist(), strict=True))
