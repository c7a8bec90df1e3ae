"""Which error codes count as failed calls, wherever calls are counted or marked."""

from pyanalysis.opencl.constants import error_name

CAPABILITY_QUERIES = {
    "clGetDeviceIDs": ("CL_DEVICE_NOT_FOUND",),
    "clCreateContextFromType": ("CL_DEVICE_NOT_FOUND",),
    "clGetPlatformInfo": ("CL_INVALID_VALUE",),
    "clGetDeviceInfo": ("CL_INVALID_VALUE",),
    "clGetKernelWorkGroupInfo": ("CL_INVALID_VALUE",),
    "clGetKernelSubGroupInfo": ("CL_INVALID_VALUE", "CL_INVALID_OPERATION"),
    "clGetKernelSubGroupInfoKHR": ("CL_INVALID_VALUE", "CL_INVALID_OPERATION"),
    "clGetKernelArgInfo": ("CL_KERNEL_ARG_INFO_NOT_AVAILABLE",),
    "clGetHostTimer": ("CL_INVALID_OPERATION",),
    "clGetDeviceAndHostTimer": ("CL_INVALID_OPERATION",),
}
"""Each function's errors by which a program learns what a platform lacks. They are answers, not failures."""


def is_failure(function: str, result: int) -> bool:
    return result != 0 and error_name(result) not in CAPABILITY_QUERIES.get(function, ())
