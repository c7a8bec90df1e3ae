"""Figures derived from hardware counters, and how the models compare with them."""

import statistics
from collections.abc import Mapping
from dataclasses import replace

from pyanalysis import architectures
from pyanalysis.counters import names
from pyanalysis.profile.counters import Comparison, HardwareFigures
from pyanalysis.profile.profile import Profile
from pyanalysis.profile.roofline import per_second
from pyanalysis.sections.counters.tables import COUNTER_PASSES, COUNTERS
from pyanalysis.sections.section import Modelling
from pyanalysis.text import percent
from pyanalysis.trace.checkpoints import Checkpoint
from pyanalysis.trace.storage.streams import TableFolder

_SECTOR_BYTES = 32
_LANES = 32
_HALVES_L2_HITS = "GH100"
_SECTOR_TOLERANCE = 0.05
_CONFLICT_TOLERANCE = 0.1
"""Of the conflicts or the requests, whichever are more. The hardware counts some that no address causes."""


def analyse(profile: Profile, checkpoint: Checkpoint, _: Modelling) -> Profile:
    hardware, device, arch = hardware_figures(profile.tables), checkpoint.kernel.device, profile.architecture
    status = profile.section("counters")
    # The counters may be of an earlier replay than the times, and so of another device.
    if status.device == profile.replay.device:
        models_theirs = profile.models_own_device
    else:
        theirs = architectures.by_device(device) if device and status.same_device else None
        models_theirs = bool(arch and theirs and arch.target == theirs.target)
    return replace(
        profile,
        counters=raw_counters(profile.tables),
        hardware=hardware,
        comparisons=compare(hardware, profile) if hardware and models_theirs else (),
        counter_notes=tuple(counter_notes(profile.tables)),
    )


def raw_counters(replay: TableFolder) -> dict[str, float]:
    """By the vendor's names. Counts are integers."""
    values = {row["name"]: row["value"] for row in replay.rows(COUNTERS)}
    return {name: int(value) if value.is_integer() else value for name, value in sorted(values.items())}


def counter_notes(replay: TableFolder) -> list[str]:
    """Why counters are missing or doubtful, each sentence once."""
    return list(dict.fromkeys(row["reason"] for row in replay.rows(COUNTER_PASSES) if row["reason"]))


class _Values:
    def __init__(self, values: Mapping[str, float]) -> None:
        self._values = values

    def get(self, choices: names.Names) -> float | None:
        return next((self._values[name] for name in choices if name in self._values), None)

    def count(self, *parts: names.Names, each: int = 1) -> int | None:
        found = [value for value in map(self.get, parts) if value is not None]
        return round(sum(found) * each) if len(found) == len(parts) else None

    def fraction(self, choices: names.Names, whole: float | None = 100) -> float | None:
        value = self.get(choices)
        return value / whole if value is not None and whole else None

    def fractions(self, groups: Mapping[str, names.Names], whole: float | None = 100) -> dict[str, float]:
        shares = {key: self.fraction(choices, whole) for key, choices in groups.items()}
        return {key: share for key, share in shares.items() if share is not None}


def _l2_hit_rate(values: _Values, chip: str | None) -> float | None:
    """On Hopper the sampled rate is half of what Nsight Compute reads, and never above 50%."""
    rate = values.fraction(names.L2_HIT_PERCENT)
    if rate is None or chip != _HALVES_L2_HITS:
        return rate
    doubled = 2 * rate
    return min(doubled, 1.0) if doubled < 1.01 else None


def hardware_figures(replay: TableFolder) -> HardwareFigures | None:
    """None if no counter was read."""
    raw = raw_counters(replay)
    passes = [row for row in replay.rows(COUNTER_PASSES) if row["pass_index"] is not None]
    if not (raw and passes):
        return None
    values = _Values(raw)
    times = [row["device_ns"] for row in passes if row["device_ns"]]
    device_ns = int(statistics.median(times)) if times else None
    sectors = values.count(names.L1_SECTORS)
    other_sectors = values.count(names.PRIVATE_LOAD_SECTORS, names.PRIVATE_STORE_SECTORS, names.IMAGE_SECTORS)
    l2_hit_rate = _l2_hit_rate(values, passes[0]["chip"])
    return HardwareFigures(
        source=passes[0]["source"],
        chip=passes[0]["chip"],
        cache_state=passes[0]["cache_state"],
        passes=len(passes),
        device_ns=device_ns,
        disturbed=any(row["disturbed"] for row in passes),
        dram_bytes_read=values.count(names.DRAM_READ),
        dram_bytes_written=values.count(names.DRAM_WRITTEN),
        dram_bytes_per_second=per_second(values.count(names.DRAM_READ, names.DRAM_WRITTEN), device_ns),
        l1_bytes=values.count(names.L1_SECTORS, each=_SECTOR_BYTES),
        l1_hit_rate=values.fraction(names.L1_HITS, sectors),
        l2_bytes=values.count(names.L2_SECTORS, each=_SECTOR_BYTES),
        l2_hit_rate=l2_hit_rate,
        l2_hit_rate_corrected=l2_hit_rate is not None and passes[0]["chip"] == _HALVES_L2_HITS,
        global_sectors=None if sectors is None or other_sectors is None else max(sectors - other_sectors, 0),
        private_sectors=values.count(names.PRIVATE_LOAD_SECTORS, names.PRIVATE_STORE_SECTORS),
        bank_conflicts=values.count(names.BANK_CONFLICTS),
        achieved_occupancy=values.fraction(names.OCCUPANCY_PERCENT),
        instructions=values.count(names.INSTRUCTIONS),
        active_lane_fraction=values.fraction(
            names.LANE_INSTRUCTIONS, values.count(names.INSTRUCTIONS, each=_LANES)
        ),
        pipes=values.fractions(names.PIPE_PERCENT),
        stalls=values.fractions(names.STALL_CYCLES, values.get(names.WAVE_CYCLES)),
    )


def compare(hardware: HardwareFigures, profile: Profile) -> tuple[Comparison, ...]:
    """The model beside the hardware. `profile` must be modelled for the device's own architecture."""
    if hardware.disturbed:
        return ()
    return (*_compare_sectors(hardware, profile), *_compare_conflicts(hardware, profile))


def _compare_sectors(hardware: HardwareFigures, profile: Profile) -> tuple[Comparison, ...]:
    model, measured = profile.coalescing, hardware.global_sectors
    if model is None or not measured:
        return ()
    others = [
        line
        for line in profile.lines
        if line.space == "constant" or (line.kind, line.space) == ("atomic", "global")
    ]
    parts = [
        (model.load_transactions, model.load_efficiency),
        (model.store_transactions, model.store_efficiency),
        *((line.transactions or 0, line.efficiency) for line in others),
    ]
    modelled = sum(sectors for sectors, _ in parts)
    used = sum(sectors * (efficiency or 0) for sectors, efficiency in parts)
    agrees = abs(modelled - measured) <= _SECTOR_TOLERANCE * measured
    message = None if agrees else _why_sectors_differ(modelled, measured, profile)
    sectors = Comparison("sectors", modelled, measured, agrees, message)
    # Above 100%, it would be the efficiency of requests that the hardware never saw.
    if not modelled or used > (1 + _SECTOR_TOLERANCE) * measured:
        return (sectors,)
    return sectors, Comparison(
        "coalescing_efficiency", used / modelled, min(used / measured, 1), agrees, None
    )


def _why_sectors_differ(modelled: int, measured: int, profile: Profile) -> str:
    if modelled > measured:
        return (
            f"The hardware moved {percent(1 - measured / modelled)} fewer sectors than the model. "
            "The compiler probably keeps values in registers or merges accesses, "
            "so the per-line figures overstate the cost."
        )
    cause = (
        "Some accesses could not be counted"
        if profile.uncounted
        else "The compiler probably splits accesses, or library functions make their own"
    )
    return f"The hardware moved {measured - modelled:,} more sectors than the model. {cause}."


def _compare_conflicts(hardware: HardwareFigures, profile: Profile) -> tuple[Comparison, ...]:
    banks, measured = profile.banks, hardware.bank_conflicts
    if banks is None or measured is None or not banks.requests:
        return ()
    modelled = banks.conflicts
    agrees = abs(modelled - measured) <= _CONFLICT_TOLERANCE * max(banks.requests, measured)
    message = (
        f"The hardware counted {measured:,} bank conflicts and the model {modelled:,}. The compiler may "
        "widen local accesses, and the counter includes clashes with traffic from global memory."
    )
    return (Comparison("bank_conflicts", modelled, measured, agrees, None if agrees else message),)
