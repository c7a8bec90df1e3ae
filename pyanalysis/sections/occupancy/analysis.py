"""The architecture to model, and the launch's occupancy on it."""

import math
from dataclasses import replace

from pyanalysis import architectures
from pyanalysis.architectures import Architecture, Choice
from pyanalysis.profile.occupancy import ResourceFigures
from pyanalysis.profile.profile import Profile
from pyanalysis.sections.occupancy.advice import advise
from pyanalysis.sections.occupancy.offline import with_counts
from pyanalysis.sections.occupancy.tables import RESOURCES
from pyanalysis.sections.occupancy.tail_effect import tail_effect
from pyanalysis.sections.occupancy.theoretical import as_built, demand_of, occupancy, usual_work_group_size
from pyanalysis.sections.section import Modelling
from pyanalysis.trace.checkpoints import Checkpoint
from pyanalysis.trace.kernels import Device
from pyanalysis.trace.results import TIMING, SectionStatus
from pyanalysis.trace.storage.streams import TableFolder


def analyse(profile: Profile, checkpoint: Checkpoint, modelling: Modelling) -> Profile:
    device, timing, built = checkpoint.kernel.device, profile.section(TIMING), profile.section("occupancy")
    native = architectures.by_device(device) if device else None
    resources = _resources(profile.tables, built, device)
    # The architecture of the device that was timed, which need not be the application's.
    own = native
    if timing.same_device is False:
        own = architectures.ALL.get(resources.target or "") if built.device == timing.device else None
    choice = (
        Choice(own, "device")
        if own and not (modelling.arch or (device and device.pose))
        else architectures.choose(modelling.arch, device)
    )
    if choice.architecture:
        resources = with_counts(resources, checkpoint, choice.architecture)
    arch = as_built(choice.architecture, resources) if choice.architecture else None
    profile = replace(
        profile,
        resources=resources,
        architecture=arch,
        architecture_note=choice.note,
        models_own_device=bool(arch and own and arch.target == own.target),
    )
    if not profile.local_size:
        return profile
    resident = advice = None
    if arch:
        size = _work_group_size(profile, arch)
        demand = demand_of(arch, resources, size, modelling.registers, resources.max_work_group_size)
        resident, advice = (
            occupancy(arch, demand),
            advise(arch, demand) if timing.status != "pending" else None,
        )
    if advice and resources.compiler and modelling.registers is None:
        advice = replace(
            advice, explanation=f"{advice.explanation} The counts are from {resources.compiler}."
        )
    sizes = zip(profile.global_size, profile.local_size, strict=False)
    groups = math.prod(-(-items // max(local, 1)) for items, local in sizes)
    tail = tail_effect(device, groups, arch, resident) if device and timing.same_device is not False else None
    return replace(profile, occupancy=resident, occupancy_advice=advice, rounds=tail)


def has_driver_counts(checkpoint: Checkpoint, arch: Architecture) -> bool:
    """Whether its replay has read the registers that the kernel uses on `arch`."""
    resources = _resources(checkpoint.replay, checkpoint.status("occupancy"), checkpoint.kernel.device)
    return resources.target == arch.target and resources.registers is not None


def _resources(tables: TableFolder, built: SectionStatus, device: Device | None) -> ResourceFigures:
    rows = tables.rows(RESOURCES)
    if not rows:
        return ResourceFigures(reason=built.reason or "the launch has not been replayed")
    built_for = architectures.by_device(device) if device and built.same_device else None
    resources = ResourceFigures(**rows[0])
    # Not every binary names its target.
    return (
        replace(resources, target=built_for.target)
        if resources.source and built_for and not resources.target
        else resources
    )


def _work_group_size(profile: Profile, arch: Architecture) -> int:
    size = max(math.prod(profile.local_size or ()), 1)
    largest = profile.resources.max_work_group_size or (arch.unit.max_work_group_size if arch.unit else size)
    if profile.local_size_source == "probed" and size > largest:
        # The size was a CPU driver's choice. That GPU's driver would choose one that it can launch.
        return min(usual_work_group_size(arch), largest)
    return size
