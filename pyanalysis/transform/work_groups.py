"""Which local sizes are worth trying, and a kernel's `reqd_work_group_size`."""

import itertools
import math
from collections.abc import Sequence

from pyanalysis.instrument.frontend.syntax import Node
from pyanalysis.text import sizes
from pyanalysis.trace.launches import Size
from pyanalysis.transform.change import Stage, Target
from pyanalysis.transform.kernel import KernelSource
from pyanalysis.transform.written import Token

ADVICE = ("partial-wave", "too-few-work-groups", "work-group-size")
_GROUPS_THAT_FILL_A_UNIT = 16
"""With fewer whole waves than this for each compute unit, groups smaller than a wave can pay."""
_CPU_VECTOR_ITEMS = 8


def fits(target: Target, size: Size) -> bool:
    within = all(1 <= one <= most for one, most in zip(size, target.max_local_size, strict=False))
    return within and math.prod(size) <= target.max_group_items


def sizes_dividing(target: Target, ranges: Sequence[Size]) -> list[Size]:
    """For each axis, the divisors nearest to the powers of two."""
    items = math.prod(ranges[0])
    is_small = items < target.compute_units * target.wave_items * _GROUPS_THAT_FILL_A_UNIT
    fewest = 1 if is_small else _CPU_VECTOR_ITEMS if target.is_cpu else target.wave_items
    found = (itertools.product(*(_divisors(one, target.max_group_items) for one in axes)) for axes in ranges)
    return [
        size
        for size in dict.fromkeys(itertools.chain(*found))
        if fits(target, size) and math.prod(size) >= fewest
    ]


def _divisors(items: int, most: int) -> list[int]:
    divisors = [size for size in range(1, min(items, most) + 1) if items % size == 0]
    nearest = (
        min(divisors, key=lambda size: abs(math.log2(size) - power)) for power in range(most.bit_length())
    )
    return sorted(set(nearest))


def position(size: Size) -> tuple[float, ...]:
    return tuple(round(math.log2(one)) for one in size)


def probes(target: Target, legal: Sequence[Size]) -> set[Size]:
    """A CPU's driver compiles for each size, so only a few are tried at first. On a GPU they are cheap."""
    return spread(target, legal) if target.is_cpu or any(len(one) > 2 for one in legal) else set(legal)


def spread(target: Target, legal: Sequence[Size]) -> set[Size]:
    """A few that lie far apart."""
    if not legal:
        return set()
    shapes = [(256, 1, 1), (32, 1, 1), (16, 16, 1), (4, 16, 1), (1, 32, 1)]
    shapes += [] if target.is_cpu else [(32, 4, 1), (32, 4, 4), (8, 8, 4), (64, 2, 1), (128, 1, 1)]
    # In one dimension, the shapes that would be tall are small instead.
    wanted = (shape[: len(legal[0])] for shape in shapes)
    return {min(legal, key=lambda size: math.dist(position(size), position(one))) for one in wanted}


def cause(target: Target) -> str:
    return f"Groups of {sizes(target.local_size)} do not suit it on this device."


def stage(target: Target, *, is_quick: bool = False) -> Stage:
    fewest = _CPU_VECTOR_ITEMS if target.is_cpu else target.wave_items
    if math.prod(target.local_size) < fewest:
        return Stage.URGENT
    return Stage.QUICK_LAUNCH if is_quick else Stage.LAUNCH


def required_size_attribute(kernel: KernelSource) -> tuple[Node, list[list[Token]]] | None:
    """The attribute with the tokens of its three sizes, if the kernel's definition spells it out."""
    for child in kernel.entry.children:
        tokens = (
            kernel.unit.tokens(child) if child.kind.is_attribute() and kernel.unit.plain_span(child) else []
        )
        if tokens and tokens[0].word == "reqd_work_group_size":
            runs = itertools.groupby(tokens[2:-1], key=lambda token: token.word == ",")
            given = [list(run) for is_comma, run in runs if not is_comma]
            return (child, given) if len(given) == 3 else None
    return None
