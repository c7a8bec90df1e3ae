"""Which of a kernel's launches a profile stands for.

Shapes that differ only in their number of work-groups are a family. A profile stands for its own shape, and
for those of its family that are near it both in size and in time.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from pyanalysis.grouping import grouped
from pyanalysis.summary.totals import ShapeFigures

_REACH = 4
"""The layer's REACH_FACTOR. A launch that is so much larger or smaller may be held back by something else."""


@dataclass(frozen=True)
class Part:
    """The shapes that one shape's profile stands for."""

    profiled: ShapeFigures
    shapes: tuple[ShapeFigures, ...]
    """With `profiled` itself."""
    family: Sequence[ShapeFigures]

    @property
    def fraction(self) -> float:
        return _fraction(self.shapes)


@dataclass(frozen=True)
class FamilyFigures:
    """A profile's family. Field names are keys of the JSON report."""

    shapes: int
    launches: int
    median_ns: int | None
    """Of its launches, each taken at its shape's median."""
    timed_launches: int
    """With fewer than `launches`, the median and the share are estimates."""
    represented_launches: int
    """Those that the profile stands for. No launch counts for two profiles."""
    represented_fraction: float
    """Their share of the kernel's time."""
    origin: str = "application"


def family_figures(part: Part) -> FamilyFigures:
    launches, own = (sum(one.launches for one in shapes) for shapes in (part.family, part.shapes))
    timed = sum(one.timed_launches for one in part.family)
    return FamilyFigures(len(part.family), launches, median_ns(part.family), timed, own, part.fraction)


def divide(shapes: Iterable[ShapeFigures], profiled: Iterable[ShapeFigures]) -> list[Part]:
    """A kernel's shapes among those of them that are profiled, the part with the most time first.

    A shape within reach of several goes to the one whose size is near most of the time.
    """
    families = grouped((_family(one), one) for one in shapes)
    distinct = {id(one): one for one in profiled}
    reaches = [
        (one, [other for other in families[_family(one)] if _is_near_in_size(one, other)])
        for one in distinct.values()
    ]
    given, parts = set(distinct), []
    for one, near in sorted(reaches, key=lambda pair: (-_fraction(pair[1]), -pair[0].fraction)):
        others = [other for other in near if id(other) not in given and _is_near_in_time(one, other)]
        given.update(map(id, others))
        parts.append(Part(one, (one, *others), families[_family(one)]))
    return sorted(parts, key=lambda part: -part.fraction)


def median_ns(shapes: Iterable[ShapeFigures]) -> int | None:
    timed = sorted((one.percentiles.median_ns, one.launches) for one in shapes if one.percentiles)
    counts = list(accumulate(launches for _, launches in timed))
    return timed[bisect_left(counts, counts[-1] / 2)][0] if timed else None


def distance(one_ns: float | None, other_ns: float | None) -> float:
    """The factor between two times, which is infinite if either is unknown."""
    return max(one_ns / other_ns, other_ns / one_ns) if one_ns and other_ns else math.inf


def untypicality(
    shape: ShapeFigures | None, launch_ns: int | None, changes_memory: bool
) -> tuple[bool, float]:
    """Sorts the launches of a shape, the one that best stands for it first.

    That is the nearest to the median. Where slower launches take most of the time, it is the longest.
    """
    usual_ns = shape.percentiles.median_ns if shape and shape.percentiles else 0
    if shape and shape.steady_ns and usual_ns * shape.launches * 2 >= shape.steady_ns:
        return not changes_memory, distance(launch_ns, usual_ns)
    return not changes_memory, -(launch_ns or 0)


def _family(shape: ShapeFigures) -> object:
    return len(shape.global_size), shape.local_size


def _fraction(shapes: Iterable[ShapeFigures]) -> float:
    return math.fsum(one.fraction for one in shapes)


def _size_ratio(profiled: ShapeFigures, other: ShapeFigures) -> float:
    return other.work_items / (profiled.work_items or 1)


def _is_near_in_size(profiled: ShapeFigures, other: ShapeFigures) -> bool:
    return 1 / _REACH <= _size_ratio(profiled, other) <= _REACH


def _is_near_in_time(profiled: ShapeFigures, other: ShapeFigures) -> bool:
    """Its time may follow its size or stay as it is, as on an unfilled device, but not go far beyond."""
    if not (profiled.percentiles and other.percentiles):
        return True
    ratio = _size_ratio(profiled, other)
    own_ns, other_ns = profiled.percentiles.median_ns, other.percentiles.median_ns
    return own_ns * min(ratio, 1) / _REACH <= other_ns <= own_ns * max(ratio, 1) * _REACH
