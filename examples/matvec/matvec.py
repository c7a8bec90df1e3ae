"""The first program of docs/walkthrough.md: multiply a vector by a square matrix many times."""

import argparse
import hashlib
from pathlib import Path

import numpy as np
import pyopencl as cl

LOCAL_SIZE = (256,)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=4096, help="a multiple of 256")
    parser.add_argument("--launches", type=int, default=500)
    args = parser.parse_args()

    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context)
    random = np.random.default_rng(1)
    flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
    matrix = cl.Buffer(context, flags, hostbuf=random.random((args.side, args.side), np.float32))
    vector = cl.Buffer(context, flags, hostbuf=random.random(args.side, np.float32))
    result = np.empty(args.side, np.float32)
    product = cl.Buffer(context, cl.mem_flags.READ_WRITE, result.nbytes)

    source = Path(__file__).with_suffix(".cl").read_text()
    kernel = cl.Kernel(cl.Program(context, source).build(), "matvec")
    kernel.set_args(product, matrix, vector, np.int32(args.side))
    for _ in range(args.launches):
        cl.enqueue_nd_range_kernel(queue, kernel, result.shape, LOCAL_SIZE)

    cl.enqueue_copy(queue, result, product)
    print(f"The result's digest is {hashlib.sha256(result).hexdigest()[:12]}.")


if __name__ == "__main__":
    main()
