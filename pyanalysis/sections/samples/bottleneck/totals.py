"""Bottlenecks that a launch's totals show, with or without samples."""

from dataclasses import replace

from pyanalysis.profile.profile import Profile
from pyanalysis.profile.samples import Bottleneck, LoopTime
from pyanalysis.text import place, share

MIN_DOMINANT_SHARE = 0.5
"""A cause with this share of the time outweighs all the others."""
SATURATED = 0.7
"""The share of a measured peak from which little else can matter."""


def _is_of_the_sampled_device(profile: Profile) -> bool:
    return profile.sampling is None or profile.section("samples").device == profile.replay.device


def bandwidth(profile: Profile, at_least: float = 0) -> Bottleneck | None:
    """A launch that is too short for its throughput to mean much needs counters to show this."""
    roof = profile.roofline
    if not (roof and roof.bound == "memory" and roof.fraction_of_roof >= at_least):
        return None
    if not _is_of_the_sampled_device(profile):
        return None
    if roof.origin != "hardware" and profile.size and profile.size.verdict == "too-short":
        return None
    message = (
        f"Memory bandwidth: its data stay in a cache, at {roof.fraction_of_roof:.1f} times DRAM's peak."
        if roof.stays_in_cache
        else f"DRAM bandwidth: it moves data at {share(roof.fraction_of_roof, 1)} of the device's peak."
    )
    return Bottleneck("dram-bandwidth", message, roof.origin)


def busy_share(profile: Profile) -> float | None:
    """How near its peak the arithmetic runs, if it is saturated. Only hardware counters see integer work."""
    roof = profile.roofline
    is_saturated = roof and roof.bound == "compute" and roof.fraction_of_roof >= SATURATED
    return roof.fraction_of_roof if roof and is_saturated and _is_of_the_sampled_device(profile) else None


def is_mostly_launching(profile: Profile) -> bool:
    return bool(profile.size and profile.size.launching_fraction >= MIN_DOMINANT_SHARE)


def too_little_work(profile: Profile) -> Bottleneck | None:
    if not (profile.size and (profile.size.verdict == "too-small" or is_mostly_launching(profile))):
        return None
    if not _is_of_the_sampled_device(profile):
        return None
    return Bottleneck("too-little-work", f"Too little work: {profile.size.cause}.", "replay")


def without_samples(profile: Profile) -> Bottleneck:
    if found := too_little_work(profile) or bandwidth(profile, SATURATED):
        return found
    if busy := busy_share(profile):
        return Bottleneck("pipe", f"Arithmetic: it runs at {share(busy, 1)} of the device's peak.", "replay")
    status = profile.section("samples")
    why = f": {status.reason.rstrip('.')}" if status.reason else ""
    return Bottleneck("unknown", f"Unknown, since it was not sampled{why}.", None)


def shares(of_line: float, of_all_lines: float) -> str:
    here, whole = share(of_line, 1), share(of_all_lines, 1)
    return f"{here} of the time" + f", and {whole} with other lines" * (here != whole)


def with_hottest_line(found: Bottleneck, profile: Profile) -> Bottleneck:
    if found.line or not profile.time_by_line:
        return found
    top = profile.time_by_line[0]
    message = (
        f"{found.message} The hottest line is {place(top.file, top.line)}, with {share(top.fraction, 1)}."
    )
    return replace(found, message=message, file=top.file, line=top.line)


def hot_loop(profile: Profile) -> LoopTime | None:
    """The innermost loop that takes most of the time."""
    loops = [one for one in profile.time_by_loop if one.fraction >= MIN_DOMINANT_SHARE]
    return min(loops, key=lambda one: one.last_line - one.first_line, default=None)
