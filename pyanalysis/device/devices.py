"""Find the device on which to replay."""

import pyopencl as cl

from pyanalysis.errors import ClprofError, UsageError
from pyanalysis.opencl import queries
from pyanalysis.trace.kernels import Device

_TYPES = {"cpu": cl.device_type.CPU, "gpu": cl.device_type.GPU, "accelerator": cl.device_type.ACCELERATOR}
MIN_PYOPENCL = (2026, 1, 2)
"""As in pyproject.toml, of which pip only warns when it installs an older one later."""


def available() -> dict[str, cl.Device]:
    """Each device, by `PLATFORM:DEVICE` in the loader's numbering."""
    if cl.VERSION < MIN_PYOPENCL:
        raise ClprofError(f"pyopencl {cl.VERSION_TEXT} is too old for replay. Run `pip install -U pyopencl`.")
    try:
        platforms = cl.get_platforms()
    except cl.Error:
        return {}
    return {
        f"{platform_index}:{device_index}": device
        for platform_index, platform in enumerate(platforms)
        for device_index, device in enumerate(_devices_of(platform))
    }


def _devices_of(platform: cl.Platform) -> list[cl.Device]:
    try:
        return list(platform.get_devices())
    except cl.Error:
        return []


def named(wanted: str) -> cl.Device:
    """The first device that `wanted` means: a position, a type, or part of its or its platform's name."""
    devices = available()
    if not devices:
        raise ClprofError(
            "replay needs an OpenCL device, and there is none. `pip install 'clprof[cpu]'` adds one."
        )
    word = wanted.strip().lower()
    if word.isdecimal() and int(word) < len(devices):
        return list(devices.values())[int(word)]
    for key, device in devices.items():
        if word in _TYPES:
            if device.type & _TYPES[word]:
                return device
        elif word == key or (
            not word.isdecimal() and word in f"{device.name} {device.platform.name}".lower()
        ):
            return device
    listing = ", ".join(f"{key} ({device.name.strip()})" for key, device in devices.items())
    raise UsageError(f"no device matches '{wanted}'. Choose from {listing}.")


def is_same(device: cl.Device, recorded: Device | None) -> bool:
    return recorded is not None and device.name.strip() == recorded.name.strip()


def choose(wanted: str | None, recorded: Device | None) -> cl.Device:
    """What `--device wanted` means, else the application's device, else the nearest that this machine has."""
    if wanted is not None or recorded is None or not (devices := available()):
        return named(wanted or "")

    def likeness(device: cl.Device) -> tuple[bool, ...]:
        same_platform = device.platform.name.strip() == (recorded.platform or "").strip()
        return (
            is_same(device, recorded),
            same_platform,
            device.driver_version == recorded.driver_version,
            # Equal cards in one machine differ in these. Not every driver gives both, or gives them apart.
            recorded.uuid is not None and queries.uuid(device) == recorded.uuid,
            recorded.pci_address is not None and queries.pci_address(device) == recorded.pci_address,
            device.type == recorded.type,
        )

    return max(devices.values(), key=likeness)
