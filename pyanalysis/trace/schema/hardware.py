"""What replay learns from the device and its driver: a kernel's resources, the peaks, the counters."""

from dataclasses import dataclass

from pyanalysis.trace.schema.table import BOOL, F64, I64, TEXT, U32, Column, Table

RESOURCES = Table(
    "resources",
    "What the kernel needs of a compute unit, as built for the replay's device. What is not known is null",
    (
        Column("registers", U32, "Registers of a work-item; on Intel, of a hardware thread", nullable=True),
        Column("scalar_registers", U32, "AMD's scalar registers of a wave, VCC included", nullable=True),
        Column("local_bytes", I64, "Local memory of a work-group, arguments included", nullable=True),
        Column("private_bytes", I64, "Memory behind a work-item's stack and spills", nullable=True),
        Column("spill_bytes", I64, "Registers that the compiler moved to memory", nullable=True),
        Column("wave_size", U32, "Work-items in a wave, where the compiler chooses", nullable=True),
        Column("barriers", U32, "Hardware barriers that it uses", nullable=True),
        Column("half_unit", BOOL, "Whether an RDNA kernel was built for CU mode", nullable=True),
        Column("target", TEXT, "The architecture that the register counts hold for", nullable=True),
        Column("source", TEXT, "Where the register counts were read", nullable=True),
        Column("reason", TEXT, "Why there are none", nullable=True),
    ),
)


@dataclass(frozen=True)
class Resources:
    """A row of `resources`."""

    registers: int | None = None
    scalar_registers: int | None = None
    local_bytes: int | None = None
    private_bytes: int | None = None
    spill_bytes: int | None = None
    wave_size: int | None = None
    barriers: int | None = None
    half_unit: bool | None = None
    target: str | None = None
    source: str | None = None
    reason: str | None = None


PEAKS = Table(
    "peaks",
    "The best that simple kernels reach on the replay's device. What could not be measured is null",
    (
        Column("device", TEXT, "The device's name"),
        Column("bytes_per_second", F64, "Global memory, read or written", nullable=True),
        Column("working_set_bytes", I64, "The size of each buffer that was measured on", nullable=True),
        Column("half_flops_per_second", F64, "A multiply-add counts as two", nullable=True),
        Column("single_flops_per_second", F64, "Likewise", nullable=True),
        Column("double_flops_per_second", F64, "Likewise", nullable=True),
        Column("empty_launch_ns", I64, "The device time of a kernel that does nothing", nullable=True),
        Column("steady", BOOL, "False if the device seemed busy with other work, so the peaks may be low"),
        Column("measured_unix_ns", I64, "When"),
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


COUNTERS = Table(
    "counters",
    "A hardware counter's total over one launch",
    (
        Column("name", TEXT, "The vendor's name for it"),
        Column("value", F64, "Its value"),
        Column("pass_index", U32, "The row of `counter_passes` that it was read in"),
    ),
)

COUNTER_PASSES = Table(
    "counter_passes",
    "A launch during which counters were read, or the one reason why none could be",
    (
        Column("pass_index", U32, "From 0", nullable=True),
        Column("source", TEXT, "What read the counters", nullable=True),
        Column("chip", TEXT, "The source's name for the hardware", nullable=True),
        Column("cache_state", TEXT, "`flushed`: the caches held none of the kernel's data", nullable=True),
        Column("device_ns", I64, "The launch's time in this pass", nullable=True),
        Column("interval_ns", I64, "The time between samples", nullable=True),
        Column("samples", I64, "Samples that were summed", nullable=True),
        Column("output_matches", BOOL, "Whether it left what the application got", nullable=True),
        Column("disturbed", BOOL, "Whether other work on the device was counted too", nullable=True),
        Column("reason", TEXT, "What is missing or doubtful, as a sentence", nullable=True),
    ),
)

REPLAY_TABLES = (RESOURCES, PEAKS, COUNTERS, COUNTER_PASSES)
