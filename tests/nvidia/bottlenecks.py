"""Launches each kernel of bottlenecks.cl once."""

from pathlib import Path

import numpy as np
import pyopencl as cl

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
source = Path(__file__).with_name("bottlenecks.cl").read_text()
kernels = {one.function_name: one for one in cl.Program(context, source).build(cache_dir=False).all_kernels()}
ITEMS = 1 << 18


def buffer(values):
    return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)


def zeros(items):
    return buffer(np.zeros(items, np.float32))


index = np.random.default_rng(1).integers(1 << 20, size=ITEMS, dtype=np.int32)
kernels["gather"](queue, (ITEMS,), (64,), zeros(ITEMS), zeros(1 << 20), buffer(index))
kernels["stream"](queue, (1 << 23,), (256,), zeros(1 << 25), zeros(1 << 25))
kernels["serial"](queue, (ITEMS,), (256,), zeros(4 * ITEMS))
kernels["tickets"](queue, (16 * ITEMS,), (256,), zeros(1), zeros(16 * ITEMS))
kernels["doubles"](queue, (ITEMS,), (256,), zeros(2 * ITEMS))
kernels["integers"](queue, (ITEMS,), (256,), zeros(ITEMS))
kernels["tiny"](queue, (256,), (256,), zeros(256))
kernels["kept_in_registers"](queue, (ITEMS,), (256,), zeros(ITEMS), zeros(8 * ITEMS), np.int32(100))
kernels["private_array"](queue, (ITEMS,), (256,), zeros(ITEMS), np.int32(100))
kernels["fields"](queue, (ITEMS,), (256,), zeros(ITEMS), zeros(2 * ITEMS), zeros(8 * ITEMS))
for name in ("widened", "one_bank"):
    kernels[name](queue, (ITEMS,), (256,), zeros(ITEMS), np.int32(100))
queue.finish()
