"""Build a checkpoint's program again, from the trace alone."""

import os
import re
from collections.abc import Mapping

import pyopencl as cl

from pyanalysis.opencl import unwrapped
from pyanalysis.opencl.program import Program, built
from pyanalysis.trace.kernels import Build
from pyanalysis.trace.process import Process
from pyanalysis.trace.schema.log import BUILD_CONSTANTS
from pyanalysis.trace.storage.blobs import BlobStore
from pyanalysis.worker.errors import ReplaySkipped

_LINE_DIRECTIVE = re.compile(rb'^(#line \d+ )(".*")', re.MULTILINE)


def renamed(source: bytes, names: Mapping[bytes, bytes]) -> bytes:
    """The source with other files in its `#line` directives. `names` has them in their quotes."""
    return _LINE_DIRECTIVE.sub(lambda found: found[1] + names.get(found[2], found[2]), source)


def from_code(context: cl.Context, build: Build, process: Process) -> Program:
    """The program of a binary or of SPIR-V."""
    if build.form not in ("binary", "il") or build.code is None:
        what = "is built into the device" if build.form == "built-in" else "could not be stored"
        raise ReplaySkipped(f"its program {what}, so the trace has no code for it")
    code = BlobStore(process.path.parent).read(build.code)
    try:
        if build.form == "il":
            program = unwrapped.program_from_il(context, code)
            for row in process.rows(BUILD_CONSTANTS):
                if row["build"] == build.id:
                    program.set_specialization_constant(row["id"], row["value"])
            return built(program, os.fsdecode(build.options))
        return built(Program(context, context.devices, [code]), os.fsdecode(build.options))
    except cl.Error as error:
        kind = "SPIR-V" if build.form == "il" else "a binary"
        raise ReplaySkipped(f"its program came as {kind} that this device does not take ({error})") from None
