"""Each type of image is read through a sampler and written, by a kernel named after it."""

import hashlib

import numpy as np
import pyopencl as cl

# The image's type, its coordinate and its shape.
IMAGES = {
    "image1d": ("x", (48,)),
    "image1d_buffer": ("x", (48,)),
    "image1d_array": ("(int2)(x, y)", (48, 3)),
    "image2d": ("(int2)(x, y)", (21, 5)),
    "image2d_array": ("(int4)(x, y, z, 0)", (21, 5, 3)),
    "image3d": ("(int4)(x, y, z, 0)", (21, 5, 3)),
}
KERNEL = """
kernel void {kind}(read_only {kind}_t in, sampler_t sampler, {output}) {{
    int x = get_global_id(0) + {shift}, y = get_global_id(1), z = get_global_id(2);
    float4 pixel = read_imagef(in, {sampler} {place}) * 2 + 1;
    x = get_global_id(0);
    {store};
}}
"""


def source(kind, place):
    # Not every driver can write 3-D images.
    writes = kind != "image3d"
    return KERNEL.format(
        kind=kind,
        place=place,
        shift=0 if kind == "image1d_buffer" else 2,
        sampler="" if kind == "image1d_buffer" else "sampler,",
        output=f"write_only {kind}_t out" if writes else "global float4 *out",
        store=f"write_imagef(out, {place}, pixel)" if writes else "out[(z * 5 + y) * 21 + x] = pixel",
    )


def image(kind, shape, flags, pixels):
    form = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.FLOAT)
    if kind == "image1d_buffer":
        buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=pixels)
        return cl.create_image(context, flags, form, shape, buffer=buffer)
    description = cl.ImageDescriptor()
    description.image_type = getattr(cl.mem_object_type, kind.upper())
    description.shape = (*(shape[:-1] if kind.endswith("array") else shape), 0, 0)[:3]
    description.array_size = shape[-1] if kind.endswith("array") else 0
    description.pitches = (0, 0)
    made = cl.Image(context, flags, form, desc=description)
    cl._cl._enqueue_write_image(queue, made, (0, 0, 0), (*shape, 1, 1)[:3], pixels)
    return made


context = cl.create_some_context()
queue = cl.CommandQueue(context)
program = cl.Program(context, "".join(source(kind, place) for kind, (place, _) in IMAGES.items())).build()
sampler = cl.Sampler(context, False, cl.addressing_mode.CLAMP_TO_EDGE, cl.filter_mode.NEAREST)
for kind, (_, shape) in IMAGES.items():
    pixels = np.arange(4 * np.prod(shape), dtype=np.float32)
    given = image(kind, shape, cl.mem_flags.READ_ONLY, pixels)
    if kind == "image3d":
        out = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=pixels)
    else:
        out = image(kind, shape, cl.mem_flags.WRITE_ONLY, -pixels)
    cl.Kernel(program, kind)(queue, shape, None, given, sampler, out)
    if kind == "image3d":
        cl.enqueue_copy(queue, pixels, out)
    else:
        cl._cl._enqueue_read_image(queue, out, (0, 0, 0), (*shape, 1, 1)[:3], pixels)
    print(kind, hashlib.sha256(pixels).hexdigest())
