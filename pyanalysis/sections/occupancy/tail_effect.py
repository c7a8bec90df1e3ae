"""What a launch loses because its work-groups do not fill the device evenly. This holds on CPUs too."""

from pyanalysis.architectures import Architecture, by_device, units_of
from pyanalysis.profile.occupancy import Occupancy, TailEffect
from pyanalysis.text import count, percent
from pyanalysis.trace.kernels import Device

WORTH_SAYING = 0.9


def tail_effect(
    device: Device, work_groups: int, arch: Architecture | None, own: Occupancy | None
) -> TailEffect | None:
    """How `work_groups` fill the real device; None if its capacity is unknown.

    A CPU runs one work-group on each core. On a GPU `arch` and `own` are used only if they are the device's.
    """
    if not device.compute_units or work_groups < 1:
        return None
    if device.is_cpu:
        return _in_rounds(work_groups, device.compute_units, 1, "core")
    native = by_device(device)
    if not (native and native.unit and arch and arch.unit and own) or arch.target != native.target:
        return None
    if not own.work_groups:
        return None
    # A kernel in RDNA's CU mode sees two units in each WGP.
    split = native.unit.partitions // arch.unit.partitions
    units = units_of(device, native.unit) * split
    return _in_rounds(work_groups, units, own.work_groups, arch.unit.name)


def last_round_waste(rounds: int, last_groups: int, capacity: int, efficiency: float) -> str:
    return (
        f"The last of {rounds} rounds has {count(last_groups, 'work-group')} where {capacity:,} fit, "
        f"which wastes up to {percent(1 - efficiency)} of the time."
    )


def _in_rounds(work_groups: int, units: int, groups_per_unit: int, unit_name: str) -> TailEffect:
    capacity = units * groups_per_unit
    needed = -(-work_groups // capacity)
    last = work_groups - (needed - 1) * capacity
    efficiency = work_groups / (needed * capacity)
    loss = message = None
    if efficiency < WORTH_SAYING and needed == 1:
        loss = "too-few-work-groups"
        idle = f", and leaves {count(units - work_groups, unit_name)} of {units:,} idle" * (
            work_groups < units
        )
        filled = percent(efficiency) if efficiency >= 0.001 else "under 0.1%"
        message = (
            f"A launch of {count(work_groups, 'work-group')} fills {filled} of the device"
            f"{idle}. It can run {capacity:,} at once."
        )
    elif efficiency < WORTH_SAYING:
        loss = "part-filled-last-round"
        waste = last_round_waste(needed, last, capacity, efficiency)
        message = f"{waste} Launch a multiple of {capacity:,}, or many more."
    return TailEffect(work_groups, units, capacity, needed, last, efficiency, loss, message)
