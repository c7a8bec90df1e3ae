"""A checkpoint's profile, from what each section makes of its tables."""

from collections.abc import Iterator
from dataclasses import replace

from pyanalysis.grouping import grouped
from pyanalysis.profile.figure import Remark
from pyanalysis.profile.profile import Profile
from pyanalysis.sections import FIGURES, SECTIONS
from pyanalysis.sections.section import Modelling
from pyanalysis.summary.totals import ShapeFigures
from pyanalysis.trace.checkpoints import Checkpoint
from pyanalysis.trace.results import ACCESSES, TIMING, SectionStatus


def profile_of(
    checkpoint: Checkpoint,
    modelling: Modelling,
    shape: ShapeFigures | None = None,
    application_ns: int | None = None,
) -> Profile:
    """`shape` and `application_ns` are what the application's own run showed of this launch."""
    statuses = {one.name: SectionStatus(one.name) for one in SECTIONS} | checkpoint.statuses()
    # Two devices may choose different local sizes, and the per-line figures hold only for their own.
    pinned = statuses[ACCESSES if statuses[ACCESSES].has_results else TIMING]
    given = checkpoint.shape.local_size
    profile = Profile(
        kernel=checkpoint.kernel.name,
        kernel_id=checkpoint.kernel.id,
        pid=checkpoint.process.pid,
        checkpoint=checkpoint.id,
        launch_index=checkpoint.launch_index,
        global_size=checkpoint.shape.global_size,
        local_size=given or pinned.local_size,
        local_size_source="application" if given else pinned.local_size_source,
        application_ns=application_ns,
        shape_median_ns=shape.percentiles.median_ns if shape and shape.percentiles else None,
        shape_device_ns=shape.device_ns if shape else None,
        shape=shape,
        build_options=checkpoint.kernel.build_options or "",
        process_folder=checkpoint.process.path.name,
        ran_on_cpu=bool(checkpoint.kernel.device and checkpoint.kernel.device.is_cpu),
        changes_memory=checkpoint.changes_memory,
        needed_budget_bytes=checkpoint.needed_budget_bytes,
        sections=tuple(statuses.values()),
        tables=checkpoint.replay,
    )
    for section in SECTIONS:
        profile = section.analyse(profile, checkpoint, modelling)
    return with_figures(profile)


def with_figures(profile: Profile) -> Profile:
    """The profile with each section's declared figures and remarks."""
    readings = {key: figure.read(profile) for key, figure in FIGURES.items()}
    profile = replace(profile, figures={key: one for key, one in readings.items() if one.value is not None})
    remarks = {section.name: list(section.remarks(profile)) for section in SECTIONS}
    return replace(profile, remarks=remarks | {"sections": list(_provenance(profile))})


def _provenance(profile: Profile) -> Iterator[Remark]:
    """Which device each section came from, and which of them failed."""
    for one in profile.sections:
        # These two say so among their own remarks.
        if one.status == "failed" and one.name not in (TIMING, ACCESSES):
            yield Remark("failed", f"The {one.name} section failed: {one.reason}", "warning")
    measured = (one for one in profile.sections if one.has_results)
    if by_device := grouped((one.device or "an unknown device", one.name) for one in measured):
        places = "; ".join(f"{', '.join(names)} on {device}" for device, names in by_device.items())
        yield Remark("measured", places, "normal" if len(by_device) > 1 else "detail")
