"""Pairs of hosts, and the application that runs one: `python hosts.py NAME faulty|fixed`.

It prints the seconds that the work took, from the first build on.
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pyopencl as cl

_SOURCE = "kernel void step(global float *a) { a[get_global_id(0)] += STEP; }"
_READ_WRITE = cl.mem_flags.READ_WRITE


def _kernel(queue: cl.CommandQueue, step: object = 1) -> Any:
    program = cl.Program(queue.context, _SOURCE)
    return program.build(f"-DSTEP={step}", cache_dir=False).all_kernels()[0]


def _zeros(queue: cl.CommandQueue, items: int) -> cl.Buffer:
    return cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(items, np.float32))


def pageable(queue: cl.CommandQueue, is_fixed: bool) -> None:
    """Each step has new data, so no transfer is needless."""
    items, step = 1 << 23, _kernel(queue)
    device, host = cl.Buffer(queue.context, _READ_WRITE, 4 * items), np.ones(items, np.float32)
    if is_fixed:
        pinned = cl.Buffer(queue.context, _READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR, 4 * items)
        host, _ = cl.enqueue_map_buffer(queue, pinned, cl.map_flags.WRITE, 0, items, np.float32)
    for index in range(100):
        host[::1024] = index
        cl.enqueue_copy(queue, device, host)
        step(queue, (1 << 16,), None, device)


def buffers(queue: cl.CommandQueue, is_fixed: bool) -> None:
    step, size = _kernel(queue), 64 << 20
    kept = cl.Buffer(queue.context, _READ_WRITE, size)
    for _ in range(60):
        scratch = kept if is_fixed else cl.Buffer(queue.context, _READ_WRITE, size)
        cl.enqueue_fill_buffer(queue, scratch, np.float32(0), 0, size)
        step(queue, (1 << 16,), None, scratch).wait()


def reads(queue: cl.CommandQueue, is_fixed: bool) -> None:
    step, data, residual = _kernel(queue), _zeros(queue, 1 << 14), np.zeros(1, np.float32)
    for index in range(20_000):
        step(queue, (1 << 14,), None, data)
        if not is_fixed or index % 100 == 0:
            cl.enqueue_copy(queue, residual, data)


def unused_programs(queue: cl.CommandQueue, is_fixed: bool) -> None:
    """No driver's cache has seen these sources."""
    steps = [_kernel(queue, time.time_ns() + index) for index in range(1 if is_fixed else 12)]
    steps[0](queue, (1 << 16,), None, _zeros(queue, 1 << 16))


def rebuilds(queue: cl.CommandQueue, is_fixed: bool) -> None:
    step, data = _kernel(queue), _zeros(queue, 1 << 16)
    for _ in range(40):
        (step if is_fixed else _kernel(queue))(queue, (1 << 16,), None, data)


def rows(queue: cl.CommandQueue, is_fixed: bool) -> None:
    step, data = _kernel(queue), _zeros(queue, 1 << 18)
    step.set_arg(0, data)
    for _ in range(30):
        for row in range(1 if is_fixed else 1024):
            cl.enqueue_nd_range_kernel(queue, step, (1 << 18 if is_fixed else 256,), (256,), (256 * row,))


def round_trips(queue: cl.CommandQueue, is_fixed: bool) -> None:
    step, data, host = _kernel(queue), _zeros(queue, 1 << 22), np.zeros(1 << 22, np.float32)
    for index in range(200):
        step(queue, (1 << 20,), None, data)
        if not is_fixed or index == 0:
            cl.enqueue_copy(queue, host, data)
            cl.enqueue_copy(queue, data, host)


PAIRS: dict[str, tuple[Callable[[cl.CommandQueue, bool], None], tuple[str, ...]]] = {
    work.__name__: (work, causes)
    for work, causes in (
        (pageable, ("pageable-transfer",)),
        (buffers, ("allocation-in-loop",)),
        (reads, ("blocking-read",)),
        (unused_programs, ("build-time",)),
        (rebuilds, ("repeated-build",)),
        (rows, ("launch-bound",)),
        (round_trips, ("transfer-bound",)),
    )
}
"""Each with the ids that name its fault."""


def main(name: str, side: str) -> None:
    queue = cl.CommandQueue(cl.create_some_context(interactive=False))
    start = time.perf_counter()
    PAIRS[name][0](queue, side == "fixed")
    queue.finish()
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
