"""Build with NVIDIA's driver, which compiles only for the GPUs that it finds."""

import math
from collections.abc import Sequence

import pyopencl as cl

from pyanalysis.device import devices
from pyanalysis.device.local_size import required_size
from pyanalysis.offline.results import CompiledKernel, CompiledProgram, CompileFailed
from pyanalysis.offline.running import SourceWithOptions, accepted_options
from pyanalysis.opencl.nvidia import drives
from pyanalysis.opencl.program import from_units
from pyanalysis.profile.occupancy import Signature
from pyanalysis.sections.occupancy.collect import read
from pyanalysis.worker.errors import describe

_OWN_OPTIONS = r"-(cl-)?nv-.*"


def build(target: str, units: Sequence[SourceWithOptions]) -> CompiledProgram:
    own = (one for one in devices.available().values() if drives(one) and _target(one) == target)
    if (device := next(own, None)) is None:
        raise CompileFailed("it has no such GPU here")
    parts = [(source, " ".join(accepted_options(options, _OWN_OPTIONS))) for source, options in units]
    try:
        program = from_units(cl.Context([device]), parts, "" if len(parts) > 1 else None)
    except cl.Error as error:
        raise CompileFailed(describe(error)) from None
    kernels = {
        kernel.function_name: CompiledKernel(
            read(program, kernel, device), Signature(math.prod(required_size(kernel, device) or (0,)) or None)
        )
        for kernel in program.all_kernels()
    }
    return CompiledProgram(f"NVIDIA's driver {device.driver_version}", kernels)


def _target(device: cl.Device) -> str:
    return f"sm_{device.compute_capability_major_nv}{device.compute_capability_minor_nv}"
