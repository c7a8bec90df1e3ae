"""Bytes and arithmetic over device time, against what the device was measured to reach."""

from dataclasses import dataclass

from pyanalysis.profile.roofline import Throughput, per_second
from pyanalysis.sections.roofline.tables import Peaks


@dataclass(frozen=True)
class Work:
    """What one launch does. None is not counted."""

    bytes_read: int | None = None
    bytes_written: int | None = None
    distinct_bytes: int | None = None
    """Distinct global bytes read plus distinct global bytes written: the least that memory must move."""
    half_flops: int | None = None
    single_flops: int | None = None
    double_flops: int | None = None
    dram_bytes: int | None = None
    """Read and written, from hardware counters."""
    dram_ns: int | None = None
    """The time of the launches that moved them, which began with cold caches."""

    @property
    def flops(self) -> int | None:
        return _total(self.half_flops, self.single_flops, self.double_flops)

    @property
    def memory_bytes(self) -> int | None:
        """The bytes to hold against the memory's peak. Caches serve repeats, so those are left out."""
        return self.distinct_bytes if self.dram_bytes is None else self.dram_bytes

    def memory_ns(self, device_ns: float | None) -> float | None:
        """The time that goes with `memory_bytes`. A warm launch is quicker because it moves fewer."""
        return device_ns if self.dram_bytes is None else self.dram_ns or device_ns


def _total(*parts: int | None) -> int | None:
    known = [part for part in parts if part is not None]
    return sum(known) if known else None


def throughput(work: Work, device_ns: float | None, peaks: Peaks | None) -> Throughput:
    """`device_ns` is the median of the plain replay passes."""
    peak = peaks.bytes_per_second if peaks else None
    moved = per_second(work.memory_bytes, work.memory_ns(device_ns))
    basis = "dram" if work.dram_bytes is not None else "distinct"
    return Throughput(
        bytes_read=work.bytes_read,
        bytes_written=work.bytes_written,
        flops=work.flops,
        bytes_per_second=per_second(_total(work.bytes_read, work.bytes_written), device_ns),
        fraction_of_peak=moved / peak if moved is not None and peak else None,
        flops_per_second=per_second(work.flops, device_ns),
        peak_bytes_per_second=peak,
        memory_bytes=work.memory_bytes,
        memory_bytes_basis=None if work.memory_bytes is None else basis,
    )
