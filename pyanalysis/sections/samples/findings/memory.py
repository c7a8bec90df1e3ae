"""Findings about waiting: for atomics, for private memory, and for one work-item."""

import math
import re
from collections.abc import Iterator, Sequence

from pyanalysis.grouping import grouped
from pyanalysis.profile.accesses import LineFigures
from pyanalysis.profile.finding import Finding
from pyanalysis.profile.profile import Profile
from pyanalysis.profile.source_code import code_of_kernel, code_on
from pyanalysis.profile.time_spent import (
    GLOBAL_STALLS,
    Where,
    cpu_samples,
    gpu_samples,
    headroom,
    stalls_by_line,
)
from pyanalysis.sections.samples.bottleneck import gpu, totals
from pyanalysis.sections.samples.bottleneck.cpu import kind_of
from pyanalysis.sections.samples.findings.lines import (
    cpu_time_by_line,
    instructions_by_line,
    is_only_counted,
    on_lines,
    only,
)
from pyanalysis.text import count, listed, place

_MIN_UPDATES = 32
"""The updates of each word. With fewer than a wave has lanes, adding up beforehand has little to merge."""
_GROUP_UPDATES = 1 / 4
"""With fewer atomics than this for each work-item, the kernel has merged its updates already."""
_MANY_ACCESSES = 1 / 3
"""A share of the global ones: an atomic for each two loads."""
_COMPARE_AND_SWAP = re.compile(r"cmpxchg|compare_exchange")
_RESULT_READ = re.compile(r"([=+\[(,]|\breturn)\s*atom(ic)?_(fetch_)?(inc|add)")
_ARRAY = re.compile(r"\b(\w+)\s*\[[^\];]+\]")
_UPDATE = re.compile(
    r"\b(?P<name>\w+)(?:\s*\[(?:[^\[\];]|\[[^\];]*\])*\])+\s*"
    r"(?:(?:[-+*/%&|^]|<<|>>)=|\+\+|--|=(?!=)[^;]*?\b(?P=name)\s*\[)|(?:\+\+|--)\s*(?P<stepped>\w+)\s*\["
)
_DECLARATION = re.compile(
    r"(?:^|(?<=[;{}]))\s*(?:(?:const|private|__private|unsigned)\s+)*"
    r"(?!(?:return|else|do|(?:__)?(?:local|constant|global))\b)\w+\s+\w+\s*[\[=,][^;]*"
)


def atomic_contention(profile: Profile) -> Iterator[Finding]:
    atomics = [one for one in profile.lines if (one.kind, one.space) == ("atomic", "global")]
    crowded = [one for one in atomics if one.executions >= _MIN_UPDATES * _words_reached(profile, one)]
    if not crowded or _are_merged(profile, atomics):
        return
    busiest = max(crowded, key=lambda one: one.executions)
    is_loop = _COMPARE_AND_SWAP.search(busiest.text)
    yield from on_lines(
        profile,
        "atomic-contention",
        _atomics_by_line(profile, crowded),
        f"{count(busiest.executions, 'compare-and-swap' if is_loop else 'atomic')} take turns at "
        f"{count(_words_reached(profile, busiest), 'word')} of `{busiest.argument}`"
        + ", and each that loses is repeated"
        * bool(is_loop),
        _fewer_atomics(profile, busiest),
        counted="global accesses",
    )


def _fewer_atomics(profile: Profile, atomic: LineFigures) -> str:
    """An atomic whose result is read hands out places, which no sum can stand in for."""
    is_read = _RESULT_READ.search(code_on(profile, (atomic.file, atomic.line)))
    if not profile.ran_on_cpu:
        if is_read:
            return "Count within the work-group first, and reserve all its places with one atomic_add."
        return "Add up within the work-group first, in __local memory, and update once for each group."
    change = (
        "Let each work-item count many elements first, and reserve all their places with one atomic_add."
        if is_read
        else "Let each work-item add up many values privately, and update once."
    )
    return f"{change} On a CPU, an atomic on __local memory costs as much."


def _are_merged(profile: Profile, atomics: Sequence[LineFigures]) -> bool:
    """Whether they are few for its work-items, or pass on what the group has added up in local memory."""
    updates = sum(one.executions for one in atomics)
    in_local = sum(one.executions for one in profile.lines if one.space == "local" and one.kind != "load")
    return updates < _GROUP_UPDATES * math.prod(profile.global_size) or in_local > updates


def _atomics_by_line(profile: Profile, atomics: Sequence[LineFigures]) -> dict[Where, float]:
    accesses = sum(one.executions for one in profile.lines if one.space == "global")
    counted = {
        where: sum(one.executions for one in same) / accesses
        for where, same in grouped(((one.file, one.line), one) for one in atomics).items()
    }
    if is_only_counted(profile):
        return counted
    if not gpu_samples(profile):
        return only(cpu_time_by_line(profile, lambda one: kind_of(one) == "atomic"), counted)
    waits, whole = stalls_by_line(profile, ["atomic"]), sum(counted.values())
    # No wave waits for an atomic whose result it does not read, but the accesses behind it do.
    behind = min(sum(stalls_by_line(profile, GLOBAL_STALLS).values()), headroom(profile))
    behind *= bool(profile.roofline) and whole >= _MANY_ACCESSES
    return {where: waits.get(where, 0) + behind * part / whole for where, part in counted.items()}


def _words_reached(profile: Profile, atomic: LineFigures) -> int:
    """At most: all that the launch writes, or all that lies between its sampled requests."""
    width = atomic.width_bytes or 4
    written = profile.totals and profile.totals.distinct_bytes_written
    bounds = [written // width] if written else []
    if atomic.span_bytes is not None and atomic.pattern in ("broadcast", "one-lane", "scattered"):
        bounds.append(atomic.span_bytes // width + 1)
    return max(min(bounds, default=atomic.executions), 1)


def private_memory(profile: Profile) -> Iterator[Finding]:
    if is_only_counted(profile):
        shares = instructions_by_line(profile, "private")
    else:
        shares = stalls_by_line(profile, ["private-memory"]) or _private_time_on_cpu(profile)
    if not (shares := only(shares, shares)):
        return
    arrays = _private_arrays(profile)
    indexed = dict.fromkeys(
        name for where in shares for name in _ARRAY.findall(code_on(profile, where)) if name in arrays
    )
    # A compiler is named only for a GPU other than the device that was sampled.
    spill_bytes = None if profile.resources.compiler else profile.resources.spill_bytes
    if spill_bytes and not indexed:
        cause = f"It has too few registers, and the compiler spills {count(spill_bytes, 'byte')} to memory"
        change = "Keep fewer values alive at once: unroll less, or give each work-item less to do."
    else:
        names = listed([f"`{name}`" for name in indexed]) or "a private array"
        cause = f"Registers cannot be indexed at run time, so it keeps {names} in memory"
        first = (
            "Keep it in __local memory"
            if _updated_arrays(profile).intersection(indexed)
            else "Compute the element where it is needed"
        )
        change = f"{first}, or unroll its loops until each index is a constant."
    yield from on_lines(profile, "private-memory", shares, cause, change)


def _private_arrays(profile: Profile) -> set[str]:
    declarations = _DECLARATION.findall(code_of_kernel(profile))
    return {name for one in declarations for name in re.findall(r"(?:^\s*(?:\w+\s+)+|,\s*)(\w+)\s*\[", one)}


def _updated_arrays(profile: Profile) -> set[str]:
    """The arrays that are changed in place, as in a histogram or a sort, and so cannot be computed anew."""
    return {found["name"] or found["stepped"] for found in _UPDATE.finditer(code_of_kernel(profile))}


def _private_time_on_cpu(profile: Profile) -> dict[Where, float]:
    """A stack is as fast as a cache, so only a table that takes most of the time is worth doing without.

    Across a barrier, PoCL keeps every variable in memory whatever its indices are.
    """
    if not cpu_samples(profile) or "barrier" in code_of_kernel(profile):
        return {}
    arrays = _private_arrays(profile) - _updated_arrays(profile)
    counted = {(one.file, one.line) for one in profile.lines}
    shares = cpu_time_by_line(profile, lambda one: kind_of(one) in ("access", "stack"))
    shares = only(
        shares,
        (
            at
            for at in shares
            if at not in counted and arrays.intersection(_ARRAY.findall(code_on(profile, at)))
        ),
    )
    return shares if sum(shares.values()) >= totals.MIN_DOMINANT_SHARE else {}


def serial_section(profile: Profile) -> Iterator[Finding]:
    """A CPU runs a group's work-items in turn, so there none waits for another."""
    wait = gpu.longest_barrier_wait(profile) if gpu_samples(profile) else None
    if wait and wait.is_one_work_item and wait.is_loop and wait.late.file and wait.late.line:
        yield from on_lines(
            profile,
            "serial-section",
            {(wait.late.file, wait.late.line): wait.fraction},
            "One work-item runs this loop, while the rest of its group wait at the barrier at "
            + place(wait.barrier.file, wait.barrier.line),
            "Share the loop among the group, as a tree reduction or a parallel scan.",
        )
