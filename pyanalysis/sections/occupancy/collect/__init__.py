"""Registers, spills and local memory of a built kernel, from the driver's queries, logs and binaries."""

from dataclasses import asdict, replace
from typing import cast

import pyopencl as cl

from pyanalysis.device.launch import Launch
from pyanalysis.device.local_size import required_size
from pyanalysis.opencl import queries
from pyanalysis.opencl.nvidia import drives
from pyanalysis.opencl.program import Program
from pyanalysis.profile.occupancy import Resources
from pyanalysis.sections.occupancy.collect import nvidia
from pyanalysis.sections.occupancy.tables import RESOURCES
from pyanalysis.sections.section import Collected
from pyanalysis.trace.storage.writer import table_of
from pyanalysis.worker.errors import UnreadableError


def collect(launch: Launch) -> Collected:
    found = read(launch.rebuilt.program, launch.kernel, launch.device, launch.sub_group_size)
    found = replace(found, has_required_size=bool(required_size(launch.kernel, launch.device)))
    return Collected(
        {RESOURCES: table_of(RESOURCES, [asdict(found)])},
        "partial" if found.reason else "measured",
        found.reason,
    )


def read(program: Program, kernel: cl.Kernel, device: cl.Device, wave_size: int | None = None) -> Resources:
    """Call it once the kernel's arguments are set, or its `__local` arguments are not counted."""
    try:
        compiled = _compiled(program, kernel.function_name, device)
    except (UnreadableError, cl.Error) as error:
        compiled = Resources(reason=f"the driver's binary could not be read ({str(error).splitlines()[0]})")
    if compiled.source is None and wave_size:
        compiled = _queried(kernel, device, wave_size, compiled.reason)
    local_bytes = _queried_local_bytes(kernel, device)
    return replace(compiled, local_bytes=_local_bytes(local_bytes, compiled, device))


def _queried(kernel: cl.Kernel, device: cl.Device, wave_size: int, reason: str | None) -> Resources:
    """What a driver whose binary cannot be read says when it is asked."""
    registers = queries.intel_registers(kernel, device)
    return Resources(
        registers=registers,
        spill_bytes=queries.intel_spill_bytes(kernel, device),
        wave_size=wave_size,
        source="the driver's queries",
        reason=None if registers else reason,
    )


def _queried_local_bytes(kernel: cl.Kernel, device: cl.Device) -> int | None:
    try:
        return int(kernel.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, device))
    except cl.Error:
        return None


def _local_bytes(queried: int | None, compiled: Resources, device: cl.Device) -> int | None:
    if queried is None:
        return compiled.local_bytes
    # NVIDIA's driver answers 1 for a kernel that has none.
    return 0 if queried == 1 and drives(device) else queried


def _compiled(program: Program, name: str, device: cl.Device) -> Resources:
    if device.type & cl.device_type.CPU:
        return Resources(reason="a CPU has no GPU register count")
    index = cast(list[cl.Device], program.get_info(cl.program_info.DEVICES)).index(device)
    binary = cast(list[bytes], program.get_info(cl.program_info.BINARIES))[index]
    if drives(device):
        return nvidia.read(program, binary, name, device)
    # Their parsers would take a tenth of every worker's start to load.
    from pyanalysis.sections.occupancy.collect import amd, intel

    if amd.is_code_object(binary):
        return amd.read(binary, name)
    if intel.is_zebin(binary):
        return intel.read(binary, name)
    return Resources(reason="this driver's binaries do not show register counts")
