"""Which checkpoints are worth replaying."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np

from pyanalysis.trace.checkpoints import Checkpoint, checkpoints
from pyanalysis.trace.commands import State, read_commands
from pyanalysis.trace.launches import LaunchKey, launch_times
from pyanalysis.trace.process import Process
from pyanalysis.trace.reader import Trace

HOTTEST_KERNELS = 10
_MAX_SHAPES = 4
_ENOUGH_SHARE = 0.95
"""Of a kernel's device time, for the shapes that are replayed."""


@dataclass(frozen=True)
class Candidate:
    checkpoint: Checkpoint
    application_ns: int | None
    """The launch's own device time."""
    shape_ns: float
    """That of all launches of its kernel and shape, in every process."""
    kernel_ns: float

    @property
    def key(self) -> LaunchKey:
        return _key(self.checkpoint)


def _key(checkpoint: Checkpoint) -> LaunchKey:
    return LaunchKey(checkpoint.kernel.id, checkpoint.shape.global_size, checkpoint.shape.local_size)


def candidates(trace: Trace, pattern: str | None = None) -> list[Candidate]:
    """The checkpoints of the kernels that match: the hottest kernel first, and its hottest shape first."""
    shape_ns, kernel_ns = _heat(trace)
    found = []
    for process in trace.processes:
        own = [
            one for one in checkpoints(process) if pattern is None or fnmatchcase(one.kernel.name, pattern)
        ]
        times = _application_times(process, [one.command for one in own]) if own else {}
        found += [
            Candidate(one, times.get(one.command), shape_ns[_key(one)], kernel_ns[one.kernel.id])
            for one in own
        ]
    return sorted(found, key=lambda one: (-one.kernel_ns, one.checkpoint.kernel.id, -one.shape_ns))


def _heat(trace: Trace) -> tuple[defaultdict[LaunchKey, float], defaultdict[str, float]]:
    shape_ns: defaultdict[LaunchKey, float] = defaultdict(float)
    kernel_ns: defaultdict[str, float] = defaultdict(float)
    for process in trace.processes:
        for key, times in launch_times(process).items():
            # Where the driver gives no times, a work-item stands for a nanosecond.
            each_ns = (
                times.device_ns / times.timed_launches if times.timed_launches else np.prod(key.global_size)
            )
            shape_ns[key] += float(each_ns) * times.launches
            kernel_ns[key.kernel_id] += float(each_ns) * times.launches
    return shape_ns, kernel_ns


def _application_times(process: Process, command_ids: list[int]) -> dict[int, int]:
    times: dict[int, int] = {}
    for commands in read_commands(process):
        rows = np.isin(commands.id, command_ids) & (commands.state == State.TIMED)
        times |= zip(commands.id[rows].tolist(), commands.duration_ns[rows].tolist(), strict=True)
    return times


def hottest(ranked: list[Candidate]) -> list[Candidate]:
    """For each of the hottest kernels with a checkpoint, those of the shapes that take most of its time."""
    by_kernel: defaultdict[str, list[Candidate]] = defaultdict(list)
    for candidate in ranked:
        if candidate.checkpoint.skipped is None:
            by_kernel[candidate.checkpoint.kernel.id].append(candidate)
    return [one for own in list(by_kernel.values())[:HOTTEST_KERNELS] for one in _main_shapes(own)]


def skipped_among_hottest(ranked: list[Candidate]) -> list[Candidate]:
    """One checkpoint for each hot kernel that has only skipped ones, so that the user learns why."""
    by_kernel: dict[str, list[Candidate]] = {}
    for candidate in ranked:
        by_kernel.setdefault(candidate.checkpoint.kernel.id, []).append(candidate)
    hot = list(by_kernel.values())[:HOTTEST_KERNELS]
    return [own[0] for own in hot if all(one.checkpoint.skipped for one in own)]


def _main_shapes(ranked: list[Candidate]) -> Iterator[Candidate]:
    by_shape: defaultdict[LaunchKey, list[Candidate]] = defaultdict(list)
    for candidate in ranked:
        by_shape[candidate.key].append(candidate)
    covered_ns = 0.0
    for own in list(by_shape.values())[:_MAX_SHAPES]:
        yield from _distinct_launches(own)
        covered_ns += own[0].shape_ns
        if covered_ns >= _ENOUGH_SHARE * own[0].kernel_ns:
            return


def _distinct_launches(of_one_shape: list[Candidate]) -> list[Candidate]:
    """One process stands for the others, as one rank of a job does. Its longest launches come first."""
    times = Counter({one.checkpoint.process.path: 0 for one in of_one_shape})
    for one in of_one_shape:
        times[one.checkpoint.process.path] += one.application_ns or 0
    ((process, _),) = times.most_common(1)
    own = [one for one in of_one_shape if one.checkpoint.process.path == process]
    return sorted(own, key=lambda one: -(one.application_ns or 0))[:_MAX_SHAPES]
