"""Findings about a kernel's source lines: how they reach memory, and how they branch."""

import math
from collections.abc import Iterator, Sequence

from pyanalysis.profile.accesses import LOCAL_CYCLE, BranchFigures, LineFigures
from pyanalysis.profile.finding import Finding, about
from pyanalysis.profile.profile import Profile
from pyanalysis.text import count, percent

_MIN_SHARE = 0.01
"""Of a kernel's memory work. Less is not worth a change."""
_UNCOALESCED_RATIO = 1.5
_CONFLICT_WAYS, _ALWAYS_CONFLICT_WAYS = 1.5, 2.5
_MISALIGNED_GAIN = 0.25
"""The next wave uses the rest of the extra transaction, so caches hide most of its cost."""
_LARGEST_STRUCT_BYTES = 64
_ONE_SWEEP, _DENSE = 1.5, 0.9
_DIVERGENT_FRACTION = 0.25
_IDLE_FRACTION = 0.2
_BRANCH_GAIN = 0.5
_MIN_TEAM = 5
"""Among fewer work-items, one that goes its own way is no leader but an ordinary share."""


def _memory_work(profile: Profile) -> float:
    """In global transactions."""
    return sum(
        ((line.requests or 0) + (line.bank_conflicts or 0)) * LOCAL_CYCLE
        if line.space == "local"
        else line.transactions or 0
        for line in profile.lines
    )


def _gain(profile: Profile, share: float) -> float:
    return share / 4 if profile.roofline and profile.roofline.bound == "compute" else share


def _wasteful(profile: Profile, lines: Sequence[LineFigures]) -> Iterator[tuple[LineFigures, float]]:
    """For each source line and argument, its worst access and the share of memory work that they waste."""
    places: dict[object, list[LineFigures]] = {}
    for line in lines:
        places.setdefault((line.file, line.line, line.argument), []).append(line)
    work = _memory_work(profile)
    for same in places.values():
        share = min(sum(line.waste for line in same) / work, 1) if work else 0
        if share >= _MIN_SHARE:
            yield max(same, key=lambda line: line.waste), share


def _verb(line: LineFigures) -> str:
    return {"load": "read", "store": "write"}.get(line.kind, "update")


def _memory(line: LineFigures) -> str:
    return f"`{line.argument}`" if line.argument else f"{line.space} memory"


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
    for line, share in _wasteful(profile, lines):
        pattern, change = _uncoalesced(profile, line)
        cost = _transactions(profile, line)
        evidence = f"Neighbouring work-items {_verb(line)} {_memory(line)} {pattern}: {cost}."
        yield about(
            profile, "uncoalesced-access", evidence, change, _gain(profile, share), line, origin=line.origin
        )


def _uncoalesced(profile: Profile, line: LineFigures) -> tuple[str, str]:
    """The pattern in words, and the change that suits it."""
    apart = abs(line.pattern_bytes or 0)
    if line.pattern is None:
        return "in a pattern that was not sampled", "Let neighbouring work-items use neighbouring elements."
    if line.pattern == "contiguous":
        narrow = (
            profile.local_size and profile.coalescing and profile.local_size[0] < profile.coalescing.wave_size
        )
        change = "Make the work-group wider in dimension 0." if narrow else "Give neighbours longer runs."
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
        return pattern, (
            "The work-group is 1 wide, so a wave runs along another dimension. "
            "Make it wide in the dimension that chooses neighbouring elements."
        )
    if apart <= _LARGEST_STRUCT_BYTES:
        return pattern, "Pack the elements that it uses: keep each field in an array of its own."
    if any(_wants_this_order(other, line) for other in profile.lines):
        return pattern, f"Stage a square tile in __local memory, and after a barrier {_verb(line)} its rows."
    return pattern, "Let get_global_id(0) choose neighbouring elements: swap the indices or the layout."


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


def _wants_this_order(other: LineFigures, line: LineFigures) -> bool:
    """Whether swapping the indices to fix `line` would only spoil `other`, as in a transpose."""
    in_order = other.space == "global" and other.pattern in ("contiguous", "misaligned")
    return in_order and other.kind != line.kind and 2 * other.bytes >= line.bytes


def misaligned_access(profile: Profile) -> Iterator[Finding]:
    lines = [
        line
        for line in profile.lines
        if line.waste and line.pattern == "misaligned" and not _is_stencil(profile, line)
    ]
    for line, share in _wasteful(profile, lines):
        offset = count(line.pattern_bytes or 0, "byte")
        cost = _transactions(profile, line)
        evidence = f"Waves {_verb(line)} {_memory(line)} from {offset} past a boundary: {cost}."
        change = _aligned(profile, line)
        yield about(
            profile,
            "misaligned-access",
            evidence,
            change,
            _gain(profile, share * _MISALIGNED_GAIN),
            line,
            origin=line.origin,
        )


def _aligned(profile: Profile, line: LineFigures) -> str:
    """No padding helps where each work-group starts in the middle of the previous one's transaction."""
    if profile.local_size and line.example and profile.local_size[0] < profile.global_size[0]:
        segment_bytes, across = line.example.segment_bytes, profile.local_size[0]
        step = segment_bytes // math.gcd(segment_bytes, line.example.width_bytes)
        if across % step:
            return f"Make the work-group a multiple of {step:,} wide in dimension 0, instead of {across:,}."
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


def bank_conflict(profile: Profile) -> Iterator[Finding]:
    lines = [line for line in profile.lines if _can_be_unconflicted(line)]
    arch = profile.banks.arch if profile.banks else "the"
    for line, share in _wasteful(profile, lines):
        stride = abs(line.pattern_bytes or 0) if line.pattern == "stride" and not line.pattern_varies else 0
        apart = f" {count(stride, 'byte')} apart, and so" if stride else ""
        evidence = (
            f"Neighbouring work-items {_verb(line)} {_memory(line)}{apart} in the same bank: "
            f"the conflict is {line.bank_conflict_ways:.2g}-way ({arch} model)."
        )
        yield about(
            profile, "bank-conflict", evidence, _unconflicted(line, stride), _gain(profile, share), line
        )


def _can_be_unconflicted(line: LineFigures) -> bool:
    """A padded tile that is narrower than a wave keeps a 2-way conflict, which costs next to nothing."""
    even = line.pattern == "stride" and (line.pattern_bytes or 0) % (2 * max(line.width_bytes or 4, 4)) == 0
    return (line.bank_conflict_ways or 0) >= (_CONFLICT_WAYS if even else _ALWAYS_CONFLICT_WAYS)


def _unconflicted(line: LineFigures, stride_bytes: int) -> str:
    if line.kind == "atomic" and not stride_bytes:
        return "Keep several copies of the array, let neighbours update different ones, and add them up."
    if line.width_bytes and stride_bytes >= 8 * line.width_bytes:
        row = stride_bytes // line.width_bytes
        return f"Pad each row by one element, from {row:,} to {row + 1:,}."
    return "Let neighbouring work-items use neighbouring elements, or make the distance between them odd."


def divergent_branch(profile: Profile) -> Iterator[Finding]:
    most = max((branch.wave_executions or 0 for branch in profile.branches), default=0)
    arch = profile.divergence.arch if profile.divergence else "the"
    for branch in profile.branches:
        divergent, idle = branch.divergent_fraction or 0, branch.idle_lane_fraction or 0
        weight = (branch.wave_executions or 0) / most if most else 0
        # The test of a loop agrees on every trip but the last few, however unequal the trips are.
        often = divergent >= _DIVERGENT_FRACTION or branch.kind == "loop"
        if (
            not often
            or idle < _IDLE_FRACTION
            or branch.kind == "select"
            or branch.is_short
            or _is_inherent(profile, branch)
        ):
            continue
        evidence = (
            f"A wave's work-items disagree at this {branch.kind} {percent(divergent)} of the time, "
            f"which leaves {percent(idle)} of its lanes idle ({arch} model)."
        )
        change = (
            "Give neighbouring work-items equal numbers of trips, for example by sorting the work by size."
            if branch.kind == "loop"
            else "Arrange the work so that neighbouring work-items take the same side."
        )
        yield about(profile, "divergent-branch", evidence, change, idle * weight * _BRANCH_GAIN, branch)


def _is_inherent(profile: Profile, branch: BranchFigures) -> bool:
    """Branches whose work-items already agree as far as they can."""
    if branch.kind != "if" or branch.taken is None or not (profile.local_size and profile.coalescing):
        return False
    guards_the_end = _disagreements(branch) <= 1 and branch.executions > profile.coalescing.wave_size
    trees = [width for one in profile.branches if (width := _tree_width(profile, one))]
    team = min(trees, default=math.prod(profile.local_size))
    few = min(branch.taken, branch.executions - branch.taken)
    picks_a_leader = team >= _MIN_TEAM and few * team <= branch.executions
    return guards_the_end or picks_a_leader or _tree_width(profile, branch) is not None


def _tree_width(profile: Profile, branch: BranchFigures) -> int | None:
    """How many work-items share each tree, if the branch is the test of a tree reduction.

    A tree takes one step fewer than it is wide, and only its last levels lie within one wave.
    """
    if branch.kind != "if" or not (branch.taken and profile.local_size and profile.coalescing):
        return None
    size, items = math.prod(profile.local_size), math.prod(profile.global_size)
    trees = items - branch.taken
    if (
        trees <= 0
        or items % trees
        or _disagreements(branch) >= trees * profile.coalescing.wave_size.bit_length()
    ):
        return None
    width = items // trees
    has_its_levels = branch.executions >= items * (width.bit_length() - 1)
    return width if width == size or (width >= _MIN_TEAM and size % width == 0 and has_its_levels) else None


def _disagreements(branch: BranchFigures) -> float:
    return (branch.wave_executions or 0) * (branch.divergent_fraction or 0)


def write_to_read_only(profile: Profile) -> Iterator[Finding]:
    for line in profile.lines:
        indices = sorted(profile.read_only_arguments.intersection(line.argument_indices))
        if line.kind != "load" and line.executions and indices:
            evidence = (
                f"This line writes to {_memory(line)} (argument {indices[0]}), which was created with "
                "CL_MEM_READ_ONLY. The result is undefined, and may differ on another device."
            )
            change = "Create it with CL_MEM_READ_WRITE, or write elsewhere."
            yield about(
                profile, "write-to-read-only", evidence, change, None, line, origin="replay", is_error=True
            )


def out_of_bounds(profile: Profile) -> Iterator[Finding]:
    total = profile.totals.outside_accesses if profile.totals else 0
    for line in profile.lines:
        if line.is_out_of_bounds:
            evidence = (
                f"Work-items {_verb(line)} {_memory(line)} outside its buffer here; the launch does so "
                f"{count(total, 'time')} in all. The result is undefined, and may differ on another device."
            )
            change = "Test the index against the buffer's length, or make the buffer larger."
            yield about(
                profile, "out-of-bounds", evidence, change, None, line, origin="replay", is_error=True
            )


RULES = (
    out_of_bounds,
    write_to_read_only,
    uncoalesced_access,
    misaligned_access,
    bank_conflict,
    divergent_branch,
)
