"""Figures derived from hardware counters."""

import statistics
from collections.abc import Mapping
from dataclasses import replace

from pyanalysis import architectures
from pyanalysis.counters import names
from pyanalysis.profile.counters import HardwareFigures
from pyanalysis.profile.profile import Profile
from pyanalysis.profile.roofline import per_second
from pyanalysis.ptx.opcodes import SECTOR_BYTES
from pyanalysis.sections.counters.comparison import compare, overruled
from pyanalysis.sections.counters.tables import COUNTER_PASSES, COUNTERS
from pyanalysis.sections.section import Modelling
from pyanalysis.trace.checkpoints import Checkpoint
from pyanalysis.trace.storage.streams import TableFolder

_LANES = 32
_HALVES_L2_HITS = "GH100"


def analyse(profile: Profile, checkpoint: Checkpoint, _: Modelling) -> Profile:
    hardware, device, arch = hardware_figures(profile.tables), checkpoint.kernel.device, profile.architecture
    status = profile.section("counters")
    # The counters may be of an earlier replay than the times, and so of another device.
    if status.device == profile.replay.device:
        models_theirs = profile.models_own_device
    else:
        theirs = architectures.by_device(device) if device and status.same_device else None
        models_theirs = bool(arch and theirs and arch.target == theirs.target)
    profile = replace(
        profile,
        counters=raw_counters(profile.tables),
        hardware=hardware,
        comparisons=compare(hardware, profile) if hardware and models_theirs else (),
        counter_notes=tuple(counter_notes(profile.tables)),
    )
    return overruled(profile)


def raw_counters(replay: TableFolder) -> dict[str, float]:
    """By the vendor's names. Counts are integers."""
    values = {row["name"]: row["value"] for row in replay.rows(COUNTERS) if row["value"] >= 0}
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
        l1_bytes=values.count(names.L1_SECTORS, each=SECTOR_BYTES),
        l1_hit_rate=values.fraction(names.L1_HITS, sectors),
        l2_bytes=values.count(names.L2_SECTORS, each=SECTOR_BYTES),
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
