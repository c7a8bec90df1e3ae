"""The peaks that replay measured on the device."""

from dataclasses import dataclass

from pyanalysis.trace.schema.table import BOOL, F64, I64, NATURAL, TEXT, Column, Table

_RATE = (1, 1e21)

PEAKS = Table(
    "peaks",
    "The best that simple kernels reach on the replay's device. What could not be measured is null",
    (
        Column("device", TEXT, "The device's name"),
        Column("bytes_per_second", F64, "Global memory, read or written", True, bounds=_RATE),
        Column("working_set_bytes", I64, "The size of each buffer that was measured on", nullable=True),
        Column("half_flops_per_second", F64, "A multiply-add counts as two", True, bounds=_RATE),
        Column("single_flops_per_second", F64, "Likewise", True, bounds=_RATE),
        Column("double_flops_per_second", F64, "Likewise", True, bounds=_RATE),
        Column("empty_launch_ns", I64, "The device time of a kernel that does nothing", True, bounds=NATURAL),
        Column("steady", BOOL, "False if the device seemed busy with other work, so the peaks may be low"),
        Column("measured_unix_ns", I64, "When"),
        Column(
            "pinned_upload_bytes_per_second",
            F64,
            "From pinned host memory; null where the device shares the host's memory",
            True,
            bounds=_RATE,
        ),
        Column("pinned_download_bytes_per_second", F64, "Likewise, to it", True, bounds=_RATE),
        Column("pinning_bytes_per_second", F64, "Making and mapping such memory", True, bounds=_RATE),
    ),
)


@dataclass(frozen=True)
class Peaks:
    """A row of `peaks`."""

    device: str
    bytes_per_second: float | None = None
    working_set_bytes: int | None = None
    half_flops_per_second: float | None = None
    single_flops_per_second: float | None = None
    double_flops_per_second: float | None = None
    empty_launch_ns: int | None = None
    steady: bool = True
    measured_unix_ns: int = 0
    pinned_upload_bytes_per_second: float | None = None
    pinned_download_bytes_per_second: float | None = None
    pinning_bytes_per_second: float | None = None
