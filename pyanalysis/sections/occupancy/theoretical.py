"""How many waves a compute unit can hold at once, and which resource stops it holding more."""

from dataclasses import dataclass, replace

from pyanalysis.architectures.architecture import Architecture, ComputeUnit, LocalMemory
from pyanalysis.profile.occupancy import Occupancy, Resources
from pyanalysis.rounding import round_up

REGISTERS = "registers"
SCALAR_REGISTERS = "scalar-registers"
LOCAL_MEMORY = "local-memory"
WORK_GROUPS = "work-groups"
WAVE_SLOTS = "wave-slots"
_USUAL_WORK_GROUP_SIZE = 256


@dataclass(frozen=True)
class Demand:
    """What one work-group needs. None is unknown, and is taken not to limit."""

    work_group_size: int
    registers: int | None = None
    scalar_registers: int | None = None
    local_bytes: int | None = 0
    uses_barrier: bool = False
    max_work_group_size: int | None = None
    """The largest that the kernel was built for. No advice goes beyond it."""


def usual_work_group_size(arch: Architecture) -> int:
    return min(_USUAL_WORK_GROUP_SIZE, arch.unit.max_work_group_size if arch.unit else _USUAL_WORK_GROUP_SIZE)


def waves_per_group(arch: Architecture, work_group_size: int) -> int:
    return -(-work_group_size // arch.wave_size)


def allocated_local_bytes(memory: LocalMemory, local_bytes: int) -> int:
    """What the hardware sets aside for a work-group that asks for `local_bytes`."""
    if memory.sizes_bytes and local_bytes:
        return next((size for size in memory.sizes_bytes if size >= local_bytes), local_bytes)
    return round_up(local_bytes + memory.reserved_bytes, memory.step_bytes)


def _by_registers(unit: ComputeUnit, registers: int | None, waves: int) -> int | None:
    if not registers:
        return None
    file = unit.registers
    allocated = round_up(registers, file.step)
    needed = allocated * round_up(waves, file.launch_partitions or unit.partitions)
    if registers > file.max_per_item or (file.max_per_group and needed > file.max_per_group):
        return 0
    return unit.partitions * (file.size // allocated) // waves


def _by_scalar_registers(unit: ComputeUnit, registers: int | None, waves: int) -> int | None:
    if registers is None or not unit.scalar_steps:
        return None
    allowed = next((allowed for most, allowed in unit.scalar_steps if registers <= most), 0)
    return unit.partitions * allowed // waves


def _by_local_memory(memory: LocalMemory, local_bytes: int | None) -> int | None:
    if not local_bytes:
        return None
    if local_bytes > memory.max_per_group_bytes:
        return 0
    return memory.size_bytes // allocated_local_bytes(memory, local_bytes)


def _group_cap(unit: ComputeUnit, demand: Demand, waves: int) -> int:
    if demand.uses_barrier and unit.barrier_groups:
        return unit.barrier_groups
    return unit.one_wave_groups if waves == 1 and unit.one_wave_groups else unit.groups


def group_limits(arch: Architecture, unit: ComputeUnit, demand: Demand) -> dict[str, int]:
    """The work-groups that each resource would allow if it were the only one."""
    waves = waves_per_group(arch, demand.work_group_size)
    limits = {
        REGISTERS: _by_registers(unit, demand.registers, waves),
        SCALAR_REGISTERS: _by_scalar_registers(unit, demand.scalar_registers, waves),
        LOCAL_MEMORY: _by_local_memory(unit.local_memory, demand.local_bytes),
        WORK_GROUPS: _group_cap(unit, demand, waves),
        WAVE_SLOTS: unit.wave_slots // waves if demand.work_group_size <= unit.max_work_group_size else 0,
    }
    return {resource: groups for resource, groups in limits.items() if groups is not None}


def resident_waves(arch: Architecture, unit: ComputeUnit, demand: Demand) -> int:
    return min(group_limits(arch, unit, demand).values()) * waves_per_group(arch, demand.work_group_size)


def _is_upper_bound(arch: Architecture, unit: ComputeUnit, demand: Demand, waves: int) -> bool:
    if demand.registers is None or demand.local_bytes is None:
        return True
    if demand.work_group_size > (demand.max_work_group_size or demand.work_group_size):
        return True
    if demand.scalar_registers is None and unit.scalar_steps:
        return resident_waves(arch, unit, replace(demand, scalar_registers=unit.scalar_steps[-1][0])) < waves
    return False


def occupancy(arch: Architecture, demand: Demand) -> Occupancy | None:
    """None where the architecture has no occupancy model."""
    unit = arch.unit
    if unit is None:
        return None
    limits = group_limits(arch, unit, demand)
    groups = min(limits.values())
    waves = groups * waves_per_group(arch, demand.work_group_size)
    if groups and (demand.registers or 0) <= unit.registers.step:
        # No kernel takes fewer. On Intel that is the usual count, and it ties with the wave slots.
        limits.pop(REGISTERS, None)
    binding = tuple(resource for resource, allowed in limits.items() if allowed == groups)
    return Occupancy(
        arch=arch.name,
        theoretical=waves / unit.wave_slots,
        waves=waves,
        max_waves=unit.wave_slots,
        limiters=binding if waves < unit.wave_slots else (),
        is_upper_bound=_is_upper_bound(arch, unit, demand, waves),
        work_groups=groups,
        work_group_size=demand.work_group_size,
        wave_size=arch.wave_size,
        registers=demand.registers,
        scalar_registers=demand.scalar_registers,
        local_bytes=demand.local_bytes,
    )


def as_built(arch: Architecture, resources: Resources) -> Architecture:
    """`arch` in the wave size and mode that the kernel was compiled for. Use it for coalescing too."""
    if resources.target != arch.target:
        return arch
    if resources.wave_size in arch.wave_sizes:
        arch = arch.with_wave_size(resources.wave_size)
    return arch.in_cu_mode() if resources.half_unit else arch


def demand_of(
    arch: Architecture,
    resources: Resources,
    work_group_size: int,
    registers: int | None = None,
    max_work_group_size: int | None = None,
) -> Demand:
    """A launch's demand on `arch`. Registers counted for another instruction set do not carry over."""
    own = resources if resources.target == arch.target else Resources()
    return Demand(
        work_group_size=work_group_size,
        registers=own.registers if registers is None else registers,
        scalar_registers=own.scalar_registers,
        local_bytes=resources.local_bytes,
        uses_barrier=bool(resources.barriers),
        max_work_group_size=max_work_group_size,
    )
