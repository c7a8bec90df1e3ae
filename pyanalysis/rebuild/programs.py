"""Build a checkpoint's program again, from the trace alone."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pyopencl as cl
from pyopencl import _cl

from pyanalysis.instrument.frontend.compiler import NVIDIA_VENDOR_ID
from pyanalysis.opencl.program import Program
from pyanalysis.trace.kernels import Build
from pyanalysis.trace.sources import LINE_END, RecordedUnit, Sources
from pyanalysis.trace.storage.blobs import BlobStore
from pyanalysis.worker.errors import BuildFailed, ReplaySkipped

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
# The rest of the line stays, because a comment may begin or end there.
_INCLUDE = re.compile(rb'\s*#\s*include\s*(?:"[^"]*"|<[^>]*>|.*?(?=/[/*]|\*/|$))')
_NVIDIA_OPTION = re.compile(rb"(?<!\S)-(?:cl-)?nv-[\w-]+(?:=\S+|\s+(?:\d+|sm_\w+)(?!\S))?")


@dataclass(frozen=True)
class PreparedUnit:
    """A source that is ready for a compiler: its `#include` lines name files that exist."""

    source: bytes
    options: bytes


def lay_out(unit: RecordedUnit, folder: Path) -> PreparedUnit:
    """Write a unit's includes into `folder`, under names of our own, and point its lines at them."""
    folder.mkdir()
    places = {name: folder / f"{number}.h" for number, name in enumerate(unit.files)}

    def redirected(parent: str | None, content: bytes) -> bytes:
        lines = LINE_END.split(content.removeprefix(_BYTE_ORDER_MARK))
        for (file, number), name in unit.includes.items():
            if file == parent and 0 < number <= len(lines):
                tail = _INCLUDE.sub(b"", lines[number - 1], count=1)
                lines[number - 1] = b'#include "%s" %s' % (bytes(places[name]), tail)
        return b"\n".join(lines)

    for name, content in unit.files.items():
        label = name.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").encode()
        places[name].write_bytes(b'#line 1 "%s"\n%s\n' % (label, redirected(name, content)))
    return PreparedUnit(redirected(None, unit.source) if unit.includes else unit.source, unit.options)


def parts_for(device: cl.Device, sources: Sources, folder: Path) -> list[PreparedUnit]:
    parts = [lay_out(unit, folder / str(number)) for number, unit in enumerate(sources.units)]
    if device.vendor_id == NVIDIA_VENDOR_ID:
        return parts
    return [PreparedUnit(part.source, _NVIDIA_OPTION.sub(b"", part.options)) for part in parts]


def from_parts(context: cl.Context, parts: Sequence[PreparedUnit], link_options: bytes | None) -> Program:
    if link_options is None:
        return _built(Program(context, parts[0].source), parts[0].options)
    programs = [Program(context, part.source) for part in parts]
    for program, part in zip(programs, parts, strict=True):
        try:
            program.compile(part.options)
        except cl.Error as error:
            raise _failure(program, error) from None
    try:
        return Program.link(context, programs, link_options)
    except cl.Error as error:
        raise BuildFailed(f"the program did not link: {error}") from None


def from_source(context: cl.Context, source: bytes, options: bytes = b"") -> Program:
    return from_parts(context, [PreparedUnit(source, options)], None)


def from_code(context: cl.Context, build: Build, blobs: BlobStore) -> Program:
    """The program of a binary or of SPIR-V."""
    if build.form not in ("binary", "il") or build.code is None:
        what = "is built into the device" if build.form == "built-in" else "was linked from binaries"
        raise ReplaySkipped(f"its program {what}, so the trace has no code for it")
    code = blobs.read(build.code)
    try:
        if build.form == "il":
            return _built(_cl._create_program_with_il(context, code), build.options)
        return _built(Program(context, context.devices, [code]), build.options)
    except (cl.Error, BuildFailed) as error:
        kind = "SPIR-V" if build.form == "il" else "a binary"
        raise ReplaySkipped(f"its program came as {kind} that this device does not take ({error})") from None


def _built(program: Program, options: bytes) -> Program:
    try:
        program._build(options)
    except cl.Error as error:
        raise _failure(program, error) from None
    return program


def _failure(program: Program, error: Exception) -> BuildFailed:
    log = "\n".join(text or "" for _, text in program._get_build_logs())
    cause = next((line.strip() for line in log.splitlines() if "error" in line.lower()), str(error))
    return BuildFailed(f"the program did not build: {cause}", log)
