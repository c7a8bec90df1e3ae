"""The wrappers' tracking code. Each entry is C, over the parameters, `call` and `returned`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Overlay:
    before: str | None = None
    replacing: str | None = None
    """With `--replace`, it may change the parameters. If it gives an error, the call is not forwarded."""
    instead: str | None = None
    """A function that takes the call and its arguments, and forwards them itself."""
    on_success: str | None = None
    after: str | None = None
    command: str | None = None
    """A command's kind and bytes."""
    launch: str | None = None
    """A launch's dimensions, offset, global size and local size."""


def _each(names: str, overlay: Overlay) -> dict[str, Overlay]:
    return {f"cl{name}": overlay for name in names.split()}


def _then(names: str, statement: str) -> dict[str, Overlay]:
    return _each(names, Overlay(on_success=statement))


def _instead(names: str, function: str) -> dict[str, Overlay]:
    return _each(names, Overlay(instead=function))


def _bind(names: str, what: str, arguments: str) -> dict[str, Overlay]:
    return _then(names, f"if (hooks && call.subject) bindings_set_{what}(call.subject, {arguments})")


def _enqueue(
    names: str, kind: str, size: str = "NO_BYTES", on_success: str | None = None
) -> dict[str, Overlay]:
    kind = kind if "(" in kind else f"COMMANDS_KIND_{kind}"
    overlay = Overlay(command=f"{kind}, {size}", on_success=on_success)
    return {f"clEnqueue{name}": overlay for name in names.split()}


_COUNTED = "MemObject Sampler Program Kernel CommandBufferKHR SemaphoreKHR"
_FREEING = "watch_before_freeing(call.thread)"
_QUERYING = "watch_before_query(&call, param_name)"
_RESIZING = "replace_launch(kernel, work_dim, global_work_offset, &global_work_size, &local_work_size)"

_DEVICES = {
    **_then("GetPlatformIDs", "track_platforms(&call, platforms, written)"),
    **_then("GetPlatformInfo", "track_platforms(&call, &platform, 1)"),
    "clGetDeviceIDs": Overlay(instead="pose_device_ids", on_success="track_devices(&call, devices, written)"),
    "clGetDeviceInfo": Overlay(
        on_success="track_device(&call, device)",
        after="pose_device_info(&call, device, param_name, param_value, written)",
    ),
    **_then("CreateSubDevices CreateSubDevicesEXT", "track_sub_devices(&call, out_devices, written)"),
    **_then("CreateContext", "track_context(&call, returned)"),
    "clCreateContextFromType": Overlay(instead="pose_context", on_success="track_context(&call, returned)"),
    **_each(
        "GetExtensionFunctionAddress GetExtensionFunctionAddressForPlatform",
        Overlay(after="returned = route_extension(route, func_name, returned)"),
    ),
}

_REFERENCES = {
    **{
        f"clRetain{name}": Overlay(on_success="object_retained(call.subject)")
        for name in f"{_COUNTED} Context CommandQueue".split()
    },
    **{f"clRelease{name}": Overlay(before="object_releasing(call.subject)") for name in _COUNTED.split()},
    **_each("ReleaseMemObject", Overlay(before=f"{_FREEING}; object_releasing(call.subject)")),
    **_each(
        "ReleaseContext ReleaseCommandQueue",
        Overlay(before="watch_poll_all(call.thread); object_releasing(call.subject)"),
    ),
    **_each("GetContextInfo GetMemObjectInfo", Overlay(before=_QUERYING)),
    "clGetKernelInfo": Overlay(
        before=_QUERYING,
        on_success="if (param_name == CL_KERNEL_PROGRAM) replace_kernel_program(call.subject, param_value)",
    ),
}

_QUEUES = {
    **_instead("CreateCommandQueue", "queue_create"),
    **_instead(
        "CreateCommandQueueWithProperties CreateCommandQueueWithPropertiesKHR", "queue_create_from_list"
    ),
    **_instead("GetCommandQueueInfo", "queue_info"),
    **_instead("SetCommandQueueProperty", "queue_set_property"),
    **_each("Finish", Overlay(after="watch_after_finish(&call)")),
    **_then("CreateCommandBufferKHR RemapCommandBufferKHR", "track_command_buffer(&call, returned, queues)"),
    **_then("CreateSemaphoreWithPropertiesKHR", "track_plain(&call, OBJECTS_KIND_SEMAPHORE, returned)"),
}

_EVENTS = {
    **_then(
        "CreateUserEvent CreateEventFromGLsyncKHR CreateEventFromEGLSyncKHR",
        "track_user_event(&call, returned)",
    ),
    **_instead("RetainEvent", "event_retain"),
    **_instead("ReleaseEvent", "event_release"),
    **_instead("GetEventInfo", "event_info"),
    **_instead("GetEventProfilingInfo", "event_profiling_info"),
    **_instead("SetEventCallback", "event_set_callback"),
    **_each("WaitForEvents", Overlay(after="events_after_wait(&call, num_events, event_list)")),
}

_MEMORY = {
    **_then(
        "CreateBuffer CreateBufferWithProperties CreateBufferWithPropertiesINTEL",
        "track_sized(&call, OBJECTS_KIND_BUFFER, returned, flags, size)",
    ),
    **_then("CreateSubBuffer", "track_sub_buffer(&call, returned, flags, buffer_create_info)"),
    **_then(
        "CreateImage CreateImageWithProperties CreateImageWithPropertiesINTEL",
        "track_image(&call, returned, flags, image_desc)",
    ),
    **_then("CreateImage2D CreateImage3D", "track_image(&call, returned, flags, NULL)"),
    **_then(
        "CreateFromGLBuffer CreateFromGLTexture CreateFromGLTexture2D CreateFromGLTexture3D "
        "CreateFromGLRenderbuffer CreateFromEGLImageKHR CreateFromVA_APIMediaSurfaceINTEL ImportMemoryARM",
        "track_foreign_memory(&call, returned, flags)",
    ),
    **_then(
        "CreatePipe",
        "track_sized(&call, OBJECTS_KIND_PIPE, returned, flags, (size_t)pipe_packet_size * pipe_max_packets)",
    ),
    **_then(
        "CreateSampler CreateSamplerWithProperties", "track_plain(&call, OBJECTS_KIND_SAMPLER, returned)"
    ),
    **_then("SVMAlloc SVMAllocARM", "track_sized(&call, OBJECTS_KIND_SVM, returned, flags, size)"),
    **_then("SVMAllocWithPropertiesKHR", "track_unified_svm(&call, returned, svm_type_index, size)"),
    **_then("HostMemAllocINTEL DeviceMemAllocINTEL SharedMemAllocINTEL", "track_usm(&call, returned, size)"),
    **_each(
        "SVMFree SVMFreeARM", Overlay(before=f"{_FREEING}; allocation_freeing(call.subject, svm_pointer)")
    ),
    **_each(
        "MemFreeINTEL MemBlockingFreeINTEL SVMFreeWithPropertiesKHR",
        Overlay(before=f"{_FREEING}; allocation_freeing(call.subject, ptr)"),
    ),
}

_PROGRAMS = {
    **_then("CreateProgramWithSource", "track_source(&call, returned, count, strings, lengths)"),
    **_then(
        "CreateProgramWithBinary",
        "track_binaries(&call, returned, num_devices, device_list, lengths, binaries)",
    ),
    **_then(
        "CreateProgramWithIL CreateProgramWithILKHR",
        "track_code(&call, returned, BUILDS_FORM_IL, il, length)",
    ),
    **_then(
        "CreateProgramWithBuiltInKernels",
        "track_code(&call, returned, BUILDS_FORM_BUILT_IN, kernel_names, strlen(kernel_names))",
    ),
    **_then(
        "SetProgramSpecializationConstant", "constants_set(call.subject, spec_id, spec_value, spec_size)"
    ),
    **_instead("BuildProgram", "program_build"),
    **_instead("CompileProgram", "program_compile"),
    **_instead("LinkProgram", "program_link"),
    **_then(
        "GetProgramInfo",
        "if (param_name == CL_PROGRAM_BINARIES) track_fetched_binaries(&call, param_value, written)",
    ),
}

_KERNELS = {
    **_then("CreateKernel", "track_kernels(&call, &returned, 1)"),
    **_then("CreateKernelsInProgram", "track_kernels(&call, kernels, written)"),
    **_then("CloneKernel", "track_clone(&call, returned)"),
    **_bind("SetKernelArg", "argument", "arg_index, arg_size, arg_value"),
    **_bind(
        "SetKernelArgSVMPointer SetKernelArgSVMPointerARM SetKernelArgMemPointerINTEL",
        "pointer_argument",
        "arg_index, arg_value",
    ),
    **_bind("SetKernelArgDevicePointerEXT", "device_address", "arg_index"),
    **_then(
        "GetKernelWorkGroupInfo", "pose_kernel_info(&call, kernel, device, param_name, param_value, written)"
    ),
    **_bind(
        "SetKernelExecInfo SetKernelExecInfoARM", "exec_info", "param_name, param_value_size, param_value"
    ),
    "clEnqueueNDRangeKernel": Overlay(
        replacing=_RESIZING, launch="work_dim, global_work_offset, global_work_size, local_work_size"
    ),
    "clEnqueueTask": Overlay(replacing="replace_task(kernel)", launch="1, NULL, &(size_t){1}, &(size_t){1}"),
    "clCommandNDRangeKernelKHR": Overlay(replacing=_RESIZING),
}

_COMMANDS = {
    **_enqueue("ReadBuffer", "DEVICE_TO_HOST", "size"),
    **_enqueue("WriteBuffer", "HOST_TO_DEVICE", "size"),
    **_enqueue("CopyBuffer", "DEVICE_TO_DEVICE", "size"),
    **_enqueue("ReadBufferRect", "DEVICE_TO_HOST", "region_bytes(region)"),
    **_enqueue("WriteBufferRect", "HOST_TO_DEVICE", "region_bytes(region)"),
    **_enqueue("CopyBufferRect", "DEVICE_TO_DEVICE", "region_bytes(region)"),
    **_enqueue("ReadImage", "DEVICE_TO_HOST", "image_bytes(image, region)"),
    **_enqueue("WriteImage", "HOST_TO_DEVICE", "image_bytes(image, region)"),
    **_enqueue("CopyImage CopyImageToBuffer", "DEVICE_TO_DEVICE", "image_bytes(src_image, region)"),
    **_enqueue("CopyBufferToImage", "DEVICE_TO_DEVICE", "image_bytes(dst_image, region)"),
    **_enqueue("SVMMemcpy SVMMemcpyARM MemcpyINTEL", "copy_kind(dst_ptr, src_ptr)", "size"),
    **_enqueue("FillBuffer SVMMemFill SVMMemFillARM MemFillINTEL MemsetINTEL", "FILL", "size"),
    **_enqueue("FillImage", "FILL", "image_bytes(image, region)"),
    **_enqueue("MapBuffer", "MAP", "size", "mapping_add(buffer, returned, size)"),
    **_enqueue(
        "MapImage",
        "MAP",
        "image_bytes(image, region)",
        "mapping_add(image, returned, image_bytes(image, region))",
    ),
    **_enqueue("SVMMap SVMMapARM", "MAP", "size", "mapping_add(NULL, svm_ptr, size)"),
    **_enqueue(
        "UnmapMemObject", "UNMAP", "mapping_bytes(memobj, mapped_ptr)", "mapping_remove(memobj, mapped_ptr)"
    ),
    **_enqueue(
        "SVMUnmap SVMUnmapARM", "UNMAP", "mapping_bytes(NULL, svm_ptr)", "mapping_remove(NULL, svm_ptr)"
    ),
    **_enqueue(
        "MigrateMemObjects MigrateMemObjectEXT", "MIGRATE", "memories_bytes(num_mem_objects, mem_objects)"
    ),
    **_enqueue("SVMMigrateMem", "MIGRATE", "allocations_bytes(num_svm_pointers, svm_pointers, sizes)"),
    **_enqueue("MigrateMemINTEL", "MIGRATE", "size"),
    **_enqueue("Marker MarkerWithWaitList Barrier BarrierWithWaitList WaitForEvents", "MARKER"),
    **_enqueue(
        "SVMFree SVMFreeARM", "OTHER", on_success="allocations_freed(&call, num_svm_pointers, svm_pointers)"
    ),
    **_enqueue("CommandBufferKHR", "COMMAND_BUFFER"),
}

_OVERLAYS = _DEVICES | _REFERENCES | _QUEUES | _EVENTS | _MEMORY | _PROGRAMS | _KERNELS | _COMMANDS


def overlay_of(name: str) -> Overlay:
    other = "COMMANDS_KIND_OTHER, NO_BYTES" if name.startswith("clEnqueue") else None
    return _OVERLAYS.get(name, Overlay(command=other))
