"""The program of docs/walkthrough.md: transpose a square matrix many times, with the kernel in a file."""

import argparse
import sys
from pathlib import Path

import numpy as np
import pyopencl as cl

LOCAL_SIZE = (32, 32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernel", type=Path)
    parser.add_argument("--side", type=int, default=4096, help="a multiple of 32")
    parser.add_argument("--launches", type=int, default=2000)
    args = parser.parse_args()

    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context)
    matrix = np.arange(args.side**2, dtype=np.float32).reshape(args.side, args.side)
    source = cl.Buffer(context, cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR, hostbuf=matrix)
    target = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, matrix.nbytes)

    kernel = cl.Kernel(cl.Program(context, args.kernel.read_text()).build(), "transpose")
    kernel.set_args(target, source, np.int32(args.side))
    for _ in range(args.launches):
        cl.enqueue_nd_range_kernel(queue, kernel, matrix.shape, LOCAL_SIZE)

    result = np.empty_like(matrix)
    cl.enqueue_copy(queue, result, target)
    if not np.array_equal(result, matrix.T):
        sys.exit("The result is wrong.")
    print(f"Transposed correctly on {queue.device.name}.")


if __name__ == "__main__":
    main()
