"""The local size to pin where the application left it to the driver."""

from functools import cache
from math import prod

import numpy as np
import pyopencl as cl

from pyanalysis.opencl import queries
from pyanalysis.opencl.program import from_source
from pyanalysis.worker import heartbeat

_PROBE = b"""
kernel void probe(global ulong *sizes) {
    if (get_global_id(0) == 0 && get_global_id(1) == 0 && get_global_id(2) == 0)
        for (int axis = 0; axis < 3; axis++)
            sizes[axis] = get_local_size(axis);
}
"""


def find(
    queue: cl.CommandQueue, kernel: cl.Kernel, global_size: tuple[int, ...], global_offset: tuple[int, ...]
) -> tuple[tuple[int, ...], str]:
    """A local size, and its `local_size_source`."""
    required = required_size(kernel, queue.device)
    if required:
        return required[: len(global_size)], "required"
    if suggested := queries.suggested_local_size(queue, kernel, global_size, global_offset):
        return suggested, "probed"
    sizes = _probed(queue, global_size)
    # The probe needs few registers, so it may have got more work-items than this kernel can have.
    most = kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, queue.device)
    while prod(sizes) > most:
        axis = sizes.index(max(sizes))
        sizes[axis] = next(size for size in range(sizes[axis] - 1, 0, -1) if global_size[axis] % size == 0)
    return tuple(sizes), "probed"


def required_size(kernel: cl.Kernel, device: cl.Device) -> tuple[int, ...] | None:
    """The kernel's `reqd_work_group_size`."""
    sizes = tuple(kernel.get_work_group_info(cl.kernel_work_group_info.COMPILE_WORK_GROUP_SIZE, device))
    return sizes if all(sizes) else None


def preferred_multiple(kernel: cl.Kernel, device: cl.Device) -> int:
    return int(
        kernel.get_work_group_info(cl.kernel_work_group_info.PREFERRED_WORK_GROUP_SIZE_MULTIPLE, device)
    )


@cache
def _probe(queue: cl.CommandQueue) -> cl.Kernel:
    return cl.Kernel(from_source(queue.context, _PROBE), "probe")


def _probed(queue: cl.CommandQueue, global_size: tuple[int, ...]) -> list[int]:
    heartbeat.stage("finding the driver's local size")
    sizes = np.ones(3, np.uint64)
    answer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=sizes)
    _probe(queue).set_arg(0, answer)
    cl.enqueue_nd_range_kernel(queue, _probe(queue), global_size, None)
    cl.enqueue_copy(queue, sizes, answer)
    return [int(size) for size in sizes[: len(global_size)]]
