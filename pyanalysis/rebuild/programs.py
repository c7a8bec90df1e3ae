"""Build a checkpoint's program again, from the trace alone."""

import os
import re
from codecs import BOM_UTF8
from pathlib import Path

import pyopencl as cl
from pyopencl import _cl

from pyanalysis.opencl.program import Program, built
from pyanalysis.trace.kernels import Build
from pyanalysis.trace.sources import LINE_END, RecordedUnit
from pyanalysis.trace.storage.blobs import BlobStore
from pyanalysis.worker.errors import ReplaySkipped

# The rest of the line stays, because a comment may begin or end there.
_INCLUDE = re.compile(rb'\s*#\s*include\s*(?:"[^"]*"|<[^>]*>|.*?(?=/[/*]|\*/|$))')


def lay_out(unit: RecordedUnit, folder: Path) -> bytes:
    """Write a unit's includes into `folder`, under names of our own, and give a source that names them."""
    folder.mkdir()
    places = {name: folder / f"{number}.h" for number, name in enumerate(unit.files)}

    def redirected(parent: str | None, content: bytes) -> bytes:
        lines = LINE_END.split(content.removeprefix(BOM_UTF8))
        for (file, number), name in unit.includes.items():
            if file == parent and 0 < number <= len(lines):
                tail = _INCLUDE.sub(b"", lines[number - 1], count=1)
                lines[number - 1] = b'#include "%s" %s' % (bytes(places[name]), tail)
        return b"\n".join(lines)

    for name, content in unit.files.items():
        places[name].write_bytes(named(name, redirected(name, content)))
    return redirected(None, unit.source) if unit.includes else unit.source


def named(name: str, source: bytes) -> bytes:
    """The source, calling itself `name` in the compiler's messages and line tables."""
    label = name.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").encode()
    return b'#line 1 "%s"\n%s\n' % (label, source.removeprefix(BOM_UTF8))


def from_code(context: cl.Context, build: Build, blobs: BlobStore) -> Program:
    """The program of a binary or of SPIR-V."""
    if build.form not in ("binary", "il") or build.code is None:
        what = "is built into the device" if build.form == "built-in" else "was linked from binaries"
        raise ReplaySkipped(f"its program {what}, so the trace has no code for it")
    code = blobs.read(build.code)
    try:
        if build.form == "il":
            return built(_cl._create_program_with_il(context, code), os.fsdecode(build.options))
        return built(Program(context, context.devices, [code]), os.fsdecode(build.options))
    except cl.Error as error:
        kind = "SPIR-V" if build.form == "il" else "a binary"
        raise ReplaySkipped(f"its program came as {kind} that this device does not take ({error})") from None
