"""A working compiler for one architecture. It runs in a worker, so a hang or a crash costs one program."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pyanalysis.architectures import Architecture
from pyanalysis.errors import ClprofError, UsageError
from pyanalysis.offline.installed import HOW_TO_INSTALL, Tool, tools_for
from pyanalysis.offline.results import CompiledProgram, CompileFailed
from pyanalysis.opencl.build_options import with_absolute_paths
from pyanalysis.trace.sources import RecordedUnit, Sources
from pyanalysis.worker.client import Worker
from pyanalysis.worker.errors import ReplayFailed

TIME_LIMIT_S = 60.0
"""For one program."""
_TRIAL = b"__kernel void trial(__global float *a) { a[get_global_id(0)] = sin(a[0]); }"
_MAX_REASON_CHARACTERS = 400
_WAY_OUT = "Install a newer one, or name it in `clprof compile --compiler`."


class NoCompiler(ClprofError):
    """None is installed, or none that works for the architecture."""


def _load() -> None:
    import pyanalysis.offline.building  # noqa: F401


def _build(
    tool: Tool, target: str, sources: Sources, command: Sequence[str], limit_s: float
) -> CompiledProgram:
    from pyanalysis.offline import building

    return building.build(tool, target, sources, command, limit_s)


@dataclass(frozen=True)
class Compiler:
    arch: Architecture
    tool: Tool
    name: str
    """With its version: counts differ between the releases of one compiler."""
    time_limit_s: float
    worker: Worker

    def build(self, sources: Sources, command: Sequence[str]) -> CompiledProgram:
        """`command` helps to find the source's files. A failure of any kind is a `CompileFailed`."""
        try:
            return self.worker.call(_build, self.tool, self.arch.target, sources, command, self.time_limit_s)
        except (CompileFailed, ReplayFailed) as error:
            raise CompileFailed(str(error)[:_MAX_REASON_CHARACTERS]) from None

    def build_file(self, path: Path, source: bytes, options: str = "") -> CompiledProgram:
        """Its includes are looked for beside it, then where `options` say, then in the current folder."""
        # ocloc looks in its own current folder before any other, so the file's folder must be that one.
        flags = f"-I. {with_absolute_paths(f'{options} -I.')}"
        unit = RecordedUnit(source.rstrip(b"\0"), os.fsencode(flags), {}, {})
        return self.build(Sources((unit,), None, bytes(path.absolute().parent)), [path.name])


@contextmanager
def compiler_for(
    arch: Architecture, named: Path | None = None, time_limit_s: float | None = None
) -> Iterator[Compiler]:
    """The first installed compiler that builds a small kernel for `arch`, or the one that is `named`."""
    if not arch.has_compiler:
        raise UsageError(f"no current compiler builds OpenCL for {arch.name}, so its registers are unknown.")
    failures = []
    with Worker(_load) as worker:
        for tool in tools_for(arch, named):
            trying = Compiler(arch, tool, "", time_limit_s or TIME_LIMIT_S, worker)
            try:
                trial = trying.build(Sources((RecordedUnit(_TRIAL, b"", {}, {}),), None, b""), ())
            except CompileFailed as error:
                failures.append(f"{tool}: {str(error).rstrip('.')}")
            else:
                yield Compiler(arch, tool, trial.compiler, trying.time_limit_s, worker)
                return
    raise NoCompiler(_why_none(arch, failures))


def _why_none(arch: Architecture, failures: Sequence[str]) -> str:
    start = f"registers on {arch.name} are unknown"
    if arch.vendor == "NVIDIA" or not failures:
        found = "" if failures else ": no compiler for it is installed"
        return f"{start}{found}. {HOW_TO_INSTALL[arch.vendor]}"
    return f"{start}: no compiler here builds for it ({failures[0]}). {_WAY_OUT}"
