"""An ordinary pyopencl program, which blends two pictures in two ways and checks both."""

import os
import sys
import warnings

import numpy as np
import pyopencl as cl

from pyanalysis import demo, pocl

SIDE = 2048
WORK_GROUP = (128, 1)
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


def blend_both_ways(device: cl.Device) -> None:
    context = cl.Context([device])
    queue = cl.CommandQueue(context)
    program = cl.Program(context, demo.KERNELS.read_text()).build()
    a, b = np.random.default_rng(0).integers(0, 256, (2, SIDE, SIDE)).astype(np.float32)
    inputs = [cl.Buffer(context, cl.mem_flags.READ_ONLY, picture.nbytes) for picture in (a, b)]
    for buffer, picture in zip(inputs, (a, b), strict=True):
        cl.enqueue_copy(queue, buffer, picture)
    for name in ("blend_slow", "blend_fixed"):
        kernel = cl.Kernel(program, name)
        output = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, a.nbytes)
        for _ in range(LAUNCHES):
            kernel(queue, (SIDE, SIDE), WORK_GROUP, output, *inputs, np.int32(SIDE))
        result = np.empty_like(a)
        cl.enqueue_copy(queue, result, output)
        if not np.array_equal(result, 0.25 * a + 0.75 * b):
            sys.exit(f"{name} gave a wrong result")
    print(f"Both kernels blended {SIDE} x {SIDE} pixels correctly on {device.name.strip()}.")


def main() -> int:
    # NVIDIA's compiler leaves notes in the build log.
    warnings.simplefilter("ignore", cl.CompilerWarning)
    device = find_device()
    if device is None:
        return demo.NO_DEVICE_STATUS
    if demo.FIND_DEVICE not in sys.argv:
        pocl.make_usable(device)
        blend_both_ways(device)
    return 0


if __name__ == "__main__":
    sys.exit(main())
