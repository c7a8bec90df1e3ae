"""What hardware counters measured. Field names are keys of the JSON report."""

from dataclasses import dataclass


@dataclass(frozen=True)
class HardwareFigures:
    """A figure is None where its counters were not asked for or the chip lacks them."""

    source: str | None
    chip: str | None
    cache_state: str | None
    passes: int
    device_ns: int | None
    """The median of the counter passes, which start with cold caches."""
    disturbed: bool
    """Other work on the GPU was counted too."""
    dram_bytes_read: int | None
    dram_bytes_written: int | None
    dram_bytes_per_second: float | None
    l1_bytes: int | None
    l1_hit_rate: float | None
    l2_bytes: int | None
    l2_hit_rate: float | None
    l2_hit_rate_corrected: bool
    """It is twice the raw counter, which on this chip reads half of Nsight Compute's rate."""
    global_sectors: int | None
    """L1's sectors, less those of private memory and images."""
    private_sectors: int | None
    bank_conflicts: int | None
    achieved_occupancy: float | None
    instructions: int | None
    """Counted once for a whole wave."""
    active_lane_fraction: float | None
    pipes: dict[str, float]
    """How busy each was, as a fraction of its peak."""
    stalls: dict[str, float]
    """The share of resident waves' time that went to waiting for each."""
    origin: str = "hardware"

    @property
    def dram_bytes(self) -> int | None:
        """None unless they are this kernel's alone."""
        if self.disturbed or self.dram_bytes_read is None or self.dram_bytes_written is None:
            return None
        return self.dram_bytes_read + self.dram_bytes_written

    @property
    def issue_fraction(self) -> float | None:
        """How busy the busiest arithmetic pipe was."""
        arithmetic = (share for pipe, share in self.pipes.items() if pipe != "load-store")
        return None if self.disturbed else max(arithmetic, default=None)


@dataclass(frozen=True)
class Comparison:
    figure: str
    """`sectors`, `coalescing_efficiency` or `bank_conflicts`."""
    model: float
    hardware: float
    agrees: bool
    message: str | None
    """The likely cause, if they disagree."""
    basis: str = "source"
    """`compiled` if `model` was counted in the compiled code."""
