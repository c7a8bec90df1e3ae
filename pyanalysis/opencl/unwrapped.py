"""All that clprof takes from pyopencl's private API, each with the reason why the public one will not do."""

from pyopencl import _cl

# `cl.Program` adds options, warnings and a cache, so it would not build as the application did.
Program = _cl._Program
program_from_il = _cl._create_program_with_il

# `cl.enqueue_copy` refuses 1-D images and their arrays.
copy_buffer_to_image = _cl._enqueue_copy_buffer_to_image
copy_image_to_buffer = _cl._enqueue_copy_image_to_buffer
write_image = _cl._enqueue_write_image
read_image = _cl._enqueue_read_image


def build(program: Program, options: bytes) -> None:
    """`Program.build` would warn of any log, and put the whole log into its error."""
    program._build(options)
