"""The finding about conflicts in local memory's banks."""

import re
from collections.abc import Iterator

from pyanalysis.profile.accesses import LineFigures
from pyanalysis.profile.finding import Finding
from pyanalysis.profile.profile import Profile
from pyanalysis.profile.source_code import code_of_kernel
from pyanalysis.sections.accesses.findings.waste import MIN_REPEATS, about_waste, memory_name, verb
from pyanalysis.text import count

_CONFLICT_WAYS, _ALWAYS_CONFLICT_WAYS = 1.5, 2.5
_RANDOM_CONFLICT_WAYS = 8
"""32 random indices conflict 3.5-way, and about 5-way as atomics on 16 counters. No layout cures that."""


def bank_conflict(profile: Profile) -> Iterator[Finding]:
    lines = [
        line for line in profile.lines if _can_be_unconflicted(line) and _survives_compiling(profile, line)
    ]
    arch = profile.banks.arch if profile.banks else "the"

    def words(line: LineFigures) -> tuple[str, str]:
        stride = abs(line.pattern_bytes or 0) if line.pattern == "stride" and not line.pattern_varies else 0
        apart = f" {count(stride, 'byte')} apart, and so" if stride else ""
        evidence = (
            f"Neighbouring work-items {verb(line)} {memory_name(line)}{apart} in the same bank: "
            f"the conflict is {line.bank_conflict_ways:.2g}-way ({arch} model)."
        )
        return evidence, _unconflicted(profile, line, stride)

    return about_waste(profile, "bank-conflict", lines, words)


def _can_be_unconflicted(line: LineFigures) -> bool:
    """A padded tile that is narrower than a wave keeps a 2-way conflict, which costs next to nothing."""
    if line.pattern == "scattered":
        return (line.bank_conflict_ways or 0) >= _RANDOM_CONFLICT_WAYS
    even = line.pattern == "stride" and (line.pattern_bytes or 0) % (2 * max(line.width_bytes or 4, 4)) == 0
    return (line.bank_conflict_ways or 0) >= (_CONFLICT_WAYS if even else _ALWAYS_CONFLICT_WAYS)


def _survives_compiling(profile: Profile, line: LineFigures) -> bool:
    """Compilers widen local accesses and move them out of loops, which can end their conflicts.

    The hardware's count settles that. Without one, the line's code must have too many such accesses for
    most of the conflicting ones to be gone. With neither, a load that any compiler would move is left out.
    """
    is_compiled = (
        profile.coalescing and profile.coalescing.basis == "compiled" and profile.instructions_by_line
    )
    if any(one.figure == "bank_conflicts" for one in profile.comparisons):
        return True
    if not is_compiled:
        return not _is_loop_invariant(profile, line)
    where = line.file, line.line
    written = [one for one in profile.lines if (one.file, one.line) == where and one.space == "local"]
    conflicting = sum(one.requests or 0 for one in written if one.is_wasteful)
    compiled = sum(
        one.local_accesses for one in profile.instructions_by_line if (one.file, one.line) == where
    )
    return sum(one.requests or 0 for one in written) - compiled <= conflicting / 2


def _is_loop_invariant(profile: Profile, line: LineFigures) -> bool:
    """Whether each work-item loads one element over and over, far more often than the array is written."""
    writes = (one for one in profile.lines if one.argument == line.argument and one.kind != "load")
    return line.trip_bytes == 0 and line.executions >= MIN_REPEATS * sum(one.executions for one in writes)


def _unconflicted(profile: Profile, line: LineFigures, stride_bytes: int) -> str:
    if line.kind == "atomic" and not stride_bytes:
        return "Keep several copies of the array, let neighbours update different ones, and add them up."
    if line.width_bytes and stride_bytes >= 8 * line.width_bytes:
        # A stride need not be a row: it may be two of them, or a diagonal.
        row = stride_bytes // line.width_bytes
        declared = re.search(
            rf"\b{re.escape(line.argument or '')}\s*(?:\[([^\]]*)\]\s*){{2,}}", code_of_kernel(profile)
        )
        if declared and declared[1].strip() == str(row):
            return f"Pad each row by one element, from {row:,} to {row + 1:,}."
        return (
            f"Pad or rearrange its rows, so that neighbours are an odd number of elements apart, not {row:,}."
        )
    return "Let neighbouring work-items use neighbouring elements, or make the distance between them odd."
