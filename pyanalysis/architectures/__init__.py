"""GPU architectures as data, found by name or by device."""

import difflib
import re
from dataclasses import dataclass

from pyanalysis.architectures import amd, intel, nvidia, products
from pyanalysis.architectures.architecture import Architecture, ComputeUnit
from pyanalysis.errors import UsageError
from pyanalysis.trace.kernels import Device

__all__ = ["ALL", "CPU_DEFAULT", "Architecture", "Choice", "by_device", "by_name", "choose", "units_of"]

ALL: dict[str, Architecture] = {
    arch.name: arch for vendor in (nvidia, amd, intel) for arch in vendor.ARCHITECTURES
}

CPU_DEFAULT = "sm_90"
"""What a CPU's kernels are modelled for: the GPU whose counters the models were checked against."""

_MESA_PLATFORMS = ("rusticl", "Clover")
_VENDOR_IDS = (nvidia.VENDOR_ID, amd.VENDOR_ID, intel.VENDOR_ID)


@dataclass(frozen=True)
class Choice:
    """The architecture to model, and why that one."""

    architecture: Architecture | None
    basis: str
    """`given`, `device`, `default` or `unknown`."""
    note: str | None = None
    """A sentence to show when the user did not ask for it and it is not the device's own."""


def _key(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lower())


_BY_KEY = {_key(name): arch for name, arch in ALL.items()}


def by_name(name: str) -> Architecture:
    """The architecture of that name, in any letter case, with or without a compiler's suffixes.

    A product's name will do, and so will that of a family with only one architecture.
    """
    key = re.sub(r"^(?:sm|compute)(\d+)[af]?$", r"sm\1", _key(name).partition(":")[0])
    if found := _BY_KEY.get(key) or ALL.get(products.architecture_of(name) or ""):
        return found
    family = {arch.target: arch for arch in reversed(ALL.values()) if _key(arch.family) == key}
    if len(family) == 1:
        return next(iter(family.values()))
    if family:
        raise UsageError(f"'{name}' is a family of architectures. Choose from {', '.join(sorted(family))}.")
    near = [_BY_KEY[match].name for match in difflib.get_close_matches(key, _BY_KEY, 3, 0.7)]
    examples = ", ".join(near or ["sm_90", "gfx1030", "pvc", "'RTX 4090'"])
    raise UsageError(
        f"unknown architecture '{name}': try {examples}, or see them all with `clprof occupancy --list`."
    )


def by_device(device: Device) -> Architecture | None:
    """The device's own architecture; None for a CPU or a GPU that is not known."""
    if device.is_cpu:
        return None
    name = nvidia.recognise(device) or amd.recognise(device) or intel.recognise(device)
    return ALL.get(name or "")


def units_of(device: Device, unit: ComputeUnit) -> int:
    """How many of its architecture's `unit` a GPU has. Drivers differ in what they call a compute unit."""
    is_mesa = (device.platform or "").strip() in _MESA_PLATFORMS
    counted_in_one = unit.mesa_compute_units if is_mesa else unit.compute_units
    return max(1, (device.compute_units or 0) // counted_in_one)


def choose(name: str | None, device: Device | None) -> Choice:
    """What `--arch name` means for a kernel that ran on `device`."""
    if name is not None:
        return Choice(by_name(name), "given")
    if device is None:
        return Choice(None, "unknown", "The trace does not describe the device. Name a GPU with --arch.")
    if device.pose in ALL:
        return Choice(ALL[device.pose], "given")
    if own := by_device(device):
        return Choice(own, "device")
    if device.is_cpu:
        default = ALL[CPU_DEFAULT]
        note = (
            f"The device is a CPU, so coalescing and occupancy are modelled for {default.name} "
            f"({default.vendor} {default.family}). Choose another GPU with --arch."
        )
        return Choice(default, "default", note)
    note = f"The architecture of {device.name} is unknown, so nothing is modelled."
    # No model is near another vendor's GPU. Mali, for one, keeps local memory in global memory.
    hint = " Name the nearest with --arch." if device.vendor_id in _VENDOR_IDS else ""
    return Choice(None, "unknown", note + hint)
