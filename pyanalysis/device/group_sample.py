"""Run chosen work-groups of a launch in a small range, in which each sees its ids and sizes of the whole."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import Self

from pyanalysis.trace.kernels import Shape
from pyanalysis.trace.launches import Size

MAX_GROUPS = 64
_MAX_CHOSEN_ITEMS = 64
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True)
class GroupSample:
    """Any leading part of `groups` can be run. Sizes and ids have three axes, however few the launch has."""

    dimensions: int
    global_size: Size
    local_size: Size
    offset: Size
    groups: tuple[Size, ...]

    @classmethod
    def of(cls, shape: Shape, local_size: Size, *, leading: bool) -> Self:
        """With `leading`, only work-groups near the origin, which tend to use the starts of the buffers."""
        whole, local = ((*size, 1, 1)[:3] for size in (shape.global_size, local_size))
        # OpenCL 2.0 allows smaller work-groups at the far edges, which one range cannot mix with others.
        counts = tuple(size // part for size, part in zip(whole, local, strict=True))
        candidates = _near_the_origin(counts) if leading else _spread(counts)
        groups = tuple(dict.fromkeys(candidates))[:MAX_GROUPS] if all(counts) else ()
        return cls(len(shape.global_size), whole, local, (*shape.global_offset, 0, 0)[:3], groups)

    @property
    def counts(self) -> Size:
        """The launch's work-groups along each axis."""
        return tuple(-(-size // part) for size, part in zip(self.global_size, self.local_size, strict=True))

    def range_of(self, group_count: int) -> Size:
        """Oclgrind tells a work-item's group by dividing its linear id, so they lie along the last axis."""
        return (*self.local_size[:2], self.local_size[2] * group_count)

    def global_id(self, place: int, local_id: Sequence[int]) -> Size:
        """Of a work-item in the work-group at that place of `groups`, as the application numbers it."""
        starts = self._starts(self.groups[place])
        return tuple(start + step for start, step in zip(starts, local_id, strict=True))[: self.dimensions]

    def _starts(self, group: Size) -> Size:
        return tuple(at * size + by for at, size, by in zip(group, self.local_size, self.offset, strict=True))

    def preamble(self) -> bytes:
        """OpenCL C to put before a source, which replaces the functions that would show the small range."""

        def table(name: str, rows: Sequence[Size]) -> str:
            values = ", ".join("{" + ", ".join(f"{one}UL" for one in row) + "}" for row in rows)
            return f"static __constant size_t __clprof_{name}[][3] = {{{values}}};"

        def of_axis(sizes: Size, beyond: int) -> str:
            return "".join(f"d == {axis} ? {size}UL : " for axis, size in enumerate(sizes)) + f"{beyond}UL"

        x, y, z = (f"(__clprof_get_global_id({axis}) - {by}UL)" for axis, by in enumerate(self.offset))
        width, height, _ = self.global_size
        functions = {
            ("size_t", "get_group_id", "uint d"): "d < 3 ? __clprof_groups[get_group_id(2)][d] : 0",
            ("size_t", "get_global_id", "uint d"): (
                "d < 3 ? __clprof_starts[get_group_id(2)][d] + get_local_id(d) : 0"
            ),
            ("size_t", "get_global_size", "uint d"): of_axis(self.global_size, 1),
            ("size_t", "get_num_groups", "uint d"): of_axis(self.counts, 1),
            ("size_t", "get_global_offset", "uint d"): of_axis(self.offset, 0),
            ("size_t", "get_global_linear_id", "void"): f"({z} * {height}UL + {y}) * {width}UL + {x}",
            ("uint", "get_work_dim", "void"): str(self.dimensions),
        }
        lines = [
            table("groups", self.groups),
            table("starts", [self._starts(group) for group in self.groups]),
            *(
                f"static {result} __clprof_{name}({given}) {{ return {value}; }}"
                for (result, name, given), value in functions.items()
            ),
            *(f"#define {name} __clprof_{name}" for _, name, _ in functions),
        ]
        return "".join(f"{line}\n" for line in lines).encode()


def any_local_size(global_size: Size) -> Size:
    """One that a driver could choose, and small enough to be quick."""
    sizes: list[int] = []
    for extent in global_size:
        room = _MAX_CHOSEN_ITEMS // math.prod(sizes)
        sizes.append(next(size for size in range(room, 0, -1) if extent % size == 0))
    return tuple(sizes)


def _group_at(index: int, counts: Size) -> Size:
    return index % counts[0], index // counts[0] % counts[1], index // (counts[0] * counts[1])


def _neighbours(group: Size, counts: Size) -> Iterator[Size]:
    for axis in range(3):
        if group[axis] + 1 < counts[axis]:
            yield tuple(at + (other == axis) for other, at in enumerate(group))


def _near_the_origin(counts: Size) -> Iterator[Size]:
    yield (0, 0, 0)
    yield from _neighbours((0, 0, 0), counts)
    yield from (_group_at(index, counts) for index in range(min(math.prod(counts), MAX_GROUPS)))


def _spread(counts: Size) -> Iterator[Size]:
    """Overruns are at the corners, and races between neighbours. The rest is spread evenly."""
    total = math.prod(counts)
    yield from ((0, 0, 0), _group_at(total - 1, counts))
    yield from _neighbours((0, 0, 0), counts)
    yield from product(*((0, count - 1) for count in counts))
    yield (middle := tuple(count // 2 for count in counts))
    yield from _neighbours(middle, counts)
    for step in range(1, MAX_GROUPS):
        yield (group := _group_at(int(step * _GOLDEN_RATIO % 1 * total), counts))
        yield from islice(_neighbours(group, counts), 1)
    yield from _near_the_origin(counts)
