"""The small functions that lead into the wrappers: one set for each route, and the preload's exports."""

from collections.abc import Iterator

from layer.api.declarations import ROUTES, arguments, parameters
from pyanalysis.opencl.functions import Function, core, functions


def wrapped() -> list[Function]:
    return [function for function in functions().values() if not function.is_reserved]


def tail_call(function: Function, callee: str, *more: str) -> str:
    call = f"{callee}({', '.join([*arguments(function), *more])});"
    return call if function.returns == "void" else f"return {call}"


def wrapper_head(function: Function) -> str:
    return f"{function.returns} wrap_{function.name}({parameters(function, 'const struct route *route')})"


def entries_source() -> Iterator[str]:
    """For each route and function, an entry that adds the route to the arguments."""
    yield '#include "entry/routes.h"'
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
