"""The finding about branches at which a wave's work-items disagree."""

import math
from collections.abc import Iterator

from pyanalysis.profile.accesses import BranchFigures
from pyanalysis.profile.finding import Finding, about
from pyanalysis.profile.profile import Profile
from pyanalysis.profile.time_spent import (
    ARITHMETIC_STALLS,
    stalls_by_line,
)
from pyanalysis.sections.accesses.findings.waste import (
    MIN_SHARE,
)
from pyanalysis.text import percent

_DIVERGENT_FRACTION = 0.25
_IDLE_FRACTION = 0.2
_MIN_TEAM = 5
"""Among fewer work-items, one that goes its own way is no leader but an ordinary share."""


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
        if (gain := _idle_time(profile, branch)) is None or gain >= MIN_SHARE:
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
