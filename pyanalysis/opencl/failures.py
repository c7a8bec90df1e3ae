"""Which error codes count as failed calls, wherever calls are counted or marked."""

from pyanalysis.opencl.constants import error_name

CAPABILITY_QUERIES = {
    "clGetDeviceIDs": ("CL_DEVICE_NOT_FOUND",),
    "clCreateContextFromType": ("CL_DEVICE_NOT_FOUND",),
    "clGetPlatformInfo": ("CL_INVALID_VALUE",),
    "clGetDeviceInfo": ("CL_INVALID_VALUE",),
    "clGetKernelSubGroupInfo": ("CL_INVALID_OPERATION",),
    "clGetKernelSubGroupInfoKHR": ("CL_INVALID_OPERATION",),
    "clGetKernelArgInfo": ("CL_KERNEL_ARG_INFO_NOT_AVAILABLE",),
    "clGetHostTimer": ("CL_INVALID_OPERATION",),
    "clGetDeviceAndHostTimer": ("CL_INVALID_OPERATION",),
}
"""Each function's errors by which a program learns what a platform lacks. They are answers, not failures."""

FOLLOWS_FROM = {
    "CL_INVALID_DEVICE": ("clGetDeviceIDs", "clCreateSubDevices"),
    "CL_INVALID_CONTEXT": ("clCreateContext",),
    "CL_INVALID_COMMAND_QUEUE": ("clCreateCommandQueue",),
    "CL_INVALID_PROGRAM": ("clCreateProgram", "clLinkProgram"),
    "CL_INVALID_PROGRAM_EXECUTABLE": ("clBuildProgram", "clLinkProgram"),
    "CL_INVALID_KERNEL": ("clCreateKernel",),
    "CL_INVALID_KERNEL_ARGS": ("clSetKernelArg",),
    "CL_INVALID_MEM_OBJECT": ("clCreateBuffer", "clCreateImage", "clCreateSubBuffer"),
}
"""For an error, how the names begin of the functions after whose failure it is to be expected."""


def is_failure(function: str, result: int) -> bool:
    return result != 0 and error_name(result) not in CAPABILITY_QUERIES.get(function, ())
