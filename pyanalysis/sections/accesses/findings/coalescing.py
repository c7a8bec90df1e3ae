"""Findings about global accesses that take more transactions than their bytes need."""

import math
from collections.abc import Iterator

from pyanalysis.profile.accesses import LineFigures
from pyanalysis.profile.finding import Finding
from pyanalysis.profile.profile import Profile
from pyanalysis.sections.accesses.findings.waste import (
    about_waste,
    memory_name,
    verb,
)
from pyanalysis.text import count, percent

_UNCOALESCED_RATIO = 1.5
_LARGEST_STRUCT_BYTES = 64
_ONE_SWEEP, _DENSE = 1.5, 0.9


def _transactions(profile: Profile, line: LineFigures) -> str:
    noun = profile.coalescing.transaction_name if profile.coalescing else "transaction"
    arch = profile.coalescing.arch if profile.coalescing else "the"
    efficiency = f"{percent(line.efficiency)}, " if line.efficiency is not None else ""
    basis = f"counted in the {arch} code" if line.basis == "compiled" else f"{arch} model"
    return (
        f"{line.needed_per_request or 0:.3g} {noun}s a request where {line.fewest_per_request or 0:.3g} "
        f"would do ({efficiency}{basis})"
    )


def uncoalesced_access(profile: Profile) -> Iterator[Finding]:
    lines = [
        line
        for line in profile.lines
        if line.waste
        and line.pattern != "misaligned"
        and (line.needed_per_request or 0) >= _UNCOALESCED_RATIO * (line.fewest_per_request or math.inf)
    ]

    def words(line: LineFigures) -> tuple[str, str]:
        pattern, change = _uncoalesced(profile, line)
        cost = _transactions(profile, line)
        return f"Neighbouring work-items {verb(line)} {memory_name(line)} {pattern}: {cost}.", change

    return about_waste(profile, "uncoalesced-access", lines, words)


def _uncoalesced(profile: Profile, line: LineFigures) -> tuple[str, str]:
    """The pattern in words, and the change that suits it."""
    apart = abs(line.pattern_bytes or 0)
    if line.pattern is None:
        return "in a pattern that was not sampled", "Let neighbouring work-items use neighbouring elements."
    if line.pattern == "contiguous":
        narrow = (
            profile.local_size and profile.coalescing and profile.local_size[0] < profile.coalescing.wave_size
        )
        wider = _resized(profile, "Make the work-group wider in dimension 0.")
        change = wider if narrow else "Give neighbours longer runs."
        return f"in runs of only {count(apart, 'byte')}", change
    if line.pattern == "uneven" and line.kind != "atomic":
        change = (
            "Give each row to a whole wave, or pad the rows to one length and interleave them."
            if _walks_a_row(profile, line)
            else "Pack the elements that it uses, so that neighbours find theirs side by side."
        )
        return f"at uneven distances of about {count(apart, 'byte')}", change
    if line.pattern != "stride" and line.kind == "atomic":
        return "at scattered places", "Accumulate in a __local copy, and add that once for each work-group."
    if line.pattern != "stride":
        change = "Sort or group the indices so that neighbours use nearby elements, or gather them once."
        return "at scattered places", change
    pattern = f"{_distance(line)} apart"
    if _walks_a_row(profile, line):
        return (
            pattern,
            "Interleave the work-items' rows, as in a[j * n + i], or give each row to a whole wave.",
        )
    if (
        profile.local_size
        and profile.local_size[0] == 1 < profile.global_size[0]
        and apart > _LARGEST_STRUCT_BYTES
    ):
        return pattern, "The work-group is 1 wide, so a wave runs along another dimension. " + _resized(
            profile, "Make it wide in the dimension that chooses neighbouring elements."
        )
    if apart <= _LARGEST_STRUCT_BYTES:
        return pattern, "Pack the elements that it uses: keep each field in an array of its own."
    if any(one.space == "local" and (one.file, one.line) == (line.file, line.line) for one in profile.lines):
        return pattern, "It has a tile already: let get_local_id(0) run along the rows of the global array."
    if any(other.wants_the_order_of(line) for other in profile.lines):
        return pattern, f"Stage a square tile in __local memory, and after a barrier {verb(line)} its rows."
    return pattern, "Let get_global_id(0) choose neighbouring elements: swap the indices or the layout."


def _resized(profile: Profile, change: str) -> str:
    """A host cannot pass another local size than the attribute's, and the kernel may be built on it."""
    if profile.resources.has_required_size:
        return "Its work-group's size is fixed: let consecutive local ids take consecutive elements of a row."
    return change


def _distance(line: LineFigures) -> str:
    return "often " * line.pattern_varies + count(abs(line.pattern_bytes or 0), "byte")


def _walks_a_row(profile: Profile, line: LineFigures) -> bool:
    """Whether a work-item's loop uses much of what lies between it and its neighbour, unlike a field."""
    work_items = math.prod(profile.global_size)
    loops = len(profile.global_size) == 1 and line.executions >= 2 * work_items
    between_bytes = work_items * abs(line.pattern_bytes or 0)
    if (span_bytes := line.span_bytes or 0) > _ONE_SWEEP * between_bytes:
        # The loop moves on by the whole range, so only using all that it passes over shows rows.
        return loops and line.bytes >= _DENSE * span_bytes
    return loops and 3 * line.bytes >= between_bytes


def misaligned_access(profile: Profile) -> Iterator[Finding]:
    lines = [
        line
        for line in profile.lines
        if line.waste and line.pattern == "misaligned" and not _is_stencil(profile, line)
    ]

    def words(line: LineFigures) -> tuple[str, str]:
        offset, cost = count(line.pattern_bytes or 0, "byte"), _transactions(profile, line)
        evidence = f"Waves {verb(line)} {memory_name(line)} from {offset} past a boundary: {cost}."
        return evidence, _aligned(profile, line)

    return about_waste(profile, "misaligned-access", lines, words)


def _aligned(profile: Profile, line: LineFigures) -> str:
    """No padding helps where each work-group starts in the middle of the previous one's transaction."""
    if profile.local_size and line.example and profile.local_size[0] < profile.global_size[0]:
        segment_bytes, across = line.example.segment_bytes, profile.local_size[0]
        step = segment_bytes // math.gcd(segment_bytes, line.example.width_bytes)
        if across % step:
            wide = f"a multiple of {step:,} wide in dimension 0, instead of {across:,}"
            return _resized(profile, f"Make the work-group {wide}.")
    return "Pad the array, or each of its rows, so that each wave starts on a multiple of 128 bytes."


def _is_stencil(profile: Profile, line: LineFigures) -> bool:
    """No padding aligns both `a[i]` and `a[i + 1]`, and they share their transactions in the cache."""
    totals, work_items = profile.totals, math.prod(profile.global_size)
    rereads = totals is not None and totals.bytes_read >= 2 * (totals.distinct_bytes_read or math.inf)
    slides_in_a_loop = line.kind == "load" and rereads and line.executions >= 2 * work_items
    return slides_in_a_loop or any(
        (other.kind, other.argument) == (line.kind, line.argument)
        and other.pattern in ("contiguous", "misaligned")
        and (other.pattern_bytes != line.pattern_bytes or not other.excess_transactions)
        for other in profile.lines
    )
