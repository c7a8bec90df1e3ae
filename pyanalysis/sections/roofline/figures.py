"""The figures of throughput, as reports show them."""

from collections.abc import Iterator
from dataclasses import replace

from pyanalysis.profile.figure import SPELLINGS, Reading, Remark
from pyanalysis.profile.profile import Profile
from pyanalysis.sections.roofline.bounds import is_too_small_to_measure
from pyanalysis.sections.section import Figure
from pyanalysis.text import count, rate, size


def _throughput(profile: Profile) -> Reading:
    one = profile.throughput
    moved = f"{size(one.bytes_read or 0)} read, {size(one.bytes_written or 0)} written"
    return Reading(one.bytes_per_second, before="", caption=moved)


def _of_peak(profile: Profile) -> Reading:
    """Where caches serve some of the bytes, the share of the peak is not that of the rate before it."""
    one = profile.throughput
    peak, is_dram = rate(one.peak_bytes_per_second or 0), one.memory_bytes_basis == "dram"
    has_repeats = (one.memory_bytes or 0) < 0.95 * ((one.bytes_read or 0) + (one.bytes_written or 0))
    return Reading(
        one.fraction_of_peak,
        origin="hardware" if is_dram else None,
        before="DRAM at " if is_dram else "distinct bytes at " * has_repeats,
        after=f" of the {peak} peak",
        caption=f"peak {peak}",
    )


def _bound(profile: Profile) -> Reading | None:
    if profile.size and is_too_small_to_measure(profile.size):
        return Reading(profile.size.verdict.replace("-", " "), score=0.5, before="", after=" to mean much")
    return Reading(profile.roofline.bound, before="", after="-bound") if profile.roofline else None


def _arithmetic(profile: Profile) -> Reading | None:
    """Where arithmetic is the nearer roof, bytes a second alone would say little."""
    one, roof = profile.throughput, profile.roofline
    if not one.flops:
        return None
    reading = Reading(one.flops_per_second, caption=count(one.flops, "operation"))
    if roof and roof.roof == "compute":
        return replace(
            reading, after=f" ({SPELLINGS['percent'](roof.fraction_of_roof)} of its peak)", is_notable=True
        )
    return reading


FIGURES = {
    "bytes_per_second": Figure(
        "Throughput",
        "rate",
        "replay",
        "Global bytes that the source reads and writes, over the time.",
        _throughput,
        "throughput",
        is_noisy=True,
    ),
    "fraction_of_peak": Figure(
        "Of memory's peak",
        "percent",
        "replay",
        "Distinct bytes (or DRAM's) a second, over the measured peak.",
        _of_peak,
        "throughput",
        is_noisy=True,
    ),
    "bound": Figure(
        "Bound by",
        "words",
        "replay",
        "The nearer roof, or latency if it reaches under half of that. The bottleneck says why.",
        _bound,
        "throughput",
        is_noisy=True,
    ),
    "flops_per_second": Figure(
        "Arithmetic",
        "flops",
        "replay",
        "Floating-point operations as the source is written, over the time.",
        _arithmetic,
        "throughput",
        is_detail=True,
        is_noisy=True,
    ),
}


def remarks(profile: Profile) -> Iterator[Remark]:
    if profile.totals and profile.device_ns is None:
        yield Remark("throughput", "unknown, since the device gave no valid time")
    if profile.roofline:
        yield Remark("roofline", profile.roofline.message, "detail")
    if profile.size and is_too_small_to_measure(profile.size):
        yield Remark("size", profile.size.message, "detail")
