"""The figures of occupancy, as reports show them."""

import math
from collections.abc import Iterator

from pyanalysis.profile.figure import Reading, Remark
from pyanalysis.profile.profile import Profile
from pyanalysis.sections.occupancy.advice import why_too_large
from pyanalysis.sections.section import Figure
from pyanalysis.text import count


def _occupancy(profile: Profile) -> Reading | None:
    if (one := profile.occupancy) is None:
        return None
    facts = [
        f"{one.arch} model",
        "registers unknown" if one.registers is None else count(one.registers, "register"),
    ]
    if (compiler := profile.resources.compiler) and one.registers == profile.resources.registers:
        facts[-1] += f" from {compiler}"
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


def _compiled(profile: Profile, value: int | None) -> Reading | None:
    """A count of the compiled kernel, which is of the modelled GPU if `clprof compile` gave it."""
    if value is None:
        return None
    if compiler := profile.resources.compiler:
        return Reading(value, "model", caption=f"{profile.resources.target}, from {compiler}")
    return Reading(value)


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
        "Registers that the compiler moved to memory, for a work-item; on Intel, for a wave.",
        lambda profile: _compiled(profile, profile.resources.spill_bytes or None),
        "occupancy",
    ),
    "registers": Figure(
        "Registers",
        "number",
        "replay",
        "What the compiled kernel uses for each work-item.",
        lambda profile: _compiled(profile, profile.resources.registers),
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


def _about_compiling(profile: Profile) -> Iterator[Remark]:
    arch, resources, resident = profile.architecture, profile.resources, profile.occupancy
    if not (arch and resident):
        return
    if why := why_too_large(resident.work_group_size, resources.max_work_group_size):
        yield Remark("occupancy", why, "warning")
    if resident.registers is not None:
        return
    if resources.compile_error:
        yield Remark("occupancy", f"No registers for {arch.name}: {resources.compile_error}", "warning")
    elif arch.has_compiler and arch.vendor != "NVIDIA" and not profile.models_own_device:
        yield Remark("occupancy", f"`clprof compile --arch {arch.name}` counts the registers.")


def remarks(profile: Profile) -> Iterator[Remark]:
    yield from _about_compiling(profile)
    if profile.occupancy and (advice := profile.occupancy_advice):
        yield Remark("occupancy", advice.explanation, "detail" if profile.occupancy.waves else "warning")
        yield from (Remark("occupancy", f"{step.message}. {step.remedy}", "detail") for step in advice.steps)
    if profile.rounds and profile.rounds.message:
        yield Remark("tail effect", profile.rounds.message, "detail")
