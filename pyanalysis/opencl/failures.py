"""Which error codes count as failed calls, wherever calls are counted or marked."""

from pyanalysis.opencl.constants import error_name

CAPABILITY_QUERIES = {
    "clGetDeviceIDs": "CL_DEVICE_NOT_FOUND",
    "clGetDeviceInfo": "CL_INVALID_VALUE",
    "clGetPlatformInfo": "CL_INVALID_VALUE",
    "clGetKernelArgInfo": "CL_KERNEL_ARG_INFO_NOT_AVAILABLE",
}
"""Each function's error by which a program learns what a platform lacks. It is an answer, and no failure."""


def is_failure(function: str, result: int) -> bool:
    return result != 0 and error_name(result) != CAPABILITY_QUERIES.get(function)
