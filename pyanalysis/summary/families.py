"""Which of a kernel's launches a profile stands for.

Shapes that differ only in their number of work-groups are a family. A profile stands for its own shape, and
for those of its family that are near it both in size and in time.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from pyanalysis.grouping import grouped
from pyanalysis.summary.totals import ShapeFigures

_REACH = 4
"""The layer's REACH_FACTOR. A launch that is so much larger or smaller may be held back by something else."""


class Family:
    """Its totals are worked out once, since each of thousands of shapes may have a profile."""

    def __init__(self, shapes: Iterable[ShapeFigures]) -> None:
        self.shapes = sorted(shapes, key=_work_items)
        self.launches = sum(one.launches for one in self.shapes)
        self.timed_launches = sum(one.timed_launches for one in self.shapes)
        self._running_fractions = [0, *accumulate(one.fraction for one in self.shapes)]

    @cached_property
    def median_ns(self) -> int | None:
        timed = sorted((one.percentiles.median_ns, one.launches) for one in self.shapes if one.percentiles)
        counts = list(accumulate(launches for _, launches in timed))
        return timed[bisect_left(counts, counts[-1] / 2)][0] if timed else None

    def fraction_near(self, profiled: ShapeFigures) -> float:
        near = _near_in_size(profiled, self.shapes)
        return float(self._running_fractions[near.stop] - self._running_fractions[near.start])


@dataclass(frozen=True)
class Part:
    """The shapes that one shape's profile stands for."""

    profiled: ShapeFigures
    shapes: tuple[ShapeFigures, ...]
    """The shapes that the profile stands for, its own among them."""
    family: Family

    @property
    def fraction(self) -> float:
        return math.fsum(one.fraction for one in self.shapes)


@dataclass(frozen=True)
class FamilyFigures:
    """A profile's family. Field names are keys of the JSON report."""

    shapes: int
    launches: int
    median_ns: int | None
    """The median of its launches, each taken at its shape's median."""
    timed_launches: int
    """With fewer than `launches`, the median and the share are estimates."""
    represented_launches: int
    """The launches that the profile stands for. No launch counts for two profiles."""
    represented_fraction: float
    """Their share of the kernel's time."""
    origin: str = "application"


def family_figures(part: Part) -> FamilyFigures:
    family, own = part.family, sum(one.launches for one in part.shapes)
    return FamilyFigures(
        len(family.shapes), family.launches, family.median_ns, family.timed_launches, own, part.fraction
    )


def divide(shapes: Iterable[ShapeFigures], profiled: Iterable[ShapeFigures]) -> list[Part]:
    """A kernel's shapes among those of them that are profiled, the part with the most time first.

    A shape within reach of several goes to the one whose size is near most of the time.
    """
    families = {key: Family(own) for key, own in grouped((_family(one), one) for one in shapes).items()}
    distinct = {id(one): one for one in profiled}
    free = {key: [one for one in own.shapes if id(one) not in distinct] for key, own in families.items()}
    parts = []
    for one in sorted(
        distinct.values(), key=lambda one: (-families[_family(one)].fraction_near(one), -one.fraction)
    ):
        left = free[_family(one)]
        near = _near_in_size(one, left)
        others = [other for other in left[near] if _is_near_in_time(one, other)]
        left[near] = [other for other in left[near] if not _is_near_in_time(one, other)]
        parts.append(Part(one, (one, *others), families[_family(one)]))
    return sorted(parts, key=lambda part: -part.fraction)


def distance(one_ns: float | None, other_ns: float | None) -> float:
    """The factor between two times, which is infinite if either is unknown."""
    return max(one_ns / other_ns, other_ns / one_ns) if one_ns and other_ns else math.inf


def is_far_shorter(launch_ns: int | None, usual_ns: int | None) -> bool:
    """Whether a launch, such as a warm-up, did too little to speak for the others of its shape."""
    return bool(launch_ns and usual_ns and launch_ns * _REACH < usual_ns)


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


def _work_items(shape: ShapeFigures) -> int:
    return shape.work_items


def _near_in_size(profiled: ShapeFigures, by_size: Sequence[ShapeFigures]) -> slice:
    return slice(
        bisect_left(by_size, profiled.work_items / _REACH, key=_work_items),
        bisect_right(by_size, profiled.work_items * _REACH, key=_work_items),
    )


def _is_near_in_time(profiled: ShapeFigures, other: ShapeFigures) -> bool:
    """Its time may follow its size or stay as it is, as on an unfilled device, but not go far beyond."""
    if not (profiled.percentiles and other.percentiles):
        return True
    ratio = other.work_items / (profiled.work_items or 1)
    own_ns, other_ns = profiled.percentiles.median_ns, other.percentiles.median_ns
    return own_ns * min(ratio, 1) / _REACH <= other_ns <= own_ns * max(ratio, 1) * _REACH
