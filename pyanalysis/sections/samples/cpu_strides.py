"""How far an access moves on a CPU, where one core runs a group's work-items one after another."""

import math

from pyanalysis.profile.accesses import LineFigures
from pyanalysis.profile.profile import Profile
from pyanalysis.profile.samples import LoopTime
from pyanalysis.profile.source_code import code_on, with_macros
from pyanalysis.profile.time_spent import Where

LINE_BYTES = 64
VECTOR_ITEMS = 8
SIDE_BY_SIDE = ("contiguous", "misaligned")


def is_in_loop(profile: Profile, access: LineFigures) -> bool:
    """Caches hold the lines of a few trips until the next work-item comes for them."""
    is_often = access.executions >= VECTOR_ITEMS * math.prod(profile.global_size)
    return is_often and not _has_barrier_in_loop(profile, access)


def _has_barrier_in_loop(profile: Profile, access: LineFigures) -> bool:
    """A core then runs one trip for all of a group's work-items before the next."""
    around = (one for one in profile.time_by_loop if (access.file, access.line) in lines_of(one))
    lines = min(map(lines_of, around), key=len, default=set())
    return "barrier" in with_macros(profile, "\n".join(code_on(profile, where) for where in lines))


def lines_of(loop: LoopTime | None) -> set[Where]:
    return {(loop.file, line) for line in range(loop.first_line, loop.last_line + 1)} if loop else set()


def step_bytes(profile: Profile, access: LineFigures) -> int:
    """From one run of it on a core to the next, if that leaves most of a cache line unused; else 0."""
    if (
        access.space != "global"
        or access.kind == "atomic"
        or 4 * (access.width_bytes or LINE_BYTES) > LINE_BYTES
    ):
        return 0
    if is_in_loop(profile, access):
        # Unless its neighbours want the rest of the line, no other order of the work would use it.
        step = access.trip_bytes if access.pattern in SIDE_BY_SIDE else 0
    else:
        step = access.pattern_bytes if access.pattern == "stride" and not access.trip_bytes else 0
        # The work-item may use the rest of the line in its other accesses, as with a struct's fields.
        same = (one for one in profile.lines if (one.argument, one.kind) == (access.argument, access.kind))
        if 4 * sum(one.bytes for one in same) > access.executions * LINE_BYTES:
            return 0
    return abs(step) if step and abs(step) >= LINE_BYTES else 0
