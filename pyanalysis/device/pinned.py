"""Pinned host memory, and how fast a device moves data to and from it."""

import time
from typing import Any

import numpy as np
import numpy.typing as npt
import pyopencl as cl

_MEASURED_BYTES = 32 << 20
_REPEATS = 5
_Bytes = npt.NDArray[np.uint8]


def pinned_bytes(queue: cl.CommandQueue, size_bytes: int) -> _Bytes:
    """Host memory that is pinned where the driver can do that."""
    pinned = cl.Buffer(queue.context, cl.mem_flags.ALLOC_HOST_PTR, size_bytes)
    access: Any = cl.map_flags.READ | cl.map_flags.WRITE
    mapped: _Bytes = cl.enqueue_map_buffer(queue, pinned, access, 0, (size_bytes,), np.dtype(np.uint8))[0]
    return mapped


def shares_host_memory(device: cl.Device) -> bool:
    """Such a device copies any host memory alike, so a difference between two rates would be noise."""
    try:
        return bool(device.type & cl.device_type.CPU or device.host_unified_memory)
    except cl.Error:
        return False


def rates(queue: cl.CommandQueue) -> dict[str, Any]:
    """The columns of `peaks` about pinned memory, by the host's clock; none if the driver refuses."""
    size_bytes = min(_MEASURED_BYTES, queue.device.max_mem_alloc_size)
    try:
        buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, size_bytes)
        began = time.perf_counter()
        host = pinned_bytes(queue, size_bytes)
        pinning_seconds = time.perf_counter() - began
        host.fill(1)
        return {
            "pinned_upload_bytes_per_second": size_bytes / _best_seconds(queue, buffer, host),
            "pinned_download_bytes_per_second": size_bytes / _best_seconds(queue, host, buffer),
            "pinning_bytes_per_second": size_bytes / pinning_seconds,
        }
    except cl.Error:
        return {}


def _best_seconds(queue: cl.CommandQueue, target: Any, source: Any) -> float:
    times = []
    for _ in range(_REPEATS):
        began = time.perf_counter()
        cl.enqueue_copy(queue, target, source, is_blocking=True)
        # A blocking write may return as soon as the driver has taken the data.
        queue.finish()
        times.append(time.perf_counter() - began)
    return min(times)
