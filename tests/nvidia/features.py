"""Launches each kernel of features.cl, the image kernels in several formats."""

from pathlib import Path

import numpy as np
import pyopencl as cl

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
source = Path(__file__).with_name("features.cl").read_text()
kernels = {one.function_name: one for one in cl.Program(context, source).build(cache_dir=False).all_kernels()}
random = np.random.default_rng(1)
ORDER, TYPE, KIND = cl.channel_order, cl.channel_type, cl.mem_object_type


def buffer(items):
    return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=random.random(items, np.float32))


def image(order, kind, dtype, shape=(64, 48), access=cl.mem_flags.READ_ONLY, **more):
    layout = cl.ImageFormat(order, kind)
    pixels = (100 * random.random(np.prod(shape) * layout.channel_count)).astype(dtype)
    return cl.create_image(
        context, access | cl.mem_flags.COPY_HOST_PTR, layout, shape, hostbuf=pixels, **more
    )


def launch(name, size, local, *arguments, offset=None):
    for index, argument in enumerate(arguments):
        kernels[name].set_arg(index, argument)
    cl.enqueue_nd_range_kernel(queue, kernels[name], size, local, offset).wait()


launch("ranges", (64, 8), (32, 2), buffer(512), offset=(5, 9))
launch("ranges", (2, 70_000), (2, 1), buffer(140_000), offset=(0, 3))
launch("local_arguments", (256,), (64,), buffer(256), cl.LocalMemory(65), cl.LocalMemory(1024))
launch("constant_table", (256,), (64,), buffer(256))
launch("constant_argument", (256,), (64,), buffer(256), buffer(64))
values = np.array([1, 0, 0, 1 << 30, 0, 0, 1 << 30, 0], np.int32).tobytes()
launch(
    "by_value", (256,), None, buffer(256), np.int8(3), np.int16(5), values, np.ones(2, "f").tobytes(), None
)
launch("prints", (64,), (64,), buffer(64))
block = cl.csvm_empty(context, 512, np.int32)
with cl.SVM(block).map_rw(queue) as mapped:
    mapped[:] = np.arange(512)
launch("shared_virtual", (256,), (64,), cl.SVM(block[100:]))
launch("calls", (256,), (64,), buffer(256), buffer(512))
launch("copies", (256,), (64,), buffer(1024), buffer(1024))
given = cl.Sampler(context, False, cl.addressing_mode.CLAMP, cl.filter_mode.LINEAR)
for layout in (
    (ORDER.RGBA, TYPE.FLOAT, np.float32),
    (ORDER.R, TYPE.FLOAT, np.float32),
    (ORDER.RGBA, TYPE.UNORM_INT8, np.uint8),
    (ORDER.BGRA, TYPE.UNORM_INT8, np.uint8),
    (ORDER.RG, TYPE.HALF_FLOAT, np.float16),
    (ORDER.LUMINANCE, TYPE.UNORM_INT16, np.uint16),
    (ORDER.INTENSITY, TYPE.SNORM_INT8, np.int8),
    (ORDER.A, TYPE.FLOAT, np.float32),
):
    out = image(*layout, access=cl.mem_flags.WRITE_ONLY)
    launch("image_floats", (64, 48), (16, 4), image(*layout), out, given)
for layout in ((ORDER.RGBA, TYPE.UNSIGNED_INT8, np.uint8), (ORDER.R, TYPE.UNSIGNED_INT32, np.uint32)):
    launch(
        "image_integers", (64, 48), (16, 4), image(*layout), image(*layout, access=cl.mem_flags.WRITE_ONLY)
    )
floats = (ORDER.RGBA, TYPE.FLOAT, np.float32)
linear = cl.create_image(
    context, cl.mem_flags.READ_ONLY, cl.ImageFormat(*floats[:2]), (256,), buffer=buffer(1024)
)
volumes = image(*floats, (8, 8, 4)), image(*floats, (8, 8, 4), is_array=True), image(*floats, (256,))
launch("image_volume", (256,), (64,), *volumes, linear, buffer(1024))
