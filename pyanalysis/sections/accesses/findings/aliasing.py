"""The finding about sums that stay in memory because buffers may overlap."""

import math
import re
from collections.abc import Iterator

from pyanalysis.profile.accesses import LineFigures
from pyanalysis.profile.finding import Finding, about
from pyanalysis.profile.profile import Profile
from pyanalysis.profile.source_code import code_of_kernel
from pyanalysis.profile.time_spent import (
    GLOBAL_STALLS,
    headroom,
    idle_load_store_share,
    stalls_by_line,
)
from pyanalysis.sections.accesses.findings.waste import (
    MIN_REPEATS,
    memory_name,
    memory_work,
)
from pyanalysis.sections.accesses.tables import REGIONS

_ORDERS_ACCESSES = re.compile(r"restrict|volatile|barrier|fence|atom(ic)?_", re.IGNORECASE)


def possible_aliasing(profile: Profile) -> Iterator[Finding]:
    """A GPU's advice. On a CPU the store costs next to nothing, and only a trial shows a gain."""
    sums = [line for line in profile.lines if _is_sum_in_memory(profile, line)]
    if not sums or _ORDERS_ACCESSES.search(code_of_kernel(profile)):
        return
    addresses = [row["address"] for row in profile.tables.rows(REGIONS) if row["space"] == "global"]
    if len(set(addresses)) < len(addresses):
        return
    worst, lines = max(sums, key=lambda line: line.executions), {(line.file, line.line) for line in sums}
    waits = stalls_by_line(profile, GLOBAL_STALLS)
    # Without that counter, wasted sectors are taken to keep the unit busy.
    idle = idle_load_store_share(profile)
    wasteful = (one for one in profile.lines if (one.file, one.line) in lines and one.waste)
    room = min(
        headroom(profile), min((one.efficiency or 1 for one in wasteful), default=1) if idle is None else idle
    )
    is_one_of_several = len({one.text for one in sums if one.argument == worst.argument}) > 1
    yield about(
        profile,
        "possible-aliasing",
        f"{memory_name(worst)} may overlap the other buffers, so this sum is stored on every trip, and each "
        "load waits for that store.",
        "If they never overlap, keep each sum in a private variable. For two in one buffer, "
        "`restrict` is not enough."
        if is_one_of_several
        else "If they never overlap, add `restrict` to the pointers, or keep the sum in a private variable.",
        min(sum(waits.get(where, 0) for where in lines), room) if waits else None,
        worst,
        other_lines=lines,
        weight=sum(line.transactions or 0 for line in profile.lines if (line.file, line.line) in lines)
        / (memory_work(profile) or math.inf),
        origin=worst.origin,
    )


def _is_sum_in_memory(profile: Profile, store: LineFigures) -> bool:
    """Whether it updates few elements again and again, beside loads of another buffer."""
    written = profile.totals and profile.totals.distinct_bytes_written
    if not (written and profile.coalescing) or (store.kind, store.space) != ("store", "global"):
        return False
    # Where the compiled code was counted, it shows whether the compiler has kept the sum in a register.
    stores = (
        store.executions if store.basis == "source" else (store.requests or 0) * profile.coalescing.wave_size
    )
    if min(stores, store.executions) * (store.width_bytes or 0) < MIN_REPEATS * written:
        return False
    loads = [one for one in profile.lines if one.kind == "load" and one.space == "global"]
    return any((one.line, one.text) == (store.line, store.text) for one in loads) and any(
        one.argument != store.argument and one.executions >= store.executions for one in loads
    )
