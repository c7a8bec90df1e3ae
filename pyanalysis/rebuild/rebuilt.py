"""The program that a checkpoint's kernel belongs to, as the application built it or with an edit."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import pyopencl as cl

from pyanalysis.device import devices
from pyanalysis.instrument.frontend.launch import TranslationUnit
from pyanalysis.opencl.program import Program
from pyanalysis.rebuild import programs
from pyanalysis.rebuild.edits import Edit, edited, option_words
from pyanalysis.rebuild.file_names import file_holding
from pyanalysis.trace.checkpoints import Checkpoint
from pyanalysis.trace.kernels import Build
from pyanalysis.trace.sources import RecordedUnit, Sources, sources_of
from pyanalysis.trace.storage.blobs import BlobStore
from pyanalysis.worker import heartbeat
from pyanalysis.worker.errors import ReplaySkipped

_NO_EDIT = Edit()


class Rebuilt:
    """Making one enters the application's folder, where relative `-I` folders start, if it still exists."""

    def __init__(self, checkpoint: Checkpoint, build: Build, queue: cl.CommandQueue, edit: Edit) -> None:
        self._checkpoint = checkpoint
        self._build = build
        self._queue = queue
        self.edit = edit
        sources = sources_of(checkpoint.process, build)
        # The worker's temporary folder is its own, and goes when it does.
        folder = Path(tempfile.mkdtemp())
        os.chdir(folder)
        with suppress(OSError, ValueError):
            os.chdir(sources.directory if sources else build.directory)
        self.sources = sources if edit == _NO_EDIT else self._edited(sources)
        self.parts = programs.parts_for(queue.device, self.sources, folder) if self.sources else []
        """The sources, ready for this device's compiler."""

    def _edited(self, sources: Sources | None) -> Sources:
        if sources is None and self.edit.source is None:
            raise ReplaySkipped(
                f"other options need its source, which --source can give: {self.why_no_source}"
            )
        blank = Sources((RecordedUnit(b"", self._build.options, {}, {}),), None, self._build.directory)
        return edited(sources or blank, self.edit, self._checkpoint.kernel.name)

    @cached_property
    def units(self) -> list[TranslationUnit]:
        """The sources as the rewriter reads them. Empty for a program without source."""
        recorded = self.sources.units if self.sources else ()
        return [
            TranslationUnit(
                source=part.source,
                options=tuple(_existing(option_words(os.fsdecode(part.options)))),
                name=file_holding(unit.source, self._checkpoint.process.command)
                or ("<source>" if len(recorded) == 1 else f"<source {number}>"),
                folder=Path.cwd(),
                originals=dict([(None, unit.source), *unit.files.items()]),
            )
            for number, (unit, part) in enumerate(zip(recorded, self.parts, strict=True), 1)
        ]

    @property
    def why_no_source(self) -> str:
        if self._build.form == "il":
            return "its program came as SPIR-V; have the application build it from OpenCL C instead"
        return (
            "its program came as a binary whose source clprof has not seen; "
            "clear the application's kernel cache and profile it again"
        )

    @cached_property
    def program(self) -> Program:
        heartbeat.stage("the build")
        context, checkpoint = self._queue.context, self._checkpoint
        same_device = devices.is_same(self._queue.device, checkpoint.kernel.device)
        if self.sources is None:
            return self._from_code()
        if self._build.form != "source" and same_device and self.edit == _NO_EDIT:
            with suppress(ReplaySkipped):
                return self._from_code()
        return programs.from_parts(context, self.parts, self.sources.link_options)

    def _from_code(self) -> Program:
        blobs = BlobStore(self._checkpoint.process.path.parent)
        return programs.from_code(self._queue.context, self._build, blobs)


def _existing(options: Iterator[str]) -> Iterator[str]:
    """The options, less the `-I` folders that are gone."""
    for word in options:
        if not word.startswith("-I"):
            yield word
        elif os.path.isdir(folder := word[2:].strip('"')):  # noqa: PTH112 (never raises)
            yield f"-I{folder}"


# The kernels of one program are often replayed one after another.
_latest: dict[object, Rebuilt] = {}


def rebuild(checkpoint: Checkpoint, queue: cl.CommandQueue, edit: Edit = _NO_EDIT) -> Rebuilt:
    build = checkpoint.kernel.build
    if build is None:
        raise ReplaySkipped("the trace does not say how its program was built")
    key = (checkpoint.process.path, build.id, queue.device, edit)
    if key not in _latest:
        _latest.clear()
        _latest[key] = Rebuilt(checkpoint, build, queue, edit)
    return _latest[key]
