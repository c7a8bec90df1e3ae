"""The first program of docs/walkthrough.md: the sum and the sum of squares of each row of a matrix."""

import argparse
import hashlib
from pathlib import Path

import numpy as np
import pyopencl as cl

LOCAL_SIZE = (256,)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=2048, help="a multiple of 256")
    parser.add_argument("--launches", type=int, default=200)
    args = parser.parse_args()

    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context)
    matrix = np.random.default_rng(1).random((args.side, args.side), np.float32)
    data = cl.Buffer(context, cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR, hostbuf=matrix)
    results = np.empty((2, args.side), np.float32)
    buffers = [cl.Buffer(context, cl.mem_flags.READ_WRITE, one.nbytes) for one in results]

    source = Path(__file__).with_suffix(".cl").read_text()
    kernel = cl.Kernel(cl.Program(context, source).build(), "moments")
    kernel.set_args(*buffers, data, np.int32(args.side))
    for _ in range(args.launches):
        cl.enqueue_nd_range_kernel(queue, kernel, (args.side,), LOCAL_SIZE)

    for result, buffer in zip(results, buffers, strict=True):
        cl.enqueue_copy(queue, result, buffer)
    print(f"The result's digest is {hashlib.sha256(results).hexdigest()[:12]}.")


if __name__ == "__main__":
    main()
