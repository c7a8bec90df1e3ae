"""The figures that come from hardware counters, as reports show them."""

from collections.abc import Callable, Iterator

from pyanalysis.counters.names import IN_SETS
from pyanalysis.profile.counters import HardwareFigures
from pyanalysis.profile.figure import SPELLINGS, Quantity, Reading, Remark
from pyanalysis.profile.profile import Profile
from pyanalysis.sections.section import Figure
from pyanalysis.text import share


def _figure(
    label: str,
    unit: Quantity,
    meaning: str,
    value: Callable[[HardwareFigures], Reading | float | None],
    *,
    compared_as: str | None = None,
    is_detail: bool = True,
) -> Figure:
    def compute(profile: Profile) -> Reading | float | None:
        for one in profile.comparisons:
            if one.figure == compared_as:
                basis = "counted in the code" if one.basis == "compiled" else "model"
                ours = f"{basis} {SPELLINGS[unit](one.model)}"
                return Reading(one.hardware, after=f" ({ours})", caption=ours)
        return value(profile.hardware) if profile.hardware else None

    return Figure(label, unit, "hardware", meaning, compute, "hardware", is_detail, is_noisy=True)


def _l2_hits(hardware: HardwareFigures) -> Reading:
    note = "corrected: twice the counter" * hardware.l2_hit_rate_corrected
    return Reading(hardware.l2_hit_rate, after=note and f" ({note})", caption=note)


FIGURES = {
    "dram_bytes_per_second": _figure(
        "DRAM",
        "rate",
        "Bytes to and from DRAM a second, from cold caches.",
        lambda h: h.dram_bytes_per_second,
        is_detail=False,
    ),
    "hardware_coalescing": _figure(
        "Overall coalescing",
        "percent",
        "The bytes that waves use, over those of the sectors that the hardware counted.",
        lambda _: None,
        compared_as="coalescing_efficiency",
        is_detail=False,
    ),
    "hardware_bank_conflicts": _figure(
        "Counted bank conflicts",
        "number",
        "Local-memory cycles lost, as the hardware counts them.",
        lambda h: h.bank_conflicts or None,
        compared_as="bank_conflicts",
        is_detail=False,
    ),
    "achieved_occupancy": _figure(
        "Achieved occupancy",
        "percent",
        "Resident waves, over the wave slots.",
        lambda h: h.achieved_occupancy,
        is_detail=False,
    ),
    "dram_bytes_read": _figure("DRAM read", "bytes", "What the caches fetched.", lambda h: h.dram_bytes_read),
    "dram_bytes_written": _figure(
        "DRAM written", "bytes", "What they wrote back.", lambda h: h.dram_bytes_written
    ),
    "l1_bytes": _figure("Through L1", "bytes", "Asked of the first cache, in sectors.", lambda h: h.l1_bytes),
    "l2_bytes": _figure(
        "Through L2", "bytes", "Asked of the second cache, in sectors.", lambda h: h.l2_bytes
    ),
    "l1_hit_rate": _figure("L1 hits", "percent", "Sectors that L1 already held.", lambda h: h.l1_hit_rate),
    "l2_hit_rate": _figure("L2 hits", "percent", "Sectors that L2 already held.", _l2_hits),
    "global_sectors": _figure(
        "Global sectors",
        "number",
        "Sectors that global accesses asked L1 for.",
        lambda h: h.global_sectors,
        compared_as="sectors",
    ),
    "instructions": _figure("Instructions", "number", "Counted once for a wave.", lambda h: h.instructions),
    "active_lane_fraction": _figure(
        "Active lanes",
        "percent",
        "The share of a wave's lanes in each instruction.",
        lambda h: h.active_lane_fraction,
    ),
}


def remarks(profile: Profile) -> Iterator[Remark]:
    if (hardware := profile.hardware) is None:
        return
    if hardware.disturbed:
        yield Remark("hardware", "Other work on the GPU was counted too.", "warning")
    is_derived = not FIGURES.keys().isdisjoint(profile.figures)
    if raw := {
        name: value for name, value in profile.counters.items() if name not in IN_SETS or not is_derived
    }:
        listing = ", ".join(f"{name} {round(value, 2):,}" for name, value in raw.items())
        yield Remark("counters" if is_derived else "hardware", listing)
    for row, shares in (("busy pipes", hardware.pipes), ("stalled on", hardware.stalls)):
        ranked = sorted(filter(shares.get, shares), key=lambda name: -shares[name])
        if ranked:
            yield Remark(row, ", ".join(f"{name} {share(shares[name], 1)}" for name in ranked), "detail")
    yield from (Remark("disagrees", one.message, "warning") for one in profile.comparisons if one.message)
