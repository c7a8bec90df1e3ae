"""The source behind a build: its compiled parts, their includes, and the source that a binary came from.

The records of a binary are a folder under `origins/`, named after its blob, with the `builds`,
`build_inputs` and `includes` rows that made it. The user's cache keeps them between runs, and a trace gets
its own copy.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from pyanalysis import atomic
from pyanalysis.cache import cache_folder
from pyanalysis.errors import TraceError
from pyanalysis.grouping import grouped
from pyanalysis.text import decode
from pyanalysis.trace.kernels import Build
from pyanalysis.trace.process import Process
from pyanalysis.trace.reader import TraceReader
from pyanalysis.trace.schema.checkpoint import BINARIES, INCLUDES
from pyanalysis.trace.schema.log import BUILD_CONSTANTS, BUILD_INPUTS, BUILDS
from pyanalysis.trace.storage import folder
from pyanalysis.trace.storage.blobs import BlobStore, blob_bytes
from pyanalysis.trace.storage.streams import Problems, TableFolder
from pyanalysis.trace.storage.writer import table_of, write_table

LINE_END = re.compile(rb"\r\n|\n")

_BUILD_TABLES = (BUILDS, BUILD_INPUTS, BUILD_CONSTANTS, INCLUDES)
_PLAIN_INCLUDE = re.compile(rb'\s*#\s*include\s*["<]([^">]+)[">]')


@dataclass(frozen=True)
class RecordedUnit:
    """A source that was compiled on its own."""

    source: bytes
    options: bytes
    files: Mapping[str, bytes]
    """The content of each file that it includes, by name."""
    includes: Mapping[tuple[str | None, int], Mapping[bytes, str]]
    """For each including file (None: the source) and line, the files that it can mean, by their spelling."""


@dataclass(frozen=True)
class Sources:
    units: tuple[RecordedUnit, ...]
    link_options: bytes | None
    """None for a program that was built in one step."""
    directory: bytes


class BuildRecords:
    """The tables that say how programs were built: a process's, or one binary's."""

    def __init__(self, tables: TableFolder, blobs: BlobStore) -> None:
        self._tables = tables.apart()
        self.blobs = blobs

    @cached_property
    def _rows(self) -> dict[str, dict[int, list[dict[str, Any]]]]:
        """By table and build."""
        keys = ((spec, "id" if spec is BUILDS else "build") for spec in _BUILD_TABLES)
        return {spec.name: grouped((row[key], row) for row in self._tables.rows(spec)) for spec, key in keys}

    def _of(self, table: str, build_id: int) -> list[dict[str, Any]]:
        return self._rows[table].get(build_id, [])

    def find_damage(self) -> list[str]:
        """Read every table. What is wrong with them joins the trace's problems too."""
        _ = self._rows
        return list(self._tables.problems)

    @property
    def last(self) -> int:
        """The latest build, which among a binary's records is the one that made it."""
        return max(self._rows[BUILDS.name], default=0)

    def build(self, build_id: int) -> Build | None:
        return next((Build(**row) for row in self._of(BUILDS.name, build_id)), None)

    def lineage(self, build_id: int) -> list[Build]:
        """A build, followed by all that it was linked from."""
        ids = [build_id]
        for one in ids:
            parts = (row["part"] for row in self._of(BUILD_INPUTS.name, one))
            ids.extend(part for part in parts if part and part not in ids)
        return [build for build in map(self.build, ids) if build]

    def sources(self, build_id: int) -> Sources | None:
        """The build's sources, or None if any part of the program came without source."""
        units, binaries = self.parts(build_id)
        if binaries or not units:
            return None
        lineage = self.lineage(build_id)
        link_options = lineage[0].options if lineage[0].step == "link" else None
        return Sources(units, link_options, next(one.directory for one in lineage if one.step != "link"))

    def parts(self, build_id: int) -> tuple[tuple[RecordedUnit, ...], list[str | None]]:
        """What a program is made of: its sources, and the blob of each other part if that is a binary."""
        units, binaries = [], []
        for build in self.lineage(build_id):
            if build.step == "link":
                binaries += [row["code"] for row in self._of(BUILD_INPUTS.name, build.id) if not row["part"]]
            elif build.form == "source" and build.code:
                units.append(self._unit(build))
            else:
                binaries.append(build.code if build.form == "binary" else None)
        return tuple(units), binaries

    def _unit(self, build: Build) -> RecordedUnit:
        source = self.blobs.read(build.code or "").rstrip(b"\0")
        rows = self._of(INCLUDES.name, build.id)
        files = {decode(path): self.blobs.read(code) for path, code in {(r["path"], r["code"]) for r in rows}}
        includes: dict[tuple[str | None, int], dict[bytes, str]] = {}
        for row in rows:
            place = decode(row["parent"]) if row["parent"] else None, row["line"]
            includes.setdefault(place, {})[row["spelling"] or b""] = decode(row["path"])
        headers = {
            decode(row["name"]): self.blobs.read(row["code"]).rstrip(b"\0")
            for row in self._of(BUILD_INPUTS.name, build.id)
            if row["name"] and row["code"]
        }
        files |= headers
        if headers:
            for parent, content in [(None, source), *files.items()]:
                for line, name in _header_lines(content, parent, headers):
                    includes[parent, line] = {b"": name}
        return RecordedUnit(source, build.options, files, includes)

    def copy(self, build_id: int, tables: Path, blobs: BlobStore) -> None:
        """Write the rows and blobs of a build's lineage elsewhere."""
        ids = [build.id for build in self.lineage(build_id)]
        for spec in _BUILD_TABLES:
            rows = [row for one in ids for row in self._of(spec.name, one)]
            for name in {row.get(column) for row in rows for column in ("code", "log")}:
                if name:
                    blobs.add(self.blobs.read(name))
            write_table(tables, spec, table_of(spec, rows))


def _header_lines(
    content: bytes, parent: str | None, headers: Mapping[str, bytes]
) -> Iterator[tuple[int, str]]:
    """The lines that include one of the headers given to `clCompileProgram`."""
    for number, line in enumerate(LINE_END.split(content), 1):
        if match := _PLAIN_INCLUDE.match(line):
            name = decode(match[1])
            beside = os.path.normpath(Path(parent or "").parent / name)
            if found := next((one for one in (name, beside) if one in headers), None):
                yield number, found


@lru_cache(maxsize=1)
def records_of(process: Process) -> BuildRecords:
    return BuildRecords(process, BlobStore(process.path.parent))


def _records_of_binary(root: Path, binary: str, problems: Problems | None = None) -> BuildRecords | None:
    """How a binary was made, if the trace or the cache at `root` knows."""
    blob_bytes(binary)
    path = root / folder.ORIGINS / binary
    if not path.exists():
        return None
    folder.own(path.parent)
    return BuildRecords(TableFolder(folder.own(path), problems), BlobStore(root))


def origin_of(process: Process, build: Build) -> BuildRecords | None:
    """How the binary that a build loaded was made, if the trace knows."""
    if build.form != "binary" or not build.code:
        return None
    return _records_of_binary(process.path.parent, build.code, process.problems)


def sources_of(process: Process, build: Build) -> Sources | None:
    """A build's source, be it the application's own or the one remembered for its binary."""
    if build.form != "binary":
        return records_of(process).sources(build.id)
    records = origin_of(process, build)
    return records.sources(records.last) if records else None


def save_binary_records(records: BuildRecords, build_id: int, root: Path, binary: str) -> None:
    """Note at `root` that the build made `binary`. The note appears whole or not at all."""
    if _records_of_binary(root, binary):
        return
    root.parent.mkdir(parents=True, exist_ok=True)
    parent = folder.own(folder.make_private(folder.make_private(root) / folder.ORIGINS))
    with atomic.replacing_folder(parent / binary, overwrite=False) as draft:
        records.copy(build_id, draft, BlobStore(root))


def remember_binary_sources(trace_path: Path) -> None:
    """Keep the source of each binary that the application fetched, and find those of the ones it loaded.

    Either may fail, as on a read-only home folder. Replay then says that it has no source for the kernel.
    Damaged records are not copied, since the copy would have a sound checksum.
    """
    trace = TraceReader(trace_path)
    for process in trace.processes:
        records = records_of(process)
        for row in process.rows(BINARIES):
            with suppress(OSError, TraceError):
                is_new = not _records_of_binary(cache_folder(), row["code"])
                if is_new and not records.find_damage() and records.sources(row["build"]):
                    save_binary_records(records, row["build"], cache_folder(), row["code"])
    builds = [rows[0] for process in trace.processes for rows in process.builds.values()]
    for binary in {build.code for build in builds if build.form == "binary" and build.code}:
        with suppress(OSError, TraceError):
            if (known := _records_of_binary(cache_folder(), binary)) and not known.find_damage():
                save_binary_records(known, known.last, trace.path, binary)
