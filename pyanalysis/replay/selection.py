"""Which checkpoints are worth replaying."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase

from pyanalysis.grouping import grouped
from pyanalysis.summary.kernel_times import kernel_times
from pyanalysis.summary.launch_scan import scan_launches
from pyanalysis.trace.checkpoints import Checkpoint, checkpoints
from pyanalysis.trace.reader import TraceReader

HOTTEST_KERNELS = 10
_MAX_SHAPES = 4
_MIN_COVERED_SHARE = 0.95
"""The share of a kernel's device time that its replayed shapes should cover."""


@dataclass(frozen=True)
class Candidate:
    checkpoint: Checkpoint
    application_ns: int | None
    """The launch's own device time."""
    shape_fraction: float = 0
    """The share of its kernel's time that launches of its shape took, in every process."""


def candidates(trace: TraceReader, pattern: str | None = None) -> list[Candidate]:
    """The checkpoints of the kernels that match, in the report's order of kernels and of their shapes."""
    by_process = [scan_launches(process) for process in trace.processes]
    fractions = {
        key: part for time in kernel_times(by_process).values() for key, part in time.fractions.items()
    }
    places = {key: place for place, key in enumerate(fractions)}
    found = (
        Candidate(one, launches.checkpointed_ns.get(one.command), fractions.get(one.key, 0))
        for process, launches in zip(trace.processes, by_process, strict=True)
        for one in checkpoints(process)
        if pattern is None or fnmatchcase(one.kernel.name, pattern)
    )
    return sorted(found, key=lambda one: places.get(one.checkpoint.key, len(places)))


def _hottest_kernels(ranked: Iterable[Candidate]) -> list[list[Candidate]]:
    return list(grouped((one.checkpoint.kernel.id, one) for one in ranked).values())[:HOTTEST_KERNELS]


def hottest(ranked: list[Candidate]) -> list[Candidate]:
    """For each of the hottest kernels with a checkpoint, those of the shapes that take most of its time."""
    usable = (one for one in ranked if one.checkpoint.skipped is None)
    return [one for own in _hottest_kernels(usable) for one in _main_shapes(own)]


def skipped_among_hottest(ranked: list[Candidate]) -> list[Candidate]:
    """One checkpoint for each hot kernel that has only skipped ones, so that the user learns why."""
    return [own[0] for own in _hottest_kernels(ranked) if all(one.checkpoint.skipped for one in own)]


def _main_shapes(ranked: list[Candidate]) -> Iterator[Candidate]:
    covered = 0.0
    for own in list(grouped((one.checkpoint.key, one) for one in ranked).values())[:_MAX_SHAPES]:
        yield from _distinct_launches(own)
        covered += own[0].shape_fraction
        if covered >= _MIN_COVERED_SHARE:
            return


def _distinct_launches(of_one_shape: list[Candidate]) -> list[Candidate]:
    """The busiest process represents the others, such as a job's ranks. Its longest launches come first."""
    by_process = grouped((one.checkpoint.process.path, one) for one in of_one_shape).values()
    busiest = max(by_process, key=lambda own: sum(one.application_ns or 0 for one in own))
    return sorted(busiest, key=lambda one: -(one.application_ns or 0))[:_MAX_SHAPES]
