"""A short program that leaves rows in most of a trace's tables."""

import numpy as np
import pyopencl as cl

import pyanalysis

SOURCE = """
kernel void gather(global float *out, global const float *in, local float *tile, int stride) {
    size_t i = get_global_id(0), lane = get_local_id(0);
    tile[lane] = in[i * stride % 256];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane % 3) out[i] = 2 * tile[63 - lane];
}
"""

queue = cl.CommandQueue(cl.create_some_context(interactive=False))
gather = cl.Program(queue.context, SOURCE).build().gather
data = np.arange(256, dtype=np.float32)
out, source = (cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=data) for _ in range(2))
for step in range(12):
    with pyanalysis.region("step"):
        gather(queue, (256,), (64,), out, source, cl.LocalMemory(256), np.int32(step % 2 + 8))
        queue.finish()
pyanalysis.pause()
queue.finish()
pyanalysis.resume()
cl.enqueue_copy(queue, data, out)
