"""The architecture to model, and the launch's occupancy on it."""

import math
from dataclasses import replace

from pyanalysis import architectures
from pyanalysis.architectures import Architecture, Choice
from pyanalysis.profile.occupancy import ResourceFigures
from pyanalysis.profile.profile import Profile
from pyanalysis.sections.occupancy.advice import advise
from pyanalysis.sections.occupancy.tables import RESOURCES
from pyanalysis.sections.occupancy.tail_effect import tail_effect
from pyanalysis.sections.occupancy.theoretical import as_built, demand_of, occupancy
from pyanalysis.sections.section import Modelling
from pyanalysis.trace.checkpoints import Checkpoint
from pyanalysis.trace.results import TIMING

_USUAL_WORK_GROUP_SIZE = 256


def analyse(profile: Profile, checkpoint: Checkpoint, modelling: Modelling) -> Profile:
    device, timing, built = checkpoint.kernel.device, profile.section(TIMING), profile.section("occupancy")
    native = architectures.by_device(device) if device else None
    resources = _resources(profile, native if built.same_device else None)
    # The architecture of the device that was timed, which need not be the application's.
    own = native
    if timing.same_device is False:
        own = architectures.ALL.get(resources.target or "") if built.device == timing.device else None
    choice = (
        Choice(own, "device")
        if own and not (modelling.arch or (device and device.pose))
        else architectures.choose(modelling.arch, device)
    )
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
        demand = demand_of(arch, resources, _work_group_size(profile, arch), modelling.registers)
        resident, advice = (
            occupancy(arch, demand),
            advise(arch, demand) if timing.status != "pending" else None,
        )
    sizes = zip(profile.global_size, profile.local_size, strict=False)
    groups = math.prod(-(-items // max(local, 1)) for items, local in sizes)
    tail = tail_effect(device, groups, arch, resident) if device and timing.same_device is not False else None
    return replace(profile, occupancy=resident, occupancy_advice=advice, rounds=tail)


def _resources(profile: Profile, built_for: Architecture | None) -> ResourceFigures:
    rows = profile.tables.rows(RESOURCES)
    if not rows:
        return ResourceFigures(
            reason=profile.section("occupancy").reason or "the launch has not been replayed"
        )
    resources = ResourceFigures(**rows[0])
    # Not every binary names its target.
    return (
        replace(resources, target=built_for.target)
        if resources.source and built_for and not resources.target
        else resources
    )


def _work_group_size(profile: Profile, arch: Architecture) -> int:
    size = max(math.prod(profile.local_size or ()), 1)
    if profile.local_size_source == "probed" and arch.unit and size > arch.unit.max_work_group_size:
        # The size was a CPU driver's choice. That GPU's driver would choose one that it can launch.
        return min(_USUAL_WORK_GROUP_SIZE, arch.unit.max_work_group_size)
    return size
