"""Whether memory, arithmetic or waiting bounds a launch, and whether it is big enough to tell."""

import math

from pyanalysis.profile.occupancy import TailEffect
from pyanalysis.profile.roofline import CACHED_SHARE, Roofline, SizeWarning, per_second
from pyanalysis.sections.roofline.tables import Peaks
from pyanalysis.sections.roofline.throughput import Work
from pyanalysis.text import count, duration, percent

NEAR_ROOF = 0.5
"""Below this share of its roof, a kernel is held back by something else."""
_LAUNCHES_TO_MEASURE = 4
"""A launch that lasts fewer empty launches than this is too short."""
_LAUNCHES_TO_SUGGEST = 20
_FILL_TO_MEASURE = 0.5
_ROUNDS_TO_SUGGEST = 4
_NEGLIGIBLE_LAUNCHING = 0.01


def _compute_seconds(work: Work, peaks: Peaks) -> float | None:
    """None if the arithmetic was not counted, or one of its precisions has no peak."""
    if work.flops is None:
        return None
    parts = (
        # A device with no half-precision arithmetic does it in float.
        (work.half_flops, peaks.half_flops_per_second or peaks.single_flops_per_second),
        (work.single_flops, peaks.single_flops_per_second),
        (work.double_flops, peaks.double_flops_per_second),
    )
    if any(flops and not peak for flops, peak in parts):
        return None
    return sum(flops / peak for flops, peak in parts if flops and peak)


def roofline(
    work: Work,
    device_ns: float | None,
    peaks: Peaks | None,
    issue_fraction: float | None = None,
) -> Roofline | None:
    """None without a time, a bandwidth peak or a byte count.

    `issue_fraction` is how busy hardware counters found the instruction pipes. Unlike the count of
    floating-point operations it sees integer work.
    """
    moved, device_ns = work.memory_bytes, work.memory_ns(device_ns)
    if not (peaks and peaks.bytes_per_second and device_ns and device_ns > 0) or moved is None:
        return None
    seconds = device_ns / 1e9
    compute_seconds = _compute_seconds(work, peaks)
    shares = {
        "memory": moved / peaks.bytes_per_second / seconds,
        "compute": max((compute_seconds or 0) / seconds, issue_fraction or 0),
    }
    roof = max(shares, key=lambda name: shares[name])
    peak_flops = (
        work.flops / compute_seconds if work.flops and compute_seconds else peaks.single_flops_per_second
    )
    return Roofline(
        bound=roof if shares[roof] >= NEAR_ROOF else "latency",
        roof=roof,
        fraction_of_roof=shares[roof],
        flops_per_byte=work.flops / moved if work.flops is not None and moved else None,
        flops_per_second=per_second(work.flops, device_ns),
        ridge_flops_per_byte=peak_flops / peaks.bytes_per_second if peak_flops else None,
        peak_bytes_per_second=peaks.bytes_per_second,
        peak_flops_per_second=peak_flops,
        message=_describe(roof, shares[roof], has_flops=compute_seconds is not None),
        origin="replay" if work.dram_bytes is None else "hardware",
    )


def _describe(roof: str, share: float, *, has_flops: bool) -> str:
    if share < NEAR_ROOF and not has_flops:
        return f"It reaches {percent(share)} of the {roof} roof. Its floating-point rate is not known."
    if share < NEAR_ROOF:
        return f"Neither roof holds it back: it reaches only {percent(share)} of the nearer one ({roof})."
    if roof == "compute":
        return (
            f"Compute-bound, at {percent(share)} of the device's peak. Only less arithmetic will gain much."
        )
    if share > CACHED_SHARE:
        return (
            f"Memory-bound, at {share:.1f} times the memory's peak: its data stay in a cache. "
            "Expect less on larger inputs."
        )
    return f"Memory-bound, at {percent(share)} of the memory's peak. Only moving fewer bytes will gain much."


def size_warning(
    work_items: int,
    device_ns: float | None,
    peaks: Peaks | None,
    tail: TailEffect | None,
    roof: Roofline | None = None,
) -> SizeWarning | None:
    """None if the launch is large and long enough for its throughput to mean something."""
    empty_ns = peaks.empty_launch_ns if peaks else None
    growth = 1.0
    kind, cause = None, ""
    if empty_ns and device_ns and device_ns < _LAUNCHES_TO_MEASURE * empty_ns:
        # What is left after the cost of launching is mostly noise, so it gets a floor.
        growth = _LAUNCHES_TO_SUGGEST * empty_ns / max(device_ns - empty_ns, empty_ns / 4)
        kind = "too-short"
        cause = f"it takes {duration(device_ns)}, and an empty kernel {duration(empty_ns)}"
    # A few work-groups with much to do each may be all that the device can feed.
    saturates = roof is not None and roof.bound != "latency"
    if tail and tail.rounds == 1 and tail.efficiency <= _FILL_TO_MEASURE and not saturates:
        to_fill = _ROUNDS_TO_SUGGEST / tail.efficiency
        # Until the device is full, more work-groups add no time.
        growth = max(to_fill, growth / tail.efficiency)
        kind = "too-small"
        cause = (
            f"it has {count(tail.work_groups, 'work-group')}, and the device runs {tail.capacity:,} at once"
        )
    if kind is None:
        return None
    suggested = 1 << math.ceil(math.log2(max(work_items, 1) * growth))
    evidence = f"This launch is {kind.replace('-', ' ')} for its throughput to mean much: {cause}."
    return SizeWarning(
        kind,
        suggested,
        f"{evidence} About {suggested:,} work-items would do.",
        evidence=evidence,
        cause=cause,
        launching_fraction=empty_ns / device_ns if empty_ns and device_ns else 0,
    )


def is_too_small_to_measure(size: SizeWarning) -> bool:
    """A launch of few work-groups that runs for long is well measured: it just leaves the device idle."""
    return size.launching_fraction >= _NEGLIGIBLE_LAUNCHING
