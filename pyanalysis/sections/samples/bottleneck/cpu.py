"""A CPU kernel's bottleneck. Its samples give no reasons, so the instructions under them must tell."""

import re

from pyanalysis.profile.profile import Profile
from pyanalysis.profile.samples import Bottleneck, Sampling
from pyanalysis.sections.samples.bottleneck import totals
from pyanalysis.text import duration, place, share

_ATOMIC = re.compile(r"lock |xchg .*\[|cas|ldadd|swp|(ld|st)[al]?xr")
_ACCESS = re.compile(r"(?!lea|\w*(div|sqrt)).*\[(?!r[sbi]p|sp|x29)")
"""An instruction that reaches memory other than the stack and the constants, and is not slow by itself."""
_MISS_NS = 5
"""An access that hits a core's own caches costs less, even if the next one has to wait for it."""


def find(profile: Profile, sampling: Sampling, compute_units: int | None) -> Bottleneck:
    if sampling.kernel_fraction < totals.MOST:
        driver = 1 - sampling.kernel_fraction
        message = (
            f"Too little work in a work-group or a launch: {share(driver, 1)} of the time is the driver's."
        )
        return Bottleneck("too-little-work", message, "replay", fraction=driver)
    found = (
        _atomics(profile) or totals.bandwidth(profile) or _misses(profile, compute_units) or _code(sampling)
    )
    return totals.with_hottest_line(found, profile)


def _atomics(profile: Profile) -> Bottleneck | None:
    atomics = [one for one in profile.machine_code if _ATOMIC.match(one.text or "")]
    if (fraction := sum(one.fraction for one in atomics)) < totals.MOST:
        return None
    one = max(atomics, key=lambda each: each.fraction)
    at = f" at {place(one.file, one.line)}" if one.line else ""
    message = f"Waiting for the atomic{at}: atomics take {share(fraction, 1)} of the time."
    return Bottleneck("atomics", message, "replay", one.file, one.line, fraction)


def _misses(profile: Profile, compute_units: int | None) -> Bottleneck | None:
    """A line whose accesses take most of the time, and each of them longer than a cache hit can."""
    if not (compute_units and profile.device_ns and profile.time_by_line):
        return None
    where = file, line = profile.time_by_line[0].file, profile.time_by_line[0].line
    code = (one for one in profile.machine_code if (one.file, one.line) == where)
    fraction = sum(one.fraction for one in code if _ACCESS.match(one.text or ""))
    accesses = sum(one.executions for one in profile.lines if (one.file, one.line) == where)
    if fraction < totals.MOST or not accesses:
        return None
    if (each_ns := fraction * profile.device_ns * compute_units / accesses) < _MISS_NS:
        return None
    message = (
        f"Waiting for memory at {place(file, line)}: {share(fraction, 1)} of the time, "
        f"about {duration(each_ns)} an access."
    )
    return Bottleneck("memory-latency", message, "replay", file, line, fraction)


def _code(sampling: Sampling) -> Bottleneck:
    if (vector := sampling.vector_fraction) is None:
        return Bottleneck("unknown", "Unknown, since its machine code could not be read.", None)
    if vector < totals.MOST:
        message = f"Scalar code: vector instructions take only {share(vector, 1)} of the time."
        return Bottleneck("scalar-code", message, "replay", fraction=1 - vector)
    return Bottleneck(
        "pipe", f"Vector instructions take {share(vector, 1)} of the time.", "replay", fraction=vector
    )
