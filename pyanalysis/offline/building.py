"""In the worker: give a compiler a program under the names and lines that reports show."""

import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pyanalysis.offline import amd, intel, nvidia
from pyanalysis.offline.installed import Tool
from pyanalysis.offline.results import CompiledKernel, CompiledProgram, CompileFailed
from pyanalysis.rebuild.includes import lay_out, named
from pyanalysis.rebuild.shown import numbered_files, readable_units
from pyanalysis.trace.sources import RecordedUnit, Sources
from pyanalysis.worker import heartbeat
from pyanalysis.worker.errors import UnreadableError


def build(
    tool: Tool, target: str, sources: Sources, command: Sequence[str], limit_s: float
) -> CompiledProgram:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        # Relative `-I` folders start in the application's, if that still exists.
        os.chdir(scratch.parent)
        with suppress(OSError, ValueError):
            os.chdir(sources.directory)
        shown = readable_units(sources.units, command)
        units = [
            (named(name, lay_out(unit, scratch / f"includes-{number}")), os.fsdecode(unit.options))
            for number, (name, unit) in enumerate(shown)
        ]
        if any("\0" in options for _, options in units):
            raise CompileFailed("its build options hold a NUL")
        heartbeat.stage("the compiler", limit_s)
        try:
            if tool.kind == "driver":
                program = nvidia.build(target, units)
            else:
                program = (intel if tool.kind == "ocloc" else amd).build(tool, target, units, scratch)
        except CompileFailed as error:
            # The worker's own folder holds the compilers' files, and is gone when this is read.
            raise CompileFailed(
                re.sub(rf"{re.escape(str(scratch.parent))}/(\S*/)?", "", str(error))
            ) from None
        except UnreadableError as error:
            raise CompileFailed(f"its output could not be read: {error}") from None
    heartbeat.stage("reading the compiler's output")
    files = numbered_files({name: text for own, unit in shown for name, text in _texts(own, unit).items()})
    kernels = {name: _placed(one, files, target, program.compiler) for name, one in program.kernels.items()}
    return CompiledProgram(program.compiler, kernels, files)


def _texts(name: str, unit: RecordedUnit) -> dict[str, bytes]:
    return {name: unit.source, **unit.files}


def _placed(kernel: CompiledKernel, files: Mapping[str, bytes], target: str, compiler: str) -> CompiledKernel:
    """With the files under the names of `files`. A compiler puts its own folder before a relative one."""
    names = {os.path.abspath(name): name for name in files}  # noqa: PTH100 (also drops `..`)
    known = {path: names.get(os.path.abspath(path)) for path in {one.file for one in kernel.code} if path}  # noqa: PTH100
    code = [
        replace(one, file=name)
        if one.line and (name := known.get(one.file or ""))
        else replace(one, file=None, line=None)
        for one in kernel.code
    ]
    return replace(kernel, code=code, resources=replace(kernel.resources, target=target, source=compiler))
