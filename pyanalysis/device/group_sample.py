"""Run chosen work-groups of a launch in a small range, in which each sees its ids and sizes of the whole."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import Self

from pyanalysis.trace.kernels import Shape
from pyanalysis.trace.launches import Size

FEW_GROUPS = 4
"""The first, the last, and neighbours of the first."""
_MAX_CHOSEN_ITEMS = 64
_BARRIERS = ("barrier", "work_group_barrier")
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True)
class Portion:
    """The first `groups` of a sample, each as a work-group of `local_size`.

    Along an axis where that is less than the launch's, the first and the last work-items run.
    """

    groups: int
    local_size: Size

    @property
    def items(self) -> int:
        return self.groups * math.prod(self.local_size)

    @property
    def global_size(self) -> Size:
        """Oclgrind tells a work-item's group by dividing its linear id, so they lie along the last axis."""
        return (*self.local_size[:2], self.local_size[2] * self.groups)


@dataclass(frozen=True)
class GroupSample:
    """Sizes and ids have three axes, however few the launch has."""

    dimensions: int
    global_size: Size
    local_size: Size
    offset: Size
    groups: tuple[Size, ...]

    @classmethod
    def of(cls, shape: Shape, local_size: Size, max_groups: int, *, leading: bool) -> Self:
        """With `leading`, only work-groups near the origin, which tend to use the starts of the buffers."""
        whole, local = ((*size, 1, 1)[:3] for size in (shape.global_size, local_size))
        # OpenCL 2.0 allows smaller work-groups at the far edges, which one range cannot mix with others.
        counts = tuple(size // part for size, part in zip(whole, local, strict=True))
        candidates = (_near_the_origin if leading else _spread)(counts, max_groups)
        groups = tuple(dict.fromkeys(candidates))[:max_groups] if all(counts) else ()
        return cls(len(shape.global_size), whole, local, (*shape.global_offset, 0, 0)[:3], groups)

    @property
    def counts(self) -> Size:
        """The launch's work-groups along each axis."""
        return tuple(-(-size // part) for size, part in zip(self.global_size, self.local_size, strict=True))

    def portions(self, *, thinned: bool) -> list[Portion]:
        """What can be run, from the least to the most. With `thinned`, parts of work-groups come first."""
        few = min(FEW_GROUPS, len(self.groups)) if thinned else 1
        sides = (1 << power for power in range(1, max(self.local_size).bit_length() + 1)) if thinned else ()
        parts = [tuple(min(side, size) for size in self.local_size) for side in sides]
        found = [Portion(count, part) for part in parts[:1] for count in range(1, few)]
        found += [Portion(few, part) for part in parts]
        found += [Portion(count, self.local_size) for count in range(few, len(self.groups) + 1)]
        return list(dict.fromkeys(found))

    def global_id(self, portion: Portion, place: int, local_id: Sequence[int]) -> Size:
        """The id of a work-item in the group at that place of `groups`, as the application numbers it."""
        axes = zip(
            self._starts(self.groups[place]), local_id, portion.local_size, self.local_size, strict=True
        )
        ids = tuple(start + at + (0 if 2 * at < part else whole - part) for start, at, part, whole in axes)
        return ids[: self.dimensions]

    def _starts(self, group: Size) -> Size:
        return tuple(at * size + by for at, size, by in zip(group, self.local_size, self.offset, strict=True))

    def preamble(self) -> bytes:
        """OpenCL C to put before a source, which replaces the functions that would show the small range.

        Up to a barrier, a driver too may run some work-items before the others. There a thinned run ends.
        """

        def table(name: str, rows: Sequence[Size]) -> str:
            values = ", ".join("{" + ", ".join(f"{one}UL" for one in row) + "}" for row in rows)
            return f"static __constant size_t __clprof_{name}[][3] = {{{values}}};"

        def of_axis(sizes: Size, beyond: int) -> str:
            return "".join(f"d == {axis} ? {size}UL : " for axis, size in enumerate(sizes)) + f"{beyond}UL"

        def linear(scope: str, offset: Size, sizes: Size) -> str:
            x, y, z = (f"(__clprof_get_{scope}_id({axis}) - {by}UL)" for axis, by in enumerate(offset))
            return f"({z} * {sizes[1]}UL + {y}) * {sizes[0]}UL + {x}"

        is_thinned = " || ".join(f"get_local_size({d}) < {size}" for d, size in enumerate(self.local_size))
        functions = {
            ("size_t", "get_local_size", "uint d"): of_axis(self.local_size, 1),
            ("size_t", "get_enqueued_local_size", "uint d"): of_axis(self.local_size, 1),
            ("size_t", "get_local_id", "uint d"): (
                "get_local_id(d) + (2 * get_local_id(d) < get_local_size(d) ? 0 : "
                "__clprof_get_local_size(d) - get_local_size(d))"
            ),
            ("size_t", "get_local_linear_id", "void"): linear("local", (0, 0, 0), self.local_size),
            ("size_t", "get_group_id", "uint d"): "d < 3 ? __clprof_groups[get_group_id(2)][d] : 0",
            ("size_t", "get_global_id", "uint d"): (
                "d < 3 ? __clprof_starts[get_group_id(2)][d] + __clprof_get_local_id(d) : 0"
            ),
            ("size_t", "get_global_size", "uint d"): of_axis(self.global_size, 1),
            ("size_t", "get_num_groups", "uint d"): of_axis(self.counts, 1),
            ("size_t", "get_global_offset", "uint d"): of_axis(self.offset, 0),
            ("size_t", "get_global_linear_id", "void"): linear("global", self.offset, self.global_size),
            ("uint", "get_work_dim", "void"): str(self.dimensions),
        }
        lines = [
            table("groups", self.groups),
            table("starts", [self._starts(group) for group in self.groups]),
            *(
                f"static {result} __clprof_{name}({given}) {{ return {value}; }}"
                for (result, name, given), value in functions.items()
            ),
            f"static void __clprof_meet(void) {{ if ({is_thinned}) __builtin_unreachable(); }}",
            *(f"#define {name} __clprof_{name}" for _, name, _ in functions),
            *(f"#define {name}(...) (__clprof_meet(), {name}(__VA_ARGS__))" for name in _BARRIERS),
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


def _near_the_origin(counts: Size, most: int) -> Iterator[Size]:
    yield (0, 0, 0)
    yield from _neighbours((0, 0, 0), counts)
    yield from (_group_at(index, counts) for index in range(min(math.prod(counts), most)))


def _spread(counts: Size, most: int) -> Iterator[Size]:
    """Overruns are at the corners, and races between neighbours. The rest is spread evenly."""
    total = math.prod(counts)
    yield from ((0, 0, 0), _group_at(total - 1, counts))
    yield from _neighbours((0, 0, 0), counts)
    yield from product(*((0, count - 1) for count in counts))
    yield (middle := tuple(count // 2 for count in counts))
    yield from _neighbours(middle, counts)
    for step in range(1, most):
        yield (group := _group_at(int(step * _GOLDEN_RATIO % 1 * total), counts))
        yield from islice(_neighbours(group, counts), 1)
    yield from _near_the_origin(counts, most)
