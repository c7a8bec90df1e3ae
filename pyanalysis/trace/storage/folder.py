"""Making, finding and checking a trace's folder. `clprof record` imports this, so it needs no pyarrow."""

import json
import os
import stat
from pathlib import Path

from pyanalysis import atomic
from pyanalysis.errors import TraceError

FORMAT_NAME = "clprof-trace"
FORMAT_VERSION = 1
MANIFEST = "trace.json"
BLOBS = "blobs"
ORIGINS = "origins"
OFFLINE = "offline"
REPLAYS = "replays"
TUNING = "tuning"
PATCHES = "patches"
"""Inside `TUNING`."""
EARLIER_PATCHES = "earlier"
"""Inside `TUNING`."""
REPLACE = "replace"
TABLE_SUFFIX = ".arrows"

_MAX_MANIFEST_BYTES = 1 << 16


def make_private(folder: Path) -> Path:
    """Make `folder` readable by its owner alone: a trace holds the application's data."""
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def create(path: Path) -> Path:
    """Make `path` a trace, keeping what it holds. The ranks of one job may all call this at once."""
    path.parent.mkdir(parents=True, exist_ok=True)
    make_private(path).chmod(0o700)
    if not is_trace(path):
        manifest = {"format": FORMAT_NAME, "format_version": FORMAT_VERSION}
        atomic.write_file(path / MANIFEST, json.dumps(manifest).encode() + b"\n")
    return path


def is_trace(path: Path) -> bool:
    return os.path.isfile(path / MANIFEST)  # noqa: PTH113 (Path.is_file raises in a folder that we cannot enter)


def newest(folder: Path | None = None) -> Path:
    """The trace most recently begun in `folder`, which may be a trace itself."""
    folder = folder or Path()
    traces = [folder] if is_trace(folder) else [path for path in folder.iterdir() if is_trace(path)]
    if not traces:
        raise TraceError(
            f"there is no trace in {folder.absolute()}. Name one, or record one with `clprof run -- APP`."
        )
    return max(traces, key=lambda path: ((path / MANIFEST).stat().st_mtime_ns, path.name))


def resolve(path: str | os.PathLike[str] | None) -> Path:
    """The trace that the user means by `path`; with None, the newest in the current folder."""
    if path is None:
        return newest()
    folder = Path(path)
    if is_trace(folder):
        return folder
    if not folder.exists():
        raise TraceError(f"there is no trace at {folder}. Record one with `clprof run -o {folder} -- APP`.")
    if not os.access(folder, os.R_OK):
        raise TraceError(f"{folder} cannot be read. A trace is private to the user who recorded it.")
    for parent in folder.absolute().parents[:2]:
        if is_trace(parent):
            raise TraceError(f"{folder} is only a part of a trace. Name its folder, {parent}.")
    cause = f"it has no {MANIFEST}" if folder.is_dir() else "it is a file"
    raise TraceError(f"{folder} is not a trace: {cause}. Name the folder that `clprof record` wrote.")


def own(path: Path) -> Path:
    """Return `path`, an entry of a trace, unless it is a link or a device, which could lead anywhere."""
    mode = path.lstat().st_mode
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
        what = "a link, which may lead outside the trace" if stat.S_ISLNK(mode) else "not a plain file"
        raise TraceError(f"{path} is {what}. A trace holds only its own files, so this one is refused.")
    return path


def format_version(trace: Path) -> int:
    """The format of `trace`, if this release can read it."""
    manifest = own(trace / MANIFEST)
    with manifest.open("rb") as file:
        content = file.read(_MAX_MANIFEST_BYTES)
    try:
        fields = json.loads(content)
        version = fields["format_version"] if fields["format"] == FORMAT_NAME else None
    except (ValueError, TypeError, KeyError, RecursionError):
        version = None
    if type(version) is not int or version < 1:
        raise TraceError(
            f"{manifest} is damaged: it names no format version. Copy or record the trace again."
        )
    if version > FORMAT_VERSION:
        raise TraceError(
            f"{trace} has format {version}, and this clprof reads up to {FORMAT_VERSION}. Upgrade clprof."
        )
    return version
