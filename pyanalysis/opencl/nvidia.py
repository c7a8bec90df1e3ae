"""NVIDIA's OpenCL driver."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyopencl as cl


def drives(device: "cl.Device") -> bool:
    """Whether this is NVIDIA's own driver, not Mesa's or PoCL's for the same GPU."""
    return "cl_nv_compiler_options" in device.extensions
