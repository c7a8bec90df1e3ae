"""OpenCL's types, constants and dispatch table in C, and the small functions that enter the wrappers."""

from collections.abc import Iterator

from pyanalysis.opencl.constants import families
from pyanalysis.opencl.functions import Function, core, functions
from pyanalysis.opencl.types import CALLBACKS, HANDLES, NUMBERS, STRUCTS

ROUTES = 16

# Each parameter in the API takes one register or stack slot, so passing on too many is harmless.
_UNREAD = [f"unread_{index}" for index in range(16)]


def wrapped() -> list[Function]:
    return [function for function in functions().values() if not function.is_reserved]


def parameters(function: Function, *more: str) -> str:
    named = [f"{parameter.c_type} {parameter.name}" for parameter in function.parameters]
    unread = [f"uint64_t {name}" for name in _UNREAD if function.is_open_ended]
    return ", ".join([*named, *unread, *more]) or "void"


def arguments(function: Function) -> list[str]:
    return [parameter.name for parameter in function.parameters] + _UNREAD * function.is_open_ended


def tail_call(function: Function, callee: str, *more: str) -> str:
    call = f"{callee}({', '.join([*arguments(function), *more])});"
    return call if function.returns == "void" else f"return {call}"


def wrapper_head(function: Function) -> str:
    return f"{function.returns} wrap_{function.name}({parameters(function, 'const struct route *route')})"


def types_header() -> Iterator[str]:
    yield "#pragma once"
    yield from (f"typedef {n.c_type} {name};" for name, n in NUMBERS.items() if name != "size_t")
    yield from (f"typedef struct _{name} *{name};" for name in HANDLES)
    yield from (f"typedef struct {name} {name};" for name in STRUCTS)
    yield from (f"typedef void (*{name})({takes});" for name, takes in CALLBACKS.items())
    for family in families().values():
        yield from (f"#define {name} ({value})" for name, value in family.items())


def dispatch_header() -> Iterator[str]:
    yield "#pragma once"
    yield "enum function {"
    yield from (f"    FUNCTION_{name}," for name in functions())
    yield "    FUNCTION_COUNT\n};"
    yield f"enum {{ CORE_FUNCTION_COUNT = {len(core())}, ROUTE_COUNT = {ROUTES} }};"
    yield "typedef void (*any_function)(void);"
    yield "union dispatch {\n    any_function slots[FUNCTION_COUNT];\n    struct {"
    yield from (f"        {f.returns} (*{f.name})({parameters(f)});" for f in functions().values())
    yield "    };\n};"
    yield "extern const char *const function_names[FUNCTION_COUNT];"


def names_source() -> Iterator[str]:
    yield '#include "api/opencl.h"'
    yield "const char *const function_names[FUNCTION_COUNT] = {"
    yield from (f'    "{name}",' for name in functions())
    yield "};"


def entries_source() -> Iterator[str]:
    """For each route and function, an entry that adds the route to the arguments."""
    yield '#include "entry/route.h"'
    yield from (f"{wrapper_head(function)};" for function in wrapped())
    for route in range(ROUTES):
        for function in wrapped():
            body = tail_call(function, f"wrap_{function.name}", f"&routes[{route}]")
            yield f"static {function.returns} {function.name}_{route}({parameters(function)}) {{ {body} }}"
    yield "const union dispatch route_entries[ROUTE_COUNT] = {"
    for route in range(ROUTES):
        yield "    {" + ", ".join(f".{f.name} = {f.name}_{route}" for f in wrapped()) + "},"
    yield "};"


def _missing(function: Function) -> str:
    report = "if (errcode_ret) *errcode_ret = CL_INVALID_OPERATION; " * function.has("errcode_ret")
    return report + {"void": "return;", "cl_int": "return CL_INVALID_OPERATION;"}.get(
        function.returns, "return NULL;"
    )


def exports_source() -> Iterator[str]:
    """The `cl*` names of the preload library."""
    yield '#include "entry/preload.h"'
    for function in core():
        if not function.is_reserved:
            yield f"EXPORT {function.returns} {function.name}({parameters(function)})\n{{"
            yield "    const union dispatch *next = preload_table();"
            yield f"    if (!next->{function.name}) {{ {_missing(function)} }}"
            yield f"    {tail_call(function, f'next->{function.name}')}\n}}"
