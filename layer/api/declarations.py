"""OpenCL's types, constants and dispatch table in C."""

from collections.abc import Iterator

from pyanalysis.opencl.constants import families
from pyanalysis.opencl.functions import Function, core, functions
from pyanalysis.opencl.types import CALLBACKS, HANDLES, NUMBERS, STRUCTS

ROUTES = 16

# Each parameter in the API takes one register or stack slot, so passing on too many is harmless.
_UNREAD = [f"unread_{index}" for index in range(16)]


def parameters(function: Function, *more: str) -> str:
    named = [f"{parameter.c_type} {parameter.name}" for parameter in function.parameters]
    unread = [f"uint64_t {name}" for name in _UNREAD if function.is_open_ended]
    return ", ".join([*named, *unread, *more]) or "void"


def arguments(function: Function) -> list[str]:
    return [parameter.name for parameter in function.parameters] + _UNREAD * function.is_open_ended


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
