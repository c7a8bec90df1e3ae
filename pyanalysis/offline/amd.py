"""Build for an AMD GPU with comgr or clang, as ROCm's driver would, and read LLVM's listing."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pyanalysis.instrument.frontend.preprocess import unescape
from pyanalysis.instrument.frontend.syntax import OWN_HEADERS
from pyanalysis.offline import comgr
from pyanalysis.offline.installed import Tool
from pyanalysis.offline.results import CompiledKernel, CompiledProgram, CompileFailed, Listed
from pyanalysis.offline.running import SourceWithOptions, accepted_options, resolved_labels, run, written
from pyanalysis.opencl.build_options import BuildOptions
from pyanalysis.sections.occupancy.collect import amd
from pyanalysis.text import decode

_Part = tuple[bytes, Sequence[str]]

_OWN_OPTIONS = r"-O[0-3]|-m(no-)?(cumode|wavefrontsize64)"
_SOURCE_OPTIONS = ("-O3", "-gline-tables-only", "-D__OPENCL_VERSION__=200")
_WITHOUT_IMAGES = ("gfx94", "gfx95", "gfx125")
_IMAGE_TYPE = re.compile(rb"\bimage[123]d\w*_t\b")
# Without this, the built-in functions stay calls, and a kernel that would spill shows their registers.
_WHOLE_PROGRAM = ("-mllvm", "-amdgpu-internalize-symbols")
# Zig's clang has no header for OpenCL, and comgr's precompiled one breaks when conda relocates it.
_HEADERS = (
    "-isystem",
    OWN_HEADERS[1],
    "-Xclang",
    "-finclude-default-header",
    "-Xclang",
    "-fdeclare-opencl-builtins",
)

_PRINTF_BUFFER = "__printf_alloc"
"""The back end adds this call for `printf` after the device libraries have been linked."""

_QUOTED = r'"((?:[^"\\]|\\.)*)"'
_FILE = re.compile(rf"^\s*\.file\s+(\d+)\s+(?:{_QUOTED}\s+)?{_QUOTED}", re.MULTILINE)
_FUNCTION = re.compile(r"; -- Begin function (\S+)\n(.*?)(?=; -- Begin function |\Z)", re.DOTALL)
_STATEMENT = re.compile(
    r"""^\s*\.loc\s+(?P<file>\d+)\s+(?P<line>\d+)
    |^(?P<label>\.?L?BB\w+):
    |^\s+(?P<text>[a-z][^;\n]*)(?P<comment>.*)""",
    re.MULTILINE | re.VERBOSE,
)
_CALLEE = re.compile(r"([\w.$]+)@(?:gotpc)?rel(?:32@lo|64)")


def build(tool: Tool, target: str, units: Sequence[SourceWithOptions], scratch: Path) -> CompiledProgram:
    has_images = not target.startswith(_WITHOUT_IMAGES)
    common = [*_SOURCE_OPTIONS, *["-D__IMAGE_SUPPORT__=1"] * has_images]
    parts = [(source, [*common, *_arguments(options)]) for source, options in units]
    try:
        assembly, binary = (_with_comgr if tool.kind == "comgr" else _with_clang)(
            tool, target, parts, scratch
        )
    except CompileFailed as error:
        # The compiler says only that some instruction is not supported.
        if not has_images and any(_IMAGE_TYPE.search(source) for source, _ in units):
            raise CompileFailed(f"{error} (the source names images, which {target} lacks)") from None
        raise
    through = f" in comgr {comgr.loaded(tool.path).version}" if tool.kind == "comgr" else ""
    _check_whole(binary)
    text = decode(assembly)
    version = re.search(r'\.ident\s+"[^"]*?clang version (\d[\d.]*)', text)
    functions = dict(_FUNCTION.findall(text.partition("\t.amdgpu_metadata")[0]))
    files = {
        int(number): os.path.join(unescape(folder.encode()), unescape(name.encode()))  # noqa: PTH118 (text)
        for number, folder, name in _FILE.findall(text)
    }
    kernels = {
        name: CompiledKernel(
            amd.read(binary, name), signature, _code(name, functions, files), functions.get(name, "")
        )
        for name, signature in amd.signatures(binary).items()
    }
    return CompiledProgram(f"clang{f' {version[1]}' if version else ''}{through}", kernels)


def _check_whole(binary: bytes) -> None:
    """The driver's linker would refuse a call to nowhere, and the counts around one are guesses."""
    if missing := [name for name in amd.undefined_symbols(binary) if name != _PRINTF_BUFFER]:
        raise CompileFailed(f"{missing[0]} is defined neither by the program nor by the device libraries")


def _arguments(options: str) -> Iterator[str]:
    accepted = BuildOptions.of(" ".join(accepted_options(options, _OWN_OPTIONS)))
    for flag, value in accepted.preprocessor:
        yield from (flag, value[1:-1] if re.fullmatch('"[^"]*"', value) else value)
    yield from ("-O0" if option == "-cl-opt-disable" else option for option in accepted.compiler)


def _of_code(options: Sequence[str]) -> list[str]:
    """The code generator needs these again, and so does the assembler, to accept waves of 64."""
    return [word for word in options if re.fullmatch(_OWN_OPTIONS, word)]


def _with_comgr(tool: Tool, target: str, units: Sequence[_Part], _: Path) -> tuple[bytes, bytes]:
    parts = [(source, [*options, *_HEADERS, "-mllvm", "-amdgpu-prelink"]) for source, options in units]
    return comgr.loaded(tool.path).build(parts, target, _of_code(units[0][1]), _WHOLE_PROGRAM)


def _with_clang(tool: Tool, target: str, units: Sequence[_Part], scratch: Path) -> tuple[bytes, bytes]:
    assert tool.path
    is_zig = tool.path.name == "zig"
    command = [str(tool.path), *["clang"] * is_zig, "-target", "amdgcn-amd-amdhsa", f"-mcpu={target}"]
    front = [*command, "-x", "cl", *_HEADERS * is_zig]
    linked: list[str] = []
    for number, (source, options) in enumerate(units):
        (path := scratch / f"{number}.cl").write_bytes(source)
        if number < len(units) - 1:
            run([*front, *options, "-nogpulib", "-emit-llvm", "-c", path, "-o", path.with_suffix(".bc")])
            linked += ["-Xclang", "-mlink-bitcode-file", "-Xclang", str(path.with_suffix(".bc"))]
    assembly, binary = scratch / "program.s", scratch / "program.o"
    libraries = f"--rocm-device-lib-path={tool.device_libraries}"
    run([*front, *options, *linked, libraries, *_WHOLE_PROGRAM, "-S", path, "-o", assembly])
    run([*command, *_of_code(options), "-c", assembly, "-o", binary])
    return written(assembly), written(binary)


def _code(kernel: str, functions: dict[str, str], files: dict[int, str]) -> list[Listed]:
    """The kernel's instructions, and then those of each function that it calls."""
    reached = [kernel] if kernel in functions else []
    for name in reached:
        called = dict.fromkeys(_CALLEE.findall(functions[name]))
        reached += [one for one in called if one in functions and one not in reached]
    rows: list[Listed] = []
    labels = {}
    for name in reached:
        file = line = None
        for found in _STATEMENT.finditer(functions[name].partition(".Lfunc_end")[0]):
            if found["file"]:
                file, line = files.get(int(found["file"])), int(found["line"])
            elif found["label"]:
                labels[found["label"]] = len(rows)
            else:
                rows.append(Listed(found["text"], file, line or None, "-byte Folded " in found["comment"]))
    return [replace(one, text=resolved_labels(one.text, labels)) for one in rows]
