"""Findings for CPUs alone, where one core runs a group's work-items one after another."""

import math
import re
from collections.abc import Iterator, Sequence

from pyanalysis.grouping import grouped
from pyanalysis.profile.accesses import LineFigures
from pyanalysis.profile.finding import Finding, about
from pyanalysis.profile.profile import Profile
from pyanalysis.profile.source_code import code_of_kernel, code_on
from pyanalysis.profile.time_spent import cpu_samples, headroom
from pyanalysis.sections.samples.bottleneck import cpu, totals
from pyanalysis.sections.samples.cpu_strides import (
    LINE_BYTES,
    SIDE_BY_SIDE,
    VECTOR_ITEMS,
    is_in_loop,
    lines_of,
    step_bytes,
)
from pyanalysis.sections.samples.findings.lines import cpu_time_by_line, on_lines, only
from pyanalysis.text import count, share

_VECTOR_BYTES = 32
_STEPS_BY_RANGE = re.compile("get_global_size|get_num_groups")
_LOOP_HEADER = re.compile(r"\bfor\s*\([^;]*;[^;]*;[^)]*\)")
_ASSIGNMENT = re.compile(r"\b(\w+)(?:\.\w+)?\s*([-+*/]?)=(?!=)([^;]*)")
_PASSES_ADDRESS = re.compile(r"[(,]\s*&\s*\w")
_FULL = 0.9
_FREQUENT = 0.1
"""A share of the busiest access's count. What runs less often does not decide how a loop can be written."""


def cache_stride(profile: Profile) -> Iterator[Finding]:
    if not (sampling := cpu_samples(profile)):
        return
    slow = cpu.missing_lines(profile, sampling, profile.rounds.units if profile.rounds else None)
    shares = cpu_time_by_line(profile, lambda one: cpu.kind_of(one) == "access")
    strided = (one for one in profile.lines if (one.file, one.line) in slow and step_bytes(profile, one))
    by_line = grouped(((one.file, one.line), one) for one in strided).values()
    leaders = (max(same, key=lambda one: (one.executions, one.kind == "load")) for same in by_line)
    for change, same in grouped((_unstrided(profile, one), one) for one in leaders).items():
        worst = max(same, key=lambda one: shares.get((one.file, one.line), 0))
        who = "Each trip of the loop" if is_in_loop(profile, worst) else "Each work-item"
        yield from on_lines(
            profile,
            "cache-stride",
            only(shares, ((one.file, one.line) for one in same)),
            f"{who} moves on {count(step_bytes(profile, worst), 'byte')} in `{worst.argument}`, and waits "
            f"for a cache line of which it uses {count(worst.width_bytes or 0, 'byte')}",
            change,
            removable=1 - (worst.width_bytes or 0) / LINE_BYTES,
        )


def _unstrided(profile: Profile, access: LineFigures) -> str:
    if not is_in_loop(profile, access) and len(profile.global_size) == 1:
        return "Pack the elements that it uses, so that neighbouring work-items find theirs side by side."
    if not is_in_loop(profile, access):
        if any(other.wants_the_order_of(access) for other in profile.lines):
            return "Let each work-item move a block of 8×8 elements, and read and write whole rows of it."
        return "Let get_global_id(0) choose neighbouring elements: swap the indices or the layout."
    sharing = LINE_BYTES // (access.width_bytes or 4)
    neighbours = "16 neighbours, with vload16" if sharing >= 16 else f"{sharing} neighbours in each trip"
    if access.trip_bytes == profile.global_size[0] * (access.width_bytes or 0) and _STEPS_BY_RANGE.search(
        code_of_kernel(profile)
    ):
        return (
            "If any work-item may take any element, give each one contiguous chunk. Otherwise let each do "
            f"the work of {neighbours}."
        )
    return f"Let each work-item do the work of {neighbours}, or store the array transposed."


def work_group_size(profile: Profile) -> Iterator[Finding]:
    sampling, items = cpu_samples(profile), math.prod(profile.local_size or [VECTOR_ITEMS])
    if not sampling or items >= VECTOR_ITEMS or profile.resources.has_required_size:
        return
    # The driver's time also holds what any launch costs, which larger groups would not save.
    launching = profile.size.launching_fraction if profile.size else 0
    if (driver := 1 - sampling.kernel_fraction - launching) < totals.MIN_DOMINANT_SHARE or not profile.rounds:
        return
    is_chosen = profile.local_size_source != "application"
    evidence = (
        f"{'The driver cuts the range into' if is_chosen else 'It has'} "
        f"{count(profile.rounds.work_groups, 'work-group')} of {count(items, 'work-item')}, "
        f"and {share(driver, 1)} of the time goes to starting them."
    )
    change = "Use a local size such as 256; round the global size up to it, and test the index in the kernel."
    yield about(profile, "work-group-size", evidence, change, driver, origin="replay", is_of_device=True)


def not_vectorised(profile: Profile) -> Iterator[Finding]:
    if not (cpu_samples(profile) and profile.bottleneck and profile.bottleneck.cause == "scalar-code"):
        return
    if not (profile.totals and (change := _vectorised(profile))):
        return
    computing = {(one.file, one.line) for one in profile.arithmetic}
    shares = only({(one.file, one.line): one.scalar_fraction for one in profile.time_by_line}, computing)
    if (scalar := sum(shares.values())) >= totals.MIN_DOMINANT_SHARE:
        is_double = 2 * profile.totals.flops_by_precision["double"] > profile.totals.flops
        yield from on_lines(
            profile,
            "not-vectorised",
            shares,
            "The compiled code works on one value at a time",
            change.format("double8" if is_double else "float8"),
            removable=min(1 - (8 if is_double else 4) / _VECTOR_BYTES, headroom(profile) / scalar),
            is_symptom=True,
        )


def _vectorised(profile: Profile) -> str | None:
    """The change, with a gap for the type. None unless its accesses and branches let lanes stay together."""
    counts = [*(one.executions for one in profile.lines), *(one.executions for one in profile.branches)]
    often = _FREQUENT * max(counts, default=0)
    special = [one for one in profile.lines if one.space in ("local", "image") or one.kind == "atomic"]
    accesses = [one for one in profile.lines if one.executions >= often]
    branches = [one for one in profile.branches if one.executions >= often]
    if any(one.width_bytes not in (4, 8) or one in special for one in accesses):
        return None
    wave_size = profile.coalescing.wave_size if profile.coalescing else 1
    filled = min(math.prod(profile.local_size or ()) / wave_size, 1)
    agree = all(
        one.is_short
        or (one.active_lane_fraction or 0) * (1 - (one.idle_lane_fraction or 0)) >= _FULL * filled
        for one in branches
    )
    if agree and not special and all(one.pattern in (*SIDE_BY_SIDE, "broadcast") for one in accesses):
        return "Let each work-item do the work of 8 neighbours, as one {}, and launch an eighth as many."
    is_straight = all(one.is_short or one.kind == "loop" for one in branches)
    # Without an access, only branches that agree show that the loop is a counted one.
    in_step = (accesses or agree) and all(one.trip_bytes in (0, one.width_bytes) for one in accesses)
    if is_straight and in_step and not _is_recurrence(profile, accesses):
        means = "with vload8 and a {}" if accesses else "as one {}"
        return f"Do 8 trips of the loop at once, {means}. A sum may then round differently."
    return None


def _is_recurrence(profile: Profile, accesses: Sequence[LineFigures]) -> bool:
    """Whether a trip needs what the one before has computed, other than a sum that it only adds to."""
    stores = [one for one in accesses if one.kind == "store" and one.trip_bytes]
    if any(
        one.kind == "load" and one.trip_bytes and one.argument == store.argument and one.text != store.text
        for store in stores
        for one in accesses
    ):
        return True
    often = _FREQUENT * max((one.flops for one in profile.arithmetic), default=0)
    lines = {(one.file, one.line) for one in profile.arithmetic if one.flops >= often}
    if not accesses:
        # The values come from somewhere: perhaps from a generator's integers, or back from a function.
        lines |= lines_of(totals.hot_loop(profile))
    code = _LOOP_HEADER.sub(" ", "\n".join(code_on(profile, where) for where in sorted(lines)))
    if not accesses and _PASSES_ADDRESS.search(code):
        return True
    for found in _ASSIGNMENT.finditer(code):
        name, operator, value = found.groups()
        own = re.compile(rf"\b{name}\b")
        if any(one[1] == name for one in _ASSIGNMENT.finditer(code, 0, found.start())):
            continue
        if added := re.match(rf"\s*{name}\s*[-+](.*)", value, re.DOTALL) if not operator else None:
            operator, value = "+", added[1]
        is_read_first = own.search(code, 0, found.start()) or own.search(value)
        if is_read_first or (operator and (stores or own.search(code, found.end()))):
            return True
    return False
