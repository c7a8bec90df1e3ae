"""The API table against the installed OpenCL headers."""

import re
from pathlib import Path

import pycparser
import pytest

from pyanalysis.opencl.constants import families
from pyanalysis.opencl.functions import core, functions
from pyanalysis.opencl.types import CALLBACKS, NUMBERS
from tests.support import ROOT, compile_c, run

HEADERS = '#include "host.h"\n#include <CL/cl_icd.h>\n#include <CL/cl_ext.h>\n'
# Headers of older releases lack these; no test could tell that from a slip in a name.
NEWER_THAN_DEBIAN_12 = {
    *("clCommandSVMMemcpyKHR", "clCommandSVMMemFillKHR", "clRemapCommandBufferKHR"),
    *("clCreateImageWithPropertiesINTEL", "clSetKernelArgDevicePointerEXT"),
    *("clSVMAllocWithPropertiesKHR", "clSVMFreeWithPropertiesKHR"),
    *("clGetSVMPointerInfoKHR", "clGetSVMSuggestedTypeIndexKHR"),
}


def checked(statements):
    """Compiles only if the statements agree with the headers."""
    flags = ("-Wno-deprecated-declarations", "-Wno-unused", "-O0")
    return compile_c(f"{HEADERS}\n{statements}\nint main(void) {{ return 0; }}", flags=flags)


@pytest.fixture(scope="module")
def declared():
    plain = [
        "-D__attribute__(x)=",
        "-D__extension__=",
        "-D__restrict=",
        "-U__SSE__",
        "-U__SSE2__",
        "-U__MMX__",
    ]
    source = "#define CL_TARGET_OPENCL_VERSION 300\n#include <CL/cl_icd.h>\n#include <CL/cl_ext.h>\n"
    text = run(["cc", "-E", "-P", *plain, "-xc", "-"], input=source).stdout
    return {node.name: node for node in pycparser.CParser().parse(text).ext if getattr(node, "name", None)}


def test_slots_are_those_of_the_dispatch_table(declared):
    slots = [field.name for field in declared["cl_icd_dispatch"].type.type.decls]
    assert [function.name for function in core()] == slots


def test_only_functions_of_windows_are_left_unwrapped():
    assert all(re.search("D3D|DX9", function.name) for function in core() if function.is_reserved)


def test_signatures_are_those_of_the_headers(declared):
    lines = [f"typedef void (*{name})({takes});" for name, takes in CALLBACKS.items()]
    for function in functions().values():
        if function.is_reserved or function.is_open_ended or function.name in NEWER_THAN_DEBIAN_12:
            continue
        # Their header needs libva's.
        if "VA_API" in function.name:
            continue
        types = [parameter.c_type for parameter in function.parameters]
        # The table passes on three kinds of opaque pointer as `void *`.
        for index, parameter in enumerate(function.parameters):
            if function.name == "clCreateEventFromGLsyncKHR" and parameter.name == "sync":
                types[index] = "cl_GLsync"
            elif parameter.name == "mutable_handle":
                types[index] = "cl_mutable_command_khr *"
            elif function.name == "clGetMutableCommandInfoKHR" and parameter.name == "command":
                types[index] = "cl_mutable_command_khr"
        ours = f"{function.returns} (*)({', '.join(types) or 'void'})"
        theirs = (
            f"&{function.name}" if function.name in declared else f"((cl_icd_dispatch *)0)->{function.name}"
        )
        lines.append(f'_Static_assert(_Generic({theirs}, {ours}: 1, default: 0), "{function.name}");')
    assert len(lines) > 160
    checked("\n".join(lines))


def test_open_ended_functions_begin_as_declared_and_have_room(declared):
    for function in functions().values():
        if function.is_open_ended and function.name not in NEWER_THAN_DEBIAN_12:
            theirs = [parameter.name for parameter in declared[function.name].type.args.params]
            ours = [parameter.name for parameter in function.parameters]
            assert theirs[: len(ours)] == ours
            assert len(theirs) + 1 <= len(ours) + 16


def test_types_and_constants_are_those_of_the_headers():
    types = [
        f'_Generic(({name})0, {number.c_type}: 1, default: 0), "{name}"' for name, number in NUMBERS.items()
    ]
    values = [
        f'{name} == {value}, "{name}"' for family in families().values() for name, value in family.items()
    ]
    checked("\n".join(f"_Static_assert({claim});" for claim in types + values))


def test_every_error_code_of_the_core_has_a_name():
    codes = re.findall(r"#define (CL_\w+) +-\d+", Path("/usr/include/CL/cl.h").read_text())
    assert set(codes) <= set(families()["error"]) | set(families()["other"])


def test_layer_needs_nothing_but_the_c_library():
    needed = run(["readelf", "-d", "--dyn-syms", "-W", ROOT / "pyanalysis/_native/libclprof.so"]).stdout
    libraries = re.findall(r"Shared library: \[(.+)\]", needed)
    assert all(re.match(r"lib(c|m|dl|pthread)\.so|ld-linux", name) for name in libraries), libraries
    assert "Py" not in re.sub(r"Library r\w*path.*", "", needed)


def test_layer_reads_variables_only_in_the_way_that_setuid_programs_are_denied():
    imported = run(["nm", "-Du", ROOT / "pyanalysis/_native/libclprof.so"]).stdout
    assert re.findall(r"\w*env\w*", imported) == ["secure_getenv"]
