"""Launches the kernels whose counters on an H100 are known, as twins.cu does in CUDA."""

from pathlib import Path

import numpy as np
import pyopencl as cl

ITEMS, SIDE = 1 << 24, 4096

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
source = (Path(__file__).parents[1] / "data" / "kernels.cl").read_text()
plain, padded = (cl.Program(context, source).build(f"-DPITCH={pitch}") for pitch in (32, 33))
data = np.random.default_rng(1).random(2 * ITEMS, np.float32)
buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=content) for content in (0 * data, data)]

for program, name, global_size, local_size, setting in (
    (plain, "copy_offset", (ITEMS,), (256,), 0),
    (plain, "copy_offset", (ITEMS,), (256,), 1),
    (plain, "copy_stride", (ITEMS,), (256,), 2),
    (plain, "transpose", (SIDE, SIDE), (32, 8), SIDE),
    (plain, "transpose_tiled", (SIDE, SIDE), (32, 32), SIDE),
    (padded, "transpose_tiled", (SIDE, SIDE), (32, 32), SIDE),
):
    cl.Kernel(program, name)(queue, global_size, local_size, *buffers, np.int32(setting)).wait()
