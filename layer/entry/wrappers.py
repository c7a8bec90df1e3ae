"""One wrapper for each function: begin the call, track, forward, pack the arguments, log."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from layer.api.declarations import arguments
from layer.entry.overlay import Overlay, overlay_of
from layer.entry.trampolines import tail_call, wrapped, wrapper_head
from pyanalysis.opencl.functions import Form, Function, Parameter
from pyanalysis.opencl.types import HANDLES, NUMBERS

# A loader makes these calls itself while it starts, and they are not the application's.
_LOADER_QUERIES = (
    "clGetPlatformInfo",
    "clGetDeviceIDs",
    "clGetDeviceInfo",
    "clGetExtensionFunctionAddressForPlatform",
)

_RESULTS = {"cl_int": "returned", "void": "CL_SUCCESS"}


def _counted_output(function: Function) -> tuple[Parameter, Parameter] | None:
    """An output array, and the next parameter if the driver says there how much it has."""
    for array, count in pairwise(function.parameters):
        counts = count.form is Form.REFERENCE and count.name != "errcode_ret"
        if array.is_output and array.extent and counts:
            return array, count
    return None


def _element(parameter: Parameter) -> str:
    if parameter.base in HANDLES:
        return "ELEMENT_HANDLE"
    if parameter.name == "header_include_names":
        return "ELEMENT_TEXT"
    if parameter.base.endswith("*"):
        return "ELEMENT_ADDRESS"
    if parameter.base == "cl_image_format":
        return "ELEMENT_FORMAT"
    return f"ELEMENT_NUMBER({parameter.base})"


def _pack_value(parameter: Parameter, extent: str | None) -> str:
    name = parameter.name
    match parameter.form:
        case Form.NUMBER:
            is_signed = NUMBERS[parameter.c_type].c_type.startswith("int")
            return f"pack_{'signed' if is_signed else 'unsigned'}(at, {name})"
        case Form.HANDLE:
            return f"pack_handle(at, {name})"
        case Form.ADDRESS:
            return f"pack_address(at, (const void *){name})"
        case Form.TEXT:
            return f"pack_text(at, &call, {name})"
        case Form.BYTES:
            return f"pack_{'answer' if parameter.is_output else 'bytes'}(at, &call, {name}, {extent})"
        case Form.STRUCT:
            return f"pack_{parameter.base.removeprefix('cl_')}(at, &call, {name})"
        case Form.ARRAY:
            return f"pack_array(at, &call, {name}, {extent}, {_element(parameter)})"
        case Form.PAIRS | Form.PARTITION:
            step = 2 if parameter.form is Form.PAIRS else 1
            return f"pack_properties(at, &call, {name}, {step}, {_element(parameter)})"
        case Form.REFERENCE:
            return f"pack_element(at, {name}, {_element(parameter)})"


def _pack(function: Function, parameter: Parameter) -> str:
    name, counted = parameter.name, _counted_output(function)
    if name == "errcode_ret":
        return "errcode_ret ? pack_signed(at, call.result) : pack_null(at)"
    if parameter.c_type == "cl_event *":
        return "pack_new_event(at, event, command.event_id)"
    if function.name == "clSetKernelArg" and name == "arg_value":
        return "pack_kernel_argument(at, &call, arg_value, arg_size)"
    if parameter == _subject(function):
        return f"pack_subject(at, &call, {name})"
    value = _pack_value(parameter, "written" if counted and parameter == counted[0] else parameter.extent)
    if parameter.is_output and name != "binary_status":
        return f"{name} && !call.result ? {value} : pack_address(at, {name})"
    return value


def _subject(function: Function) -> Parameter | None:
    first = function.parameters[:1]
    return first[0] if first and first[0].form is Form.HANDLE else None


def _find_subject(subject: Parameter) -> str:
    kind = HANDLES[subject.c_type].upper().replace("-", "_")
    find = "memory_find({})" if kind == "MEMORY" else f"object_find_kind({{}}, OBJECTS_KIND_{kind})"
    return f"call_set_subject(&call, {find.format(subject.name)});"


def _begin_command(function: Function, overlay: Overlay) -> Iterator[str]:
    queue = (
        "call.subject" if _subject(function) else "command_buffer_queue(command_buffer, num_queues, queues)"
    )
    event = "event" if function.has("event") else "NULL"
    can_add_event = "true" if function.has("event_wait_list") else "false"
    yield "struct command command;"
    yield f"command_prepare(&command, &call, {queue}, {event}, {can_add_event});"
    if overlay.launch:
        yield "struct launch launch = {.wait_count = num_events_in_wait_list, .wait_list = event_wait_list};"
        yield f"launch_begin(&launch, &command, kernel, {overlay.launch});"
    elif overlay.command:
        yield f"command_begin(&command, {overlay.command});"


def _forward(function: Function, overlay: Overlay, substitutes: dict[str, str]) -> Iterator[str]:
    passed = [substitutes.get(name, name) for name in arguments(function)]
    callee = overlay.instead or f"route->cl.{function.name}"
    call = f"{callee}({', '.join(['&call', *passed] if overlay.instead else passed)});"
    call = f"UNLIKELY(refusal) ? refusal : {call}" if overlay.replacing else call
    yield call if function.returns == "void" else f"{function.returns} returned = {call}"
    result = "*error_at" if "errcode_ret" in substitutes else _RESULTS.get(function.returns, "CL_SUCCESS")
    yield f"call_returned(&call, {result});"


def _body(function: Function) -> Iterator[str]:
    overlay, counted = overlay_of(function.name), _counted_output(function)
    substitutes: dict[str, str] = {}
    if subject := _subject(function):
        yield _find_subject(subject)
    if function.has("errcode_ret"):
        yield "cl_int error = CL_SUCCESS, *error_at = errcode_ret ? errcode_ret : &error;"
        substitutes["errcode_ret"] = "error_at"
    if counted:
        array, count = counted
        # With both NULL, some functions must fail.
        yield f"{count.base} total = 0, *total_at = {count.name} || !{array.name} ? {count.name} : &total;"
        substitutes[count.name] = "total_at"
    if overlay.before:
        yield f"{overlay.before};"
    if overlay.replacing:
        yield f"cl_int refusal = UNLIKELY(plan) ? {overlay.replacing} : CL_SUCCESS;"
    if overlay.command or overlay.launch:
        yield from _begin_command(function, overlay)
        substitutes["event"] = "command.event_at"
    if overlay.launch:
        substitutes |= {"num_events_in_wait_list": "launch.wait_count", "event_wait_list": "launch.wait_list"}
    yield from _forward(function, overlay, substitutes)
    if counted:
        array = counted[0]
        yield f"size_t written = {array.name} && !call.result ? smaller(*total_at, {array.extent}) : 0;"
    yield from _track(function, overlay)
    yield from _log(function)
    if overlay.command or overlay.launch:
        yield "command_deliver(&command);"


def _track(function: Function, overlay: Overlay) -> Iterator[str]:
    if overlay.on_success:
        yield f"if (call.result == CL_SUCCESS) {overlay.on_success};"
    if overlay.after:
        yield f"{overlay.after};"
    if overlay.launch:
        yield "launch_end(&launch, &command);"
    elif overlay.command:
        yield f"command_end(&command, {_blocking(function)});"


def _blocking(function: Function) -> str:
    return next((p.name for p in function.parameters if p.name.startswith("blocking")), "false")


def _log(function: Function) -> Iterator[str]:
    yield "if (LIKELY(call.logged)) {"
    yield "    uint8_t *packed = call_packing_room(&call), *at = packed;"
    yield from (f"    at = {_pack(function, parameter)};" for parameter in function.parameters)
    if function.returned:
        yield f"    at = {_pack_value(function.returned, None)};"
    yield "    call_log(&call, packed, at);"
    yield "} else if (call.dropped) {"
    yield f"    dropped_call(&call, {_blocking(function)});"
    yield "}"


def _wrapper(function: Function) -> Iterator[str]:
    yield f"{wrapper_head(function)}\n{{"
    yield "    struct call call;"
    from_loader = "(route->injection == INJECTION_ICD && icd_is_loader_starting()) || " * (
        function.name in _LOADER_QUERIES
    )
    yield f"    if ({from_loader}!call_begin(&call, route, FUNCTION_{function.name})) {{"
    yield f"        {tail_call(function, f'route->cl.{function.name}')}"
    yield "        return;\n    }" if function.returns == "void" else "    }"
    yield from (f"    {line}" for line in _body(function))
    yield "    call_end(&call);"
    yield "}" if function.returns == "void" else "    return returned;\n}"


def wrappers_source() -> Iterator[str]:
    tracking = sorted(Path(__file__).parents[1].glob("track/*.h"))
    headers = [
        "change/pose.h",
        "change/replace.h",
        "checkpoint/bindings.h",
        "entry/icd.h",
        "entry/routes.h",
        *(f"track/{h.name}" for h in tracking),
    ]
    yield from (f'#include "{header}"' for header in headers)
    for function in wrapped():
        yield from _wrapper(function)
