"""The headline figures of a trace and of a profile."""

from collections.abc import Iterator
from dataclasses import dataclass

from pyanalysis.profile.profile import Profile
from pyanalysis.report import wording
from pyanalysis.report.html.glossary import HARDWARE_FIELDS
from pyanalysis.report.model import Report
from pyanalysis.report.wording import FAIR, GOOD
from pyanalysis.text import count, duration, rate, size


@dataclass(frozen=True)
class Tile:
    term: str
    value: float | str | None
    remark: str = ""
    grade: str = ""
    prefix: str = ""
    origin: str | None = None
    """Where it is not the term's usual one."""


def grade(fraction: float | None) -> str:
    """For a figure of which more is better."""
    return "" if fraction is None else "good" if fraction >= GOOD else "fair" if fraction >= FAIR else "poor"


def of_trace(report: Report) -> list[Tile]:
    times = [time for process in report.processes for time in process.device_times]
    span_ns, busy_ns = sum(time.span_ns for time in times), sum(time.busy_ns or 0 for time in times)
    gap_ns = max((gap.duration_ns for time in times for gap in time.longest_gaps), default=None)
    estimated = any(one.is_estimate for one in report.kernels) or any(one.is_estimate for one in report.work)
    in_kernels = f"{wording.share(report.kernel_ns, report.device_ns)} in kernels" if report.device_ns else ""
    transfers = sum(one.count for one in report.transfers)
    tiles = [
        Tile("wall", report.wall_ns, count(sum(call.count for call in report.calls), "call")),
        Tile("device", report.device_ns or None, in_kernels, prefix="~" * estimated),
        Tile(
            "launches",
            sum(one.launches for one in report.kernels),
            f"of {count(len(report.kernels), 'kernel')}",
        ),
    ]
    if span_ns and all(time.busy_ns is not None for time in times):
        tiles.append(Tile("busy", busy_ns / span_ns, f"longest gap {duration(gap_ns)}" if gap_ns else ""))
    if any(one.bytes is not None for one in report.transfers):
        tiles.append(
            Tile("moved", sum(one.bytes or 0 for one in report.transfers), count(transfers, "command"))
        )
    return tiles


def of_profile(profile: Profile) -> list[Tile]:
    return [tile for tile in (*_speed(profile), *_modelled(profile)) if tile.value is not None]


def of_hardware(profile: Profile) -> list[Tile]:
    hardware = profile.hardware
    notes = (
        {"l2_hit_rate": "corrected: twice the counter"} if hardware and hardware.l2_hit_rate_corrected else {}
    )
    tiles = (Tile(name, getattr(hardware, name, None), notes.get(name, "")) for name in HARDWARE_FIELDS)
    return [tile for tile in tiles if tile.value is not None]


def _speed(profile: Profile) -> Iterator[Tile]:
    figures = profile.throughput
    own, median = wording.time(profile.application_ns), wording.time(profile.shape_median_ns)
    yield Tile("replay_time", profile.device_ns, f"application: {own}, median {median}")
    moved = f"{size(figures.bytes_read or 0)} read, {size(figures.bytes_written or 0)} written"
    yield Tile("throughput", figures.bytes_per_second, moved)
    peak, basis = f"peak {rate(figures.peak_bytes_per_second or 0)}", figures.memory_bytes_basis
    yield Tile("of_peak", figures.fraction_of_peak, peak, origin="hardware" if basis == "dram" else None)
    if figures.flops:
        yield Tile("arithmetic", figures.flops_per_second, count(figures.flops, "operation"))


def _modelled(profile: Profile) -> Iterator[Tile]:
    if one := profile.coalescing:
        for term, efficiency, transactions in (
            ("loads", one.load_efficiency, one.load_transactions),
            ("stores", one.store_efficiency, one.store_transactions),
        ):
            remark = f"{count(transactions, one.transaction_name)}, {one.arch}"
            yield Tile(term, efficiency, remark, grade(efficiency), "~" * one.is_approximate)
    if resident := profile.occupancy:
        limit = f"limited by {' and '.join(resident.limiters)}" if resident.limiters else resident.arch
        bound = "≤" if resident.is_upper_bound and resident.waves else ""
        remark = f"{resident.waves} of {resident.max_waves} waves, {limit}"
        yield Tile("occupancy", resident.theoretical, remark, grade(resident.theoretical), bound)
    if (banks := profile.banks) and (requests := banks.load_requests + banks.store_requests):
        conflicts = banks.load_conflicts + banks.store_conflicts
        yield Tile(
            "conflicts",
            conflicts,
            f"in {count(requests, 'request')}",
            grade(requests / (requests + conflicts)),
        )
    if profile.divergence and (parted := profile.divergence.divergent_fraction) is not None:
        costs = any(one.divergent_fraction and not one.is_short for one in profile.branches)
        yield Tile("divergence", parted, profile.divergence.arch, grade(1 - parted) if costs else "")
    if (fill := profile.rounds) and fill.loss:
        remark = f"{count(fill.work_groups, 'work-group')}, {fill.capacity:,} at once"
        yield Tile("fill", fill.efficiency, remark, grade(fill.efficiency))
