"""Occupancy explained: the limiter in plain words, the nearest step up, and curves."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from pyanalysis.architectures.architecture import Architecture, ComputeUnit
from pyanalysis.profile.occupancy import Advice, Curve, Occupancy, Step
from pyanalysis.rounding import round_up
from pyanalysis.sections.occupancy.theoretical import (
    LOCAL_MEMORY,
    REGISTERS,
    SCALAR_REGISTERS,
    WAVE_SLOTS,
    WORK_GROUPS,
    Demand,
    allocated_local_bytes,
    group_limits,
    occupancy,
    resident_waves,
    waves_per_group,
)
from pyanalysis.text import count, percent

_FIELDS = {REGISTERS: "registers", SCALAR_REGISTERS: "scalar_registers", LOCAL_MEMORY: "local_bytes"}
_NOUNS = {
    "registers": "registers",
    "scalar_registers": "scalar registers",
    "local_bytes": "bytes of local memory",
    "work_group_size": "work-items a work-group",
}
_REMEDIES = {
    "registers": "Keep fewer values live at once: unroll less, shrink private arrays, or split the kernel.",
    "scalar_registers": "Pass fewer arguments and keep fewer values that the whole wave shares.",
    "local_bytes": "Use smaller tiles or narrower types, or reuse one array for two phases.",
    "work_group_size": "Change the local size that the host passes.",
}


def advise(arch: Architecture, demand: Demand) -> Advice | None:
    """None where the architecture has no occupancy model."""
    result, unit = occupancy(arch, demand), arch.unit
    if result is None or unit is None:
        return None
    steps = (_resource_step(arch, unit, demand, result), _size_step(arch, unit, demand, result))
    return Advice(
        explanation=_explain(arch, unit, demand, result),
        steps=tuple(step for step in steps if step),
        curves=_curves(arch, unit, demand),
    )


def why_too_large(work_group_size: int, built_for: int | None) -> str | None:
    """AMD's compiler fits a kernel's registers to a largest work-group, and the driver refuses a larger."""
    if built_for is None or work_group_size <= built_for:
        return None
    return (
        f"It was compiled for work-groups of up to {built_for:,}, "
        f"so it cannot launch with {work_group_size:,}. Use smaller ones, or add `reqd_work_group_size`."
    )


def _changed(demand: Demand, changes: Mapping[str, int]) -> Demand:
    return replace(demand, **changes)  # type: ignore[arg-type]


def _explain(arch: Architecture, unit: ComputeUnit, demand: Demand, result: Occupancy) -> str:
    if not result.limiters:
        return f"All {unit.wave_slots} wave slots of each {unit.name} can be filled."
    if result.work_groups == 0:
        causes = "; ".join(_refusal(unit, demand, limiter) for limiter in result.limiters)
        return f"The kernel cannot launch on {arch.name}: {causes}."
    waves = count(waves_per_group(arch, demand.work_group_size), "wave")
    return " ".join(_limit(arch, unit, demand, one, result.work_groups, waves) for one in result.limiters)


def _refusal(unit: ComputeUnit, demand: Demand, limiter: str) -> str:
    if limiter == WAVE_SLOTS:
        if demand.work_group_size > unit.max_work_group_size:
            return f"a work-group may have at most {unit.max_work_group_size:,} work-items"
        return f"a work-group may have at most {unit.wave_slots} waves"
    if limiter == LOCAL_MEMORY:
        return f"a work-group may use at most {unit.local_memory.max_per_group_bytes:,} bytes of local memory"
    if limiter == REGISTERS and (demand.registers or 0) > unit.registers.max_per_item:
        return f"a work-item may use at most {unit.registers.max_per_item} registers"
    field = _FIELDS[limiter]
    return (
        f"{demand.work_group_size:,} work-items with {getattr(demand, field)} {_NOUNS[field]} "
        f"do not fit in one {unit.name}"
    )


def _limit(
    arch: Architecture, unit: ComputeUnit, demand: Demand, limiter: str, groups: int, waves: str
) -> str:
    room = f"room for {count(groups, 'work-group')} of {waves}"
    if limiter == REGISTERS:
        used = demand.registers or 0
        taken = _allocated(used, round_up(used, unit.registers.step), "registers")
        owner = "wave" if arch.vendor == "Intel" else "work-item"
        return f"Resident waves share each {unit.name}'s registers, and a {owner} takes {taken}: {room}."
    if limiter == SCALAR_REGISTERS:
        return (
            f"Resident waves share each {unit.name}'s scalar registers, "
            f"and a wave takes {demand.scalar_registers}: {room}."
        )
    if limiter == LOCAL_MEMORY:
        memory, used = unit.local_memory, demand.local_bytes or 0
        taken = _allocated(used, allocated_local_bytes(memory, used), "bytes")
        return (
            f"Resident work-groups share each {unit.name}'s {memory.size_bytes:,} bytes of local memory, "
            f"and one takes {taken}: {room}."
        )
    if limiter == WORK_GROUPS:
        return f"Each {unit.name} holds at most {groups} work-groups, and these have only {waves} each."
    return (
        f"Only whole work-groups are placed, and each {unit.name}'s {unit.wave_slots} wave slots have {room}."
    )


def _allocated(used: int, allocated: int, noun: str) -> str:
    return f"{used:,} {noun}" + (f" ({allocated:,} as allocated)" if allocated != used else "")


def _step(arch: Architecture, unit: ComputeUnit, demand: Demand, changes: dict[str, int]) -> Step:
    theoretical = resident_waves(arch, unit, _changed(demand, changes)) / unit.wave_slots
    what = " and ".join(
        f"{value:,} {_NOUNS[field]} instead of {getattr(demand, field):,}" for field, value in changes.items()
    )
    bound = "up to " if demand.registers is None else ""
    remedy = " ".join(_REMEDIES[field] for field in changes)
    return Step(changes, theoretical, f"{what} gives {bound}{percent(theoretical)}", remedy)


def _resource_step(arch: Architecture, unit: ComputeUnit, demand: Demand, result: Occupancy) -> Step | None:
    """Limiters that tie must all give way before another work-group fits."""
    if not result.limiters or not set(result.limiters) <= _FIELDS.keys():
        return None
    changes = {
        _FIELDS[limiter]: _most_that_fits(arch, unit, demand, limiter, result.work_groups + 1)
        for limiter in result.limiters
    }
    if 0 in changes.values():
        return None
    step = _step(arch, unit, demand, changes)
    return step if step.theoretical > result.theoretical else None


def _most_that_fits(arch: Architecture, unit: ComputeUnit, demand: Demand, limiter: str, groups: int) -> int:
    """The most of a resource that a kernel can use with `groups` resident; 0 if no amount will do."""
    field = _FIELDS[limiter]
    fits, too_much = 0, getattr(demand, field)
    while too_much - fits > 1:
        middle = (fits + too_much) // 2
        if group_limits(arch, unit, _changed(demand, {field: middle}))[limiter] >= groups:
            fits = middle
        else:
            too_much = middle
    return fits


def _work_group_sizes(arch: Architecture, unit: ComputeUnit) -> range:
    return range(arch.wave_size, unit.max_work_group_size + 1, arch.wave_size)


def _size_step(arch: Architecture, unit: ComputeUnit, demand: Demand, result: Occupancy) -> Step | None:
    """A better local size.

    Of the sizes that are best, a power of two if there is one, and then the nearest.
    """

    def merit(size: int) -> tuple[int, bool, int]:
        waves = resident_waves(arch, unit, replace(demand, work_group_size=size))
        return waves, size.bit_count() == 1, -abs(size - demand.work_group_size)

    largest = demand.max_work_group_size or unit.max_work_group_size
    sizes = (size for size in _work_group_sizes(arch, unit) if size <= largest)
    best = max(sizes, key=merit, default=demand.work_group_size)
    if merit(best)[0] <= result.waves:
        return None
    step = _step(arch, unit, demand, {"work_group_size": best})
    if demand.local_bytes and best > demand.work_group_size:
        return replace(step, message=f"{step.message}, if a work-group's local memory stays the same")
    return step


def _curves(arch: Architecture, unit: ComputeUnit, demand: Demand) -> tuple[Curve, ...]:
    def curve(field: str, values: Iterable[int]) -> Curve:
        points = tuple(
            (value, resident_waves(arch, unit, _changed(demand, {field: value})) / unit.wave_slots)
            for value in values
        )
        return Curve(field, getattr(demand, field), points)

    file, memory = unit.registers, unit.local_memory
    registers = [*range(file.step, file.max_per_item, file.step), file.max_per_item]
    local_edges = {
        _most_that_fits(arch, unit, replace(demand, local_bytes=memory.size_bytes + 1), LOCAL_MEMORY, groups)
        for groups in range(1, unit.wave_slots // waves_per_group(arch, demand.work_group_size) + 1)
    }
    return (
        _plateaus(curve("registers", registers)),
        _plateaus(curve("local_bytes", sorted(local_edges | {0, memory.max_per_group_bytes}))),
        curve("work_group_size", _work_group_sizes(arch, unit)),
    )


def _plateaus(curve: Curve) -> Curve:
    """Only the last point of each level."""
    following = [level for _, level in curve.points[1:]] + [-1.0]
    ends = (point for point, after in zip(curve.points, following, strict=True) if point[1] != after)
    return replace(curve, points=tuple(ends))
