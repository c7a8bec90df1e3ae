"""The figures of occupancy, as reports show them."""

import math
from collections.abc import Iterator

from pyanalysis.profile.figure import Reading, Remark
from pyanalysis.profile.profile import Profile
from pyanalysis.sections.section import Figure
from pyanalysis.text import count


def _occupancy(profile: Profile) -> Reading | None:
    if (one := profile.occupancy) is None:
        return None
    facts = [
        f"{one.arch} model",
        "registers unknown" if one.registers is None else count(one.registers, "register"),
    ]
    if one.work_group_size != math.prod(profile.local_size or ()):
        facts.append(f"as groups of {one.work_group_size:,}")
    limit = f", limited by {' and '.join(one.limiters)}" if one.limiters else ""
    return Reading(
        one.theoretical,
        mark="≤" * bool(one.is_upper_bound and one.waves),
        score=one.theoretical,
        before="",
        after=limit,
        basis=", ".join(facts),
        caption=f"{one.waves} of {one.max_waves} waves{limit or f', {one.arch}'}",
    )


def _fill(profile: Profile) -> Reading | None:
    if not ((tail := profile.rounds) and tail.loss):
        return None
    caption = f"{count(tail.work_groups, 'work-group')}, {tail.capacity:,} at once"
    return Reading(tail.efficiency, score=tail.efficiency, caption=caption)


FIGURES = {
    "occupancy": Figure(
        "Occupancy",
        "percent",
        "model",
        "Waves that fit in a compute unit at once, over its wave slots.",
        _occupancy,
        "occupancy",
    ),
    "spill_bytes": Figure(
        "Spills",
        "bytes",
        "replay",
        "Registers of a work-item that the compiler moved to memory.",
        lambda profile: profile.resources.spill_bytes or None,
        "occupancy",
    ),
    "registers": Figure(
        "Registers",
        "number",
        "replay",
        "What the compiled kernel uses for each work-item.",
        lambda profile: profile.resources.registers,
        is_detail=True,
    ),
    "fill": Figure(
        "Device filled",
        "percent",
        "model",
        "The share of the device's places for work-groups that hold one.",
        _fill,
        "tail effect",
        is_detail=True,
    ),
}


def remarks(profile: Profile) -> Iterator[Remark]:
    if profile.occupancy and (advice := profile.occupancy_advice):
        yield Remark("occupancy", advice.explanation, "detail" if profile.occupancy.waves else "warning")
        yield from (Remark("occupancy", f"{step.message}. {step.remedy}", "detail") for step in advice.steps)
    if profile.rounds and profile.rounds.message:
        yield Remark("tail effect", profile.rounds.message, "detail")
