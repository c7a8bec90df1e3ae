"""The program that a checkpoint's kernel belongs to, as the application built it or with an edit."""

import os
import re
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import pyopencl as cl

from pyanalysis import atomic
from pyanalysis.cache import make_cache_folder
from pyanalysis.instrument.frontend.launch import TranslationUnit
from pyanalysis.opencl import build_options, nvidia
from pyanalysis.opencl.program import BuildError, Program, from_units
from pyanalysis.rebuild import programs
from pyanalysis.rebuild.edits import Edit, edited
from pyanalysis.rebuild.includes import lay_out, named
from pyanalysis.rebuild.shown import numbered_files, readable_units
from pyanalysis.rebuild.true_lines import quoted
from pyanalysis.trace.checkpoints import Checkpoint
from pyanalysis.trace.kernels import Build
from pyanalysis.trace.sources import RecordedUnit, Sources, records_of, sources_of
from pyanalysis.trace.storage.blobs import blob_name
from pyanalysis.worker import heartbeat
from pyanalysis.worker.errors import BuildFailed, ReplaySkipped

_NO_EDIT = Edit()
KEPT_PROGRAMS = 16
"""A program's kernels need not be replayed one after another, and the driver caches no build that failed."""


class Rebuilt:
    """It builds in the folder of the latest `enter`. Making one enters its own."""

    def __init__(
        self, checkpoint: Checkpoint, build: Build, queue: cl.CommandQueue, edit: Edit, same_device: bool
    ) -> None:
        self._checkpoint = checkpoint
        self._build = build
        self._queue = queue
        self._same_device = same_device
        self.edit = edit
        sources = sources_of(checkpoint.process, build)
        # The worker's temporary folder is its own, and goes when it does.
        self._scratch = Path(tempfile.mkdtemp())
        self._directory = sources.directory if sources else build.directory
        self.enter()
        self.sources = sources if edit == _NO_EDIT else self._edited(sources)
        self._recorded = self.sources.units if self.sources else ()
        self._prepared = [self._laid_out(unit, str(number)) for number, unit in enumerate(self._recorded)]

    def enter(self) -> None:
        """Go to the application's folder, where relative `-I` folders start, if it still exists."""
        os.chdir(self._scratch)
        with suppress(OSError, ValueError):
            os.chdir(self._directory)

    def _laid_out(self, unit: RecordedUnit, folder: str) -> tuple[bytes, str]:
        return lay_out(unit, self._scratch / folder), self.options_of(unit)

    def options_of(self, unit: RecordedUnit) -> str:
        """The unit's options that this device accepts."""
        options = os.fsdecode(unit.options)
        return options if nvidia.drives(self._queue.device) else build_options.without_nvidia(options)

    def _edited(self, sources: Sources | None) -> Sources:
        if sources is None and not self.edit.sources:
            raise ReplaySkipped(
                f"other options need its source, which --source can give: {self.why_no_source}"
            )
        blank = Sources((RecordedUnit(b"", self._build.options, {}, {}),), None, self._build.directory)
        return edited(sources or blank, self.edit, self._checkpoint.kernel.name, self._searchable)

    def _searchable(self, folder: Path) -> Path:
        """A name for the folder that `-I` can take. PoCL cuts options at spaces, even inside quotes."""
        if not re.search(r"""[\s"'\\]""", str(folder)):
            return folder
        link = Path(tempfile.mkdtemp(dir=self._scratch), "beside")
        link.symlink_to(folder)
        return link

    @cached_property
    def units(self) -> list[TranslationUnit]:
        """The sources with the names and lines that reports show. Empty for a program without source."""
        edited_files = (str(path) for path, _ in self.edit.sources)
        shown = readable_units(self._recorded, [*self._checkpoint.process.command, *edited_files])
        units = []
        for number, (name, unit) in enumerate(shown, 1):
            originals = dict([(None, unit.source), *unit.files.items()])
            units.append(
                TranslationUnit(*self._laid_out(unit, f"readable-{number}"), name, Path.cwd(), originals)
            )
        return units

    @property
    def why_no_source(self) -> str:
        if self._build.form == "linked":
            return "a part of its program came without source; have the application compile every part"
        if self._build.form == "il":
            return "its program came as SPIR-V; have the application build it from OpenCL C instead"
        return (
            "its program came as a binary whose source clprof has not seen; "
            "clear the application's kernel cache and profile it again"
        )

    @cached_property
    def program(self) -> Program:
        heartbeat.stage("the build")
        if self.sources is None:
            return self._from_code()
        if self._build.form == "binary" and self._same_device and self.edit == _NO_EDIT:
            with suppress(ReplaySkipped):
                return self._from_code()
        return self._from_source(self._prepared)

    @property
    def assembler_options(self) -> tuple[str, ...]:
        given = [options for _, options in self._prepared] or [os.fsdecode(self._build.options)]
        return build_options.for_assembler(" ".join(given))

    def with_line_tables(
        self, options: str, preamble: str = "", *, on_disk: bool = False, link_options: str = ""
    ) -> Program:
        """Another build from source, with `options` added.

        Its line tables use the names of `files`, or `on_disk` their `path_of`, which other tools can open.
        """
        heartbeat.stage("the build with line tables")
        units = [(named(one.name, one.source), f"{one.options} {options}") for one in self.units]
        if on_disk:
            paths = {quoted(name): quoted(str(self.path_of(name))) for name in self.files}
            units = [(programs.renamed(source, paths), options) for source, options in units]
        # PoCL's cache goes by the options and the preprocessed text. A source whose lines have only moved
        # would get the line table of its earlier self.
        digest = blob_name(repr((self.files, on_disk and Path.cwd())).encode()).partition("-")[0]
        return self._from_source(
            [(preamble.encode() + source, f"{options} -DCLPROF_LINES_{digest}") for source, options in units],
            link_options,
        )

    def path_of(self, name: str) -> Path:
        """Where one of `files` is. One that is no file of the user's is written to clprof's cache."""
        return Path(name).absolute() if os.path.isfile(name) else self.copy_of(name)  # noqa: PTH113 (never raises)

    def copy_of(self, name: str) -> Path:
        path = make_cache_folder("sources") / f"{blob_name(self.files[name])}.cl"
        atomic.write_file(path, self.files[name] + b"\n")
        return path

    @cached_property
    def files(self) -> dict[str, bytes]:
        """The text of each of the user's files, under its normalised name and as `#line` numbers it."""
        contents = {
            name or unit.name: text for unit in self.units for name, text in (unit.originals or {}).items()
        }
        return numbered_files(contents)

    def _from_source(self, units: Sequence[tuple[bytes, str]], link_options: str = "") -> Program:
        recorded = self.sources.link_options if self.sources else None
        linking = None if recorded is None else f"{os.fsdecode(recorded)} {link_options}".strip()
        try:
            return from_units(self._queue.context, units, linking)
        except BuildError as error:
            raise BuildFailed(f"the program did not build: {error}", error.log) from None

    def _from_parts(self) -> Program:
        """A program that was linked from parts of which some have no source."""
        records = records_of(self._checkpoint.process)
        units, names = records.parts(self._build.id)
        if not all(names):
            raise ReplaySkipped("its program was linked from a part for which the trace has no binary")
        prepared = [self._laid_out(unit, str(number)) for number, unit in enumerate(units)]
        binaries = [records.blobs.read(name) for name in filter(None, names)]
        try:
            return from_units(self._queue.context, prepared, os.fsdecode(self._build.options), binaries)
        except BuildError as error:
            raise ReplaySkipped(
                f"its program has binary parts, and this device does not link it ({error})"
            ) from None

    def _from_code(self) -> Program:
        if self._build.form == "linked":
            return self._from_parts()
        return programs.from_code(self._queue.context, self._build, self._checkpoint.process)


_latest: dict[object, Rebuilt] = {}


def rebuild(checkpoint: Checkpoint, queue: cl.CommandQueue, edit: Edit, *, same_device: bool) -> Rebuilt:
    build = checkpoint.kernel.build
    if build is None:
        raise ReplaySkipped("the trace does not say how its program was built")
    key = (checkpoint.process.path, build.id, queue.device, edit)
    rebuilt = _latest.pop(key) if key in _latest else Rebuilt(checkpoint, build, queue, edit, same_device)
    _latest[key] = rebuilt
    if len(_latest) > KEPT_PROGRAMS:
        del _latest[next(iter(_latest))]
    rebuilt.enter()
    return rebuilt
