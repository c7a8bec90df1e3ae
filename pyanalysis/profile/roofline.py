"""Throughput, and what bounds it. Field names are keys of the JSON report."""

from dataclasses import dataclass, field

from pyanalysis.json_fields import NOT_IN_JSON

CACHED_SHARE = 1.1
"""Data that move faster than this share of the memory's peak cannot all come from it."""


@dataclass(frozen=True)
class Throughput:
    bytes_read: int | None = None
    bytes_written: int | None = None
    flops: int | None = None
    bytes_per_second: float | None = None
    fraction_of_peak: float | None = None
    """Above 1 where the data stay in a cache between passes."""
    flops_per_second: float | None = None
    peak_bytes_per_second: float | None = None
    memory_bytes: int | None = None
    """What `fraction_of_peak` counts."""
    memory_bytes_basis: str | None = None
    """`dram` or `distinct`."""
    origin: str = "replay"


@dataclass(frozen=True)
class Roofline:
    bound: str
    """`memory`, `compute` or `latency`."""
    roof: str
    """The nearer roof: `memory` or `compute`."""
    fraction_of_roof: float
    """The least time that the roofs allow, over the time taken."""
    flops_per_byte: float | None
    flops_per_second: float | None
    ridge_flops_per_byte: float | None
    """Where the two roofs meet."""
    peak_bytes_per_second: float | None
    peak_flops_per_second: float | None
    """For this kernel's mix of precisions."""
    message: str
    origin: str
    """`hardware` if the bytes are DRAM counters, else `replay`."""

    @property
    def stays_in_cache(self) -> bool:
        return self.roof == "memory" and self.fraction_of_roof > CACHED_SHARE


@dataclass(frozen=True)
class SizeWarning:
    """A launch whose throughput says little about the kernel."""

    verdict: str
    """`too-small`: it cannot fill the device. `too-short`: the cost of launching hides its own."""
    suggested_work_items: int
    message: str
    origin: str = "model"
    evidence: str = field(default="", metadata=NOT_IN_JSON)
    """The message without its suggestion."""
    cause: str = field(default="", metadata=NOT_IN_JSON)
    """The measurement alone, as a clause."""
    launching_fraction: float = field(default=0, metadata=NOT_IN_JSON)
    """An empty kernel's time, over this one's."""


def per_second(amount: float | None, device_ns: float | None) -> float | None:
    if amount is None or device_ns is None or device_ns <= 0:
        return None
    return amount * 1e9 / device_ns
