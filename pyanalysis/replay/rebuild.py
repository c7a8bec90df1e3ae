"""The program that a checkpoint's kernel belongs to, as the application built it."""

import os
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pyopencl as cl

from pyanalysis.replay import channel, devices, programs
from pyanalysis.replay.errors import ReplaySkipped
from pyanalysis.replay.programs import Part, Program
from pyanalysis.trace.blobs import BlobStore
from pyanalysis.trace.checkpoints import Checkpoint
from pyanalysis.trace.kernels import Build
from pyanalysis.trace.origins import Sources, sources_of

NO_SOURCE = (
    "its program came as a binary whose source clprof has not seen; "
    "clear the application's kernel cache and profile it again"
)
NO_SOURCE_FOR_IL = (
    "its program came as SPIR-V; have the application build it from OpenCL C for per-line figures"
)


@dataclass(frozen=True)
class Rebuilt:
    program: Program
    build: Build
    sources: Sources | None
    parts: tuple[Part, ...]
    """The sources, ready for this device's compiler."""

    @property
    def why_no_source(self) -> str:
        return NO_SOURCE_FOR_IL if self.build.form == "il" else NO_SOURCE


# The kernels of one program are often replayed one after another.
_latest: dict[tuple[Path, int, cl.Device], Rebuilt] = {}


def rebuild(checkpoint: Checkpoint, queue: cl.CommandQueue) -> Rebuilt:
    """Also enters the application's folder, where relative `-I` folders start, if it still exists."""
    build = checkpoint.kernel.build
    if build is None:
        raise ReplaySkipped("the trace does not say how its program was built")
    key = (checkpoint.process.path, build.id, queue.device)
    if key not in _latest:
        _latest.clear()
        _latest[key] = _build(checkpoint, build, queue)
    return _latest[key]


def _build(checkpoint: Checkpoint, build: Build, queue: cl.CommandQueue) -> Rebuilt:
    channel.stage("the build")
    sources = sources_of(checkpoint.process, build)
    # The worker's temporary folder is its own, and goes when it does.
    folder = Path(tempfile.mkdtemp())
    os.chdir(folder)
    with suppress(OSError, ValueError):
        os.chdir(sources.directory if sources else build.directory)
    parts = tuple(programs.parts_for(queue.device, sources, folder)) if sources else ()
    is_own_binary = build.form == "binary" and devices.is_same(queue.device, checkpoint.kernel.device)
    if sources is None or is_own_binary:
        try:
            program = programs.from_code(queue.context, build, BlobStore(checkpoint.process.path.parent))
            return Rebuilt(program, build, sources, parts)
        except ReplaySkipped:
            if sources is None:
                raise
    return Rebuilt(programs.from_parts(queue.context, parts, sources.link_options), build, sources, parts)
