"""Which checkpoints are worth replaying."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import accumulate

from pyanalysis.grouping import grouped
from pyanalysis.summary import families
from pyanalysis.summary.kernel_times import kernel_times
from pyanalysis.summary.launch_scan import scan_launches
from pyanalysis.summary.totals import ShapeFigures, first_examples, shape_figures
from pyanalysis.trace.checkpoints import Checkpoint, checkpoints
from pyanalysis.trace.launches import LaunchKey
from pyanalysis.trace.reader import TraceReader

HOTTEST_KERNELS = 10
_MAX_SHAPES = 4
_MIN_COVERED_SHARE = 0.95
"""The replayed launches should stand for this share of the time that all of a kernel's checkpoints do."""
_TYPICAL_FACTOR = 1.5


@dataclass(frozen=True)
class Candidate:
    checkpoint: Checkpoint
    application_ns: int | None
    """The launch's own device time."""
    part: families.Part | None = None
    """The launches, of every process, that the checkpoints of its shape stand for."""

    @property
    def fraction(self) -> float:
        """Their share of the kernel's time."""
        return self.part.fraction if self.part else 0


def candidates(trace: TraceReader, pattern: str | None = None) -> list[Candidate]:
    """The checkpoints of the kernels that match, in the report's order of kernels and of profiles."""
    by_process = [scan_launches(process) for process in trace.processes]
    by_kernel = grouped(
        (one.kernel.id, Candidate(one, launches.checkpointed_ns.get(one.command)))
        for process, launches in zip(trace.processes, by_process, strict=True)
        for one in checkpoints(process)
        if pattern is None or fnmatchcase(one.kernel.name, pattern)
    )
    examples, found = first_examples(by_process), []
    for kernel, time in kernel_times(by_process).items():
        if own := by_kernel.pop(kernel.id, None):
            found += _ranked(own, shape_figures(time, examples))
    return found + [one for own in by_kernel.values() for one in own]


def _ranked(own: list[Candidate], shapes: dict[LaunchKey, ShapeFigures]) -> list[Candidate]:
    usable = {one.checkpoint.key for one in own if one.checkpoint.skipped is None}
    divided = families.divide(shapes.values(), (shape for key, shape in shapes.items() if key in usable))
    parts = {id(part.profiled): part for part in divided}
    places = {key: place for place, key in enumerate(shapes)}

    def rank(one: Candidate) -> tuple[float, int, tuple[bool, float]]:
        key, changes_memory = one.checkpoint.key, one.checkpoint.changes_memory
        oddness = families.untypicality(shapes.get(key), one.application_ns, changes_memory)
        return -one.fraction, places.get(key, len(places)), oddness

    return sorted((replace(one, part=parts.get(id(shapes.get(one.checkpoint.key)))) for one in own), key=rank)


def _hottest_kernels(ranked: Iterable[Candidate]) -> list[list[Candidate]]:
    return list(grouped((one.checkpoint.kernel.id, one) for one in ranked).values())[:HOTTEST_KERNELS]


def hottest(ranked: list[Candidate]) -> list[Candidate]:
    """For each of the hottest kernels with a checkpoint, those that stand for most of its time."""
    usable = (one for one in ranked if one.checkpoint.skipped is None)
    return [one for own in _hottest_kernels(usable) for one in _main_shapes(own)]


def skipped_among_hottest(ranked: list[Candidate]) -> list[Candidate]:
    """One checkpoint for each hot kernel that has only skipped ones, so that the user learns why."""
    return [own[0] for own in _hottest_kernels(ranked) if all(one.checkpoint.skipped for one in own)]


def _main_shapes(ranked: list[Candidate]) -> Iterator[Candidate]:
    """The checkpoints that stand for most time, and one near its family's median if none of them is."""
    by_shape = list(grouped((one.checkpoint.key, one) for one in ranked).values())
    wanted = _MIN_COVERED_SHARE * sum(own[0].fraction for own in by_shape)
    covered = list(accumulate(own[0].fraction for own in by_shape))
    chosen = by_shape[: min(bisect_left(covered, wanted) + 1, _MAX_SHAPES)]
    if part := ranked[0].part:
        usual_ns = part.family.median_ns
        typical = [
            own
            for own in by_shape
            if own[0].part
            and own[0].part.family is part.family
            and families.distance(own[0].application_ns, usual_ns) <= _TYPICAL_FACTOR
        ]
        chosen += [own for own in typical[:1] if own not in chosen]
    for own in chosen:
        yield from _distinct_launches(own)


def _distinct_launches(of_one_shape: list[Candidate]) -> list[Candidate]:
    """The most typical, a much longer one, and the first, which another run has too, for `diff` to compare.

    The busiest process represents the others, such as a job's ranks.
    """
    by_process = grouped((one.checkpoint.process.path, one) for one in of_one_shape).values()
    busiest = max(by_process, key=lambda own: sum(one.application_ns or 0 for one in own))
    longest = max(busiest, key=lambda one: one.application_ns or 0)
    if families.distance(longest.application_ns, busiest[0].application_ns) <= _TYPICAL_FACTOR:
        longest = busiest[0]
    first = min(busiest, key=lambda one: one.checkpoint.launch_index)
    return [one for one in busiest if one is busiest[0] or one is longest or one is first]
