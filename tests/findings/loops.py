"""A pyopencl host with a loop of the kind that its first argument names, `faulty` or `fixed`."""

import sys

import numpy as np
import pyopencl as cl

kind, is_faulty = sys.argv[1], sys.argv[2] == "faulty"
queue = cl.CommandQueue(cl.create_some_context(interactive=False))
context, flags = queue.context, cl.mem_flags
SOURCE = "kernel void copy(global const int *a, global int *b) { b[get_global_id(0)] = a[get_global_id(0)]; }"
copy = cl.Program(context, SOURCE).build().copy


def reads(steps, every):
    flag, a = np.zeros(1, np.int32), cl.Buffer(context, flags.READ_WRITE, 1 << 18)
    copy.set_args(a, a)
    for step in range(1, steps + 1):
        cl.enqueue_nd_range_kernel(queue, copy, (1 << 16,), (256,))
        if step % every == 0:
            cl.enqueue_copy(queue, flag, a)  # blocking-read


def scratch_buffers():
    # glibc maps a block of over 32 MiB afresh each time, so each costs page faults.
    items, scratch = 9 << 20, None
    result = cl.Buffer(context, flags.READ_WRITE, 4 * items)
    for _ in range(14):
        scratch = scratch or cl.Buffer(context, flags.READ_WRITE, 4 * items)  # allocation-in-loop
        copy(queue, (items,), (256,), result, scratch)
        copy(queue, (items,), (256,), scratch, result).wait()
        if is_faulty:
            scratch.release()
            scratch = None


def uploads(at_creation):
    """The faulty one sends one array twelve times, and the fixed one each of twelve arrays once."""
    arrays = [np.ones(1 << 21, np.int32) for _ in range(1 if is_faulty else 12)]
    kept = []
    for step in range(12):
        array = arrays[step % len(arrays)]
        if is_faulty and at_creation:
            kept.clear()
        if at_creation:
            kept.append(cl.Buffer(context, flags.COPY_HOST_PTR, hostbuf=array))  # at-creation
        else:
            kept += [] if is_faulty and kept else [cl.Buffer(context, flags.READ_WRITE, array.nbytes)]
            cl.enqueue_copy(queue, kept[-1], array)  # writes
    copy(queue, (256,), (256,), kept[-1], kept[-1]).wait()


def tiles():
    tile, data = cl.Buffer(context, flags.READ_WRITE, 1 << 24), np.empty(1 << 22, np.int32)
    if not is_faulty:
        pinned = cl.Buffer(context, flags.ALLOC_HOST_PTR, data.nbytes)
        data, _ = cl.enqueue_map_buffer(queue, pinned, cl.map_flags.WRITE, 0, data.shape, data.dtype)
    for number in range(20):
        data[:] = number
        cl.enqueue_copy(queue, tile, data)
        copy(queue, data.shape, (256,), tile, tile)
        cl.enqueue_copy(queue, data, tile)


{
    "blocking-read": lambda: reads(1000, 1 if is_faulty else 100),
    "few-reads": lambda: reads(30, 1),
    "allocation-in-loop": scratch_buffers,
    "writes": lambda: uploads(at_creation=False),
    "at-creation": lambda: uploads(at_creation=True),
    "tiles": tiles,
}[kind]()
