"""Devices, builds, kernels and launch shapes as typed values."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import xxhash

_DEVICE_TYPE_CPU = 1 << 1


@dataclass(frozen=True)
class Device:
    """A row of `devices`."""

    id: int
    name: str
    platform: str | None = None
    vendor: str | None = None
    vendor_id: int | None = None
    type: int | None = None
    version: str | None = None
    driver_version: str | None = None
    extensions: str | None = None
    compute_units: int | None = None
    clock_mhz: int | None = None
    max_work_group_size: int | None = None
    global_bytes: int | None = None
    cache_bytes: int | None = None
    local_bytes: int | None = None
    timer_resolution_ns: int | None = None
    nvidia_major: int | None = None
    nvidia_minor: int | None = None
    nvidia_group_registers: int | None = None
    amd_board: str | None = None
    amd_wave_size: int | None = None
    intel_device_id: int | None = None
    intel_ip_version: int | None = None
    pci_address: str | None = None
    uuid: str | None = None
    pose: str | None = None

    @property
    def label(self) -> str:
        """What reports call it. ROCm names a device after its instruction set, which many boards share."""
        board = (self.amd_board or "").strip()
        name = self.name if board in self.name else f"{self.name} ({board})"
        return f"{name} posing as {self.pose}" if self.pose else name

    @property
    def is_cpu(self) -> bool:
        # Oclgrind claims every type at once.
        return bool((self.type or 0) & _DEVICE_TYPE_CPU)


@dataclass(frozen=True)
class Build:
    """A row of `builds`."""

    id: int
    program: int
    device: int
    step: str
    form: str
    code: str | None
    identity: str
    options: bytes
    directory: bytes
    start_ns: int
    result: int
    log: str | None

    @property
    def function(self) -> str:
        return f"cl{self.step.title()}Program"

    @property
    def key(self) -> tuple[bytes, bytes]:
        """Builds with equal keys compile the same code. The layer computes `identity`, includes and all."""
        return self.identity.encode(), self.options.strip()


@dataclass(frozen=True)
class Kernel:
    """A name, a source with its includes, build options and a device: a tuner builds many of one name.

    Equal kernels have one `id` in every process and every trace.
    """

    id: str
    name: str
    device: Device | None
    build_options: str | None
    build: Build | None
    source_blobs: tuple[str, ...] = ()
    """The blobs of its source, of the files that this includes, and of the parts that it was linked from."""


def kernel_id(name: str, build: Build | None, device: Device | None) -> str:
    code, options = build.key if build else (b"", b"")
    device_name = device.name if device else ""
    return xxhash.xxh64_hexdigest(b"\0".join([name.encode(), code, options, device_name.encode()]))[:12]


@dataclass(frozen=True)
class Shape:
    """A kernel object and its range. `local_size` is None where the driver chose it."""

    kernel: int
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    global_offset: tuple[int, ...]

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Self:
        axes = "xyz"[: row["dimensions"]]
        local_size = tuple(row[f"local_{axis}"] for axis in axes)
        return cls(
            kernel=row["kernel"],
            global_size=tuple(row[f"global_{axis}"] for axis in axes),
            local_size=None if None in local_size else local_size,
            global_offset=tuple(row[f"offset_{axis}"] for axis in axes),
        )
