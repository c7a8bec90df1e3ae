"""What only some drivers can tell, and pyopencl does not ask. Each query gives None if the driver cannot."""

import ctypes
import re
import struct
from collections.abc import Sequence
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_size_t, c_uint, c_void_p
from typing import Any

import pyopencl as cl

from pyanalysis.opencl import nvidia
from pyanalysis.opencl.constants import families
from pyanalysis.opencl.functions import core

_NAMES = families()["name"]
UUID_BYTES = 16
_NVIDIA_BUS, _NVIDIA_SLOT, _NVIDIA_DOMAIN = 0x4008, 0x4009, 0x400A
_AMD_PCI_EXPRESS = 1
_INTEL_REGISTER_COUNT = 0x425B
_ANSWER = (c_uint, c_size_t, c_void_p, c_void_p)


def _driver_function(handle: int, name: str, result: Any, *parameters: Any) -> Any:
    """Every handle begins with its driver's dispatch table."""
    table = ctypes.cast(handle, POINTER(POINTER(c_void_p)))[0]
    slot = next(index for index, function in enumerate(core()) if function.name == name)
    return CFUNCTYPE(result, *parameters)(table[slot])


def _answer(function: str, handles: Sequence[int], parameter: int, size: int) -> bytes | None:
    query = _driver_function(handles[0], function, c_int, *[c_void_p] * len(handles), *_ANSWER)
    answer = ctypes.create_string_buffer(size)
    return None if query(*handles, parameter, size, answer, None) else answer.raw


def raw_device_info(device: cl.Device, parameter: int, size: int) -> bytes | None:
    return _answer("clGetDeviceInfo", [device.int_ptr], parameter, size)


def _has(device: cl.Device, extension: str) -> bool:
    return extension in device.extensions.split()


def _device_info(device: cl.Device, extension: str, parameter: int, layout: str) -> tuple[Any, ...] | None:
    if not _has(device, extension):
        return None
    answer = raw_device_info(device, parameter, struct.calcsize(layout))
    return struct.unpack(layout, answer) if answer else None


def uuid(device: cl.Device) -> str | None:
    """As the `devices` table has it."""
    found = _device_info(device, "cl_khr_device_uuid", _NAMES["CL_DEVICE_UUID_KHR"], f"{UUID_BYTES}s")
    return bytes(found[0]).hex() if found else None


def pci_address(device: cl.Device) -> str | None:
    """As the `devices` table has it."""
    standard = _device_info(device, "cl_khr_pci_bus_info", _NAMES["CL_DEVICE_PCI_BUS_INFO_KHR"], "4I")
    found = standard or _nvidia_pci(device) or _amd_pci(device)
    return "{:04x}:{:02x}:{:02x}.{:x}".format(*found) if found else None


def _nvidia_pci(device: cl.Device) -> tuple[int, ...] | None:
    domain, bus, slot = (
        _device_info(device, "cl_nv_device_attribute_query", parameter, "I")
        for parameter in (_NVIDIA_DOMAIN, _NVIDIA_BUS, _NVIDIA_SLOT)
    )
    return (domain[0] if domain else 0, bus[0], slot[0] >> 3 if slot else 0, 0) if bus else None


def _amd_pci(device: cl.Device) -> tuple[int, ...] | None:
    found = _device_info(device, "cl_amd_device_attribute_query", _NAMES["CL_DEVICE_TOPOLOGY_AMD"], "I17x3B")
    return (0, *found[1:]) if found and found[0] == _AMD_PCI_EXPRESS else None


def suggested_local_size(
    queue: cl.CommandQueue, kernel: cl.Kernel, global_size: Sequence[int], global_offset: Sequence[int]
) -> tuple[int, ...] | None:
    """What the driver would choose for this kernel, whose arguments must be set."""
    # On NVIDIA's driver only the probe has been tried.
    if not _has(queue.device, "cl_khr_suggested_local_work_size") or nvidia.drives(queue.device):
        return None
    platform = queue.device.platform.int_ptr
    fetch = _driver_function(
        platform, "clGetExtensionFunctionAddressForPlatform", c_void_p, c_void_p, c_char_p
    )
    if not (address := fetch(platform, b"clGetKernelSuggestedLocalWorkSizeKHR")):
        return None
    suggest = CFUNCTYPE(c_int, c_void_p, c_void_p, c_uint, c_void_p, c_void_p, c_void_p)(address)
    sizes = c_size_t * len(global_size)
    local = sizes()
    failed = suggest(
        queue.int_ptr, kernel.int_ptr, len(global_size), sizes(*global_offset), sizes(*global_size), local
    )
    return tuple(local) if not failed and all(local) else None


def tells_sub_group_size(device: cl.Device) -> bool:
    """Whether to ask. A CPU's sub-groups are no waves, and NVIDIA's waves have one size.

    CL_DEVICE_MAX_NUM_SUB_GROUPS is no guide: Intel's driver gives 0 for DG2, and yet answers.
    """
    if device.type & cl.device_type.CPU or nvidia.drives(device):
        return False
    # An older driver's table has no such function, and the loader would call what lies there.
    version = re.match(r"OpenCL (\d+)\.(\d+)", device.version)
    return version is not None and tuple(map(int, version.groups())) >= (2, 1)


def sub_group_size(kernel: cl.Kernel, device: cl.Device, local_size: Sequence[int]) -> int | None:
    """The width that the compiler chose for the kernel, on a device that `tells_sub_group_size`."""
    name = cl.kernel_sub_group_info.MAX_SUB_GROUP_SIZE_FOR_NDRANGE
    try:
        size = kernel.get_sub_group_info(device, name, list(local_size))
    except cl.Error:
        return None
    return size if isinstance(size, int) and size else None


def takes_required_sub_group_size(device: cl.Device) -> bool:
    return _has(device, "cl_intel_required_subgroup_size")


def intel_spill_bytes(kernel: cl.Kernel, device: cl.Device) -> int | None:
    return _intel_kernel_info(kernel, device, _NAMES["CL_KERNEL_SPILL_MEM_SIZE_INTEL"])


def intel_registers(kernel: cl.Kernel, device: cl.Device) -> int | None:
    """Only newer releases of Intel's driver answer."""
    return _intel_kernel_info(kernel, device, _INTEL_REGISTER_COUNT) or None


def _intel_kernel_info(kernel: cl.Kernel, device: cl.Device, parameter: int) -> int | None:
    if not takes_required_sub_group_size(device):
        return None
    answer = _answer("clGetKernelWorkGroupInfo", [kernel.int_ptr, device.int_ptr], parameter, 8)
    return int.from_bytes(answer, "little") if answer else None
