"""Findings about a kernel's source lines: how they reach memory, and how they branch."""

import math
import re
from collections.abc import Callable, Iterator, Sequence

from pyanalysis.grouping import grouped
from pyanalysis.profile.accesses import LOCAL_CYCLE, BranchFigures, LineFigures
from pyanalysis.profile.finding import Finding, about
from pyanalysis.profile.profile import Profile
from pyanalysis.profile.source_code import MATH_CALL, code_of_kernel
from pyanalysis.profile.time_spent import (
    ARITHMETIC_STALLS,
    GLOBAL_STALLS,
    LOCAL_STALLS,
    headroom,
    idle_load_store_share,
    stalls_by_line,
)
from pyanalysis.sections.accesses.analysis import agreeing_build
from pyanalysis.sections.accesses.tables import REGIONS
from pyanalysis.text import count, percent

_MIN_SHARE = 0.01
"""A share of a kernel's memory work. Less is not worth a change."""
_UNCOALESCED_RATIO = 1.5
_CONFLICT_WAYS, _ALWAYS_CONFLICT_WAYS = 1.5, 2.5
_RANDOM_CONFLICT_WAYS = 8
"""32 random indices conflict 3.5-way, and about 5-way as atomics on 16 counters. No layout cures that."""
_LARGEST_STRUCT_BYTES = 64
_ONE_SWEEP, _DENSE = 1.5, 0.9
_DIVERGENT_FRACTION = 0.25
_IDLE_FRACTION = 0.2
_MIN_STORES = _MIN_RELOADS = 8
"""With so many accesses to each element, a loop repeats one that it could keep in a register."""
_ORDERS_ACCESSES = re.compile(r"restrict|volatile|barrier|fence|atom(ic)?_", re.IGNORECASE)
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


def _wasteful(
    profile: Profile, rule: str, lines: Sequence[LineFigures], words: Callable[[LineFigures], tuple[str, str]]
) -> Iterator[Finding]:
    """One finding for each change. `words` gives the evidence and the change for a line's worst access."""
    places = grouped(((line.file, line.line, line.argument), line) for line in lines).values()
    by_change = grouped((words(max(same, key=lambda line: line.waste))[1], same) for same in places)
    for places_of_one in by_change.values():
        same = [line for place in places_of_one for line in place]
        if (weight := sum(line.waste for line in same) / (_memory_work(profile) or math.inf)) >= _MIN_SHARE:
            worst = max(same, key=lambda line: line.waste)
            yield about(
                profile,
                rule,
                *words(worst),
                _wasted_time(profile, same),
                worst,
                other_lines=[(line.file, line.line) for line in same],
                weight=weight,
                origin=worst.origin,
            )


def _wasted_time(profile: Profile, wasteful: Sequence[LineFigures]) -> float | None:
    """Their lines' measured waits, by the part of each line's traffic that is waste. None without samples.

    A full queue holds up every access, whichever filled it, so those waits go by the kernel's whole traffic.
    """
    is_local = wasteful[0].space == "local"
    waiting, queueing = (
        stalls_by_line(profile, [one]) for one in (LOCAL_STALLS if is_local else GLOBAL_STALLS)
    )
    if not waiting:
        return None

    def traffic(lines: Sequence[LineFigures]) -> float:
        own = (one for one in lines if (one.space == "local") == is_local)
        return (
            sum(one.transactions or (one.requests or 0) + (one.bank_conflicts or 0) for one in own)
            or math.inf
        )

    def excess(lines: Sequence[LineFigures]) -> float:
        return sum(one.excess_transactions or one.bank_conflicts or 0 for one in lines)

    on_line = grouped(((one.file, one.line), one) for one in profile.lines)
    return sum(queueing.values()) * min(excess(wasteful) / traffic(profile.lines), 1) + sum(
        waiting.get(where, 0) * min(excess(same) / traffic(on_line[where]), 1)
        for where, same in grouped(((one.file, one.line), one) for one in wasteful).items()
    )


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

    def words(line: LineFigures) -> tuple[str, str]:
        pattern, change = _uncoalesced(profile, line)
        cost = _transactions(profile, line)
        return f"Neighbouring work-items {_verb(line)} {_memory(line)} {pattern}: {cost}.", change

    return _wasteful(profile, "uncoalesced-access", lines, words)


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
        return pattern, f"Stage a square tile in __local memory, and after a barrier {_verb(line)} its rows."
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
        evidence = f"Waves {_verb(line)} {_memory(line)} from {offset} past a boundary: {cost}."
        return evidence, _aligned(profile, line)

    return _wasteful(profile, "misaligned-access", lines, words)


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


def bank_conflict(profile: Profile) -> Iterator[Finding]:
    lines = [
        line for line in profile.lines if _can_be_unconflicted(line) and _survives_compiling(profile, line)
    ]
    arch = profile.banks.arch if profile.banks else "the"

    def words(line: LineFigures) -> tuple[str, str]:
        stride = abs(line.pattern_bytes or 0) if line.pattern == "stride" and not line.pattern_varies else 0
        apart = f" {count(stride, 'byte')} apart, and so" if stride else ""
        evidence = (
            f"Neighbouring work-items {_verb(line)} {_memory(line)}{apart} in the same bank: "
            f"the conflict is {line.bank_conflict_ways:.2g}-way ({arch} model)."
        )
        return evidence, _unconflicted(profile, line, stride)

    return _wasteful(profile, "bank-conflict", lines, words)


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
    return line.trip_bytes == 0 and line.executions >= _MIN_RELOADS * sum(one.executions for one in writes)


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
        if (gain := _idle_time(profile, branch)) is None or gain >= _MIN_SHARE:
            yield about(profile, "divergent-branch", evidence, change, gain, branch, weight=idle * weight)


def _idle_time(profile: Profile, branch: BranchFigures) -> float | None:
    """The measured time of the lines that it guards, by the share of lanes that it leaves idle there.

    They are those from its own on that ran with clearly fewer lanes than reach it.
    """
    times = stalls_by_line(profile, ARITHMETIC_STALLS)
    if not (times and profile.instructions_by_line and profile.coalescing):
        return None
    wave_size = profile.coalescing.wave_size
    filled = min(math.prod(profile.local_size or [wave_size]), wave_size)
    reaching = filled if branch.kind == "loop" else wave_size * (branch.active_lane_fraction or 1)
    lanes = {
        one.line or 0: one.active_lanes for one in profile.instructions_by_line if one.file == branch.file
    }
    gain = 0.0
    for line in sorted(line for line in lanes if line >= branch.line):
        idle = 1 - lanes[line] / reaching
        if idle < _IDLE_FRACTION and line > branch.line:
            break
        gain += times.get((branch.file, line), 0) * max(idle, 0)
    return gain


def _is_inherent(profile: Profile, branch: BranchFigures) -> bool:
    """Branches whose work-items already agree as far as they can."""
    if branch.kind != "if" or branch.taken is None or not (profile.local_size and profile.coalescing):
        return False
    guards_the_end = _disagreements(branch) <= 1 and branch.executions > profile.coalescing.wave_size
    size, items = math.prod(profile.local_size), math.prod(profile.global_size)
    splits_each_group_once = branch.is_one_cut or (
        size > profile.coalescing.wave_size
        and branch.executions >= items
        and round(_disagreements(branch)) <= items // size
    )
    trees = [width for one in profile.branches if (width := _tree_width(profile, one))]
    team = min(trees, default=size)
    few = min(branch.taken, branch.executions - branch.taken)
    picks_a_leader = team >= _MIN_TEAM and few * team <= branch.executions
    return guards_the_end or splits_each_group_once or picks_a_leader or bool(_tree_width(profile, branch))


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
        f"{_memory(worst)} may overlap the other buffers, so this sum is stored on every trip, and each "
        "load waits for that store.",
        "If they never overlap, keep each sum in a private variable. For two in one buffer, "
        "`restrict` is not enough."
        if is_one_of_several
        else "If they never overlap, add `restrict` to the pointers, or keep the sum in a private variable.",
        min(sum(waits.get(where, 0) for where in lines), room) if waits else None,
        worst,
        other_lines=lines,
        weight=sum(line.transactions or 0 for line in profile.lines if (line.file, line.line) in lines)
        / (_memory_work(profile) or math.inf),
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
    if min(stores, store.executions) * (store.width_bytes or 0) < _MIN_STORES * written:
        return False
    loads = [one for one in profile.lines if one.kind == "load" and one.space == "global"]
    return any((one.line, one.text) == (store.line, store.text) for one in loads) and any(
        one.argument != store.argument and one.executions >= store.executions for one in loads
    )


def write_to_read_only(profile: Profile) -> Iterator[Finding]:
    for line in profile.lines:
        indices = sorted(profile.read_only_arguments.intersection(line.argument_indices))
        if line.kind != "load" and line.executions and indices:
            evidence = (
                f"This line writes to {_memory(line)} (argument {indices[0]}), which was created with "
                "CL_MEM_READ_ONLY. The result is undefined, and may differ on another device."
            )
            change = f"Create {_memory(line)} with CL_MEM_READ_WRITE, or write elsewhere."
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
            change = f"Test the index against the length of {_memory(line)}, or make the buffer larger."
            yield about(
                profile, "out-of-bounds", evidence, change, None, line, origin="replay", is_error=True
            )


def optimiser_changes_output(profile: Profile) -> Iterator[Finding]:
    """Math functions may rightly round differently in another build, and atomics go in another order."""
    if agreeing_build(profile) != "unoptimised" or any(one.kind == "atomic" for one in profile.lines):
        return
    if not MATH_CALL.search(code_of_kernel(profile)):
        evidence = (
            "Built with -cl-opt-disable it gives another output than the application got. "
            "The driver miscompiles it, or it has a race or undefined behaviour."
        )
        change = (
            "Compare the program's results with that option or on another driver, and run `clprof check`."
        )
        yield about(
            profile, "optimiser-changes-output", evidence, change, None, origin="replay", is_error=True
        )


RULES = (
    optimiser_changes_output,
    out_of_bounds,
    write_to_read_only,
    possible_aliasing,
    uncoalesced_access,
    misaligned_access,
    bank_conflict,
    divergent_branch,
)
