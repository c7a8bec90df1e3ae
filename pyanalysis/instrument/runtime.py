"""The host's side of runtime.cl: the sizes that it is built with, and the buffers that it is given."""

from collections.abc import Sequence
from importlib import resources

import numpy as np
import numpy.typing as npt

from pyanalysis.instrument.rewriter.plan import Plan
from pyanalysis.rounding import round_up

STRIPES = 16
"""Work-groups add to different copies of the counters, so that fewer wait for one another."""

# Inlined recorders run several times faster, and take minutes to compile in the largest kernels.
_MAX_INLINED_GLOBAL_SITES = 64
_MAX_INLINED_SITES = 256
_MAX_PRIVATE_COUNTERS = 256
# CPU drivers keep a whole work-group's private memory on one thread's stack.
_MAX_GROUP_COUNTER_BYTES = 1 << 19


def stripe_length(plan: Plan) -> int:
    """Counters in one copy, padded to whole cache lines."""
    return round_up(plan.counters, 16)


def prelude(plan: Plan, group_items: int) -> bytes:
    spaces = [region.space for region in plan.regions]
    private_counters = min(_MAX_PRIVATE_COUNTERS, _MAX_GROUP_COUNTER_BYTES // (8 * group_items))
    sampled = [site.space for site in plan.sites if site.is_sampled]
    sizes = {
        "REGIONS": len(spaces),
        "FIRST_CONSTANT": spaces.count("global"),
        "FIRST_LOCAL": len(spaces) - spaces.count("local"),
        "COUNTERS": plan.counters,
        "STRIPES": STRIPES,
        "STRIPE": stripe_length(plan),
        "PRIVATE_COUNTERS": plan.counters <= private_counters,
        "INLINE": len(sampled) <= _MAX_INLINED_SITES,
        "INLINE_MARKS": sampled.count("global") <= _MAX_INLINED_GLOBAL_SITES,
        "POCL": plan.for_pocl,
        "PINS_SUB_GROUPS": plan.sub_group_size is not None,
        "UNGUARDS_BARRIERS": plan.unguards_barriers,
        "GENERIC": plan.uses_generic_pointers,
        "IMAGES": any(site.space == "image" for site in plan.sites),
    }
    defines = "".join(f"#define __clprof_{name} {int(value)}\n" for name, value in sizes.items())
    return defines.encode() + resources.files(__package__).joinpath("runtime.cl").read_bytes()


def settings(
    regions: Sequence[tuple[int, int]],
    seed: int = 0,
    room: int = 0,
    shares: Sequence[int] = (),
    *,
    also_counts: bool = False,
) -> npt.NDArray[np.uint64]:
    """`regions` has each one's size and first bit. With no `room` for records, the pass only counts."""
    mode = 1 + also_counts if room else 0
    return np.array([mode, seed, room, *(value for pair in regions for value in pair), *shares], np.uint64)
