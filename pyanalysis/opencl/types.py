"""OpenCL's types: what each is in C, and how its values are shown."""

from dataclasses import dataclass

HANDLES = {
    "cl_platform_id": "platform",
    "cl_device_id": "device",
    "cl_context": "context",
    "cl_command_queue": "queue",
    "cl_mem": "memory",
    "cl_sampler": "sampler",
    "cl_program": "program",
    "cl_kernel": "kernel",
    "cl_event": "event",
    "cl_command_buffer_khr": "command-buffer",
    "cl_semaphore_khr": "semaphore",
}
"""The kind of object behind each handle. `memory` is a buffer, an image or a pipe."""

CALLBACKS = {
    "context_error_callback": "const char *, const void *, size_t, void *",
    "context_callback": "cl_context, void *",
    "event_callback": "cl_event, cl_int, void *",
    "memory_callback": "cl_mem, void *",
    "program_callback": "cl_program, void *",
    "native_kernel": "void *",
    "svm_free_callback": "cl_command_queue, cl_uint, void **, void *",
}
"""The parameters of each. None returns anything."""

STRUCTS = ("cl_image_format", "cl_image_desc")


@dataclass(frozen=True)
class Number:
    c_type: str
    family: str | None = None
    """The constants that name its values."""


def _all(names: str, number: Number) -> dict[str, Number]:
    return {f"cl_{name}": number for name in names.split()}


NUMBERS = {
    "size_t": Number("size_t"),
    **_all("int GLint build_status", Number("int32_t")),
    **_all("uint GLuint GLenum sync_point_khr mem_advice_intel program_binary_type", Number("uint32_t")),
    **_all("bool", Number("uint32_t", "bool")),
    **_all(
        """addressing_mode buffer_create_type channel_order channel_type command_buffer_info_khr
        command_queue_info command_type context_info device_info event_info external_semaphore_handle_type_khr
        filter_mode gl_context_info gl_object_type gl_texture_info image_info kernel_arg_access_qualifier
        kernel_arg_address_qualifier kernel_arg_info kernel_exec_info kernel_info kernel_sub_group_info
        kernel_work_group_info mem_info mem_info_intel mem_object_type mutable_command_info_khr pipe_info
        platform_info profiling_info program_build_info program_info sampler_info semaphore_info_khr
        unified_shared_memory_type_intel""",
        Number("uint32_t", "name"),
    ),
    **_all(
        """ulong bitfield device_svm_capabilities kernel_arg_type_qualifier semaphore_payload_khr
        command_buffer_properties_khr device_partition_property_ext mem_properties mem_properties_intel
        ndrange_kernel_command_properties_khr queue_properties sampler_properties semaphore_properties_khr""",
        Number("uint64_t"),
    ),
    **_all(
        "context_properties device_partition_property egl_image_properties_khr import_properties_arm "
        "pipe_properties",
        Number("intptr_t"),
    ),
    **_all("device_type", Number("uint64_t", "device_type")),
    **_all("command_queue_properties", Number("uint64_t", "queue_flags")),
    **_all("mem_flags svm_mem_flags", Number("uint64_t", "memory_flags")),
    **_all("map_flags", Number("uint64_t", "map_flags")),
    **_all("mem_migration_flags", Number("uint64_t", "migration_flags")),
}
