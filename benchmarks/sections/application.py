"""Launches each kernel of kernels.cl once, on the device that PYOPENCL_CTX names, or else on the first."""

from pathlib import Path

import numpy as np
import pyopencl as cl

SHAPES = {
    "saxpy": ((1 << 21,), (64,)),
    "multiply": ((192, 192), (16, 8)),
    "reduce": ((1 << 19,), (64,)),
    "waves": ((1 << 16,), (64,)),
}


def main() -> None:
    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context)
    program = cl.Program(context, Path(__file__).with_name("kernels.cl").read_text()).build(cache_dir=False)
    for name, (global_size, local_size) in SHAPES.items():
        values = np.random.default_rng(1).random(global_size, np.float32)
        buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values) for _ in range(2)]
        cl.Kernel(program, name)(queue, global_size, local_size, *buffers).wait()


if __name__ == "__main__":
    main()
