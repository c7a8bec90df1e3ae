"""One thing to replace, whichever kind of folder it came from."""

from codecs import BOM_UTF8
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pyanalysis.errors import ClprofError
from pyanalysis.trace.kernels import Build
from pyanalysis.trace.launches import Size
from pyanalysis.trace.process import Process
from pyanalysis.trace.schema.checkpoint import BINARIES
from pyanalysis.trace.sources import Sources
from pyanalysis.trace.storage.replacements import Asked


@dataclass(frozen=True)
class LaunchChange:
    """A shape that was recorded, and what the host is to launch in its place."""

    global_size: Size
    local_size: Size | None
    new_global_size: Size
    new_local_size: Size | None
    new_local_bytes: dict[str, int]
    """By the index of a `__local` argument."""


@dataclass(frozen=True)
class Launches:
    resizes: tuple[LaunchChange, ...] = ()
    needs_known_shape: bool = False
    """Whether the kernel may be wrong in any shape that `resizes` lacks."""
    needs_zero_offset: bool = False


@dataclass(frozen=True)
class Replacement:
    asked: Asked
    sources: Sources | None
    """What to build, with its options. None changes only the launches."""
    keys: tuple[int, ...]
    """The programs that it takes the place of."""
    any_build: int | None = None
    """A key that says nothing of the options. A program that has only this one keeps its own."""
    launches: Launches = Launches()


def binaries_of(processes: Iterable[Process], build: Build) -> tuple[str, ...]:
    """The blobs of the binaries that hold a build's program. The application's cache may give it those."""
    found = {build.code} if build.code and build.form in ("binary", "il") else set()
    for process in processes:
        alike = {one for one, rows in process.builds.items() if rows[0].key == build.key}
        found |= {row["code"] for row in process.rows(BINARIES) if row["build"] in alike}
    return tuple(sorted(found))


def read_source(path: Path) -> bytes:
    content = path.read_bytes().removeprefix(BOM_UTF8).rstrip(b"\0")
    if b"\0" in content:
        raise ClprofError(f"{path} holds NUL bytes, so it is no OpenCL source. Save it as UTF-8.")
    return content
