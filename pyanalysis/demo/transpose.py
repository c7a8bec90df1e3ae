"""An ordinary pyopencl program, which transposes a matrix in two ways and checks both."""

import os
import sys

import numpy as np
import pyopencl as cl

from pyanalysis import demo, pocl

SIDE = 2048
TILE = 16
LAUNCHES = 10


def find_device() -> cl.Device | None:
    """The one that PYOPENCL_CTX names, else a GPU, else any."""
    try:
        if "PYOPENCL_CTX" in os.environ:
            return cl.choose_devices(interactive=False)[0]
        devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    except (cl.Error, RuntimeError):
        return None
    return max(devices, key=lambda device: bool(device.type & cl.device_type.GPU), default=None)


def transpose_both_ways(device: cl.Device) -> None:
    context = cl.Context([device])
    queue = cl.CommandQueue(context)
    program = cl.Program(context, demo.KERNELS.read_text()).build()
    matrix = np.arange(SIDE * SIDE, dtype=np.float32).reshape(SIDE, SIDE)
    source = cl.Buffer(context, cl.mem_flags.READ_ONLY, matrix.nbytes)
    cl.enqueue_copy(queue, source, matrix)
    for name in ("transpose_slow", "transpose_mended"):
        kernel = cl.Kernel(program, name)
        target = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, matrix.nbytes)
        for _ in range(LAUNCHES):
            kernel(queue, (SIDE, SIDE), (TILE, TILE), target, source, np.int32(SIDE))
        result = np.empty_like(matrix)
        cl.enqueue_copy(queue, result, target)
        if not np.array_equal(result, matrix.T):
            sys.exit(f"{name} gave a wrong result")
    print(f"Both transposed {SIDE} × {SIDE} floats correctly on {device.name.strip()}.")


def main() -> int:
    device = find_device()
    if device is None:
        return demo.NO_DEVICE_STATUS
    if demo.FIND_DEVICE not in sys.argv:
        pocl.make_usable(device)
        transpose_both_ways(device)
    return 0


if __name__ == "__main__":
    sys.exit(main())
