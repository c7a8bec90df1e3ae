"""CUDA's driver, bound at run time."""

import ctypes
from ctypes import byref, c_char_p, c_int, c_uint64, c_void_p
from functools import cache
from typing import Any

import pyopencl as cl

from pyanalysis.opencl import queries
from pyanalysis.worker.errors import ReplayFailed

_L2_CACHE_SIZE = 38


class CudaError(ReplayFailed):
    """The driver is missing or refused a call."""


def structure(**fields: Any) -> Any:
    return type("Fields", (ctypes.Structure,), {"_fields_": list(fields.items())})


@cache
def _library() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise CudaError("libcuda.so.1, a part of NVIDIA's driver, was not found") from error
    _check(library, "cuInit", library.cuInit(0))
    return library


def _check(library: ctypes.CDLL, function: str, status: int) -> None:
    if status:
        name = c_char_p()
        library.cuGetErrorName(status, byref(name))
        raise CudaError(f"{function} failed with {name.value.decode() if name.value else status}")


def call(function: str, *arguments: object) -> None:
    library = _library()
    if not hasattr(library, function):
        raise CudaError(f"NVIDIA's driver is too old to have {function}")
    _check(library, function, getattr(library, function)(*arguments))


def create(function: str, *arguments: object) -> int:
    """Call a function whose first parameter receives a handle or a device address."""
    made = c_uint64()
    call(function, byref(made), *arguments)
    return made.value


@cache
def context_on(device: cl.Device) -> int:
    """The GPU's primary context, which it also makes this thread's current one."""
    context = create("cuDevicePrimaryCtxRetain", ordinal(device))
    call("cuCtxSetCurrent", c_void_p(context))
    return context


def major_version() -> int:
    """The newest generation of CUDA that the driver runs."""
    version = c_int()
    call("cuDriverGetVersion", byref(version))
    return version.value // 1000


def l2_bytes(gpu: int) -> int:
    size = c_int()
    call("cuDeviceGetAttribute", byref(size), _L2_CACHE_SIZE, gpu)
    return size.value


def _uuid(gpu: int) -> str:
    uuid = ctypes.create_string_buffer(queries.UUID_BYTES)
    call("cuDeviceGetUuid_v2", uuid, gpu)
    return uuid.raw.hex()


def ordinal(device: cl.Device) -> int:
    """CUDA's number for an OpenCL device. The two may list GPUs in different orders."""
    gpus = c_int()
    call("cuDeviceGetCount", byref(gpus))
    wanted = queries.uuid(device)
    for gpu in range(gpus.value):
        if _uuid(gpu) == wanted if wanted else gpus.value == 1:
            return gpu
    raise CudaError(f"CUDA shows no GPU with the UUID of {device.name}")
