"""The headline figures of a trace and of a profile."""

from pyanalysis.profile.figure import Reading
from pyanalysis.profile.profile import Profile
from pyanalysis.report import device_memory
from pyanalysis.report.figures import is_telling
from pyanalysis.report.model import Report
from pyanalysis.sections import FIGURES
from pyanalysis.text import count, duration, share


def of_trace(report: Report) -> dict[str, Reading]:
    """By their terms in the glossary."""
    times = [time for process in report.processes for time in process.device_times]
    span_ns, busy_ns = sum(time.span_ns for time in times), sum(time.busy_ns or 0 for time in times)
    gap_ns = max((gap.duration_ns for time in times for gap in time.longest_gaps), default=None)
    estimated = any(one.is_estimate for one in report.kernels) or any(one.is_estimate for one in report.work)
    in_kernels = f"{share(report.kernel_ns, report.device_ns)} in kernels" if report.device_ns else ""
    launches = sum(one.launches for one in report.kernels)
    transfers = sum(one.count for one in report.transfers)
    tiles = {
        "wall": Reading(report.wall_ns, caption=count(sum(call.count for call in report.calls), "call")),
        "device": Reading(report.device_ns or None, mark="~" * estimated, caption=in_kernels),
        "launches": Reading(launches, caption=f"of {count(len(report.kernels), 'kernel')}"),
    }
    if span_ns and all(time.busy_ns is not None for time in times):
        tiles["busy"] = Reading(
            busy_ns / span_ns, caption=f"longest gap {duration(gap_ns)}" if gap_ns else ""
        )
    created = device_memory.uploads(report)
    if created.count or any(one.bytes is not None for one in report.transfers):
        caption = count(transfers, "command") + (f", {created.count:,} at creation" if created.count else "")
        moved = created.bytes + sum(one.bytes or 0 for one in report.transfers)
        tiles["moved"] = Reading(moved, caption=caption)
    if largest := device_memory.largest(report):
        tiles["peak_memory"] = Reading(largest.peak_device_bytes)
    return tiles


def of_profile(profile: Profile, *, from_hardware: bool) -> dict[str, Reading]:
    """The counters and the bottleneck have places of their own, and the status is in the profile's title."""
    keys = (
        key
        for key in profile.figures
        if key not in ("status", "bottleneck") and (FIGURES[key].origin == "hardware") == from_hardware
    )
    return {f"figure:{key}": profile.figures[key] for key in keys if is_telling(profile, key)}
