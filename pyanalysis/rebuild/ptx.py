"""A kernel's PTX from NVIDIA's compiler, with source lines wherever they can be had."""

import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, cast
from urllib.parse import quote, unquote_to_bytes

import pyopencl as cl

from pyanalysis.opencl.program import Program
from pyanalysis.ptx.module import Module, renamed_files
from pyanalysis.rebuild.rebuilt import KEPT_PROGRAMS, Rebuilt
from pyanalysis.text import decode
from pyanalysis.worker.errors import BuildFailed, ReplaySkipped

_NO_DEBUG = "__attribute__((nodebug))"
_PLAIN = "/ <>+,=@()[]"


class KernelPtx(NamedTuple):
    module: Module
    why_no_lines: str | None


def require_volta(device: cl.Device) -> None:
    """Earlier GPUs lack the probes' `match` instruction and CUPTI's PC sampling."""
    if device.compute_capability_major_nv < 7:
        raise ReplaySkipped(f"it needs a Volta GPU (sm_70) or later, and {device.name.strip()} is older")


@lru_cache(KEPT_PROGRAMS)
def kernel_ptx(rebuilt: Rebuilt, kernel: str) -> KernelPtx:
    """Its instructions are those of the plain kernel: a build whose line tables changed them is not used."""
    plain = _module(rebuilt, rebuilt.program)
    if not rebuilt.units:
        return KernelPtx(plain, rebuilt.why_no_source)
    for preamble in _preambles(kernel, [one.name for one in plain.functions if one.is_kernel]):
        module = _with_lines(rebuilt, preamble)
        has_lines = module and any(one.line for one in module.kernel(kernel).body)
        if module and has_lines and _code(module, kernel) == _code(plain, kernel):
            return KernelPtx(module, None)
    return KernelPtx(plain, "NVIDIA's compiler could not build it with line tables")


def _preambles(kernel: str, kernels: list[str]) -> Iterator[str]:
    """The compiler can reject its own line tables where it has inlined a loop, and fails the whole program.

    So functions lose theirs in turn: the other kernels, then all kernels, which leaves the lines of what they
    inline, and then the inline functions, whose code goes to the lines that call them.
    """
    yield ""
    for names in ([name for name in kernels if name != kernel], kernels):
        yield "".join(f"#define {name} {_NO_DEBUG} {name}\n" for name in names)
    yield f"#define inline {_NO_DEBUG} inline\n"


@lru_cache(2 * KEPT_PROGRAMS)
def _with_lines(rebuilt: Rebuilt, preamble: str) -> Module | None:
    try:
        return _module(rebuilt, rebuilt.with_line_tables("-nv-line-info", preamble))
    except BuildFailed:
        return None


@lru_cache(KEPT_PROGRAMS)
def _module(rebuilt: Rebuilt, program: Program) -> Module:
    (binary,) = cast(list[bytes], program.get_info(cl.program_info.BINARIES))
    return Module.parse(decode(binary), lambda path: file_name(rebuilt, path))


def file_name(rebuilt: Rebuilt, path: str) -> str:
    """The report's name for a file. The compiler puts its working folder before a name that is relative."""
    wanted = os.path.normpath(path)
    return next((name for name in rebuilt.files if os.path.normpath(Path.cwd() / name) == wanted), path)


def with_paths_on_disk(rebuilt: Rebuilt, ptx: str) -> str:
    """A file whose path the assembler would garble is named by a copy."""

    def on_disk(path: str) -> str:
        if (name := file_name(rebuilt, path)) not in rebuilt.files:
            return _encoded(path)
        own = str(rebuilt.path_of(name))
        return own if _encoded(own) == own else _encoded(str(rebuilt.copy_of(name)))

    return renamed_files(ptx, on_disk)


def with_encoded_paths(ptx: str) -> str:
    """Its paths then come through the assembler whole, and `decoded` gives them back."""
    return renamed_files(ptx, _encoded)


def _encoded(path: str) -> str:
    return quote(os.fsencode(path), safe=_PLAIN)


def decoded(path: str) -> str:
    return os.fsdecode(unquote_to_bytes(path))


def _code(module: Module, kernel: str) -> list[tuple[str, str]]:
    return [
        (one.opcode, one.operands) for each in module.reached_from(kernel) for one in each.body if one.opcode
    ]
